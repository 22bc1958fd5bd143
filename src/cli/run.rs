//! The endpoints as subcommands, which is how `tesseract run` calls an image.

use std::io::{Write, stdout};
use std::path::PathBuf;

use clap::Args;

use super::local::Options;
use super::{Error, Result};
use crate::http;
use crate::protocol::{Endpoint, openapi};

#[derive(Args)]
pub struct Run {
    /// The endpoint's HTTP body: JSON, @FILE, or - for stdin
    payload: String,
    /// Write the result to this file, within --output-path if that is set, instead of stdout
    #[arg(long, env = "TESSERACT_OUTPUT_FILE", value_name = "FILE")]
    output_file: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

impl Run {
    pub fn call(self, endpoint: Endpoint) -> Result {
        let local = self.options.start()?;
        let reply = local.call(local.parse(endpoint, &self.payload)?)?;
        match self.output_file {
            Some(file) => {
                local.write(&reply, create(self.options.arrays.output_path.unwrap_or_default().join(file))?)
            }
            None => local.write(&reply, stdout()),
        }
    }
}

pub fn create(path: PathBuf) -> Result<std::fs::File> {
    std::fs::File::create(&path)
        .map_err(|error| Error::Usage(format!("cannot write {}: {error}", path.display())))
}

pub fn check(options: &Options) -> Result {
    let local = options.start()?;
    let schema = local.tesseract.schema();
    for endpoint in Endpoint::offered_by(schema) {
        local.call(local.parse(endpoint, &openapi::example(schema, endpoint).to_string())?)?;
        writeln!(stdout(), "{}: ok", endpoint.name())?;
    }
    Ok(())
}

pub fn health(options: &Options) -> Result {
    Ok(writeln!(stdout(), "{}", serde_json::json!(http::Health::of(&options.start()?.pool)))?)
}

pub fn openapi_schema(options: &Options) -> Result {
    Ok(writeln!(stdout(), "{:#}", http::document(&*options.tesseract()?, &options.arrays.folders()?))?)
}
