//! The water as any engine meets it: bodies' motions in, wrenches out, as often as a step needs.

use nalgebra::{DMatrix, DVector, Translation3};

use super::basin::Basin;
use super::relaxation::{Iteration, Relaxation};
use super::water::{Diagnostics, Fields, Motion, Pass, Response, Setup, Side, Water};
use crate::backend::Device;
use crate::error::{Error, Result, require};
use crate::geometry::{Bounds, Point, Pose, rounded};
use crate::rigid::{Spatial, angular, linear, spatial};

/// In one step a body may move this many cells, or its own length if that is more.
const MOST_CELLS_PER_STEP: f64 = 8.0;

/// Frozen poses are given up once a body is posted this many cells from its own.
const FROZEN_CELLS: f64 = 0.5;

/// The most water, in cells, that a sealed region was asked to gain or lose in a step.
pub fn squeezed_cells(setup: &Setup, diagnostics: &Diagnostics) -> f64 {
    largest_mismatch(diagnostics) * setup.time_step / setup.grid.cell_size.powi(3)
}

/// The same as a rate, in SI units.
pub fn largest_mismatch(diagnostics: &Diagnostics) -> f64 {
    diagnostics.volume_mismatch.iter().fold(0.0, |most, flow| flow.abs().max(most))
}

/// The bodies at the end of a step, as an engine foretells them.
pub struct Forecast<'a> {
    pub poses: &'a [Pose],
    pub twists: &'a [Spatial],
    /// The water's wrenches that the engine assumed.
    pub applied: &'a [Spatial],
    /// With it the water corrects the twists as it solves, and one pass is enough.
    pub mobility: Option<&'a DMatrix<f64>>,
    /// Whether the poses of an earlier pass may stand in for these, if the iteration freezes them.
    pub may_freeze: bool,
}

pub struct Exchange {
    /// Means over the step, buoyancy included.
    pub wrenches: Vec<Spatial>,
    /// To apply next.
    pub next: Vec<Spatial>,
    /// Those that the water solved with.
    pub twists: Vec<Spatial>,
    /// How far the wrenches are from those applied, relative to their size.
    pub residual: f64,
    pub has_converged: bool,
    pub diagnostics: Diagnostics,
}

/// What is kept of an outline once it is sampled.
struct Immersed {
    name: String,
    centre: Point,
    reach: f64,
}

pub struct Immersion {
    water: Water,
    bodies: Vec<Immersed>,
    iteration: Iteration,
    relaxation: Relaxation,
    frozen: Option<Vec<Pose>>,
    /// The size of the last pass's wrenches, and the largest that was committed.
    last_size: f64,
    largest_size: f64,
}

impl Immersion {
    pub fn new(basin: &Basin, device: &Device) -> Result<Self> {
        let tank = basin.setup.grid.bounds();
        let bodies = basin.outlines.iter().map(|body| Immersed {
            name: body.name.clone(),
            centre: body.centre,
            reach: body.reach(tank),
        });
        Ok(Self {
            water: Water::new(basin.sampled(), device)?,
            bodies: bodies.collect(),
            iteration: basin.iteration,
            relaxation: Relaxation::new(basin.iteration),
            frozen: None,
            last_size: 0.0,
            largest_size: 0.0,
        })
    }

    /// No point of the body moves faster.
    pub fn top_speed(&self, body: usize, twist: &Spatial) -> f64 {
        linear(twist).norm() + angular(twist).norm() * self.bodies[body].reach
    }

    pub fn pass(&mut self, forecast: Forecast) -> Result<Exchange> {
        let Forecast { poses, twists, applied, mobility, may_freeze } = forecast;
        self.thaw_if_far_from(poses);
        let kept = self.frozen.as_deref().filter(|_| may_freeze).unwrap_or(poses);
        let motion = |((pose, &twist), body): ((&Pose, _), &Immersed)| Motion {
            pose: pose * Translation3::from(body.centre),
            twist,
        };
        let motions: Vec<_> = kept.iter().zip(twists).zip(&self.bodies).map(motion).collect();
        self.check_speeds(&motions, twists)?;
        let response = mobility.map(|mobility| Response { mobility, assumed: applied });
        let pass = self.water.pass(&motions, response).map_err(|error| self.blame(error, twists))?;
        self.check_speeds(&motions, &pass.twists)?;
        self.check_outlet(&pass)?;
        if self.iteration.freezes_geometry {
            self.frozen.get_or_insert_with(|| poses.to_vec());
        }

        let Pass { wrenches, twists, diagnostics } = pass;
        let [applied, answer] = [applied, &wrenches].map(|wrenches| self.scaled(wrenches));
        // Wrenches that die away leave only the solver's noise, which no iteration can match.
        self.last_size = answer.norm();
        let size = self.last_size.max(applied.norm()).max(0.01 * self.largest_size).max(f64::MIN_POSITIVE);
        let residual = (&answer - &applied).norm() / size;
        let next = if mobility.is_some() {
            wrenches.clone()
        } else {
            let next = self.relaxation.next(&applied, &answer);
            self.unscaled(&next)
        };
        let has_converged = mobility.is_some() || residual <= self.iteration.tolerance;
        Ok(Exchange { wrenches, next, twists, residual, has_converged, diagnostics })
    }

    fn thaw_if_far_from(&mut self, poses: &[Pose]) {
        let shift = |((kept, pose), body): ((&Pose, &Pose), &Immersed)| {
            let moved = kept.inv_mul(pose);
            moved.translation.vector.norm() + moved.rotation.angle() * (body.centre.norm() + body.reach)
        };
        let most = FROZEN_CELLS * self.water.setup().grid.cell_size;
        self.frozen.take_if(|kept| kept.iter().zip(poses).zip(&self.bodies).any(|body| shift(body) > most));
    }

    /// Forces, and torques over their body's reach.
    fn scaled(&self, wrenches: &[Spatial]) -> DVector<f64> {
        let each =
            wrenches.iter().zip(&self.bodies).map(|(w, body)| spatial(linear(w), angular(w) / body.reach));
        DVector::from_iterator(6 * wrenches.len(), each.flat_map(<[f64; 6]>::from))
    }

    fn unscaled(&self, scaled: &DVector<f64>) -> Vec<Spatial> {
        let each = scaled.as_slice().chunks(6).map(Spatial::from_column_slice);
        each.zip(&self.bodies).map(|(w, body)| spatial(linear(&w), angular(&w) * body.reach)).collect()
    }

    /// At the end of this step, for messages.
    pub(super) fn time(&self) -> String {
        rounded((self.water.steps() + 1) as f64 * self.water.setup().time_step)
    }

    fn check_outlet(&self, Pass { twists, diagnostics, .. }: &Pass) -> Result<()> {
        let setup = self.water.setup();
        let is_shut_in = twists.iter().all(|twist| *twist == Spatial::zeros())
            && setup.sides.as_flattened().iter().any(|side| matches!(side, Side::Inflow { .. }))
            && squeezed_cells(setup, diagnostics) > 0.01 * diagnostics.courant.max(1.0);
        require(!is_shut_in, "no_outlet", "tank", || {
            "solids shut an inflow off from every open side, so its water has nowhere to go".into()
        })
    }

    fn check_speeds(&self, motions: &[Motion], twists: &[Spatial]) -> Result<()> {
        let setup @ Setup { grid, time_step, hulls, .. } = self.water.setup();
        for (index, (motion, Immersed { name, reach, .. })) in motions.iter().zip(&self.bodies).enumerate() {
            let travel = self.top_speed(index, &twists[index]) * time_step;
            let swept = Bounds::around([&motion.pose.translation.vector]).grown(reach + travel);
            let most = (MOST_CELLS_PER_STEP * grid.cell_size).max(2.0 * reach);
            if travel > most && !hulls[index].solid.is_empty() && swept.meets(setup.wet_region()) {
                let message = format!(
                    "body {name:?} would move {} m in the step that ends at {} s, which is {} cells and more \
                     than its own length; shorten time_step, or, if its motion grew step by step, use the \
                     implicit coupling",
                    rounded(travel),
                    self.time(),
                    rounded(travel / grid.cell_size),
                );
                return Err(Error::refused("step_too_large", "time_step", message));
            }
        }
        Ok(())
    }

    /// Adds the time and the fastest body to the water's account of a failure.
    fn blame(&self, error: Error, twists: &[Spatial]) -> Error {
        let Error::Refused { kind, field, mut message } = error else { return error };
        message += &format!(" (in the step that ends at {} s", self.time());
        let speeds = twists.iter().enumerate().map(|(body, twist)| (self.top_speed(body, twist), body));
        if let Some((speed, body)) = speeds.max_by(|a, b| a.0.total_cmp(&b.0)) {
            message +=
                &format!("; the fastest body is {:?}, at {} m/s", self.bodies[body].name, rounded(speed));
        }
        Error::refused(kind, field, message + ")")
    }

    pub fn commit(&mut self) -> Result<()> {
        self.water.commit()?;
        self.relaxation.end_step();
        (self.frozen, self.largest_size) = (None, self.largest_size.max(self.last_size));
        Ok(())
    }

    pub fn reset(&mut self) -> Result<()> {
        self.relaxation = Relaxation::new(self.iteration);
        (self.frozen, self.last_size, self.largest_size) = (None, 0.0, 0.0);
        self.water.reset()
    }

    /// Of the last pass.
    pub fn fields(&mut self) -> Result<Fields> {
        self.water.fields()
    }

    /// The same for one layer of cells across an axis.
    pub fn layer(&mut self, axis: usize, index: usize) -> Result<Fields> {
        self.water.layer(axis, index)
    }
}
