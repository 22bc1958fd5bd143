//! The tank's water as a simulation, for an outside engine that owns the bodies.

use nalgebra::DMatrix;
use serde_json::json;

use super::fields::FIELDS;
use super::outputs::{self, DIAGNOSTICS, array};
use super::schema::{self, flag, list};
use super::warnings::Warnings;
use super::{basin, bodies};
use crate::backend::Device;
use crate::error::{Error, Result, require};
use crate::geometry::{Point, Pose};
use crate::protocol::Dtype::{self, Bool, Float64};
use crate::protocol::{
    Array, ArrayType, Field, Intake, Kind, Plan, Reply, Simulation, SimulationSchema, Simulator, Value,
};
use crate::rigid::{Spatial, angular, linear, spatial};
use crate::tank::{Basin, Forecast, Immersion, Outline};
use crate::tesseracts::named;
use crate::tesseracts::shapes::{Input, part, rotation, vector};
use crate::workers::{Demand, Failure};

pub struct TankSimulator(SimulationSchema);

impl Default for TankSimulator {
    #[rustfmt::skip]
    fn default() -> Self {
        let body = vec![
            Field::new("name", Kind::Text, "For messages.").optional(),
            list("shapes", part(), "In its own frame. It is their union."),
            Field::new("center_of_mass", vector(), "In its own frame; by default, its shapes' centroid.").optional(),
        ];
        let own = vec![
            list("bodies", Kind::Object(body), "The bodies that the engine moves, in the order of its arrays."),
            Field::new("coupling", Kind::Object(schema::iteration(&["iqn_ils", "aitken", "fixed"])),
                "How next_force and next_torque are chosen when no mobility is posted.").optional(),
        ];
        let each = |name, width, about| array(name, 1, &[width], Float64, about);
        let motion = vec![
            each("position", 3, "Of each body's origin at the end of the step."),
            each("orientation", 4, "Quaternions: w, x, y, z. By default, no turn.").optional(),
            each("velocity", 3, "Of each centre of mass, then. By default, zero.").optional(),
            each("angular_velocity", 3, "In world axes. By default, zero.").optional(),
            each("applied_force", 3, "The water's force that the engine assumed over the step. By default, zero.").optional(),
            each("applied_torque", 3, "The same for the torque.").optional(),
            array("mobility", 2, &[], Float64,
                "The change of the twists for each unit of impulse: six rows and columns for each body, linear \
                 before angular. With it one pass is enough, however light the bodies.").optional(),
            flag("commit", false, "Commit the step with this pass."),
        ];
        let exchange = vec![
            each("force", 3, "From the water, buoyancy included; the mean over the step."),
            each("torque", 3, "The same, about each centre of mass."),
            each("next_force", 3, "What to apply in the next pass, or in the next step's first."),
            each("next_torque", 3, "The same for the torque."),
            array("residual", 0, &[], Float64, "How far the wrenches are from those applied, relative to their size."),
            array("converged", 0, &[], Bool, "Whether the residual is within the tolerance, or a mobility was posted."),
            Field::new("diagnostics", Kind::Object(outputs::columns(&DIAGNOSTICS, 0)), "Of this pass."),
        ];
        let examples = [
            json!({
                "tank": {"origin": [-0.5, -0.5, 0], "size": [1, 1, 1], "cell_size": 0.0625},
                "time_step": 0.01,
                "bodies": [{"name": "ball", "shapes": [{"kind": "sphere", "center": [0, 0, 0], "radius": 0.2}]}],
            }),
            json!({"position": [[0, 0, 0.5]], "velocity": [[0, 0, -0.1]], "commit": true}),
        ];
        Self(SimulationSchema { inputs: [schema::basin(), own].concat(), motion, exchange, fields: outputs::grids(0), examples })
    }
}

impl Simulator for TankSimulator {
    fn schema(&self) -> &SimulationSchema {
        &self.0
    }

    fn plan(&self, inputs: Value, intake: &mut Intake) -> Result<Box<dyn Plan>, Failure> {
        intake.reservation.grow(basin::mesh_bytes(&inputs))?;
        let outline = |(body, name): (&Input, String)| {
            let centre = body.at("center_of_mass").known::<Option<[f64; 3]>>()?.map(Point::from);
            Ok(Outline::new(name, &body.at("shapes").parts()?, centre))
        };
        let (setup, names) = (basin::setup(&inputs)?, bodies::names(&inputs)?);
        let bodies = Input::new(&inputs, "bodies").items();
        let outlines = bodies.iter().zip(names).map(outline).collect::<Result<_>>()?;
        let obstacles = Input::new(&inputs, "obstacles").parts()?;
        let basin = Basin::new(setup, &obstacles, outlines, basin::coupling(&inputs)?.1);
        basin.check()?;
        Ok(Box::new(TankPlan { bytes: basin.bytes()? + basin::mesh_bytes(&inputs), basin }))
    }
}

struct TankPlan {
    basin: Basin,
    bytes: usize,
}

impl Plan for TankPlan {
    fn demand(&self) -> Demand {
        Demand { shape: self.basin.setup.grid.shape, solution: 0, memory: self.bytes..=self.bytes }
    }

    fn start(&self, device: &Device) -> Result<Box<dyn Simulation>> {
        Ok(Box::new(TankSimulation {
            immersion: Immersion::new(&self.basin, device)?,
            basin: self.basin.clone(),
        }))
    }
}

struct TankSimulation {
    immersion: Immersion,
    basin: Basin,
}

/// The finite numbers of an array of this shape, if it is given.
fn numbers(motion: &mut Value, name: &'static str, shape: [usize; 2]) -> Result<Option<Vec<f64>>> {
    let Some(Array { kind, values }) = motion.take(name) else { return Ok(None) };
    require(kind.shape == shape, "array_shape_mismatch", name, || {
        format!("Expected shape {shape:?} for this simulation's bodies, not {:?}", kind.shape)
    })?;
    require(values.iter().all(|value| value.abs() < 1e30), "finite_number", name, || {
        "It holds NaN, an infinity or a number past 1e30; has the engine blown up?".into()
    })?;
    Ok(Some(values))
}

/// Conjugate gradients needs it symmetric and positive semi-definite, but for round-off.
fn mobility(entries: Vec<f64>, size: usize) -> Result<DMatrix<f64>> {
    let given = DMatrix::from_vec(size, size, entries);
    let (symmetric, slack) = ((&given + given.transpose()) / 2.0, 1e-6 * given.amax() + f64::MIN_POSITIVE);
    let is_sound = (&given - &symmetric).amax() <= slack
        && (&symmetric + DMatrix::from_diagonal_element(size, size, slack)).cholesky().is_some();
    require(is_sound, "invalid_mobility", "mobility", || {
        "It must be symmetric and positive semi-definite".into()
    })?;
    Ok(symmetric)
}

impl Simulation for TankSimulation {
    fn pass(&mut self, mut motion: Value) -> Result<Reply> {
        let count = self.basin.outlines.len();
        let mut points = |name| -> Result<Vec<Point>> {
            let values = numbers(&mut motion, name, [count, 3])?.unwrap_or_else(|| vec![0.0; 3 * count]);
            Ok(values.chunks(3).map(Point::from_column_slice).collect())
        };
        let mut pairs = |first, second| -> Result<Vec<Spatial>> {
            Ok(points(first)?.into_iter().zip(points(second)?).map(|(a, b)| spatial(a, b)).collect())
        };
        let (twists, applied) =
            (pairs("velocity", "angular_velocity")?, pairs("applied_force", "applied_torque")?);
        let mut poses: Vec<Pose> = points("position")?.into_iter().map(Pose::from).collect();
        let turns = numbers(&mut motion, "orientation", [count, 4])?.unwrap_or_default();
        for (pose, &turn) in poses.iter_mut().zip(turns.as_chunks().0) {
            let zero = || Error::refused("invalid_orientation", "orientation", "A quaternion is zero");
            pose.rotation = rotation(turn).ok_or_else(zero)?;
        }
        let entries = numbers(&mut motion, "mobility", [6 * count; 2])?;
        let mobility = entries.map(|entries| mobility(entries, 6 * count)).transpose()?;

        let (mobility, may_freeze) = (mobility.as_ref(), mobility.is_none());
        let forecast = Forecast { poses: &poses, twists: &twists, applied: &applied, mobility, may_freeze };
        let exchange = self.immersion.pass(forecast)?;

        let array =
            |shape: &[usize], dtype: Dtype, values| Value::Array(ArrayType::new(shape, dtype).with(values));
        let halves = |wrenches: &[Spatial], half: fn(&Spatial) -> Point| {
            array(
                &[count, 3],
                Float64,
                wrenches.iter().flat_map(|wrench| <[f64; 3]>::from(half(wrench))).collect(),
            )
        };
        let diagnostics = DIAGNOSTICS.map(|(name, axes, dtype, _, read)| {
            let mut values = Vec::new();
            read(&exchange.diagnostics, &mut values);
            (name, array(axes, dtype, values))
        });
        let body = Value::object([
            ("force", halves(&exchange.wrenches, linear)),
            ("torque", halves(&exchange.wrenches, angular)),
            ("next_force", halves(&exchange.next, linear)),
            ("next_torque", halves(&exchange.next, angular)),
            ("residual", exchange.residual.into()),
            ("converged", array(&[], Bool, vec![exchange.has_converged.into()])),
            ("diagnostics", Value::object(diagnostics)),
        ]);
        let warnings = Vec::from_iter(Warnings::crossing(&self.basin, &exchange.diagnostics));
        Ok(Reply { body, warnings })
    }

    fn commit(&mut self) -> Result<()> {
        self.immersion.commit()
    }

    fn reset(&mut self) -> Result<()> {
        self.immersion.reset()
    }

    fn field(&mut self, name: &str) -> Result<Value> {
        let ((quantity, _), fields) = (named(FIELDS, name), self.immersion.fields()?);
        Ok(Value::Array(quantity.array_type(&[], &fields.grid).with(quantity.values(&fields))))
    }
}
