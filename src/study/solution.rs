//! A solved study: its read-outs, fields and diagnostics.

use std::sync::OnceLock;

use super::airflow::Airflow;
use super::energy::{Beyond, Energy};
use super::readouts::Temperatures;
use super::{Problem, Readouts};
use crate::error::Result;
use crate::flow::Context;
use crate::lattice::Field;
use crate::lattice::field::along;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Diagnostics {
    pub flow_residual: f64,
    pub flow_sweeps: u64,
    pub energy_residual: f64,
    pub energy_iterations: u64,
    /// Heat put in less heat that leaves, as a share of the heat that passes through.
    pub energy_imbalance: f64,
    /// Heat leaving by each route, counted from the inlet temperature.
    pub heat_out_outlet: f64,
    pub heat_out_inlet: f64,
    pub heat_out_walls: f64,
    pub heat_out_held: f64,
    /// On the hydraulic diameter and mean speed of the most blocked plane.
    pub channel_reynolds: f64,
    /// On the inlet speed.
    pub cell_reynolds: f64,
    pub cell_peclet: f64,
    /// On the largest rise, and the same diameter and speed as `channel_reynolds`. Zero in still fluid.
    pub richardson: f64,
    /// The width of the narrowest channels that carry a twentieth of the flow through any plane.
    pub cells_across_channel: f64,
    /// The largest difference from the inlet temperature.
    pub largest_rise: f64,
}

pub struct Solution {
    pub(super) problem: Problem,
    /// None in still fluid.
    pub(super) airflow: Option<Airflow>,
    /// Above the inlet temperature.
    pub(super) rise: Field<f64>,
    pub(super) temperatures: Temperatures,
    /// See `fan::Coupling`.
    pub(super) per_pressure_drop: OnceLock<Readouts>,
    diagnostics: Diagnostics,
}

/// The velocity through the upper face of a cell along an axis.
pub(super) fn face_velocity(airflow: &Option<Airflow>) -> impl Fn([usize; 3], usize) -> f64 + Sync {
    |cell, d| airflow.as_ref().map_or(0.0, |airflow| airflow.velocity_through(cell, d))
}

impl Solution {
    pub(super) fn new(problem: &Problem, airflow: Option<Airflow>, context: &mut Context) -> Result<Self> {
        let (inputs, layout, velocity) = (problem.inputs(), problem.domain.layout, face_velocity(&airflow));
        let energy = Energy::new(problem, &velocity)?;
        let solved = energy.solve(context)?;
        let rise = solved.values;

        let heating = energy.heating(inputs.heat_sources.iter().map(|source| source.power))?;
        let [outlet, inlet, walls, held, put_in, passing] = layout.sum(|cell| {
            let mut heat = [0.0, 0.0, 0.0, 0.0, heating.get(cell, 0), 0.0];
            for side in (0..6).filter(|_| layout.interior().contains(&cell[1])) {
                let out = || energy.heat_out(&rise, cell, side);
                match energy.beyond(cell, side) {
                    Beyond::Outlet => heat[0] += out(),
                    Beyond::Inlet => heat[1] += out(),
                    Beyond::Wall(_) => heat[2] += out(),
                    Beyond::Cell(_) | Beyond::Insulated => {}
                }
                if energy.is_held(cell) {
                    heat[3] += heat[4] / 6.0 - out();
                }
            }
            heat[5] = 0.5 * heat.iter().map(|heat| heat.abs()).sum::<f64>();
            heat
        });

        let speed = airflow.as_ref().map_or(0.0, |airflow| airflow.speed);
        let (fluid, (diameter, open)) = (inputs.fluid, narrowest_section(problem));
        let largest_rise = rise.largest();
        let buoyancy = (inputs.gravity * fluid.expansion * largest_rise).abs() * diameter * inputs.cell_size;
        let diagnostics = Diagnostics {
            flow_residual: airflow.as_ref().map_or(0.0, |airflow| airflow.steady().residual),
            flow_sweeps: airflow.as_ref().map_or(0, |airflow| airflow.steady().sweeps),
            energy_residual: solved.residual,
            energy_iterations: solved.iterations,
            energy_imbalance: if passing == 0.0 {
                0.0
            } else {
                (put_in - outlet - inlet - walls - held) / passing
            },
            heat_out_outlet: outlet,
            heat_out_inlet: inlet,
            heat_out_walls: walls,
            heat_out_held: held,
            channel_reynolds: problem.cell_reynolds(speed / open) * diameter,
            cell_reynolds: problem.cell_reynolds(speed),
            cell_peclet: problem.cell_reynolds(speed) * fluid.viscosity * fluid.specific_heat
                / fluid.conductivity,
            richardson: if speed == 0.0 { 0.0 } else { buoyancy / (speed / open).powi(2) },
            cells_across_channel: channel_width(problem, &velocity),
            largest_rise,
        };
        let temperatures = Temperatures::new(problem, &rise, &velocity);
        drop(velocity);
        Ok(Self {
            problem: problem.clone(),
            airflow,
            rise,
            temperatures,
            per_pressure_drop: OnceLock::new(),
            diagnostics,
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.problem.own_bytes() + self.airflow.as_ref().map_or(0, |airflow| airflow.steady().bytes())
    }

    pub fn readouts(&self) -> Readouts {
        let (pressure_drop, inlet_speed) =
            self.airflow.as_ref().map_or((0.0, 0.0), |airflow| (airflow.pressure_drop(), airflow.speed));
        Readouts {
            pressure_drop,
            inlet_speed,
            ..self.temperatures.readouts(self.problem.inputs().inlet_temperature)
        }
    }

    pub fn diagnostics(&self) -> Diagnostics {
        self.diagnostics
    }

    /// Of the fluid on the solid.
    pub fn force(&self) -> [f64; 3] {
        self.airflow.as_ref().map_or([0.0; 3], Airflow::force)
    }

    /// Above the mean on the outlet.
    pub fn pressure(&self) -> Vec<f64> {
        self.problem.domain.array(|cell| self.airflow.as_ref().map_or(0.0, |airflow| airflow.pressure(cell)))
    }

    pub fn temperature(&self) -> Vec<f64> {
        self.problem.domain.array(|cell| self.problem.inputs().inlet_temperature + self.rise.get(cell, 0))
    }

    pub fn chi(&self) -> Vec<f64> {
        self.problem.domain.array(|cell| self.problem.domain.solid.get(cell, 0))
    }

    /// `[3, nx, ny, nz]`
    pub fn velocity(&self) -> Vec<f64> {
        [0, 1, 2]
            .map(|d| {
                self.problem
                    .domain
                    .array(|cell| self.airflow.as_ref().map_or(0.0, |airflow| airflow.velocity(cell, d)))
            })
            .concat()
    }
}

/// The hydraulic diameter, in cells, and the open share of the most blocked plane.
fn narrowest_section(problem: &Problem) -> (f64, f64) {
    let (domain, layout) = (&problem.domain, problem.domain.layout);
    let blocked = |y: &usize| domain.solid.row(*y, 0).iter().sum::<f64>();
    let y = domain.planes.clone().max_by(|a, b| blocked(a).total_cmp(&blocked(b))).unwrap_or(1);
    let chi = |cell: Option<[usize; 3]>| cell.map_or(1.0, |cell| domain.solid.get(cell, 0));
    let edges = |cell: [usize; 3]| {
        [along(0, -1), along(0, 1), along(2, -1), along(2, 1)]
            .map(|step| (chi(layout.step(cell, step)) - chi(Some(cell))).max(0.0))
    };
    let perimeter: f64 = layout.plane_cells().flat_map(|(x, z, _)| edges([x, y, z])).sum();
    let open = (domain.area() as f64 - blocked(&y)).max(1e-9);
    (4.0 * open / perimeter.max(1e-9), open / domain.area() as f64)
}

/// See [`Diagnostics::cells_across_channel`]. A cell's channel is its shorter run of fluid, along x or z.
fn channel_width(problem: &Problem, velocity: &(dyn Fn([usize; 3], usize) -> f64 + Sync)) -> f64 {
    use rayon::prelude::*;
    let (domain, layout) = (&problem.domain, problem.domain.layout);
    let of_plane = |y: usize| {
        let mut widths = vec![f64::INFINITY; domain.area()];
        let lines = (0..layout.nx).map(|x| (0..layout.nz).map(|z| [x, y, z]).collect());
        let lines =
            lines.chain((0..layout.nz).map(|z| (0..layout.nx).map(|x| [x, y, z]).collect::<Vec<_>>()));
        for line in lines {
            for run in line.split(|&cell| domain.solid.get(cell, 0) > 0.9) {
                let width: f64 = run.iter().map(|&cell| 1.0 - domain.solid.get(cell, 0)).sum();
                run.iter()
                    .for_each(|&[x, _, z]| widths[x * layout.nz + z] = width.min(widths[x * layout.nz + z]));
            }
        }
        let carried =
            |x: usize, z: usize| if domain.has_flow { velocity([x, y, z], 1).max(0.0) } else { 1.0 };
        let mut channels: Vec<(f64, f64)> =
            layout.plane_cells().map(|(x, z, _)| (widths[x * layout.nz + z], carried(x, z))).collect();
        channels.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut left = 0.05 * channels.iter().map(|channel| channel.1).sum::<f64>();
        let reaches_share = |channel: &&(f64, f64)| {
            left -= channel.1;
            left <= 0.0
        };
        channels.iter().find(reaches_share).map_or(f64::INFINITY, |channel| channel.0)
    };
    domain.planes.clone().into_par_iter().map(of_plane).reduce(|| layout.nx.min(layout.nz) as f64, f64::min)
}
