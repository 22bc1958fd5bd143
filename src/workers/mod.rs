//! The worker pool: a bounded queue in front of the devices, with sharing, cancellation and recovery.
//!
//! `schedule` decides what runs where, `worker` runs it, and `flight` carries the outcome back.

mod budget;
mod flight;
mod metrics;
mod resident;
mod schedule;
mod worker;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use bytesize::ByteSize;

pub use budget::{Budget, Reservation};
pub use flight::{Finished, Ticket};
pub use metrics::seconds_histogram;
pub use resident::Resident;
pub use schedule::WorkerStatus;

use crate::backend::Device;
use crate::error::{Error, Result};
use crate::flow::{Context, Solutions};
use flight::{Flight, Interest};
use metrics::Metrics;
use schedule::{Placement, Schedule};

/// Something for a worker to do. It may be run more than once, so it must have no side effects.
pub trait Work: Send + 'static {
    type Output: Send + Sync + 'static;

    fn demand(&self) -> Demand;
    /// Equal for work with equal outputs.
    fn identity(&self) -> u128;
    fn run(&self, context: &mut Context) -> Result<Self::Output>;
}

/// What the scheduler needs to know about a piece of work.
#[derive(Debug, Clone)]
pub struct Demand {
    pub shape: [usize; 3],
    /// The key of its forward solution in [`Solutions`].
    pub solution: u128,
    /// The least and the preferred number of bytes.
    pub memory: RangeInclusive<usize>,
}

impl Demand {
    fn cells(&self) -> usize {
        self.shape.iter().fold(1, |cells, &length| cells.saturating_mul(length))
    }
}

/// Why work gave no output.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Solve(#[from] Error),
    /// There is no room now, but there will be.
    #[error("the queue is full; try again shortly")]
    Full,
    /// There will never be room.
    #[error("{0}")]
    TooLarge(String),
    #[error("the solve was stopped at the server's limit of {} (--solve-timeout)", humantime::format_duration(*.0))]
    TimedOut(Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Backend {
    /// Every real GPU, and the CPU for grids that are small or do not fit
    Auto,
    /// The CPU only
    Cpu,
    /// Any adapter, a software one included; fail if there is none
    Gpu,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub backend: Backend,
    pub threads: usize,
    /// Bytes of host memory for all running solves together.
    pub solve_memory: usize,
    /// Bytes for cached forward solutions.
    pub solution_cache: usize,
    /// Bytes for the cached step operators of all CPU workers together.
    pub operator_cache: usize,
    pub most_cells: usize,
    pub most_queued: usize,
    /// How long one piece of work may run, not counting its time in the queue.
    pub time_limit: Duration,
}

pub struct Pool<W: Work>(Arc<Shared<W>>);

struct Shared<W: Work> {
    settings: Settings,
    solutions: Solutions,
    schedule: Mutex<Schedule<Job<W>>>,
    /// Unfinished work by its identity, for later requests to join.
    flights: Mutex<HashMap<u128, Weak<Interest<W::Output>>>>,
    metrics: Metrics,
}

struct Job<W: Work> {
    work: W,
    flight: Arc<Flight<W::Output>>,
    /// The span of the request that submitted it, so that the solver's logs carry the request's id.
    span: tracing::Span,
}

impl<W: Work> Pool<W> {
    pub fn start(settings: Settings) -> Result<Self> {
        let gpus = match settings.backend {
            Backend::Cpu => Vec::new(),
            backend => Device::gpus(backend == Backend::Gpu),
        };
        if settings.backend == Backend::Gpu && gpus.is_empty() {
            return Err(Error::Device("--backend gpu found no adapter; check the Vulkan driver".into()));
        }
        Ok(Self(Arc::new(Shared {
            solutions: Solutions::new(settings.solution_cache),
            schedule: Mutex::new(Schedule::new(&settings, gpus)),
            flights: Mutex::default(),
            metrics: Metrics::default(),
            settings,
        })))
    }

    /// Queues `work`, or joins equal work in flight. It is cancelled when its last ticket is dropped.
    pub fn submit(&self, work: W) -> Result<Ticket<W::Output>, Failure> {
        let shared = &self.0;
        let (identity, demand) = (work.identity(), work.demand());
        let placement = shared.place(&demand)?;

        // Dropping an interest takes the lock on the flights, so it must outlive the guard.
        let existing;
        let mut flights = shared.flights.lock().unwrap();
        existing = flights.get(&identity).and_then(Weak::upgrade);
        if let Some(interest) = existing.as_ref().filter(|interest| !interest.flight.is_finished()) {
            shared.metrics.shared.inc();
            return Ok(Ticket::new(interest.clone(), shared.settings.time_limit));
        }

        let flight = Arc::new(Flight::new());
        let job = Job { work, flight: flight.clone(), span: tracing::Span::current() };
        {
            let mut schedule = shared.schedule.lock().unwrap();
            if schedule.queued() >= shared.settings.most_queued {
                return Err(Failure::Full);
            }
            schedule.enqueue(job, demand, placement);
        }
        let pool = shared.clone();
        let interest = Arc::new(Interest::new(flight, move || pool.abandon(identity)));
        flights.insert(identity, Arc::downgrade(&interest));
        drop(flights);
        shared.dispatch();
        Ok(Ticket::new(interest, shared.settings.time_limit))
    }

    /// The device and the number of threads for a [`Resident`], chosen as they are for queued work.
    pub fn outfit(&self, demand: &Demand) -> Result<(Device, usize), Failure> {
        let placement = self.0.place(demand)?;
        Ok(self.0.schedule.lock().unwrap().outfit(placement))
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub fn workers(&self) -> Vec<WorkerStatus> {
        self.0.schedule.lock().unwrap().workers()
    }

    /// The devices that take work: each GPU, then the CPU.
    pub fn devices(&self) -> Vec<WorkerStatus> {
        let (mut devices, cpus): (Vec<_>, Vec<_>) = self.workers().into_iter().partition(|w| w.is_gpu);
        devices.extend(cpus.into_iter().take(usize::from(self.0.settings.backend != Backend::Gpu)));
        devices
    }

    pub fn queued(&self) -> usize {
        self.0.schedule.lock().unwrap().queued()
    }
}

impl<W: Work> Shared<W> {
    /// Chooses a lane and a grant of memory. Results depend on both, so neither depends on the load.
    fn place(&self, demand: &Demand) -> Result<Placement, Failure> {
        let (cells, settings) = (demand.cells(), &self.settings);
        if cells > settings.most_cells {
            return Err(Failure::TooLarge(format!(
                "the grid has {cells} cells, and this server takes at most {} (--max-cells)",
                settings.most_cells
            )));
        }
        self.schedule.lock().unwrap().place(demand, settings.backend).map_err(|most| {
            Failure::TooLarge(format!(
                "a grid of {cells} cells needs at least {}, and this server can give one solve {}; \
                 coarsen the grid or give the server more memory",
                ByteSize(*demand.memory.start() as u64),
                ByteSize(most as u64)
            ))
        })
    }

    /// Starts every queued job that can start now.
    fn dispatch(self: &Arc<Self>) {
        let is_solved = |solution| self.solutions.contains(solution);
        let started = self.schedule.lock().unwrap().start_ready(is_solved);
        for assignment in started {
            worker::spawn(self.clone(), assignment);
        }
    }

    /// Forgets work that nobody waits for any longer, and frees its place in the queue.
    fn abandon(self: &Arc<Self>, identity: u128) {
        let mut flights = self.flights.lock().unwrap();
        if flights.get(&identity).is_some_and(|interest| interest.strong_count() == 0) {
            flights.remove(&identity);
        }
        drop(flights);
        let removed = self.schedule.lock().unwrap().remove_queued(|job| job.flight.monitor.check().is_err());
        if removed > 0 {
            self.dispatch();
        }
    }
}
