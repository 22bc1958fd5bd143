//! Why a request was turned away, in the form that the Python client raises as a validation error.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

use super::value::list_index;
use crate::error::Error;
use crate::workers::Failure;

/// One thing wrong with a request.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Fault {
    /// A stable name for the cause.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// The path to the field at fault.
    pub loc: Vec<Segment>,
    /// The cause and a remedy, in words.
    pub msg: String,
    /// Always null: an input can be megabytes long.
    #[schema(value_type = Option<Object>)]
    pub input: (),
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Segment {
    Name(String),
    Index(usize),
}

impl Fault {
    pub fn new(kind: &'static str, loc: Vec<Segment>, msg: impl Into<String>) -> Self {
        Self { kind, loc, msg: msg.into(), input: () }
    }

    /// A fault at a dotted path, such as `body.inputs.heat_sources.[0]`.
    pub fn at(kind: &'static str, path: &str, msg: impl Into<String>) -> Self {
        let segment =
            |name: &str| list_index(name).map_or_else(|| Segment::Name(name.into()), Segment::Index);
        Self::new(kind, path.split_terminator('.').map(segment).collect(), msg)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |segment: &Segment| match segment {
            Segment::Name(name) => name.escape_debug().to_string(),
            Segment::Index(index) => format!("[{index}]"),
        };
        let path: Vec<_> = self.loc.iter().skip(usize::from(self.loc.len() > 1)).map(name).collect();
        write!(formatter, "{}: {}", path.join("."), self.msg)
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Rejection {
    /// The request is at fault.
    #[error("{}", .0.iter().map(Fault::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Fault>),
    /// The server could not or would not do it.
    #[error(transparent)]
    Failed(Failure),
}

impl From<Fault> for Rejection {
    fn from(fault: Fault) -> Self {
        Self::Invalid(vec![fault])
    }
}

impl From<Failure> for Rejection {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Solve(Error::Refused { kind, field, message }) => {
                Fault::at(kind, &format!("body.inputs.{field}"), message).into()
            }
            failure => Self::Failed(failure),
        }
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Failure::Solve(error).into()
    }
}

/// Enough of a client's text to recognise it in a message.
pub fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(80)]
}

/// The end of a message about an unknown name: the nearest known name, or else all of them.
pub fn suggestion(unknown: &str, known: &[&str]) -> String {
    let unknown = excerpt(unknown).trim().to_lowercase();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&unknown, name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((similarity, name)) if similarity > 0.8 => format!("did you mean `{name}`?"),
        _ => format!("expected one of: {}", known[..known.len().min(32)].join(", ")),
    }
}
