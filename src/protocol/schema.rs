//! A Tesseract's inputs and outputs as data. Validation, OpenAPI and command-line flags all follow from it.

use super::value::list_index;
use super::{Dtype, Value};

#[derive(Debug)]
pub struct Schema {
    /// Names its document in `api/`.
    pub name: &'static str,
    /// Where it is mounted: empty, or such as `/study`.
    pub prefix: &'static str,
    pub about: &'static str,
    pub inputs: Vec<Field>,
    pub outputs: Vec<Field>,
    /// Inputs that solve quickly, as a client would send them.
    pub example: serde_json::Value,
}

#[derive(Debug, Clone)]
pub struct Field {
    pub name: &'static str,
    pub about: &'static str,
    pub kind: Kind,
    pub presence: Presence,
    pub differentiable: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Presence {
    Required,
    /// Null when left out.
    Optional,
    Default(Value),
}

/// The variants of a [`Kind::Tagged`], by name.
pub type Variants = fn() -> Vec<(&'static str, Vec<Field>)>;

#[derive(Debug, Clone)]
pub enum Kind {
    Number,
    Integer,
    Boolean,
    Text,
    /// One of these names, in any letter case, and with a space, `-` or `_` between words.
    Choice(&'static [&'static str]),
    /// The length of each axis, where it is fixed, and the element type.
    Array(Vec<Option<usize>>, Dtype),
    /// A few numbers of this shape, such as a position. Unlike an array's, their values reach `abstract_eval`.
    Numbers(Vec<Option<usize>>),
    List(Box<Kind>),
    Object(Vec<Field>),
    /// The first kind for a string, such as a material's name, and the second for anything else.
    NameOr(Box<Kind>, Box<Kind>),
    /// An object whose member `tag` names its variant. The variants come from a function, so may recurse.
    Tagged {
        name: &'static str,
        tag: &'static str,
        variants: Variants,
    },
}

impl Kind {
    /// An array of shape `[]`. Outputs need it: tesseract-jax cannot trace a bare number.
    pub fn scalar(dtype: Dtype) -> Self {
        Self::Array(Vec::new(), dtype)
    }
}

impl Field {
    pub fn new(name: &'static str, kind: Kind, about: &'static str) -> Self {
        Self { name, about, kind, presence: Presence::Required, differentiable: false }
    }

    pub fn optional(self) -> Self {
        Self { presence: Presence::Optional, ..self }
    }

    pub fn default(self, value: impl Into<Value>) -> Self {
        Self { presence: Presence::Default(value.into()), ..self }
    }

    pub fn differentiable(self) -> Self {
        Self { differentiable: true, ..self }
    }
}

impl Schema {
    pub fn is_differentiable(&self) -> bool {
        !differentiable(&self.inputs).is_empty() && !differentiable(&self.outputs).is_empty()
    }

    /// The paths of the differentiable arrays that `inputs` holds.
    pub fn differentiable_inputs(&self, inputs: &Value) -> Vec<String> {
        differentiable_paths(&self.inputs, inputs)
    }

    pub fn differentiable_outputs(&self, outputs: &Value) -> Vec<String> {
        differentiable_paths(&self.outputs, outputs)
    }
}

fn differentiable_paths(fields: &[Field], value: &Value) -> Vec<String> {
    let patterns = differentiable(fields);
    let is_listed = |path: &String| {
        let segments = path.split('.').map(|segment| list_index(segment).map_or(segment, |_| "[]"));
        let pattern = segments.collect::<Vec<_>>().join(".");
        patterns.iter().any(|(known, _)| *known == pattern)
    };
    value.arrays().into_iter().map(|(path, _)| path).filter(is_listed).collect()
}

/// The path and shape of each differentiable field. `[]` in a path stands for any item of a list.
pub(super) fn differentiable(fields: &[Field]) -> Vec<(String, &[Option<usize>])> {
    fn visit(path: String, kind: &Kind, marked: bool) -> Vec<(String, &[Option<usize>])> {
        match kind {
            Kind::Number if marked => vec![(path, &[])],
            Kind::Array(shape, _) if marked => vec![(path, shape)],
            Kind::List(item) => visit(format!("{path}.[]"), item, marked),
            Kind::NameOr(_, other) => visit(path, other, marked),
            Kind::Object(fields) => differentiable(fields)
                .into_iter()
                .map(|(inner, shape)| (format!("{path}.{inner}"), shape))
                .collect(),
            _ => Vec::new(),
        }
    }
    fields.iter().flat_map(|field| visit(field.name.into(), &field.kind, field.differentiable)).collect()
}
