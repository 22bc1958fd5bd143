// The mean over each coarse cell.
#write coarse f32
#read fine f32
#include each_cell

fn kernel(p: Place) {
    let count = select(8.0, 4.0, 2u * p.y + 1u == call.other.ny);
    for (var component = 0u; component < call.grid.components; component++) {
        var sum = 0.0;
        for (var corner = 0u; corner < 8u; corner++) {
            let under = place(call.other, 2u * p.x + (corner & 1u), 2u * p.y - 1u + ((corner >> 1u) & 1u), 2u * p.z + (corner >> 2u));
            if is_interior(call.other, under) {
                sum += fine(under, component);
            }
        }
        coarse_values[coarse_index(p, component)] = sum / count;
    }
}
