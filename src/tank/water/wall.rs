//! Friction between the fluid and a solid.
//!
//! `E` maps a twist to the solid's velocity where the viscous links end, times their weights. The wrench is
//! `E^T u - G q`, with `G` such that it comes from the velocity *relative* to the solid. That is the whole stress at
//! a wall without slip, so it includes the torque `-2 mu V omega` that the Laplacian's own flux would miss.

use nalgebra::{Matrix3, Matrix6};

use super::arrays::Faces;
use super::lever::{Lever, Twist};
use super::solids::Placement;
use crate::backend::portable::{Array, Cell, Kernel, Machine, Number, Tally, Window};
use crate::error::Result;

/// The links that end on one solid.
#[derive(Clone, Copy)]
pub struct Wall<'a> {
    pub faces: [Faces; 3],
    pub placement: &'a Placement,
}

impl Wall<'_> {
    /// A face's row of `E`. A link of length `t` has the weight `1 / t` and lengthens the arm by `t`.
    #[inline(always)]
    fn lever<C: Cell>(&self, cell: &C, component: usize) -> Lever<C::N> {
        let faces = &self.faces[component];
        let (links, is_own) = (cell.get(faces.links), cell.get(faces.owner).is(self.placement.owner(cell)));
        let mut lever = Lever::new(cell, self.placement, component, cell.get(faces.friction).only(is_own));
        for (n, arm) in lever.arm.iter_mut().enumerate() {
            let (side, one) = (2 * ((component + 1 + n) % 3), arm.constant(1.0).only(is_own));
            *arm = *arm + one.only(links.bit(side)) - one.only(links.bit(side + 1));
        }
        lever
    }
}

/// `E^T values`
#[derive(Clone, Copy)]
pub struct Drag<'a> {
    pub wall: Wall<'a>,
    pub values: [Array; 3],
}

impl Kernel for Drag<'_> {
    const SUMS: usize = 6;
    const COST: usize = 3;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        for component in 0..3 {
            self.wall.lever(cell, component).push(cell, cell.get(self.values[component]));
        }
    }
}

/// `to += E twist`
#[derive(Clone, Copy)]
pub struct Stir<'a> {
    pub wall: Wall<'a>,
    pub twist: Twist,
    pub to: [Array; 3],
}

impl Kernel for Stir<'_> {
    const COST: usize = 3;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        for component in 0..3 {
            let speed = self.wall.lever(cell, component).speed(cell, &self.twist);
            cell.set(self.to[component], cell.get(self.to[component]) + speed);
        }
    }
}

/// One component's part of `G`. The first nine sums are the Laplacian's own flux, and the last three what the
/// relative velocity adds to the torque of a spin.
#[derive(Clone, Copy)]
pub struct Damping<'a> {
    wall: Wall<'a>,
    component: usize,
}

impl Kernel for Damping<'_> {
    const SUMS: usize = 12;
    const COST: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let wall = self.wall.lever(cell, self.component).row();
        let face = Lever::new(cell, self.wall.placement, self.component, cell.zero() + 1.0).row();
        let inverse = (cell.zero() + 1.0) / wall[0].at_least(1e-3);
        for n in 0..9 {
            let (i, j) = (n / 3, n % 3);
            let own = if i == 0 || j == 0 { wall[i + j] } else { wall[i] * wall[j] * inverse };
            cell.add(n, own);
            if 0 < i && i <= j {
                cell.add(7 + i + j, (wall[i] * face[j] + wall[j] * face[i]) * 0.5 - own);
            }
        }
    }
}

impl<'a> Damping<'a> {
    /// For the bodies among these walls.
    pub fn ask(machine: &mut Machine, walls: &[Wall<'a>], within: Window) -> Vec<(Self, Tally)> {
        let bodies = walls.iter().filter(|wall| wall.placement.solid > 0);
        let kernels = bodies.flat_map(|&wall| [0, 1, 2].map(|component| Self { wall, component }));
        kernels
            .map(|kernel| (kernel, machine.run(kernel.wall.placement.window.overlap(within), kernel)))
            .collect()
    }

    /// `G` for each solid.
    pub fn read(
        machine: &mut Machine,
        asked: Vec<(Self, Tally)>,
        solids: usize,
        is_container: impl Fn(usize) -> bool,
    ) -> Result<Vec<Matrix6<f64>>> {
        let mut matrices = vec![(Matrix6::zeros(), Matrix3::<f64>::zeros()); solids];
        for (Self { wall, component }, tally) in asked {
            let (sums, parts) = (machine.read(&tally)?.sums, Lever::<f64>::parts(component));
            let (own, spin) = &mut matrices[wall.placement.solid];
            for (i, j) in (0..9).map(|n| (n / 3, n % 3)) {
                own[(parts[i], parts[j])] += sums[3 * i + j];
                if i > 0 && j > 0 {
                    spin[(parts[i] - 3, parts[j] - 3)] += sums[7 + i + j];
                }
            }
        }
        let whole = |(solid, (mut own, mut spin)): (usize, (Matrix6<f64>, Matrix3<f64>))| {
            // That is twice the volume within the wetted surface. If the surface is not closed, as where a body
            // leaves the tank, it can come out negative, and friction would then drive the body.
            if spin != Matrix3::zeros() && spin.sum().is_finite() && !is_container(solid) {
                let mut eigen = spin.symmetric_eigen();
                eigen.eigenvalues.apply(|value| *value = value.max(0.0));
                spin = eigen.recompose();
            }
            let mut corner = own.fixed_view_mut::<3, 3>(3, 3);
            corner += spin;
            own
        };
        Ok(matrices.into_iter().enumerate().map(whole).collect())
    }
}
