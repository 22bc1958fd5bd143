//! Arrays over the cells of a duct, laid out for stencils.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::error::{Error, Result};

/// Rows start on multiples of this many values: the widest SIMD vector, and a cache line of f32.
pub const BLOCK: usize = 16;

/// A task smaller than this many values costs more to hand to another thread than to do.
const LEAST_TASK: usize = 12_000;

/// Where each cell of an `nx x ny x nz` grid lies in memory.
///
/// A field is `ny` planes across the flow, and a plane holds one *row* for each component. Within a row,
/// cell `(x, z)` is at `x * pitch + z`: each line along z is followed by one ghost value, and a margin of
/// ghosts lies before and after. Every neighbour is thus a fixed offset away, and a kernel sweeps a plane
/// as one flat loop. The side walls are not cells; the first and last planes are the inlet and outlet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    pub nx: usize,
    pub ny: usize,
    pub nz: usize,
}

impl Layout {
    #[inline(always)]
    pub fn cells(self) -> usize {
        self.nx * self.ny * self.nz
    }

    #[inline(always)]
    pub fn pitch(self) -> usize {
        self.nz + 1
    }

    /// Ghost values before a row's first cell: enough for any neighbour offset.
    #[inline(always)]
    pub fn margin(self) -> usize {
        (self.pitch() + 1).next_multiple_of(BLOCK)
    }

    /// The values that a flat loop visits: all cells and the ghosts among them.
    #[inline(always)]
    pub fn span(self) -> usize {
        (self.nx * self.pitch()).next_multiple_of(BLOCK)
    }

    /// From one row to the next. An odd number of blocks spreads the rows over all cache sets.
    #[inline(always)]
    pub fn stride(self) -> usize {
        (((self.span() + 2 * self.margin()) / BLOCK) | 1) * BLOCK
    }

    /// Position of cell `(x, z)` within a row.
    #[inline(always)]
    pub fn index(self, x: usize, z: usize) -> usize {
        self.margin() + x * self.pitch() + z
    }

    /// Positions of a row's [`span`](Self::span).
    #[inline(always)]
    pub fn swept(self) -> Range<usize> {
        self.margin()..self.margin() + self.span()
    }

    /// Positions of the cells of line `x` within a row.
    #[inline(always)]
    pub fn line(self, x: usize) -> Range<usize> {
        self.index(x, 0)..self.index(x, self.nz)
    }

    /// `(x, z, position)` of each cell of a plane.
    #[inline(always)]
    pub fn plane_cells(self) -> impl Iterator<Item = (usize, usize, usize)> {
        (0..self.nx).flat_map(move |x| (0..self.nz).map(move |z| (x, z, self.index(x, z))))
    }

    /// The planes between the inlet and the outlet.
    #[inline(always)]
    pub fn interior(self) -> Range<usize> {
        1..self.ny - 1
    }

    /// The grid of cells twice as wide. Its cell (X, Y, Z) covers cells 2X and 2X + 1, planes 2Y - 1 and 2Y,
    /// and cells 2Z and 2Z + 1 of this one, where those exist.
    pub fn coarser(self) -> Self {
        Self { nx: self.nx.div_ceil(2), ny: self.interior().len().div_ceil(2) + 2, nz: self.nz.div_ceil(2) }
    }

    /// Interior cells along the longest axis.
    pub fn longest(self) -> usize {
        self.nx.max(self.nz).max(self.interior().len())
    }

    /// The cell one step from `cell`, if it exists.
    #[inline(always)]
    pub fn step(self, [x, y, z]: [usize; 3], [dx, dy, dz]: [isize; 3]) -> Option<[usize; 3]> {
        let cell @ [x, y, z] =
            [x.wrapping_add_signed(dx), y.wrapping_add_signed(dy), z.wrapping_add_signed(dz)];
        (x < self.nx && y < self.ny && z < self.nz).then_some(cell)
    }

    /// The sum of `term` over all cells, in an order that does not depend on the threads.
    pub fn sum<const N: usize>(self, term: impl Fn([usize; 3]) -> [f64; N] + Sync) -> [f64; N] {
        let add = |sum: [f64; N], term: [f64; N]| std::array::from_fn(|i| sum[i] + term[i]);
        let of_plane = |y| self.plane_cells().map(|(x, z, _)| term([x, y, z])).fold([0.0; N], add);
        let planes = (0..self.ny).into_par_iter().with_min_len(LEAST_TASK.div_ceil(8 * self.stride()));
        planes.map(of_plane).collect::<Vec<_>>().into_iter().fold([0.0; N], add)
    }

    /// Values in a field of this many components.
    pub fn values(self, components: usize) -> usize {
        self.ny * components * self.stride()
    }

    /// Zeroes the ghosts that a flat loop over `row` has written.
    #[inline(always)]
    pub fn clear_ghosts<T: Default + Copy>(self, row: &mut [T]) {
        for x in 0..self.nx {
            row[self.index(x, self.nz)] = T::default();
        }
        row[self.index(self.nx, 0)..self.swept().end].fill(T::default());
    }
}

/// Zeroed memory, straight from the system.
pub fn pages(bytes: usize) -> Result<MmapMut> {
    let pages = MmapMut::map_anon(bytes)
        .map_err(|cause| Error::Device(format!("could not allocate {bytes} bytes: {cause}")))?;
    // Only a hint, and harmless where refused: a sweep touches too many small pages for the TLB.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Ok(pages)
}

/// Values in a [`Layout`], in pages of their own: aligned, zero at first, and returned to the system
/// when dropped.
pub struct Field<T> {
    layout: Layout,
    components: usize,
    pages: MmapMut,
    element: PhantomData<T>,
}

impl<T: Pod + Send + Sync> Field<T> {
    pub fn zeros(layout: Layout, components: usize) -> Result<Self> {
        let pages = pages(layout.values(components) * size_of::<T>())?;
        Ok(Self { layout, components, pages, element: PhantomData })
    }

    /// A field whose cell `[x, y, z]` holds `cell([x, y, z])`.
    pub fn from_fn<const N: usize>(
        layout: Layout,
        cell: impl Fn([usize; 3]) -> [T; N] + Sync,
    ) -> Result<Self> {
        let mut field = Self::zeros(layout, N)?;
        // A function of each cell costs far more than the copy that `planes_mut` sizes its tasks for.
        let planes = field.values_mut().par_chunks_exact_mut(N * layout.stride()).enumerate();
        let planes = planes.with_min_len(LEAST_TASK.div_ceil(8 * layout.stride()));
        planes.for_each(|(y, plane)| fill_plane(layout, plane, |x, z| cell([x, y, z])));
        Ok(field)
    }

    /// A copy with `convert` applied to every value.
    pub fn map<U: Pod + Send + Sync>(&self, convert: impl Fn(T) -> U + Sync) -> Result<Field<U>> {
        let mut copy = Field::zeros(self.layout, self.components)?;
        copy.planes_mut().for_each(|(y, plane)| {
            plane.iter_mut().zip(self.plane(y)).for_each(|(to, &from)| *to = convert(from));
        });
        Ok(copy)
    }

    #[inline(always)]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    #[inline(always)]
    pub fn components(&self) -> usize {
        self.components
    }

    pub fn bytes(&self) -> usize {
        self.pages.len()
    }

    #[inline(always)]
    pub fn values(&self) -> &[T] {
        bytemuck::cast_slice(&self.pages)
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.pages)
    }

    #[inline(always)]
    pub fn plane(&self, y: usize) -> &[T] {
        let length = self.components * self.layout.stride();
        &self.values()[y * length..][..length]
    }

    #[inline(always)]
    pub fn row(&self, y: usize, component: usize) -> &[T] {
        let stride = self.layout.stride();
        &self.plane(y)[component * stride..][..stride]
    }

    /// The first `N` components of a cell.
    #[inline]
    pub fn at<const N: usize>(&self, [x, y, z]: [usize; 3]) -> [T; N] {
        let (plane, index, stride) = (self.plane(y), self.layout.index(x, z), self.layout.stride());
        std::array::from_fn(|component| plane[component * stride + index])
    }

    /// Where one component of a cell lies in [`values`](Self::values).
    #[inline(always)]
    pub fn position(&self, [x, y, z]: [usize; 3], component: usize) -> usize {
        (y * self.components + component) * self.layout.stride() + self.layout.index(x, z)
    }

    /// From a cell's first component to `component` of the cell one `step` away.
    #[inline(always)]
    pub fn offset(&self, [x, y, z]: [isize; 3], component: usize) -> isize {
        let rows = y * self.components as isize + component as isize;
        rows * self.layout.stride() as isize + x * self.layout.pitch() as isize + z
    }

    #[inline(always)]
    pub fn get(&self, cell: [usize; 3], component: usize) -> T {
        self.values()[self.position(cell, component)]
    }

    #[inline]
    pub fn get_mut(&mut self, cell: [usize; 3], component: usize) -> &mut T {
        let position = self.position(cell, component);
        &mut self.values_mut()[position]
    }

    /// Each plane with its y, in parallel where the field is large enough to gain from that.
    pub fn planes_mut(&mut self) -> impl IndexedParallelIterator<Item = (usize, &mut [T])> {
        let length = self.components * self.layout.stride();
        self.values_mut().par_chunks_exact_mut(length).enumerate().with_min_len(LEAST_TASK.div_ceil(length))
    }

    /// Each plane's y, split as in [`planes_mut`](Self::planes_mut).
    pub fn plane_indices(&self) -> impl IndexedParallelIterator<Item = usize> + use<T> {
        let length = self.components * self.layout.stride();
        (0..self.layout.ny).into_par_iter().with_min_len(LEAST_TASK.div_ceil(length))
    }
}

impl Field<f64> {
    pub fn rounded(&self) -> Result<Field<f32>> {
        self.map(|value| value as f32)
    }

    /// The largest absolute value.
    pub fn largest(&self) -> f64 {
        let of_plane = |y| self.plane(y).iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        self.plane_indices().map(of_plane).reduce(|| 0.0, f64::max)
    }
}

/// Where a cell lies in a user's array of this shape, which is in C order.
#[inline]
pub fn c_index([_, ny, nz]: [usize; 3], [x, y, z]: [usize; 3]) -> usize {
    (x * ny + y) * nz + z
}

/// The inverse of [`c_index`].
#[inline]
pub fn c_cell([_, ny, nz]: [usize; 3], index: usize) -> [usize; 3] {
    [index / (ny * nz), index / nz % ny, index % nz]
}

/// One step along axis `d`.
#[inline(always)]
pub const fn along(d: usize, step: isize) -> [isize; 3] {
    let mut offset = [0; 3];
    offset[d] = step;
    offset
}

/// Sets each cell `(x, z)` of a plane to `cell(x, z)`.
#[inline]
pub fn fill_plane<T, const N: usize>(
    layout: Layout,
    plane: &mut [T],
    mut cell: impl FnMut(usize, usize) -> [T; N],
) {
    let stride = layout.stride();
    layout.plane_cells().for_each(|(x, z, index)| {
        for (component, value) in cell(x, z).into_iter().enumerate() {
            plane[component * stride + index] = value;
        }
    });
}
