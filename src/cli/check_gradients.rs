//! `plenum check-gradients`, with the flags of `tesseract run IMAGE check-gradients`.

use std::io::{Write, stdout};

use clap::Args;

use super::local::{Local, Options};
use super::{Error, Result};
use crate::protocol::{Array, Endpoint, Leaves, Operation, Request, Value};

/// An entry smaller than this share of its gradient's largest is judged on that scale instead of its own:
/// differences cannot resolve it.
const NOISE_FLOOR: f64 = 1e-3;

#[derive(Args)]
pub struct CheckGradients {
    /// The body of an apply: JSON, @FILE, or - for stdin. A tight `tol` keeps noise out of the differences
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
    /// The step of the differences
    #[arg(long, default_value_t = 1e-4)]
    eps: f64,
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
    /// The reference's flags, which have no effect: array outputs are checked through one random weighting
    #[arg(long = "max-output-samples", hide = true)]
    _max_output_samples: Option<usize>,
    #[arg(long = "show-progress", alias = "no-show-progress", hide = true)]
    _show_progress: bool,
    #[command(flatten)]
    options: Options,
}

fn step_for(text: &str) -> std::result::Result<(String, f64), &'static str> {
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
        let types = local.call(Request { inputs: values.clone(), operation: Operation::AbstractEval })?;
        let inputs = select(schema.differentiable_inputs(&values), &self.input_paths)?;
        let outputs = select(schema.differentiable_outputs(&types), &self.output_paths)?;
        select(schema.differentiable_inputs(&values), self.eps_for.iter().map(|(path, _)| path))?;

        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut weights = |path: &String| {
            let elements = types.at(path).array_type().map_or(0, |kind| kind.elements());
            (
                path.clone(),
                (0..elements).map(|_| if random.bool() || elements == 1 { 1.0 } else { -1.0 }).collect(),
            )
        };
        let point = Point { local: &local, values, weights: outputs.iter().map(&mut weights).collect() };
        let mut comparisons = Vec::new();
        for input in &inputs {
            let elements = point.values.at(input).array_type().map_or(0, |kind| kind.elements());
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

    fn compare(&self, point: &Point, input: &str, indices: &[usize]) -> Result<Vec<Comparison>> {
        let step = self.eps_for.iter().rfind(|(path, _)| path == input).map_or(self.eps, |&(_, step)| step);
        let difference =
            |&index: &usize| Ok([point.shifted(input, index, step)?, point.shifted(input, index, -step)?]);
        let differences = indices.iter().map(difference).collect::<Result<Vec<_>>>()?;

        let mut comparisons = Vec::new();
        for output in point.weights.keys() {
            let gradient = point.gradient(Endpoint::Vjp, input, output)?;
            let floor = NOISE_FLOOR * gradient.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
            for endpoint in self.endpoints() {
                let gradient = (endpoint != Endpoint::Jvp)
                    .then(|| point.gradient(endpoint, input, output))
                    .transpose()?;
                for (&index, [above, below]) in indices.iter().zip(&differences) {
                    let expected = (point.weigh(above, output) - point.weigh(below, output)) / (2.0 * step);
                    let given = gradient
                        .as_ref()
                        .map_or_else(|| point.slope(input, index, output), |g| Ok(g[index]))?;
                    let agrees = (given - expected).abs() <= self.rtol * expected.abs().max(floor);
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
                "some derivatives differ; a tighter `tol` or another --eps may settle it".into(),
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

/// The inputs at which to check, and the weights that make each output one number.
struct Point<'a> {
    local: &'a Local,
    values: Value,
    weights: Leaves,
}

impl Point<'_> {
    fn call(&self, operation: Operation) -> Result<Value> {
        self.local.call(Request { inputs: self.values.clone(), operation })
    }

    fn weigh(&self, outputs: &Value, output: &str) -> f64 {
        outputs
            .get::<Array>(output)
            .values
            .iter()
            .zip(&self.weights[output])
            .map(|(value, weight)| value * weight)
            .sum()
    }

    fn shifted(&self, input: &str, index: usize, step: f64) -> Result<Value> {
        let mut inputs = self.values.clone();
        if let Some(Value::Array(array)) = inputs.at_mut(input) {
            array.values[index] += step;
        }
        self.local.call(Request { inputs, operation: Operation::Apply })
    }

    fn slope(&self, input: &str, index: usize, output: &str) -> Result<f64> {
        let mut unit = vec![0.0; self.values.get::<Array>(input).values.len()];
        unit[index] = 1.0;
        let tangents = Leaves::from([(input.into(), unit)]);
        Ok(self.weigh(&self.call(Operation::Jvp { tangents, outputs: vec![output.into()] })?, output))
    }

    /// The whole gradient of the weighted output, from the VJP or from the Jacobian.
    fn gradient(&self, endpoint: Endpoint, input: &str, output: &str) -> Result<Vec<f64>> {
        let (inputs, weights) = (vec![input.to_owned()], &self.weights[output]);
        if endpoint == Endpoint::Vjp {
            let cotangents = Leaves::from([(output.into(), weights.clone())]);
            return Ok(self.call(Operation::Vjp { cotangents, inputs })?.take::<Array>(input).values);
        }
        let jacobian = self.call(Operation::Jacobian { inputs, outputs: vec![output.into()] })?;
        let rows = jacobian.get::<Value>(output).take::<Array>(input).values;
        let columns = rows.len() / weights.len().max(1);
        let column =
            |index| rows.iter().skip(index).step_by(columns).zip(weights).map(|(entry, w)| entry * w).sum();
        Ok((0..columns).map(column).collect())
    }
}
