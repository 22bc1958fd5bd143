//! The arithmetic that the local formulas are written in.
//!
//! One source then serves SIMD vectors in either precision, plain f64, and dual numbers, which
//! differentiate it with respect to its parameters.

use std::ops::{Add, Div, Mul, Sub};

use num_dual::Dual64;

pub trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// A constant of this type. It takes `self` since a SIMD vector carries the proof of its instruction set.
    fn constant(self, value: f64) -> Self;

    /// `min(self, 0)`
    fn negative_part(self) -> Self;

    /// `self * factor + addend`, fused where the hardware can.
    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        self * self.constant(factor)
    }
}

impl Real for f64 {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn negative_part(self) -> Self {
        self.min(0.0)
    }
}

impl Real for Dual64 {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::from(value)
    }

    #[inline(always)]
    fn negative_part(self) -> Self {
        self * f64::from(self.re < 0.0)
    }

    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        self * factor
    }
}

/// A single number, which may therefore branch.
pub trait Scalar: Real + From<f64> {
    fn value(self) -> f64;

    /// `function(self)`, for a function that returns its value and its slope.
    fn through(self, function: impl FnOnce(f64) -> (f64, f64)) -> Self;
}

impl Scalar for f64 {
    #[inline]
    fn value(self) -> f64 {
        self
    }

    #[inline]
    fn through(self, function: impl FnOnce(f64) -> (f64, f64)) -> Self {
        function(self).0
    }
}

impl Scalar for Dual64 {
    #[inline]
    fn value(self) -> f64 {
        self.re
    }

    #[inline]
    fn through(self, function: impl FnOnce(f64) -> (f64, f64)) -> Self {
        let (value, slope) = function(self.re);
        Self::new(value, slope * self.eps)
    }
}

// `array::map` and its closure may be left as a call, outside the caller's instruction set, so the
// kernels use these in its place.

#[inline(always)]
pub fn scaled<R: Real>(a: [R; 3], factor: R) -> [R; 3] {
    [a[0] * factor, a[1] * factor, a[2] * factor]
}

/// `a * factor + b`
#[inline(always)]
pub fn scaled_add<R: Real>(a: [R; 3], factor: R, b: [R; 3]) -> [R; 3] {
    [a[0].mul_add(factor, b[0]), a[1].mul_add(factor, b[1]), a[2].mul_add(factor, b[2])]
}

#[inline(always)]
pub fn plus<R: Real>(a: [R; 3], b: [R; 3]) -> [R; 3] {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

#[inline(always)]
pub fn minus<R: Real>(a: [R; 3], b: [R; 3]) -> [R; 3] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline(always)]
pub fn dot<R: Real>(a: [R; 3], b: [R; 3]) -> R {
    a[0].mul_add(b[0], a[1].mul_add(b[1], a[2] * b[2]))
}

/// A symmetric 3 x 3 tensor.
#[derive(Clone, Copy)]
pub struct Tensor<R> {
    /// xx, yy, zz
    pub normal: [R; 3],
    /// xy, yz, zx
    pub shear: [R; 3],
}

impl<R: Real> Tensor<R> {
    /// `a b^T` for parallel vectors, where that is symmetric.
    #[inline(always)]
    pub fn outer(a: [R; 3], b: [R; 3]) -> Self {
        Self {
            normal: [a[0] * b[0], a[1] * b[1], a[2] * b[2]],
            shear: [a[0] * b[1], a[1] * b[2], a[2] * b[0]],
        }
    }

    /// `a b^T + b a^T`
    #[inline(always)]
    pub fn symmetric(a: [R; 3], b: [R; 3]) -> Self {
        let Self { normal, shear } = Self::outer(a, b);
        Self {
            normal: [normal[0] + normal[0], normal[1] + normal[1], normal[2] + normal[2]],
            shear: [a[1].mul_add(b[0], shear[0]), a[2].mul_add(b[1], shear[1]), a[0].mul_add(b[2], shear[2])],
        }
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        Self { normal: minus(self.normal, other.normal), shear: minus(self.shear, other.shear) }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self { normal: plus(self.normal, other.normal), shear: plus(self.shear, other.shear) }
    }

    #[inline(always)]
    pub fn trace(self) -> R {
        self.normal[0] + self.normal[1] + self.normal[2]
    }

    #[inline(always)]
    pub fn apply(self, u: [R; 3]) -> [R; 3] {
        let ([xx, yy, zz], [xy, yz, zx]) = (self.normal, self.shear);
        [dot([xx, xy, zx], u), dot([xy, yy, yz], u), dot([zx, yz, zz], u)]
    }
}
