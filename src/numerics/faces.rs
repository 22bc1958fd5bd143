//! How hard it is to push fluid through each cell face, on the duct's grid and on coarser ones.

use crate::error::Result;
use crate::lattice::field::along;
use crate::lattice::{Field, Layout, Model};

/// The pull of a face's neighbours, were they at rest, in viscosities.
const FRICTION: f64 = 4.0;

/// The faces of one grid. A face takes the place of the cell below it, and its component is its axis.
pub struct Faces {
    pub viscosity: f64,
    /// `1 / (drag + FRICTION * viscosity)`: the flow through a face for a unit push, were its neighbours
    /// at rest. Zero on a wall.
    flow: Field<f64>,
    /// From the last cell's centre to the outlet's, in cells.
    outlet_gap: f64,
}

impl Faces {
    pub fn finest(model: &Model) -> Result<Self> {
        let (layout, viscosity) = (model.layout(), model.viscosity);
        let flow = Field::from_fn(layout, |cell| {
            std::array::from_fn::<_, 3, _>(|d| {
                let mut above = cell;
                above[d] += 1;
                let is_open =
                    layout.interior().contains(&cell[1]) && above[0] < layout.nx && above[2] < layout.nz;
                let drag = |cell| model.drag.at::<1>(cell)[0].max(0.0);
                if is_open { 1.0 / (0.5 * (drag(cell) + drag(above)) + FRICTION * viscosity) } else { 0.0 }
            })
        })?;
        Ok(Self { viscosity, flow, outlet_gap: 1.0 })
    }

    pub fn layout(&self) -> Layout {
        self.flow.layout()
    }

    /// For each face, the mean flow of the four that lie with it across a coarse cell.
    fn sheets(&self) -> Result<Field<f64>> {
        let (layout, values) = (self.layout(), self.flow.values());
        Field::from_fn(layout, |[x, y, z]| {
            if !layout.interior().contains(&y) {
                return [0.0; 3];
            }
            // The step to the coarse cell's other half, which beyond a side is a ghost. The outlet may cut a
            // coarse cell short, which narrows nothing.
            let other = |is_first: bool| if is_first { 1 } else { -1 };
            let up = if y % 2 == 1 && y == layout.ny - 2 { 0 } else { other(y % 2 == 1) };
            let [x_step, y_step, z_step] = [[other(x % 2 == 0), 0, 0], [0, up, 0], [0, 0, other(z % 2 == 0)]]
                .map(|step| self.flow.offset(step, 0));
            let mean = |d: usize, a: isize, b: isize| {
                let flow = |step| values[self.flow.position([x, y, z], d).wrapping_add_signed(step)];
                0.25 * (flow(0) + flow(a) + flow(b) + flow(a + b))
            };
            [mean(0, y_step, z_step), mean(1, z_step, x_step), mean(2, x_step, y_step)]
        })
    }

    /// The grid of cells twice as wide, in whose units drag doubles and viscosity halves, and this one's
    /// [`share`](Self::share) in it.
    ///
    /// The four faces under a coarse one conduct in parallel, so a face that is part solid, or that hangs
    /// over a wall, keeps the friction which the coarse grid cannot see. Faces in series are left out: to
    /// close a path that is open would make the coarse pressure far too large.
    pub fn coarser(&self) -> Result<(Self, Field<f64>)> {
        let (fine, sheets) = (self.layout(), self.sheets()?);
        let planes = fine.interior().len();
        let layout = fine.coarser();
        let viscosity = self.viscosity / 2.0;
        let flow = Field::from_fn(layout, |[x, y, z]| {
            std::array::from_fn::<_, 3, _>(|d| {
                let upper_face = Some(y)
                    .filter(|y| layout.interior().contains(y))
                    .and_then(|y| fine.step([2 * x, 2 * y - 1, 2 * z], along(d, 1)));
                let sheet = upper_face.map_or(0.0, |[x, y, z]| sheets.get([x, y.min(fine.ny - 2), z], d));
                let drag = 2.0 * (1.0 / sheet - FRICTION * self.viscosity);
                1.0 / (drag + FRICTION * viscosity)
            })
        })?;
        let outlet_gap =
            (self.outlet_gap + if planes.is_multiple_of(2) { 0.5 } else { -0.5_f64 }).max(0.25) / 2.0;
        Ok((Self { viscosity, flow, outlet_gap }, self.share(&sheets)?))
    }

    /// The part of a coarse velocity that each face takes: about 1 in fluid, and next to nothing in solid.
    fn share(&self, sheets: &Field<f64>) -> Result<Field<f64>> {
        Field::from_fn(self.layout(), |cell| {
            std::array::from_fn::<_, 3, _>(|d| {
                let (own, at) = (self.flow.get(cell, d), sheets.position(cell, 0));
                let sheet = |step| sheets.values()[at.wrapping_add_signed(sheets.offset(along(d, step), d))];
                let is_coarse_face = (cell[d] % 2 == 0) == (d == 1);
                match own {
                    0.0 => 0.0,
                    _ if is_coarse_face => own / sheet(0),
                    _ => own / sheet(0).max(sheet(1)).max(sheet(-1)),
                }
            })
        })
    }

    /// `1 / (drag + wall friction + diffusion)`, from which the kernels build the diagonal.
    pub fn conductance(&self, diffusion: f64) -> Result<Field<f64>> {
        let layout = self.layout();
        Field::from_fn(layout, |[x, y, z]| {
            std::array::from_fn::<_, 3, _>(|d| {
                // A wall lies half a cell away, so it pulls twice as hard as a neighbour at rest.
                let walls = |axis: usize, at: usize, count: usize| {
                    if axis == d { 0 } else { usize::from(at == 0) + usize::from(at == count - 1) }
                };
                let friction = (walls(0, x, layout.nx) + walls(2, z, layout.nz)) as f64 * self.viscosity;
                let drag = 1.0 / self.flow.get([x, y, z], d) - FRICTION * self.viscosity;
                let length = if d == 1 && y == layout.ny - 2 { self.outlet_gap } else { 1.0 };
                1.0 / (length * (drag + friction) + diffusion)
            })
        })
    }
}
