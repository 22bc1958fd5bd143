//! The coupled run: the embedded engine and the water, a step at a time.

use super::immersion::{Immersion, Outline};
use super::scene::{Coupling, Stage};
use super::water::{Diagnostics, Fields};
use crate::backend::Device;
use crate::error::{Error, Result};
use crate::geometry::{Bounds, Point, rounded};
use crate::rigid::{Frame, Link, Span, Spatial, State, angular, spatial};

/// Contacts that come and go can outlast a step's passes. The water takes up what is left in the next step,
/// and no momentum is lost, but it must not go on.
const MOST_UNSETTLED: usize = 10;

/// A body at the end of a step.
#[derive(Debug, Clone, Copy)]
pub struct Reading {
    pub frame: Frame,
    /// From the water, as a mean over the step.
    pub wrench: Spatial,
    pub joint_position: f64,
    pub joint_speed: f64,
    pub joint_effort: f64,
}

pub struct Moment {
    pub time: f64,
    pub bodies: Vec<Reading>,
    /// Through the water; none in a dry run.
    pub passes: usize,
    pub diagnostics: Option<Diagnostics>,
}

pub struct Run<'a> {
    stage: &'a Stage,
    state: State,
    immersion: Option<Immersion>,
    /// What the water is expected to do next.
    applied: Vec<Spatial>,
    steps: usize,
    /// Steps in a row whose passes ran out before they agreed.
    unsettled: usize,
}

impl<'a> Run<'a> {
    pub fn new(stage: &'a Stage, device: &Device) -> Result<Self> {
        let immersion = (!stage.is_dry).then(|| Immersion::new(&stage.basin, device)).transpose()?;
        let (setup, frames) = (&stage.basin.setup, stage.engine.frames(&stage.start));
        // The first forecast is that the water holds up what is in it. Any guess gives the same twists, but
        // free fall could put a light body, or any body in honey, far from where it will be.
        let support = |((frame, link), outline): ((&Frame, &Link), &Outline)| {
            let is_inside = Bounds::around([&frame.centre]).meets(setup.grid.bounds());
            let is_held = !stage.is_dry && is_inside && outline.moments.is_some();
            spatial(-setup.gravity * if is_held { link.inertia.mass } else { 0.0 }, Point::zeros())
        };
        let applied =
            frames.iter().zip(stage.engine.links()).zip(&stage.basin.outlines).map(support).collect();
        Ok(Self { stage, state: stage.start.clone(), immersion, applied, steps: 0, unsettled: 0 })
    }

    pub fn step(&mut self) -> Result<Moment> {
        let Stage { engine, basin, substeps, .. } = self.stage;
        let duration = basin.setup.time_step;
        let span = Span { start: self.steps as f64 * duration, duration, substeps: *substeps };
        let advance = |wrenches: &[Spatial]| self.stage.advance(&self.state, wrenches, span);
        let mut ahead = advance(&self.applied)?;
        let (mut passes, mut last) = (0, None);
        if let Some(immersion) = &mut self.immersion {
            let (exchange, count) = self.stage.couple(immersion, &mut ahead, &self.applied, advance)?;
            self.unsettled = if exchange.has_converged { 0 } else { self.unsettled + 1 };
            if self.unsettled > MOST_UNSETTLED {
                return Err(self.stage.unconverged(&exchange, &self.applied));
            }
            immersion.commit()?;
            self.applied.clone_from(&exchange.next);
            (passes, last) = (count, Some(exchange));
        }
        (self.state, self.steps) = (ahead, self.steps + 1);

        let reading = |(link, frame)| Reading {
            frame,
            wrench: last.as_ref().map_or_else(Spatial::zeros, |exchange| exchange.wrenches[link]),
            joint_position: self.state.joint_position(link),
            joint_speed: engine.joint_speed(&self.state, link),
            joint_effort: self.state.joint_effort(link),
        };
        let bodies = engine.frames(&self.state).into_iter().enumerate().map(reading).collect();
        let diagnostics = last.map(|exchange| exchange.diagnostics);
        Ok(Moment { time: self.steps as f64 * duration, bodies, passes, diagnostics })
    }

    /// None in a dry run.
    pub fn fields(&mut self) -> Result<Option<Fields>> {
        self.immersion.as_mut().map(Immersion::fields).transpose()
    }
}

impl Stage {
    fn advance(&self, from: &State, wrenches: &[Spatial], span: Span) -> Result<State> {
        let mut state = from.clone();
        self.engine.advance(&mut state, wrenches, |link, time| self.aims[link].at(time), span)?;
        for (link, frame) in self.engine.links().iter().zip(self.engine.frames(&state)) {
            let turn = angular(&frame.twist).norm() * span.duration / span.substeps as f64;
            let cause = if !(frame.twist.norm() + frame.centre.norm()).is_finite() {
                "has blown up".into()
            } else if turn > 1.0 {
                format!("turns {} rad in one substep", rounded(turn))
            } else {
                continue;
            };
            let remedy = if self.coupling == Coupling::Implicit || self.is_dry {
                "shorten time_step, or raise substeps"
            } else {
                "use the implicit coupling, or shorten time_step"
            };
            let message = format!(
                "body {:?} {cause} at {} s; {remedy}",
                link.name,
                rounded(span.start + span.duration)
            );
            return Err(Error::refused("step_too_large", "time_step", message));
        }
        Ok(state)
    }
}
