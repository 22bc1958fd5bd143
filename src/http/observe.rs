//! Request ids, the request log and `/metrics`.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tracing::Instrument;

use super::Shared;
use super::error::{ApiError, header_text};
use crate::protocol::{Call, excerpt};
use crate::workers::{Pool, seconds_histogram};

const REQUEST_ID: &str = "x-request-id";

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    request_bytes: Gauge,
    jobs: Gauge,
    simulations: Gauge,
}

impl Metrics {
    pub fn new(pool: Arc<Pool<Call>>) -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("plenum"),
            requests: Family::default(),
            seconds: Family::new_with_constructor(seconds_histogram),
            request_bytes: Gauge::default(),
            jobs: Gauge::default(),
            simulations: Gauge::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("requests", "Requests answered", metrics.requests.clone());
        registry.register(
            "request_seconds",
            "Time from a request's head to its reply",
            metrics.seconds.clone(),
        );
        registry.register(
            "request_bytes",
            "Bytes held by requests in progress and by simulations",
            metrics.request_bytes.clone(),
        );
        registry.register("jobs", "Jobs that are active or whose results are kept", metrics.jobs.clone());
        registry.register("simulations", "Simulations that are held", metrics.simulations.clone());
        registry.register_collector(Box::new(pool));
        metrics
    }
}

pub async fn metrics(State(service): Shared) -> Result<Response, ApiError> {
    service.metrics.request_bytes.set(service.requests.used() as i64);
    service.metrics.jobs.set(service.jobs.count() as i64);
    service.metrics.simulations.set(service.simulations.count() as i64);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &service.metrics.registry)
        .map_err(ApiError::internal)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}

/// Logs the route and not the path, which may hold a job's secret id and would make labels without bound.
pub async fn request(State(service): Shared, request: Request, next: Next) -> Response {
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).map(excerpt);
    let id = given.map_or_else(|| format!("{:016x}", fastrand::u64(..)), str::to_owned);
    let route = request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();
    let (method, start) = (request.method().clone(), Instant::now());

    // At this level the id is kept on warnings and errors too, whatever the filter.
    let span = tracing::error_span!("request", id);
    let mut response = next.run(request).instrument(span.clone()).await;

    let (status, seconds) = (response.status(), start.elapsed().as_secs_f64());
    let (code, milliseconds) = (status.as_u16(), (seconds * 1e6).round() / 1e3);
    // Probes, polls and a simulation's many steps would drown the other requests.
    if (method.is_safe() || route.contains("/steps/")) && status.is_success() {
        tracing::debug!(parent: &span, %method, route, status = code, milliseconds);
    } else {
        tracing::info!(parent: &span, %method, route, status = code, milliseconds);
    }
    service.metrics.seconds.get_or_create(&[("route", route.clone())]).observe(seconds);
    service.metrics.requests.get_or_create(&[("route", route), ("status", code.to_string())]).inc();
    response.headers_mut().insert(REQUEST_ID, header_text(&id));
    response
}
