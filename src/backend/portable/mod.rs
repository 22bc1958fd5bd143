//! Kernels that are written once and run on either back end.
//!
//! A [`Kernel`] says what happens at one cell, in terms of [`Number`]. The CPU runs it on sixteen cells at a
//! time. For a GPU it is run on symbols, which writes it out as WGSL. A [`Machine`] holds the arrays: they stay
//! on the device, calls are queued, and only a read waits for them.
//!
//! On the CPU a kernel is compiled for each instruction set, so everything that it calls must be
//! `#[inline(always)]`. That rules out closures and iterator adaptors that touch a [`Number`].

mod batches;
mod cpu;
mod gpu;
mod lanes;
mod layout;
mod number;
mod trace;

pub use layout::{Array, Extent, GHOSTS, Ghosts, Image, Index, Plan, Window};
pub use number::{Number, trilinear};

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::Device;
use super::gpu::Gpu;
use crate::error::Result;

pub const MOST_SUMS: usize = 12;

/// A kernel's view of the cell that it works on. Arrays are on the cell's own grid unless stated.
pub trait Cell {
    type N: Number;

    /// A value that may change from call to call.
    fn number(&self, value: f32) -> Self::N;
    fn index(&self, axis: usize) -> Self::N;
    fn get(&self, array: Array) -> Self::N;
    /// No other cell of the call may depend on what this changes.
    fn set(&mut self, array: Array, value: Self::N);
    /// From the next finer grid, at twice the cell's index and one farther along x.
    fn finer(&self, array: Array) -> [Self::N; 2];
    /// From the next coarser grid, at half the cell's index.
    fn coarser(&self, array: Array) -> Self::N;
    /// From any grid, the cube of values that starts at a whole index, held within the ghosts.
    fn corners(&self, array: Array, index: [Self::N; 3]) -> [Self::N; 8];
    /// Adds to one of the call's sums.
    fn add(&mut self, sum: usize, term: Self::N);
    /// Raises the call's peak, which starts at zero.
    fn raise(&mut self, value: Self::N);

    #[inline(always)]
    fn zero(&self) -> Self::N {
        self.index(0).constant(0.0)
    }
}

pub type Mask<C> = <<C as Cell>::N as Number>::Mask;

pub trait Kernel: Copy + Sync {
    /// How many sums it adds to.
    const SUMS: usize = 0;
    /// Its work at a cell, against a seven-point stencil's. It decides whether threads are worth waking.
    const COST: usize = 1;

    fn at<C: Cell>(&self, cell: &mut C);
}

/// What one call gathered. The order of each sum is fixed, whatever the threads do.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Totals {
    pub sums: [f64; MOST_SUMS],
    pub peak: f64,
}

impl Totals {
    pub fn plus(self, other: Self) -> Self {
        Self { sums: std::array::from_fn(|i| self.sums[i] + other.sums[i]), peak: self.peak.max(other.peak) }
    }
}

/// [`Totals`] that may not have been worked out yet.
#[derive(Debug, Clone)]
pub struct Tally(Arc<OnceLock<Totals>>);

impl From<Totals> for Tally {
    fn from(totals: Totals) -> Self {
        Self(Arc::new(totals.into()))
    }
}

/// The arrays of one [`Plan`] on one device, zero at first. It may outlive the [`Device`].
pub struct Machine(Engine);

enum Engine {
    Cpu(cpu::Memory),
    Gpu(Box<gpu::Stream>),
}

impl Machine {
    /// On a GPU the arrays share one binding. If they exceed it, they are the CPU's to work on.
    pub fn new(device: &Device, plan: &Plan) -> Result<Self> {
        let fits = |gpu: &&Arc<Gpu>| plan.bytes() as u64 <= gpu.limits.binding_bytes;
        Ok(Self(match device.gpu().filter(fits) {
            None => Engine::Cpu(cpu::Memory::new(plan.bytes())?),
            Some(gpu) => Engine::Gpu(Box::new(gpu::Stream::new(gpu.clone(), plan)?)),
        }))
    }

    /// Whether a read has to wait for a device, so that fewer reads are worth some wasted work.
    pub fn is_remote(&self) -> bool {
        matches!(self.0, Engine::Gpu(_))
    }

    /// Submissions to a GPU so far.
    pub fn submissions(&self) -> u64 {
        if let Engine::Gpu(stream) = &self.0 { stream.submissions() } else { 0 }
    }

    /// Runs a kernel at each cell of a window. A failure shows at the next read.
    pub fn run<K: Kernel>(&mut self, window: Window, kernel: K) -> Tally {
        if window.is_empty() {
            return Totals::default().into();
        }
        assert!(window.overlap(window.extent.with_ghosts()) == window, "a window stays within the ghosts");
        match &mut self.0 {
            Engine::Cpu(memory) => memory.run(window, kernel).into(),
            Engine::Gpu(stream) => stream.run(window, kernel),
        }
    }

    /// Sets arrays to a constant within a window.
    pub fn fill(&mut self, window: Window, arrays: &[Array], value: f32) {
        self.run(window, Fill { arrays, value });
    }

    pub fn fill_ghosts(&mut self, array: Array, ghosts: &Ghosts) {
        match &mut self.0 {
            Engine::Cpu(memory) => memory.fill_ghosts(array, ghosts),
            Engine::Gpu(stream) => stream.fill_ghosts(array, ghosts),
        }
    }

    pub fn read(&mut self, tally: &Tally) -> Result<Totals> {
        if let (None, Engine::Gpu(stream)) = (tally.0.get(), &mut self.0) {
            stream.finish()?;
        }
        Ok(*tally.0.get().expect("a tally is read from the machine that made it"))
    }

    /// The totals of several calls together.
    pub fn read_all<'a>(&mut self, tallies: impl IntoIterator<Item = &'a Tally>) -> Result<Totals> {
        tallies.into_iter().try_fold(Totals::default(), |sum, tally| Ok(sum.plus(self.read(tally)?)))
    }

    /// The values within some windows, one window after another, in the order of [`Window::indices`].
    pub fn download(&mut self, parts: &[(Array, Window)]) -> Result<Vec<f32>> {
        match &mut self.0 {
            Engine::Cpu(memory) => Ok(memory.download(parts)),
            Engine::Gpu(stream) => stream.download(parts),
        }
    }

    /// Sets the cells of an array, and zeroes its ghosts.
    pub fn upload(&mut self, array: Array, value: impl Fn(Index) -> f32 + Sync) {
        let (extent, all) = (array.extent, array.extent.with_ghosts());
        let first = extent.offset(all.low);
        let mut values = vec![0.0; (extent.offset(all.high.map(|high| high - 1)) - first + 1) as usize];
        values.par_chunks_mut(extent.strides[2] as usize).enumerate().for_each(|(plane, values)| {
            let z = all.low[2] + plane as i32;
            let start = extent.offset([all.low[0], all.low[1], z]);
            for cell in extent.cells().overlap(all.layer(2, z)).indices() {
                values[(extent.offset(cell) - start) as usize] = value(cell);
            }
        });
        let start = array.position(all.low) as usize;
        match &mut self.0 {
            Engine::Cpu(memory) => memory.values()[start..][..values.len()].copy_from_slice(&values),
            Engine::Gpu(stream) => stream.write(start, &values),
        }
    }

    /// Zeroes every array.
    pub fn clear(&mut self) {
        match &mut self.0 {
            Engine::Cpu(memory) => memory.values().fill(0.0),
            Engine::Gpu(stream) => stream.clear(),
        }
    }
}

impl AsMut<Self> for Machine {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

#[derive(Clone, Copy)]
struct Fill<'a> {
    arrays: &'a [Array],
    value: f32,
}

impl Kernel for Fill<'_> {
    const COST: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let value = cell.number(self.value);
        for &array in self.arrays {
            cell.set(array, value);
        }
    }
}

/// `to = constant + sum of factor * array`, which may include `to` itself.
#[derive(Clone, Copy)]
pub struct Combine<const N: usize> {
    pub to: Array,
    pub constant: f32,
    pub terms: [(f32, Array); N],
}

impl<const N: usize> Kernel for Combine<N> {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let mut sum = cell.number(self.constant);
        for &(factor, array) in &self.terms {
            sum = sum + cell.number(factor) * cell.get(array);
        }
        cell.set(self.to, sum);
    }
}
