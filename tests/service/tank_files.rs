//! `plenum tank`.

use std::fs;

use crate::cli::{plenum, run, run_json};
use crate::scenes::last;
use crate::support::assert_close;

const SCENE: &str = r#"
tank = { origin = [-0.5, -0.5, 0], size = [1, 1, 1], cell_size = 0.0625, sides = { z_max = "free_slip" } }
fluid = "water"
advection = "semi_lagrangian"
time_step = 0.02
duration = 0.1

[[bodies]]
name = '=<b>"ball", 1'
density = 1500
position = [0, 0, 0.6]
shapes = [{ kind = "sphere", center = [0, 0, 0], radius = 0.2 }]
"#;

#[test]
fn a_scene_gives_tables_a_report_an_animation_and_a_series() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, out) = (folder.path(), folder.path().join("scene.out"));
    fs::write(folder.join("scene.toml"), SCENE).unwrap();
    let outputs = run_json(&mut plenum(folder, "tank scene.toml --json --frames 2"));

    let table = fs::read_to_string(out.join("trajectories.csv")).unwrap();
    let (heading, row) = (table.lines().next().unwrap(), table.lines().nth(5).unwrap());
    let row = row.strip_prefix(r#"0.1,"'=<b>""ball"", 1","#).unwrap();
    let cell = |name| heading.split(',').skip(2).zip(row.split(',')).find(|cell| cell.0 == name).unwrap().1;
    assert_eq!(cell("force_z").parse(), Ok(last(&outputs, "force", 0).z));
    assert_eq!(cell("position_z").parse(), Ok(last(&outputs, "position", 0).z));
    assert_eq!(fs::read_to_string(out.join("diagnostics.csv")).unwrap().lines().count(), 6);

    let report = fs::read_to_string(out.join("report.html")).unwrap();
    assert!(report.contains("&lt;b&gt;") && !report.contains("<b>") && report.matches("<svg").count() >= 4);
    let film = png::Decoder::new(std::io::Cursor::new(fs::read(out.join("slice.png")).unwrap()))
        .read_info()
        .unwrap();
    assert_eq!(film.info().animation_control.unwrap().num_frames, 5);
    assert!(
        fs::read_to_string(out.join("fields.pvd"))
            .unwrap()
            .contains(r#"timestep="0.1" file="fields_0001.vti""#)
    );
    assert!(fs::metadata(out.join("fields_0001.vti")).unwrap().len() > 5 * 8 * 4096);

    let (summary, _) = run(&mut plenum(folder, "tank scene.toml --dry --duration 0.2"), 0);
    assert_eq!(fs::read_dir(out).unwrap().count(), 2, "only the table and the report are of this run");
    assert!(summary.contains("ends at (0, 0, 0.4038)"), "{summary}");
}

#[test]
fn scenes_are_taken_as_people_save_them() {
    let folder = tempfile::tempdir().unwrap();
    let tank = |name: &str, file: Vec<u8>, code| {
        fs::write(folder.path().join(name), file).unwrap();
        run(&mut plenum(folder.path(), &format!("tank {name} --json --frames 0")), code)
    };
    let clean = tank("scene.toml", SCENE.into(), 0);
    let careless = [
        ("water", "Water"),
        ("semi_l", "Semi-L"),
        ("free_slip", "FREE SLIP"),
        ("1500", "\"1500\""),
        ("0.6]", "\" 0.6\"]"),
    ]
    .iter()
    .fold(format!("\u{feff}{SCENE}"), |text, (old, new)| text.replace(old, new))
    .replace('\n', "\r\n");
    let as_json = toml::from_str::<serde_json::Value>(SCENE).unwrap();
    for (name, file) in [
        ("scene.TOML", careless.clone().into_bytes()),
        ("scene.txt", careless.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("scene.json", format!("\u{feff}{as_json:#}").replace('\n', "\r\n").into_bytes()),
    ] {
        assert_eq!(tank(name, file, 0), clean);
    }
    assert!(
        tank("slip.toml", SCENE.replace("density", "Densty").into(), 2).1.contains("did you mean `density`")
    );
}

#[test]
fn a_mesh_is_read_from_beside_the_scene_and_floats_by_its_volume() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("in")).unwrap();
    fs::write(folder.path().join("in/sink.stl"), include_bytes!("../../examples/heat_sink.stl")).unwrap();
    let mesh = r#"fixed = true
        shapes = [{ kind = "mesh", file = "sink.stl", unit = "cm", position = [-0.2, -0.2, 0] }]"#;
    fs::write(
        folder.path().join("in/scene.toml"),
        format!("{}{mesh}", &SCENE[..SCENE.find("shapes").unwrap()]),
    )
    .unwrap();
    let outputs = run_json(&mut plenum(folder.path(), "tank in/scene.toml --json --duration 0.02"));
    assert_close(last(&outputs, "force", 0).z, 997.05 * 9.81 * 40e-6 * (40.0 * 3.0 + 10.0 * 17.0), 1e-5);
}
