//! The Tesseract protocol, written once for any Tesseract and independent of HTTP.
//!
//! A body is parsed (`json`), checked against the Tesseract's [`Schema`] (`decode`, `decode_array`) and
//! becomes a [`Request`]. That is prepared into a [`Call`] for a worker, whose [`Reply`] is written in the
//! format that the client chose (`format`, `encode`). `simulation` keeps state between requests.

mod array;
mod call;
mod decode;
mod decode_array;
mod encode;
mod fault;
mod folders;
mod format;
mod jacobian;
mod json;
pub mod openapi;
mod request;
mod schema;
mod simulation;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use array::{Array, ArrayType, Dtype};
pub use call::{Call, Prepared};
pub use decode::Intake;
pub use encode::encode;
pub use fault::{Fault, Rejection, excerpt, suggestion};
pub use folders::{Folders, RunId};
pub use format::{Compression, Encoding, Format};
pub use jacobian::Blocks;
pub use json::{Block, Json};
pub use request::{Endpoint, Operation, Request, parse_object};
pub use schema::{Field, Kind, Presence, Schema};
pub use simulation::{Ledger, Plan, Simulation, SimulationSchema, Simulator, StepError};
pub use value::{FromValue, Value};

use crate::error::Result;
use crate::flow::Context;
use crate::workers::{Demand, Failure};

/// A function from inputs to outputs, as the protocol needs to know it.
pub trait Tesseract: Send + Sync {
    fn schema(&self) -> &Schema;

    /// The outputs of `apply`, with each array as a [`Value::Abstract`]. The inputs' arrays may be abstract.
    fn output_types(&self, inputs: &Value) -> Result<Value>;

    /// Makes every check that needs no solve. The inputs fit the schema, and its defaults are filled in.
    /// Memory beyond that of the inputs is claimed from `intake` first.
    fn prepare(&self, inputs: Value, intake: &mut Intake) -> Result<Box<dyn Model>, Failure>;

    /// For physics that a client may also step through time itself.
    fn simulator(&self) -> Option<Arc<dyn Simulator>> {
        None
    }
}

/// Flat C-order values by path, such as `chi` or `heat_sources.[0].power`.
pub type Leaves = BTreeMap<String, Vec<f64>>;

/// A Tesseract at one set of inputs.
///
/// The protocol checks paths and shapes, so a model sees only paths that its schema calls differentiable.
/// It may return more leaves than are wanted.
pub trait Model: Send {
    fn demand(&self) -> Demand;

    fn apply(&self, context: &mut Context) -> Result<Reply>;

    fn vjp(&self, _cotangents: &Leaves, _wanted: &[String], _context: &mut Context) -> Result<Leaves> {
        unreachable!("a schema with differentiable fields needs a model with derivatives")
    }

    fn jvp(&self, _tangents: &Leaves, _wanted: &[String], _context: &mut Context) -> Result<Leaves> {
        unreachable!("a schema with differentiable fields needs a model with derivatives")
    }

    /// The Jacobian's rows for these outputs. A model may share work between them.
    fn rows(
        &self,
        outputs: &[(String, ArrayType)],
        wanted: &[String],
        context: &mut Context,
    ) -> Result<Blocks> {
        jacobian::unit_products(outputs, wanted, |unit| self.vjp(unit, wanted, context))
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub body: Value,
    /// Sentences for a person. They travel beside the body, where a string would break tesseract-jax.
    pub warnings: Vec<String>,
}

impl From<Value> for Reply {
    fn from(body: Value) -> Self {
        Self { body, warnings: Vec::new() }
    }
}
