//! Decoding an array from a plain list or an array object. Nothing is allocated on the word of a declared
//! shape: memory is claimed first, and taken only for bytes that are really there.

use std::io::Read;

use base64::Engine;

use super::decode::{Decoder, holds, is_absent};
use super::encode::BASE64;
use super::fault::{excerpt, suggestion};
use super::json::Members;
use super::{Array, ArrayType, Block, Dtype, Json, Value};
use crate::workers::Failure;

const _: () = assert!(cfg!(target_endian = "little"), "f64 arrays are decoded in place");

const MOST_AXES: usize = 32;
const RAGGED: &str = "The array is ragged: its lists differ in length or depth";
const UNDECODABLE: &str = "array_decode_error";

/// Bytes that are aligned for f64, so that the usual dtype needs no second copy.
struct Buffer {
    words: Vec<f64>,
    length: usize,
}

impl Buffer {
    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.length]
    }

    fn into_values(mut self, dtype: Dtype) -> Vec<f64> {
        self.words.truncate(self.length.div_ceil(8));
        if dtype == Dtype::Float64 { self.words } else { dtype.read(self.bytes()) }
    }
}

impl Decoder<'_, '_> {
    /// An array of the given rank. An axis of length one is repeated to fill a fixed length.
    pub fn array(&mut self, json: Json, axes: &[Option<usize>]) -> Option<Array> {
        let array = match json {
            Json::Object(_) => self.array_object(json, axes)?,
            json if !axes.is_empty() && holds(&json, |item| matches!(item, Json::Object(_))) => {
                self.stacked(json, axes)?
            }
            json => {
                let block = self.block(json)?;
                if block.has_null {
                    return self
                        .fault("array_non_numeric", "The array holds a null, which may stand for NaN");
                }
                self.check_axes(&block.shape, axes, true)?;
                self.check_size(&ArrayType::new(&block.shape, Dtype::Float64))?;
                ArrayType::new(&block.shape, Dtype::Float64).with(block.values)
            }
        };
        let shape: Vec<_> =
            axes.iter().zip(&array.kind.shape).map(|(axis, &given)| axis.unwrap_or(given)).collect();
        if shape != array.kind.shape {
            self.claim(ArrayType::new(&shape, Dtype::Float64).elements().saturating_mul(8))?;
        }
        Some(array.broadcast(&shape))
    }

    /// A list of smaller arrays. The Python client sends a list of NumPy scalars or rows this way.
    fn stacked(&mut self, json: Json, axes: &[Option<usize>]) -> Option<Array> {
        let rows = self.list(json, |this, row| this.array(row, &vec![None; axes.len() - 1]))?;
        if rows.iter().any(|row| row.kind.shape != rows[0].kind.shape) {
            return self.fault("value_error", RAGGED);
        }
        let kind = ArrayType::new(&[&[rows.len()], &rows[0].kind.shape[..]].concat(), Dtype::Float64);
        self.check_axes(&kind.shape, axes, true)?;
        self.check_size(&kind)?;
        self.claim(8 * kind.elements())?;
        Some(kind.with(rows.into_iter().flat_map(|row| row.values).collect()))
    }

    /// Stands for lists in which `abstract_eval` has hidden some numbers.
    pub fn traced(&mut self, json: &Json, axes: &[Option<usize>]) -> Option<Value> {
        let length = |json: &Json| match json {
            Json::List(items) => items.len(),
            _ => 1,
        };
        let shape = axes.iter().enumerate().map(|(n, axis)| axis.filter(|_| n > 0).unwrap_or(length(json)));
        let kind = ArrayType::new(&shape.collect::<Vec<_>>(), Dtype::Float64);
        self.check_axes(&kind.shape, axes, true)?;
        Some(Value::Abstract(kind))
    }

    /// The `{shape, dtype}` that stands for an array in `abstract_eval`.
    pub fn stand_in(&mut self, json: Json, axes: &[Option<usize>]) -> Option<Value> {
        let Json::Object(mut members) = json else {
            return self
                .fault("model_attributes_type", "abstract_eval takes an array as its shape and dtype");
        };
        let kind = self.array_type(&mut members)?;
        self.check_axes(&kind.shape, axes, false)?;
        Some(Value::Abstract(kind))
    }

    fn block(&mut self, json: Json) -> Option<Block> {
        let json = json.unquoted();
        if let Some(number) = json.element() {
            return Some(Block { shape: Vec::new(), values: vec![number], has_null: json == Json::Null });
        }
        if let Json::Block(block) = json {
            return Some(block);
        }
        match first_non_number(&json) {
            None => self.fault("value_error", RAGGED),
            Some(Json::Text(text)) => {
                let message =
                    format!("The array holds the string {:?}, which is not a number", excerpt(text));
                self.fault("array_non_numeric", message)
            }
            Some(_) => self.fault("array_non_numeric", "The array holds an object; send the array whole"),
        }
    }

    fn check_axes(&mut self, shape: &[usize], axes: &[Option<usize>], broadcast: bool) -> Option<()> {
        let fits = |(axis, &given): (&Option<usize>, &usize)| {
            axis.is_none_or(|length| length == given || (broadcast && given == 1))
        };
        let (kind, hint) = match shape.len() {
            rank if rank == axes.len() && axes.iter().zip(shape).all(fits) => return Some(()),
            rank if rank == axes.len() => ("array_shape_mismatch", ""),
            rank if rank == axes.len() + 1 && rank > 1 => (
                "array_dimensionality_mismatch",
                "; send a batch one by one (in JAX, vmap_method=\"sequential\")",
            ),
            _ => ("array_dimensionality_mismatch", ""),
        };
        let expected: Vec<_> = axes.iter().map(|axis| axis.map_or("any".into(), |n| n.to_string())).collect();
        self.fault(kind, format!("Expected shape [{}], not {shape:?}{hint}", expected.join(", ")))
    }

    fn check_size(&mut self, kind: &ArrayType) -> Option<()> {
        let most = self.intake.most_elements;
        let is_small = kind.elements() <= most && kind.shape.iter().all(|&length| length <= most);
        let message = || {
            format!("an array of shape {:?} is past the limit of {most} elements (--max-cells)", kind.shape)
        };
        self.ok(if is_small { Ok(()) } else { Err(Failure::TooLarge(message())) })
    }

    fn claim(&mut self, bytes: usize) -> Option<()> {
        let claimed = self.intake.reservation.grow(bytes);
        self.ok(claimed)
    }

    fn array_type(&mut self, members: &mut Members) -> Option<ArrayType> {
        let shape = self.required(members, "shape", |this, json| {
            let shape = this.list(json, |this, json| {
                let length = this.integer(json)?;
                usize::try_from(length)
                    .ok()
                    .or_else(|| this.fault("value_error", "A length cannot be negative"))
            })?;
            if shape.len() > MOST_AXES {
                return this.fault("too_long", format!("An array has at most {MOST_AXES} axes"));
            }
            Some(shape)
        });
        let dtype = self.required(members, "dtype", |this, json| {
            let name = this.text(json)?;
            Dtype::from_name(&name).or_else(|| {
                let advice = suggestion(&name, &Dtype::ALL.map(|(name, _)| name));
                this.fault("array_non_numeric", format!("{:?} is not a real dtype; {advice}", excerpt(&name)))
            })
        });
        Some(ArrayType { shape: shape?, dtype: dtype? })
    }

    fn array_object(&mut self, json: Json, axes: &[Option<usize>]) -> Option<Array> {
        let mut members = self.members(json, &["object_type", "shape", "dtype", "data"])?;
        if !is_absent(&members, "object_type") {
            self.required(&mut members, "object_type", |this, json| this.choice(json, &["array"]))?;
        }
        let kind = self.array_type(&mut members)?;
        self.check_axes(&kind.shape, axes, true)?;
        self.check_size(&kind)?;
        let values = self.required(&mut members, "data", |this, json| this.data(json, &kind))?;
        Some(kind.with(values))
    }

    fn data(&mut self, json: Json, kind: &ArrayType) -> Option<Vec<f64>> {
        const ENCODINGS: [&str; 3] = ["json", "base64", "binref"];
        let mut members = self.members(json, &["buffer", "encoding", "compression"])?;
        let encoding =
            ENCODINGS[self.required(&mut members, "encoding", |this, json| this.choice(json, &ENCODINGS))?];
        let is_lz4 = !is_absent(&members, "compression")
            && self
                .required(&mut members, "compression", |this, json| this.choice(json, &["none", "lz4"]))?
                == 1;

        self.required(&mut members, "buffer", |this, buffer| {
            let stored = match (encoding, buffer) {
                ("json", _) if is_lz4 => {
                    return this.fault(UNDECODABLE, "A json buffer cannot be compressed");
                }
                ("json", buffer) => return this.json_buffer(buffer, kind),
                ("base64", Json::Text(text)) => this.base64(&text)?,
                (_, Json::Text(reference)) => this.binref(&reference, kind, is_lz4)?,
                _ => return this.fault("string_type", format!("A {encoding} buffer is a string")),
            };
            if is_lz4 {
                return this.decompress(stored.bytes(), kind);
            }
            this.check_length(stored.length, kind)?;
            if kind.dtype != Dtype::Float64 {
                this.claim(kind.elements().saturating_mul(8))?;
            }
            Some(stored.into_values(kind.dtype))
        })
    }

    fn json_buffer(&mut self, json: Json, kind: &ArrayType) -> Option<Vec<f64>> {
        let mut values = self.block(json)?.values;
        if values.len() != kind.elements() {
            let (shape, count) = (&kind.shape, kind.elements());
            return self
                .fault(UNDECODABLE, format!("Shape {shape:?} needs {count} numbers, not {}", values.len()));
        }
        if let Some((least, most)) = kind.dtype.integer_range() {
            if let Some(value) = values.iter().find(|value| value.fract() != 0.0) {
                return self
                    .fault("array_expected_integer", format!("{value} does not fit an integer dtype"));
            }
            if let Some(value) = values.iter().find(|value| !(least..=most).contains(*value)) {
                return self
                    .fault("array_value_out_of_range", format!("{value:e} is out of the dtype's range"));
            }
        }
        values.iter_mut().for_each(|value| *value = kind.dtype.round(*value));
        Some(values)
    }

    fn buffer(&mut self, length: usize) -> Option<Buffer> {
        self.claim(length)?;
        Some(Buffer { words: vec![0.0; length.div_ceil(8)], length })
    }

    fn base64(&mut self, text: &str) -> Option<Buffer> {
        let mut buffer = self.buffer(base64::decoded_len_estimate(text.len()))?;
        let output = bytemuck::cast_slice_mut(&mut buffer.words);
        let mut decoded = BASE64.decode_slice(text, output);
        if decoded.is_err() && text.contains('\n') {
            // The `base64` command and Python's `encodebytes` break their output into lines.
            decoded = BASE64.decode_slice(text.replace(['\r', '\n'], ""), output);
        }
        match decoded {
            Ok(length) => Some(Buffer { length, ..buffer }),
            Err(error) => {
                self.fault(UNDECODABLE, format!("The buffer is not standard, padded base64: {error}"))
            }
        }
    }

    fn binref(&mut self, reference: &str, kind: &ArrayType, is_lz4: bool) -> Option<Buffer> {
        let describe = |cause| format!("Cannot read {:?}: {cause}", excerpt(reference));
        let length = (!is_lz4).then(|| stored_length(kind));
        let mut source = match self.intake.folders.open(reference, length) {
            Ok(source) => source,
            Err(cause) => return self.fault(UNDECODABLE, describe(cause)),
        };
        let mut buffer = self.buffer(source.limit() as usize)?;
        match source.read_exact(&mut bytemuck::cast_slice_mut(&mut buffer.words)[..buffer.length]) {
            Ok(()) => Some(buffer),
            Err(cause) => self.fault(UNDECODABLE, describe(cause)),
        }
    }

    fn decompress(&mut self, frame: &[u8], kind: &ArrayType) -> Option<Vec<f64>> {
        /// No LZ4 block grows by more than this factor.
        const MOST_GROWTH: usize = 255;
        let length = stored_length(kind).min(frame.len().saturating_mul(MOST_GROWTH));
        self.claim(length + length / kind.dtype.size() * 8)?;
        let mut bytes = Vec::new();
        // One byte more than is expected shows that the frame is too long, without inflating the rest.
        if let Err(error) =
            lz4_flex::frame::FrameDecoder::new(frame).take(length as u64 + 1).read_to_end(&mut bytes)
        {
            return self.fault(UNDECODABLE, format!("The buffer is not an LZ4 frame: {error}"));
        }
        self.check_length(bytes.len(), kind)?;
        Some(kind.dtype.read(&bytes))
    }

    fn check_length(&mut self, length: usize, kind: &ArrayType) -> Option<()> {
        let needed = stored_length(kind);
        if length == needed {
            return Some(());
        }
        let held = if length < needed { format!("only {length}") } else { "more".into() };
        let shape = &kind.shape;
        self.fault(
            UNDECODABLE,
            format!("Shape {shape:?} of this dtype needs {needed} bytes; the buffer holds {held}"),
        )
    }
}

fn stored_length(kind: &ArrayType) -> usize {
    kind.elements().saturating_mul(kind.dtype.size())
}

fn first_non_number<'a, 'j>(json: &'a Json<'j>) -> Option<&'a Json<'j>> {
    match json {
        Json::List(items) => items.iter().find_map(first_non_number),
        Json::Block(_) => None,
        json => json.element().is_none().then_some(json),
    }
}
