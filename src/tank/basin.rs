//! The water and all that stands or moves in it, before anything is sampled.

use super::relaxation::Iteration;
use super::water::{Hull, Setup};
use crate::error::{Result, require};
use crate::geometry::{Body, Bounds, Moments, Part, Point, SAMPLING_BYTES, Shape, Solid, rounded};

/// Of one mesh: eight for each cell of a tank of eight million.
const MOST_SAMPLES: usize = 1 << 26;
/// In cells: how far beyond the tank the water may ask for an obstacle's distance.
const MARGIN: f64 = 4.0;

/// Planes act on contacts only.
pub(super) fn wetted(parts: &[Part]) -> Vec<Part> {
    parts.iter().filter(|part| !matches!(part.body, Body::Shape(Shape::Halfspace { .. }))).cloned().collect()
}

/// None unless the parts have a volume and an end.
pub(super) fn moments(parts: &[Part]) -> Option<Moments> {
    let bodies = parts.iter().map(|part| (!part.inverted).then_some(&part.body));
    Moments::of(&bodies.collect::<Option<Vec<_>>>()?)
}

/// What the water knows of a body, in the body's own frame.
#[derive(Debug, Clone)]
pub struct Outline {
    pub name: String,
    parts: Vec<Part>,
    pub moments: Option<Moments>,
    /// Of mass.
    pub centre: Point,
    /// See [`Hull::is_filled`].
    pub(super) is_filled: bool,
}

impl Outline {
    /// By default its centre is the centroid of its parts.
    pub fn new(name: String, parts: &[Part], centre: Option<Point>) -> Self {
        let parts = wetted(parts);
        let moments = moments(&parts);
        let centre = centre.unwrap_or(moments.unwrap_or_default().centroid);
        Self { name, parts, moments, centre, is_filled: false }
    }

    /// How far its parts lie from its centre, where they have an end; for a container, how far they might.
    pub fn reach(&self, tank: Bounds) -> f64 {
        let bounds = bounds(&self.parts);
        let extent = (bounds.max - self.centre).sup(&(self.centre - bounds.min));
        let reach = extent.map(|length| if length.is_finite() { length } else { 0.0 }).norm();
        if reach > 0.0 { reach } else { tank.size().min() / 2.0 }
    }

    fn hull(&self, cell_size: f64) -> Hull {
        let centred = |part: &Part| match &part.body {
            _ if self.centre == Point::zeros() => part.clone(),
            Body::Shape(shape) => {
                Part { body: Body::Shape(shape.clone().placed((-self.centre).into())), ..*part }
            }
            Body::Mesh(mesh) => {
                Part { body: Body::Mesh(mesh.mapped(|corner| corner - self.centre)), ..*part }
            }
        };
        let Moments { volume, centroid, .. } = self.moments.unwrap_or_default();
        let solid = Solid::new(self.parts.iter().map(centred).collect(), cell_size);
        Hull { solid, volume, centroid: centroid - self.centre, is_filled: self.is_filled }
    }
}

fn bounds(parts: &[Part]) -> Bounds {
    parts.iter().map(|part| part.body.bounds()).fold(Bounds::NOWHERE, Bounds::join)
}

#[derive(Clone)]
pub struct Basin {
    /// Without its solids, which take time and memory to sample.
    pub setup: Setup,
    pub(super) obstacles: Vec<Part>,
    pub outlines: Vec<Outline>,
    pub(super) iteration: Iteration,
}

impl Basin {
    pub fn new(setup: Setup, obstacles: &[Part], outlines: Vec<Outline>, iteration: Iteration) -> Self {
        Self { setup, obstacles: wetted(obstacles), outlines, iteration }
    }

    /// Refuses a body that can fall between the points at which the water looks for it.
    pub fn check(&self) -> Result<()> {
        let grid = &self.setup.grid;
        self.outlines.iter().filter(|outline| outline.moments.is_some()).try_for_each(|outline| {
            let (name, reach) = (&outline.name, outline.reach(grid.bounds()));
            require(reach >= grid.cell_size, "unresolved_body", "bodies", || {
                format!(
                    "body {name:?} is less than two cells from corner to corner, so its drag and added mass would \
                     be wrong; make tank.cell_size well under {} m, or hide its shapes from the water",
                    rounded(reach)
                )
            })
        })
    }

    /// The memory that the water takes at most, with its meshes. Refuses one that needs too many samples.
    pub fn bytes(&self) -> Result<usize> {
        let (cell_size, mut counts) = (self.setup.grid.cell_size, Vec::new());
        let obstacles = ("obstacles", "an obstacle".into(), &self.obstacles, self.surroundings());
        let bodies = self.outlines.iter().map(|Outline { name, parts, .. }| {
            ("bodies", format!("body {name:?}"), parts, Bounds::EVERYWHERE)
        });
        for (field, owner, parts, region) in bodies.chain([obstacles]) {
            for part in parts {
                let Body::Mesh(mesh) = &part.body else { continue };
                let samples = mesh.sample_grid(cell_size, region);
                require(samples.cells() <= MOST_SAMPLES, "mesh_too_large", field, || {
                    format!(
                        "the mesh of {owner}, which is {} m thick on average, needs samples {} m apart from {}, and \
                         that is more than {MOST_SAMPLES}; check its unit, thicken it, split it or use shapes",
                        rounded(mesh.thickness()),
                        rounded(samples.cell_size),
                        samples.bounds()
                    )
                })?;
                counts.push(samples.cells());
            }
        }
        // The host and the water's machine each keep every sample. One mesh is sampled at a time.
        let kept = 2 * size_of::<f32>() * counts.iter().sum::<usize>();
        Ok(self.setup.bytes() + kept + SAMPLING_BYTES * counts.into_iter().max().unwrap_or(0))
    }

    /// Where obstacles bear on the water. Short ones come round a periodic side from any distance.
    fn surroundings(&self) -> Bounds {
        let (tank, size) = (self.setup.grid.bounds(), bounds(&self.obstacles).size());
        let mut region = tank.grown(MARGIN * self.setup.grid.cell_size);
        for axis in (0..3).filter(|&axis| self.setup.periodic()[axis] && size[axis] < 2.0 * tank.size()[axis])
        {
            (region.min[axis], region.max[axis]) = (f64::NEG_INFINITY, f64::INFINITY);
        }
        region
    }

    /// The setup with its solids.
    pub(super) fn sampled(&self) -> Setup {
        let cell_size = self.setup.grid.cell_size;
        let statics = Solid::within(self.obstacles.clone(), cell_size, self.surroundings());
        let hulls = self.outlines.iter().map(|outline| outline.hull(cell_size)).collect();
        Setup { statics, hulls, ..self.setup.clone() }
    }
}
