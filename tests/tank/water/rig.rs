//! Water with loose bodies in it, moved by the simplest engine that keeps to the water's contract.

use nalgebra::{DMatrix, DVector, Isometry3, UnitQuaternion};
use plenum::backend::Device;
use plenum::error::Result;
use plenum::geometry::{Cylinder, Grid, Point, Shape, Solid};
use plenum::rigid::{Spatial, spatial};
use plenum::tank::water::{Hull, Motion, Pass, Response, Setup, Water};

pub const GRAVITY: Point = Point::new(0.0, 0.0, -9.81);

#[derive(Clone)]
pub struct Body {
    pub hull: Hull,
    pub motion: Motion,
    /// The inverse mass and inertia, about the world's axes. Zero keeps that part of the twist as it is.
    pub freedom: Spatial,
}

impl Body {
    /// At rest, until it is given a twist or freedom.
    pub fn new(shape: Shape, volume: f64, at: Point) -> Self {
        Self {
            hull: Hull { solid: solid(shape), volume, centroid: Point::zeros(), is_filled: false },
            motion: Motion { pose: at.into(), twist: Spatial::zeros() },
            freedom: Spatial::zeros(),
        }
    }

    pub fn ball(radius: f64, at: Point) -> Self {
        Self::new(sphere(radius), 4.0 / 3.0 * std::f64::consts::PI * radius.powi(3), at)
    }

    pub fn disc(radius: f64, thickness: f64, axis: Point, at: Point) -> Self {
        let disc =
            Cylinder { center: Point::zeros(), axis, radius, inner: 0.0, half_length: thickness / 2.0 };
        Self::new(Shape::cylinder(disc).unwrap(), std::f64::consts::PI * radius * radius * thickness, at)
    }

    pub fn moving(mut self, velocity: Point, spin: Point) -> Self {
        self.motion.twist = spatial(velocity, spin);
        self
    }

    /// With this radius of gyration about every axis.
    pub fn free(mut self, density: f64, gyration: f64) -> Self {
        let (linear, angular) = ((density * self.hull.volume).recip(), gyration.powi(-2));
        self.freedom = Spatial::new(1.0, 1.0, 1.0, angular, angular, angular) * linear;
        self
    }

    pub fn position(&self) -> Point {
        self.motion.pose.translation.vector
    }

    pub fn velocity(&self) -> Point {
        self.motion.twist.xyz()
    }

    /// The wrench that bears its weight. The first step is predicted under this, since a free fall might leave the tank.
    fn support(&self, gravity: Point) -> Spatial {
        Spatial::from_fn(|part, _| {
            if part < 3 && self.freedom[part] > 0.0 { -gravity[part] / self.freedom[part] } else { 0.0 }
        })
    }

    fn advanced(&self, wrench: Spatial, gravity: Point, time: f64) -> Motion {
        let Motion { pose, twist } = self.motion;
        let end = twist + self.freedom.component_mul(&(wrench - self.support(gravity))) * time;
        let travel = (twist + end) * (time / 2.0);
        let rotation = UnitQuaternion::from_scaled_axis(travel.fixed_rows::<3>(3)) * pose.rotation;
        Motion { pose: Isometry3::from_parts((self.position() + travel.xyz()).into(), rotation), twist: end }
    }
}

pub fn sphere(radius: f64) -> Shape {
    Shape::sphere(Point::zeros(), radius).unwrap()
}

pub fn solid(shape: Shape) -> Solid {
    Solid::new(vec![shape.into()], 1.0)
}

/// A cube of unit side around the origin.
pub fn cube(cells: usize) -> Grid {
    Grid { origin: Point::repeat(-0.5), cell_size: 1.0 / cells as f64, shape: [cells; 3] }
}

pub struct Rig {
    pub water: Water,
    pub bodies: Vec<Body>,
    wrenches: Vec<Spatial>,
    /// Whether the water is told the bodies' mobility.
    pub is_implicit: bool,
}

impl Rig {
    pub fn new(setup: Setup, bodies: Vec<Body>) -> Self {
        Self::on(&Device::cpu(0), setup, bodies)
    }

    pub fn on(device: &Device, mut setup: Setup, bodies: Vec<Body>) -> Self {
        setup.hulls = bodies.iter().map(|body| body.hull.clone()).collect();
        let wrenches = bodies.iter().map(|body| body.support(setup.gravity)).collect();
        Self { water: Water::new(setup, device).unwrap(), bodies, wrenches, is_implicit: true }
    }

    pub fn restart(&mut self, bodies: Vec<Body>) {
        self.water.reset().unwrap();
        self.wrenches = bodies.iter().map(|body| body.support(self.water.setup().gravity)).collect();
        self.bodies = bodies;
    }

    fn motions(&self) -> Vec<Motion> {
        let Setup { gravity, time_step, .. } = *self.water.setup();
        self.bodies
            .iter()
            .zip(&self.wrenches)
            .map(|(body, &wrench)| body.advanced(wrench, gravity, time_step))
            .collect()
    }

    pub fn pass(&mut self) -> Result<Pass> {
        let freedoms = self.bodies.iter().flat_map(|body| body.freedom.iter().copied());
        let mobility = DMatrix::from_diagonal(&DVector::from_iterator(6 * self.bodies.len(), freedoms));
        let response = self.is_implicit.then_some(Response { mobility: &mobility, assumed: &self.wrenches });
        self.water.pass(&self.motions(), response)
    }

    pub fn try_step(&mut self) -> Result<Pass> {
        let pass = self.pass()?;
        self.water.commit()?;
        self.wrenches.clone_from(&pass.wrenches);
        let motions = self.motions();
        self.bodies.iter_mut().zip(motions).for_each(|(body, motion)| body.motion = motion);
        Ok(pass)
    }

    pub fn step(&mut self) -> Pass {
        self.try_step().unwrap()
    }

    /// Returns the last of these steps.
    pub fn steps(&mut self, count: usize) -> Pass {
        (0..count).map(|_| self.step()).last().unwrap()
    }
}
