//! Shapes and STL files as inputs, for any Tesseract that takes geometry.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use nalgebra::{Quaternion, UnitQuaternion};

use crate::error::{Error, Result, require};
use crate::geometry::{Body, Cylinder, Flaw, Mesh, Part, Point, Pose, Shape, placed, stl};
use crate::protocol::{ArrayType, Dtype, Field, FromValue, Kind, Value};

/// Each unit's name and its length in metres.
const UNITS: [(&str, f64); 5] = [("mm", 1e-3), ("cm", 1e-2), ("m", 1.0), ("um", 1e-6), ("in", 0.0254)];
const UNIT_NAMES: [&str; 5] = super::names(UNITS);

pub fn vector() -> Kind {
    Kind::Numbers(vec![Some(3)])
}

pub fn shape() -> Kind {
    Kind::Tagged { name: "Shape", tag: "kind", variants }
}

/// A shape, or a mesh, which cannot be combined with others.
pub fn part() -> Kind {
    let variants = || {
        let inverted =
            Field::new("inverted", Kind::Boolean, "Makes it a container: solid outside, open inside.");
        let mesh = [stl_fields(), pose(), vec![inverted.default(Value::Boolean(false))]].concat();
        [variants(), vec![("mesh", mesh)]].concat()
    };
    Kind::Tagged { name: "Part", tag: "kind", variants }
}

pub fn numbers(values: &[f64]) -> Value {
    Value::Array(ArrayType::new(&[values.len()], Dtype::Float64).with(values.to_vec()))
}

pub fn pose() -> Vec<Field> {
    vec![
        Field::new("position", vector(), "Where its origin is.").default(numbers(&[0.0; 3])),
        Field::new("orientation", Kind::Numbers(vec![Some(4)]), "A quaternion: w, x, y, z.")
            .default(numbers(&[1.0, 0.0, 0.0, 0.0])),
    ]
}

/// From w, x, y and z, of any length but zero.
pub fn rotation([w, x, y, z]: [f64; 4]) -> Option<UnitQuaternion<f64>> {
    UnitQuaternion::try_new(Quaternion::new(w, x, y, z), 1e-100)
}

#[rustfmt::skip]
fn variants() -> Vec<(&'static str, Vec<Field>)> {
    let point = |name, about| Field::new(name, vector(), about);
    let number = |name, about| Field::new(name, Kind::Number, about);
    let operands = |about| vec![Field::new("operands", Kind::List(Box::new(shape())), about)];
    let refused = |name, kind| Field::new(name, kind, "Refused: use a halfspace or a box.").optional();
    let rod = |half_length| vec![
        point("center", "The middle of its axis."),
        point("axis", "Its direction."),
        number("radius", "Above zero."),
        number("half_length", half_length),
    ];
    vec![
        ("box", vec![point("min_corner", "The lowest x, y and z."), point("max_corner", "The highest.")]),
        ("sphere", vec![point("center", "Its middle."), number("radius", "Above zero.")]),
        ("halfspace", vec![point("point", "Any point on its plane."), point("normal", "Points into it.")]),
        ("cylinder", vec![
            point("center", "The middle of its axis."),
            point("axis", "Its direction."),
            number("radius", "Above zero."),
            number("inner", "The radius of its bore.").default(0.0),
            number("half_length", "From the middle to either end; endless if left out.").optional(),
        ]),
        ("capsule", rod("From the middle to the centre of either cap.")),
        ("cone", rod("From the middle to its base, and along the axis to its tip.")),
        ("ellipsoid", vec![point("center", "Its middle."), point("radii", "Along x, y and z.")]),
        ("placed", [vec![Field::new("operand", shape(), "This, turned about the origin and then moved.")], pose()].concat()),
        ("and", operands("It is what lies in all of these.")),
        ("or", operands("It is what lies in any of these.")),
        ("not", vec![Field::new("operand", shape(), "It is what lies outside this.")]),
        // cadjoint's selections have these two as well. They are known so that the refusal can help.
        ("side", vec![refused("side", Kind::Text), refused("tol", Kind::Number)]),
        ("predicate", vec![refused("name", Kind::Text)]),
    ]
}

#[rustfmt::skip]
pub fn stl_fields() -> Vec<Field> {
    vec![
        Field::new("base64", Kind::Text, "The bytes of a binary or ASCII STL file, in base64.").optional(),
        Field::new("text", Kind::Text, "An ASCII STL file as it stands, in place of base64.").optional(),
        Field::new("unit", Kind::Choice(&UNIT_NAMES), "The file's unit of length. The part is scaled to metres."),
    ]
}

/// A part of the inputs, with the path that names it in messages.
#[derive(Clone)]
pub struct Input<'a> {
    pub value: &'a Value,
    /// The input at fault, as far as it is known in advance.
    field: &'static str,
    path: String,
}

impl<'a> Input<'a> {
    pub fn new(inputs: &'a Value, field: &'static str) -> Self {
        Self { value: inputs.at(field), field, path: field.into() }
    }

    pub fn at(&self, name: &str) -> Self {
        Self { value: self.value.at(name), field: self.field, path: format!("{}.{name}", self.path) }
    }

    pub fn is_given(&self) -> bool {
        *self.value != Value::Null
    }

    pub fn items(&self) -> Vec<Self> {
        let Value::List(items) = self.value else { return Vec::new() };
        let item =
            |(index, value)| Self { value, field: self.field, path: format!("{}[{index}]", self.path) };
        items.iter().enumerate().map(item).collect()
    }

    pub fn refused(&self, kind: &'static str, message: impl std::fmt::Display) -> Error {
        let place = if self.path == self.field { String::new() } else { format!("{}: ", self.path) };
        Error::refused(kind, self.field, format!("{place}{message}"))
    }

    /// Numbers that geometry rests on. They must be finite, and known even to `abstract_eval`.
    pub fn known<T: FromValue>(&self) -> Result<T> {
        match self.value {
            Value::Abstract(_) => Err(self.refused(
                "traced_geometry",
                "the shape of `fields` depends on this, so it cannot be traced; pass plain numbers, or give \
                 duct.size and duct.cell_size as plain numbers",
            )),
            Value::Array(array) if !array.values.iter().all(|number| number.abs() < 1e30) => {
                Err(self.refused("finite_number", "it must be finite, and less than 1e30 in size"))
            }
            value => Ok(value.get("")),
        }
    }

    pub fn point(&self) -> Result<Point> {
        self.known::<[f64; 3]>().map(Point::from)
    }

    pub fn shapes(&self) -> Result<Vec<Shape>> {
        self.items().iter().map(Self::shape).collect()
    }

    pub fn shape(&self) -> Result<Shape> {
        let point = |name| self.at(name).point();
        let shape = match self.value.get::<String>("kind").as_str() {
            "box" => Shape::cuboid(point("min_corner")?, point("max_corner")?),
            "sphere" => Shape::sphere(point("center")?, self.at("radius").known()?),
            "halfspace" => Shape::halfspace(point("point")?, point("normal")?),
            "cylinder" => Shape::cylinder(Cylinder {
                center: point("center")?,
                axis: point("axis")?,
                radius: self.at("radius").known()?,
                inner: self.at("inner").known()?,
                half_length: self.at("half_length").known::<Option<f64>>()?.unwrap_or(f64::INFINITY),
            }),
            kind @ ("capsule" | "cone") => {
                let rod = if kind == "cone" { Shape::cone } else { Shape::capsule };
                rod(
                    point("center")?,
                    point("axis")?,
                    self.at("radius").known()?,
                    self.at("half_length").known()?,
                )
            }
            "ellipsoid" => Shape::ellipsoid(point("center")?, point("radii")?),
            "placed" => Ok(self.at("operand").shape()?.placed(self.pose()?)),
            "and" | "or" if self.at("operands").items().is_empty() => Err(Flaw("it has no operands".into())),
            "and" => Ok(Shape::And(self.at("operands").shapes()?)),
            "or" => Ok(Shape::Or(self.at("operands").shapes()?)),
            "not" => Ok(Shape::Not(Box::new(self.at("operand").shape()?))),
            "side" => Err(Flaw(
                "`side` names a face of a mesh, and there is none here; use a halfspace or a box".into(),
            )),
            _ => Err(Flaw(
                "a `predicate` is code, which cannot be sent; use box, sphere, halfspace or cylinder, \
                           combined with and, or and not"
                    .into(),
            )),
        };
        shape.map_err(|flaw| self.refused("invalid_shape", flaw))
    }

    pub fn pose(&self) -> Result<Pose> {
        let orientation = self.at("orientation");
        let zero =
            || orientation.refused("invalid_orientation", "the quaternion is zero; no turn is [1, 0, 0, 0]");
        let rotation = rotation(orientation.known()?).ok_or_else(zero)?;
        Ok(Pose::from_parts(self.at("position").point()?.into(), rotation))
    }

    pub fn parts(&self) -> Result<Vec<Part>> {
        let part = |item: &Self| match item.value.get::<String>("kind").as_str() {
            "mesh" => {
                let pose = item.pose()?;
                let mesh = item.mesh()?.mapped(|corner| placed(&pose, corner));
                Ok(Part { body: Body::Mesh(mesh), inverted: item.value.get("inverted") })
            }
            _ => item.shape().map(Part::from),
        };
        self.items().iter().map(part).collect()
    }

    /// In metres.
    pub fn mesh(&self) -> Result<Mesh> {
        let refused = |flaw| self.refused("invalid_stl", flaw);
        let triangles = match (self.value.at("base64"), self.value.at("text")) {
            (Value::Text(encoded), Value::Null) => {
                // The `base64` command breaks its lines.
                let letters: Vec<_> =
                    encoded.bytes().filter(|letter| !letter.is_ascii_whitespace()).collect();
                let file = STANDARD.decode(letters).map_err(|error| Flaw(format!("bad base64: {error}")));
                file.and_then(|file| stl::read(&file))
            }
            (Value::Null, Value::Text(text)) => stl::read(text.as_bytes()),
            _ => Err(Flaw("give the file as one of base64 and text".into())),
        };
        let metres = super::named(UNITS, &self.value.get::<String>("unit"));
        Ok(triangles.and_then(|soup| Mesh::new(&soup)).map_err(refused)?.mapped(|corner| corner * metres))
    }

    pub fn positive(&self) -> Result<Option<f64>> {
        let number: Option<f64> = self.known()?;
        require(number.is_none_or(|number| number > 1e-30), "greater_than", self.field, || {
            format!("{} must be above zero", self.path)
        })?;
        Ok(number)
    }

    /// A number that the schema requires or gives a default.
    pub fn above_zero(&self) -> Result<f64> {
        self.positive().map(|number| number.expect("it is not optional"))
    }

    pub fn not_negative(&self) -> Result<f64> {
        let number: f64 = self.known()?;
        if number < 0.0 {
            Err(self.refused("greater_than_equal", "it cannot be negative"))
        } else {
            Ok(number)
        }
    }

    pub fn count(&self, least: usize, most: usize) -> Result<Option<usize>> {
        match self.value.get::<Option<i64>>("") {
            Some(count) if !(least as i64..=most as i64).contains(&count) => {
                Err(self.refused("out_of_range", format!("it must be from {least} to {most}, not {count}")))
            }
            count => Ok(count.map(|count| count as usize)),
        }
    }

    pub fn choice<T, const N: usize>(&self, table: [(&str, T); N]) -> T {
        super::named(table, &self.value.get::<String>(""))
    }
}
