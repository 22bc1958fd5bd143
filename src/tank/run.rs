//! The coupled run: the embedded engine and the water, a step at a time.

use super::immersion::{Exchange, Forecast, Immersion};
use super::scene::{Coupling, Stage};
use super::water::{Diagnostics, Fields};
use crate::backend::Device;
use crate::error::{Error, Result};
use crate::geometry::{Point, rounded};
use crate::rigid::{Frame, Span, Spatial, State, angular, spatial};

/// An implicit step is repeated if the bodies' speeds miss the water's by this share of the fastest.
const MISMATCH: f64 = 0.1;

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
}

impl<'a> Run<'a> {
    pub fn new(stage: &'a Stage, device: &Device) -> Result<Self> {
        let immersion = (!stage.is_dry).then(|| Immersion::new(&stage.basin, device)).transpose()?;
        let (setup, frames) = (&stage.basin.setup, stage.engine.frames(&stage.start));
        // The first forecast assumes buoyancy, or it would have even a cork fall.
        let buoyancy = |(frame, outline): (&Frame, &super::Outline)| {
            let moments = outline.moments.unwrap_or_default();
            let (at, tank) = (frame.to_world(moments.centroid), setup.grid.bounds());
            let is_wet = !stage.is_dry && tank.min <= at && at <= tank.max;
            let force = if is_wet { -setup.gravity * setup.density * moments.volume } else { Point::zeros() };
            spatial(force, (at - frame.centre).cross(&force))
        };
        let applied = frames.iter().zip(&stage.basin.outlines).map(buoyancy).collect();
        Ok(Self { stage, state: stage.start.clone(), immersion, applied, steps: 0 })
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

    /// Passes one step through the water until `ahead` agrees with it. Returns the last pass and their number.
    fn couple(
        &self,
        immersion: &mut Immersion,
        ahead: &mut State,
        assumed: &[Spatial],
        advance: impl Fn(&[Spatial]) -> Result<State>,
    ) -> Result<(Exchange, usize)> {
        let setup = &self.basin.setup;
        let is_movable = (0..assumed.len()).any(|link| self.engine.can_move(link));
        let is_implicit = self.coupling == Coupling::Implicit && is_movable;
        let (mut applied, mut passes) = (assumed.to_vec(), 0);
        loop {
            let frames = self.engine.frames(ahead);
            let (poses, twists): (Vec<_>, Vec<_>) =
                frames.iter().map(|frame| (frame.pose, frame.twist)).unzip();
            let mobility = is_implicit.then(|| self.engine.mobility(ahead, setup.time_step)).transpose()?;
            let forecast =
                Forecast { poses: &poses, twists: &twists, applied: &applied, mobility: mobility.as_ref() };
            let mut exchange = immersion.pass(forecast)?;
            passes += 1;
            if !is_movable {
                exchange.next.clone_from(&exchange.wrenches);
                return Ok((exchange, passes));
            }
            match self.coupling {
                Coupling::Weak => return Ok((exchange, passes)),
                Coupling::Iterated if exchange.has_converged => return Ok((exchange, passes)),
                Coupling::Iterated if passes >= self.most_passes => {
                    return Err(self.unconverged(&exchange, &applied));
                }
                _ => *ahead = advance(&exchange.next)?,
            }
            // The mobility is exact unless a contact or a servo's limit came or went. What mismatch the last
            // pass leaves, the water takes up in the next step, so no momentum is lost.
            if is_implicit && (passes >= self.most_passes || self.agrees(immersion, ahead, &exchange.twists))
            {
                return Ok((exchange, passes));
            }
            applied = exchange.next;
        }
    }

    fn agrees(&self, immersion: &Immersion, state: &State, twists: &[Spatial]) -> bool {
        let (mut fastest, mut worst) = (0f64, 0f64);
        for (body, (frame, twist)) in self.engine.frames(state).iter().zip(twists).enumerate() {
            fastest = fastest.max(immersion.top_speed(body, twist));
            worst = worst.max(immersion.top_speed(body, &(frame.twist - twist)));
        }
        let setup = &self.basin.setup;
        worst <= MISMATCH * (fastest + 0.01 * setup.grid.cell_size / setup.time_step)
    }

    fn unconverged(&self, exchange: &Exchange, applied: &[Spatial]) -> Error {
        let misses = exchange.wrenches.iter().zip(applied).map(|(answer, applied)| (answer - applied).norm());
        let worst = misses.zip(self.engine.links()).max_by(|a, b| a.0.total_cmp(&b.0));
        let message = format!(
            "after {} passes the wrenches still change by {} of their size, most on body {:?}; use the implicit \
             coupling or iqn_ils, or allow more passes",
            self.most_passes,
            rounded(exchange.residual),
            worst.map_or("", |(_, link)| &link.name),
        );
        Error::refused("not_converged", "coupling", message)
    }
}
