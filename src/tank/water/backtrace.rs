//! Semi-Lagrangian advection, and MacCormack's correction to it (Selle et al. 2008).

use super::arrays::CUT;
use crate::backend::portable::{Array, Cell, Kernel, Number, trilinear};

/// The Courant number up to which the damping grows. More would overshoot on a chequered field.
const MOST_DAMPED: f64 = 0.25;

/// The faces of one component, from which paths are followed.
#[derive(Clone, Copy)]
pub struct Paths {
    pub component: usize,
    pub periodic: [bool; 3],
    /// Given if there may be thin plates.
    pub links: Option<Array>,
}

impl Paths {
    /// The values of an array around the point `offset` cells from the face's own index, and where in their
    /// cube it lies.
    #[inline(always)]
    fn around<C: Cell>(&self, cell: &C, array: Array, offset: [C::N; 3]) -> ([C::N; 8], [C::N; 3]) {
        let (mut index, mut share) = (offset, offset);
        for axis in 0..3 {
            share[axis] = offset[axis] - offset[axis].floor();
            index[axis] = cell.index(axis) + offset[axis].floor();
            if self.periodic[axis] {
                let length = cell.number(array.extent.size[axis] as f32);
                index[axis] = index[axis] - length * ((index[axis] + 0.5) / length).floor();
            }
        }
        (cell.corners(array, index), share)
    }

    #[inline(always)]
    fn sample<C: Cell>(&self, cell: &C, array: Array, offset: [C::N; 3]) -> C::N {
        let (corners, share) = self.around(cell, array, offset);
        trilinear(corners, share)
    }

    /// Without any part that leads through a thin plate.
    #[inline(always)]
    fn stopped<C: Cell>(&self, cell: &C, mut offset: [C::N; 3]) -> [C::N; 3] {
        if let Some(links) = self.links {
            let links = cell.get(links);
            for (axis, part) in offset.iter_mut().enumerate() {
                let (down, up) = (links.bit(CUT + 2 * axis), links.bit(CUT + 2 * axis + 1));
                *part = part.only(!(down & part.below(0.0) | up & part.above(0.0)));
            }
        }
        offset
    }
}

/// What the correction needs from the trace.
#[derive(Clone, Copy)]
pub struct Trail {
    /// The uncorrected value, and the least and greatest that went into it.
    pub value: Array,
    pub range: [Array; 2],
    /// Where the face's own fluid goes.
    pub ahead: [Array; 3],
}

/// Follows each face back by the midpoint rule, and takes the velocity and its increment from there.
#[derive(Clone, Copy)]
pub struct Trace {
    pub paths: Paths,
    pub wind: [Array; 3],
    pub velocity: Array,
    pub last_increment: Array,
    pub increment: Array,
    /// Their sum goes here, unless there is a trail.
    pub guess: Array,
    pub trail: Option<Trail>,
}

impl Kernel for Trace {
    const COST: usize = 10;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let (paths, own) = (&self.paths, self.paths.component);
        let (mut here, mut back) = ([cell.zero(); 3], [cell.zero(); 3]);
        for (axis, &wind) in self.wind.iter().enumerate() {
            let (before, after) = (wind.shifted(own, -1), wind.shifted(axis, 1));
            let around =
                cell.get(wind) + cell.get(before) + cell.get(after) + cell.get(after.shifted(own, -1));
            here[axis] = if axis == own { cell.get(wind) } else { around * 0.25 };
        }
        for (axis, &wind) in self.wind.iter().enumerate() {
            let mut midway = here;
            for (along, part) in midway.iter_mut().enumerate() {
                *part = *part * -0.5 + 0.5 * f64::from(i8::from(along == axis) - i8::from(along == own));
            }
            back[axis] = -paths.sample(cell, wind, midway);
        }
        let origin = paths.stopped(cell, back);
        let increment = paths.sample(cell, self.last_increment, origin);
        let (corners, share) = paths.around(cell, self.velocity, origin);
        cell.set(self.increment, increment);
        let Some(Trail { value, range, ahead }) = self.trail else {
            return cell.set(self.guess, trilinear(corners, share) + increment);
        };

        let (mut least, mut greatest) = (corners[0], corners[0]);
        for &corner in &corners[1..] {
            (least, greatest) = (least.min(corner), greatest.max(corner));
        }
        cell.set(value, trilinear(corners, share));
        cell.set(range[0], least);
        cell.set(range[1], greatest);
        // A path bends the same way ahead as behind.
        let onward =
            paths.stopped(cell, [here[0] * 2.0 + back[0], here[1] * 2.0 + back[1], here[2] * 2.0 + back[2]]);
        for axis in 0..3 {
            cell.set(ahead[axis], onward[axis]);
        }
    }
}

/// Carries the traced velocity back again, and takes off half of what the round trip changed.
///
/// In slow flow that alone is central differencing, on which ripples of the grid's own size grow without bound.
/// So it also damps fourth differences, as third-order upwinding does.
#[derive(Clone, Copy)]
pub struct Correct(pub Trace, pub Trail);

impl Kernel for Correct {
    const COST: usize = 4;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let Self(trace, Trail { value, range, ahead: [x, y, z] }) = *self;
        let (ahead, own) = ([cell.get(x), cell.get(y), cell.get(z)], cell.get(value));
        let mut corrected = own + (cell.get(trace.velocity) - trace.paths.sample(cell, value, ahead)) * 0.5;
        for (axis, travel) in ahead.into_iter().enumerate() {
            let near = cell.get(value.shifted(axis, -1)) + cell.get(value.shifted(axis, 1));
            let far = cell.get(value.shifted(axis, -2)) + cell.get(value.shifted(axis, 2));
            let mut damping = travel.abs().at_most(MOST_DAMPED) * (1.0 / 12.0);
            // The face in an open side has only one ghost beyond it.
            damping = damping.only(cell.index(axis).less(cell.number(value.extent.size[axis] as f32)));
            if let Some(links) = trace.paths.links {
                let (below, above) = (cell.get(links.shifted(axis, -1)), cell.get(links.shifted(axis, 1)));
                let (down, up) = (CUT + 2 * axis, CUT + 2 * axis + 1);
                damping = damping.only(!(below.bit(down) | below.bit(up) | above.bit(down) | above.bit(up)));
            }
            corrected = corrected - damping * (far - near * 4.0 + own * 6.0);
        }
        let held = corrected.max(cell.get(range[0])).min(cell.get(range[1]));
        cell.set(trace.guess, held + cell.get(trace.increment));
    }
}
