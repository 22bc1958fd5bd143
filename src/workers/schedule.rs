//! Which job runs on which worker, when, and with how many threads and bytes.
//!
//! Jobs are sorted into lanes: one for the GPUs, and several for the CPU by grid size. Each lane serves
//! its jobs in order, and each CPU lane may use every core. The operating system shares the cores between
//! busy lanes, so a small solve never waits for a large one, nor a large one for a stream of small ones.

use std::collections::VecDeque;

use super::worker::Worker;
use super::{Backend, Demand, Settings};
use crate::backend::{Counters, Device};

/// Under `auto`, a smaller grid is solved sooner on the CPU than on a GPU.
const LEAST_GPU_CELLS: usize = 200_000;

struct CpuLane {
    most_cells: usize,
    /// The most solves side by side, and the most threads for one.
    most_workers: usize,
    most_threads: usize,
    /// Its part of the operator cache.
    cache_eighths: usize,
}

const ANY: usize = usize::MAX;

/// A sweep of the smallest grids is too short to split. Large ones are bound by bandwidth and gain nothing
/// from company, and the largest take so long that building their operator afresh costs next to nothing.
const CPU_LANES: [CpuLane; 4] = [
    CpuLane { most_cells: 8_000, most_workers: ANY, most_threads: 1, cache_eighths: 1 },
    CpuLane { most_cells: 150_000, most_workers: 16, most_threads: ANY, cache_eighths: 4 },
    CpuLane { most_cells: 2_500_000, most_workers: 1, most_threads: ANY, cache_eighths: 3 },
    CpuLane { most_cells: ANY, most_workers: 1, most_threads: ANY, cache_eighths: 0 },
];
const GPU_LANE: usize = CPU_LANES.len();

/// Host memory is kept in two accounts, so that the largest solve leaves room for light ones.
const LIGHT: usize = 0;
const HEAVY: usize = 1;

#[derive(Debug, Clone)]
pub struct WorkerStatus {
    pub name: String,
    pub is_gpu: bool,
    /// The threads of the job in hand; zero when idle.
    pub threads: usize,
    /// Its operator cache, as its last job left it.
    pub operators: Counters,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Placement {
    lane: usize,
    /// Bytes that the solve may use on its device.
    pub grant: usize,
    account: usize,
    /// Bytes taken from the account.
    charge: usize,
}

/// A worker's place in the schedule while it is out on a job.
pub(super) struct Lease {
    pub placement: Placement,
    pub threads: usize,
    slot: usize,
}

pub(super) struct Assignment<J> {
    pub job: J,
    pub worker: Worker,
    pub lease: Lease,
}

struct Queued<J> {
    job: J,
    demand: Demand,
    placement: Placement,
}

struct Slot {
    idle: Option<Worker>,
    /// The forward solution of the job in hand.
    solving: Option<u128>,
    status: WorkerStatus,
}

struct Lane {
    slots: Vec<Slot>,
    free_threads: usize,
    most_threads: usize,
}

impl Lane {
    fn new(devices: impl IntoIterator<Item = Device>, threads: usize, most_threads: usize) -> Self {
        let slot = |device: Device| Slot {
            status: WorkerStatus {
                name: device.name(),
                is_gpu: device.is_gpu(),
                threads: 0,
                operators: device.counters(),
            },
            idle: Some(Worker::new(device)),
            solving: None,
        };
        Self { slots: devices.into_iter().map(slot).collect(), free_threads: threads, most_threads }
    }

    fn idle(&self) -> impl Iterator<Item = (usize, &Device)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| Some((index, &slot.idle.as_ref()?.device)))
    }
}

pub(super) struct Schedule<J> {
    queue: VecDeque<Queued<J>>,
    lanes: Vec<Lane>,
    /// The size of each account, and what is left of it.
    memory: [usize; 2],
    free_memory: [usize; 2],
    /// The memory of the smallest GPU, so that a grant does not depend on which one is free.
    gpu_memory: Option<usize>,
    /// Handles to the GPUs, for residents.
    gpus: Vec<Device>,
    threads: usize,
}

impl<J> Schedule<J> {
    pub fn new(settings: &Settings, gpus: Vec<Device>) -> Self {
        let cpu_lane = |&CpuLane { most_workers, most_threads, cache_eighths, .. }: &CpuLane| {
            let workers = settings.threads.min(most_workers);
            let cache = settings.operator_cache / 8 * cache_eighths / workers;
            Lane::new((0..workers).map(|_| Device::cpu(cache)), settings.threads, most_threads)
        };
        let mut lanes: Vec<_> = CPU_LANES.iter().map(cpu_lane).collect();

        let gpu_memory = gpus.iter().filter_map(Device::memory).min();
        let (count, host_threads) = (gpus.len(), (settings.threads / gpus.len().max(1)).max(1));
        let handles = gpus.iter().map(Device::shared).collect();
        lanes.push(Lane::new(gpus, host_threads * count, host_threads));

        let light = settings.solve_memory / 8;
        let memory = [light, settings.solve_memory - light];
        Self {
            queue: VecDeque::new(),
            lanes,
            memory,
            free_memory: memory,
            gpu_memory,
            gpus: handles,
            threads: settings.threads,
        }
    }

    /// Fails with the most bytes that one solve can have, if the demand is for more.
    pub fn place(&self, demand: &Demand, backend: Backend) -> Result<Placement, usize> {
        let (cells, least, preferred) = (demand.cells(), *demand.memory.start(), *demand.memory.end());
        let gpu_memory = self.gpu_memory.filter(|&memory| match backend {
            Backend::Auto => cells >= LEAST_GPU_CELLS && least <= memory,
            Backend::Cpu => false,
            Backend::Gpu => true,
        });
        let most = gpu_memory.unwrap_or(self.memory[HEAVY]);
        if least > most {
            return Err(most);
        }
        let grant = preferred.min(most);
        let (lane, charge) = match gpu_memory {
            // The host holds a GPU solve's solution, and its f64 residuals where the device has no f64.
            Some(_) => (GPU_LANE, least.min(self.memory[HEAVY])),
            None => (CPU_LANES.iter().take_while(|lane| cells > lane.most_cells).count(), grant),
        };
        let account = if charge <= self.memory[LIGHT] / 2 { LIGHT } else { HEAVY };
        Ok(Placement { lane, grant, account, charge })
    }

    /// A handle to a device of the placement's lane, and the most threads that a job gets there.
    pub fn outfit(&self, placement: Placement) -> (Device, usize) {
        let threads = self.lanes[placement.lane].most_threads.min(self.threads);
        if placement.lane != GPU_LANE {
            return (Device::cpu(0), threads);
        }
        (self.gpus[fastrand::usize(..self.gpus.len())].shared(), threads)
    }

    pub fn enqueue(&mut self, job: J, demand: Demand, placement: Placement) {
        self.queue.push_back(Queued { job, demand, placement });
    }

    /// Returns how many were removed.
    pub fn remove_queued(&mut self, is_unwanted: impl Fn(&J) -> bool) -> usize {
        let before = self.queue.len();
        self.queue.retain(|queued| !is_unwanted(&queued.job));
        before - self.queue.len()
    }

    pub fn start_ready(&mut self, is_solved: impl Fn(u128) -> bool) -> Vec<Assignment<J>> {
        let mut started = Vec::new();
        // Once a job waits for an account, later jobs leave that account alone, or it might wait for ever.
        let mut awaited = [false; 2];
        let mut index = 0;
        while let Some(Queued { demand, placement, .. }) = self.queue.get(index) {
            let lane = &self.lanes[placement.lane];
            let has_worker = lane.free_threads > 0 && lane.idle().next().is_some();
            // A job whose forward solution is being computed waits, and then finds it in the cache.
            if has_worker && (!self.is_solving(demand.solution) || is_solved(demand.solution)) {
                awaited[placement.account] |= placement.charge > self.free_memory[placement.account];
                if !awaited[placement.account] {
                    started.push(self.start(index));
                    continue;
                }
            }
            index += 1;
        }
        started
    }

    fn is_solving(&self, solution: u128) -> bool {
        self.slots().any(|slot| slot.solving == Some(solution))
    }

    fn start(&mut self, index: usize) -> Assignment<J> {
        let Queued { job, demand, placement } = self.queue.remove(index).expect("the index is in the queue");
        let lane = &mut self.lanes[placement.lane];

        // The lane's free threads are split between this job and those that could start beside it.
        let is_rival = |other: &&Queued<J>| {
            other.placement.lane == placement.lane && other.demand.solution != demand.solution
        };
        let sharers = (1 + self.queue.iter().filter(is_rival).count())
            .min(lane.idle().count())
            .min(self.free_memory[placement.account] / placement.charge.max(1));
        let threads = (lane.free_threads / sharers.max(1)).clamp(1, lane.most_threads);

        let cost = |(_, device): &(usize, &Device)| (!device.holds(demand.shape), device.counters().bytes);
        let (slot, _) = lane.idle().min_by_key(cost).expect("the lane has an idle worker");
        lane.free_threads -= threads;
        self.free_memory[placement.account] -= placement.charge;
        let taken = &mut lane.slots[slot];
        (taken.solving, taken.status.threads) = (Some(demand.solution), threads);
        let worker = taken.idle.take().expect("the slot is idle");
        Assignment { job, worker, lease: Lease { placement, threads, slot } }
    }

    pub fn give_back(&mut self, worker: Worker, Lease { placement, threads, slot }: Lease) {
        if placement.lane == GPU_LANE {
            // It may have been rebuilt.
            self.gpus[slot] = worker.device.shared();
        }
        let lane = &mut self.lanes[placement.lane];
        lane.free_threads += threads;
        self.free_memory[placement.account] += placement.charge;
        let slot = &mut lane.slots[slot];
        (slot.status.threads, slot.status.operators) = (0, worker.device.counters());
        (slot.idle, slot.solving) = (Some(worker), None);
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    pub fn granted_memory(&self) -> usize {
        self.memory.iter().zip(self.free_memory).map(|(size, free)| size - free).sum()
    }

    pub fn workers(&self) -> Vec<WorkerStatus> {
        self.slots().map(|slot| slot.status.clone()).collect()
    }

    fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.lanes.iter().flat_map(|lane| &lane.slots)
    }
}
