//! Submitted jobs and their results, bounded in number, bytes and age.
//!
//! A job is taken only if there is room for its result, so no result is dropped for room before it is fetched.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use bytesize::ByteSize;
use serde::Serialize;
use tokio::task::AbortHandle;
use utoipa::ToSchema;

use super::error::ApiError;
use crate::monitor::Progress;
use crate::protocol::{Call, Endpoint, Prepared, Reply};
use crate::workers::{Failure, Finished, Pool, Ticket};

/// What a finished job is taken to hold besides its arrays; mostly its history of residuals.
const ENTRY_BYTES: usize = 20_000;
/// How long a draining server waits for a fresh result to be fetched.
const FETCH_GRACE: Duration = Duration::from_secs(10);

#[derive(Serialize, ToSchema)]
pub struct JobStatus {
    pub id: String,
    endpoint: &'static str,
    /// `queued`, `running`, `done` or `failed`.
    state: &'static str,
    /// `forward`, `energy`, `adjoint`, `tangent` or `steps`; empty before the first starts.
    stage: &'static str,
    /// Passes over the lattice so far.
    sweeps: u64,
    /// How much of this stage is done, from 0 to 1.
    fraction: f64,
    /// Pairs of sweeps and the residual then, oldest first.
    #[schema(value_type = Vec<Vec<Option<f64>>>)]
    residuals: Vec<(u64, f64)>,
    /// For a failed job, the `detail` that fetching its result would give.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<serde_json::Value>,
}

type Outcome = Result<Arc<Finished<Reply>>, ApiError>;

struct Ended {
    outcome: Outcome,
    progress: Progress,
    at: Instant,
    is_fetched: bool,
}

enum Stage {
    Active(Arc<Ticket<Reply>>),
    Ended(Ended),
}

impl Stage {
    fn ended(outcome: Outcome, progress: Progress) -> Self {
        Self::Ended(Ended { outcome, progress, at: Instant::now(), is_fetched: false })
    }
}

struct Job {
    endpoint: Endpoint,
    /// What it holds, or will once it has ended.
    bytes: usize,
    stage: Stage,
    /// The task that awaits the job's end, and then its expiry.
    keeper: AbortHandle,
}

impl Drop for Job {
    fn drop(&mut self) {
        self.keeper.abort();
    }
}

impl Job {
    fn ended(&self) -> Option<&Ended> {
        if let Stage::Ended(ended) = &self.stage { Some(ended) } else { None }
    }

    fn is_fetched(&self) -> bool {
        self.ended().is_some_and(|ended| ended.is_fetched)
    }

    fn status(&self, id: &str) -> JobStatus {
        let (state, progress, error) = match &self.stage {
            Stage::Active(ticket) => {
                (if ticket.has_started() { "running" } else { "queued" }, ticket.progress(), None)
            }
            Stage::Ended(Ended { outcome: Ok(_), progress, .. }) => ("done", progress.clone(), None),
            Stage::Ended(Ended { outcome: Err(error), progress, .. }) => {
                ("failed", progress.clone(), Some(error.detail.clone()))
            }
        };
        let Progress { stage, sweeps, fraction, residuals } = progress;
        JobStatus {
            id: id.into(),
            endpoint: self.endpoint.name(),
            state,
            stage,
            sweeps,
            fraction,
            residuals,
            error,
        }
    }
}

pub struct JobStore {
    jobs: Mutex<HashMap<String, Job>>,
    most_active: usize,
    most_bytes: usize,
    lifetime: Duration,
}

impl JobStore {
    pub fn new(most_active: usize, most_bytes: usize, lifetime: Duration) -> Self {
        Self { jobs: Mutex::default(), most_active, most_bytes, lifetime }
    }

    pub fn add(
        self: &Arc<Self>,
        endpoint: Endpoint,
        prepared: Prepared,
        pool: &Pool<Call>,
    ) -> Result<JobStatus, ApiError> {
        let bytes = prepared.reply_elements().saturating_mul(size_of::<f64>()).saturating_add(ENTRY_BYTES);
        let mut jobs = self.jobs.lock().unwrap();
        self.admit(&jobs, bytes)?;
        let (stage, ticket) = match prepared {
            Prepared::Answered(reply) => {
                (Stage::ended(Ok(Finished::at_once(reply)), Progress::default()), None)
            }
            Prepared::Call(call) => {
                let ticket = Arc::new(pool.submit(call)?);
                (Stage::Active(ticket.clone()), Some(ticket))
            }
        };
        // Version 4 takes 122 bits from the operating system's generator.
        let id = uuid::Uuid::new_v4().simple().to_string();
        let keeper = tokio::spawn(self.clone().keep(id.clone(), ticket)).abort_handle();
        let job = Job { endpoint, bytes, stage, keeper };
        let status = job.status(&id);
        jobs.insert(id, job);
        self.evict(&mut jobs);
        Ok(status)
    }

    fn admit(&self, jobs: &HashMap<String, Job>, bytes: usize) -> Result<(), ApiError> {
        let most = ByteSize(self.most_bytes as u64);
        if bytes > self.most_bytes {
            let message = format!(
                "the result would be larger than the {most} kept for jobs; call the endpoint directly"
            );
            return Err(Failure::TooLarge(message).into());
        }
        if jobs.values().filter(|job| job.ended().is_none()).count() >= self.most_active {
            return Err(Failure::Full.into());
        }
        let owed: usize = jobs.values().filter(|job| !job.is_fetched()).map(|job| job.bytes).sum();
        if owed + bytes > self.most_bytes {
            let message =
                format!("the {most} kept for jobs is taken; fetch or delete earlier jobs, and try again");
            return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        Ok(())
    }

    /// Drops fetched results, the oldest first, until the rest fit.
    fn evict(&self, jobs: &mut HashMap<String, Job>) {
        let mut bytes: usize = jobs.values().map(|job| job.bytes).sum();
        while bytes > self.most_bytes {
            let fetched = jobs.iter().filter(|(_, job)| job.is_fetched());
            let Some((id, job)) = fetched.min_by_key(|(_, job)| job.ended().map(|ended| ended.at)) else {
                return;
            };
            bytes -= job.bytes;
            jobs.remove(&id.clone());
        }
    }

    async fn keep(self: Arc<Self>, id: String, ticket: Option<Arc<Ticket<Reply>>>) {
        if let Some(ticket) = ticket {
            let outcome = ticket.outcome().await.map_err(ApiError::from);
            if let Some(job) = self.jobs.lock().unwrap().get_mut(&id) {
                if outcome.is_err() {
                    job.bytes = ENTRY_BYTES;
                }
                job.stage = Stage::ended(outcome, ticket.progress());
            }
        }
        tokio::time::sleep(self.lifetime).await;
        self.jobs.lock().unwrap().remove(&id);
    }

    pub fn status(&self, id: &str) -> Result<JobStatus, ApiError> {
        self.jobs.lock().unwrap().get(id).map(|job| job.status(id)).ok_or_else(unknown)
    }

    pub fn outcome(&self, id: &str) -> Result<Outcome, ApiError> {
        let unfinished = || ApiError {
            is_passing: true,
            ..ApiError::new(StatusCode::CONFLICT, "the job has not finished")
        };
        let jobs = self.jobs.lock().unwrap();
        Ok(jobs.get(id).ok_or_else(unknown)?.ended().ok_or_else(unfinished)?.outcome.clone())
    }

    /// Lets its result make way for later jobs.
    pub fn mark_fetched(&self, id: &str) {
        if let Some(Job { stage: Stage::Ended(ended), .. }) = self.jobs.lock().unwrap().get_mut(id) {
            ended.is_fetched = true;
        }
    }

    /// Cancels the job if it is active, and forgets it.
    pub fn remove(&self, id: &str) -> Result<(), ApiError> {
        self.jobs.lock().unwrap().remove(id).map(drop).ok_or_else(unknown)
    }

    pub fn count(&self) -> usize {
        self.jobs.lock().unwrap().len()
    }

    /// Whether stopping now would lose an answer that a client is likely to come for.
    pub fn is_awaited(&self) -> bool {
        let is_fresh = |ended: &Ended| !ended.is_fetched && ended.at.elapsed() < FETCH_GRACE;
        self.jobs.lock().unwrap().values().any(|job| job.ended().is_none_or(is_fresh))
    }
}

fn unknown() -> ApiError {
    let message = "no such job: it was cancelled, has expired, or is on another replica";
    ApiError::new(StatusCode::NOT_FOUND, message)
}
