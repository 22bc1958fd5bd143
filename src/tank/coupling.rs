//! Making the embedded engine and the water agree on one step.

use super::immersion::{Exchange, Forecast, Immersion};
use super::scene::{Coupling, Stage};
use crate::error::{Error, Result};
use crate::geometry::{Point, rounded};
use crate::rigid::{Frame, Spatial, State, spatial};

/// An implicit step is repeated if the bodies' speeds miss the water's by this share of the fastest,
const MISMATCH: f64 = 0.1;
/// or if the water saw a body this many cells from where it ends.
const MISPLACEMENT: f64 = 0.5;
const HALVINGS: usize = 14;

impl Stage {
    /// Wrenches to assume when there are none to go by: that the water holds up what is in it. Any guess leads
    /// to the same twists, but free fall could put a light body, or one in honey, far from where it will be.
    /// Weak coupling never takes a guess back, so it gets buoyancy.
    pub(super) fn first_guess(&self, state: &State) -> Vec<Spatial> {
        let (setup, frames) = (&self.basin.setup, self.engine.frames(state));
        let guess = |(body, frame): (usize, &Frame)| {
            let is_wet = !self.is_dry && setup.wet_region().contains(frame.centre);
            let mass = match self.basin.outlines[body].moments.filter(|_| is_wet) {
                None => 0.0,
                Some(moments) if self.coupling == Coupling::Weak => setup.density * moments.volume,
                Some(_) => self.engine.links()[body].inertia.mass,
            };
            spatial(-setup.gravity * mass, Point::zeros())
        };
        frames.iter().enumerate().map(guess).collect()
    }

    /// The speed of the fastest point, in cells for each step.
    fn fastest(&self, immersion: &Immersion, twists: impl Iterator<Item = Spatial>) -> f64 {
        let speeds = twists.enumerate().map(|(body, twist)| immersion.top_speed(body, &twist));
        speeds.fold(0.0, f64::max) * self.basin.setup.time_step / self.basin.setup.grid.cell_size
    }

    /// Passes the step from `start` through the water until the two agree. Returns the state at its end, the
    /// last pass and their number. `advance` takes the step under any wrenches.
    pub(super) fn couple(
        &self,
        immersion: &mut Immersion,
        start: &State,
        assumed: &[Spatial],
        advance: impl Fn(&[Spatial]) -> Result<State>,
    ) -> Result<(State, Exchange, usize)> {
        let is_movable = (0..assumed.len()).any(|link| self.engine.can_move(link));
        let is_implicit = self.coupling == Coupling::Implicit && is_movable;
        let (mut applied, mut passes) = (assumed.to_vec(), 0);
        // The wrench that stopped a light body would, if it went on, throw the body back.
        let speed = |state: &State| {
            self.fastest(immersion, self.engine.frames(state).iter().map(|frame| frame.twist))
        };
        let forecast = advance(assumed);
        let is_calm = forecast.as_ref().is_ok_and(|ahead| speed(ahead) <= 1.5 * speed(start) + 1.0);
        let mut ahead = if is_calm || self.coupling == Coupling::Weak {
            forecast?
        } else {
            applied = self.first_guess(start);
            advance(&applied)?
        };
        loop {
            let frames = self.engine.frames(&ahead);
            let (poses, twists): (Vec<_>, Vec<_>) =
                frames.iter().map(|frame| (frame.pose, frame.twist)).unzip();
            let mobility =
                is_implicit.then(|| self.engine.mobility(&ahead, self.basin.setup.time_step)).transpose()?;
            let forecast =
                Forecast { poses: &poses, twists: &twists, applied: &applied, mobility: mobility.as_ref() };
            let exchange = immersion.pass(forecast)?;
            passes += 1;
            if !is_movable || self.coupling == Coupling::Weak {
                return Ok((ahead, Exchange { has_converged: true, ..exchange }, passes));
            }
            if !is_implicit {
                if exchange.has_converged {
                    return Ok((ahead, exchange, passes));
                } else if passes >= self.most_passes {
                    return Err(self.unconverged(&exchange, &applied));
                }
                ahead = advance(&exchange.next)?;
                applied = exchange.next;
                continue;
            }

            let trial =
                Trial { stage: self, immersion, applied: &applied, forecast: &twists, exchange: &exchange };
            let whole = advance(&exchange.wrenches);
            let agrees = whole.as_ref().is_ok_and(|state| trial.agrees(state));
            if agrees || passes >= self.most_passes {
                return Ok((whole?, Exchange { has_converged: agrees, ..exchange }, passes));
            }
            let share = if whole.is_ok_and(|state| trial.is_near(&state, 1.0)) {
                1.0
            } else {
                trial.safe_share(&advance)
            };
            applied = trial.wrenches(share);
            ahead = advance(&applied)?;
        }
    }

    pub(super) fn unconverged(&self, exchange: &Exchange, applied: &[Spatial]) -> Error {
        let misses = exchange.wrenches.iter().zip(applied).map(|(answer, applied)| (answer - applied).norm());
        let worst = misses.zip(self.engine.links()).max_by(|a, b| a.0.total_cmp(&b.0));
        let message = format!(
            "after {} passes the wrenches still change by {} of their size, most on body {:?}; shorten time_step, \
             allow more passes, or use another coupling",
            self.most_passes,
            rounded(exchange.residual),
            worst.map_or("", |(_, link)| &link.name),
        );
        Error::refused("not_converged", "coupling", message)
    }
}

/// An implicit pass, to be judged against what the engine really does under its wrenches. The two differ
/// where a contact or a servo's limit comes or goes, which the mobility cannot know.
struct Trial<'a> {
    stage: &'a Stage,
    immersion: &'a Immersion,
    applied: &'a [Spatial],
    forecast: &'a [Spatial],
    exchange: &'a Exchange,
}

impl Trial<'_> {
    /// A share of the way from those applied to the water's.
    fn wrenches(&self, share: f64) -> Vec<Spatial> {
        self.applied.iter().zip(&self.exchange.wrenches).map(|(from, to)| from.lerp(to, share)).collect()
    }

    fn fastest(&self, twists: impl Iterator<Item = Spatial>) -> f64 {
        self.stage.fastest(self.immersion, twists)
    }

    /// How far the twists under that share of the wrenches are from what the mobility foretold.
    fn miss(&self, state: &State, share: f64) -> f64 {
        let foretold = self.forecast.iter().zip(&self.exchange.twists).map(|(from, to)| from.lerp(to, share));
        self.fastest(
            self.stage.engine.frames(state).iter().zip(foretold).map(|(frame, twist)| frame.twist - twist),
        )
    }

    fn speed(&self) -> f64 {
        self.fastest(self.exchange.twists.iter().copied())
    }

    fn agrees(&self, state: &State) -> bool {
        let correction = self.fastest(self.forecast.iter().zip(&self.exchange.twists).map(|(a, b)| a - b));
        self.miss(state, 1.0) <= MISMATCH * (self.speed() + 0.01) && correction / 2.0 <= MISPLACEMENT
    }

    fn is_near(&self, state: &State, share: f64) -> bool {
        self.miss(state, share) <= self.speed() + MISPLACEMENT
    }

    /// A wrench that frees a light body from a contact would fling it away, with no water to hold it back.
    /// The next forecast takes only enough of it to free the body.
    fn safe_share(&self, advance: impl Fn(&[Spatial]) -> Result<State>) -> f64 {
        let (mut safe, mut wild) = (0.0, 1.0);
        for _ in 0..HALVINGS {
            let share = (safe + wild) / 2.0;
            let is_safe = advance(&self.wrenches(share)).is_ok_and(|state| self.is_near(&state, share));
            *(if is_safe { &mut safe } else { &mut wild }) = share;
        }
        safe
    }
}
