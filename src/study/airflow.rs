//! The study's flow: the choice of lattice units, and the way back from them.
//!
//! With an incompressible equilibrium the steady flow depends on the cell Reynolds number alone, so the
//! lattice speed and viscosity are free to be chosen for accuracy and speed. Results are divided by the flux
//! that the lattice really carries, which the walls' corners leave slightly short of the inlet's velocity.

use std::sync::Arc;

use num_dual::Dual64;

use super::domain::Domain;
use super::fluxes::{face_fluxes, face_fluxes_adjoint};
use super::mixture::relative_drag;
use super::{Drive, Problem, Profile};
use crate::error::{Error, Result, require};
use crate::flow::{Context, Gradient, Seed, Settings, Solutions, SteadyFlow};
use crate::lattice::collision::CollisionKind;
use crate::lattice::d3q19::Q;
use crate::lattice::{DENSITY, Field, Layout, Model, Rule};
use crate::numerics::{Failure, Goal, Plan};

/// Beyond this the moments that the collision reflects die out too slowly.
const LARGEST_VISCOSITY: f64 = 0.03;
/// The mean lattice speed in the [`Throat`](super::domain::Throat) stays under this.
const FASTEST: f64 = 0.12;
/// Beyond this no steady state is found, and boundary layers are thinner than a cell.
pub const LARGEST_CELL_REYNOLDS: f64 = 100.0;

impl Problem {
    pub(super) fn cell_reynolds(&self, speed: f64) -> f64 {
        let inputs = self.inputs();
        speed * inputs.cell_size * inputs.fluid.density / inputs.fluid.viscosity
    }

    /// The input that sets the speed.
    pub(super) fn drive_field(&self) -> &'static str {
        if matches!(self.inputs().drive, Drive::Fan(_)) { "inlet.fan" } else { "inlet.speed" }
    }

    fn flow_settings(&self, tolerance: f64, memory: usize) -> Settings {
        let (layout, error) = (self.domain.layout, tolerance.max(1e-12));
        Settings {
            goal: Goal {
                residual: 10.0 * error,
                error,
                sweeps: 10_000 + 20 * layout.longest() as u64,
                cycles: None,
                residual_suffices: false,
            },
            plan: Plan::within(layout, memory.saturating_sub(self.own_bytes())).corrected_only(),
            warm_start: self.inputs().warm_start,
        }
    }

    fn unsteady(&self, rule: Rule, speed: f64, failure: Failure) -> Error {
        let remedy = format!(
            "No steady flow was found at a cell Reynolds number of {:.0}. If that is above 40, use smaller cells; otherwise the real flow \
             is likely unsteady, as behind a blunt part: lower the speed, or streamline the part.",
            self.cell_reynolds(speed)
        );
        failure.refusal(if rule == Rule::Forward { "flow" } else { rule.name() }, self.drive_field(), &remedy)
    }
}

/// A flow in lattice units, which serves every study of its shape and cell Reynolds number.
struct LatticeFlow {
    steady: Arc<SteadyFlow>,
    /// Whether a faster inlet lowers the lattice's viscosity, rather than raising its speed.
    is_fast: bool,
    fluxes: Field<f64>,
    /// The mean flux through a plane.
    speed: f64,
    /// Mean excess density on the user's inlet and outlet.
    ends: [f64; 2],
}

fn mean_flux(fluxes: &Field<f64>) -> f64 {
    fluxes.row(0, 1).iter().sum::<f64>() / (fluxes.layout().nx * fluxes.layout().nz) as f64
}

fn end_densities(domain: &Domain, cells: &Field<f64>) -> [f64; 2] {
    let term = |end: usize, y: usize| domain.end_weights(y)[end] * cells.row(y, DENSITY).iter().sum::<f64>();
    [0, 1].map(|end| {
        (0..domain.layout.ny).filter(|&y| domain.end_weights(y)[end] > 0.0).map(|y| term(end, y)).sum()
    })
}

fn model(problem: &Problem, cell_reynolds: f64) -> Result<(Model, bool)> {
    let (domain, layout) = (&problem.domain, problem.domain.layout);
    let peaked = if problem.inputs().profile == Profile::Parabolic { 0.6 } else { 1.0 };
    let fastest = FASTEST * peaked * domain.throat.open;
    let viscosity = LARGEST_VISCOSITY.min(fastest / cell_reynolds);
    let shape = |at: usize, count: usize| match problem.inputs().profile {
        // Links that end in a wall carry nothing; this makes up for most of that.
        Profile::Uniform => 1.0 / (1.0 - 0.15 / count as f64),
        // The mean of `6 s (1 - s)` over the cell.
        Profile::Parabolic => {
            let (s, width) = ((at as f64 + 0.5) / count as f64, 1.0 / count as f64);
            6.0 * s * (1.0 - s) - 0.5 * width * width
        }
    };
    let speed = viscosity * cell_reynolds;
    let model = Model {
        collision: CollisionKind::Regularised,
        viscosity,
        drag: domain.solid.map(|chi| viscosity * relative_drag(chi, cell_reynolds))?,
        inlet: Field::from_fn(Layout { ny: 1, ..layout }, |[x, _, z]| {
            [0.0, speed * shape(x, layout.nx) * shape(z, layout.nz), 0.0]
        })?,
    };
    Ok((model, viscosity < LARGEST_VISCOSITY))
}

/// The flow at one inlet speed, in the user's units.
pub struct Airflow {
    lattice: Arc<LatticeFlow>,
    problem: Problem,
    pub speed: f64,
}

/// A change in a flow, or a derivative with respect to it.
pub struct FlowChange {
    pub pressure_drop: f64,
    /// Of [`Airflow::velocity_through`].
    pub faces: Field<f64>,
}

impl Airflow {
    pub fn solve(problem: &Problem, speed: f64, tolerance: f64, context: &mut Context) -> Result<Self> {
        let cell_reynolds = problem.cell_reynolds(speed);
        require(
            (1e-9..=LARGEST_CELL_REYNOLDS).contains(&cell_reynolds),
            "cell_reynolds",
            problem.drive_field(),
            || {
                let remedy = match cell_reynolds > 1.0 {
                    true => format!(
                        "Use cells of {:.2e} or less, or a lower speed",
                        problem.inputs().cell_size * 40.0 / cell_reynolds
                    ),
                    false => "For still fluid, set the speed to zero".to_owned(),
                };
                format!(
                    "the cell Reynolds number (speed x cell size / kinematic viscosity) is {cell_reynolds:.3e}, and should be from 1e-9 to 40. {remedy}."
                )
            },
        )?;
        let key = Solutions::key((problem.shape_key, cell_reynolds, tolerance), &[]);
        let lattice = match context.solutions.get(key) {
            Some(lattice) => lattice,
            None => {
                let (model, is_fast) = model(problem, cell_reynolds)?;
                let steady =
                    SteadyFlow::solve(model, &problem.flow_settings(tolerance, context.memory), context)?;
                let steady =
                    Arc::new(steady.map_err(|failure| problem.unsteady(Rule::Forward, speed, failure))?);
                let (fluxes, ends) =
                    (face_fluxes(&steady.populations)?, end_densities(&problem.domain, &steady.cells));
                let lattice =
                    Arc::new(LatticeFlow { speed: mean_flux(&fluxes), steady, is_fast, fluxes, ends });
                context.solutions.insert(
                    key,
                    lattice.clone(),
                    lattice.steady.bytes() + lattice.fluxes.bytes(),
                    Some(&lattice.steady),
                );
                lattice
            }
        };
        Ok(Self { lattice, problem: problem.clone(), speed })
    }

    pub fn steady(&self) -> &SteadyFlow {
        &self.lattice.steady
    }

    /// Speed for a unit lattice speed.
    fn speed_unit(&self) -> f64 {
        self.speed / self.lattice.speed
    }

    /// Pressure for a unit excess density.
    fn pressure_unit(&self) -> f64 {
        self.problem.inputs().fluid.density * self.speed_unit().powi(2) / 3.0
    }

    pub fn pressure_drop(&self) -> f64 {
        self.pressure_unit() * (self.lattice.ends[0] - self.lattice.ends[1])
    }

    /// Above the mean on the user's outlet.
    pub fn pressure(&self, cell: [usize; 3]) -> f64 {
        self.pressure_unit() * (self.steady().cells.get(cell, DENSITY) - self.lattice.ends[1])
    }

    pub fn velocity(&self, cell: [usize; 3], d: usize) -> f64 {
        self.speed_unit() * self.steady().cells.get(cell, d)
    }

    /// Through the upper face of `cell` along axis `d`. These are free of divergence.
    #[inline]
    pub fn velocity_through(&self, cell: [usize; 3], d: usize) -> f64 {
        self.speed_unit() * self.lattice.fluxes.get(cell, d)
    }

    /// On the solid: the sum of the drag.
    pub fn force(&self) -> [f64; 3] {
        let SteadyFlow { model, cells, .. } = self.steady();
        let unit = 3.0 * self.pressure_unit() * self.problem.inputs().cell_size.powi(2);
        model.layout().sum(|cell| cells.at::<3>(cell).map(|u| unit * model.drag.get(cell, 0) * u))
    }

    /// The change in a cell's drag for a change in its solid fraction, and relative ones in the speed and
    /// in the lattice's viscosity.
    fn drag_change(&self, cell: [usize; 3], solid: f64, speed: f64, viscosity: f64) -> f64 {
        let relative = |value: f64, change: f64| Dual64::new(value, value * change);
        let drag = relative_drag(
            Dual64::new(self.problem.domain.solid.get(cell, 0), solid),
            relative(self.problem.cell_reynolds(self.speed), speed),
        );
        (relative(self.steady().model.viscosity, viscosity) * drag).eps
    }

    /// The relative changes in the lattice's viscosity and inlet, for those in the speed and the throat.
    fn unit_changes(&self, speed: f64, throat: f64) -> [f64; 2] {
        if self.lattice.is_fast { [throat - speed, throat] } else { [0.0, speed] }
    }

    /// The change in the flow for changes in the solid fraction and the speed.
    pub fn tangent(&self, solid: &Field<f64>, speed: f64, context: &mut Context) -> Result<FlowChange> {
        let (problem, model, layout) = (&self.problem, &self.steady().model, self.problem.domain.layout);
        let [throat] = layout.sum(|cell| [problem.domain.throat.per_solid[cell[1]] * solid.get(cell, 0)]);
        let [viscous, inflow] = self.unit_changes(speed / self.speed, throat);
        let change = Gradient {
            drag: Field::from_fn(layout, |cell| {
                [self.drag_change(cell, solid.get(cell, 0), speed / self.speed, viscous)]
            })?,
            viscosity: viscous * model.viscosity,
            inlet: model.inlet.map(|velocity| inflow * velocity)?,
        };
        let response = self.steady().tangent(
            &change,
            &problem.flow_settings(problem.tolerance(), context.memory),
            context,
        )?;
        let response = response.map_err(|failure| problem.unsteady(Rule::Tangent, self.speed, failure))?;
        let (fluxes, ends) =
            (face_fluxes(&response.populations)?, end_densities(&problem.domain, &response.cells));
        let stretch = speed / self.speed - mean_flux(&fluxes) / self.lattice.speed;
        Ok(FlowChange {
            pressure_drop: self.pressure_unit() * (ends[0] - ends[1]) + 2.0 * stretch * self.pressure_drop(),
            faces: Field::from_fn(layout, |cell| {
                [0, 1, 2].map(|d| {
                    self.speed_unit() * fluxes.get(cell, d) + stretch * self.velocity_through(cell, d)
                })
            })?,
        })
    }

    /// The transpose of [`tangent`](Self::tangent). `cotangent` names the read-out, for warm starts.
    pub fn gradient(
        &self,
        of: &FlowChange,
        cotangent: Vec<f64>,
        context: &mut Context,
    ) -> Result<(Field<f64>, f64)> {
        let (problem, model, layout) = (&self.problem, &self.steady().model, self.problem.domain.layout);
        let [through_faces] =
            layout.sum(|cell| [(0..3).map(|d| of.faces.get(cell, d) * self.velocity_through(cell, d)).sum()]);
        let stretch = through_faces + 2.0 * of.pressure_drop * self.pressure_drop();
        let per_inlet_face = stretch / (self.lattice.speed * problem.domain.area() as f64);
        let faces = Field::from_fn(layout, |cell| {
            [0, 1, 2].map(|d| {
                self.speed_unit() * of.faces.get(cell, d)
                    - if (cell[1], d) == (0, 1) { per_inlet_face } else { 0.0 }
            })
        })?;
        let seed = FlowSeed {
            domain: &problem.domain,
            faces,
            density_drop: self.pressure_unit() * of.pressure_drop,
            cotangent,
        };
        let gradient = self.steady().gradient(
            &seed,
            &problem.flow_settings(problem.tolerance(), context.memory),
            context,
        )?;
        let Gradient { drag, viscosity, inlet } =
            gradient.map_err(|failure| problem.unsteady(Rule::Adjoint, self.speed, failure))?;

        let [ramming, through_drag] = layout.sum(|cell| {
            [self.drag_change(cell, 0.0, 1.0, 0.0), model.drag.get(cell, 0)]
                .map(|change| change * drag.get(cell, 0))
        });
        let [through_inlet] = inlet.layout().sum(|cell| [inlet.get(cell, 1) * model.inlet.get(cell, 1)]);
        let through_units = |[viscous, inflow]: [f64; 2]| {
            viscous * (viscosity * model.viscosity + through_drag) + inflow * through_inlet
        };
        let per_throat = through_units(self.unit_changes(0.0, 1.0));
        let per_solid = |cell: [usize; 3]| {
            [self.drag_change(cell, 1.0, 0.0, 0.0) * drag.get(cell, 0)
                + per_throat * problem.domain.throat.per_solid[cell[1]]]
        };
        let per_speed = (stretch + ramming + through_units(self.unit_changes(1.0, 0.0))) / self.speed;
        Ok((Field::from_fn(layout, per_solid)?, per_speed))
    }
}

struct FlowSeed<'a> {
    domain: &'a Domain,
    faces: Field<f64>,
    density_drop: f64,
    cotangent: Vec<f64>,
}

impl Seed for FlowSeed<'_> {
    fn flow(&self, [_, y, _]: [usize; 3]) -> [f64; 4] {
        let [inlet, outlet] = self.domain.end_weights(y);
        [0.0, 0.0, 0.0, self.density_drop * (inlet - outlet)]
    }

    fn populations(&self, cell: [usize; 3]) -> Option<[f64; Q]> {
        Some(face_fluxes_adjoint(&self.faces, cell))
    }

    fn cotangent(&self) -> Vec<f64> {
        self.cotangent.clone()
    }
}
