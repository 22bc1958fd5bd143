//! Running one job on one device, and recovering when the device or the solver fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::schedule::Assignment;
use super::{Backend, Failure, Job, Shared, Work};
use crate::backend::Device;
use crate::error::{Error, Result};
use crate::flow::Context;

/// A device, with the threads that drove its last job.
pub(super) struct Worker {
    pub device: Device,
    threads: Option<Arc<ThreadPool>>,
}

impl Worker {
    pub fn new(device: Device) -> Self {
        Self { device, threads: None }
    }

    /// A pool of its own: in a shared one, a thread that waits within one solve could take on another.
    fn threads(&mut self, count: usize) -> Result<Arc<ThreadPool>> {
        if let Some(threads) = self.threads.as_ref().filter(|threads| threads.current_num_threads() == count)
        {
            return Ok(threads.clone());
        }
        Ok(self.threads.insert(Arc::new(start_threads(count)?)).clone())
    }
}

pub(super) fn start_threads(count: usize) -> Result<ThreadPool> {
    let threads = ThreadPoolBuilder::new().num_threads(count).thread_name(|_| "solver".into()).build();
    threads.map_err(|error| Error::Device(format!("cannot start threads: {error}")))
}

pub(super) fn spawn<W: Work>(pool: Arc<Shared<W>>, mut assignment: Assignment<Job<W>>) {
    assignment.job.flight.start();
    match assignment.worker.threads(assignment.lease.threads) {
        Ok(threads) => threads.spawn(move || {
            let Assignment { job, worker, lease } = &mut assignment;
            let result = job.span.in_scope(|| run(&pool, job, &mut worker.device, lease.placement.grant));
            conclude(&pool, assignment, result);
        }),
        Err(error) => conclude(&pool, assignment, Err(error)),
    }
}

/// Runs the job, and once more on the rebuilt device if the first try broke it.
fn run<W: Work>(pool: &Shared<W>, job: &Job<W>, device: &mut Device, memory: usize) -> Result<W::Output> {
    let mut tries_left = 2;
    loop {
        let mut context =
            Context { device, solutions: &pool.solutions, monitor: &job.flight.monitor, memory };
        let result = contain_panic(|| job.work.run(&mut context));
        let Err(Error::Device(cause)) = &result else { return result };
        tracing::warn!(device = device.name(), cause, "rebuilding the worker");
        pool.metrics.rebuilds.inc();
        contain_panic(|| device.rebuild())?;
        tries_left -= 1;
        if tries_left == 0 {
            return result;
        }
    }
}

/// A lost GPU can surface as a panic, and any panic may leave cached operators half written.
pub(super) fn contain_panic<T>(action: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|_| {
        Err(Error::Device("the solver panicked; the server's log has the details".into()))
    })
}

/// Frees the worker, then reports the result or, if a GPU kept failing, passes the job to the CPU.
fn conclude<W: Work>(pool: &Arc<Shared<W>>, assignment: Assignment<Job<W>>, result: Result<W::Output>) {
    let Assignment { job, worker, lease } = assignment;
    let gpu_failed = worker.device.is_gpu() && matches!(result, Err(Error::Device(_)));
    let demand = job.work.demand();
    let mut schedule = pool.schedule.lock().unwrap();
    schedule.give_back(worker, lease);
    match schedule.place(&demand, Backend::Cpu) {
        Ok(placement) if gpu_failed => {
            schedule.enqueue(job, demand, placement);
            drop(schedule);
        }
        _ => {
            drop(schedule);
            let Job { work, flight, .. } = job;
            // The inputs go first, so that whoever hears the outcome finds their room in the queue free.
            drop(work);
            pool.metrics.record(flight.durations(), flight.monitor.progress().sweeps, &result);
            flight.finish(result.map_err(Failure::Solve));
        }
    }
    pool.dispatch();
}
