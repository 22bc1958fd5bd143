//! The user's cells within the grid that is solved on.
//!
//! That grid adds the lattice's inlet and outlet planes and, where the solid comes near an end, a stretch of
//! empty duct for the flow to turn or settle in.

use std::ops::Range;

use num_dual::Dual64;
use rayon::prelude::*;

use super::mixture::{fraction, idle_solid, widened};
use super::{Drive, Inputs, Occupancy};
use crate::error::Result;
use crate::lattice::field::{c_cell, c_index};
use crate::lattice::real::Scalar;
use crate::lattice::{Field, Layout};
use crate::numerics::multigrid::side_offset;

/// A cell with less solid than this does not disturb an end.
const TRACE: f64 = 0.01;

pub struct Domain {
    pub layout: Layout,
    /// The user's planes.
    pub planes: Range<usize>,
    pub has_flow: bool,
    /// Solid fraction.
    pub solid: Field<f64>,
    /// The conductivity of whatever solid a cell holds, and its derivatives by the main material's, by the
    /// idle solid around the cell, and by the cell's own solid fraction.
    pub conductivity: Field<f64>,
    /// 1 in the regions that are heated or held.
    heated: Field<u8>,
    pub throat: Throat,
}

/// The open share of the most blocked planes, which sets the lattice's speed. It is a soft minimum, so that
/// results move smoothly with the solid.
pub struct Throat {
    pub open: f64,
    /// By plane: the relative change in `open` for a unit change in one cell's solid fraction.
    pub per_solid: Vec<f64>,
}

impl Throat {
    const SHARPNESS: i32 = 12;

    /// `sum o^(1 - p) / sum o^-p` over the planes' open shares `o`.
    fn new(solid: &Field<f64>) -> Self {
        let (layout, p) = (solid.layout(), Self::SHARPNESS);
        let area = (layout.nx * layout.nz) as f64;
        let shares =
            Vec::from_iter((0..layout.ny).map(|y| 1.001 - solid.row(y, 0).iter().sum::<f64>() / area));
        let [upper, lower] = [1 - p, -p].map(|power| shares.iter().map(|open| open.powi(power)).sum::<f64>());
        let per_solid =
            |open: &f64| open.powi(-p) * (f64::from(p - 1) / upper - f64::from(p) / open / lower) / area;
        Self { open: upper / lower, per_solid: shares.iter().map(per_solid).collect() }
    }
}

impl Inputs {
    /// The solid fraction for one value of the occupancy.
    pub(super) fn fraction<S: Scalar>(&self, value: S) -> S {
        match self.solid.as_ref().map(|solid| &solid.occupancy) {
            Some(Occupancy::SignedDistance(_)) => fraction(value.times(1.0 / self.cell_size)),
            _ => value,
        }
    }
}

impl Domain {
    pub fn new(inputs: &Inputs) -> Result<Self> {
        let [nx, ny, nz] = inputs.shape;
        let chi = |index: usize| {
            inputs.solid.as_ref().map_or(0.0, |solid| inputs.fraction(solid.occupancy.values()[index]))
        };
        let has_solid =
            |y: usize| (0..nx).any(|x| (0..nz).any(|z| chi(c_index(inputs.shape, [x, y, z])) > TRACE));
        let planes: Vec<bool> = (0..ny).into_par_iter().map(has_solid).collect();

        // Each is all or nothing, so that results do not jump each time that a surface passes a plane.
        let has_flow = inputs.drive != Drive::Speed(0.0);
        let added = |clear: Option<usize>, wanted: usize| {
            if has_flow && clear.is_some_and(|clear| clear < wanted) { wanted } else { 0 }
        };
        let run_in = added(planes.iter().position(|&solid| solid), (nx.min(nz) / 4).max(3));
        let run_out = added(planes.iter().rev().position(|&solid| solid), (nx.min(nz) / 2).max(4));

        let layout = Layout { nx, ny: run_in + ny + run_out + 2, nz };
        let planes = run_in + 1..run_in + 1 + ny;
        let index = |cell| user_index(layout, &planes, cell);
        let conductivity = |cell| match (&inputs.solid, index(cell)) {
            (Some(solid), Some(index)) => {
                solid.inserts.iter().fold([solid.conductivity, 1.0], |[mixed, main], insert| {
                    let share = insert.fraction[index].clamp(0.0, 1.0);
                    [mixed + share * (insert.conductivity - mixed), main * (1.0 - share)]
                })
            }
            _ => [inputs.fluid.conductivity, 0.0],
        };
        let solid = Field::from_fn(layout, |cell| [index(cell).map_or(0.0, chi)])?;
        let (heated, unset) = (Field::zeros(layout, 1)?, Field::zeros(layout, 1)?);
        let materials = Field::from_fn(layout, conductivity)?;
        let throat = Throat::new(&solid);
        let mut domain = Self { layout, planes, has_flow, solid, conductivity: unset, heated, throat };
        for &index in inputs
            .heat_sources
            .iter()
            .flat_map(|source| &source.cells)
            .chain(inputs.held.iter().flat_map(|held| &held.cells))
        {
            let cell = domain.cell(index);
            *domain.heated.get_mut(cell, 0) = 1;
        }
        let idle =
            Field::from_fn(layout, |cell| [idle_solid(domain.solid.get(cell, 0), domain.is_heated(cell))])?;
        domain.conductivity = Field::from_fn(layout, |cell| {
            let ([material, main], idle) =
                (materials.at(cell), domain.around(cell, |next| idle.get(next, 0)));
            let values = [material, idle, domain.solid.get(cell, 0)];
            let varied = |varied: usize| {
                let [material, idle, chi] = [0, 1, 2].map(|i| Dual64::new(values[i], f64::from(i == varied)));
                widened(material, inputs.fluid.conductivity, idle, chi)
            };
            [varied(0).re, main * varied(0).eps, varied(1).eps, varied(2).eps]
        })?;
        Ok(domain)
    }

    #[inline]
    pub fn is_heated(&self, cell: [usize; 3]) -> bool {
        self.heated.get(cell, 0) != 0
    }

    /// The sum of `value` over a cell's six neighbours.
    #[inline]
    pub fn around(&self, cell: [usize; 3], value: impl Fn([usize; 3]) -> f64) -> f64 {
        (0..6).filter_map(|side| self.layout.step(cell, side_offset(side))).map(value).sum()
    }

    /// The derivative of a cell's idle solid by its solid fraction.
    pub fn idle_slope(&self, cell: [usize; 3]) -> f64 {
        idle_solid(Dual64::new(self.solid.get(cell, 0), 1.0), self.is_heated(cell)).eps
    }

    /// Where a cell lies in the user's arrays, if it does.
    #[inline]
    pub fn index(&self, cell: [usize; 3]) -> Option<usize> {
        user_index(self.layout, &self.planes, cell)
    }

    /// The cell at an index of the user's arrays.
    #[inline]
    pub fn cell(&self, index: usize) -> [usize; 3] {
        let [x, y, z] = c_cell([self.layout.nx, self.planes.len(), self.layout.nz], index);
        [x, self.planes.start + y, z]
    }

    /// `value` of each of the user's cells, in C order.
    pub fn array(&self, value: impl Fn([usize; 3]) -> f64 + Sync) -> Vec<f64> {
        (0..self.area() * self.planes.len())
            .into_par_iter()
            .with_min_len(4096)
            .map(|index| value(self.cell(index)))
            .collect()
    }

    /// Cells in a plane.
    pub fn area(&self) -> usize {
        self.layout.nx * self.layout.nz
    }

    /// The weights of plane `y` in the mean pressure on the user's inlet and on their outlet.
    ///
    /// Each lies between two planes. Where the duct was lengthened the inner plane may hold solid, so the
    /// outer one alone is read.
    pub fn end_weights(&self, y: usize) -> [f64; 2] {
        let weight = |outer: usize, inner: usize| match self.layout.interior().contains(&outer) {
            true => f64::from(y == outer),
            false => 0.5 * f64::from(y == outer || y == inner),
        };
        [weight(self.planes.start - 1, self.planes.start), weight(self.planes.end, self.planes.end - 1)]
            .map(|weight| weight / self.area() as f64)
    }
}

#[inline]
fn user_index(layout: Layout, planes: &Range<usize>, [x, y, z]: [usize; 3]) -> Option<usize> {
    planes.contains(&y).then(|| c_index([layout.nx, planes.len(), layout.nz], [x, y - planes.start, z]))
}
