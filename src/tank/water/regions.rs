//! The connected regions of the fluid. In one with no open side, the level of the pressure is free, and the
//! solids may ask for a change of volume that no flow can give.

use super::{Side, Water};
use crate::backend::portable::{Array, Cell, Kernel, Mask, Number, Window};
use crate::error::Result;

/// The wet cells of one region.
#[derive(Debug, Clone, Copy)]
pub struct Region {
    pub window: Window,
    pub is_sealed: bool,
    pub openings: Array,
    /// The array of labels and this region's, unless it is the only one.
    pub label: Option<(Array, f32)>,
}

impl Region {
    #[inline(always)]
    pub fn holds<C: Cell>(&self, cell: &C) -> Mask<C> {
        let is_wet = cell.get(self.openings).above(0.0);
        match self.label {
            Some((labels, label)) => is_wet & cell.get(labels).is(cell.number(label)),
            None => is_wet,
        }
    }
}

/// Counts the cells of a region, and sums an array over them.
#[derive(Clone, Copy)]
pub struct Sum(pub Region, pub Array);

impl Kernel for Sum {
    const SUMS: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let holds = self.0.holds(cell);
        cell.add(0, (cell.zero() + 1.0).only(holds));
        cell.add(1, cell.get(self.1).only(holds));
    }
}

/// Adds a constant to an array throughout a region.
#[derive(Clone, Copy)]
pub struct Shift(pub Region, pub Array, pub f32);

impl Kernel for Shift {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        cell.set(self.1, cell.get(self.1) + cell.number(self.2).only(self.0.holds(cell)));
    }
}

const DRY: u32 = u32::MAX;

impl Water {
    /// Brings the regions up to date after some windows were drawn again.
    pub(super) fn find_regions(&mut self, changed: &[Window]) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let (cells, openings) = (self.arrays.cells, self.arrays.openings);
        let parts: Vec<_> = changed.iter().map(|window| (openings, window.grown(1).overlap(cells))).collect();
        let open_sides = (0..6).filter(|&side| self.sides.kinds[side] == Side::Open);
        let outlets: Vec<_> = open_sides
            .map(|side| (side, cells.layer(side / 2, [0, cells.high[side / 2] - 1][side % 2])))
            .collect();
        let may_seal = |window: Window| outlets.iter().any(|(_, layer)| !layer.overlap(window).is_empty());
        // One region stays as it is if the water is connected within each window that changed.
        if self.regions.len() == 1 && !parts.iter().any(|&(_, window)| window == cells || may_seal(window)) {
            let values = self.machine.download(&parts)?;
            let mut rest = values.as_slice();
            let is_connected = |&(_, window): &(Array, Window)| {
                label(window, rest.split_off(..window.count()).unwrap_or_default(), [false; 3]).1 <= 1
            };
            if parts.iter().all(is_connected) {
                return Ok(());
            }
        }

        let values = self.machine.download(&[(openings, cells)])?;
        let (labels, count) = label(cells, &values, self.sides.periodic);
        let nowhere = Window { low: cells.high, high: cells.low, ..cells };
        let region = |number: usize| {
            let label = (count > 1).then_some((self.arrays.region, number as f32));
            Region { window: if count > 1 { nowhere } else { cells }, is_sealed: true, openings, label }
        };
        self.regions = (0..count).map(region).collect();
        let position = |cell| cells.position(cell);
        for (side, layer) in outlets {
            for cell in layer.indices().map(position).filter(|&cell| f64::from(values[cell]).bit(side)) {
                self.regions[labels[cell] as usize].is_sealed = false;
            }
        }
        if count > 1 {
            for (low, &label) in cells.indices().zip(&labels).filter(|&(_, &label)| label != DRY) {
                let window = &mut self.regions[label as usize].window;
                *window = window.join(Window { low, high: low.map(|index| index + 1), ..cells });
            }
            self.machine.upload(self.arrays.region, |cell| labels[position(cell)] as f32);
        }
        Ok(())
    }
}

/// The region of each cell of a window, numbered in order of first appearance, and how many there are.
fn label(window: Window, openings: &[f32], periodic: [bool; 3]) -> (Vec<u32>, usize) {
    let size = window.size();
    let strides = [1, size[0], size[0] * size[1]];
    // A forest in which each cell points to an earlier one of its region, or to itself.
    let mut parents: Vec<u32> = (0..openings.len() as u32).collect();
    let root = |parents: &mut [u32], mut cell: usize| {
        while parents[cell] as usize != cell {
            parents[cell] = parents[parents[cell] as usize];
            cell = parents[cell] as usize;
        }
        cell
    };
    for (line, values) in openings.chunks(size[0].max(1)).enumerate() {
        for (x, &sides) in values.iter().enumerate() {
            let (cell, index) = (line * size[0] + x, [x, line % size[1], line / size[1]]);
            for axis in (0..3).filter(|&axis| sides as u32 >> (2 * axis) & 1 == 1) {
                let below = match index[axis] {
                    0 if periodic[axis] => cell + (size[axis] - 1) * strides[axis],
                    0 => continue,
                    _ => cell - strides[axis],
                };
                if parents[below] != parents[cell] {
                    let (a, b) = (root(&mut parents, below), root(&mut parents, cell));
                    parents[a.max(b)] = a.min(b) as u32;
                }
            }
        }
    }
    let mut count = 0;
    for cell in 0..parents.len() {
        parents[cell] = match parents[cell] as usize {
            _ if openings[cell] == 0.0 => DRY,
            parent if parent < cell => parents[parent],
            _ => {
                count += 1;
                count - 1
            }
        };
    }
    (parents, count as usize)
}
