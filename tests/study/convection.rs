//! Moving fluid: conservation, wall placement, and what is reused.

use plenum::error::Error;
use plenum::study::{self, Drive, Inputs, Problem};

use crate::cases::{boxes, duct, finned, region, solve, source};
use crate::common::{Bench, assert_close};

#[test]
fn without_heat_everything_is_at_the_inlet_temperature() {
    let (mut bench, heated) = (Bench::new(), finned(2.4, 8000.0, 3.0));
    let unheated =
        solve(&Inputs { inlet_temperature: 300.0, heat_sources: Vec::new(), ..heated.clone() }, &mut bench);
    assert!(unheated.temperature().iter().all(|temperature| (temperature - 300.0).abs() < 1e-8));
    // Walls at one degree must bring the solid and all the fluid no further than one degree.
    let walled = solve(
        &Inputs { wall_temperature: Some(1.0), heat_sources: Vec::new(), ..heated.clone() },
        &mut bench,
    );
    assert!(walled.temperature().iter().all(|temperature| (-1e-6..1.0 + 1e-6).contains(temperature)));
    let [cold, warm] = [0.0, 300.0].map(|inlet_temperature| {
        solve(&Inputs { inlet_temperature, ..heated.clone() }, &mut bench).temperature()
    });
    assert_close(
        "the shifted field",
        &warm.iter().map(|temperature| temperature - 300.0).collect::<Vec<_>>(),
        &cold,
        1e-8,
    );
}

#[test]
fn energy_balances_in_few_iterations_and_the_flow_is_reused() {
    let mut bench = Bench::new();
    for (number, ratio) in [1.0, 200.0, 16_000.0].into_iter().enumerate() {
        let problem = Problem::new(finned(2.4, ratio, 3.0)).unwrap();
        let (solution, sweeps) = bench.count(|context| study::solve(&problem, context).unwrap());
        let diagnostics = solution.diagnostics();
        assert!(
            diagnostics.energy_imbalance.abs() < 1e-8 && diagnostics.energy_iterations <= 30,
            "{diagnostics:?}"
        );
        assert_eq!(sweeps > 0, number == 0);
        let carried = solution.readouts().bulk_outlet_temperature * 2.1 * 14.0 * 9.0;
        assert_close("the heat carried off", &[carried + diagnostics.heat_out_inlet], &[100.0], 1e-6);
    }
}

#[test]
fn solid_on_the_inlet_is_not_cooled_through_it() {
    let shape = [10, 16, 10];
    let heat_sources = vec![source(region(shape, |[x, y, z]| [x, y, z] == [4, 1, 4]), 1.0)];
    let inputs = Inputs {
        solid: boxes(shape, 8000.0, &[[[3.0, 0.0, 3.0], [7.0, 6.0, 7.0]]]),
        heat_sources,
        ..duct(shape, 4.0)
    };
    assert!(solve(&inputs, &mut Bench::new()).diagnostics().heat_out_outlet > 0.99);
}

/// The pressure gradient that drives a unit flow of unit viscosity through a rectangle, by its Fourier series.
fn rectangle_resistance(width: f64, height: f64) -> f64 {
    let pi = std::f64::consts::PI;
    let series: f64 = (1..100)
        .step_by(2)
        .map(|n| (f64::from(n) * pi * height / (2.0 * width)).tanh() / f64::from(n).powi(5))
        .sum();
    12.0 / (height * width.powi(3) * (1.0 - 192.0 * width / (pi.powi(5) * height) * series))
}

#[test]
fn a_gap_drags_as_its_true_width() {
    let (shape, mut bench, mut last) = ([13, 36, 12], Bench::new(), f64::INFINITY);
    for gap in (0..=8).map(|quarters| 7.0 + 0.25 * f64::from(quarters)) {
        let solid =
            boxes(shape, 1.0, &[[[0.0; 3], [2.0, 36.0, 12.0]], [[2.0 + gap, 0.0, 0.0], [13.0, 36.0, 12.0]]]);
        let pressure = solve(&Inputs { solid, tol: Some(1e-4), ..duct(shape, 0.3) }, &mut bench).pressure();
        let gradient = (pressure[(5 * 36 + 15) * 12 + 6] - pressure[(5 * 36 + 25) * 12 + 6]) / 10.0;
        assert_close(
            &format!("a gap of {gap}"),
            &[gradient],
            &[0.7 * 0.21 * 13.0 * 12.0 * rectangle_resistance(gap, 12.0)],
            0.04,
        );
        assert!(gradient < std::mem::replace(&mut last, gradient));
    }
}

#[test]
fn a_fan_settles_where_its_curve_meets_the_duct() {
    let (mut bench, inputs) = (Bench::new(), finned(2.0, 200.0, 2.0));
    let at_speed = solve(&inputs, &mut bench).readouts();
    let (flow, drop) = (1.4 * 14.0 * 9.0, at_speed.pressure_drop);
    let curve = vec![[0.0, 1.6 * drop], [0.5 * flow, 1.5 * drop], [2.0 * flow, 0.0]];
    let on_fan = solve(&Inputs { drive: Drive::Fan(curve.clone()), ..inputs.clone() }, &mut bench).readouts();
    assert_close("the operating point", &on_fan.to_array(), &at_speed.to_array(), 1e-5);

    let short = Problem::new(Inputs { drive: Drive::Fan(curve[..2].to_vec()), ..inputs }).unwrap();
    assert!(matches!(
        study::solve(&short, &mut bench.context()).err(),
        Some(Error::Refused { kind: "off_fan_curve", .. })
    ));
}

#[test]
fn a_cell_reynolds_number_of_forty_converges() {
    let diagnostics = solve(&finned(2.0, 8000.0, 40.0), &mut Bench::new()).diagnostics();
    assert!(diagnostics.flow_sweeps <= 3000 && diagnostics.energy_iterations <= 30, "{diagnostics:?}");
}

#[test]
fn creeping_flow_takes_few_sweeps() {
    let sweeps = solve(&finned(2.0, 200.0, 0.02), &mut Bench::new()).diagnostics().flow_sweeps;
    assert!(sweeps <= 600, "{sweeps}");
}

#[test]
fn an_eddy_may_reach_the_outlet() {
    let shape = [30, 44, 12];
    let inputs =
        Inputs { solid: boxes(shape, 1.0, &[[[0.0, 8.0, 0.0], [30.0, 26.0, 4.0]]]), ..duct(shape, 32.0) };
    let solution = solve(&inputs, &mut Bench::new());
    let behind_the_step = solution.velocity()[30 * 44 * 12 + (15 * 44 + 40) * 12];
    let sweeps = solution.diagnostics().flow_sweeps;
    assert!(behind_the_step < 0.0 && sweeps <= 900, "{behind_the_step} after {sweeps} sweeps");
}

#[test]
fn a_fast_channel_barely_notices_where_its_walls_lie_in_their_cells() {
    let (shape, mut bench) = ([10, 64, 10], Bench::new());
    let [aligned, others @ ..] = [1.0, 1.15, 1.3, 1.5].map(|left| {
        let slabs = [
            [[0.0, 8.0, 0.0], [left, 56.0, 8.0]],
            [[left + 7.0, 8.0, 0.0], [10.0, 56.0, 8.0]],
            [[0.0, 8.0, 8.0], [10.0, 56.0, 10.0]],
        ];
        let heat_sources = vec![source(region(shape, |[_, y, z]| (8..56).contains(&y) && z == 9), 1.0)];
        let inputs = Inputs {
            solid: boxes(shape, 8000.0, &slabs),
            heat_sources,
            tol: Some(1e-4),
            ..duct(shape, 32.0)
        };
        solve(&inputs, &mut bench).readouts()
    });
    for moved in others {
        assert_close("the peak", &[moved.peak_temperature], &[aligned.peak_temperature], 0.05);
        assert_close("the drop", &[moved.pressure_drop], &[aligned.pressure_drop], 0.03);
    }
}

#[test]
fn a_plugged_duct_is_refused() {
    let shape = [6, 12, 6];
    let inputs =
        Inputs { solid: boxes(shape, 1.0, &[[[0.0, 5.0, 0.0], [6.0, 6.0, 6.0]]]), ..duct(shape, 1.0) };
    assert!(matches!(Problem::new(inputs), Err(Error::Refused { kind: "plugged_duct", .. })));
}
