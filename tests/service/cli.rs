//! The binary.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{BLOCK_DROP, Server, array, assert_close, block, number, send, values};

pub fn plenum(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plenum"));
    command.current_dir(folder).env("PLENUM_BACKEND", "cpu").args(arguments.split_whitespace());
    command
}

/// Runs to the expected exit code, and gives stdout and stderr.
#[track_caller]
pub fn run(command: &mut Command, code: i32) -> (String, String) {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{out}{err}");
    (out, err)
}

#[track_caller]
pub fn run_json(command: &mut Command) -> Value {
    serde_json::from_str(&run(command, 0).0).unwrap()
}

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}")
    );
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

/// A 6x8x7 duct with a solid that no swap of axes leaves in place, as `one` and zeros.
fn lopsided(descr: &str, fortran: bool, one: &[u8]) -> Vec<u8> {
    let mut data = vec![0; 6 * 8 * 7 * one.len()];
    for [x, y, z] in [[1, 3, 2], [1, 4, 2], [1, 4, 3], [3, 2, 5]] {
        let index = if fortran { x + 6 * (y + 8 * z) } else { (x * 8 + y) * 7 + z };
        data[index * one.len()..][..one.len()].copy_from_slice(one);
    }
    npy(descr, fortran, "6, 8, 7", &data)
}

#[test]
fn solve_prints_what_apply_returns_and_writes_the_gradient() {
    let folder = tempfile::tempdir().unwrap();
    let chi = values(&json!({"object_type": "array", "data": {"buffer": block(json!({}))["chi"]}}));
    std::fs::write(folder.path().join("chi.npy"), npy("<f8", false, "6, 8, 6", bytemuck::cast_slice(&chi)))
        .unwrap();
    let solve = |flags| plenum(folder.path(), &format!("solve chi.npy --reynolds 5 {flags}"));

    let outputs = run_json(&mut solve("--json --fields density --gradient d.npy"));
    let server = Server::start();
    assert_eq!(outputs, server.apply("", block(json!({"fields": ["density"]}))).ok());
    let request =
        json!({"inputs": block(json!({})), "jac_inputs": ["chi"], "jac_outputs": ["pressure_drop"]});
    let written = npyz::NpyFile::new(std::fs::File::open(folder.path().join("d.npy")).unwrap()).unwrap();
    assert_eq!(written.shape(), [6, 8, 6]);
    assert_eq!(
        written.into_vec::<f64>().unwrap(),
        values(&server.post("/jacobian", &request).ok()["pressure_drop"]["chi"])
    );

    let (text, log) = run(&mut solve(""), 0);
    assert_close(text.split_whitespace().nth(1).unwrap().parse().unwrap(), BLOCK_DROP, 2e-6);
    assert!(log.starts_with("warning: The density varies") && log.lines().count() == 1, "{log}");
    assert_close(number(&run_json(&mut solve("--wall-ring --json"))["pressure_drop"]), 0.0350500, 3e-6);
    assert!(run(&mut solve("--inlet-speed -0.02"), 2).1.contains("inlet_velocity"));
}

#[test]
fn npy_files_are_read_in_any_order_and_dtype() {
    let folder = tempfile::tempdir().unwrap();
    let solve = |file: Vec<u8>, code| {
        std::fs::write(folder.path().join("chi.npy"), file).unwrap();
        run(&mut plenum(folder.path(), "solve chi.npy --reynolds 5 --json --fields density"), code)
    };
    let clean = solve(lopsided("<f8", false, &1f64.to_le_bytes()), 0);
    for file in [
        lopsided("<f8", true, &1f64.to_le_bytes()),
        lopsided(">f8", false, &1f64.to_be_bytes()),
        lopsided(">f4", true, &1f32.to_be_bytes()),
        lopsided("<f2", false, &[0, 0x3c]),
        lopsided(">i2", false, &[0, 1]),
        lopsided("<i8", false, &1i64.to_le_bytes()),
        lopsided("|b1", true, &[1]),
    ] {
        assert_eq!(solve(file, 0), clean);
    }
    for (file, cause) in [
        (lopsided("|u1", false, &[255]), "255"),
        (lopsided("<c8", false, &[0; 8]), "not a real number"),
        (npy("<f8", false, "100000, 100000, 100000", &[]), "too short"),
        (npy("<f8", false, "2, 1", &[0; 16]), "Expected shape [any, any, any]"),
        (b"PK\x03\x04".into(), ".npz"),
        (b"0,1,0".into(), "not a .npy file"),
    ] {
        let message = solve(file, 2).1;
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn endpoints_are_subcommands() {
    let folder = tempfile::tempdir().unwrap();
    let command = |arguments| plenum(folder.path(), arguments);
    std::fs::write(folder.path().join("body.json"), json!({"inputs": block(json!({}))}).to_string()).unwrap();
    let outputs = run_json(&mut command("apply @body.json"));
    assert_close(number(&outputs["pressure_drop"]), BLOCK_DROP, 2e-6);

    run(
        command("apply @body.json")
            .envs([("TESSERACT_OUTPUT_PATH", "."), ("TESSERACT_OUTPUT_FILE", "out.json")]),
        0,
    );
    assert_eq!(
        serde_json::from_slice::<Value>(&std::fs::read(folder.path().join("out.json")).unwrap()).unwrap(),
        outputs
    );
    assert!(run(&mut command("jacobian @body.json"), 2).1.contains("jac_inputs: Field required"));
    assert!(run(&mut command("apply @missing.json"), 2).1.contains("missing.json"));
    assert_eq!(run_json(&mut command("health --backend CPU --tesseract Tank"))["backend"], "cpu");
    assert_eq!(run(&mut command("check"), 0).0.lines().count(), 5);
}

#[test]
fn check_gradients_passes_and_can_fail() {
    let check = |flags: &str| {
        let mut command = plenum(Path::new("."), &format!("check-gradients --max-evals 6 {flags}"));
        command.arg(json!({"inputs": block(json!({}))}).to_string());
        command
    };
    let (report, warnings) = run(&mut check(""), 0);
    assert_eq!(
        (report.matches("passed (0 failures in 18 checks)").count(), warnings.lines().count()),
        (3, 1)
    );
    let (report, _) = run(&mut check("--input-paths inlet_velocity --eps 0.01 --rtol 1e-6"), 1);
    assert!(report.contains("d pressure_drop / d inlet_velocity[1]"), "{report}");
}

#[test]
fn check_gradients_passes_a_study_whose_inputs_are_of_any_size() {
    // A ball of metal, as distances in metres. With one source, the resistance does not depend on the power.
    let distance = |n: usize| {
        let offsets = [(n / 60, 2.4), (n / 6 % 10, 4.3), (n % 6, 2.6)].map(|(at, centre)| at as f64 - centre);
        0.0005 * (offsets.iter().map(|offset| offset * offset).sum::<f64>().sqrt() - 1.8)
    };
    let distances = array(&[6, 10, 6], "float64", "json", Vec::from_iter((0..360).map(distance)));
    let inputs = json!({
        "duct": {"cell_size": 0.0005}, "inlet": {"speed": 0.1},
        "solid": {"signed_distance": distances, "material": {"conductivity": 205}},
        "heat_sources": [{"region": {"kind": "sphere", "center": [0.00125, 0.00225, 0.00175], "radius": 0.0001}, "power": 0.01}],
    });
    let mut check = plenum(Path::new("."), "check-gradients --tesseract study --max-evals 30");
    assert_eq!(run(check.arg(json!({"inputs": inputs}).to_string()), 0).0.matches("passed").count(), 3);
}

#[test]
#[cfg(unix)]
fn serve_takes_its_settings_from_the_environment_keeps_its_token_and_stops_on_sigterm() {
    let settings = [
        ("PLENUM_PORT", "0"),
        ("PLENUM_WALL_RING", "1"),
        ("PLENUM_TOKEN", "hush\n"),
        ("PLENUM_LOG_FORMAT", "json"),
    ];
    let command = |arguments| {
        let mut command = plenum(Path::new("."), arguments);
        command.envs(settings).env("RUST_LOG", "plenum=trace");
        command
    };
    let mut server = command("serve --num-workers 4").stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap());
    let first: Value = serde_json::from_str(&log.by_ref().lines().next().unwrap().unwrap()).unwrap();
    let url = first["url"].as_str().unwrap();
    let probe = |code| run(plenum(Path::new("."), "probe --port").arg(url.rsplit(':').next().unwrap()), code);

    let body = json!({"inputs": block(json!({}))}).to_string();
    let headers = [("authorization", "Bearer hush"), ("x-request-id", "mine")];
    let outputs = send("POST", &format!("{url}/apply"), &headers, body.as_bytes());
    probe(0);
    run(Command::new("sh").args(["-c", &format!("kill {}", server.id())]), 0);
    let mut rest = String::new();
    log.read_to_string(&mut rest).unwrap();
    assert!(server.wait().unwrap().success());
    probe(1);

    assert!(url.starts_with("http://127.0.0.1:"));
    assert_close(number(&outputs.ok()["pressure_drop"]), 0.0350500, 3e-6);
    let lines: Vec<Value> = rest.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["route"] == "/apply" && line["span"]["id"] == "mine"), "{rest}");
    assert!(!format!("{first}{rest}{}", run(&mut command("serve --help"), 0).0).contains("hush"));
}

#[test]
fn serve_refuses_an_empty_token() {
    // The folder is missing, so that a server that wrongly gets further stops instead of hanging the test.
    let mut serve = plenum(Path::new("."), "serve --input-path missing");
    assert!(run(serve.env("PLENUM_TOKEN", ""), 2).1.contains("the token is empty"));
}

#[test]
fn the_tesseract_config_has_the_crates_version() {
    let version = format!("version: {}", env!("CARGO_PKG_VERSION"));
    assert!(include_str!("../../tesseract_config.yaml").lines().any(|line| line == version));
}
