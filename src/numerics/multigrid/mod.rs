//! A solver for seven-point equations with variable coefficients, on any grid size:
//!
//! ```text
//! leak x  +  sum over six sides of weight (x - x_neighbour)  =  rhs
//! ```
//!
//! Weights need not be symmetric, so convection is included, and may jump by many orders of magnitude. Coarse
//! equations are sums of fine ones, which keeps every level diagonally dominant. W-cycles in f32, under
//! Anderson mixing, solve for increments; the residual that judges them is taken in f64.

mod cycle;
mod kernels;

pub use cycle::{Level, Multigrid, Recipe};
pub use kernels::SevenPoint;

use super::Failure;
use super::anderson::{Anderson, Pair};
use crate::backend::{Operator, Stencil, Vector};
use crate::error::Result;
use crate::lattice::field::along;
use crate::lattice::{Field, Layout};
use crate::monitor::Monitor;

/// The component of a matrix that holds the leak. Those before it are the sides.
pub const LEAK: usize = 6;

const HISTORY: usize = 20;
/// Jacobi steps before and after each visit to the next grid, and their damping.
const SMOOTHING: usize = 6;
const DAMPING: f32 = 0.85;
/// The share of conduction that a coarser grid drops. A half would be exact in a uniform medium, but
/// overshoots where a coarse cell holds both solid and fluid.
const WEAKENING: f64 = 0.4;
/// The most that one round of f32 cycles is trusted to shrink the error by.
const ROUND_GAIN: f64 = 1e-5;
const MOST_ITERATIONS: u64 = 400;

/// Side 2d faces down axis d, and side 2d + 1 up it.
#[inline]
pub fn side_offset(side: usize) -> [isize; 3] {
    along(side / 2, if side.is_multiple_of(2) { -1 } else { 1 })
}

/// The coefficients of each interior cell. Beyond the interior `x` is zero, and so it is in any cell whose
/// coefficients are all zero.
pub struct Matrix(pub Field<f64>);

impl Matrix {
    fn layout(&self) -> Layout {
        self.0.layout()
    }

    /// The weight that the neighbour on a side gives back to `cell`.
    fn returned(&self, cell: [usize; 3], side: usize) -> f64 {
        self.layout().step(cell, side_offset(side)).map_or(0.0, |neighbour| self.0.get(neighbour, side ^ 1))
    }

    pub fn transposed(&self) -> Result<Self> {
        let row = |cell| {
            let own: [f64; 7] = self.0.at(cell);
            let mut row: [f64; 7] = std::array::from_fn(|side| {
                if side == LEAK || own == [0.0; 7] { 0.0 } else { self.returned(cell, side) }
            });
            row[LEAK] = own[LEAK] + (0..LEAK).map(|side| own[side] - row[side]).sum::<f64>();
            row
        };
        Field::from_fn(self.layout(), row).map(Self)
    }

    /// Sums the equations under each coarse cell. The symmetric part of a weight is conduction, which the
    /// doubled distance between centres weakens; the rest is convection, which it does not.
    fn coarser(&self) -> Result<Self> {
        let (fine, coarse) = (self.layout(), self.layout().coarser());
        let row = |[x, y, z]: [usize; 3]| {
            let mut row = [0.0; 7];
            for corner in (0..8).map(|bits| [bits & 1, (bits >> 1) & 1, bits >> 2]).filter(|_| y > 0) {
                let Some(cell) = fine.step([2 * x, 2 * y - 1, 2 * z], corner) else { continue };
                row[LEAK] += self.0.get(cell, LEAK);
                for side in 0..LEAK {
                    let is_inner = side % 2 != corner[side / 2] as usize
                        && fine
                            .step(cell, side_offset(side))
                            .is_some_and(|next| fine.interior().contains(&next[1]));
                    if !is_inner && coarse.interior().contains(&y) {
                        let weight = self.0.get(cell, side);
                        row[side] += weight - WEAKENING * weight.min(self.returned(cell, side));
                    }
                }
            }
            row
        };
        Field::from_fn(coarse, row).map(Self)
    }

    /// `rhs - A x`, and the size of the terms that went into it.
    fn defect(&self, x: &Field<f64>, rhs: &Field<f64>, cell: [usize; 3]) -> [f64; 2] {
        let (row, own): ([f64; 7], f64) = (self.0.at(cell), x.get(cell, 0));
        if row == [0.0; 7] {
            return [0.0; 2];
        }
        let neighbour = |side| self.layout().step(cell, side_offset(side)).map_or(0.0, |next| x.get(next, 0));
        let inflow: f64 = (0..LEAK).map(|side| row[side] * (neighbour(side) - own)).sum();
        [
            rhs.get(cell, 0) - row[LEAK] * own + inflow,
            rhs.get(cell, 0).abs() + (row.iter().sum::<f64>() * own).abs(),
        ]
    }
}

pub struct Solved {
    pub values: Field<f64>,
    /// Multigrid cycles.
    pub iterations: u64,
    /// `|rhs - A x| / | |rhs| + |diag(A) x| |`
    pub residual: f64,
}

/// Solves until the estimated relative error and the true residual are both within `tolerance`, and the
/// defects, summed with their signs, are within it of the right-hand side.
pub fn solve(
    operator: &mut dyn Operator,
    monitor: &Monitor,
    matrix: &Matrix,
    rhs: &Field<f64>,
    tolerance: f64,
) -> Result<Result<Solved, Failure>> {
    let layout = matrix.layout();
    // Solved for a right-hand side of unit size, so that no square underflows.
    let size = rhs.values().iter().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
    let rhs = &rhs.map(|value| value / size)?;
    let mut values = Field::<f64>::zeros(layout, 1)?;
    // Everything goes to the device near unit size: the weights by this, the right-hand side by its norm.
    let unit = matrix.0.values().iter().fold(0.0, |most: f64, weight| most.max(*weight));
    let mut hierarchy = Hierarchy::new(operator, matrix, unit)?;
    let mut anderson = Anderson::new(HISTORY);
    let mut current = Pair { result: operator.allocate(layout, 1)?, update: operator.allocate(layout, 1)? };
    let (mut iterations, mut error, mut scale) = (0, 1.0, None);
    loop {
        let defect = Field::from_fn(layout, |cell| matrix.defect(&values, rhs, cell))?;
        let [squares, term_squares, net, supply, value_squares] = layout.sum(|cell| {
            let [defect, terms] = defect.at(cell);
            [defect * defect, terms * terms, defect, rhs.get(cell, 0).abs(), values.get(cell, 0).powi(2)]
        });
        let residual = if squares == 0.0 { 0.0 } else { (squares / term_squares).sqrt() };
        let shortfall = residual.max(net.abs() / supply) / tolerance;
        if squares == 0.0
            || (error <= tolerance && (shortfall <= 1.0 || (residual <= tolerance && error < 1e-14)))
        {
            return Ok(Ok(Solved { values: values.map(|value| value * size)?, iterations, residual }));
        }
        if iterations >= MOST_ITERATIONS || !residual.is_finite() {
            return Ok(Err(Failure { diverged: !residual.is_finite(), residual, sweeps: iterations }));
        }

        let scale = *scale.get_or_insert(unit / squares.sqrt());
        operator.write(
            hierarchy.levels[0].rhs,
            &Field::from_fn(layout, |cell| [defect.get(cell, 0) * scale / unit])?,
        )?;
        operator.combine(current.result, 0.0, &[])?;
        let target = if error <= tolerance { 0.3 * error / shortfall } else { tolerance };
        while iterations < MOST_ITERATIONS {
            monitor.check()?;
            hierarchy.improve(operator, current)?;
            iterations += 1;
            let squares =
                operator.dots(&[(current.result, current.result), (current.update, current.update)])?;
            let (step, update) = (squares[0][0].sqrt(), squares[1][0].sqrt());
            error = update.max(ROUND_GAIN * step) / step.max(scale * value_squares.sqrt());
            monitor.report(error, error.ln() / tolerance.ln());
            current = anderson.mix(operator, current, [1.0, 0.0, 0.0, 0.0])?;
            if !(error > target && update > ROUND_GAIN * step) {
                break;
            }
        }
        anderson.shift(operator, current.result)?;
        let increment = operator.read(current.result)?;
        values
            .values_mut()
            .iter_mut()
            .zip(increment.values())
            .for_each(|(value, &add)| *value += f64::from(add) / scale);
    }
}

struct Old {
    matrix: Vector,
    rhs: Vector,
    values: Vector,
    spare: Vector,
}

struct Hierarchy {
    /// Finest first.
    levels: Vec<Old>,
}

impl Hierarchy {
    fn new(operator: &mut dyn Operator, finest: &Matrix, unit: f64) -> Result<Self> {
        let (mut levels, mut coarser) = (Vec::new(), None);
        loop {
            let matrix: &Matrix = coarser.as_ref().unwrap_or(finest);
            let mut allocate = |components| operator.allocate(matrix.layout(), components);
            let level =
                Old { matrix: allocate(7)?, rhs: allocate(1)?, values: allocate(1)?, spare: allocate(1)? };
            operator.write(level.matrix, &matrix.0.map(|weight| weight / unit)?)?;
            levels.push(level);
            if matrix.layout().longest() == 1 {
                return Ok(Self { levels });
            }
            coarser = Some(matrix.coarser()?);
        }
    }

    /// One cycle on `pair.result`, whose change goes to `pair.update`.
    fn improve(&mut self, operator: &mut dyn Operator, pair: Pair) -> Result<()> {
        operator.combine(self.levels[0].values, 0.0, &[(1.0, pair.result)])?;
        self.cycle(operator, 0)?;
        operator.combine(pair.update, 0.0, &[(1.0, self.levels[0].values), (-1.0, pair.result)])?;
        operator.combine(pair.result, 0.0, &[(1.0, self.levels[0].values)])
    }

    fn cycle(&mut self, operator: &mut dyn Operator, depth: usize) -> Result<()> {
        if depth + 1 == self.levels.len() {
            return self.relax(operator, depth, 1, 1.0);
        }
        self.relax(operator, depth, SMOOTHING, DAMPING)?;
        let (fine, coarse) = (&self.levels[depth], &self.levels[depth + 1]);
        operator.apply(Stencil::SevenPointDefect, &[fine.values, fine.rhs, fine.matrix], fine.spare)?;
        operator.apply(Stencil::Coarsen { mean: false }, &[fine.spare], coarse.rhs)?;
        operator.combine(coarse.values, 0.0, &[])?;
        // A second visit to the tiny grids would be all overhead.
        for _ in 0..if coarse.values.layout.longest() > 2 { 2 } else { 1 } {
            self.cycle(operator, depth + 1)?;
        }
        operator.apply(Stencil::Prolong, &[self.levels[depth + 1].values], self.levels[depth].values)?;
        self.relax(operator, depth, SMOOTHING, DAMPING)
    }

    fn relax(&mut self, operator: &mut dyn Operator, depth: usize, times: usize, damping: f32) -> Result<()> {
        let level = &mut self.levels[depth];
        for _ in 0..times {
            operator.apply(
                Stencil::Jacobi { damping },
                &[level.values, level.rhs, level.matrix],
                level.spare,
            )?;
            std::mem::swap(&mut level.values, &mut level.spare);
        }
        Ok(())
    }
}
