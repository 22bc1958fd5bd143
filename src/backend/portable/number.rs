//! The arithmetic that portable kernels are written in. It has no branches, so that one formula serves a plain
//! number, sixteen cells in a SIMD vector, and a shader.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

/// A plain `f64` operand is a constant, and a GPU compiles a kernel anew for each value of it. Whatever changes
/// from call to call must come from [`Cell::number`](super::Cell::number).
pub trait Number:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    type Mask: Copy + BitAnd<Output = Self::Mask> + BitOr<Output = Self::Mask> + Not<Output = Self::Mask>;

    /// It takes `self`, which carries the instruction set or the shader being written.
    fn constant(self, value: f64) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    /// Whether a whole number has this bit set.
    fn bit(self, bit: usize) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    #[inline(always)]
    fn above(self, bound: f64) -> Self::Mask {
        self.constant(bound).less(self)
    }

    #[inline(always)]
    fn below(self, bound: f64) -> Self::Mask {
        self.less(self.constant(bound))
    }

    /// Equality of whole numbers.
    #[inline(always)]
    fn is(self, other: Self) -> Self::Mask {
        (self - other).abs().below(0.5)
    }

    #[inline(always)]
    fn at_least(self, bound: f64) -> Self {
        self.max(self.constant(bound))
    }

    #[inline(always)]
    fn at_most(self, bound: f64) -> Self {
        self.min(self.constant(bound))
    }

    /// Zero where the mask does not hold.
    #[inline(always)]
    fn only(self, mask: Self::Mask) -> Self {
        Self::select(mask, self, self.constant(0.0))
    }

    #[inline(always)]
    fn towards(self, other: Self, share: Self) -> Self {
        self + (other - self) * share
    }
}

impl Number for f64 {
    type Mask = bool;

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.min(other)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.max(other)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.abs()
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn floor(self) -> Self {
        self.floor()
    }

    #[inline(always)]
    fn less(self, other: Self) -> bool {
        self < other
    }

    #[inline(always)]
    fn bit(self, bit: usize) -> bool {
        self as u32 >> bit & 1 == 1
    }

    #[inline(always)]
    fn select(mask: bool, yes: Self, no: Self) -> Self {
        if mask { yes } else { no }
    }
}

/// Between the corners of a cube, which are listed with x changing fastest.
#[inline(always)]
pub fn trilinear<N: Number>([a, b, c, d, e, f, g, h]: [N; 8], [x, y, z]: [N; 3]) -> N {
    a.towards(b, x).towards(c.towards(d, x), y).towards(e.towards(f, x).towards(g.towards(h, x), y), z)
}
