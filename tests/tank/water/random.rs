//! Tanks that nobody tuned: any sides, shapes, densities and options, with bodies that overlap, cross the sides
//! and leave.

use fastrand::Rng;
use plenum::geometry::{Grid, Point, Shape};
use plenum::tank::water::{Advection, Setup, Side, Surface};

use super::rig::{Body, GRAVITY, Rig, cube, solid};

fn point(random: &mut Rng, size: f64) -> Point {
    Point::from_fn(|_, _| size * (2.0 * random.f64() - 1.0))
}

/// Spread evenly over the decades.
fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(random.f64())
}

fn body(random: &mut Rng) -> Body {
    let (radius, at) = (between(random, 0.04, 0.25), point(random, 0.45));
    let body = match random.u8(..3) {
        0 => Body::ball(radius, at),
        1 => Body::disc(radius, between(random, 0.005, 0.3), point(random, 1.0), at),
        _ => {
            let half = Point::from_fn(|_, _| between(random, 0.2, 1.0) * radius);
            Body::new(Shape::cuboid(-half, half).unwrap(), 8.0 * half.product(), at)
        }
    };
    let body = body.moving(point(random, 1.0), point(random, 2.0));
    if random.u8(..4) == 0 { body } else { body.free(between(random, 100.0, 10_000.0), 0.6 * radius) }
}

fn tank(random: &mut Rng) -> Setup {
    let grid = Grid { shape: [(); 3].map(|()| random.usize(9..20)), ..cube(16) };
    let viscosity = if random.u8(..5) == 0 { 0.0 } else { between(random, 1e-3, 3e3) };
    let mut setup =
        Setup { gravity: GRAVITY, ..Setup::new(grid, 1000.0, viscosity, between(random, 0.005, 0.03)) };
    for (axis, sides) in setup.sides.iter_mut().enumerate() {
        *sides = match random.u8(..6) {
            0 => [Side::Periodic; 2],
            1 => [Side::Inflow { velocity: Point::ith(axis, 1.0) + point(random, 0.3) }, Side::Open],
            2 => [Side::Open, Side::Slip],
            3 => [Side::Slip, Side::Wall { velocity: point(random, 1.0) }],
            _ => [Side::NO_SLIP; 2],
        };
    }
    if random.bool() {
        setup.statics = solid(Shape::sphere(point(random, 0.4), 0.15).unwrap());
    }
    setup.options.advection =
        [Advection::MacCormack, Advection::SemiLagrangian, Advection::Flux][random.usize(..4).min(2)];
    setup.options.surface = if random.u8(..5) == 0 { Surface::Voxel } else { Surface::CutCell };
    setup
}

#[test]
fn any_tank_stays_calm_and_keeps_its_books() {
    // In seeds 103 and 297 a light body grazes a side in creeping flow.
    for seed in (0..60).chain([103, 297]) {
        let random = &mut Rng::with_seed(seed);
        let (setup, count) = (tank(random), random.usize(1..4));
        let mut rig = Rig::new(setup, (0..count).map(|_| body(random)).collect());
        for _ in 0..25 {
            let found = rig.try_step().unwrap_or_else(|error| panic!("seed {seed}: {error}")).diagnostics;
            let exchanged = found.pressure_impulse.norm() + found.viscous_impulse.norm();
            let held = (2000.0 * found.kinetic_energy).sqrt();
            assert!(found.momentum_error <= 1e-5 * (exchanged + held), "seed {seed}: {found:?}");
            assert!(rig.bodies.iter().all(|body| body.velocity().norm() < 12.0), "seed {seed}");
        }
    }
}

#[test]
fn no_scheme_feeds_a_slow_and_ragged_flow() {
    for advection in [Advection::Flux, Advection::MacCormack, Advection::SemiLagrangian] {
        let mut setup = Setup::new(cube(16), 1000.0, 0.0, 0.02);
        setup.options.advection = advection;
        let (mut rig, random) = (Rig::new(setup, Vec::new()), std::cell::RefCell::new(Rng::with_seed(1)));
        let swirl = |at: Point| Point::new((9.0 * at.y).sin(), (7.0 * at.z).cos(), (8.0 * at.x).sin()) * 0.2;
        rig.water.stir(|at| swirl(at) + point(&mut random.borrow_mut(), 0.1)).unwrap();
        let energies: Vec<_> = (0..12).map(|_| rig.steps(50).diagnostics.kinetic_energy).collect();
        assert!(energies.is_sorted_by(|before, after| after < before), "{advection:?}: {energies:?}");
    }
}
