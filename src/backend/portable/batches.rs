//! Sorts the calls of a submission into as few dispatches as their order allows.
//!
//! A dispatch costs a GPU several microseconds however small it is, and a step of the tank makes hundreds of
//! calls. So a call joins an earlier one of the same kernel, unless an array that one of them writes is touched
//! by both, or by a call between them.

use crate::backend::gpu::{LARGEST_DESCRIPTION, Pipeline};

/// Calls of one kernel that do not depend on one another.
pub struct Batch {
    key: (u64, usize),
    pub pipeline: Pipeline,
    pub calls: usize,
    pub descriptions: Vec<u32>,
    /// The most that any of them needs.
    pub groups: usize,
}

pub struct Call<'a> {
    /// Of its kernel.
    pub key: (u64, usize),
    pub description: &'a [u32],
    pub groups: usize,
    /// The numbers of the arrays that it touches.
    pub read: &'a [usize],
    pub written: &'a [usize],
}

pub struct Batches {
    batches: Vec<Batch>,
    most_calls: usize,
    /// For each array, the first batch that may read it, and the first that may write it.
    readable: Vec<usize>,
    writable: Vec<usize>,
}

impl Batches {
    pub fn new(arrays: usize, most_calls: usize) -> Self {
        Self { batches: Vec::new(), most_calls, readable: vec![0; arrays], writable: vec![0; arrays] }
    }

    pub fn len(&self) -> usize {
        self.batches.len()
    }

    pub fn add(&mut self, call: Call, pipeline: impl FnOnce() -> Pipeline) {
        let Call { key, description, groups, read, written } = call;
        let bounds = read.iter().map(|&array| self.readable[array]);
        let first = bounds.chain(written.iter().map(|&array| self.writable[array])).max().unwrap_or(0);
        let room = self.most_calls.min(LARGEST_DESCRIPTION / size_of_val(description));
        let joined = self.batches[first..].iter().position(|batch| batch.key == key && batch.calls < room);
        let place = joined.map_or(self.batches.len(), |later| first + later);
        if joined.is_none() {
            self.batches.push(Batch {
                key,
                pipeline: pipeline(),
                calls: 0,
                descriptions: Vec::new(),
                groups,
            });
        }
        let batch = &mut self.batches[place];
        batch.descriptions.extend_from_slice(description);
        (batch.calls, batch.groups) = (batch.calls + 1, batch.groups.max(groups));
        for &array in read.iter().chain(written) {
            self.writable[array] = self.writable[array].max(place + 1);
        }
        written.iter().for_each(|&array| self.readable[array] = place + 1);
    }

    /// In the order to run them.
    pub fn take(&mut self) -> Vec<Batch> {
        self.readable.fill(0);
        self.writable.fill(0);
        std::mem::take(&mut self.batches)
    }
}
