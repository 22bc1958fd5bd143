//! Signed distances to single shapes, negative inside. They have no branches, so kernels use them too.

use super::{Bounds, Cylinder, Point, Pose, Rod, Shape};
use crate::backend::portable::Number;

/// Keeps a quotient finite at the very middle of a shape.
const TINY: f64 = 1e-18;

#[inline(always)]
fn from<N: Number>(origin: Point, [x, y, z]: [N; 3]) -> [N; 3] {
    [x - origin.x, y - origin.y, z - origin.z]
}

#[inline(always)]
fn dot<N: Number>([x, y, z]: [N; 3], direction: Point) -> N {
    x * direction.x + y * direction.y + z * direction.z
}

#[inline(always)]
fn norm<N: Number>([x, y, z]: [N; 3]) -> N {
    (x * x + y * y + z * z).sqrt()
}

#[inline(always)]
fn hypot<N: Number>(a: N, b: N) -> N {
    (a * a + b * b).sqrt()
}

/// The distances from an axis and along it.
#[inline(always)]
fn about<N: Number>(center: Point, axis: Point, at: [N; 3]) -> (N, N) {
    let offset @ [x, y, z] = from(center, at);
    (norm([y * axis.z - z * axis.y, z * axis.x - x * axis.z, x * axis.y - y * axis.x]), dot(offset, axis))
}

/// The distance to a box, from how far the point lies beyond each pair of its faces.
#[inline(always)]
pub(super) fn beyond<N: Number>([x, y, z]: [N; 3]) -> N {
    norm([x.at_least(0.0), y.at_least(0.0), z.at_least(0.0)]) + x.max(y).max(z).at_most(0.0)
}

#[inline(always)]
pub(super) fn excess<N: Number>(bounds: Bounds, at: [N; 3]) -> [N; 3] {
    let (low, high) = (from(bounds.min, at), from(bounds.max, at));
    [high[0].max(-low[0]), high[1].max(-low[1]), high[2].max(-low[2])]
}

/// A point in the frame that `pose` places.
#[inline(always)]
pub(super) fn within<N: Number>(pose: &Pose, at: [N; 3]) -> [N; 3] {
    let (offset, axes) = (from(pose.translation.vector, at), pose.rotation.to_rotation_matrix().into_inner());
    [
        dot(offset, axes.column(0).into()),
        dot(offset, axes.column(1).into()),
        dot(offset, axes.column(2).into()),
    ]
}

/// Exact, but for an ellipsoid, which is exact to first order at its surface.
#[inline(always)]
pub(super) fn distance<N: Number>(primitive: &Shape, at: [N; 3]) -> N {
    match *primitive {
        Shape::Box(bounds) => beyond(excess(bounds, at)),
        Shape::Sphere { center, radius } => norm(from(center, at)) - radius,
        Shape::Halfspace { point, normal } => -dot(from(point, at), normal),
        Shape::Cylinder(Cylinder { center, axis, radius, inner, half_length }) => {
            let (radial, axial) = about(center, axis, at);
            let wall = if inner > 0.0 { (radial - radius).max(-radial + inner) } else { radial - radius };
            beyond([wall, axial.abs() - half_length, axial.constant(f64::NEG_INFINITY)])
        }
        Shape::Capsule(Rod { center, axis, radius, half_length }) => {
            let (radial, axial) = about(center, axis, at);
            hypot(radial, (axial.abs() - half_length).at_least(0.0)) - radius
        }
        Shape::Cone(Rod { center, axis, radius, half_length }) => {
            // In a half-plane through the axis, measured from the rim: the base, and the slope up to the tip.
            let (radial, axial) = about(center, axis, at);
            let (out, up, height) = (radial - radius, axial + half_length, 2.0 * half_length);
            let share = (up * height - out * radius) * (radius * radius + height * height).recip();
            let share = share.at_least(0.0).at_most(1.0);
            let nearest = hypot(out.at_least(0.0), up).min(hypot(out + share * radius, up - share * height));
            N::select(up.above(0.0) & (out * height + up * radius).below(0.0), -nearest, nearest)
        }
        Shape::Ellipsoid { center, radii } => {
            // The level of the quadric over its slope.
            let ([x, y, z], scale) = (from(center, at), radii.map(f64::recip));
            let [x, y, z] = [x * scale.x, y * scale.y, z * scale.z];
            let (level, slope) = (norm([x, y, z]), norm([x * scale.x, y * scale.y, z * scale.z]));
            let distance = (level - 1.0) * (level + TINY) / (slope + TINY * scale.max());
            distance.at_least(-radii.min())
        }
        Shape::Placed { .. } | Shape::And(_) | Shape::Or(_) | Shape::Not(_) => {
            unreachable!("not a primitive")
        }
    }
}
