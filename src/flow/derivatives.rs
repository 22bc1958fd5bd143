//! Derivatives at the fixed point `h = T(h, theta)`, by the implicit function theorem.
//!
//! With `A = dT/dh`, a tangent solves `dh = A dh + dT/dtheta dtheta` and an adjoint solves
//! `lambda = A^T lambda + dJ/dh`. The back ends apply `A` and its transpose. The derivatives with respect
//! to the parameters come from running the forward formulas on dual numbers.

use std::sync::Arc;

use num_dual::Dual64;
use rayon::prelude::*;

use super::{Context, Settings, SteadyFlow, warm};
use crate::error::Result;
use crate::lattice::collision::{Cell, Collision, with_collision};
use crate::lattice::d3q19::{Q, VELOCITIES, add_moments, opposite, upstream, weight};
use crate::lattice::ends::End;
use crate::lattice::field::fill_plane;
use crate::lattice::{DENSITY, Field, Layout, Rule};
use crate::numerics::{Converged, Failure, Task};

/// The derivative of a read-out with respect to the solution.
pub trait Seed: Sync {
    /// With respect to a cell's velocity and density.
    fn flow(&self, cell: [usize; 3]) -> [f64; 4];

    /// With respect to a cell's populations after collision, if they are read at all.
    fn populations(&self, cell: [usize; 3]) -> Option<[f64; Q]>;

    /// The read-out's weight on each output. Adjoints with like weights can start one another.
    fn cotangent(&self) -> Vec<f64>;
}

/// A change in a model's parameters, or a derivative with respect to them.
pub struct Gradient {
    pub drag: Field<f64>,
    pub viscosity: f64,
    pub inlet: Field<f64>,
}

/// The change in a solution.
pub struct Tangent {
    pub populations: Field<f64>,
    pub cells: Field<f64>,
}

impl Tangent {
    /// The change in the read-out whose derivative is `seed`.
    pub fn along(&self, seed: &impl Seed) -> f64 {
        let term = |cell| {
            let links = seed.populations(cell).map_or(0.0, |seed| inner(seed, self.populations.at(cell)));
            [inner(seed.flow(cell), self.cells.at(cell)) + links]
        };
        self.cells.layout().sum(term)[0]
    }
}

fn inner<const N: usize>(a: [f64; N], b: [f64; N]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The populations that stream into an interior cell, from a state whose ghosts are filled.
#[inline(always)]
fn pulled(state: &Field<f64>, cell: [usize; 3]) -> [f64; Q] {
    let (layout, values, first) = (state.layout(), state.values(), state.position(cell, 0));
    std::array::from_fn(|q| values[first.wrapping_add_signed(upstream(layout, q))])
}

/// The cell whose streamed populations a cell is made from: itself, or on an end plane its neighbour.
fn feeder(layout: Layout, [x, y, z]: [usize; 3]) -> [usize; 3] {
    [x, y.clamp(1, layout.ny - 2), z]
}

/// A change in what one cell's step depends on.
#[derive(Default, Clone, Copy, PartialEq)]
struct Nudge {
    drag: f64,
    /// The drag of an end cell's neighbour.
    next_drag: f64,
    viscosity: f64,
    inlet: [f64; 3],
}

impl Gradient {
    fn nudge(&self, cell @ [x, y, z]: [usize; 3]) -> Nudge {
        let next = feeder(self.drag.layout(), cell);
        Nudge {
            drag: self.drag.at::<1>(cell)[0],
            next_drag: if next == cell { 0.0 } else { self.drag.at::<1>(next)[0] },
            viscosity: self.viscosity,
            inlet: if y == 0 { self.inlet.at([x, 0, z]) } else { [0.0; 3] },
        }
    }
}

impl SteadyFlow {
    fn base(&self, cell: [usize; 3]) -> Cell<f64> {
        let [u, v, w, excess] = self.cells.at(cell);
        Cell { excess, velocity: [u, v, w], drag: self.model.drag.at::<1>(cell)[0] }
    }

    /// The changes in a cell's populations after collision and in its flow, given those in its parameters
    /// and in what streams into its feeder.
    #[inline(always)]
    fn respond<C: Collision>(
        &self,
        cell @ [x, y, z]: [usize; 3],
        streamed: [f64; Q],
        change: [f64; Q],
        nudge: Nudge,
    ) -> ([f64; Q], [f64; 4]) {
        let (model, next) = (&self.model, feeder(self.model.layout(), cell));
        let drag = |cell, change| Dual64::new(model.drag.at::<1>(cell)[0], change);
        let mut f = std::array::from_fn(|q| Dual64::new(streamed[q], change[q]));
        if next != cell {
            let inlet = model.inlet.at::<3>([x, 0, z]);
            let end = End::new(y == 0, std::array::from_fn(|d| Dual64::new(inlet[d], nudge.inlet[d])));
            f = end.forward::<C>(&f, drag(next, nudge.next_drag));
        }
        let drag = drag(cell, nudge.drag);
        let Cell { excess, velocity: [u, v, w], .. } = C::observe(&f, drag);
        let rates = self.rates.map(|rate| Dual64::new(rate.re, rate.eps * nudge.viscosity));
        let collided = C::relax(&f, C::forward(&f, drag, rates), rates);
        (collided.map(|f| f.eps), [u, v, w, excess].map(|value| value.eps))
    }

    fn solve_linear(
        &self,
        rule: Rule,
        source: impl Fn([usize; 3]) -> [f64; Q] + Sync,
        guess: &[(f64, &Field<f64>)],
        settings: &Settings,
        context: &mut Context,
    ) -> Result<Result<Converged, Failure>> {
        let layout = self.model.layout();
        let source = |y: usize, plane: &mut [f64]| fill_plane(layout, plane, |x, z| source([x, y, z]));
        let linear = Some((&self.cells, &source as _));
        context.converge(&Task {
            model: &self.model,
            rule,
            linear,
            guess,
            goal: settings.goal,
            plan: &settings.plan,
        })
    }

    /// How the solution changes with the parameters.
    pub fn tangent(
        &self,
        change: &Gradient,
        settings: &Settings,
        context: &mut Context,
    ) -> Result<Result<Tangent, Failure>> {
        with_collision!(self.model.collision, C => self.tangent_with::<C>(change, settings, context))
    }

    fn tangent_with<C: Collision>(
        &self,
        change: &Gradient,
        settings: &Settings,
        context: &mut Context,
    ) -> Result<Result<Tangent, Failure>> {
        let layout = self.model.layout();
        let streamed = |state, cell| pulled(state, feeder(layout, cell));
        let source = |cell| match change.nudge(cell) {
            nudge if nudge == Nudge::default() => [0.0; Q],
            nudge => self.respond::<C>(cell, streamed(&self.populations, cell), [0.0; Q], nudge).0,
        };
        let populations = match self.solve_linear(Rule::Tangent, source, &[], settings, context)? {
            Ok(converged) => converged.state,
            Err(failure) => return Ok(Err(failure)),
        };
        let cells = Field::from_fn(layout, |cell| {
            self.respond::<C>(
                cell,
                streamed(&self.populations, cell),
                streamed(&populations, cell),
                change.nudge(cell),
            )
            .1
        })?;
        Ok(Ok(Tangent { populations, cells }))
    }

    /// The derivative, with respect to the parameters, of the read-out whose derivative is `seed`.
    pub fn gradient(
        &self,
        seed: &impl Seed,
        settings: &Settings,
        context: &mut Context,
    ) -> Result<Result<Gradient, Failure>> {
        let (cotangent, near) = (
            seed.cotangent(),
            if settings.warm_start { context.solutions.flows_like(&self.model) } else { Vec::new() },
        );
        let near = warm::adjoint_guess(&self.model, &cotangent, &near)?;
        let guess: Vec<_> = near.iter().map(|(weight, adjoint)| (*weight, &adjoint.state)).collect();
        with_collision!(self.model.collision, C => {
            let state = match self.solve_linear(Rule::Adjoint, |cell| self.adjoint_source::<C>(seed, cell), &guess, settings, context)? {
                Ok(converged) => converged.state,
                Err(failure) => return Ok(Err(failure)),
            };
            let gradient = self.contract::<C>(seed, &state)?;
            *self.adjoint.lock().unwrap() = Some(Arc::new(warm::Adjoint { cotangent, state }));
            Ok(Ok(gradient))
        })
    }

    /// The seed carried back to the populations that stream into a cell, as an adjoint state.
    fn adjoint_source<C: Collision>(&self, seed: &impl Seed, cell @ [x, y, z]: [usize; 3]) -> [f64; Q] {
        let layout = self.model.layout();
        let before_collision = |cell| {
            let (base, flow) = (self.base(cell), seed.flow(cell));
            let links = seed.populations(cell).map_or([0.0; Q], |seed| {
                let (f, rates) =
                    (std::array::from_fn(|q| weight(q) * seed[opposite(q)]), self.rates.map(|rate| rate.re));
                C::relax(&f, C::adjoint(&f, base, rates), rates)
            });
            if flow == [0.0; 4] {
                return links;
            }
            let (density, momentum) =
                C::observe_adjoint(flow[DENSITY], [0, 1, 2].map(|d| flow[d] / -3.0), base);
            add_moments(&links, density, momentum, None)
        };
        if !layout.interior().contains(&y) {
            return [0.0; Q];
        }
        let mut source = before_collision(cell);
        for end in [0, layout.ny - 1].into_iter().filter(|end| end.abs_diff(y) == 1) {
            let rule = End::new(end == 0, self.model.inlet.at([x, 0, z]));
            let from_end = rule.adjoint::<C>(&before_collision([x, end, z]), self.base(cell));
            source.iter_mut().zip(from_end).for_each(|(source, add)| *source += add);
        }
        source
    }

    /// The multiplier on a cell's populations after collision.
    fn multiplier(&self, seed: &impl Seed, adjoint: &Field<f64>, cell @ [_, y, _]: [usize; 3]) -> [f64; Q] {
        let (layout, values) = (adjoint.layout(), adjoint.values());
        let (first, direct) = (adjoint.position(cell, 0), seed.populations(cell).unwrap_or([0.0; Q]));
        std::array::from_fn(|q| {
            // Of an end plane's populations, only those that stream into the interior are ever used.
            let is_used = layout.interior().contains(&y)
                || layout.interior().contains(&y.wrapping_add_signed(VELOCITIES[q][1]));
            let streamed =
                if is_used { values[first.wrapping_add_signed(upstream(layout, opposite(q)))] } else { 0.0 };
            streamed / weight(q) + direct[q]
        })
    }

    /// `lambda^T dT/dtheta`, plus what the parameters do to the read-out directly.
    fn contract<C: Collision>(&self, seed: &impl Seed, adjoint: &Field<f64>) -> Result<Gradient> {
        let layout = self.model.layout();
        let derivative = |cell| {
            let (streamed, multiplier) =
                (pulled(&self.populations, feeder(layout, cell)), self.multiplier(seed, adjoint, cell));
            let flow = seed.flow(cell);
            move |nudge| {
                let response = self.respond::<C>(cell, streamed, [0.0; Q], nudge);
                inner(multiplier, response.0) + inner(flow, response.1)
            }
        };
        let mut drag = Field::zeros(layout, 1)?;
        let of_plane = |(y, plane): (usize, &mut [f64])| {
            let mut viscosity = 0.0;
            fill_plane(layout, plane, |x, z| {
                let own = derivative([x, y, z]);
                viscosity += own(Nudge { viscosity: 1.0, ..Nudge::default() });
                let ends = [0, layout.ny - 1].into_iter().filter(|end| end.abs_diff(y) == 1);
                let through_ends: f64 = ends
                    .map(|end| derivative([x, end, z])(Nudge { next_drag: 1.0, ..Nudge::default() }))
                    .sum();
                [own(Nudge { drag: 1.0, ..Nudge::default() }) + through_ends]
            });
            viscosity
        };
        let viscosity = drag.planes_mut().map(of_plane).collect::<Vec<_>>().iter().sum();
        let inlet = Field::from_fn(self.model.inlet.layout(), |cell| {
            let own = derivative(cell);
            [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
                .map(|inlet| own(Nudge { inlet, ..Nudge::default() }))
        })?;
        Ok(Gradient { drag, viscosity, inlet })
    }
}
