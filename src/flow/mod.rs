//! Steady flow through a duct with Brinkman drag, and its derivatives, in lattice units.
//!
//! This is what the Tesseracts share. Each brings its own model, read-outs and refusals.

mod checks;
mod derivatives;
mod solutions;
mod warm;

pub use checks::{has_open_path, magnitude};
pub use derivatives::{Gradient, Seed, Tangent};
pub use solutions::Solutions;

use std::sync::{Arc, Mutex};

use num_dual::Dual64;

use crate::backend::Device;
use crate::backend::cpu::exact::{fill_ghosts, flow_of};
use crate::error::Result;
use crate::lattice::collision::Rates;
use crate::lattice::d3q19::Q;
use crate::lattice::{Field, Model, Rule};
use crate::monitor::Monitor;
use crate::numerics::{Converged, Failure, Goal, Plan, Task, converge};

/// What a solve runs on.
pub struct Context<'a> {
    pub device: &'a mut Device,
    pub solutions: &'a Solutions,
    pub monitor: &'a Monitor,
    /// Bytes granted. The drivers shorten their history to fit.
    pub memory: usize,
}

impl Context<'_> {
    fn converge(&mut self, task: &Task) -> Result<Result<Converged, Failure>> {
        let mut run = |task: &Task| {
            self.device.with_operator(task.model.layout(), |operator| converge(operator, self.monitor, task))
        };
        // A guess gets the fastest method only. If that fails, the outcome is whatever a cold start gives.
        let warm = (!task.guess.is_empty())
            .then(|| run(&Task { plan: &task.plan.fastest(), ..*task }))
            .transpose()?;
        let outcome = match warm {
            Some(Ok(converged)) => Ok(converged),
            _ => run(&Task { guess: &[], ..*task })?,
        };
        Ok(outcome.map(|mut converged| {
            fill_ghosts(&mut converged.state);
            converged
        }))
    }
}

/// How to solve.
pub struct Settings {
    pub goal: Goal,
    pub plan: Plan,
    pub warm_start: bool,
}

/// A model's fixed point.
pub struct SteadyFlow {
    pub model: Arc<Model>,
    /// After collision, less the rest weights, with the ghosts filled.
    pub populations: Field<f64>,
    /// The velocity, and the density less one.
    pub cells: Arc<Field<f64>>,
    pub residual: f64,
    pub sweeps: u64,
    /// With their slopes by the viscosity.
    rates: Rates<Dual64>,
    /// The last adjoint solved here, kept to start those of nearby flows.
    adjoint: Mutex<Option<Arc<warm::Adjoint>>>,
}

impl SteadyFlow {
    pub fn solve(model: Model, settings: &Settings, context: &mut Context) -> Result<Result<Self, Failure>> {
        let model = Arc::new(model);
        let outcome = if model.inlet_speed() == 0.0 {
            Ok(Converged { state: Field::zeros(model.layout(), Q)?, residual: 0.0, sweeps: 0 })
        } else {
            let near = if settings.warm_start { context.solutions.flows_like(&model) } else { Vec::new() };
            let guess = warm::forward_guess(&model, &near)?;
            context.converge(&Task {
                model: &model,
                rule: Rule::Forward,
                linear: None,
                guess: &guess,
                goal: settings.goal,
                plan: &settings.plan,
            })?
        };
        let Converged { mut state, residual, sweeps } = match outcome {
            Ok(converged) => converged,
            Err(failure) => return Ok(Err(failure)),
        };
        let cells = Arc::new(flow_of(&model, &mut state)?);
        let rates = Rates::new(Dual64::new(model.viscosity, 1.0));
        Ok(Ok(Self { model, rates, populations: state, cells, residual, sweeps, adjoint: Mutex::new(None) }))
    }

    /// Memory held, with room for the adjoint that it may come to keep.
    pub fn bytes(&self) -> usize {
        2 * self.populations.bytes() + self.cells.bytes() + self.model.drag.bytes()
    }
}
