//! The kernels of [`Stencil`], one plane at a time.
//!
//! Those within one grid are flat loops over slices of equal length, which the compiler vectorises. Their
//! ghosts stay zero because the coefficients there are zero.

// Indexing several slices by one counter is the form that the vectoriser follows.
#![allow(clippy::needless_range_loop)]

mod moments;
mod transfers;

use rayon::prelude::*;

use super::simd::vectorized;
use crate::backend::Stencil;
use crate::lattice::d3q19::{Q, VELOCITIES, weight};
use crate::lattice::ends::BACKFLOW_LOSS;
use crate::lattice::field::along;
use crate::lattice::{DENSITY, Field, Layout};

pub fn apply(stencil: Stencil, inputs: &[&Field<f32>], out: &mut Field<f32>) {
    let layout = out.layout();
    let planes = stencil.planes(layout);
    out.planes_mut().filter(|(y, _)| planes.contains(y)).for_each(|(y, out)| {
        let plane = Plane { layout, y, span: layout.span() };
        vectorized(
            #[inline(always)]
            || match (stencil, inputs) {
                (Stencil::Moments, [populations]) => moments::take(layout, populations.plane(y), out),
                (Stencil::AddMoments, [moments]) => moments::add(layout, moments.plane(y), out),
                (Stencil::Force { scale }, [cells]) => plane.force(scale, cells, out),
                (Stencil::Lift { .. }, [velocity, pressure, drag]) => {
                    plane.lift(velocity, pressure, drag, out)
                }
                (Stencil::Wind, [cells, drag]) => plane.wind(cells, drag, out),
                (Stencil::Coarsen, [fine]) => plane.coarsen(fine, out),
                (Stencil::Diagonal { viscosity }, [wind, conductance]) => {
                    plane.diagonal(viscosity, wind, conductance, out)
                }
                (Stencil::RelaxVelocity { viscosity, sign, damping }, _) => {
                    plane.momentum(viscosity, sign, inputs, out, |own, others, inverse| {
                        own + damping * (inverse * others - own)
                    });
                }
                (Stencil::RelaxPressure { damping }, [velocity, rhs, inverse]) => {
                    plane.relax_pressure(damping, velocity, rhs, inverse, out);
                }
                (Stencil::Defect { viscosity, sign }, [velocity, _, rhs, ..]) => {
                    plane.momentum(viscosity, sign, inputs, out, |own, others, inverse| {
                        if inverse > 0.0 { others - own / inverse } else { 0.0 }
                    });
                    plane.mass_defect(velocity, rhs, out);
                }
                (Stencil::Restrict, [defect, share]) => plane.restrict(defect, share, out),
                (Stencil::ProlongVelocity, [coarse, share]) => plane.prolong_velocity(coarse, share, out),
                (Stencil::Prolong, [coarse]) => plane.prolong(coarse, out),
                _ => panic!("{stencil:?} was given {} inputs", inputs.len()),
            },
        );
    });
}

const HERE: [isize; 3] = [0; 3];

/// Unlike `f32::max` this is one instruction, since it need not order NaN.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// The hybrid scheme's weight on the neighbour that `wind` blows from.
#[inline(always)]
fn upwind(viscosity: f32, wind: f32) -> f32 {
    larger(larger(viscosity + 0.5 * wind, wind), 0.0)
}

/// The plane being written.
#[derive(Clone, Copy)]
struct Plane {
    layout: Layout,
    y: usize,
    span: usize,
}

/// The swept values of a component on plane `y` of its own grid, shifted.
#[inline(always)]
fn shifted(field: &Field<f32>, y: usize, component: usize, [dx, dy, dz]: [isize; 3]) -> &[f32] {
    let layout = field.layout();
    let start = layout.margin().wrapping_add_signed(dx * layout.pitch() as isize + dz);
    &field.row(y.wrapping_add_signed(dy), component)[start..][..layout.span()]
}

impl Plane {
    #[inline(always)]
    fn read(self, field: &Field<f32>, component: usize, offset: [isize; 3]) -> &[f32] {
        &shifted(field, self.y, component, offset)[..self.span]
    }

    #[inline(always)]
    fn write(self, out: &mut [f32], component: usize) -> &mut [f32] {
        &mut out[component * self.layout.stride() + self.layout.margin()..][..self.span]
    }

    #[inline(always)]
    fn force(self, scale: f32, cells: &Field<f32>, out: &mut [f32]) {
        for d in 0..3 {
            let (below, above, out) =
                (self.read(cells, d, HERE), self.read(cells, d, along(d, 1)), self.write(out, d));
            for i in 0..self.span {
                out[i] = 0.5 * scale * (below[i] + above[i]);
            }
        }
        let (density, out) = (self.read(cells, DENSITY, HERE), self.write(out, DENSITY));
        for i in 0..self.span {
            out[i] = scale * density[i];
        }
    }

    /// Adds the equilibrium of a small flow. After collision, velocity `u` carries momentum `(1 - alpha/2) u`.
    #[inline(always)]
    fn lift(self, velocity: &Field<f32>, pressure: &Field<f32>, drag: &Field<f32>, out: &mut [f32]) {
        // The inlet keeps its velocity and the outlet its density; otherwise an end follows its neighbour.
        let next = Self { y: self.y.clamp(1, self.layout.ny - 2), ..self };
        let (moves, swells) = (f32::from(self.y > 0), f32::from(self.y < self.layout.ny - 1));
        let (drag, pressure) = (self.read(drag, 0, HERE), next.read(pressure, 0, HERE));
        let mut momentum = [(); 3].map(|()| vec![0.0; self.span]);
        for d in 0..3 {
            let (below, above, out) = (
                next.read(velocity, d, along(d, -1)),
                next.read(velocity, d, HERE),
                &mut momentum[d][..self.span],
            );
            for i in 0..self.span {
                out[i] = moves * 0.5 * (below[i] + above[i]) * (1.0 - 0.5 * drag[i]);
            }
        }
        let (jx, jy, jz) = (&momentum[0][..self.span], &momentum[1][..self.span], &momentum[2][..self.span]);
        for q in 0..Q {
            let (w, out) = (3.0 * weight(q) as f32, self.write(out, q));
            let [cx, cy, cz] = VELOCITIES[q].map(|c| w * c as f32);
            for i in 0..self.span {
                out[i] += w * swells * pressure[i] + cx * jx[i] + cy * jy[i] + cz * jz[i];
            }
        }
    }

    /// Momentum is velocity where the drag is small, and elsewhere convection does not matter.
    #[inline(always)]
    fn wind(self, cells: &Field<f32>, drag: &Field<f32>, out: &mut [f32]) {
        for d in 0..3 {
            let (momentum, drag, out) =
                (self.read(cells, d, HERE), self.read(drag, 0, HERE), self.write(out, d));
            for i in 0..self.span {
                out[i] = momentum[i] / (1.0 + drag[i] * drag[i]);
            }
        }
    }

    #[inline(always)]
    fn diagonal(self, viscosity: f32, wind: &Field<f32>, conductance: &Field<f32>, out: &mut [f32]) {
        let (wx, wy, wz) = (self.read(wind, 0, HERE), self.read(wind, 1, HERE), self.read(wind, 2, HERE));
        // Nothing changes across the outlet, so the neighbour beyond it drops out. Backflow is resisted.
        let outlet = f32::from(self.y == self.layout.ny - 2);
        for d in 0..3 {
            let (conductance, out) = (self.read(conductance, d, HERE), self.write(out, d));
            for i in 0..self.span {
                let pair = |wind: f32| larger(2.0 * viscosity, wind.abs());
                let neighbours = pair(wx[i]) + pair(wy[i]) + pair(wz[i])
                    - outlet * (upwind(viscosity, -wy[i]) - BACKFLOW_LOSS as f32 * larger(-wy[i], 0.0));
                out[i] = conductance[i] / (1.0 + conductance[i] * (neighbours - viscosity));
            }
        }
    }

    /// Writes `finish(own velocity, rest of the momentum equation, inverse diagonal)` for each face.
    #[inline(always)]
    fn momentum(
        self,
        viscosity: f32,
        sign: f32,
        inputs: &[&Field<f32>],
        out: &mut [f32],
        finish: impl Fn(f32, f32, f32) -> f32,
    ) {
        let [velocity, pressure, rhs, wind, inverse] = inputs else {
            panic!("the momentum equation has five inputs")
        };
        let (wx, wy, wz) = (self.read(wind, 0, HERE), self.read(wind, 1, HERE), self.read(wind, 2, HERE));
        for d in 0..3 {
            let (west, east) = (self.read(velocity, d, along(0, -1)), self.read(velocity, d, along(0, 1)));
            let (south, north) = (self.read(velocity, d, along(1, -1)), self.read(velocity, d, along(1, 1)));
            let (down, up) = (self.read(velocity, d, along(2, -1)), self.read(velocity, d, along(2, 1)));
            let (below, above) = (self.read(pressure, 0, HERE), self.read(pressure, 0, along(d, 1)));
            let (own, rhs, inverse) =
                (self.read(velocity, d, HERE), self.read(rhs, d, HERE), self.read(inverse, d, HERE));
            let out = self.write(out, d);
            for i in 0..self.span {
                // The two weights of an axis differ by exactly the wind.
                let pair = |wind: f32, lower: f32, upper: f32| {
                    upwind(viscosity, sign * wind) * (lower + upper) - sign * wind * upper
                };
                let neighbours = pair(wx[i], west[i], east[i])
                    + pair(wy[i], south[i], north[i])
                    + pair(wz[i], down[i], up[i]);
                out[i] = finish(own[i], rhs[i] + neighbours + (below[i] - above[i]), inverse[i]);
            }
        }
    }

    /// A face quantity on the upper and lower faces of each cell, by axis.
    #[inline(always)]
    fn faces(self, field: &Field<f32>) -> [&[f32]; 6] {
        let (x, y, z) = (self.read(field, 0, HERE), self.read(field, 1, HERE), self.read(field, 2, HERE));
        [
            x,
            self.read(field, 0, along(0, -1)),
            y,
            self.read(field, 1, along(1, -1)),
            z,
            self.read(field, 2, along(2, -1)),
        ]
    }

    #[inline(always)]
    fn mass_defect(self, velocity: &Field<f32>, rhs: &Field<f32>, out: &mut [f32]) {
        let (u, rhs, out) = (self.faces(velocity), self.read(rhs, DENSITY, HERE), self.write(out, DENSITY));
        for i in 0..self.span {
            out[i] = rhs[i] - divergence(&u, i);
        }
    }

    #[inline(always)]
    fn relax_pressure(
        self,
        damping: f32,
        velocity: &Field<f32>,
        rhs: &Field<f32>,
        inverse: &Field<f32>,
        out: &mut [f32],
    ) {
        let (u, g, rhs) = (self.faces(velocity), self.faces(inverse), self.read(rhs, DENSITY, HERE));
        let out = self.write(out, 0);
        for i in 0..self.span {
            let sum = (g[0][i] + g[1][i]) + (g[2][i] + g[3][i]) + (g[4][i] + g[5][i]);
            let change = damping * (rhs[i] - divergence(&u, i)) / sum;
            out[i] += if sum > 0.0 { change } else { 0.0 };
        }
    }
}

#[inline(always)]
fn divergence(u: &[&[f32]; 6], i: usize) -> f32 {
    (u[0][i] - u[1][i]) + (u[2][i] - u[3][i]) + (u[4][i] - u[5][i])
}
