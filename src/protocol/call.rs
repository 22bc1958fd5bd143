//! A checked request on its way to a worker, and what the worker does with it.

use std::hash::{Hash, Hasher};

use super::jacobian::jacobian;
use super::value::digest;
use super::{ArrayType, Intake, Leaves, Model, Operation, Rejection, Reply, Request, Tesseract, Value};
use crate::error::Result;
use crate::flow::Context;
use crate::workers::{Demand, Failure, Reservation, Work};

pub enum Prepared {
    /// It needed no worker.
    Answered(Reply),
    Call(Call),
}

impl Prepared {
    /// How many array elements its reply will hold.
    pub fn reply_elements(&self) -> usize {
        if let Self::Call(call) = self { call.reply_elements } else { 0 }
    }
}

pub struct Call {
    model: Box<dyn Model>,
    task: Task,
    identity: u128,
    reply_elements: usize,
    /// Holds the call's room in the queue.
    _reservation: Reservation,
}

/// Paths, each with the type of its derivative.
pub(super) type Typed = Vec<(String, ArrayType)>;

enum Task {
    Apply,
    Jacobian { inputs: Typed, outputs: Typed },
    Jvp { tangents: Leaves, outputs: Typed },
    Vjp { cotangents: Leaves, inputs: Typed },
}

impl Request {
    pub fn prepare(self, tesseract: &dyn Tesseract, mut intake: Intake) -> Result<Prepared, Rejection> {
        let identity = self.identity(tesseract);
        let Self { inputs: values, operation } = self;
        let types = tesseract.output_types(&values)?;
        let typed = |paths: Vec<String>, tree: &Value| -> Typed {
            let derivative = |path: &str| tree.at(path).array_type().expect("paths are checked").derivative();
            paths.into_iter().map(|path| (path.clone(), derivative(&path))).collect()
        };
        let task = match operation {
            Operation::AbstractEval => return Ok(Prepared::Answered(types.into())),
            Operation::Apply => Task::Apply,
            Operation::Jvp { tangents, outputs } => Task::Jvp { tangents, outputs: typed(outputs, &types) },
            Operation::Vjp { cotangents, inputs } => Task::Vjp { cotangents, inputs: typed(inputs, &values) },
            Operation::Jacobian { inputs, outputs } => {
                Task::Jacobian { inputs: typed(inputs, &values), outputs: typed(outputs, &types) }
            }
        };
        let reply_elements = match &task {
            Task::Apply => types.arrays().iter().map(|(_, kind)| kind.elements()).sum(),
            Task::Jvp { outputs: wanted, .. } | Task::Vjp { inputs: wanted, .. } => elements(wanted),
            Task::Jacobian { inputs, outputs } => elements(inputs).saturating_mul(elements(outputs)),
        };
        if matches!(task, Task::Jacobian { .. }) && reply_elements / 4 > intake.most_elements {
            let message = format!("a Jacobian of {reply_elements} entries is too large; use its products");
            return Err(Failure::TooLarge(message).into());
        }
        let model = tesseract.prepare(values, &mut intake)?;
        Ok(Prepared::Call(Call { model, task, identity, reply_elements, _reservation: intake.reservation }))
    }

    /// A hash of what was decoded rather than of the body, which may only name a file.
    fn identity(&self, tesseract: &dyn Tesseract) -> u128 {
        digest(|hasher| {
            (tesseract.schema().name, &self.inputs, std::mem::discriminant(&self.operation)).hash(hasher);
            match &self.operation {
                Operation::Apply | Operation::AbstractEval => {}
                Operation::Jacobian { inputs, outputs } => (inputs, outputs).hash(hasher),
                Operation::Jvp { tangents: leaves, outputs: paths }
                | Operation::Vjp { cotangents: leaves, inputs: paths } => {
                    paths.hash(hasher);
                    for (path, values) in leaves {
                        path.hash(hasher);
                        hasher.write(bytemuck::cast_slice(values));
                    }
                }
            }
        })
    }
}

impl Work for Call {
    type Output = Reply;

    fn demand(&self) -> Demand {
        self.model.demand()
    }

    fn identity(&self) -> u128 {
        self.identity
    }

    fn run(&self, context: &mut Context) -> Result<Reply> {
        let model = &*self.model;
        let body = match &self.task {
            Task::Apply => return model.apply(context),
            Task::Jvp { tangents, outputs } => {
                shaped(model.jvp(tangents, &paths(outputs), context)?, outputs)
            }
            Task::Vjp { cotangents, inputs } => {
                shaped(model.vjp(cotangents, &paths(inputs), context)?, inputs)
            }
            Task::Jacobian { inputs, outputs } => jacobian(model, inputs, outputs, context)?,
        };
        Ok(body.into())
    }
}

pub(super) fn paths(typed: &Typed) -> Vec<String> {
    typed.iter().map(|(path, _)| path.clone()).collect()
}

pub(super) fn elements(typed: &Typed) -> usize {
    typed.iter().map(|(_, kind)| kind.elements()).sum()
}

fn shaped(mut leaves: Leaves, wanted: &Typed) -> Value {
    Value::object(wanted.iter().map(|(path, kind)| {
        let values = leaves.remove(path).expect("a model returns every wanted leaf");
        (path, Value::Array(kind.clone().with(values)))
    }))
}
