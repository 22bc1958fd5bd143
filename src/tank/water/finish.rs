//! The last stage of a pass: the pressure acts on the velocity, both are carried into the solids for the faces and
//! cells that the next step uncovers, and the books are drawn up.

use super::arrays::Faces;
use super::hull::Pressure;
use super::lever::{Lever, Twist, rounded};
use super::pass::Round;
use super::solids::Placement;
use super::{Spatial, Water};
use crate::backend::portable::{Array, Cell, Combine, Kernel, Number, Totals, Window};
use crate::error::Result;
use crate::geometry::Point;

/// A body lies across a side if it covers this many faces there, and comes within so many cells of the centre of
/// a cell beyond. Any less, and it is only touching.
const LEAST_CROSSING: f64 = 0.5;
const GRAZING: f64 = 0.25;

/// The open area below which a face is a sliver.
const SLIVER: f64 = 0.25;

/// The stages of a pass, in the order of [`Diagnostics::seconds`].
pub const STAGES: [&str; 5] = ["advect", "rasterise", "diffuse", "project", "gather"];

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Size {
    pub rms: f64,
    pub largest: f64,
}

/// Of one pass, in SI units.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Diagnostics {
    /// The cells that hold any fluid.
    pub fluid_cells: usize,
    pub divergence_before: Size,
    pub divergence_after: Size,
    /// Against the first residual of the solve.
    pub pressure_residual: f64,
    pub pressure_iterations: usize,
    pub viscous_iterations: usize,
    /// The most cells that the fluid crosses in the step, summed over the axes.
    pub courant: f64,
    /// The speed of the fluid past the bodies, on the faces next to them.
    pub mean_slip: f64,
    pub largest_slip: f64,
    /// On the fluid from all its boundaries, without the hydrostatic part.
    pub pressure_impulse: Point,
    pub viscous_impulse: Point,
    pub momentum: Point,
    /// The change in the fluid's momentum after advection, less the external and boundary impulses.
    pub momentum_error: f64,
    pub kinetic_energy: f64,
    /// For each sealed region, the rate at which its boundaries ask it to grow. That is spread over its cells.
    pub volume_mismatch: Vec<f64>,
    /// The bodies that lie across a sealed side.
    pub crossing: Vec<usize>,
    pub seconds: Option<[f64; STAGES.len()]>,
}

impl Water {
    /// The boundary impulses that this returns are those of the pass's own forces, without their history.
    pub(super) fn finish(&mut self, round: &Round) -> Result<Diagnostics> {
        let Round { estimate, pressed, diffused, projected, twists } = round;
        let (share, units, count) = (self.share(), self.setup.units(), twists.len());
        let (impulse, old) = (self.arrays.pressure_part().solution, (estimate.0 * share as f32, estimate.1));
        let on_solids = self.press(Pressure::Array(1.0, impulse), |_| true);
        let Self { machine, arrays, sides, solids, .. } = self;
        let (faces, openings, state) = (arrays.faces, arrays.openings, arrays.other);
        let lean = |(side, layer): (usize, Window)| {
            let covered = faces[side / 2].covered.on_side(side);
            machine.run(layer.overlap(arrays.cells), Lean { side, covered, openings, old, impulse })
        };
        let from_sides: Vec<_> = sides.sealed().map(lean).collect();
        let corrected = [0, 1, 2].map(|component| {
            let kernel = Correct {
                component,
                area: faces[component].area,
                velocity: state.velocity[component],
                uniform: diffused.remainder[component],
                impulse,
                guess: arrays.guess[component],
                increment: (share as f32, arrays.increment[component]),
            };
            machine.run(sides.faces[component], kernel)
        });
        let (mut slips, most_slip) = (Vec::new(), (1.0 + self.courant.unwrap_or(0.0)) as f32);
        machine.fill_ghosts(state.pressure, &sides.wrapped);
        machine.fill_ghosts(openings, &sides.wrapped);
        for (body, placement) in solids.bodies() {
            for (component, faces) in faces.into_iter().enumerate() {
                let (twist, velocity) = (rounded(twists[body + 1]), state.velocity[component]);
                let kernel = Follow { component, faces, placement, twist, velocity, most_slip };
                slips.push(machine.run(placement.window.overlap(sides.faces[component]), kernel));
            }
            let (window, [.., to]) = (placement.window.overlap(arrays.cells), arrays.scratch);
            machine.run(window, Seep { openings, pressure: state.pressure, to });
            machine.run(window, Combine { to: state.pressure, constant: 0.0, terms: [(1.0, to)] });
        }
        machine.fill_ghosts(state.pressure, &sides.wrapped);
        (0..3)
            .for_each(|component| machine.fill_ghosts(state.velocity[component], &sides.velocity[component]));
        let crosses = |&(body, placement): &(usize, &Placement)| {
            let beyond = |(side, layer): (usize, Window)| {
                let outward = Point::ith(side / 2, [-1.0, 1.0][side % 2]);
                let mut cells = layer.overlap(placement.window).indices();
                cells.any(|cell| solids.distance(placement, cell, outward) < GRAZING * units.length)
            };
            projected.pistons[body + 1] > LEAST_CROSSING && sides.sealed().any(beyond)
        };
        let mut crossing: Vec<_> = solids.bodies().filter(crosses).map(|(body, _)| body).collect();
        crossing.dedup();
        let after = self.convergence(state.velocity, [0.0; 3], twists, self.arrays.scratch[0]);

        let machine = &mut self.machine;
        let force = |totals: Totals| Point::from_column_slice(&totals.sums[..3]);
        let total = |wrenches: &[Spatial]| wrenches.iter().sum::<Spatial>().xyz();
        let pressure =
            force(machine.read_all(&from_sides)?) - total(pressed) - total(&on_solids.read(machine, count)?);
        let viscous = force(machine.read_all(&diffused.from_sides)?) - total(&diffused.impulses);
        let external =
            self.setup.acceleration.component_mul(&diffused.mass) * (share * units.time / units.speed);
        let (mut gained, mut momentum, mut squares) = (Point::zeros(), Point::zeros(), 0.0);
        for (component, tally) in corrected.iter().enumerate() {
            let sums = machine.read(tally)?.sums;
            (gained[component], momentum[component], squares) = (sums[0], sums[1], squares + sums[2]);
        }
        let size = |Totals { sums, peak }| Size {
            rms: (sums[0] / sums[1].max(1.0)).sqrt() / units.time,
            largest: peak / units.time,
        };
        let (after, slip) = (machine.read(&after)?, machine.read_all(&slips)?);
        Ok(Diagnostics {
            fluid_cells: after.sums[1] as usize,
            divergence_before: size(machine.read(&projected.divergence)?),
            divergence_after: size(after),
            pressure_residual: projected.outcome.residual,
            mean_slip: slip.sums[0] / slip.sums[1].max(1.0) * units.speed,
            largest_slip: slip.peak * units.speed,
            pressure_impulse: pressure * units.momentum,
            viscous_impulse: viscous * units.momentum,
            momentum: momentum * units.momentum,
            momentum_error: (gained - external - pressure - viscous).norm() * units.momentum,
            kinetic_energy: 0.5 * squares * units.momentum * units.speed,
            volume_mismatch: projected
                .mismatches
                .iter()
                .map(|cells| cells * units.length.powi(3) / units.time)
                .collect(),
            crossing,
            ..Diagnostics::default()
        })
    }
}

/// Applies the impulse of pressure. It sums the momentum gained since advection, the momentum, and twice the energy.
#[derive(Clone, Copy)]
struct Correct {
    component: usize,
    area: Array,
    velocity: Array,
    uniform: f32,
    impulse: Array,
    guess: Array,
    /// With the share of it by which the guess exceeds the history.
    increment: (f32, Array),
}

impl Kernel for Correct {
    const SUMS: usize = 3;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let gradient = cell.get(self.impulse) - cell.get(self.impulse.shifted(self.component, -1));
        let (area, (share, increment)) = (cell.get(self.area), self.increment);
        let velocity = (cell.get(self.velocity) + cell.number(self.uniform) - gradient).only(area.above(0.0));
        cell.set(self.velocity, velocity);
        cell.add(0, area * (velocity - cell.get(self.guess) + cell.number(share) * cell.get(increment)));
        cell.add(1, area * velocity);
        cell.add(2, area * velocity * velocity);
    }
}

/// The impulse that the pressure on one sealed side gives the fluid. It runs on the layer of cells along that side.
#[derive(Clone, Copy)]
struct Lean {
    side: usize,
    covered: Array,
    openings: Array,
    old: (f32, Array),
    impulse: Array,
}

impl Kernel for Lean {
    const SUMS: usize = 3;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let pressure = cell.number(self.old.0) * cell.get(self.old.1) + cell.get(self.impulse);
        let area = (-cell.get(self.covered) + 1.0).only(cell.get(self.openings).above(0.0));
        cell.add(self.side / 2, area * pressure * [1.0, -1.0][self.side % 2]);
    }
}

/// Gives the faces that a body closes its velocity. It sums the slip on the faces next to it, and counts those.
#[derive(Clone, Copy)]
struct Follow<'a> {
    component: usize,
    faces: Faces,
    placement: &'a Placement,
    twist: Twist,
    velocity: Array,
    /// On a sliver. Water squeezed out of a crack may be far faster there, but it is next to no water, and
    /// advection would treat it as a whole cell's worth.
    most_slip: f32,
}

impl Kernel for Follow<'_> {
    const SUMS: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let (one, fluid) = (cell.zero() + 1.0, cell.get(self.velocity));
        let body = Lever::new(cell, self.placement, self.component, one).speed(cell, &self.twist);
        let is_own = cell.get(self.faces.owner).is(self.placement.owner(cell));
        let is_next = is_own & cell.get(self.faces.friction).above(0.0);
        let (area, most) = (cell.get(self.faces.area), cell.number(self.most_slip));
        let held = fluid.min(body + most).max(body - most);
        let followed = C::N::select(area.above(0.0), held, body);
        cell.set(self.velocity, C::N::select(is_own & area.below(SLIVER), followed, fluid));
        cell.add(0, (fluid - body).abs().only(is_next));
        cell.add(1, one.only(is_next));
        cell.raise((fluid - body).abs().only(is_next));
    }
}

/// Gives each dry cell the mean pressure of its wet neighbours, if it has any.
#[derive(Clone, Copy)]
struct Seep {
    openings: Array,
    pressure: Array,
    to: Array,
}

impl Kernel for Seep {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let (mut sum, mut count) = (cell.zero(), cell.zero());
        for side in 0..6 {
            let is_wet = cell.get(self.openings.beside(side)).above(0.0);
            sum = sum + cell.get(self.pressure.beside(side)).only(is_wet);
            count = count + count.constant(1.0).only(is_wet);
        }
        let is_filled = count.above(0.0) & !cell.get(self.openings).above(0.0);
        cell.set(self.to, C::N::select(is_filled, sum / count.at_least(1.0), cell.get(self.pressure)));
    }
}
