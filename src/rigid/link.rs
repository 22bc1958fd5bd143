//! A body, and the joint that holds it.

use nalgebra::Matrix3;

use super::{Spatial, angular, linear};
use crate::error::{Error, Result};
use crate::geometry::{Part, Point, Pose};

#[derive(Debug, Clone)]
pub struct Link {
    pub name: String,
    pub inertia: Inertia,
    /// Of its own frame at the start, where every joint's position is zero.
    pub pose: Pose,
    /// At the start, in world axes, relative to its parent. The joint must allow it.
    pub twist: Spatial,
    pub joint: Joint,
    /// What it touches others with, in its own frame.
    pub parts: Vec<Part>,
}

/// In the body's own frame.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Inertia {
    pub mass: f64,
    pub centre: Point,
    /// About the centre.
    pub tensor: Matrix3<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum JointKind {
    Free,
    Fixed,
    Hinge,
    Slide,
    Ball,
}

impl JointKind {
    pub fn freedoms(self) -> usize {
        match self {
            Self::Fixed => 0,
            Self::Hinge | Self::Slide => 1,
            Self::Ball => 3,
            Self::Free => 6,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Joint {
    pub kind: JointKind,
    /// None for the world.
    pub parent: Option<usize>,
    /// The point that a hinge or a ball turns about, in the body's own frame.
    pub anchor: Point,
    /// Of a hinge or a slide, in the body's own frame, of unit length.
    pub axis: Point,
    pub servo: Option<Servo>,
}

impl Joint {
    /// To the world, about the body's origin and z axis.
    pub fn new(kind: JointKind) -> Self {
        Self { kind, parent: None, anchor: Point::zeros(), axis: Point::z(), servo: None }
    }
}

/// Gives kp (position* - position) + kd (speed* - speed) + effort*, up to `limit` either way.
#[derive(Debug, Clone, Copy)]
pub struct Servo {
    pub kp: f64,
    pub kd: f64,
    pub limit: f64,
}

impl Servo {
    /// How fast its effort at the end of a step falls with the speed then.
    pub(super) fn gain(&self, step: f64) -> f64 {
        self.kd + step * self.kp
    }
}

/// What a servo is asked for at one time.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Drive {
    pub position: f64,
    pub speed: f64,
    pub effort: f64,
}

impl Link {
    pub fn refused(&self, kind: &'static str, cause: impl std::fmt::Display) -> Error {
        Error::refused(kind, "bodies", format!("body {:?} {cause}", self.name))
    }

    /// The speeds of its joint at the start.
    pub(super) fn first_speeds(&self) -> Vec<f64> {
        let [v, omega] = [linear(&self.twist), angular(&self.twist)];
        let local = |world: Point| self.pose.rotation.inverse() * world;
        match self.joint.kind {
            JointKind::Free => self.twist.as_slice().to_vec(),
            JointKind::Fixed => Vec::new(),
            JointKind::Hinge => vec![local(omega).dot(&self.joint.axis)],
            JointKind::Slide => vec![local(v).dot(&self.joint.axis)],
            JointKind::Ball => local(omega).as_slice().to_vec(),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Joint { kind, parent, servo, .. } = self.joint;
        if kind == JointKind::Free && parent.is_some() {
            return Err(self.refused("invalid_joint", "has a free joint, which takes no parent"));
        }
        if servo.is_some() && kind.freedoms() != 1 {
            return Err(self.refused("invalid_joint", "has a servo, which needs a hinge or a slide"));
        }
        let allowed = self.first_speeds().iter().map(|speed| speed * speed).sum::<f64>();
        if self.twist.norm_squared() > allowed * (1.0 + 1e-6) {
            let cause = "starts with a velocity that its joint does not allow; give a hinge or a ball only \
                         angular_velocity and a slide only velocity, along the axis";
            return Err(self.refused("invalid_joint", cause));
        }
        let Inertia { mass, tensor, .. } = self.inertia;
        if kind != JointKind::Fixed && !(mass > 0.0 && tensor.cholesky().is_some()) {
            let cause = "can move but has no mass or no inertia; give it a density above zero and a shape \
                         with a volume, or fix it";
            return Err(self.refused("zero_mass", cause));
        }
        Ok(())
    }
}

/// The nearest link, from this one towards the world, whose joint moves. Links that share it move as one.
pub(super) fn weld(links: &[Link], link: usize) -> Option<usize> {
    std::iter::successors(Some(link), |&link| links[link].joint.parent)
        .find(|&link| links[link].joint.kind != JointKind::Fixed)
}
