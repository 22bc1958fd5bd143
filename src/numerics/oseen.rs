//! The correction for everything that a lattice march is slow at.
//!
//! Once sound is filtered out, what remains of the error drifts by the linearised steady equations
//!
//! ```text
//! (w . grad) u - nu lap u + alpha u + grad p = drift of momentum,    div u = drift of density
//! ```
//!
//! with `w` the current flow, reversed for the adjoint. Solving them roughly removes in one go what would
//! take thousands of steps to wash through the duct or seep through a solid. They are discretised on a
//! staggered grid with hybrid upwinding and solved by multigrid, velocity and pressure together, with
//! Uzawa's iteration as the smoother. How well they are solved affects the speed and never the answer.

use super::REMOTE_DOUBLINGS;
use super::faces::Faces;
use crate::backend::{Operator, Stencil, Vector};
use crate::error::Result;
use crate::lattice::{Model, Rule};
use crate::monitor::Monitor;

/// The least diffusion on any grid, in inlet speeds. With less, slow regions such as wakes get corrections
/// that are far too large, and the smoother lets waves grow.
const LEAST_DIFFUSION: f64 = 0.1;
/// Of both halves of Uzawa's step.
const DAMPING: f32 = 0.8;
/// Steps of the smoother before and after each visit to the next grid, and on the coarsest.
const SMOOTHING: usize = 4;
const COARSEST_SMOOTHING: usize = 6;
/// Cells along the coarsest grid's longest side, at most.
const COARSEST: usize = 4;

struct Grid {
    viscosity: f32,
    conductance: Vector,
    /// See [`Faces::coarser`].
    share: Vector,
    wind: Vector,
    inverse_diagonal: Vector,
    rhs: Vector,
    defect: Vector,
    velocity: Vector,
    next_velocity: Vector,
    pressure: Vector,
}

pub struct Oseen {
    /// Finest first.
    grids: Vec<Grid>,
    drag: Vector,
    /// -1 for the adjoint, whose information travels upstream.
    sign: f32,
}

impl Oseen {
    pub fn new(
        operator: &mut dyn Operator,
        monitor: &Monitor,
        model: &Model,
        rule: Rule,
        drag: Vector,
    ) -> Result<Self> {
        let (mut faces, mut grids) = (Faces::finest(model)?, Vec::new());
        let speed = model.inlet_speed();
        loop {
            monitor.check()?;
            let layout = faces.layout();
            let diffusion = faces.viscosity.max(LEAST_DIFFUSION * speed);
            let mut allocate = |components| operator.allocate(layout, components);
            let grid = Grid {
                viscosity: diffusion as f32,
                conductance: allocate(3)?,
                share: allocate(3)?,
                wind: allocate(3)?,
                inverse_diagonal: allocate(3)?,
                rhs: allocate(4)?,
                defect: allocate(4)?,
                velocity: allocate(3)?,
                next_velocity: allocate(3)?,
                pressure: allocate(1)?,
            };
            operator.write(grid.conductance, &faces.conductance(diffusion)?)?;
            let share = grid.share;
            grids.push(grid);
            if layout.longest() <= COARSEST {
                return Ok(Self { grids, drag, sign: if rule == Rule::Adjoint { -1.0 } else { 1.0 } });
            }
            let (coarser, shares) = faces.coarser()?;
            operator.write(share, &shares)?;
            faces = coarser;
        }
    }

    /// Linearises about the flow in `cells`.
    pub fn set_wind(&self, operator: &mut dyn Operator, cells: Vector) -> Result<()> {
        operator.apply(Stencil::Wind, &[cells, self.drag], self.grids[0].wind)?;
        for pair in self.grids.windows(2) {
            operator.apply(Stencil::Coarsen, &[pair[0].wind], pair[1].wind)?;
        }
        self.grids.iter().try_for_each(|grid| {
            operator.apply(
                Stencil::Diagonal { viscosity: grid.viscosity },
                &[grid.wind, grid.conductance],
                grid.inverse_diagonal,
            )
        })
    }

    /// Adds to `populations` the flow that `scale * drift` a step would build up.
    pub fn correct(
        &mut self,
        operator: &mut dyn Operator,
        drift: Vector,
        scale: f32,
        populations: Vector,
    ) -> Result<()> {
        operator.apply(Stencil::Force { scale }, &[drift], self.grids[0].rhs)?;
        self.clear(operator, 0)?;
        self.cycle(operator, 0)?;
        self.lift(operator, populations)
    }

    /// Adds to `populations` a rough steady flow under the wind `velocity`, whose first plane holds the inlet's.
    pub fn guess(
        &mut self,
        operator: &mut dyn Operator,
        velocity: Vector,
        populations: Vector,
    ) -> Result<()> {
        let finest = &self.grids[0];
        operator.combine(finest.rhs, 0.0, &[])?;
        operator.combine(finest.pressure, 0.0, &[])?;
        operator.combine(finest.velocity, 0.0, &[(1.0, velocity)])?;
        operator.combine(finest.next_velocity, 0.0, &[(1.0, velocity)])?;
        self.set_wind(operator, velocity)?;
        (0..2).try_for_each(|_| self.cycle(operator, 0))?;
        operator.combine(self.grids[0].next_velocity, 0.0, &[])?;
        self.lift(operator, populations)
    }

    fn lift(&self, operator: &mut dyn Operator, populations: Vector) -> Result<()> {
        let finest = &self.grids[0];
        operator.apply(
            Stencil::Lift { ends: self.sign > 0.0 },
            &[finest.velocity, finest.pressure, self.drag],
            populations,
        )
    }

    fn clear(&self, operator: &mut dyn Operator, level: usize) -> Result<()> {
        operator.combine(self.grids[level].velocity, 0.0, &[])?;
        operator.combine(self.grids[level].pressure, 0.0, &[])
    }

    fn cycle(&mut self, operator: &mut dyn Operator, level: usize) -> Result<()> {
        if level + 1 == self.grids.len() {
            return self.relax(operator, level, COARSEST_SMOOTHING);
        }
        self.relax(operator, level, SMOOTHING)?;
        let (fine, coarse) = (&self.grids[level], &self.grids[level + 1]);
        operator.apply(
            Stencil::Defect { viscosity: fine.viscosity, sign: self.sign },
            &fine.momentum_inputs(),
            fine.defect,
        )?;
        operator.apply(Stencil::Restrict, &[fine.defect, fine.share], coarse.rhs)?;
        self.clear(operator, level + 1)?;
        for _ in 0..if operator.is_remote() && level >= REMOTE_DOUBLINGS { 1 } else { 2 } {
            self.cycle(operator, level + 1)?;
        }
        let (fine, coarse) = (&self.grids[level], &self.grids[level + 1]);
        operator.apply(Stencil::ProlongVelocity, &[coarse.velocity, fine.share], fine.velocity)?;
        operator.apply(Stencil::Prolong, &[coarse.pressure], fine.pressure)?;
        self.relax(operator, level, SMOOTHING)
    }

    fn relax(&mut self, operator: &mut dyn Operator, level: usize, times: usize) -> Result<()> {
        let grid = &mut self.grids[level];
        for _ in 0..times {
            let relax =
                Stencil::RelaxVelocity { viscosity: grid.viscosity, sign: self.sign, damping: DAMPING };
            operator.apply(relax, &grid.momentum_inputs(), grid.next_velocity)?;
            std::mem::swap(&mut grid.velocity, &mut grid.next_velocity);
            let inputs = [grid.velocity, grid.rhs, grid.inverse_diagonal];
            operator.apply(Stencil::RelaxPressure { damping: DAMPING }, &inputs, grid.pressure)?;
        }
        Ok(())
    }
}

impl Grid {
    fn momentum_inputs(&self) -> [Vector; 5] {
        [self.velocity, self.pressure, self.rhs, self.wind, self.inverse_diagonal]
    }
}
