//! A union of shapes and meshes, made ready for many questions about its distance.

use std::sync::Arc;

use super::sampled::Sampled;
use super::{Body, Bounds, Grid, Point, Pose, Shape, primitive};
use crate::backend::portable::{Number, trilinear};

/// The most results that wait at once while a distance is worked out. The deepest operand goes first, so it
/// would take 2^15 primitives to need more.
const DEPTH: usize = 16;

#[derive(Debug, Clone)]
pub struct Part {
    pub body: Body,
    /// Whether it is everything but the body, as a container is.
    pub inverted: bool,
}

impl From<Shape> for Part {
    fn from(shape: Shape) -> Self {
        Self { body: Body::Shape(shape), inverted: false }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Solid(Arc<Formula>);

#[derive(Debug, Default)]
struct Formula {
    parts: Vec<Part>,
    meshes: Vec<Sampled>,
    /// In postfix order.
    terms: Vec<Term>,
}

#[derive(Debug, Clone)]
enum Term {
    Primitive(Shape, Option<Pose>),
    Mesh(usize),
    Least,
    Greatest,
    Opposite,
}

/// Where the sampled distances of a solid's meshes are kept.
pub trait Samples<N> {
    /// The cube of values that starts at a whole index of one mesh's grid.
    fn corners(&self, mesh: usize, index: [N; 3]) -> [N; 8];
}

impl Samples<f64> for Solid {
    fn corners(&self, mesh: usize, [x, y, z]: [f64; 3]) -> [f64; 8] {
        let Sampled { grid, distances, .. } = &self.0.meshes[mesh];
        let corner = |n: usize| [x as usize + (n & 1), y as usize + (n >> 1 & 1), z as usize + (n >> 2)];
        std::array::from_fn(|n| distances[grid.index(corner(n))].into())
    }
}

impl Solid {
    /// Meshes are sampled finely enough for a grid of this cell size.
    pub fn new(parts: Vec<Part>, cell_size: f64) -> Self {
        Self::within(parts, cell_size, Bounds::EVERYWHERE)
    }

    /// The same, with distances that hold only within `region`.
    pub fn within(parts: Vec<Part>, cell_size: f64, region: Bounds) -> Self {
        let (mut meshes, mut terms) = (Vec::new(), Vec::new());
        for (number, Part { body, inverted }) in parts.iter().enumerate() {
            match body {
                Body::Shape(shape) => terms.extend(postfix(shape, None)),
                Body::Mesh(mesh) => {
                    terms.push(Term::Mesh(meshes.len()));
                    meshes.push(Sampled::new(mesh, cell_size, region));
                }
            }
            terms.extend(inverted.then_some(Term::Opposite));
            terms.extend((number > 0).then_some(Term::Least));
        }
        Self(Arc::new(Formula { parts, meshes, terms }))
    }

    fn parts(&self) -> &[Part] {
        &self.0.parts
    }

    pub fn is_empty(&self) -> bool {
        self.0.parts.is_empty()
    }

    /// The grid of each mesh, and the distance at each of its centres.
    pub fn meshes(&self) -> impl Iterator<Item = (&Grid, &[f32])> {
        self.0.meshes.iter().map(|sampled| (&sampled.grid, sampled.distances.as_slice()))
    }

    /// A box that holds it, though not always the smallest.
    pub fn bounds(&self) -> Bounds {
        self.bounds_at(&Pose::identity())
    }

    /// The same when it is turned and shifted.
    pub fn bounds_at(&self, pose: &Pose) -> Bounds {
        let mut meshes = self.0.meshes.iter();
        let bounds = |Part { body, inverted }: &Part| {
            let bounds = match body {
                Body::Shape(shape) => shape.bounds_at(pose),
                Body::Mesh(_) => meshes.next().map_or(Bounds::NOWHERE, |mesh| mesh.bounds.placed(pose)),
            };
            if *inverted { Bounds::EVERYWHERE } else { bounds }
        };
        self.parts().iter().map(bounds).fold(Bounds::NOWHERE, Bounds::join)
    }

    /// A box that holds all that it does not fill. It is finite for a container.
    pub fn hollow(&self) -> Bounds {
        let hollow = |part: &Part| match (&part.body, part.inverted) {
            (body, true) => body.bounds(),
            (Body::Shape(shape), false) => shape.hollow(),
            (Body::Mesh(_), false) => Bounds::EVERYWHERE,
        };
        self.parts().iter().map(hollow).fold(Bounds::EVERYWHERE, Bounds::overlap)
    }

    /// Whether it may have a sheet thinner than this. What is cut from other shapes always may.
    pub fn may_be_thinner(&self, thickness: f64) -> bool {
        self.0.terms.iter().any(|term| match term {
            Term::Primitive(shape, _) => shape.thickness() < thickness,
            Term::Mesh(_) | Term::Greatest => true,
            Term::Least | Term::Opposite => false,
        })
    }

    /// Negative inside.
    pub fn distance(&self, at: Point) -> f64 {
        self.distance_with(self, at.into())
    }

    #[inline(always)]
    pub fn distance_with<N: Number>(&self, samples: &impl Samples<N>, at: [N; 3]) -> N {
        let mut waiting = [std::mem::MaybeUninit::<N>::uninit(); DEPTH];
        let (mut result, mut count) = (at[0].constant(f64::INFINITY), 0);
        for term in &self.0.terms {
            let next = match term {
                Term::Primitive(shape, pose) => {
                    let at = if let Some(pose) = pose { primitive::within(pose, at) } else { at };
                    primitive::distance(shape, at)
                }
                &Term::Mesh(mesh) => self.mesh_distance(samples, mesh, at),
                Term::Opposite => {
                    result = -result;
                    continue;
                }
                Term::Least | Term::Greatest => {
                    count -= 1;
                    // SAFETY: every place below the old count has been written.
                    let other = unsafe { waiting[count].assume_init() };
                    result = if matches!(term, Term::Least) { result.min(other) } else { result.max(other) };
                    continue;
                }
            };
            waiting[count].write(std::mem::replace(&mut result, next));
            count += 1;
        }
        result
    }

    #[inline(always)]
    fn mesh_distance<N: Number>(&self, samples: &impl Samples<N>, mesh: usize, at: [N; 3]) -> N {
        let Sampled { grid, bounds, .. } = &self.0.meshes[mesh];
        let (mut index, mut share) = (at, at);
        for axis in 0..3 {
            let position = (at[axis] - grid.origin[axis]) * grid.cell_size.recip() - 0.5;
            let position = position.at_least(0.0).at_most(grid.shape[axis] as f64 - 1.01);
            index[axis] = position.floor();
            share[axis] = position - index[axis];
        }
        // Beyond its grid, the box around the mesh stands in for it.
        trilinear(samples.corners(mesh, index), share).max(primitive::beyond(primitive::excess(*bounds, at)))
    }
}

fn postfix(shape: &Shape, pose: Option<Pose>) -> Vec<Term> {
    let joined = |parts: &[Shape], by: Term| {
        let mut parts: Vec<_> = parts.iter().map(|part| postfix(part, pose)).collect();
        parts.sort_by_key(|terms| std::cmp::Reverse(terms.len()));
        let chain = |mut sum: Vec<Term>, part: Vec<Term>| {
            sum.extend(part.into_iter().chain([by.clone()]));
            sum
        };
        parts.into_iter().reduce(chain).expect("a combination has operands")
    };
    match shape {
        Shape::Placed { pose: inner, shape } => {
            postfix(shape, Some(pose.map_or(*inner, |outer| outer * inner)))
        }
        Shape::And(parts) => joined(parts, Term::Greatest),
        Shape::Or(parts) => joined(parts, Term::Least),
        Shape::Not(part) => postfix(part, pose).into_iter().chain([Term::Opposite]).collect(),
        primitive => vec![Term::Primitive(primitive.clone(), pose)],
    }
}
