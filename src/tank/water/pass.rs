//! One pass through a step, stage by stage.

use std::time::Instant;

use super::arrays::{Arrays, State};
use super::diffuse::Diffused;
use super::hull::Pressure;
use super::mobility::{Mobility, dot, plus};
use super::project::{Norms, Projected};
use super::{Motion, Pass, Record, Response, STAGES, Spatial, Water, blew_up, not_converged};
use crate::backend::portable::{Array, Combine};
use crate::error::Result;
use crate::numerics::conjugate::Outcome;

/// Where `nu dt / dx^2` is above this, viscosity and pressure are too entangled to be solved once each.
const ENTANGLED: f64 = 2.0;
/// They are then solved again from the new pressure, until that changes by less than this share.
const SETTLED: f64 = 0.02;
const MOST_ROUNDS: usize = 80;

/// What viscosity and pressure made of one estimate of the pressure.
pub struct Round {
    /// That estimate, as a multiple of an array, and its impulse on each solid.
    pub estimate: (f32, Array),
    pub pressed: Vec<Spatial>,
    pub diffused: Diffused,
    pub projected: Projected,
    pub twists: Vec<Spatial>,
}

/// The time in each stage, if that was asked for.
struct Clock(Option<(Instant, [f64; STAGES.len()])>);

impl Water {
    pub(super) fn stages(&mut self, motions: &[Motion], response: Option<Response>) -> Result<Pass> {
        let (units, share, count) = (self.setup.units(), self.share(), motions.len() + 1);
        let (twist_unit, wrench_unit) = (units.twist(), units.impulse() / units.time);
        let mut clock = Clock(self.setup.options.timed.then(|| (Instant::now(), [0.0; STAGES.len()])));
        let courant = self.courant.map_or_else(|| self.advect(), Ok)?;
        self.courant = Some(courant);
        self.lap(&mut clock, "advect")?;

        let changed = self.rasterise(motions.iter().map(|motion| motion.pose));
        let mut estimate = (f32::from(self.has_history()), self.arrays.now.pressure);
        let mut pressed = self.press(Pressure::Array(estimate.0 * share as f32, estimate.1), |_| true);
        self.find_regions(&changed)?;
        let wetted = pressed.wetted(&mut self.machine, count)?;
        self.lap(&mut clock, "rasterise")?;

        let lifts = super::buoyancy::wrenches(&self.displacements, &self.setup, motions).into_iter();
        let buoyancy = for_solids(lifts, wrench_unit);
        let (history, lift) = self.known_impulses(&wetted, &buoyancy);
        let mut twists = for_solids(motions.iter().map(|motion| motion.twist), twist_unit);
        let mobility =
            response.map_or_else(Mobility::default, |response| Mobility::new(response.mobility, units));
        if let Some(response) = response {
            let assumed = for_solids(response.assumed.iter().copied(), wrench_unit);
            twists = plus(&twists, 1.0, &mobility.times(&plus(&plus(&history, 1.0, &lift), -1.0, &assumed)));
        }

        let mut iterations = [0; 2];
        let mut rounds = 1;
        let round = loop {
            let impulses = pressed.read(&mut self.machine, count)?;
            let round = self.round(estimate, impulses, &twists, &mobility, &mut clock)?;
            iterations = [
                iterations[0] + round.diffused.iterations,
                iterations[1] + round.projected.outcome.iterations,
            ];
            match self.unsettled(&round)? {
                ..=SETTLED => break round,
                left if rounds == MOST_ROUNDS || !left.is_finite() => {
                    let outcome = Outcome { iterations: rounds, residual: left, ..Outcome::default() };
                    return Err(not_converged(&outcome, "joint viscous and pressure", self.steps));
                }
                _ => (),
            }
            (estimate, rounds) = ((1.0, self.arrays.estimate), rounds + 1);
            let terms = [(1.0, self.arrays.other.pressure)];
            self.machine.run(self.arrays.cells, Combine { to: estimate.1, constant: 0.0, terms });
            self.machine.fill_ghosts(estimate.1, &self.sides.wrapped);
            pressed = self.press(Pressure::Array(share as f32, estimate.1), |_| true);
        };
        let own = [&round.pressed, &round.diffused.impulses, &round.projected.impulses];
        let impulses = own.into_iter().fold(history, |sum, impulses| plus(&sum, 1.0, impulses));

        let mut diagnostics = self.finish(&round)?;
        self.lap(&mut clock, "gather")?;
        if !(diagnostics.kinetic_energy + dot(&impulses, &impulses)).is_finite() {
            return Err(blew_up(self.steps));
        }
        diagnostics.pressure_impulse += self.last.on_fluid[0] * (1.0 - share);
        diagnostics.viscous_impulse += self.last.on_fluid[1] * (1.0 - share);
        [diagnostics.viscous_iterations, diagnostics.pressure_iterations] = iterations;
        (diagnostics.courant, diagnostics.seconds) = (courant, clock.0.map(|(_, seconds)| seconds));

        let wrenches = for_bodies(&plus(&impulses, 1.0, &lift), wrench_unit);
        let twists = for_bodies(&round.twists, twist_unit);
        let on_fluid = [diagnostics.pressure_impulse, diagnostics.viscous_impulse];
        self.pending = Some(Record { twists: round.twists, impulses, buoyancy, on_fluid });
        Ok(Pass { wrenches, twists, diagnostics })
    }

    /// BDF2's history, and buoyancy by the trapezoidal rule. Neither follows a body out of the water.
    fn known_impulses(&self, wetted: &[bool], buoyancy: &[Spatial]) -> (Vec<Spatial>, Vec<Spatial>) {
        let of_solid = |(solid, now): (usize, &Spatial)| {
            let history = if wetted[solid] {
                self.last.impulses[solid] * (1.0 - self.share())
            } else {
                Spatial::zeros()
            };
            let before = self.last.buoyancy.get(solid).filter(|_| *now != Spatial::zeros()).unwrap_or(now);
            (history, (before + now) / 2.0)
        };
        buoyancy.iter().enumerate().map(of_solid).unzip()
    }

    /// `twists` are what the solids would have if this step's water gave them nothing.
    fn round(
        &mut self,
        estimate: (f32, Array),
        pressed: Vec<Spatial>,
        twists: &[Spatial],
        mobility: &Mobility,
        clock: &mut Clock,
    ) -> Result<Round> {
        let twists = plus(twists, 1.0, &mobility.times(&pressed));
        let diffused = self.diffuse(estimate, &twists, mobility)?;
        let twists = plus(&twists, 1.0, &mobility.times(&diffused.impulses));
        self.lap(clock, "diffuse")?;
        let projected = self.project(estimate, &twists, mobility, &diffused)?;
        let twists = plus(&twists, 1.0, &mobility.times(&projected.impulses));
        self.lap(clock, "project")?;
        Ok(Round { estimate, pressed, diffused, projected, twists })
    }

    /// By how much of itself a round changed the pressure, where that matters.
    fn unsettled(&mut self, Round { estimate, diffused, .. }: &Round) -> Result<f64> {
        if self.viscosity() <= ENTANGLED {
            return Ok(0.0);
        }
        let Arrays { cells, openings, other: State { pressure, .. }, scratch: [change, ..], .. } =
            self.arrays;
        self.machine.run(
            cells,
            Combine { to: change, constant: 0.0, terms: [(1.0, pressure), (-estimate.0, estimate.1)] },
        );
        let [change, pressure] =
            [change, pressure].map(|values| self.machine.run(cells, Norms { values, openings }));
        let (change, pressure) =
            (self.machine.read(&change)?.sums[0].sqrt(), self.machine.read(&pressure)?.sums[0].sqrt());
        // The viscous stress stands in for the pressure in a flow that has next to none.
        let stress = pressure + self.viscosity() * diffused.size / (cells.count() as f64).cbrt();
        Ok(if stress.is_finite() { change / stress.max(1e-30) } else { f64::INFINITY })
    }

    fn lap(&mut self, Clock(clock): &mut Clock, stage: &str) -> Result<()> {
        if let (Some((start, seconds)), Some(stage)) = (clock, STAGES.iter().position(|name| *name == stage))
        {
            self.machine.download(&[])?;
            seconds[stage] += std::mem::replace(start, Instant::now()).elapsed().as_secs_f64();
        }
        Ok(())
    }
}

/// From SI units for each body to the water's for each solid.
fn for_solids(bodies: impl Iterator<Item = Spatial>, unit: Spatial) -> Vec<Spatial> {
    [Spatial::zeros()].into_iter().chain(bodies.map(|vector| vector.component_div(&unit))).collect()
}

fn for_bodies(solids: &[Spatial], unit: Spatial) -> Vec<Spatial> {
    solids[1..].iter().map(|vector| vector.component_mul(&unit)).collect()
}
