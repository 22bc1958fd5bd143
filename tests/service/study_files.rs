//! `plenum study` and `plenum sample`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::cli::{plenum, run, run_json};
use crate::support::{assert_close, number};

const STUDY: &str = r#"
inlet = { speed = "0.5", temperature = 25 }
duct = { size = [0.005, "0.01", 0.004], cell_size = 0.0005 }

[solid]
shapes = [{ kind = "box", min_corner = [0.001, 0.003, 0], max_corner = [0.00325, 0.007, 0.002] }]

[[heat_sources]]
region = { kind = "sphere", center = [0.002, 0.005, 0], radius = 0.001 }
power = 0.05
"#;

fn array(path: impl AsRef<Path>) -> Vec<f64> {
    npyz::NpyFile::new(&fs::read(path).unwrap()[..]).unwrap().into_vec().unwrap()
}

#[test]
fn a_study_file_gives_a_summary_a_report_and_fields() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("<b>.toml"), format!("\u{feff}{}", STUDY.replace('\n', "\r\n"))).unwrap();
    let (summary, warnings) = run(&mut plenum(folder, "study <b>.toml -o out"), 0);
    let temperature = array(folder.join("out/temperature.npy"));
    let peak = temperature.iter().copied().fold(0.0, f64::max);
    assert!(summary.contains(&format!("{} °C", plenum::geometry::rounded(peak))), "{summary}");
    assert!(warnings.contains("warning: The narrowest channel"), "{warnings}");

    let report = fs::read_to_string(folder.join("out/report.html")).unwrap();
    assert!(report.contains("<h1>&lt;b&gt;</h1>") && report.contains("The narrowest channel"));
    assert_eq!(report.matches("<figure>").count(), 4 * 3 + 1);
    assert_eq!(report.matches("href=").count(), report.matches("href=\"data:image/png").count());

    // The first array starts after its length, and runs through x fastest.
    let vti = fs::read(folder.join("out/fields.vti")).unwrap();
    let start = vti.windows(3).position(|bytes| bytes == b">\n_").unwrap() + 3 + 8;
    let stored = f64::from_le_bytes(vti[start..].as_chunks().0[3 + 10 * (9 + 20 * 2)]);
    assert_eq!(stored, temperature[(3 * 20 + 9) * 8 + 2]);

    assert_eq!(array(folder.join("out/sensitivity.npy")).len(), temperature.len());

    // The same study as JSON, with its solid read from the array that the first one wrote.
    let json = r#"{"inputs": {"duct": {"cell_size": 0.0005}, "solid": {"chi": "chi.npy"}, "inlet": {"speed": 9},
        "heat_sources": [{"region": {"kind": "sphere", "center": [0.002, 0.005, 0], "radius": 0.001}, "power": 0.05}]}}"#;
    fs::write(folder.join("out/again.json"), json).unwrap();
    let again: Value =
        run_json(&mut plenum(folder, "study out/again.json --speed 0.5 --json --no-sensitivity -o out"));
    assert!(!folder.join("out/sensitivity.npy").exists());
    let (summary, refusal) = run(&mut plenum(folder, "study out/again.json -o out/chi.npy"), 2);
    assert!(summary.is_empty() && refusal.contains("cannot write"), "{summary}{refusal}");
    assert_close(number(&again["peak_temperature"]), peak, 1e-6);

    fs::write(folder.join("slip.toml"), STUDY.replace("power", "powr")).unwrap();
    assert!(run(&mut plenum(folder, "study slip.toml"), 2).1.contains("did you mean `power`"));
}

#[test]
fn sample_writes_each_profile() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("part.toml"), STUDY.replace("0.00325", "0.003375")).unwrap();
    // This cell's centre is a quarter of a cell inside the face.
    let t: f64 = 0.75;
    let profiles = [
        ("fraction", t),
        ("distance", -0.000125),
        ("smootherstep", t.powi(3) * (6.0 * t * t - 15.0 * t + 10.0)),
        ("smoothstep", t * t * (3.0 - 2.0 * t)),
        ("sigmoid", 1.0 / (1.0 + (-0.5f64).exp())),
        ("smoothstep --eps 0.000125", 1.0),
    ];
    for (profile, expected) in profiles {
        run(&mut plenum(folder.path(), &format!("sample part.toml -o out.npy --profile {profile}")), 0);
        assert_close(array(folder.path().join("out.npy"))[(6 * 20 + 10) * 8 + 1], expected, 1e-9);
    }
}

#[test]
fn the_example_sinks_have_their_volumes() {
    let folder = tempfile::tempdir().unwrap();
    let volumes = [
        ("heat_sink.toml", 40e-9 * (40.0 * 3.0 + 10.0 * 17.0)),
        ("duct_sink.json", 0.9 * (1.04 * 0.24 + 3.0 * 0.16 * 0.22)),
    ];
    for (name, volume) in volumes {
        let mut sample = plenum(folder.path(), "sample -o out.npy --profile fraction");
        let printed = run(sample.arg(format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))), 0).0;
        assert_close(printed.split_whitespace().last().unwrap().parse().unwrap(), volume, 1e-3);
    }
}
