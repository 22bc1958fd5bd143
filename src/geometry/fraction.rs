//! The share of each cell's volume that a body fills.
//!
//! The length of solid is exact along z, and is integrated over x and y by Gauss's rule. The rule's pieces
//! end wherever the integrand jumps, so boxes come out exactly, and every fraction moves with the surface.

use rayon::prelude::*;

use super::section::Step;
use super::{Body, Grid};

/// Pieces to a cell before any step cuts them. Each has two Gauss points.
const PIECES: usize = 3;
/// The most steps followed within one cell, which bounds the cost of a rough surface.
const MOST_STEPS: usize = 16;

/// A Gauss point.
pub(super) struct Station {
    cell: usize,
    pub at: f64,
    /// The share of the cell's width that it stands for.
    pub share: f64,
}

/// The Gauss points of a row of `cells` cells that begins at `start`.
pub(super) fn stations(mut steps: Vec<Step>, start: f64, cells: usize, cell_size: f64) -> Vec<Station> {
    steps.iter_mut().for_each(|step| step.at = (step.at - start) / cell_size);
    steps.retain(|step| 0.0 < step.at && step.at < cells as f64);
    steps.sort_unstable_by(|a, b| a.at.total_cmp(&b.at));
    steps.dedup_by(|next, kept| {
        let is_same = next.at - kept.at < 1e-13;
        kept.weight += if is_same { next.weight } else { 0.0 };
        is_same
    });
    let mut cuts: Vec<_> = (0..=cells * PIECES).map(|cut| cut as f64 / PIECES as f64).collect();
    for in_cell in steps.chunk_by_mut(|a, b| a.at as usize == b.at as usize) {
        in_cell.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        cuts.extend(in_cell.iter().take(MOST_STEPS).map(|step| step.at));
    }
    cuts.sort_by(f64::total_cmp);
    let points = |piece: &[f64]| {
        let (cell, middle, half) =
            (piece[0] as usize, (piece[0] + piece[1]) / 2.0, (piece[1] - piece[0]) / 2.0);
        let at = |side: f64| start + (middle + side * half / 3f64.sqrt()) * cell_size;
        [-1.0, 1.0].map(|side| Station { cell, at: at(side), share: half })
    };
    cuts.windows(2).filter(|piece| piece[1] - piece[0] > 1e-13).flat_map(points).collect()
}

impl Body {
    pub fn fractions(&self, grid: &Grid) -> Vec<f64> {
        let [_, ny, nz] = grid.shape;
        let layers: Vec<_> = (0..ny).into_par_iter().map(|j| self.layer_fractions(grid, j)).collect();
        // A face on a grid plane must leave no film in the next cell. An STL holds only seven digits.
        let film = if matches!(self, Self::Mesh(_)) { 1e-4 } else { 1e-11 };
        let mut fractions = vec![0.0; grid.cells()];
        fractions.par_chunks_mut(nz).enumerate().for_each(|(row, column)| {
            let mut fraction = 0.0;
            for (cell, change) in column.iter_mut().zip(&layers[row % ny][row / ny * (nz + 2)..]) {
                fraction += change;
                *cell =
                    if (film..1.0 - film).contains(&fraction) { fraction } else { fraction.round().abs() };
            }
        });
        fractions
    }

    /// For each column of layer `j`, the change of the fraction from one cell to the next, and two spare.
    fn layer_fractions(&self, grid: &Grid, j: usize) -> Vec<f64> {
        let (Grid { origin, cell_size, .. }, [nx, _, nz]) = (*grid, grid.shape);
        let low = origin.y + j as f64 * cell_size;
        let layer = self.layer(low, low + cell_size);
        let mut changes = vec![0.0; nx * (nz + 2)];
        let planes = if layer.is_prism() {
            vec![Station { cell: 0, at: low + cell_size / 2.0, share: 1.0 }]
        } else {
            stations(layer.steps(cell_size), low, 1, cell_size)
        };
        for plane in planes {
            let section = layer.section(plane.at);
            let lines = stations(section.steps(cell_size), origin.x, nx, cell_size);
            section.cast(&lines.iter().map(|line| line.at).collect::<Vec<_>>(), |line, spans| {
                let column = &mut changes[lines[line].cell * (nz + 2)..];
                let share = plane.share * lines[line].share;
                for (z, change) in spans.into_iter().flat_map(|[low, high]| [(low, share), (high, -share)]) {
                    let position = ((z - origin.z) / cell_size).clamp(0.0, nz as f64);
                    let (k, above) = (position as usize, position - position as usize as f64);
                    column[k] += change * (1.0 - above);
                    column[k + 1] += change * above;
                }
            });
        }
        changes
    }
}
