//! One worker's processor, with its cache of operators.

use std::sync::Arc;

use super::Operator;
use super::cpu::CpuOperator;
use super::gpu::{Gpu, GpuLimits, GpuOperator, adapters};
use crate::error::Result;
use crate::lattice::Layout;

/// How a cache has fared.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters {
    pub hits: u64,
    pub misses: u64,
    pub bytes: usize,
}

/// Tiny grids weigh next to nothing, but each vector still takes a mapping or a buffer.
const MOST_OPERATORS: usize = 16;

pub struct Device {
    /// None for the CPU.
    gpu: Option<Arc<Gpu>>,
    capacity: usize,
    /// Least recently used first.
    operators: Vec<(Layout, Box<dyn Operator>)>,
    counters: Counters,
}

impl Device {
    /// The CPU, keeping up to this many bytes of operators between solves. It computes on the caller's
    /// rayon pool.
    pub fn cpu(operator_cache_bytes: usize) -> Self {
        Self {
            gpu: None,
            capacity: operator_cache_bytes,
            operators: Vec::new(),
            counters: Counters::default(),
        }
    }

    /// The real GPUs; with `software`, any adapter.
    pub fn gpus(software: bool) -> Vec<Self> {
        Self::gpus_within(software, GpuLimits::default())
    }

    pub fn gpus_within(software: bool, limits: GpuLimits) -> Vec<Self> {
        let open = |adapter| {
            Gpu::open(adapter, limits).inspect_err(|error| tracing::warn!(%error, "a GPU did not open")).ok()
        };
        // A quarter of the memory holds idle operators, and `memory` grants most of the rest to a solve.
        let device = |gpu: Gpu| Self { capacity: gpu.memory() / 4, gpu: Some(Arc::new(gpu)), ..Self::cpu(0) };
        adapters(software).into_iter().filter_map(open).map(device).collect()
    }

    /// The same processor, with no cache of operators.
    pub fn shared(&self) -> Self {
        Self { gpu: self.gpu.clone(), ..Self::cpu(0) }
    }

    pub fn name(&self) -> String {
        self.gpu.as_ref().map_or_else(|| format!("cpu ({})", super::cpu::instruction_set()), |gpu| gpu.name())
    }

    pub(super) fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.gpu.as_ref()
    }

    pub fn is_gpu(&self) -> bool {
        self.gpu.is_some()
    }

    /// The bytes that a GPU can give to one solve.
    pub fn memory(&self) -> Option<usize> {
        self.gpu.as_ref().map(|gpu| gpu.memory() / 3 * 2)
    }

    /// How many kernels a GPU has compiled.
    pub fn compiled(&self) -> usize {
        self.gpu.as_ref().map_or(0, |gpu| gpu.compiled())
    }

    /// Whether the operator is cached for a duct of this shape, its ring of wall included.
    pub fn holds(&self, [nx, ny, nz]: [usize; 3]) -> bool {
        self.operators.iter().any(|(layout, _)| [layout.nx + 2, layout.ny, layout.nz + 2] == [nx, ny, nz])
    }

    pub fn counters(&self) -> Counters {
        Counters { bytes: self.operators.iter().map(|(_, operator)| operator.bytes()).sum(), ..self.counters }
    }

    /// Starts afresh after a failure.
    pub fn rebuild(&mut self) -> Result<()> {
        self.operators.clear();
        if let Some(gpu) = &mut self.gpu {
            // Destroyed first, so that its memory is free for the new one.
            gpu.device.destroy();
            *gpu = Arc::new(gpu.reopen()?);
        }
        Ok(())
    }

    /// Loses a GPU on purpose, to test recovery.
    pub fn destroy(&self) {
        self.gpu.iter().for_each(|gpu| gpu.device.destroy());
    }

    /// Lends `work` the operator for a grid, made now if it is not cached.
    pub fn with_operator<T>(
        &mut self,
        layout: Layout,
        work: impl FnOnce(&mut dyn Operator) -> Result<T>,
    ) -> Result<T> {
        let mut operator = match self.operators.iter().position(|(cached, _)| *cached == layout) {
            Some(position) => {
                self.counters.hits += 1;
                self.operators.remove(position).1
            }
            None => {
                self.counters.misses += 1;
                match &self.gpu {
                    Some(gpu) => Box::new(GpuOperator::new(gpu.clone())?) as Box<dyn Operator>,
                    None => Box::new(CpuOperator::default()),
                }
            }
        };
        let result = work(operator.as_mut());
        operator.reset();
        if operator.bytes() <= self.capacity {
            self.operators.push((layout, operator));
        }
        while self.counters().bytes > self.capacity || self.operators.len() > MOST_OPERATORS {
            self.operators.remove(0);
        }
        result
    }
}
