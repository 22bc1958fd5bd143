//! SIMD vectors of the widest instruction set that this processor has, found at run time.

use std::ops::{Add, Div, Mul, Sub};
use std::sync::LazyLock;

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdFloatElement, dispatch};

use crate::lattice::collision::Rates;
use crate::lattice::real::Real;

pub static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);

pub fn instruction_set() -> String {
    let level = format!("{:?}", *LEVEL).to_lowercase();
    level.split('(').next().unwrap_or_default().to_owned()
}

/// Compiles `work` for each instruction set and runs the best. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    dispatch!(*LEVEL, _ => work())
}

/// f32 or f64.
pub trait Precision: SimdFloatElement + Pod + Send + Sync {
    fn rounded(value: f64) -> Self;
    fn rates(viscosity: f64) -> Rates<f64>;
}

impl Precision for f32 {
    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value as f32
    }

    fn rates(viscosity: f64) -> Rates<f64> {
        Rates::single(viscosity)
    }
}

impl Precision for f64 {
    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value
    }

    fn rates(viscosity: f64) -> Rates<f64> {
        Rates::new(viscosity)
    }
}

type Lanes<S, T> = <<T as SimdFloatElement>::Native<S> as SimdBase<S>>::Array;

/// One value from each of several consecutive cells.
#[derive(Clone, Copy)]
pub struct Pack<S: Simd, T: Precision>(T::Native<S>);

impl<S: Simd, T: Precision> Pack<S, T> {
    pub const LANES: usize = <T::Native<S>>::LEN;

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(<T::Native<S>>::splat(simd, T::rounded(value)))
    }

    /// # Safety
    /// `from` must be valid for reading [`LANES`](Self::LANES) values.
    #[inline(always)]
    pub unsafe fn load(simd: S, from: *const T) -> Self {
        Self(<T::Native<S>>::load_array(simd, unsafe { from.cast::<Lanes<S, T>>().read_unaligned() }))
    }

    /// # Safety
    /// `to` must be valid for writing [`LANES`](Self::LANES) values.
    #[inline(always)]
    pub unsafe fn store(self, to: *mut T) {
        unsafe { to.cast::<Lanes<S, T>>().write_unaligned(self.0.to_array()) };
    }
}

macro_rules! lanewise {
    ($($operation:ident $method:ident),*) => {$(
        impl<S: Simd, T: Precision> $operation for Pack<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}
lanewise!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd, T: Precision> Real for Pack<S, T> {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.0.token(), value)
    }

    #[inline(always)]
    fn negative_part(self) -> Self {
        Self(self.0.min(self.constant(0.0).0))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0.mul_add(factor.0, addend.0))
    }
}
