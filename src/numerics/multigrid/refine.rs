//! Seven-point equations on a lattice, to the accuracy of f64. Rounds of W-cycles in f32 solve for increments,
//! and the residual that judges them is taken on the host.

use rayon::prelude::*;

use super::minimal::Minimal;
use super::{Level, Multigrid, Recipe, SevenPoint};
use crate::backend::Device;
use crate::backend::portable::{Extent, Index, Machine, Plan};
use crate::error::Result;
use crate::lattice::field::along;
use crate::lattice::{Field, Layout};
use crate::monitor::Monitor;
use crate::numerics::Failure;

/// The component of a matrix that holds the leak. Those before it are the sides.
pub const LEAK: usize = 6;

/// To drop half of the conduction on a coarser grid would overshoot where a cell holds both solid and fluid.
const CYCLE: Recipe = Recipe { dampings: &[0.85; 6], visits: 2, weakening: 0.4 };
/// The lattice's axis along each of the machine's, so that lines are contiguous in both.
const AXES: [usize; 3] = [2, 0, 1];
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
    device: &Device,
    monitor: &Monitor,
    matrix: &Matrix,
    rhs: &Field<f64>,
    tolerance: f64,
) -> Result<Result<Solved, Failure>> {
    let layout = matrix.layout();
    // Solved for a right-hand side of unit size, so that no square underflows.
    let size = rhs.largest().max(f64::MIN_POSITIVE);
    let rhs = &rhs.map(|value| value / size)?;
    let mut values = Field::<f64>::zeros(layout, 1)?;
    // Everything goes to the device near unit size: the weights by this, the right-hand side by its norm.
    let unit = matrix.0.largest();
    let (mut plan, extent) = (Plan::default(), Extent::new([layout.nz, layout.nx, layout.interior().len()]));
    let [given, rough, spare, leak] = plan.arrays(extent);
    let weights = plan.arrays(extent);
    let finest = Level { matrix: SevenPoint { weights, leak: Some(leak) }, rhs: given, values: rough, spare };
    let multigrid = Multigrid::new(&mut plan, finest, [false; 3], CYCLE);
    let mut minimal = Minimal::new(&mut plan, &multigrid, finest);
    let machine = &mut Machine::new(device, &plan)?;
    let cell = |[z, x, y]: Index| [x as usize, y as usize + 1, z as usize];
    let sides = (0..LEAK).map(|side| (weights[side], 2 * AXES[side / 2] + side % 2));
    for (array, component) in sides.chain([(leak, LEAK)]) {
        machine.upload(array, |index| (matrix.0.get(cell(index), component) / unit) as f32);
    }
    multigrid.coarsen(machine);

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
        machine.upload(given, |index| (defect.get(cell(index), 0) * scale / unit) as f32);
        let target = if error <= tolerance { 0.3 * error / shortfall } else { tolerance };
        let mut sizes = minimal.start(machine)?;
        loop {
            iterations += 1;
            let [step, update] = sizes;
            error = update.max(ROUND_GAIN * step) / step.max(scale * value_squares.sqrt());
            monitor.report(error, error.ln() / tolerance.ln());
            if !(error > target && update > ROUND_GAIN * step && iterations < MOST_ITERATIONS) {
                break;
            }
            monitor.check()?;
            sizes = minimal.improve(machine)?;
        }
        let increment = minimal.solution(machine)?;
        let planes = values.planes_mut().skip(1).zip(increment.par_chunks(layout.nx * layout.nz));
        planes.for_each(|((_, plane), increment)| {
            for ((_, _, at), &add) in layout.plane_cells().zip(increment) {
                plane[at] += f64::from(add) / scale;
            }
        });
    }
}
