//! The simulation resource.

use std::time::Duration;

use plenum::workers::Backend;
use serde_json::{Value, json};

use crate::scenes::{assert_refused, body, cube, last, sphere};
use crate::support::{Answer, MB, Server, assert_close, eventually, number, values, with};

fn inputs(changes: Value) -> Value {
    let mut inputs = cube(with(json!({"bodies": [{"name": "ball", "shapes": [sphere(0.2)]}]}), changes));
    inputs.as_object_mut().unwrap().remove("duration");
    json!({"inputs": inputs})
}

struct Simulation<'a> {
    server: &'a Server,
    path: String,
}

impl<'a> Simulation<'a> {
    fn new(server: &'a Server, changes: Value) -> Self {
        let created = server.post("/tank/simulations", &inputs(changes));
        assert_eq!(created.expect(201)["cells"], json!([16, 16, 16]));
        Self { server, path: format!("/tank/{}", created.header("location")) }
    }

    fn post(&self, route: &str, body: Value) -> Answer {
        self.server.post(&format!("{}/{route}", self.path), &body)
    }

    fn step(&self, step: usize, speed: f64, changes: Value) -> Answer {
        self.post(
            &format!("steps/{step}"),
            with(json!({"position": [[0, 0, 0.5]], "velocity": [[0, 0, speed]]}), changes),
        )
    }

    fn get(&self, route: &str) -> Answer {
        self.server.get(&format!("{}{route}", self.path))
    }

    fn delete(&self) -> u16 {
        self.server.send("DELETE", &self.path, &[], "").status
    }
}

#[test]
fn passes_add_no_time_and_repeats_change_nothing() {
    let server = Server::start();
    let [plain, pestered] = [(); 2].map(|()| Simulation::new(&server, json!({})));
    let mut first = Value::Null;
    for step in 0..3 {
        let speed = 0.1 * (step + 1) as f64;
        let wanted = plain.step(step, speed, json!({"commit": true})).ok();
        assert_eq!(plain.step(step, speed, json!({"commit": true})).ok(), wanted);

        assert_ne!(pestered.step(step, -1.0, json!({})).ok()["force"], wanted["force"]);
        let again = pestered.step(step, speed, json!({})).ok();
        assert_eq!(pestered.step(step, speed, json!({})).ok(), again);
        assert_eq!((&again["force"], &again["diagnostics"]), (&wanted["force"], &wanted["diagnostics"]));
        assert_eq!(pestered.get("").ok()["passes"], 2);
        for _ in 0..2 {
            assert_eq!(pestered.post(&format!("steps/{step}/commit"), json!({})).ok()["step"], step + 1);
        }
        first = if step == 0 { wanted } else { first };
    }
    let velocity = plain.get("/fields/velocity").ok();
    assert_eq!(velocity["velocity"]["shape"], json!([3, 16, 16, 16]));
    assert_eq!(velocity, pestered.get("/fields/Velocity").ok());
    assert!(values(&velocity["velocity"]).iter().any(|&speed| speed > 0.2));

    assert_eq!(plain.post("reset", json!({})).ok()["step"], 0);
    assert!(values(&plain.get("/fields/speed").ok()["speed"]).iter().all(|&speed| speed == 0.0));
    assert_eq!(plain.step(0, 0.1, json!({})).ok(), first);
}

#[test]
fn a_pose_that_is_posted_again_counts_unless_it_has_hardly_moved() {
    let server = Server::start();
    let simulation = Simulation::new(&server, json!({}));
    let force =
        |height: f64| values(&simulation.step(0, 0.1, json!({"position": [[0, 0, height]]})).ok()["force"]);
    assert_eq!(force(5.0), [0.0; 3]);
    assert!(force(0.5)[2] > 100.0 && force(0.51) == force(0.5) && force(0.6) != force(0.5));
}

#[test]
fn requests_out_of_order_or_out_of_shape_are_refused_and_harm_nothing() {
    let server = Server::start();
    let simulation = Simulation::new(&server, json!({}));
    let conflict =
        |answer: Answer, words| assert!(answer.expect(409)["detail"].as_str().unwrap().contains(words));
    conflict(simulation.post("steps/0/commit", json!({})), "has not been posted");
    conflict(simulation.step(1, 0.1, json!({})), "commit step 0 first");
    simulation.step(0, 0.1, json!({"commit": true})).ok();
    conflict(simulation.step(0, 0.2, json!({})), "the next is step 1");
    conflict(simulation.post("steps/1/commit", json!({})), "has not been posted");

    let wanted = simulation.step(1, 0.1, json!({})).ok();
    let indefinite: Vec<Vec<_>> = (0..6).map(|i| (0..6).map(|j| -f64::from(i == j)).collect()).collect();
    for (changes, kind, word) in [
        (json!({"position": [[0, 0, 0.5], [0, 0, 0.1]]}), "array_shape_mismatch", "[1, 3]"),
        (json!({"velocity": [[0, 0, "NaN"]]}), "finite_number", "NaN"),
        (json!({"velocity": [[0, 0, 1e4]]}), "step_too_large", "\"ball\""),
        (json!({"orientation": [[0, 0, 0, 0]]}), "invalid_orientation", "zero"),
        (json!({"mobility": indefinite}), "invalid_mobility", "semi-definite"),
    ] {
        assert_refused(simulation.step(1, 0.1, changes), kind, &[word]);
    }
    conflict(simulation.post("steps/1/commit", json!({})), "failed");
    assert_eq!(simulation.step(1, 0.1, json!({})).ok()["force"], wanted["force"]);
    assert_eq!(simulation.post("steps/first", json!({})).faults(), ["int_parsing@path.step"]);
    assert_refused(simulation.get("/fields/presure"), "literal_error", &["did you mean `pressure`"]);
}

#[test]
fn a_mobility_gives_in_one_pass_what_iteration_reaches() {
    let (server, mass, dt) = (Server::start(), 3.0, 0.01);
    let motion = |simulation: &Simulation, force: f64, changes| {
        simulation
            .step(0, dt * (force / mass - 9.81), with(json!({"applied_force": [[0, 0, force]]}), changes))
            .ok()
    };
    let mobility: Vec<Vec<_>> =
        (0..6).map(|i| (0..6).map(|j| f64::from(i == j && i < 3) / mass).collect()).collect();
    // One pass diffuses before it projects, which on an impulsive start differs from iterating by 2 %.
    let inviscid = json!({"fluid": {"density": 1000, "viscosity": 0}});
    let direct = motion(&Simulation::new(&server, inviscid.clone()), 0.0, json!({"mobility": mobility}));
    for method in ["aitken", "iqn_ils"] {
        let (simulation, mut force) =
            (Simulation::new(&server, with(inviscid.clone(), json!({"coupling": {"method": method}}))), 0.0);
        let residuals = (0..4).map(|_| {
            let reply = motion(&simulation, force, json!({}));
            force = values(&reply["next_force"])[2];
            number(&reply["residual"])
        });
        assert!(residuals.last().unwrap() < 1e-3, "{method}");
        assert_close(force, values(&direct["force"])[2], 1e-3);
    }
}

#[test]
fn one_that_is_gone_says_why_and_frees_its_memory() {
    let server = Server::with(|setup| setup.http.request_memory = 16 * MB);
    let first = Simulation::new(&server, json!({}));
    assert!(server.metric("request_bytes") > 4096.0 * 40.0);
    let mut replies = (0..64).map(|_| server.post("/tank/simulations", &inputs(json!({}))));
    assert!(
        replies.find(|reply| reply.status != 201).unwrap().expect(503)["detail"]
            .to_string()
            .contains("no room")
    );
    server.apply("/toy", json!({"solid": {"chi": [1]}})).ok();
    assert_eq!([first.delete(), first.delete()], [204; 2]);
    assert!(first.step(0, 0.0, json!({})).expect(410)["detail"].to_string().contains("deleted"));
    Simulation::new(&server, json!({}));

    let huge = inputs(json!({"tank": {"size": [1, 1, 1], "cell_size": 0.01}}));
    assert!(server.post("/tank/simulations", &huge).expect(413)["detail"].to_string().contains("--memory"));
    assert!(server.get("/tank/simulations/0123").expect(404)["detail"].to_string().contains("replica"));

    let server = Server::with(|setup| setup.http.simulation_lifetime = Duration::from_millis(50));
    let idle = Simulation::new(&server, json!({}));
    eventually("it expires", || server.metric("simulations") + server.metric("request_bytes") == 0.0);
    assert!(idle.get("").expect(410)["detail"].to_string().contains("idle"));
}

#[test]
fn a_step_past_the_time_limit_ends_the_simulation() {
    let server = Server::with(|setup| setup.pool.time_limit = Duration::ZERO);
    // Creeping flow at a tight tolerance takes thousands of iterations.
    let slow = json!({"fluid": {"density": 1000, "viscosity": 1e6}, "tolerance": 1e-6});
    let simulation = Simulation::new(&server, slow);
    assert!(simulation.step(0, 0.1, json!({})).expect(504)["detail"].to_string().contains("--solve-timeout"));
    assert!(simulation.get("").expect(410)["detail"].to_string().contains("too long"));
    eventually("its memory is free", || server.metric("request_bytes") == 0.0);
}

#[test]
fn a_key_makes_creation_repeatable_and_the_token_guards_every_route() {
    let server = Server::with(|setup| setup.http.token = Some("hush".into()));
    let headers = [("authorization", "Bearer hush"), ("idempotency-key", "mine")];
    let create = |changes| server.send("POST", "/tank/simulations", &headers, inputs(changes).to_string());
    let created = create(json!({})).expect(201);
    assert_eq!(create(json!({})).expect(201), created);
    create(json!({"time_step": 0.02})).expect(409);

    let path = format!("/tank/simulations/{}", created["id"].as_str().unwrap());
    server.post("/tank/simulations", &inputs(json!({}))).expect(401);
    for (method, route) in [
        ("GET", ""),
        ("DELETE", ""),
        ("POST", "/steps/0"),
        ("POST", "/steps/0/commit"),
        ("POST", "/reset"),
        ("GET", "/fields/speed"),
    ] {
        server.send(method, &format!("{path}{route}"), &[], "").expect(401);
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_gpu_serves_simulations_and_scenes_as_the_cpu_does() {
    let [cpu, gpu] = [Backend::Cpu, Backend::Gpu].map(|backend| {
        let server = Server::with(|setup| setup.pool.backend = backend);
        let pushed = Simulation::new(&server, json!({"gravity": [0, 0, 0]})).step(0, 0.1, json!({})).ok();
        let ball = body("ball", sphere(0.2), 0.5, json!({}));
        let fallen = server.apply("/tank", cube(json!({"bodies": [ball], "duration": 0.03}))).ok();
        [values(&pushed["force"])[2], last(&fallen, "velocity", 0).z]
    });
    (0..2).for_each(|figure| assert_close(gpu[figure], cpu[figure], 1e-3));
}

#[test]
fn a_draining_server_starts_none_and_goes_on_with_those_in_use() {
    let mut server = Server::start();
    let path = Simulation::new(&server, json!({})).path;
    server.drain();
    eventually("it drains", || server.get("/ready").status == 503);
    server.post("/tank/simulations", &inputs(json!({}))).expect(503);
    let simulation = Simulation { server: &server, path };
    simulation.step(0, 0.1, json!({})).ok();
    assert_eq!(simulation.delete(), 204);
    eventually("it stops", || server.has_stopped());
}
