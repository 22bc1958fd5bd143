//! Seeded damage to what the parsers read. Any panic fails; `PLENUM_FUZZ_ROUNDS` runs it for longer.

use fastrand::Rng;
use plenum::geometry::{Mesh, stl};
use plenum::protocol::{Endpoint, Folders, Intake, Json, Request, openapi};
use plenum::tesseracts::{self, Defaults};
use plenum::workers::Budget;
use serde_json::{Value, json};

use crate::scenes::example;
use crate::support::{MB, array};

fn rounds(usual: u64) -> impl Iterator<Item = Rng> {
    let factor = std::env::var("PLENUM_FUZZ_ROUNDS").map_or(1, |factor| factor.parse().unwrap());
    (0..usual * factor).map(Rng::with_seed)
}

fn damaged(rng: &mut Rng, clean: &[u8]) -> Vec<u8> {
    const TOKENS: [&str; 16] = [
        "\"",
        "\\",
        "[",
        "]",
        "{",
        "}",
        ",",
        "-",
        "NaN",
        "-Infinity",
        "1e999",
        "\u{feff}",
        "\\ud800",
        "é",
        "\0",
        "null",
    ];
    let mut bytes = clean.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = (start + rng.usize(..8)).min(bytes.len());
        let new = match rng.u8(..4) {
            0 => vec![rng.u8(..)],
            1 => bytes[start / 2..start].to_vec(),
            2 => Vec::new(),
            _ => rng.choice(TOKENS).unwrap().into(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

/// Replaces one value somewhere in the tree with an awkward one.
fn twist(rng: &mut Rng, value: &mut Value) {
    let children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(child) = rng.choice(children).filter(|_| rng.u8(..12) > 0) {
        return twist(rng, child);
    }
    let scalar = array(&[], "float32", "json", 0.5);
    let awkward = json!([
        0, -1, 1e-300, 1e-20, 1e20, 1e300, -1e300, 0.5, 3, "NaN", "Infinity", "", "1", null, true, [], [[]], {},
        [0, 0, 0], [1e25, 0, 0], [1], scalar, [scalar, 1, "2"], [[scalar], []], {"shape": [], "dtype": "float64"},
    ]);
    *value = rng.choice(awkward.as_array().unwrap()).unwrap().clone();
}

#[test]
fn damaged_requests_are_prepared_or_refused_in_words() {
    let all = tesseracts::all(&Defaults::default());
    let mut bodies = Vec::new();
    for tesseract in &all {
        let endpoints = Endpoint::offered_by(tesseract.schema()).into_iter();
        bodies.extend(
            endpoints.map(|endpoint| (tesseract, endpoint, openapi::example(tesseract.schema(), endpoint))),
        );
    }
    for name in ["paddle", "rising", "swimmer"] {
        bodies.push((
            &all[2],
            Endpoint::Apply,
            json!({"inputs": example(name, json!({"slice": {"position": 0.1}}))}),
        ));
    }
    let mut accepted = 0;
    for mut rng in rounds(3000) {
        let (tesseract, endpoint, mut body) = rng.choice(&bodies).unwrap().clone();
        let is_twisted = rng.bool();
        (0..if is_twisted { rng.u8(1..3) } else { 0 }).for_each(|_| twist(&mut rng, &mut body));
        let text = body.to_string().into_bytes();
        let text = if is_twisted { text } else { damaged(&mut rng, &text) };
        let folders = Folders::default();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let mut intake = Intake {
                reservation: Budget::new(64 * MB).reserve(),
                most_elements: 200_000,
                folders: &folders,
            };
            Request::parse(&**tesseract, endpoint, &text, &mut intake)?
                .prepare(&**tesseract, intake)
                .map(drop)
        }));
        match outcome.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&text))) {
            Ok(()) => accepted += 1,
            Err(refusal) => assert!((1..20_000).contains(&refusal.to_string().len())),
        }
    }
    assert!(accepted > 50, "{accepted}");
}

#[test]
fn the_json_parser_takes_exactly_what_serde_json_takes() {
    let clean =
        br#"{"a": [[1, 2.5e-3], [true, null]], "b": [[], [[]], "x\u00e9\n", {"c": [1, [2], "NaN"]}]}"#;
    for mut rng in rounds(20_000) {
        let text = String::from_utf8_lossy(&damaged(&mut rng, clean)).into_owned();
        assert_eq!(Json::parse(&text).is_ok(), serde_json::from_str::<Value>(&text).is_ok(), "{text}");
    }
}

/// The ASCII form of some triangles, with each number written by `number`.
fn ascii(triangles: &[plenum::geometry::Triangle], number: impl Fn(f64) -> String) -> String {
    let facet = |corners: &plenum::geometry::Triangle| {
        let vertices =
            corners.map(|at| format!("  vertex {} {} {}\n", number(at.x), number(at.y), number(at.z)));
        format!("facet normal 0 0 0\n outer loop\n{} endloop\nendfacet\n", vertices.concat())
    };
    format!("solid part\n{}endsolid part\n", triangles.iter().map(facet).collect::<String>())
}

#[test]
fn stl_files_are_read_as_programs_write_them_and_survive_damage() {
    let binary = include_bytes!("../../examples/heat_sink.stl").to_vec();
    let triangles = stl::read(&binary).unwrap();
    let text = ascii(&triangles, |x| format!("{x:e}"));
    let headed = |header: &[u8]| [header, &binary[header.len()..]].concat();
    for (habit, file) in [
        ("a header that starts with solid", headed(b"solid part")),
        ("a colour in the header", headed(b"COLOR=\xff\x80\x00\xff")),
        ("a count of zero", headed(&[0; 84])),
        ("a newline at the end", [&binary[..], b"\r\n"].concat()),
        ("padding to a block", [&binary[..], &[0; 512]].concat()),
        ("carriage returns alone", text.replace('\n', "\r").into()),
        ("a name in Latin-1", [b"solid K\xfchlk\xf6rper", &text.as_bytes()[10..]].concat()),
        ("a name padded with NUL", text.replace("part", "part\0\0\0").into()),
        ("no endsolid", text.replace("endsolid part\n", "\x1a").into()),
        ("normals that are not numbers", text.replace("normal 0 0 0", "normal -1.#IND00 nan NaN").into()),
        ("three-digit exponents", ascii(&triangles, |x| format!("{x}E+000")).into()),
        ("Fortran's exponents", ascii(&triangles, |x| format!("{x}D+00")).into()),
    ] {
        assert!(stl::read(&file).as_ref() == Ok(&triangles), "{habit}");
    }
    for mut rng in rounds(600) {
        let clean = if rng.bool() { &binary } else { text.as_bytes() };
        let mut file = damaged(&mut rng, clean);
        file.truncate(if rng.u8(..8) == 0 { rng.usize(..200) } else { usize::MAX });
        match stl::read(&file).and_then(|triangles| Mesh::new(&triangles)) {
            Ok(mesh) => assert!(mesh.triangles().iter().flatten().flatten().all(|x| x.is_finite())),
            Err(flaw) => assert!(!flaw.0.is_empty()),
        }
    }
}
