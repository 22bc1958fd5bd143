//! Requests past each limit are refused, and leave nothing behind.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use crate::arrays::lz4;
use crate::support::{MB, Server, array, eventually};
use crate::toy::{held, toy};

fn status_line(stream: TcpStream) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

#[track_caller]
fn assert_unharmed(server: &Server) {
    server.apply("/toy", toy(json!({}))).ok();
    eventually("all memory is back", || {
        server.metric("request_bytes") + server.metric("granted_bytes") == 0.0
    });
}

#[test]
fn a_large_body_is_refused_before_it_is_sent_and_the_sender_hears_why() {
    let server = Server::with(|setup| setup.http.most_body = MB);
    assert!(status_line(server.open("/apply", 1 << 40, "")).contains("413"));
    for headers in [&[][..], &[("transfer-encoding", "chunked")]] {
        let refusal = server.send("POST", "/apply", headers, vec![b' '; 20 * MB]).expect(413);
        assert!(refusal["detail"].as_str().unwrap().contains("--max-body"));
    }
    assert_unharmed(&server);
}

#[test]
fn a_stalled_upload_times_out() {
    let server = Server::with(|setup| setup.http.stall_timeout = Duration::from_millis(300));
    assert!(status_line(server.open("/apply", 100, "{\"inputs\"")).contains("408"));
    eventually("its memory is back", || server.metric("request_bytes") == 0.0);
}

#[test]
fn an_upload_holds_only_the_bytes_that_have_arrived() {
    let server = Server::start();
    let upload = server.open("/apply", 30 * MB, "{\"inputs\"");
    eventually("nine bytes are held", || server.metric("request_bytes") == 9.0);
    drop(upload);
    assert_unharmed(&server);
}

#[test]
fn declared_shapes_and_compressed_frames_cannot_claim_memory() {
    let server = Server::with(|setup| setup.http.request_memory = 8 * MB);
    let send = |chi| server.apply("/toy", json!({"solid": {"chi": chi}}));
    send(array(&[1 << 40], "float64", "base64", "")).expect(413);
    send(array(&[90_000_000], "float64", "base64", "")).expect(422);
    let zeros = vec![0; 32 * MB];
    send(lz4(&[zeros.len()], &zeros)).expect(413);
    send(lz4(&[8], &zeros)).expect(422);
    assert_unharmed(&server);
}

#[test]
fn deep_or_bushy_json_is_refused() {
    let server = Server::start();
    let bushy = format!("[{}{{}}]", "{},".repeat(300_000));
    for body in ["[".repeat(100_000), "{\"a\":".repeat(100_000), bushy] {
        assert_eq!(server.send("POST", "/apply", &[], body).faults(), ["json_invalid@body"]);
    }
    let many_keys: serde_json::Value =
        (0..5000).map(|index| (format!("{index}{}", "k".repeat(500)), 1)).collect();
    let answer = server.apply("", many_keys);
    assert!(answer.faults().len() == 32 && answer.text.len() < 32_000);
}

#[test]
fn a_grid_past_the_cells_or_the_memory_is_refused() {
    let server = Server::start();
    for (changes, cause) in
        [(json!({"cells": 100_000_001}), "--max-cells"), (json!({"least_memory": 701 * MB}), "memory")]
    {
        assert!(server.apply("/toy", toy(changes)).expect(413)["detail"].as_str().unwrap().contains(cause));
    }
    assert_unharmed(&server);
}

#[test]
fn a_solve_is_stopped_at_the_time_limit() {
    let server = Server::with(|setup| setup.pool.time_limit = Duration::from_millis(100));
    server.apply("/toy", held("slow", 1)).expect(504);
    server.result(&server.submit(held("slow job", 1))).expect(504);
    eventually("the workers are free", || server.metric("running") == 0.0);
}

#[test]
fn a_queue_that_is_full_by_count_says_when_to_retry() {
    let server = Server::with(|setup| (setup.pool.threads, setup.pool.most_queued) = (1, 2));
    let jobs = ["a", "b", "c"].map(|label| server.submit(held(label, 1)));
    let refusal = server.apply("/toy", toy(json!({})));
    assert_eq!((refusal.status, refusal.header("retry-after")), (503, "1"));
    assert_eq!(server.send("DELETE", &jobs[2], &[], "").status, 204);
    eventually("its place is free", || server.metric("queued") == 1.0);
    ["a", "b"].iter().for_each(|label| server.gate.open(label));
    assert_unharmed(&server);
    assert_eq!(server.gate.starts("c"), 0);
}

#[test]
fn a_queue_that_is_full_by_bytes_refuses_only_what_does_not_fit() {
    let server =
        Server::with(|setup| (setup.http.request_memory, setup.http.result_memory) = (8 * MB, 16 * MB));
    let large = |label| json!({"solid": {"chi": vec![0; 600_000]}, "label": label, "behaviour": "wait"});
    let first = server.submit(large("a"));
    assert_eq!(server.apply("/toy/jobs", large("b")).header("retry-after"), "1");
    server.apply("/toy", toy(json!({}))).ok();
    server.gate.open("a");
    eventually("the first is done", || server.state(&first) == "done");
    server.submit(large("b"));
}

#[test]
fn a_reply_that_would_not_fit_is_refused_before_its_solve() {
    let server = Server::with(|setup| setup.http.request_memory = 8 * MB);
    let body = json!({"inputs": {"solid": {"chi": vec![0; 250_000]}, "label": "a"}}).to_string();
    let send = |accept| server.send("POST", "/toy/apply", &[("accept", accept)], &body);
    send("application/json").expect(413);
    assert_eq!(server.gate.starts("a"), 0);
    send("application/json+base64").ok();
    assert_unharmed(&server);
}
