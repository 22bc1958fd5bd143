//! Every reason to refuse a study before solving it.

use super::domain::Domain;
use super::{Drive, Inputs, Occupancy, Solid};
use crate::error::{Result, require};
use crate::flow::has_open_path;
use crate::lattice::field::c_cell;

/// Room beyond [0, 1] for difference checks, inclusive even for values that were rounded through f32.
const FRACTION_SLACK: f64 = 1.001e-3;
/// Fluid can pass a cell that is less solid than this.
const PASSABLE: f64 = 0.95;

fn positive(field: &'static str, value: f64) -> Result<()> {
    require(value > 0.0 && value.is_finite(), "greater_than", field, || {
        format!("{field} must be a finite number above zero, but is {value}")
    })
}

fn not_negative(field: &'static str, name: &str, value: f64) -> Result<()> {
    require(value >= 0.0 && value.is_finite(), "greater_than_equal", field, || {
        format!("{name} must be a finite number, zero or more, but is {value}")
    })
}

fn finite(field: &'static str, name: &str, value: f64) -> Result<()> {
    require(value.is_finite(), "finite_number", field, || {
        format!("{name} must be a finite number, but is {value}")
    })
}

pub fn check(inputs: &Inputs) -> Result<()> {
    let [nx, ny, nz] = inputs.shape;
    require(nx.min(nz) >= 1 && ny >= 2, "grid_too_small", "duct.cell_size", || {
        format!("the duct is {nx}x{ny}x{nz} cells, but needs at least 1x2x1: use smaller cells")
    })?;
    positive("duct.cell_size", inputs.cell_size)?;
    positive("fluid.density", inputs.fluid.density)?;
    positive("fluid.viscosity", inputs.fluid.viscosity)?;
    positive("fluid.conductivity", inputs.fluid.conductivity)?;
    positive("fluid.specific_heat", inputs.fluid.specific_heat)?;
    finite("fluid.expansion", "fluid.expansion", inputs.fluid.expansion)?;
    finite("gravity", "gravity", inputs.gravity)?;
    finite("inlet.temperature", "inlet.temperature", inputs.inlet_temperature)?;
    finite("walls.temperature", "walls.temperature", inputs.wall_temperature.unwrap_or(0.0))?;
    inputs.tol.map_or(Ok(()), |tol| {
        require((1e-14..=1e-2).contains(&tol), "tolerance_out_of_range", "tol", || {
            format!("tol must be from 1e-14 to 1e-2, but is {tol}")
        })
    })?;
    match &inputs.drive {
        Drive::Speed(speed) => not_negative("inlet.speed", "inlet.speed", *speed)?,
        Drive::Fan(curve) => check_fan(curve)?,
    }
    inputs.solid.iter().try_for_each(|solid| check_solid(solid, inputs.shape))?;

    let region = |field: &'static str, cells: &[usize]| {
        require(
            !cells.is_empty() && cells.iter().all(|&cell| cell < nx * ny * nz),
            "empty_region",
            field,
            || {
                format!(
                    "a region of {field} holds no cell centre of the duct: move it, enlarge it, or use smaller cells"
                )
            },
        )
    };
    for source in &inputs.heat_sources {
        region("heat_sources", &source.cells)?;
        finite("heat_sources", "a source's power", source.power)?;
        not_negative("heat_sources", "interface_resistance", source.interface_resistance)?;
    }
    inputs.held.iter().try_for_each(|held| {
        region("held_temperatures", &held.cells).and(finite(
            "held_temperatures",
            "a held temperature",
            held.value,
        ))
    })
}

fn check_fan(curve: &[[f64; 2]]) -> Result<()> {
    let is_fan = curve.len() >= 2
        && curve.as_flattened().iter().all(|value| value.is_finite() && *value >= 0.0)
        && curve.windows(2).all(|pair| pair[0][0] < pair[1][0] && pair[0][1] >= pair[1][1])
        && curve[0][1] > 0.0;
    require(is_fan, "fan_curve", "inlet.fan", || {
        "a fan curve is two or more points of volume flow and static pressure, none negative, with the flow rising and the \
         pressure never rising. Leave out a stall dip: it would allow several operating points."
            .to_owned()
    })
}

fn check_solid(solid: &Solid, [nx, ny, nz]: [usize; 3]) -> Result<()> {
    let (values, is_fraction) = (solid.occupancy.values(), matches!(solid.occupancy, Occupancy::Fraction(_)));
    let field = if is_fraction { "solid.chi" } else { "solid.signed_distance" };
    positive("solid.material", solid.conductivity)?;
    solid.inserts.iter().try_for_each(|insert| positive("solid.inserts", insert.conductivity))?;
    let fits = |values: &[f64]| values.len() == nx * ny * nz;
    require(
        fits(values) && solid.inserts.iter().all(|insert| fits(&insert.fraction)),
        "array_shape_mismatch",
        field,
        || format!("{field} must have one value for each of the duct's {nx}x{ny}x{nz} cells"),
    )?;
    let is_valid = |value: f64| {
        if is_fraction {
            (-FRACTION_SLACK..=1.0 + FRACTION_SLACK).contains(&value)
        } else {
            value.is_finite()
        }
    };
    let Some(index) = values.iter().position(|&value| !is_valid(value)) else {
        return require(!is_fraction || values.iter().sum::<f64>() > 0.0, "solid_misses_duct", field, || {
            format!("{field} holds no solid. For an empty duct, leave the solid out.")
        });
    };
    require(false, "solid_out_of_range", field, || {
        let wanted = if is_fraction {
            "a solid fraction from 0 to 1. Divide an image by 255, and pass distances as solid.signed_distance"
        } else {
            "a finite distance"
        };
        format!("{field}{:?} is {}, but must be {wanted}.", c_cell([nx, ny, nz], index), values[index])
    })
}

pub fn check_open(domain: &Domain) -> Result<()> {
    require(
        !domain.has_flow || has_open_path(domain.layout, |cell| domain.solid.get(cell, 0) < PASSABLE),
        "plugged_duct",
        "solid",
        || {
            "the solid plugs the duct: no fluid path runs from the inlet to the outlet. The flow is along +y, so turn the part until its \
         channels lie that way, widen the duct, or use cells small enough to see the channels."
            .to_owned()
        },
    )
}
