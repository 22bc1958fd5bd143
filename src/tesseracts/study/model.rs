//! A study at one set of inputs: its outputs and their derivatives, by name.

use super::case::Case;
use super::error_bar::Coarser;
use super::outputs::{Findings, Outputs, READOUTS};
use super::warnings::{self, Warning};
use crate::error::{Result, require};
use crate::flow::Context;
use crate::geometry::Grid;
use crate::protocol::{ArrayType, Blocks, Leaves, Model, Reply};
use crate::study::{self, Drive, Occupancy, Parameters, Problem, Readouts, Solution};
use crate::workers::Demand;

const SPEED: &str = "inlet.speed";

pub struct StudyModel {
    pub problem: Problem,
    pub grid: Grid,
    /// Kept if an error bar is wanted.
    pub case: Option<Case>,
    /// Of the solid's array.
    pub solid_path: Option<&'static str>,
    pub outputs: Outputs,
    pub warnings: Vec<Warning>,
}

impl StudyModel {
    /// The peak's derivative by the solid fraction, however the solid was given.
    fn sensitivity(&self, solution: &Solution, context: &mut Context) -> Result<Vec<f64>> {
        let Some(solid) = &self.problem.inputs().solid else { return Ok(vec![0.0; self.grid.cells()]) };
        let problem = if let Occupancy::SignedDistance(_) = solid.occupancy {
            let solid = study::Solid { occupancy: Occupancy::Fraction(solution.chi()), ..solid.clone() };
            Problem::new(study::Inputs { solid: Some(solid), ..self.problem.inputs().clone() })?
        } else {
            self.problem.clone()
        };
        Ok(study::vjp(&problem, Readouts { peak_temperature: 1.0, ..Readouts::default() }, context)?.solid)
    }

    /// Each differentiable input's path and its place among `parameters`.
    fn places<'p>(&self, parameters: &'p mut Parameters) -> Vec<(String, &'p mut [f64])> {
        let Parameters { solid, inlet_speed, powers, conductivity } = parameters;
        let numbers = [(SPEED.into(), inlet_speed), ("solid.material.conductivity".into(), conductivity)];
        let powers =
            powers.iter_mut().enumerate().map(|(n, power)| (format!("heat_sources.[{n}].power"), power));
        let numbers = powers.chain(numbers).map(|(path, number)| (path, std::slice::from_mut(number)));
        numbers.chain(self.solid_path.map(|path| (path.into(), &mut solid[..]))).collect()
    }

    fn leaves(&self, mut gradient: Parameters, wanted: &[String]) -> Leaves {
        let places = self.places(&mut gradient).into_iter().filter(|(path, _)| wanted.contains(path));
        places.map(|(path, values)| (path, values.to_vec())).collect()
    }

    /// The gradient of the read-outs weighted by name. Only its `wanted` parts are sure to be filled in.
    fn gradient(
        &self,
        weight: impl Fn(&str) -> f64,
        wanted: &[String],
        context: &mut Context,
    ) -> Result<Parameters> {
        let cotangent = Readouts::from_array(READOUTS.map(|(name, _)| weight(name)));
        let wants = |path: &str| wanted.iter().any(|wanted| wanted == path);
        self.check_speed_varies(wants(SPEED))?;
        if wants(SPEED) || self.solid_path.is_some_and(wants) || cotangent == Readouts::default() {
            study::vjp(&self.problem, cotangent, context)
        } else {
            study::solve(&self.problem, context)?.gradient_by_heat(cotangent, context)
        }
    }

    /// Still fluid is solved with no flow and no run-in, so it is not the limit of a slow one.
    fn check_speed_varies(&self, is_varied: bool) -> Result<()> {
        require(!is_varied || self.problem.inputs().drive != Drive::Speed(0.0), "still_fluid", SPEED, || {
            "there is no derivative by inlet.speed at a speed of 0; give a small speed, or leave that path out".into()
        })
    }
}

impl Model for StudyModel {
    fn demand(&self) -> Demand {
        Demand { shape: self.grid.shape, solution: self.problem.key(), memory: self.problem.memory() }
    }

    fn apply(&self, context: &mut Context) -> Result<Reply> {
        let mut warnings = self.warnings.clone();
        // The coarser grids go first: they are quick, and the likelier to fail.
        let coarser =
            self.case.as_ref().map(|case| Coarser::solve(case, &mut warnings, context)).transpose()?;
        let solution = study::solve(&self.problem, context)?;
        warnings.extend(warnings::of_solution(self.problem.inputs(), &solution.diagnostics()));
        let wants_sensitivity = self.outputs.fields.iter().any(|field| field == "sensitivity");
        let findings = Findings {
            solution: &solution,
            grid: &self.grid,
            sensitivity: if wants_sensitivity { self.sensitivity(&solution, context)? } else { Vec::new() },
            error_bar: coarser.map(|coarser| coarser.error_bar(&self.problem, &solution)).unwrap_or_default(),
            warnings: &warnings,
        };
        let body = self.outputs.tree(self.grid.shape, Some(&findings));
        Ok(Reply { body, warnings: warnings.into_iter().map(|warning| warning.text).collect() })
    }

    fn vjp(&self, cotangents: &Leaves, wanted: &[String], context: &mut Context) -> Result<Leaves> {
        let weight = |name: &str| cotangents.get(name).map_or(0.0, |values| values[0]);
        Ok(self.leaves(self.gradient(weight, wanted, context)?, wanted))
    }

    /// The resistance's row follows from the peak's, and each of the solid's temperatures starts the next.
    fn rows(
        &self,
        outputs: &[(String, ArrayType)],
        wanted: &[String],
        context: &mut Context,
    ) -> Result<Blocks> {
        let mut names: Vec<_> = outputs.iter().map(|(name, _)| name.as_str()).collect();
        // Only the last adjoint is kept, so an unlike one must not come between those temperatures.
        names.sort_by_key(|&name| name != "bulk_outlet_temperature");
        let (mut rows, mut of_peak) = (Blocks::new(), None);
        for name in names {
            let gradient = match of_peak.take_if(|_| name == "thermal_resistance") {
                Some(of_peak) => study::solve(&self.problem, context)?.resistance_gradient(of_peak),
                None => self.gradient(|other| f64::from(other == name), wanted, context)?,
            };
            if name == "peak_temperature" {
                of_peak = Some(gradient.clone());
            }
            rows.insert(name.into(), self.leaves(gradient, wanted));
        }
        Ok(rows)
    }

    fn jvp(&self, tangents: &Leaves, _wanted: &[String], context: &mut Context) -> Result<Leaves> {
        let mut tangent = Parameters::zeros(&self.problem);
        for (path, place) in self.places(&mut tangent) {
            tangents.get(&path).inspect(|values| place.copy_from_slice(values));
        }
        self.check_speed_varies(tangent.inlet_speed != 0.0)?;
        let changes = study::jvp(&self.problem, &tangent, context)?.to_array();
        Ok(READOUTS.into_iter().zip(changes).map(|((name, _), change)| (name.into(), vec![change])).collect())
    }
}
