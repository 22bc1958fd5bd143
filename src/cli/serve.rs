//! `plenum serve`, and the probe that checks on it.

use std::time::Duration;

use axum::http::HeaderValue;
use bytesize::ByteSize;
use clap::Args;
use tokio::net::{TcpListener, TcpSocket};

use super::options::{Arrays, Machine, duration};
use super::{Error, Result};
use crate::http::{self, Service};
use crate::tesseracts::{self, Defaults};

#[derive(Args)]
pub struct Serve {
    /// The address to listen on. Set a token before choosing one that others can reach
    #[arg(long, env = "PLENUM_HOST", default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 picks a free one
    #[arg(long, env = "PLENUM_PORT", default_value_t = 8000)]
    port: u16,
    /// Require this as a Bearer token or Basic password. Prefer the variable: others can see arguments
    #[arg(long, env = "PLENUM_TOKEN", hide_env_values = true, value_parser = token)]
    token: Option<String>,
    /// Let pages from these origins call the server, such as https://app.example
    #[arg(long, env = "PLENUM_ALLOW_ORIGIN", value_delimiter = ',', value_name = "ORIGIN", value_parser = origin)]
    allow_origin: Vec<HeaderValue>,
    /// `tesseract serve` passes this. One plenum process already serves many requests at once
    #[arg(long = "num-workers", hide = true)]
    _num_workers: Option<usize>,
    #[command(flatten)]
    defaults: Defaults,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    arrays: Arrays,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// The largest request body; never more than 9 % of the memory
    #[arg(long, env = "PLENUM_MAX_BODY", default_value = "2GiB", value_name = "BYTES")]
    max_body: ByteSize,
    /// The most solves that may wait for a worker
    #[arg(long, env = "PLENUM_MAX_QUEUE", default_value = "1024")]
    max_queue: std::num::NonZero<u32>,
    /// Give up on an upload that is silent for this long
    #[arg(long, env = "PLENUM_STALL_TIMEOUT", default_value = "30s", value_name = "TIME", value_parser = duration)]
    stall_timeout: Duration,
    /// How long a job's result is kept
    #[arg(long, env = "PLENUM_RESULT_LIFETIME", default_value = "1h", value_name = "TIME", value_parser = duration)]
    result_lifetime: Duration,
    /// How long a simulation is kept without a request
    #[arg(long, env = "PLENUM_SIMULATION_LIFETIME", default_value = "15m", value_name = "TIME", value_parser = duration)]
    simulation_lifetime: Duration,
    /// After SIGTERM, go on taking requests for this long: as long as a balancer needs to see /ready fail
    #[arg(long, env = "PLENUM_DRAIN_DELAY", default_value = "0s", value_name = "TIME", value_parser = duration)]
    drain_delay: Duration,
    /// After SIGTERM, wait at most this long for work in hand
    #[arg(long, env = "PLENUM_DRAIN_TIMEOUT", default_value = "10m", value_name = "TIME", value_parser = duration)]
    drain_timeout: Duration,
}

/// A token read from a file often ends in a newline. An empty one must not leave the server open.
fn token(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|token| !token.is_empty()).ok_or("the token is empty")
}

fn origin(text: &str) -> Result<HeaderValue, &'static str> {
    let origin = text.trim().trim_end_matches('/');
    origin
        .parse()
        .ok()
        .filter(|_| origin.contains("://"))
        .ok_or("expected an origin such as https://app.example")
}

impl Serve {
    pub fn run(self) -> Result {
        let (shares, limits) = (self.machine.shares()?, self.limits);
        let folders = self.arrays.folders()?;
        let pool = self.machine.start(&shares, limits.max_queue.get() as usize)?;
        let devices: Vec<_> = pool.devices().into_iter().map(|device| device.name).collect();
        let (threads, has_token) = (pool.settings().threads, self.token.is_some());
        let settings = http::Settings {
            token: self.token,
            allowed_origins: self.allow_origin,
            encoding: self.arrays.output_format,
            compression: self.arrays.compression,
            // A body and the arrays decoded from it are held together for a moment.
            most_body: (limits.max_body.as_u64() as usize).min(shares.requests / 2),
            request_memory: shares.requests,
            result_memory: shares.results,
            result_lifetime: limits.result_lifetime,
            simulation_lifetime: limits.simulation_lifetime,
            stall_timeout: limits.stall_timeout,
            drain_delay: limits.drain_delay,
            drain_timeout: limits.drain_timeout,
        };
        let service = Service::new(settings, tesseracts::all(&self.defaults), pool, folders);

        // The threads that move bytes have little to do, and those that decode need not outnumber the cores much.
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime =
            runtime.worker_threads(threads.min(8)).max_blocking_threads(threads + 8).enable_all().build()?;
        let served = runtime.block_on(async {
            let stop = stop_signal()?;
            let listener = listen(&self.host, self.port).await.map_err(|error| {
                Error::Failed(format!("cannot listen on {}:{}: {error}", self.host, self.port))
            })?;
            let address = listener.local_addr()?;
            let solve_memory = ByteSize(shares.solves as u64).to_string();
            tracing::info!(
                url = format!("http://{address}"),
                devices = devices.join(", "),
                threads,
                solve_memory,
                "listening"
            );
            if !address.ip().is_loopback() && !has_token {
                tracing::warn!(
                    "anyone who can reach this port can use the server; PLENUM_TOKEN restricts it"
                );
            }
            http::serve(service, listener, stop).await;
            Ok(())
        });
        runtime.shutdown_background();
        served
    }
}

/// `TcpListener::bind` would keep a backlog of only 128, which a burst of clients overflows.
async fn listen(host: &str, port: u16) -> std::io::Result<TcpListener> {
    let address =
        tokio::net::lookup_host((host, port)).await?.min().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(4096)
}

/// Resolves on the first SIGTERM or Ctrl-C. A second one ends the process at once.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);

    let mut next = async move || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    Ok(async move {
        next().await;
        tokio::spawn(async move {
            next().await;
            std::process::exit(1)
        });
    })
}

#[derive(Args)]
pub struct Probe {
    /// The server's port
    #[arg(long, env = "PLENUM_PORT", default_value_t = 8000)]
    port: u16,
}

impl Probe {
    pub fn run(self) -> Result {
        let request = ureq::get(format!("http://127.0.0.1:{}/health", self.port)).config();
        let reply = request.proxy(None).timeout_global(Some(Duration::from_secs(3))).build().call();
        reply
            .map(drop)
            .map_err(|error| Error::Failed(format!("no healthy server on port {}: {error}", self.port)))
    }
}
