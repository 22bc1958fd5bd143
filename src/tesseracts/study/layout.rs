//! The part, the duct around it and the grid, as given or else as chosen.

use super::cell_size;
use super::placing::check_placing;
use super::warnings::Warning;
use crate::error::{Error, Result, require};
use crate::geometry::{Body, Bounds, Grid, Point, Shape, Turn, rounded, shown};
use crate::protocol::Value;
use crate::tesseracts::named;
use crate::tesseracts::shapes::Input;

/// Each name's axis and sign.
#[rustfmt::skip]
pub const FLOW_AXES: [(&str, (usize, f64)); 9] = [
    ("x", (0, 1.0)), ("y", (1, 1.0)), ("z", (2, 1.0)), ("+x", (0, 1.0)), ("+y", (1, 1.0)), ("+z", (2, 1.0)),
    ("-x", (0, -1.0)), ("-y", (1, -1.0)), ("-z", (2, -1.0)),
];

/// Everything here is in the duct's axes, with the flow along +y.
pub struct Layout {
    /// From the axes of the inputs.
    pub turn: Turn,
    /// The solid, unless that is an array or absent.
    pub part: Option<Body>,
    pub grid: Grid,
    pub warnings: Vec<Warning>,
}

/// The path of the solid's array, if it is given as one.
pub fn solid_array(inputs: &Value) -> Option<&'static str> {
    ["solid.chi", "solid.signed_distance"].into_iter().find(|path| *inputs.at(path) != Value::Null)
}

/// The grid's shape, without reading the part if that can be helped.
pub fn grid_shape(inputs: &Value) -> Result<[usize; 3]> {
    let (size, cell_size) = (Input::new(inputs, "duct.size"), Input::new(inputs, "duct.cell_size"));
    if let Some(kind) = solid_array(inputs).and_then(|path| inputs.at(path).array_type()) {
        Ok(std::array::from_fn(|axis| kind.shape[axis]))
    } else if let (true, Some(cell_size)) = (size.is_given(), cell_size.positive()?) {
        let duct = Bounds { min: Point::zeros(), max: size.point()? };
        Ok(Grid::filling(duct.turned(turn(inputs)), cell_size).shape)
    } else {
        Ok(Layout::read(inputs)?.grid.shape)
    }
}

fn turn(inputs: &Value) -> Turn {
    let axis = inputs.get::<Option<String>>("solid.stl.flow_axis").map(|name| named(FLOW_AXES, &name));
    axis.map_or(Turn::NONE, |(axis, sign)| Turn::onto_y(axis, sign))
}

impl Layout {
    pub fn read(inputs: &Value) -> Result<Self> {
        let turn = turn(inputs);
        let part = part(inputs)?.map(|part| part.turned(turn));
        let given_size = Input::new(inputs, "duct.cell_size").positive()?;
        let (duct, cell_size) = match (given_duct(inputs, given_size)?, &part) {
            (Some((duct, cell_size)), _) => (duct.turned(turn), cell_size),
            (None, Some(part)) => (duct_around(part, inputs, given_size)?, given_size),
            (None, None) => {
                let message = "give duct.size; with a solid array, duct.cell_size will do in its place";
                return Err(Error::refused("missing", "duct.size", message));
            }
        };
        let mut warnings = Vec::new();
        if let Some(part) = &part {
            warnings.extend(check_placing(part, duct, turn)?);
        }
        let cell_size = cell_size.map_or_else(|| cell_size::choose(duct, part.as_ref(), inputs), Ok)?;
        let grid = Grid::filling(duct, cell_size);
        warnings.extend(cell_size::check_fit(duct, &grid, Input::new(inputs, "duct.size").is_given())?);
        Ok(Self { turn, part, grid, warnings })
    }

    /// A point as the user would give it.
    pub fn shown(&self, point: Point) -> String {
        shown(self.turn.undo(point))
    }

    pub fn described(&self, bounds: Bounds) -> Bounds {
        described(bounds, self.turn)
    }
}

pub(super) fn described(bounds: Bounds, turn: Turn) -> Bounds {
    Bounds::around(&[turn.undo(bounds.min), turn.undo(bounds.max)])
}

fn part(inputs: &Value) -> Result<Option<Body>> {
    let [shapes, stl, chi, distance] = ["solid.shapes", "solid.stl", "solid.chi", "solid.signed_distance"]
        .map(|path| Input::new(inputs, path));
    let forms = [&shapes, &stl, &chi, &distance].into_iter().filter(|form| form.is_given()).count();
    require(forms == 1 || *inputs.at("solid") == Value::Null, "value_error", "solid", || {
        format!("a solid is exactly one of shapes, stl, signed_distance and chi, but {forms} are given")
    })?;
    require(!shapes.is_given() || !shapes.items().is_empty(), "too_short", "solid.shapes", || {
        "give at least one shape, or leave out the solid for an empty duct".into()
    })?;
    if shapes.is_given() {
        Ok(Some(Body::Shape(Shape::Or(shapes.shapes()?))))
    } else {
        stl.is_given().then(|| stl.mesh().map(Body::Mesh)).transpose()
    }
}

/// The duct and its cell size, as far as the inputs or a solid array settle them.
fn given_duct(inputs: &Value, cell_size: Option<f64>) -> Result<Option<(Bounds, Option<f64>)>> {
    let (origin, size) = (Input::new(inputs, "duct.origin"), Input::new(inputs, "duct.size"));
    let array = solid_array(inputs).and_then(|path| Some((path, &inputs.at(path).array_type()?.shape)));
    let cells = array.map(|(_, shape)| Point::from_fn(|axis, _| shape[axis] as f64));
    let size = match cells.zip(cell_size) {
        _ if size.is_given() => size.point()?,
        Some((cells, cell_size)) => cells * cell_size,
        None if origin.is_given() => {
            return Err(size.refused("missing", "duct.origin needs duct.size beside it"));
        }
        None => return Ok(None),
    };
    require(size.min() > 1e-30, "greater_than", "duct.size", || {
        "the duct must have a length along every axis".into()
    })?;
    require(!Input::new(inputs, "duct.clearance").is_given(), "value_error", "duct.clearance", || {
        "clearance shapes a chosen duct; leave it out, or leave out duct.size".into()
    })?;
    let min = if origin.is_given() { origin.point()? } else { Point::zeros() };
    let (duct, cell_size) =
        (Bounds { min, max: min + size }, cell_size.or(cells.map(|cells| size.x / cells.x)));
    if let Some(((path, shape), cell_size)) = array.zip(cell_size) {
        let expected = Grid::filling(duct, cell_size).shape;
        require(*shape == expected, "array_shape_mismatch", path, || {
            format!(
                "the duct holds {expected:?} cubic cells of {}, but {path} is {shape:?}",
                rounded(cell_size)
            )
        })?;
    }
    Ok(Some((duct, cell_size)))
}

/// The part stands on the floor, with room for the flow to turn ahead of it and to recover behind it.
fn duct_around(part: &Body, inputs: &Value, cell_size: Option<f64>) -> Result<Bounds> {
    let (bounds, size) = (part.bounds(), part.bounds().size());
    require(size.min() > 1e-30 && size.max().is_finite(), "missing", "duct.size", || {
        "the solid is endless or flat, so no duct can be chosen for it; give duct.size".into()
    })?;
    let is_plausible = matches!(part, Body::Shape(_)) || (0.003..1.5).contains(&size.max());
    require(is_plausible, "wrong_unit", "solid.stl.unit", || {
        format!(
            "in this unit the part measures {} metres, so the unit is evidently wrong. If it is right, give \
             duct.size.",
            shown(size)
        )
    })?;
    let clearance = Input::new(inputs, "duct.clearance");
    let gap = clearance.known::<Option<f64>>()?.unwrap_or(0.0);
    require(gap >= 0.0, "greater_than_equal", "duct.clearance", || {
        "the clearance cannot be negative".into()
    })?;
    let room = size.x.min(size.z);
    // Whole cells ahead put the part's front on a grid plane.
    let ahead = cell_size.map_or(room / 2.0, |cell_size| (room / 2.0 / cell_size).ceil() * cell_size);
    Ok(Bounds { min: bounds.min - Point::new(gap, ahead, 0.0), max: bounds.max + Point::new(gap, room, gap) })
}
