//! The water's fields, at the cell centres and in SI units.

use super::Water;
use crate::error::Result;
use crate::geometry::{Grid, Point};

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
    pub divergence: Vec<f32>,
    /// [`FLUID`], [`STATIC`] or the index of a body.
    pub labels: Vec<i32>,
}

impl Fields {
    pub fn speed(&self) -> Vec<f32> {
        self.velocity.iter().map(|[x, y, z]| (x * x + y * y + z * z).sqrt()).collect()
    }

    /// By central differences, and one-sided ones at the sides.
    pub fn vorticity(&self) -> Vec<[f32; 3]> {
        let slope = |cell: [usize; 3], component: usize, axis: usize| {
            let (mut low, mut high) = (cell, cell);
            (low[axis], high[axis]) =
                (cell[axis].saturating_sub(1), (cell[axis] + 1).min(self.grid.shape[axis] - 1));
            let rise = self.velocity[self.grid.index(high)][component]
                - self.velocity[self.grid.index(low)][component];
            rise / ((high[axis] - low[axis]).max(1) as f32 * self.grid.cell_size as f32)
        };
        let curl = |cell| [(1, 2), (2, 0), (0, 1)].map(|(a, b)| slope(cell, b, a) - slope(cell, a, b));
        Grid::block([0; 3], self.grid.shape.map(|length| length - 1)).map(curl).collect()
    }
}

impl Water {
    /// Those of the last pass, whether or not it was committed.
    pub fn fields(&mut self) -> Result<Fields> {
        let (grid, units, cells) = (self.setup.grid, self.setup.units(), self.arrays.cells);
        let (state, twists) = match &self.pending {
            Some(passed) => (self.arrays.other, passed.twists.clone()),
            None => (self.arrays.now, self.last.twists.clone()),
        };
        let inflow = self.arrays.scratch[0];
        self.convergence(state.velocity, [0.0; 3], &twists, inflow);
        let [nx, ny, _] = grid.shape;
        let mut read = |array, unit: f64| -> Result<Vec<f32>> {
            let values = self.machine.download(&[(array, cells)])?;
            let all = Grid::block([0; 3], grid.shape.map(|length| length - 1));
            Ok(all.map(|[x, y, z]| values[x + nx * (y + ny * z)] * unit as f32).collect())
        };

        let mut velocity = vec![[0.0; 3]; grid.cells()];
        for (component, face) in (0..6).map(|side| (side / 2, side as i32 % 2)) {
            let values = read(state.velocity[component].shifted(component, face), units.speed / 2.0)?;
            velocity.iter_mut().zip(values).for_each(|(centre, half)| centre[component] += half);
        }
        let mut pressure = read(state.pressure, self.setup.density * units.speed * units.speed)?;
        pressure
            .iter_mut()
            .zip(read(self.arrays.openings, 1.0)?)
            .for_each(|(value, open)| *value *= open.min(1.0));
        let divergence = read(inflow, -units.time.recip())?;
        let (mut labels, mut depths) = (vec![FLUID; grid.cells()], vec![0.0; grid.cells()]);
        for (cell, solid, depth) in self.solids.filled(&grid) {
            if depth as f32 > depths[cell] {
                (labels[cell], depths[cell]) =
                    (if solid == 0 { STATIC } else { solid as i32 - 1 }, depth as f32);
            }
        }
        Ok(Fields { grid, velocity, pressure, divergence, labels })
    }

    /// Starts again from a velocity field. The first step makes it free of divergence.
    pub fn stir(&mut self, velocity: impl Fn(Point) -> Point) -> Result<()> {
        self.reset()?;
        let (grid, unit) = (self.setup.grid, self.setup.units().speed);
        for (component, array) in self.arrays.now.velocity.into_iter().enumerate() {
            let centre = |face: [i32; 3]| {
                Point::from(face.map(f64::from)).add_scalar(0.5) - Point::ith(component, 0.5)
            };
            self.machine.upload(array, |face| (velocity(grid.at(centre(face)))[component] / unit) as f32);
            self.machine.fill_ghosts(array, &self.sides.velocity[component]);
        }
        Ok(())
    }
}
