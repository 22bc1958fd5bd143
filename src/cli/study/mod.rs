//! `plenum study`: a study file in; a summary, a report and fields out.

mod file;
mod report;
mod sample;
mod summary;

pub use sample::Sample;

use std::io::{Write, stdout};
use std::path::PathBuf;

use clap::Args;

use super::file::output_folder;
use super::{Result, npy, run};
use crate::pictures::vti;
use crate::protocol::{Array, Json, Operation, Request, Value};
use file::StudyFile;
use report::Report;
use summary::{Summary, Units};

/// The fields that every study writes.
const FIELDS: [&str; 4] = ["temperature", "velocity", "pressure", "chi"];

#[derive(Args)]
pub struct Study {
    #[command(flatten)]
    file: StudyFile,
    /// The folder for the report and the fields [default: FILE's name with .out, here]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Replaces inlet.speed or inlet.fan
    #[arg(long, value_name = "SPEED")]
    speed: Option<f64>,
    /// Solve on two coarser grids too, and estimate the error
    #[arg(long)]
    error_bar: bool,
    /// Leave out where adding metal helps, which takes about as long as the answer
    #[arg(long)]
    no_sensitivity: bool,
    /// Label the results as SI though the fluid is not a named one
    #[arg(long)]
    si: bool,
    /// Print what /study/apply returns, without the fields, in place of the summary
    #[arg(long)]
    json: bool,
}

impl Study {
    pub fn run(self) -> Result {
        let mut changes = Vec::from_iter(self.error_bar.then_some(("error_bar", Json::Boolean(true))));
        if let Some(speed) = self.speed {
            changes.extend([("inlet.speed", Json::Number(speed)), ("inlet.fan", Json::Null)]);
        }
        let (local, inputs) = self.file.open(changes)?;
        // A solve can be long, so a folder that cannot be made is found out first.
        let folder = output_folder(self.output, &self.file.path)?;
        let name = self.file.path.file_stem().unwrap_or_default().to_string_lossy();
        let asking_for = |fields: &[&str], error_bar: bool| {
            let mut inputs = inputs.clone();
            let fields = Value::List(fields.iter().map(|&field| Value::Text(field.into())).collect());
            for (path, value) in [("fields", fields), ("error_bar", Value::Boolean(error_bar))] {
                *inputs.at_mut(path).expect("it has a default") = value;
            }
            Request { inputs, operation: Operation::Apply }
        };

        let (mut reply, progress) = local.follow(asking_for(&FIELDS, inputs.get("error_bar")))?;
        let mut fields: Vec<(_, Array)> = FIELDS.map(|name| (name, reply.body.take(name))).into();
        let summary = Summary::new(&inputs, &reply.body, Units::of(&inputs, self.si));
        if self.json {
            local.write(&reply.body, stdout())?
        } else {
            write!(stdout(), "{summary}")?
        }
        reply.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));

        let is_heated = reply.body.get::<f64>("diagnostics.largest_rise") > 0.0;
        if !self.no_sensitivity && is_heated && *inputs.at("solid") != Value::Null {
            // The answer is already printed, and its report is worth having without this picture.
            match local.follow(asking_for(&["sensitivity"], false)) {
                Ok((mut second, _)) => fields.push(("sensitivity", second.body.take("sensitivity"))),
                Err(error) => {
                    let warning = format!("Where adding metal helps could not be found: {error}");
                    eprintln!("warning: {warning}");
                    reply.warnings.push(warning);
                }
            }
        }

        // An earlier run's would pass for this one's.
        let earlier = folder.join("sensitivity.npy");
        if earlier.is_file() {
            std::fs::remove_file(earlier)?;
        }
        let arrays: Vec<_> = fields.iter().map(|(name, array)| (*name, &array.values[..])).collect();
        let report =
            Report { title: &name, summary: &summary, reply: &reply, progress: &progress, fields: &arrays };
        run::create(folder.join("report.html"))?.write_all(report.html().as_bytes())?;
        vti::write(run::create(folder.join("fields.vti"))?, &summary.grid, &arrays)?;
        for (name, array) in &fields {
            npy::write(run::create(folder.join(format!("{name}.npy")))?, array)?;
        }
        eprintln!("wrote {}, with fields.vti and .npy files beside it", folder.join("report.html").display());
        Ok(())
    }
}
