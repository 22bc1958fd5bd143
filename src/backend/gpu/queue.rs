//! Kernel calls, gathered into few submissions, and copies to and from the host.
//!
//! A field is one buffer, which may be larger than one binding. A call is then split into runs of planes,
//! and each run binds just the window of each field that it touches.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use wgpu::BufferUsages as Usage;

use super::device::Gpu;
use super::shaders::{READ, Shader, WORKGROUP, WRITTEN};
use crate::error::{Error, Result};
use crate::lattice::Layout;

/// Bytes from one call's description to the next: room for it, and a multiple of any offset alignment.
const CALL_BYTES: usize = 512;
const CALLS_PER_SUBMISSION: usize = 512;
const WINDOW_ALIGNMENT: usize = 256;
/// Planes that a kernel may reach beyond its own.
const REACH: usize = 2;
/// The most that is copied through one staging buffer.
const PIECE_BYTES: usize = 64 << 20;
/// The drivers rotate their vectors, so the combinations are many but each soon recurs or never does.
const MOST_BIND_GROUPS: usize = 4096;

/// A field on the device.
#[derive(Clone)]
pub struct Array {
    buffer: wgpu::Buffer,
    pub layout: Layout,
    pub components: usize,
    element: usize,
}

impl Array {
    pub fn new<T>(gpu: &Gpu, layout: Layout, components: usize) -> Result<Self> {
        let buffer = gpu.buffer(
            layout.values(components) * size_of::<T>(),
            Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST,
        )?;
        Ok(Self { buffer, layout, components, element: size_of::<T>() })
    }

    pub fn bytes(&self) -> usize {
        self.buffer.size() as usize
    }

    fn plane_bytes(&self) -> usize {
        self.bytes() / self.layout.ny
    }

    /// The bytes that a kernel touches while it works on `planes` of `grid`.
    fn window(&self, grid: Layout, planes: &Range<usize>) -> Range<usize> {
        let own = match self.layout.ny {
            ny if ny == grid.ny => planes.clone(),
            ny if ny == grid.coarser().ny => planes.start / 2..planes.end.div_ceil(2),
            ny if ny > grid.ny => 2 * planes.start..2 * planes.end,
            ny => 0..ny,
        };
        let start = own.start.saturating_sub(REACH) * self.plane_bytes();
        start / WINDOW_ALIGNMENT * WINDOW_ALIGNMENT
            ..(own.end + REACH).min(self.layout.ny) * self.plane_bytes()
    }
}

/// One kernel over some planes.
pub struct Call<'a> {
    pub shader: Shader,
    /// The field whose grid the threads cover.
    pub over: &'a Array,
    pub planes: Range<usize>,
    /// For each plane.
    pub threads: usize,
    pub written: &'a [&'a Array],
    pub read: &'a [&'a Array],
    pub numbers: &'a [f64],
    pub choice: usize,
}

type Windows = [(wgpu::Buffer, Range<usize>); WRITTEN + READ];

impl<'a> Call<'a> {
    /// A thread for each cell of the first field written.
    pub fn each_cell(shader: Shader, written: &'a [&'a Array], read: &'a [&'a Array]) -> Self {
        let over = written[0];
        Self {
            shader,
            over,
            planes: 0..over.layout.ny,
            threads: over.layout.span(),
            written,
            read,
            numbers: &[],
            choice: 0,
        }
    }

    fn field(&self, binding: usize) -> Option<&Array> {
        if binding < WRITTEN { self.written.get(binding) } else { self.read.get(binding - WRITTEN) }.copied()
    }

    /// As `Call` in `shaders/call.wgsl`.
    fn bytes(&self, first: usize, first_plane: usize, windows: &Windows) -> [u8; CALL_BYTES] {
        let grid = |&Array { layout, components, .. }: &Array| {
            [
                layout.nx,
                layout.ny,
                layout.nz,
                layout.pitch(),
                layout.margin(),
                layout.span(),
                layout.stride(),
                components,
            ]
        };
        let fields = windows.iter().enumerate().flat_map(|(binding, (_, window))| {
            self.field(binding).map_or([0; 4], |field| {
                [field.components, field.layout.stride(), window.start / field.element, 0]
            })
        });
        let words = grid(self.over).into_iter().chain(grid(self.read.first().unwrap_or(&self.over)));
        let words = words.chain([first, first_plane, self.threads, self.choice]).chain(fields).chain([0; 4]);
        // An index past 2^32 wraps here as it does in the shader, and their difference is still right.
        let mut bytes: Vec<u8> = words.flat_map(|word| (word as u32).to_le_bytes()).collect();
        for &number in self.numbers {
            if self.shader.double {
                bytes.extend(number.to_le_bytes())
            } else {
                bytes.extend((number as f32).to_le_bytes())
            }
        }
        bytes.resize(CALL_BYTES, 0);
        bytes.try_into().expect("just resized")
    }
}

struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    workgroups: [u32; 2],
}

pub struct Queue {
    pub gpu: Arc<Gpu>,
    descriptions: wgpu::Buffer,
    /// For the bindings that a kernel leaves unused, written and read.
    unused: [wgpu::Buffer; WRITTEN + 1],
    bind_groups: HashMap<Windows, wgpu::BindGroup>,
    pending: Vec<Dispatch>,
    pending_descriptions: Vec<u8>,
}

impl Queue {
    pub fn new(gpu: Arc<Gpu>) -> Result<Self> {
        let unused = || gpu.buffer(WINDOW_ALIGNMENT, Usage::STORAGE);
        Ok(Self {
            descriptions: gpu.buffer(CALLS_PER_SUBMISSION * CALL_BYTES, Usage::UNIFORM | Usage::COPY_DST)?,
            unused: [unused()?, unused()?, unused()?],
            bind_groups: HashMap::new(),
            pending: Vec::new(),
            pending_descriptions: Vec::new(),
            gpu,
        })
    }

    pub fn call(&mut self, call: Call) -> Result<()> {
        let (pipeline, limits) = (self.gpu.pipeline(call.shader)?, self.gpu.limits);
        let most_groups = limits.workgroups_per_dimension as usize;
        let fits = |bytes: usize| bytes as u64 <= limits.binding_bytes;
        let mut first_plane = call.planes.start;
        while first_plane < call.planes.end {
            let mut planes = first_plane..call.planes.end.min(first_plane + most_groups);
            let windows = loop {
                let windows: Windows = std::array::from_fn(|binding| match call.field(binding) {
                    Some(field) if fits(field.bytes()) => (field.buffer.clone(), 0..field.bytes()),
                    Some(field) => (field.buffer.clone(), field.window(call.over.layout, &planes)),
                    None => (self.unused[binding.min(WRITTEN)].clone(), 0..WINDOW_ALIGNMENT),
                });
                match (windows.iter().all(|(_, window)| fits(window.len())), planes.len()) {
                    (true, _) => break windows,
                    (false, 1) => {
                        return Err(Error::Device(
                            "a few planes of this grid exceed the GPU's largest binding".into(),
                        ));
                    }
                    (false, count) => planes.end = planes.start + count.div_ceil(2),
                }
            };
            let bindings = self.bind_group(&windows);
            for first in (0..call.threads).step_by(most_groups.saturating_mul(WORKGROUP)) {
                let workgroups =
                    [(call.threads - first).div_ceil(WORKGROUP).min(most_groups) as u32, planes.len() as u32];
                self.pending.push(Dispatch {
                    pipeline: pipeline.clone(),
                    bindings: bindings.clone(),
                    workgroups,
                });
                self.pending_descriptions.extend(call.bytes(first, first_plane, &windows));
                if self.pending.len() == CALLS_PER_SUBMISSION {
                    self.submit(|_| ());
                }
            }
            first_plane = planes.end;
        }
        Ok(())
    }

    fn bind_group(&mut self, windows: &Windows) -> wgpu::BindGroup {
        if let Some(group) = self.bind_groups.get(windows) {
            return group.clone();
        }
        if self.bind_groups.len() == MOST_BIND_GROUPS {
            self.bind_groups.clear();
        }
        let fields = windows.iter().map(|(buffer, window)| (buffer, window.clone()));
        let entries = [(&self.descriptions, 0..CALL_BYTES)].into_iter().chain(fields).zip(0..).map(
            |((buffer, window), binding)| {
                let window = wgpu::BufferBinding {
                    buffer,
                    offset: window.start as u64,
                    size: wgpu::BufferSize::new(window.len() as u64),
                };
                wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(window) }
            },
        );
        let descriptor = wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.gpu.bindings,
            entries: &entries.collect::<Vec<_>>(),
        };
        self.bind_groups
            .entry(windows.clone())
            .or_insert(self.gpu.device.create_bind_group(&descriptor))
            .clone()
    }

    /// Submits the pending calls, followed by whatever `then` records.
    fn submit(&mut self, then: impl FnOnce(&mut wgpu::CommandEncoder)) {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        if !self.pending.is_empty() {
            self.gpu.queue.write_buffer(&self.descriptions, 0, &self.pending_descriptions);
            self.pending_descriptions.clear();
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for (number, Dispatch { pipeline, bindings, workgroups: [x, y] }) in
                self.pending.drain(..).enumerate()
            {
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(0, &bindings, &[(number * CALL_BYTES) as u32]);
                pass.dispatch_workgroups(x, y, 1);
            }
        }
        then(&mut encoder);
        self.gpu.queue.submit([encoder.finish()]);
    }

    /// Runs everything called so far, and waits for it.
    pub fn finish(&mut self) -> Result<()> {
        self.submit(|_| ());
        self.gpu.wait()
    }

    /// Drops the calls that have not been submitted.
    pub fn abandon(&mut self) {
        self.pending.clear();
        self.pending_descriptions.clear();
    }

    pub fn clear(&mut self, array: &Array) {
        self.submit(|encoder| encoder.clear_buffer(&array.buffer, 0, None));
    }

    /// Writes `values` from the value at `start` on.
    pub fn write<T: Pod>(&mut self, array: &Array, start: usize, values: &[T]) -> Result<()> {
        for (number, piece) in bytemuck::cast_slice::<T, u8>(values).chunks(PIECE_BYTES).enumerate() {
            // A write takes effect before the next submission, so earlier calls must go first. Waiting for
            // them frees the last piece's staging memory.
            self.finish()?;
            self.gpu.queue.write_buffer(
                &array.buffer,
                (start * size_of::<T>() + number * PIECE_BYTES) as u64,
                piece,
            );
        }
        self.gpu.check()
    }

    /// Fills `values` from the start of `array`.
    pub fn read<T: Pod>(&mut self, array: &Array, values: &mut [T]) -> Result<()> {
        let bytes = bytemuck::cast_slice_mut::<T, u8>(values);
        let staging = self.gpu.buffer(bytes.len().min(PIECE_BYTES), Usage::MAP_READ | Usage::COPY_DST)?;
        for (number, piece) in bytes.chunks_mut(PIECE_BYTES).enumerate() {
            let length = piece.len() as u64;
            self.submit(|encoder| {
                encoder.copy_buffer_to_buffer(
                    &array.buffer,
                    (number * PIECE_BYTES) as u64,
                    &staging,
                    0,
                    length,
                )
            });
            self.gpu.read(&staging, piece)?;
        }
        Ok(())
    }
}
