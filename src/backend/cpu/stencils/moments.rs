//! The kernels between a plane's populations and its moments, with or without the stress.

use fearless_simd::{Simd, dispatch};

use crate::backend::cpu::simd::{LEVEL, Pack};
use crate::lattice::Layout;
use crate::lattice::d3q19::{Moments, Q, add_moments, moments};
use crate::lattice::real::Tensor;

pub fn take(layout: Layout, populations: &[f32], out: &mut [f32]) {
    dispatch!(*LEVEL, simd => Rows { simd, layout }.take(populations, out));
    out.chunks_exact_mut(layout.stride()).for_each(|row| layout.clear_ghosts(row));
}

pub fn add(layout: Layout, moments: &[f32], populations: &mut [f32]) {
    dispatch!(*LEVEL, simd => Rows { simd, layout }.add(moments, populations));
}

/// With this many rows at once, the vectoriser gives up on a plain loop.
#[derive(Clone, Copy)]
struct Rows<S> {
    simd: S,
    layout: Layout,
}

impl<S: Simd> Rows<S> {
    /// Rows that the plane lacks are zero.
    #[inline(always)]
    fn load<const N: usize>(self, plane: &[f32], at: usize) -> [Pack<S, f32>; N] {
        let mut values = [Pack::splat(self.simd, 0.0); N];
        for row in 0..N {
            if let Some(lanes) = plane
                .get(row * self.layout.stride() + at..)
                .and_then(|rest| rest.get(..Pack::<S, f32>::LANES))
            {
                // SAFETY: the slice holds a value for each lane.
                values[row] = unsafe { Pack::load(self.simd, lanes.as_ptr()) };
            }
        }
        values
    }

    /// Rows that the plane lacks are dropped.
    #[inline(always)]
    fn store<const N: usize>(self, values: [Pack<S, f32>; N], plane: &mut [f32], at: usize) {
        for row in 0..N {
            if let Some(lanes) = plane
                .get_mut(row * self.layout.stride() + at..)
                .and_then(|rest| rest.get_mut(..Pack::<S, f32>::LANES))
            {
                // SAFETY: the slice holds a value for each lane.
                unsafe { values[row].store(lanes.as_mut_ptr()) };
            }
        }
    }

    #[inline(always)]
    fn take(self, populations: &[f32], out: &mut [f32]) {
        for at in self.layout.swept().step_by(Pack::<S, f32>::LANES) {
            let Moments { density, momentum: [x, y, z], stress } = moments(&self.load::<Q>(populations, at));
            let Tensor { normal: [xx, yy, zz], shear: [xy, yz, zx] } = stress;
            self.store([x, y, z, density, xx, yy, zz, xy, yz, zx], out, at);
        }
    }

    #[inline(always)]
    fn add(self, moments: &[f32], populations: &mut [f32]) {
        for at in self.layout.swept().step_by(Pack::<S, f32>::LANES) {
            let [x, y, z, density, xx, yy, zz, xy, yz, zx] = self.load(moments, at);
            let stress = Tensor { normal: [xx, yy, zz], shear: [xy, yz, zx] };
            let sum = add_moments(&self.load(populations, at), density, [x, y, z], Some(stress));
            self.store(sum, populations, at);
        }
    }
}
