//! Every error's status and body.

use std::fmt::Display;

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::Error;
use crate::protocol::{Fault, Rejection, StepError};
use crate::workers::Failure;

#[derive(Debug, Clone, Serialize)]
pub struct ApiError {
    #[serde(skip)]
    pub status: StatusCode,
    /// A list of faults in a 422, an object in a 406, and otherwise a sentence.
    pub detail: Value,
    /// Whether the same request may succeed in a moment.
    #[serde(skip)]
    pub is_passing: bool,
}

impl ApiError {
    pub fn new(status: StatusCode, detail: impl Into<Value>) -> Self {
        Self { status, detail: detail.into(), is_passing: status == StatusCode::SERVICE_UNAVAILABLE }
    }

    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "internal error");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }
}

impl From<Rejection> for ApiError {
    fn from(rejection: Rejection) -> Self {
        let failure = match rejection {
            Rejection::Invalid(faults) => return Self::new(StatusCode::UNPROCESSABLE_ENTITY, json!(faults)),
            Rejection::Failed(failure) => failure,
        };
        let status = match failure {
            Failure::Full | Failure::Solve(Error::Cancelled) => StatusCode::SERVICE_UNAVAILABLE,
            Failure::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Failure::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
            Failure::Solve(_) => return Self::internal(failure),
        };
        Self::new(status, failure.to_string())
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        Rejection::from(failure).into()
    }
}

impl From<Fault> for ApiError {
    fn from(fault: Fault) -> Self {
        Rejection::from(fault).into()
    }
}

impl From<StepError> for ApiError {
    fn from(error: StepError) -> Self {
        match error {
            StepError::OutOfOrder(message) => Self::new(StatusCode::CONFLICT, message),
            StepError::Failed(Error::Refused { kind, field, message }) => {
                Fault::at(kind, &format!("body.{field}"), message).into()
            }
            StepError::Failed(error) => Failure::Solve(error).into(),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let header = match self.status {
            _ if self.is_passing => Some([(RETRY_AFTER, "1")]),
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, r#"Basic realm="plenum""#)]),
            _ => None,
        };
        (self.status, header, Json(self)).into_response()
    }
}

/// Text as a header value: anything but printable ASCII is escaped.
pub fn header_text(text: &str) -> HeaderValue {
    let escape =
        |c: char| if matches!(c, ' '..='~') { c.to_string() } else { c.escape_default().to_string() };
    HeaderValue::try_from(text.chars().map(escape).collect::<String>()).expect("it is printable ASCII")
}
