//! The kernels between grids. Coarse cell (X, Y, Z) covers fine cells 2X and 2X + 1, planes 2Y - 1 and 2Y, and
//! so on; where a fine count is odd, the missing cell is a ghost and holds zero.

use super::{HERE, Plane, shifted};
use crate::lattice::field::along;
use crate::lattice::{DENSITY, Field, Layout};

impl Plane {
    /// Writes `factor` times the sum of a flat fine plane over each coarse cell, taken along z with `taps`.
    #[inline(always)]
    fn gather(
        self,
        fine: Layout,
        sums: &[f32],
        across: &[f32],
        taps: [f32; 3],
        factor: f32,
        out: &mut [f32],
    ) {
        let (pitch, nz) = (fine.pitch(), self.layout.nz);
        let mut line = vec![0.0; 2 * nz + 2];
        for x in 0..self.layout.nx {
            line.fill(0.0);
            for (k, &weight) in across.iter().enumerate().take(fine.nx - 2 * x) {
                line.iter_mut()
                    .zip(&sums[(2 * x + k) * pitch..][..fine.nz])
                    .for_each(|(sum, value)| *sum += weight * value);
            }
            let (out, pairs) =
                (&mut out[x * self.layout.pitch()..][..nz], &line.as_chunks::<2>().0[..nz + 1]);
            for z in 0..nz {
                out[z] = factor * (taps[0] * pairs[z][0] + taps[1] * pairs[z][1] + taps[2] * pairs[z + 1][0]);
            }
        }
    }

    /// The fine planes under this one, each with its tap.
    #[inline(always)]
    fn fine_planes(self, fine: Layout, taps: [f32; 3]) -> impl Iterator<Item = (usize, f32)> {
        (2 * self.y - 1..fine.ny - 1).zip(taps).filter(|&(_, tap)| tap > 0.0)
    }

    #[inline(always)]
    pub(super) fn coarsen(self, fine: &Field<f32>, out: &mut [f32]) {
        for d in 0..fine.components() {
            let mut sums = vec![0.0; fine.layout().span()];
            for (y, _) in self.fine_planes(fine.layout(), CELL_TAPS) {
                sums.iter_mut().zip(shifted(fine, y, d, HERE)).for_each(|(sum, value)| *sum += value);
            }
            let count = 4 * self.fine_planes(fine.layout(), CELL_TAPS).count();
            self.gather(
                fine.layout(),
                &sums,
                &CELL_TAPS[..2],
                CELL_TAPS,
                1.0 / count as f32,
                self.write(out, d),
            );
        }
    }

    /// The transpose of the two prolongations, scaled for cells twice as wide.
    #[inline(always)]
    pub(super) fn restrict(self, defect: &Field<f32>, share: &Field<f32>, out: &mut [f32]) {
        let fine = defect.layout();
        let mut sums = vec![0.0; fine.span()];
        for component in 0..4 {
            let taps = |axis: usize| if axis == component { FACE_TAPS } else { CELL_TAPS };
            sums.fill(0.0);
            for (y, tap) in self.fine_planes(fine, taps(1)) {
                let terms = sums.iter_mut().zip(shifted(defect, y, component, HERE));
                if component == DENSITY {
                    terms.for_each(|(sum, defect)| *sum += defect);
                } else {
                    terms
                        .zip(shifted(share, y, component, HERE))
                        .for_each(|((sum, defect), share)| *sum += tap * share * defect);
                }
            }
            let across = if component == 0 { &FACE_TAPS[..] } else { &CELL_TAPS[..2] };
            self.gather(fine, &sums, across, taps(2), 0.25, self.write(out, component));
        }
    }

    /// A coarse component on this fine plane: linear along the axis `normal`, constant along the others.
    #[inline(always)]
    fn interpolate(self, coarse: &Field<f32>, component: usize, normal: Option<usize>) -> Vec<f32> {
        let (from, y, pitch) = (coarse.layout(), self.y.div_ceil(2), self.layout.pitch());
        // A fine face inside a coarse cell takes the mean of that cell's two faces; the next lies on the upper.
        let upper = shifted(coarse, y, component, HERE);
        let lower = shifted(coarse, y, component, normal.map_or(HERE, |d| along(d, -1)));
        let mut fine = vec![0.0; self.span + 1];
        for x in 0..self.layout.nx {
            let inside = match normal {
                Some(0) => [x % 2 == 0; 2],
                Some(1) => [self.y % 2 == 1; 2],
                _ => [true, false],
            };
            let weights = [0.5 * f32::from(inside[0]), 0.5 * f32::from(inside[1])];
            let (start, nz) = (x / 2 * from.pitch(), from.nz);
            let (upper, lower, pairs) = (
                &upper[start..][..nz],
                &lower[start..][..nz],
                &mut fine[x * pitch..].as_chunks_mut::<2>().0[..nz],
            );
            for z in 0..nz {
                let step = lower[z] - upper[z];
                pairs[z] = [upper[z] + weights[0] * step, upper[z] + weights[1] * step];
            }
            fine[x * pitch + self.layout.nz] = 0.0;
        }
        fine
    }

    #[inline(always)]
    pub(super) fn prolong_velocity(self, coarse: &Field<f32>, share: &Field<f32>, out: &mut [f32]) {
        for d in 0..3 {
            let fine = self.interpolate(coarse, d, Some(d));
            let terms = self.write(out, d).iter_mut().zip(&fine).zip(self.read(share, d, HERE));
            terms.for_each(|((out, value), share)| *out += share * value);
        }
    }

    #[inline(always)]
    pub(super) fn prolong(self, coarse: &Field<f32>, out: &mut [f32]) {
        let fine = self.interpolate(coarse, 0, None);
        self.write(out, 0).iter_mut().zip(&fine).for_each(|(out, value)| *out += value);
    }
}

/// Weights of fine positions 2X, 2X + 1 and 2X + 2 in coarse position X.
const CELL_TAPS: [f32; 3] = [1.0, 1.0, 0.0];
const FACE_TAPS: [f32; 3] = [0.5, 1.0, 0.5];
