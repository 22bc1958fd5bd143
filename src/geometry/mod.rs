//! Solids and regions, and how they fall on a grid. Nothing here knows of flow or heat.
//!
//! A [`Body`] is a [`Shape`] or a closed [`Mesh`]. Both can say where a line along z runs inside them
//! (`section`), and volume fractions and distances are built on that alone. A [`Solid`] is a union of bodies
//! that gives its distance from any point, to the host or inside a kernel.

mod distance;
mod facets;
mod fraction;
mod grid;
mod line;
mod mesh;
mod moments;
mod primitive;
mod sampled;
mod section;
mod shape;
mod shells;
mod solid;
mod spans;
pub mod stl;
#[cfg(test)]
mod tests;
mod thin;

pub use distance::Profile;
pub use facets::Facets;
pub use grid::{Bounds, Grid, Turn};
pub use mesh::Mesh;
pub use moments::Moments;
pub use sampled::SAMPLING_BYTES;
pub use shape::{Cylinder, Rod, Shape};
pub use solid::{Part, Samples, Solid};
pub use thin::{Thin, thin_gaps, thin_solids};

pub type Point = nalgebra::Vector3<f64>;
pub type Triangle = [Point; 3];
/// A turn and then a shift.
pub type Pose = nalgebra::Isometry3<f64>;

/// Where a point lies when its frame is at `pose`.
pub fn placed(pose: &Pose, point: Point) -> Point {
    pose.rotation * point + pose.translation.vector
}

/// Why some geometry describes no solid, in words.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Flaw(pub String);

#[derive(Debug, Clone)]
pub enum Body {
    Shape(Shape),
    Mesh(Mesh),
}

impl Body {
    pub fn bounds(&self) -> Bounds {
        match self {
            Self::Shape(shape) => shape.bounds(),
            Self::Mesh(mesh) => mesh.bounds(),
        }
    }

    pub fn turned(&self, turn: Turn) -> Self {
        match self {
            Self::Shape(shape) => Self::Shape(shape.turned(turn)),
            Self::Mesh(mesh) => Self::Mesh(mesh.mapped(|point| turn.apply(point))),
        }
    }
}

/// A number to four significant digits, for messages.
pub fn rounded(number: f64) -> String {
    let number: f64 = format!("{number:.3e}").parse().unwrap_or(number);
    if number == 0.0 || (1e-5..1e7).contains(&number.abs()) {
        (number + 0.0).to_string()
    } else {
        format!("{number:e}")
    }
}

/// A point as a message shows it.
pub fn shown(point: Point) -> String {
    format!("({}, {}, {})", rounded(point.x), rounded(point.y), rounded(point.z))
}
