//! Sixteen neighbouring cells of a line, in SIMD vectors.

use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16};

use super::{Array, Cell, GHOSTS, Index, MOST_SUMS, Number, Totals};

pub const LANES: i32 = 16;
const LANE_NUMBERS: [i32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(f32x16<S>);

macro_rules! lanewise {
    ($($operation:ident $method:ident),*) => {$(
        impl<S: Simd> $operation for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }

        impl<S: Simd> $operation<f64> for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.constant(other))
            }
        }
    )*};
}
lanewise!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl<S: Simd> Number for Lanes<S> {
    type Mask = mask32x16<S>;

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self(f32x16::splat(self.0.simd, value as f32))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn floor(self) -> Self {
        Self(self.0.floor())
    }

    #[inline(always)]
    fn less(self, other: Self) -> Self::Mask {
        self.0.simd_lt(other.0)
    }

    #[inline(always)]
    fn bit(self, bit: usize) -> Self::Mask {
        (self.0.to_int::<i32x16<S>>() & (1 << bit)).simd_ne(0)
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Self(mask.select(yes.0, no.0))
    }
}

/// The cells that a kernel is at, and the totals so far.
pub struct Block<S: Simd> {
    simd: S,
    memory: *mut f32,
    first: Index,
    offset: isize,
    /// The lanes that lie in the window.
    live: mask32x16<S>,
    sums: [f32x16<S>; MOST_SUMS],
    peak: f32x16<S>,
}

impl<S: Simd> Block<S> {
    /// # Safety
    /// `memory` must hold a plan with every array that is asked for, and each cell moved to must lie within
    /// the ghosts of those arrays. No other thread may use the lines that are written.
    #[inline(always)]
    pub unsafe fn new(simd: S, memory: *mut f32) -> Self {
        let zero = f32x16::splat(simd, 0.0);
        let live = mask32x16::splat(simd, false);
        Self { simd, memory, first: [0; 3], offset: 0, live, sums: [zero; MOST_SUMS], peak: zero }
    }

    /// `offset` is that of `first`, and only cells from `low` up to `high` along x count.
    #[inline(always)]
    pub fn move_to(&mut self, first: Index, offset: isize, [low, high]: [i32; 2]) {
        (self.first, self.offset) = (first, offset);
        let x = self.lane_numbers() + first[0];
        self.live = x.simd_ge(low) & x.simd_lt(high);
    }

    #[inline(always)]
    pub fn totals(&self, sums: usize) -> Totals {
        let mut totals = Totals::default();
        if sums > 0 {
            totals.peak = self.peak.reduce_max().into();
        }
        for sum in 0..sums {
            totals.sums[sum] = self.sums[sum].to_array().into_iter().map(f64::from).sum();
        }
        totals
    }

    #[inline(always)]
    fn lane_numbers(&self) -> i32x16<S> {
        i32x16::load_array(self.simd, LANE_NUMBERS)
    }

    #[inline(always)]
    fn load(&self, position: isize) -> f32x16<S> {
        // SAFETY: a plan leaves room around its arrays for a vector at any neighbour of a cell or ghost.
        f32x16::load_array(self.simd, unsafe { self.memory.offset(position).cast::<[f32; 16]>().read() })
    }
}

impl<S: Simd> Cell for Block<S> {
    type N = Lanes<S>;

    #[inline(always)]
    fn number(&self, value: f32) -> Lanes<S> {
        Lanes(f32x16::splat(self.simd, value))
    }

    #[inline(always)]
    fn index(&self, axis: usize) -> Lanes<S> {
        match axis {
            0 => Lanes((self.lane_numbers() + self.first[0]).to_float()),
            1 => self.number(self.first[1] as f32),
            _ => self.number(self.first[2] as f32),
        }
    }

    #[inline(always)]
    fn get(&self, array: Array) -> Lanes<S> {
        Lanes(self.load(array.origin + self.offset))
    }

    #[inline(always)]
    fn set(&mut self, array: Array, value: Lanes<S>) {
        let position = array.origin + self.offset;
        let values = self.live.select(value.0, self.load(position)).to_array();
        // SAFETY: as in `load`; and lanes beyond the window, which get their own values back, are in this plane.
        unsafe { self.memory.offset(position).cast::<[f32; 16]>().write(values) };
    }

    #[inline(always)]
    fn finer(&self, array: Array) -> [Lanes<S>; 2] {
        let position = array.origin + 2 * array.extent.offset(self.first);
        let (even, odd) = self.load(position).deinterleave(self.load(position + LANES as isize));
        [Lanes(even), Lanes(odd)]
    }

    #[inline(always)]
    fn coarser(&self, array: Array) -> Lanes<S> {
        let [x, y, z] = self.first;
        let values = self.load(array.position([x >> 1, y >> 1, z >> 1]));
        Lanes(values.zip_low(values))
    }

    #[inline(always)]
    fn corners(&self, array: Array, index: [Lanes<S>; 3]) -> [Lanes<S>; 8] {
        let (size, strides) = (array.extent.size, array.extent.strides);
        let mut offsets = i32x16::splat(self.simd, 0);
        for axis in 0..3 {
            let held = index[axis].0.to_int::<i32x16<S>>().max(-GHOSTS).min(size[axis] + GHOSTS - 2);
            offsets += held * strides[axis] as i32;
        }
        let first = offsets.to_array()[0];
        // In a smooth flow the cubes mostly lie side by side, as the cells do.
        let is_in_line = ((offsets - self.lane_numbers()).simd_eq(first) | !self.live).all_true();
        let mut corners = [self.number(0.0); 8];
        for edge in 0..4 {
            let start = array.position([0, edge as i32 % 2, edge as i32 / 2]);
            let (low, high) = if is_in_line {
                (self.load(start + first as isize), self.load(start + first as isize + 1))
            } else {
                let (mut pairs, offsets) = ([0_u64; 16], offsets.to_array());
                for lane in 0..16 {
                    // SAFETY: the index was held within the ghosts.
                    pairs[lane] = unsafe {
                        self.memory.offset(start + offsets[lane] as isize).cast::<u64>().read_unaligned()
                    };
                }
                let [front, back]: [[f32; 16]; 2] = bytemuck::cast(pairs);
                f32x16::load_array(self.simd, front).deinterleave(f32x16::load_array(self.simd, back))
            };
            (corners[2 * edge], corners[2 * edge + 1]) = (Lanes(low), Lanes(high));
        }
        corners
    }

    #[inline(always)]
    fn add(&mut self, sum: usize, term: Lanes<S>) {
        self.sums[sum] += term.only(self.live).0;
    }

    #[inline(always)]
    fn raise(&mut self, value: Lanes<S>) {
        self.peak = self.peak.max(value.only(self.live).0);
    }
}
