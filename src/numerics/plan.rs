//! Which accelerators a solve uses: what fits in memory, and what to fall back on.

use std::ops::RangeInclusive;

use crate::lattice::Layout;

/// `x <- (1 - blend) x + blend T^steps(x)`.
///
/// With `blend` 1/2, a mode that turns by `theta` a step shrinks by `cos(steps theta / 2)`, and a mode that
/// only drifts is kept. A few stages of different lengths thus filter out sound at every frequency.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stage {
    pub steps: usize,
    pub blend: f32,
}

const fn average(steps: usize) -> Stage {
    Stage { steps, blend: 0.5 }
}

/// One way to iterate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Method {
    pub stages: &'static [Stage],
    /// The part of the Oseen correction that is applied; none at 0.
    pub correction: f32,
    /// The depth of Anderson mixing on density and momentum; none at 0.
    pub history: usize,
    /// Cycles without halving the update after which the method has stalled.
    pub patience: usize,
}

impl Method {
    /// The depth that fits in the same memory when this many moments are mixed.
    pub fn depth(&self, moments: usize) -> usize {
        ((self.history + 1) * 8 / (moments + 4)).saturating_sub(1)
    }

    pub fn sweeps(&self) -> u64 {
        self.stages.iter().map(|stage| stage.steps as u64).sum()
    }
}

/// An odd length lets the march swap between two arrays, with no third.
const PLAIN_MARCH: Method =
    Method { stages: &[Stage { steps: 51, blend: 1.0 }], correction: 0.0, history: 0, patience: usize::MAX };

// Bytes for each position of a layout, counted from what `converge` and its callers allocate.

/// Two states in f64 (the forward solution and the one being solved), two in f32, and the small fields.
const PLAIN_BYTES: usize = 2 * 152 + 2 * 76 + 124;
/// Two more arrays for the filter and the constant term, the multigrid, and the stresses that may be mixed.
const CORRECTION_BYTES: usize = 2 * 76 + 206 + 48;
/// The density and momentum of one result, and of its update.
const HISTORY_BYTES: usize = 2 * 16;
const LEAST_HISTORY: usize = 6;
const MOST_HISTORY: usize = 13;

/// Bytes that a solve needs at least, and beyond which it gains nothing.
pub fn working_memory(layout: Layout) -> RangeInclusive<usize> {
    let positions = layout.values(1);
    positions * PLAIN_BYTES
        ..=positions * (PLAIN_BYTES + CORRECTION_BYTES + (MOST_HISTORY + 1) * HISTORY_BYTES)
}

/// The least of [`working_memory`] with which a solve is accelerated.
pub fn accelerated_memory(layout: Layout) -> usize {
    layout.values(1) * (PLAIN_BYTES + CORRECTION_BYTES + (LEAST_HISTORY + 1) * HISTORY_BYTES)
}

/// The methods to try, fastest first.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan(pub(super) Vec<Method>);

impl Plan {
    /// The unaccelerated march alone, which needs the least memory.
    pub fn plain() -> Self {
        Self(vec![PLAIN_MARCH])
    }

    /// Without any fallback.
    pub fn fastest(&self) -> Self {
        Self(self.0[..1].to_vec())
    }

    /// Drops the fallbacks that have no correction, for flows so fast that only the corrected ones can settle.
    pub fn corrected_only(mut self) -> Self {
        self.0.truncate(self.0.iter().filter(|method| method.correction > 0.0).count().max(1));
        self
    }

    /// The fastest plan within `memory` bytes.
    pub fn within(layout: Layout, memory: usize) -> Self {
        let spare = (memory / layout.values(1)).saturating_sub(PLAIN_BYTES + CORRECTION_BYTES);
        let history = (spare / HISTORY_BYTES).saturating_sub(1).min(MOST_HISTORY);
        if history < LEAST_HISTORY {
            return Self::plain();
        }
        const SHORT: &[Stage] = &[average(1), average(2), average(4), average(7), average(12)];
        const LONG: &[Stage] = &[
            average(1),
            average(2),
            average(4),
            average(7),
            average(12),
            average(20),
            average(32),
            average(50),
        ];
        Self(vec![
            // The correction overshoots beside solids, where the lattice and the staggered grid differ most.
            Method { stages: SHORT, correction: 0.6, history, patience: 40 },
            Method { stages: LONG, correction: 0.4, history, patience: 30 },
            Method { stages: LONG, correction: 0.0, history, patience: 100 },
            PLAIN_MARCH,
        ])
    }
}
