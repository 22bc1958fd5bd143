//! The computing routes: a body in, a worker's reply out.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{FromRequestParts, Query, State};
use axum::http::header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, ORIGIN};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;

use super::error::{ApiError, header_text};
use super::upload::Upload;
use super::{Service, Shared, Target};
use crate::protocol::{self, Compression, Encoding, Fault, Format, Prepared, Reply, Request, RunId};
use crate::workers::{Failure, Finished, Reservation};

/// A reply with fewer bytes of arrays is encoded sooner than it could be handed to another thread.
const SMALL_REPLY: usize = 8192;

/// When the client disconnects, hyper drops this future, and with it the ticket that keeps the solve alive.
pub async fn answer(
    State(service): Shared,
    Extension(target): Extension<Target>,
    wanted: Result<Wanted, ApiError>,
    headers: HeaderMap,
    upload: Upload,
) -> Result<Response, ApiError> {
    let mut wanted = wanted?;
    let prepared = prepare(&service, target, &headers, upload).await?;
    wanted.make_room(prepared.reply_elements())?;
    let finished = match prepared {
        Prepared::Answered(reply) => Finished::at_once(reply),
        Prepared::Call(call) => service.pool.submit(call)?.outcome().await?,
    };
    respond(service, finished, wanted).await
}

pub async fn prepare(
    service: &Arc<Service>,
    Target { tesseract, endpoint }: Target,
    headers: &HeaderMap,
    upload: Upload,
) -> Result<Prepared, ApiError> {
    check_content(headers)?;
    let (body, body_room) = upload.read(service).await?;
    let service = service.clone();
    blocking(move || {
        let mut intake = service.intake();
        let request = Request::parse(&*tesseract, endpoint, &body, &mut intake)?;
        drop((body, body_room));
        Ok(request.prepare(&*tesseract, intake)?)
    })
    .await
}

/// Any content type is read as JSON, because curl sends a form's by default. A browser must say JSON:
/// that makes it ask first, so a page on another site cannot spend this server's time.
pub fn check_content(headers: &HeaderMap) -> Result<(), ApiError> {
    let refuse = |message| Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    let is_json =
        headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    if headers.contains_key(ORIGIN) && !is_json {
        return refuse("a browser must send Content-Type: application/json");
    }
    if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return refuse("the body cannot be compressed as a whole; compress its arrays with lz4");
    }
    Ok(())
}

/// How the client wants its reply.
pub struct Wanted {
    format: Format,
    run: RunId,
    room: Reservation,
}

impl Wanted {
    /// Claims memory for a reply's arrays and their text, so that a small request for a large reply is
    /// refused before its solve and cannot exhaust the server after it.
    pub fn make_room(&mut self, elements: usize) -> Result<(), Failure> {
        self.room.grow(elements.saturating_mul(size_of::<f64>() + self.format.encoding.most_bytes()))
    }
}

/// A reply's text, which keeps its room until the client has taken it.
struct Outgoing {
    text: Vec<u8>,
    _room: Reservation,
}

impl AsRef<[u8]> for Outgoing {
    fn as_ref(&self) -> &[u8] {
        &self.text
    }
}

impl FromRequestParts<Arc<Service>> for Wanted {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, ApiError> {
        #[derive(Deserialize)]
        struct Parameters {
            run_id: Option<String>,
        }
        let Query(Parameters { run_id }) = Query::try_from_uri(&parts.uri)
            .map_err(|error| Fault::at("value_error", "query", error.body_text()))?;
        let run = run_id.map(|id| id.parse()).transpose()?.unwrap_or_default();

        let accept: Vec<_> = parts.headers.get_all(ACCEPT).iter().flat_map(|value| value.to_str()).collect();
        let (settings, available) = (&service.settings, Encoding::available(&service.folders));
        let format = Format::negotiate(&accept.join(","), settings.encoding, settings.compression, available);
        let format = format.ok_or_else(|| {
            let detail = json!({
                "message": "No format in the Accept header is available; binref needs --output-path.",
                "available_formats": available.iter().map(|encoding| encoding.name()).collect::<Vec<_>>(),
                "available_gpu_transports": ["none"],
                "available_compressions": Compression::NAMES,
            });
            ApiError::new(StatusCode::NOT_ACCEPTABLE, detail)
        })?;
        Ok(Self { format, run, room: service.requests.reserve() })
    }
}

pub async fn respond(
    service: Arc<Service>,
    finished: Arc<Finished<Reply>>,
    Wanted { format, run, room }: Wanted,
) -> Result<Response, ApiError> {
    let is_quick = finished.output.body.bytes() < SMALL_REPLY && format.encoding != Encoding::Binref;
    let write = move || {
        let Finished { output, queued, ran } = &*finished;
        let text = protocol::encode(&output.body, format, &service.folders, &run)
            .map_err(|error| ApiError::internal(format!("cannot write to the output folder: {error}")))?;
        let [queued, ran] = [queued, ran].map(|duration| duration.as_secs_f64() * 1e3);
        let timing = format!("queue;dur={queued:.3}, solve;dur={ran:.3}");
        let headers = [("content-type", format.encoding.media_type()), ("server-timing", &timing)];
        let warnings = output.warnings.iter().map(|warning| ("plenum-warning", header_text(warning)));
        let body = Bytes::from_owner(Outgoing { text, _room: room });
        Ok((headers, AppendHeaders(warnings), body).into_response())
    };
    if is_quick { write() } else { blocking(write).await }
}

/// Runs `work` off the threads that serve connections.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work)).await.map_err(ApiError::internal)?
}
