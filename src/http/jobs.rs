//! The `/jobs` routes, for solves that outlast a proxy's patience.

use axum::extract::{Path, State};
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};

use super::compute::{self, Wanted};
use super::error::ApiError;
use super::job_store::JobStatus;
use super::upload::Upload;
use super::{Shared, Target};

pub async fn submit(
    State(service): Shared,
    Extension(target): Extension<Target>,
    headers: HeaderMap,
    upload: Upload,
) -> Result<Response, ApiError> {
    service.refuse_if_draining()?;
    let endpoint = target.endpoint;
    let prepared = compute::prepare(&service, target, &headers, upload).await?;
    let status = service.jobs.add(endpoint, prepared, &service.pool)?;
    // The location is relative, so that it holds behind a proxy that adds a prefix.
    Ok((StatusCode::ACCEPTED, [(LOCATION, status.id.clone())], Json(status)).into_response())
}

pub async fn status(State(service): Shared, Path(id): Path<String>) -> Result<Json<JobStatus>, ApiError> {
    service.jobs.status(&id).map(Json)
}

pub async fn result(
    State(service): Shared,
    Path(id): Path<String>,
    mut wanted: Wanted,
) -> Result<Response, ApiError> {
    let response = match service.jobs.outcome(&id)? {
        Ok(finished) => {
            wanted.make_room(finished.output.body.bytes() / size_of::<f64>())?;
            compute::respond(service.clone(), finished, wanted).await?
        }
        Err(error) => error.into_response(),
    };
    service.jobs.mark_fetched(&id);
    Ok(response)
}

pub async fn cancel(State(service): Shared, Path(id): Path<String>) -> Result<StatusCode, ApiError> {
    service.jobs.remove(&id).map(|()| StatusCode::NO_CONTENT)
}
