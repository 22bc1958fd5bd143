//! Signed distances at cell centres, and the profiles that turn them into a solid fraction.
//!
//! Where solids touch or overlap, their own surfaces run through the inside of the whole, and the distance
//! to those would draw seams. So the distance is taken to points where lines leave the whole body.

use std::ops::Range;

use rayon::prelude::*;

use super::{Body, Grid, Point, Turn, spans};

/// Lines across a cell, each way. It is odd, so that one passes through the centre.
const LINES: usize = 5;
/// In cells: how much farther the nearest of those points can be than the surface.
const COARSENESS: f64 = 0.2;

impl Body {
    /// Negative inside. Exact for a primitive and outside a union; otherwise within 0.2 cells.
    pub fn signed_distances(&self, grid: &Grid) -> Vec<f64> {
        let centre = |index: usize| grid.centre(grid.cell(index));
        let formula = if let Self::Shape(shape) = self { Some(shape) } else { None };
        let mut primitives = 0;
        formula.inspect(|shape| shape.primitives(&mut |_, _| primitives += 1));
        if let (Some(shape), 1) = (formula, primitives) {
            return (0..grid.cells()).into_par_iter().map(|index| shape.distance(centre(index))).collect();
        }

        let mut surface = Surface::new(grid);
        (0..3).for_each(|axis| surface.trace(self, axis));
        surface.spread();
        let distance = |index: usize| {
            let found = surface.nearest[index].squared.sqrt().min(grid.bounds().size().norm());
            let sign = if surface.is_inside[index] { -1.0 } else { 1.0 };
            let bound = formula.map(|shape| shape.distance(centre(index)));
            bound.filter(|bound| bound.abs() >= found - COARSENESS * grid.cell_size).unwrap_or(sign * found)
        };
        (0..grid.cells()).into_par_iter().map(distance).collect()
    }
}

/// The way from a cell's centre to a point of the surface, and its squared length.
#[derive(Clone, Copy)]
struct Way {
    offset: Point,
    squared: f64,
}

impl Way {
    #[inline(always)]
    fn shorten(&mut self, offset: Point) {
        let squared = offset.norm_squared();
        if squared < self.squared {
            *self = Self { offset, squared };
        }
    }
}

/// What the lines through one layer of cells meet.
#[derive(Default)]
struct Crossings {
    /// Where they enter or leave the solid.
    ends: Vec<Point>,
    /// Runs of cells whose centres are inside.
    inside: Vec<Range<usize>>,
}

/// Follows lines along z through layer `j`.
fn crossings(body: &Body, grid: &Grid, j: usize) -> Crossings {
    let (Grid { origin, cell_size, shape: [nx, _, nz] }, mut found) = (*grid, Crossings::default());
    let at = |start: f64, line: usize| start + (line as f64 + 0.5) / LINES as f64 * cell_size;
    let xs: Vec<_> = (0..nx * LINES).map(|line| at(origin.x, line)).collect();
    let layer = body.layer(at(origin.y, j * LINES), at(origin.y, (j + 1) * LINES));
    for plane in j * LINES..(j + 1) * LINES {
        let y = at(origin.y, plane);
        layer.section(y).cast(&xs, |line, spans| {
            let seam = 1e-4 * cell_size;
            for [low, high] in spans::union(spans, seam).into_iter().filter(|s| s[1] - s[0] > seam) {
                let ends = [low, high].into_iter().filter(|z| z.is_finite());
                found.ends.extend(ends.map(|z| Point::new(xs[line], y, z)));
                if line % LINES == LINES / 2 && plane % LINES == LINES / 2 {
                    let first = |z: f64| (((z - origin.z) / cell_size + 0.5) as usize).min(nz);
                    let column = grid.index([line / LINES, j, 0]);
                    found.inside.push(column + first(low)..column + first(high));
                }
            }
        });
    }
    found
}

/// For each cell, the nearest point of the surface found so far.
struct Surface<'a> {
    grid: &'a Grid,
    nearest: Vec<Way>,
    is_inside: Vec<bool>,
}

impl<'a> Surface<'a> {
    fn new(grid: &'a Grid) -> Self {
        let none = Way { offset: Point::repeat(f64::INFINITY), squared: f64::INFINITY };
        Self { grid, nearest: vec![none; grid.cells()], is_inside: vec![false; grid.cells()] }
    }

    /// Offers a point to the cells around it.
    fn offer(&mut self, point: Point) {
        let (grid, cell) = (self.grid, self.grid.nearest(point));
        let [xs, ys, zs] =
            [0, 1, 2].map(|axis| cell[axis].saturating_sub(1)..grid.shape[axis].min(cell[axis] + 2));
        for i in xs {
            for j in ys.clone() {
                let (first, mut offset) =
                    (grid.index([i, j, zs.start]), point - grid.centre([i, j, zs.start]));
                for way in &mut self.nearest[first..][..zs.len()] {
                    way.shorten(offset);
                    offset.z -= grid.cell_size;
                }
            }
        }
    }

    /// Follows lines along `axis`, a few layers at a time.
    fn trace(&mut self, body: &Body, axis: usize) {
        let turn = Turn::onto_z(axis);
        let (body, turned) = (body.turned(turn), self.grid.turned(turn));
        for layers in Vec::from_iter(0..turned.shape[1]).chunks(4 * rayon::current_num_threads()) {
            for found in layers.par_iter().map(|&j| crossings(&body, &turned, j)).collect::<Vec<_>>() {
                found.ends.into_iter().for_each(|end| self.offer(turn.undo(end)));
                found.inside.into_iter().filter(|_| axis == 2).for_each(|run| self.is_inside[run].fill(true));
            }
        }
    }

    /// Passes each cell's point on to its neighbours, up and down every axis.
    fn spread(&mut self) {
        for axis in [0, 1, 2, 0, 1, 2] {
            let stride = self.grid.index(std::array::from_fn(|other| usize::from(other == axis)));
            let step = Point::ith(axis, self.grid.cell_size);
            self.nearest.par_chunks_mut(stride * self.grid.shape[axis]).for_each(|ways| {
                for index in stride..ways.len() {
                    let offset = ways[index - stride].offset - step;
                    ways[index].shorten(offset);
                }
                for index in (stride..ways.len()).rev() {
                    let offset = ways[index].offset + step;
                    ways[index - stride].shorten(offset);
                }
            });
        }
    }
}

/// How the solid fraction falls from 1 to 0 across the surface.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Profile {
    /// Twice differentiable, and exactly 0 or 1 beyond the half-width.
    Smootherstep,
    /// Once differentiable.
    Smoothstep,
    /// Never quite 0, so its tails drag on the open flow.
    Sigmoid,
}

impl Profile {
    pub fn fraction(self, distance: f64, half_width: f64) -> f64 {
        let t = (0.5 - distance / (2.0 * half_width)).clamp(0.0, 1.0);
        match self {
            Self::Smootherstep => t * t * t * (t * (6.0 * t - 15.0) + 10.0),
            Self::Smoothstep => t * t * (3.0 - 2.0 * t),
            Self::Sigmoid => 1.0 / (1.0 + (distance / half_width).exp()),
        }
    }
}
