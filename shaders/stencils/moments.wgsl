// The momentum and density of each cell, and its stress if there is room.
#write cells f32
#read populations f32
#include lattice
#include each_cell

fn kernel(p: Place) {
    var f: Populations;
    #each f[$q] = populations(p, $q);
    let m = moments(f);
    for (var d = 0u; d < 3u; d++) {
        cells_values[cells_index(p, d)] = m.momentum[d];
        if call.grid.components > 4u {
            cells_values[cells_index(p, 4u + d)] = m.stress.normal[d];
            cells_values[cells_index(p, 7u + d)] = m.stress.shear[d];
        }
    }
    cells_values[cells_index(p, 3u)] = m.density;
}
