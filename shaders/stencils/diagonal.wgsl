// The inverse diagonal of the momentum equations. The neighbour beyond the outlet drops out. Backflow is resisted.
#write inverse f32
#read wind f32
#read conductance f32
#include each_cell

fn kernel(p: Place) {
    let viscosity = call.numbers[0].x;
    let w = Vector(wind(p, 0u), wind(p, 1u), wind(p, 2u));
    let outlet = select(0.0, max(max(viscosity - 0.5 * w.y, -w.y), 0.0) + BACKFLOW_LOSS * min(w.y, 0.0), p.y == call.grid.ny - 2u);
    let neighbours = dot(max(Vector(2.0 * viscosity), abs(w)), Vector(1.0)) - outlet;
    for (var d = 0u; d < 3u; d++) {
        inverse_values[inverse_index(p, d)] = conductance(p, d) / (1.0 + conductance(p, d) * (neighbours - viscosity));
    }
}
