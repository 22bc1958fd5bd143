//! Derivatives through both solves, against differences and against each other.

use plenum::study::{
    self, Drive, Held, Inputs, Insert, Occupancy, Parameters, Problem, Profile, Readouts, Scheme, Solid,
};

use crate::cases::{duct, finned, region, solve, source};
use crate::common::{Bench, array, assert_close};

const SHAPE: [usize; 3] = [7, 13, 6];

/// A ball near the inlet with an insert, two sources, a held corner and warm walls.
fn general_case(cell_reynolds: f64, as_distance: bool) -> Inputs {
    let distances = array(SHAPE, |[x, y, z]| {
        ((x as f64 - 2.8).powi(2) + (y as f64 - 3.6).powi(2) + (z as f64 - 2.3).powi(2)).sqrt() - 1.7
    });
    let fractions =
        distances.iter().map(|distance| 0.002 + 0.99 * (0.5 - distance).clamp(0.0, 1.0)).collect();
    let occupancy =
        if as_distance { Occupancy::SignedDistance(distances) } else { Occupancy::Fraction(fractions) };
    let inserts =
        vec![Insert { fraction: array(SHAPE, |[x, ..]| 0.5 * f64::from(x < 3)), conductivity: 90.0 }];
    let mut heat_sources = vec![
        source(region(SHAPE, |cell| cell == [3, 4, 2]), 40.0),
        source(region(SHAPE, |[x, y, _]| x == 2 && y == 3), 5.0),
    ];
    heat_sources[0].interface_resistance = 0.01;
    Inputs {
        solid: Some(Solid { occupancy, conductivity: 50.0, inserts }),
        heat_sources,
        held: vec![Held { cells: region(SHAPE, |[x, y, z]| x == 6 && y > 9 && z == 0), value: -0.5 }],
        wall_temperature: Some(0.2),
        tol: Some(1e-12),
        ..duct(SHAPE, cell_reynolds)
    }
}

fn moved(inputs: &Inputs, direction: &Parameters, step: f64) -> Inputs {
    let mut inputs = inputs.clone();
    let solid = inputs.solid.as_mut().unwrap();
    let (Occupancy::Fraction(values) | Occupancy::SignedDistance(values)) = &mut solid.occupancy;
    values.iter_mut().zip(&direction.solid).for_each(|(value, change)| *value += step * change);
    solid.conductivity += step * direction.conductivity;
    inputs
        .heat_sources
        .iter_mut()
        .zip(&direction.powers)
        .for_each(|(source, change)| source.power += step * change);
    if let Drive::Speed(speed) = &mut inputs.drive {
        *speed += step * direction.inlet_speed;
    }
    inputs
}

fn check(inputs: &Inputs, inlet_speed: f64) {
    let (mut bench, mut random, problem) =
        (Bench::new(), fastrand::Rng::with_seed(3), Problem::new(inputs.clone()).unwrap());
    let direction = Parameters {
        solid: array(SHAPE, |_| 0.1 * (random.f64() - 0.3)),
        inlet_speed,
        powers: vec![10.0, -3.0],
        conductivity: 20.0,
    };
    let slopes = study::jvp(&problem, &direction, &mut bench.context()).unwrap();
    let [coarse, fine] = [2e-3, 1e-3].map(|step| {
        let [ahead, behind] = [step, -step]
            .map(|step| solve(&moved(inputs, &direction, step), &mut bench).readouts().to_array());
        std::array::from_fn::<_, 8, _>(|output| {
            (ahead[output] - behind[output]) / (2.0 * step) - slopes.to_array()[output]
        })
    });
    for (output, slope) in slopes.to_array().into_iter().enumerate() {
        // What is left when the second-order term is taken out.
        let remainder = (4.0 * fine[output] - coarse[output]) / 3.0;
        assert!(
            remainder.abs() <= 1e-6 * slope.abs(),
            "output {output}: {slope} is off by {:e} and {:e}",
            coarse[output],
            fine[output]
        );
    }

    let cotangent = Readouts::from_array([0.3, 1.0, -0.7, 0.5, 2.0, 30.0, 0.4, 0.2]);
    let (mut gradient, mut direction) =
        (study::vjp(&problem, cotangent, &mut bench.context()).unwrap(), direction);
    let product: f64 =
        gradient.values_mut().zip(direction.values_mut()).map(|(slope, change)| *slope * *change).sum();
    assert_close("the inner product", &[product], &[cotangent.dot(slopes)], 1e-9);
}

#[test]
fn by_solid_fraction_in_slow_flow() {
    check(&general_case(1.5, false), 1.0);
}

#[test]
fn by_signed_distance_in_fast_flow() {
    check(&Inputs { profile: Profile::Parabolic, ..general_case(22.0, true) }, 10.0);
}

#[test]
fn in_moderate_flow() {
    check(&general_case(6.0, true), 3.0);
}

#[test]
fn in_still_fluid() {
    check(&Inputs { scheme: Scheme::Upwind, ..general_case(0.0, false) }, 0.0);
}

#[test]
fn through_a_fan() {
    check(
        &Inputs {
            drive: Drive::Fan(vec![[0.0, 30.0], [100.0, 0.0]]),
            warm_start: true,
            ..general_case(0.0, true)
        },
        0.0,
    );
}

#[test]
fn a_thickening_fin_changes_both_outputs_smoothly() {
    let mut bench = Bench::new();
    let fin = |thickness| Inputs { warm_start: true, tol: Some(1e-8), ..finned(thickness, 200.0, 2.0) };
    let occupancy = |thickness| fin(thickness).solid.unwrap().occupancy.values().to_vec();
    let samples = [2.01, 2.2, 2.4, 2.6, 2.8, 2.99].map(|thickness| {
        let problem = Problem::new(fin(thickness)).unwrap();
        let solid = occupancy(thickness + 1e-3)
            .iter()
            .zip(occupancy(thickness))
            .map(|(ahead, here)| (ahead - here) / 1e-3)
            .collect();
        let slopes =
            study::jvp(&problem, &Parameters { solid, ..Parameters::zeros(&problem) }, &mut bench.context())
                .unwrap();
        let [ahead, behind] = [1e-3, -1e-3].map(|step| solve(&fin(thickness + step), &mut bench).readouts());
        assert_close(
            "the drop's slope",
            &[slopes.pressure_drop],
            &[(ahead.pressure_drop - behind.pressure_drop) / 2e-3],
            1e-2,
        );
        assert_close(
            "the peak's slope",
            &[slopes.peak_temperature],
            &[(ahead.peak_temperature - behind.peak_temperature) / 2e-3],
            1e-2,
        );
        ahead
    });
    for pair in samples.windows(2) {
        // The peak has the ripple that docs/validation.md gives.
        assert!(
            pair[1].pressure_drop > pair[0].pressure_drop
                && pair[1].peak_temperature < 1.005 * pair[0].peak_temperature,
            "{pair:?}"
        );
    }
    assert!(samples[5].peak_temperature < samples[0].peak_temperature);
}
