//! One cycle of the iteration, in f32: march through a filter, correct the slow modes, and mix.

use super::anderson::{Anderson, Pair};
use super::oseen::Oseen;
use super::plan::Method;
use crate::backend::{March, Operator, Stencil, Vector};
use crate::error::Result;
use crate::lattice::d3q19::Q;
use crate::lattice::{DENSITY, Field, Model, Rule};
use crate::monitor::Monitor;

/// Above this, the stress is mixed along with density and momentum.
const FAST_CELL_REYNOLDS: f64 = 8.0;

/// 2-norms of the momentum and of the density in a state. They differ in scale, and each must be accurate.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    momentum: f64,
    density: f64,
}

impl Size {
    fn from_squares(squares: [f64; 4]) -> Self {
        Self { momentum: squares[..DENSITY].iter().sum::<f64>().sqrt(), density: squares[DENSITY].sqrt() }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { momentum: self.momentum * factor, density: self.density * factor }
    }

    pub fn max(self, other: Self) -> Self {
        Self { momentum: self.momentum.max(other.momentum), density: self.density.max(other.density) }
    }

    /// Weights on squared components that make them relative. Either part may all but vanish, so each is
    /// measured against at least a hundredth of the other.
    fn weights(self) -> [f64; 4] {
        let weight = |own: f64, other: f64| own.max(0.01 * other).powi(-2);
        let momentum = weight(self.momentum, self.density);
        [momentum, momentum, momentum, weight(self.density, self.momentum)]
    }

    pub fn relative_to(self, whole: Self) -> f64 {
        let weights = whole.weights();
        (self.momentum.powi(2) * weights[0] + self.density.powi(2) * weights[DENSITY]).sqrt()
    }
}

/// What one cycle did, in the iterate's own scale.
pub struct Change {
    /// The cycle's result.
    pub result: Size,
    /// That result less the iterate it began from.
    pub update: Size,
    /// How far the iterate had moved since the cycle before, and how much that changed the update.
    pub secant: Option<(Size, Size)>,
}

/// The constant term of a linear problem.
enum Constant {
    /// The nonlinear step has none.
    Absent,
    /// To be added after each step of the next cycle, which starts from zero.
    EachStep,
    /// What that cycle made of it. Cycles are affine, so adding this once stands for all those additions.
    EachCycle,
}

pub struct Cycle<'a> {
    pub operator: &'a mut dyn Operator,
    monitor: &'a Monitor,
    method: Method,
    anderson: Anderson,
    /// The iterate's populations.
    state: Vector,
    /// Its moments, and the update of density and momentum once it has been through a cycle.
    current: Pair,
    /// What the mixing last added to those moments.
    leap: Vector,
    spare: Vector,
    scratch: Option<Vector>,
    drag: Vector,
    correction: Option<Correction>,
    constant: Constant,
    constant_term: Vector,
    /// Density and momentum as the cycle began, and the same and the update from the cycle before.
    cells: Vector,
    last: Pair,
    has_last: bool,
    /// Density and momentum of the exact state, times a scale that is none while that state is zero.
    committed: Vector,
    committed_scale: Option<f64>,
}

struct Correction {
    oseen: Oseen,
    drift: Vector,
    constant_drift: Vector,
    before_drift: Vector,
}

impl<'a> Cycle<'a> {
    /// Allocates for `method`, which must need at least as much as any that follows it.
    pub fn new(
        operator: &'a mut dyn Operator,
        monitor: &'a Monitor,
        model: &Model,
        rule: Rule,
        base: Option<&Field<f64>>,
        method: Method,
    ) -> Result<Self> {
        let layout = model.layout();
        let (drag, cells) = (operator.allocate(layout, 1)?, operator.allocate(layout, 4)?);
        operator.write(drag, &model.drag)?;
        let mut correction = None;
        if method.correction > 0.0 {
            let oseen = Oseen::new(operator, monitor, model, rule, drag)?;
            if let Some(base) = base {
                operator.write(cells, base)?;
                oseen.set_wind(operator, cells)?;
            }
            let mut allocate = || operator.allocate(layout, 4);
            correction = Some(Correction {
                oseen,
                drift: allocate()?,
                constant_drift: allocate()?,
                before_drift: allocate()?,
            });
        }
        // The other moments follow density and momentum within a few steps, but for the stress in a fast flow.
        let is_fast = model.inlet_speed() > FAST_CELL_REYNOLDS * model.viscosity;
        let mixed = if is_fast && method.history > 0 { 10 } else { 4 };
        let mut allocate = |components| operator.allocate(layout, components);
        Ok(Self {
            state: allocate(Q)?,
            current: Pair { result: allocate(mixed)?, update: allocate(4)? },
            leap: allocate(mixed)?,
            spare: allocate(Q)?,
            scratch: method.stages.iter().any(|stage| stage.blend != 1.0).then(|| allocate(Q)).transpose()?,
            constant_term: allocate(Q)?,
            last: Pair { result: allocate(4)?, update: allocate(4)? },
            has_last: false,
            committed: allocate(4)?,
            committed_scale: None,
            anderson: Anderson::new(method.depth(mixed)),
            constant: Constant::Absent,
            operator,
            monitor,
            method,
            drag,
            correction,
            cells,
        })
    }

    pub fn method(&self) -> Method {
        self.method
    }

    pub fn switch_to(&mut self, method: Method) {
        self.method = method;
        self.anderson.restart(self.operator, method.depth(self.leap.components));
    }

    /// Where a linear problem's constant term goes before [`start_linear`](Self::start_linear).
    pub fn constant_term(&self) -> Vector {
        self.constant_term
    }

    fn start(&mut self, constant: Constant) -> Result<()> {
        (self.constant, self.has_last) = (constant, false);
        self.operator.combine(self.state, 0.0, &[])?;
        self.operator.combine(self.current.result, 0.0, &[])
    }

    fn observe(&mut self) -> Result<()> {
        self.operator.apply(Stencil::Moments, &[self.state], self.current.result)
    }

    pub fn start_linear(&mut self) -> Result<()> {
        self.start(Constant::EachStep)
    }

    /// Adds the iterate, which is `scale` times its true size, to the exact state, and returns that state's size.
    pub fn commit(&mut self, scale: f64) -> Result<Size> {
        self.anderson.shift(self.operator, self.current.result)?;
        self.operator.accumulate(1.0 / scale, self.state)?;
        let (own, own_scale) = self.committed_scale.map_or((0.0, scale), |earlier| (1.0, earlier));
        self.operator.combine(self.committed, own, &[((own_scale / scale) as f32, self.current.result)])?;
        self.committed_scale = Some(own_scale);
        Ok(Size::from_squares(self.operator.dots(&[(self.committed, self.committed)])?[0])
            .scaled(1.0 / own_scale))
    }

    /// Hands over the exact state, leaving zero.
    pub fn take_exact(&mut self) -> Result<Field<f64>> {
        self.committed_scale = None;
        self.operator.take_exact()
    }

    /// Call when increments change their scale.
    pub fn rescale(&mut self) {
        self.anderson.forget_newest(self.operator);
    }

    /// Starts from a weighted sum of states.
    pub fn start_from(&mut self, states: &[(f64, &Field<f64>)]) -> Result<()> {
        self.start(Constant::Absent)?;
        for &(weight, state) in states {
            self.operator.write(self.spare, state)?;
            self.operator.combine(self.state, 1.0, &[(weight as f32, self.spare)])?;
        }
        self.observe()
    }

    /// Starts from fluid that moves with the inlet wherever the drag lets it.
    pub fn start_from_inlet(&mut self, model: &Model) -> Result<()> {
        self.start(Constant::Absent)?;
        let layout = model.layout();
        let velocity = Field::from_fn(layout, |[x, y, z]| {
            let drag = |y: usize| model.drag.at::<1>([x, y.min(layout.ny - 1), z])[0].max(0.0);
            [0.0, model.inlet.at::<3>([x, 0, z])[1] / (1.0 + drag(y) + drag(y + 1)).powi(2), 0.0]
        })?;
        let (faces, pressure) = (self.operator.allocate(layout, 3)?, self.operator.allocate(layout, 1)?);
        self.operator.write(faces, &velocity)?;
        match self.correction.as_mut().filter(|_| self.method.correction > 0.0) {
            Some(correction) => correction.oseen.guess(self.operator, faces, self.state)?,
            None => self.operator.apply(
                Stencil::Lift { ends: true },
                &[faces, pressure, self.drag],
                self.state,
            )?,
        }
        self.operator.release(faces);
        self.operator.release(pressure);
        self.observe()
    }

    fn filter_and_correct(&mut self, rule: Rule) -> Result<()> {
        let (operator, x) = (&mut *self.operator, &mut self.state);
        let mut correction = self.correction.as_mut().filter(|_| self.method.correction > 0.0);

        let source = matches!(self.constant, Constant::EachStep).then_some(self.constant_term);
        let last_stage = self.method.stages.last().expect("a method has a stage");
        for (number, stage) in self.method.stages.iter().enumerate() {
            if let Some(correction) = correction.as_ref().filter(|_| number + 1 == self.method.stages.len()) {
                operator.apply(Stencil::Moments, &[*x], correction.before_drift)?;
            }
            let (from, to, scratch) = (*x, self.spare, self.scratch.unwrap_or(*x));
            operator.march(
                March { rule, steps: stage.steps, blend: stage.blend, from, to, scratch, source },
                self.monitor,
            )?;
            self.monitor.count_sweeps(stage.steps as u64);
            (*x, self.spare) = (to, from);
        }

        if let Some(Correction { oseen, drift, constant_drift, before_drift }) = &mut correction {
            operator.apply(Stencil::Moments, &[*x], *drift)?;
            match self.constant {
                Constant::Absent => {
                    oseen.set_wind(operator, *drift)?;
                    operator.combine(*drift, 1.0, &[(-1.0, *before_drift)])?;
                }
                Constant::EachStep => {
                    operator.combine(*drift, 1.0, &[(-1.0, *before_drift)])?;
                    operator.combine(*constant_drift, 0.0, &[(1.0, *drift)])?;
                }
                Constant::EachCycle => {
                    operator.combine(*drift, 1.0, &[(-1.0, *before_drift), (1.0, *constant_drift)])?
                }
            }
        }
        match self.constant {
            Constant::Absent => {}
            Constant::EachStep => {
                operator.combine(self.constant_term, 0.0, &[(1.0, *x)])?;
                self.constant = Constant::EachCycle;
            }
            Constant::EachCycle => operator.combine(*x, 1.0, &[(1.0, self.constant_term)])?,
        }
        if let Some(Correction { oseen, drift, .. }) = correction {
            self.monitor.check()?;
            oseen.correct(
                operator,
                *drift,
                self.method.correction / (last_stage.blend * last_stage.steps as f32),
                *x,
            )?;
        }

        Ok(())
    }

    /// Replaces the iterate by the result of one cycle under `rule`.
    pub fn run(&mut self, rule: Rule) -> Result<Change> {
        self.operator.combine(self.cells, 0.0, &[(1.0, self.current.result)])?;
        self.filter_and_correct(rule)?;
        self.observe()?;
        let (operator, Pair { result, update }) = (&mut *self.operator, &self.current);
        operator.combine(*update, 0.0, &[(1.0, *result), (-1.0, self.cells)])?;
        let last = &mut self.last;
        operator.combine(last.result, -1.0, &[(1.0, self.cells)])?;
        operator.combine(last.update, -1.0, &[(1.0, *update)])?;
        let squares =
            operator.dots(&[*update, last.result, last.update, *result].map(|vector| (vector, vector)))?;
        std::mem::swap(&mut last.result, &mut self.cells);
        operator.combine(last.update, 0.0, &[(1.0, *update)])?;
        let secant = self.has_last.then(|| (Size::from_squares(squares[1]), Size::from_squares(squares[2])));
        self.has_last = true;
        Ok(Change { result: Size::from_squares(squares[3]), update: Size::from_squares(squares[0]), secant })
    }

    /// How far the mixing has just moved the iterate from the cycle's result.
    pub fn extrapolation(&mut self) -> Result<Size> {
        Ok(Size::from_squares(self.operator.dots(&[(self.leap, self.leap)])?[0]))
    }

    /// Mixes the last cycle's result with those before it. `whole` is the size of the solution.
    pub fn mix(&mut self, whole: Size) -> Result<()> {
        self.monitor.check()?;
        let unmixed = self.current.result;
        self.current = self.anderson.mix(self.operator, self.current, whole.weights())?;
        self.operator.combine(self.leap, 0.0, &[(1.0, self.current.result), (-1.0, unmixed)])?;
        self.operator.apply(Stencil::AddMoments, &[self.leap], self.state)
    }
}
