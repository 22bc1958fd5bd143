//! Advancing the bodies, by Moreau's midpoint rule: half a drift, a kick, and half a drift.
//!
//! It is second order, and exact in free fall. Servos and contacts act on the speeds that end the kick, so
//! they are stable at any stiffness, and first order.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn, Matrix6xX};

use super::contact::{self, Contact};
use super::tree::Tree;
use super::{Drive, Engine, Frame, Spatial, State, angular, linear, spatial};
use crate::error::Result;
use crate::geometry::Point;
use crate::monitor::Monitor;

/// A stretch of time, and the number of equal substeps to take over it.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub start: f64,
    pub duration: f64,
    pub substeps: usize,
}

/// One tree's equation for the speeds u that end a kick: (M + h gain) u = momentum + h demand.
pub(super) struct Kick {
    pub jacobians: Vec<Matrix6xX<f64>>,
    mass: DMatrix<f64>,
    /// With the impulse of the outside wrenches.
    momentum: DVector<f64>,
    motors: Vec<Motor>,
}

/// A servo within one kick. It gives demand - gain u, unless that is past its limit.
struct Motor {
    link: usize,
    freedom: usize,
    demand: f64,
    gain: f64,
    limit: f64,
    /// The effort that it is held to.
    saturated: Option<f64>,
}

impl Motor {
    fn wanted(&self, speeds: &DVector<f64>) -> f64 {
        self.demand - self.gain * speeds[self.freedom]
    }

    /// How far its standing, as saturated or not, is from what the speeds ask.
    fn misfit(&self, speeds: &DVector<f64>) -> f64 {
        let wanted = self.wanted(speeds);
        (wanted.clamp(-self.limit, self.limit) - self.saturated.unwrap_or(wanted)).abs()
    }
}

impl Engine {
    /// Advances `state` under a steady wrench on each link. `drive` gives a link's servo its aim at a time.
    pub fn advance(
        &self,
        state: &mut State,
        wrenches: &[Spatial],
        drive: impl Fn(usize, f64) -> Drive,
        span: Span,
        monitor: &Monitor,
    ) -> Result<()> {
        let h = span.duration / span.substeps as f64;
        let weight = |link: usize| spatial(self.gravity * self.links[link].inertia.mass, Point::zeros());
        let loads: Vec<_> = wrenches.iter().enumerate().map(|(link, wrench)| wrench + weight(link)).collect();
        for substep in 0..span.substeps {
            monitor.check()?;
            // A servo answers to where its joint will be at the next kick.
            let time = span.start + (substep as f64 + 1.5) * h;
            self.drift(state, h / 2.0);
            self.kick(state, &loads, &|link| drive(link, time), h, monitor)?;
            self.drift(state, h / 2.0);

            let frames = self.frames(state);
            for ((tree, speeds), momentum) in self.trees.iter().zip(&mut state.speeds).zip(&state.momenta) {
                if let Some(momentum) = momentum {
                    tree.restore(momentum, &self.links, &frames, &mut state.coordinates, speeds);
                }
            }
        }
        Ok(())
    }

    fn drift(&self, state: &mut State, time: f64) {
        for (tree, speeds) in self.trees.iter().zip(&state.speeds) {
            tree.drift(&self.links, &mut state.coordinates, speeds, time);
        }
        for momentum in state.momenta.iter_mut().flatten() {
            momentum.centre += momentum.linear * (time / momentum.mass);
        }
    }

    fn kick(
        &self,
        state: &mut State,
        loads: &[Spatial],
        drive: &dyn Fn(usize) -> Drive,
        h: f64,
        monitor: &Monitor,
    ) -> Result<()> {
        let frames = self.frames(state);
        let mut contacts: Vec<Contact>;
        let equation = |(tree, speeds)| self.equation(tree, state, speeds, &frames, loads, drive, h);
        let mut kicks: Vec<_> = self.trees.iter().zip(&state.speeds).map(equation).collect();

        // Each round changes the standing of each tree's worst servo, until none is left to change. One that
        // is just at its limit can swap back and forth, so the last rounds release none.
        let mut releasing_rounds = 3 * kicks.iter().map(|kick| kick.motors.len()).max().unwrap_or(0);
        state.speeds = loop {
            let free = (0..kicks.len()).map(|tree| self.free_speeds(tree, &kicks[tree], state, &frames, h));
            let (factors, mut speeds): (Vec<_>, Vec<_>) = free.collect::<Result<_>>()?;
            let mut unchecked = frames.clone();
            for (tree, speeds) in self.trees.iter().zip(&speeds) {
                tree.place(&self.links, &state.coordinates, speeds, &mut unchecked);
            }
            contacts = self.pieces.contacts(&self.links, &frames, &unchecked, h)?;
            contact::solve(self, &kicks, &factors, &mut contacts, &mut speeds, monitor)?;
            let changes =
                kicks.iter_mut().zip(&speeds).map(|(kick, u)| kick.saturate(u, releasing_rounds > 0));
            let changes = changes.filter(|&changed| changed).count();
            releasing_rounds = releasing_rounds.saturating_sub(1);
            if changes == 0 {
                break speeds;
            }
        };
        for (kick, speeds) in kicks.iter().zip(&state.speeds) {
            for motor in &kick.motors {
                state.efforts[motor.link] = motor.saturated.unwrap_or_else(|| motor.wanted(speeds));
            }
        }

        let mut impulses: Vec<_> = loads.iter().map(|load| load * h).collect();
        contacts.iter().for_each(|contact| contact.add_impulse(&mut impulses));
        state.held = contacts.iter().flat_map(|contact| contact.held(self.friction)).cloned().collect();
        for (tree, momentum) in self.trees.iter().zip(&mut state.momenta) {
            let (Some(momentum), Some(now)) = (momentum, tree.momentum(&self.links, &frames)) else {
                continue;
            };
            for &link in &tree.members {
                let (push, arm) = (linear(&impulses[link]), frames[link].centre - now.centre);
                momentum.linear += push;
                momentum.angular += angular(&impulses[link]) + arm.cross(&push);
            }
        }
        Ok(())
    }

    #[expect(clippy::too_many_arguments)]
    fn equation(
        &self,
        tree: &Tree,
        state: &State,
        speeds: &DVector<f64>,
        frames: &[Frame],
        loads: &[Spatial],
        drive: &dyn Fn(usize) -> Drive,
        h: f64,
    ) -> Kick {
        let jacobians = tree.jacobians(&self.links, frames);
        let mass = tree.mass_matrix(&self.links, frames, &jacobians);
        let mut momentum = &mass * speeds;
        for (&link, jacobian) in tree.members.iter().zip(&jacobians) {
            momentum.gemv_tr(h, jacobian, &loads[link], 1.0);
        }
        let motors = tree.servos(&self.links).map(|(link, freedom, servo)| {
            let Drive { position, speed, effort } = drive(link);
            let demand = servo.kp * (position - state.coordinates[link].travel) + servo.kd * speed + effort;
            let saturated = Some(state.efforts[link]).filter(|effort| effort.abs() >= servo.limit);
            Motor { link, freedom, demand, gain: servo.gain(h), limit: servo.limit, saturated }
        });
        Kick { jacobians, mass, momentum, motors: motors.collect() }
    }

    /// The speeds that a tree would end the kick with if it touched nothing, and its factored matrix.
    fn free_speeds(
        &self,
        index: usize,
        kick: &Kick,
        state: &State,
        frames: &[Frame],
        h: f64,
    ) -> Result<(Cholesky<f64, Dyn>, DVector<f64>)> {
        let (tree, mut matrix, mut momentum) = (&self.trees[index], kick.mass.clone(), kick.momentum.clone());
        for motor in &kick.motors {
            momentum[motor.freedom] += h * motor.saturated.unwrap_or(motor.demand);
            if motor.saturated.is_none() {
                matrix[(motor.freedom, motor.freedom)] += h * motor.gain;
            }
        }
        let factors = tree.factor(&self.links, matrix)?;
        let solve = |frames: &[Frame]| {
            let mut momentum = momentum.clone();
            for (&link, jacobian) in tree.members.iter().zip(&kick.jacobians) {
                momentum.gemv_tr(-h, jacobian, &frames[link].inertial_wrench(&self.links[link]), 1.0);
            }
            factors.solve(&momentum)
        };
        // Centrifugal and gyroscopic terms belong at the mean speeds, which a first solve foretells.
        let (mean, mut frames) = ((solve(frames) + &state.speeds[index]) / 2.0, frames.to_vec());
        tree.place(&self.links, &state.coordinates, &mean, &mut frames);
        let speeds = solve(&frames);
        Ok((factors, speeds))
    }
}

impl Kick {
    /// Saturates or releases the servo that fits `speeds` worst, and says whether there was one.
    fn saturate(&mut self, speeds: &DVector<f64>, may_release: bool) -> bool {
        let motors = self.motors.iter_mut().filter(|motor| may_release || motor.saturated.is_none());
        let misfits = motors.filter(|motor| motor.misfit(speeds) > 1e-12 * motor.limit);
        let Some(worst) = misfits.max_by(|a, b| a.misfit(speeds).total_cmp(&b.misfit(speeds))) else {
            return false;
        };
        worst.saturated = worst.saturated.xor(Some(worst.limit.copysign(worst.wanted(speeds))));
        true
    }
}
