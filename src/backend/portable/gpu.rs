//! Portable kernels on a GPU. All arrays lie in one buffer, so every call shares one bind group, and calls
//! are gathered until the host needs a result.

use std::sync::Arc;

use wgpu::BufferUsages as Usage;

use super::batches::{Batches, Call};
use super::trace::Tape;
use super::{Array, Ghosts, Image, Kernel, Plan, Tally, Totals, Window};
use crate::backend::gpu::{Commands, Dispatch, Gpu, LARGEST_DESCRIPTION};
use crate::error::{Error, Result};

const WORKGROUP: usize = 256;
/// A call with sums has no more workgroups than fill a large GPU, since the host adds up their shares.
const MOST_SUMMING_GROUPS: usize = 512;
/// The words of `Call` in `shaders/portable/call.wgsl` that come before the kernel's own.
const HEADER: usize = 12;
/// Room for the values that one read returns.
const RESULTS: usize = 1 << 22;
/// With this many waiting, the device starts on them while the host prepares more.
const MOST_BATCHES: usize = 128;

const CALL: &str = include_str!("../../../shaders/portable/call.wgsl");
const COPY: &str = include_str!("../../../shaders/portable/copy.wgsl");
const GHOSTS: &str = include_str!("../../../shaders/portable/ghosts.wgsl");

/// A tally, with where each workgroup's share of it will lie in the results.
struct Awaited {
    tally: Tally,
    shares: std::ops::Range<usize>,
    /// The peak, and the sums.
    totals: usize,
}

pub struct Stream {
    commands: Commands,
    memory: wgpu::Buffer,
    results: wgpu::Buffer,
    bindings: wgpu::BindGroup,
    batches: Batches,
    awaited: Vec<Awaited>,
    results_used: usize,
    /// Kept until the next read.
    failure: Result<()>,
}

impl Stream {
    pub fn new(gpu: Arc<Gpu>, plan: &Plan) -> Result<Self> {
        let memory = gpu.buffer(plan.bytes(), Usage::STORAGE | Usage::COPY_DST)?;
        let results = gpu.buffer(4 * RESULTS, Usage::STORAGE | Usage::COPY_SRC)?;
        let commands = Commands::new(gpu.clone())?;
        let windows = [&memory, &results].map(|buffer| (buffer, 0..buffer.size() as usize));
        Ok(Self {
            bindings: commands.bind_group(&gpu.portable_bindings, LARGEST_DESCRIPTION, windows),
            batches: Batches::new(plan.count(), gpu.limits.workgroups_per_dimension as usize),
            commands,
            memory,
            results,
            awaited: Vec::new(),
            results_used: 0,
            failure: Ok(()),
        })
    }

    pub fn submissions(&self) -> u64 {
        self.commands.submissions
    }

    pub fn run<K: Kernel>(&mut self, window: Window, kernel: K) -> Tally {
        let (tape, totals) = (Tape::of(kernel), K::SUMS + 1);
        if self.results_used + totals * MOST_SUMMING_GROUPS > RESULTS {
            self.failure = self.finish();
        }
        let source = || {
            let start = "let index = index_of(call, thread); let offset = dot(index, calls[call].strides);";
            format!("fn kernel(call: u32, thread: u32) {{\n{start}\n{}}}", tape.text())
        };
        let groups = self.enqueue(&tape, totals, source, window, window.count());
        if K::SUMS == 0 {
            return Totals::default().into();
        }
        let (tally, shares) = (Tally(Arc::default()), self.results_used..self.results_used + groups * totals);
        self.results_used = shares.end;
        self.awaited.push(Awaited { tally: tally.clone(), shares, totals });
        tally
    }

    pub fn fill_ghosts(&mut self, array: Array, Ghosts(images): &Ghosts) {
        let (all, count) = (array.extent.with_ghosts(), images.iter().map(Vec::len).sum::<usize>());
        let layers = (0..3).filter(|&axis| !images[axis].is_empty()).map(|axis| all.layer(axis, 0).count());
        let Some(threads) = layers.max() else { return };
        let mut words = vec![array.origin as u32, count as u32, threads as u32, 0];
        for (images, axis) in images.iter().zip(0..) {
            for &Image { to, from, scale, offset } in images {
                words.extend([to as u32, from as u32, scale.to_bits(), offset.to_bits(), axis, 0, 0, 0]);
            }
        }
        // Few lengths make few shaders.
        words.resize(words.len().next_multiple_of(128), 0);
        let tape = Tape::bare(words.len() as u64, words, &[], &[array]);
        self.enqueue(&tape, 1, || GHOSTS.into(), all, count * threads);
    }

    pub fn download(&mut self, parts: &[(Array, Window)]) -> Result<Vec<f32>> {
        let (mut values, mut first) = (Vec::new(), self.results_used);
        for &(array, window) in parts.iter().filter(|(_, window)| !window.is_empty()) {
            let [nx, ny, _] = window.size();
            for piece in pieces(window, 2, RESULTS / (nx * ny)).flat_map(|slab| pieces(slab, 1, RESULTS / nx))
            {
                if self.results_used + piece.count() > RESULTS {
                    values.extend(&self.collect()?[std::mem::take(&mut first)..]);
                }
                let tape = Tape::bare(0, vec![array.origin as u32], &[array], &[]);
                self.enqueue(&tape, 1, || COPY.into(), piece, piece.count());
                self.results_used += piece.count();
            }
        }
        values.extend(&self.collect()?[first..]);
        Ok(values)
    }

    pub fn write(&mut self, start: usize, values: &[f32]) {
        let bytes = bytemuck::cast_slice(values);
        self.failure = self.dispatch().and_then(|()| self.commands.write(&self.memory, 4 * start, bytes));
    }

    pub fn clear(&mut self) {
        self.failure = self.dispatch().and_then(|()| self.commands.clear(&self.memory));
    }

    /// Runs everything called so far, and fills in the tallies.
    pub fn finish(&mut self) -> Result<()> {
        self.collect().map(drop)
    }

    fn collect(&mut self) -> Result<Vec<f32>> {
        let mut values = vec![0.0_f32; std::mem::take(&mut self.results_used).max(1)];
        let awaited = std::mem::take(&mut self.awaited);
        self.dispatch()?;
        self.commands.read(&self.results, bytemuck::cast_slice_mut(&mut values))?;
        for Awaited { tally, shares, totals } in awaited {
            let mut sum = Totals::default();
            for share in values[shares].chunks_exact(totals) {
                sum.peak = sum.peak.max(share[0].into());
                sum.sums.iter_mut().zip(&share[1..]).for_each(|(sum, &term)| *sum += f64::from(term));
            }
            let _ = tally.0.set(sum);
        }
        Ok(values)
    }

    /// Returns the call's workgroups.
    fn enqueue(
        &mut self,
        tape: &Tape,
        totals: usize,
        source: impl FnOnce() -> String,
        window: Window,
        threads: usize,
    ) -> usize {
        let gpu = &self.commands.gpu;
        let most_groups = if totals > 1 { MOST_SUMMING_GROUPS } else { usize::MAX };
        let groups =
            threads.div_ceil(WORKGROUP).min(most_groups).min(gpu.limits.workgroups_per_dimension as usize);
        let rows = [
            (window.low.map(|low| low as u32), threads),
            (window.size().map(|size| size as u32), self.results_used),
            (window.extent.strides.map(|stride| stride as u32), groups),
        ];
        let (header, words) = (
            rows.map(|([x, y, z], last)| [x, y, z, last as u32]),
            tape.words.len().max(1).next_multiple_of(4),
        );
        let mut description = [header.as_flattened(), &tape.words].concat();
        description.resize(HEADER + words, 0);
        let calls = LARGEST_DESCRIPTION / size_of_val(&description[..]);
        if calls == 0 {
            self.failure = Err(Error::Device("a solid has too many meshes for one kernel on a GPU".into()));
            return groups;
        }
        let shader = || {
            let constants =
                [("WORKGROUP", WORKGROUP), ("WORDS", words), ("CALLS", calls), ("TOTALS", totals)];
            constants.map(|(name, value)| format!("const {name} = {value}u;\n")).concat() + CALL + &source()
        };
        let (key, Tape { read, written, .. }) = ((tape.hash, totals), tape);
        let call = Call { key, description: &description, groups, read, written };
        self.batches.add(call, || gpu.portable_pipeline(key, shader));
        if self.batches.len() >= MOST_BATCHES {
            self.failure = self.dispatch().and_then(|()| self.commands.submit());
        }
        groups
    }

    /// Hands the batches on, or returns the failure that came before them.
    fn dispatch(&mut self) -> Result<()> {
        let batches = self.batches.take();
        self.failure.clone()?;
        batches.into_iter().try_for_each(|batch| {
            let workgroups = [batch.groups as u32, 1, batch.calls as u32];
            let dispatch = Dispatch { pipeline: batch.pipeline, bindings: self.bindings.clone(), workgroups };
            self.commands.dispatch(dispatch, bytemuck::cast_slice(&batch.descriptions))
        })
    }
}

/// A window cut across an axis into pieces of at most this many layers.
fn pieces(window: Window, axis: usize, layers: usize) -> impl Iterator<Item = Window> {
    let (layers, high) = (layers.max(1), window.high[axis]);
    (window.low[axis]..high)
        .step_by(layers)
        .map(move |low| window.spanning(axis, low, high.min(low + layers as i32)))
}
