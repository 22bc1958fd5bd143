//! Arrays on the wire: every dtype and encoding, bad arrays, and properties of the decoder.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use plenum::protocol::{
    self, Array, ArrayType, Compression, Dtype, Encoding, Endpoint, Field, Folders, Format, Intake, Kind,
    Model, Rejection, Request, RunId, Schema, Tesseract,
};
use plenum::workers::{Budget, Failure};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::support::{Answer, MB, Server, array, values, with};

/// The toy gives its `chi` back.
fn echo(server: &Server, chi: Value) -> Answer {
    server.apply("/toy", json!({"solid": {"chi": chi}}))
}

pub fn lz4(shape: &[usize], bytes: &[u8]) -> Value {
    let mut frame = lz4_flex::frame::FrameEncoder::new(Vec::new());
    frame.write_all(bytes).unwrap();
    let mut array = array(shape, "uint8", "base64", BASE64_STANDARD.encode(frame.finish().unwrap()));
    array["data"]["compression"] = "lz4".into();
    array
}

#[test]
fn every_dtype_reads_as_numpy_writes_it() {
    let server = Server::start();
    // Each is numpy.array([1, x], dtype).tobytes() in base64.
    for (dtype, buffer, x) in [
        ("float16", "ADwAwQ==", -2.5),
        ("float32", "AACAPwAAIMA=", -2.5),
        ("float64", "AAAAAAAA8D8AAAAAAAAEwA==", -2.5),
        ("int8", "Af4=", -2.0),
        ("int16", "AQD+/w==", -2.0),
        ("int32", "AQAAAP7///8=", -2.0),
        ("int64", "AQAAAAAAAAD+/////////w==", -2.0),
        ("uint8", "Af4=", 254.0),
        ("uint16", "AQD+/w==", 65534.0),
        ("uint32", "AQAAAP7///8=", 4294967294.0),
        ("uint64", "AQAAAAAAAAAAAAAAAAAAgA==", 2f64.powi(63)),
        ("bool", "AQA=", 0.0),
    ] {
        assert_eq!(
            values(&echo(&server, array(&[2], dtype, "base64", buffer)).ok()["scaled"]),
            [1.0, x],
            "{dtype}"
        );
    }
}

#[test]
fn lists_and_buffers_are_taken_in_all_their_forms() {
    let server = Server::start();
    for (chi, expected) in [
        (json!([true, false, 0.1]), vec![1.0, 0.0, 0.1]),
        (json!([]), vec![]),
        (json!([1, "2", " 3e-1"]), vec![1.0, 2.0, 0.3]),
        (
            json!([array(&[], "float64", "json", 1.5), 2, array(&[], "uint8", "base64", "Aw==")]),
            vec![1.5, 2.0, 3.0],
        ),
        (array(&[4], "int8", "json", json!([[1, 2], [3, 4.0]])), vec![1.0, 2.0, 3.0, 4.0]),
        (array(&[1], "float32", "json", 0.1), vec![f64::from(0.1f32)]),
        (array(&[6], "uint8", "base64", "AQID\r\nBAUG\n"), vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]),
        (lz4(&[3], &[7, 8, 9]), vec![7.0, 8.0, 9.0]),
    ] {
        assert_eq!(values(&echo(&server, chi).ok()["scaled"]), expected);
    }
    let chi = array(&[5], "float64", "json", "@")
        .to_string()
        .replace("\"@\"", r#"[NaN, -Infinity, "Infinity", null, -1]"#);
    let outputs =
        server.send("POST", "/toy/apply", &[], format!(r#"{{"inputs":{{"solid":{{"chi":{chi}}}}}}}"#)).ok();
    assert_eq!(outputs["scaled"]["data"]["buffer"], json!(["NaN", "-Infinity", "Infinity", "NaN", -1.0]));
}

#[test]
fn bad_arrays_are_refused_by_name() {
    let server = Server::start();
    for (chi, kind) in [
        (json!([[1], [2, 3]]), "value_error"),
        (json!([1, [2]]), "value_error"),
        (json!([1, "two"]), "array_non_numeric"),
        (json!([1, null]), "array_non_numeric"),
        (json!(1), "array_dimensionality_mismatch"),
        (json!([[1]]), "array_dimensionality_mismatch"),
        (array(&[1], "complex64", "base64", "AAAAAAAAAAA="), "array_non_numeric"),
        (array(&[1], "uint8", "raw", "a"), "literal_error"),
        (array(&[1], "uint8", "base64", "AQ"), "array_decode_error"),
        (array(&[2], "uint8", "base64", "AQ=="), "array_decode_error"),
        (array(&[2], "uint8", "json", json!([1])), "array_decode_error"),
        (array(&[1], "int8", "json", 1.5), "array_expected_integer"),
        (array(&[1], "int8", "json", 128), "array_value_out_of_range"),
        (array(&[1], "uint8", "binref", "data.bin"), "array_decode_error"),
        (lz4(&[2], &[1, 2, 3]), "array_decode_error"),
        (with(array(&[1], "uint8", "json", 1), json!({"order": "F"})), "extra_forbidden"),
    ] {
        let faults = echo(&server, chi.clone()).faults();
        assert!(faults[0].starts_with(&format!("{kind}@body.inputs.solid.chi")), "{chi}: {faults:?}");
    }
}

#[test]
fn binref_stays_within_its_folders() {
    let root = tempfile::tempdir().unwrap();
    let [input, output] = ["in", "out"].map(|name| root.path().join(name));
    [&input, &output].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    std::fs::write(input.join("data.bin"), [9, 1, 2]).unwrap();
    let secret = root.path().join("secret");
    std::fs::write(&secret, [1, 2]).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(&secret, input.join("link")).unwrap();
    let server = Server::with(|setup| setup.folders = Folders::new(Some(&input), Some(&output)).unwrap());

    let body = |reference: &str| {
        json!({"inputs": {"solid": {"chi": array(&[2], "uint8", "binref", reference)}}}).to_string()
    };
    let send = |path, reference| {
        server.send("POST", path, &[("accept", "application/json+binref")], body(reference))
    };
    let outputs = send("/toy/apply?run_id=a-1", "data.bin:1").ok();
    let (file, offset) = outputs["scaled"]["data"]["buffer"].as_str().unwrap().split_once(':').unwrap();
    assert!(file.starts_with("run_a-1/"));
    let written = std::fs::read(output.join(file)).unwrap();
    assert_eq!(written[offset.parse().unwrap()..][..16], [1f64.to_le_bytes(), 2f64.to_le_bytes()].concat());

    for reference in
        ["../secret", secret.to_str().unwrap(), "link", "data.bin:2", "data.bin:-1", ".", "missing"]
    {
        assert_eq!(
            send("/toy/apply", reference).faults(),
            ["array_decode_error@body.inputs.solid.chi.data.buffer"]
        );
    }
    assert_eq!(
        send("/toy/apply?run_id=a/../../b", "data.bin").faults(),
        ["string_pattern_mismatch@query.run_id"]
    );
}

/// A schema of one array, for calling the decoder without a server.
struct Sink(Schema);

impl Tesseract for Sink {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn output_types(&self, _: &protocol::Value) -> plenum::error::Result<protocol::Value> {
        unreachable!()
    }

    fn prepare(&self, _: protocol::Value, _: &mut Intake) -> Result<Box<dyn Model>, Failure> {
        unreachable!()
    }
}

fn decode(array: &[u8], axes: Vec<Option<usize>>) -> Result<Array, Rejection> {
    let inputs = vec![Field::new("a", Kind::Array(axes, Dtype::Float64), "")];
    let sink =
        Sink(Schema { name: "", prefix: "", about: "", inputs, outputs: Vec::new(), example: Value::Null });
    let mut intake =
        Intake { reservation: Budget::new(MB).reserve(), most_elements: MB, folders: &Folders::default() };
    let body = [br#"{"inputs":{"a":"#, array, b"}}"].concat();
    Request::parse(&sink, Endpoint::Apply, &body, &mut intake).map(|mut request| request.inputs.take("a"))
}

/// An array of any dtype and any bits, and its text in any format.
fn encoded() -> impl Strategy<Value = (Array, Vec<u8>)> {
    let kind = (prop::collection::vec(0..4usize, 0..4), prop::sample::select(&Dtype::ALL));
    let formats = (
        prop::sample::select(&[Encoding::Json, Encoding::Base64]),
        prop::sample::select(&[Compression::None, Compression::Lz4]),
    );
    (kind, formats, any::<[[u8; 8]; 27]>()).prop_map(
        |((shape, (_, dtype)), (encoding, compression), bytes)| {
            let kind = ArrayType { shape, dtype };
            let values = dtype.read(&bytes.as_flattened()[..kind.elements() * dtype.size()]);
            let array = kind.with(values);
            let value = protocol::Value::Array(array.clone());
            (
                array,
                protocol::encode(
                    &value,
                    Format { encoding, compression },
                    &Folders::default(),
                    &RunId::default(),
                )
                .unwrap(),
            )
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_reads_back_the_same((array, text) in encoded()) {
        let read = decode(&text, vec![None; array.kind.shape.len()]).unwrap();
        // Debug text tells the zeros apart and makes NaN equal to itself.
        prop_assert_eq!(format!("{read:?}"), format!("{array:?}"));
    }

    #[test]
    fn damaged_text_is_refused_or_gives_a_whole_array(
        (array, mut text) in encoded(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(br#"0189-e.,:[]{}"\=NI Aa"#), any::<bool>()), 1..4),
    ) {
        for (at, byte, insert) in damage {
            let at = at.index(text.len());
            if insert { text.insert(at, byte) } else { text[at] = byte }
        }
        match decode(&text, vec![None; array.kind.shape.len()]) {
            Ok(read) => prop_assert_eq!(read.values.len(), read.kind.shape.iter().product::<usize>()),
            Err(refusal) => prop_assert!(!refusal.to_string().is_empty()),
        }
    }

    #[test]
    fn no_declared_shape_is_believed(shape in prop::collection::vec(2..usize::MAX >> 1, 1..4), shift in 0..62u32, compressed: bool) {
        let shape: Vec<_> = shape.iter().map(|length| (length >> shift).max(2)).collect();
        let one_byte = if compressed { lz4(&shape, &[1]) } else { array(&shape, "uint8", "base64", "AQ==") };
        prop_assert!(decode(one_byte.to_string().as_bytes(), vec![None; shape.len()]).is_err());
    }

    #[test]
    fn axes_of_length_one_repeat(target in prop::array::uniform3(1..4usize), keep in any::<[bool; 3]>()) {
        let given: Vec<_> = (0..3).map(|axis| if keep[axis] { target[axis] } else { 1 }).collect();
        let numbers: Vec<_> = (0..given.iter().product::<usize>()).collect();
        let read = decode(array(&given, "int32", "json", numbers).to_string().as_bytes(), target.map(Some).into()).unwrap();
        prop_assert_eq!(&read.kind.shape, &target);
        for (index, value) in read.values.into_iter().enumerate() {
            let at = [index / target[2] / target[1], index / target[2] % target[1], index % target[2]];
            prop_assert_eq!(value as usize, (0..3).fold(0, |flat, axis| flat * given[axis] + at[axis] % given[axis]));
        }
    }
}
