//! One tree of links: its frames, Jacobians, mass matrix and momentum.
//!
//! A free joint's speeds are its body's twist. A ball's are the relative spin in its body's axes, so that,
//! as for a hinge, each turns about an axis fixed in the body.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn, Matrix3, Matrix6xX, Translation3, UnitQuaternion};

use super::{JointKind, Link, Servo, Spatial, angular, linear, spatial};
use crate::error::Result;
use crate::geometry::{Point, Pose, placed};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Frame {
    /// Of the body's own frame.
    pub pose: Pose,
    /// Of mass.
    pub centre: Point,
    pub twist: Spatial,
    /// How the twist would change if no joint's speed did.
    bias: Spatial,
}

impl Frame {
    pub fn velocity_at(&self, point: Point) -> Point {
        linear(&self.twist) + angular(&self.twist).cross(&(point - self.centre))
    }

    pub fn to_world(&self, point: Point) -> Point {
        placed(&self.pose, point)
    }

    fn acceleration_at(&self, point: Point) -> Point {
        let (arm, omega) = (point - self.centre, angular(&self.twist));
        linear(&self.bias) + angular(&self.bias).cross(&arm) + omega.cross(&omega.cross(&arm))
    }

    fn tensor(&self, link: &Link) -> Matrix3<f64> {
        let rotation = self.pose.rotation.to_rotation_matrix();
        rotation * link.inertia.tensor * rotation.transpose()
    }

    /// The wrench that it takes to keep every joint's speed as it is.
    pub(super) fn inertial_wrench(&self, link: &Link) -> Spatial {
        let (tensor, omega) = (self.tensor(link), angular(&self.twist));
        let torque = tensor * angular(&self.bias) + omega.cross(&(tensor * omega));
        spatial(link.inertia.mass * linear(&self.bias), torque)
    }
}

/// Where a joint stands.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Coordinate {
    /// Of a hinge or a slide.
    pub travel: f64,
    /// A free body's orientation, or how far a ball has turned.
    turn: UnitQuaternion<f64>,
    /// A free body's centre of mass.
    centre: Point,
}

impl Coordinate {
    pub fn start(link: &Link) -> Self {
        if link.joint.kind != JointKind::Free {
            return Self::default();
        }
        let centre = placed(&link.pose, link.inertia.centre);
        Self { travel: 0.0, turn: link.pose.rotation, centre }
    }
}

/// Of a whole tree. Only outside wrenches change it, so it is advanced directly and cannot drift.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Momentum {
    pub mass: f64,
    pub centre: Point,
    pub linear: Point,
    /// About the centre.
    pub angular: Point,
}

pub(super) struct Tree {
    /// Parents come before their children.
    pub members: Vec<usize>,
    /// For each member, the place of its first speed, and of its parent among the members.
    places: Vec<(usize, Option<usize>)>,
    pub freedoms: usize,
}

impl Tree {
    /// The trees, and the tree of each link.
    pub fn grow(links: &[Link]) -> Result<(Vec<Self>, Vec<usize>)> {
        let children = |parent| (0..links.len()).filter(move |&link| links[link].joint.parent == parent);
        let (mut trees, mut tree_of) = (Vec::new(), vec![None; links.len()]);
        for root in children(None) {
            let mut tree = Self { members: Vec::new(), places: Vec::new(), freedoms: 0 };
            let mut waiting = vec![(root, None)];
            while let Some((link, parent)) = waiting.pop() {
                waiting.extend(children(Some(link)).map(|child| (child, Some(tree.members.len()))));
                tree_of[link] = Some(trees.len());
                tree.members.push(link);
                tree.places.push((tree.freedoms, parent));
                tree.freedoms += links[link].joint.kind.freedoms();
            }
            trees.push(tree);
        }
        let Some(stray) = tree_of.iter().position(Option::is_none) else {
            return Ok((trees, tree_of.into_iter().flatten().collect()));
        };
        // A link that no root reaches hangs from a loop, which enough steps towards the root must enter.
        let ancestors = |link| std::iter::successors(Some(link), |&link: &usize| links[link].joint.parent);
        let first = ancestors(stray).nth(links.len()).expect("a loop has no end");
        let others = ancestors(first).skip(1).take_while(|&link| link != first);
        let names: Vec<_> = [first]
            .into_iter()
            .chain(others)
            .chain([first])
            .map(|l| format!("{:?}", links[l].name))
            .collect();
        let cause = format!("is in a loop of joints ({}); joints must form trees", names.join(" to "));
        Err(links[first].refused("joint_loop", cause))
    }

    fn each<'a>(&'a self, links: &'a [Link]) -> impl Iterator<Item = (usize, &'a Link, usize)> {
        self.members.iter().zip(&self.places).map(|(&index, place)| (index, &links[index], place.0))
    }

    pub fn slot(&self, link: usize) -> usize {
        self.members.iter().position(|&member| member == link).expect("the link is in this tree")
    }

    pub fn first_freedom(&self, link: usize) -> usize {
        self.places[self.slot(link)].0
    }

    /// Each servo, after its link and the place of its speed.
    pub fn servos<'a>(&'a self, links: &'a [Link]) -> impl Iterator<Item = (usize, usize, Servo)> {
        self.each(links).filter_map(|(index, link, first)| Some((index, first, link.joint.servo?)))
    }

    pub fn first_speeds(&self, links: &[Link]) -> DVector<f64> {
        DVector::from_iterator(self.freedoms, self.each(links).flat_map(|(_, link, _)| link.first_speeds()))
    }

    /// Sets the frames of its members.
    pub fn place(&self, links: &[Link], at: &[Coordinate], speeds: &DVector<f64>, frames: &mut [Frame]) {
        for (index, link, first) in self.each(links) {
            let (joint, Coordinate { travel, turn, centre }) = (&link.joint, at[index]);
            let speeds = &speeds.as_slice()[first..];
            let (shift, turn, glide, spin) = match joint.kind {
                JointKind::Free => {
                    let pose = Pose::from_parts((centre - turn * link.inertia.centre).into(), turn);
                    let twist = Spatial::from_column_slice(&speeds[..6]);
                    frames[index] = Frame { pose, centre, twist, bias: Spatial::zeros() };
                    continue;
                }
                JointKind::Fixed => (0.0, turn, 0.0, Point::zeros()),
                JointKind::Slide => (travel, turn, speeds[0], Point::zeros()),
                JointKind::Ball => (0.0, turn, 0.0, Point::from_column_slice(&speeds[..3])),
                JointKind::Hinge => {
                    (0.0, UnitQuaternion::from_scaled_axis(joint.axis * travel), 0.0, joint.axis * speeds[0])
                }
            };
            let parent = joint.parent.map_or_else(Frame::default, |parent| frames[parent]);
            let rest = joint.parent.map_or(link.pose, |parent| links[parent].pose.inv_mul(&link.pose));
            let moved = Translation3::from(joint.anchor - turn * joint.anchor + joint.axis * shift);
            let pose = parent.pose * rest * Pose::from_parts(moved, turn);

            // The body's motion at the anchor is its parent's there, and the joint's.
            let mut frame = Frame { pose, ..Frame::default() };
            let (anchor, carried) = (frame.to_world(joint.anchor), angular(&parent.twist));
            let (glide, spin) = (pose.rotation * joint.axis * glide, pose.rotation * spin);
            frame.centre = anchor;
            frame.twist = spatial(parent.velocity_at(anchor) + glide, carried + spin);
            frame.bias = spatial(
                parent.acceleration_at(anchor) + 2.0 * carried.cross(&glide),
                angular(&parent.bias) + carried.cross(&spin),
            );
            let centre = frame.to_world(link.inertia.centre);
            let twist = spatial(frame.velocity_at(centre), angular(&frame.twist));
            let bias = spatial(frame.acceleration_at(centre), angular(&frame.bias));
            frames[index] = Frame { pose, centre, twist, bias };
        }
    }

    /// Moves each joint at its speed.
    pub fn drift(&self, links: &[Link], at: &mut [Coordinate], speeds: &DVector<f64>, time: f64) {
        for (index, link, first) in self.each(links) {
            let step = |offset: usize| speeds.fixed_rows::<3>(first + offset) * time;
            let at = &mut at[index];
            match link.joint.kind {
                JointKind::Fixed => continue,
                JointKind::Hinge | JointKind::Slide => at.travel += speeds[first] * time,
                JointKind::Ball => at.turn *= UnitQuaternion::from_scaled_axis(step(0)),
                JointKind::Free => {
                    at.centre += step(0);
                    at.turn = UnitQuaternion::from_scaled_axis(step(3)) * at.turn;
                }
            }
            at.turn.renormalize_fast();
        }
    }

    /// For each member, the matrix that takes the tree's speeds to its twist.
    pub fn jacobians(&self, links: &[Link], frames: &[Frame]) -> Vec<Matrix6xX<f64>> {
        let mut jacobians: Vec<Matrix6xX<f64>> = Vec::with_capacity(self.members.len());
        for (&index, &(first, parent)) in self.members.iter().zip(&self.places) {
            let (joint, frame) = (&links[index].joint, &frames[index]);
            let mut jacobian =
                parent.map_or_else(|| Matrix6xX::zeros(self.freedoms), |p| jacobians[p].clone());
            if let Some(parent) = joint.parent {
                let arm = frame.centre - frames[parent].centre;
                for mut column in jacobian.column_iter_mut() {
                    column += spatial(column.fixed_rows::<3>(3).cross(&arm), Point::zeros());
                }
            }
            let about = |axis: Point| {
                let axis = frame.pose.rotation * axis;
                spatial(axis.cross(&(frame.centre - frame.to_world(joint.anchor))), axis)
            };
            for freedom in 0..joint.kind.freedoms() {
                let column = match joint.kind {
                    JointKind::Hinge => about(joint.axis),
                    JointKind::Slide => spatial(frame.pose.rotation * joint.axis, Point::zeros()),
                    JointKind::Ball => about(Point::ith(freedom, 1.0)),
                    _ => Spatial::ith(freedom, 1.0),
                };
                jacobian.set_column(first + freedom, &column);
            }
            jacobians.push(jacobian);
        }
        jacobians
    }

    /// M = sum of J^T diag(m, I) J.
    pub fn mass_matrix(
        &self,
        links: &[Link],
        frames: &[Frame],
        jacobians: &[Matrix6xX<f64>],
    ) -> DMatrix<f64> {
        let mut matrix = DMatrix::zeros(self.freedoms, self.freedoms);
        for ((index, link, _), jacobian) in self.each(links).zip(jacobians) {
            let mut inertia = nalgebra::Matrix6::from_diagonal_element(link.inertia.mass);
            inertia.fixed_view_mut::<3, 3>(3, 3).copy_from(&frames[index].tensor(link));
            matrix.gemm_tr(1.0, jacobian, &(inertia * jacobian), 1.0);
        }
        matrix
    }

    pub fn factor(&self, links: &[Link], matrix: DMatrix<f64>) -> Result<Cholesky<f64, Dyn>> {
        let cause = "and the bodies joined to it have blown up, or their masses differ too much to solve for";
        matrix.cholesky().ok_or_else(|| links[self.members[0]].refused("diverged", cause))
    }

    /// None unless the tree floats.
    pub fn momentum(&self, links: &[Link], frames: &[Frame]) -> Option<Momentum> {
        if links[self.members[0]].joint.kind != JointKind::Free {
            return None;
        }
        let members = || self.each(links).map(|(index, link, _)| (link, &frames[index]));
        let mass: f64 = members().map(|(link, _)| link.inertia.mass).sum();
        let centre = members().map(|(link, frame)| frame.centre * (link.inertia.mass / mass)).sum();
        let mut total = Momentum { mass, centre, linear: Point::zeros(), angular: Point::zeros() };
        for (link, frame) in members() {
            let own = link.inertia.mass * linear(&frame.twist);
            total.linear += own;
            total.angular += frame.tensor(link) * angular(&frame.twist) + (frame.centre - centre).cross(&own);
        }
        Some(total)
    }

    /// Shifts a floating tree, and adds one rigid motion to it, so that it has the momentum `wanted`.
    pub fn restore(
        &self,
        wanted: &Momentum,
        links: &[Link],
        frames: &[Frame],
        at: &mut [Coordinate],
        speeds: &mut DVector<f64>,
    ) {
        let Some(found) = self.momentum(links, frames) else { return };
        let about_centre = |(index, link, _): (usize, &Link, usize)| {
            let arm = (frames[index].centre - found.centre).cross_matrix();
            frames[index].tensor(link) - arm * arm * link.inertia.mass
        };
        let tensor: Matrix3<f64> = self.each(links).map(about_centre).sum();
        let spin = tensor.lu().solve(&(wanted.angular - found.angular)).unwrap_or_default();
        let root = &mut at[self.members[0]];
        let glide = (wanted.linear - found.linear) / found.mass + spin.cross(&(root.centre - found.centre));
        let mut twist = speeds.fixed_rows_mut::<6>(0);
        twist += spatial(glide, spin);
        root.centre += wanted.centre - found.centre;
    }
}
