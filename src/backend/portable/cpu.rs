//! Portable kernels on the CPU: SIMD along a line, rayon across planes.

use fearless_simd::{Simd, dispatch};
use memmap2::MmapMut;
use rayon::prelude::*;

use super::lanes::{Block, LANES};
use super::{Array, GHOSTS, Ghosts, Image, Kernel, Totals, Window};
use crate::backend::cpu::LEVEL;
use crate::error::Result;
use crate::lattice::field::pages;

/// Below this many cells of a plain stencil, handing a task to another thread costs more than doing it.
const LEAST_TASK: usize = 8_000;
/// A grid of fewer cells stays in one core's cache, which gains more than a second core would.
const LEAST_GRID: usize = 30_000;

pub struct Memory(MmapMut);

#[derive(Clone, Copy)]
struct Shared(*mut f32);

// SAFETY: each task writes planes of its own.
unsafe impl Sync for Shared {}

impl Shared {
    fn pointer(&self) -> *mut f32 {
        self.0
    }
}

impl Memory {
    pub fn new(bytes: usize) -> Result<Self> {
        pages(bytes).map(Self)
    }

    pub fn values(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    pub fn run<K: Kernel>(&mut self, window: Window, kernel: K) -> Totals {
        let memory = &Shared(self.values().as_mut_ptr());
        in_slabs(window, K::COST, &|slab| dispatch!(*LEVEL, simd => sweep(simd, *memory, slab, kernel)))
    }

    pub fn fill_ghosts(&mut self, array: Array, Ghosts([along_x, along_y, along_z]): &Ghosts) {
        let (extent, memory) = (array.extent, &Shared(self.values().as_mut_ptr()));
        let [_, pitch, plane] = extent.strides;
        let width = (extent.size[0] + 2 * GHOSTS) as isize;
        // Sets `count` values, `step` apart, in each of some layers that are `stride` apart.
        let set = |images: &[Image], start: isize, stride: isize, count: isize, step: isize| {
            let memory = memory.pointer();
            for &Image { to, from, scale, offset } in images {
                for position in (0..count).map(|i| start + i * step) {
                    // SAFETY: every layer is a cell or a ghost of the array, in the planes that this task was given.
                    unsafe {
                        let value = *memory.offset(position + from as isize * stride);
                        *memory.offset(position + to as isize * stride) =
                            if scale == 0.0 { offset } else { scale * value + offset };
                    }
                }
            }
        };
        if !(along_x.is_empty() && along_y.is_empty()) {
            in_slabs(extent.cells().spanning(2, 0, extent.size[2] + 1), 1, &|slab| {
                for z in slab.low[2]..slab.high[2] {
                    set(along_x, array.position([0, 0, z]), 1, extent.size[1] as isize + 1, pitch);
                    set(along_y, array.position([-GHOSTS, 0, z]), pitch, width, 1);
                }
                Totals::default()
            });
        }
        let end = |images: &[Image]| {
            for y in -GHOSTS..extent.size[1] + GHOSTS {
                set(images, array.position([-GHOSTS, y, 0]), plane, width, 1);
            }
        };
        // Each end is left to the thread that most likely holds its planes, if the two are far enough apart.
        if along_z.is_empty() || extent.cells().count() < LEAST_GRID || extent.size[2] <= 2 * GHOSTS {
            return end(along_z);
        }
        let (low, high): (Vec<Image>, Vec<Image>) = along_z.iter().partition(|image| image.to <= 0);
        rayon::join(|| end(&low), || end(&high));
    }

    pub fn download(&mut self, parts: &[(Array, Window)]) -> Vec<f32> {
        let mut values = Vec::with_capacity(parts.iter().map(|(_, window)| window.count()).sum());
        for &(array, window) in parts {
            for line in window.lines() {
                values.extend(&self.values()[array.position(line) as usize..][..window.size()[0]]);
            }
        }
        values
    }
}

/// Runs `work` on slabs of planes and adds up the totals. The slabs depend on the window alone.
fn in_slabs(window: Window, cost: usize, work: &(dyn Fn(Window) -> Totals + Sync)) -> Totals {
    let [nx, ny, nz] = window.size();
    let slabs = (nx.next_multiple_of(LANES as usize) * ny * nz * cost / LEAST_TASK).clamp(1, nz);
    if slabs == 1 || window.extent.cells().count() < LEAST_GRID {
        return work(window);
    }
    let plane = |slab: usize| window.low[2] + (slab * nz / slabs) as i32;
    let totals =
        (0..slabs).into_par_iter().map(|slab| work(window.spanning(2, plane(slab), plane(slab + 1))));
    totals.collect::<Vec<_>>().into_iter().fold(Totals::default(), Totals::plus)
}

#[inline(always)]
fn sweep<S: Simd, K: Kernel>(simd: S, memory: Shared, window: Window, kernel: K) -> Totals {
    let Window { extent, low, high } = window;
    // Blocks start on a cache line unless that takes one more, and always at an even cell, for `Cell::coarser`.
    let blocks = |start: i32| (high[0] - start + LANES - 1) / LANES;
    let (aligned, even) = (low[0] & -LANES, low[0] & -2);
    let start = if low[0] >= 0 && blocks(aligned) == blocks(even) { aligned } else { even };
    // SAFETY: the window lies within the ghosts, and its planes are this task's own.
    let mut block = unsafe { Block::new(simd, memory.0) };
    for z in low[2]..high[2] {
        for y in low[1]..high[1] {
            let mut x = start;
            while x < high[0] {
                block.move_to([x, y, z], extent.offset([x, y, z]), [low[0], high[0]]);
                kernel.at(&mut block);
                x += LANES;
            }
        }
    }
    block.totals(K::SUMS)
}
