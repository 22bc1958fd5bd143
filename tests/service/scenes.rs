//! Scenes for the tank's tests, and reading their outputs.

use plenum::geometry::Point;
use serde_json::{Value, json};

use crate::support::{Answer, values, with};

/// A file of `examples/tank`, with `changes`.
pub fn example(name: &str, changes: Value) -> Value {
    let path = format!("{}/examples/tank/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    let scene: Value = toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    with(with(scene, json!({"slice": null})), changes)
}

pub fn coarse(mut scene: Value, cell_size: f64) -> Value {
    scene["tank"]["cell_size"] = cell_size.into();
    scene
}

/// A metre cube of 16^3 cells, with `changes`.
pub fn cube(changes: Value) -> Value {
    let scene = json!({
        "tank": {"origin": [-0.5, -0.5, 0], "size": [1, 1, 1], "cell_size": 0.0625},
        "fluid": {"density": 1000, "viscosity": 0.1},
        "time_step": 0.01,
        "duration": 0.1,
    });
    with(scene, changes)
}

pub fn sphere(radius: f64) -> Value {
    json!({"kind": "sphere", "center": [0, 0, 0], "radius": radius})
}

pub fn cuboid(half: [f64; 3]) -> Value {
    json!({"kind": "box", "min_corner": half.map(|x| -x), "max_corner": half})
}

/// Boxes, each from its lowest corner to its highest, as one STL file.
pub fn meshed(boxes: &[[[f64; 3]; 2]]) -> Value {
    let mut text = String::new();
    for (ends, axis, high) in boxes.iter().flat_map(|ends| (0..6).map(move |side| (ends, side / 2, side % 2)))
    {
        let [a, b, c, d] = [[0, 0], [high, 1 - high], [1, 1], [1 - high, high]].map(|[u, v]| {
            let [x, y, z] = [0, 1, 2].map(|n| ends[[high, u, v][(n + 3 - axis) % 3]][n]);
            format!("vertex {x} {y} {z}")
        });
        text += &format!("outer loop {a} {b} {c} endloop outer loop {a} {c} {d} endloop\n");
    }
    json!({"kind": "mesh", "text": text, "unit": "m"})
}

pub fn floor() -> Value {
    json!({"kind": "halfspace", "point": [0, 0, 0], "normal": [0, 0, -1]})
}

/// A body of one shape at a height, with `changes`.
pub fn body(name: &str, shape: Value, height: f64, changes: Value) -> Value {
    with(json!({"name": name, "shapes": [shape], "density": 1500, "position": [0, 0, height]}), changes)
}

/// One body's vector at each step.
pub fn track(outputs: &Value, name: &str, body: usize) -> Vec<Point> {
    let bodies = outputs[name]["shape"][1].as_u64().unwrap() as usize;
    values(&outputs[name]).chunks(3).skip(body).step_by(bodies).map(Point::from_column_slice).collect()
}

pub fn last(outputs: &Value, name: &str, body: usize) -> Point {
    *track(outputs, name, body).last().unwrap()
}

/// The mean position of some links at each step.
pub fn middle(outputs: &Value, links: std::ops::Range<usize>) -> Vec<Point> {
    let tracks: Vec<_> = links.map(|link| track(outputs, "center_of_mass", link)).collect();
    let mean =
        |step| tracks.iter().map(|track: &Vec<Point>| track[step]).sum::<Point>() / tracks.len() as f64;
    (0..tracks[0].len()).map(mean).collect()
}

#[track_caller]
pub fn assert_refused(answer: Answer, kind: &str, words: &[&str]) {
    let fault = &answer.expect(422)["detail"][0];
    assert_eq!(fault["type"], kind, "{fault}");
    assert!(words.iter().all(|word| fault["msg"].as_str().unwrap().contains(word)), "{fault}");
}
