//! Everything to measure on a GPU, in one run that needs no network.

use std::sync::Arc;
use std::time::Instant;

use plenum::backend::{Device, March};
use plenum::duct::{self, Inputs};
use plenum::flow::Solutions;
use plenum::lattice::d3q19::Q;
use plenum::lattice::{Field, Rule};
use plenum::monitor::Monitor;
use plenum::tank::water::Advection;

use crate::best_rate;
use crate::cadjoint::{CASES, check_case};
use crate::common::Bench;
use crate::shapes::{DROP, design, problem, tight};
use crate::speed::{Speed, settling};

const STEPS: usize = 20;
/// The side of a tank that fills one binding of 2 GiB.
const LARGEST_TANK: usize = 192;

/// Three fins on a base, in a cube.
fn sink(side: usize) -> Inputs {
    design([side; 3], (3.0 * side as f64).min(100.0), |[x, y, z]| {
        let is_fin = (0.07..0.93).contains(&x) && (z < 0.35 || (3.5 * x + 0.5).fract() < 0.5);
        f64::from(is_fin && (0.25..0.75).contains(&y) && (0.22..0.85).contains(&z))
    })
}

pub fn run(sides: &[usize]) {
    let device = Device::gpus(true).into_iter().next().expect("no GPU adapter");
    println!("{}", device.name());
    let mut bench = Bench::on(device);
    bench.memory = bench.context().device.memory().unwrap();
    for name in CASES {
        check_case(&mut bench, name, |inputs| inputs, [1e-6, 1e-5, 1e-5]);
        check_case(&mut bench, name, tight, [1e-9, 1e-9, 1e-8]);
        println!("{name}: values and gradients match cadjoint's");
    }
    println!("side  copy GB/s  forward  tangent  adjoint (f32 MLUPS)  value and gradient  sweeps");
    for &side in sides {
        let (problem, millions) = (problem(&sink(side)), side.pow(3) as f64 / 1e6);
        let model = Arc::new(problem.model().unwrap());
        let layout = model.layout();
        let rates = bench.context().device.with_operator(layout, |operator| {
            operator.load(&model, Some(&Arc::new(Field::zeros(layout, 4)?)))?;
            let [from, to, scratch, small] =
                [Q, Q, Q, 1].map(|components| operator.allocate(layout, components).unwrap());
            // Reading a sum back is what waits for the device.
            let copies = best_rate(|| {
                (0..STEPS).for_each(|_| operator.combine(to, 0.0, &[(1.0, from)]).unwrap());
                operator.dots(&[(small, small)]).unwrap();
            });
            let marches = [Rule::Forward, Rule::Tangent, Rule::Adjoint].map(|rule| {
                best_rate(|| {
                    operator
                        .march(
                            March { rule, steps: STEPS, blend: 1.0, from, to, scratch, source: None },
                            &Monitor::default(),
                        )
                        .unwrap();
                    operator.dots(&[(small, small)]).unwrap();
                })
            });
            Ok((
                copies * (STEPS * 8 * layout.values(Q)) as f64 / 1e9,
                marches.map(|rate| rate * STEPS as f64 * millions),
            ))
        });
        let (copy, [forward, tangent, adjoint]) = rates.unwrap();
        bench.solutions = Solutions::new(usize::MAX);
        let start = Instant::now();
        let (_, sweeps) = bench.count(|context| duct::vjp(&problem, DROP, context).unwrap());
        println!(
            "{side:4} {copy:10.1} {forward:8.0} {tangent:8.0} {adjoint:8.0} {:29.2} s {sweeps:7}",
            start.elapsed().as_secs_f64()
        );
    }
    println!("side  the tank's settling sphere, ns per cell-step  submissions per step");
    for side in sides.iter().map(|&side| side.min(LARGEST_TANK)) {
        match settling(bench.context().device, side, Advection::Flux, false) {
            Speed { submissions: 0.0, .. } => println!("{side:4} too large for one binding"),
            Speed { nanoseconds, submissions, .. } => {
                println!("{side:4} {nanoseconds:45.2} {submissions:21.1}")
            }
        }
    }
}
