//! Each kind of shape, as the water sees it.

use std::f64::consts::PI;

use nalgebra::Isometry3;
use plenum::geometry::{self, Cylinder, Mesh, Part, Point, Shape, Solid};
use plenum::tank::water::{FLUID, STATIC, Setup, Side};

use super::assert_near;
use super::rig::{Body, GRAVITY, Rig, cube, solid, sphere};

const TILT: Point = Point::new(0.3, 0.5, 0.7);

pub fn box_mesh(half: Point) -> Mesh {
    let face = |side: usize| {
        let (axis, sign) = (side / 2, [-1.0, 1.0][side % 2]);
        let [a, b, c, d] = [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)].map(|(u, v)| {
            let corner =
                Point::ith(axis, sign) + Point::ith((axis + 1) % 3, u * sign) + Point::ith((axis + 2) % 3, v);
            corner.component_mul(&half)
        });
        [[a, b, c], [a, c, d]]
    };
    Mesh::new(&(0..6).flat_map(face).collect::<Vec<_>>()).unwrap()
}

/// Each with its volume.
pub fn every_kind() -> Vec<(Part, f64)> {
    let (origin, half) = (Point::zeros(), Point::new(0.25, 0.2, 0.15));
    let cuboid = Shape::cuboid(-half, half).unwrap();
    let tube = Cylinder { center: origin, axis: TILT, radius: 0.25, inner: 0.1, half_length: 0.2 };
    let shapes = [
        (cuboid.clone().placed(Isometry3::new(TILT / 20.0, TILT)), 0.06),
        (Shape::cylinder(tube).unwrap(), PI * 0.0525 * 0.4),
        (Shape::capsule(origin, TILT, 0.2, 0.1).unwrap(), PI * 0.04 * (0.2 + 0.8 / 3.0)),
        (Shape::cone(origin, TILT, 0.25, 0.25).unwrap(), PI * 0.0625 * 0.5 / 3.0),
        (Shape::ellipsoid(origin, half * 1.3).unwrap(), 4.0 / 3.0 * PI * (half * 1.3).product()),
        (Shape::And(vec![sphere(0.3), Shape::halfspace(origin, TILT).unwrap()]), 2.0 / 3.0 * PI * 0.027),
    ];
    let mesh = Part { body: geometry::Body::Mesh(box_mesh(half)), inverted: false };
    shapes.map(|(shape, volume)| (shape.into(), volume)).into_iter().chain([(mesh, 0.06)]).collect()
}

pub fn body_of(part: Part, cells: usize) -> Body {
    let mut body = Body::new(sphere(1.0), 0.0, TILT / 50.0);
    body.hull.solid = Solid::new(vec![part], 1.0 / cells as f64);
    body.motion.pose.rotation = Isometry3::rotation(Point::new(0.4, -0.2, 0.3)).rotation;
    body
}

#[test]
fn every_shape_displaces_its_volume() {
    for (part, volume) in every_kind() {
        let setup = Setup {
            gravity: GRAVITY,
            sides: [[Side::Periodic; 2]; 3],
            ..Setup::new(cube(40), 1000.0, 0.0, 1e-3)
        };
        // It drifts with the water, whose momentum then tells how much of it there is.
        let mut rig = Rig::new(setup, vec![body_of(part, 40).moving(Point::x(), Point::zeros())]);
        rig.water.stir(|_| Point::x()).unwrap();
        let pass = rig.step();
        assert_near(1.0 - pass.diagnostics.momentum.x / 1000.0, volume, 0.015);
        assert_near(pass.wrenches[0].z, 9810.0 * volume, 0.005);
        let filled = rig.water.fields().unwrap().labels.iter().filter(|&&label| label == 0).count();
        assert_near(filled as f64 / 64_000.0, volume, 0.03);
    }
}

#[test]
fn a_mesh_meets_the_water_as_its_shape_does_even_when_thin() {
    for half in [Point::new(0.2, 0.15, 0.1), Point::new(0.2, 0.15, 0.006)] {
        let mesh = Part { body: geometry::Body::Mesh(box_mesh(half)), inverted: false };
        let [mesh, shape] = [mesh, Shape::cuboid(-half, half).unwrap().into()].map(|part| {
            let body = body_of(part, 32).moving(Point::z(), Point::zeros());
            Rig::new(Setup::new(cube(32), 1000.0, 0.0, 1e-3), vec![body]).step().wrenches[0].z
        });
        assert_near(mesh, shape, 0.04);
    }
}

#[test]
fn a_container_bears_the_weight_and_the_inertia_of_its_water() {
    let half = Point::new(0.25, 0.2, 0.15);
    let jar = body_of(Part { body: geometry::Body::Mesh(box_mesh(half)), inverted: true }, 32);
    let setup = Setup { gravity: GRAVITY, ..Setup::new(cube(32), 1000.0, 0.0, 0.01) };
    let force = Rig::new(setup, vec![jar.moving(Point::x() * 0.01, Point::zeros())]).step().wrenches[0];
    assert_near(force.x, -60.0, 0.02);
    assert_near(force.z, -60.0 * 9.81, 0.005);
}

#[test]
fn buoyancy_acts_at_the_centroid_of_the_immersed_part() {
    let beam = Shape::cuboid(Point::new(-0.2, -0.05, -0.05), Point::new(0.2, 0.05, 0.05)).unwrap();
    let bank = solid(Shape::halfspace(Point::x() * -0.4, -Point::x()).unwrap());
    let bodies = [Point::x() * 0.5, Point::x() * -0.4].map(|at| Body::new(beam.clone(), 0.004, at));
    let mut rig = Rig::new(
        Setup { gravity: GRAVITY, statics: bank, ..Setup::new(cube(20), 1000.0, 0.0, 0.01) },
        bodies.into(),
    );
    for (wrench, arm) in rig.step().wrenches.into_iter().zip([-0.1, 0.1]) {
        assert_near(wrench.z, 19.62, 0.03);
        assert_near(wrench[4], -19.62 * arm, 0.03);
    }
    let (labels, grid) = (rig.water.fields().unwrap().labels, cube(20));
    assert_eq!(
        [[0, 0, 0], [4, 10, 10], [10, 10, 10], [18, 10, 10]].map(|cell| labels[grid.index(cell)]),
        [STATIC, 1, FLUID, 0]
    );
}

#[test]
fn bodies_that_overlap_displace_their_common_volume_once() {
    let lifts = |bodies: Vec<Body>| {
        let setup = Setup { gravity: GRAVITY, ..Setup::new(cube(16), 1000.0, 0.0, 0.01) };
        Rig::new(setup, bodies).step().wrenches.iter().map(|wrench| wrench / 9810.0).collect::<Vec<_>>()
    };
    // Each ball gives up half of a lens, whose centroid is midway between them.
    let (radius, apart) = (0.2, 0.15);
    let (ball, lens) = (4.0 / 3.0 * PI * 0.008, PI / 12.0 * (4.0 * radius + apart) * 0.25 * 0.25);
    let along = TILT.normalize() * apart;
    let pair = lifts(vec![Body::ball(radius, Point::zeros()), Body::ball(radius, along)]);
    for (lift, towards_other) in pair.iter().zip([along.x, -along.x]) {
        assert_near(lift.z, ball - lens / 2.0, 0.002);
        assert_near(lift[4], lens / 2.0 * towards_other / 2.0, 0.005);
    }
    lifts(vec![Body::ball(radius, Point::zeros()); 3])
        .iter()
        .for_each(|lift| assert_near(lift.z, ball / 3.0, 0.01));

    // Boxes that only touch lose nothing, and an overlap outside the tank counts for nothing.
    let block = |x: f64| {
        Body::new(Shape::cuboid(Point::repeat(-0.1), Point::repeat(0.1)).unwrap(), 0.008, Point::x() * x)
    };
    lifts(vec![block(0.0), block(0.2)]).iter().for_each(|lift| assert_near(lift.z, 0.008, 1e-9));
    assert_near(lifts(vec![block(0.45), block(0.55)]).iter().map(|lift| lift.z).sum(), 0.006, 0.002);
}
