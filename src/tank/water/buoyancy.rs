//! The hydrostatic wrench on a body, from the volume that it displaces and that volume's centroid.

use nalgebra::Isometry3;

use super::{Hull, Setup, Six};
use crate::geometry::{Bounds, Grid, Point, Solid};

/// Blocks along each axis of a body's box, and samples along each axis of a block.
const BLOCKS: usize = 12;
const SAMPLES: usize = 4;

/// A body's volume, as lumps that tell how much of it is in the water.
pub struct Displacement {
    pub is_container: bool,
    /// Each with its volume, which is negative for the hollow of a container.
    lumps: Vec<(Point, f64)>,
    /// The size of a block, and the box around them all.
    block: Point,
    bounds: Bounds,
    /// The volume and its first moment, when all of it counts.
    whole: (f64, Point),
}

impl Displacement {
    pub fn new(Hull { solid, volume, centroid }: &Hull, grid: &Grid) -> Self {
        let is_finite = |bounds: Bounds| bounds.size().amax().is_finite();
        let (is_bounded, is_container) = (is_finite(solid.bounds()), is_finite(solid.hollow()));
        // Of any other endless solid, only what may lie in the tank counts.
        let size = grid.bounds().size();
        let endless = solid.bounds().overlap(Bounds { min: -size, max: size });
        let (bounds, sign) = if is_container {
            (solid.hollow(), -1.0)
        } else if is_bounded {
            (solid.bounds(), 1.0)
        } else {
            (endless, 1.0)
        };
        let block = bounds.size() / BLOCKS as f64;
        let blocks = Grid::block([0; 3], [BLOCKS - 1; 3]).filter(|_| !solid.is_empty());
        let corner =
            |index: [usize; 3]| bounds.min + block.component_mul(&Point::from(index.map(|i| i as f64)));
        let mut lumps: Vec<_> = blocks.filter_map(|index| lump(solid, sign, corner(index), block)).collect();
        let mut whole = lumps
            .iter()
            .fold((0.0, Point::zeros()), |sum, &(at, volume)| (sum.0 + volume, sum.1 + at * volume));
        if is_bounded && *volume > 0.0 {
            lumps.iter_mut().for_each(|lump| lump.1 *= volume / whole.0);
            if lumps.is_empty() {
                lumps.push((*centroid, *volume));
            }
            whole = (*volume, centroid * *volume);
        }
        Self { is_container, lumps, block, bounds, whole }
    }

    /// In SI units.
    pub fn wrench(&self, setup: &Setup, pose: &Isometry3<f64>) -> Six {
        if self.lumps.is_empty() || setup.gravity == Point::zeros() {
            return Six::zeros();
        }
        let (mut pose, Bounds { min, max }) = (*pose, setup.grid.bounds());
        for axis in (0..3).filter(|&axis| setup.periodic()[axis]) {
            let along = &mut pose.translation.vector[axis];
            *along = min[axis] + (*along - min[axis]).rem_euclid(max[axis] - min[axis]);
        }
        let (mut tank, around) = (setup.grid.bounds(), self.bounds.placed(&pose));
        for axis in (0..3).filter(|&axis| {
            setup.periodic()[axis] && self.bounds.size()[axis] < 2.0 * setup.grid.bounds().size()[axis]
        }) {
            (tank.min[axis], tank.max[axis]) = (f64::NEG_INFINITY, f64::INFINITY);
        }
        let is_clear = setup.statics.distance(around.centre()) > self.bounds.size().norm() / 2.0;
        // A lump leaves the water gradually, over the width of its block.
        let width = pose.rotation.to_rotation_matrix().matrix().abs() * self.block;
        let immersed = |at: Point| {
            let at = pose.transform_point(&at.into()).coords;
            let depth = (at - tank.min).inf(&(tank.max - at)).component_div(&width);
            let clearance = if is_clear { 1.0 } else { setup.statics.distance(at) / self.block.min() };
            depth.iter().chain([&clearance]).map(|depth| (0.5 + depth).clamp(0.0, 1.0)).product::<f64>()
        };
        let (mut volume, mut moment) = self.whole;
        if !(is_clear && tank.holds(around)) {
            let mut is_wet = false;
            for &(at, lump) in &self.lumps {
                let share = immersed(at);
                (volume, moment) = (volume - (1.0 - share) * lump, moment - at * ((1.0 - share) * lump));
                is_wet |= share > 0.0;
            }
            if !is_wet {
                return Six::zeros();
            }
        }
        let lift = -setup.gravity * setup.density;
        let (force, torque) = (lift * volume, (pose.rotation * moment).cross(&lift));
        Six::new(force.x, force.y, force.z, torque.x, torque.y, torque.z)
    }
}

/// The centroid and volume of the part of a block where `sign` times the distance is negative.
fn lump(solid: &Solid, sign: f64, corner: Point, block: Point) -> Option<(Point, f64)> {
    let (centre, step) = (corner + block / 2.0, block / SAMPLES as f64);
    let distance = sign * solid.distance(centre);
    if distance.abs() > block.norm() / 2.0 {
        return (distance < 0.0).then_some((centre, sign * block.product()));
    }
    let (mut filled, mut moment) = (0.0, Point::zeros());
    for index in Grid::block([0; 3], [SAMPLES - 1; 3]) {
        let at = corner + step.component_mul(&Point::from(index.map(|i| i as f64 + 0.5)));
        let share = (0.5 - sign * solid.distance(at) / step.min()).clamp(0.0, 1.0);
        (filled, moment) = (filled + share, moment + at * share);
    }
    (filled > 0.0).then(|| (moment / filled, sign * filled * step.product()))
}
