//! The root Tesseract: steady flow through a duct, as cadjoint's `flow_solver`.

use serde_json::json;

use crate::duct::{self, AdjointSolver, Diagnostics, Inputs, Parameters, Problem, Readouts};
use crate::error::Result;
use crate::flow::Context;
use crate::protocol::Dtype::{Bool, Float64, Int32};
use crate::protocol::{
    Array, ArrayType, Dtype, Field, Intake, Kind, Leaves, Model, Reply, Schema, Tesseract, Value,
};
use crate::workers::{Demand, Failure};

/// Each diagnostic's name, type, description and value.
type Diagnostic = (&'static str, Dtype, &'static str, fn(&Diagnostics) -> f64);
const DIAGNOSTICS: [Diagnostic; 5] = [
    ("residual", Float64, "The relative change that one more step would make.", |d| d.residual),
    ("sweeps", Int32, "Passes over the lattice in the forward solve.", |d| d.sweeps as f64),
    ("max_mach", Float64, "The largest speed over the lattice speed of sound.", |d| d.max_mach),
    ("density_variation", Float64, "The largest density less the smallest.", |d| d.density_variation),
    ("compressible", Bool, "Whether the density varies by more than 0.1.", |d| d.compressible.into()),
];

pub struct Duct {
    schema: Schema,
}

impl Duct {
    pub fn new(wall_ring: bool) -> Self {
        let mut chi = [[[0.0; 6]; 8]; 6];
        chi[2..4].iter_mut().flat_map(|plane| &mut plane[3..5]).for_each(|row| row[2..4].fill(0.5));
        let schema = Schema {
            name: "duct",
            prefix: "",
            about: "Steady laminar flow along +y through a duct that holds a solid, in lattice units. \
                    Gives the pressure drop and a heat-transfer proxy, with exact derivatives.",
            inputs: inputs(wall_ring),
            outputs: outputs(),
            example: json!({"chi": chi, "inlet_velocity": [0.0, 0.02, 0.0], "reynolds": 5}),
        };
        Self { schema }
    }
}

#[rustfmt::skip]
fn inputs(wall_ring: bool) -> Vec<Field> {
    use Kind::{Boolean, Choice, Integer, List, Number};
    let usual = Inputs::new([0; 3], Vec::new(), [0.0; 3]);
    vec![
        Field::new("chi", Kind::Array(vec![None; 3], Float64),
            "The solid fraction of each cell, from 0 to 1. The outer cells in x and z are wall.").differentiable(),
        Field::new("inlet_velocity", Kind::Array(vec![Some(3)], Float64),
            "The velocity at the inlet, with a positive y component and a speed of at most 0.3.").differentiable(),
        Field::new("reynolds", Number,
            "The Reynolds number, on the inlet speed and characteristic_cells.").default(usual.reynolds),
        Field::new("viscosity", Number,
            "The lattice viscosity. It replaces reynolds, and does not change with the inlet speed.").optional(),
        Field::new("characteristic_cells", Integer,
            "The length in the Reynolds number; 0 means NZ.").default(Value::Integer(usual.characteristic_cells)),
        Field::new("alpha_max", Number, "The drag of a cell where chi is 1.").default(usual.alpha_max),
        Field::new("cell_volume", Number, "Scales heat_transfer.").default(usual.cell_volume),
        Field::new("wall_ring", Boolean,
            "Count the wall cells in the read-outs, as cadjoint's solver does.").default(Value::Boolean(wall_ring)),
        Field::new("fields", List(Box::new(Choice(&["density", "velocity"]))),
            "Fields to return: density, velocity or both.").default(Value::List(Vec::new())),
        Field::new("warm_start", Boolean,
            "May start from a cached solution nearby. If false, equal requests give equal bits.")
            .default(Value::Boolean(usual.warm_start)),
        Field::new("max_steps", Integer, "The most passes over the lattice; by default, to suit the grid.").optional(),
        Field::new("tol", Number,
            "The largest relative residual; by default, what gives pressure_drop to 1e-6.").optional(),
        Field::new("adjoint_solver", Choice(&["gmres", "fixed_point"]),
            "gmres, or fixed_point to use less memory.").default(Value::Text("gmres".into())),
        Field::new("adjoint_tol", Number,
            "The largest relative residual of a derivative; by default, what gives it to 1e-5.").optional(),
        Field::new("adjoint_max_steps", Integer, "Limits a derivative's solve; by default, to suit the grid.").optional(),
        Field::new("adjoint_restart", Integer, "The most past iterates that a derivative's solve keeps.").optional(),
    ]
}

#[rustfmt::skip]
fn outputs() -> Vec<Field> {
    let diagnostics = DIAGNOSTICS.map(|(name, dtype, about, _)| Field::new(name, Kind::scalar(dtype), about));
    vec![
        Field::new("pressure_drop", Kind::scalar(Float64),
            "The mean pressure just after the inlet less that just before the outlet.").differentiable(),
        Field::new("heat_transfer", Kind::scalar(Float64),
            "A proxy for cooling: cell_volume times the sum of chi times speed.").differentiable(),
        Field::new("density", Kind::Array(vec![None; 3], Float64), "Present if asked for in fields.").optional(),
        Field::new("velocity", Kind::Array(vec![Some(3), None, None, None], Float64),
            "Present if asked for in fields.").optional(),
        Field::new("diagnostics", Kind::Object(diagnostics.into()), "How the forward solve went."),
    ]
}

/// The output tree, with `leaf` giving the array for each name and type.
fn output_tree(shape: &[usize], fields: &[String], leaf: impl Fn(&str, ArrayType) -> Value) -> Value {
    let member =
        |name: &'static str, shape: &[usize], dtype| (name, leaf(name, ArrayType::new(shape, dtype)));
    let mut members = vec![member("pressure_drop", &[], Float64), member("heat_transfer", &[], Float64)];
    for (name, shape) in [("density", shape), ("velocity", &[&[3], shape].concat())] {
        if fields.iter().any(|field| field == name) {
            members.push(member(name, shape, Float64));
        }
    }
    members
        .push(("diagnostics", Value::object(DIAGNOSTICS.map(|(name, dtype, ..)| member(name, &[], dtype)))));
    Value::object(members)
}

impl Tesseract for Duct {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn output_types(&self, inputs: &Value) -> Result<Value> {
        let shape = &inputs.at("chi").array_type().expect("chi is required").shape;
        let fields: Vec<String> = inputs.get("fields");
        Ok(output_tree(shape, &fields, |_, kind| Value::Abstract(kind)))
    }

    fn prepare(&self, mut inputs: Value, _intake: &mut Intake) -> Result<Box<dyn Model>, Failure> {
        let chi: Array = inputs.take("chi");
        let problem = Problem::new(Inputs {
            shape: chi.kind.shape.try_into().expect("chi has three axes"),
            chi: chi.values,
            inlet_velocity: inputs.get("inlet_velocity"),
            reynolds: inputs.get("reynolds"),
            viscosity: inputs.get("viscosity"),
            characteristic_cells: inputs.get("characteristic_cells"),
            alpha_max: inputs.get("alpha_max"),
            cell_volume: inputs.get("cell_volume"),
            wall_ring: inputs.get("wall_ring"),
            warm_start: inputs.get("warm_start"),
            max_steps: inputs.get("max_steps"),
            tol: inputs.get("tol"),
            adjoint_solver: match inputs.get::<String>("adjoint_solver").as_str() {
                "fixed_point" => AdjointSolver::FixedPoint,
                _ => AdjointSolver::Gmres,
            },
            adjoint_tol: inputs.get("adjoint_tol"),
            adjoint_max_steps: inputs.get("adjoint_max_steps"),
            adjoint_restart: inputs.get("adjoint_restart"),
        })?;
        Ok(Box::new(DuctModel { problem, fields: inputs.get("fields") }))
    }
}

struct DuctModel {
    problem: Problem,
    fields: Vec<String>,
}

impl Model for DuctModel {
    fn demand(&self) -> Demand {
        Demand {
            shape: self.problem.inputs().shape,
            solution: self.problem.key(),
            memory: self.problem.memory(),
        }
    }

    fn apply(&self, context: &mut Context) -> Result<Reply> {
        let solution = duct::solve(&self.problem, context)?;
        let (readouts, diagnostics) = (solution.readouts(), solution.diagnostics());
        let body = output_tree(&self.problem.inputs().shape, &self.fields, |name, kind| {
            Value::Array(kind.with(match name {
                "pressure_drop" => vec![readouts.pressure_drop],
                "heat_transfer" => vec![readouts.heat_transfer],
                "density" => solution.density(),
                "velocity" => solution.velocity(),
                _ => DIAGNOSTICS.iter().filter(|row| row.0 == name).map(|row| row.3(&diagnostics)).collect(),
            }))
        });
        let warning = diagnostics.compressible.then(|| {
            format!(
                "The density varies by {:.2}, so the flow is not quite incompressible; lower the inlet speed.",
                diagnostics.density_variation
            )
        });
        Ok(Reply { body, warnings: warning.into_iter().collect() })
    }

    fn vjp(&self, cotangents: &Leaves, _wanted: &[String], context: &mut Context) -> Result<Leaves> {
        let cotangent = |name: &str| cotangents.get(name).map_or(0.0, |values| values[0]);
        let cotangents =
            Readouts { pressure_drop: cotangent("pressure_drop"), heat_transfer: cotangent("heat_transfer") };
        let Parameters { chi, inlet_velocity } = duct::vjp(&self.problem, cotangents, context)?;
        Ok(Leaves::from([("chi".into(), chi), ("inlet_velocity".into(), inlet_velocity.into())]))
    }

    fn jvp(&self, tangents: &Leaves, _wanted: &[String], context: &mut Context) -> Result<Leaves> {
        let tangents = Parameters {
            chi: tangents.get("chi").cloned().unwrap_or_else(|| vec![0.0; self.problem.inputs().chi.len()]),
            inlet_velocity: tangents.get("inlet_velocity").map_or([0.0; 3], |v| [v[0], v[1], v[2]]),
        };
        let Readouts { pressure_drop, heat_transfer } = duct::jvp(&self.problem, &tangents, context)?;
        Ok(Leaves::from([
            ("pressure_drop".into(), vec![pressure_drop]),
            ("heat_transfer".into(), vec![heat_transfer]),
        ]))
    }
}
