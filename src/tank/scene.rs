//! A scene: bodies, the water that they are in, and how the two are coupled.

use std::f64::consts::PI;

use super::basin::{Basin, Outline, moments, wetted};
use super::gait::Aim;
use super::relaxation::Iteration;
use super::water::Setup;
use crate::error::{Error, Result, require};
use crate::geometry::{Moments, Part, Point, Pose, Shape, rounded};
use crate::rigid::{Engine, Inertia, Joint, JointKind, Link, Spatial, State, World};

/// The longest substep that is chosen, in seconds.
const LONGEST_SUBSTEP: f64 = 1.0 / 240.0;

/// By default, in one step. Only a light body among changing contacts takes more than a few.
const MOST_PASSES: usize = 200;

/// A body as a scene gives it.
#[derive(Debug, Clone)]
pub struct Figure {
    pub name: String,
    /// In its own frame.
    pub parts: Vec<Part>,
    /// These have mass and make contact, but the water does not see them.
    pub hidden_parts: Vec<Part>,
    pub mass: Mass,
    /// In place of those of its parts at an even density.
    pub centre: Option<Point>,
    pub inertia: Option<nalgebra::Matrix3<f64>>,
    pub pose: Pose,
    pub twist: Spatial,
    pub joint: Joint,
    pub aim: Aim,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mass {
    Density(f64),
    Total(f64),
}

impl Figure {
    /// Free and at rest, with its frame at `position`.
    pub fn new(name: &str, shape: Shape, density: f64, position: Point) -> Self {
        Self {
            name: name.into(),
            parts: vec![shape.into()],
            hidden_parts: Vec::new(),
            mass: Mass::Density(density),
            centre: None,
            inertia: None,
            pose: position.into(),
            twist: Spatial::zeros(),
            joint: Joint::new(JointKind::Free),
            aim: Aim::default(),
        }
    }

    /// As the engine and the water each know it.
    fn split(&self) -> (Link, Outline) {
        let mut outline = Outline::new(self.name.clone(), &self.parts, None);
        let parts = [&self.parts[..], &self.hidden_parts].concat();
        let own = if self.hidden_parts.is_empty() { outline.moments } else { moments(&wetted(&parts)) };
        let Moments { volume, centroid, inertia } = own.unwrap_or_default();
        let mass = match self.mass {
            Mass::Density(density) => density * volume,
            Mass::Total(mass) => mass,
        };
        let tensor = self.inertia.unwrap_or(inertia * own.map_or(0.0, |_| mass / volume));
        outline.centre = self.centre.unwrap_or(centroid);
        outline.is_filled = matches!(self.mass, Mass::Density(_));
        let inertia = Inertia { mass, centre: outline.centre, tensor };
        let Self { pose, twist, joint, .. } = *self;
        (Link { name: self.name.clone(), inertia, pose, twist, joint, parts }, outline)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Coupling {
    /// The bodies' mobility goes into the water's solves.
    Implicit,
    /// The bodies move under the last step's wrenches. It is unstable for light ones.
    Weak,
    /// Each step is repeated until the wrenches agree.
    Iterated,
}

#[derive(Clone)]
pub struct Scene {
    /// Without solids.
    pub setup: Setup,
    pub figures: Vec<Figure>,
    pub obstacles: Vec<Part>,
    pub is_dry: bool,
    /// None turns contacts off.
    pub friction: Option<f64>,
    /// Of the bodies, in each step of the water.
    pub substeps: Option<usize>,
    pub coupling: Coupling,
    pub iteration: Iteration,
    pub most_passes: Option<usize>,
}

/// A scene that has passed every check that needs no step.
pub struct Stage {
    pub(super) engine: Engine,
    pub(super) start: State,
    pub(super) aims: Vec<Aim>,
    pub basin: Basin,
    pub is_dry: bool,
    /// The most memory that a run takes.
    pub bytes: usize,
    pub(super) substeps: usize,
    pub(super) coupling: Coupling,
    pub(super) most_passes: usize,
    pub(super) has_contacts: bool,
    /// Whether a body can touch something other than its own tree and planes.
    pub(super) has_neighbours: bool,
}

impl Stage {
    /// The substeps of all bodies in one step.
    pub fn work(&self) -> usize {
        self.substeps * self.aims.len()
    }
}

impl Scene {
    pub fn stage(self) -> Result<Stage> {
        let Self { setup, figures, obstacles, is_dry, friction, coupling, iteration, .. } = self;
        setup.check()?;
        let time_step = setup.time_step;
        let substeps = self.substeps.unwrap_or(((time_step / LONGEST_SUBSTEP - 1e-6).ceil() as usize).max(4));
        require(substeps <= 10_000, "step_too_large", "time_step", || {
            format!("a step of {} s would take {substeps} substeps; shorten it", rounded(time_step))
        })?;
        figures.iter().try_for_each(|figure| check_aim(figure, time_step))?;

        let (links, outlines) = figures.iter().map(Figure::split).unzip();
        let world = World { gravity: setup.gravity, obstacles, friction };
        let (mut engine, start) = Engine::new(links, &world)?;
        if !is_dry && coupling == Coupling::Implicit {
            engine.damp_stiff_servos(&start, time_step)?;
        }
        let basin = Basin::new(setup, &world.obstacles, outlines, iteration);
        let most_passes = self.most_passes.unwrap_or(MOST_PASSES);
        let aims = figures.iter().map(|figure| figure.aim).collect();
        let roots = figures.iter().filter(|figure| figure.joint.parent.is_none()).count();
        let has_contacts = friction.is_some();
        let has_neighbours = has_contacts && roots + basin.obstacles.len() > 1;
        let bytes = engine.bytes() + if is_dry { 0 } else { basin.check().and(basin.bytes())? };
        Ok(Stage {
            has_contacts,
            has_neighbours,
            bytes,
            engine,
            start,
            aims,
            basin,
            is_dry,
            substeps,
            coupling,
            most_passes,
        })
    }
}

fn check_aim(figure: &Figure, time_step: f64) -> Result<()> {
    let (name, Aim { steady, gait }) = (&figure.name, figure.aim);
    require(
        gait.is_none() || figure.joint.servo.is_some_and(|servo| servo.kp > 0.0),
        "invalid_joint",
        "gaits",
        || format!("body {name:?} is in a gait, so its joint needs a servo with kp above zero"),
    )?;
    let spin = if figure.joint.kind == JointKind::Hinge { steady.speed.abs() } else { 0.0 };
    let turn = time_step * spin.max(gait.map_or(0.0, |(gait, _)| 2.0 * PI * gait.frequency));
    if turn > PI / 2.0 {
        let message = format!(
            "the servo of body {name:?} would go through {} of a cycle in one step; make time_step at most {} s",
            rounded(turn / (2.0 * PI)),
            rounded(time_step * 0.3 / turn),
        );
        return Err(Error::refused("step_too_large", "time_step", message));
    }
    Ok(())
}
