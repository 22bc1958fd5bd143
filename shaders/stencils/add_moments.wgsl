// Adds the populations that carry a density, a momentum and, if there is one, a stress.
#write populations f32
#read cells f32
#include lattice
#include each_cell

fn three(p: Place, first: u32) -> Vector {
    return Vector(cells(p, first), cells(p, first + 1u), cells(p, first + 2u));
}

fn kernel(p: Place) {
    var m = Moments(cells(p, 3u), three(p, 0u), Tensor());
    if call.other.components > 4u {
        m.stress = Tensor(three(p, 4u), three(p, 7u));
    }
    let added = add_moments(Populations(), m);
    #each populations_values[populations_index(p, $q)] += added[$q];
}
