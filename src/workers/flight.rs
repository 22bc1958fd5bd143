//! One piece of work as those who wait for it see it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::Failure;
use crate::monitor::{Monitor, Progress};

/// An output, and where the time went.
#[derive(Debug)]
pub struct Finished<T> {
    pub output: T,
    pub queued: Duration,
    pub ran: Duration,
}

impl<T> Finished<T> {
    /// For an output that needed no worker.
    pub fn at_once(output: T) -> Arc<Self> {
        Arc::new(Self { output, queued: Duration::ZERO, ran: Duration::ZERO })
    }
}

type Outcome<T> = Result<Arc<Finished<T>>, Failure>;

struct State<T> {
    started: Option<Instant>,
    outcome: Option<Outcome<T>>,
}

pub(super) struct Flight<T> {
    pub monitor: Monitor,
    submitted: Instant,
    state: watch::Sender<State<T>>,
}

impl<T> Flight<T> {
    pub fn new() -> Self {
        let state = watch::Sender::new(State { started: None, outcome: None });
        Self { monitor: Monitor::default(), submitted: Instant::now(), state }
    }

    pub fn start(&self) {
        self.state.send_modify(|state| state.started = state.started.or(Some(Instant::now())));
    }

    /// The time spent waiting, and the time spent running so far.
    pub fn durations(&self) -> (Duration, Duration) {
        let started = self.state.borrow().started.unwrap_or_else(Instant::now);
        (started - self.submitted, started.elapsed())
    }

    /// The first outcome stands: a solve that was timed out goes on to report that it was cancelled.
    pub fn finish(&self, result: Result<T, Failure>) {
        let (queued, ran) = self.durations();
        let outcome = result.map(|output| Arc::new(Finished { output, queued, ran }));
        self.state.send_modify(|state| {
            state.outcome.get_or_insert(outcome);
        });
    }

    pub fn is_finished(&self) -> bool {
        self.state.borrow().outcome.is_some()
    }
}

/// What the tickets of one flight share. Dropping it cancels the flight.
pub(super) struct Interest<T> {
    pub flight: Arc<Flight<T>>,
    on_drop: Box<dyn Fn() + Send + Sync>,
}

impl<T> Interest<T> {
    pub fn new(flight: Arc<Flight<T>>, on_drop: impl Fn() + Send + Sync + 'static) -> Self {
        Self { flight, on_drop: Box::new(on_drop) }
    }
}

impl<T> Drop for Interest<T> {
    fn drop(&mut self) {
        self.flight.monitor.cancel();
        (self.on_drop)();
    }
}

/// A claim on the outcome of submitted work.
pub struct Ticket<T> {
    interest: Arc<Interest<T>>,
    time_limit: Duration,
}

impl<T> Ticket<T> {
    pub(super) fn new(interest: Arc<Interest<T>>, time_limit: Duration) -> Self {
        Self { interest, time_limit }
    }

    pub fn has_started(&self) -> bool {
        self.interest.flight.state.borrow().started.is_some()
    }

    pub fn progress(&self) -> Progress {
        self.interest.flight.monitor.progress()
    }

    /// Waits for the outcome, and stops the work if it runs past the time limit.
    pub async fn outcome(&self) -> Outcome<T> {
        const HELD: &str = "the flight holds the sender";
        let flight = &self.interest.flight;
        let mut state = flight.state.subscribe();
        let started = state.wait_for(|state| state.started.is_some()).await.expect(HELD).started;
        let deadline = started.expect("it was awaited") + self.time_limit;
        if timeout_at(deadline, state.wait_for(|state| state.outcome.is_some())).await.is_err() {
            flight.finish(Err(Failure::TimedOut(self.time_limit)));
            flight.monitor.cancel();
        }
        let outcome = state.borrow().outcome.clone();
        outcome.expect("it was awaited or just set")
    }
}
