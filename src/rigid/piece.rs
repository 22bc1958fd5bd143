//! Where two shapes meet, from their signed distances alone, so that hollow and combined shapes touch as
//! truly as convex ones.
//!
//! Each piece carries seeds: points of its surface that include its corners. Those near another piece are
//! contacts. A few are also slid over the surface to where the gap is least, for what is curved or crossed.

use super::{Frame, angular, linear};
use crate::geometry::{Body, Facets, Grid, Part, Point, Pose, Shape, placed};

/// Seeds start from a lattice of this many points along each axis.
pub(super) const LATTICE: usize = 5;
const MOST_SLID: usize = 4;

enum Form {
    Shape(Shape),
    /// With -1 if it is inverted, and otherwise 1.
    Mesh(Facets, f64),
}

impl Form {
    fn new(Part { body, inverted }: Part) -> Self {
        match body {
            Body::Shape(shape) if inverted => Self::Shape(Shape::Not(Box::new(shape))),
            Body::Shape(shape) => Self::Shape(shape),
            Body::Mesh(mesh) => Self::Mesh(Facets::new(&mesh), if inverted { -1.0 } else { 1.0 }),
        }
    }

    fn distance(&self, at: Point) -> f64 {
        match self {
            Self::Shape(shape) => shape.distance(at),
            Self::Mesh(facets, sign) => sign * facets.distance(at).0,
        }
    }

    /// The unit direction in which the distance grows, over lengths near `size`.
    fn outward(&self, at: Point, size: f64) -> Option<Point> {
        let length = 1e-6 * size;
        if let Self::Mesh(facets, sign) = self
            && let (distance, way) = facets.distance(at)
            && distance.abs() > length
        {
            return Some(way * (-sign / distance));
        }
        let slope = |axis, _| {
            let step = Point::ith(axis, length);
            self.distance(at + step) - self.distance(at - step)
        };
        Point::from_fn(slope).try_normalize(1e-3 * length)
    }
}

pub(super) struct Piece {
    /// None for an obstacle.
    pub link: Option<usize>,
    form: Form,
    /// It lies within `reach` of `middle`. The reach of a plane or a container is infinite.
    pub middle: Point,
    pub reach: f64,
    pub seeds: Vec<Point>,
}

impl Piece {
    pub fn new(link: Option<usize>, part: Part) -> Self {
        let bounds = part.body.bounds();
        let (reach, is_inverted, form) = (bounds.size().norm() / 2.0, part.inverted, Form::new(part));
        if is_inverted || !reach.is_finite() {
            return Self { link, form, middle: Point::zeros(), reach: f64::INFINITY, seeds: Vec::new() };
        }
        let mut piece = Self { link, form, middle: bounds.centre(), reach, seeds: Vec::new() };
        let lattice = Grid::block([0; 3], [LATTICE - 1; 3])
            .map(|node| Point::from(node.map(|n| 2.0 * n as f64 / (LATTICE - 1) as f64 - 1.0)));
        // Corners come first, where they steady the solver soonest. From afar, the nearest point is a corner
        // however the shape is turned.
        let mut lattice: Vec<_> = lattice.collect();
        lattice.sort_by(|a, b| b.norm().total_cmp(&a.norm()));
        let afar = lattice.iter().filter(|node| node.iter().all(|x| x.abs() != 0.5)).map(|node| node * 30.0);
        for node in afar.chain(lattice.iter().map(|node| node * 1.001)) {
            let seed = piece.nearest(piece.middle + node.component_mul(&bounds.size()) / 2.0);
            let is_new = |seed: &Point| piece.seeds.iter().all(|known| (known - seed).norm() > 0.01 * reach);
            let seed = seed.filter(|&seed| piece.form.distance(seed) > -1e-6 * reach).filter(is_new);
            piece.seeds.extend(seed);
        }
        piece
    }

    pub fn is_ball(&self) -> bool {
        matches!(self.form, Form::Shape(Shape::Sphere { .. }))
    }

    /// The point itself if it is inside, and otherwise one of the surface near it.
    pub fn nearest(&self, mut point: Point) -> Option<Point> {
        for _ in 0..30 {
            let distance = self.form.distance(point);
            if distance <= 1e-9 * self.reach {
                return Some(point);
            }
            point -= self.form.outward(point, self.reach)? * distance;
        }
        None
    }

    pub fn frame(&self, frames: &[Frame]) -> Frame {
        self.link.map_or_else(Frame::default, |link| frames[link])
    }

    /// No point of it moves faster.
    pub fn top_speed(&self, frames: &[Frame]) -> f64 {
        let frame = self.frame(frames);
        let arm = (frame.to_world(self.middle) - frame.centre).norm() + self.reach;
        linear(&frame.twist).norm() + if arm.is_finite() { angular(&frame.twist).norm() * arm } else { 0.0 }
    }
}

/// Two pieces, seen from the first.
pub(super) struct Meeting<'a> {
    pub own: &'a Piece,
    pub other: &'a Piece,
    /// From the first's frame to the second's.
    pub across: Pose,
    pub size: f64,
}

impl Meeting<'_> {
    fn in_other(&self, point: Point) -> Point {
        placed(&self.across, point)
    }

    pub fn gap(&self, point: Point) -> f64 {
        self.other.form.distance(self.in_other(point))
    }

    /// Away from the other piece.
    fn normal(&self, point: Point) -> Option<Point> {
        self.other.form.outward(self.in_other(point), self.size).map(|n| self.across.rotation.inverse() * n)
    }

    pub fn is_within(&self, margin: f64) -> bool {
        self.own.reach.is_infinite() || self.gap(self.own.middle) - self.own.reach <= margin
    }

    /// Projected descent of the gap over the piece.
    fn slide(&self, mut point: Point) -> Point {
        let (mut gap, mut step) = (self.gap(point), self.own.reach);
        for _ in 0..24 {
            let tried = self.normal(point).and_then(|normal| self.own.nearest(point - normal * step));
            match tried.map(|tried| (tried, self.gap(tried))) {
                Some((_, new)) if (gap - new).abs() < 1e-9 * self.size => break,
                Some(lower) if lower.1 < gap => (point, gap) = lower,
                _ => step /= 2.0,
            }
        }
        point
    }

    /// The points at which the gap is least, locally. Several, far apart, hold up a line or a face.
    pub fn closest(&self) -> Vec<Point> {
        if let Form::Shape(Shape::Sphere { center, radius }) = self.own.form {
            return vec![self.normal(center).map_or(center, |normal| center - normal * radius)];
        }
        let mut seeds: Vec<_> = self.own.seeds.iter().map(|&seed| (self.gap(seed), seed)).collect();
        seeds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let Some(&(least, first)) = seeds.first() else { return Vec::new() };
        seeds.retain(|seed| seed.0 < least + 0.1 * self.own.reach);
        let mut chosen = vec![first];
        while chosen.len() < MOST_SLID.min(seeds.len()) {
            let apart =
                |seed: &Point| chosen.iter().map(|known| (known - seed).norm()).fold(f64::MAX, f64::min);
            let farthest = seeds.iter().map(|seed| seed.1).max_by(|a, b| apart(a).total_cmp(&apart(b)));
            chosen.extend(farthest);
        }
        chosen.into_iter().map(|seed| self.slide(seed)).collect()
    }

    /// The normal at a point that faces the other piece. A point of a floor, just ahead of a box that
    /// slides over it, is near the box and must not stop it.
    pub fn facing(&self, point: Point) -> Option<Point> {
        let (step, form) = (1e-3 * self.size, &self.own.form);
        let faces = |normal: &Point| form.distance(point - normal * step) - form.distance(point) > 0.8 * step;
        self.normal(point).filter(faces)
    }
}
