//! The operator `B`, which maps twists to the volume that leaves each cell through the covered parts of its faces.
//! Its transpose maps pressure to wrenches.

use super::Water;
use super::arrays::Faces;
use super::lever::{Lever, Twist, rounded, wrench};
use super::regions::Region;
use super::solids::Placement;
use crate::backend::portable::{Array, Cell, Kernel, Machine, Number, Tally};
use crate::error::Result;
use crate::rigid::Spatial;

/// The wrenches of a pressure, on their way from the device.
pub struct Pressed(Vec<(usize, Tally)>);

impl Pressed {
    pub fn read(&self, machine: &mut Machine, solids: usize) -> Result<Vec<Spatial>> {
        let mut wrenches = vec![Spatial::zeros(); solids];
        for (solid, tally) in &self.0 {
            wrenches[*solid] += wrench(machine.read(tally)?);
        }
        Ok(wrenches)
    }

    /// Whether each solid meets the water.
    pub fn wetted(&self, machine: &mut Machine, solids: usize) -> Result<Vec<bool>> {
        let mut wetted = vec![false; solids];
        for (solid, tally) in &self.0 {
            wetted[*solid] |= machine.read(tally)?.peak > 0.0;
        }
        Ok(wetted)
    }
}

impl Water {
    /// `B^T pressure`, for the solids that are `wanted`.
    pub(super) fn press(&mut self, pressure: Pressure, wanted: impl Fn(usize) -> bool) -> Pressed {
        let Self { machine, arrays, solids, .. } = self;
        let within = if let Pressure::Unit(region) = pressure { region.window } else { arrays.cells };
        let press = |placement: &Placement| {
            let skin = Skin { faces: arrays.faces, openings: arrays.openings, placement };
            (placement.solid, machine.run(placement.window.overlap(within), Press { skin, pressure }))
        };
        Pressed(solids.placements.iter().filter(|placement| wanted(placement.solid)).map(press).collect())
    }

    /// `to += factor B twists`
    pub(super) fn displace(&mut self, factor: f64, twists: &[Spatial], to: Array) {
        let Self { machine, arrays, solids, .. } = self;
        for placement in
            solids.placements.iter().filter(|placement| twists[placement.solid] != Spatial::zeros())
        {
            let skin = Skin { faces: arrays.faces, openings: arrays.openings, placement };
            let twist = rounded(twists[placement.solid] * factor);
            machine.run(placement.window.overlap(arrays.cells), Displace { skin, twist, to });
        }
    }
}

/// The faces that one solid covers.
#[derive(Clone, Copy)]
struct Skin<'a> {
    faces: [Faces; 3],
    openings: Array,
    placement: &'a Placement,
}

impl Skin<'_> {
    /// A cell's row of `B`, from its two faces across an axis.
    #[inline(always)]
    fn lever<C: Cell>(&self, cell: &C, axis: usize) -> Lever<C::N> {
        let (Faces { covered, owner, .. }, own) = (self.faces[axis], self.placement.owner(cell));
        let lower = cell.get(covered).only(cell.get(owner).is(own));
        let upper = cell.get(covered.shifted(axis, 1)).only(cell.get(owner.shifted(axis, 1)).is(own));
        Lever::new(cell, self.placement, axis, (upper - lower).only(cell.get(self.openings).above(0.0)))
    }
}

#[derive(Clone, Copy)]
pub enum Pressure {
    /// A multiple of an array.
    Array(f32, Array),
    /// One throughout a region.
    Unit(Region),
}

#[derive(Clone, Copy)]
struct Press<'a> {
    skin: Skin<'a>,
    pressure: Pressure,
}

impl Kernel for Press<'_> {
    const SUMS: usize = 6;
    const COST: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let pressure = match self.pressure {
            Pressure::Array(factor, values) => cell.number(factor) * cell.get(values),
            Pressure::Unit(region) => (cell.zero() + 1.0).only(region.holds(cell)),
        };
        for axis in 0..3 {
            let lever = self.skin.lever(cell, axis);
            lever.push(cell, pressure);
            cell.raise(lever.weight.abs());
        }
    }
}

#[derive(Clone, Copy)]
struct Displace<'a> {
    skin: Skin<'a>,
    twist: Twist,
    to: Array,
}

impl Kernel for Displace<'_> {
    const COST: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let mut volume = cell.get(self.to);
        for axis in 0..3 {
            volume = volume + self.skin.lever(cell, axis).speed(cell, &self.twist);
        }
        cell.set(self.to, volume);
    }
}
