//! The sides of the tank: which faces are unknowns, and what lies beyond them.

use super::{Setup, Side};
use crate::backend::portable::{Extent, GHOSTS, Ghosts, Image, Window};

pub struct Sides {
    /// Side `2d` faces down axis `d`, and side `2d + 1` up it.
    pub kinds: [Side; 6],
    pub periodic: [bool; 3],
    /// The unknown faces across each axis, and a window that holds all of those and the cells.
    pub faces: [Window; 3],
    pub reach: Window,
    /// The ghosts of each component of the velocity, and of a change in it.
    pub velocity: [Ghosts; 3],
    pub change: [Ghosts; 3],
    /// Only wrapped around, for an array whose other ghosts stay as they are.
    pub wrapped: Ghosts,
    /// The speed into the tank through each side.
    pub inflow: [f32; 6],
}

impl Sides {
    pub fn new(setup: &Setup) -> Self {
        let (extent, periodic) = (Extent::new(setup.grid.shape), setup.periodic());
        let kinds: [Side; 6] = std::array::from_fn(|side| setup.sides[side / 2][side % 2]);
        let faces = [0, 1, 2].map(|axis| {
            let [low, high] = setup.sides[axis];
            extent.cells().spanning(
                axis,
                low.is_sealed().into(),
                extent.size[axis] + i32::from(high == Side::Open),
            )
        });
        let ghosts = |component: usize, unit: f64| {
            let mut ghosts = Ghosts::wrapped(extent, periodic, GHOSTS);
            for side in (0..6).filter(|side| !periodic[side / 2]) {
                ghosts.0[side / 2].extend(images(kinds[side], side, extent.size[side / 2], component, unit));
            }
            // A prescribed face comes first, since in a very narrow tank it may be mirrored.
            ghosts.0.iter_mut().for_each(|images| images.sort_by_key(|image| image.scale != 0.0));
            ghosts
        };
        let unit = setup.units().speed.recip();
        let inflow = std::array::from_fn(|side| match kinds[side] {
            Side::Inflow { velocity } => (velocity[side / 2] * unit * [1.0, -1.0][side % 2]) as f32,
            _ => 0.0,
        });
        Self {
            kinds,
            periodic,
            faces,
            reach: faces.into_iter().fold(extent.cells(), Window::join),
            velocity: [0, 1, 2].map(|component| ghosts(component, unit)),
            change: [0, 1, 2].map(|component| ghosts(component, 0.0)),
            wrapped: Ghosts::wrapped(extent, periodic, GHOSTS),
            inflow,
        }
    }

    /// Zero next to a window of unknowns, or wrapped around.
    pub fn zero_around(&self, window: Window) -> Ghosts {
        let mut ghosts = self.wrapped.clone();
        for axis in (0..3).filter(|&axis| !self.periodic[axis]) {
            let layers = [window.low[axis] - 1, window.high[axis]];
            ghosts.0[axis] = layers.map(|to| Image { to, from: 0, scale: 0.0, offset: 0.0 }).into();
        }
        ghosts
    }

    /// Each sealed side, with the layer of cells along it.
    pub fn sealed(&self) -> impl Iterator<Item = (usize, Window)> {
        let layer =
            |side: usize| self.reach.layer(side / 2, [0, self.reach.extent.size[side / 2] - 1][side % 2]);
        (0..6).filter(|&side| self.kinds[side].is_sealed()).map(move |side| (side, layer(side)))
    }

    /// The inverse distance from the last face of a component to where a side holds it. It is zero if the side
    /// does not, and None if the side is periodic.
    pub fn grip(&self, component: usize, side: usize) -> Option<f32> {
        match self.kinds[side] {
            Side::Periodic => None,
            Side::Open => Some(0.0),
            _ if component == side / 2 => Some(1.0),
            Side::Slip => Some(0.0),
            Side::Wall { .. } | Side::Inflow { .. } => Some(2.0),
        }
    }
}

/// The layers of one component beyond a side. `unit` scales the side's own velocity.
fn images(kind: Side, side: usize, length: i32, component: usize, unit: f64) -> Vec<Image> {
    let is_normal = component == side / 2;
    // Counted inward from the side; for the normal component, 0 is the face in it.
    let last = length - i32::from(!is_normal);
    let index = |depth: i32| if side.is_multiple_of(2) { depth.min(last) } else { (last - depth).max(0) };
    let image = |to, from, scale, offset: f64| Image {
        to: index(to),
        from: index(from),
        scale,
        offset: (offset * unit) as f32,
    };
    let mut images = match (kind, is_normal) {
        (Side::Open | Side::Periodic, _) => vec![image(-1, 0, 1.0, 0.0), image(-2, 0, 1.0, 0.0)],
        (Side::Inflow { velocity }, true) => {
            [0, -1, -2].map(|to| image(to, 0, 0.0, velocity[component])).into()
        }
        (_, true) => vec![image(0, 0, 0.0, 0.0), image(-1, 1, -1.0, 0.0), image(-2, 2, -1.0, 0.0)],
        (Side::Slip, false) => vec![image(-1, 0, 1.0, 0.0), image(-2, 1, 1.0, 0.0)],
        (Side::Wall { velocity } | Side::Inflow { velocity }, false) => {
            [0, 1].map(|depth| image(-1 - depth, depth, -1.0, 2.0 * velocity[component])).into()
        }
    };
    images.retain(|image| image.to < length + GHOSTS);
    images
}
