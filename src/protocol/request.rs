//! The body of each endpoint.

use super::decode::{Decoder, all};
use super::json::{Members, standardise};
use super::{ArrayType, Fault, Field, Intake, Json, Leaves, Rejection, Schema, Tesseract, Value};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Endpoint {
    Apply,
    AbstractEval,
    Jacobian,
    Jvp,
    Vjp,
}

impl Endpoint {
    pub const DERIVATIVES: [Self; 3] = [Self::Vjp, Self::Jvp, Self::Jacobian];

    pub fn offered_by(schema: &Schema) -> Vec<Self> {
        let derivatives = Self::DERIVATIVES.into_iter().filter(|_| schema.is_differentiable());
        [Self::Apply, Self::AbstractEval].into_iter().chain(derivatives).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::AbstractEval => "abstract_eval",
            Self::Jacobian => "jacobian",
            Self::Jvp => "jacobian_vector_product",
            Self::Vjp => "vector_jacobian_product",
        }
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::Apply => "Compute the outputs",
            Self::AbstractEval => "Give the outputs' shapes and dtypes, without solving",
            Self::Jacobian => "Differentiate the chosen outputs by the chosen inputs",
            Self::Jvp => "Carry a change in the inputs forward to the outputs",
            Self::Vjp => "Give the gradient of a weighted sum of the outputs",
        }
    }

    /// The keys of its body: the inputs, then the input paths, the output paths and the vector, if any.
    pub(super) fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Apply | Self::AbstractEval => &["inputs"],
            Self::Jacobian => &["inputs", "jac_inputs", "jac_outputs"],
            Self::Jvp => &["inputs", "jvp_inputs", "jvp_outputs", "tangent_vector"],
            Self::Vjp => &["inputs", "vjp_inputs", "vjp_outputs", "cotangent_vector"],
        }
    }
}

/// What to compute at the inputs. Paths are differentiable, and leaves have their path's shape.
#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    Apply,
    AbstractEval,
    Jacobian { inputs: Vec<String>, outputs: Vec<String> },
    Jvp { tangents: Leaves, outputs: Vec<String> },
    Vjp { cotangents: Leaves, inputs: Vec<String> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub inputs: Value,
    pub operation: Operation,
}

impl Request {
    pub fn parse(
        tesseract: &dyn Tesseract,
        endpoint: Endpoint,
        body: &[u8],
        intake: &mut Intake,
    ) -> Result<Self, Rejection> {
        with_json(body, intake, |json, intake| Self::decode(tesseract, endpoint, json, intake))
    }

    pub fn decode(
        tesseract: &dyn Tesseract,
        endpoint: Endpoint,
        body: Json,
        intake: &mut Intake,
    ) -> Result<Self, Rejection> {
        let mut decoder = Decoder::new(intake, endpoint == Endpoint::AbstractEval);
        let request = decoder.request(tesseract, endpoint, body);
        decoder.finish(request)
    }
}

/// A body that is one object with these fields.
pub fn parse_object(fields: &[Field], body: &[u8], intake: &mut Intake) -> Result<Value, Rejection> {
    with_json(body, intake, |json, intake| {
        let mut decoder = Decoder::new(intake, false);
        let object = decoder.object(json, fields);
        decoder.finish(object)
    })
}

fn with_json<T>(
    body: &[u8],
    intake: &mut Intake,
    decode: impl FnOnce(Json, &mut Intake) -> Result<T, Rejection>,
) -> Result<T, Rejection> {
    let invalid = |cause| Fault::at("json_invalid", "body", format!("The body is not JSON: {cause}"));
    let body = standardise(body).map_err(invalid)?;
    intake.reservation.grow(body.elements * size_of::<f64>())?;
    decode(Json::parse(&body.text).map_err(invalid)?, intake)
}

impl Decoder<'_, '_> {
    fn request(&mut self, tesseract: &dyn Tesseract, endpoint: Endpoint, body: Json) -> Option<Request> {
        let (schema, keys) = (tesseract.schema(), endpoint.keys());
        let mut members = self.members(body, keys)?;
        let values = self.required(&mut members, keys[0], |this, json| this.object(json, &schema.inputs))?;
        match endpoint {
            Endpoint::Apply => return Some(Request { inputs: values, operation: Operation::Apply }),
            Endpoint::AbstractEval => {
                return Some(Request { inputs: values, operation: Operation::AbstractEval });
            }
            _ => {}
        }

        let types = self.ok(tesseract.output_types(&values))?;
        let inputs = self.paths(&mut members, keys[1], &schema.differentiable_inputs(&values));
        let outputs = self.paths(&mut members, keys[2], &schema.differentiable_outputs(&types));
        let (inputs, outputs) = (inputs?, outputs?);
        let operation = match endpoint {
            Endpoint::Jvp => {
                Operation::Jvp { tangents: self.vector(&mut members, keys[3], &inputs, &values)?, outputs }
            }
            Endpoint::Vjp => {
                Operation::Vjp { cotangents: self.vector(&mut members, keys[3], &outputs, &types)?, inputs }
            }
            _ => Operation::Jacobian { inputs, outputs },
        };
        Some(Request { inputs: values, operation })
    }

    /// A non-empty set of the paths in `differentiable`, in their order there.
    fn paths(&mut self, members: &mut Members, key: &str, differentiable: &[String]) -> Option<Vec<String>> {
        let known: Vec<_> = differentiable.iter().map(String::as_str).collect();
        self.required(members, key, |this, json| {
            let mut chosen = this.list(json, |this, json| this.choice(json, &known))?;
            if chosen.is_empty() {
                return this.fault("too_short", format!("Name at least one of: {}", known.join(", ")));
            }
            chosen.sort_unstable();
            chosen.dedup();
            Some(chosen.into_iter().map(|index| differentiable[index].clone()).collect())
        })
    }

    /// An array for each of `paths`, shaped like the one at that path in `like`.
    fn vector(&mut self, members: &mut Members, key: &str, paths: &[String], like: &Value) -> Option<Leaves> {
        self.required(members, key, |this, json| {
            let mut given = match json {
                Json::Object(given)
                    if given.len() == paths.len()
                        && given.iter().all(|m| paths.iter().any(|p| *p == m.0)) =>
                {
                    given
                }
                _ => {
                    return this
                        .fault("value_error", format!("Expected exactly the keys: {}", paths.join(", ")));
                }
            };
            let leaves = paths.iter().map(|path| {
                let kind = like.at(path).array_type()?;
                Some((path.clone(), this.required(&mut given, path, |this, json| this.leaf(json, kind))?))
            });
            all(leaves).map(Leaves::from_iter)
        })
    }

    fn leaf(&mut self, json: Json, like: &ArrayType) -> Option<Vec<f64>> {
        let axes: Vec<_> = like.shape.iter().copied().map(Some).collect();
        let values = self.array(json, &axes)?.values;
        if values.iter().all(|value| value.is_finite()) {
            Some(values)
        } else {
            self.fault("value_error", "It holds NaN or an infinity")
        }
    }
}
