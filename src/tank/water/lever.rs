//! How a face is tied to a rigid body. One row of numbers gives both the face's share of a twist and the body's
//! share of a force there, so action equals reaction.

use super::solids::Placement;
use crate::backend::portable::{Cell, Number, Totals};
use crate::rigid::Spatial;

/// The row `[weight e, arm x e]`, for the unit vector `e` along `axis`.
#[derive(Clone, Copy)]
pub struct Lever<N> {
    pub axis: usize,
    pub weight: N,
    /// Along the next axis and the one after. It includes the weight.
    pub arm: [N; 2],
}

/// A twist in the water's units.
pub type Twist = [f32; 6];

pub fn rounded(twist: Spatial) -> Twist {
    twist.map(|part| part as f32).into()
}

pub fn wrench(totals: Totals) -> Spatial {
    Spatial::from_column_slice(&totals.sums[..6])
}

impl<N: Number> Lever<N> {
    /// At the centre of the cell's faces across `axis`.
    #[inline(always)]
    pub fn new<C: Cell<N = N>>(cell: &C, placement: &Placement, axis: usize, weight: N) -> Self {
        let (next, last) =
            (placement.arm(cell, (axis + 1) % 3) + 0.5, placement.arm(cell, (axis + 2) % 3) + 0.5);
        Self { axis, weight, arm: [weight * next, weight * last] }
    }

    /// The parts of a twist or wrench that the row touches.
    #[inline(always)]
    pub fn parts(axis: usize) -> [usize; 3] {
        [axis, 3 + (axis + 1) % 3, 3 + (axis + 2) % 3]
    }

    /// The row at those parts.
    #[inline(always)]
    pub fn row(self) -> [N; 3] {
        [self.weight, self.arm[1], -self.arm[0]]
    }

    #[inline(always)]
    pub fn speed<C: Cell<N = N>>(self, cell: &C, twist: &Twist) -> N {
        let ([a, b, c], [i, j, k]) = (self.row(), Self::parts(self.axis));
        a * cell.number(twist[i]) + b * cell.number(twist[j]) + c * cell.number(twist[k])
    }

    /// Adds the wrench of a force to the first six sums.
    #[inline(always)]
    pub fn push<C: Cell<N = N>>(self, cell: &mut C, force: N) {
        let ([a, b, c], [i, j, k]) = (self.row(), Self::parts(self.axis));
        cell.add(i, a * force);
        cell.add(j, b * force);
        cell.add(k, c * force);
    }
}
