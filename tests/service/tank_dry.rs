//! The rigid engine, through scenes with no water.

use std::f64::consts::TAU;

use base64::prelude::{BASE64_STANDARD, Engine};
use plenum::geometry::Point;
use serde_json::{Value, json};

use crate::scenes::{
    assert_refused, body, cube, cuboid, example, floor, last, meshed, middle, sphere, track,
};
use crate::support::{Server, assert_close, values, with};

const G: f64 = 9.81;

fn dry(changes: Value) -> Value {
    Server::start().apply("/tank", with(cube(json!({"dry": true, "duration": 1})), changes)).ok()
}

#[test]
fn a_thrown_ball_follows_its_parabola_exactly() {
    let outputs = dry(json!({"bodies": [body("ball", sphere(0.1), 0.8, json!({"velocity": [1, 0, 2]}))]}));
    assert!((last(&outputs, "position", 0) - Point::new(1.0, 0.0, 2.8 - G / 2.0)).norm() < 1e-12);
    assert_eq!(last(&outputs, "force", 0), Point::zeros());
    assert_eq!(outputs["diagnostics"], Value::Null);
}

#[test]
fn a_dry_swimmer_wriggles_and_does_not_drift() {
    let outputs = Server::start().apply("/tank", example("swimmer_dry", json!({}))).ok();
    let drift = middle(&outputs, 0..5)
        .iter()
        .map(|at| (at - Point::new(-0.45, 0.0, 0.291666666667)).norm())
        .fold(0.0, f64::max);
    assert!(drift < 1e-9, "{drift}");
    assert!(values(&outputs["joint_position"]).iter().any(|&angle| angle > 0.4));
}

#[test]
fn a_pendulum_keeps_its_period_on_a_hinge_and_on_a_ball() {
    let (radius, length, speed) = (0.1, 0.5, 0.02);
    let rate = (G * length / (length * length + 0.4 * radius * radius)).sqrt();
    for kind in ["hinge", "ball"] {
        let joint = json!({"kind": kind, "anchor": [0, 0, length], "axis": [0, 1, 0]});
        let bob =
            body("bob", sphere(radius), 0.0, json!({"joint": joint, "angular_velocity": [0, speed, 0]}));
        let outputs = dry(json!({"bodies": [bob], "duration": 5}));
        for (at, time) in track(&outputs, "position", 0).iter().zip(values(&outputs["time"])) {
            let miss = at.x / (length * speed / rate) + (rate * time).sin();
            assert!(miss.abs() < 2e-4, "{kind} at {time}: {miss} of the amplitude");
        }
    }
}

#[test]
fn a_tumbling_chain_converges_at_second_order() {
    let link = |name, x: f64, joint: Value, spin: [f64; 3]| {
        body(
            name,
            cuboid([0.1, 0.05, 0.02]),
            0.0,
            json!({"position": [x, 0, 0], "joint": joint, "angular_velocity": spin}),
        )
    };
    let bodies = [
        link("a", 0.0, json!({"kind": "free"}), [1.0, 2.0, 3.0]),
        link("b", 0.3, json!({"kind": "ball", "parent": "a", "anchor": [-0.15, 0, 0]}), [2.0, -1.0, 0.0]),
        link("c", 0.6, json!({"kind": "slide", "parent": "b", "axis": [1, 1, 0]}), [0.0; 3]),
    ];
    let [coarse, middle, fine] = [1, 2, 4].map(|substeps| {
        last(&dry(json!({"bodies": bodies, "substeps": substeps, "contacts": false})), "position", 2)
    });
    let order = ((coarse - middle).norm() / (middle - fine).norm()).log2();
    assert!(order > 1.9, "{order}");
}

#[test]
fn servos_reach_their_aims_within_their_limits() {
    let outputs = Server::start().apply("/tank", example("paddle", json!({"dry": true, "duration": 3}))).ok();
    assert_close(*values(&outputs["joint_speed"]).last().unwrap(), 4.0, 1e-6);

    let lift = |servo: Value| {
        let joint = json!({"kind": "slide", "servo": servo});
        dry(
            json!({"bodies": [body("lift", sphere(0.1), 0.0, json!({"density": null, "mass": 2, "joint": joint}))]}),
        )
    };
    let stiff = lift(json!({"kp": 1e9, "position": 0.25}));
    assert_close(last(&stiff, "position", 0).z, 0.25, 1e-6);
    assert_close(*values(&stiff["joint_effort"]).last().unwrap(), 2.0 * G, 1e-6);
    let limited = lift(json!({"kp": 1e9, "position": 100, "limit": 30}));
    assert_close(last(&limited, "position", 0).z, (15.0 - G) / 2.0, 1e-9);
}

#[test]
fn a_reversing_gait_falls_silent_and_turns_its_wave_round() {
    let swimmer = json!({"position": [0, 0, 0], "kp": 1e7, "kd": 0, "reverse_at": 2});
    let outputs = dry(json!({"swimmers": [swimmer], "duration": 5, "substeps": 10, "gravity": [0, 0, 0]}));
    let angles = values(&outputs["joint_position"]);
    for (time, envelope, sign) in
        [(0.5, 0.5, 1.0), (1.7, 1.0, 1.0), (2.6, 0.4, 1.0), (3.3, 0.3, -1.0), (4.4, 1.0, -1.0)]
    {
        for joint in 1..5 {
            let aim = envelope * 0.5 * (TAU * 1.2 * time - sign * joint as f64).sin();
            let angle = angles[((time * 100.0f64).round() as usize - 1) * 5 + joint];
            assert!((angle - aim).abs() < 1e-3, "joint {joint} at {time}: {angle} is not {aim}");
        }
    }
}

#[test]
fn every_shape_comes_to_rest_on_a_floor() {
    let rod = |kind, axis: [f64; 3]| json!({"kind": kind, "center": [0, 0, 0], "axis": axis, "radius": 0.1, "half_length": 0.15});
    let slab = json!({"kind": "box", "min_corner": [-2, -2, -1], "max_corner": [2, 2, 0]});
    let stl = BASE64_STANDARD.encode(include_bytes!("../../examples/heat_sink.stl"));
    for (shape, height) in [
        (sphere(0.1), 0.1),
        (cuboid([0.2, 0.1, 0.05]), 0.05),
        (rod("capsule", [1.0, 0.0, 0.0]), 0.1),
        (rod("cylinder", [1.0, 1.0, 0.0]), 0.1),
        (rod("cylinder", [0.0, 0.0, 1.0]), 0.15),
        (rod("cone", [0.0, 0.0, 1.0]), 0.15),
        (json!({"kind": "ellipsoid", "center": [0, 0, 0], "radii": [0.2, 0.15, 0.1]}), 0.1),
        (json!({"kind": "mesh", "base64": stl, "unit": "cm"}), 0.0),
    ] {
        for ground in [floor(), slab.clone()] {
            let outputs =
                dry(json!({"bodies": [body("it", shape.clone(), 0.4, json!({}))], "obstacles": [ground]}));
            let (end, velocity) = (last(&outputs, "position", 0), last(&outputs, "velocity", 0));
            assert!(
                (end.z - height).abs() < 2e-4 && velocity.norm() < 2e-3,
                "{}: {end} {velocity}",
                shape["kind"]
            );
        }
    }
}

#[test]
fn small_bodies_meet_the_small_features_of_a_huge_mesh() {
    let ground = meshed(&[[[-50.0, -50.0, -1.0], [50.0, 50.0, 0.0]], [[-0.2, -0.2, 0.0], [0.2, 0.2, 0.1]]]);
    let bodies = [
        body("on the step", cuboid([0.05; 3]), 0.4, json!({})),
        body("towards it", sphere(0.05), 0.0, json!({"position": [-0.6, 0, 0.05], "velocity": [1, 0, 0]})),
    ];
    let outputs = dry(json!({"bodies": bodies, "obstacles": [ground], "friction": 0}));
    assert_close(last(&outputs, "position", 0).z, 0.15, 1e-6);
    assert_close(last(&outputs, "position", 1).x, -0.25, 1e-6);
}

#[test]
fn friction_rolls_a_ball_and_stops_a_box() {
    let slab = json!({"kind": "box", "min_corner": [-1, -1, -1], "max_corner": [3, 1, 0]});
    let wheel = json!({"kind": "cylinder", "center": [0, 0, 0], "axis": [0, 1, 0], "radius": 0.1, "half_length": 0.2});
    let thrown = |shape| {
        dry(json!({"bodies": [body("it", shape, 0.1, json!({"velocity": [2, 0, 0]}))], "obstacles": [slab]}))
    };
    assert_close(last(&thrown(sphere(0.1)), "velocity", 0).x, 2.0 * 5.0 / 7.0, 2e-3);
    assert_close(last(&thrown(wheel), "velocity", 0).x, 2.0 * 2.0 / 3.0, 2e-3);
    assert_close(last(&thrown(cuboid([0.3, 0.2, 0.1])), "position", 0).x, 4.0 / G, 2e-3);
}

#[test]
fn bodies_stack_collide_and_stay_in_containers() {
    let boxes = [0.1, 0.35, 0.6].map(|z| body(&z.to_string(), cuboid([0.1; 3]), z, json!({})));
    let stack = dry(json!({"bodies": boxes, "obstacles": [floor()], "duration": 2}));
    assert!((last(&stack, "position", 2) - Point::new(0.0, 0.0, 0.5)).norm() < 1e-3);

    let balls = [
        body("fast", sphere(0.1), 0.0, json!({"velocity": [0, 0, 100]})),
        body("still", sphere(0.1), 1.0, json!({})),
    ];
    let hit = dry(json!({"bodies": balls, "gravity": [0, 0, 0], "duration": 0.1}));
    (0..2).for_each(|ball| assert_close(last(&hit, "velocity", ball).z, 50.0, 1e-6));

    let shell = json!({"kind": "not", "operand": sphere(0.5)});
    let bowl = dry(
        json!({"bodies": [body("ball", sphere(0.1), 0.0, json!({"velocity": [1, 0, 0]}))], "obstacles": [shell]}),
    );
    let farthest = track(&bowl, "position", 0).iter().map(Point::norm).fold(0.0, f64::max);
    assert_close(farthest, 0.4, 1e-3);
}

#[test]
fn a_light_box_holds_up_one_a_thousand_times_heavier() {
    let stack = [("light", 0.1, 10.0), ("heavy", 0.3, 1e4)];
    let stack = stack.map(|(name, z, density)| body(name, cuboid([0.1; 3]), z, json!({"density": density})));
    let outputs = dry(json!({"bodies": stack, "obstacles": [floor()], "duration": 0.3}));
    assert_close(last(&outputs, "position", 1).z, 0.3, 1e-4);
}

#[test]
fn servos_keep_their_limits_against_friction() {
    let swimmer = json!({"position": [0, 0, 0.1], "links": 4, "density": 1100, "limit": 0.3});
    let outputs = dry(json!({"swimmers": [swimmer], "obstacles": [floor()], "substeps": 1, "duration": 3}));
    let largest = values(&outputs["joint_effort"]).into_iter().map(f64::abs).fold(0.0, f64::max);
    assert_close(largest, 0.3, 1e-9);
}

#[test]
fn a_gait_drives_named_joints() {
    let joint = json!({"kind": "hinge", "servo": {"kp": 1e7}});
    let gaits = json!([{"joints": ["Fin"], "amplitude": 0.2, "frequency": 1, "phase_lag": 0.5}]);
    let outputs =
        dry(json!({"bodies": [body("fin", sphere(0.1), 0.5, json!({"joint": joint}))], "gaits": gaits}));
    assert_close(values(&outputs["joint_position"])[99], -0.2 * 0.5f64.sin(), 0.01);
}

#[test]
fn contacts_that_cannot_be_solved_are_refused() {
    let server = Server::start();
    let stack = [("light", 0.1, 1.0), ("heavy", 0.3, 1e5)];
    let stack = stack.map(|(name, z, density)| body(name, cuboid([0.1; 3]), z, json!({"density": density})));
    let scene = cube(json!({"dry": true, "duration": 1, "bodies": stack, "obstacles": [floor()]}));
    assert_refused(server.apply("/tank", scene), "contact_failed", &["heavier"]);

    let crowd: Vec<_> =
        (0..100).map(|n| body(&n.to_string(), cuboid([0.01; 3]), 0.03 * f64::from(n), json!({}))).collect();
    let scene = cube(json!({"dry": true, "time_step": 1, "duration": 1, "substeps": 1, "bodies": crowd}));
    assert_refused(server.apply("/tank", scene), "too_many_contacts", &["substeps"]);
}

#[test]
fn bad_scenes_are_refused_with_the_body_and_the_cause() {
    let server = Server::start();
    let ball = |name, height, changes| body(name, sphere(0.1), height, changes);
    let hinged =
        |name, height, parent| ball(name, height, json!({"joint": {"kind": "hinge", "parent": parent}}));
    let alone = |changes| json!({"bodies": [ball("a", 0.5, changes)]});
    for (changes, kind, words) in [
        (
            json!({"bodies": [hinged("c", 0.8, "a"), hinged("a", 0.2, "b"), hinged("b", 0.5, "a")]}),
            "joint_loop",
            &["\"a\"", "\"b\""][..],
        ),
        (json!({"bodies": [hinged("a", 0.2, "a")]}), "joint_loop", &["\"a\" to \"a\""]),
        (
            json!({"bodies": [ball("head", 0.2, json!({})), hinged("b", 0.5, "haed")]}),
            "unknown_body",
            &["did you mean `head`"],
        ),
        (alone(json!({"density": 0})), "zero_mass", &["\"a\"", "no mass"]),
        (alone(json!({"shapes": [floor()]})), "zero_mass", &["\"a\""]),
        (alone(json!({"density": -1})), "invalid_mass", &["\"a\"", "negative"]),
        (alone(json!({"fixed": true, "velocity": [1, 0, 0]})), "invalid_joint", &["\"a\"", "velocity"]),
        (alone(json!({"orientation": [0, 0, 0, 0]})), "invalid_orientation", &["bodies[0]"]),
        (alone(json!({"velocity": [0, 0, 500]})), "step_too_large", &["\"a\"", "time_step"]),
        (
            json!({"bodies": [ball("a", 0.5, json!({})), ball("b", 0.65, json!({}))]}),
            "bodies_overlap",
            &["\"a\"", "\"b\"", "0.05 m"],
        ),
        (
            json!({"bodies": (["a", "b"].map(|name| body(name, cuboid([0.1; 3]), 0.5, json!({}))))}),
            "bodies_overlap",
            &["\"b\""],
        ),
        (
            json!({"bodies": [ball("a", 0.05, json!({}))], "obstacles": [floor()]}),
            "bodies_overlap",
            &["\"a\"", "obstacle"],
        ),
        (
            json!({"bodies": [ball("a", 0.2, json!({})), ball("a", 0.5, json!({}))]}),
            "duplicate_name",
            &["\"a\""],
        ),
        (
            with(alone(json!({})), json!({"time_step": 1, "duration": 5})),
            "step_too_large",
            &["\"a\"", "time_step"],
        ),
        (
            json!({"swimmers": [{"position": [0, 0, 0.5], "frequency": 40}]}),
            "step_too_large",
            &["\"swimmer0.1\"", "cycle"],
        ),
        (json!({"time_step": 1}), "step_too_large", &["duration"]),
    ] {
        assert_refused(server.apply("/tank", cube(changes)), kind, words);
    }
    for changes in [json!({"tank": {"size": [1, 1, 1], "cell_size": 1e-9}}), json!({"time_step": 1e-8})] {
        server.apply("/tank", cube(changes)).expect(413);
    }
}
