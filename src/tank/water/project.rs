//! The pressure stage, with the bodies inside it.
//!
//! With `B` as in `hull`, `K` the mobility and `P` taking the mean out of each sealed region, the impulse of
//! pressure `x` solves
//!
//! ```text
//! (-div a grad + P B K B^T P) x = -P (div a u + B q)
//! ```

use super::diffuse::Diffused;
use super::hull::{Pressed, Pressure};
use super::mobility::{Mobility, dot};
use super::regions::{Region, Shift, Sum};
use super::{Spatial, Water};
use crate::backend::portable::{Array, Cell, Combine, Kernel, Number, Tally};
use crate::error::Result;
use crate::numerics::conjugate::{self, Outcome, Part};
use crate::numerics::multigrid::SevenPoint;

const MOST_ITERATIONS: usize = 200;
/// In faces. A body that displaces less than this from a region as it moves does so only by round-off.
const LEAST_PISTON: f64 = 1e-3;

/// A sealed region, with the wrench that a unit pressure throughout it puts on each solid.
struct Chamber {
    region: Region,
    cells: f64,
    pistons: Vec<Spatial>,
}

pub struct Projected {
    /// On each solid, from the change in pressure.
    pub impulses: Vec<Spatial>,
    /// The divergence before, as [`Norms`] gathers it.
    pub divergence: Tally,
    /// The volume that each sealed region was asked to gain.
    pub mismatches: Vec<f64>,
    /// For each solid, the most faces by which it pushes on a sealed region as a piston does.
    pub pistons: Vec<f64>,
    pub outcome: Outcome,
}

impl Water {
    /// Sets `to` to the volume that flows into each cell, and gathers its [`Norms`].
    pub(super) fn convergence(
        &mut self,
        velocity: [Array; 3],
        uniform: [f32; 3],
        twists: &[Spatial],
        to: Array,
    ) -> Tally {
        let (cells, faces, openings) = (self.arrays.cells, self.arrays.faces, self.arrays.openings);
        self.machine.run(cells, Converge { areas: faces.map(|faces| faces.area), velocity, uniform, to });
        self.displace(-1.0, twists, to);
        for (side, layer) in self.sides.sealed().filter(|&(side, _)| self.sides.inflow[side] != 0.0) {
            let covered = faces[side / 2].covered.on_side(side);
            self.machine
                .run(layer.overlap(cells), Inflow { covered, openings, speed: self.sides.inflow[side], to });
        }
        self.machine.run(cells, Norms { values: to, openings })
    }

    /// Solves for the impulse by which the pressure exceeds its estimate, and sets the pass's pressure.
    pub(super) fn project(
        &mut self,
        estimate: (f32, Array),
        twists: &[Spatial],
        mobility: &Mobility,
        diffused: &Diffused,
    ) -> Result<Projected> {
        let (part, count, pressure) = (self.arrays.pressure_part(), twists.len(), self.arrays.other.pressure);
        let divergence =
            self.convergence(self.arrays.other.velocity, diffused.remainder, twists, part.residual);
        let (chambers, mismatches) = self.make_compatible(part.residual, count)?;
        // The rotational form (Timmermans et al. 1996): without its viscous term the pressure would lag at walls.
        let terms = [estimate, (self.viscosity() as f32, part.residual)];
        self.machine.run(part.window, Combine { to: pressure, constant: 0.0, terms });
        self.spare_crossings(estimate, mobility);
        self.machine.fill(part.window.grown(1), &[part.solution], 0.0);
        let zero = self.sides.zero_around(part.window);
        [part.rough, part.product].into_iter().for_each(|array| self.machine.fill_ghosts(array, &zero));

        let pushed: Vec<_> = chambers
            .iter()
            .filter(|chamber| chamber.pistons.iter().any(|area| area.amax() > LEAST_PISTON))
            .collect();
        let matrix = SevenPoint::symmetric(self.arrays.faces.map(|faces| faces.area));
        let goal = self.setup.options.goal(diffused.size, MOST_ITERATIONS + 12 * count);
        let outcome = conjugate::solve(self, &[part], goal, |water| {
            water.arrays.multigrid.cycle(&mut water.machine);
            let tally = water.machine.run(part.window, Apply { matrix, part });
            let impulses =
                water.press_about_means(part.rough, &pushed, count, |solid| mobility.moves(solid))?;
            let (given, [weighted, energy, ..]) =
                (mobility.times(&impulses), water.machine.read(&tally)?.sums);
            water.displace(1.0, &given, part.product);
            for Chamber { region, cells, pistons } in &pushed {
                water
                    .machine
                    .run(region.window, Shift(*region, part.product, (-dot(pistons, &given) / cells) as f32));
            }
            Ok([weighted, energy + dot(&impulses, &given)])
        })?;
        if !outcome.converged {
            return Err(super::not_converged(&outcome, "pressure", self.steps));
        }

        self.machine.fill_ghosts(part.solution, &self.sides.wrapped);
        let terms = [(1.0, pressure), (self.share().recip() as f32, part.solution)];
        self.machine.run(part.window, Combine { to: pressure, constant: 0.0, terms });
        let sum = |chamber: &Chamber| self.machine.run(chamber.region.window, Sum(chamber.region, pressure));
        let levels: Vec<_> = chambers.iter().map(sum).collect();
        let impulses = self.press_about_means(part.solution, &pushed, count, |solid| solid > 0)?;
        for (Chamber { region, cells, .. }, level) in chambers.iter().zip(levels) {
            let mean = self.machine.read(&level)?.sums[1] / cells;
            self.machine.run(region.window, Shift(*region, pressure, -mean as f32));
        }
        let piston = |solid: usize| {
            pushed.iter().map(|chamber| chamber.pistons[solid].fixed_rows::<3>(0).amax()).fold(0.0, f64::max)
        };
        Ok(Projected { impulses, divergence, mismatches, pistons: (0..count).map(piston).collect(), outcome })
    }

    /// Takes the viscous term back out of the pressure where a free body covers a sealed side. No friction holds
    /// the body there, so that term would throw it back and forth.
    fn spare_crossings(&mut self, estimate: (f32, Array), mobility: &Mobility) {
        let Self { machine, arrays, sides, solids, .. } = self;
        for placement in solids.placements.iter().filter(|placement| mobility.moves(placement.solid)) {
            for (side, layer) in sides.sealed() {
                let covered = arrays.faces[side / 2].covered.on_side(side);
                let window = layer.overlap(placement.window).overlap(arrays.cells);
                machine.run(window, Spare { covered, estimate, pressure: arrays.other.pressure });
            }
        }
    }

    /// Takes each sealed region's mean out of `inflow`, and returns those regions with the sums taken out.
    fn make_compatible(&mut self, inflow: Array, solids: usize) -> Result<(Vec<Chamber>, Vec<f64>)> {
        let sealed: Vec<_> = self.regions.iter().copied().filter(|region| region.is_sealed).collect();
        let ask = |&region: &Region| {
            (
                self.machine.run(region.window, Sum(region, inflow)),
                self.press(Pressure::Unit(region), |solid| solid > 0),
            )
        };
        let asked: Vec<_> = sealed.iter().map(ask).collect();
        let settle = |(region, (tally, pistons)): (Region, (Tally, Pressed))| {
            let [cells, sum, ..] = self.machine.read(&tally)?.sums;
            self.machine.run(region.window, Shift(region, inflow, (-sum / cells) as f32));
            Ok((Chamber { region, cells, pistons: pistons.read(&mut self.machine, solids)? }, -sum))
        };
        sealed.into_iter().zip(asked).map(settle).collect()
    }

    /// `B^T P values`
    fn press_about_means(
        &mut self,
        values: Array,
        pushed: &[&Chamber],
        solids: usize,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Spatial>> {
        let sum = |chamber: &&Chamber| self.machine.run(chamber.region.window, Sum(chamber.region, values));
        let sums: Vec<_> = pushed.iter().map(sum).collect();
        let mut wrenches =
            self.press(Pressure::Array(1.0, values), wanted).read(&mut self.machine, solids)?;
        for (Chamber { cells, pistons, .. }, sum) in pushed.iter().zip(sums) {
            let mean = self.machine.read(&sum)?.sums[1] / cells;
            wrenches.iter_mut().zip(pistons).for_each(|(wrench, piston)| *wrench -= piston * mean);
        }
        Ok(wrenches)
    }
}

/// `to = -div a (velocity + uniform)`
#[derive(Clone, Copy)]
struct Converge {
    areas: [Array; 3],
    velocity: [Array; 3],
    uniform: [f32; 3],
    to: Array,
}

impl Kernel for Converge {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let mut volume = cell.zero();
        for axis in 0..3 {
            let (area, velocity, uniform) =
                (self.areas[axis], self.velocity[axis], cell.number(self.uniform[axis]));
            let lower = cell.get(area) * (cell.get(velocity) + uniform);
            let upper = cell.get(area.shifted(axis, 1)) * (cell.get(velocity.shifted(axis, 1)) + uniform);
            volume = volume + (lower - upper);
        }
        cell.set(self.to, volume);
    }
}

/// Adds what enters through a side to the layer of cells along it.
#[derive(Clone, Copy)]
struct Inflow {
    covered: Array,
    openings: Array,
    speed: f32,
    to: Array,
}

impl Kernel for Inflow {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let volume = (-cell.get(self.covered) + 1.0) * cell.number(self.speed);
        cell.set(self.to, cell.get(self.to) + volume.only(cell.get(self.openings).above(0.0)));
    }
}

#[derive(Clone, Copy)]
struct Spare {
    covered: Array,
    estimate: (f32, Array),
    pressure: Array,
}

impl Kernel for Spare {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let estimate = cell.number(self.estimate.0) * cell.get(self.estimate.1);
        cell.set(
            self.pressure,
            C::N::select(cell.get(self.covered).above(0.0), estimate, cell.get(self.pressure)),
        );
    }
}

/// Sums the squares of an array over the wet cells, and counts those. The peak is its largest size.
#[derive(Clone, Copy)]
pub struct Norms {
    pub values: Array,
    pub openings: Array,
}

impl Kernel for Norms {
    const SUMS: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let value = cell.get(self.values).only(cell.get(self.openings).above(0.0));
        cell.add(0, value * value);
        cell.add(1, cell.get(self.openings).at_most(1.0));
        cell.raise(value.abs());
    }
}

#[derive(Clone, Copy)]
struct Apply {
    matrix: SevenPoint,
    part: Part,
}

impl Kernel for Apply {
    const SUMS: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let (rough, (product, _)) = (cell.get(self.part.rough), self.matrix.apply(cell, self.part.rough));
        cell.set(self.part.product, product);
        cell.add(0, rough * cell.get(self.part.residual));
        cell.add(1, rough * product);
    }
}
