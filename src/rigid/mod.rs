//! Trees of jointed rigid bodies, with servos and contacts. Nothing here knows of water.
//!
//! A [`Link`] is a body and the joint that holds it. `tree` turns joint coordinates into frames and
//! Jacobians, `step` advances them, `piece` and `touch` find where shapes meet, and `contact` keeps them apart.
//!
//! A twist is `[v; omega]` and a wrench `[force; torque]`, in world axes at the body's centre of mass.

mod contact;
mod link;
mod piece;
mod step;
mod touch;
mod tree;

pub use link::{Drive, Inertia, Joint, JointKind, Link, Servo};
pub use step::Span;
pub use tree::Frame;

use nalgebra::{DMatrix, DVector};

use crate::error::Result;
use crate::geometry::{Part, Point};
use contact::Row;
use touch::Pieces;
use tree::{Coordinate, Momentum, Tree};

/// A twist or a wrench.
pub type Spatial = nalgebra::Vector6<f64>;

pub fn spatial(linear: Point, angular: Point) -> Spatial {
    Spatial::new(linear.x, linear.y, linear.z, angular.x, angular.y, angular.z)
}

pub fn linear(vector: &Spatial) -> Point {
    vector.fixed_rows::<3>(0).into()
}

pub fn angular(vector: &Spatial) -> Point {
    vector.fixed_rows::<3>(3).into()
}

/// What surrounds the bodies.
#[derive(Debug, Clone, Default)]
pub struct World {
    pub gravity: Point,
    /// Solids that never move.
    pub obstacles: Vec<Part>,
    /// Coulomb's coefficient for every contact. Without one, shapes pass through each other.
    pub friction: Option<f64>,
}

pub struct Engine {
    links: Vec<Link>,
    trees: Vec<Tree>,
    /// The tree of each link.
    tree_of: Vec<usize>,
    pieces: Pieces,
    gravity: Point,
    friction: f64,
}

/// All that changes. A clone replays to the bit.
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    coordinates: Vec<Coordinate>,
    /// Of each tree's joints.
    speeds: Vec<DVector<f64>>,
    /// Of each tree that floats.
    momenta: Vec<Option<Momentum>>,
    /// What each link's servo gave in the last substep.
    efforts: Vec<f64>,
    /// The directions in which contacts held in the last substep.
    held: Vec<Row>,
}

impl State {
    /// The angle of a hinge or the travel of a slide, from where it started. Zero for other joints.
    pub fn joint_position(&self, link: usize) -> f64 {
        self.coordinates[link].travel
    }

    /// The torque or force of the link's servo.
    pub fn joint_effort(&self, link: usize) -> f64 {
        self.efforts[link]
    }
}

impl Engine {
    /// Refuses loops, joints that move no mass, and shapes that overlap.
    pub fn new(links: Vec<Link>, world: &World) -> Result<(Self, State)> {
        links.iter().try_for_each(Link::check)?;
        let (trees, tree_of) = Tree::grow(&links)?;
        let freedoms = trees.iter().map(|tree| tree.freedoms).max().unwrap_or(0);
        let pieces =
            if world.friction.is_some() { Pieces::new(&links, world, freedoms)? } else { Pieces::default() };
        let friction = world.friction.unwrap_or(0.0);
        let engine = Self { links, trees, tree_of, pieces, gravity: world.gravity, friction };

        let mut state = State {
            coordinates: engine.links.iter().map(Coordinate::start).collect(),
            speeds: engine.trees.iter().map(|tree| tree.first_speeds(&engine.links)).collect(),
            momenta: Vec::new(),
            efforts: vec![0.0; engine.links.len()],
            held: Vec::new(),
        };
        let frames = engine.frames(&state);
        state.momenta = engine.trees.iter().map(|tree| tree.momentum(&engine.links, &frames)).collect();
        engine.pieces.refuse_overlap(&engine.links, &frames)?;
        Ok((engine, state))
    }

    /// The most that a step takes: the contacts, the Jacobians and a few copies of the mobility.
    pub fn bytes(&self) -> usize {
        self.pieces.bytes + 8 * (6 * self.links.len()).pow(2) * size_of::<f64>()
    }

    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// Where each link is, and how it moves.
    pub fn frames(&self, state: &State) -> Vec<Frame> {
        let mut frames = vec![Frame::default(); self.links.len()];
        for (tree, speeds) in self.trees.iter().zip(&state.speeds) {
            tree.place(&self.links, &state.coordinates, speeds, &mut frames);
        }
        frames
    }

    /// Whether any joint between the link and the world can move.
    pub fn can_move(&self, link: usize) -> bool {
        link::weld(&self.links, link).is_some()
    }

    pub fn joint_speed(&self, state: &State, link: usize) -> f64 {
        let tree = self.tree_of[link];
        if self.links[link].joint.kind.freedoms() == 1 {
            state.speeds[tree][self.trees[tree].first_freedom(link)]
        } else {
            0.0
        }
    }

    /// Raises kd to kp dt / 2 for each servo that would swing through more than a radian in the `duration` dt.
    /// Left to ring within it, such a joint can end up moving against a wrench, which no mobility describes.
    pub fn damp_stiff_servos(&mut self, state: &State, duration: f64) -> Result<()> {
        let frames = self.frames(state);
        for tree in self.trees.iter().filter(|tree| tree.freedoms > 0) {
            let matrix = tree.mass_matrix(&self.links, &frames, &tree.jacobians(&self.links, &frames));
            let inverse = tree.factor(&self.links, matrix)?.inverse();
            for (link, freedom, servo) in tree.servos(&self.links).collect::<Vec<_>>() {
                if servo.kp * duration * duration * inverse[(freedom, freedom)] > 1.0 {
                    let kd = servo.kd.max(servo.kp * duration / 2.0);
                    self.links[link].joint.servo = Some(Servo { kd, ..servo });
                }
            }
        }
        Ok(())
    }

    /// K = J (M + dt kd + dt^2 kp)^-1 J^T, less what the contacts that now hold take up: a further wrench
    /// w over the `duration` dt changes the twists by dt K w.
    pub fn mobility(&self, state: &State, duration: f64) -> Result<DMatrix<f64>> {
        let frames = self.frames(state);
        let mut mobility = DMatrix::zeros(6 * self.links.len(), 6 * self.links.len());
        for tree in self.trees.iter().filter(|tree| tree.freedoms > 0) {
            let jacobians = tree.jacobians(&self.links, &frames);
            let mut matrix = tree.mass_matrix(&self.links, &frames, &jacobians);
            for (link, freedom, servo) in tree.servos(&self.links) {
                if state.efforts[link].abs() < servo.limit {
                    matrix[(freedom, freedom)] += duration * servo.gain(duration);
                }
            }
            let factors = tree.factor(&self.links, matrix)?;
            for (column, pushed) in tree.members.iter().zip(&jacobians) {
                let response = factors.solve(&pushed.transpose());
                for (row, moved) in tree.members.iter().zip(&jacobians) {
                    mobility.fixed_view_mut::<6, 6>(6 * row, 6 * column).copy_from(&(moved * &response));
                }
            }
        }
        contact::constrain(&mut mobility, &state.held);
        Ok((&mobility + mobility.transpose()) / 2.0)
    }
}
