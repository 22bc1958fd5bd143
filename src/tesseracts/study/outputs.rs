//! The study's outputs: one table for their schema, their types and their values.

use super::error_bar::ErrorBar;
use super::warnings::{FLAGS, Warning};
use crate::geometry::Grid;
use crate::protocol::Dtype::{Bool, Float64, Int32};
use crate::protocol::{ArrayType, Dtype, Field, Kind, Value};
use crate::study::{Diagnostics, Readouts, Solution};

/// In the order of [`Readouts::to_array`].
#[rustfmt::skip]
pub const READOUTS: [(&str, &str); 8] = [
    ("pressure_drop", "From the duct's inlet to its outlet."),
    ("peak_temperature", "Of the hottest solid. Null without a solid."),
    ("smooth_peak_temperature", "A soft maximum over the solid, a little under the peak, for optimisers. Null without a solid."),
    ("mean_temperature", "Weighted by the solid fraction. Null without a solid."),
    ("bulk_outlet_temperature", "Weighted by the mass flux. Null in still fluid."),
    ("thermal_resistance", "The peak's rise above the inlet, over the total power. Null without a solid or power."),
    ("junction_temperature", "The hottest source's mean, plus its power times its interface resistance. Null without a source."),
    ("inlet_speed", "The mean speed at the inlet: with a fan, the operating point."),
];

#[rustfmt::skip]
pub const FIELDS: [(&str, &str); 5] = [
    ("pressure", "Above the outlet's."),
    ("temperature", "Of solid and fluid."),
    ("chi", "The solid fraction."),
    ("velocity", "Along x, y and z."),
    ("sensitivity", "The derivative of peak_temperature by each cell's solid fraction. It costs a second solve."),
];

type Diagnostic = (&'static str, Dtype, &'static str, fn(&Diagnostics) -> f64);
#[rustfmt::skip]
pub const DIAGNOSTICS: [Diagnostic; 15] = [
    ("flow_residual", Float64, "The relative change that one more step of the flow would make.", |d| d.flow_residual),
    ("flow_sweeps", Int32, "Passes over the lattice.", |d| d.flow_sweeps as f64),
    ("energy_residual", Float64, "The relative residual of the energy equation.", |d| d.energy_residual),
    ("energy_iterations", Int32, "Iterations of the energy solve.", |d| d.energy_iterations as f64),
    ("energy_imbalance", Float64, "Heat in less heat out, as a share of what passes through.", |d| d.energy_imbalance),
    ("heat_out_outlet", Float64, "Heat carried out by the fluid.", |d| d.heat_out_outlet),
    ("heat_out_inlet", Float64, "Heat conducted out through the inlet.", |d| d.heat_out_inlet),
    ("heat_out_walls", Float64, "Heat conducted into the walls.", |d| d.heat_out_walls),
    ("heat_out_held", Float64, "Heat taken by the held regions.", |d| d.heat_out_held),
    ("channel_reynolds", Float64, "On the hydraulic diameter and mean speed of the most blocked plane.", |d| d.channel_reynolds),
    ("cell_reynolds", Float64, "On the cell size and the inlet speed.", |d| d.cell_reynolds),
    ("cell_peclet", Float64, "On the cell size and the inlet speed.", |d| d.cell_peclet),
    ("richardson", Float64, "Buoyancy over inertia.", |d| d.richardson),
    ("cells_across_channel", Float64, "The width of the narrowest channel that matters.", |d| d.cells_across_channel),
    ("largest_rise", Float64, "The largest difference from the inlet temperature.", |d| d.largest_rise),
];

/// The axes ahead of a field's cells.
fn components(field: &str) -> &'static [usize] {
    if field == "velocity" { &[3] } else { &[] }
}

#[rustfmt::skip]
pub fn fields() -> Vec<Field> {
    let triple = |name, dtype, about| Field::new(name, Kind::Array(vec![Some(3)], dtype), about);
    let readouts = READOUTS.map(|(name, about)| Field::new(name, Kind::scalar(Float64), about).optional());
    let fields = FIELDS.map(|(name, about)| {
        let shape = components(name).iter().copied().map(Some).chain([None; 3]).collect();
        Field::new(name, Kind::Array(shape, Float64), about).optional()
    });
    let numbers = DIAGNOSTICS.map(|(name, dtype, about, _)| Field::new(name, Kind::scalar(dtype), about));
    let flags = FLAGS.map(|(_, name, about)| Field::new(name, Kind::scalar(Bool), about));
    let others = [
        triple("force", Float64, "Of the fluid on the solid."),
        Field::new("grid", Kind::Object(vec![
            triple("origin", Float64, "The lowest corner."),
            Field::new("cell_size", Kind::scalar(Float64), "The edge of a cell."),
            triple("cells", Int32, "Along x, y and z."),
        ]), "The cells that were solved, and that the fields cover."),
        Field::new("extrapolated", Kind::Object(readouts.to_vec()),
            "With error_bar: the values at a cell size of zero.").optional(),
        Field::new("estimated_error", Kind::Object(readouts.to_vec()),
            "With error_bar: how far each output may be from its value at a cell size of zero.").optional(),
        Field::new("diagnostics", Kind::Object([&numbers[..], &flags].concat()), "How the solve went, and warning flags."),
    ];
    [&readouts.map(Field::differentiable)[..], &fields, &others].concat()
}

/// Which outputs a request has.
pub struct Outputs {
    has_meaning: [bool; 8],
    pub fields: Vec<String>,
    pub has_error_bar: bool,
}

/// Everything that `apply` found.
pub struct Findings<'a> {
    pub solution: &'a Solution,
    pub grid: &'a Grid,
    pub sensitivity: Vec<f64>,
    pub error_bar: ErrorBar,
    pub warnings: &'a [Warning],
}

impl Outputs {
    /// A number whose value is hidden is taken not to be zero.
    pub fn of(inputs: &Value) -> Self {
        let number = |value: &Value| if let Value::Array(array) = value { array.values[0] } else { f64::NAN };
        let sources = if let Value::List(sources) = inputs.at("heat_sources") { &sources[..] } else { &[] };
        let has_power = sources.iter().map(|source| number(source.at("power"))).sum::<f64>() != 0.0;
        let (solid, flow) = (*inputs.at("solid") != Value::Null, number(inputs.at("inlet.speed")) != 0.0);
        Self {
            has_meaning: [true, solid, solid, solid, flow, solid && has_power, !sources.is_empty(), true],
            fields: inputs.get("fields"),
            has_error_bar: inputs.get("error_bar"),
        }
    }

    /// The outputs' values, or without `findings`, their types. Fields cover this many `cells`.
    pub fn tree(&self, cells: [usize; 3], findings: Option<&Findings>) -> Value {
        let leaf = |shape: &[usize], dtype, values: &dyn Fn(&Findings) -> Vec<f64>| {
            let kind = ArrayType::new(shape, dtype);
            match findings {
                Some(findings) => Value::Array(kind.with(values(findings))),
                None => Value::Abstract(kind),
            }
        };
        let scalar = |dtype, value: &dyn Fn(&Findings) -> f64| leaf(&[], dtype, &|found| vec![value(found)]);
        let readouts = |values: fn(&Findings) -> Readouts| -> Vec<_> {
            let member = |(index, (name, _)): (usize, (&'static str, _))| {
                let value =
                    self.has_meaning[index].then(|| scalar(Float64, &|f| values(f).to_array()[index]));
                (name, value.unwrap_or_default())
            };
            READOUTS.into_iter().enumerate().map(member).collect()
        };

        let mut members = readouts(|found| found.solution.readouts());
        for (name, _) in FIELDS.into_iter().filter(|(name, _)| self.fields.iter().any(|field| field == name))
        {
            let values = |found: &Findings| match name {
                "pressure" => found.solution.pressure(),
                "temperature" => found.solution.temperature(),
                "chi" => found.solution.chi(),
                "velocity" => found.solution.velocity(),
                _ => found.sensitivity.clone(),
            };
            members.push((name, leaf(&[components(name), &cells].concat(), Float64, &values)));
        }
        members.push(("force", leaf(&[3], Float64, &|found| found.solution.force().into())));
        let grid = [
            ("origin", leaf(&[3], Float64, &|found| found.grid.origin.as_slice().into())),
            ("cell_size", scalar(Float64, &|found| found.grid.cell_size)),
            ("cells", leaf(&[3], Int32, &|found| found.grid.shape.map(|length| length as f64).into())),
        ];
        members.push(("grid", Value::object(grid)));
        if self.has_error_bar {
            members.push(("extrapolated", Value::object(readouts(|found| found.error_bar.extrapolated))));
            members.push(("estimated_error", Value::object(readouts(|found| found.error_bar.error))));
        }
        let numbers = DIAGNOSTICS.map(|(name, dtype, _, value)| {
            (name, scalar(dtype, &|found| value(&found.solution.diagnostics())))
        });
        let flags = FLAGS.map(|(flag, name, _)| {
            (name, scalar(Bool, &|found| found.warnings.iter().any(|warning| warning.flag == flag).into()))
        });
        members.push(("diagnostics", Value::object(numbers.into_iter().chain(flags))));
        Value::object(members)
    }
}
