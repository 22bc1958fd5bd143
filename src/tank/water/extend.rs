//! Carries the flow a little way into the solids before it is advected.
//!
//! The velocity has a kink at a wall. Advection would smear a kink that moves across the grid, and so take
//! momentum from the fluid that no body receives. Continuing the shear in a straight line removes the kink.

use super::Water;
use super::arrays::Faces;
use super::lever::{Lever, Twist, rounded};
use super::solids::Placement;
use crate::backend::portable::{Array, Cell, Kernel, Number};

fn knob(name: &str, or: f32) -> f32 {
    std::env::var(name).map_or(or, |v| v.parse().unwrap())
}

impl Water {
    pub(super) fn extend(&mut self) {
        let viscosity = self.viscosity() as f32;
        let Self { machine, arrays, sides, solids, last, .. } = self;
        for (component, velocity) in arrays.now.velocity.into_iter().enumerate() {
            for placement in &solids.placements {
                let (faces, twist) = (arrays.faces[component], rounded(last.twists[placement.solid]));
                let kernel = Extend { component, faces, placement, twist, velocity, resolved: viscosity * knob("RE0", 8.0), slip: knob("SLIP", 0.0), far: knob("FAR", 0.05) };
                machine.run(placement.window.overlap(sides.faces[component]), kernel);
            }
            machine.fill_ghosts(velocity, &sides.velocity[component]);
        }
    }
}

#[derive(Clone, Copy)]
struct Extend<'a> {
    component: usize,
    faces: Faces,
    placement: &'a Placement,
    twist: Twist,
    velocity: Array,
    /// The shear beyond which the grid does not resolve the layer at the wall.
    resolved: f32,
    slip: f32,
    far: f32,
}

impl Kernel for Extend<'_> {
    const COST: usize = 4;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let (own, zero) = (self.component, cell.zero());
        let body = Lever::new(cell, self.placement, own, zero + 1.0).speed(cell, &self.twist);
        let turning = [zero, -cell.number(self.twist[3 + (own + 2) % 3]), cell.number(self.twist[3 + (own + 1) % 3])];
        // A least-squares line through the wall, over the fluid's faces within two steps along each axis.
        let (mut moment, mut inertia) = (zero, zero);
        let (mut sum, mut count) = (zero, zero);
        for (n, &turning) in turning.iter().enumerate() {
            for steps in [-2, -1, 1, 2] {
                let axis = (own + n) % 3;
                let height = cell.get(self.faces.height.shifted(axis, steps)).at_least(0.0);
                let relative = cell.get(self.velocity.shifted(axis, steps)) - body - turning * f64::from(steps);
                let weight = if steps.abs() == 1 { height } else { height * cell.number(self.far) };
                (moment, inertia) = (moment + (weight * relative).only(height.above(0.0)), inertia + weight * height);
                (sum, count) = (moment, count + weight);
            }
        }
        let (height, given) = (cell.get(self.faces.height), cell.get(self.velocity));
        let shear = moment / inertia.at_least(1e-6);
        let excess = shear / cell.number(self.resolved).at_least(1e-12);
        let rough = C::N::select(cell.get(self.faces.area).above(0.0), given, body + cell.number(self.slip) * sum / count.at_least(1e-6));
        let extended = rough.towards(body + height * shear, (zero + 1.0) / (excess * excess + 1.0));
        let is_inside = height.below(0.0) & inertia.above(1e-6) & cell.get(self.faces.owner).is(self.placement.owner(cell));
        cell.set(self.velocity, C::N::select(is_inside, extended, given));
    }
}
