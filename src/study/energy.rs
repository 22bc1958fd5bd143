//! `div(k grad T) - div(rho cp u T) + q = 0` over solid and fluid together, by finite volumes.
//!
//! The unknown is the rise above the inlet temperature, and every face is conservative. So a study with no
//! heat stays at the inlet temperature exactly, and the heat that leaves equals the heat put in.

use num_dual::Dual64;

use super::fluxes::is_open_face;
use super::mixture::Conductor;
use super::{Problem, Scheme};
use crate::error::Result;
use crate::flow::Context;
use crate::lattice::real::Scalar;
use crate::lattice::{Field, Layout};
use crate::numerics::multigrid::{self, LEAK, Matrix, Solved, side_offset};

/// What lies beyond one side of a cell.
#[derive(Clone, Copy, PartialEq)]
pub enum Beyond {
    Cell([usize; 3]),
    /// Fluid enters at the inlet temperature, which holds half a cell away.
    Inlet,
    /// Fluid leaves at the cell's own temperature, and nothing conducts.
    Outlet,
    /// Half a cell away, at this rise.
    Wall(f64),
    Insulated,
}

/// What the heat through one side of a cell depends on, beside the temperatures.
#[derive(Clone, Copy)]
struct Side<S> {
    /// Solid fraction and solid conductivity, of the cell and of its neighbour.
    own: [S; 2],
    other: [S; 2],
    heated: [bool; 2],
    /// Out of the cell.
    velocity: S,
}

/// `P / (e^P - 1)` and its slope.
fn bernoulli(peclet: f64) -> (f64, f64) {
    match peclet {
        p if p.abs() < 1e-2 => {
            (1.0 - p / 2.0 + p * p / 12.0 - p.powi(4) / 720.0, -0.5 + p / 6.0 - p.powi(3) / 180.0)
        }
        p if p > 600.0 => (0.0, 0.0),
        p => {
            let value = p / p.exp_m1();
            (value, value * ((1.0 - value) / p - 1.0))
        }
    }
}

/// The equation for one study and one flow.
pub struct Energy<'a> {
    problem: &'a Problem,
    /// Through the upper face of a cell along an axis.
    velocity: &'a (dyn Fn([usize; 3], usize) -> f64 + Sync),
    /// 1 where a cell is held, and the rise that it is held at.
    held: Field<f64>,
}

/// Derivatives of the heat balance, weighted by an adjoint, or changes in what it depends on.
pub struct Properties {
    /// Solid fraction and solid conductivity.
    pub cells: Field<f64>,
    /// Velocity through each face.
    pub faces: Field<f64>,
}

impl<'a> Energy<'a> {
    pub fn new(
        problem: &'a Problem,
        velocity: &'a (dyn Fn([usize; 3], usize) -> f64 + Sync),
    ) -> Result<Self> {
        let mut held = Field::zeros(problem.domain.layout, 2)?;
        for region in &problem.inputs().held {
            for cell in region.cells.iter().map(|&index| problem.domain.cell(index)) {
                (*held.get_mut(cell, 0), *held.get_mut(cell, 1)) =
                    (1.0, region.value - problem.inputs().inlet_temperature);
            }
        }
        Ok(Self { problem, velocity, held })
    }

    fn layout(&self) -> Layout {
        self.problem.domain.layout
    }

    pub fn is_held(&self, cell: [usize; 3]) -> bool {
        self.held.get(cell, 0) != 0.0
    }

    fn is_unknown(&self, cell: [usize; 3]) -> bool {
        self.layout().interior().contains(&cell[1]) && !self.is_held(cell)
    }

    pub fn beyond(&self, cell: [usize; 3], side: usize) -> Beyond {
        let inputs = self.problem.inputs();
        match (self.layout().step(cell, side_offset(side)), inputs.wall_temperature) {
            (Some([_, 0, _]), _) => Beyond::Inlet,
            (Some([_, y, _]), _) if y == self.layout().ny - 1 => Beyond::Outlet,
            (Some(next), _) => Beyond::Cell(next),
            (None, Some(wall)) if self.problem.domain.planes.contains(&cell[1]) => {
                Beyond::Wall(wall - inputs.inlet_temperature)
            }
            (None, _) => Beyond::Insulated,
        }
    }

    /// Gathers a [`Side`] from functions of a cell and of a face.
    #[inline]
    fn gather<S: Scalar>(
        &self,
        cell: [usize; 3],
        side: usize,
        of_cell: impl Fn([usize; 3]) -> [S; 2],
        of_face: impl Fn([usize; 3], usize) -> S,
    ) -> Side<S> {
        let next = self.layout().step(cell, side_offset(side));
        let velocity = next.map_or(S::from(0.0), |next| {
            if side % 2 == 1 { of_face(cell, side / 2) } else { of_face(next, side / 2).times(-1.0) }
        });
        let next = next.unwrap_or(cell);
        Side {
            own: of_cell(cell),
            other: of_cell(next),
            heated: [cell, next].map(|cell| self.problem.domain.is_heated(cell)),
            velocity,
        }
    }

    fn material(&self, cell: [usize; 3]) -> [f64; 2] {
        [self.problem.domain.solid.get(cell, 0), self.problem.domain.conductivity.get(cell, 0)]
    }

    /// The heat out through a side is `carried * T + weight * (T - T_beyond)`; returns `(carried, weight)`.
    #[inline]
    fn coefficients<S: Scalar>(&self, beyond: Beyond, side: Side<S>) -> (S, S) {
        let inputs = self.problem.inputs();
        let carried =
            side.velocity.times(inputs.fluid.density * inputs.fluid.specific_heat * inputs.cell_size.powi(2));
        let conductor =
            |[chi, solid]: [S; 2], heated| Conductor::new(chi, solid, inputs.fluid.conductivity, heated);
        let conductance = match beyond {
            Beyond::Cell(_) => {
                conductor(side.own, side.heated[0]).across(conductor(side.other, side.heated[1]))
            }
            Beyond::Inlet | Beyond::Wall(_) => conductor(side.own, side.heated[0]).to_boundary(),
            Beyond::Outlet | Beyond::Insulated => return (carried, S::from(0.0)),
        }
        .times(inputs.cell_size);
        let weight = match inputs.scheme {
            Scheme::Exponential => conductance * (carried / conductance).through(bernoulli),
            Scheme::Upwind => {
                conductance + carried.through(|out| if out < 0.0 { (-out, -1.0) } else { (0.0, 0.0) })
            }
        };
        (carried, weight)
    }

    #[inline]
    fn outflow<S: Scalar>(&self, rise: &Field<f64>, cell: [usize; 3], beyond: Beyond, side: Side<S>) -> S {
        let (own, (carried, weight)) = (rise.get(cell, 0), self.coefficients(beyond, side));
        let other = match beyond {
            Beyond::Cell(next) => rise.get(next, 0),
            Beyond::Wall(rise) => rise,
            _ => 0.0,
        };
        carried.times(own) + weight.times(own - other)
    }

    fn side(&self, cell: [usize; 3], side: usize) -> Side<f64> {
        self.gather(cell, side, |cell| self.material(cell), self.velocity)
    }

    /// The heat out through one side of an interior cell.
    pub fn heat_out(&self, rise: &Field<f64>, cell: [usize; 3], side: usize) -> f64 {
        self.outflow(rise, cell, self.beyond(cell, side), self.side(cell, side))
    }

    /// The rise beyond a side, if a wall or a held cell fixes it.
    fn fixed_rise(&self, beyond: Beyond) -> Option<f64> {
        match beyond {
            Beyond::Cell(next) if self.is_held(next) => Some(self.held.get(next, 1)),
            Beyond::Wall(rise) => Some(rise),
            _ => None,
        }
    }

    fn assemble(&self) -> Result<Matrix> {
        let row = |cell| {
            let mut row = [0.0; 7];
            for side in (0..6).filter(|_| self.is_unknown(cell)) {
                let beyond = self.beyond(cell, side);
                let (carried, weight) = self.coefficients(beyond, self.side(cell, side));
                row[LEAK] += carried;
                row[if self.fixed_rise(beyond).is_some() { LEAK } else { side }] += weight;
            }
            row
        };
        Field::from_fn(self.layout(), row).map(Matrix)
    }

    /// The heat that walls and held cells would give a cell at the inlet temperature.
    fn heat_from_fixed(&self, cell: [usize; 3]) -> f64 {
        let through = |side| {
            let beyond = self.beyond(cell, side);
            self.fixed_rise(beyond).map(|rise| rise * self.coefficients(beyond, self.side(cell, side)).1)
        };
        (0..6).filter_map(through).sum()
    }

    /// The heat that sources of these powers put into each cell.
    pub fn heating(&self, powers: impl Iterator<Item = f64>) -> Result<Field<f64>> {
        let mut heat = Field::zeros(self.layout(), 1)?;
        for (source, power) in self.problem.inputs().heat_sources.iter().zip(powers) {
            source.cells.iter().for_each(|&index| {
                *heat.get_mut(self.problem.domain.cell(index), 0) += power / source.cells.len() as f64
            });
        }
        Ok(heat)
    }

    fn solve_system(
        &self,
        matrix: &Matrix,
        rhs: impl Fn([usize; 3]) -> f64 + Sync,
        tolerance: f64,
        context: &mut Context,
    ) -> Result<Solved> {
        let rhs =
            Field::from_fn(self.layout(), |cell| [if self.is_unknown(cell) { rhs(cell) } else { 0.0 }])?;
        context.monitor.begin_stage("energy");
        let solved = multigrid::solve(context.device, context.monitor, matrix, &rhs, tolerance.max(1e-13))?;
        solved.map_err(|failure| {
            failure.refusal(
                "energy",
                "solid",
                "Check that the conductivities are in the same units as everything else.",
            )
        })
    }

    /// The rise in each cell.
    pub fn solve(&self, context: &mut Context) -> Result<Solved> {
        let heating = self.heating(self.problem.inputs().heat_sources.iter().map(|source| source.power))?;
        // Tighter than the flow, since it is cheap and the heat balance shows it.
        let tolerance = 5e-3 * self.problem.tolerance();
        let solved = self.solve_system(
            &self.assemble()?,
            |cell| heating.get(cell, 0) + self.heat_from_fixed(cell),
            tolerance,
            context,
        )?;
        let values = Field::from_fn(self.layout(), |cell| {
            [if self.is_held(cell) { self.held.get(cell, 1) } else { solved.values.get(cell, 0) }]
        })?;
        Ok(Solved { values, ..solved })
    }

    /// The change in the rise for changes in the properties and the powers.
    pub fn tangent(
        &self,
        rise: &Field<f64>,
        change: &Properties,
        powers: &[f64],
        context: &mut Context,
    ) -> Result<Field<f64>> {
        let heating = self.heating(powers.iter().copied())?;
        let of_cell = |cell| [0, 1].map(|i| Dual64::new(self.material(cell)[i], change.cells.get(cell, i)));
        let of_face = |cell, d| Dual64::new((self.velocity)(cell, d), change.faces.get(cell, d));
        let rhs = |cell| {
            let lost = (0..6).map(|side| {
                self.outflow(rise, cell, self.beyond(cell, side), self.gather(cell, side, of_cell, of_face))
                    .eps
            });
            heating.get(cell, 0) - lost.sum::<f64>()
        };
        Ok(self.solve_system(&self.assemble()?, rhs, 0.1 * self.problem.tolerance(), context)?.values)
    }

    /// For a read-out whose derivative by the rise is `seed`: its derivative by the heat put into each
    /// cell, and by the properties.
    pub fn gradient(
        &self,
        rise: &Field<f64>,
        seed: &Field<f64>,
        context: &mut Context,
    ) -> Result<(Field<f64>, Properties)> {
        let matrix = self.assemble()?.transposed()?;
        let adjoint = self
            .solve_system(&matrix, |cell| seed.get(cell, 0), 0.1 * self.problem.tolerance(), context)?
            .values;
        // The worth of a change in the heat through a side, when `vary` has marked what changes.
        let worth = |cell, side, vary: &dyn Fn(&mut Side<Dual64>)| {
            let beyond = self.beyond(cell, side);
            let gained = if let Beyond::Cell(next) = beyond { adjoint.get(next, 0) } else { 0.0 };
            let mut values = self.gather(
                cell,
                side,
                |cell| self.material(cell).map(Dual64::from),
                |cell, d| Dual64::from((self.velocity)(cell, d)),
            );
            vary(&mut values);
            (gained - adjoint.get(cell, 0)) * self.outflow(rise, cell, beyond, values).eps
        };
        let (layout, has_solid) = (self.layout(), self.problem.inputs().solid.is_some());
        let cells = Field::from_fn(layout, |cell| {
            let matters =
                [has_solid && self.problem.domain.index(cell).is_some(), self.material(cell)[0] != 0.0];
            [0, 1].map(|i| {
                if matters[i] {
                    (0..6).map(|side| worth(cell, side, &|values| values.own[i].eps = 1.0)).sum()
                } else {
                    0.0
                }
            })
        })?;
        let faces = Field::from_fn(layout, |cell @ [x, y, z]| {
            [0, 1, 2].map(|d| match is_open_face(layout, cell, d) {
                false => 0.0,
                true if y == 0 => worth([x, 1, z], 2, &|values| values.velocity.eps = -1.0),
                true => worth(cell, 2 * d + 1, &|values| values.velocity.eps = 1.0),
            })
        })?;
        Ok((adjoint, Properties { cells, faces }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Device;
    use crate::flow::Solutions;
    use crate::study::{Drive, Fluid, Held, Inputs, Profile};

    /// Plug flow at a cell Peclet number of 2, towards a plane held one degree above the inlet.
    #[test]
    fn the_exponential_scheme_is_exact_in_one_dimension() {
        let problem = Problem::new(Inputs {
            shape: [1, 9, 1],
            cell_size: 1.0,
            fluid: Fluid {
                density: 1.0,
                viscosity: 1.0,
                conductivity: 1.0,
                specific_heat: 1.0,
                expansion: 0.0,
            },
            solid: None,
            drive: Drive::Speed(2.0),
            profile: Profile::Uniform,
            inlet_temperature: 0.0,
            wall_temperature: None,
            heat_sources: Vec::new(),
            held: vec![Held { cells: vec![8], value: 1.0 }],
            scheme: Scheme::Exponential,
            gravity: 0.0,
            warm_start: false,
            tol: Some(1e-14),
        })
        .unwrap();
        let context = &mut Context {
            device: &mut Device::cpu(0),
            solutions: &Solutions::new(0),
            monitor: &Default::default(),
            memory: 0,
        };
        let rise = Energy::new(&problem, &|_, d| if d == 1 { 2.0 } else { 0.0 })
            .unwrap()
            .solve(context)
            .unwrap()
            .values;
        for y in 0..9 {
            let exact = (2.0 * (y as f64 + 0.5)).exp_m1() / 17_f64.exp_m1();
            assert!((rise.get([0, y + 1, 0], 0) - exact).abs() < 1e-13, "plane {y}");
        }
    }
}
