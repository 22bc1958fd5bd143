//! `plenum solve`: the root Tesseract on a `.npy` file.

use std::io::{Write, stdout};
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::file::checked;
use super::local::Local;
use super::options::Machine;
use super::{Result, npy, run};
use crate::protocol::{
    Array, ArrayType, Dtype, Field, Folders, Json, Kind, Leaves, Operation, Presence, Request, Value, openapi,
};
use crate::tesseracts::{self, Defaults};

#[derive(Args)]
pub struct Solve {
    /// The solid fraction of each cell, from 0 to 1, in a 3-D array; the flow runs along the second axis
    #[arg(value_name = "CHI.npy")]
    chi: PathBuf,
    /// The speed at the inlet, along +y
    #[arg(long, default_value_t = 0.02, value_name = "SPEED", allow_negative_numbers = true)]
    inlet_speed: f64,
    /// The velocity at the inlet, if it is oblique
    #[arg(
        long,
        value_name = "X,Y,Z",
        value_delimiter = ',',
        allow_hyphen_values = true,
        conflicts_with = "inlet_speed"
    )]
    inlet_velocity: Option<Vec<f64>>,
    /// Write the objective's gradient with respect to chi here
    #[arg(long, value_name = "OUT.npy")]
    gradient: Option<PathBuf>,
    /// What --gradient differentiates
    #[arg(long, default_value = "pressure_drop", value_parser = ["pressure_drop", "heat_transfer"])]
    objective: String,
    /// Print what /apply returns
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    machine: Machine,
}

impl Solve {
    pub fn run(self) -> Result {
        let chi = npy::read(&self.chi)?;
        let local = Local::start(tesseracts::root(&Defaults::default()), &self.machine, Folders::default())?;
        let velocity = self.inlet_velocity.unwrap_or(vec![0.0, self.inlet_speed, 0.0]);
        let velocity = ArrayType::new(&[velocity.len()], Dtype::Float64).with(velocity);
        let mut given = vec![("chi", chi.into()), ("inlet_velocity", velocity.into())];
        given.extend(self.inputs.0);
        let inputs = checked(&local, Json::Null, given)?;

        let gradient = self.gradient.map(|path| (path, inputs.clone()));
        let outputs = local.call(Request { inputs, operation: Operation::Apply })?;
        if self.json { local.write(&outputs, stdout()) } else { summarise(&outputs) }?;

        if let Some((path, inputs)) = gradient {
            let cotangents = Leaves::from([(self.objective, vec![1.0])]);
            let operation = Operation::Vjp { cotangents, inputs: vec!["chi".into()] };
            let gradient: Array = local.call(Request { inputs, operation })?.take("chi");
            npy::write(run::create(path)?, &gradient)?;
        }
        Ok(())
    }
}

fn summarise(outputs: &Value) -> Result {
    for (path, kind) in outputs.arrays() {
        let text = match kind.dtype {
            _ if !kind.shape.is_empty() => format!("an array of shape {:?}; --json prints it", kind.shape),
            Dtype::Float64 => format!("{:.6e}", outputs.get::<f64>(&path)),
            Dtype::Bool => (outputs.get::<f64>(&path) != 0.0).to_string(),
            _ => outputs.get::<f64>(&path).to_string(),
        };
        writeln!(stdout(), "{:<18} {text}", path.trim_start_matches("diagnostics."))?;
    }
    Ok(())
}

/// A flag for each plain input in the schema. Their text is checked by the protocol, as a request's is.
struct Inputs(Vec<(&'static str, Json<'static>)>);

impl Inputs {
    fn fields() -> Vec<Field> {
        let fields = tesseracts::root(&Defaults::default()).schema().inputs.clone();
        fields.into_iter().filter(|field| !matches!(field.kind, Kind::Array(..))).collect()
    }

    fn flag(field: Field) -> Arg {
        let help = match &field.presence {
            Presence::Default(value) => format!("{} [default: {}]", field.about, openapi::plain(value)),
            _ => field.about.into(),
        };
        let flag = Arg::new(field.name).long(field.name.replace('_', "-")).help(help).help_heading("Inputs");
        match field.kind {
            Kind::Boolean => {
                flag.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true")
            }
            Kind::List(_) => flag.value_name("NAMES").value_delimiter(','),
            Kind::Number | Kind::Integer => flag.value_name("NUMBER").allow_hyphen_values(true),
            _ => flag.value_name("NAME"),
        }
    }
}

impl Args for Inputs {
    fn augment_args(command: Command) -> Command {
        command
            .args(Self::fields().into_iter().map(Self::flag))
            .mut_arg("wall_ring", |flag| flag.env("PLENUM_WALL_RING"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Inputs {
    fn from_arg_matches(matches: &ArgMatches) -> clap::error::Result<Self> {
        let given = |field: Field| {
            let mut texts =
                matches.get_many::<String>(field.name)?.map(|text| Json::Text(text.clone().into()));
            let json = if matches!(field.kind, Kind::List(_)) {
                Json::List(texts.collect())
            } else {
                texts.next()?
            };
            Some((field.name, json))
        };
        Ok(Self(Self::fields().into_iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> clap::error::Result<()> {
        Self::from_arg_matches(matches).map(|inputs| *self = inputs)
    }
}
