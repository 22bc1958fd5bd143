//! `plenum check-gradients`, with the flags of `tesseract run IMAGE check-gradients`.

use std::io::{Write, stdout};

use clap::Args;

use super::local::{Local, Options};
use super::{Error, Result};
use crate::protocol::{Array, Endpoint, Leaves, Operation, Request, Value};

/// An entry smaller than this share of its gradient's largest is judged on that scale instead of its own:
/// differences cannot resolve it.
const NOISE_FLOOR: f64 = 1e-3;
/// The `tol` that the differenced values are solved to. This share of a value is noise in its difference.
const TOLERANCE: f64 = 1e-11;
/// The usual step, as a share of the input's largest element.
const STEP: f64 = 1e-4;

#[derive(Args)]
pub struct CheckGradients {
    /// The body of an apply: JSON, @FILE, or - for stdin
    payload: String,
    /// An input to check; may be repeated [default: all]
    #[arg(long, value_name = "PATH")]
    input_paths: Vec<String>,
    /// An output to check; may be repeated [default: all]
    #[arg(long, value_name = "PATH")]
    output_paths: Vec<String>,
    /// An endpoint to check; may be repeated [default: all]
    #[arg(long, value_name = "NAME", value_parser = Endpoint::DERIVATIVES.map(Endpoint::name))]
    endpoints: Vec<String>,
    /// The step of the differences [default: 1e-4 of the input's largest element]
    #[arg(long)]
    eps: Option<f64>,
    /// The step for one input; may be repeated
    #[arg(long, value_name = "PATH=STEP", value_parser = step_for)]
    eps_for: Vec<(String, f64)>,
    /// The relative error allowed
    #[arg(long, default_value_t = 0.01)]
    rtol: f64,
    /// The most elements of each input to try; each costs two solves
    #[arg(long, default_value = "10")]
    max_evals: std::num::NonZero<usize>,
    /// The most failures to print for each endpoint
    #[arg(long, default_value_t = 10)]
    max_failures: usize,
    /// Chooses the elements
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The reference's flags, which have no effect: every differentiable output is one number
    #[arg(long = "max-output-samples", hide = true)]
    _max_output_samples: Option<usize>,
    #[arg(long = "show-progress", alias = "no-show-progress", hide = true)]
    _show_progress: bool,
    #[command(flatten)]
    options: Options,
}

fn step_for(text: &str) -> Result<(String, f64), &'static str> {
    text.split_once('=')
        .and_then(|(path, step)| Some((path.into(), step.parse().ok()?)))
        .ok_or("expected PATH=STEP")
}

/// One derivative as an endpoint gives it, against its central difference.
struct Comparison {
    endpoint: Endpoint,
    /// What went wrong, if they differ.
    failure: Option<String>,
}

impl CheckGradients {
    pub fn run(self) -> Result {
        let local = self.options.start()?;
        let mut values = local.parse(Endpoint::Apply, &self.payload)?.inputs;
        // Cold solves of nearby inputs make nearly the same error, which then drops out of their difference.
        if let Some(warm_start) = values.at_mut("warm_start") {
            *warm_start = Value::Boolean(false);
        }
        let schema = local.tesseract.schema();
        let inputs = select(schema.differentiable_inputs(&values), &self.input_paths)?;
        select(schema.differentiable_inputs(&values), self.eps_for.iter().map(|(path, _)| path))?;
        let reply = local.call(Request { inputs: values.clone(), operation: Operation::Apply })?;
        let outputs = select(schema.differentiable_outputs(&reply), &self.output_paths)?;

        let (point, mut random) =
            (Point { local: &local, values, outputs }, fastrand::Rng::with_seed(self.seed));
        let mut comparisons = Vec::new();
        for input in &inputs {
            let elements = point.elements(input).len();
            let indices = random.choose_multiple(0..elements, self.max_evals.get().min(elements));
            comparisons.extend(self.compare(&point, input, &indices)?);
        }
        self.report(&comparisons)
    }

    fn endpoints(&self) -> impl Iterator<Item = Endpoint> {
        let is_chosen =
            |it: &Endpoint| self.endpoints.is_empty() || self.endpoints.iter().any(|name| name == it.name());
        Endpoint::DERIVATIVES.into_iter().filter(is_chosen)
    }

    fn step(&self, point: &Point, input: &str) -> f64 {
        let given = self.eps_for.iter().rfind(|(path, _)| path == input).map(|&(_, step)| step);
        let size = largest(&point.elements(input));
        given.or(self.eps).unwrap_or(STEP * if size > 0.0 { size } else { 1.0 })
    }

    fn compare(&self, point: &Point, input: &str, indices: &[usize]) -> Result<Vec<Comparison>> {
        let step = self.step(point, input);
        let gradients = point.gradients(input)?;
        let checks_jacobian = self.endpoints().any(|endpoint| endpoint == Endpoint::Jacobian);
        let jacobian = if checks_jacobian { point.jacobian(input)? } else { Vec::new() };

        let mut comparisons = Vec::new();
        for &index in indices {
            let (above, below) = (point.shifted(input, index, step)?, point.shifted(input, index, -step)?);
            let column = |rows: &[Vec<f64>]| rows.iter().map(|row| row[index]).collect();
            for endpoint in self.endpoints() {
                let slopes: Vec<f64> = match endpoint {
                    Endpoint::Jvp => point.slopes(input, index)?,
                    Endpoint::Jacobian => column(&jacobian),
                    _ => column(&gradients),
                };
                for (n, (output, given)) in point.outputs.iter().zip(slopes).enumerate() {
                    let expected = (above[n] - below[n]) / (2.0 * step);
                    let scale = expected.abs().max(NOISE_FLOOR * largest(&gradients[n]));
                    let agrees =
                        (given - expected).abs() <= self.rtol * scale + TOLERANCE * (above[n] / step).abs();
                    let describe = || {
                        format!("d {output} / d {input}[{index}] is {given:e}; differences give {expected:e}")
                    };
                    comparisons.push(Comparison { endpoint, failure: (!agrees).then(describe) });
                }
            }
        }
        Ok(comparisons)
    }

    fn report(&self, comparisons: &[Comparison]) -> Result {
        for endpoint in self.endpoints() {
            let own = comparisons.iter().filter(|comparison| comparison.endpoint == endpoint);
            let failures: Vec<_> = own.clone().filter_map(|comparison| comparison.failure.as_ref()).collect();
            let verdict = if failures.is_empty() { "passed" } else { "failed" };
            writeln!(
                stdout(),
                "{}: {verdict} ({} failures in {} checks)",
                endpoint.name(),
                failures.len(),
                own.count()
            )?;
            failures
                .iter()
                .take(self.max_failures)
                .try_for_each(|failure| writeln!(stdout(), "  {failure}"))?;
        }
        if comparisons.iter().any(|comparison| comparison.failure.is_some()) {
            return Err(Error::Failed(
                "some derivatives differ; a step across a kink can cause that, so try another --eps".into(),
            ));
        }
        Ok(())
    }
}

/// The chosen paths, or all that are available if none are chosen.
fn select<'a>(available: Vec<String>, chosen: impl IntoIterator<Item = &'a String>) -> Result<Vec<String>> {
    let chosen: Vec<_> = chosen.into_iter().cloned().collect();
    match chosen.iter().find(|path| !available.contains(path)) {
        Some(path) => Err(Error::Usage(format!("{path} is not one of: {}", available.join(", ")))),
        None if available.is_empty() => Err(Error::Usage("nothing here is differentiable".into())),
        None => Ok(if chosen.is_empty() { available } else { chosen }),
    }
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| value.abs().max(largest))
}

/// The inputs at which to check. Each of its results has an entry for each of the `outputs`.
struct Point<'a> {
    local: &'a Local,
    values: Value,
    outputs: Vec<String>,
}

impl Point<'_> {
    fn elements(&self, input: &str) -> Vec<f64> {
        self.values.get::<Array>(input).values
    }

    /// Its warnings are those that were shown for the point itself.
    fn call(&self, inputs: Value, operation: Operation) -> Result<Value> {
        Ok(self.local.follow(Request { inputs, operation })?.0.body)
    }

    fn numbers(&self, reply: &Value) -> Vec<f64> {
        self.outputs.iter().map(|output| reply.get(output)).collect()
    }

    fn shifted(&self, input: &str, index: usize, step: f64) -> Result<Vec<f64>> {
        let mut inputs = self.values.clone();
        if let Some(Value::Array(array)) = inputs.at_mut(input) {
            array.values[index] += step;
        }
        if let Some(tol) = inputs.at_mut("tol") {
            *tol = tol.get::<Option<f64>>("").map_or(TOLERANCE, |tol| tol.min(TOLERANCE)).into();
        }
        Ok(self.numbers(&self.call(inputs, Operation::Apply)?))
    }

    fn slopes(&self, input: &str, index: usize) -> Result<Vec<f64>> {
        let unit = (0..self.elements(input).len()).map(|other| f64::from(other == index)).collect();
        let operation =
            Operation::Jvp { tangents: Leaves::from([(input.into(), unit)]), outputs: self.outputs.clone() };
        Ok(self.numbers(&self.call(self.values.clone(), operation)?))
    }

    fn gradients(&self, input: &str) -> Result<Vec<Vec<f64>>> {
        let gradient = |output: &String| {
            let operation = Operation::Vjp {
                cotangents: Leaves::from([(output.clone(), vec![1.0])]),
                inputs: vec![input.into()],
            };
            Ok(self.call(self.values.clone(), operation)?.take::<Array>(input).values)
        };
        self.outputs.iter().map(gradient).collect()
    }

    fn jacobian(&self, input: &str) -> Result<Vec<Vec<f64>>> {
        let operation = Operation::Jacobian { inputs: vec![input.into()], outputs: self.outputs.clone() };
        let mut jacobian = self.call(self.values.clone(), operation)?;
        Ok(self
            .outputs
            .iter()
            .map(|output| jacobian.take::<Array>(&format!("{output}.{input}")).values)
            .collect())
    }
}
