//! Ceilings on sweeps and memory, so that a weakened accelerator fails here.

use plenum::backend::Device;
use plenum::duct::{self, AdjointSolver, Inputs};
use plenum::error::Error;

use crate::common::{Bench, assert_close};
use crate::shapes::{DROP, HEAT, ball, design, problem, starter_sink, tight};

fn sweeps_to_gradient(inputs: &Inputs) -> u64 {
    Bench::new().count(|context| duct::vjp(&problem(inputs), DROP, context).unwrap()).1
}

#[test]
fn all_kinds_of_shape_take_few_sweeps() {
    let middle = |y: f64| (0.25..0.7).contains(&y);
    let cases = [
        (
            "pins",
            2000,
            design([20, 40, 20], 60.0, |[x, y, z]| {
                f64::from(middle(y) && z < 0.8 && (4.0 * x).fract() > 0.6 && (8.0 * y).fract() > 0.6)
            }),
        ),
        (
            "grey",
            1050,
            design([17, 31, 15], 30.0, |[x, y, z]| {
                f64::from(middle(y)) * 2e-4 * (1.0 + (17.0 * x).sin() * (23.0 * y + 11.0 * z).cos())
            }),
        ),
        ("thick base", 1600, design([18, 36, 18], 15.0, |[_, y, z]| f64::from(middle(y) && z < 0.45))),
        ("long and thin", 1050, design([8, 120, 8], 10.0, |_| 0.0)),
    ];
    for (name, ceiling, inputs) in cases {
        let sweeps = sweeps_to_gradient(&inputs);
        assert!(sweeps <= ceiling, "{name} took {sweeps} sweeps");
    }
}

#[test]
fn doubling_the_grid_adds_few_sweeps() {
    let [coarse, fine] = [12, 24].map(|side| sweeps_to_gradient(&ball([side, 2 * side, side], 30.0, 0.2)));
    assert!(2 * fine <= 3 * coarse, "{coarse} sweeps became {fine}");
}

#[test]
fn a_case_on_which_a_plain_march_blows_up_still_converges() {
    let inputs = Inputs { reynolds: 50.0, ..starter_sink([16, 32, 16]) };
    let lean = Inputs { adjoint_solver: AdjointSolver::FixedPoint, ..inputs.clone() };
    let plain = duct::solve(&problem(&lean), &mut Bench::new().context()).err();
    assert!(matches!(plain, Some(Error::Refused { kind: "diverged", field: "reynolds", .. })), "{plain:?}");
    assert!(
        duct::solve(&problem(&inputs), &mut Bench::new().context()).unwrap().diagnostics().residual <= 1e-9
    );
}

#[test]
fn warm_starts_save_sweeps_and_keep_the_answer() {
    let (mut bench, mut sweeps) = (Bench::new(), Vec::new());
    let step =
        |number: usize| Inputs { warm_start: true, ..ball([12, 24, 12], 20.0, 0.25 + 5e-4 * number as f64) };
    let gradients: Vec<_> = (0..6)
        .map(|number| {
            let (gradient, taken) =
                bench.count(|context| duct::vjp(&problem(&step(number)), DROP, context).unwrap());
            sweeps.push(taken);
            gradient
        })
        .collect();
    assert!(7 * sweeps[5] <= 4 * sweeps[0], "{sweeps:?}");

    let exact = problem(&tight(Inputs { warm_start: false, ..step(5) }));
    let [warm, cold] = [&problem(&step(5)), &exact]
        .map(|problem| duct::solve(problem, &mut bench.context()).unwrap().readouts());
    assert_close("pressure drop", &[warm.pressure_drop], &[cold.pressure_drop], 1e-6);
    assert_close("heat transfer", &[warm.heat_transfer], &[cold.heat_transfer], 1e-5);
    assert_close(
        "gradient",
        &gradients[5].chi,
        &duct::vjp(&exact, DROP, &mut bench.context()).unwrap().chi,
        1e-5,
    );
}

#[test]
fn without_warm_starts_equal_requests_give_equal_bits() {
    let inputs = ball([14, 34, 13], 20.0, 0.25);
    let on_threads = |threads: usize, earlier: &[Inputs]| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut bench = Bench::new();
            earlier
                .iter()
                .for_each(|inputs| _ = duct::vjp(&problem(inputs), DROP, &mut bench.context()).unwrap());
            (
                duct::vjp(&problem(&inputs), DROP, &mut bench.context()).unwrap(),
                duct::solve(&problem(&inputs), &mut bench.context()).unwrap().readouts(),
            )
        })
    };
    assert!(
        on_threads(1, &[])
            == on_threads(3, &[Inputs { warm_start: true, ..ball([14, 34, 13], 20.0, 0.251) }])
    );
}

/// Bytes of work arrays that a gradient leaves in a fresh operator, and its sweeps.
fn work_arrays(inputs: &Inputs, memory: usize) -> (usize, u64) {
    let mut bench = Bench::on(Device::cpu(usize::MAX));
    bench.memory = memory;
    let (_, sweeps) = bench.count(|context| duct::vjp(&problem(inputs), DROP, context).unwrap());
    (bench.context().device.counters().bytes, sweeps)
}

#[test]
fn memory_does_not_grow_with_the_step_count() {
    let inputs = ball([12, 24, 12], 20.0, 0.25);
    let (usual, longer) = (work_arrays(&inputs, usize::MAX), work_arrays(&tight(inputs), usize::MAX));
    assert!(longer.0 == usual.0 && 2 * longer.1 > 3 * usual.1, "{usual:?} and {longer:?}");
}

#[test]
fn the_history_shrinks_to_fit_the_memory() {
    let inputs = ball([12, 24, 12], 20.0, 0.25);
    let range = problem(&inputs).memory();
    let [least, some, all] =
        [*range.start(), range.end() * 9 / 10, *range.end()].map(|memory| work_arrays(&inputs, memory));
    assert!(least.0 < some.0 && some.0 < all.0, "{least:?}, {some:?} and {all:?}");
    assert!(
        least.0 < *range.start() && some.0 < range.end() * 9 / 10 && some.1 < least.1 / 2,
        "{least:?} and {some:?} within {range:?}"
    );
}

#[test]
fn a_cancelled_solve_stops() {
    let mut bench = Bench::new();
    bench.monitor.cancel();
    let (outcome, sweeps) =
        bench.count(|context| duct::solve(&problem(&ball([8, 14, 8], 10.0, 0.2)), context).err());
    assert_eq!((outcome, sweeps), (Some(Error::Cancelled), 0));
}

#[test]
fn a_useless_warm_start_does_no_harm() {
    let mut bench = Bench::new();
    let blob = Inputs { warm_start: true, ..ball([8, 14, 8], 10.0, 0.05) };
    duct::vjp(&problem(&blob), HEAT, &mut bench.context()).unwrap();
    // With no solid this adjoint is zero, and no relative residual can fall.
    let empty = Inputs { chi: vec![0.0; blob.chi.len()], ..blob };
    assert_eq!(duct::vjp(&problem(&empty), HEAT, &mut bench.context()).unwrap().inlet_velocity, [0.0; 3]);
}
