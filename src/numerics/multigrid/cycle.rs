//! The hierarchy of grids, and one cycle through it. All of it stays on the device.

use super::kernels::{Coarsen, Defect, Prolong, Relax, Restrict, SevenPoint};
use crate::backend::portable::{Array, Ghosts, Machine, Plan};
use crate::numerics::REMOTE_DOUBLINGS;

#[derive(Debug, Clone, Copy)]
pub struct Recipe {
    /// Of the Jacobi steps before and after each visit to the next grid.
    pub dampings: &'static [f32],
    /// Visits to the next grid: one for a V-cycle, two for a W-cycle.
    pub visits: usize,
    /// The share of conduction that a coarser grid drops. A half is exact in a uniform medium.
    pub weakening: f32,
}

/// One grid's equations and work arrays. Along an axis that is not periodic, the ghosts of `values` and `spare`
/// must be zero.
#[derive(Debug, Clone, Copy)]
pub struct Level {
    pub matrix: SevenPoint,
    pub rhs: Array,
    pub values: Array,
    pub spare: Array,
}

pub struct Multigrid {
    /// Finest first, and a single cell last.
    levels: Vec<(Level, Ghosts)>,
    periodic: [bool; 3],
    recipe: Recipe,
}

impl Multigrid {
    pub fn new(plan: &mut Plan, finest: Level, periodic: [bool; 3], recipe: Recipe) -> Self {
        let coarser = |fine: &Level| {
            let extent = Some(fine.rhs.extent).filter(|extent| extent.size != [1; 3])?.coarser();
            let matrix = match fine.matrix.is_symmetric() {
                true => SevenPoint::symmetric(plan.arrays(extent)),
                false => SevenPoint { weights: plan.arrays(extent), leak: None },
            };
            let matrix = SevenPoint { leak: fine.matrix.leak.map(|_| plan.array(extent)), ..matrix };
            let [rhs, values, spare] = plan.arrays(extent);
            Some(Level { matrix, rhs, values, spare })
        };
        let levels = std::iter::successors(Some(finest), coarser);
        let levels = levels.map(|level| (level, Ghosts::wrapped(level.rhs.extent, periodic, 1))).collect();
        Self { levels, periodic, recipe }
    }

    /// Derives every coarser grid's equations from the finest one's.
    pub fn coarsen(&self, machine: &mut Machine) {
        for (depth, [(fine, _), (coarse, _)]) in self.levels.array_windows().enumerate() {
            let (cells, is_symmetric) = (coarse.rhs.extent.cells(), fine.matrix.is_symmetric());
            for side in 0..6 {
                let (axis, is_upper) = (side / 2, side % 2 == 1);
                let (length, last) = (fine.rhs.extent.size[axis], cells.high[axis] - 1);
                let mut run = |low, high, child, weakening| {
                    let [given, returned] =
                        [side, side ^ 1].map(|side| fine.matrix.weights[side].shifted(axis, child));
                    let returned = returned.beside(side);
                    let kernel = Coarsen {
                        axis,
                        fine: given,
                        returned,
                        weakening,
                        coarse: coarse.matrix.weights[side],
                    };
                    machine.run(cells.spanning(axis, low, high), kernel);
                };
                // Beyond a side the values are zero half a finest cell out, and the coarse centre moves away
                // from there. Across a periodic one, a single cell would be its own neighbour.
                let beyond = |depth: usize| (1 << depth) as f32 + 1.0;
                let outer = match (self.periodic[axis], last) {
                    (true, 0) => 1.0,
                    (true, _) => self.recipe.weakening,
                    (false, _) => 1.0 - beyond(depth) / beyond(depth + 1),
                };
                if is_upper {
                    run(0, if is_symmetric { 0 } else { last }, 1, self.recipe.weakening);
                    run(last, last + 1, length - 1 - 2 * last, outer);
                } else {
                    run(0, 1, 0, outer);
                    run(1, last + 1, 0, self.recipe.weakening);
                }
            }
            if let (Some(fine), Some(coarse)) = (fine.matrix.leak, coarse.matrix.leak) {
                machine.run(cells, Restrict { fine, coarse });
            }
        }
    }

    /// Sets the finest values to a rough solution. This is linear, and symmetric if the equations are.
    pub fn cycle(&self, machine: &mut Machine) {
        self.visit(machine, 0, true);
    }

    fn visit(&self, machine: &mut Machine, depth: usize, from_zero: bool) {
        let (Level { matrix, rhs, values, spare }, ghosts) = &self.levels[depth];
        let (matrix, rhs, cells) = (*matrix, *rhs, rhs.extent.cells());
        let relax = |machine: &mut Machine, [from, to]: [Array; 2], damping, is_first| {
            match is_first {
                true => machine.run(cells, Relax::<true> { matrix, rhs, from, to, damping }),
                false => machine.run(cells, Relax::<false> { matrix, rhs, from, to, damping }),
            };
            machine.fill_ghosts(to, ghosts);
            [to, from]
        };
        let Some((coarse, _)) = self.levels.get(depth + 1) else {
            relax(machine, [*spare, *values], 1.0, true);
            return;
        };
        let mut pair = [*values, *spare];
        for (step, &damping) in self.recipe.dampings.iter().enumerate() {
            pair = relax(machine, pair, damping, from_zero && step == 0);
        }
        machine.run(cells, Defect { matrix, rhs, values: pair[0], to: pair[1] });
        machine.run(coarse.rhs.extent.cells(), Restrict { fine: pair[1], coarse: coarse.rhs });
        // A second visit to the tiny grids would be all overhead, and on a GPU all but the finest are tiny.
        let is_tiny = coarse.rhs.extent.size.iter().all(|&length| length <= 2)
            || (machine.is_remote() && depth >= REMOTE_DOUBLINGS);
        for visit in 0..if is_tiny { 1 } else { self.recipe.visits } {
            self.visit(machine, depth + 1, visit == 0);
        }
        machine.run(cells, Prolong { coarse: coarse.values, fine: pair[0] });
        machine.fill_ghosts(pair[0], ghosts);
        for &damping in self.recipe.dampings.iter().rev() {
            pair = relax(machine, pair, damping, false);
        }
    }
}
