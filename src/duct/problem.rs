//! A request's inputs, and the lattice model and solver settings that follow from them.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::checks;
use crate::error::Result;
use crate::flow::{Settings, Solutions};
use crate::lattice::collision::CollisionKind;
use crate::lattice::field::c_index;
use crate::lattice::{Field, Layout, Model, Rule};
use crate::numerics::{Goal, Plan, working_memory};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AdjointSolver {
    /// Every accelerator that fits in memory.
    Gmres,
    /// The plain march, which needs the least memory.
    FixedPoint,
}

/// In lattice units. `docs/api.md` describes each.
#[derive(Debug, Clone)]
pub struct Inputs {
    pub shape: [usize; 3],
    /// Solid fraction, in C order.
    pub chi: Vec<f64>,
    pub inlet_velocity: [f64; 3],
    pub reynolds: f64,
    pub viscosity: Option<f64>,
    pub characteristic_cells: i64,
    pub alpha_max: f64,
    pub cell_volume: f64,
    pub wall_ring: bool,
    pub warm_start: bool,
    pub max_steps: Option<i64>,
    pub tol: Option<f64>,
    pub adjoint_solver: AdjointSolver,
    pub adjoint_tol: Option<f64>,
    pub adjoint_max_steps: Option<i64>,
    pub adjoint_restart: Option<i64>,
}

impl Inputs {
    /// With every other input at its default.
    pub fn new(shape: [usize; 3], chi: Vec<f64>, inlet_velocity: [f64; 3]) -> Self {
        Self {
            shape,
            chi,
            inlet_velocity,
            reynolds: 100.0,
            viscosity: None,
            characteristic_cells: 0,
            alpha_max: 200.0,
            cell_volume: 1.0,
            wall_ring: false,
            warm_start: true,
            max_steps: None,
            tol: None,
            adjoint_solver: AdjointSolver::Gmres,
            adjoint_tol: None,
            adjoint_max_steps: None,
            adjoint_restart: None,
        }
    }

    pub(super) fn speed(&self) -> f64 {
        self.inlet_velocity.iter().fold(0.0, |speed, &part| speed.hypot(part))
    }

    /// The length in the Reynolds number, in cells.
    pub(super) fn length(&self) -> f64 {
        if self.characteristic_cells == 0 { self.shape[2] as f64 } else { self.characteristic_cells as f64 }
    }

    pub(super) fn lattice_viscosity(&self) -> f64 {
        self.viscosity.unwrap_or_else(|| self.speed() * self.length() / self.reynolds)
    }

    pub(super) fn index(&self, cell: [usize; 3]) -> usize {
        c_index(self.shape, cell)
    }
}

/// Inputs that have passed every check which needs no solve. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Problem {
    inputs: Arc<Inputs>,
    key: u128,
}

impl Problem {
    pub fn new(inputs: Inputs) -> Result<Self> {
        checks::check(&inputs)?;
        let Inputs {
            shape,
            inlet_velocity,
            alpha_max,
            cell_volume,
            wall_ring,
            warm_start,
            max_steps,
            tol,
            adjoint_solver,
            ..
        } = &inputs;
        let settings = (
            shape,
            inlet_velocity,
            inputs.lattice_viscosity(),
            alpha_max,
            cell_volume,
            wall_ring,
            warm_start,
            max_steps,
            tol,
            adjoint_solver,
        );
        Ok(Self { key: Solutions::key(("duct", settings), &[&inputs.chi]), inputs: Arc::new(inputs) })
    }

    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// Equal for problems whose forward solves are equal.
    pub fn key(&self) -> u128 {
        self.key
    }

    /// The bytes that a solve and its derivatives need at least, and would like.
    pub fn memory(&self) -> RangeInclusive<usize> {
        let range = working_memory(self.layout());
        match self.inputs.adjoint_solver {
            AdjointSolver::Gmres => range,
            AdjointSolver::FixedPoint => *range.start()..=*range.start(),
        }
    }

    pub(super) fn layout(&self) -> Layout {
        let [nx, ny, nz] = self.inputs.shape;
        Layout { nx: nx - 2, ny, nz: nz - 2 }
    }

    /// Where an open cell, counted as in the [`Layout`], lies in `chi`.
    pub(super) fn open_index(&self, [x, y, z]: [usize; 3]) -> usize {
        self.inputs.index([x + 1, y, z + 1])
    }

    /// The derivative of the viscosity with respect to the inlet velocity, at a fixed Reynolds number.
    pub(super) fn viscosity_slope(&self) -> [f64; 3] {
        let inputs = &self.inputs;
        let slope = |part: f64| part / inputs.speed() * inputs.length() / inputs.reynolds;
        if inputs.viscosity.is_some() { [0.0; 3] } else { inputs.inlet_velocity.map(slope) }
    }

    pub fn model(&self) -> Result<Model> {
        let (inputs, layout) = (&self.inputs, self.layout());
        Ok(Model {
            collision: CollisionKind::Bgk,
            viscosity: inputs.lattice_viscosity(),
            drag: Field::from_fn(layout, |cell| [inputs.alpha_max * inputs.chi[self.open_index(cell)]])?,
            inlet: Field::from_fn(Layout { ny: 1, ..layout }, |_| inputs.inlet_velocity)?,
        })
    }

    pub(super) fn settings(&self, rule: Rule, memory: usize) -> Settings {
        let inputs = &self.inputs;
        let plan = Plan::within(self.layout(), memory.min(*self.memory().end()));
        // A plain march needs a few times the square of the grid's side, or a few passages of the duct.
        let longest = inputs.shape.into_iter().max().unwrap_or(0) as u64;
        let usual_cap = 50_000 + 1000 * longest;
        let cap = |given: Option<i64>| given.map_or(usual_cap, |cap| cap as u64);
        let goal = if rule == Rule::Forward {
            let residual = inputs.tol.unwrap_or(1e-9);
            let residual_suffices = inputs.tol.is_some() && inputs.max_steps.is_some();
            Goal {
                residual,
                error: (100.0 * residual).max(1e-11),
                sweeps: cap(inputs.max_steps),
                cycles: None,
                residual_suffices,
            }
        } else {
            let error = inputs.adjoint_tol.map_or(1e-6, |tol| (1e4 * tol).max(1e-11));
            let (sweeps, cycles) =
                (cap(inputs.adjoint_max_steps), inputs.adjoint_max_steps.map(|cap| cap as u64));
            Goal {
                residual: inputs.adjoint_tol.unwrap_or(1e-5),
                error,
                sweeps,
                cycles,
                residual_suffices: inputs.adjoint_tol.is_some() && inputs.adjoint_max_steps.is_some(),
            }
        };
        Settings { goal, plan, warm_start: inputs.warm_start }
    }
}
