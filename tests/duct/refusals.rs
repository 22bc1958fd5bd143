//! Each refusal names its cause, the input to change and a remedy.

use plenum::duct::{self, Inputs, Problem};
use plenum::error::Error;

use crate::common::Bench;
use crate::shapes::{DROP, ball, design, problem};

fn valid() -> Inputs {
    ball([8, 14, 8], 10.0, 0.2)
}

fn with_chi(change: impl Fn(f64) -> f64) -> Inputs {
    Inputs { chi: valid().chi.into_iter().map(change).collect(), ..valid() }
}

#[track_caller]
fn assert_refused(inputs: Inputs, expected: (&str, &str), words: &str) {
    let outcome =
        Problem::new(inputs).and_then(|problem| duct::vjp(&problem, DROP, &mut Bench::new().context()));
    let Err(Error::Refused { kind, field, message }) = outcome else {
        panic!("{expected:?} was not refused")
    };
    assert!((kind, field) == expected && message.contains(words), "{kind} at {field}: {message}");
}

#[test]
fn chi_must_be_a_solid_fraction() {
    assert_refused(with_chi(|chi| if chi > 0.5 { f64::NAN } else { chi }), ("chi_not_finite", "chi"), "NaN");
    assert_refused(with_chi(|chi| 255.0 * chi), ("chi_out_of_range", "chi"), "divide it by 255");
    assert_refused(with_chi(|chi| 0.5 - chi), ("chi_out_of_range", "chi"), "signed distance");
}

#[test]
fn slightly_negative_chi_is_tried_as_given() {
    let (mut inputs, mut bench) = (valid(), Bench::new());
    let clean = duct::solve(&problem(&inputs), &mut bench.context()).unwrap().readouts();
    inputs.chi[(3 * 14 + 10) * 8 + 3] = -1e-4;
    assert!(
        duct::solve(&problem(&inputs), &mut bench.context()).unwrap().readouts().pressure_drop
            < clean.pressure_drop
    );
    assert_refused(with_chi(|_| -1e-3), ("diverged", "chi"), "negative drag");
}

#[test]
fn settings_must_make_sense() {
    assert_refused(design([3, 8, 8], 5.0, |_| 0.0), ("grid_too_small", "chi"), "at least 4");
    assert_refused(Inputs { reynolds: -1.0, ..valid() }, ("greater_than", "reynolds"), "above zero");
    assert_refused(Inputs { tol: Some(f64::NAN), ..valid() }, ("greater_than", "tol"), "finite");
    assert_refused(
        Inputs { alpha_max: -1.0, ..valid() },
        ("greater_than_equal", "alpha_max"),
        "zero or more",
    );
}

#[test]
fn the_inlet_must_blow_gently_along_the_duct() {
    assert_refused(
        Inputs { inlet_velocity: [0.02, 0.0, 0.0], ..valid() },
        ("inlet_direction", "inlet_velocity"),
        "+y",
    );
    assert_refused(
        Inputs { inlet_velocity: [0.0; 3], ..valid() },
        ("inlet_direction", "inlet_velocity"),
        "pass viscosity",
    );
    assert_refused(
        Inputs { inlet_velocity: [0.0, 1.0, 0.0], ..valid() },
        ("inlet_too_fast", "inlet_velocity"),
        "0.3",
    );
}

#[test]
fn the_suggested_reynolds_number_is_accepted() {
    assert_refused(Inputs { reynolds: 100.0, ..valid() }, ("omega_too_high", "reynolds"), "at most 37.4");
    assert!(Problem::new(Inputs { reynolds: 37.4, ..valid() }).is_ok());
}

#[test]
fn solids_must_leave_the_ends_and_a_path_open() {
    assert_refused(
        design([8, 14, 8], 10.0, |[x, y, _]| f64::from(x < 0.5 && y > 0.9)),
        ("solid_at_duct_end", "chi"),
        "np.pad",
    );
    assert_refused(
        design([8, 14, 8], 10.0, |[_, y, _]| f64::from((0.5..0.55).contains(&y))),
        ("plugged_duct", "chi"),
        "no path",
    );
    assert_refused(with_chi(|chi| chi.max(1e-3)), ("density_variation", "chi"), "sigmoid");
}

#[test]
fn running_out_of_steps_is_an_error() {
    let creeping =
        Inputs { inlet_velocity: [0.0, 1e-9, 0.0], viscosity: Some(0.05), max_steps: Some(1), ..valid() };
    assert_refused(creeping, ("not_converged", "max_steps"), "residual");
    assert_refused(Inputs { max_steps: Some(100), ..valid() }, ("not_converged", "max_steps"), "residual");
    assert_refused(
        Inputs { adjoint_max_steps: Some(2), ..valid() },
        ("not_converged", "adjoint_max_steps"),
        "residual",
    );
}

#[test]
fn the_caps_that_cadjoint_defaults_to_are_enough() {
    let inputs = Inputs {
        max_steps: Some(20_000),
        tol: Some(1e-9),
        adjoint_max_steps: Some(2000),
        adjoint_tol: Some(1e-10),
        adjoint_restart: Some(40),
        ..valid()
    };
    assert!(duct::vjp(&problem(&inputs), DROP, &mut Bench::new().context()).is_ok());
}
