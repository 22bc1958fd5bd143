//! What a tank of water is made from, in SI units.

use super::arrays::Arrays;
use crate::backend::portable::Plan;
use crate::error::{Result, require};
use crate::geometry::{Bounds, Grid, Point, Solid};
use crate::numerics::conjugate::Goal;
use crate::rigid::Spatial;

/// Cell indices are exact in f32 well past this, and an array's offsets fit in 32 bits.
const MOST_CELLS: usize = 1 << 28;
const LONGEST_SIDE: usize = 1 << 14;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    /// No slip. The wall slides at the part of its velocity that lies in its plane.
    Wall {
        velocity: Point,
    },
    Slip,
    Inflow {
        velocity: Point,
    },
    /// The pressure beyond it is hydrostatic.
    Open,
    Periodic,
}

impl Side {
    pub const NO_SLIP: Self = Self::Wall { velocity: Point::new(0.0, 0.0, 0.0) };

    /// Whether the flow through it is prescribed.
    pub fn is_sealed(self) -> bool {
        !matches!(self, Self::Open | Self::Periodic)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Advection {
    SemiLagrangian,
    MacCormack,
    #[default]
    Flux,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Surface {
    #[default]
    CutCell,
    Voxel,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Options {
    pub advection: Advection,
    pub surface: Surface,
    /// What the viscous and pressure solves may leave of their first residuals. Both start from the last step.
    pub tolerance: f64,
    /// Whether to time the stages, which makes the host wait for a GPU after each.
    pub timed: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { advection: Advection::default(), surface: Surface::default(), tolerance: 1e-3, timed: false }
    }
}

impl Options {
    /// A flow that hardly changes is not solved far beyond what its velocity, of 2-norm `size`, can show.
    pub(super) fn goal(self, size: f64, most_iterations: usize) -> Goal {
        Goal { relative: self.tolerance, absolute: (1e-3 * self.tolerance).max(3e-8) * size, most_iterations }
    }
}

/// What the water sees of a body, in a frame whose origin is its centre of mass.
#[derive(Debug, Clone, Default)]
pub struct Hull {
    /// Empty if the body is hidden.
    pub solid: Solid,
    /// What it displaces when wholly immersed. Both are ignored if the solid is unbounded.
    pub volume: f64,
    pub centroid: Point,
    /// Whether its mass counts the volume that it shares with other bodies, so that its buoyancy must too.
    pub is_filled: bool,
}

#[derive(Debug, Clone)]
pub struct Setup {
    pub grid: Grid,
    pub density: f64,
    /// Dynamic.
    pub viscosity: f64,
    /// It is balanced by hydrostatic pressure, so it shows only as buoyancy.
    pub gravity: Point,
    /// It drives the fluid alone.
    pub acceleration: Point,
    pub time_step: f64,
    /// For each axis, the low side and the high one.
    pub sides: [[Side; 2]; 3],
    pub options: Options,
    pub statics: Solid,
    pub hulls: Vec<Hull>,
}

impl Setup {
    /// A sealed tank with no gravity and no solids.
    pub fn new(grid: Grid, density: f64, viscosity: f64, time_step: f64) -> Self {
        Self {
            grid,
            density,
            viscosity,
            gravity: Point::zeros(),
            acceleration: Point::zeros(),
            time_step,
            sides: [[Side::NO_SLIP; 2]; 3],
            options: Options::default(),
            statics: Solid::default(),
            hulls: Vec::new(),
        }
    }

    pub fn check(&self) -> Result<()> {
        let is_positive = |value: f64| value > 0.0 && value.is_finite();
        for (value, field, name) in [
            (self.grid.cell_size, "tank", "the cell size"),
            (self.density, "fluid", "the density"),
            (self.time_step, "time_step", "the time step"),
        ] {
            require(is_positive(value), "greater_than", field, || format!("{name} must be above zero"))?;
        }
        require(self.viscosity == 0.0 || is_positive(self.viscosity), "greater_than", "fluid", || {
            "the viscosity must not be negative".into()
        })?;
        require((1e-7..=0.1).contains(&self.options.tolerance), "out_of_range", "tolerance", || {
            "the tolerance must lie between 1e-7 and 0.1".into()
        })?;
        let fits = self.grid.shape.iter().all(|length| (1..=LONGEST_SIDE).contains(length));
        require(fits && self.grid.cells() <= MOST_CELLS, "too_large", "tank", || {
            format!(
                "a tank has 1 to {LONGEST_SIDE} cells along each axis and {MOST_CELLS} in all; change the cell size"
            )
        })?;

        let (mut net, mut gross) = (0.0, 0.0);
        for (axis, sides) in self.sides.iter().enumerate() {
            require(
                (sides[0] == Side::Periodic) == (sides[1] == Side::Periodic),
                "unpaired_side",
                "tank",
                || {
                    format!(
                        "only one side across {} is periodic; make both so, or neither",
                        ["x", "y", "z"][axis]
                    )
                },
            )?;
            for (side, inward) in sides.iter().zip([1.0, -1.0]) {
                if let Side::Inflow { velocity } = side {
                    let flow = inward * velocity[axis] / self.grid.shape[axis] as f64;
                    (net, gross) = (net + flow, gross + flow.abs());
                }
            }
        }
        let has_outlet = self.sides.as_flattened().contains(&Side::Open);
        require(has_outlet || net.abs() <= 1e-6 * gross, "no_outlet", "tank", || {
            "the inflow has nowhere to go; make a side open".into()
        })
    }

    /// The memory that the water takes, beside the sampled distances of its meshes.
    pub fn bytes(&self) -> usize {
        let mut plan = Plan::default();
        Arrays::new(&mut plan, self);
        // The host holds a few numbers for each cell while it finds the regions or hands out the fields.
        plan.bytes() + 40 * self.grid.cells()
    }

    /// Where there is water: the tank, repeated without end across periodic sides.
    pub fn wet_region(&self) -> Bounds {
        let mut region = self.grid.bounds();
        for axis in (0..3).filter(|&axis| self.periodic()[axis]) {
            (region.min[axis], region.max[axis]) = (f64::NEG_INFINITY, f64::INFINITY);
        }
        region
    }

    pub fn periodic(&self) -> [bool; 3] {
        self.sides.map(|[low, _]| low == Side::Periodic)
    }

    pub(super) fn units(&self) -> Units {
        let (length, time) = (self.grid.cell_size, self.time_step);
        Units { length, time, speed: length / time, momentum: self.density * length.powi(4) / time }
    }
}

/// The water works in cells, steps, and the mass of a cell of fluid. These are its units in SI.
#[derive(Debug, Clone, Copy)]
pub(super) struct Units {
    pub length: f64,
    pub time: f64,
    pub speed: f64,
    pub momentum: f64,
}

impl Units {
    pub fn twist(self) -> Spatial {
        let (speed, spin) = (self.speed, self.time.recip());
        Spatial::new(speed, speed, speed, spin, spin, spin)
    }

    pub fn impulse(self) -> Spatial {
        let (linear, angular) = (self.momentum, self.momentum * self.length);
        Spatial::new(linear, linear, linear, angular, angular, angular)
    }
}
