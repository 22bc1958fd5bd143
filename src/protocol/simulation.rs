//! State that a client steps through time, and the order that its requests must keep.
//!
//! Step n may be posted any number of times, each from the state that step n - 1 left, and is then
//! committed. Any request may be repeated at once without effect.

use super::{Field, Intake, Reply, Value};
use crate::backend::Device;
use crate::error::{Error, Result};
use crate::workers::{Demand, Failure};

pub struct SimulationSchema {
    pub inputs: Vec<Field>,
    /// The body of a step. Its member `commit` says whether to commit at once.
    pub motion: Vec<Field>,
    /// The reply to a step.
    pub exchange: Vec<Field>,
    /// What may be read between steps.
    pub fields: Vec<Field>,
    /// Inputs, and a step for them.
    pub examples: [serde_json::Value; 2],
}

/// The side of a Tesseract that offers simulations.
pub trait Simulator: Send + Sync {
    fn schema(&self) -> &SimulationSchema;

    /// Makes every check that needs no grid. The memory for that is claimed from `intake`.
    fn plan(&self, inputs: Value, intake: &mut Intake) -> Result<Box<dyn Plan>, Failure>;
}

pub trait Plan: Send {
    fn demand(&self) -> Demand;

    fn start(&self, device: &Device) -> Result<Box<dyn Simulation>>;
}

pub trait Simulation: Send {
    /// Works out the next step from the committed state, which it leaves as it is.
    fn pass(&mut self, motion: Value) -> Result<Reply>;

    /// Makes the last pass the committed state.
    fn commit(&mut self) -> Result<()>;

    fn reset(&mut self) -> Result<()>;

    /// One of its schema's fields.
    fn field(&mut self, name: &str) -> Result<Value>;
}

#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error("{0}")]
    OutOfOrder(String),
    #[error(transparent)]
    Failed(#[from] Error),
}

/// A simulation, with how far it has come.
pub struct Ledger {
    pub simulation: Box<dyn Simulation>,
    /// The number of steps committed, which is also the number of the next.
    pub step: u64,
    /// Of the next step, so far.
    pub passes: u64,
    /// The last pass, unless it failed: its step, a hash of its motion, and its reply.
    last: Option<(u64, u128, Reply)>,
}

impl Ledger {
    pub fn new(simulation: Box<dyn Simulation>) -> Self {
        Self { simulation, step: 0, passes: 0, last: None }
    }

    pub fn post(&mut self, step: u64, mut motion: Value) -> Result<Reply, StepError> {
        let commit: bool = motion.take("commit");
        let identity = motion.identity();
        let reply = match &self.last {
            // Working it out again would give the same wrenches, but would mislead the relaxation.
            Some((known, same, reply)) if (*known, *same) == (step, identity) => reply.clone(),
            _ => {
                self.expect(step)?;
                self.last = None;
                let reply = self.simulation.pass(motion)?;
                self.passes += 1;
                self.last.insert((step, identity, reply)).2.clone()
            }
        };
        if commit {
            self.commit(step)?;
        }
        Ok(reply)
    }

    pub fn commit(&mut self, step: u64) -> Result<(), StepError> {
        if self.step.checked_sub(1) == Some(step) {
            return Ok(());
        }
        self.expect(step)?;
        if self.last.as_ref().is_none_or(|last| last.0 != step) {
            let message = format!("step {step} has not been posted, or its last pass failed; post it first");
            return Err(StepError::OutOfOrder(message));
        }
        self.simulation.commit()?;
        (self.step, self.passes) = (step + 1, 0);
        Ok(())
    }

    pub fn reset(&mut self) -> Result<()> {
        (self.step, self.passes, self.last) = (0, 0, None);
        self.simulation.reset()
    }

    fn expect(&self, step: u64) -> Result<(), StepError> {
        let next = self.step;
        let message = match step.cmp(&next) {
            std::cmp::Ordering::Equal => return Ok(()),
            std::cmp::Ordering::Less => format!("step {step} is already committed; the next is step {next}"),
            std::cmp::Ordering::Greater => {
                format!("step {step} is too early; post and commit step {next} first")
            }
        };
        Err(StepError::OutOfOrder(message))
    }
}
