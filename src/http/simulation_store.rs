//! The simulations that this replica holds, bounded in number, bytes and idle time.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use axum::http::StatusCode;
use bytesize::ByteSize;
use tokio::time::{Instant, sleep_until};

use super::error::ApiError;
use crate::protocol::Ledger;
use crate::workers::{Budget, Failure, Reservation, Resident};

/// Each has threads of its own.
const MOST_SIMULATIONS: usize = 64;
/// How many are remembered after they end, to say why they did.
const MOST_REMEMBERED: usize = 4096;
/// A draining server waits for a simulation that was used this recently.
const IN_USE: Duration = Duration::from_secs(10);

/// What a simulation's threads work on. Its room is given back when they have let go of it.
pub struct Tenant {
    /// Empty until it has started.
    pub ledger: Option<Ledger>,
    _room: Vec<Reservation>,
}

pub struct Held {
    pub resident: Resident<Tenant>,
    /// The sizes that its plan gave.
    pub cells: [usize; 3],
    /// The client's key for it and a hash of the inputs that came with it.
    origin: Option<(String, u128)>,
    used: Mutex<Instant>,
}

impl Held {
    pub fn touch(&self) {
        *self.used.lock().unwrap() = Instant::now();
    }

    fn last_used(&self) -> Instant {
        if self.resident.is_busy() { Instant::now() } else { *self.used.lock().unwrap() }
    }
}

/// What a simulation takes, and how to know a repeat of the request for it.
pub struct Claim {
    pub cells: [usize; 3],
    pub bytes: usize,
    /// The bytes that its GPU keeps for simulations; none on the CPU.
    pub gpu_share: Option<usize>,
    pub threads: usize,
    pub origin: Option<(String, u128)>,
}

#[derive(Default)]
struct Register {
    held: HashMap<String, Arc<Held>>,
    /// Ids, and why each ended. Oldest first.
    ended: VecDeque<(String, &'static str)>,
}

pub struct SimulationStore {
    register: Mutex<Register>,
    /// Simulations draw on the memory for requests, but on no more than `share` of it.
    requests: Arc<Budget>,
    share: Arc<Budget>,
    /// One account for all the GPUs, so that each could hold every simulation.
    gpu_share: OnceLock<Arc<Budget>>,
    most_bytes: usize,
    lifetime: Duration,
}

impl SimulationStore {
    pub fn new(requests: Arc<Budget>, most_bytes: usize, lifetime: Duration) -> Self {
        let (share, gpu_share) = (Budget::new(most_bytes), OnceLock::new());
        Self { register: Mutex::default(), requests, share, gpu_share, most_bytes, lifetime }
    }

    /// Makes room for a simulation, or finds the one that the same key made.
    pub fn add(self: &Arc<Self>, claim: Claim) -> Result<(String, Arc<Held>), ApiError> {
        let Claim { cells, bytes, gpu_share, threads, origin } = claim;
        let mut register = self.register.lock().unwrap();
        let key = |origin: &Option<(String, u128)>| origin.as_ref().map(|origin| origin.0.clone());
        let twin =
            register.held.iter().find(|(_, held)| origin.is_some() && key(&held.origin) == key(&origin));
        match twin {
            Some((id, held)) if held.origin == origin => return Ok((id.clone(), held.clone())),
            Some(_) => {
                let message = "this Idempotency-Key already made a simulation with other inputs";
                return Err(ApiError::new(StatusCode::CONFLICT, message));
            }
            None => {}
        }
        if bytes > self.most_bytes {
            let [needed, most] = [bytes, self.most_bytes].map(|bytes| ByteSize(bytes as u64));
            return Err(Failure::TooLarge(format!(
                "the simulation needs {needed}, and this server keeps {most} for simulations; coarsen the \
                 grid or give the server more memory (--memory)"
            ))
            .into());
        }
        let mut room = vec![self.share.reserve(), self.requests.reserve()];
        room.extend(gpu_share.map(|share| self.gpu_share.get_or_init(|| Budget::new(share)).reserve()));
        if register.held.len() >= MOST_SIMULATIONS || room.iter_mut().any(|room| room.grow(bytes).is_err()) {
            let message = "there is no room for another simulation; delete one, or try again shortly";
            return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        let resident =
            Resident::new(Tenant { ledger: None, _room: room }, threads).map_err(Failure::Solve)?;
        let held = Arc::new(Held { resident, cells, origin, used: Mutex::new(Instant::now()) });
        let id = uuid::Uuid::new_v4().simple().to_string();
        register.held.insert(id.clone(), held.clone());
        tokio::spawn(self.clone().expire(id.clone()));
        Ok((id, held))
    }

    async fn expire(self: Arc<Self>, id: String) {
        loop {
            let last_used = self.register.lock().unwrap().held.get(&id).map(|held| held.last_used());
            match last_used.map(|time| time + self.lifetime) {
                Some(deadline) if deadline > Instant::now() => sleep_until(deadline).await,
                _ => return self.end(&id, "it was idle for too long (--simulation-lifetime)"),
            }
        }
    }

    pub fn get(&self, id: &str) -> Result<Arc<Held>, ApiError> {
        let register = self.register.lock().unwrap();
        if let Some(held) = register.held.get(id) {
            held.touch();
            return Ok(held.clone());
        }
        Err(match register.ended.iter().find(|ended| ended.0 == id) {
            Some((_, cause)) => ApiError::new(StatusCode::GONE, format!("the simulation is gone: {cause}")),
            None => ApiError::new(
                StatusCode::NOT_FOUND,
                "no such simulation: its replica has stopped, or it is on another one; behind a balancer, \
                 send back the cookie that came with it",
            ),
        })
    }

    /// Its memory is freed once any request in hand is done.
    pub fn end(&self, id: &str, cause: &'static str) {
        let mut register = self.register.lock().unwrap();
        if register.held.remove(id).is_some() {
            register.ended.push_back((id.into(), cause));
        }
        if register.ended.len() > MOST_REMEMBERED {
            register.ended.pop_front();
        }
    }

    pub fn count(&self) -> usize {
        self.register.lock().unwrap().held.len()
    }

    /// Whether stopping now would cut a client off in the middle of a run.
    pub fn is_in_use(&self) -> bool {
        self.register.lock().unwrap().held.values().any(|held| held.last_used().elapsed() < IN_USE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn simulations_on_a_gpu_stay_within_its_share() {
        let store = Arc::new(SimulationStore::new(Budget::new(1000), 1000, Duration::from_secs(600)));
        let add =
            |gpu_share| store.add(Claim { cells: [1; 3], bytes: 60, gpu_share, threads: 1, origin: None });
        let (first, _) = add(Some(100)).unwrap();
        assert_eq!(add(Some(100)).err().unwrap().status, StatusCode::SERVICE_UNAVAILABLE);
        assert!(add(None).is_ok());
        store.end(&first, "it was deleted");
        assert!(add(Some(100)).is_ok());
    }
}
