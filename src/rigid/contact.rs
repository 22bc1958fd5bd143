//! Inelastic contacts with Coulomb friction, solved for impulses by projected Gauss-Seidel.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn, Vector2};
use smallvec::SmallVec;

use super::step::Kick;
use super::{Engine, Frame, Spatial, spatial};
use crate::error::Result;
use crate::geometry::Point;
use crate::monitor::Monitor;

/// Sweeps, and the share of the largest change in speed at which the solve may end after that many. Friction
/// among redundant contacts can stall it, and the next substep takes up what is left. A load on a support that
/// is n times lighter takes some n sweeps to be felt.
const GOALS: [(usize, f64); 3] = [(0, 1e-9), (200, 1e-2), (MOST_SWEEPS, 0.25)];
const MOST_SWEEPS: usize = 5000;
pub(super) const LIMITS: &str = "a contact cannot hold a body thousands of times heavier than its support, or a \
                                 servo that drives through it, and a fast blow needs more substeps";
/// The share of an overlap that one substep undoes.
const RECOVERY: f64 = 0.2;

/// One direction of a contact: the wrench on each of its links from a unit force. Its product with their
/// twists is the speed at which they part that way.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Row(SmallVec<[(usize, Spatial); 2]>);

pub(super) struct Contact {
    /// The normal, then two tangents.
    rows: [Row; 3],
    /// The least speed along the normal: negative while there is a gap to close.
    least_speed: f64,
    impulse: Point,
}

impl Contact {
    /// `normal` points from the second link to the first. None stands for the world.
    pub fn new(
        links: [Option<usize>; 2],
        frames: &[Frame],
        point: Point,
        normal: Point,
        gap: f64,
        h: f64,
    ) -> Self {
        let tangent = normal.cross(&Point::ith(normal.iamin(), 1.0)).normalize();
        let row = |direction: Point| {
            let side = |(link, force): (Option<usize>, Point)| {
                Some((link?, spatial(force, (point - frames[link?].centre).cross(&force))))
            };
            Row(links.into_iter().zip([direction, -direction]).filter_map(side).collect())
        };
        let least_speed = -gap / h * if gap < 0.0 { RECOVERY } else { 1.0 };
        Self {
            rows: [normal, tangent, normal.cross(&tangent)].map(row),
            least_speed,
            impulse: Point::zeros(),
        }
    }

    pub fn add_impulse(&self, impulses: &mut [Spatial]) {
        for (row, &size) in self.rows.iter().zip(&self.impulse) {
            row.0.iter().for_each(|(link, wrench)| impulses[*link] += wrench * size);
        }
    }

    /// The directions in which it holds: none if it is open, and all if it sticks.
    pub fn held(&self, friction: f64) -> &[Row] {
        let sticks = self.impulse.yz().norm() < 0.999 * friction * self.impulse.x;
        &self.rows[..if sticks { 3 } else { usize::from(self.impulse.x > 0.0) }]
    }
}

/// A tree, the row's factors for its speeds, and their change from a unit impulse.
type InTree = (usize, DVector<f64>, DVector<f64>);

/// A row in the joint speeds of the one or two trees that it acts on.
struct JointRow {
    parts: SmallVec<[InTree; 2]>,
    /// The row's own speed from a unit impulse.
    mobility: f64,
}

impl JointRow {
    fn new(row: &Row, engine: &Engine, kicks: &[Kick], factors: &[Cholesky<f64, Dyn>]) -> Self {
        let mut forces = SmallVec::<[(usize, DVector<f64>); 2]>::new();
        for (link, wrench) in &row.0 {
            let tree = engine.tree_of[*link];
            let force = kicks[tree].jacobians[engine.trees[tree].slot(*link)].tr_mul(wrench);
            match forces.first_mut() {
                Some((same, sum)) if *same == tree => *sum += force,
                _ => forces.push((tree, force)),
            }
        }
        let part = |(tree, force): (usize, DVector<f64>)| {
            let response = factors[tree].solve(&force);
            (tree, force, response)
        };
        let parts: SmallVec<[_; 2]> = forces.into_iter().map(part).collect();
        Self { mobility: parts.iter().map(|(_, force, response)| force.dot(response)).sum(), parts }
    }

    fn speed(&self, speeds: &[DVector<f64>]) -> f64 {
        self.parts.iter().map(|(tree, force, _)| force.dot(&speeds[*tree])).sum()
    }

    /// Returns the size of the change in its own speed.
    fn push(&self, impulse: f64, speeds: &mut [DVector<f64>]) -> f64 {
        if impulse != 0.0 {
            self.parts.iter().for_each(|(tree, _, response)| speeds[*tree].axpy(impulse, response, 1.0));
        }
        impulse.abs() * self.mobility
    }
}

/// Finds each contact's impulse, and adds their effect to each tree's `speeds`.
pub(super) fn solve(
    engine: &Engine,
    kicks: &[Kick],
    factors: &[Cholesky<f64, Dyn>],
    contacts: &mut [Contact],
    speeds: &mut [DVector<f64>],
    monitor: &Monitor,
) -> Result<()> {
    let in_joints = |contact: &mut Contact| {
        contact.impulse = Point::zeros();
        contact.rows.each_ref().map(|row| JointRow::new(row, engine, kicks, factors))
    };
    let rows: Vec<_> = contacts.iter_mut().map(in_joints).collect();
    // Bodies that travel together differ by the round-off in their speeds.
    let mut largest = 1e-3 * speeds.iter().flatten().fold(0.0, |most, speed| speed.abs().max(most));
    for sweep in 1..=MOST_SWEEPS {
        monitor.check()?;
        let mut change = 0f64;
        for (contact, [normal, first, second]) in contacts.iter_mut().zip(&rows) {
            // One step size for both tangents keeps the friction opposed to the slip.
            let across = first.mobility.max(second.mobility);
            // The joints may allow no motion along the normal, as for a slide that grazes a floor.
            if normal.mobility <= 1e-12 * across {
                continue;
            }
            let old = contact.impulse;
            let pressed = (old.x + (contact.least_speed - normal.speed(speeds)) / normal.mobility).max(0.0);
            change = change.max(normal.push(pressed - old.x, speeds));
            contact.impulse.x = pressed;
            if across > 1e-12 * normal.mobility && contact.impulse != Point::zeros() {
                let slip = Vector2::new(first.speed(speeds), second.speed(speeds));
                let grip = (old.yz() - slip / across).cap_magnitude(engine.friction * pressed);
                change = change.max(first.push(grip.x - old.y, speeds));
                change = change.max(second.push(grip.y - old.z, speeds));
                contact.impulse = Point::new(pressed, grip.x, grip.y);
            }
        }
        largest = largest.max(change);
        if GOALS.iter().any(|&(sweeps, share)| sweep >= sweeps && change <= share * largest) {
            return Ok(());
        }
    }
    let loaded = contacts.iter().max_by(|a, b| a.impulse.x.total_cmp(&b.impulse.x));
    let (link, _) = loaded.expect("no contacts need no sweeps").rows[0].0[0];
    let cause = format!("and what it touches found no balance in {MOST_SWEEPS} sweeps; {LIMITS}");
    Err(engine.links[link].refused("contact_failed", cause))
}

/// Takes each row's direction out of a mobility: K less K g g^T K / g^T K g.
pub(super) fn constrain(mobility: &mut DMatrix<f64>, rows: &[Row]) {
    let response = |mobility: &DMatrix<f64>, row: &Row| {
        let mut twists = DVector::zeros(mobility.nrows());
        row.0.iter().for_each(|(link, wrench)| twists += mobility.fixed_columns::<6>(6 * link) * wrench);
        let own =
            row.0.iter().map(|(link, wrench)| twists.fixed_rows::<6>(6 * link).dot(wrench)).sum::<f64>();
        (twists, own)
    };
    let unconstrained: Vec<_> = rows.iter().map(|row| response(mobility, row).1).collect();
    for (row, before) in rows.iter().zip(unconstrained) {
        let (twists, own) = response(mobility, row);
        // A row that the earlier ones all but imply adds only round-off.
        if own > 1e-6 * before.abs() {
            // Only the bodies that are joined to these or lean on them respond.
            for (column, &twist) in twists.iter().enumerate().filter(|(_, twist)| **twist != 0.0) {
                mobility.column_mut(column).axpy(-twist / own, &twists, 1.0);
            }
        }
    }
}
