//! The exact distance to a mesh, from a tree of boxes around its triangles.

use std::ops::Range;

use super::section::Layer;
use super::{Bounds, Mesh, Point, Triangle};

const LEAF_TRIANGLES: usize = 4;

pub struct Facets {
    /// In the order of the tree's leaves.
    triangles: Vec<Triangle>,
    root: Node,
}

struct Node {
    bounds: Bounds,
    triangles: Range<usize>,
    halves: Option<Box<[Node; 2]>>,
}

impl Node {
    /// Sorts the triangles of `range` into halves, across the way that they spread most.
    fn new(all: &mut [Triangle], range: Range<usize>) -> Self {
        let own = &mut all[range.clone()];
        let bounds = Bounds::around(own.as_flattened());
        if own.len() <= LEAF_TRIANGLES {
            return Self { bounds, triangles: range, halves: None };
        }
        let middle = |[a, b, c]: &Triangle| a + b + c;
        let spread =
            own.iter().fold(Bounds::NOWHERE, |sum, corners| sum.join(Bounds::around([&middle(corners)])));
        let (axis, half) = (spread.size().imax(), own.len() / 2);
        own.select_nth_unstable_by(half, |a, b| middle(a)[axis].total_cmp(&middle(b)[axis]));
        let halves = [range.start..range.start + half, range.start + half..range.end];
        Self { bounds, triangles: range, halves: Some(Box::new(halves.map(|half| Self::new(all, half)))) }
    }

    fn squared_distance(&self, point: Point) -> f64 {
        (point.sup(&self.bounds.min).inf(&self.bounds.max) - point).norm_squared()
    }
}

impl Facets {
    pub fn new(mesh: &Mesh) -> Self {
        let mut triangles = mesh.triangles().to_vec();
        Self { root: Node::new(&mut triangles, 0..mesh.triangles().len()), triangles }
    }

    /// The distance, which is negative inside, and the way to the nearest triangle. Where shells overlap, that
    /// may be a seam, so a depth may be understated.
    pub fn distance(&self, point: Point) -> (f64, Point) {
        let mut way = Point::repeat(f64::INFINITY);
        self.shorten(&self.root, point, &mut way);
        (if self.contains(point) { -way.norm() } else { way.norm() }, way)
    }

    fn shorten(&self, node: &Node, point: Point, way: &mut Point) {
        let Some(halves) = &node.halves else {
            let ways = self.triangles[node.triangles.clone()].iter().map(|corners| way_to(corners, point));
            *way = ways.fold(*way, shorter);
            return;
        };
        let distances = halves.each_ref().map(|half| half.squared_distance(point));
        for half in if distances[0] <= distances[1] { [0, 1] } else { [1, 0] } {
            if distances[half] < way.norm_squared() {
                self.shorten(&halves[half], point, way);
            }
        }
    }

    fn contains(&self, point: Point) -> bool {
        let Bounds { min, max } = self.root.bounds;
        if !self.root.bounds.contains(point) {
            return false;
        }
        // The margin is for round-off in where a section cuts an edge.
        let line = Bounds::around(&[min, max].map(|end| Point::new(point.x, point.y, end.z)))
            .grown(1e-12 * min.amax().max(max.amax()));
        let (mut met, mut is_inside) = (Vec::new(), false);
        self.gather(&self.root, line, &mut met);
        Layer::Triangles(met).section(point.y).cast(&[point.x], |_, spans| {
            is_inside = spans.iter().any(|&[low, high]| (low..high).contains(&point.z));
        });
        is_inside
    }

    fn gather<'a>(&'a self, node: &Node, within: Bounds, met: &mut Vec<&'a Triangle>) {
        match &node.halves {
            _ if !node.bounds.meets(within) => {}
            Some(halves) => halves.iter().for_each(|half| self.gather(half, within, met)),
            None => met.extend(&self.triangles[node.triangles.clone()]),
        }
    }
}

/// An edge of no length gives NaN, which loses.
fn shorter(known: Point, other: Point) -> Point {
    if other.norm_squared() < known.norm_squared() { other } else { known }
}

/// From a point to the nearest one of a triangle.
pub(super) fn way_to(&[a, b, c]: &Triangle, point: Point) -> Point {
    let (normal, edges) = ((b - a).cross(&(c - a)), [(a, b), (b, c), (c, a)]);
    if edges.iter().all(|(from, to)| (to - from).cross(&(point - from)).dot(&normal) > 0.0) {
        return normal * ((a - point).dot(&normal) / normal.norm_squared());
    }
    let to_edge = |(from, to): (Point, Point)| {
        let share = ((point - from).dot(&(to - from)) / (to - from).norm_squared()).clamp(0.0, 1.0);
        from.lerp(&to, share) - point
    };
    edges.map(to_edge).into_iter().fold(Point::repeat(f64::INFINITY), shorter)
}
