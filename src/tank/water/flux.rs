//! Advection by fluxes: third-order upwind values under Koren's limiter, in Runge-Kutta substeps.

use super::arrays::CUT;
use crate::backend::portable::{Array, Cell, Ghosts, Kernel, Machine, Number, Window};

/// The Courant numbers, summed over the axes, that two stages and three are trusted with.
const TWO_STAGES: f64 = 0.7;
const THREE_STAGES: f64 = 1.4;

/// How one component of the velocity is carried.
#[derive(Clone, Copy)]
pub struct Transport {
    pub component: usize,
    pub window: Window,
    pub wind: [Array; 3],
    /// Given if there may be thin plates.
    pub links: Option<Array>,
    pub courant: f64,
    pub spare: [Array; 2],
}

impl Transport {
    /// Sets `to` to the carried `from`, plus `plus`. Its ghosts are left to the caller.
    pub fn carry(self, machine: &mut Machine, ghosts: &Ghosts, from: Array, plus: Array, to: Array) {
        let substeps = ((self.courant / THREE_STAGES).ceil() as usize).max(1);
        let stages = if self.courant <= TWO_STAGES { 2 } else { 3 };
        for substep in 0..substeps {
            let base = if substep == 0 { from } else { to };
            let mut values = base;
            for left in (0..stages).rev() {
                let next = if left == 0 { to } else { self.spare[left - 1] };
                let plus = (left == 0 && substep + 1 == substeps).then_some(plus);
                let time = 1.0 / (substeps * (left + 1)) as f32;
                machine
                    .run(self.window, Stage::<true> { transport: self, base, values, time, plus, to: next });
                if plus.is_none() {
                    machine.fill_ghosts(next, ghosts);
                }
                values = next;
            }
        }
    }

    /// The same to first order, which is enough for an increment. `from` must be the first spare array.
    pub fn carry_roughly(self, machine: &mut Machine, ghosts: &Ghosts, mut from: Array, to: Array) {
        let substeps = (self.courant.ceil() as usize).max(1);
        for substep in 1..=substeps {
            let next = if substep == substeps { to } else { self.spare[substep % 2] };
            let time = 1.0 / substeps as f32;
            machine.fill_ghosts(from, ghosts);
            machine.run(
                self.window,
                Stage::<false> { transport: self, base: from, values: from, time, plus: None, to: next },
            );
            from = next;
        }
    }
}

/// `to = base - time * div(wind values) + plus`, less the part due to the wind's own divergence. That is zero but
/// in solids, and a uniform value then stays uniform there too.
#[derive(Clone, Copy)]
struct Stage<const LIMITED: bool> {
    transport: Transport,
    base: Array,
    values: Array,
    time: f32,
    plus: Option<Array>,
    to: Array,
}

/// From a cell's value to that at its downwind side, given the differences behind it and ahead of it.
#[inline(always)]
fn koren<N: Number>(behind: N, ahead: N) -> N {
    let third_order = behind * (1.0 / 6.0) + ahead * (1.0 / 3.0);
    third_order.min(behind.min(ahead).at_least(0.0)).max(behind.max(ahead).at_most(0.0))
}

impl<const LIMITED: bool> Stage<LIMITED> {
    /// Twice the outflow along one axis.
    #[inline(always)]
    fn outflow<C: Cell>(&self, cell: &C, axis: usize) -> C::N {
        let Transport { component, wind, links, .. } = &self.transport;
        let mut rises = [cell.zero(); 4];
        for (rise, upper) in rises.iter_mut().zip([-1, 0, 1, 2]) {
            *rise =
                cell.get(self.values.shifted(axis, upper)) - cell.get(self.values.shifted(axis, upper - 1));
            if let Some(links) = links {
                let (face, side) = if upper <= 0 { (upper, 2 * axis) } else { (upper - 1, 2 * axis + 1) };
                *rise = rise.only(!cell.get(links.shifted(axis, face)).bit(CUT + side));
            }
        }
        let [far_below, below, above, far_above] = rises;
        let (near, far) = (wind[axis], wind[axis].shifted(*component, -1));
        let low = cell.get(near) + cell.get(far);
        let high = cell.get(near.shifted(axis, 1)) + cell.get(far.shifted(axis, 1));
        if !LIMITED {
            return high.at_most(0.0) * above + low.at_least(0.0) * below;
        }
        let (enters, leaves) = (low.above(0.0), high.above(0.0));
        let lower = koren(C::N::select(enters, far_below, above), below);
        let upper = koren(C::N::select(leaves, below, far_above), above);
        high * C::N::select(leaves, upper, above - upper) + low * C::N::select(enters, below - lower, lower)
    }
}

impl<const LIMITED: bool> Kernel for Stage<LIMITED> {
    const COST: usize = 3;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let outflow = self.outflow(cell, 0) + self.outflow(cell, 1) + self.outflow(cell, 2);
        let mut value = cell.get(self.base) - cell.number(0.5 * self.time) * outflow;
        if let Some(plus) = self.plus {
            value = value + cell.get(plus);
        }
        cell.set(self.to, value);
    }
}
