//! The `plenum` command.

mod check_gradients;
mod file;
mod local;
mod npy;
mod options;
mod page;
mod run;
mod serve;
mod solve;
mod study;
mod tank;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};
use tracing_subscriber::EnvFilter;

use crate::protocol::{Endpoint, Rejection};
use crate::workers::Failure;

/// A differentiable flow solver, served over HTTP as a Tesseract
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// How to write the log on stderr; RUST_LOG chooses how much
    #[arg(
        long,
        global = true,
        env = "PLENUM_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        display_order = 100
    )]
    log_format: LogFormat,
}

#[derive(Subcommand)]
enum Command {
    /// Serve over HTTP
    Serve(serve::Serve),
    /// Solve the flow around the solid in a .npy file
    Solve(solve::Solve),
    /// Solve the heat transfer in a study file, and write a report
    Study(study::Study),
    /// Write the solid of a study file as a .npy array
    Sample(study::Sample),
    /// Run the bodies and the water of a scene file, and write trajectories, plots and an animation
    Tank(tank::Tank),
    #[command(about = Endpoint::Apply.about())]
    Apply(run::Run),
    #[command(about = Endpoint::AbstractEval.about())]
    AbstractEval(run::Run),
    #[command(about = Endpoint::Vjp.about())]
    VectorJacobianProduct(run::Run),
    #[command(about = Endpoint::Jvp.about())]
    JacobianVectorProduct(run::Run),
    #[command(about = Endpoint::Jacobian.about())]
    Jacobian(run::Run),
    /// Compare the derivative endpoints with central differences of apply
    CheckGradients(check_gradients::CheckGradients),
    /// Solve the built-in example, to see that this installation works
    Check(local::Options),
    /// Print the devices that a server would use
    Health(local::Options),
    /// Print the OpenAPI document
    OpenapiSchema(local::Options),
    /// Succeed if a server on this machine answers /health; for container health checks
    Probe(serve::Probe),
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Rejected(#[from] Rejection),
    /// An argument, or a file that one names, is at fault.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Rejected(failure.into())
    }
}

type Result<T = (), E = Error> = std::result::Result<T, E>;

pub fn main() -> ExitCode {
    let Cli { command, log_format } = Cli::parse();
    start_log(log_format, if matches!(command, Command::Serve(_)) { "warn,plenum=info" } else { "warn" });
    let result = match command {
        Command::Serve(serve) => serve.run(),
        Command::Solve(solve) => solve.run(),
        Command::Study(study) => study.run(),
        Command::Sample(sample) => sample.run(),
        Command::Tank(tank) => tank.run(),
        Command::Apply(run) => run.call(Endpoint::Apply),
        Command::AbstractEval(run) => run.call(Endpoint::AbstractEval),
        Command::VectorJacobianProduct(run) => run.call(Endpoint::Vjp),
        Command::JacobianVectorProduct(run) => run.call(Endpoint::Jvp),
        Command::Jacobian(run) => run.call(Endpoint::Jacobian),
        Command::CheckGradients(check) => check.run(),
        Command::Check(options) => run::check(&options),
        Command::Health(options) => run::health(&options),
        Command::OpenapiSchema(options) => run::openapi_schema(&options),
        Command::Probe(probe) => probe.run(),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    let is_bad_input = matches!(error, Error::Usage(_) | Error::Rejected(Rejection::Invalid(_)));
    ExitCode::from(if is_bad_input { 2 } else { 1 })
}

fn start_log(format: LogFormat, default_filter: &str) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default_filter));
    let log =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
}
