//! Which pieces may touch, and the contacts between those that do.

use super::contact::{Contact, LIMITS};
use super::link::weld;
use super::piece::{LATTICE, Meeting, Piece};
use super::{Frame, Link, World, angular};
use crate::error::{Result, require};
use crate::geometry::{Body, Part, Point, Shape, rounded};

/// Every pair is looked at in each substep.
const MOST_PIECES: usize = 2048;
/// For the contacts of one substep: about 75,000 between free bodies.
const CONTACT_BYTES: usize = 128 << 20;
/// The overlap, as a share of the smaller piece's reach, at which a contact has failed.
const SUNKEN: f64 = 0.1;
/// The overlap at the start, as a share of the smaller piece's reach, that still counts as touching.
const TOUCHING: f64 = 2e-3;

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
            if second.own.is_ball() {
                second.closest().into_iter().for_each(|point| add(&second, point, false));
            }
            for meeting in [&first, &second] {
                meeting.own.seeds.iter().for_each(|&seed| add(meeting, seed, true));
            }
            let link = &links[first.own.link.or(first.other.link).expect("two obstacles are no pair")];
            if depth > SUNKEN * first.size {
                let cause =
                    format!("and what it touches have sunk {} m into each other; {LIMITS}", rounded(depth));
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
