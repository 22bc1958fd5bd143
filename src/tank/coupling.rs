//! Making the embedded engine and the water agree on one step.

use nalgebra::DMatrix;

use super::immersion::{Exchange, Forecast, Immersion};
use super::scene::{Coupling, Stage};
use crate::error::{Error, Result};
use crate::geometry::{Point, Pose, rounded};
use crate::rigid::{Frame, Spatial, State, spatial};

/// An implicit step is repeated if the bodies' speeds miss the water's by this share of the fastest,
const MISMATCH: f64 = 0.1;
/// or if the water saw a body this many cells from where it ends.
const MISPLACEMENT: f64 = 0.5;
const HALVINGS: usize = 14;
/// Passes after these go by a [`Compromise`].
const PLAIN_PASSES: usize = 3;

/// The state at the end of a step, its last pass, and their number.
type Agreement = (State, Exchange, usize);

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

    /// Passes the step from `start` through the water until the two agree. `advance` takes the step under any
    /// wrenches.
    pub(super) fn couple(
        &self,
        immersion: &mut Immersion,
        start: &State,
        assumed: &[Spatial],
        advance: impl Fn(&[Spatial]) -> Result<State>,
    ) -> Result<Agreement> {
        // The wrench that stopped a light body would, if it went on, throw the body back.
        let speed = |state: &State| self.fastest(immersion, self.motions(state).1.into_iter());
        let forecast = advance(assumed);
        let is_calm = forecast.as_ref().is_ok_and(|ahead| speed(ahead) <= 1.5 * speed(start) + 1.0);
        let (ahead, applied) = if is_calm || self.coupling == Coupling::Weak {
            (forecast?, assumed.to_vec())
        } else {
            let guess = self.first_guess(start);
            (advance(&guess)?, guess)
        };
        let is_movable = (0..assumed.len()).any(|link| self.engine.can_move(link));
        match self.coupling {
            Coupling::Implicit if is_movable => self.settle(immersion, ahead, applied, advance),
            Coupling::Iterated if is_movable => self.iterate(immersion, ahead, applied, advance),
            _ => self.plain_pass(immersion, &ahead, &applied).map(|exchange| (ahead, exchange, 1)),
        }
    }

    fn motions(&self, state: &State) -> (Vec<Pose>, Vec<Spatial>) {
        self.engine.frames(state).iter().map(|frame| (frame.pose, frame.twist)).unzip()
    }

    fn plain_pass(&self, immersion: &mut Immersion, ahead: &State, applied: &[Spatial]) -> Result<Exchange> {
        let (poses, twists) = self.motions(ahead);
        immersion.pass(Forecast { poses: &poses, twists: &twists, applied, mobility: None, may_freeze: true })
    }

    /// Until the wrenches agree.
    fn iterate(
        &self,
        immersion: &mut Immersion,
        mut ahead: State,
        mut applied: Vec<Spatial>,
        advance: impl Fn(&[Spatial]) -> Result<State>,
    ) -> Result<Agreement> {
        let mut passes = 0;
        loop {
            passes += 1;
            let exchange = self.plain_pass(immersion, &ahead, &applied)?;
            if exchange.has_converged {
                return Ok((ahead, exchange, passes));
            } else if passes >= self.most_passes {
                return Err(self.unconverged(immersion, &exchange, &applied));
            }
            (ahead, applied) = (advance(&exchange.next)?, exchange.next);
        }
    }

    /// Until the bodies do what their mobility told the water that they would.
    fn settle(
        &self,
        immersion: &mut Immersion,
        mut ahead: State,
        mut applied: Vec<Spatial>,
        advance: impl Fn(&[Spatial]) -> Result<State>,
    ) -> Result<Agreement> {
        let mut compromise = Compromise::default();
        let mut passes = 0;
        loop {
            passes += 1;
            let ((poses, twists), is_late) = (self.motions(&ahead), passes > PLAIN_PASSES);
            let own = self.engine.mobility(&ahead, self.basin.setup.time_step)?;
            if passes > 1 {
                compromise.add(&own);
            }
            let mobility = Some(if is_late { &compromise.mobility } else { &own });
            let forecast =
                Forecast { poses: &poses, twists: &twists, applied: &applied, mobility, may_freeze: is_late };
            let exchange = immersion.pass(forecast)?;

            let trial =
                Trial { stage: self, immersion, applied: &applied, forecast: &twists, exchange: &exchange };
            let whole = match advance(&exchange.wrenches) {
                Ok(state) if trial.agrees(&state) => return Ok((state, exchange, passes)),
                whole => whole,
            };
            if passes >= self.most_passes {
                return Err(whole.err().unwrap_or_else(|| self.unconverged(immersion, &exchange, &applied)));
            }
            let most = if is_late { compromise.share(&trial) } else { 1.0 };
            (applied, ahead) = match whole {
                Ok(state) if most == 1.0 && trial.is_near(&state, 1.0) => (exchange.wrenches, state),
                _ => {
                    let wrenches = trial.wrenches(trial.safe_share(most, &advance));
                    let state = advance(&wrenches)?;
                    (wrenches, state)
                }
            };
        }
    }

    fn unconverged(&self, immersion: &Immersion, exchange: &Exchange, applied: &[Spatial]) -> Error {
        let misses = exchange.wrenches.iter().zip(applied).map(|(answer, applied)| (answer - applied).norm());
        let worst = misses.zip(self.engine.links()).max_by(|a, b| a.0.total_cmp(&b.0));
        let message = format!(
            "after {} passes of the step that ends at {} s, the wrenches still change by {} of their size, most on \
             body {:?}; shorten time_step, or raise coupling.passes",
            self.most_passes,
            immersion.time(),
            rounded(exchange.residual),
            worst.map_or("", |(_, link)| &link.name),
        );
        Error::refused("not_converged", "coupling", message)
    }
}

/// A contact that holds in one pass and is open in the next sends the passes round in a cycle. The true response
/// lies between the two, so late passes take the mean mobility, and less of each change that undoes the last.
#[derive(Default)]
struct Compromise {
    mobility: DMatrix<f64>,
    count: f64,
    /// What the last pass added to the twists, and the share of that which was taken.
    last: Option<(Vec<Spatial>, f64)>,
}

impl Compromise {
    fn add(&mut self, mobility: &DMatrix<f64>) {
        self.count += 1.0;
        self.mobility = if self.count == 1.0 {
            mobility.clone()
        } else {
            &self.mobility + (mobility - &self.mobility) / self.count
        };
    }

    fn share(&mut self, trial: &Trial) -> f64 {
        let share = self.last.as_ref().map_or(1.0, |(correction, share)| {
            let changes = trial.exchange.wrenches.iter().zip(trial.applied).map(|(to, from)| to - from);
            let power: f64 = changes.zip(correction).map(|(wrench, twist)| wrench.dot(twist)).sum();
            (share * if power < 0.0 { 0.5 } else { 1.5 }).clamp(0.05, 1.0)
        });
        self.last = Some((trial.corrections().collect(), share));
        share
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

    /// What the water added to each twist.
    fn corrections(&self) -> impl Iterator<Item = Spatial> {
        self.exchange.twists.iter().zip(self.forecast).map(|(to, from)| to - from)
    }

    fn agrees(&self, state: &State) -> bool {
        let correction = self.fastest(self.corrections());
        self.miss(state, 1.0) <= MISMATCH * (self.speed() + 0.01) && correction / 2.0 <= MISPLACEMENT
    }

    fn is_near(&self, state: &State, share: f64) -> bool {
        self.miss(state, share) <= self.speed() + MISPLACEMENT
    }

    /// A wrench that frees a light body from a contact would fling it away, with no water to hold it back.
    /// The next forecast takes only enough of it to free the body, and at most the share `most`.
    fn safe_share(&self, most: f64, advance: impl Fn(&[Spatial]) -> Result<State>) -> f64 {
        let is_safe = |share| advance(&self.wrenches(share)).is_ok_and(|state| self.is_near(&state, share));
        if is_safe(most) {
            return most;
        }
        let (mut safe, mut wild) = (0.0, most);
        for _ in 0..HALVINGS {
            let share = (safe + wild) / 2.0;
            *(if is_safe(share) { &mut safe } else { &mut wild }) = share;
        }
        safe
    }
}
