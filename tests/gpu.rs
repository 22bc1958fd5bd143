//! The GPU back end against the CPU's. These need an adapter, so they run only with `--include-ignored`.

mod common;

use std::sync::Arc;

use common::{Bench, array, assert_close};
use plenum::backend::portable::{Array, Combine, Extent, Ghosts, Image, Machine, Plan};
use plenum::backend::{Device, GpuLimits, March, Operator, Stencil, Vector};
use plenum::duct::{self, Inputs, Problem, Readouts};
use plenum::error::{Error, Result};
use plenum::lattice::collision::CollisionKind;
use plenum::lattice::{Field, Layout, Model, Rule};
use plenum::monitor::Monitor;

/// Odd on every axis, and several workgroups wide.
const GRID: Layout = Layout { nx: 13, ny: 35, nz: 21 };
/// Too small for any field of [`GRID`] with more than one component, or for one of its planes.
const NARROW: GpuLimits = GpuLimits { f64: true, binding_bytes: 340_000, workgroups_per_dimension: 2 };
const DROP: Readouts = Readouts { pressure_drop: 1.0, heat_transfer: 0.0 };

fn gpu(limits: GpuLimits) -> Device {
    Device::gpus_within(true, limits).pop().expect("no GPU adapter: install mesa-vulkan-drivers")
}

/// Seeded values from `low` to `high` in every cell.
fn noise(layout: Layout, components: usize, seed: u64, [low, high]: [f64; 2]) -> Field<f64> {
    let (mut field, mut random) = (Field::zeros(layout, components).unwrap(), fastrand::Rng::with_seed(seed));
    for (y, component) in (0..layout.ny).flat_map(|y| (0..components).map(move |component| (y, component))) {
        layout
            .plane_cells()
            .for_each(|(x, z, _)| *field.get_mut([x, y, z], component) = low + (high - low) * random.f64());
    }
    field
}

fn vector(operator: &mut dyn Operator, field: &Field<f64>) -> Result<Vector> {
    let vector = operator.allocate(field.layout(), field.components())?;
    operator.write(vector, field).map(|()| vector)
}

fn cells<T: bytemuck::Pod + Into<f64> + Send + Sync>(field: &Field<T>) -> Vec<f64> {
    let Layout { nx, ny, nz } = field.layout();
    (0..field.components())
        .flat_map(|component| array([nx, ny, nz], |cell| field.get(cell, component).into()))
        .collect()
}

/// Runs `work` on the CPU, on a GPU and on one with narrow limits, and compares each named result.
fn compare(work: impl Fn(&mut dyn Operator) -> Result<Vec<(String, Vec<f64>, f64)>>) {
    let expected = Device::cpu(0).with_operator(GRID, &work).unwrap();
    for limits in [GpuLimits::default(), NARROW] {
        for ((name, found, tolerance), (_, expected, _)) in
            gpu(limits).with_operator(GRID, &work).unwrap().iter().zip(&expected)
        {
            assert_close(&format!("{name} within {limits:?}"), found, expected, *tolerance);
        }
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn steps_and_residuals_match_the_cpu() {
    compare(|operator| {
        let mut results = Vec::new();
        let physics = [
            (CollisionKind::Bgk, 0.004),
            (CollisionKind::Regularised, 0.004),
            (CollisionKind::Regularised, 0.02),
        ];
        for ((collision, viscosity), rule) in physics
            .into_iter()
            .flat_map(|kind| [Rule::Forward, Rule::Tangent, Rule::Adjoint].map(|rule| (kind, rule)))
        {
            let drag = noise(GRID, 1, 1, [0.0, 1.0]).map(|value| 200.0 * value.powi(12))?;
            let model = Arc::new(Model {
                collision,
                viscosity,
                drag,
                inlet: noise(Layout { ny: 1, ..GRID }, 3, 2, [-0.02, 0.04]),
            });
            operator.load(&model, Some(&Arc::new(noise(GRID, 4, 3, [-0.05, 0.05]))))?;
            let [from, to, scratch, source] =
                [4, 5, 6, 7].map(|seed| vector(operator, &noise(GRID, 19, seed, [-1e-3, 1e-3])).unwrap());
            let mut record = |what: &str, values, tolerance| {
                results.push((format!("{what} of {collision:?} {rule:?}"), values, tolerance))
            };

            operator.march(
                March { rule, steps: 4, blend: 0.25, from, to, scratch, source: Some(source) },
                &Monitor::default(),
            )?;
            record("a march", cells(&operator.read(to)?), 1e-5);
            operator.accumulate(0.3, from)?;
            let constant = noise(GRID, 19, 8, [-1e-3, 1e-3]);
            let norms = operator.residual(
                rule,
                Some(&|y, plane| plane.copy_from_slice(constant.plane(y))),
                7.0,
                to,
            )?;
            record("the residual", cells(&operator.read(to)?), 1e-7);
            record("its norms", vec![norms.change.ln(), norms.state.ln()], 1e-13);
            operator.march(
                March { rule: Rule::Tangent, steps: 1, blend: 1.0, from, to, scratch, source: None },
                &Monitor::default(),
            )?;
            record("a later linear step", cells(&operator.read(to)?), 1e-5);
            record("the exact state", cells(&operator.take_exact()?), 1e-15);
        }
        Ok(results)
    });
}

#[test]
#[ignore = "needs a GPU adapter"]
fn stencils_and_vector_operations_match_the_cpu() {
    let (fine, coarse, viscosity, damping) = (GRID, GRID.coarser(), 0.2, 0.8);
    let momentum: &[_] = &[(fine, 3), (fine, 1), (fine, 4), (fine, 3), (fine, 3)];
    let cases: [(_, &[_], _); _] = [
        (Stencil::Moments, &[(fine, 19)], (fine, 4)),
        (Stencil::Moments, &[(fine, 19)], (fine, 10)),
        (Stencil::AddMoments, &[(fine, 4)], (fine, 19)),
        (Stencil::AddMoments, &[(fine, 10)], (fine, 19)),
        (Stencil::Force { scale: 0.3 }, &[(fine, 4)], (fine, 4)),
        (Stencil::Lift { ends: true }, &[(fine, 3), (fine, 1), (fine, 1)], (fine, 19)),
        (Stencil::Lift { ends: false }, &[(fine, 3), (fine, 1), (fine, 1)], (fine, 19)),
        (Stencil::Wind, &[(fine, 4), (fine, 1)], (fine, 3)),
        (Stencil::Coarsen, &[(fine, 3)], (coarse, 3)),
        (Stencil::Diagonal { viscosity }, &[(fine, 3), (fine, 3)], (fine, 3)),
        (Stencil::RelaxVelocity { viscosity, sign: -1.0, damping }, momentum, (fine, 3)),
        (Stencil::RelaxPressure { damping }, &[(fine, 3), (fine, 4), (fine, 3)], (fine, 1)),
        (Stencil::Defect { viscosity, sign: 1.0 }, momentum, (fine, 4)),
        (Stencil::Restrict, &[(fine, 4), (fine, 3)], (coarse, 4)),
        (Stencil::ProlongVelocity, &[(coarse, 3), (fine, 3)], (fine, 3)),
        (Stencil::Prolong, &[(coarse, 1)], (fine, 1)),
    ];
    compare(|operator| {
        let mut seeds = 0..;
        let mut filled = |operator: &mut dyn Operator, (layout, components)| {
            vector(operator, &noise(layout, components, seeds.next().unwrap(), [0.1, 1.0])).unwrap()
        };
        let mut results = Vec::new();
        for (stencil, inputs, out) in cases {
            let (inputs, out): (Vec<_>, _) =
                (inputs.iter().map(|&input| filled(operator, input)).collect(), filled(operator, out));
            operator.apply(stencil, &inputs, out)?;
            results.push((format!("{stencil:?}"), cells(&operator.read(out)?), 1e-6));
        }
        let (terms, out): (Vec<_>, _) = (
            (0..8).map(|term| (term as f32 - 2.5, filled(operator, (fine, 4)))).collect(),
            filled(operator, (fine, 4)),
        );
        operator.combine(out, 0.5, &terms)?;
        results.push(("a combination".into(), cells(&operator.read(out)?), 1e-6));
        results.push((
            "inner products".into(),
            operator.dots(&[(out, out), (terms[0].1, terms[1].1)])?.concat(),
            1e-6,
        ));
        Ok(results)
    });
}

/// A GPU regroups portable calls, which must not show.
#[test]
#[ignore = "needs a GPU adapter"]
fn random_programs_of_portable_calls_match_the_cpu() {
    let gpu = gpu(GpuLimits::default());
    for (seed, size) in [[9, 5, 7], [1, 6, 2], [20, 3, 1]].into_iter().enumerate() {
        let (mut plan, extent) = (Plan::default(), Extent::new(size));
        let (arrays, cells): ([Array; 9], _) = (plan.arrays(extent), extent.cells());
        let mut ghosts = Ghosts::wrapped(extent, [true, false, true], 2);
        // The last of these shows the first.
        ghosts.0[1] = [(0, 0, 0.0, 0.3), (size[1] as i32, 1, -1.0, 0.2), (-1, 0, 0.5, 0.1)]
            .map(|(to, from, scale, offset)| Image { to, from, scale, offset })
            .into();
        let [found, expected] = [&gpu, &Device::cpu(0)].map(|device| {
            let mut machine = Machine::new(device, &plan).unwrap();
            let (mut random, mut shuffled) = (fastrand::Rng::with_seed(seed as u64), arrays);
            for _ in 0..400 {
                random.shuffle(&mut shuffled);
                let ([to, first, second, other, ..], axis) = (shuffled, random.usize(..3));
                let terms = [(-0.6, first.beside(random.usize(..6))), (0.4, second)];
                let window = cells.spanning(axis, random.i32(0..cells.high[axis]), cells.high[axis]);
                machine.run(window, Combine { to, constant: random.f32(), terms });
                machine.fill_ghosts(other, &ghosts);
            }
            let values = machine.download(&arrays.map(|array| (array, cells))).unwrap();
            Vec::from_iter(values.into_iter().map(f64::from))
        });
        assert_close(&format!("a program on {size:?}"), &found, &expected, 1e-6);
    }
}

fn block(reynolds: f64, solid: f64) -> Inputs {
    let shape = [8, 24, 7];
    let chi =
        array(shape, |[x, y, z]| solid * f64::from((2..5).contains(&x) && (8..12).contains(&y) && z < 4));
    Inputs { reynolds, warm_start: false, ..Inputs::new(shape, chi, [0.0, 0.02, 0.001]) }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn lesser_gpus_keep_the_tight_accuracy() {
    let problem =
        Problem::new(Inputs { tol: Some(1e-14), adjoint_tol: Some(1e-13), ..block(8.0, 1.0) }).unwrap();
    let answer = |mut bench: Bench| {
        (
            duct::vjp(&problem, DROP, &mut bench.context()).unwrap(),
            duct::solve(&problem, &mut bench.context()).unwrap().readouts(),
        )
    };
    let expected = answer(Bench::on(Device::cpu(0)));
    let without_f64 = gpu(GpuLimits { f64: false, ..GpuLimits::default() });
    assert!(without_f64.name().contains("on the host"));
    for device in
        [without_f64, gpu(GpuLimits { binding_bytes: 120_000, workgroups_per_dimension: 16, f64: true })]
    {
        let (gradient, readouts) = answer(Bench::on(device));
        assert_close("pressure drop", &[readouts.pressure_drop], &[expected.1.pressure_drop], 1e-9);
        assert_close("gradient", &gradient.chi, &expected.0.chi, 1e-8);
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_repeated_grid_compiles_and_allocates_nothing() {
    let mut bench = Bench::on(gpu(GpuLimits::default()));
    let mut after = |inputs| {
        let (_, sweeps) =
            bench.count(|context| duct::solve(&Problem::new(inputs).unwrap(), context).unwrap());
        assert!(sweeps > 0);
        let device = bench.context().device;
        (device.compiled(), device.counters())
    };
    let (first, second) =
        (after(block(8.0, 1.0)), after(Inputs { inlet_velocity: [0.0, 0.03, 0.0], ..block(9.0, 0.5) }));
    assert_eq!((second.0, second.1.bytes, second.1.hits, second.1.misses), (first.0, first.1.bytes, 1, 1));
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_lost_device_is_an_error_until_it_is_rebuilt() {
    let (mut bench, problems) = (
        Bench::on(gpu(GpuLimits::default())),
        [8.0, 9.0].map(|reynolds| Problem::new(block(reynolds, 1.0)).unwrap()),
    );
    duct::solve(&problems[0], &mut bench.context()).unwrap();
    bench.context().device.destroy();
    assert!(matches!(duct::solve(&problems[1], &mut bench.context()), Err(Error::Device(_))));
    bench.context().device.rebuild().unwrap();
    let [found, expected] = [bench, Bench::new()]
        .map(|mut bench| duct::solve(&problems[1], &mut bench.context()).unwrap().readouts().pressure_drop);
    assert_close("pressure drop", &[found], &[expected], 1e-6);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn an_oversized_array_is_an_error() {
    let huge = Layout { nx: 4000, ny: 4000, nz: 4000 };
    assert!(matches!(
        gpu(GpuLimits::default()).with_operator(huge, |operator| operator.allocate(huge, 19)),
        Err(Error::Device(_))
    ));
}
