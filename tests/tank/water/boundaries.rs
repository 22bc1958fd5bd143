//! Sides, regions and the pressure solve.

use plenum::geometry::{Grid, Point, Shape};
use plenum::tank::water::{Setup, Side};

use super::rig::{Body, Rig, cube, solid};
use super::{assert_near, refusal};

#[test]
fn one_projection_clears_a_random_field_in_few_iterations_on_any_grid() {
    let (sealed, open) = ([Side::NO_SLIP; 2], [Side::Slip, Side::Open]);
    let shapes = [[16; 3], [64; 3], [77, 19, 14], [3, 129, 5], [1, 9, 33]];
    for (shape, sides) in
        shapes.into_iter().flat_map(|shape| [sealed, open, [Side::Periodic; 2]].map(|sides| (shape, sides)))
    {
        let mut setup =
            Setup { sides: [sides; 3], ..Setup::new(Grid { shape, ..cube(16) }, 1000.0, 0.0, 1e-4) };
        setup.options.tolerance = 1e-6;
        let (mut rig, random) =
            (Rig::new(setup, Vec::new()), std::cell::RefCell::new(fastrand::Rng::with_seed(1)));
        rig.water.stir(|_| Point::from_fn(|_, _| random.borrow_mut().f64() - 0.5)).unwrap();
        let found = rig.step().diagnostics;
        assert!(
            found.divergence_after.rms < 1.5e-6 * found.divergence_before.rms,
            "{shape:?} {sides:?} {found:?}"
        );
        assert!(found.pressure_iterations <= 12, "{shape:?} {sides:?} {found:?}");
    }
}

#[test]
fn pressure_iterations_do_not_grow_with_the_grid() {
    for cells in [24, 48, 96] {
        let (setup, bodies) = super::cases::falling(cells, 1500.0, 0.1, 1.0 / cells as f64);
        assert!(Rig::new(setup, bodies).steps(4).diagnostics.pressure_iterations <= 5);
    }
}

#[test]
fn a_driven_channel_with_a_sliding_wall_has_its_exact_profile() {
    let sides =
        [[Side::Periodic; 2], [Side::Slip; 2], [Side::NO_SLIP, Side::Wall { velocity: Point::x() * 0.5 }]];
    let grid = Grid { shape: [4, 2, 32], ..cube(32) };
    let mut rig = Rig::new(
        Setup { sides, acceleration: Point::x() * 8.0, ..Setup::new(grid, 2.0, 2.0, 0.02) },
        Vec::new(),
    );
    rig.steps(60);
    for (index, velocity) in rig.water.fields().unwrap().velocity.into_iter().enumerate() {
        let height = grid.centre(grid.cell(index)).z + 0.5;
        assert!(
            (f64::from(velocity[0]) - 4.0 * height * (1.0 - height) - 0.5 * height).abs() < 1.5e-3,
            "{velocity:?}"
        );
    }
}

#[test]
fn an_inflow_develops_between_plates_and_leaves_by_an_open_side() {
    for (inlet, speed) in [(0, 1.0), (1, -1.0)] {
        let mut sides = [[Side::Periodic; 2], [Side::Open; 2], [Side::Slip; 2]];
        sides[1][inlet] = Side::Inflow { velocity: Point::y() * speed };
        // The plates are cut 0.71 apart, so the inflow is partly covered.
        let gap = Shape::cuboid(Point::new(-9.0, -9.0, -0.33), Point::new(9.0, 9.0, 0.38)).unwrap();
        let (grid, statics) = (Grid { shape: [1, 72, 24], ..cube(24) }, solid(Shape::Not(Box::new(gap))));
        let mut rig = Rig::new(Setup { sides, statics, ..Setup::new(grid, 1.0, 0.2, 0.02) }, Vec::new());
        assert!(rig.steps(80).diagnostics.volume_mismatch.is_empty());
        let fields = rig.water.fields().unwrap();
        let [middle, next] = [36, 37].map(|y| grid.index([0, y, 12]));
        assert_near(fields.velocity[middle][1].into(), 1.5 * speed, 0.01);
        let gradient = f64::from(fields.pressure[middle] - fields.pressure[next]) * 24.0;
        assert_near(gradient, 12.0 * 0.2 * speed / 0.71_f64.powi(2), 0.01);
    }
}

#[test]
fn each_region_has_its_own_mismatch_and_the_other_stays_still() {
    let statics = solid(Shape::cuboid(Point::new(-0.1, -9.0, -9.0), Point::new(-0.09, 9.0, 9.0)).unwrap());
    let rod = Shape::cuboid(Point::new(-0.1, -0.1, -0.3), Point::new(0.1, 0.1, 0.3)).unwrap();
    let plunger = Body::new(rod, 0.024, Point::new(0.21, 0.01, 0.5)).moving(-Point::z(), Point::zeros());
    let mut rig = Rig::new(Setup { statics, ..Setup::new(cube(24), 1000.0, 0.1, 0.01) }, vec![plunger]);
    let mismatch = rig.steps(4).diagnostics.volume_mismatch;
    assert!(mismatch.len() == 2 && mismatch[0].abs() < 1e-9, "{mismatch:?}");
    assert_near(mismatch[1], -0.04, 0.03);
    let fields = rig.water.fields().unwrap();
    let beyond = fields.speed()[..9 * 24 * 24].iter().copied().fold(0.0, f32::max);
    assert!(beyond < 1e-4, "{beyond}");
}

#[test]
fn a_gate_that_slides_off_the_only_outlet_unseals_the_water() {
    let mut setup = Setup::new(cube(16), 1000.0, 0.1, 0.05);
    setup.sides[0] = [Side::Inflow { velocity: Point::x() * 0.1 }, Side::Open];
    let slab = Shape::cuboid(Point::new(-0.1, -0.6, -0.6), Point::new(0.1, 0.6, 0.6)).unwrap();
    let mut rig = Rig::new(setup, vec![Body::new(slab, 0.288, Point::x() * 0.5)]);
    assert_near(rig.steps(3).diagnostics.volume_mismatch[0], -0.1, 1e-3);
    rig.bodies[0].motion.twist.y = 1.0;
    assert!(rig.steps(8).diagnostics.volume_mismatch.is_empty());
}

#[test]
fn a_body_feels_the_same_across_a_periodic_side() {
    let force = |x: f64| {
        let ball = Body::ball(0.15, Point::new(x, 0.02, 0.01)).moving(Point::new(1.0, 0.2, 0.0), Point::z());
        let setup = Setup { sides: [[Side::Periodic; 2]; 3], ..Setup::new(cube(32), 1000.0, 5.0, 0.01) };
        Rig::new(setup, vec![ball]).steps(8).wrenches[0]
    };
    let (inside, across) = (force(-0.03), force(2.47));
    assert!((inside - across).norm() < 2e-3 * inside.norm(), "{inside} {across}");
}

#[test]
fn impossible_tanks_are_refused() {
    let refused = |change: fn(&mut Setup)| {
        let mut setup = Setup::new(cube(8), 1000.0, 0.1, 0.01);
        change(&mut setup);
        refusal(setup.check())
    };
    assert_eq!(refused(|_| ()), "none");
    assert_eq!(refused(|setup| setup.sides[1][0] = Side::Periodic), "unpaired_side");
    assert_eq!(refused(|setup| setup.sides[0][0] = Side::Inflow { velocity: Point::x() }), "no_outlet");
    assert_eq!(refused(|setup| setup.viscosity = -1.0), "greater_than");
    assert_eq!(refused(|setup| setup.time_step = f64::NAN), "greater_than");
    assert_eq!(refused(|setup| setup.grid.shape = [1000; 3]), "too_large");
}
