// Adds the populations that carry a small density and momentum.
#write populations f32
#read cells f32
#include lattice
#include each_cell

fn kernel(p: Place) {
    let m = Moments(cells(p, 3u), Vector(cells(p, 0u), cells(p, 1u), cells(p, 2u)), Tensor());
    let added = add_moments(Populations(), m);
    #each populations_values[populations_index(p, $q)] += added[$q];
}
