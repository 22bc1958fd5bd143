//! What an engine may count on.

use plenum::geometry::{Point, Shape};
use plenum::rigid::Spatial;
use plenum::tank::water::{Advection, Setup, Side, Surface};

use super::cases::falling;
use super::rig::{Body, GRAVITY, Rig, cube, solid};
use super::{assert_near, refusal};

/// A light sphere, a tumbling plate and a fixed post, with every kind of side.
pub fn busy(cells: usize, advection: Advection, surface: Surface) -> (Setup, Vec<Body>) {
    let (inflow, lid) =
        (Side::Inflow { velocity: Point::new(0.3, 0.0, 0.05) }, Side::Wall { velocity: Point::y() * 0.2 });
    let mut setup = Setup {
        gravity: GRAVITY,
        acceleration: Point::new(0.1, 0.2, 0.0),
        sides: [[inflow, Side::Open], [Side::Periodic; 2], [Side::Slip, lid]],
        statics: solid(Shape::capsule(Point::new(-0.3, 0.1, -0.4), Point::z(), 0.1, 0.3).unwrap()),
        ..Setup::new(cube(cells), 1000.0, 4.0, 0.02)
    };
    setup.grid.shape[1] -= 1;
    (setup.options.advection, setup.options.surface) = (advection, surface);
    let ball =
        Body::ball(0.14, Point::new(0.1, 0.42, -0.2)).free(400.0, 0.09).moving(Point::y() * 0.3, Point::x());
    let plate = Body::disc(0.2, 0.02, Point::new(1.0, 0.5, 2.0), Point::new(0.15, -0.1, 0.2));
    (setup, vec![ball, plate.free(3000.0, 0.1).moving(Point::zeros(), Point::y() * 2.0)])
}

#[test]
fn a_repeated_pass_gives_the_same_bits_whatever_came_between() {
    let (setup, bodies) = busy(20, Advection::Flux, Surface::CutCell);
    let (mut plain, mut troubled) = (Rig::new(setup.clone(), bodies.clone()), Rig::new(setup, bodies));
    for step in 0..5 {
        let (first, fields, bodies) =
            (troubled.pass().unwrap(), troubled.water.fields().unwrap(), troubled.bodies.clone());
        troubled.bodies[step % 2].motion.pose.translation.x -= 0.2;
        assert_ne!(troubled.pass().unwrap(), first);
        troubled.bodies[0].motion.twist[3] = 1e30;
        assert_eq!(refusal(troubled.pass()), "blew_up");
        assert_eq!(refusal(troubled.water.commit()), "nothing_to_commit");
        troubled.bodies = bodies;
        assert_eq!((troubled.step(), plain.step()), (first.clone(), first));
        assert!(troubled.water.fields().unwrap() == fields && plain.water.fields().unwrap() == fields);
    }
}

#[test]
fn threads_and_resets_change_no_bit() {
    let (setup, bodies) = busy(40, Advection::MacCormack, Surface::CutCell);
    let mut rig = Rig::new(setup, bodies.clone());
    let [one, three] = [1, 3].map(|threads| {
        rig.restart(bodies.clone());
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| rig.steps(4))
    });
    assert_eq!(one, three);
}

#[test]
fn momentum_balances_to_round_off() {
    for (advection, surface) in
        [(Advection::Flux, Surface::CutCell), (Advection::SemiLagrangian, Surface::Voxel)]
    {
        let (setup, bodies) = busy(20, advection, surface);
        let mut rig = Rig::new(setup, bodies);
        for _ in 0..10 {
            let found = rig.step().diagnostics;
            let exchanged = found.pressure_impulse.norm() + found.viscous_impulse.norm();
            assert!(found.momentum_error < 1e-5 * exchanged, "{found:?}");
        }
    }
}

#[test]
fn the_bodies_get_the_opposite_of_what_the_water_gets_and_end_at_the_twists_it_solved_for() {
    let (mut setup, bodies) = busy(20, Advection::Flux, Surface::CutCell);
    (setup.sides, setup.statics, setup.gravity) =
        ([[Side::Periodic; 2]; 3], Default::default(), Point::zeros());
    let mut rig = Rig::new(setup, bodies);
    for _ in 0..6 {
        let pass = rig.step();
        let on_water = pass.diagnostics.pressure_impulse + pass.diagnostics.viscous_impulse;
        let on_bodies = pass.wrenches.iter().sum::<Spatial>().xyz() * 0.02;
        assert!((on_water + on_bodies).norm() < 1e-4 * on_water.norm(), "{on_water} {on_bodies}");
        for (body, twist) in rig.bodies.iter().zip(pass.twists) {
            assert!((body.motion.twist - twist).norm() < 1e-9);
        }
    }
}

#[test]
fn spheres_of_any_density_are_stable_in_one_pass() {
    for density in [100.0, 500.0, 2000.0, 10_000.0] {
        let (setup, bodies) = falling(24, density, 0.1, 0.01);
        let mut rig = Rig::new(setup, bodies);
        let unhindered = 9.81 * (1000.0 - density) / (density + 500.0);
        for _ in 0..25 {
            let before = rig.bodies[0].velocity().z;
            rig.step();
            let share = (rig.bodies[0].velocity().z - before) / 0.01 / unhindered;
            assert!((0.1..1.1).contains(&share), "{share} at {density}");
        }
    }
}

#[test]
fn a_light_sphere_stops_spinning_without_swinging_back() {
    let ball = Body::ball(0.2, Point::zeros()).free(100.0, 0.126).moving(Point::zeros(), Point::z());
    let mut rig = Rig::new(Setup::new(cube(20), 1000.0, 50.0, 0.05), vec![ball]);
    let spins: Vec<_> = (0..12).map(|_| rig.step().twists[0][5]).collect();
    assert!(spins[0] < 0.3 && spins.windows(2).all(|pair| 0.0 < pair[1] && pair[1] < pair[0]), "{spins:?}");
}

#[test]
fn a_light_thin_plate_is_stable() {
    // Its added mass is some 140 times its own.
    let plate = Body::disc(0.2, 0.012, Point::new(0.2, 0.1, 1.0), Point::z() * -0.2).free(100.0, 0.1);
    let mut rig =
        Rig::new(Setup { gravity: GRAVITY, ..Setup::new(cube(32), 1000.0, 0.1, 1.0 / 60.0) }, vec![plate]);
    for _ in 0..60 {
        let energy = rig.step().diagnostics.kinetic_energy;
        let work = 900.0 * 9.81 * rig.bodies[0].hull.volume * (rig.bodies[0].position().z + 0.2);
        assert!(rig.bodies[0].velocity().z > 0.0 && energy < 1.05 * work, "{energy} from {work}");
    }
    assert!(rig.bodies[0].position().z > -0.1);
}

#[test]
fn weak_coupling_of_a_light_sphere_diverges_however_short_the_step() {
    let (setup, bodies) = falling(16, 100.0, 0.1, 1e-4);
    let mut rig = Rig::new(setup, bodies);
    rig.is_implicit = false;
    let mut speeds = [0.0; 8];
    speeds.iter_mut().for_each(|speed| *speed = rig.step().twists[0].z.abs());
    assert!(speeds[7] > 1000.0 * speeds[1], "{speeds:?}");
    rig.bodies[0].motion.twist.z = f64::NAN;
    assert_eq!(refusal(rig.try_step()), "blew_up");
}

#[test]
fn a_step_far_too_large_is_refused() {
    let mut rig = Rig::new(Setup::new(cube(8), 1000.0, 0.1, 100.0), Vec::new());
    rig.water.stir(|at| Point::new(-at.y, at.x, 0.0)).unwrap();
    assert_eq!(refusal(rig.try_step()), "step_too_large");
}

#[test]
fn a_body_that_leaves_is_flagged_and_then_feels_nothing() {
    let leaving = Body::ball(0.1, Point::z() * 0.3).moving(Point::z(), Point::zeros());
    // This one slides along the floor.
    let staying =
        Body::disc(0.1, 0.1, Point::z(), Point::z() * -0.45).moving(Point::x() * 0.1, Point::zeros());
    let mut rig = Rig::new(
        Setup { gravity: GRAVITY, ..Setup::new(cube(32), 1000.0, 0.1, 0.02) },
        vec![leaving, staying],
    );
    assert!(rig.step().diagnostics.crossing.is_empty());
    let halfway = rig.steps(9).diagnostics;
    assert_eq!(halfway.crossing, [0]);
    assert_near(halfway.volume_mismatch[0], std::f64::consts::PI * 0.01, 0.03);
    let gone = rig.steps(7);
    assert!(
        gone.wrenches[0] == Spatial::zeros()
            && gone.wrenches[1].x < 0.0
            && gone.diagnostics.crossing.is_empty()
    );
}

#[test]
fn creeping_flow_is_right_however_long_the_step() {
    let [long, short] = [(1, 0.4), (40, 0.01)].map(|(steps, time_step)| {
        let (setup, bodies) = falling(20, 3000.0, 10_000.0, time_step);
        let mut rig = Rig::new(setup, bodies);
        rig.steps(steps);
        rig.bodies[0].velocity().z
    });
    assert_near(long, short, 0.03);
}
