//! Recent solutions, kept on the host so that every worker can use them.

use std::any::Any;
use std::fmt::Debug;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Mutex};

use xxhash_rust::xxh3::Xxh3;

use super::SteadyFlow;
use crate::backend::Counters;
use crate::lattice::Model;

/// Small solutions weigh little, but each holds a few memory mappings.
const MOST_ENTRIES: usize = 512;

struct Entry {
    key: u128,
    solution: Arc<dyn Any + Send + Sync>,
    flow: Option<Arc<SteadyFlow>>,
    bytes: usize,
}

#[derive(Default)]
struct Store {
    /// Least recently used first.
    entries: Vec<Entry>,
    counters: Counters,
}

/// A cache bounded in bytes, from which the least recently used solution leaves first.
pub struct Solutions {
    capacity: usize,
    store: Mutex<Store>,
}

impl Solutions {
    pub fn new(capacity_bytes: usize) -> Self {
        Self { capacity: capacity_bytes, store: Mutex::default() }
    }

    /// A key for the solution of these settings and arrays.
    pub fn key(settings: impl Debug, arrays: &[&[f64]]) -> u128 {
        // The hash is not made to resist attack, so a secret seed keeps one caller from aiming at another's key.
        static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));
        let mut hash = Xxh3::with_seed(*SEED);
        hash.update(format!("{settings:?}").as_bytes());
        for array in arrays {
            hash.update(&array.len().to_le_bytes());
            hash.update(bytemuck::cast_slice(array));
        }
        hash.digest128()
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn contains(&self, key: u128) -> bool {
        self.store.lock().unwrap().entries.iter().any(|entry| entry.key == key)
    }

    pub fn counters(&self) -> Counters {
        self.store.lock().unwrap().counters
    }

    /// The cached flows on the same grid as `model` and with its collision, newest first.
    pub(super) fn flows_like(&self, model: &Model) -> Vec<Arc<SteadyFlow>> {
        let store = self.store.lock().unwrap();
        let flows = store.entries.iter().rev().flat_map(|entry| &entry.flow);
        flows
            .filter(|flow| (flow.model.layout(), flow.model.collision) == (model.layout(), model.collision))
            .cloned()
            .collect()
    }

    pub fn get<T: Any + Send + Sync>(&self, key: u128) -> Option<Arc<T>> {
        let mut store = self.store.lock().unwrap();
        let Some(position) = store.entries.iter().position(|entry| entry.key == key) else {
            store.counters.misses += 1;
            return None;
        };
        store.counters.hits += 1;
        store.entries[position..].rotate_left(1);
        store.entries.last()?.solution.clone().downcast().ok()
    }

    /// Keeps a solution that holds this many bytes. Its `flow`, if any, may then start nearby solves.
    pub fn insert<T: Any + Send + Sync>(
        &self,
        key: u128,
        solution: Arc<T>,
        bytes: usize,
        flow: Option<&Arc<SteadyFlow>>,
    ) {
        let mut store = self.store.lock().unwrap();
        if bytes > self.capacity || store.entries.iter().any(|entry| entry.key == key) {
            return;
        }
        store.entries.push(Entry { key, solution, flow: flow.cloned(), bytes });
        store.counters.bytes += bytes;
        while store.counters.bytes > self.capacity || store.entries.len() > MOST_ENTRIES {
            store.counters.bytes -= store.entries.remove(0).bytes;
        }
    }
}
