//! Checking JSON against a schema. Every fault is collected, so that one reply names them all.

use super::fault::{Segment, excerpt, suggestion};
use super::json::Members;
use super::{Array, Fault, Field, Folders, Json, Kind, Presence, Rejection, Value};
use crate::workers::{Failure, Reservation};

const MOST_FAULTS: usize = 32;
/// The most items in a list that is not an array.
const MOST_ITEMS: usize = 10_000;

/// What decoding may draw on.
pub struct Intake<'a> {
    /// Grows by every array before it is allocated.
    pub reservation: Reservation,
    /// The most elements in one array.
    pub most_elements: usize,
    pub folders: &'a Folders,
}

impl Intake<'_> {
    /// Claims the `bytes` that preparing a grid will take. A few numbers can ask for any size of grid.
    pub fn claim_grid(&mut self, shape: [usize; 3], bytes: usize) -> Result<(), Failure> {
        let most = self.most_elements;
        if shape.into_iter().fold(1, usize::saturating_mul) > most {
            let message = format!("a grid of {shape:?} cells is more than the {most} allowed (--max-cells)");
            return Err(Failure::TooLarge(message));
        }
        self.reservation.grow(bytes)
    }
}

/// Its methods return `None` once they have recorded why.
pub(super) struct Decoder<'a, 'f> {
    pub intake: &'a mut Intake<'f>,
    /// Whether arrays arrive as `{shape, dtype}`, as in `abstract_eval`.
    pub is_abstract: bool,
    loc: Vec<Segment>,
    faults: Vec<Fault>,
    failure: Option<Failure>,
}

impl<'a, 'f> Decoder<'a, 'f> {
    pub fn new(intake: &'a mut Intake<'f>, is_abstract: bool) -> Self {
        Self {
            intake,
            is_abstract,
            loc: vec![Segment::Name("body".into())],
            faults: Vec::new(),
            failure: None,
        }
    }

    pub fn finish<T>(self, decoded: Option<T>) -> Result<T, Rejection> {
        match (self.failure, decoded) {
            (Some(failure), _) => Err(failure.into()),
            (None, Some(decoded)) if self.faults.is_empty() => Ok(decoded),
            _ => Err(Rejection::Invalid(self.faults)),
        }
    }

    pub fn fault<T>(&mut self, kind: &'static str, message: impl Into<String>) -> Option<T> {
        if self.faults.len() < MOST_FAULTS {
            self.faults.push(Fault::new(kind, self.loc.clone(), message));
        }
        None
    }

    /// Records a failure that is not the request's fault.
    pub fn ok<T>(&mut self, result: Result<T, impl Into<Failure>>) -> Option<T> {
        result.map_err(|failure| self.failure = Some(failure.into())).ok()
    }

    fn within<T>(&mut self, segment: Segment, decode: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.loc.push(segment);
        let decoded = decode(self);
        self.loc.pop();
        decoded
    }

    pub fn named<T>(&mut self, name: &str, decode: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.within(Segment::Name(excerpt(name).into()), decode)
    }

    /// An object's members, each of which must be known and stand once.
    pub fn members<'j>(&mut self, json: Json<'j>, known: &[&str]) -> Option<Members<'j>> {
        let Json::Object(given) = json else {
            return self
                .fault("model_attributes_type", format!("Expected an object with {}", known.join(", ")));
        };
        let mut members = Members::new();
        for (name, value) in given {
            if self.faults.len() == MOST_FAULTS {
                return None;
            } else if !known.contains(&&*name) {
                let message = format!("Unknown key; {}", suggestion(&name, known));
                self.named::<()>(&name, |this| this.fault("extra_forbidden", message));
            } else if members.iter().any(|(earlier, _)| *earlier == name) {
                self.named::<()>(&name, |this| this.fault("value_error", "This key is given twice"));
            } else {
                members.push((name, value));
            }
        }
        Some(members)
    }

    /// Decodes a member that must be there.
    pub fn required<'j, T>(
        &mut self,
        members: &mut Members<'j>,
        name: &str,
        decode: impl FnOnce(&mut Self, Json<'j>) -> Option<T>,
    ) -> Option<T> {
        self.named(name, |this| match take(members, name) {
            Some(json) => decode(this, json),
            None => this.fault("missing", "Field required"),
        })
    }

    pub fn object(&mut self, json: Json, fields: &[Field]) -> Option<Value> {
        let names: Vec<_> = fields.iter().map(|field| field.name).collect();
        let mut members = self.members(json, &names)?;
        let decoded = fields.iter().map(|field| {
            let value = match &field.presence {
                Presence::Default(default) if is_absent(&members, field.name) => Some(default.clone()),
                Presence::Optional if is_absent(&members, field.name) => Some(Value::Null),
                _ => self.required(&mut members, field.name, |this, json| this.value(json, &field.kind)),
            };
            Some((field.name.to_owned(), value?))
        });
        all(decoded).map(Value::Object)
    }

    pub fn list<T>(
        &mut self,
        json: Json,
        mut decode: impl FnMut(&mut Self, Json) -> Option<T>,
    ) -> Option<Vec<T>> {
        let items = match json {
            Json::List(items) if items.len() <= MOST_ITEMS => items,
            Json::Block(block) if block.shape[0] <= MOST_ITEMS => block.into_rows(),
            Json::List(_) | Json::Block(_) => {
                return self.fault("too_long", format!("This list holds at most {MOST_ITEMS} items"));
            }
            _ => return self.fault("list_type", "Expected a list"),
        };
        let items = items.into_iter().enumerate();
        all(items.map(|(index, item)| self.within(Segment::Index(index), |this| decode(this, item))))
    }

    fn value(&mut self, json: Json, kind: &Kind) -> Option<Value> {
        match kind {
            Kind::Number if self.is_abstract && is_stand_in(&json) => self.stand_in(json, &[]),
            Kind::Number => self.number(json, ["float_type", "float_parsing"]).map(Value::Array),
            Kind::Integer => self.integer(json).map(Value::Integer),
            Kind::Boolean => self.boolean(json).map(Value::Boolean),
            Kind::Text => self.text(json).map(Value::Text),
            Kind::Choice(names) => self.choice(json, names).map(|index| Value::Text(names[index].into())),
            Kind::Array(shape, _) if self.is_abstract => self.stand_in(json, shape),
            Kind::Numbers(shape) if self.is_abstract && is_stand_in(&json) => self.stand_in(json, shape),
            Kind::Numbers(shape) if self.is_abstract && holds(&json, is_stand_in) => {
                self.traced(&json, shape)
            }
            Kind::Numbers(shape) | Kind::Array(shape, _) => self.array(json, shape).map(Value::Array),
            Kind::List(item) => self.list(json, |this, json| this.value(json, item)).map(Value::List),
            Kind::Object(fields) => self.object(json, fields),
            Kind::NameOr(name, _) if matches!(json, Json::Text(_)) => self.value(json, name),
            Kind::NameOr(_, other) => self.value(json, other),
            Kind::Tagged { tag, variants, .. } => self.tagged(json, tag, &variants()),
        }
    }

    fn tagged(&mut self, json: Json, tag: &str, variants: &[(&str, Vec<Field>)]) -> Option<Value> {
        let Json::Object(mut members) = json else {
            return self.fault("model_attributes_type", format!("Expected an object with `{tag}`"));
        };
        let names: Vec<_> = variants.iter().map(|variant| variant.0).collect();
        let (name, fields) =
            &variants[self.required(&mut members, tag, |this, json| this.choice(json, &names))?];
        let Value::Object(mut decoded) = self.object(Json::Object(members), fields)? else { return None };
        decoded.push((tag.into(), Value::Text((*name).into())));
        Some(Value::Object(decoded))
    }

    /// Clients send NumPy and JAX scalars as arrays of shape `[]`, and spreadsheets send numbers as text.
    fn number(&mut self, json: Json, [wrong_type, unreadable]: [&'static str; 2]) -> Option<Array> {
        match json {
            Json::Number(_) | Json::Boolean(_) | Json::Object(_) => self.array(json, &[]),
            Json::Text(text) => match text.trim().parse() {
                Ok(number) => Some(Array::scalar(number)),
                Err(_) => self.fault(unreadable, format!("{:?} is not a number", excerpt(&text))),
            },
            _ => self.fault(wrong_type, "Expected a number"),
        }
    }

    pub fn integer(&mut self, json: Json) -> Option<i64> {
        let number = self.number(json, ["int_type", "int_parsing"])?.values[0];
        if number.fract() == 0.0 {
            Some(number as i64)
        } else {
            self.fault("int_from_float", format!("Expected a whole number, not {number}"))
        }
    }

    fn boolean(&mut self, json: Json) -> Option<bool> {
        let word = match json {
            Json::Text(text) => excerpt(&text).trim().to_lowercase(),
            json => self.number(json, ["bool_type", "bool_parsing"])?.values[0].to_string(),
        };
        match word.as_str() {
            "1" | "true" | "t" | "yes" | "y" | "on" => Some(true),
            "0" | "false" | "f" | "no" | "n" | "off" => Some(false),
            _ => self.fault("bool_parsing", "Expected true or false"),
        }
    }

    pub fn text(&mut self, json: Json) -> Option<String> {
        let Json::Text(text) = json else { return self.fault("string_type", "Expected a string") };
        Some(text.into_owned())
    }

    /// The position of the given name among `names`, in any letter case and with any of ` `, `-` and `_`.
    pub fn choice(&mut self, json: Json, names: &[&str]) -> Option<usize> {
        let text = self.text(json)?;
        let plain = |name: &str| name.trim().to_ascii_lowercase().replace(['-', '_'], " ");
        let exact = names.iter().position(|name| *name == text);
        exact.or_else(|| names.iter().position(|name| plain(name) == plain(excerpt(text.trim())))).or_else(
            || {
                self.fault(
                    "literal_error",
                    format!("{:?} is not known; {}", excerpt(&text), suggestion(&text, names)),
                )
            },
        )
    }
}

pub(super) fn take<'j>(members: &mut Members<'j>, name: &str) -> Option<Json<'j>> {
    members.iter().position(|member| member.0 == name).map(|index| members.remove(index).1)
}

pub(super) fn is_absent(members: &Members, name: &str) -> bool {
    members.iter().all(|member| member.0 != name || matches!(member.1, Json::Null))
}

fn is_stand_in(json: &Json) -> bool {
    matches!(json, Json::Object(members) if is_absent(members, "data"))
}

/// Whether any item of these nested lists passes `test`.
pub(super) fn holds(json: &Json, test: fn(&Json) -> bool) -> bool {
    matches!(json, Json::List(items) if items.iter().any(|item| test(item) || holds(item, test)))
}

/// Unlike `collect`, goes on after a failure, so that later items report their faults too.
pub(super) fn all<T>(items: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    items.collect::<Vec<_>>().into_iter().collect()
}
