//! How large a flow, or a change in one, is.

use crate::lattice::DENSITY;

/// 2-norms of the momentum and of the density in a state. They differ in scale, and each must be accurate.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    momentum: f64,
    density: f64,
}

impl Size {
    pub fn from_squares(squares: [f64; 4]) -> Self {
        Self { momentum: squares[..DENSITY].iter().sum::<f64>().sqrt(), density: squares[DENSITY].sqrt() }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { momentum: self.momentum * factor, density: self.density * factor }
    }

    pub fn max(self, other: Self) -> Self {
        Self { momentum: self.momentum.max(other.momentum), density: self.density.max(other.density) }
    }

    /// Weights on squared components that make them relative. Either part may all but vanish, so each is
    /// measured against at least a hundredth of the other.
    pub fn weights(self) -> [f64; 4] {
        let weight = |own: f64, other: f64| own.max(0.01 * other).powi(-2);
        let momentum = weight(self.momentum, self.density);
        [momentum, momentum, momentum, weight(self.density, self.momentum)]
    }

    pub fn relative_to(self, whole: Self) -> f64 {
        let weights = whole.weights();
        (self.momentum.powi(2) * weights[0] + self.density.powi(2) * weights[DENSITY]).sqrt()
    }
}
