//! Study files: the inputs of `/study`, with the flags that change them.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use crate::cli::file::{InputsFile, checked, member};
use crate::cli::local::Local;
use crate::cli::options::Machine;
use crate::cli::{Error, Result, npy};
use crate::protocol::{Folders, Json, Value};
use crate::tesseracts::study::Study;

#[derive(Args)]
pub struct StudyFile {
    /// The inputs of /study, as TOML or JSON. Files that it names are found from its folder
    #[arg(value_name = "FILE")]
    pub path: PathBuf,
    /// Replaces duct.cell_size
    #[arg(long, value_name = "LENGTH")]
    cell_size: Option<f64>,
    /// Has the cell size chosen, in place of the file's: rough, normal or fine
    #[arg(long, value_name = "NAME", conflicts_with = "cell_size")]
    resolution: Option<String>,
    #[command(flatten)]
    machine: Machine,
}

impl StudyFile {
    /// The checked inputs, with each of `changes` put at its dotted path, and a solver for them.
    pub fn open(&self, mut changes: Vec<(&str, Json<'static>)>) -> Result<(Local, Value)> {
        let file = InputsFile::read(&self.path)?;
        let mut body = file.body()?;
        changes.extend(self.cell_size.map(|size| ("duct.cell_size", Json::Number(size))));
        if let Some(name) = self.resolution.clone() {
            changes.extend([("duct.cell_size", Json::Null), ("duct.resolution", Json::Text(name.into()))]);
        }
        for path in ["solid.chi", "solid.signed_distance"] {
            if let Some(Json::Text(name)) = member(&mut body, &format!("inputs.{path}")) {
                changes.push((path, npy::read(&file.beside(name))?.into()));
            }
        }
        if let Some(Json::Text(_)) = member(&mut body, "inputs.solid.stl") {
            let message = r#"an STL file holds no unit, so write: stl = { file = "part.stl", unit = "mm" }"#;
            return Err(Error::Usage(message.into()));
        }
        let local = Local::start(Arc::new(Study::default()), &self.machine, Folders::default())?;
        let inputs = checked(&local, body, changes)?;
        Ok((local, inputs))
    }
}
