//! Submitting, watching, fetching and cancelling jobs.

use std::time::Duration;

use serde_json::json;

use crate::support::{MB, Server, block, eventually, number};
use crate::toy::{held, toy};

#[test]
fn a_job_shows_its_progress_and_gives_what_the_endpoint_would() {
    let server = Server::start();
    let job = server.submit(held("a", 1));
    eventually("it reports", || server.get(&job).ok()["residuals"] == json!([[7, 0.5]]));
    let status = server.get(&job).ok();
    assert_eq!(
        json!([status["state"], status["stage"], status["sweeps"], status["fraction"]]),
        json!(["running", "forward", 7, 0.25])
    );
    assert_eq!(server.get(&format!("{job}/result")).status, 409);
    server.gate.open("a");
    assert_eq!(server.result(&job).ok(), server.apply("/toy", held("a", 1)).ok());
    let again = server.send("GET", &format!("{job}/result"), &[("accept", "application/json+base64")], "");
    assert_eq!(again.ok()["scaled"]["data"]["encoding"], "base64");
}

#[test]
fn any_endpoint_runs_as_a_job() {
    let server = Server::start();
    let mut paths = server.get("/openapi.json").ok()["paths"].take();
    for endpoint in ["abstract_eval", "vector_jacobian_product", "jacobian_vector_product", "jacobian"] {
        let body = &mut paths[format!("/{endpoint}")]["post"]["requestBody"]["content"]["application/json"]["example"];
        body["inputs"]["warm_start"] = false.into();
        let accepted = server.post(&format!("/jobs/{endpoint}"), body);
        assert_eq!(accepted.expect(202)["endpoint"], endpoint);
        let result = server.result(&format!("/jobs/{}", accepted.header("location"))).ok();
        assert_eq!(result, server.post(&format!("/{endpoint}"), body).ok());
    }
}

#[test]
fn bad_inputs_fail_at_submission_and_a_failed_solve_at_collection() {
    let server = Server::start();
    assert_eq!(server.apply("/jobs", json!({})).faults().len(), 2);
    let job = format!("/jobs/{}", server.apply("/jobs", block(json!({"max_steps": 3}))).header("location"));
    let detail = server.result(&job).expect(422)["detail"].take();
    assert_eq!(server.get(&job).ok()["error"], detail);
}

#[test]
fn cancelling_stops_the_solve_and_forgets_the_job() {
    let server = Server::start();
    let job = server.submit(held("a", 1));
    assert_eq!(server.send("DELETE", &job, &[], "").status, 204);
    eventually("the worker is free", || server.metric("running") == 0.0);
    server.get(&job).expect(404);
}

#[test]
fn results_expire() {
    let server = Server::with(|setup| setup.http.result_lifetime = Duration::from_millis(50));
    let job = server.submit(toy(json!({})));
    eventually("it expires", || server.get(&job).status == 404);
    assert_eq!(server.metric("jobs"), 0.0);
}

#[test]
fn only_fetched_results_make_way_and_a_job_without_room_is_refused_before_its_solve() {
    let server = Server::with(|setup| setup.http.result_memory = MB);
    let inputs =
        |value: u8, elements| json!({"solid": {"chi": vec![value; elements]}, "label": value.to_string()});
    let finished = |value| {
        let job = server.submit(inputs(value, 50_000));
        eventually("it ends", || server.state(&job) == "done");
        job
    };
    let (first, second) = (finished(1), finished(2));
    assert_eq!(server.apply("/toy/jobs", inputs(3, 50_000)).header("retry-after"), "1");
    server.apply("/toy/jobs", inputs(3, 200_000)).expect(413);
    assert_eq!(server.gate.starts("3"), 0);

    server.result(&second).ok();
    let third = finished(3);
    server.get(&second).expect(404);
    assert_eq!([&first, &third].map(|job| number(&server.result(job).ok()["scaled"])), [1.0, 3.0]);
}

#[test]
fn a_result_that_could_not_be_sent_is_still_kept() {
    let server = Server::with(|setup| (setup.http.result_memory, setup.http.request_memory) = (MB, 2 * MB));
    let inputs = json!({"solid": {"chi": vec![1; 80_000]}});
    let job = server.submit(inputs.clone());
    server.result(&job).expect(413);
    server.apply("/toy/jobs", inputs).expect(503);
    server.send("GET", &format!("{job}/result"), &[("accept", "application/json+base64")], "").ok();
}
