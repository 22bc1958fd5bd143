//! The coupled run: the embedded engine and the water, a step at a time.

use super::immersion::Immersion;
use super::scene::{Coupling, Stage};
use super::water::Diagnostics;
use crate::backend::Device;
use crate::error::{Error, Result, require};
use crate::geometry::rounded;
use crate::monitor::Monitor;
use crate::rigid::{Frame, Span, Spatial, State, angular};

/// The share of the water that moving solids may make or lose in one sealed region.
const MOST_MADE: f64 = 0.01;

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
    /// The volume that each sealed region has gained, since their number changed or a body crossed a side.
    gains: Vec<f64>,
}

impl<'a> Run<'a> {
    pub fn new(stage: &'a Stage, device: &Device) -> Result<Self> {
        let immersion = (!stage.is_dry).then(|| Immersion::new(&stage.basin, device)).transpose()?;
        let applied = stage.first_guess(&stage.start);
        Ok(Self { stage, state: stage.start.clone(), immersion, applied, steps: 0, gains: Vec::new() })
    }

    pub fn step(&mut self, monitor: &Monitor) -> Result<Moment> {
        let Stage { engine, basin, substeps, .. } = self.stage;
        let duration = basin.setup.time_step;
        let span = Span { start: self.steps as f64 * duration, duration, substeps: *substeps };
        let advance = |wrenches: &[Spatial]| self.stage.advance(&self.state, wrenches, span, monitor);
        let (ahead, last, passes) = if let Some(immersion) = &mut self.immersion {
            let (ahead, exchange, passes) =
                self.stage.couple(immersion, &self.state, &self.applied, advance)?;
            self.stage.refuse_laps(&ahead)?;
            self.stage.refuse_pistons(&mut self.gains, &exchange.diagnostics, span)?;
            immersion.commit()?;
            self.applied.clone_from(&exchange.next);
            (ahead, Some(exchange), passes)
        } else {
            (advance(&self.applied)?, None, 0)
        };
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
    pub fn immersion(&mut self) -> Option<&mut Immersion> {
        self.immersion.as_mut()
    }
}

impl Stage {
    /// The water sees a body come round a periodic side, but contacts do not.
    fn refuse_laps(&self, state: &State) -> Result<()> {
        let (setup, frames) = (&self.basin.setup, self.engine.frames(state));
        let has_lapped = |frame: &Frame| {
            setup.wet_region().contains(frame.centre) && !setup.grid.bounds().contains(frame.centre)
        };
        let lapped = (0..frames.len()).find(|&link| self.engine.can_move(link) && has_lapped(&frames[link]));
        let Some(link) = lapped.filter(|_| self.has_neighbours) else { return Ok(()) };
        let cause = "goes through a periodic side, beyond which it would pass through obstacles and other \
                     bodies; set contacts to false to allow that";
        Err(self.engine.links()[link].refused("periodic_contact", cause))
    }

    /// The water does not resist a change in a sealed region's volume, so it would not hold a piston back. Without
    /// contacts, a body may also change that volume by passing through a solid.
    fn refuse_pistons(&self, gains: &mut Vec<f64>, diagnostics: &Diagnostics, span: Span) -> Result<()> {
        let Diagnostics { volume_mismatch: flows, crossing, fluid_cells, .. } = diagnostics;
        if !self.has_contacts || !crossing.is_empty() || flows.len() != gains.len() {
            *gains = vec![0.0; flows.len()];
            return Ok(());
        }
        gains.iter_mut().zip(flows).for_each(|(gain, flow)| *gain += flow * span.duration);
        let made = gains.iter().fold(0.0, |most, gain| gain.abs().max(most));
        let water = *fluid_cells as f64 * self.basin.setup.grid.cell_size.powi(3);
        require(made <= MOST_MADE * water, "sealed_volume", "bodies", || {
            format!(
                "by {} s, moving bodies have changed the volume of a sealed region by {} m3, which water does not \
                 allow; leave a gap of a cell around a piston, or make a side open",
                rounded(span.start + span.duration),
                rounded(made)
            )
        })
    }

    fn advance(&self, from: &State, wrenches: &[Spatial], span: Span, monitor: &Monitor) -> Result<State> {
        let mut state = from.clone();
        self.engine.advance(&mut state, wrenches, |link, time| self.aims[link].at(time), span, monitor)?;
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
