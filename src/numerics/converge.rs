//! The outer loop: f32 cycles under an f64 residual, when to stop, and when to try a safer method.
//!
//! A forward solve first cycles on the nonlinear step itself. From there on, and throughout a linear
//! solve, each *round* takes the exact state's residual in f64, cycles on the linearised step for the
//! increment that removes it, and adds that increment to the exact state.

use std::sync::Arc;

use super::cycle::{Cycle, Equation};
use super::plan::Plan;
use super::size::Size;
use crate::backend::{Operator, Source};
use crate::error::{Error, Result};
use crate::lattice::{Field, Model, Rule};
use crate::monitor::Monitor;

/// The relative error at which the nonlinear cycles hand over to Newton rounds.
const HANDOVER: f64 = 1e-3;
/// Below this relative update an f32 iterate no longer moves reliably.
const SINGLE_FLOOR: f64 = 3e-6;
/// The most that one round is trusted to shrink the error by, given f32 rounding.
const ROUND_GAIN: f64 = 1e-4;
/// A Newton step of relative size `s` leaves an error of about this times `s^2`.
const CURVATURE: f64 = 3.0;
/// An update this many times the smallest seen means that the method is diverging.
const BLOW_UP: f64 = 1e3;

/// When to stop.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Goal {
    /// Ceiling on `|T(x) - x| / |x|`.
    pub residual: f64,
    /// Ceiling on the estimated relative error of density and momentum.
    pub error: f64,
    /// Passes over the lattice that the accelerated methods may take together, and the plain march alone.
    pub sweeps: u64,
    /// If given, the accelerated methods are capped by these cycles instead.
    pub cycles: Option<u64>,
    /// Whether a small enough residual will do when the sweeps run out, whatever the error estimate.
    pub residual_suffices: bool,
}

/// A fixed point to find.
pub struct Task<'a> {
    pub model: &'a Arc<Model>,
    pub rule: Rule,
    /// For the linear rules: the flow they are taken about, and the constant term.
    pub linear: Option<(&'a Arc<Field<f64>>, Source<'a>)>,
    /// States whose weighted sum is the first guess. None: the inlet's flow, or zero for a linear rule.
    pub guess: &'a [(f64, &'a Field<f64>)],
    pub goal: Goal,
    pub plan: &'a Plan,
}

pub struct Converged {
    pub state: Field<f64>,
    pub residual: f64,
    pub sweeps: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Failure {
    /// Otherwise it ran out of sweeps.
    pub diverged: bool,
    /// The smallest reached.
    pub residual: f64,
    pub sweeps: u64,
}

impl Failure {
    /// The error that tells a user of this failure of the `solve`, and which input to change.
    pub fn refusal(self, solve: &str, field: &'static str, remedy: &str) -> Error {
        let Self { diverged, residual, sweeps } = self;
        let (kind, ending) =
            if diverged { ("diverged", "diverged") } else { ("not_converged", "did not converge") };
        let reached = if residual.is_finite() {
            format!("the least residual reached was {residual:.2e}")
        } else {
            "the residual was never finite".to_owned()
        };
        Error::refused(
            kind,
            field,
            format!("the {solve} solve {ending} in {sweeps} sweeps; {reached}. {remedy}"),
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Ending {
    Reached,
    Stalled,
    Diverged,
    Exhausted,
}

pub fn converge(
    operator: &mut dyn Operator,
    monitor: &Monitor,
    task: &Task,
) -> Result<Result<Converged, Failure>> {
    let methods = &task.plan.0;
    let base = task.linear.map(|(base, _)| base);
    monitor.begin_stage(task.rule.name());
    let cycle = Cycle::new(operator, monitor, task.model, task.rule, base, methods[0])?;
    let mut solve = Solve::new(cycle, monitor, task);
    let mut ending = Ending::Exhausted;
    for (number, &method) in methods.iter().enumerate() {
        if number > 0 {
            tracing::debug!(?ending, sweeps = solve.sweeps, "falling back to {method:?}");
            solve.cycle.switch_to(method);
        }
        if number + 1 == methods.len() && method.correction == 0.0 {
            // A cap that is enough for a plain march is enough, whatever was tried first.
            (solve.last_sweep, solve.cycles_left) = (solve.sweeps.saturating_add(task.goal.sweeps), u64::MAX);
        }
        ending = solve.attempt()?;
        if ending == Ending::Reached {
            let Solve { residual, sweeps, .. } = solve;
            return Ok(Ok(Converged { state: solve.cycle.take_exact()?, residual, sweeps }));
        }
    }
    Ok(Err(Failure {
        diverged: ending == Ending::Diverged,
        residual: solve.least_residual,
        sweeps: solve.sweeps,
    }))
}

struct Solve<'a> {
    cycle: Cycle<'a>,
    monitor: &'a Monitor,
    task: &'a Task<'a>,
    sweeps: u64,
    last_sweep: u64,
    cycles_left: u64,
    /// Whether the exact state is near enough for linear rounds.
    has_state: bool,
    /// The size of the solution.
    whole: Size,
    /// Estimated relative error of the exact state.
    error: f64,
    residual: f64,
    least_residual: f64,
    /// Increments are this many times their true size, which keeps their squares within f32.
    scale: f64,
    /// The error for a unit update, as recent cycles suggest.
    gain: f64,
}

impl<'a> Solve<'a> {
    fn new(cycle: Cycle<'a>, monitor: &'a Monitor, task: &'a Task<'a>) -> Self {
        Self {
            cycle,
            monitor,
            task,
            sweeps: 0,
            last_sweep: task.goal.cycles.map_or(task.goal.sweeps, |_| u64::MAX),
            cycles_left: task.goal.cycles.unwrap_or(u64::MAX),
            has_state: false,
            whole: Size::default(),
            error: 1.0,
            residual: 1.0,
            least_residual: f64::INFINITY,
            scale: 1.0,
            gain: 1.0,
        }
    }

    /// Goes as far as the current method can.
    fn attempt(&mut self) -> Result<Ending> {
        let goal = self.task.goal;
        let mut ending = if self.has_state { Ending::Reached } else { self.begin()? };
        if !self.has_state {
            // Judge the iterate as it stands, then leave the next method a clean start.
            self.cycle.commit(1.0)?;
            self.measure()?;
            if goal.residual_suffices && ending == Ending::Exhausted && self.residual <= goal.residual {
                return Ok(Ending::Reached);
            }
            self.cycle.take_exact()?;
            return Ok(ending);
        }
        let mut idle_rounds = 0;
        loop {
            let least = self.least_residual;
            if self.measure()? == 0.0 {
                return Ok(Ending::Reached);
            }
            let accurate =
                self.error <= goal.error || (goal.residual_suffices && ending == Ending::Exhausted);
            if self.residual <= goal.residual && accurate {
                return Ok(Ending::Reached);
            }
            idle_rounds = if self.residual < 0.7 * least { 0 } else { idle_rounds + 1 };
            match ending {
                Ending::Reached if !self.residual.is_finite() && self.error < 1.0 => {
                    return Ok(Ending::Diverged);
                }
                Ending::Reached if idle_rounds > 3 => return Ok(Ending::Stalled),
                Ending::Reached => ending = self.round()?,
                _ => return Ok(ending),
            }
        }
    }

    /// Gives the exact state its first value.
    fn begin(&mut self) -> Result<Ending> {
        let guess = self.task.guess;
        self.scale = 1.0;
        self.cycle.start_from(guess)?;
        if self.task.rule == Rule::Forward {
            if guess.is_empty() {
                self.cycle.start_from_inlet(self.task.model)?;
            }
            let (ending, error, _) = self.run_cycles(Rule::Forward, HANDOVER.max(self.task.goal.error))?;
            if ending != Ending::Reached {
                return Ok(ending);
            }
            self.error = error.max(ROUND_GAIN);
        }
        self.has_state = true;
        if self.task.rule == Rule::Forward || !guess.is_empty() {
            self.whole = self.cycle.commit(1.0)?;
        }
        Ok(Ending::Reached)
    }

    fn equation(&self) -> Equation<'a> {
        Equation {
            rule: self.task.rule,
            source: self.task.linear.map(|(_, source)| source),
            scale: self.scale,
        }
    }

    /// Takes the exact state's residual as the next round's constant term, and returns its norm.
    fn measure(&mut self) -> Result<f64> {
        loop {
            self.monitor.check()?;
            let norms = self.cycle.residual(self.equation())?;
            self.sweeps += 1;
            self.monitor.count_sweeps(1);
            let change = norms.change.sqrt();
            if change.is_normal() && !(1e-12..1e6).contains(&(change * self.scale)) {
                self.scale = 1.0 / change;
                self.cycle.rescale();
                continue;
            }
            self.residual = if change == 0.0 { 0.0 } else { change / norms.state.sqrt() };
            self.least_residual = self.least_residual.min(self.residual);
            return Ok(change);
        }
    }

    fn round(&mut self) -> Result<Ending> {
        let (goal, is_newton) = (self.task.goal, self.task.rule == Rule::Forward);
        // The residual falls with the error, so its shortfall says how much smaller that must be.
        let for_residual =
            if self.error <= goal.error { 0.3 * self.error * goal.residual / self.residual } else { 1.0 };
        self.cycle.start_linear()?;
        let (ending, error, step) = self.run_cycles(
            if is_newton { Rule::Tangent } else { self.task.rule },
            goal.error.min(for_residual),
        )?;
        if self.cycle.is_irrevocable() || (ending != Ending::Diverged && error < self.error.max(step)) {
            // A first guess may have been far larger than the solution, which flatters the error.
            let assumed = std::mem::replace(&mut self.whole, self.cycle.commit(self.scale)?);
            self.error = error.max(self.floor(step))
                * (assumed.relative_to(self.whole) / self.whole.relative_to(self.whole)).max(1.0);
        } else {
            self.cycle.rescale();
        }
        Ok(ending)
    }

    /// The error that an increment of this relative size leaves, however well it is solved for.
    fn floor(&self, step: f64) -> f64 {
        step * if self.task.rule == Rule::Forward { ROUND_GAIN.max(CURVATURE * step) } else { ROUND_GAIN }
    }

    /// Cycles until the estimated error is within `target`, or as small as this round can make it.
    /// Returns how that ended, the estimate, and the iterate's size relative to the solution's.
    fn run_cycles(&mut self, rule: Rule, target: f64) -> Result<(Ending, f64, f64)> {
        let method = self.cycle.method();
        let is_increment = rule != Rule::Forward;
        let scale = if is_increment { self.scale } else { 1.0 };
        let (mut least, mut milestone, mut idle) = (f64::INFINITY, f64::INFINITY, 0);
        let (mut error, mut step) = (f64::INFINITY, 0.0);
        let (known, mut first_update) = (self.whole, None);
        let ending = loop {
            if self.sweeps + method.sweeps() >= self.last_sweep || self.cycles_left == 0 {
                break Ending::Exhausted;
            }
            let change = self.cycle.run(rule, self.equation())?;
            (self.sweeps, self.cycles_left) = (self.sweeps + method.sweeps(), self.cycles_left - 1);
            self.whole =
                if is_increment { known.max(change.result.scaled(1.0 / scale)) } else { change.result };
            let whole = self.whole;
            let relative = |size: Size| size.relative_to(whole) / scale;
            let update = relative(change.update);
            if let Some((moved, answered)) = change.secant {
                self.gain = (relative(moved) / relative(answered)).max(0.7 * self.gain).clamp(1.0, 1e4);
            }
            step = relative(change.result);
            // An increment is the error that its round began with, so it also shows what an update is worth.
            let worth =
                if is_increment { step / relative(*first_update.get_or_insert(change.update)) } else { 1.0 };
            error = self.gain.max(worth) * update;
            tracing::trace!(?rule, sweeps = self.sweeps, update, error, step);
            self.monitor.report(error, error.ln() / self.task.goal.error.ln());

            if !(update <= BLOW_UP * least && step < 1e3) {
                break Ending::Diverged;
            }
            self.cycle.mix(self.whole)?;
            let floor = if is_increment { self.floor(step) } else { 0.0 };
            let is_judged = change.secant.is_some() || method.correction > 0.0;
            if is_judged && error <= target.max(floor) {
                // The estimate is of the iterate before mixing. If mixing leaps further, it was too low.
                error = error.max(relative(self.cycle.extrapolation()?));
            }
            if (is_judged && error <= target.max(floor)) || update <= SINGLE_FLOOR * step {
                break Ending::Reached;
            }
            least = least.min(update);
            (milestone, idle) = if update < 0.5 * milestone { (update, 0) } else { (milestone, idle + 1) };
            if idle >= method.patience {
                break Ending::Stalled;
            }
        };
        if ending == Ending::Diverged {
            self.whole = known;
        }
        Ok((ending, error, step))
    }
}
