//! `/study` over HTTP: its inputs, outputs, refusals and warnings. The physics has tests of its own.

use base64::prelude::{BASE64_STANDARD, Engine};
use plenum::protocol::Tesseract;
use plenum::tesseracts::study::Study;
use serde_json::{Value, json};

use crate::support::{Answer, Server, assert_close, number, values, with};

/// A base and one fin in a 5 x 10 x 4 mm duct of 0.5 mm cells, with `changes`.
fn sink(changes: Value) -> Value {
    with(Study::default().schema().example.clone(), changes)
}

fn cuboid(min: [f64; 3], max: [f64; 3]) -> Value {
    json!({"kind": "box", "min_corner": min, "max_corner": max})
}

/// The sink's two boxes, in millimetres.
const PARTS: [[[f64; 3]; 2]; 2] = [[[0.0, 3.0, 0.0], [5.0, 7.0, 1.0]], [[2.0, 3.0, 0.0], [3.0, 7.0, 3.0]]];

/// An ASCII STL of boxes, with half of its triangles wound the wrong way.
fn stl(parts: &[[[f64; 3]; 2]]) -> String {
    let faces = [[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]];
    let solid = |part: &[[f64; 3]; 2]| {
        let vertex =
            |n: usize| format!("vertex {} {} {}\n", part[n >> 2][0], part[n >> 1 & 1][1], part[n & 1][2]);
        let facet = |corners: [usize; 3]| {
            format!("facet\nouter loop\n{}endloop\nendfacet\n", corners.map(vertex).concat())
        };
        format!(
            "solid\n{}endsolid\n",
            faces.map(|[a, b, c, d]| facet([a, b, c]) + &facet([a, c, d])).concat()
        )
    };
    parts.iter().map(solid).collect()
}

fn warnings(answer: &Answer) -> String {
    answer.headers.get_all("plenum-warning").iter().map(|text| text.to_str().unwrap()).collect()
}

#[test]
fn shapes_stl_and_arrays_of_one_part_agree() {
    let server = Server::start();
    let shapes = server.apply("/study", sink(json!({"fields": ["chi"]}))).ok();
    assert_eq!(values(&shapes["chi"]).iter().sum::<f64>(), (20.0 + 8.0) * 8.0);
    let distances = values(&shapes["chi"]).iter().map(|chi| 0.01 * (0.5 - chi)).collect::<Vec<_>>();
    let solids = [
        json!({"stl": {"text": stl(&PARTS), "unit": "mm"}, "material": "ALUMINUM"}),
        json!({"stl": {"base64": BASE64_STANDARD.encode(stl(&PARTS)), "unit": "MM"}, "material": {"conductivity": 205}}),
        json!({"chi": shapes["chi"]}),
        json!({"signed_distance": crate::support::array(&[10, 20, 8], "float64", "json", distances)}),
    ];
    for solid in solids {
        let other = server.apply("/study", sink(json!({"solid": solid}))).ok();
        for name in ["pressure_drop", "peak_temperature", "junction_temperature"] {
            assert_close(number(&other[name]), number(&shapes[name]), 1e-5);
        }
    }
}

#[test]
fn a_flow_axis_turns_the_part_the_duct_and_the_regions_together() {
    let server = Server::start();
    let die = [[0.5, 3.0, 0.0], [2.0, 4.0, 0.5]];
    let solve = |axis: &str, place: fn([f64; 3]) -> [f64; 3]| {
        let corners = |[a, b]: [[f64; 3]; 2]| {
            let (a, b) = (place(a), place(b));
            [f64::min, f64::max].map(|pick| std::array::from_fn::<_, 3, _>(|n| pick(a[n], b[n])))
        };
        let metres = |part| corners(part).map(|corner| corner.map(|x| x / 1000.0));
        let ([origin, far], [low, high]) = (metres([[0.0; 3], [5.0, 10.0, 4.0]]), metres(die));
        let inputs = sink(json!({
            "duct": {"origin": origin, "size": ([0, 1, 2].map(|n| far[n] - origin[n])), "cell_size": 0.0005},
            "solid": {"stl": {"text": stl(&PARTS.map(corners)), "unit": "mm", "flow_axis": axis}},
            "heat_sources": [{"region": cuboid(low, high), "power": 0.05}],
            "fields": ["temperature"],
        }));
        values(&server.apply("/study", inputs).ok()["temperature"])
    };
    let straight = solve("y", |point| point);
    for turned in [solve("x", |[x, y, z]| [y, -x, z]), solve("-z", |[x, y, z]| [x, z, -y])] {
        turned.iter().zip(&straight).for_each(|(&turned, &straight)| assert_close(turned, straight, 1e-5));
    }
}

#[test]
fn outputs_without_meaning_are_null_in_apply_and_abstract_eval() {
    let server = Server::start();
    let cases = [
        (json!({"fields": ["velocity", "sensitivity"]}), vec![]),
        (json!({"heat_sources": []}), vec!["thermal_resistance", "junction_temperature"]),
        (json!({"inlet": {"speed": 0}}), vec!["bulk_outlet_temperature"]),
        (
            json!({"solid": null}),
            vec!["peak_temperature", "smooth_peak_temperature", "mean_temperature", "thermal_resistance"],
        ),
    ];
    for (changes, nulls) in cases {
        let body = json!({"inputs": sink(changes)});
        let [real, types] =
            ["apply", "abstract_eval"].map(|name| server.post(&format!("/study/{name}"), &body).ok());
        let real = real.as_object().unwrap();
        assert_eq!(real.keys().filter(|name| real[*name].is_null()).collect::<Vec<_>>(), nulls);
        assert!(real.keys().eq(types.as_object().unwrap().keys()));
        real.iter().for_each(|(name, value)| assert_eq!(value["shape"], types[name]["shape"], "{name}"));
    }
}

#[test]
fn derivatives_reach_each_input_by_its_path() {
    let server = Server::start();
    let inputs = |[speed, conductivity, power]: [f64; 3]| {
        let mut inputs = sink(json!({"inlet": {"speed": speed}, "tol": 1e-10}));
        inputs["solid"]["material"] = json!({"conductivity": conductivity});
        let second = json!({"region": cuboid([0.0, 0.003, 0.0], [0.001, 0.004, 0.001]), "power": power});
        inputs["heat_sources"].as_array_mut().unwrap().push(second);
        inputs
    };
    let (at, paths) =
        ([0.5, 5.0, 0.02], ["inlet.speed", "solid.material.conductivity", "heat_sources.[1].power"]);
    let output = "mean_temperature";
    let gradient = server.post("/study/vector_jacobian_product", &vjp(&inputs(at), &paths, output)).ok();
    for (index, path) in paths.into_iter().enumerate() {
        let [above, below] = [1.001, 0.999].map(|factor| {
            let mut moved = at;
            moved[index] *= factor;
            number(&server.apply("/study", inputs(moved)).ok()[output])
        });
        let slope = (above - below) / (0.002 * at[index]);
        assert_close(number(&gradient[path]), slope, 1e-4);
        let body = json!({"inputs": inputs(at), "jvp_inputs": [path], "jvp_outputs": [output], "tangent_vector": {path: 1}});
        assert_close(number(&server.post("/study/jacobian_vector_product", &body).ok()[output]), slope, 1e-4);
    }
}

/// The sink as an array, with a second source and a conductivity that can be varied.
fn varied_sink(server: &Server, changes: Value) -> Value {
    let chi = server.apply("/study", sink(json!({"fields": ["chi"]}))).ok()["chi"].take();
    let mut inputs = sink(with(json!({"solid": {"chi": chi, "material": {"conductivity": 205}}}), changes));
    let second = json!({"region": cuboid([0.0, 0.003, 0.0], [0.001, 0.004, 0.001]), "power": 0.02});
    inputs["heat_sources"].as_array_mut().unwrap().push(second);
    inputs
}

/// The reply to a derivative request, and the passes that it took.
fn counted(server: &Server, endpoint: &str, body: &Value) -> (Value, f64) {
    let before = server.metric("sweeps_total");
    (server.post(&format!("/study/{endpoint}"), body).ok(), server.metric("sweeps_total") - before)
}

fn vjp(inputs: &Value, paths: &[&str], output: &str) -> Value {
    json!({"inputs": inputs, "vjp_inputs": paths, "vjp_outputs": [output], "cotangent_vector": {output: 1}})
}

#[test]
fn a_whole_jacobian_shares_work_between_its_rows_and_equals_them() {
    let (server, paths) = (Server::start(), ["solid.chi", "heat_sources.[1].power"]);
    for inlet in [json!({"speed": 0.5}), json!({"fan": [[0, 1], [2e-5, 0]]})] {
        let inputs = varied_sink(&server, json!({"inlet": inlet}));
        let cold = with(inputs.clone(), json!({"warm_start": false}));
        let outputs = Study::default().schema().outputs.clone();
        let outputs: Vec<_> = outputs.iter().filter(|it| it.differentiable).map(|it| it.name).collect();
        // These solve the flow, and with a fan, how its operating point moves.
        for at in [&inputs, &cold] {
            server.post("/study/vector_jacobian_product", &vjp(at, &paths, "inlet_speed")).ok();
        }

        let request = json!({"inputs": inputs, "jac_inputs": paths, "jac_outputs": outputs});
        let (jacobian, together) = counted(&server, "jacobian", &request);
        let mut apart = 0.0;
        for output in outputs {
            let (row, sweeps) = counted(&server, "vector_jacobian_product", &vjp(&cold, &paths, output));
            apart += sweeps;
            for path in paths {
                let (found, expected) = (values(&jacobian[output][path]), values(&row[path]));
                let error: f64 = found.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
                let size: f64 = expected.iter().map(|value| value * value).sum();
                assert!(error.sqrt() <= 1e-5 * size.sqrt(), "{output} by {path}: {error:e} of {size:e}");
            }
        }
        assert!(together < 0.8 * apart, "{together} passes against {apart}");
    }
}

#[test]
fn a_gradient_by_power_and_conductivity_needs_no_adjoint_of_the_flow() {
    let (server, paths) =
        (Server::start(), ["solid.material.conductivity", "heat_sources.[1].power", "solid.chi"]);
    let inputs = varied_sink(&server, json!({"warm_start": false}));
    server.apply("/study", inputs.clone()).ok();
    let [(part, few), (whole, many)] = [&paths[..2], &paths]
        .map(|paths| counted(&server, "vector_jacobian_product", &vjp(&inputs, paths, "thermal_resistance")));
    paths[..2].iter().for_each(|path| assert_close(number(&part[path]), number(&whole[path]), 1e-12));
    assert!(few < 0.1 * many, "{few} passes against {many}");
}

#[test]
fn still_fluid_has_no_derivative_by_its_speed() {
    let (server, inputs) = (Server::start(), sink(json!({"inlet": {"speed": 0}})));
    let jacobian = json!({"inputs": inputs, "jac_inputs": ["inlet.speed"], "jac_outputs": ["pressure_drop", "peak_temperature"]});
    for (endpoint, body) in
        [("vector_jacobian_product", vjp(&inputs, &["inlet.speed"], "pressure_drop")), ("jacobian", jacobian)]
    {
        assert_eq!(
            server.post(&format!("/study/{endpoint}"), &body).faults(),
            ["still_fluid@body.inputs.inlet.speed"]
        );
    }
    // The rise is in proportion to the one power.
    let (power, peak) = ("heat_sources.[0].power", "peak_temperature");
    let slope =
        number(&server.post("/study/vector_jacobian_product", &vjp(&inputs, &[power], peak)).ok()[power]);
    assert_close(25.0 + 0.05 * slope, number(&server.apply("/study", inputs).ok()[peak]), 1e-6);
}

#[test]
fn a_fan_an_interface_and_an_insert_each_do_their_part() {
    let server = Server::start();
    let solve = |inputs| server.apply("/study", inputs).ok();
    let plain = solve(sink(json!({})));

    // A fan whose curve passes through the plain case's flow and drop.
    let (flow, drop) = (0.5 * 0.005 * 0.004, number(&plain["pressure_drop"]));
    let blown = solve(sink(json!({"inlet": {"fan": [[0.0, 2.0 * drop], [2.0 * flow, 0.0]]}})));
    assert_close(number(&blown["inlet_speed"]), 0.5, 1e-4);

    let mut greased = sink(json!({}));
    greased["heat_sources"][0]["interface_resistance"] = json!(40);
    assert_close(
        number(&solve(greased)["junction_temperature"]) - number(&plain["junction_temperature"]),
        2.0,
        1e-4,
    );

    let (mut steel, mut replaced) = (sink(json!({})), sink(json!({})));
    steel["solid"]["material"] = json!("Stainless Steel");
    replaced["solid"]["inserts"] =
        json!([{"material": "stainless steel", "region": cuboid([0.0; 3], [1.0; 3])}]);
    let [steel, replaced] = [steel, replaced].map(|inputs| number(&solve(inputs)["peak_temperature"]));
    assert_close(replaced, steel, 1e-6);
    assert!(steel > number(&plain["peak_temperature"]) + 0.1);
}

#[test]
fn the_error_bar_covers_the_error_of_a_known_case() {
    // Still fluid heated evenly, and cooled by the inlet plane: the far end is at q L^2 / (2 k).
    let everywhere = cuboid([0.0; 3], [1.0; 3]);
    let fluid = json!({"density": 1, "viscosity": 1, "conductivity": 1, "specific_heat": 1});
    let inputs = json!({
        "duct": {"size": [1, 1, 1], "cell_size": 0.0625}, "fluid": fluid, "inlet": {"speed": 0, "temperature": 0},
        "heat_sources": [{"region": everywhere, "power": 1}], "error_bar": true, "tol": 1e-12,
    });
    let outputs = Server::start().apply("/study", inputs).ok();
    // The junction is the source's mean, which is two thirds of that.
    let [value, limit, bar] = [&outputs, &outputs["extrapolated"], &outputs["estimated_error"]]
        .map(|group| number(&group["junction_temperature"]));
    let error = (value - 1.0 / 3.0).abs();
    assert!(error > 1e-4 && (error..3.0 * error).contains(&bar), "{value} {bar}");
    assert_close(limit, 1.0 / 3.0, 1e-8);
}

#[test]
fn the_error_bar_covers_a_coarse_sink_with_two_grids_and_with_three_that_happen_to_agree() {
    let server = Server::start();
    for cell_size in [0.07, 0.035] {
        let mut inputs: Value = serde_json::from_str(include_str!("../../examples/duct_sink.json")).unwrap();
        inputs["duct"]["cell_size"] = cell_size.into();
        let outputs = server.apply("/study", with(inputs, json!({"error_bar": true}))).ok();
        // On cells of 0.07 / 6, from docs/validation.md.
        for (name, fine) in [("peak_temperature", 0.4306), ("pressure_drop", 7.415e-3)] {
            let (error, bar) =
                ((number(&outputs[name]) - fine).abs(), number(&outputs["estimated_error"][name]));
            assert!((error..0.3 * fine).contains(&bar), "{name} at {cell_size}: {bar} for {error}");
        }
    }
}

#[test]
fn a_duct_and_cells_are_chosen_to_see_the_fin_and_keep_the_flow_steady() {
    let server = Server::start();
    let cells = |fin: f64, speed: f64| {
        let parts = [[[0.0; 3], [40.0, 40.0, 3.0]], [[20.0, 0.0, 0.0], [20.0 + fin, 40.0, 20.0]]];
        let inputs = json!({
            "duct": {"resolution": "rough"}, "solid": {"stl": {"text": stl(&parts), "unit": "mm"}},
            "inlet": {"speed": speed}, "fields": ["chi"],
        });
        server.post("/study/abstract_eval", &json!({"inputs": inputs})).ok()["chi"]["shape"].take()
    };
    assert_eq!(cells(2.0, 0.1), json!([52, 91, 26]));
    // One and a half cells across the fin, and a cell Reynolds number of 40.
    for (fin, speed, most) in [(0.6, 0.1, 0.4), (2.0, 1.5, 0.4164)] {
        let cell_size = 20.0 / cells(fin, speed)[2].as_f64().unwrap();
        assert!((0.9 * most..=most).contains(&cell_size), "{cell_size}");
    }
}

#[test]
fn a_study_that_would_mislead_is_refused_with_its_cause() {
    let server = Server::start();
    let shapes = |shape: Value| json!({"solid": {"shapes": [shape]}});
    let mesh = |text: String, unit: &str| json!({"solid": {"stl": {"text": text, "unit": unit}}});
    let held = |value: f64| json!({"region": cuboid([0.0; 3], [0.001; 3]), "value": value});
    let holed = stl(&PARTS).splitn(4, "facet\nouter").last().unwrap().to_owned();
    let cases = [
        (shapes(cuboid([1.0; 3], [2.0; 3])), "solid_misses_duct@solid", "(1, 1, 1) to (2, 2, 2)"),
        (
            shapes(cuboid([0.002, 0.003, 0.0], [0.0021, 0.007, 0.003])),
            "thin_feature@duct.cell_size",
            "0.0001 across",
        ),
        (shapes(cuboid([0.0, 0.003, 0.0], [1.0, 0.005, 1.0])), "plugged_duct@solid", "plugs"),
        (shapes(cuboid([1.0; 3], [0.0; 3])), "invalid_shape@solid.shapes", "solid.shapes[0]: min_corner"),
        (
            shapes(json!({"kind": "side", "side": "+x", "tol": null})),
            "invalid_shape@solid.shapes",
            "halfspace",
        ),
        (shapes(json!({"kind": "predicate", "name": "f"})), "invalid_shape@solid.shapes", "use box"),
        (mesh(stl(&PARTS), "m"), "wrong_unit@solid.stl.unit", "(5, 4, 3) metres"),
        (mesh(stl(&PARTS), "um"), "wrong_unit@solid.stl.unit", "evidently"),
        (mesh(format!("outer{holed}"), "mm"), "invalid_stl@solid.stl", "not closed"),
        (
            json!({"solid": {"stl": {"file": "part.stl", "unit": "mm"}}}),
            "extra_forbidden@solid.stl.file",
            "base64",
        ),
        (json!({"solid": {"chi": [[[1.0]]]}}), "array_shape_mismatch@solid.chi", "[10, 20, 8]"),
        (json!({"solid": {"material": "copper"}}), "value_error@solid", "exactly one"),
        (json!({"fluid": "watter"}), "literal_error@fluid", "water"),
        (
            json!({"heat_sources": [{"region": cuboid([0.0; 3], [1e-4; 3]), "power": 1}]}),
            "empty_region@heat_sources",
            "[0]",
        ),
        (
            json!({"held_temperatures": [held(1.0), held(1.0), held(2.0)]}),
            "held_regions_clash@held_temperatures",
            "[2]",
        ),
        (json!({"inlet": {"speed": 1}, "walls": {"temperature": 300}}), "missing@inlet.temperature", "scale"),
        (
            json!({"duct": {"size": [0.005, 0.01, 0.004], "cell_size": 0.0009}}),
            "cells_do_not_fit@duct.cell_size",
            "fits",
        ),
        (json!({"duct": {"size": [0.005, "NaN", 0.004]}}), "finite_number@duct.size", "finite"),
    ];
    for (changes, fault, words) in cases {
        let answer = server.apply("/study", sink(changes));
        assert_eq!(answer.faults(), [fault.replace('@', "@body.inputs.")], "{}", answer.text);
        assert!(answer.text.contains(words), "{}", answer.text);
    }
    let vast = sink(json!({"duct": {"size": [0.005, 0.01, 0.004], "cell_size": 1e-9}}));
    assert!(server.apply("/study", vast).expect(413).to_string().contains("--max-cells"));
}

#[test]
fn each_doubt_is_a_flag_and_a_sentence() {
    let server = Server::start();
    let source = |max, power: f64| json!([{"region": cuboid([0.0, 0.004, 0.0], max), "power": power}]);
    let foil = (0..10 * 20 * 8).map(|n| f64::from(n % 8 < 2) + 0.3 * f64::from(n / 160 == 4 && n % 8 >= 2));
    let foil = crate::support::array(&[10, 20, 8], "float64", "json", Vec::from_iter(foil));
    let cases = [
        (json!({}), "under_resolved", "2.0 cells across"),
        (json!({"solid": {"chi": foil}}), "thin_features", "0.00015 across"),
        (json!({"inlet": {"speed": 0.02}}), "buoyancy_matters", "Richardson"),
        (json!({"heat_sources": source([0.001, 0.005, 0.001], 1.0)}), "large_rise", "25 %"),
        (json!({"heat_sources": source([0.001, 0.005, 0.002], 0.001)}), "source_in_fluid", "8 of the 16"),
        (json!({"duct": {"size": [0.005, 0.0102, 0.004], "cell_size": 0.0005}}), "duct_rounded", "0.0102"),
    ];
    let plain = server.apply("/study", sink(json!({}))).ok();
    for (index, (changes, flag, words)) in cases.into_iter().enumerate() {
        let answer = server.apply("/study", sink(changes));
        assert_eq!(answer.ok()["diagnostics"][flag]["data"]["buffer"], true, "{flag}");
        assert_eq!(plain["diagnostics"][flag]["data"]["buffer"], index == 0, "{flag}");
        assert!(warnings(&answer).contains(words), "{}", warnings(&answer));
    }
}
