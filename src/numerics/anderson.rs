//! Anderson mixing: the next iterate is the combination of past results whose update would be smallest.
//! On a linear problem this is GMRES, with a sliding window in place of restarts.

use std::collections::VecDeque;

use nalgebra::{DMatrix, DVector};

use crate::backend::{Operator, Vector};
use crate::error::Result;

/// The inner products are summed in f32, so directions closer than this cannot be told apart.
const RIDGE: f64 = 1e-6;

/// A result `G(x)` and its update `G(x) - x`, or the difference of two such pairs.
#[derive(Clone, Copy)]
pub struct Pair {
    pub result: Vector,
    pub update: Vector,
}

pub struct Anderson {
    depth: usize,
    previous: Option<Pair>,
    /// Oldest first.
    differences: VecDeque<Pair>,
    /// Row i holds the products of update difference i with those up to it, by component.
    products: VecDeque<VecDeque<[f64; 4]>>,
}

impl Anderson {
    pub fn new(depth: usize) -> Self {
        Self { depth, previous: None, differences: VecDeque::new(), products: VecDeque::new() }
    }

    /// Takes the newest pair and returns the next iterate, with a vector to hold its update.
    /// `weights` weigh the components of an update against each other.
    pub fn mix(&mut self, operator: &mut dyn Operator, newest: Pair, weights: [f64; 4]) -> Result<Pair> {
        let mut pairs = Vec::new();
        if let Some(previous) = self.previous.replace(newest) {
            operator.combine(previous.result, -1.0, &[(1.0, newest.result)])?;
            operator.combine(previous.update, -1.0, &[(1.0, newest.update)])?;
            self.differences.push_back(previous);
            pairs.extend(self.differences.iter().map(|past| (past.update, previous.update)));
        }
        let new_products = pairs.len();
        pairs.extend(self.differences.iter().map(|past| (past.update, newest.update)));
        let dots = operator.dots(&pairs)?;
        if new_products > 0 {
            self.products.push_back(dots[..new_products].iter().copied().collect());
        }

        let factors = self.least_squares(&dots[new_products..], weights);
        let mut terms: Vec<_> = factors
            .iter()
            .zip(&self.differences)
            .map(|(&factor, past)| (-factor as f32, past.result))
            .collect();
        terms.push((1.0, newest.result));
        // When the window is full, the oldest pair is overwritten by the very sum that uses it last.
        let (next, own) = if self.differences.len() == self.depth {
            (self.pop_oldest(), terms.remove(0).0)
        } else {
            let mut like = |vector: Vector| operator.allocate(vector.layout, vector.components);
            (Pair { result: like(newest.result)?, update: like(newest.update)? }, 0.0)
        };
        operator.combine(next.result, own, &terms)?;
        Ok(next)
    }

    fn pop_oldest(&mut self) -> Pair {
        self.products.pop_front();
        self.products.iter_mut().for_each(|row| _ = row.pop_front());
        self.differences.pop_front().expect("the window is not empty")
    }

    /// By the normal equations, with the columns scaled to unit length. Zero if they are degenerate.
    fn least_squares(&self, projections: &[[f64; 4]], weights: [f64; 4]) -> DVector<f64> {
        let count = projections.len();
        let weigh =
            |parts: &[f64; 4]| parts.iter().zip(weights).map(|(part, weight)| part * weight).sum::<f64>();
        let scale = DVector::from_fn(count, |i, _| weigh(&self.products[i][i]).sqrt().recip());
        let gram = DMatrix::from_fn(count, count, |i, j| {
            weigh(&self.products[i.max(j)][i.min(j)]) * scale[i] * scale[j] + if i == j { RIDGE } else { 0.0 }
        });
        let rhs = DVector::from_fn(count, |i, _| weigh(&projections[i]) * scale[i]);
        let factors = gram.cholesky().map(|gram| gram.solve(&rhs).component_mul(&scale));
        factors
            .filter(|factors| factors.iter().all(|factor| factor.is_finite()))
            .unwrap_or_else(|| DVector::zeros(count))
    }

    /// Moves the origin of the iterates to `origin`.
    pub fn shift(&mut self, operator: &mut dyn Operator, origin: Vector) -> Result<()> {
        self.previous.map_or(Ok(()), |previous| operator.combine(previous.result, 1.0, &[(-1.0, origin)]))
    }

    /// Keeps only the differences, which hold at any scale and for any constant term.
    pub fn forget_newest(&mut self, operator: &mut dyn Operator) {
        self.previous.take().into_iter().for_each(|pair| pair.release(operator));
    }

    /// Forgets everything, and goes on with a new depth.
    pub fn restart(&mut self, operator: &mut dyn Operator, depth: usize) {
        self.forget_newest(operator);
        self.differences.drain(..).for_each(|pair| pair.release(operator));
        *self = Self::new(depth);
    }
}

impl Pair {
    fn release(self, operator: &mut dyn Operator) {
        operator.release(self.result);
        operator.release(self.update);
    }
}
