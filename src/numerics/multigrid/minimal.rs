//! Generalised conjugate residuals on the preconditioned equations. Each step makes the next cycle's update as
//! small as the recent directions allow, as GMRES does, with a sliding window in place of restarts.

use std::collections::VecDeque;

use super::kernels::Defect;
use super::{Level, Multigrid};
use crate::backend::portable::{Array, Cell, Combine, Kernel, Machine, Plan, Window};
use crate::error::Result;

const HISTORY: usize = 20;

/// A change to the solution, what that takes off the update, and the squared norm of the latter.
#[derive(Clone, Copy)]
struct Direction {
    change: Array,
    effect: Array,
    squares: f64,
}

pub struct Minimal<'a> {
    multigrid: &'a Multigrid,
    finest: Level,
    solution: Array,
    /// What a cycle would add to the solution.
    update: Array,
    zero: Array,
    /// Oldest first. Their effects are orthogonal, and hold for any right-hand side.
    directions: VecDeque<Direction>,
    unused: Vec<[Array; 2]>,
}

impl<'a> Minimal<'a> {
    pub fn new(plan: &mut Plan, multigrid: &'a Multigrid, finest: Level) -> Self {
        let [solution, update, zero] = plan.arrays(finest.rhs.extent);
        let unused = (0..HISTORY).map(|_| plan.arrays(finest.rhs.extent)).collect();
        Self { multigrid, finest, solution, update, zero, directions: VecDeque::new(), unused }
    }

    /// Begins on the finest level's right-hand side. This and `improve` each take one cycle, and return the
    /// norms of the solution and of its update.
    pub fn start(&mut self, machine: &mut Machine) -> Result<[f64; 2]> {
        self.multigrid.cycle(machine);
        let shares = self.shares(machine, self.finest.values)?;
        self.subtract(machine, self.update, self.finest.values, &shares, |past| past.effect);
        let shares: Vec<_> = shares.iter().map(|share| -share).collect();
        self.subtract(machine, self.solution, self.zero, &shares, |past| past.change);
        self.sizes(machine)
    }

    pub fn improve(&mut self, machine: &mut Machine) -> Result<[f64; 2]> {
        let (cells, Level { matrix, rhs, values, .. }) = (self.cells(), self.finest);
        let oldest = |past: Direction| [past.change, past.effect];
        let [change, effect] = self
            .unused
            .pop()
            .or_else(|| self.directions.pop_front().map(oldest))
            .expect("there is a history");
        // The defect of the update alone gives the opposite of its effect, so the direction is its opposite too.
        machine.run(cells, Defect { matrix, rhs: self.zero, values: self.update, to: rhs });
        self.multigrid.cycle(machine);
        machine.run(cells, Combine { to: change, constant: 0.0, terms: [(-1.0, self.update)] });
        let shares = self.shares(machine, values)?;
        self.subtract(machine, change, change, &shares, |past| past.change);
        self.subtract(machine, effect, values, &shares, |past| past.effect);

        let tally = machine.run(cells, Products([effect, self.update]));
        let [squares, product, ..] = machine.read(&tally)?.sums;
        let step = if squares > 0.0 { (product / squares) as f32 } else { 0.0 };
        for (to, term) in [(self.solution, (step, change)), (self.update, (-step, effect))] {
            machine.run(cells, Combine { to, constant: 0.0, terms: [(1.0, to), term] });
        }
        self.directions.push_back(Direction { change, effect, squares });
        self.sizes(machine)
    }

    /// With its update, in the order of [`Window::indices`].
    pub fn solution(&self, machine: &mut Machine) -> Result<Vec<f32>> {
        let (to, terms) = (self.finest.rhs, [(1.0, self.solution), (1.0, self.update)]);
        machine.run(self.cells(), Combine { to, constant: 0.0, terms });
        machine.download(&[(to, self.cells())])
    }

    fn cells(&self) -> Window {
        self.solution.extent.cells()
    }

    fn sizes(&self, machine: &mut Machine) -> Result<[f64; 2]> {
        let tally = machine.run(self.cells(), Products([self.solution, self.update]));
        let [solution, product, update, ..] = machine.read(&tally)?.sums;
        Ok([(solution + 2.0 * product + update).abs().sqrt(), update.sqrt()])
    }

    /// How much of each direction's effect an array holds.
    fn shares(&self, machine: &mut Machine, array: Array) -> Result<Vec<f32>> {
        let ask =
            |past: &Direction| (machine.run(self.cells(), Products([past.effect, array])), past.squares);
        let asked: Vec<_> = self.directions.iter().map(ask).collect();
        asked
            .iter()
            .map(|(tally, squares)| Ok((machine.read(tally)?.sums[1] / squares.max(1e-300)) as f32))
            .collect()
    }

    /// `to = from - sum of share * part(direction)`
    fn subtract(
        &self,
        machine: &mut Machine,
        to: Array,
        mut from: Array,
        shares: &[f32],
        part: fn(&Direction) -> Array,
    ) {
        let term =
            |n: usize| self.directions.get(n).map_or((0.0, self.zero), |past| (-shares[n], part(past)));
        for first in (0..shares.len().max(1)).step_by(4) {
            let terms = [(1.0, from), term(first), term(first + 1), term(first + 2), term(first + 3)];
            machine.run(self.cells(), Combine { to, constant: 0.0, terms });
            from = to;
        }
    }
}

/// Sums `a a`, `a b` and `b b`.
#[derive(Clone, Copy)]
struct Products([Array; 2]);

impl Kernel for Products {
    const SUMS: usize = 3;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let (a, b) = (cell.get(self.0[0]), cell.get(self.0[1]));
        cell.add(0, a * a);
        cell.add(1, a * b);
        cell.add(2, b * b);
    }
}
