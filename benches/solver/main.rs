//! The solver's own measurements. `benches/speed.py` sets the first two beside lbmpy.
//!
//! ```text
//! cargo bench --bench solver -- kernels NX NY NZ            CPU steps, in MLUPS
//! cargo bench --bench solver -- march CHI.npy REYNOLDS SPEED    steps of a plain march to 1e-9
//! cargo bench --bench solver -- gpu [SIDE ...]              the GPU: checks, bandwidth, steps, gradients, the tank
//! ```

// The suites' helpers serve here too, though not all of them.
#![allow(dead_code)]

#[path = "../../tests/duct/cadjoint.rs"]
mod cadjoint;
#[path = "../../tests/tank/water/cases.rs"]
mod cases;
#[path = "../../tests/common/mod.rs"]
mod common;
mod cpu;
mod gpu;
#[path = "../../tests/tank/water/rig.rs"]
mod rig;
#[path = "../../tests/duct/shapes.rs"]
mod shapes;
#[path = "../tank/speed.rs"]
mod speed;

use std::time::Instant;

/// The best of several rates of `work`, in calls a second.
fn best_rate(mut work: impl FnMut()) -> f64 {
    work();
    let trial = |_| {
        let (start, mut calls) = (Instant::now(), 0.0);
        while start.elapsed().as_secs_f64() < 0.2 {
            work();
            calls += 1.0;
        }
        calls / start.elapsed().as_secs_f64()
    };
    (0..5).map(trial).fold(0.0, f64::max)
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let counts =
        |words: &[&str]| words.iter().map(|word| word.parse().expect("a cell count")).collect::<Vec<usize>>();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => cpu::kernels([32, 64, 32]),
        ["kernels", ref shape @ ..] => cpu::kernels(counts(shape).try_into().expect("three cell counts")),
        ["march", file, reynolds, speed] => {
            cpu::plain_march(file, reynolds.parse().expect("a number"), speed.parse().expect("a number"))
        }
        ["gpu"] => gpu::run(&[64, 128, 256]),
        ["gpu", ref sides @ ..] => gpu::run(&counts(sides)),
        _ => panic!("see the top of benches/solver/main.rs for the commands"),
    }
}
