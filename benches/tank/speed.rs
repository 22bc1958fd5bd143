//! The time that a step takes, coupling included. `RAYON_NUM_THREADS` sets the threads.

use std::time::Instant;

use plenum::backend::Device;
use plenum::tank::water::{Advection, STAGES};

use crate::cases::falling;
use crate::rig::Rig;

/// Of a fall of 0.6 s, which ends just above the floor.
pub struct Speed {
    /// For each cell and step.
    pub nanoseconds: f64,
    pub stages: [f64; STAGES.len()],
    /// For each step.
    pub pressure_iterations: f64,
    pub submissions: f64,
}

/// The settling sphere, at 60 steps a second on 64 cells and the same Courant number on any other grid.
pub fn settling(device: &Device, cells: usize, advection: Advection, timed: bool) -> Speed {
    let steps = (36 * cells / 64).max(9);
    let (mut setup, bodies) = falling(cells, 1500.0, 0.1, 0.6 / steps as f64);
    (setup.options.advection, setup.options.timed) = (advection, timed);
    let mut rig = Rig::on(device, setup, bodies);
    // These touch the memory for the first time, and compile a GPU's kernels.
    rig.steps(3);
    let (start, submissions, counted) = (Instant::now(), rig.water.submissions(), (steps - 3) as f64);
    let passes: Vec<_> = (3..steps).map(|_| rig.step().diagnostics).collect();
    let unit = 1e9 / counted / cells.pow(3) as f64;
    Speed {
        nanoseconds: start.elapsed().as_secs_f64() * unit,
        stages: std::array::from_fn(|stage| {
            passes.iter().flat_map(|pass| pass.seconds).map(|all| all[stage] * unit).sum()
        }),
        pressure_iterations: passes.iter().map(|pass| pass.pressure_iterations as f64).sum::<f64>() / counted,
        submissions: (rig.water.submissions() - submissions) as f64 / counted,
    }
}

pub fn run() {
    println!("cells, scheme: ns per cell-step at best, and in {STAGES:?}; pressure iterations");
    let others = [(64, Advection::MacCormack), (64, Advection::SemiLagrangian)];
    for (cells, advection) in
        [24, 32, 64, 128].map(|cells| (cells, Advection::Flux)).into_iter().chain(others)
    {
        let runs =
            (0..if cells > 64 { 1 } else { 5 }).map(|_| settling(&Device::cpu(0), cells, advection, true));
        let Speed { nanoseconds, stages, pressure_iterations, .. } =
            runs.min_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds)).unwrap();
        println!("{cells}, {advection:?}: {nanoseconds:.1} {stages:.1?}; {pressure_iterations:.1}");
    }
}
