//! The lattice's kernel calls, as dispatches.
//!
//! A field is one buffer, which may be larger than one binding. A call is then split into runs of planes,
//! and each run binds just the window of each field that it touches.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use wgpu::BufferUsages as Usage;

use super::commands::{ALIGNMENT, Commands, Dispatch};
use super::device::Gpu;
use super::shaders::{READ, Shader, WORKGROUP, WRITTEN};
use crate::error::{Error, Result};
use crate::lattice::Layout;

/// Room for a call's description.
const CALL_BYTES: usize = 512;
/// Calls are submitted when they are this many, or cover this many values, so that the device works on those
/// while the host prepares the next.
const CALLS_PER_SUBMISSION: usize = 128;
const VALUES_PER_SUBMISSION: usize = 200_000_000;
/// Planes that a kernel may reach beyond its own.
const REACH: usize = 2;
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
        start / ALIGNMENT * ALIGNMENT..(own.end + REACH).min(self.layout.ny) * self.plane_bytes()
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
    fn bytes(&self, first: usize, first_plane: usize, windows: &Windows) -> Vec<u8> {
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
        let mut bytes = Vec::with_capacity(CALL_BYTES);
        words.for_each(|word| bytes.extend((word as u32).to_le_bytes()));
        for &number in self.numbers {
            if self.shader.double {
                bytes.extend(number.to_le_bytes())
            } else {
                bytes.extend((number as f32).to_le_bytes())
            }
        }
        bytes.resize(CALL_BYTES, 0);
        bytes
    }
}

pub struct Queue {
    pub commands: Commands,
    /// For the bindings that a kernel leaves unused, written and read.
    unused: [wgpu::Buffer; WRITTEN + 1],
    bind_groups: HashMap<Windows, wgpu::BindGroup>,
    /// Covered by the calls that are not yet submitted.
    queued_values: usize,
}

impl Queue {
    pub fn new(gpu: Arc<Gpu>) -> Result<Self> {
        let unused = || gpu.buffer(ALIGNMENT, Usage::STORAGE);
        Ok(Self {
            unused: [unused()?, unused()?, unused()?],
            bind_groups: HashMap::new(),
            queued_values: 0,
            commands: Commands::new(gpu)?,
        })
    }

    pub fn gpu(&self) -> &Gpu {
        &self.commands.gpu
    }

    pub fn call(&mut self, call: Call) -> Result<()> {
        let (pipeline, limits) = (self.gpu().pipeline(call.shader), self.gpu().limits);
        if self.commands.queued() == 0 {
            self.queued_values = 0;
        }
        let most_groups = limits.workgroups_per_dimension as usize;
        let fits = |bytes: usize| bytes as u64 <= limits.binding_bytes;
        let mut first_plane = call.planes.start;
        while first_plane < call.planes.end {
            let mut planes = first_plane..call.planes.end.min(first_plane + most_groups);
            let windows = loop {
                let windows: Windows = std::array::from_fn(|binding| match call.field(binding) {
                    Some(field) if fits(field.bytes()) => (field.buffer.clone(), 0..field.bytes()),
                    Some(field) => (field.buffer.clone(), field.window(call.over.layout, &planes)),
                    None => (self.unused[binding.min(WRITTEN)].clone(), 0..ALIGNMENT),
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
                let across = (call.threads - first).div_ceil(WORKGROUP).min(most_groups);
                let workgroups = [across as u32, planes.len() as u32, 1];
                let dispatch =
                    Dispatch { pipeline: pipeline.clone(), bindings: bindings.clone(), workgroups };
                self.commands.dispatch(dispatch, &call.bytes(first, first_plane, &windows))?;
            }
            first_plane = planes.end;
        }
        self.queued_values += call.over.layout.values(call.over.components);
        if self.commands.queued() >= CALLS_PER_SUBMISSION || self.queued_values >= VALUES_PER_SUBMISSION {
            self.commands.submit()?;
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
        let group = self.commands.bind_group(&self.gpu().bindings, CALL_BYTES, fields);
        self.bind_groups.entry(windows.clone()).or_insert(group).clone()
    }

    /// Writes `values` from the value at `start` on.
    pub fn write<T: Pod>(&mut self, array: &Array, start: usize, values: &[T]) -> Result<()> {
        self.commands.write(&array.buffer, start * size_of::<T>(), bytemuck::cast_slice(values))
    }

    /// Fills `values` from the start of `array`.
    pub fn read<T: Pod>(&mut self, array: &Array, values: &mut [T]) -> Result<()> {
        self.commands.read(&array.buffer, bytemuck::cast_slice_mut(values))
    }
}
