//! The hydrostatic wrench on each body, from the volume that it displaces and that volume's centroid.

use rayon::prelude::*;

use super::{Hull, Motion, Setup};
use crate::geometry::{Bounds, Grid, Point, Pose, Solid, placed};
use crate::rigid::{Spatial, spatial};

/// Blocks along each axis of a body's box, and samples along each axis of a block.
const BLOCKS: usize = 12;
const SAMPLES: usize = 4;
/// How often the box around two bodies' overlap is halved, where a surface runs through it.
const HALVINGS: usize = 5;
/// Multiples of these fill a cube evenly. Samples at the blocks' centres would all err alike along a face.
const SCATTER: Point = Point::new(0.819_172_513_4, 0.671_043_606_7, 0.549_700_477_9);

/// In SI units. Water is displaced only once where bodies overlap, and they share its weight equally. One that is
/// [filled](Hull::is_filled) keeps the whole.
pub fn wrenches(displacements: &[Displacement], setup: &Setup, motions: &[Motion]) -> Vec<Spatial> {
    if setup.gravity == Point::zeros() {
        return vec![Spatial::zeros(); motions.len()];
    }
    let own = |(body, motion): (&Displacement, &Motion)| body.wrench(setup, &motion.pose);
    let mut wrenches: Vec<_> = displacements.iter().zip(motions).map(own).collect();
    let boxes: Vec<_> =
        setup.hulls.iter().zip(motions).map(|(hull, motion)| hull.solid.bounds_at(&motion.pose)).collect();
    let common = |[a, b]: [usize; 2]| boxes[a].overlap(boxes[b]);
    let pairs = (0..boxes.len()).flat_map(|b| (0..b).map(move |a| [a, b]));
    let yields = |body: &usize| !setup.hulls[*body].is_filled;
    let pairs: Vec<_> =
        pairs.filter(|&pair| pair.iter().any(yields) && common(pair).meets(setup.wet_region())).collect();
    let share = |&pair: &[usize; 2]| {
        let others = (0..boxes.len()).filter(|body| !pair.contains(body) && boxes[*body].meets(common(pair)));
        Overlap { setup, motions, pair, others: others.collect() }.share()
    };
    let shares: Vec<_> = pairs.par_iter().map(share).collect();
    for (pair, (volume, moment)) in pairs.into_iter().zip(shares) {
        for body in pair.into_iter().filter(yields) {
            wrenches[body] -= lift(setup, volume, moment - motions[body].pose.translation.vector * volume);
        }
    }
    wrenches
}

/// On a volume with this first moment, in world axes.
fn lift(setup: &Setup, volume: f64, moment: Point) -> Spatial {
    let lift = -setup.gravity * setup.density;
    spatial(lift * volume, moment.cross(&lift))
}

/// The image of a point that lies between the periodic sides.
fn wrapped(setup: &Setup, mut point: Point) -> Point {
    let Bounds { min, max } = setup.grid.bounds();
    for axis in (0..3).filter(|&axis| setup.periodic()[axis]) {
        point[axis] = min[axis] + (point[axis] - min[axis]).rem_euclid(max[axis] - min[axis]);
    }
    point
}

fn is_finite(bounds: Bounds) -> bool {
    bounds.size().amax().is_finite()
}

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
    pub fn new(Hull { solid, volume, centroid, .. }: &Hull, grid: &Grid) -> Self {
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

    /// As if there were no other body.
    fn wrench(&self, setup: &Setup, pose: &Pose) -> Spatial {
        if self.lumps.is_empty() {
            return Spatial::zeros();
        }
        let pose = Pose::from_parts(wrapped(setup, pose.translation.vector).into(), pose.rotation);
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
            let at = placed(&pose, at);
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
                return Spatial::zeros();
            }
        }
        lift(setup, volume, pose.rotation * moment)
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

/// The volume that two bodies both claim. Where n bodies do, each must give up (n - 1) / n of it, which is
/// 1 / n to each of the others.
struct Overlap<'a> {
    setup: &'a Setup,
    motions: &'a [Motion],
    pair: [usize; 2],
    /// The bodies that may claim some of it too.
    others: Vec<usize>,
}

impl Overlap<'_> {
    /// The volume that each of the two gives up, and its first moment about the world's origin.
    fn share(&self) -> (f64, Point) {
        let solids = self.pair.map(|body| &self.setup.hulls[body].solid);
        let poses = self.pair.map(|body| self.motions[body].pose);
        // In either body's frame the samples move with it. The frame with the smaller box has the finer ones.
        let views = poses.map(|frame| {
            let [first, second] = [0, 1].map(|n| solids[n].bounds_at(&frame.inv_mul(&poses[n])));
            (frame, first.overlap(second))
        });
        if views.iter().any(|(_, bounds)| !(bounds.min < bounds.max && is_finite(*bounds))) {
            return (0.0, Point::zeros());
        }
        let (frame, bounds) = views[usize::from(views[1].1.size().product() < views[0].1.size().product())];
        self.within(&frame, bounds.centre(), bounds.size(), 1)
    }

    /// The whole box is block 1, and the eighths of block n are 8 n to 8 n + 7.
    fn within(&self, frame: &Pose, centre: Point, size: Point, block: usize) -> (f64, Point) {
        if block >> (3 * HALVINGS) > 0 {
            // The errors of two opposite samples largely cancel.
            let scatter = SCATTER.zip_map(&size, |step, size| ((step * block as f64).fract() - 0.5) * size);
            let shares = [centre + scatter, centre - scatter].map(|sample| self.at(placed(frame, sample)).0);
            let volume = (shares[0] + shares[1]) / 2.0 * size.product();
            return (volume, placed(frame, centre) * volume);
        }
        let at = placed(frame, centre);
        let (share, clearance) = self.at(at);
        if clearance > size.norm() / 2.0 {
            let volume = share * size.product();
            return (volume, at * volume);
        }
        (0..8).fold((0.0, Point::zeros()), |(volume, moment), octant| {
            let offset = Point::from_fn(|axis, _| size[axis] * [-0.25, 0.25][octant >> axis & 1]);
            let part = self.within(frame, centre + offset, size / 2.0, 8 * block + octant);
            (volume + part.0, moment + part.1)
        })
    }

    /// The share that is given up at a point, and a distance within which it is the same.
    fn at(&self, point: Point) -> (f64, f64) {
        let distance = |body: usize| {
            let local = self.motions[body].pose.inverse_transform_point(&point.into());
            self.setup.hulls[body].solid.distance(local.coords)
        };
        let outside = distance(self.pair[0]).max(distance(self.pair[1]));
        if outside >= 0.0 {
            return (0.0, outside);
        }
        let tank = self.setup.wet_region();
        let depth = (point - tank.min).inf(&(tank.max - point)).min();
        let depth = depth.min(self.setup.statics.distance(wrapped(self.setup, point)));
        if depth <= 0.0 {
            return (0.0, -depth);
        }
        let (mut count, mut clearance) = (2.0, depth.min(-outside));
        for distance in self.others.iter().map(|&body| distance(body)) {
            (count, clearance) = (count + f64::from(distance < 0.0), clearance.min(distance.abs()));
        }
        (1.0 / count, clearance)
    }
}
