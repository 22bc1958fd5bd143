//! How the bodies' twists answer impulses.

use nalgebra::{DMatrix, DVector, Matrix6};

use super::setup::Units;
use crate::rigid::Spatial;

/// In the water's units, as one dense block for each group of solids that move each other.
#[derive(Debug, Clone, Default)]
pub struct Mobility(Vec<(Vec<usize>, DMatrix<f64>)>);

impl Mobility {
    pub fn new(given: &DMatrix<f64>, units: Units) -> Self {
        let moves =
            |a: usize, b: usize| given.fixed_view::<6, 6>(6 * a, 6 * b).iter().any(|&entry| entry != 0.0);
        let mut left: Vec<_> = (0..given.nrows() / 6).rev().filter(|&body| moves(body, body)).collect();
        let (mut groups, twist, impulse) = (Vec::new(), units.twist(), units.impulse());
        while let Some(first) = left.pop() {
            let (mut bodies, mut searched) = (vec![first], 0);
            while let Some(&body) = bodies.get(searched) {
                bodies.extend(left.extract_if(.., |&mut other| moves(body, other)));
                searched += 1;
            }
            let whole = |index: usize| 6 * bodies[index / 6] + index % 6;
            let entry = |i, j| {
                (given[(whole(i), whole(j))] + given[(whole(j), whole(i))]) / 2.0 * impulse[j % 6]
                    / twist[i % 6]
            };
            let block = DMatrix::from_fn(6 * bodies.len(), 6 * bodies.len(), entry);
            groups.push((bodies.iter().map(|body| body + 1).collect(), block));
        }
        Self(groups)
    }

    pub fn moves(&self, solid: usize) -> bool {
        self.0.iter().any(|(bodies, _)| bodies.contains(&solid))
    }

    /// The change in each body's twist.
    pub fn times(&self, impulses: &[Spatial]) -> Vec<Spatial> {
        let mut twists = vec![Spatial::zeros(); impulses.len()];
        for (bodies, block) in &self.0 {
            let change =
                block * DVector::from_fn(block.nrows(), |index, _| impulses[bodies[index / 6]][index % 6]);
            bodies
                .iter()
                .enumerate()
                .for_each(|(n, &body)| twists[body] = change.fixed_rows::<6>(6 * n).into());
        }
        twists
    }

    /// `(1 + K G)^-1 K`: the mobility when each body also takes the impulse `-G` times its change of twist.
    pub fn damped(&self, damping: &[Matrix6<f64>]) -> Self {
        let damp = |(bodies, block): &(Vec<usize>, DMatrix<f64>)| {
            let mut system = DMatrix::identity(block.nrows(), block.nrows());
            for (n, &body) in bodies.iter().enumerate() {
                let mut columns = system.fixed_columns_mut::<6>(6 * n);
                columns += block.fixed_columns::<6>(6 * n) * damping[body];
            }
            (bodies.clone(), system.lu().solve(block).unwrap_or_else(|| block * f64::NAN))
        };
        Self(self.0.iter().map(damp).collect())
    }
}

/// `a + factor b`, body by body.
pub fn plus(a: &[Spatial], factor: f64, b: &[Spatial]) -> Vec<Spatial> {
    a.iter().zip(b).map(|(a, b)| a + b * factor).collect()
}

pub fn dot(a: &[Spatial], b: &[Spatial]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a.dot(b)).sum()
}
