//! Submitted jobs and their results, bounded in number, bytes and age.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use bytesize::ByteSize;
use serde::Serialize;
use tokio::task::AbortHandle;
use utoipa::ToSchema;

use super::compute::Submitted;
use super::error::ApiError;
use crate::monitor::Progress;
use crate::protocol::{Endpoint, Reply};
use crate::workers::{Failure, Finished, Ticket};

/// What a finished job is taken to hold besides its arrays; mostly its history of residuals.
const ENTRY_BYTES: usize = 20_000;
/// How long a draining server waits for a fresh result to be collected.
const COLLECTION_GRACE: Duration = Duration::from_secs(10);

#[derive(Serialize, ToSchema)]
pub struct JobStatus {
    pub id: String,
    endpoint: &'static str,
    /// `queued`, `running`, `done` or `failed`.
    state: &'static str,
    /// `forward`, `adjoint` or `tangent`; empty before the first starts.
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
    is_collected: bool,
}

impl Ended {
    fn bytes(&self) -> usize {
        ENTRY_BYTES + self.outcome.as_ref().map_or(0, |finished| finished.output.body.bytes())
    }
}

enum Stage {
    Active(Arc<Ticket<Reply>>),
    Ended(Ended),
}

struct Job {
    endpoint: Endpoint,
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

    pub fn add(self: &Arc<Self>, endpoint: Endpoint, submitted: Submitted) -> Result<JobStatus, ApiError> {
        let mut jobs = self.jobs.lock().unwrap();
        if jobs.values().filter(|job| job.ended().is_none()).count() >= self.most_active {
            return Err(Failure::Full.into());
        }
        // Version 4 takes 122 bits from the operating system's generator.
        let id = uuid::Uuid::new_v4().simple().to_string();
        let (stage, ticket) = match submitted {
            Submitted::Answered(finished) => (self.ended(Ok(finished), Progress::default()), None),
            Submitted::Queued(ticket) => {
                let ticket = Arc::new(ticket);
                (Stage::Active(ticket.clone()), Some(ticket))
            }
        };
        let job = Job {
            endpoint,
            stage,
            keeper: tokio::spawn(self.clone().keep(id.clone(), ticket)).abort_handle(),
        };
        let status = job.status(&id);
        jobs.insert(id, job);
        self.evict(&mut jobs);
        Ok(status)
    }

    async fn keep(self: Arc<Self>, id: String, ticket: Option<Arc<Ticket<Reply>>>) {
        if let Some(ticket) = ticket {
            let stage = self.ended(ticket.outcome().await.map_err(ApiError::from), ticket.progress());
            let mut jobs = self.jobs.lock().unwrap();
            if let Some(job) = jobs.get_mut(&id) {
                job.stage = stage;
            }
            self.evict(&mut jobs);
        }
        tokio::time::sleep(self.lifetime).await;
        self.jobs.lock().unwrap().remove(&id);
    }

    fn ended(&self, outcome: Outcome, progress: Progress) -> Stage {
        let mut ended = Ended { outcome, progress, at: Instant::now(), is_collected: false };
        if ended.bytes() > self.most_bytes {
            let most = ByteSize(self.most_bytes as u64);
            let message =
                format!("the result is larger than the {most} kept for jobs; call the endpoint directly");
            ended.outcome = Err(Failure::TooLarge(message).into());
        }
        Stage::Ended(ended)
    }

    /// Drops results until the rest fit: first those already collected, and the oldest first.
    fn evict(&self, jobs: &mut HashMap<String, Job>) {
        let mut bytes: usize = jobs.values().filter_map(Job::ended).map(Ended::bytes).sum();
        while bytes > self.most_bytes {
            let ended = jobs.iter().filter_map(|(id, job)| Some((id, job.ended()?)));
            let Some((id, ended)) = ended.min_by_key(|(_, ended)| (!ended.is_collected, ended.at)) else {
                return;
            };
            bytes -= ended.bytes();
            jobs.remove(&id.clone());
        }
    }

    pub fn status(&self, id: &str) -> Result<JobStatus, ApiError> {
        self.jobs.lock().unwrap().get(id).map(|job| job.status(id)).ok_or_else(unknown)
    }

    pub fn collect(&self, id: &str) -> Outcome {
        match &mut self.jobs.lock().unwrap().get_mut(id).ok_or_else(unknown)?.stage {
            Stage::Active(_) => Err(ApiError {
                is_passing: true,
                ..ApiError::new(StatusCode::CONFLICT, "the job has not finished")
            }),
            Stage::Ended(ended) => {
                ended.is_collected = true;
                ended.outcome.clone()
            }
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
        let is_fresh = |ended: &Ended| !ended.is_collected && ended.at.elapsed() < COLLECTION_GRACE;
        self.jobs.lock().unwrap().values().any(|job| job.ended().is_none_or(is_fresh))
    }
}

fn unknown() -> ApiError {
    let message = "no such job: it was cancelled, has expired, or is on another replica";
    ApiError::new(StatusCode::NOT_FOUND, message)
}
