//! Where shapes meet, from their signed distances alone, so that hollow and combined shapes touch as
//! truly as convex ones.
//!
//! Each piece carries seeds: points of its surface that include its corners. Those near another piece are
//! contacts. A few are also slid over the surface to where the gap is least, for what is curved or crossed.

use super::contact::Contact;
use super::link::weld;
use super::{Frame, Link, World, angular, linear};
use crate::error::{Result, require};
use crate::geometry::{Body, Grid, Part, Point, Pose, Shape, Solid, placed, rounded};

/// Seeds start from a lattice of this many points along each axis.
const LATTICE: usize = 5;
/// How finely a mesh's distance is sampled: in cells, across its reach.
const MESH_CELLS: f64 = 12.0;
/// Every pair is looked at in each substep.
const MOST_PIECES: usize = 2048;
/// For the contacts of one substep: about 75,000 between free bodies.
const CONTACT_BYTES: usize = 128 << 20;
/// The overlap, as a share of the smaller piece's reach, at which a contact has failed.
const SUNKEN: f64 = 0.1;
const MOST_SLID: usize = 4;
/// The overlap at the start, as a share of the smaller piece's reach, that still counts as touching.
const TOUCHING: f64 = 2e-3;

struct Piece {
    /// None for an obstacle.
    link: Option<usize>,
    shape: Solid,
    /// It lies within `reach` of `middle`. The reach of a plane or a container is infinite.
    middle: Point,
    reach: f64,
    seeds: Vec<Point>,
}

/// The unit direction in which the distance from `shape` grows, over lengths near `size`.
fn outward(shape: &Solid, at: Point, size: f64) -> Option<Point> {
    let slope = |axis, _| {
        let step = Point::ith(axis, 1e-6 * size);
        shape.distance(at + step) - shape.distance(at - step)
    };
    Point::from_fn(slope).try_normalize(1e-9 * size)
}

impl Piece {
    fn new(link: Option<usize>, part: Part) -> Self {
        let bounds = part.body.bounds();
        let (reach, is_inverted) = (bounds.size().norm() / 2.0, part.inverted);
        let shape = Solid::new(vec![part], reach / MESH_CELLS);
        if is_inverted || !reach.is_finite() {
            return Self { link, shape, middle: Point::zeros(), reach: f64::INFINITY, seeds: Vec::new() };
        }
        let mut piece = Self { link, shape, middle: bounds.centre(), reach, seeds: Vec::new() };
        let lattice = Grid::block([0; 3], [LATTICE - 1; 3])
            .map(|node| Point::from(node.map(|n| 2.0 * n as f64 / (LATTICE - 1) as f64 - 1.0)));
        // Corners come first, where they steady the solver soonest. From afar, the nearest point is a corner
        // however the shape is turned.
        let mut lattice: Vec<_> = lattice.collect();
        lattice.sort_by(|a, b| b.norm().total_cmp(&a.norm()));
        let afar = lattice.iter().filter(|node| node.iter().all(|x| x.abs() != 0.5)).map(|node| node * 30.0);
        for node in afar.chain(lattice.iter().map(|node| node * 1.001)) {
            let start = piece.middle + node.component_mul(&bounds.size()) / 2.0;
            let seed = match &piece.shape.parts()[0].body {
                // Sampling rounds a mesh's corners off.
                Body::Mesh(mesh) if node.amax() > 2.0 => {
                    let corners = mesh.triangles().as_flattened().iter().copied();
                    corners.min_by(|a, b| (a - start).norm_squared().total_cmp(&(b - start).norm_squared()))
                }
                _ => piece.nearest(start),
            };
            let is_new = |seed: &Point| piece.seeds.iter().all(|known| (known - seed).norm() > 0.01 * reach);
            let seed = seed.filter(|&seed| piece.shape.distance(seed) > -1e-6 * reach).filter(is_new);
            piece.seeds.extend(seed);
        }
        piece
    }

    fn ball(&self) -> Option<(Point, f64)> {
        match self.shape.parts()[0] {
            Part { body: Body::Shape(Shape::Sphere { center, radius }), inverted: false } => {
                Some((center, radius))
            }
            _ => None,
        }
    }

    /// The point itself if it is inside, and otherwise one of the surface near it.
    fn nearest(&self, mut point: Point) -> Option<Point> {
        for _ in 0..30 {
            let distance = self.shape.distance(point);
            if distance <= 1e-9 * self.reach {
                return Some(point);
            }
            point -= outward(&self.shape, point, self.reach)? * distance;
        }
        None
    }
}

/// Two pieces, seen from the first.
struct Meeting<'a> {
    own: &'a Piece,
    other: &'a Piece,
    /// From the first's frame to the second's.
    across: Pose,
    size: f64,
}

impl Meeting<'_> {
    fn in_other(&self, point: Point) -> Point {
        placed(&self.across, point)
    }

    fn gap(&self, point: Point) -> f64 {
        self.other.shape.distance(self.in_other(point))
    }

    /// Away from the other piece.
    fn normal(&self, point: Point) -> Option<Point> {
        outward(&self.other.shape, self.in_other(point), self.size)
            .map(|n| self.across.rotation.inverse() * n)
    }

    fn is_within(&self, margin: f64) -> bool {
        self.own.reach.is_infinite() || self.gap(self.own.middle) - self.own.reach <= margin
    }

    /// Projected descent of the gap over the piece.
    fn slide(&self, mut point: Point) -> Point {
        let (mut gap, mut step) = (self.gap(point), self.own.reach);
        for _ in 0..24 {
            let tried = self.normal(point).and_then(|normal| self.own.nearest(point - normal * step));
            match tried.map(|tried| (tried, self.gap(tried))) {
                Some((_, new)) if (gap - new).abs() < 1e-9 * self.size => break,
                Some(lower) if lower.1 < gap => (point, gap) = lower,
                _ => step /= 2.0,
            }
        }
        point
    }

    /// The points at which the gap is least, locally. Several, far apart, hold up a line or a face.
    fn closest(&self) -> Vec<Point> {
        if let Some((center, radius)) = self.own.ball() {
            return vec![self.normal(center).map_or(center, |normal| center - normal * radius)];
        }
        let mut seeds: Vec<_> = self.own.seeds.iter().map(|&seed| (self.gap(seed), seed)).collect();
        seeds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let Some(&(least, first)) = seeds.first() else { return Vec::new() };
        seeds.retain(|seed| seed.0 < least + 0.1 * self.own.reach);
        let mut chosen = vec![first];
        while chosen.len() < MOST_SLID.min(seeds.len()) {
            let apart =
                |seed: &Point| chosen.iter().map(|known| (known - seed).norm()).fold(f64::MAX, f64::min);
            let farthest = seeds.iter().map(|seed| seed.1).max_by(|a, b| apart(a).total_cmp(&apart(b)));
            chosen.extend(farthest);
        }
        chosen.into_iter().map(|seed| self.slide(seed)).collect()
    }

    /// The normal at a point that faces the other piece. A point of a floor, just ahead of a box that
    /// slides over it, is near the box and must not stop it.
    fn facing(&self, point: Point) -> Option<Point> {
        let (step, shape) = (1e-3 * self.size, &self.own.shape);
        let faces =
            |normal: &Point| shape.distance(point - normal * step) - shape.distance(point) > 0.8 * step;
        self.normal(point).filter(faces)
    }
}

#[derive(Default)]
pub(super) struct Pieces {
    pieces: Vec<Piece>,
    /// Those that may touch, the smaller first.
    pairs: Vec<[usize; 2]>,
    most_contacts: usize,
    /// The most that they can take.
    pub bytes: usize,
}

impl Pieces {
    pub fn new(links: &[Link], world: &World, most_freedoms: usize) -> Result<Self> {
        fn split(link: Option<usize>, part: &Part, pieces: &mut Vec<(Option<usize>, Part)>) {
            match part {
                Part { body: Body::Shape(Shape::Or(shapes)), inverted: false } => {
                    shapes.iter().for_each(|shape| split(link, &shape.clone().into(), pieces));
                }
                whole => pieces.push((link, whole.clone())),
            }
        }
        let mut pieces = Vec::new();
        for (index, link) in links.iter().enumerate() {
            link.parts.iter().for_each(|part| split(Some(index), part, &mut pieces));
        }
        world.obstacles.iter().for_each(|part| split(None, part, &mut pieces));
        require(pieces.len() <= MOST_PIECES, "too_long", "bodies", || {
            format!(
                "contacts take at most {MOST_PIECES} shapes, not {}; use a mesh, or turn them off",
                pieces.len()
            )
        })?;
        let mut pieces: Vec<_> = pieces.into_iter().map(|(link, part)| Piece::new(link, part)).collect();
        pieces.sort_by(|a, b| a.reach.total_cmp(&b.reach));

        // Bodies that move as one never touch, nor do those on the two sides of a joint.
        let welds: Vec<_> = pieces.iter().map(|piece| weld(links, piece.link?)).collect();
        let hangs_from = |child: usize, parent: usize| {
            let holder = welds[child].and_then(|weld| links[weld].joint.parent);
            holder.is_some_and(|holder| {
                pieces[parent].link == Some(holder)
                    || weld(links, holder).is_some_and(|w| Some(w) == welds[parent])
            })
        };
        let all = (0..pieces.len()).flat_map(|b| (0..b).map(move |a| [a, b]));
        let may_touch = |&[a, b]: &[usize; 2]| {
            pieces[a].reach.is_finite() && welds[a] != welds[b] && !hangs_from(a, b) && !hangs_from(b, a)
        };
        let pairs: Vec<_> = all.filter(may_touch).collect();
        // Each of a contact's three rows holds two vectors for each of two trees.
        let each = size_of::<Contact>() + 12 * (64 + most_freedoms * size_of::<f64>());
        let most_contacts = CONTACT_BYTES / each;
        let bytes = (pairs.len() * 4 * LATTICE.pow(3) * each).min(CONTACT_BYTES);
        Ok(Self { pairs, pieces, most_contacts, bytes })
    }

    /// Both views of a pair, if it may be within `margin` of touching.
    fn meetings(&self, pair: [usize; 2], frames: &[Frame], margin: f64) -> Option<[Meeting<'_>; 2]> {
        let [own, other] = pair.map(|piece| &self.pieces[piece]);
        let across = other.frame(frames).pose.inv_mul(&own.frame(frames).pose);
        let first = Meeting { own, other, across, size: own.reach };
        let second = Meeting { own: other, other: own, across: across.inverse(), size: own.reach };
        (first.is_within(margin) && second.is_within(margin)).then_some([first, second])
    }

    /// The contacts that may close within the time `h`. `unchecked` has the twists that the bodies would
    /// take on without them.
    pub fn contacts(
        &self,
        links: &[Link],
        frames: &[Frame],
        unchecked: &[Frame],
        h: f64,
    ) -> Result<Vec<Contact>> {
        let speeds: Vec<_> =
            self.pieces.iter().map(|piece| piece.top_speed(frames).max(piece.top_speed(unchecked))).collect();
        let mut contacts = Vec::new();
        for &[a, b] in &self.pairs {
            let margin = 2.0 * h * (speeds[a] + speeds[b]) + 0.01 * self.pieces[a].reach;
            let Some([first, second]) = self.meetings([a, b], frames, margin) else { continue };
            let mut depth = 0f64;
            let mut add = |meeting: &Meeting, point: Point, is_seed: bool| {
                let mut gap = meeting.gap(point);
                let Some(normal) = (gap <= margin).then(|| meeting.facing(point)).flatten() else { return };
                let (own, other) = (meeting.own.frame(frames), meeting.other.frame(frames));
                let (point, normal) = (own.to_world(point), own.pose.rotation * normal);
                depth = depth.max(-gap);
                if is_seed {
                    // A point of a wheel curves away from the road. On a straight course it would trip.
                    let spin = angular(&own.twist) - angular(&other.twist);
                    gap += (spin.cross(&spin.cross(&(point - own.centre))).dot(&normal) * h * h).max(0.0);
                }
                contacts.push(Contact::new(
                    [meeting.own.link, meeting.other.link],
                    frames,
                    point,
                    normal,
                    gap,
                    h,
                ));
            };
            first.closest().into_iter().for_each(|point| add(&first, point, false));
            if second.own.ball().is_some() {
                second.closest().into_iter().for_each(|point| add(&second, point, false));
            }
            for meeting in [&first, &second] {
                meeting.own.seeds.iter().for_each(|&seed| add(meeting, seed, true));
            }
            let link = &links[first.own.link.or(first.other.link).expect("two obstacles are no pair")];
            if depth > SUNKEN * first.size {
                let cause = format!(
                    "and what it touches have sunk {} m into each other; a contact cannot hold a body thousands \
                     of times heavier than its support, or a servo that drives through it, and a fast \
                     blow needs more substeps",
                    rounded(depth)
                );
                return Err(link.refused("contact_failed", cause));
            }
            if contacts.len() > self.most_contacts {
                let cause = format!(
                    "brings the points that may touch in one substep past {}; raise substeps, or use fewer shapes",
                    self.most_contacts
                );
                return Err(link.refused("too_many_contacts", cause));
            }
        }
        Ok(contacts)
    }

    pub fn refuse_overlap(&self, links: &[Link], frames: &[Frame]) -> Result<()> {
        for meeting in self.pairs.iter().filter_map(|&pair| self.meetings(pair, frames, 0.0)).flatten() {
            let Meeting { own, other, size, .. } = meeting;
            let inner = own.nearest(own.middle).filter(|_| own.reach.is_finite());
            let points = meeting.closest().into_iter().chain(inner);
            let depth = points.map(|point| -meeting.gap(point)).fold(0.0, f64::max);
            if depth > TOUCHING * size {
                let link = own.link.or(other.link).expect("two obstacles are no pair");
                let met = own.link.and(other.link);
                let met = met.map_or("an obstacle".into(), |met| format!("body {:?}", links[met].name));
                let cause = format!("overlaps {met} by {} m at the start; move them apart", rounded(depth));
                return Err(links[link].refused("bodies_overlap", cause));
            }
        }
        Ok(())
    }
}

impl Piece {
    fn frame(&self, frames: &[Frame]) -> Frame {
        self.link.map_or_else(Frame::default, |link| frames[link])
    }

    /// No point of it moves faster.
    fn top_speed(&self, frames: &[Frame]) -> f64 {
        let frame = self.frame(frames);
        let arm = (frame.to_world(self.middle) - frame.centre).norm() + self.reach;
        linear(&frame.twist).norm() + if arm.is_finite() { angular(&frame.twist).norm() * arm } else { 0.0 }
    }
}
