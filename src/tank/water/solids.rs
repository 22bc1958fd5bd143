//! Where the solids lie on the grid. Only the neighbourhoods of bodies that have moved are drawn again, and what
//! is drawn depends on the poses alone.

use nalgebra::Isometry3;

use super::cut::{Cover, Distances, FAR, Link, Open, Pierce, Probe, Sample, Seal};
use super::{Setup, Surface, Water};
use crate::backend::portable::{Array, Cell, Combine, Extent, Index, Machine, Plan, Window};
use crate::geometry::{Bounds, Grid, Point, Solid};

/// In cells: open areas alone leak through a plate thinner than the diagonal of a cell.
const LEAKY: f64 = 1.8;
/// The most images of a solid along one axis, which a period of one cell takes.
const IMAGES: usize = 9;

/// A solid at its pose, or one of its images across periodic sides.
#[derive(Debug, Clone)]
pub struct Placement {
    /// 0 for the static solid, and a body's index plus one.
    pub solid: usize,
    /// What the faces that it owns hold. It differs from image to image.
    mark: f32,
    /// Holds every face and cell that it bears on.
    pub window: Window,
    /// Its origin, in cells from the grid's.
    pub centre: Point,
    /// A step of one cell along each axis, in its own frame.
    pub axes: [[f32; 3]; 3],
}

impl Placement {
    #[inline(always)]
    pub fn owner<C: Cell>(&self, cell: &C) -> C::N {
        cell.number(self.mark)
    }

    /// From its origin to the lowest corner of a cell, which is exact however long the tank is.
    #[inline(always)]
    pub fn arm<C: Cell>(&self, cell: &C, axis: usize) -> C::N {
        let whole = self.centre[axis] as i32;
        cell.index(axis)
            - cell.number(whole as f32)
            - cell.number((self.centre[axis] - f64::from(whole)) as f32)
    }
}

pub struct Solids {
    /// The static one, then the bodies', each with the arrays of its meshes.
    solids: Vec<(Solid, Vec<Array>)>,
    /// Whether a plate may lie between two neighbouring faces.
    pub has_sheets: bool,
    /// What the arrays show: the pose of each solid, and the inertia in the viscous equation.
    drawn: Option<(Vec<Isometry3<f64>>, f32)>,
    pub placements: Vec<Placement>,
}

impl Solids {
    pub fn new(plan: &mut Plan, setup: &Setup) -> Self {
        let all = || [&setup.statics].into_iter().chain(setup.hulls.iter().map(|hull| &hull.solid));
        let with_meshes = |solid: &Solid| {
            (solid.clone(), solid.meshes().map(|(grid, _)| plan.array(Extent::new(grid.shape))).collect())
        };
        let is_cut = setup.options.surface == Surface::CutCell;
        let has_sheets = is_cut && all().any(|solid| solid.may_be_thinner(setup.grid.cell_size));
        Self { solids: all().map(with_meshes).collect(), has_sheets, drawn: None, placements: Vec::new() }
    }

    /// For a machine that has just been made or cleared.
    pub fn load(&mut self, machine: &mut Machine) {
        (self.drawn, self.placements) = (None, Vec::new());
        for (solid, arrays) in &self.solids {
            for ((grid, distances), &array) in solid.meshes().zip(arrays) {
                machine.upload(array, |cell| distances[grid.index(cell.map(|index| index as usize))]);
            }
        }
    }

    /// Has everything drawn again at the next pass.
    pub fn forget(&mut self) {
        self.drawn = None;
    }

    pub fn bodies(&self) -> impl Iterator<Item = (usize, &Placement)> {
        self.placements.iter().filter_map(|placement| Some((placement.solid.checked_sub(1)?, placement)))
    }

    /// In metres, from a point that is `offset` cells from a cell's centre.
    pub fn distance(&self, placement: &Placement, cell: Index, offset: Point) -> f64 {
        let arm = Point::from(cell.map(f64::from)).add_scalar(0.5) + offset - placement.centre;
        let local = (0..3).map(|axis| Point::from(placement.axes[axis].map(f64::from)) * arm[axis]).sum();
        self.solids[placement.solid].0.distance(local)
    }

    /// The cells whose centres lie in a solid, each with that solid and its depth in it.
    pub fn filled(&self, grid: &Grid, within: Window) -> impl Iterator<Item = (usize, usize, f64)> {
        self.placements.iter().flat_map(move |placement| {
            placement.window.overlap(within).indices().filter_map(move |cell| {
                let distance = self.distance(placement, cell, Point::zeros());
                (distance < 0.0)
                    .then(|| (grid.index(cell.map(|index| index as usize)), placement.solid, -distance))
            })
        })
    }
}

impl Water {
    /// Draws the solids at these poses of the bodies, and returns the windows that have changed.
    pub(super) fn rasterise(&mut self, poses: impl Iterator<Item = Isometry3<f64>>) -> Vec<Window> {
        let poses: Vec<_> = [Isometry3::identity()].into_iter().chain(poses).collect();
        let placements = poses.iter().enumerate().flat_map(|(solid, pose)| self.place(solid, pose)).collect();
        let (inertia, old) =
            (self.share().recip() as f32, std::mem::replace(&mut self.solids.placements, placements));
        let changed = match &self.solids.drawn {
            Some((drawn, drawn_inertia)) if *drawn_inertia == inertia => {
                let both = old.iter().chain(&self.solids.placements);
                merged(
                    both.filter(|placement| drawn[placement.solid] != poses[placement.solid])
                        .map(|moved| moved.window),
                )
            }
            _ => vec![self.arrays.cells.grown(1)],
        };
        self.solids.drawn = Some((poses, inertia));
        if !changed.is_empty() {
            self.draw(&changed, inertia);
            self.arrays.multigrid.coarsen(&mut self.machine);
        }
        changed
    }

    fn place(&self, solid: usize, pose: &Isometry3<f64>) -> Vec<Placement> {
        let (grid, near) = (self.setup.grid, self.arrays.cells.grown(1));
        let in_cells = |point: Point| (point - grid.origin) / grid.cell_size;
        let Bounds { min, max } = self.solids.solids[solid].0.bounds_at(pose);
        let (min, max) = (in_cells(min), in_cells(max));
        // A solid much longer than the period is taken to run through it, and has no images.
        let shifts = [0, 1, 2].map(|axis| {
            let period = grid.shape[axis] as f64;
            if !(self.sides.periodic[axis] && (0.0..1.5 * period).contains(&(max[axis] - min[axis]))) {
                return vec![0.0];
            }
            let first = ((-3.0 - max[axis]) / period).ceil();
            let shifts = (0..IMAGES).map(|n| (first + n as f64) * period);
            shifts
                .enumerate()
                .take_while(|&(n, shift)| n == 0 || min[axis] + shift < period + 2.0)
                .map(|image| image.1)
                .collect()
        });
        let (min, max) = (min.add_scalar(-1.0), max.add_scalar(2.0));
        let rotation = pose.rotation.to_rotation_matrix();
        let axes = [0, 1, 2].map(|axis| [0, 1, 2].map(|own| (rotation[(axis, own)] * grid.cell_size) as f32));
        let image = |choice: [usize; 3]| {
            let shift = Point::from_fn(|axis, _| shifts[axis][choice[axis]]);
            let (low, high) =
                ((min + shift).map(|low| low.floor() as i32), (max + shift).map(|high| high.ceil() as i32));
            let window = near.overlap(Window { low: low.into(), high: high.into(), ..near });
            let is_near = (0..3).all(|axis| window.low[axis] < window.high[axis]);
            let mark = choice.into_iter().fold(solid, |mark, choice| mark * IMAGES + choice) as f32;
            is_near.then(|| Placement {
                solid,
                mark,
                window,
                centre: in_cells(pose.translation.vector) + shift,
                axes,
            })
        };
        Grid::block([0; 3], shifts.each_ref().map(|shifts| shifts.len() - 1)).filter_map(image).collect()
    }

    /// Each kernel covers all the windows before the next starts, so it does no harm if they overlap.
    fn draw(&mut self, windows: &[Window], inertia: f32) {
        let viscosity = self.viscosity() as f32;
        let Self { machine, arrays, sides, solids, setup, .. } = self;
        let (cell_size, voxels) = (setup.grid.cell_size, setup.options.surface == Surface::Voxel);
        let distances = Distances(std::array::from_fn(|point| arrays.scratch[point]));
        let between =
            [0, 1, 2].map(|component| [0, 1, 2].map(|axis| arrays.scratch[8 + 3 * component + axis]));
        let owners = arrays.faces.map(|faces| faces.owner);
        let probes = |margin: i32| {
            let solids = &*solids;
            solids.placements.iter().flat_map(move |placement| {
                let (solid, meshes) = &solids.solids[placement.solid];
                let probe = Probe { solid, meshes, placement, cell_size };
                windows.iter().map(move |window| (window.grown(margin).overlap(placement.window), probe))
            })
        };

        for window in windows {
            machine.fill(window.grown(1), &arrays.scratch[..if solids.has_sheets { 17 } else { 8 }], FAR);
            machine.fill(window.grown(1), &owners, 0.0);
        }
        for (window, probe) in probes(1) {
            machine.run(window, Sample { probe, distances, owners });
        }
        for (component, faces) in arrays.faces.into_iter().enumerate() {
            let (covered, between, unknowns) = (faces.covered, between[component], sides.faces[component]);
            let all = arrays.cells.spanning(component, 0, arrays.cells.high[component] + 1);
            for window in windows {
                machine.run(window.overlap(all), Cover { component, distances, covered, voxels });
            }
            for (window, probe) in
                probes(0).filter(|(_, probe)| !voxels && probe.solid.may_be_thinner(LEAKY * cell_size))
            {
                machine.run(window.overlap(unknowns), Seal { probe, component, covered });
            }
            for (window, probe) in
                probes(1).filter(|(_, probe)| !voxels && probe.solid.may_be_thinner(cell_size))
            {
                machine.run(window, Pierce { probe, component, distances, between });
            }
            for window in windows {
                machine.run(
                    window.overlap(unknowns),
                    Combine { to: faces.area, constant: 1.0, terms: [(-1.0, covered)] },
                );
            }
            [covered, faces.area].into_iter().for_each(|array| machine.fill_ghosts(array, &sides.wrapped));
            let link = Link {
                component,
                faces,
                unknowns,
                grips: std::array::from_fn(|side| sides.grip(component, side)),
                distances: (!voxels).then_some(distances),
                between: solids.has_sheets.then_some(between),
                inertia,
                viscosity,
            };
            for window in windows {
                machine.run(window.overlap(unknowns), link);
            }
            [faces.links, faces.height]
                .into_iter()
                .for_each(|array| machine.fill_ghosts(array, &sides.wrapped));
        }
        for window in windows {
            let areas = arrays.faces.map(|faces| faces.area);
            machine.run(window.overlap(arrays.cells), Open { areas, openings: arrays.openings });
        }
    }
}

/// Joins windows wherever that leaves little more to visit.
fn merged(windows: impl Iterator<Item = Window>) -> Vec<Window> {
    let mut merged: Vec<Window> = Vec::new();
    for mut window in windows {
        let gains = |a: Window, b: Window| a.join(b).count() <= a.count() + b.count();
        while let Some(position) = merged.iter().position(|&other| gains(window, other)) {
            window = window.join(merged.swap_remove(position));
        }
        merged.push(window);
    }
    merged
}
