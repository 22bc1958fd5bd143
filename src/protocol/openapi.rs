//! The part of an OpenAPI document that follows from a [`Schema`], in the layout that Tesseract clients read.

use serde_json::{Map, Value as Document, json};

use super::schema::differentiable;
use super::{Compression, Dtype, Encoding, Endpoint, Field, Kind, Presence, Schema, SimulationSchema, Value};

pub fn reference(name: &str) -> Document {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// The names of the components for an endpoint's body and for its reply.
pub fn component_names(endpoint: Endpoint) -> [String; 2] {
    let stem: String = endpoint.name().split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    [format!("{stem}InputSchema"), format!("{stem}OutputSchema")]
}

/// A document with every component of the protocol, and no paths yet.
pub fn skeleton(schema: &Schema, simulation: Option<&SimulationSchema>, encodings: &[Encoding]) -> Document {
    let mut writer = Writer { components: array_components(), side: Side::Input };
    for endpoint in Endpoint::offered_by(schema) {
        let bodies = writer.bodies(schema, endpoint);
        writer.components.extend(component_names(endpoint).into_iter().zip(bodies));
    }
    if let Some(simulation) = simulation {
        let inputs = [Field::new("inputs", Kind::Object(simulation.inputs.clone()), "What stays the same.")];
        let fields: Vec<_> = simulation.fields.iter().cloned().map(Field::optional).collect();
        writer.component("SimulationInputs", &inputs, Side::Input);
        writer.component("SimulationMotion", &simulation.motion, Side::Input);
        writer.component("SimulationExchange", &simulation.exchange, Side::Output);
        writer.component("SimulationField", &fields, Side::Output);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "plenum", "version": env!("CARGO_PKG_VERSION"), "description": schema.about},
        "x-supported-output-formats": encodings.iter().map(|encoding| encoding.name()).collect::<Vec<_>>(),
        "x-supported-gpu-transports": ["none"],
        "x-supported-compressions": Compression::NAMES,
        "paths": {},
        "components": {"schemas": writer.components},
    })
}

/// A body for `endpoint` that works as it stands.
pub fn example(schema: &Schema, endpoint: Endpoint) -> Document {
    let (inputs, outputs) = (differentiable(&schema.inputs), differentiable(&schema.outputs));
    let pointer = |path: &str| format!("/{}", path.replace('.', "/"));
    let input = inputs.iter().rfind(|(path, _)| schema.example.pointer(&pointer(path)).is_some());
    let ones = |rank: usize| (0..rank).fold(json!(1.0), |inner, _| json!([inner]));
    let mut members = vec![schema.example.clone()];
    match (endpoint, input, outputs.first()) {
        (Endpoint::AbstractEval, ..) => hide_arrays(&mut members[0], &schema.inputs),
        (Endpoint::Jvp, Some((input, shape)), Some((output, _))) => {
            members.extend([json!([input]), json!([output]), json!({input: ones(shape.len())})]);
        }
        (_, Some((input, _)), Some((output, shape))) => {
            members.extend([json!([input]), json!([output]), json!({output: ones(shape.len())})]);
        }
        _ => {}
    }
    Document::Object(endpoint.keys().iter().map(|key| key.to_string()).zip(members).collect())
}

fn hide_arrays(example: &mut Document, fields: &[Field]) {
    for field in fields {
        match (&field.kind, example.get_mut(field.name)) {
            (Kind::Array(_, dtype), Some(array)) => {
                let lists = std::iter::successors(array.as_array(), |list| list.first()?.as_array());
                *array = json!({"shape": lists.map(Vec::len).collect::<Vec<_>>(), "dtype": dtype});
            }
            (Kind::Object(fields), Some(object)) => hide_arrays(object, fields),
            _ => {}
        }
    }
}

fn nested_lists(shape: &[Option<usize>]) -> Document {
    shape.iter().rev().fold(json!({"type": "number"}), |item, length| match length {
        Some(length) => json!({"type": "array", "items": item, "minItems": 1, "maxItems": length}),
        None => json!({"type": "array", "items": item}),
    })
}

fn closed_object(properties: Map<String, Document>, required: &[&str]) -> Document {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn array_components() -> Map<String, Document> {
    let shape = json!({"type": "array", "items": {"type": "integer", "minimum": 0}});
    let dtype = json!({"enum": Dtype::ALL.map(|(name, _)| name)});
    let encoded = json!({
        "type": "object",
        "description": "An array in C order and little-endian bytes.",
        "properties": {
            "object_type": {"const": "array"},
            "shape": shape,
            "dtype": dtype,
            "data": {
                "type": "object",
                "properties": {
                    "buffer": {"description": "Nested lists, base64 text or `path[:offset[:size]]`."},
                    "encoding": {"enum": ["json", "base64", "binref"]},
                    "compression": {"enum": ["lz4", "none", null]},
                },
                "required": ["buffer", "encoding"],
                "additionalProperties": false,
            },
        },
        "required": ["shape", "dtype", "data"],
        "additionalProperties": false,
    });
    let stand_in = json!({"type": "object", "properties": {"shape": shape, "dtype": dtype}, "required": ["shape", "dtype"]});
    Map::from_iter([("EncodedArray".into(), encoded), ("ShapeDType".into(), stand_in)])
}

/// How arrays are written.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Output,
    Abstract,
}

struct Writer {
    components: Map<String, Document>,
    side: Side,
}

impl Writer {
    /// Adds the object of `fields` as a component, and refers to it.
    fn component(&mut self, name: &str, fields: &[Field], side: Side) -> Document {
        self.side = side;
        let object = self.object(fields);
        self.components.insert(name.into(), object);
        reference(name)
    }

    fn bodies(&mut self, schema: &Schema, endpoint: Endpoint) -> [Document; 2] {
        let (inputs, outputs) = (differentiable(&schema.inputs), differentiable(&schema.outputs));
        let paths = |patterns: &[(String, _)]| {
            let names: Vec<_> = patterns.iter().map(|(path, _)| path.as_str()).collect();
            let item = if names.concat().contains("[]") {
                json!({"type": "string"})
            } else {
                json!({"enum": names})
            };
            json!({"type": "array", "items": item, "minItems": 1, "description": names.join(", ")})
        };
        let map_of = |value: Document| json!({"type": "object", "additionalProperties": value});
        let vector =
            map_of(json!({"anyOf": [reference("EncodedArray"), {"type": "array"}, {"type": "number"}]}));

        let (values, mut reply) = match endpoint {
            Endpoint::AbstractEval => (
                self.component("AbstractEval_InputSchema", &schema.inputs, Side::Abstract),
                self.component("AbstractEval_OutputSchema", &schema.outputs, Side::Abstract),
            ),
            Endpoint::Apply => (
                self.component("Apply_InputSchema", &schema.inputs, Side::Input),
                self.component("Apply_OutputSchema", &schema.outputs, Side::Output),
            ),
            Endpoint::Jacobian => (reference("Apply_InputSchema"), map_of(map_of(reference("EncodedArray")))),
            Endpoint::Jvp | Endpoint::Vjp => {
                (reference("Apply_InputSchema"), map_of(reference("EncodedArray")))
            }
        };
        let members = [values, paths(&inputs), paths(&outputs), vector];
        let keys = endpoint.keys();
        let mut body = closed_object(keys.iter().map(|key| key.to_string()).zip(members).collect(), keys);

        if endpoint == Endpoint::Apply {
            for (target, arrays, fields) in
                [(&mut body, inputs, &schema.inputs), (&mut reply, outputs, &schema.outputs)]
            {
                let arrays = arrays
                    .into_iter()
                    .map(|(path, shape)| (path, json!({"shape": shape, "dtype": "float64"})));
                target["differentiable_arrays"] = Document::Object(arrays.collect());
                target["field_order"] =
                    json!({"": fields.iter().map(|field| field.name).collect::<Vec<_>>()});
            }
        }
        [body, reply]
    }

    fn object(&mut self, fields: &[Field]) -> Document {
        let required = fields.iter().filter(|field| field.presence == Presence::Required);
        let properties = fields.iter().map(|field| (field.name.to_owned(), self.field(field))).collect();
        closed_object(properties, &required.map(|field| field.name).collect::<Vec<_>>())
    }

    fn field(&mut self, field: &Field) -> Document {
        let mut document = self.kind(&field.kind, field.differentiable);
        match &field.presence {
            Presence::Required => {}
            // tesseract-jax refuses `None` for anything it takes for an array, and does not look in `anyOf`.
            Presence::Optional => document = json!({"anyOf": [document, {"type": "null"}]}),
            Presence::Default(value) => document["default"] = plain(value),
        }
        document["description"] = field.about.into();
        document
    }

    fn kind(&mut self, kind: &Kind, differentiable: bool) -> Document {
        match kind {
            Kind::Number => json!({"type": "number"}),
            Kind::Integer => json!({"type": "integer"}),
            Kind::Boolean => json!({"type": "boolean"}),
            Kind::Text => json!({"type": "string"}),
            Kind::Choice(names) => json!({"type": "string", "enum": names}),
            Kind::Array(..) if self.side == Side::Abstract => reference("ShapeDType"),
            Kind::Array(shape, dtype) => {
                let forms = [reference("EncodedArray"), nested_lists(shape)];
                json!({
                    "anyOf": forms[..if self.side == Side::Input { 2 } else { 1 }],
                    "array_flags": if differentiable { vec!["DIFFERENTIABLE"] } else { vec![] },
                    "x-shape": shape,
                    "x-dtype": dtype,
                })
            }
            Kind::Numbers(shape) => nested_lists(shape),
            Kind::List(item) => json!({"type": "array", "items": self.kind(item, differentiable)}),
            Kind::Object(fields) => self.object(fields),
            Kind::NameOr(name, other) => {
                json!({"anyOf": [self.kind(name, false), self.kind(other, differentiable)]})
            }
            Kind::Tagged { name, tag, variants } => {
                // The entry is made before the variants are written, because they may refer to it.
                if !self.components.contains_key(*name) {
                    self.components.insert(name.to_string(), Document::Null);
                    let variant = |(variant, mut fields): (&str, Vec<Field>)| {
                        fields.insert(0, Field::new(tag, Kind::Text, "Names the variant."));
                        let mut object = self.object(&fields);
                        object["properties"][tag]["const"] = variant.into();
                        object
                    };
                    let variants: Vec<_> = variants().into_iter().map(variant).collect();
                    self.components[*name] = json!({"oneOf": variants});
                }
                reference(name)
            }
        }
    }
}

/// A default value as a person would write it.
pub fn plain(value: &Value) -> Document {
    match value {
        Value::Null | Value::Abstract(_) => Document::Null,
        Value::Boolean(boolean) => json!(boolean),
        Value::Integer(integer) => json!(integer),
        Value::Text(text) => json!(text),
        Value::Array(array) if array.kind.shape.is_empty() => json!(array.values[0]),
        Value::Array(array) => json!(array.values),
        Value::List(items) => items.iter().map(plain).collect(),
        Value::Object(members) => members.iter().map(|(name, value)| (name.clone(), plain(value))).collect(),
    }
}
