//! Preconditioned conjugate gradients on a [`Machine`], for symmetric systems that are at least semi-definite.
//!
//! The recurrences are those of Chronopoulos and Gear (1989). Both inner products of an iteration are taken
//! together, so the host waits for a GPU once in each.

use crate::backend::portable::{Array, Cell, Kernel, Machine, Number, Tally, Window};
use crate::error::Result;

/// The arrays of one field of unknowns.
#[derive(Debug, Clone, Copy)]
pub struct Part {
    pub window: Window,
    /// The solve adds to it.
    pub solution: Array,
    /// The caller sets it, and the solve keeps it up to date.
    pub residual: Array,
    /// The preconditioned residual, and the operator times that.
    pub rough: Array,
    pub product: Array,
    /// The search direction, and the operator times that.
    pub direction: Array,
    pub response: Array,
    /// If given, this is the preconditioner, and the residual's norm is weighted by its inverse.
    pub diagonal: Option<Array>,
}

/// The solve ends when the residual's norm meets either bound.
#[derive(Debug, Clone, Copy)]
pub struct Goal {
    pub relative: f64,
    pub absolute: f64,
    pub most_iterations: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub converged: bool,
    pub iterations: usize,
    /// Against the first one.
    pub residual: f64,
    /// The plain sum of each part's residual.
    pub remainders: Vec<f64>,
}

/// `apply` sets `rough`, unless there is a diagonal, and then `product`. It returns the inner products of
/// `rough` with the residual and with `product`.
pub fn solve<System: AsMut<Machine>>(
    system: &mut System,
    parts: &[Part],
    goal: Goal,
    mut apply: impl FnMut(&mut System) -> Result<[f64; 2]>,
) -> Result<Outcome> {
    let machine = system.as_mut();
    let mut tallies: Vec<Tally> = parts.iter().map(|&part| machine.run(part.window, Start(part))).collect();
    let (mut first, mut norm, mut may_end, mut last, mut iterations) = (None, f64::NAN, false, None, 0);
    loop {
        // The norm comes back with the next products for free. Wait for it sooner only if it may end the solve.
        let products = (system.as_mut().is_remote() && !may_end).then(|| apply(system)).transpose()?;
        let machine = system.as_mut();
        let before = std::mem::replace(&mut norm, machine.read_all(&tallies)?.sums[0].sqrt());
        let first = *first.get_or_insert(norm);
        let target = (goal.relative * first).max(goal.absolute);
        if norm <= target || !norm.is_finite() || iterations == goal.most_iterations {
            let remainders =
                tallies.iter().map(|tally| Ok(machine.read(tally)?.sums[1])).collect::<Result<_>>()?;
            let residual = if first == 0.0 { 0.0 } else { norm / first };
            return Ok(Outcome {
                converged: norm <= target && norm.is_finite(),
                iterations,
                residual,
                remainders,
            });
        }
        may_end = norm * (norm / before).min(1.0) <= 3.0 * target;

        let [weighted, energy] = products.map_or_else(|| apply(system), Ok)?;
        let (keep, curvature) = last.map_or((0.0, energy), |(last_weighted, last_curvature): (f64, f64)| {
            let keep = weighted / last_weighted;
            (keep, energy - keep * keep * last_curvature)
        });
        let (keep, step) = (last.map(|_| keep as f32), (weighted / curvature) as f32);
        tallies = parts
            .iter()
            .map(|&part| system.as_mut().run(part.window, Advance { part, keep, step }))
            .collect();
        last = Some((weighted, curvature));
        iterations += 1;
    }
}

impl Part {
    /// Gathers the squared norm and the sum of a residual, and applies the diagonal to it.
    #[inline(always)]
    fn measure<C: Cell>(&self, cell: &mut C, residual: C::N) {
        let mut weighted = residual;
        if let Some(diagonal) = self.diagonal {
            weighted = residual / cell.get(diagonal).at_least(1e-30);
            cell.set(self.rough, weighted);
        }
        cell.add(0, weighted * residual);
        cell.add(1, residual);
    }
}

#[derive(Clone, Copy)]
struct Start(Part);

impl Kernel for Start {
    const SUMS: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        self.0.measure(cell, cell.get(self.0.residual));
    }
}

#[derive(Clone, Copy)]
struct Advance {
    part: Part,
    /// The share of the last direction, if there was one.
    keep: Option<f32>,
    step: f32,
}

impl Kernel for Advance {
    const SUMS: usize = 2;
    const COST: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let (part, step) = (&self.part, cell.number(self.step));
        let (mut direction, mut response) = (cell.get(part.rough), cell.get(part.product));
        if let Some(keep) = self.keep {
            direction = direction + cell.number(keep) * cell.get(part.direction);
            response = response + cell.number(keep) * cell.get(part.response);
        }
        let (solution, residual) =
            (cell.get(part.solution) + step * direction, cell.get(part.residual) - step * response);
        cell.set(part.direction, direction);
        cell.set(part.response, response);
        cell.set(part.solution, solution);
        cell.set(part.residual, residual);
        part.measure(cell, residual);
    }
}
