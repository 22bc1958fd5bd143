//! The `/simulations` routes, for an outside engine that steps the physics itself.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Path, State};
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Serialize;
use utoipa::ToSchema;

use super::compute::{self, Wanted};
use super::error::ApiError;
use super::simulation_store::{Claim, Tenant};
use super::upload::Upload;
use super::{Service, Shared};
use crate::backend::Device;
use crate::error::Error;
use crate::protocol::{self, Fault, Field, Kind, Ledger, Reply, Simulator, StepError, Value};
use crate::workers::{Failure, Finished};

type Offered = Extension<Arc<dyn Simulator>>;

pub fn routes(prefix: &str, simulator: Arc<dyn Simulator>) -> Router<Arc<Service>> {
    let path = |route: &str| format!("{prefix}/simulations{route}");
    Router::new()
        .route(&path(""), post(create))
        .route(&path("/{id}"), get(status).delete(delete))
        .route(&path("/{id}/steps/{step}"), post(step))
        .route(&path("/{id}/steps/{step}/commit"), post(commit))
        .route(&path("/{id}/fields/{name}"), get(field))
        .route(&path("/{id}/reset"), post(reset))
        .layer(Extension(simulator))
}

#[derive(Serialize, ToSchema)]
pub struct SimulationStatus {
    id: String,
    /// The next step, counted from 0. Those before it are committed.
    step: u64,
    /// How many different passes of it have been posted.
    passes: u64,
    /// Along x, y and z.
    cells: [usize; 3],
}

async fn create(
    State(service): Shared,
    Extension(simulator): Offered,
    headers: HeaderMap,
    upload: Upload,
) -> Result<Response, ApiError> {
    service.refuse_if_draining()?;
    compute::check_content(&headers)?;
    let (body, body_room) = upload.read(&service).await?;
    let key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let shared = service.clone();
    let (plan, origin) = compute::blocking(move || {
        let fields = [Field::new("inputs", Kind::Object(simulator.schema().inputs.clone()), "")];
        let mut intake = shared.intake();
        let inputs: Value = protocol::parse_object(&fields, &body, &mut intake)?.take("inputs");
        let origin = key.map(|key| (key, inputs.identity()));
        drop(body_room);
        Ok((simulator.plan(inputs, &mut intake)?, origin))
    })
    .await?;

    let demand = plan.demand();
    let (device, threads) = service.pool.outfit(&demand)?;
    let bytes = *demand.memory.start();
    // A solve and the cache of operators leave a GPU an eighth of what the solve may have.
    let gpu_share = device.memory().map(|memory| memory / 8).filter(|&share| bytes <= share);
    let device = if gpu_share.is_some() { device } else { Device::cpu(0) };
    let claim = Claim { cells: demand.shape, bytes, gpu_share, threads, origin };
    let (id, held) = service.simulations.add(claim)?;
    let start = held.resident.run(move |Tenant { ledger, .. }| {
        if ledger.is_none() {
            *ledger = Some(Ledger::new(plan.start(&device)?));
        }
        Ok(())
    });
    if let Err(error) = start.await.flatten() {
        service.simulations.end(&id, "it could not start");
        return Err(Failure::Solve(error).into());
    }
    // The location is relative, so that it holds behind a proxy that adds a prefix.
    let location = [(LOCATION, format!("simulations/{id}"))];
    Ok((StatusCode::CREATED, location, report(&service, id, |_| Ok(())).await?).into_response())
}

/// Runs `action` on the simulation's own threads. A simulation whose device fails is not to be trusted.
async fn act<T: Send + 'static>(
    service: &Service,
    id: &str,
    action: impl FnOnce(&mut Ledger) -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let held = service.simulations.get(id)?;
    let unstarted = || Error::Device("the simulation did not start".into());
    let outcome =
        held.resident.run(move |tenant| tenant.ledger.as_mut().map(action).ok_or_else(unstarted)).await;
    held.touch();
    let outcome = outcome.flatten().unwrap_or_else(|error| Err(Failure::Solve(error).into()));
    if outcome.as_ref().is_err_and(|error| error.status == StatusCode::INTERNAL_SERVER_ERROR) {
        service.simulations.end(id, "its device failed");
    }
    outcome
}

async fn report(
    service: &Service,
    id: String,
    action: impl FnOnce(&mut Ledger) -> Result<(), StepError> + Send + 'static,
) -> Result<Json<SimulationStatus>, ApiError> {
    let cells = service.simulations.get(&id)?.cells;
    let counts = move |ledger: &mut Ledger| Ok(action(ledger).map(|()| (ledger.step, ledger.passes))?);
    let (step, passes) = act(service, &id, counts).await?;
    Ok(Json(SimulationStatus { id, step, passes, cells }))
}

async fn answer(
    service: Arc<Service>,
    id: &str,
    wanted: Wanted,
    action: impl FnOnce(&mut Ledger) -> Result<Reply, ApiError> + Send + 'static,
) -> Result<Response, ApiError> {
    let arrived = Instant::now();
    let timed = move |ledger: &mut Ledger| {
        let queued = arrived.elapsed();
        Ok(Finished { output: action(ledger)?, queued, ran: arrived.elapsed() - queued })
    };
    let finished = act(&service, id, timed).await?;
    compute::respond(service, Arc::new(finished), wanted).await
}

fn step_number(text: &str) -> Result<u64, Fault> {
    text.parse().map_err(|_| Fault::at("int_parsing", "path.step", "Steps are numbered 0, 1, 2 and so on"))
}

async fn status(State(service): Shared, Path(id): Path<String>) -> Result<Json<SimulationStatus>, ApiError> {
    report(&service, id, |_| Ok(())).await
}

async fn step(
    State(service): Shared,
    Extension(simulator): Offered,
    Path((id, step)): Path<(String, String)>,
    wanted: Result<Wanted, ApiError>,
    headers: HeaderMap,
    upload: Upload,
) -> Result<Response, ApiError> {
    let (wanted, step, shared) = (wanted?, step_number(&step)?, service.clone());
    compute::check_content(&headers)?;
    let (body, body_room) = upload.read(&service).await?;
    let pass = answer(service.clone(), &id, wanted, move |ledger| {
        let mut intake = shared.intake();
        let motion = protocol::parse_object(&simulator.schema().motion, &body, &mut intake)?;
        drop((body, body_room));
        Ok(ledger.post(step, motion)?)
    });
    // The pass cannot be stopped, and may yet commit, so the client could not know where the simulation stands.
    let limit = service.pool.settings().time_limit;
    tokio::time::timeout(limit, pass).await.unwrap_or_else(|_| {
        service.simulations.end(&id, "a step ran for too long (--solve-timeout)");
        Err(Failure::TimedOut(limit).into())
    })
}

async fn commit(
    State(service): Shared,
    Path((id, step)): Path<(String, String)>,
    _: Upload,
) -> Result<Json<SimulationStatus>, ApiError> {
    let step = step_number(&step)?;
    report(&service, id, move |ledger| ledger.commit(step)).await
}

async fn field(
    State(service): Shared,
    Extension(simulator): Offered,
    Path((id, name)): Path<(String, String)>,
    mut wanted: Wanted,
) -> Result<Response, ApiError> {
    let fields = &simulator.schema().fields;
    let Some(name) = fields.iter().map(|field| field.name).find(|known| known.eq_ignore_ascii_case(&name))
    else {
        let names: Vec<_> = fields.iter().map(|field| field.name).collect();
        let message = format!("There is no such field; {}", protocol::suggestion(&name, &names));
        return Err(Fault::at("literal_error", "path.name", message).into());
    };
    // No field has more than three numbers to a cell.
    wanted.make_room(3 * service.simulations.get(&id)?.cells.iter().product::<usize>())?;
    answer(service, &id, wanted, move |ledger| {
        Ok(Value::object([(name, ledger.simulation.field(name).map_err(Failure::Solve)?)]).into())
    })
    .await
}

async fn reset(
    State(service): Shared,
    Path(id): Path<String>,
    _: Upload,
) -> Result<Json<SimulationStatus>, ApiError> {
    report(&service, id, |ledger| Ok(ledger.reset()?)).await
}

async fn delete(State(service): Shared, Path(id): Path<String>) -> Result<StatusCode, ApiError> {
    match service.simulations.get(&id) {
        Err(error) if error.status != StatusCode::GONE => return Err(error),
        _ => service.simulations.end(&id, "it was deleted"),
    }
    Ok(StatusCode::NO_CONTENT)
}
