//! Every reason to refuse a duct, each with its remedy. A plausible wrong number would steer an optimiser.

use super::{Inputs, Problem};
use crate::error::{Error, Result, require};
use crate::flow::has_open_path;
use crate::lattice::field::c_cell;
use crate::lattice::{Layout, Rule};
use crate::numerics::Failure;

/// Room beyond [0, 1] for difference checks.
const CHI_SLACK: f64 = 1e-3;
const FASTEST_INLET: f64 = 0.3;
const LARGEST_OMEGA: f64 = 1.95;
/// A cell counts as solid from this drag on.
const SOLID_DRAG: f64 = 1.0;
const LARGEST_DENSITY_VARIATION: f64 = 0.4;

pub fn check(inputs: &Inputs) -> Result<()> {
    check_settings(inputs)?;
    check_chi(inputs)?;
    check_inlet(inputs)?;
    check_viscosity(inputs)?;
    check_ends(inputs)?;
    let [nx, ny, nz] = inputs.shape;
    let is_fluid = |[x, y, z]: [usize; 3]| !is_solid(inputs, [x + 1, y, z + 1]);
    require(has_open_path(Layout { nx: nx - 2, ny, nz: nz - 2 }, is_fluid), "plugged_duct", "chi", || {
        format!(
            "the duct is plugged: no path of fluid (alpha_max * chi < {SOLID_DRAG}) joins the inlet to the outlet. \
             Open a channel, or widen the grid around the part; the outermost cells in x and z are wall.{}",
            tails_hint(inputs)
        )
    })
}

fn check_settings(inputs: &Inputs) -> Result<()> {
    let [nx, ny, nz] = inputs.shape;
    require(nx.min(ny).min(nz) >= 4, "grid_too_small", "chi", || {
        format!("chi has shape {nx}x{ny}x{nz}, but needs at least 4 cells along each axis")
    })?;
    require(
        [nx, ny, nz].into_iter().try_fold(1, usize::checked_mul) == Some(inputs.chi.len()),
        "array_shape_mismatch",
        "chi",
        || format!("chi holds {} values, which does not match its shape {nx}x{ny}x{nz}", inputs.chi.len()),
    )?;
    let count = |value: Option<i64>| value.map(|value| value as f64);
    let positive = [
        ("reynolds", Some(inputs.reynolds)),
        ("viscosity", inputs.viscosity),
        ("cell_volume", Some(inputs.cell_volume)),
        ("tol", inputs.tol),
        ("adjoint_tol", inputs.adjoint_tol),
        ("max_steps", count(inputs.max_steps)),
        ("adjoint_max_steps", count(inputs.adjoint_max_steps)),
        ("adjoint_restart", count(inputs.adjoint_restart)),
    ];
    for (field, value) in positive.into_iter().filter_map(|(field, value)| Some((field, value?))) {
        require(value > 0.0 && value.is_finite(), "greater_than", field, || {
            format!("{field} must be a finite number above zero, but is {value}")
        })?;
    }
    for (field, value) in
        [("alpha_max", inputs.alpha_max), ("characteristic_cells", inputs.characteristic_cells as f64)]
    {
        require(value >= 0.0 && value.is_finite(), "greater_than_equal", field, || {
            format!("{field} must be a finite number, zero or more, but is {value}")
        })?;
    }
    Ok(())
}

fn range(chi: &[f64]) -> (f64, f64) {
    chi.iter()
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), &value| (least.min(value), most.max(value)))
}

fn check_chi(inputs: &Inputs) -> Result<()> {
    if let Some(index) = inputs.chi.iter().position(|value| !value.is_finite()) {
        let message = format!(
            "chi{:?} is {}; every solid fraction must be a finite number from 0 to 1",
            c_cell(inputs.shape, index),
            inputs.chi[index]
        );
        return Err(Error::refused("chi_not_finite", "chi", message));
    }
    let (least, most) = range(&inputs.chi);
    // The slack is inclusive even for values that were rounded through f32.
    let slack = CHI_SLACK + 1e-6;
    require(least >= -slack && most <= 1.0 + slack, "chi_out_of_range", "chi", || {
        let remedy = if least >= 0.0 && most > 2.0 && most <= 255.0 {
            "If it is a 0..255 image, divide it by 255"
        } else if least < -CHI_SLACK {
            "If it is a signed distance d, convert it: chi is 1 where d is negative, 0 where it is positive, and smooth over a cell between. Otherwise clip it"
        } else {
            "Clip it to that range"
        };
        format!(
            "chi is a solid fraction from 0 (fluid) to 1 (solid), but runs from {least} to {most}. {remedy}."
        )
    })
}

fn check_inlet(inputs: &Inputs) -> Result<()> {
    let (velocity, speed, field) = (inputs.inlet_velocity, inputs.speed(), "inlet_velocity");
    require(velocity.iter().all(|part| part.is_finite()), "inlet_not_finite", field, || {
        format!("inlet_velocity must be finite, but is {velocity:?}")
    })?;
    require(
        velocity[1] > 0.0 || (speed == 0.0 && inputs.viscosity.is_some()),
        "inlet_direction",
        field,
        || {
            let at_rest =
                if speed == 0.0 { " For fluid at rest, pass viscosity in place of reynolds." } else { "" };
            format!(
                "the duct runs along +y, so inlet_velocity needs a positive second component, such as [0, 0.02, 0], but is {velocity:?}.{at_rest}"
            )
        },
    )?;
    require(speed <= FASTEST_INLET, "inlet_too_fast", field, || {
        format!(
            "the inlet speed is {speed}, but it is in cells per step and may be at most {FASTEST_INLET}. \
             Use about 0.02, and set the flow regime with reynolds."
        )
    })
}

fn check_viscosity(inputs: &Inputs) -> Result<()> {
    let viscosity = inputs.lattice_viscosity();
    let omega = 1.0 / (3.0 * viscosity + 0.5);
    let least = (1.0 / LARGEST_OMEGA - 0.5) / 3.0;
    let field = if inputs.viscosity.is_some() { "viscosity" } else { "reynolds" };
    require(viscosity.is_finite(), "finite_number", field, || {
        "reynolds is too small to give a finite viscosity".to_owned()
    })?;
    require(omega <= LARGEST_OMEGA, "omega_too_high", field, || {
        let remedy = match inputs.viscosity {
            Some(_) => format!("Raise viscosity to at least {:.5}", least + 5e-6),
            None => format!(
                "Lower reynolds to at most {}, use a finer grid, raise the inlet speed (at a fixed reynolds, viscosity rises with it), or use /study",
                round_down(inputs.speed() * inputs.length() / least)
            ),
        };
        format!(
            "the lattice viscosity {viscosity:.3e} gives omega = {omega:.4}, above the stable limit {LARGEST_OMEGA}. {remedy}."
        )
    })
}

/// To three significant digits.
fn round_down(value: f64) -> f32 {
    let unit = 10_f64.powf(value.log10().floor() - 2.0);
    ((value / unit).floor() * unit) as f32
}

fn is_solid(inputs: &Inputs, cell: [usize; 3]) -> bool {
    inputs.alpha_max * inputs.chi[inputs.index(cell)] >= SOLID_DRAG
}

fn open_cells(inputs: &Inputs, y: usize) -> impl Iterator<Item = [usize; 3]> {
    let [nx, _, nz] = inputs.shape;
    (1..nx - 1).flat_map(move |x| (1..nz - 1).map(move |z| [x, y, z]))
}

fn check_ends(inputs: &Inputs) -> Result<()> {
    let ny = inputs.shape[1];
    let Some(cell) = [0, 1, ny - 2, ny - 1]
        .into_iter()
        .flat_map(|y| open_cells(inputs, y))
        .find(|&cell| is_solid(inputs, cell))
    else {
        return Ok(());
    };
    let message = format!(
        "chi{cell:?} is solid (alpha_max * chi >= {SOLID_DRAG}), but the two planes at the {} must be fluid. \
         Pad the array along y, as in np.pad(chi, ((0, 0), (4, 4), (0, 0))).{}",
        if cell[1] < 2 { "inlet" } else { "outlet" },
        tails_hint(inputs)
    );
    Err(Error::refused("solid_at_duct_end", "chi", message))
}

fn tails_hint(inputs: &Inputs) -> String {
    match range(&inputs.chi).0 {
        least if least > 0.0 => format!(
            " chi is nowhere zero (its least value is {least:.1e}): alpha_max multiplies the tail of a profile such as a \
             sigmoid and turns the air porous. Use a profile that reaches zero, such as smootherstep, or lower alpha_max."
        ),
        _ => String::new(),
    }
}

pub fn check_density(problem: &Problem, variation: f64) -> Result<()> {
    require(variation <= LARGEST_DENSITY_VARIATION, "density_variation", "chi", || {
        format!(
            "the duct is all but plugged: density varies by {variation:.2}, and above {LARGEST_DENSITY_VARIATION} the flow is \
             no longer near incompressible. Open wider channels, or lower the inlet speed.{}",
            tails_hint(problem.inputs())
        )
    })
}

pub fn unconverged(problem: &Problem, rule: Rule, failure: Failure) -> Error {
    let (inputs, diverged) = (problem.inputs(), failure.diverged);
    let (cap, given_cap, tolerance, given_tolerance) = match rule {
        Rule::Forward => ("max_steps", inputs.max_steps, "tol", inputs.tol),
        _ => ("adjoint_max_steps", inputs.adjoint_max_steps, "adjoint_tol", inputs.adjoint_tol),
    };
    let least = range(&inputs.chi).0;
    let (field, remedy) = if diverged && least < 0.0 {
        ("chi", format!("chi falls to {least:.1e}, and negative drag feeds the flow: clip chi at zero."))
    } else if !diverged && given_tolerance.is_some_and(|tolerance| tolerance < 1e-15) {
        (tolerance, format!("Raise {tolerance}: rounding allows little below 1e-15."))
    } else if !diverged && given_cap.is_some() {
        (cap, format!("Raise {cap}, or leave it out."))
    } else {
        let (field, slower) = if inputs.viscosity.is_some() {
            ("viscosity", "raise viscosity")
        } else {
            ("reynolds", "lower reynolds")
        };
        let remedy = "The flow may be unsteady, the grid too coarse for it, or the channels too narrow for this inlet speed";
        (
            field,
            format!("{remedy}: {slower}, use a finer grid, or open wider channels.{}", tails_hint(inputs)),
        )
    };
    failure.refusal(rule.name(), field, &remedy)
}
