//! The water of the tank against known answers, and its speed.
//!
//! ```text
//! cargo bench --bench tank                 every case of the tank's section in docs/validation.md
//! cargo bench --bench tank -- CASE ...     some of them, or `speed`
//! ```

// The suite's helpers serve here too, though not all of them.
#![allow(dead_code)]

#[path = "../../tests/tank/water/cases.rs"]
mod cases;
#[path = "../../tests/tank/water/rig.rs"]
mod rig;
mod speed;

use cases::{Towing, order};
use plenum::geometry::Point;
use plenum::tank::water::{Advection, Surface};

const SCHEMES: [Advection; 3] = [Advection::Flux, Advection::MacCormack, Advection::SemiLagrangian];

const CASES: [(&str, fn()); 12] = [
    ("buoyancy", buoyancy),
    ("added-mass", || converging("added mass", [25, 50, 100], cases::added_mass)),
    ("release", release),
    ("disc", disc),
    ("spin", || converging("torque", [16, 32, 64], cases::spin)),
    ("plane-vortex", plane_vortex),
    ("cavity", cavity),
    ("moving", moving),
    ("time-order", time_order),
    ("vortex", vortex),
    ("drag", drag),
    ("settling", settling),
];

fn main() {
    let names: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if names.is_empty() {
        CASES.iter().for_each(|(_, case)| case());
    }
    for name in names {
        let all = CASES.into_iter().chain([("speed", speed::run as fn())]);
        let known: Vec<_> = all.clone().map(|case| case.0).collect();
        all.into_iter().find(|case| case.0 == name).unwrap_or_else(|| panic!("the cases are {known:?}")).1();
    }
}

fn percent(ratio: f64) -> String {
    format!("{:+.2} %", 100.0 * (ratio - 1.0))
}

fn converging(name: &str, sizes: [usize; 3], case: fn(usize) -> f64) {
    let ratios = sizes.map(case);
    let orders = [0, 1].map(|n| order(ratios[n] - 1.0, ratios[n + 1] - 1.0));
    let overall = (orders[0] + orders[1]) / 2.0;
    println!(
        "{name} at {sizes:?} cells: {:?}, orders {orders:.2?}, overall {overall:.2}",
        ratios.map(percent)
    );
}

fn buoyancy() {
    let (ratio, fastest) = cases::buoyancy(32);
    println!("buoyancy: {}, and the water moves at {fastest} m/s", percent(ratio));
}

fn release() {
    for ratio in [0.1, 0.5, 2.0, 10.0] {
        println!("release at density ratio {ratio}: {}", percent(cases::release(50, ratio)));
    }
}

fn disc() {
    for axis in [Point::z(), Point::new(1.0, 2.0, 3.0)] {
        let ratios = [32, 64, 128].map(|cells| percent(cases::disc(cells, axis)));
        println!("disc along {:?}, at 8, 16 and 32 cells across: {ratios:?}", axis.as_slice());
    }
}

fn plane_vortex() {
    for scheme in SCHEMES {
        let errors = [16, 32, 64, 128].map(|cells| cases::plane_vortex(cells, scheme));
        let orders = [0, 1, 2].map(|n| order(errors[n], errors[n + 1]));
        println!("plane vortex, {scheme:?}, 16 to 128 cells: {errors:.6?}, orders {orders:.2?}");
    }
}

fn cavity() {
    let found = [32, 64, 128].map(cases::cavity);
    let changes = [0, 1].map(|n| (0..4).map(|point| (found[n][point] - found[n + 1][point]).abs()).sum());
    println!("cavity at 32, 64 and 128 cells: {found:.5?}, order {:.2}", order(changes[0], changes[1]));
    println!("  Ghia: {:?}", cases::GHIA.map(|point| point.1));
}

fn moving() {
    let smooth = [(8, 40.0), (16, 40.0), (32, 40.0), (16, 4000.0)]
        .map(|(cells, reynolds)| (Surface::CutCell, cells, reynolds));
    for (surface, cells, reynolds) in smooth.into_iter().chain([(Surface::Voxel, 16, 40.0)]) {
        let Towing { drag, noise, wake } = cases::towing(cells, reynolds, surface);
        let (drag, noise, wake) = (percent(drag), 100.0 * noise, percent(wake));
        println!(
            "towed, {surface:?}, {cells} cells, Re {reynolds}: drag {drag}, noise {noise:.2} %, wake {wake}"
        );
    }
}

fn time_order() {
    for density in [1500.0, 500.0] {
        let heights = [10, 20, 40, 80, 160].map(|steps| cases::fall(48, density, steps));
        let orders = [0, 1, 2].map(|n| order(heights[n] - heights[n + 1], heights[n + 1] - heights[n + 2]));
        println!(
            "free sphere of density {density}, 10 to 160 steps: heights {heights:.6?}, orders {orders:.2?}"
        );
    }
}

fn vortex() {
    let (time, peak) =
        cases::peak_dissipation(&cases::vortex_energy(128, 1.0 / 1600.0, 10.5, Advection::Flux, false));
    println!("Taylor-Green at Re 1600: peak {peak:.5} ({}) at t = {time:.2}", percent(peak / 0.01286));
    for scheme in SCHEMES {
        let kept = cases::vortex_energy(32, 0.0, 1.0, scheme, false).last().unwrap().1 / 0.125;
        println!("  without viscosity at 32 cells, {scheme:?} keeps {kept:.4} of the energy to t = 1");
    }
}

fn drag() {
    for cells in [8, 16, 24] {
        let drag = cases::drag(cells, 9.0);
        println!("sphere at Re 100, {cells} cells: Cd {drag:.4} ({})", percent(drag / 1.087));
    }
}

fn settling() {
    for case @ [reynolds, _, _, measured] in cases::TEN_CATE {
        let peak = cases::settling_peak(15, case, 0.5);
        println!("settling at Re {reynolds}: peak {peak:.4} m/s ({})", percent(peak / measured));
    }
}
