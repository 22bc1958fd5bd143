//! The water's fields and slices as arrays.

use crate::error::Result;
use crate::geometry::{Grid, rounded};
use crate::protocol::{ArrayType, Dtype, Value};
use crate::tank::Immersion;
use crate::tank::water::Fields;
use crate::tesseracts::shapes::Input;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quantity {
    Velocity,
    Speed,
    Pressure,
    Vorticity,
    Divergence,
    Labels,
}

use Quantity::*;

/// Each with what it is.
pub const FIELDS: [(&str, (Quantity, &str)); 6] = [
    ("velocity", (Velocity, "At the cells' centres, in m/s.")),
    ("speed", (Speed, "In m/s.")),
    ("pressure", (Pressure, "Less its hydrostatic part, in Pa.")),
    ("vorticity", (Vorticity, "In 1/s.")),
    ("divergence", (Divergence, "In 1/s.")),
    ("labels", (Labels, "-1 in water, -2 in an obstacle, and otherwise the body's index.")),
];
pub const QUANTITIES: [(&str, Quantity); 3] =
    [("speed", Speed), ("pressure", Pressure), ("vorticity", Vorticity)];
pub const AXES: [&str; 3] = ["z", "y", "x"];

impl Quantity {
    /// The axes that come before the grid's.
    pub fn components(self) -> &'static [usize] {
        if matches!(self, Velocity | Vorticity) { &[3] } else { &[] }
    }

    pub fn dtype(self) -> Dtype {
        if self == Labels { Dtype::Int32 } else { Dtype::Float32 }
    }

    /// Of a field with these axes in front.
    pub fn array_type(self, leading: &[usize], grid: &Grid) -> ArrayType {
        ArrayType::new(&[leading, self.components(), &grid.shape].concat(), self.dtype())
    }

    /// One component after another.
    pub fn values(self, fields: &Fields) -> Vec<f64> {
        let scalars = |values: &[f32]| values.iter().map(|&value| value.into()).collect();
        let vectors = |values: &[[f32; 3]]| {
            (0..3).flat_map(|axis| values.iter().map(move |vector| f64::from(vector[axis]))).collect()
        };
        match self {
            Velocity => vectors(&fields.velocity),
            Speed => scalars(&fields.speed()),
            Pressure => scalars(&fields.pressure),
            Vorticity => vectors(&fields.vorticity()),
            Divergence => scalars(&fields.divergence),
            Labels => fields.labels.iter().map(|&label| label.into()).collect(),
        }
    }
}

/// One layer of cells.
#[derive(Debug, Clone, Copy)]
pub struct Plane {
    pub quantity: Quantity,
    pub axis: usize,
    layer: usize,
}

impl Plane {
    pub fn read(inputs: &Value, grid: &Grid) -> Result<Option<Self>> {
        let slice = Input::new(inputs, "slice");
        if !slice.is_given() {
            return Ok(None);
        }
        let axis = slice.at("axis").choice([("x", 0), ("y", 1), ("z", 2)]);
        let (bounds, position) = (grid.bounds(), slice.at("position"));
        let mut point = bounds.centre();
        point[axis] = position.known::<Option<f64>>()?.unwrap_or(point[axis]);
        if !(bounds.min[axis]..=bounds.max[axis]).contains(&point[axis]) {
            let cause = format!("{} is outside the tank, which runs from {bounds}", rounded(point[axis]));
            return Err(position.refused("out_of_range", cause));
        }
        Ok(Some(Self {
            quantity: slice.at("quantity").choice(QUANTITIES),
            axis,
            layer: grid.nearest(point)[axis],
        }))
    }

    /// The two axes that lie in it, in order.
    pub fn axes(&self) -> [usize; 2] {
        [[1, 2], [0, 2], [0, 1]][self.axis]
    }

    /// Its quantity and its labels.
    pub fn cut(&self, immersion: &mut Immersion) -> Result<[Vec<f64>; 2]> {
        let layer = immersion.layer(self.axis, self.layer)?;
        let values = match self.quantity {
            Vorticity => layer.vorticity().into_iter().map(|vector| vector[self.axis].into()).collect(),
            scalar => scalar.values(&layer),
        };
        Ok([values, Labels.values(&layer)])
    }
}
