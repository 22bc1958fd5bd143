//! Where a line runs inside a shape.

use super::spans::{self, Spans};
use super::{Bounds, Cylinder, Point, Rod, Shape, primitive};

impl Shape {
    /// The coordinates at which the line along `along` through `through` runs inside.
    pub(super) fn spans(&self, mut through: Point, along: usize) -> Spans {
        through[along] = 0.0;
        self.crossing(through, Point::ith(along, 1.0))
    }

    /// The values of `t` for which it holds `through + t direction`. The direction has unit length.
    fn crossing(&self, through: Point, direction: Point) -> Spans {
        match self {
            Self::Box(Bounds { min, max }) => {
                let (mut enters, mut leaves) = (f64::NEG_INFINITY, f64::INFINITY);
                for axis in 0..3 {
                    let [low, high] = [min[axis] - through[axis], max[axis] - through[axis]];
                    if direction[axis] != 0.0 {
                        let [a, b] = [low / direction[axis], high / direction[axis]];
                        (enters, leaves) = (enters.max(a.min(b)), leaves.min(a.max(b)));
                    } else if low > 0.0 || high < 0.0 {
                        return Spans::new();
                    }
                }
                spans::between(enters, leaves)
            }
            Self::Sphere { center, radius } => ball(through - center, direction, *radius),
            Self::Ellipsoid { center, radii } => {
                let scale = radii.map(|radius| radii.max() / radius);
                ball((through - center).component_mul(&scale), direction.component_mul(&scale), radii.max())
            }
            Self::Halfspace { point, normal } => {
                spans::below_line(-normal.dot(&direction), (point - through).dot(normal))
            }
            &Self::Cylinder(Cylinder { center, axis, radius, inner, half_length }) => {
                let (offset, step) = ((through - center).cross(&axis), direction.cross(&axis));
                let (axial, slope) = ((through - center).dot(&axis), direction.dot(&axis));
                let bore = if inner > 0.0 { ball(offset, step, inner) } else { Spans::new() };
                spans::intersection([
                    ball(offset, step, radius),
                    spans::complement(&bore),
                    spans::below_line(slope, axial - half_length),
                    spans::below_line(-slope, -axial - half_length),
                ])
            }
            &(Self::Capsule(Rod { center, radius, half_length, .. })
            | Self::Cone(Rod { center, radius, half_length, .. })) => {
                self.convex_crossing(center, radius + half_length, through, direction)
            }
            Self::Placed { pose, shape } => shape.crossing(
                primitive::within(pose, through.into()).into(),
                pose.inverse_transform_vector(&direction),
            ),
            Self::And(parts) => {
                spans::intersection(parts.iter().map(|part| part.crossing(through, direction)))
            }
            Self::Or(parts) => {
                spans::union(parts.iter().flat_map(|part| part.crossing(through, direction)).collect(), 0.0)
            }
            Self::Not(part) => spans::complement(&part.crossing(through, direction)),
        }
    }

    /// The same for a convex shape that lies within `reach` of `center`, by search on its exact distance.
    fn convex_crossing(&self, center: Point, reach: f64, through: Point, direction: Point) -> Spans {
        let distance = |t: f64| self.distance(through + direction * t);
        let middle = (center - through).dot(&direction);
        let (mut low, mut high) = (middle - reach, middle + reach);
        while distance((low + high) / 2.0) >= 0.0 {
            // The distance changes no faster than the position.
            if distance((low + high) / 2.0) > high - low || high - low < 1e-9 * reach {
                return Spans::new();
            }
            let (left, right) = (low + 0.45 * (high - low), low + 0.55 * (high - low));
            if distance(left) < distance(right) { high = right } else { low = left }
        }
        let surface = |mut outside: f64| {
            let mut inside = (low + high) / 2.0;
            for _ in 0..44 {
                let between = (inside + outside) / 2.0;
                if distance(between) < 0.0 { inside = between } else { outside = between }
            }
            inside
        };
        spans::between(surface(middle - reach), surface(middle + reach))
    }
}

/// Where `|offset + t step| <= radius`.
fn ball(offset: Point, step: Point, radius: f64) -> Spans {
    let steepness = step.norm_squared();
    if steepness < 1e-24 {
        return spans::whole_if(offset.norm() <= radius);
    }
    let nearest = -offset.dot(&step) / steepness;
    let half = ((radius * radius - (offset + step * nearest).norm_squared()) / steepness).sqrt();
    spans::between(nearest - half, nearest + half)
}
