//! A soup of triangles made into closed surfaces that face outward.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::sync::Arc;

use super::shells::{self, Face};
use super::{Bounds, Flaw, Point, Triangle};

/// Corners this close, relative to the largest coordinate, are one: STL files hold about seven digits.
const WELD: f64 = 1e-6;

/// Closed shells, which may touch or overlap. Corners run anticlockwise as seen from outside the solid.
#[derive(Debug, Clone)]
pub struct Mesh(Arc<[Triangle]>);

impl Mesh {
    pub fn new(triangles: &[Triangle]) -> Result<Self, Flaw> {
        let tolerance = WELD * triangles.iter().flatten().map(Point::amax).fold(0.0, f64::max);
        let (vertices, faces) = weld(triangles, tolerance);
        let mut shells: Vec<_> =
            shells::close(&vertices, faces, tolerance)?.into_iter().map(Shell::new).collect();
        // A sheet with a triangle for each side is closed, and would vanish without a word.
        let is_sheet = |shell: &&Shell| shell.volume.abs() <= tolerance * shell.area / 2.0;
        let total_area: f64 = shells.iter().map(|shell| shell.area).sum();
        if let Some(sheet) = shells.iter().filter(is_sheet).find(|sheet| sheet.area > 1e-4 * total_area) {
            return Err(Flaw(format!("the surface from {} has no thickness; make it a solid", sheet.bounds)));
        }
        shells.retain(|shell| !is_sheet(&shell));
        if shells.is_empty() {
            return Err(Flaw("the mesh encloses no volume".into()));
        }
        Ok(Self(face_outward(shells).into()))
    }

    pub fn triangles(&self) -> &[Triangle] {
        &self.0
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::around(self.0.iter().flatten())
    }

    /// That of a plate with the same area and volume.
    pub fn thickness(&self) -> f64 {
        let (area, volume) = area_and_volume(&self.0, self.bounds().min);
        2.0 * volume / area
    }

    /// `map` must not mirror.
    pub fn mapped(&self, map: impl Fn(Point) -> Point) -> Self {
        Self(self.0.iter().map(|corners| corners.map(&map)).collect())
    }
}

/// Of closed shells. The volume is a sum of pyramids, which loses fewest digits with their `apex` nearby.
fn area_and_volume(triangles: &[Triangle], apex: Point) -> (f64, f64) {
    triangles.iter().fold((0.0, 0.0), |(area, volume), [a, b, c]| {
        let normal = (b - a).cross(&(c - a));
        (area + normal.norm() / 2.0, volume + normal.dot(&(a - apex)) / 6.0)
    })
}

/// The distinct corners, and the triangles that still have three of them.
fn weld(triangles: &[Triangle], tolerance: f64) -> (Vec<Point>, Vec<Face>) {
    let mut corners = triangles.as_flattened().to_vec();
    // Snapping each axis on its own needs no search, and makes nearly flat faces flat.
    for axis in 0..3 {
        let mut order: Vec<_> = corners.iter().map(|corner| corner[axis]).zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut first, mut previous) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
        for (coordinate, index) in order {
            if coordinate - previous > tolerance || coordinate - first > 8.0 * tolerance {
                first = coordinate;
            }
            (corners[index][axis], previous) = (first, coordinate);
        }
    }
    let (mut vertices, mut known) = (Vec::new(), HashMap::new());
    let mut number = |corner: Point| {
        *known.entry(corner.map(f64::to_bits)).or_insert_with(|| {
            vertices.push(corner);
            vertices.len() - 1
        })
    };
    let faces = corners.as_chunks().0.iter().map(|corners: &Triangle| corners.map(&mut number));
    let faces = faces.filter(|[a, b, c]| a != b && b != c && c != a).collect();
    (vertices, faces)
}

struct Shell {
    triangles: Vec<Triangle>,
    bounds: Bounds,
    area: f64,
    /// Negative if it faces inward.
    volume: f64,
}

impl Shell {
    fn new(triangles: Vec<Triangle>) -> Self {
        let bounds = Bounds::around(triangles.iter().flatten());
        let (area, volume) = area_and_volume(&triangles, bounds.min);
        Self { triangles, bounds, area, volume }
    }

    /// By the solid angle that it fills as seen from `point`.
    fn surrounds(&self, point: &Point) -> bool {
        let half_angle = |corners: &Triangle| {
            let [a, b, c] = corners.map(|corner| (corner - point).normalize());
            a.dot(&b.cross(&c)).atan2(1.0 + a.dot(&b) + b.dot(&c) + c.dot(&a))
        };
        (self.triangles.iter().map(half_angle).sum::<f64>() / TAU).abs() > 0.9
    }

    /// Judged by the inner shell's outermost corners.
    fn encloses(&self, inner: &Self) -> bool {
        let Bounds { min, max } = inner.bounds;
        let corner_at =
            |axis: usize, end: Point| inner.triangles.iter().flatten().find(|c| c[axis] == end[axis]);
        let outermost = (0..3).flat_map(|axis| [corner_at(axis, min), corner_at(axis, max)]);
        self.bounds.min < min && max < self.bounds.max && outermost.flatten().all(|c| self.surrounds(c))
    }
}

/// A shell is a cavity if it lies inside a solid one and faces the other way. Any other is solid.
fn face_outward(mut shells: Vec<Shell>) -> Vec<Triangle> {
    shells.sort_by(|a, b| b.volume.abs().total_cmp(&a.volume.abs()));
    let faces_in = |shell: &Shell| shell.volume < 0.0;
    let are_alike = shells.iter().all(|shell| faces_in(shell) == faces_in(&shells[0]));
    let (mut is_cavity, mut triangles) = (Vec::<bool>::new(), Vec::new());
    for (index, shell) in shells.iter().enumerate() {
        let parent =
            if are_alike { None } else { shells[..index].iter().rposition(|outer| outer.encloses(shell)) };
        is_cavity.push(parent.is_some_and(|n| !is_cavity[n] && faces_in(&shells[n]) != faces_in(shell)));
        let is_right = faces_in(shell) == is_cavity[index];
        triangles
            .extend(shell.triangles.iter().map(|&[a, b, c]| if is_right { [a, b, c] } else { [a, c, b] }));
    }
    triangles
}
