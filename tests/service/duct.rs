//! The root Tesseract over HTTP.

use base64::prelude::{BASE64_STANDARD, Engine};
use plenum::protocol::{Endpoint, Folders, openapi};
use plenum::tesseracts::{self, Defaults};
use serde_json::{Value, json};

use crate::support::{BLOCK_DROP, Server, array, assert_close, block, number, values};

fn vjp(inputs: Value, cotangent: f64) -> Value {
    json!({
        "inputs": inputs, "vjp_inputs": ["chi", "inlet_velocity"],
        "vjp_outputs": ["pressure_drop"], "cotangent_vector": {"pressure_drop": cotangent},
    })
}

#[test]
fn apply_and_its_gradient_match_the_reference_and_solve_once() {
    let server = Server::start();
    let gradient = server.post("/vector_jacobian_product", &vjp(block(json!({})), 1.0)).ok();
    assert_close(values(&gradient["inlet_velocity"])[1], 3.521445, 1e-5);
    assert_eq!(gradient["chi"]["shape"], json!([6, 8, 6]));

    let sweeps = server.metric("sweeps_total");
    let outputs = server.apply("", block(json!({}))).ok();
    assert_close(number(&outputs["pressure_drop"]), BLOCK_DROP, 2e-6);
    assert_close(number(&outputs["heat_transfer"]), 0.00281846, 1e-5);
    assert!(sweeps > 0.0 && number(&outputs["diagnostics"]["sweeps"]) > 0.0);
    assert_eq!(server.metric("sweeps_total"), sweeps);
    assert_eq!(server.metric("solution_cache_hits_total"), 1.0);
}

#[test]
fn a_jacobian_solves_the_flow_once_even_without_a_cache() {
    let outputs = ["pressure_drop", "heat_transfer"];
    let request = json!({"inputs": block(json!({})), "jac_inputs": ["chi"], "jac_outputs": outputs});
    let [cached, uncached] = [1 << 26, 0].map(|bytes| {
        let server = Server::with(|setup| setup.pool.solution_cache = bytes);
        (server.post("/jacobian", &request).ok(), server.metric("sweeps_total"))
    });
    assert_eq!(uncached, cached);
}

#[test]
fn the_ring_and_a_fixed_viscosity_give_cadjoints_numbers() {
    let server = Server::start();
    let inputs = block(json!({"wall_ring": true, "viscosity": 0.024}));
    assert_close(number(&server.apply("", inputs.clone()).ok()["pressure_drop"]), 0.0350500, 3e-6);
    let gradient = server.post("/vector_jacobian_product", &vjp(inputs, 1.0)).ok();
    assert_close(values(&gradient["inlet_velocity"])[1], 2.119988, 1e-5);
}

#[test]
fn the_three_derivative_endpoints_agree() {
    let (server, inputs) = (Server::start(), block(json!({})));
    let gradient = server.post("/vector_jacobian_product", &vjp(inputs.clone(), 2.0)).ok();
    let request =
        json!({"inputs": inputs, "jac_inputs": ["chi"], "jac_outputs": ["pressure_drop", "heat_transfer"]});
    let jacobian = server.post("/jacobian", &request).ok();
    let request = json!({
        "inputs": inputs, "jvp_inputs": ["chi"], "jvp_outputs": ["pressure_drop", "heat_transfer"],
        "tangent_vector": {"chi": [[[1.0]]]},
    });
    let slopes = server.post("/jacobian_vector_product", &request).ok();
    let sum = |array: &Value| values(array).iter().sum::<f64>();
    assert_close(sum(&gradient["chi"]), 2.0 * number(&slopes["pressure_drop"]), 2e-5);
    for output in ["pressure_drop", "heat_transfer"] {
        assert_close(sum(&jacobian[output]["chi"]), number(&slopes[output]), 2e-5);
    }
}

#[test]
fn a_gradient_has_its_inputs_float_dtype() {
    let server = Server::start();
    let zeros =
        |dtype, size: usize| array(&[6, 8, 6], dtype, "base64", BASE64_STANDARD.encode(vec![0; 288 * size]));
    for (dtype, size, expected) in [("float32", 4, "float32"), ("bool", 1, "float64")] {
        let request = vjp(block(json!({"chi": zeros(dtype, size)})), 1.0);
        let gradient = server.post("/vector_jacobian_product", &request).ok();
        assert_eq!([&gradient["chi"]["dtype"], &gradient["inlet_velocity"]["dtype"]], [expected, "float64"]);
    }
}

#[test]
fn abstract_eval_gives_the_tree_that_apply_does() {
    fn types(outputs: &Value) -> Value {
        match outputs.get("dtype") {
            Some(dtype) => json!({"shape": outputs["shape"], "dtype": dtype}),
            None => outputs
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| (name.clone(), types(value)))
                .collect(),
        }
    }
    let server = Server::start();
    for fields in [json!([]), json!(["velocity", "density"])] {
        let outputs = server.apply("", block(json!({"fields": fields}))).ok();
        let inputs = json!({
            "chi": {"shape": [6, 8, 6], "dtype": "float32"}, "inlet_velocity": {"shape": [3], "dtype": "float64"},
            "reynolds": {"shape": [], "dtype": "float64"}, "fields": fields,
        });
        assert_eq!(server.post("/abstract_eval", &json!({"inputs": inputs})).ok(), types(&outputs));
        assert_eq!(
            outputs["velocity"]["shape"],
            if fields == json!([]) { json!(null) } else { json!([3, 6, 8, 6]) }
        );
    }
}

#[test]
fn a_refusal_names_its_field_whether_it_comes_before_or_from_the_solve() {
    let server = Server::start();
    for (field, value) in [("reynolds", json!(-1)), ("max_steps", json!(3)), ("adjoint_solver", json!("cg"))]
    {
        let faults = server.apply("", block(json!({field: value}))).faults();
        assert!(faults.len() == 1 && faults[0].ends_with(&format!("@body.inputs.{field}")), "{faults:?}");
    }
}

#[test]
fn a_repeated_shape_reuses_its_operator() {
    let server = Server::start();
    for reynolds in [3, 4, 5] {
        server.apply("", block(json!({"reynolds": reynolds}))).ok();
    }
    assert_eq!(server.metric("operator_cache_misses_total"), 1.0);
    assert_eq!(server.metric("operator_cache_hits_total"), 2.0);
}

#[test]
fn every_example_in_the_documents_works() {
    let server = Server::start();
    for tesseract in tesseracts::all(&Defaults::default()) {
        let schema = tesseract.schema();
        for endpoint in Endpoint::offered_by(schema) {
            server
                .post(&format!("{}/{}", schema.prefix, endpoint.name()), &openapi::example(schema, endpoint))
                .ok();
        }
    }
}

#[test]
fn the_documents_in_api_are_current() {
    for tesseract in tesseracts::all(&Defaults::default()) {
        let name = tesseract.schema().name;
        let stored =
            std::fs::read(format!("{}/api/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap_or_default();
        let current = plenum::http::document(&*tesseract, &Folders::default());
        let is_current = serde_json::from_slice::<Value>(&stored).is_ok_and(|stored| stored == current);
        assert!(is_current, "run: cargo run -- openapi-schema --tesseract {name} > api/{name}.json");
    }
}
