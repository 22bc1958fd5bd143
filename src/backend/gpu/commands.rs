//! Dispatches gathered into few submissions, and copies to and from the host. Both kinds of kernel use this.

use std::sync::{Arc, mpsc};

use rayon::prelude::*;
use wgpu::BufferUsages as Usage;

use super::device::{Gpu, Pipeline};
use crate::error::{Error, Result};

/// Room for the descriptions of one submission's dispatches.
const DESCRIPTION_BYTES: usize = 1 << 20;
/// The most that one dispatch may read of them.
pub const LARGEST_DESCRIPTION: usize = 16 << 10;
/// A multiple of any device's alignment for the offset of a binding.
pub const ALIGNMENT: usize = 256;
/// The most that is copied through one staging buffer, and that one thread copies of it.
const PIECE_BYTES: usize = 32 << 20;
const THREAD_BYTES: usize = 2 << 20;

pub struct Dispatch {
    pub pipeline: Pipeline,
    pub bindings: wgpu::BindGroup,
    pub workgroups: [u32; 3],
}

pub struct Commands {
    pub gpu: Arc<Gpu>,
    descriptions: wgpu::Buffer,
    /// Each with where its description starts.
    queued: Vec<(Dispatch, usize)>,
    queued_descriptions: Vec<u8>,
    /// For reads. It grows to the largest piece so far.
    staging: wgpu::Buffer,
    pub submissions: u64,
}

impl Commands {
    pub fn new(gpu: Arc<Gpu>) -> Result<Self> {
        Ok(Self {
            descriptions: gpu
                .buffer(DESCRIPTION_BYTES + LARGEST_DESCRIPTION, Usage::UNIFORM | Usage::COPY_DST)?,
            queued: Vec::new(),
            queued_descriptions: Vec::new(),
            staging: staging(&gpu, ALIGNMENT)?,
            submissions: 0,
            gpu,
        })
    }

    /// Binds this many bytes of a dispatch's description, and then these windows of other buffers.
    pub fn bind_group<'a>(
        &'a self,
        layout: &wgpu::BindGroupLayout,
        description_bytes: usize,
        windows: impl IntoIterator<Item = (&'a wgpu::Buffer, std::ops::Range<usize>)>,
    ) -> wgpu::BindGroup {
        let windows = [(&self.descriptions, 0..description_bytes)].into_iter().chain(windows);
        let entries = windows.zip(0..).map(|((buffer, window), binding)| {
            let (offset, size) = (window.start as u64, wgpu::BufferSize::new(window.len() as u64));
            let resource = wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset, size });
            wgpu::BindGroupEntry { binding, resource }
        });
        let entries = &entries.collect::<Vec<_>>();
        self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
    }

    pub fn queued(&self) -> usize {
        self.queued.len()
    }

    pub fn dispatch(&mut self, dispatch: Dispatch, description: &[u8]) -> Result<()> {
        if self.queued_descriptions.len() >= DESCRIPTION_BYTES {
            self.submit()?;
        }
        let start = self.queued_descriptions.len();
        self.queued_descriptions.extend_from_slice(description);
        self.queued_descriptions.resize(start + description.len().next_multiple_of(ALIGNMENT), 0);
        self.queued.push((dispatch, start));
        Ok(())
    }

    /// Starts the queued dispatches, without waiting for them.
    pub fn submit(&mut self) -> Result<()> {
        self.submit_with(|_| ())
    }

    /// Submits the queued dispatches, followed by whatever `then` records.
    fn submit_with(&mut self, then: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        if !self.queued.is_empty() {
            self.gpu.queue.write_buffer(&self.descriptions, 0, &self.queued_descriptions);
            self.queued_descriptions.clear();
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for (Dispatch { pipeline, bindings, workgroups: [x, y, z] }, start) in self.queued.drain(..) {
                pass.set_pipeline(pipeline.compiled()?);
                pass.set_bind_group(0, &bindings, &[start as u32]);
                pass.dispatch_workgroups(x, y, z);
            }
        }
        then(&mut encoder);
        let commands = encoder.finish();
        self.gpu.queue.submit([commands]);
        self.submissions += 1;
        Ok(())
    }

    /// Runs everything dispatched so far, and waits for it.
    pub fn finish(&mut self) -> Result<()> {
        self.submit()?;
        self.gpu.wait()
    }

    /// Drops the dispatches that have not been submitted.
    pub fn abandon(&mut self) {
        self.queued.clear();
        self.queued_descriptions.clear();
    }

    pub fn clear(&mut self, buffer: &wgpu::Buffer) -> Result<()> {
        self.submit_with(|encoder| encoder.clear_buffer(buffer, 0, None))
    }

    pub fn write(&mut self, buffer: &wgpu::Buffer, start: usize, bytes: &[u8]) -> Result<()> {
        for (piece, start) in bytes.chunks(PIECE_BYTES).zip((start..).step_by(PIECE_BYTES)) {
            // A write takes effect before the next submission, so earlier dispatches must go first. Waiting for
            // them frees the last large piece's staging memory.
            if piece.len() > THREAD_BYTES {
                self.finish()?;
            } else if !self.queued.is_empty() {
                self.submit()?;
            }
            let size = wgpu::BufferSize::new(piece.len() as u64).expect("a chunk is not empty");
            if let Some(mut view) = self.gpu.queue.write_buffer_with(buffer, start as u64, size) {
                let mut rest = view.slice(..);
                let split = |from: &[u8]| rest.split_off(..from.len()).expect("the view is the piece's size");
                let parts: Vec<_> = piece.chunks(THREAD_BYTES).map(split).collect();
                parts
                    .into_par_iter()
                    .zip(piece.par_chunks(THREAD_BYTES))
                    .for_each(|(mut to, from)| to.copy_from_slice(from));
            }
        }
        self.gpu.check()
    }

    /// Waits for everything dispatched so far, and fills `bytes` from the start of `buffer`.
    pub fn read(&mut self, buffer: &wgpu::Buffer, bytes: &mut [u8]) -> Result<()> {
        let largest = bytes.len().min(PIECE_BYTES);
        if self.staging.size() < largest as u64 {
            self.staging = staging(&self.gpu, largest.next_power_of_two())?;
        }
        let failed =
            |cause: &dyn std::fmt::Display| Error::Device(format!("could not read from the GPU: {cause}"));
        for (piece, start) in bytes.chunks_mut(PIECE_BYTES).zip((0..).step_by(PIECE_BYTES)) {
            let (staging, length, (sender, mapped)) =
                (self.staging.clone(), piece.len() as u64, mpsc::channel());
            self.submit_with(|encoder| encoder.copy_buffer_to_buffer(buffer, start, &staging, 0, length))?;
            staging.map_async(wgpu::MapMode::Read, ..length, move |outcome| _ = sender.send(outcome));
            self.gpu.wait()?;
            mapped.recv().map_err(|cause| failed(&cause))?.map_err(|cause| failed(&cause))?;
            let view = staging.get_mapped_range(..length).map_err(|cause| failed(&cause))?;
            piece
                .par_chunks_mut(THREAD_BYTES)
                .zip(view.par_chunks(THREAD_BYTES))
                .for_each(|(to, from)| to.copy_from_slice(from));
            drop(view);
            staging.unmap();
        }
        Ok(())
    }
}

fn staging(gpu: &Gpu, bytes: usize) -> Result<wgpu::Buffer> {
    gpu.buffer(bytes, Usage::MAP_READ | Usage::COPY_DST)
}
