//! A JSON tree made for large arrays: strings are borrowed, and rectangular lists of numbers are packed.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::Array;
use super::fault::excerpt;

/// The most members and items in one body, not counting the elements of rectangular arrays.
const MOST_NODES: usize = 200_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Json<'a> {
    Null,
    Boolean(bool),
    Number(f64),
    Text(Cow<'a, str>),
    Block(Block),
    /// A list that is not a block.
    List(Vec<Json<'a>>),
    Object(Members<'a>),
}

pub(super) type Members<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

/// Nested lists of equal lengths, holding numbers, booleans, nulls or the names of non-finite numbers.
#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
    /// Whether any NaN among the values was written as `null`.
    pub has_null: bool,
}

impl Block {
    fn empty() -> Self {
        Self { shape: vec![0], values: Vec::new(), has_null: false }
    }

    /// Appends a row, or hands it back if it is unlike the rows before it.
    #[inline]
    fn push<'a>(&mut self, row: Json<'a>) -> Result<(), Json<'a>> {
        match &row {
            Json::Block(row) if self.shape[0] == 0 || self.shape[1..] == row.shape => {
                self.shape.splice(1.., row.shape.iter().copied());
                self.values.extend_from_slice(&row.values);
                self.has_null |= row.has_null;
            }
            _ => {
                let Some(number) = row.element().filter(|_| self.shape.len() == 1) else { return Err(row) };
                self.values.push(number);
                self.has_null |= matches!(row, Json::Null);
            }
        }
        self.shape[0] += 1;
        Ok(())
    }

    pub(super) fn into_rows<'a>(self) -> Vec<Json<'a>> {
        let Self { shape, values, has_null } = self;
        let length = values.len() / shape[0].max(1);
        let row = |index: usize| match (&shape[1..], &values[index * length..][..length]) {
            ([], [number]) if has_null && number.is_nan() => Json::Null,
            ([], &[number]) => Json::Number(number),
            (shape, values) => Json::Block(Self { shape: shape.to_vec(), values: values.to_vec(), has_null }),
        };
        (0..shape[0]).map(row).collect()
    }
}

impl From<Array> for Json<'_> {
    fn from(Array { kind, values }: Array) -> Self {
        Self::Block(Block { shape: kind.shape, values, has_null: false })
    }
}

const NON_FINITE: [(&str, f64); 3] =
    [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];

impl<'a> Json<'a> {
    /// serde_json refuses nesting deeper than 128, which bounds all recursion over the tree.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let json = Self::read(&mut parser);
        json.and_then(|json| parser.end().map(|()| json)).map_err(|error| {
            let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
            match excerpt(&line[line.floor_char_boundary(error.column().saturating_sub(20))..]).trim() {
                _ if text.trim().is_empty() => "it is empty".into(),
                "" => error.to_string(),
                near => format!("{error}, near {near:?}"),
            }
        })
    }

    /// From any format that describes itself, such as TOML.
    pub fn read<D: de::Deserializer<'a>>(parser: D) -> Result<Self, D::Error> {
        Seed { nodes: &Cell::new(0) }.deserialize(parser)
    }

    /// With numbers that were written as text made numbers, and their lists packed.
    pub(super) fn unquoted(self) -> Self {
        match self {
            Self::Text(text) => text.trim().parse().map_or(Self::Text(text), Self::Number),
            Self::List(items) => {
                let mut block = Block::empty();
                let mut items = items.into_iter().map(Self::unquoted);
                match items.try_for_each(|item| block.push(item)) {
                    Ok(()) => Self::Block(block),
                    Err(misfit) => {
                        Self::List(block.into_rows().into_iter().chain([misfit]).chain(items).collect())
                    }
                }
            }
            other => other,
        }
    }

    /// This as an element of an array.
    #[inline]
    pub(super) fn element(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Boolean(boolean) => Some(f64::from(*boolean)),
            Self::Null => Some(f64::NAN),
            Self::Text(text) => NON_FINITE.iter().find(|(name, _)| name == text).map(|&(_, number)| number),
            _ => None,
        }
    }
}

/// A body as standard JSON in UTF-8.
pub(super) struct Standardised<'a> {
    pub text: Cow<'a, str>,
    /// No fewer than the elements of all its lists, so that their memory can be claimed before parsing.
    pub elements: usize,
}

/// Takes what Windows tools and Python's `json` module write: a byte-order mark, UTF-16, and bare `NaN`
/// or `Infinity`. A standard body is not copied.
pub(super) fn standardise(body: &[u8]) -> Result<Standardised<'_>, String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = bytes.as_chunks().0.iter().map(|&pair| unit(pair));
        char::decode_utf16(units)
            .collect::<Result<String, _>>()
            .map_err(|error| format!("bad UTF-16: {error}"))
    };
    let text = match body {
        [0xff, 0xfe, rest @ ..] => Cow::Owned(utf16(rest, u16::from_le_bytes)?),
        [0xfe, 0xff, rest @ ..] => Cow::Owned(utf16(rest, u16::from_be_bytes)?),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            Cow::Borrowed(str::from_utf8(rest).map_err(|error| format!("it is not UTF-8: {error}"))?)
        }
    };

    let bytes = text.as_bytes();
    let (mut quoted, mut copied, mut elements, mut at) = (String::new(), 0, 1, 0);
    while at < bytes.len() {
        let next = memchr::memchr3(b'"', b'N', b'I', &bytes[at..]).map_or(bytes.len(), |offset| at + offset);
        elements += memchr::memchr_iter(b',', &bytes[at..next]).count();
        let start = next - usize::from(bytes[..next].ends_with(b"-"));
        at = next + 1;
        if bytes.get(next) == Some(&b'"') {
            at = end_of_string(bytes, at);
        } else if let Some((name, _)) = NON_FINITE.iter().find(|(name, _)| text[start..].starts_with(name)) {
            quoted.extend([&text[copied..start], "\"", name, "\""]);
            (copied, at) = (start + name.len(), start + name.len());
        }
    }
    let text = if copied == 0 { text } else { Cow::Owned(quoted + &text[copied..]) };
    Ok(Standardised { text, elements })
}

/// The position after the quote that closes the string whose contents start at `at`.
fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(offset) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    bytes.len()
}

#[derive(Clone, Copy)]
struct Seed<'n> {
    nodes: &'n Cell<usize>,
}

impl Seed<'_> {
    fn count<E: de::Error>(self, nodes: usize) -> Result<(), E> {
        self.nodes.set(self.nodes.get() + nodes);
        if self.nodes.get() > MOST_NODES {
            return Err(E::custom(format!(
                "more than {MOST_NODES} values outside rectangular lists of numbers; \
                 is a large array ragged, or does it hold a string?"
            )));
        }
        Ok(())
    }
}

impl<'a> DeserializeSeed<'a> for Seed<'_> {
    type Value = Json<'a>;

    #[inline]
    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> Result<Json<'a>, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Seed<'_> {
    type Value = Json<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json<'a>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, boolean: bool) -> Result<Json<'a>, E> {
        Ok(Json::Boolean(boolean))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json<'a>, E> {
        Ok(Json::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json<'a>, E> {
        Ok(Json::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json<'a>, E> {
        Ok(Json::Number(number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Json<'a>, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'a>, E> {
        Ok(Json::Text(text.to_owned().into()))
    }

    fn visit_seq<S: SeqAccess<'a>>(self, mut list: S) -> Result<Json<'a>, S::Error> {
        let mut block = Block::empty();
        let mut next = loop {
            match list.next_element_seed(self)?.map(|row| block.push(row)) {
                None => return Ok(Json::Block(block)),
                Some(Ok(())) => {}
                Some(Err(misfit)) => break Some(misfit),
            }
        };
        self.count(block.shape[0])?;
        let mut items = block.into_rows();
        while let Some(item) = next {
            self.count(1)?;
            items.push(item);
            next = list.next_element_seed(self)?;
        }
        Ok(Json::List(items))
    }

    fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<Json<'a>, M::Error> {
        let mut members = Vec::new();
        while let Some((Json::Text(name), value)) = object.next_entry_seed(self, self)? {
            self.count(1)?;
            members.push((name, value));
        }
        Ok(Json::Object(members))
    }
}
