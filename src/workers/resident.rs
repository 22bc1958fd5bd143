//! State that stays between requests, such as a simulation, with threads of its own.
//!
//! It takes no place in the queue, where a step of a millisecond would wait behind a solve of an hour.

use std::sync::Arc;

use rayon::ThreadPool;
use tokio::sync::{Mutex, oneshot};

use super::worker::{contain_panic, start_threads};
use crate::error::{Error, Result};

pub struct Resident<T> {
    state: Arc<Mutex<T>>,
    threads: ThreadPool,
}

impl<T: Send + 'static> Resident<T> {
    pub fn new(state: T, threads: usize) -> Result<Self> {
        Ok(Self { state: Arc::new(Mutex::new(state)), threads: start_threads(threads)? })
    }

    pub fn is_busy(&self) -> bool {
        self.state.try_lock().is_err()
    }

    /// Runs `action` after those that came before it. Once begun, it ends even if nobody waits for it, so
    /// the state is never left half changed.
    pub async fn run<R: Send + 'static>(
        &self,
        action: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> Result<R> {
        let mut state = self.state.clone().lock_owned().await;
        let ((sender, receiver), span) = (oneshot::channel(), tracing::Span::current());
        self.threads.spawn(move || {
            let result = span.in_scope(|| contain_panic(|| Ok(action(&mut state))));
            drop(state);
            drop(sender.send(result));
        });
        receiver.await.unwrap_or(Err(Error::Cancelled))
    }
}
