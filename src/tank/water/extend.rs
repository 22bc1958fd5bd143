//! Carries the flow a little way into the solids while it is advected.
//!
//! The velocity has a kink at a wall. Advection would smear a kink that moves across the grid, and so give the
//! fluid momentum that no body pays for. Continuing the shear in a straight line removes the kink, and it also
//! gives a value to the faces that the step uncovers.

use super::arrays::Faces;
use super::cut::FAR;
use super::lever::{Lever, Twist};
use super::solids::Placement;
use crate::backend::portable::{Array, Cell, Kernel, Machine, Mask, Number, Window};

/// The Reynolds number of the slip across one cell. Around this the grid ceases to resolve the layer at the
/// wall, and the straight line gives way to the body's own velocity.
const RESOLVED: f64 = 8.0;
/// The weight of a face two steps away, which matters only where there is no nearer one.
const SECOND: f64 = 0.05;

#[derive(Clone, Copy)]
pub struct Extend<'a> {
    pub component: usize,
    pub faces: Faces,
    pub placement: &'a Placement,
    pub twist: Twist,
    pub viscosity: f32,
    pub velocity: Array,
    /// Keeps the velocity as it was.
    pub saved: Array,
}

impl Extend<'_> {
    /// The line is fitted to neighbouring faces, so it is written elsewhere and then swapped in.
    pub fn apply(self, machine: &mut Machine, window: Window) {
        machine.run(window, Fit(self));
        machine.run(window, Swap(self));
    }

    #[inline(always)]
    fn is_inside<C: Cell>(&self, cell: &C) -> Mask<C> {
        cell.get(self.faces.height).below(0.0) & cell.get(self.faces.owner).is(self.placement.owner(cell))
    }
}

/// Sets `saved` to the extended velocity, within the solid.
#[derive(Clone, Copy)]
struct Fit<'a>(Extend<'a>);

impl Kernel for Fit<'_> {
    const COST: usize = 4;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let Extend { component: own, faces, placement, twist, viscosity, velocity, saved } = self.0;
        let zero = cell.zero();
        let body = Lever::new(cell, placement, own, zero + 1.0).speed(cell, &twist);
        let [next, last] = [twist[3 + (own + 1) % 3], twist[3 + (own + 2) % 3]];
        // A least-squares line through the wall, over the fluid's faces within two steps along each axis.
        let (mut moment, mut inertia) = (zero, zero);
        for (n, turning) in [0.0, -last, next].into_iter().enumerate() {
            for (steps, weight) in [(-2, SECOND), (-1, 1.0), (1, 1.0), (2, SECOND)] {
                let height = cell.get(faces.height.shifted((own + n) % 3, steps));
                let fluid = cell.get(velocity.shifted((own + n) % 3, steps));
                let slip = fluid - body - cell.number(turning * steps as f32);
                let counts = height.above(0.0) & height.below(FAR.into());
                moment = moment + (height * slip * weight).only(counts);
                inertia = inertia + (height * height * weight).only(counts);
            }
        }
        let (given, is_inside) = (cell.get(velocity), self.0.is_inside(cell));
        let shear = moment / inertia.at_least(1e-4);
        let excess = (shear / (cell.number(viscosity) * RESOLVED).at_least(1e-20)).abs().at_most(1e6);
        let extended =
            given.towards(body + cell.get(faces.height) * shear, (zero + 1.0) / (excess * excess + 1.0));
        cell.set(saved, C::N::select(is_inside, extended, cell.get(saved)));
    }
}

/// Exchanges the velocity and `saved`, within the solid.
#[derive(Clone, Copy)]
struct Swap<'a>(Extend<'a>);

impl Kernel for Swap<'_> {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let Extend { velocity, saved, .. } = self.0;
        let (is_inside, given, extended) = (self.0.is_inside(cell), cell.get(velocity), cell.get(saved));
        cell.set(saved, C::N::select(is_inside, given, extended));
        cell.set(velocity, C::N::select(is_inside, extended, given));
    }
}

/// Undoes the extension. A face that holds some fluid keeps only the change that advection made to it.
#[derive(Clone, Copy)]
pub struct Withdraw<'a> {
    pub extension: Extend<'a>,
    pub guess: Array,
}

impl Kernel for Withdraw<'_> {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let Extend { faces, velocity, saved, .. } = self.extension;
        let (is_inside, extended, given) =
            (self.extension.is_inside(cell), cell.get(velocity), cell.get(saved));
        let holds_fluid = is_inside & cell.get(faces.area).above(0.0);
        cell.set(self.guess, cell.get(self.guess) + (given - extended).only(holds_fluid));
        cell.set(velocity, C::N::select(is_inside, given, extended));
    }
}
