//! The kernels that turn signed distances into open areas and viscous links.
//!
//! Distances are in cells, and are sampled at every half cell: eight points for each index.

use super::arrays::{CUT, Faces};
use super::solids::Placement;
use crate::backend::portable::{Array, Cell, Index, Kernel, Number, Window};
use crate::geometry::{Samples, Solid};

/// What a distance starts as, before any solid lowers it.
pub const FAR: f32 = 4.0;
/// Solids are grown by this, so that a face which lies in a surface is covered however it was rounded.
const SKIN: f64 = 5e-4;
/// A face with less open area is closed.
const LEAST_AREA: f64 = 2e-3;
/// No wall counts as nearer to a face than this.
const LEAST_GAP: f64 = 0.05;
const TINY: f64 = 1e-20;

/// The points at `index + half / 2`; bit `d` of an array's number is its half along axis `d`.
#[derive(Clone, Copy)]
pub struct Distances(pub [Array; 8]);

impl Distances {
    #[inline(always)]
    fn at(&self, [x, y, z]: Index) -> Array {
        self.0[(x & 1 | (y & 1) << 1 | (z & 1) << 2) as usize]
            .shifted(0, x >> 1)
            .shifted(1, y >> 1)
            .shifted(2, z >> 1)
    }

    /// From the centre of the face across `component`, some half cells along an axis.
    #[inline(always)]
    pub fn beside(&self, component: usize, axis: usize, halves: i32) -> Array {
        let mut half = [1; 3];
        half[component] = 0;
        half[axis] += halves;
        self.at(half)
    }
}

/// One solid at one place.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub solid: &'a Solid,
    pub meshes: &'a [Array],
    pub placement: &'a Placement,
    pub cell_size: f64,
}

struct MeshArrays<'a, C>(&'a C, &'a [Array]);

impl<C: Cell> Samples<C::N> for MeshArrays<'_, C> {
    #[inline(always)]
    fn corners(&self, mesh: usize, index: [C::N; 3]) -> [C::N; 8] {
        self.0.corners(self.1[mesh], index)
    }
}

impl Probe<'_> {
    /// At a point given from the cell's lowest corner.
    #[inline(always)]
    fn distance<C: Cell>(&self, cell: &C, offset: [C::N; 3]) -> C::N {
        let mut local = [cell.zero(); 3];
        for (axis, &offset) in offset.iter().enumerate() {
            let arm = self.placement.arm(cell, axis) + offset;
            for (part, &cosine) in local.iter_mut().zip(&self.placement.axes[axis]) {
                *part = *part + arm * cell.number(cosine);
            }
        }
        self.solid.distance_with(&MeshArrays(cell, self.meshes), local) * self.cell_size.recip() - SKIN
    }
}

/// Lowers the distances to those of one solid, and makes it the owner of the faces that it is nearest to.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub probe: Probe<'a>,
    pub distances: Distances,
    pub owners: [Array; 3],
}

impl Kernel for Sample<'_> {
    const COST: usize = 10;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        for (point, &array) in self.distances.0.iter().enumerate() {
            let mut offset = [cell.zero(); 3];
            for (axis, part) in offset.iter_mut().enumerate() {
                *part = part.constant(0.5 * (point >> axis & 1) as f64);
            }
            let (distance, least) = (self.probe.distance(cell, offset), cell.get(array));
            cell.set(array, distance.min(least));
            if point.count_ones() == 2 {
                let owners = self.owners[point.trailing_ones() as usize];
                let owner =
                    C::N::select(distance.less(least), self.probe.placement.owner(cell), cell.get(owners));
                cell.set(owners, owner);
            }
        }
    }
}

/// The covered share of each face, from eight triangles around its centre; or all or none of it, for voxels.
#[derive(Clone, Copy)]
pub struct Cover {
    pub component: usize,
    pub distances: Distances,
    pub covered: Array,
    pub voxels: bool,
}

/// The share of a triangle where the linear function with these corner values is negative.
#[inline(always)]
fn negative_share<N: Number>(a: N, b: N, c: N) -> N {
    let (low, high, middle) = (a.min(b).min(c), a.max(b).max(c), a.min(b).max(a.max(b).min(c)));
    let is_mostly_outside = middle.above(0.0);
    let tip = N::select(is_mostly_outside, (-low).at_least(0.0), high.at_least(0.0));
    let corner = tip * tip / ((tip + middle.abs()) * (high - low)).at_least(TINY);
    N::select(is_mostly_outside, corner, -corner + 1.0)
}

impl Kernel for Cover {
    const COST: usize = 4;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        const RING: [[i32; 2]; 8] = [[0, 0], [1, 0], [2, 0], [2, 1], [2, 2], [1, 2], [0, 2], [0, 1]];
        let (own, one) = (self.component, cell.zero() + 1.0);
        if self.voxels {
            let nearest = cell
                .get(self.distances.beside(own, own, -1))
                .min(cell.get(self.distances.beside(own, own, 1)));
            return cell.set(self.covered, one.only(nearest.below(0.0)));
        }
        let mut ring = [cell.zero(); 8];
        for (value, [a, b]) in ring.iter_mut().zip(RING) {
            let mut half = [0; 3];
            (half[(own + 1) % 3], half[(own + 2) % 3]) = (a, b);
            *value = cell.get(self.distances.at(half));
        }
        let (centre, mut sum) = (cell.get(self.distances.beside(own, own, 0)), cell.zero());
        for n in 0..8 {
            sum = sum + negative_share(centre, ring[n], ring[(n + 1) % 8]) * 0.125;
        }
        cell.set(self.covered, C::N::select(sum.above(1.0 - LEAST_AREA), one, sum));
    }
}

/// Covers each face whose link between cell centres crosses the mid-surface of a thin part of one solid. There
/// the normals at the two centres point away from each other.
#[derive(Clone, Copy)]
pub struct Seal<'a> {
    pub probe: Probe<'a>,
    pub component: usize,
    pub covered: Array,
}

impl Kernel for Seal<'_> {
    const COST: usize = 10;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        /// A plate is often centred on the cell centres themselves, so the links run a little beside those.
        const CENTRE: [f64; 3] = [0.5071, 0.5113, 0.5037];
        const STEP: f64 = 2e-3;
        let own = self.component;
        // At each end: a step along each axis, and then none.
        let mut found = [cell.zero(); 9];
        for n in 0..9 {
            let mut offset = [cell.zero(); 3];
            for (axis, part) in offset.iter_mut().enumerate() {
                let step = if n < 8 && n % 4 == axis { STEP } else { 0.0 };
                *part = part.constant(CENTRE[axis] + step - f64::from(u8::from(axis == own && n < 4)));
            }
            if n == 8 {
                offset[own] = offset[own] - found[7] / (found[3] + found[7]).at_least(TINY);
            }
            found[n] = self.probe.distance(cell, offset);
        }
        let (lower, upper, mut cosine) = (found[3], found[7], cell.zero());
        for axis in 0..3 {
            cosine = cosine + (found[axis] - lower) * (found[4 + axis] - upper) * (STEP * STEP).recip();
        }
        let parts = (found[own] - lower).less(found[4 + own] - upper) & cosine.below(-0.2);
        let is_hit = lower.min(upper).below(0.0) | found[8].below(0.0);
        let covered = cell.get(self.covered);
        cell.set(self.covered, C::N::select(parts & is_hit, covered.constant(1.0), covered));
    }
}

/// Looks for one solid on the link from each face up each axis. If a plate lies between two faces, it holds
/// the point that divides the link as their distances do.
#[derive(Clone, Copy)]
pub struct Pierce<'a> {
    pub probe: Probe<'a>,
    pub component: usize,
    pub distances: Distances,
    /// Lowered to the distance at that point.
    pub between: [Array; 3],
}

impl Kernel for Pierce<'_> {
    const COST: usize = 5;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        for (axis, &between) in self.between.iter().enumerate() {
            let own = cell.get(self.distances.beside(self.component, axis, 0)).at_least(TINY);
            let next = cell.get(self.distances.beside(self.component, axis, 2)).at_least(TINY);
            let mut offset = [cell.zero() + 0.5; 3];
            offset[self.component] = cell.zero();
            offset[axis] = offset[axis] + own / (own + next);
            cell.set(between, cell.get(between).min(self.probe.distance(cell, offset)));
        }
    }
}

/// The stencil of the viscous equation, with the true distance to each wall (Gibou et al. 2002). An open face
/// whose centre lies in a solid has no links, and is held by that solid alone.
#[derive(Clone, Copy)]
pub struct Link {
    pub component: usize,
    pub faces: Faces,
    /// The unknown faces, and how each side beyond them grips.
    pub unknowns: Window,
    pub grips: [Option<f32>; 6],
    /// None for voxels.
    pub distances: Option<Distances>,
    pub between: Option<[Array; 3]>,
    pub inertia: f32,
    pub viscosity: f32,
}

impl Link {
    #[inline(always)]
    fn distance<C: Cell>(&self, cell: &C, side: usize, halves: i32) -> C::N {
        match &self.distances {
            Some(distances) => {
                cell.get(distances.beside(self.component, side / 2, [-halves, halves][side % 2]))
            }
            None => cell.zero() + 1.0,
        }
    }
}

impl Kernel for Link {
    const COST: usize = 5;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let (area, own, one) = (cell.get(self.faces.area), self.distance(cell, 0, 0), cell.zero() + 1.0);
        let (mut links, mut friction, mut stiffness) = (cell.zero(), cell.zero(), cell.zero());
        for side in 0..6 {
            let (axis, midway, next) = (side / 2, self.distance(cell, side, 1), self.distance(cell, side, 2));
            let far_gap =
                C::N::select(next.below(0.0), midway / (midway - next).at_least(TINY) * 0.5 + 0.5, one);
            let mut gap = C::N::select(midway.below(0.0), own / (own - midway).at_least(TINY) * 0.5, far_gap);
            let mut is_joined = cell.get(self.faces.area.beside(side)).above(0.0) & next.above(0.0);
            let mut weight = one;
            if let Some(between) = self.between {
                let is_cut =
                    cell.get(between[axis].shifted(axis, side as i32 % 2 - 1)).below(0.0) & next.above(0.0);
                gap = C::N::select(is_cut, gap.min(own / (own + next).at_least(TINY)), gap);
                is_joined = is_joined & !is_cut;
                links = links + one.constant(f64::from(1 << (CUT + side))).only(is_cut);
            }
            if let Some(grip) = self.grips[side] {
                let last = [self.unknowns.low[axis], self.unknowns.high[axis] - 1][side % 2];
                let is_last = cell.index(axis).is(cell.number(last as f32));
                weight = C::N::select(is_last, cell.number(grip), one);
                is_joined = is_joined | is_last;
            }
            links = links + one.constant(f64::from(1 << side)).only(is_joined);
            friction = friction + (one / gap.at_least(LEAST_GAP)).only(!is_joined);
            stiffness = stiffness + weight.only(is_joined);
        }
        let is_free = area.above(0.0) & own.above(0.0);
        // A solid too small to reach a link still holds a face that it covers, or pressure alone would move it.
        let friction = friction.max((one - area) * 4.0);
        let friction = C::N::select(is_free, friction, one.constant(LEAST_GAP.recip()).only(area.above(0.0)));
        let stiffness = friction + stiffness.only(is_free);
        cell.set(self.faces.links, links.only(is_free));
        cell.set(self.faces.friction, friction);
        cell.set(self.faces.height, C::N::select(is_free, own, own.at_most(0.0)));
        cell.set(
            self.faces.diagonal,
            area * cell.number(self.inertia) + stiffness * cell.number(self.viscosity),
        );
    }
}

/// Notes through which of its sides each cell is open.
#[derive(Clone, Copy)]
pub struct Open {
    pub areas: [Array; 3],
    pub openings: Array,
}

impl Kernel for Open {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let mut openings = cell.zero();
        for side in 0..6 {
            let is_open = cell.get(self.areas[side / 2].on_side(side)).above(0.0);
            openings = openings + openings.constant(f64::from(1 << side)).only(is_open);
        }
        cell.set(self.openings, openings);
    }
}
