//! The HTTP service: routes for each Tesseract, and those that operate the server.

mod auth;
mod compute;
mod connections;
mod docs;
mod error;
mod job_store;
mod jobs;
mod observe;
mod openapi;
mod simulation_store;
mod simulations;
mod upload;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderValue, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Extension, Json, Router, middleware};
use serde::Serialize;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::cors::{AllowHeaders, AllowMethods, Any, CorsLayer};
use utoipa::ToSchema;

pub use connections::serve;
pub use openapi::document;

use crate::protocol::{Call, Compression, Encoding, Endpoint, Folders, Intake, Tesseract};
use crate::workers::{Budget, Pool};
use error::ApiError;
use job_store::JobStore;
use observe::Metrics;
use simulation_store::SimulationStore;

/// It is not `Debug`, so that the token cannot reach a log.
pub struct Settings {
    pub token: Option<String>,
    pub allowed_origins: Vec<HeaderValue>,
    /// For clients that accept anything.
    pub encoding: Option<Encoding>,
    pub compression: Compression,
    pub most_body: usize,
    /// Bytes for all requests that are uploading, queued or running, and for their replies.
    pub request_memory: usize,
    /// Bytes for the results of jobs, finished or not.
    pub result_memory: usize,
    pub result_lifetime: Duration,
    /// How long a simulation may be idle.
    pub simulation_lifetime: Duration,
    /// How long an upload may be silent.
    pub stall_timeout: Duration,
    /// How long to go on taking requests once told to stop, while balancers notice.
    pub drain_delay: Duration,
    pub drain_timeout: Duration,
}

pub struct Service {
    settings: Settings,
    tesseracts: Vec<Arc<dyn Tesseract>>,
    pool: Arc<Pool<Call>>,
    folders: Folders,
    requests: Arc<Budget>,
    jobs: Arc<JobStore>,
    simulations: Arc<SimulationStore>,
    metrics: Metrics,
    draining: AtomicBool,
}

type Shared = State<Arc<Service>>;

/// What a computing route computes.
#[derive(Clone)]
struct Target {
    tesseract: Arc<dyn Tesseract>,
    endpoint: Endpoint,
}

impl Service {
    pub fn new(
        settings: Settings,
        tesseracts: Vec<Arc<dyn Tesseract>>,
        pool: Pool<Call>,
        folders: Folders,
    ) -> Self {
        let (pool, requests) = (Arc::new(pool), Budget::new(settings.request_memory));
        // Equal jobs share a place in the queue, so their number needs a bound of its own.
        let most_jobs = 2 * pool.settings().most_queued;
        let jobs = Arc::new(JobStore::new(most_jobs, settings.result_memory, settings.result_lifetime));
        // The other half has room for the largest body.
        let (most_bytes, lifetime) = (settings.request_memory / 2, settings.simulation_lifetime);
        let simulations = Arc::new(SimulationStore::new(requests.clone(), most_bytes, lifetime));
        let metrics = Metrics::new(pool.clone());
        Self {
            settings,
            tesseracts,
            pool,
            folders,
            requests,
            jobs,
            simulations,
            metrics,
            draining: AtomicBool::new(false),
        }
    }

    fn router(self: &Arc<Self>) -> Router {
        let mut guarded = Router::new().route("/metrics", get(observe::metrics));
        let mut open = Router::new().route("/ready", get(ready));
        for tesseract in &self.tesseracts {
            let schema = tesseract.schema();
            let path = |route: &str| format!("{}/{route}", schema.prefix);
            for endpoint in Endpoint::offered_by(schema) {
                let target = Extension(Target { tesseract: tesseract.clone(), endpoint });
                guarded = guarded
                    .route(&path(endpoint.name()), post(compute::answer).layer(target.clone()))
                    .route(&path(&format!("jobs/{}", endpoint.name())), post(jobs::submit).layer(target));
            }
            if let Some(simulator) = tesseract.simulator() {
                guarded = guarded.merge(simulations::routes(schema.prefix, simulator));
            }
            let document = Json(document(&**tesseract, &self.folders));
            guarded = guarded
                .route(&path("jobs/{id}"), get(jobs::status).delete(jobs::cancel))
                .route(&path("jobs/{id}/result"), get(jobs::result))
                .route(&path("openapi.json"), get(document))
                .route(&path("docs"), get(docs::page))
                .route(&path("docs/{file}"), get(docs::asset));
            open = open.route(
                &path("health"),
                get(|State(service): Shared| async move { Json(Health::of(&service.pool)) }),
            );
        }

        let cors = CorsLayer::new()
            .allow_origin(self.settings.allowed_origins.clone())
            .allow_methods(AllowMethods::mirror_request())
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers(Any);
        let mut router = guarded
            .route_layer(middleware::from_fn_with_state(self.clone(), auth::require_token))
            .merge(open)
            .fallback(async |upload: upload::Upload| upload.refuse(StatusCode::NOT_FOUND))
            .method_not_allowed_fallback(async |upload: upload::Upload| {
                upload.refuse(StatusCode::METHOD_NOT_ALLOWED)
            })
            .layer(CatchPanicLayer::custom(|_| {
                ApiError::internal("a request handler panicked").into_response()
            }));
        if !self.settings.allowed_origins.is_empty() {
            router = router.layer(cors);
        }
        router.layer(middleware::from_fn_with_state(self.clone(), observe::request)).with_state(self.clone())
    }

    fn intake(&self) -> Intake<'_> {
        let most_elements = self.pool.settings().most_cells;
        Intake { reservation: self.requests.reserve(), most_elements, folders: &self.folders }
    }

    fn refuse_if_draining(&self) -> Result<(), ApiError> {
        if self.draining.load(Relaxed) {
            return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down"));
        }
        Ok(())
    }
}

#[derive(Serialize, ToSchema)]
pub struct Health {
    /// Always `ok`.
    status: &'static str,
    /// `gpu` if any solve can go to a GPU, and otherwise `cpu`.
    backend: &'static str,
    devices: Vec<String>,
}

impl Health {
    pub fn of(pool: &Pool<Call>) -> Self {
        let devices = pool.devices();
        let backend = if devices.iter().any(|device| device.is_gpu) { "gpu" } else { "cpu" };
        Self { status: "ok", backend, devices: devices.into_iter().map(|device| device.name).collect() }
    }
}

async fn ready(State(service): Shared) -> Result<Json<Health>, ApiError> {
    service.refuse_if_draining()?;
    Ok(Json(Health::of(&service.pool)))
}
