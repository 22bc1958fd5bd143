//! The signed distance to a mesh, sampled on a grid of its own.

use super::facets::way_to;
use super::{Body, Bounds, Grid, Mesh, Triangle};

/// A thin mesh gets closer samples than it must have, up to this many.
const AMPLE_SAMPLES: usize = 2_000_000;
/// The most that a sample takes while it is worked out: a way to the surface, a flag and two distances.
pub const SAMPLING_BYTES: usize = 49;

#[derive(Debug)]
pub struct Sampled {
    pub grid: Grid,
    /// Of the mesh itself.
    pub bounds: Bounds,
    pub distances: Vec<f32>,
}

impl Mesh {
    /// Where its distance is sampled, for a grid of this cell size that lies within `region`. Samples are at most
    /// half a cell apart, and close enough to find the mesh however thin it is.
    pub fn sample_grid(&self, cell_size: f64, region: Bounds) -> Grid {
        let (Bounds { min, max }, thickness) = (self.bounds().grown(1.5 * cell_size), self.thickness());
        let near = Bounds::around(&[min, max].map(|corner| corner.sup(&region.min).inf(&region.max)));
        let grid = |spacing: f64| Grid::filling(near.grown(spacing), spacing);
        let [mut spacing, widest] = [2.5, 1.25].map(|across| (thickness / across).min(cell_size / 2.0));
        while spacing < widest && grid(spacing).cells() > AMPLE_SAMPLES {
            spacing = widest.min(1.1 * spacing);
        }
        grid(spacing)
    }
}

impl Sampled {
    pub fn new(mesh: &Mesh, cell_size: f64, region: Bounds) -> Self {
        let (grid, bounds) = (mesh.sample_grid(cell_size, region), mesh.bounds());
        let spacing = grid.cell_size;

        // Those distances are within a fifth of a sample. Next to the surface, the triangles give exact ones.
        let mut distances = Body::Mesh(mesh.clone()).signed_distances(&grid);
        let mut exact = vec![f64::INFINITY; grid.cells()];
        for triangle in mesh.triangles() {
            visit_near(&grid, *triangle, &mut |cell| {
                let index = grid.index(cell);
                exact[index] = exact[index].min(way_to(triangle, grid.centre(cell)).norm());
            });
        }
        for (distance, exact) in distances.iter_mut().zip(exact) {
            // Where shells overlap, the nearest triangle may be a seam inside the solid.
            if (distance.abs() - exact).abs() < 0.25 * spacing {
                *distance = exact.copysign(*distance);
            }
        }
        Self { grid, bounds, distances: distances.into_iter().map(|distance| distance as f32).collect() }
    }
}

/// Visits each cell within two of a triangle, at a cost that follows its area and not its box.
fn visit_near(grid: &Grid, triangle: Triangle, visit: &mut impl FnMut([usize; 3])) {
    let edge = |from: usize| (triangle[(from + 1) % 3] - triangle[from]).norm();
    let longest = (0..3).max_by(|&a, &b| edge(a).total_cmp(&edge(b))).unwrap_or(0);
    let near @ Bounds { min, max } = Bounds::around(&triangle).grown(2.0 * grid.cell_size);
    if !near.meets(grid.bounds()) {
        return;
    }
    let mut sizes: [f64; 3] = (max - min).into();
    sizes.sort_by(f64::total_cmp);
    if sizes[0] < 6.0 * grid.cell_size || edge(longest) < 8.0 * grid.cell_size {
        return Grid::block(grid.nearest(min), grid.nearest(max)).for_each(visit);
    }
    let [a, b, c] = [0, 1, 2].map(|corner| triangle[(longest + corner) % 3]);
    visit_near(grid, [a, (a + b) / 2.0, c], visit);
    visit_near(grid, [(a + b) / 2.0, b, c], visit);
}
