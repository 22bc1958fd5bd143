//! Axis-aligned boxes, uniform grids, and quarter turns.

use std::fmt;
use std::ops::Range;

use super::{Point, Pose, shown};

/// An axis-aligned box, which may be infinite or empty.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bounds {
    pub min: Point,
    pub max: Point,
}

const FAR: f64 = f64::INFINITY;

impl Bounds {
    pub const EVERYWHERE: Self = Self { min: Point::new(-FAR, -FAR, -FAR), max: Point::new(FAR, FAR, FAR) };
    pub const NOWHERE: Self = Self { min: Self::EVERYWHERE.max, max: Self::EVERYWHERE.min };

    pub fn around<'a>(points: impl IntoIterator<Item = &'a Point>) -> Self {
        points.into_iter().fold(Self::NOWHERE, |bounds, &point| bounds.join(Self { min: point, max: point }))
    }

    /// Everything between two planes across `axis`.
    pub fn slab(axis: usize, low: f64, high: f64) -> Self {
        let mut slab = Self::EVERYWHERE;
        (slab.min[axis], slab.max[axis]) = (low, high);
        slab
    }

    pub fn join(self, other: Self) -> Self {
        Self { min: self.min.inf(&other.min), max: self.max.sup(&other.max) }
    }

    pub fn overlap(self, other: Self) -> Self {
        Self { min: self.min.sup(&other.min), max: self.max.inf(&other.max) }
    }

    pub fn meets(self, other: Self) -> bool {
        let overlap = self.overlap(other);
        overlap.min <= overlap.max
    }

    pub fn holds(self, other: Self) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub fn contains(self, point: Point) -> bool {
        self.min <= point && point <= self.max
    }

    pub fn grown(self, margin: f64) -> Self {
        Self { min: self.min.add_scalar(-margin), max: self.max.add_scalar(margin) }
    }

    pub fn size(self) -> Point {
        self.max - self.min
    }

    pub fn centre(self) -> Point {
        (self.min + self.max) / 2.0
    }

    /// The box around this one when it is turned and shifted.
    pub fn placed(self, pose: &Pose) -> Self {
        let (axes, shift) = (pose.rotation.to_rotation_matrix(), pose.translation.vector);
        let mut placed = Self { min: shift, max: shift };
        for (to, from) in (0..9).map(|n| (n / 3, n % 3)).filter(|&entry| axes[entry].abs() > 1e-14) {
            let [a, b] = [self.min, self.max].map(|corner| axes[(to, from)] * corner[from]);
            placed.min[to] += a.min(b);
            placed.max[to] += a.max(b);
        }
        if self.min <= self.max { placed } else { Self::NOWHERE }
    }

    pub fn turned(self, turn: Turn) -> Self {
        Self::around(&[turn.apply(self.min), turn.apply(self.max)])
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} to {}", shown(self.min), shown(self.max))
    }
}

/// Cubic cells. Values on them are stored in C order, `[nx, ny, nz]`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grid {
    /// The lowest corner of the first cell.
    pub origin: Point,
    pub cell_size: f64,
    pub shape: [usize; 3],
}

impl Grid {
    /// The whole number of cells along each axis that comes nearest to filling `bounds`.
    pub fn filling(bounds: Bounds, cell_size: f64) -> Self {
        let shape = bounds.size().map(|length| ((length / cell_size).round() as usize).max(1)).into();
        Self { origin: bounds.min, cell_size, shape }
    }

    pub fn cells(&self) -> usize {
        self.shape.iter().fold(1, |cells, &length| cells.saturating_mul(length))
    }

    pub fn bounds(&self) -> Bounds {
        Bounds { min: self.origin, max: self.at(self.shape.map(|length| length as f64).into()) }
    }

    pub fn index(&self, [i, j, k]: [usize; 3]) -> usize {
        (i * self.shape[1] + j) * self.shape[2] + k
    }

    pub fn cell(&self, index: usize) -> [usize; 3] {
        let [_, ny, nz] = self.shape;
        [index / (ny * nz), index / nz % ny, index % nz]
    }

    /// The point at a position that is counted in cells from the origin.
    pub fn at(&self, position: Point) -> Point {
        self.origin + position * self.cell_size
    }

    pub fn centre(&self, cell: [usize; 3]) -> Point {
        self.at(cell.map(|index| index as f64 + 0.5).into())
    }

    /// The cell that holds `point`, or else the nearest.
    pub fn nearest(&self, point: Point) -> [usize; 3] {
        let position = (point - self.origin) / self.cell_size;
        std::array::from_fn(|axis| (position[axis] as usize).min(self.shape[axis] - 1))
    }

    /// The cells from `low` to `high`, both included, in storage order.
    pub fn block(low: [usize; 3], high: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
        let along = move |axis: usize| -> Range<usize> { low[axis]..high[axis] + 1 };
        along(0).flat_map(move |i| along(1).flat_map(move |j| along(2).map(move |k| [i, j, k])))
    }

    /// The cells at most `reach` steps from `cell` along every axis.
    pub fn around(&self, cell: [usize; 3], reach: usize) -> impl Iterator<Item = [usize; 3]> {
        let high = std::array::from_fn(|axis| (cell[axis] + reach).min(self.shape[axis] - 1));
        Self::block(cell.map(|index| index.saturating_sub(reach)), high)
    }

    pub fn turned(&self, turn: Turn) -> Self {
        Self::filling(self.bounds().turned(turn), self.cell_size)
    }

    /// The mean of `values` over each cell of another grid.
    pub fn averaged(&self, values: &[f64], onto: &Grid) -> Vec<f64> {
        let mean = |index: usize| {
            let centre = onto.centre(onto.cell(index));
            let target = Bounds::around([&centre]).grown(onto.cell_size / 2.0);
            let (mut sum, mut volume) = (0.0, 0.0);
            for cell in Self::block(self.nearest(target.min), self.nearest(target.max)) {
                let source = Bounds::around([&self.centre(cell)]).grown(self.cell_size / 2.0);
                let shared = source.overlap(target).size().map(|length| length.max(0.0)).product();
                sum += shared * values[self.index(cell)];
                volume += shared;
            }
            sum / volume
        };
        (0..onto.cells()).map(mean).collect()
    }
}

/// A rotation that maps axes onto axes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Turn {
    /// The old axis that each new one follows.
    axes: [usize; 3],
    signs: [f64; 3],
}

impl Turn {
    pub const NONE: Self = Self::onto_z(2);

    /// Takes `axis` onto z, and keeps every direction positive.
    pub const fn onto_z(axis: usize) -> Self {
        Self { axes: [(axis + 1) % 3, (axis + 2) % 3, axis], signs: [1.0; 3] }
    }

    /// Takes `sign` times `axis` onto +y, and keeps z up; if `axis` is z, then y becomes up.
    pub fn onto_y(axis: usize, sign: f64) -> Self {
        match axis {
            0 => Self { axes: [1, 0, 2], signs: [-sign, sign, 1.0] },
            1 => Self { axes: [0, 1, 2], signs: [sign, sign, 1.0] },
            _ => Self { axes: [0, 2, 1], signs: [-sign, sign, 1.0] },
        }
    }

    pub fn apply(self, point: Point) -> Point {
        Point::from_fn(|axis, _| self.signs[axis] * point[self.axes[axis]])
    }

    pub fn undo(self, point: Point) -> Point {
        let mut original = point;
        (0..3).for_each(|axis| original[self.axes[axis]] = self.signs[axis] * point[axis]);
        original
    }
}
