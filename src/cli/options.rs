//! Flags that several commands share.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::{Error, Result};
use crate::protocol::{Call, Compression, Encoding, Folders};
use crate::workers::{self, Backend, Failure, Pool};

#[derive(Args)]
#[command(next_help_heading = "Machine")]
pub struct Machine {
    /// Where to solve
    #[arg(long, env = "PLENUM_BACKEND", default_value = "auto", ignore_case = true)]
    backend: Backend,
    /// CPU threads to solve with [default: the cores that this process may use]
    #[arg(long, env = "PLENUM_THREADS")]
    threads: Option<NonZero<usize>>,
    /// Memory to stay within, such as 8GiB [default: the container's limit, or the machine's memory]
    #[arg(long, env = "PLENUM_MEMORY", value_name = "BYTES")]
    memory: Option<ByteSize>,
    /// The most cells in a grid, and elements in an array
    #[arg(long, env = "PLENUM_MAX_CELLS", default_value_t = 512 * 512 * 512)]
    max_cells: usize,
    /// Stop a solve that runs for longer than this
    #[arg(long, env = "PLENUM_SOLVE_TIMEOUT", default_value = "12h", value_name = "TIME", value_parser = duration)]
    solve_timeout: Duration,
}

/// How the memory is divided. What is left over is for the program itself and its allocator.
pub struct Shares {
    pub solves: usize,
    pub requests: usize,
    pub solutions: usize,
    pub operators: usize,
    pub results: usize,
}

impl Machine {
    pub fn shares(&self) -> Result<Shares> {
        let total = self.memory.map_or_else(usable_memory, |bytes| Ok(bytes.as_u64()))?;
        let percent = |share: u64| (total / 100 * share) as usize;
        Ok(Shares {
            solves: percent(50),
            requests: percent(18),
            solutions: percent(10),
            operators: percent(15),
            results: percent(3),
        })
    }

    pub fn start(&self, shares: &Shares, most_queued: usize) -> Result<Pool<Call>> {
        let settings = workers::Settings {
            backend: self.backend,
            threads: self.threads.map_or_else(std::thread::available_parallelism, Ok)?.get(),
            solve_memory: shares.solves,
            solution_cache: shares.solutions,
            operator_cache: shares.operators,
            most_cells: self.max_cells,
            most_queued,
            time_limit: self.solve_timeout,
        };
        Ok(Pool::start(settings).map_err(Failure::Solve)?)
    }
}

fn usable_memory() -> Result<u64> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()))
            .map_err(|error| {
                Error::Failed(format!("cannot tell how much memory there is; pass --memory: {error}"))
            })?;
    Ok(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory))
}

/// A time such as `90s` or `2h`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let unit = if text.ends_with(|c: char| c.is_ascii_digit()) { "s" } else { "" };
    // The cap keeps every deadline within what a clock can hold.
    humantime::parse_duration(&format!("{text}{unit}"))
        .map(|time| time.min(YEAR))
        .map_err(|error| error.to_string())
}

/// The variables here are those that `tesseract serve` and `tesseract run` set.
#[derive(Args)]
#[command(next_help_heading = "Arrays")]
pub struct Arrays {
    /// The folder that binref arrays are read from; without it they are refused
    #[arg(long, env = "TESSERACT_INPUT_PATH", value_name = "FOLDER")]
    input_path: Option<PathBuf>,
    /// The folder that binref arrays are written to
    #[arg(long, env = "TESSERACT_OUTPUT_PATH", value_name = "FOLDER")]
    pub output_path: Option<PathBuf>,
    /// How to write arrays unless the client chooses [default: json; base64 for the Python client]
    #[arg(long, env = "TESSERACT_OUTPUT_FORMAT", value_name = "FORMAT", ignore_case = true)]
    pub output_format: Option<Encoding>,
    /// How to compress base64 and binref arrays unless the client chooses
    #[arg(long, env = "TESSERACT_COMPRESSION", default_value = "none", ignore_case = true)]
    pub compression: Compression,
}

impl Arrays {
    pub fn folders(&self) -> Result<Folders> {
        if self.output_format == Some(Encoding::Binref) && self.output_path.is_none() {
            return Err(Error::Usage("json+binref needs --output-path".into()));
        }
        Folders::new(self.input_path.as_deref(), self.output_path.as_deref())
            .map_err(|e| Error::Usage(e.to_string()))
    }
}
