//! The water as any engine meets it: bodies' motions in, wrenches out, as often as a step needs.

use nalgebra::{DMatrix, DVector, Translation3};

use super::relaxation::{Relaxation, Rule};
use super::water::{Diagnostics, Fields, Hull, Motion, Response, Setup, Side, Water};
use crate::backend::Device;
use crate::error::{Error, Result, require};
use crate::geometry::{Body, Bounds, Moments, Part, Point, Pose, Solid, rounded};
use crate::rigid::{Spatial, angular, linear, spatial};

/// In one step a body may move this many cells, or its own length if that is more.
const MOST_CELLS_PER_STEP: f64 = 8.0;

/// Frozen poses are given up once a body is posted this many cells from its own.
const FROZEN_CELLS: f64 = 0.5;

/// Where there is water: the tank, repeated without end across periodic sides.
pub fn wet_region(setup: &Setup) -> Bounds {
    let mut region = setup.grid.bounds();
    for axis in (0..3).filter(|&axis| setup.sides[axis][0] == Side::Periodic) {
        (region.min[axis], region.max[axis]) = (f64::NEG_INFINITY, f64::INFINITY);
    }
    region
}

/// The most water, in cells, that a sealed region was asked to gain or lose in a step.
pub fn squeezed_cells(setup: &Setup, diagnostics: &Diagnostics) -> f64 {
    let flow = diagnostics.volume_mismatch.iter().fold(0.0, |most, flow| flow.abs().max(most));
    flow * setup.time_step / setup.grid.cell_size.powi(3)
}

/// What the water knows of a body, in the body's own frame.
#[derive(Debug, Clone)]
pub struct Outline {
    pub name: String,
    pub parts: Vec<Part>,
    /// Of the parts, if they have an end.
    pub moments: Option<Moments>,
    /// Of mass.
    pub centre: Point,
}

impl Outline {
    /// How far its parts lie from its centre, where they have an end; for a container, how far they might.
    pub fn reach(&self, tank: Bounds) -> f64 {
        let bounds = self.parts.iter().map(|part| part.body.bounds()).fold(Bounds::NOWHERE, Bounds::join);
        let extent = (bounds.max - self.centre).sup(&(self.centre - bounds.min));
        let reach = extent.map(|length| if length.is_finite() { length } else { 0.0 }).norm();
        if reach > 0.0 { reach } else { tank.size().min() / 2.0 }
    }

    fn hull(&self, cell_size: f64) -> Hull {
        let centred = |part: &Part| match &part.body {
            _ if self.centre == Point::zeros() => part.clone(),
            Body::Shape(shape) => {
                Part { body: Body::Shape(shape.clone().placed((-self.centre).into())), ..*part }
            }
            Body::Mesh(mesh) => {
                Part { body: Body::Mesh(mesh.mapped(|corner| corner - self.centre)), ..*part }
            }
        };
        let Moments { volume, centroid, .. } = self.moments.unwrap_or_default();
        let solid = Solid::new(self.parts.iter().map(centred).collect(), cell_size);
        Hull { solid, volume, centroid: centroid - self.centre }
    }
}

/// The water, and all that stands or moves in it.
#[derive(Clone)]
pub struct Basin {
    /// Without its solids, which take time and memory to sample.
    pub setup: Setup,
    pub obstacles: Vec<Part>,
    pub outlines: Vec<Outline>,
    pub iteration: Iteration,
}

/// How passes without a mobility are led to agree.
#[derive(Debug, Clone, Copy)]
pub struct Iteration {
    pub rule: Rule,
    /// The share of the change in the wrenches that is taken, or first taken.
    pub relaxation: f64,
    /// Of the change in the wrenches, relative to their size.
    pub tolerance: f64,
    /// Whether a step keeps the poses of its first pass, so that the wrenches are linear in the twists.
    pub freezes_geometry: bool,
}

impl Default for Iteration {
    fn default() -> Self {
        Self { rule: Rule::IqnIls, relaxation: 0.5, tolerance: 1e-3, freezes_geometry: true }
    }
}

/// The bodies at the end of a step, as an engine foretells them.
pub struct Forecast<'a> {
    pub poses: &'a [Pose],
    pub twists: &'a [Spatial],
    /// The water's wrenches that the engine assumed.
    pub applied: &'a [Spatial],
    /// With it the water corrects the twists as it solves, and one pass is enough.
    pub mobility: Option<&'a DMatrix<f64>>,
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

pub struct Immersion {
    water: Water,
    /// Each body's name, centre of mass and reach.
    bodies: Vec<(String, Point, f64)>,
    iteration: Iteration,
    relaxation: Relaxation,
    frozen: Option<Vec<Pose>>,
    /// The size of the last pass's wrenches, and the largest that was committed.
    sizes: [f64; 2],
}

impl Immersion {
    pub fn new(basin: &Basin, device: &Device) -> Result<Self> {
        let Basin { setup, obstacles, outlines, iteration } = basin;
        let (cell_size, tank) = (setup.grid.cell_size, setup.grid.bounds());
        let statics = Solid::new(obstacles.clone(), cell_size);
        let hulls = outlines.iter().map(|outline| outline.hull(cell_size)).collect();
        Ok(Self {
            water: Water::new(Setup { statics, hulls, ..setup.clone() }, device)?,
            bodies: outlines.iter().map(|body| (body.name.clone(), body.centre, body.reach(tank))).collect(),
            iteration: *iteration,
            relaxation: Relaxation::new(iteration.rule, iteration.relaxation),
            frozen: None,
            sizes: [0.0; 2],
        })
    }

    /// No point of the body moves faster.
    pub fn top_speed(&self, body: usize, twist: &Spatial) -> f64 {
        linear(twist).norm() + angular(twist).norm() * self.bodies[body].2
    }

    pub fn pass(&mut self, Forecast { poses, twists, applied, mobility }: Forecast) -> Result<Exchange> {
        let shift = |((kept, pose), body): ((&Pose, &Pose), &(_, Point, f64))| {
            let moved = kept.inv_mul(pose);
            moved.translation.vector.norm() + moved.rotation.angle() * (body.1.norm() + body.2)
        };
        let most = FROZEN_CELLS * self.water.setup().grid.cell_size;
        self.frozen.take_if(|kept| kept.iter().zip(poses).zip(&self.bodies).any(|body| shift(body) > most));
        let kept = self.frozen.as_deref().filter(|_| mobility.is_none()).unwrap_or(poses);
        let motion = |((pose, &twist), body): ((&Pose, _), &(_, Point, _))| Motion {
            pose: pose * Translation3::from(body.1),
            twist,
        };
        let motions: Vec<_> = kept.iter().zip(twists).zip(&self.bodies).map(motion).collect();
        self.check_speeds(&motions, twists)?;
        let response = mobility.map(|mobility| Response { mobility, assumed: applied });
        let pass = self.water.pass(&motions, response).map_err(|error| self.blame(error, twists))?;
        self.check_speeds(&motions, &pass.twists)?;
        let is_shut_in = pass.twists.iter().all(|twist| *twist == Spatial::zeros())
            && self.water.setup().sides.as_flattened().iter().any(|side| matches!(side, Side::Inflow { .. }))
            && squeezed_cells(self.water.setup(), &pass.diagnostics)
                > 0.01 * pass.diagnostics.courant.max(1.0);
        require(!is_shut_in, "no_outlet", "tank", || {
            "solids shut an inflow off from every open side, so its water has nowhere to go".into()
        })?;
        if self.iteration.freezes_geometry {
            self.frozen.get_or_insert_with(|| poses.to_vec());
        }

        let [applied, answer] = [applied, &pass.wrenches].map(|wrenches| self.scaled(wrenches));
        // Wrenches that die away leave only the solver's noise, which no iteration can match.
        self.sizes[0] = answer.norm();
        let size = self.sizes[0].max(applied.norm()).max(0.01 * self.sizes[1]).max(f64::MIN_POSITIVE);
        let residual = (&answer - &applied).norm() / size;
        let next = if mobility.is_some() {
            pass.wrenches.clone()
        } else {
            let next = self.relaxation.next(&applied, &answer);
            let wrench = |(body, scaled): (&(_, _, f64), &[f64; 6])| {
                let scaled = Spatial::from(*scaled);
                spatial(linear(&scaled), angular(&scaled) * body.2)
            };
            self.bodies.iter().zip(next.as_slice().as_chunks().0).map(wrench).collect()
        };
        let has_converged = mobility.is_some() || residual <= self.iteration.tolerance;
        let (wrenches, twists, diagnostics) = (pass.wrenches, pass.twists, pass.diagnostics);
        Ok(Exchange { wrenches, next, twists, residual, has_converged, diagnostics })
    }

    /// Forces, and torques over their body's reach.
    fn scaled(&self, wrenches: &[Spatial]) -> DVector<f64> {
        let each = wrenches.iter().zip(&self.bodies).map(|(w, body)| spatial(linear(w), angular(w) / body.2));
        DVector::from_iterator(6 * wrenches.len(), each.flat_map(<[f64; 6]>::from))
    }

    fn time(&self) -> String {
        rounded((self.water.steps() + 1) as f64 * self.water.setup().time_step)
    }

    fn check_speeds(&self, motions: &[Motion], twists: &[Spatial]) -> Result<()> {
        let Setup { grid, time_step, .. } = self.water.setup();
        for (index, (motion, (name, _, reach))) in motions.iter().zip(&self.bodies).enumerate() {
            let travel = self.top_speed(index, &twists[index]) * time_step;
            let swept = Bounds::around([&motion.pose.translation.vector]).grown(reach + travel);
            let most = (MOST_CELLS_PER_STEP * grid.cell_size).max(2.0 * reach);
            let is_seen = !self.water.setup().hulls[index].solid.is_empty();
            if travel > most && is_seen && swept.meets(wet_region(self.water.setup())) {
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
            message += &format!("; the fastest body is {:?}, at {} m/s", self.bodies[body].0, rounded(speed));
        }
        Error::refused(kind, field, message + ")")
    }

    pub fn commit(&mut self) -> Result<()> {
        self.water.commit()?;
        self.relaxation.end_step();
        (self.frozen, self.sizes[1]) = (None, self.sizes[0].max(self.sizes[1]));
        Ok(())
    }

    pub fn reset(&mut self) -> Result<()> {
        self.relaxation = Relaxation::new(self.iteration.rule, self.iteration.relaxation);
        (self.frozen, self.sizes) = (None, [0.0; 2]);
        self.water.reset()
    }

    /// Of the last pass.
    pub fn fields(&mut self) -> Result<Fields> {
        self.water.fields()
    }
}
