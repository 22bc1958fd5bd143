//! Where the values of a grid lie in a machine's memory, and boxes of its cells.
//!
//! Lines along x are contiguous and start on a cache line. Two layers of ghosts surround the grid.

use crate::lattice::field::BLOCK;

pub type Index = [i32; 3];

/// Layers of ghosts beyond each side.
pub const GHOSTS: i32 = 2;

/// The size of a grid in cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub size: Index,
    pub(super) strides: [isize; 3],
}

impl Extent {
    pub fn new(size: [usize; 3]) -> Self {
        let [nx, ny, _] = size.map(|length| length + 2 * GHOSTS as usize);
        let pitch = nx.next_multiple_of(BLOCK);
        // The gap keeps the vectors of one thread's plane clear of the next plane.
        let plane = pitch * ny + 3 * BLOCK;
        Self { size: size.map(|length| length as i32), strides: [1, pitch as isize, plane as isize] }
    }

    /// Cell `i` of the result covers cells `2i` and `2i + 1`, where those exist.
    pub fn coarser(self) -> Self {
        Self::new(self.size.map(|length| (length as usize).div_ceil(2)))
    }

    pub fn cells(self) -> Window {
        Window { extent: self, low: [0; 3], high: self.size }
    }

    pub fn with_ghosts(self) -> Window {
        self.cells().grown(GHOSTS)
    }

    #[inline(always)]
    pub(super) fn offset(self, [x, y, z]: Index) -> isize {
        x as isize + y as isize * self.strides[1] + z as isize * self.strides[2]
    }
}

/// The cells from `low` up to, but without, `high`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub extent: Extent,
    pub low: Index,
    pub high: Index,
}

impl Window {
    pub fn size(self) -> [usize; 3] {
        [0, 1, 2].map(|axis| (self.high[axis] - self.low[axis]).max(0) as usize)
    }

    pub fn count(self) -> usize {
        self.size().iter().product()
    }

    pub fn is_empty(self) -> bool {
        self.count() == 0
    }

    /// As far as the ghosts go.
    pub fn grown(self, cells: i32) -> Self {
        let high = [0, 1, 2].map(|axis| (self.high[axis] + cells).min(self.extent.size[axis] + GHOSTS));
        Self { low: self.low.map(|low| (low - cells).max(-GHOSTS)), high, ..self }
    }

    pub fn overlap(self, other: Self) -> Self {
        let low = [0, 1, 2].map(|axis| self.low[axis].max(other.low[axis]));
        Self { low, high: [0, 1, 2].map(|axis| self.high[axis].min(other.high[axis])), ..self }
    }

    pub fn join(self, other: Self) -> Self {
        let low = [0, 1, 2].map(|axis| self.low[axis].min(other.low[axis]));
        Self { low, high: [0, 1, 2].map(|axis| self.high[axis].max(other.high[axis])), ..self }
    }

    /// With other limits along one axis.
    pub fn spanning(mut self, axis: usize, low: i32, high: i32) -> Self {
        (self.low[axis], self.high[axis]) = (low, high);
        self
    }

    pub fn layer(self, axis: usize, index: i32) -> Self {
        self.spanning(axis, index, index + 1)
    }

    /// The first cell of each line along x.
    pub fn lines(self) -> impl Iterator<Item = Index> {
        let Self { low, high, .. } = self;
        (low[2]..high[2]).flat_map(move |z| (low[1]..high[1]).map(move |y| [low[0], y, z]))
    }

    /// Where a cell comes among the [`indices`](Self::indices).
    pub fn position(self, cell: Index) -> usize {
        let ([x, y, z], [nx, ny, _]) =
            ([0, 1, 2].map(|axis| (cell[axis] - self.low[axis]) as usize), self.size());
        x + nx * (y + ny * z)
    }

    /// With x changing fastest.
    pub fn indices(self) -> impl Iterator<Item = Index> {
        self.lines().flat_map(move |[first, y, z]| (first..self.high[0]).map(move |x| [x, y, z]))
    }
}

/// A handle to one f32 for each cell of a grid.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Array {
    pub extent: Extent,
    /// Where cell (0, 0, 0) lies.
    pub(super) origin: isize,
    /// Its place in the plan, which its shifted views share.
    pub(super) number: usize,
}

impl Array {
    /// A view in which each cell shows the value `steps` farther along `axis`.
    #[inline(always)]
    pub fn shifted(self, axis: usize, steps: i32) -> Self {
        Self { origin: self.origin + steps as isize * self.extent.strides[axis], ..self }
    }

    /// The view of the neighbours on a side. Side `2d` faces down axis `d`, and side `2d + 1` up it.
    #[inline(always)]
    pub fn beside(self, side: usize) -> Self {
        self.shifted(side / 2, 2 * (side % 2) as i32 - 1)
    }

    /// For values on the faces across a side's axis, each held by the cell above it: those on that side.
    #[inline(always)]
    pub fn on_side(self, side: usize) -> Self {
        self.shifted(side / 2, side as i32 % 2)
    }

    #[inline(always)]
    pub(super) fn position(self, cell: Index) -> isize {
        self.origin + self.extent.offset(cell)
    }
}

/// Lays arrays out one after another, before any memory is taken.
#[derive(Debug, Default)]
pub struct Plan {
    arrays: usize,
    values: usize,
    /// Room after the last array, for a kernel that reads past its ghosts and ignores what it finds.
    slack: usize,
}

impl Plan {
    pub fn array(&mut self, extent: Extent) -> Array {
        let plane = extent.strides[2] as usize;
        self.slack = self.slack.max(3 * plane);
        let start = self.values.max(3 * plane);
        // An odd number of cache lines apart, so that the same cell of many arrays falls into many cache sets.
        let length = ((plane * (extent.size[2] + 2 * GHOSTS) as usize / BLOCK + 1) | 1) * BLOCK;
        (self.values, self.arrays) = (start + length, self.arrays + 1);
        let origin = (start + BLOCK) as isize + extent.offset([0, GHOSTS, GHOSTS]);
        Array { extent, origin, number: self.arrays - 1 }
    }

    pub fn arrays<const N: usize>(&mut self, extent: Extent) -> [Array; N] {
        std::array::from_fn(|_| self.array(extent))
    }

    pub(super) fn count(&self) -> usize {
        self.arrays
    }

    pub fn bytes(&self) -> usize {
        (self.values + self.slack) * size_of::<f32>()
    }
}

/// One layer across an axis, set to `scale` times another plus `offset`.
#[derive(Debug, Clone, Copy)]
pub struct Image {
    pub to: i32,
    pub from: i32,
    pub scale: f32,
    pub offset: f32,
}

/// How the ghosts of an array follow from its cells: for each axis, the layers in the order to set them.
#[derive(Debug, Clone, Default)]
pub struct Ghosts(pub [Vec<Image>; 3]);

impl Ghosts {
    /// Copies from the opposite side, along the axes that are `periodic`.
    pub fn wrapped(extent: Extent, periodic: [bool; 3], layers: i32) -> Self {
        Self([0, 1, 2].map(|axis| {
            let length = extent.size[axis];
            let ghosts =
                (0..layers).flat_map(|layer| [-1 - layer, length + layer]).filter(|_| periodic[axis]);
            ghosts.map(|to| Image { to, from: to.rem_euclid(length), scale: 1.0, offset: 0.0 }).collect()
        }))
    }
}
