//! The volume, centroid and second moments of a union of bodies.
//!
//! As for `fraction`, the integral is exact along z and by Gauss's rule across it, so boxes are exact.

use nalgebra::Matrix3;

use super::fraction::stations;
use super::{Body, Bounds, Point, spans};

/// Along x and y. Each holds six Gauss points or more.
const CELLS: usize = 32;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Moments {
    pub volume: f64,
    pub centroid: Point,
    /// The inertia tensor about the centroid, at a density of one.
    pub inertia: Matrix3<f64>,
}

impl Moments {
    /// None if the union is empty or has no end.
    pub fn of(bodies: &[&Body]) -> Option<Self> {
        let bounds = bodies.iter().map(|body| body.bounds()).fold(Bounds::NOWHERE, Bounds::join);
        let (cell, middle) = (bounds.size() / CELLS as f64, bounds.centre());
        if !cell.iter().all(|&size| size > 0.0 && size.is_finite()) {
            return None;
        }
        let (mut volume, mut first, mut second) = (0.0, Point::zeros(), Matrix3::zeros());
        for j in 0..CELLS {
            let low = bounds.min.y + j as f64 * cell.y;
            let layers: Vec<_> = bodies.iter().map(|body| body.layer(low, low + cell.y)).collect();
            for plane in
                stations(layers.iter().flat_map(|layer| layer.steps(cell.y)).collect(), low, 1, cell.y)
            {
                let sections: Vec<_> = layers.iter().map(|layer| layer.section(plane.at)).collect();
                let steps = sections.iter().flat_map(|section| section.steps(cell.x)).collect();
                let lines = stations(steps, bounds.min.x, CELLS, cell.x);
                let xs: Vec<_> = lines.iter().map(|line| line.at).collect();
                let mut inside = vec![spans::Spans::new(); xs.len()];
                sections
                    .iter()
                    .for_each(|section| section.cast(&xs, |line, spans| inside[line].extend(spans)));
                for (line, inside) in lines.iter().zip(inside) {
                    for [low, high] in spans::union(inside, 0.0) {
                        let at = Point::new(line.at, plane.at, (low + high) / 2.0) - middle;
                        let part = line.share * cell.x * plane.share * cell.y * (high - low);
                        volume += part;
                        first += at * part;
                        second += at * at.transpose() * part;
                        second.m33 += part * (high - low).powi(2) / 12.0;
                    }
                }
            }
        }
        // Round-off must not tip a symmetric body.
        let offset = (first / volume).zip_map(&cell, |x, cell| if x.abs() < 1e-7 * cell { 0.0 } else { x });
        second -= offset * offset.transpose() * volume;
        let inertia = Matrix3::from_diagonal_element(second.trace()) - second;
        (volume > 0.0).then_some(Self { volume, centroid: middle + offset, inertia })
    }
}
