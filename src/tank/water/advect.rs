//! The first stage of a step, which no pass needs to repeat: the flow carries its own momentum.
//!
//! With `A` for carrying and `D` for what forces added in the last step, BDF2 along the paths of the fluid is
//!
//! ```text
//! u' = A u + D',    D' = (2/3) f' + (1/3) A D
//! ```

use super::backtrace::{Correct, Paths, Trace, Trail};
use super::extend::{Extend, Withdraw};
use super::flux::Transport;
use super::{Advection, Side, Surface, Water, blew_up, lever};
use crate::backend::portable::{Array, Cell, Combine, Kernel, Number};
use crate::error::{Result, require};
use crate::geometry::rounded;

/// In cells for each step. Past this, substeps would take very long and a trace would mean nothing.
const MOST_COURANT: f64 = 200.0;

impl Water {
    /// Sets `increment` and `guess`, and returns the Courant number.
    pub(super) fn advect(&mut self) -> Result<f64> {
        let has_history = self.has_history();
        let Self { machine, arrays, sides, .. } = self;
        let [x, y, z, ..] = arrays.scratch;
        let (wind, now) = ([x, y, z], arrays.now.velocity);
        let before = if has_history { arrays.other.velocity } else { now };
        let tally = machine.run(sides.reach, Wind { now, before, wind });
        (0..3).for_each(|axis| machine.fill_ghosts(wind[axis], &sides.velocity[axis]));
        let totals = machine.read(&tally)?;
        let courant = if totals.sums[0].is_finite() { totals.peak } else { return Err(blew_up(self.steps)) };
        require(courant <= MOST_COURANT, "step_too_large", "time_step", || {
            format!(
                "at step {} the water crosses {} cells in one step; shorten the time step",
                self.steps,
                rounded(courant)
            )
        })?;

        (0..3).for_each(|component| self.carry(component, wind, courant));
        Ok(courant)
    }

    fn carry(&mut self, component: usize, wind: [Array; 3], courant: f64) {
        let (has_history, viscosity, options) =
            (self.has_history(), self.viscosity() as f32, self.setup.options);
        let Self { machine, arrays, sides, solids, last, .. } = self;
        let [_, _, _, first, second, saved, least, greatest, x, y, z, ..] = arrays.scratch;
        let (window, faces, velocity) =
            (sides.faces[component], arrays.faces[component], arrays.now.velocity[component]);
        let (increment, guess) = (arrays.increment[component], arrays.guess[component]);
        let (full, change) = (&sides.velocity[component], &sides.change[component]);
        if has_history {
            let terms = [(1.0, velocity), (-1.0, guess), (1.0, increment)];
            machine.run(window, Combine { to: first, constant: 0.0, terms });
        } else {
            machine.fill(window, &[first], 0.0);
        }

        let has_shear = viscosity > 0.0 && options.surface == Surface::CutCell && self.steps > 0;
        let extensions = solids.placements.iter().filter(|_| has_shear).map(|placement| {
            let twist = lever::rounded(last.twists[placement.solid]);
            (
                placement.window.overlap(window),
                Extend { component, faces, placement, twist, viscosity, velocity, saved },
            )
        });
        extensions.clone().for_each(|(window, extension)| extension.apply(machine, window));
        if has_shear {
            machine.fill_ghosts(velocity, full);
        }

        let links = solids.has_sheets.then_some(faces.links);
        if options.advection == Advection::Flux {
            let transport = Transport { component, window, wind, links, courant, spare: [first, second] };
            transport.carry_roughly(machine, change, first, increment);
            transport.carry(machine, full, velocity, increment, guess);
        } else {
            let trail = Trail { value: second, range: [least, greatest], ahead: [x, y, z] };
            let trail = (options.advection == Advection::MacCormack).then_some(trail);
            let paths = Paths { component, periodic: sides.periodic, links };
            let trace = Trace { paths, wind, velocity, last_increment: first, increment, guess, trail };
            machine.fill_ghosts(first, change);
            machine.run(window, trace);
            if let Some(trail) = trail {
                machine.fill_ghosts(trail.value, full);
                machine.run(window, Correct(trace, trail));
            }
        }
        extensions.for_each(|(window, extension)| _ = machine.run(window, Withdraw { extension, guess }));
        for (side, index) in [(0, window.low[component]), (1, window.high[component] - 1)] {
            if sides.kinds[2 * component + side] == Side::Open {
                machine.run(window.layer(component, index), Draw { guess, inward: [1.0, -1.0][side] });
            }
        }
        machine.fill_ghosts(guess, full);
    }
}

/// The velocity in the middle of the step. Its sum and its peak are of the Courant number.
#[derive(Clone, Copy)]
struct Wind {
    now: [Array; 3],
    before: [Array; 3],
    wind: [Array; 3],
}

impl Kernel for Wind {
    const SUMS: usize = 1;
    const COST: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let mut courant = cell.zero();
        for axis in 0..3 {
            let wind = cell.get(self.now[axis]) * 1.5 - cell.get(self.before[axis]) * 0.5;
            cell.set(self.wind[axis], wind);
            courant = courant + wind.abs();
        }
        cell.add(0, courant);
        cell.raise(courant);
    }
}

/// Water that enters by an open side is drawn from rest, which costs it half its squared speed in pressure.
/// Without that, it would bring in energy from nowhere.
#[derive(Clone, Copy)]
struct Draw {
    guess: Array,
    inward: f32,
}

impl Kernel for Draw {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let guess = cell.get(self.guess);
        cell.set(self.guess, guess / ((guess * cell.number(self.inward)).at_least(0.0) * 0.5 + 1.0));
    }
}
