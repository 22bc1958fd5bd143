//! The OpenAPI document of one mount: the protocol's schemas, and the routes that use them.

use serde_json::{Map, Value, json};
use utoipa::OpenApi;

use super::Health;
use super::job_store::JobStatus;
use super::simulations::SimulationStatus;
use crate::protocol::openapi::{component_names, example, reference, skeleton};
use crate::protocol::{Encoding, Endpoint, Fault, Folders, Schema, SimulationSchema, Tesseract};

#[derive(OpenApi)]
#[openapi(components(schemas(Fault, Health, JobStatus)))]
struct Fixed;

#[derive(OpenApi)]
#[openapi(components(schemas(SimulationStatus)))]
struct Simulated;

const ERRORS: [(&str, &str); 10] = [
    ("401", "The server has a token, and the request lacks it."),
    ("404", "There is no such job."),
    ("406", "No format in `Accept` is available."),
    ("408", "The upload stalled."),
    ("409", "The job has not finished."),
    ("413", "The request is past a limit on bytes, cells or memory."),
    ("415", "The body is compressed, or a browser sent it as something other than JSON."),
    ("422", "The request is invalid, or the solver refuses these inputs."),
    ("503", "The queue is full or the server is shutting down. See `Retry-After`."),
    ("504", "The solve ran past the server's time limit."),
];

/// These replace or add to `ERRORS` where there are simulations.
const SIMULATION_ERRORS: [(&str, &str); 3] = [
    ("404", "There is no such job or simulation on this replica."),
    ("409", "The job has not finished, or the step is out of order."),
    ("410", "The simulation was deleted, has expired or has failed."),
];

/// Its paths carry no prefix, because the Python client adds the one in its URL.
pub fn document(tesseract: &dyn Tesseract, folders: &Folders) -> Value {
    let (schema, simulator, encodings) =
        (tesseract.schema(), tesseract.simulator(), Encoding::available(folders));
    let simulation = simulator.as_deref().map(|simulator| simulator.schema());
    let mut document = skeleton(schema, simulation, encodings);
    document["servers"] = json!([{"url": "."}]);
    document["security"] = json!([{}, {"bearer": []}, {"basic": []}]);

    let components = &mut document["components"];
    components["securitySchemes"] =
        json!({"bearer": {"type": "http", "scheme": "bearer"}, "basic": {"type": "http", "scheme": "basic"}});
    let fixed = [Fixed::openapi().components, simulation.and(Simulated::openapi().components)];
    for (name, fixed) in fixed.into_iter().flatten().flat_map(|components| components.schemas) {
        components["schemas"][name] = json!(fixed);
    }
    for (status, description) in
        ERRORS.into_iter().chain(simulation.into_iter().flat_map(|_| SIMULATION_ERRORS))
    {
        let detail = match status {
            "406" => json!({"type": "object"}),
            "422" => json!({"type": "array", "items": reference("Fault")}),
            _ => json!({"type": "string"}),
        };
        let body = json!({"type": "object", "properties": {"detail": detail}, "required": ["detail"]});
        components["responses"][status] = reply(description, &[Encoding::Json], body);
    }
    document["paths"] = paths(schema, encodings);
    if let Some(simulation) = simulation {
        add_simulation_paths(&mut document["paths"], simulation, encodings);
    }
    document
}

fn reply(description: &str, encodings: &[Encoding], body: Value) -> Value {
    let content =
        encodings.iter().map(|encoding| (encoding.media_type().to_owned(), json!({"schema": body})));
    json!({"description": description, "content": content.collect::<Map<_, _>>()})
}

fn operation(tag: &str, id: &str, summary: &str, (status, success): (&str, Value), errors: &str) -> Value {
    let mut operation =
        json!({"tags": [tag], "operationId": id, "summary": summary, "responses": {status: success}});
    for status in errors.split_whitespace() {
        operation["responses"][status] = json!({"$ref": format!("#/components/responses/{status}")});
    }
    operation
}

fn paths(schema: &Schema, encodings: &[Encoding]) -> Value {
    let run_id = json!({
        "name": "run_id", "in": "query", "description": "Names the folder for binref outputs.",
        "schema": {"type": "string", "pattern": "^[A-Za-z0-9._-]{1,128}$"},
    });
    let job = || reply("The job.", &[Encoding::Json], reference("JobStatus"));
    let mut paths = json!({});

    for endpoint in Endpoint::offered_by(schema) {
        let (name, [body, result]) = (endpoint.name(), component_names(endpoint));
        let body = json!({
            "required": true,
            "content": {"application/json": {"schema": reference(&body), "example": example(schema, endpoint)}},
        });
        let success = ("200", reply("The result.", encodings, reference(&result)));
        let mut direct =
            operation("tesseract", name, endpoint.about(), success, "401 406 408 413 415 422 503 504");
        direct["description"] = schema.about.into();
        direct["parameters"] = json!([run_id]);
        direct["requestBody"] = body.clone();
        paths[format!("/{name}")]["post"] = direct;

        let summary = format!("Run {name} as a job");
        let mut queued =
            operation("jobs", &format!("submit_{name}"), &summary, ("202", job()), "401 408 413 415 422 503");
        queued["requestBody"] = body;
        paths[format!("/jobs/{name}")]["post"] = queued;
    }

    let id = json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string", "pattern": "^[0-9a-f]{32}$"}});
    let gone = ("204", json!({"description": "The job is stopped and forgotten."}));
    let result = ("200", reply("What the job's endpoint returns.", encodings, json!({"type": "object"})));
    let health = ("200", reply("The server is up.", &[Encoding::Json], reference("Health")));
    paths["/jobs/{id}"] = json!({
        "parameters": [id],
        "get": operation("jobs", "job_status", "Read a job's progress", ("200", job()), "401 404"),
        "delete": operation("jobs", "cancel_job", "Cancel a job, or drop its result", gone, "401 404"),
    });
    paths["/jobs/{id}/result"] = json!({
        "parameters": [id, run_id],
        "get": operation("jobs", "job_result", "Fetch a job's result", result, "401 404 406 409 413 422 503 504"),
    });
    paths["/health"]["get"] = operation("tesseract", "health", "Say which devices are in use", health, "");
    paths
}

#[rustfmt::skip]
fn add_simulation_paths(paths: &mut Value, schema: &SimulationSchema, encodings: &[Encoding]) {
    let in_path = |name: &str, kind: Value| json!({"name": name, "in": "path", "required": true, "schema": kind});
    let id = in_path("id", json!({"type": "string", "pattern": "^[0-9a-f]{32}$"}));
    let step = in_path("step", json!({"type": "integer", "minimum": 0}));
    let name = in_path("name", json!({"enum": schema.fields.iter().map(|field| field.name).collect::<Vec<_>>()}));
    let key = json!({
        "name": "Idempotency-Key", "in": "header", "schema": {"type": "string"},
        "description": "Any text that is hard to guess. A repeat with the same key gives the same simulation.",
    });
    let status = |code| (code, reply("The simulation.", &[Encoding::Json], reference("SimulationStatus")));
    let arrays = |about, name| ("200", reply(about, encodings, reference(name)));
    let gone = ("204", json!({"description": "The simulation is gone."}));
    let [inputs, motion] = &schema.examples;
    let routes = [
        ("post", "", vec![&key], "create_simulation", "Start a simulation, at rest", status("201"),
            "408 409 413 415 422 503", Some(("SimulationInputs", json!({"inputs": inputs})))),
        ("get", "/{id}", vec![&id], "simulation_status", "Read which step is next", status("200"), "404 410", None),
        ("delete", "/{id}", vec![&id], "delete_simulation", "End a simulation", gone, "404", None),
        ("post", "/{id}/steps/{step}", vec![&id, &step], "post_step", "Work out a step, as often as needed",
            arrays("What the step gives.", "SimulationExchange"), "404 406 408 409 410 413 415 422 503 504",
            Some(("SimulationMotion", motion.clone()))),
        ("post", "/{id}/steps/{step}/commit", vec![&id, &step], "commit_step", "Keep a step's last pass",
            status("200"), "404 409 410 422", None),
        ("get", "/{id}/fields/{name}", vec![&id, &name], "read_field", "Read a field of the last pass",
            arrays("The field, by its name.", "SimulationField"), "404 406 410 413 422 503", None),
        ("post", "/{id}/reset", vec![&id], "reset_simulation", "Return to rest and to step 0", status("200"),
            "404 410", None),
    ];
    for (method, path, parameters, id, summary, success, errors, body) in routes {
        let mut operation = operation("simulations", id, summary, success, &format!("401 {errors}"));
        operation["parameters"] = json!(parameters);
        if let Some((name, example)) = body {
            let content = json!({"application/json": {"schema": reference(name), "example": example}});
            operation["requestBody"] = json!({"required": true, "content": content});
        }
        paths[format!("/simulations{path}")][method] = operation;
    }
}
