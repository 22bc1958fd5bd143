//! `plenum tank`: a scene file in; trajectories, a report, an animation and fields out.

mod report;
mod tables;

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use maud::html;

use super::file::{InputsFile, checked, member, output_folder};
use super::local::Local;
use super::options::Machine;
use super::{Result, run};
use crate::geometry::Grid;
use crate::pictures::vti;
use crate::protocol::{Array, Folders, Json, Operation, Request, Value};
use crate::tesseracts::tank;
use crate::workers::Failure;
use report::Report;

const FILM_FRAMES: f64 = 120.0;
/// Unless told otherwise, the series of fields has as many frames as fit in this many cells, up to 20.
const SERIES_CELLS: usize = 4_000_000;

#[derive(Args)]
pub struct Tank {
    /// The inputs of /tank, as TOML or JSON. Files that it names are found from its folder
    #[arg(value_name = "SCENE")]
    path: PathBuf,
    /// The folder for the results [default: SCENE's name with .out, here]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Replaces tank.cell_size
    #[arg(long, value_name = "LENGTH")]
    cell_size: Option<f64>,
    /// Replaces time_step
    #[arg(long, value_name = "SECONDS")]
    time_step: Option<f64>,
    /// Replaces duration
    #[arg(long, value_name = "SECONDS")]
    duration: Option<f64>,
    /// Replaces advection: flux, maccormack or semi_lagrangian
    #[arg(long, value_name = "NAME")]
    advection: Option<String>,
    /// Replaces surface: cut_cell or voxel
    #[arg(long, value_name = "NAME")]
    surface: Option<String>,
    /// Step the bodies with no water
    #[arg(long)]
    dry: bool,
    /// How many .vti files to write; 0 for none [default: the scene's frames, or up to 20]
    #[arg(long, value_name = "COUNT")]
    frames: Option<u32>,
    /// Print what /tank/apply returns, without the fields and the slice, in place of the summary
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: Machine,
}

impl Tank {
    /// The scene's inputs, changed by the flags, and asking for what the pictures need.
    fn inputs(&self, local: &Local) -> Result<Value> {
        let file = InputsFile::read(&self.path)?;
        let mut body = file.body()?;
        let numbers =
            [("tank.cell_size", self.cell_size), ("time_step", self.time_step), ("duration", self.duration)];
        let names = [("advection", &self.advection), ("surface", &self.surface)];
        let mut changes = Vec::from_iter(self.dry.then_some(("dry", Json::Boolean(true))));
        changes.extend(numbers.into_iter().filter_map(|(path, value)| Some((path, Json::Number(value?)))));
        changes.extend(
            names.into_iter().filter_map(|(path, name)| Some((path, Json::Text(name.clone()?.into())))),
        );

        let given = checked(local, body.clone(), changes.clone())?;
        if given.get("dry") {
            changes.extend([("fields", Json::Null), ("slice", Json::Null)]);
            return checked(local, body, changes);
        }
        let grid = tank::grid(&given).map_err(Failure::Solve)?;
        let thinnest = [1, 2, 0].into_iter().min_by_key(|&axis| grid.shape[axis]).unwrap_or(1);
        let usual = [
            ("slice", "slice.axis", Json::Text(["x", "y", "z"][thinnest].into())),
            ("slice.frames", "slice.frames", Json::Number(FILM_FRAMES)),
            ("frames", "frames", Json::Number((SERIES_CELLS / grid.cells()).clamp(1, 20) as f64)),
            (
                "fields",
                "fields",
                Json::List(["velocity", "pressure", "labels"].map(|n| Json::Text(n.into())).into()),
            ),
        ];
        for (unless, path, value) in usual {
            changes.extend(member(&mut body, &format!("inputs.{unless}")).is_none().then_some((path, value)));
        }
        changes.extend(self.frames.map(|frames| match frames {
            0 => ("fields", Json::Null),
            frames => ("frames", Json::Number(frames.into())),
        }));
        checked(local, body, changes)
    }

    pub fn run(self) -> Result {
        let local = Local::start(Arc::new(tank::Tank::default()), &self.machine, Folders::default())?;
        let inputs = self.inputs(&local)?;
        let grid = tank::grid(&inputs).map_err(Failure::Solve)?;
        let names = tank::body_names(&inputs).map_err(Failure::Solve)?;
        let plane = tank::Plane::read(&inputs, &grid).map_err(Failure::Solve)?;
        let fluid = tank::setup(&inputs).map_err(Failure::Solve)?;
        // A run can be long, so a folder that cannot be made is found out first.
        let folder = output_folder(self.output, &self.path)?;

        let (mut reply, _) = local.follow(Request { inputs: inputs.clone(), operation: Operation::Apply })?;
        let (fields, slice): (Value, Value) = (reply.body.take("fields"), reply.body.take("slice"));
        let title = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let report = Report { title: &title, inputs: &inputs, setup: &fluid, names: &names, reply: &reply };
        if self.json {
            local.write(&reply.body, stdout())?;
        } else {
            stdout().write_all(report.summary().as_bytes())?;
        }
        reply.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));

        remove_earlier_results(&folder)?;
        let create = |name: &str| run::create(folder.join(name));
        tables::trajectories(create("trajectories.csv")?, &reply.body, &names)?;
        if *reply.body.at("diagnostics") != Value::Null {
            tables::diagnostics(create("diagnostics.csv")?, &reply.body)?;
        }
        let film = plane.map(|plane| report.film(plane, slice, &folder)).transpose()?;
        create("report.html")?.write_all(report.html(film).as_bytes())?;
        write_series(&folder, &grid, &fields)?;
        eprintln!("wrote {}, with the other results beside it", folder.join("report.html").display());
        Ok(())
    }
}

/// Those that this run may not write again, and that would pass for its own.
fn remove_earlier_results(folder: &Path) -> Result {
    let single =
        ["diagnostics.csv", "slice.png", "slice_end.png", "fields.pvd"].map(|name| folder.join(name));
    let series = (0..).map(|frame| folder.join(frame_name(frame))).take_while(|path| path.is_file());
    Ok(single.into_iter().filter(|path| path.is_file()).chain(series).try_for_each(std::fs::remove_file)?)
}

fn frame_name(frame: usize) -> String {
    format!("fields_{frame:04}.vti")
}

/// The values of an array among the outputs; none if it is not there.
fn values<'a>(outputs: &'a Value, path: &str) -> &'a [f64] {
    if let Value::Array(Array { values, .. }) = outputs.at(path) { values } else { &[] }
}

/// A `.vti` file for each frame, and a `.pvd` file that gives ParaView their times.
fn write_series(folder: &Path, grid: &Grid, fields: &Value) -> Result {
    let (Value::Object(members), times) = (fields, values(fields, "time")) else { return Ok(()) };
    for frame in 0..times.len() {
        let names = members.iter().map(|member| member.0.as_str()).filter(|&name| name != "time");
        let arrays = names.map(|name| {
            let length = values(fields, name).len() / times.len();
            (name, &values(fields, name)[frame * length..][..length])
        });
        vti::write(run::create(folder.join(frame_name(frame)))?, grid, &arrays.collect::<Vec<_>>())?;
    }
    let index = html! { VTKFile type="Collection" version="1.0" { Collection {
        @for (frame, time) in times.iter().enumerate() { DataSet timestep=(time) file=(frame_name(frame)) {} }
    }}};
    Ok(writeln!(run::create(folder.join("fields.pvd"))?, "{}", index.into_string())?)
}
