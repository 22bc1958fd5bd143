//! Derivatives at a given inlet speed: a tangent goes through the flow and then the energy equation, and
//! an adjoint comes back the other way.

use num_dual::Dual64;

use super::airflow::FlowChange;
use super::energy::{Energy, Properties};
use super::solution::face_velocity;
use super::{Parameters, Problem, Readouts, Solution};
use crate::error::Result;
use crate::flow::{Context, magnitude};
use crate::lattice::Field;

/// The derivative of a cell's solid fraction by the occupancy at `index`.
fn fraction_slope(problem: &Problem, index: usize) -> f64 {
    let inputs = problem.inputs();
    inputs
        .solid
        .as_ref()
        .map_or(0.0, |solid| inputs.fraction(Dual64::new(solid.occupancy.values()[index], 1.0)).eps)
}

pub fn tangent(solution: &Solution, change: &Parameters, context: &mut Context) -> Result<Readouts> {
    let Solution { problem, airflow, rise, temperatures, .. } = solution;
    let (domain, layout, velocity) = (&problem.domain, problem.domain.layout, face_velocity(airflow));
    let solid = Field::from_fn(layout, |cell| {
        let change = domain
            .index(cell)
            .and_then(|index| Some(change.solid.get(index)? * fraction_slope(problem, index)))
            .unwrap_or(0.0);
        [change, change * domain.idle_slope(cell)]
    })?;
    let cells = Field::from_fn(layout, |cell| {
        let [_, per_material, per_idle, per_own] = domain.conductivity.at(cell);
        [
            solid.get(cell, 0),
            per_material * change.conductivity
                + per_own * solid.get(cell, 0)
                + per_idle * domain.around(cell, |next| solid.get(next, 1)),
        ]
    })?;
    let moves_flow = change.inlet_speed != 0.0 || change.solid.iter().any(|&change| change != 0.0);
    let FlowChange { pressure_drop, faces } = match airflow.as_ref().filter(|_| moves_flow) {
        Some(airflow) => airflow.tangent(&cells, change.inlet_speed, context)?,
        None => FlowChange { pressure_drop: 0.0, faces: Field::zeros(layout, 3)? },
    };
    let properties = Properties { cells, faces };
    let warming = Energy::new(problem, &velocity)?.tangent(rise, &properties, &change.powers, context)?;

    let mut changes = [0.0; 8];
    for (output, result) in changes.iter_mut().enumerate() {
        let cotangent = Readouts::from_array(std::array::from_fn(|i| f64::from(i == output)));
        let by = temperatures.sensitivity(problem, rise, &velocity, cotangent)?;
        let [through_cells] = layout.sum(|cell| {
            let [per_rise, per_solid, per_outflow] = by.cells.at(cell);
            [per_rise * warming.get(cell, 0)
                + per_solid * properties.cells.get(cell, 0)
                + per_outflow * properties.faces.get(cell, 1)]
        });
        *result = through_cells
            + by.powers.iter().zip(&change.powers).map(|(slope, change)| slope * change).sum::<f64>();
    }
    Ok(Readouts { pressure_drop, inlet_speed: change.inlet_speed, ..Readouts::from_array(changes) })
}

pub fn gradient(solution: &Solution, cotangent: Readouts, context: &mut Context) -> Result<Parameters> {
    let (problem, domain) = (&solution.problem, &solution.problem.domain);
    let Heat { solid, faces, powers, conductivity } = Heat::gradient(solution, cotangent, context)?;
    let reads_flow = Readouts { inlet_speed: 0.0, ..cotangent } != Readouts::default();
    let (through_flow, inlet_speed) = match solution.airflow.as_ref().filter(|_| reads_flow) {
        Some(airflow) => {
            let of = FlowChange { pressure_drop: cotangent.pressure_drop, faces };
            airflow.gradient(&of, likeness(cotangent), context)?
        }
        None => (Field::zeros(domain.layout, 1)?, 0.0),
    };
    let per_occupancy = |cell| {
        (solid.get(cell, 0) + through_flow.get(cell, 0))
            * domain.index(cell).map_or(0.0, |index| fraction_slope(problem, index))
    };
    Ok(Parameters {
        solid: if problem.inputs().solid.is_some() { domain.array(per_occupancy) } else { Vec::new() },
        inlet_speed: inlet_speed + cotangent.inlet_speed,
        powers,
        conductivity,
    })
}

/// Weights by which adjoints are alike enough to start one another. A good conductor is nearly at one
/// temperature, so it matters little which of the solid's is read.
fn likeness(of: Readouts) -> Vec<f64> {
    let solid =
        of.peak_temperature + of.smooth_peak_temperature + of.mean_temperature + of.junction_temperature;
    vec![of.pressure_drop, solid, of.bulk_outlet_temperature, of.thermal_resistance]
}

/// A gradient with the flow held fixed.
struct Heat {
    /// By each cell's solid fraction.
    solid: Field<f64>,
    /// By the velocity through each face.
    faces: Field<f64>,
    powers: Vec<f64>,
    conductivity: f64,
}

impl Heat {
    fn gradient(solution: &Solution, cotangent: Readouts, context: &mut Context) -> Result<Self> {
        let Solution { problem, airflow, rise, temperatures, .. } = solution;
        let (domain, layout, velocity) = (&problem.domain, problem.domain.layout, face_velocity(airflow));
        let sources = &problem.inputs().heat_sources;
        if (Readouts { pressure_drop: 0.0, inlet_speed: 0.0, ..cotangent }) == Readouts::default() {
            let (solid, faces) = (Field::zeros(layout, 1)?, Field::zeros(layout, 3)?);
            return Ok(Self { solid, faces, powers: vec![0.0; sources.len()], conductivity: 0.0 });
        }
        let direct = temperatures.sensitivity(problem, rise, &velocity, cotangent)?;
        let (per_heat, by) = Energy::new(problem, &velocity)?.gradient(rise, &direct.cells, context)?;

        let solid = Field::from_fn(layout, |cell| {
            let per_idle =
                domain.around(cell, |next| by.cells.get(next, 1) * domain.conductivity.get(next, 2));
            [direct.cells.get(cell, 1)
                + by.cells.get(cell, 0)
                + per_idle * domain.idle_slope(cell)
                + by.cells.get(cell, 1) * domain.conductivity.get(cell, 3)]
        })?;
        let faces = Field::from_fn(layout, |cell| {
            let [x, y, z] = by.faces.at(cell);
            [x, y + direct.cells.get(cell, 2), z]
        })?;
        let powers = sources.iter().zip(&direct.powers).map(|(source, direct)| {
            direct
                + source.cells.iter().map(|&index| per_heat.get(domain.cell(index), 0)).sum::<f64>()
                    / source.cells.len() as f64
        });
        let [conductivity] = layout.sum(|cell| [by.cells.get(cell, 1) * domain.conductivity.get(cell, 1)]);
        Ok(Self { solid, faces, powers: powers.collect(), conductivity })
    }
}

impl Solution {
    /// The gradient by the powers and the conductivity, with the rest left at zero. Neither moves the flow,
    /// so this needs no adjoint of it.
    pub fn gradient_by_heat(&self, cotangent: Readouts, context: &mut Context) -> Result<Parameters> {
        let size = magnitude(&cotangent.to_array(), "cotangent", "solid")?.unwrap_or(1.0);
        let unit = Readouts::from_array(cotangent.to_array().map(|weight| weight / size));
        let Heat { powers, conductivity, .. } = Heat::gradient(self, unit, context)?;
        let mut gradient = Parameters { powers, conductivity, ..Parameters::zeros(&self.problem) };
        gradient.values_mut().for_each(|value| *value *= size);
        Ok(gradient)
    }

    /// The thermal resistance's gradient from the peak's: `R = rise / P`, so `dR = (d rise - R dP) / P`.
    pub fn resistance_gradient(&self, mut of_peak: Parameters) -> Parameters {
        let power: f64 = self.problem.inputs().heat_sources.iter().map(|source| source.power).sum();
        let resistance = self.readouts().thermal_resistance;
        of_peak.powers.iter_mut().for_each(|slope| *slope -= resistance);
        of_peak.values_mut().for_each(|slope| *slope /= power);
        of_peak
    }
}
