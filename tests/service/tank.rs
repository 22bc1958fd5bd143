//! Bodies and water together, on coarse grids.

use std::f64::consts::PI;

use serde_json::{Value, json};

use crate::scenes::{
    assert_refused, body, coarse, cube, cuboid, example, floor, last, meshed, middle, sphere, track,
};
use crate::support::{MB, Server, assert_close, values, with};

fn run(scene: Value) -> Value {
    Server::start().apply("/tank", scene).ok()
}

fn weight_of_water(radius: f64) -> f64 {
    1000.0 * 9.81 * 4.0 / 3.0 * PI * radius.powi(3)
}

fn released(density: f64, coupling: Value) -> Value {
    cube(
        json!({"bodies": [body("ball", sphere(0.2), 0.4, json!({"density": density}))], "coupling": coupling}),
    )
}

#[test]
fn abstract_eval_gives_the_types_that_apply_returns() {
    let server = Server::start();
    let extras = json!({"fields": ["velocity", "labels"], "frames": 3, "slice": {"axis": "x", "frames": 2}});
    let body = json!({"inputs": with(released(1500.0, Value::Null), extras)});
    let (types, outputs) =
        (server.post("/tank/abstract_eval", &body).ok(), server.post("/tank/apply", &body).ok());
    for path in
        ["/time", "/force", "/orientation", "/diagnostics/momentum", "/fields/velocity", "/slice/labels"]
    {
        let output = outputs.pointer(path).unwrap();
        assert_eq!(
            types.pointer(path).unwrap(),
            &json!({"shape": output["shape"], "dtype": output["dtype"]})
        );
    }
    assert_eq!(outputs["position"]["shape"], json!([10, 1, 3]));
    assert_eq!(outputs["fields"]["velocity"]["shape"], json!([3, 3, 16, 16, 16]));
    assert_eq!(values(&outputs["slice"]["time"]), [0.05, 0.1]);
    // The middle of the ball, in the last frame of the field and of the slice.
    assert_eq!(values(&outputs["fields"]["labels"])[((2 * 16 + 8) * 16 + 8) * 16 + 6], 0.0);
    assert_eq!(values(&outputs["slice"]["labels"])[(16 + 8) * 16 + 6], 0.0);
    server.post("/tank/jacobian", &body).expect(404);
}

#[test]
fn overlapping_links_of_the_waters_density_are_neutral() {
    let joint = json!({"kind": "hinge", "parent": "head", "axis": [0, 0, 1]});
    let links = [
        body("head", sphere(0.2), 0.5, json!({"density": 1000})),
        body("tail", sphere(0.2), 0.5, json!({"density": 1000, "position": [0.15, 0, 0.5], "joint": joint})),
    ];
    let heights = values(&run(cube(json!({"bodies": links})))["position"]);
    heights.iter().skip(2).step_by(3).for_each(|&height| assert_close(height, 0.5, 1e-6));
}

#[test]
fn a_slice_is_a_layer_of_its_field() {
    let ball =
        body("ball", sphere(0.2), 0.5, json!({"position": [0.05, 0.1, 0.1], "angular_velocity": [1, 2, 3]}));
    let post = json!({"kind": "sphere", "center": [0.1, 0.1, 0.7], "radius": 0.15});
    for (axis, name, quantity, layer) in
        [(0, "x", "pressure", 9), (1, "y", "vorticity", 9), (2, "z", "speed", 1)]
    {
        let slice = json!({"axis": name, "quantity": quantity, "position": 0.1});
        let outputs = run(cube(
            json!({"bodies": [ball], "obstacles": [post], "fields": [quantity, "labels"], "slice": slice}),
        ));
        let cut = |field: &str| {
            let whole = values(&outputs["fields"][field]);
            let part = &whole[if field == "vorticity" { axis * 4096 } else { 0 }..];
            let cells = (0..4096).filter(|cell| cell / [256, 16, 1][axis] % 16 == layer);
            cells.map(|cell| part[cell]).collect::<Vec<_>>()
        };
        assert!(cut(quantity).iter().any(|&value| value != 0.0) && cut("labels").contains(&0.0));
        assert_eq!(values(&outputs["slice"]["values"]), cut(quantity));
        assert_eq!(values(&outputs["slice"]["labels"]), cut("labels"));
    }
}

#[test]
fn a_fixed_sphere_feels_its_buoyancy_and_a_neutral_one_stays_put() {
    let outputs = run(example("buoyancy", json!({"duration": 0.05})));
    assert_close(last(&outputs, "force", 0).z, weight_of_water(0.2), 1e-4);
    assert!(last(&run(released(1000.0, Value::Null)), "velocity", 0).norm() < 1e-9);
}

#[test]
fn a_body_moves_alike_wherever_its_frame_is_and_what_is_hidden_only_weighs() {
    let centred = run(released(1500.0, Value::Null));
    let shape = json!({"kind": "sphere", "center": [0, 0.4, 0], "radius": 0.2});
    let turned =
        run(cube(json!({"bodies": [body("ball", shape, 0.0, json!({"orientation": [1, 1, 0, 0]}))]})));
    assert_close(last(&turned, "velocity", 0).z, last(&centred, "velocity", 0).z, 1e-3);

    let hidden = json!({"shapes": [], "hidden_shapes": [sphere(0.2)]});
    let outputs = run(cube(json!({"bodies": [body("ghost", sphere(0.2), 0.5, hidden)]})));
    assert_close(last(&outputs, "velocity", 0).z, -0.981, 1e-9);
}

#[test]
fn a_light_sphere_is_stable_in_one_implicit_pass_and_iteration_agrees() {
    let implicit = run(released(100.0, Value::Null));
    assert!(values(&implicit["diagnostics"]["passes"])[1..].iter().all(|&passes| passes == 1.0));
    // Unbounded, it would start at 1.5 g. The walls add about a tenth to the added mass.
    let speed = last(&implicit, "velocity", 0).z;
    assert!((1.1..1.5).contains(&(speed / 0.981)), "{speed}");
    for (coupling, most_passes) in [
        (json!({"method": "fixed", "relaxation": 0.12}), 100.0),
        (json!({"method": "aitken"}), 50.0),
        (json!({"method": "iqn_ils"}), 40.0),
    ] {
        let iterated = run(released(100.0, coupling.clone()));
        assert_close(last(&iterated, "velocity", 0).z, speed, 0.02);
        let passes: f64 = values(&iterated["diagnostics"]["passes"]).iter().sum();
        assert!(passes <= most_passes, "{coupling}: {passes}");
    }
}

#[test]
fn weak_coupling_serves_a_heavy_sphere_and_a_blow_up_is_an_error() {
    let [weak, implicit] =
        [json!({"method": "weak"}), Value::Null].map(|coupling| run(released(8000.0, coupling)));
    assert_close(last(&weak, "velocity", 0).z, last(&implicit, "velocity", 0).z, 0.02);

    let server = Server::start();
    let answer = server.apply("/tank", released(100.0, json!({"method": "weak"})));
    assert_refused(answer, "step_too_large", &["\"ball\"", "implicit"]);
    let answer =
        server.apply("/tank", released(100.0, json!({"method": "fixed", "relaxation": 0.01, "passes": 3})));
    assert_refused(answer, "not_converged", &["\"ball\"", "3 passes"]);
}

#[test]
fn spheres_come_to_rest_on_the_floor_and_under_the_lid() {
    for (name, height) in [("settling", 0.12), ("rising", 0.8)] {
        let outputs = run(coarse(example(name, json!({"duration": 3})), 0.05));
        assert_close(last(&outputs, "position", 0).z, height, 1e-3);
        assert_close(last(&outputs, "force", 0).z, weight_of_water(0.12), 0.05);
    }
}

#[test]
fn a_cork_leaves_the_floor_as_it_leaves_open_water() {
    let cork = body("cork", sphere(0.2), 0.2, json!({"density": 100}));
    let outputs = run(cube(json!({"bodies": [cork], "obstacles": [floor()]})));
    let speeds: Vec<_> = track(&outputs, "velocity", 0).iter().map(|velocity| velocity.z).collect();
    assert!(speeds[0] > 0.0 && speeds[0] < 1.5 * 0.0981 && speeds.is_sorted(), "{speeds:?}");
}

#[test]
fn foam_stays_under_a_lid_that_it_strikes() {
    let lid = json!({"kind": "halfspace", "point": [0, 0, 1], "normal": [0, 0, 1]});
    let foam = body("foam", sphere(0.12), 0.3, json!({"density": 10}));
    let scene = cube(json!({"bodies": [foam], "obstacles": [lid], "time_step": 1.0 / 60.0, "duration": 1.5}));
    assert_close(last(&run(coarse(scene, 1.0 / 24.0)), "position", 0).z, 0.88, 1e-3);
}

#[test]
fn an_implicit_step_settles_or_is_refused() {
    let lid = json!({"kind": "halfspace", "point": [0, 0, 1], "normal": [0, 0, 1]});
    let raft =
        body("raft", cuboid([0.15, 0.12, 0.06]), 0.6, json!({"density": 50, "orientation": [6, 1, 0.5, 0]}));
    let scene = cube(json!({"bodies": [raft], "obstacles": [lid], "time_step": 1.0 / 60.0, "duration": 1.5}));
    let outputs = run(scene.clone());
    assert!(values(&outputs["diagnostics"]["passes"]).iter().any(|&passes| passes > 4.0));
    assert_close(last(&outputs, "position", 0).z, 0.94, 1e-3);
    let hurried = with(scene, json!({"coupling": {"passes": 3}}));
    assert_refused(Server::start().apply("/tank", hurried), "not_converged", &["\"raft\"", "3 passes"]);
}

#[test]
fn a_ball_creeps_through_honey_in_long_steps_and_cannot_take_them_in_water() {
    let scene = |viscosity: f64, time_step: f64| {
        cube(json!({
            "fluid": {"density": 1000, "viscosity": viscosity}, "time_step": time_step, "duration": 2,
            "bodies": [body("ball", sphere(0.15), 0.6, json!({"density": 3000}))], "obstacles": [floor()],
        }))
    };
    // Stokes's law gives 0.098 m/s without walls, and these are close.
    let outputs = run(scene(1000.0, 0.5));
    assert!(
        (-0.098..-0.03).contains(&last(&outputs, "velocity", 0).z) && last(&outputs, "position", 0).z > 0.4
    );
    assert_refused(Server::start().apply("/tank", scene(0.1, 0.5)), "step_too_large", &["\"ball\""]);
}

#[test]
fn a_light_swimmer_on_undamped_springs_stays_calm_at_any_number_of_substeps() {
    let swimmer = json!({"position": [0, 0, 0.5], "links": 4, "density": 100, "kp": 10, "kd": 0});
    let [few, many] = [4, 32].map(|substeps| {
        let changes = json!({"swimmers": [swimmer], "gravity": [0, 0, 0], "time_step": 1.0 / 60.0, "duration": 1.5, "substeps": substeps});
        values(&run(coarse(cube(changes), 1.0 / 24.0))["diagnostics"]["kinetic_energy"]).iter().sum::<f64>()
    });
    assert_close(many, few, 0.05);
}

#[test]
fn a_body_that_falls_out_is_flagged_and_feels_nothing() {
    let stone = body("stone", sphere(0.15), 0.2, json!({"density": 8000}));
    let answer = Server::start().apply("/tank", cube(json!({"bodies": [stone], "duration": 0.5})));
    assert!(
        answer.header("plenum-warning").contains("\"stone\" crosses a sealed side"),
        "{:?}",
        answer.headers
    );
    assert_eq!(last(&answer.ok(), "force", 0).norm(), 0.0);
}

#[test]
fn a_piston_in_sealed_water_and_a_body_smaller_than_the_grid_are_refused() {
    let server = Server::start();
    let piston = body("piston", cuboid([0.5, 0.5, 0.1]), 0.5, json!({"density": 3000}));
    let scene = cube(json!({"bodies": [piston], "duration": 0.3}));
    assert_refused(server.apply("/tank", scene.clone()), "sealed_volume", &["piston"]);
    // Between open ends it drives the whole column: (3000 - 1000) 0.2 g over 3000 * 0.2 + 1000 * 0.8, and the
    // half cell beyond each end.
    let mut open = with(scene, json!({"fluid": {"density": 1000, "viscosity": 0}, "duration": 0.05}));
    open["tank"]["sides"] = json!({"z_min": "open", "z_max": "open"});
    assert_close(last(&run(open), "velocity", 0).z, -0.05 * 400.0 * 9.81 / 1462.5, 0.02);

    let grain = cube(json!({"bodies": [body("grain", sphere(0.03), 0.5, json!({}))]}));
    assert_refused(server.apply("/tank", grain.clone()), "unresolved_body", &["\"grain\"", "cell_size"]);
    server.apply("/tank", with(grain, json!({"dry": true}))).ok();
}

fn with_sides(sides: Value, changes: Value) -> Value {
    let mut scene = cube(changes);
    scene["tank"]["sides"] = sides;
    scene
}

#[test]
fn sides_drive_the_water_and_a_shut_in_inflow_is_refused() {
    let flow = |outputs: &Value| values(&outputs["diagnostics"]["momentum"])[27];
    let stream = json!({"x_min": {"kind": "inflow", "velocity": [0.3, 0, 0]}, "x_max": "open"});
    let outputs = run(with_sides(stream.clone(), json!({"surface": "voxel", "stage_times": true})));
    assert_close(flow(&outputs), 300.0, 0.07);
    assert!(values(&outputs["diagnostics"]["stage_seconds"]).iter().sum::<f64>() > 0.0);
    let belt = json!({"x_min": "periodic", "x_max": "periodic", "z_max": {"kind": "moving_wall", "velocity": [-1, 0, 0]}});
    assert!(flow(&run(with_sides(belt, json!({})))) < -0.1);

    let dam = json!({"kind": "box", "min_corner": [0, -1, -1], "max_corner": [0.2, 1, 2]});
    assert_refused(
        Server::start().apply("/tank", with_sides(stream, json!({"obstacles": [dam]}))),
        "no_outlet",
        &[],
    );
}

#[test]
fn the_water_meets_a_huge_mesh_as_it_meets_the_same_boxes() {
    let boxes = [[[-50.0, -50.0, -1.0], [50.0, 50.0, 0.1]], [[-0.1, -0.3, 0.1], [0.1, 0.3, 0.6]]];
    let shapes = boxes.map(|[min, max]| json!({"kind": "box", "min_corner": min, "max_corner": max}));
    let stream = json!({"x_min": {"kind": "inflow", "velocity": [0.3, 0, 0]}, "x_max": "open"});
    let [mesh, shapes] = [json!([meshed(&boxes)]), json!(shapes)].map(|obstacles| {
        values(&run(with_sides(stream.clone(), json!({"obstacles": obstacles})))["diagnostics"]["kinetic_energy"])[9]
    });
    assert_close(mesh, shapes, 0.01);
}

#[test]
fn a_mesh_is_charged_for_its_samples_and_refused_if_too_thin_for_its_size() {
    let server = Server::with(|setup| setup.pool.solve_memory = 64 * MB);
    let corner = |thickness: f64| {
        let plates = meshed(&[[[0.0; 3], [0.4, 0.4, thickness]], [[0.0; 3], [thickness, 0.4, 0.4]]]);
        server.apply("/tank", cube(json!({"bodies": [body("corner", plates, 0.3, json!({}))]})))
    };
    corner(0.1).ok();
    corner(0.005).expect(413);
    assert_refused(corner(0.0005), "mesh_too_large", &["\"corner\"", "thick"]);
}

#[test]
fn a_body_laps_a_periodic_tank_unless_it_could_touch_something() {
    let ball = body("ball", sphere(0.15), 0.5, json!({"position": [0.4, 0, 0.5], "velocity": [3, 0, 0]}));
    let scene = with_sides(
        json!({"x_min": "periodic", "x_max": "periodic"}),
        json!({"bodies": [ball], "gravity": [0, 0, 0]}),
    );
    let server = Server::start();
    let answer = server.apply("/tank", scene.clone());
    assert!(answer.header("plenum-warning").is_empty() && last(&answer.ok(), "position", 0).x > 0.5);
    let post = json!({"kind": "sphere", "center": [-0.2, 0, 0.5], "radius": 0.1});
    assert_refused(
        server.apply("/tank", with(scene, json!({"obstacles": [post]}))),
        "periodic_contact",
        &["\"ball\""],
    );
}

#[test]
fn the_water_loads_the_paddle_with_what_its_motor_gives() {
    let outputs = run(coarse(example("paddle", json!({"duration": 3})), 0.05));
    let mean = |values: Vec<f64>| values[120..].iter().sum::<f64>() / 60.0;
    let (speed, torque) = (values(&outputs["joint_speed"]), track(&outputs, "torque", 0));
    // Its inertia about the shaft, times its gain in speed over the last second.
    let gained = 16.0 * (0.64f64.powi(2) + 0.05f64.powi(2)) / 12.0 * (speed[179] - speed[119]);
    let speed = mean(speed);
    assert!((2.0..3.8).contains(&speed), "{speed}");
    assert_close(mean(torque.iter().map(|torque| -torque.z).collect()), 8.0 * (4.0 - speed) - gained, 0.01);
}

/// How far the middle of the five links from `first` has gone along x at a time.
fn travel(outputs: &Value, first: usize, time: f64) -> f64 {
    let path = middle(outputs, first..first + 5);
    path[(time * 60.0) as usize - 1].x - path[0].x
}

#[test]
fn reversing_the_gait_reverses_the_travel() {
    let [forward, backward] = ["swimmer", "swimmer_reversed"]
        .map(|name| travel(&run(example(name, json!({"duration": 3}))), 0, 3.0));
    assert!(forward > 0.2 && backward < -0.2, "{forward} {backward}");

    let mut marathon = example("marathon", json!({"duration": 9}));
    marathon["tank"] = json!({"origin": [-2.6, -0.4, 0.1], "size": [2.8, 0.8, 0.4], "cell_size": 0.05});
    marathon["swimmers"][0]["reverse_at"] = 2.5.into();
    let outputs = run(marathon);
    let [out, back] = [3.5, 9.0].map(|time| travel(&outputs, 0, time));
    assert!(out > 0.2 && back < out - 0.2, "{out} {back}");
}

#[test]
fn speed_rises_with_frequency_in_the_race() {
    let mut race = example("race", json!({"duration": 4}));
    race["tank"] = json!({"origin": [-2.5, -1.6, 0.1], "size": [2.6, 3.2, 0.4], "cell_size": 0.05});
    let outputs = run(race);
    let [slow, middling, fast] = [0, 5, 10].map(|first| travel(&outputs, first, 4.0));
    assert!(0.0 < slow && 1.2 * slow < middling && 1.2 * middling < fast, "{slow} {middling} {fast}");
}

#[test]
fn maccormack_keeps_more_of_the_wake_than_semi_lagrangian() {
    let [sharp, blurred] = ["maccormack", "semi_lagrangian"].map(|advection| {
        let mut wake = example("wake", json!({"duration": 7, "advection": advection}));
        wake["tank"] = json!({"origin": [-1.9, -0.25, 0.1], "size": [2, 0.5, 0.2], "cell_size": 0.02});
        let outputs = run(wake);
        let powers = values(&outputs["joint_effort"]).into_iter().zip(values(&outputs["joint_speed"]));
        let work = powers.map(|(effort, speed)| effort * speed / 60.0).sum::<f64>();
        let energy = values(&outputs["diagnostics"]["kinetic_energy"])[419];
        assert!(energy < work, "{advection} leaves {energy} J in the water from {work} J of work");
        energy
    });
    assert!(sharp > 1.7 * blurred, "{sharp} {blurred}");
}

#[test]
fn the_eel_and_the_robot_swim_head_first() {
    for (name, links, origin, size, cell_size) in [
        ("eel", 9, [-7.0, -0.6, 0.2], [2.8, 1.2, 0.4], 0.05),
        ("robot", 5, [-1.3, -0.25, 0.1], [1.2, 0.5, 0.2], 0.025),
    ] {
        let tank = json!({"origin": origin, "size": size, "cell_size": cell_size});
        let path = middle(&run(example(name, json!({"duration": 2.5, "tank": tank}))), 0..links);
        assert!(path[149].x - path[0].x > 0.1, "{name}: {}", path[149] - path[0]);
    }
}
