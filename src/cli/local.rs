//! Calling a Tesseract in this process, through the same protocol and workers as the server.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use super::options::{Arrays, Machine};
use super::{Error, Result, file};
use crate::monitor::Progress;
use crate::protocol::{
    self, Call, Compression, Encoding, Endpoint, Folders, Format, Intake, Prepared, Reply, Request, RunId,
    Tesseract, Value,
};
use crate::tank;
use crate::tesseracts::{self, Defaults};
use crate::workers::{Budget, Pool};

#[derive(Args)]
pub struct Options {
    /// Which Tesseract to call [default: the one at the root]
    #[arg(long, env = "PLENUM_TESSERACT", value_name = "NAME")]
    tesseract: Option<String>,
    #[command(flatten)]
    defaults: Defaults,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    pub arrays: Arrays,
}

impl Options {
    pub fn tesseract(&self) -> Result<Arc<dyn Tesseract>> {
        let all = tesseracts::all(&self.defaults);
        let names: Vec<_> = all.iter().map(|tesseract| tesseract.schema().name).collect();
        let is_chosen = |it: &Arc<dyn Tesseract>| {
            self.tesseract.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(it.schema().name))
        };
        all.into_iter()
            .find(is_chosen)
            .ok_or_else(|| Error::Usage(format!("--tesseract is one of: {}", names.join(", "))))
    }

    pub fn start(&self) -> Result<Local> {
        let mut local = Local::start(self.tesseract()?, &self.machine, self.arrays.folders()?)?;
        local.format.encoding = self.arrays.output_format.unwrap_or(Encoding::Json);
        local.format.compression = self.arrays.compression;
        Ok(local)
    }
}

pub struct Local {
    pub tesseract: Arc<dyn Tesseract>,
    pub pool: Pool<Call>,
    folders: Folders,
    format: Format,
    requests: Arc<Budget>,
    runtime: tokio::runtime::Runtime,
}

impl Local {
    pub fn start(tesseract: Arc<dyn Tesseract>, machine: &Machine, folders: Folders) -> Result<Self> {
        let mut shares = machine.shares()?;
        // There is one request and no job. Their room, and most of the operators', goes to the one solve and
        // lets its solution stay cached for its derivatives.
        shares.requests /= 2;
        shares.solves += shares.requests + shares.operators * 2 / 3;
        shares.solutions += shares.requests + shares.results;
        shares.operators /= 3;
        Ok(Self {
            tesseract,
            pool: machine.start(&shares, 1)?,
            folders,
            format: Format { encoding: Encoding::Json, compression: Compression::None },
            requests: Budget::new(shares.requests),
            runtime: tokio::runtime::Builder::new_current_thread().enable_time().build()?,
        })
    }

    pub fn intake(&self) -> Intake<'_> {
        let most_elements = self.pool.settings().most_cells;
        Intake { reservation: self.requests.reserve(), most_elements, folders: &self.folders }
    }

    /// Reads a payload: JSON itself, `@FILE`, or `-` for stdin.
    pub fn parse(&self, endpoint: Endpoint, payload: &str) -> Result<Request> {
        let schema = self.tesseract.schema();
        if !Endpoint::offered_by(schema).contains(&endpoint) {
            return Err(Error::Usage(format!("{} has no derivatives", schema.name)));
        }
        let mut body = Vec::new();
        match payload.strip_prefix('@') {
            Some(path) => body = file::read(path.as_ref())?,
            None if payload == "-" => drop(std::io::stdin().read_to_end(&mut body)?),
            None => body.extend(payload.as_bytes()),
        }
        Ok(Request::parse(&*self.tesseract, endpoint, &body, &mut self.intake())?)
    }

    /// Shows progress and warnings on stderr.
    pub fn call(&self, request: Request) -> Result<Value> {
        let (reply, _) = self.follow(request)?;
        reply.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        Ok(reply.body)
    }

    /// The reply and the history of its solve. Shows a bar meanwhile, if stderr is a terminal.
    pub fn follow(&self, request: Request) -> Result<(Reply, Progress)> {
        let ticket = match request.prepare(&*self.tesseract, self.intake())? {
            Prepared::Answered(reply) => return Ok((reply, Progress::default())),
            Prepared::Call(call) => self.pool.submit(call)?,
        };
        let style = ProgressStyle::with_template("{prefix:>7} [{bar:30}] {elapsed} {msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new(1000)
            .with_style(style.progress_chars("=> "))
            .with_finish(ProgressFinish::AndClear);
        let finished = self.runtime.block_on(async {
            loop {
                if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(100), ticket.outcome()).await
                {
                    return outcome;
                }
                let progress = ticket.progress();
                let residual = progress.residuals.last().map_or(f64::NAN, |sample| sample.1);
                bar.set_prefix(progress.stage);
                bar.set_message(match progress.stage {
                    tank::STAGE => format!("{} steps, {:#} left", progress.sweeps, HumanDuration(bar.eta())),
                    _ => format!("{} sweeps, residual {residual:.1e}", progress.sweeps),
                });
                bar.set_position((progress.fraction * 1000.0) as u64);
            }
        })?;
        Ok((finished.output.clone(), ticket.progress()))
    }

    /// Writes what the endpoint would return over HTTP.
    pub fn write(&self, reply: &Value, mut output: impl Write) -> Result {
        output.write_all(&protocol::encode(reply, self.format, &self.folders, &RunId::default())?)?;
        Ok(writeln!(output)?)
    }
}
