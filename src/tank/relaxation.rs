//! The next wrenches to try, for an engine that iterates a step until they match the water's.
//!
//! The engine applied x and the water answered H(x). Both are vectors of forces and of torques over a length.

use std::collections::VecDeque;

use nalgebra::DVector;

/// The earlier steps whose secants IQN-ILS keeps.
const REUSED_STEPS: usize = 8;
/// A secant is dropped if newer ones leave less than this share of it unexplained.
const FILTER: f64 = 1e-2;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    /// x + factor (H - x).
    Fixed,
    /// The same, with the factor that would have cancelled the last change of H - x.
    Aitken,
    /// Least squares over the secants of H (Degroote, Bathe and Vierendeels 2009).
    IqnIls,
}

/// How passes without a mobility are led to agree.
#[derive(Debug, Clone, Copy)]
pub struct Iteration {
    pub rule: Rule,
    /// The share of the change in the wrenches that is taken, or first taken.
    pub relaxation: f64,
    /// Of the change in the wrenches, relative to their size.
    pub tolerance: f64,
    /// Whether a step keeps the poses of its first pass, so that the wrenches are linear in the twists.
    pub freezes_geometry: bool,
}

impl Default for Iteration {
    fn default() -> Self {
        Self { rule: Rule::IqnIls, relaxation: 0.5, tolerance: 1e-3, freezes_geometry: true }
    }
}

type Vector = DVector<f64>;

struct Secant {
    step: usize,
    residual: Vector,
    answer: Vector,
}

pub struct Relaxation {
    rule: Rule,
    first_factor: f64,
    factor: f64,
    step: usize,
    /// The residual and the answer of this step's last pass.
    last: Option<(Vector, Vector)>,
    /// Newest first.
    secants: VecDeque<Secant>,
}

impl Relaxation {
    pub fn new(Iteration { rule, relaxation: factor, .. }: Iteration) -> Self {
        Self { rule, first_factor: factor, factor, step: 0, last: None, secants: VecDeque::new() }
    }

    pub fn next(&mut self, applied: &Vector, answer: &Vector) -> Vector {
        let residual = answer - applied;
        match (self.last.replace((residual.clone(), answer.clone())), self.rule) {
            (Some((before, _)), Rule::Aitken) if before != residual => {
                let change = &residual - &before;
                self.factor *= -before.dot(&change) / change.norm_squared();
            }
            (Some((before, answered)), Rule::IqnIls) => {
                let (residual, answer) = (&residual - before, answer - answered);
                self.secants.push_front(Secant { step: self.step, residual, answer });
            }
            _ => {}
        }
        let (unexplained, correction) = self.fit(residual);
        applied + correction + unexplained * self.factor
    }

    /// Splits a residual into what the secants cannot cancel, and the change of x that cancels the rest.
    fn fit(&mut self, mut residual: Vector) -> (Vector, Vector) {
        // Gram-Schmidt on the residuals' secants, with the answers' carried along.
        let mut basis: Vec<(Vector, Vector)> = Vec::new();
        self.secants.retain(|secant| {
            let (mut direction, mut answer) = (secant.residual.clone(), secant.answer.clone());
            for (known, its_answer) in &basis {
                let along = known.dot(&direction);
                direction.axpy(-along, known, 1.0);
                answer.axpy(-along, its_answer, 1.0);
            }
            let length = direction.norm();
            let is_new = length > FILTER * secant.residual.norm();
            basis.extend(is_new.then(|| (direction / length, answer / length)));
            is_new
        });
        let mut correction = Vector::zeros(residual.len());
        for (direction, answer) in basis {
            let along = direction.dot(&residual);
            residual.axpy(-along, &direction, 1.0);
            correction += (direction - answer) * along;
        }
        (residual, correction)
    }

    pub fn end_step(&mut self) {
        (self.step, self.last) = (self.step + 1, None);
        // Round-off in a step's last passes can leave Aitken's factor anywhere.
        self.factor = self.factor.abs().clamp(self.first_factor / 50.0, self.first_factor);
        self.secants.retain(|secant| secant.step + REUSED_STEPS >= self.step);
    }
}
