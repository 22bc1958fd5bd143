//! The tank's outputs: their names, their shapes, and recording them as a run goes.

use super::fields::{FIELDS, Plane, Quantity};
use super::{basin, bodies};
use crate::error::{Result, require};
use crate::geometry::Grid;
use crate::protocol::Dtype::{self, Float32, Float64, Int32};
use crate::protocol::{ArrayType, Field, Kind, Value};
use crate::rigid::{angular, linear};
use crate::tank::water::Diagnostics;
use crate::tank::{Moment, Reading, Run, largest_mismatch};
use crate::tesseracts::shapes::Input;

const MOST_STEPS: f64 = 1e8;

/// A name, the axes of one entry, its dtype, what it is, and how to read it.
pub type Column<T> = (&'static str, &'static [usize], Dtype, &'static str, fn(&T, &mut Vec<f64>));

#[rustfmt::skip]
pub const READINGS: [Column<Reading>; 10] = [
    ("position", &[3], Float64, "Of each body's origin.", |r, to| to.extend(&r.frame.pose.translation.vector)),
    ("orientation", &[4], Float64, "A quaternion: w, x, y, z.", |r, to| {
        let turn = r.frame.pose.rotation;
        to.extend([turn.w, turn.i, turn.j, turn.k]);
    }),
    ("center_of_mass", &[3], Float64, "In the world.", |r, to| to.extend(&r.frame.centre)),
    ("velocity", &[3], Float64, "Of the centre of mass.", |r, to| to.extend(&linear(&r.frame.twist))),
    ("angular_velocity", &[3], Float64, "In world axes.", |r, to| to.extend(&angular(&r.frame.twist))),
    ("force", &[3], Float64, "From the water, buoyancy included; the mean over the step.", |r, to| to.extend(&linear(&r.wrench))),
    ("torque", &[3], Float64, "The same, about the centre of mass.", |r, to| to.extend(&angular(&r.wrench))),
    ("joint_position", &[], Float64, "Of the body's hinge or slide, and otherwise 0.", |r, to| to.push(r.joint_position)),
    ("joint_speed", &[], Float64, "Its rate.", |r, to| to.push(r.joint_speed)),
    ("joint_effort", &[], Float64, "The torque or force of its servo.", |r, to| to.push(r.joint_effort)),
];

#[rustfmt::skip]
pub const DIAGNOSTICS: [Column<Diagnostics>; 19] = [
    ("fluid_cells", &[], Int32, "Cells that hold water.", |d, to| to.push(d.fluid_cells as f64)),
    ("rms_divergence_before", &[], Float64, "Before the projection, in 1/s.", |d, to| to.push(d.divergence_before.rms)),
    ("largest_divergence_before", &[], Float64, "In 1/s.", |d, to| to.push(d.divergence_before.largest)),
    ("rms_divergence", &[], Float64, "After the projection, in 1/s.", |d, to| to.push(d.divergence_after.rms)),
    ("largest_divergence", &[], Float64, "In 1/s.", |d, to| to.push(d.divergence_after.largest)),
    ("pressure_residual", &[], Float64, "Relative.", |d, to| to.push(d.pressure_residual)),
    ("pressure_iterations", &[], Int32, "In the last pass.", |d, to| to.push(d.pressure_iterations as f64)),
    ("viscous_iterations", &[], Int32, "In the last pass.", |d, to| to.push(d.viscous_iterations as f64)),
    ("courant", &[], Float64, "The most cells that water crosses in a step.", |d, to| to.push(d.courant)),
    ("mean_slip", &[], Float64, "Of the water at the bodies, in m/s.", |d, to| to.push(d.mean_slip)),
    ("largest_slip", &[], Float64, "In m/s.", |d, to| to.push(d.largest_slip)),
    ("pressure_impulse", &[3], Float64, "On the water from all boundaries, in N s.", |d, to| to.extend(&d.pressure_impulse)),
    ("viscous_impulse", &[3], Float64, "In N s.", |d, to| to.extend(&d.viscous_impulse)),
    ("momentum", &[3], Float64, "Of the water, in N s.", |d, to| to.extend(&d.momentum)),
    ("momentum_error", &[], Float64, "Its change that no impulse accounts for, in N s.", |d, to| to.push(d.momentum_error)),
    ("kinetic_energy", &[], Float64, "Of the water, in J.", |d, to| to.push(d.kinetic_energy)),
    ("volume_mismatch", &[], Float64, "The most that a sealed region is asked to gain or lose, in m3/s.",
        |d, to| to.push(largest_mismatch(d))),
    ("bodies_crossing", &[], Int32, "Bodies that lie across a sealed side.", |d, to| to.push(d.crossing.len() as f64)),
    ("stage_seconds", &[5], Float64, "To advect, rasterise, diffuse, project and gather; 0 without stage_times.",
        |d, to| to.extend(d.seconds.unwrap_or_default())),
];

/// An array with `free` axes of any length before its `fixed` ones.
pub fn array(name: &'static str, free: usize, fixed: &[usize], dtype: Dtype, about: &'static str) -> Field {
    let shape = std::iter::repeat_n(None, free).chain(fixed.iter().copied().map(Some));
    Field::new(name, Kind::Array(shape.collect(), dtype), about)
}

pub fn columns<T>(columns: &[Column<T>], free: usize) -> Vec<Field> {
    columns.iter().map(|&(name, axes, dtype, about, _)| array(name, free, axes, dtype, about)).collect()
}

/// The water's fields, each after `free` axes.
pub fn grids(free: usize) -> Vec<Field> {
    let grid = |(name, (quantity, about)): (_, (Quantity, _))| {
        array(name, free + quantity.components().len() + 3, &[], quantity.dtype(), about)
    };
    FIELDS.map(grid).into()
}

pub fn fields() -> Vec<Field> {
    let time = |about| array("time", 1, &[], Float64, about);
    let passes = array("passes", 1, &[], Int32, "Through the water.");
    let frames = [time("Of each frame.")].into_iter().chain(grids(1).into_iter().map(Field::optional));
    let slice = vec![
        time("Of each frame."),
        array("values", 3, &[], Float32, "By frame, then along the plane's two axes."),
        array("labels", 3, &[], Int32, "As for the field."),
    ];
    let groups = [
        ("diagnostics", [columns(&DIAGNOSTICS, 1), vec![passes]].concat(), "By step; null in a dry run."),
        ("fields", frames.collect(), "Those asked for, by frame, component, x, y and z."),
        ("slice", slice, "If it was asked for."),
    ];
    let groups = groups.map(|(name, fields, about)| Field::new(name, Kind::Object(fields), about).optional());
    [vec![time("At the end of each step.")], columns(&READINGS, 2), groups.into()].concat()
}

/// What a run is to record.
#[derive(Clone)]
pub struct Outputs {
    pub grid: Grid,
    pub steps: usize,
    bodies: usize,
    is_dry: bool,
    fields: Vec<(&'static str, Quantity)>,
    frames: usize,
    /// With its number of frames.
    slice: Option<(Plane, usize)>,
}

/// The values so far of each output, in the order of [`Outputs::tree`].
#[derive(Default)]
pub struct Record {
    time: Vec<f64>,
    readings: [Vec<f64>; READINGS.len()],
    diagnostics: [Vec<f64>; DIAGNOSTICS.len()],
    passes: Vec<f64>,
    frame_times: Vec<f64>,
    fields: [Vec<f64>; FIELDS.len()],
    slice: [Vec<f64>; 3],
}

impl Outputs {
    pub fn of(inputs: &Value) -> Result<Self> {
        let input = |name| Input::new(inputs, name);
        for name in ["duration", "time_step", "tank.origin", "tank.size", "tank.cell_size", "slice.position"]
        {
            require(!matches!(inputs.at(name), Value::Abstract(_)), "traced_geometry", name, || {
                "the outputs' shapes depend on this, so it cannot be traced; pass plain numbers".into()
            })?;
        }
        let steps = (input("duration").above_zero()? / input("time_step").above_zero()?).round();
        require(steps >= 1.0, "step_too_large", "time_step", || {
            "time_step is longer than the duration".into()
        })?;
        require(steps <= MOST_STEPS, "too_long", "duration", || {
            format!("a run takes at most {MOST_STEPS:e} steps")
        })?;
        let (steps, grid, is_dry) = (steps as usize, basin::grid(inputs)?, inputs.get::<bool>("dry"));

        let wanted: Vec<String> = inputs.get("fields");
        let fields = FIELDS.iter().filter(|field| wanted.iter().any(|name| name == field.0));
        let frames =
            |given: Input| Ok(given.count(1, i32::MAX as usize)?.unwrap_or(1).min(steps)) as Result<_>;
        let slice = Plane::read(inputs, &grid)?.zip(Some(frames(input("slice").at("frames"))?));
        require(!is_dry || (wanted.is_empty() && slice.is_none()), "no_water", "dry", || {
            "a dry run has no fields and no slice".into()
        })?;
        Ok(Self {
            grid,
            steps,
            bodies: bodies::names(inputs)?.len(),
            is_dry,
            fields: fields.map(|&(name, (quantity, _))| (name, quantity)).collect(),
            frames: frames(input("frames"))?,
            slice,
        })
    }

    /// Adds the step just taken, which is counted from 1.
    pub fn add(&self, record: &mut Record, step: usize, moment: &Moment, run: &mut Run) -> Result<()> {
        record.time.push(moment.time);
        record.passes.push(moment.passes as f64);
        for (column, values) in READINGS.iter().zip(&mut record.readings) {
            moment.bodies.iter().for_each(|reading| column.4(reading, values));
        }
        for (column, values) in DIAGNOSTICS.iter().zip(&mut record.diagnostics) {
            moment.diagnostics.iter().for_each(|diagnostics| column.4(diagnostics, values));
        }

        let is_due = |frames: usize| step * frames / self.steps > (step - 1) * frames / self.steps;
        let Some(immersion) = run.immersion() else { return Ok(()) };
        if !self.fields.is_empty() && is_due(self.frames) {
            let water = immersion.fields()?;
            record.frame_times.push(moment.time);
            for ((_, quantity), values) in self.fields.iter().zip(&mut record.fields) {
                values.extend(quantity.values(&water));
            }
        }
        if let Some((plane, _)) = self.slice.filter(|&(_, frames)| is_due(frames)) {
            let [values, labels] = plane.cut(immersion)?;
            for (recorded, new) in record.slice.iter_mut().zip([vec![moment.time], values, labels]) {
                recorded.extend(new);
            }
        }
        Ok(())
    }

    /// The outputs, or without a record their types.
    pub fn tree(&self, record: Option<Record>) -> Value {
        let is_abstract = record.is_none();
        let Record { time, readings, diagnostics, passes, frame_times, fields, slice } =
            record.unwrap_or_default();
        let typed = |kind: ArrayType, values| {
            if is_abstract { Value::Abstract(kind) } else { Value::Array(kind.with(values)) }
        };
        let leaf = |shape: &[usize], dtype, values| typed(ArrayType::new(shape, dtype), values);
        let steps = [self.steps];

        let readings = READINGS.iter().zip(readings).map(|(&(name, axes, dtype, ..), values)| {
            (name, leaf(&[&[self.steps, self.bodies], axes].concat(), dtype, values))
        });
        let diagnostics = (!self.is_dry).then(|| {
            let each = DIAGNOSTICS.iter().zip(diagnostics);
            let each = each.map(|(&(name, axes, dtype, ..), values)| {
                (name, leaf(&[&steps, axes].concat(), dtype, values))
            });
            Value::object(each.chain([("passes", leaf(&steps, Int32, passes))]))
        });
        let fields = (!self.fields.is_empty()).then(|| {
            let each = self.fields.iter().zip(fields);
            let each = each.map(|(&(name, quantity), values)| {
                (name, typed(quantity.array_type(&[self.frames], &self.grid), values))
            });
            Value::object([("time", leaf(&[self.frames], Float64, frame_times))].into_iter().chain(each))
        });
        let slice = self.slice.map(|(plane, frames)| {
            let ([time, values, labels], [across, up]) =
                (slice, plane.axes().map(|axis| self.grid.shape[axis]));
            let shape = [frames, across, up];
            let values = [
                leaf(&shape[..1], Float64, time),
                leaf(&shape, Float32, values),
                leaf(&shape, Int32, labels),
            ];
            Value::object(["time", "values", "labels"].into_iter().zip(values))
        });
        let groups = [("diagnostics", diagnostics), ("fields", fields), ("slice", slice)];
        let groups = groups.map(|(name, group)| (name, group.unwrap_or_default()));
        Value::object([("time", leaf(&steps, Float64, time))].into_iter().chain(readings).chain(groups))
    }

    /// What its record may take while it grows.
    pub fn bytes(&self) -> usize {
        let elements =
            self.tree(None).arrays().iter().map(|(_, kind)| kind.elements()).fold(0, usize::saturating_add);
        elements.saturating_mul(2 * size_of::<f64>())
    }
}
