//! The water's fields, at the cell centres and in SI units.

use rayon::prelude::*;

use super::Water;
use super::arrays::State;
use crate::backend::portable::{Array, Cell, Combine, Kernel, Number, Window};
use crate::error::Result;
use crate::geometry::{Grid, Point};
use crate::rigid::Spatial;

/// Cells: less than this is not worth handing to another thread.
const LEAST_TASK: usize = 20_000;

/// The labels of cells whose centres lie in no body.
pub const FLUID: i32 = -1;
pub const STATIC: i32 = -2;

/// Each is in the order of [`Grid::index`].
#[derive(Debug, Clone, PartialEq)]
pub struct Fields {
    pub grid: Grid,
    /// Within a body, that of the body.
    pub velocity: Vec<[f32; 3]>,
    /// Less its hydrostatic part, and zero in dry cells.
    pub pressure: Vec<f32>,
    /// Empty for a layer.
    pub divergence: Vec<f32>,
    /// [`FLUID`], [`STATIC`] or the index of a body.
    pub labels: Vec<i32>,
}

impl Fields {
    pub fn speed(&self) -> Vec<f32> {
        self.velocity.iter().map(|[x, y, z]| (x * x + y * y + z * z).sqrt()).collect()
    }

    /// By central differences, and one-sided ones at the sides. Of a layer's, only the part across it is whole.
    pub fn vorticity(&self) -> Vec<[f32; 3]> {
        let (shape, scale) = (self.grid.shape, self.grid.cell_size.recip() as f32);
        let strides = [shape[1] * shape[2], shape[2], 1];
        collected(shape, |cell| {
            let index = self.grid.index(cell);
            let [x, y, z] = [0, 1, 2].map(|axis| {
                let (back, ahead) = (usize::from(cell[axis] > 0), usize::from(cell[axis] + 1 < shape[axis]));
                let (low, high) = (
                    self.velocity[index - back * strides[axis]],
                    self.velocity[index + ahead * strides[axis]],
                );
                let scale = if back + ahead == 2 { scale / 2.0 } else { scale };
                [0, 1, 2].map(|component| (high[component] - low[component]) * scale)
            });
            [y[2] - z[1], z[0] - x[2], x[1] - y[0]]
        })
    }
}

/// A value for each cell, in the order of [`Grid::index`].
fn collected<T: Clone + Default + Send>(
    [nx, ny, nz]: [usize; 3],
    value: impl Fn([usize; 3]) -> T + Sync,
) -> Vec<T> {
    let mut values = vec![T::default(); nx * ny * nz];
    values.par_chunks_mut(ny * nz).enumerate().with_min_len(LEAST_TASK / (ny * nz)).for_each(|(x, plane)| {
        for (y, line) in plane.chunks_mut(nz).enumerate() {
            line.iter_mut().enumerate().for_each(|(z, to)| *to = value([x, y, z]));
        }
    });
    values
}

/// Among a window's downloaded values, of a cell that is counted from the window's corner.
fn position(window: Window, cell: [usize; 3]) -> usize {
    window.position([0, 1, 2].map(|axis| window.low[axis] + cell[axis] as i32))
}

impl Water {
    /// Those of the last pass, whether or not it was committed.
    pub fn fields(&mut self) -> Result<Fields> {
        let (cells, inflow, (state, twists)) = (self.arrays.cells, self.arrays.scratch[0], self.latest());
        self.convergence(state.velocity, [0.0; 3], &twists, inflow);
        let (values, time) = (self.machine.download(&[(inflow, cells)])?, self.setup.units().time as f32);
        let divergence = collected(cells.size(), |cell| values[position(cells, cell)] / -time);
        Ok(Fields { divergence, ..self.fields_within(cells)? })
    }

    /// The same for one layer of cells across an axis.
    pub fn layer(&mut self, axis: usize, index: usize) -> Result<Fields> {
        self.fields_within(self.arrays.cells.layer(axis, index as i32))
    }

    /// The last pass's state, and the solids' twists in it.
    fn latest(&self) -> (State, Vec<Spatial>) {
        match &self.pending {
            Some(passed) => (self.arrays.other, passed.twists.clone()),
            None => (self.arrays.now, self.last.twists.clone()),
        }
    }

    fn fields_within(&mut self, window: Window) -> Result<Fields> {
        let (whole, units, (state, _)) = (self.setup.grid, self.setup.units(), self.latest());
        let [_, x, y, z, pressure, ..] = self.arrays.scratch;
        let half = (units.speed / 2.0) as f32;
        for (axis, (to, faces)) in [x, y, z].into_iter().zip(state.velocity).enumerate() {
            let terms = [(half, faces), (half, faces.shifted(axis, 1))];
            self.machine.run(window, Combine { to, constant: 0.0, terms });
        }
        let unit = (self.setup.density * units.speed * units.speed) as f32;
        self.machine
            .run(window, Wet { openings: self.arrays.openings, unit, from: state.pressure, to: pressure });

        let (shape, count) = (window.size(), window.count());
        let grid = Grid { origin: whole.at(window.low.map(f64::from).into()), shape, ..whole };
        let values = self.machine.download(&[x, y, z].map(|array| (array, window)))?;
        let velocity =
            collected(shape, |cell| [0, 1, 2].map(|axis| values[axis * count + position(window, cell)]));
        let values = self.machine.download(&[(pressure, window)])?;
        let pressure = collected(shape, |cell| values[position(window, cell)]);
        let (mut labels, mut depths) = (vec![FLUID; count], vec![0.0; count]);
        for (cell, solid, depth) in self.solids.filled(&whole, window) {
            let cell = whole.cell(cell);
            let cell = grid.index([0, 1, 2].map(|axis| cell[axis] - window.low[axis] as usize));
            if depth as f32 > depths[cell] {
                (labels[cell], depths[cell]) =
                    (if solid == 0 { STATIC } else { solid as i32 - 1 }, depth as f32);
            }
        }
        Ok(Fields { grid, velocity, pressure, divergence: Vec::new(), labels })
    }

    /// Starts again from a velocity field. The first step makes it free of divergence.
    pub fn stir(&mut self, velocity: impl Fn(Point) -> Point) -> Result<()> {
        self.reset()?;
        let (grid, unit) = (self.setup.grid, self.setup.units().speed);
        for (component, array) in self.arrays.now.velocity.into_iter().enumerate() {
            let centre = |face: [i32; 3]| {
                Point::from(face.map(f64::from)).add_scalar(0.5) - Point::ith(component, 0.5)
            };
            let (cells, speed) =
                (self.arrays.cells, |face| velocity(grid.at(centre(face)))[component] / unit);
            let speeds: Vec<_> = cells.indices().map(speed).collect();
            self.machine.upload(array, |face| speeds[cells.position(face)] as f32);
            self.machine.fill_ghosts(array, &self.sides.velocity[component]);
        }
        Ok(())
    }
}

/// `to = unit from` in the wet cells, and zero in the others.
#[derive(Clone, Copy)]
struct Wet {
    openings: Array,
    unit: f32,
    from: Array,
    to: Array,
}

impl Kernel for Wet {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let value = cell.number(self.unit) * cell.get(self.from);
        cell.set(self.to, value.only(cell.get(self.openings).above(0.0)));
    }
}
