//! Portable kernels on a GPU. All arrays lie in one buffer, so every call shares one bind group, and calls
//! are gathered into one submission until the host needs a result.

use std::sync::Arc;

use wgpu::BufferUsages as Usage;

use super::trace::Tape;
use super::{Array, Cell, Ghosts, Image, Kernel, MOST_SUMS, Tally, Totals, Window};
use crate::backend::gpu::Gpu;
use crate::error::{Error, Result};

const WORKGROUP: usize = 256;
/// The most words that a call may have.
const WORDS: usize = 2048;
/// `Call` in `shaders/portable/call.wgsl`.
const CALL_BYTES: usize = 48 + 4 * WORDS;
const CALL_ALIGNMENT: usize = 256;
/// Room for the calls of one submission, and for the values that it returns.
const QUEUE_BYTES: usize = 1 << 20;
const RESULTS: usize = 1 << 20;

const CALL: &str = include_str!("../../../shaders/portable/call.wgsl");
const COPY: &str = include_str!("../../../shaders/portable/copy.wgsl");
const EACH_CELL: &str = include_str!("../../../shaders/portable/each_cell.wgsl");
const TOTAL: &str = include_str!("../../../shaders/portable/total.wgsl");

struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    /// Where its description starts.
    call: usize,
    groups: usize,
}

pub struct Stream {
    gpu: Arc<Gpu>,
    memory: wgpu::Buffer,
    calls: wgpu::Buffer,
    results: wgpu::Buffer,
    staging: wgpu::Buffer,
    bindings: wgpu::BindGroup,
    queued: Vec<Dispatch>,
    queued_calls: Vec<u8>,
    /// Each with where its totals will lie in the results, and how many sums it has.
    awaited: Vec<(Tally, usize, usize)>,
    results_used: usize,
    /// Kept until the next read.
    failure: Option<Error>,
    pub submissions: u64,
}

impl Stream {
    pub fn new(gpu: Arc<Gpu>, bytes: usize) -> Result<Self> {
        let memory = gpu.buffer(bytes, Usage::STORAGE | Usage::COPY_DST)?;
        let calls = gpu.buffer(QUEUE_BYTES + CALL_BYTES, Usage::UNIFORM | Usage::COPY_DST)?;
        let shares = gpu.buffer((bytes / WORKGROUP + 4) * (MOST_SUMS + 1) / 4 * 4, Usage::STORAGE)?;
        let results = gpu.buffer(4 * RESULTS, Usage::STORAGE | Usage::COPY_SRC)?;
        let staging = gpu.buffer(4 * RESULTS, Usage::MAP_READ | Usage::COPY_DST)?;
        let call =
            wgpu::BufferBinding { buffer: &calls, offset: 0, size: wgpu::BufferSize::new(CALL_BYTES as u64) };
        let resources = [&memory, &shares, &results].map(|buffer| buffer.as_entire_binding());
        let resources = [wgpu::BindingResource::Buffer(call)].into_iter().chain(resources);
        let entries: Vec<_> = resources
            .zip(0..)
            .map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource })
            .collect();
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &gpu.portable_bindings, entries: &entries };
        Ok(Self {
            bindings: gpu.device.create_bind_group(&descriptor),
            gpu,
            memory,
            calls,
            results,
            staging,
            queued: Vec::new(),
            queued_calls: Vec::new(),
            awaited: Vec::new(),
            results_used: 0,
            failure: None,
            submissions: 0,
        })
    }

    pub fn run<K: Kernel>(&mut self, window: Window, kernel: K) -> Tally {
        let (tape, totals) = (Tape::of(kernel), K::SUMS + 1);
        if self.results_used + totals > RESULTS {
            self.failure = self.finish().err();
        }
        let source = || format!("{EACH_CELL}fn kernel(index: vec3<i32>, offset: i32) {{\n{}}}", tape.text());
        self.dispatch(tape.hash, totals, source, window, &tape.words, window.count().div_ceil(WORKGROUP));
        if K::SUMS == 0 {
            return Totals::default().into();
        }
        self.dispatch(0, 1, || TOTAL.into(), window, &[], totals);
        let tally = Tally(Arc::default());
        self.awaited.push((tally.clone(), self.results_used, K::SUMS));
        self.results_used += totals;
        tally
    }

    pub fn fill_ghosts(&mut self, array: Array, Ghosts(images): &Ghosts) {
        for (axis, images) in images.iter().enumerate().filter(|(_, images)| !images.is_empty()) {
            self.run(array.extent.with_ghosts().layer(axis, 0), SetLayers { array, axis, images });
        }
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
                self.dispatch(
                    1,
                    1,
                    || COPY.into(),
                    piece,
                    &[array.origin as u32],
                    piece.count().div_ceil(WORKGROUP),
                );
                self.results_used += piece.count();
            }
        }
        values.extend(&self.collect()?[first..]);
        Ok(values)
    }

    pub fn write(&mut self, start: usize, values: &[f32]) {
        // A write takes effect before the next submission, so earlier calls must go first.
        self.submit(|_| ());
        self.gpu.queue.write_buffer(&self.memory, 4 * start as u64, bytemuck::cast_slice(values));
    }

    pub fn clear(&mut self) {
        let memory = self.memory.clone();
        self.submit(|encoder| encoder.clear_buffer(&memory, 0, None));
    }

    /// Runs everything called so far, and fills in the tallies.
    pub fn finish(&mut self) -> Result<()> {
        self.collect().map(drop)
    }

    fn collect(&mut self) -> Result<Vec<f32>> {
        let mut values = vec![0.0_f32; std::mem::take(&mut self.results_used).max(1)];
        let (results, staging, awaited) =
            (self.results.clone(), self.staging.clone(), std::mem::take(&mut self.awaited));
        self.submit(|encoder| {
            encoder.copy_buffer_to_buffer(&results, 0, &staging, 0, 4 * values.len() as u64)
        });
        self.failure.clone().map_or(Ok(()), Err)?;
        self.gpu.read(&staging, bytemuck::cast_slice_mut(&mut values))?;
        for (tally, start, sums) in awaited {
            let mut totals = Totals { peak: values[start].into(), ..Totals::default() };
            (0..sums).for_each(|sum| totals.sums[sum] = values[start + 1 + sum].into());
            let _ = tally.0.set(totals);
        }
        Ok(values)
    }

    fn dispatch(
        &mut self,
        key: u64,
        totals: usize,
        source: impl FnOnce() -> String,
        window: Window,
        words: &[u32],
        groups: usize,
    ) {
        let constants =
            || format!("const WORKGROUP = {WORKGROUP}u; const WORDS = {WORDS}u; const TOTALS = {totals}u;");
        let pipeline = match words.len() {
            ..=WORDS => {
                self.gpu.portable_pipeline((key, totals), || format!("{}\n{CALL}{}", constants(), source()))
            }
            _ => Err(Error::Device("a solid has too many meshes for one kernel on a GPU".into())),
        };
        let pipeline = match pipeline {
            Ok(pipeline) => pipeline,
            Err(error) => return self.failure = Some(error),
        };
        if self.queued_calls.len() > QUEUE_BYTES {
            self.submit(|_| ());
        }
        let call = self.queued_calls.len();
        let rows = [
            (window.low.map(|low| low as u32), window.count()),
            (window.size().map(|size| size as u32), self.results_used),
            (window.extent.strides.map(|stride| stride as u32), window.count().div_ceil(WORKGROUP)),
        ];
        let header = rows.map(|([x, y, z], last)| [x, y, z, last as u32]);
        self.queued_calls.extend_from_slice(bytemuck::bytes_of(&header));
        self.queued_calls.extend_from_slice(bytemuck::cast_slice(words));
        self.queued_calls.resize(self.queued_calls.len().next_multiple_of(CALL_ALIGNMENT), 0);
        self.queued.push(Dispatch { pipeline, call, groups });
    }

    /// Submits the queued calls, followed by whatever `then` records.
    fn submit(&mut self, then: impl FnOnce(&mut wgpu::CommandEncoder)) {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        if !self.queued.is_empty() {
            self.gpu.queue.write_buffer(&self.calls, 0, &self.queued_calls);
            self.queued_calls.clear();
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for Dispatch { pipeline, call, groups } in self.queued.drain(..) {
                let rows = groups.div_ceil(self.gpu.limits.workgroups_per_dimension as usize);
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(0, &self.bindings, &[call as u32]);
                pass.dispatch_workgroups(groups.div_ceil(rows) as u32, rows as u32, 1);
            }
        }
        then(&mut encoder);
        self.gpu.queue.submit([encoder.finish()]);
        self.submissions += 1;
    }
}

/// A window cut across an axis into pieces of at most this many layers.
fn pieces(window: Window, axis: usize, layers: usize) -> impl Iterator<Item = Window> {
    let (layers, high) = (layers.max(1), window.high[axis]);
    (window.low[axis]..high)
        .step_by(layers)
        .map(move |low| window.spanning(axis, low, high.min(low + layers as i32)))
}

/// Runs on layer 0 of an axis.
#[derive(Clone, Copy)]
struct SetLayers<'a> {
    array: Array,
    axis: usize,
    images: &'a [Image],
}

impl Kernel for SetLayers<'_> {
    fn at<C: Cell>(&self, cell: &mut C) {
        for &Image { to, from, scale, offset } in self.images {
            let mut value = cell.number(offset);
            if scale != 0.0 {
                value = value + cell.number(scale) * cell.get(self.array.shifted(self.axis, from));
            }
            cell.set(self.array.shifted(self.axis, to), value);
        }
    }
}
