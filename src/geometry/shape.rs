//! The vocabulary of shapes and regions.

use nalgebra::{Matrix3, Rotation3};

use super::{Bounds, Flaw, Grid, Point, Pose, Turn, placed, primitive};

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Box(Bounds),
    Sphere {
        center: Point,
        radius: f64,
    },
    /// The side that the unit normal points to.
    Halfspace {
        point: Point,
        normal: Point,
    },
    Cylinder(Cylinder),
    /// `half_length` is that of its straight part.
    Capsule(Rod),
    /// The axis points from its base to its tip.
    Cone(Rod),
    Ellipsoid {
        center: Point,
        radii: Point,
    },
    /// A shape that is turned and then shifted.
    Placed {
        pose: Pose,
        shape: Box<Shape>,
    },
    And(Vec<Shape>),
    Or(Vec<Shape>),
    Not(Box<Shape>),
}

/// A rod, or a tube if `inner` is positive.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cylinder {
    pub center: Point,
    /// Of unit length.
    pub axis: Point,
    pub radius: f64,
    pub inner: f64,
    /// May be infinite.
    pub half_length: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rod {
    pub center: Point,
    /// Of unit length.
    pub axis: Point,
    pub radius: f64,
    pub half_length: f64,
}

impl Rod {
    fn new(center: Point, axis: Point, radius: f64, half_length: f64) -> Result<Self, Flaw> {
        require(radius > 0.0, "the radius must be positive")?;
        require(half_length > 0.0 && half_length.is_finite(), "half_length must be positive and finite")?;
        Ok(Self { center, axis: unit(axis, "axis")?, radius, half_length })
    }

    fn ends(self) -> [Point; 2] {
        [-1.0, 1.0].map(|sign| self.center + self.axis * (sign * self.half_length))
    }

    fn turned(self, turn: Turn) -> Self {
        Self { center: turn.apply(self.center), axis: turn.apply(self.axis), ..self }
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), Flaw> {
    holds.then_some(()).ok_or_else(|| Flaw(otherwise.into()))
}

fn unit(direction: Point, name: &str) -> Result<Point, Flaw> {
    require(direction.amax() > 0.0, &format!("the {name} is zero; give it a direction"))?;
    Ok((direction / direction.amax()).normalize())
}

impl Shape {
    pub fn cuboid(min: Point, max: Point) -> Result<Self, Flaw> {
        require(min <= max, "min_corner must not exceed max_corner on any axis")?;
        Ok(Self::Box(Bounds { min, max }))
    }

    pub fn sphere(center: Point, radius: f64) -> Result<Self, Flaw> {
        require(radius > 0.0, "the radius must be positive")?;
        Ok(Self::Sphere { center, radius })
    }

    pub fn halfspace(point: Point, normal: Point) -> Result<Self, Flaw> {
        Ok(Self::Halfspace { point, normal: unit(normal, "normal")? })
    }

    /// The axis may have any length.
    pub fn cylinder(given: Cylinder) -> Result<Self, Flaw> {
        require(0.0 <= given.inner && given.inner < given.radius, "it needs 0 <= inner < radius")?;
        require(given.half_length > 0.0, "half_length must be positive")?;
        Ok(Self::Cylinder(Cylinder { axis: unit(given.axis, "axis")?, ..given }))
    }

    pub fn capsule(center: Point, axis: Point, radius: f64, half_length: f64) -> Result<Self, Flaw> {
        Rod::new(center, axis, radius, half_length).map(Self::Capsule)
    }

    pub fn cone(center: Point, axis: Point, radius: f64, half_length: f64) -> Result<Self, Flaw> {
        Rod::new(center, axis, radius, half_length).map(Self::Cone)
    }

    pub fn ellipsoid(center: Point, radii: Point) -> Result<Self, Flaw> {
        require(radii.min() > 0.0, "the radii must be positive")?;
        Ok(Self::Ellipsoid { center, radii })
    }

    pub fn placed(self, pose: Pose) -> Self {
        Self::Placed { pose, shape: Box::new(self) }
    }

    /// Negative inside. Exact for one primitive, though for an ellipsoid only near its surface;
    /// for a combination, never farther than the truth.
    pub fn distance(&self, at: Point) -> f64 {
        match self {
            Self::Placed { pose, shape } => shape.distance(primitive::within(pose, at.into()).into()),
            Self::And(parts) => parts.iter().map(|part| part.distance(at)).fold(f64::NEG_INFINITY, f64::max),
            Self::Or(parts) => parts.iter().map(|part| part.distance(at)).fold(f64::INFINITY, f64::min),
            Self::Not(part) => -part.distance(at),
            single => primitive::distance(single, at.into()),
        }
    }

    /// A primitive holds the points within `margin` of it, so `not` leaves them out.
    pub fn contains(&self, at: Point, margin: f64) -> bool {
        match self {
            Self::And(parts) => parts.iter().all(|part| part.contains(at, margin)),
            Self::Or(parts) => parts.iter().any(|part| part.contains(at, margin)),
            Self::Not(part) => !part.contains(at, margin),
            Self::Placed { pose, shape } => shape.contains(primitive::within(pose, at.into()).into(), margin),
            primitive => primitive.distance(at) <= margin,
        }
    }

    /// The indices of the cells whose centres it holds, in rising order.
    pub fn cells(&self, grid: &Grid) -> Vec<usize> {
        // A centre that lies on the surface counts, whichever way it was rounded.
        let margin = 1e-9 * grid.cell_size;
        let bounds = self.bounds();
        let (low, high) = (grid.nearest(bounds.min), grid.nearest(bounds.max));
        let mut cells = Vec::new();
        for i in low[0]..=high[0] {
            let x = grid.centre([i, 0, 0]).x;
            let near = self.within(Bounds::slab(0, x, x).grown(margin));
            let plane = Grid::block([i, low[1], low[2]], [i, high[1], high[2]]);
            let held = plane.filter(|&cell| near.contains(grid.centre(cell), margin));
            cells.extend(held.map(|cell| grid.index(cell)));
        }
        cells
    }

    /// A box that holds it, though not always the smallest.
    pub fn bounds(&self) -> Bounds {
        match self {
            Self::Box(bounds) => *bounds,
            Self::Sphere { center, radius } => Bounds::around([center]).grown(*radius),
            Self::Halfspace { point, normal } => match normal.iamax() {
                axis if normal.iter().filter(|&&part| part != 0.0).count() > 1 => {
                    Bounds::slab(axis, f64::NEG_INFINITY, f64::INFINITY)
                }
                axis if normal[axis] > 0.0 => Bounds::slab(axis, point[axis], f64::INFINITY),
                axis => Bounds::slab(axis, f64::NEG_INFINITY, point[axis]),
            },
            Self::Cylinder(Cylinder { center, axis, radius, half_length, .. }) => {
                let along = |cosine: f64| if cosine == 0.0 { 0.0 } else { half_length * cosine.abs() };
                let reach =
                    axis.map(|cosine| along(cosine) + radius * (1.0 - cosine * cosine).max(0.0).sqrt());
                Bounds { min: center - reach, max: center + reach }
            }
            Self::Capsule(rod) => Bounds::around(&rod.ends()).grown(rod.radius),
            Self::Cone(rod) => {
                let [base, tip] = rod.ends();
                let reach = rod.axis.map(|cosine| rod.radius * (1.0 - cosine * cosine).max(0.0).sqrt());
                Bounds::around(&[base - reach, base + reach, tip])
            }
            Self::Ellipsoid { center, radii } => Bounds { min: center - radii, max: center + radii },
            Self::Placed { pose, shape } => shape.bounds_at(pose),
            Self::And(parts) => parts.iter().map(Self::bounds).fold(Bounds::EVERYWHERE, Bounds::overlap),
            Self::Or(parts) => parts.iter().map(Self::bounds).fold(Bounds::NOWHERE, Bounds::join),
            Self::Not(_) => Bounds::EVERYWHERE,
        }
    }

    /// The same when it is turned and shifted.
    pub(super) fn bounds_at(&self, pose: &Pose) -> Bounds {
        let moved = |point: Point| placed(pose, point);
        let each = |part: &Self| part.bounds_at(pose);
        match self {
            Self::Sphere { center, radius } => Bounds::around([&moved(*center)]).grown(*radius),
            Self::Capsule(rod) => Bounds::around(&rod.ends().map(moved)).grown(rod.radius),
            Self::Placed { pose: inner, shape } => shape.bounds_at(&(pose * inner)),
            Self::And(parts) => parts.iter().map(each).fold(Bounds::EVERYWHERE, Bounds::overlap),
            Self::Or(parts) => parts.iter().map(each).fold(Bounds::NOWHERE, Bounds::join),
            _ => self.bounds().placed(pose),
        }
    }

    /// A box that holds all that it does not.
    pub(super) fn hollow(&self) -> Bounds {
        match self {
            Self::Placed { pose, shape } => shape.hollow().placed(pose),
            Self::And(parts) => parts.iter().map(Self::hollow).fold(Bounds::NOWHERE, Bounds::join),
            Self::Or(parts) => parts.iter().map(Self::hollow).fold(Bounds::EVERYWHERE, Bounds::overlap),
            Self::Not(part) => part.bounds(),
            _ => Bounds::EVERYWHERE,
        }
    }

    /// Of a primitive: across its thinnest way.
    pub(super) fn thickness(&self) -> f64 {
        match *self {
            Self::Cylinder(Cylinder { radius, inner, half_length, .. }) => {
                if inner > 0.0 { radius - inner } else { 2.0 * radius }.min(2.0 * half_length)
            }
            Self::Capsule(rod) => 2.0 * rod.radius,
            Self::Cone(rod) => rod.radius.min(rod.half_length),
            // A flat one thins out towards its rim.
            Self::Ellipsoid { radii, .. } => radii.min(),
            _ => self.bounds().size().min(),
        }
    }

    pub fn turned(&self, turn: Turn) -> Self {
        let each = |parts: &[Self]| parts.iter().map(|part| part.turned(turn)).collect();
        match self {
            Self::Box(bounds) => Self::Box(bounds.turned(turn)),
            &Self::Sphere { center, radius } => Self::Sphere { center: turn.apply(center), radius },
            &Self::Halfspace { point, normal } => {
                Self::Halfspace { point: turn.apply(point), normal: turn.apply(normal) }
            }
            &Self::Cylinder(rod) => {
                Self::Cylinder(Cylinder { center: turn.apply(rod.center), axis: turn.apply(rod.axis), ..rod })
            }
            Self::Capsule(rod) => Self::Capsule(rod.turned(turn)),
            Self::Cone(rod) => Self::Cone(rod.turned(turn)),
            &Self::Ellipsoid { center, radii } => {
                Self::Ellipsoid { center: turn.apply(center), radii: turn.apply(radii).abs() }
            }
            Self::Placed { pose, shape } => {
                let axes = Matrix3::from_columns(&[0, 1, 2].map(|axis| turn.apply(Point::ith(axis, 1.0))));
                let turn =
                    Pose::from_parts(Default::default(), Rotation3::from_matrix_unchecked(axes).into());
                Self::Placed { pose: turn * pose, shape: shape.clone() }
            }
            Self::And(parts) => Self::And(each(parts)),
            Self::Or(parts) => Self::Or(each(parts)),
            Self::Not(part) => Self::Not(Box::new(part.turned(turn))),
        }
    }

    /// A shape that is the same inside `bounds`, without the primitives that lie outside.
    pub(super) fn within(&self, bounds: Bounds) -> Self {
        let nothing = Self::Or(Vec::new());
        match self {
            Self::And(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| part.within(bounds)).collect();
                if parts.contains(&nothing) { nothing } else { Self::And(parts) }
            }
            Self::Or(parts) => Self::Or(
                parts.iter().map(|part| part.within(bounds)).filter(|part| *part != nothing).collect(),
            ),
            Self::Not(part) => Self::Not(Box::new(part.within(bounds))),
            primitive if primitive.bounds().meets(bounds) => primitive.clone(),
            _ => nothing,
        }
    }

    /// Calls `visit` with each primitive and its centre; for a half-space, a point on its plane.
    pub(super) fn primitives(&self, visit: &mut dyn FnMut(&Self, Point)) {
        match self {
            Self::Box(bounds) => visit(self, bounds.centre()),
            &(Self::Sphere { center, .. }
            | Self::Ellipsoid { center, .. }
            | Self::Cylinder(Cylinder { center, .. })
            | Self::Capsule(Rod { center, .. })
            | Self::Cone(Rod { center, .. })) => visit(self, center),
            Self::Placed { pose, shape } => {
                let mut visit_placed = |part: &Self, centre: Point| {
                    visit(&part.clone().placed(*pose), placed(pose, centre));
                };
                shape.primitives(&mut visit_placed);
            }
            &Self::Halfspace { point, .. } => visit(self, point),
            Self::And(parts) | Self::Or(parts) => parts.iter().for_each(|part| part.primitives(visit)),
            Self::Not(part) => part.primitives(visit),
        }
    }
}
