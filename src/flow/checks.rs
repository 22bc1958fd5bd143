//! Checks that every user of the flow solver makes.

use crate::error::{Result, require};
use crate::lattice::Layout;
use crate::lattice::d3q19::VELOCITIES;
use crate::lattice::field::c_index;

/// Whether fluid cells join the first plane, which must be all fluid, to the last along the lattice's links.
pub fn has_open_path(layout: Layout, is_fluid: impl Fn([usize; 3]) -> bool) -> bool {
    let mut seen = vec![false; layout.cells()];
    let mut stack = vec![[0; 3]];
    // Downstream moves go on the stack last, so they are tried first.
    let mut moves = VELOCITIES;
    moves.sort_by_key(|c| c[1]);
    while let Some(cell) = stack.pop() {
        if cell[1] == layout.ny - 1 {
            return true;
        }
        for next in moves.into_iter().filter_map(|c| layout.step(cell, c)) {
            if !std::mem::replace(&mut seen[c_index([layout.nx, layout.ny, layout.nz], next)], true)
                && is_fluid(next)
            {
                stack.push(next);
            }
        }
    }
    false
}

/// The largest absolute value in a tangent or cotangent; none if it is all zero.
pub fn magnitude(values: &[f64], name: &str, field: &'static str) -> Result<Option<f64>> {
    require(values.iter().all(|value| value.is_finite()), "finite_number", field, || {
        format!("the {name} must be finite")
    })?;
    Ok(Some(values.iter().fold(0.0, |most, value| value.abs().max(most)))
        .filter(|most: &f64| most.is_normal()))
}
