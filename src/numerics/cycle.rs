//! One cycle of the iteration, in f32: march through a filter, correct the slow modes, and mix.

use std::sync::Arc;

use super::anderson::{Anderson, Pair};
use super::oseen::Oseen;
use super::plan::{Method, Stage};
use super::size::Size;
use crate::backend::{March, Operator, Residual, Source, Stencil, Vector};
use crate::error::Result;
use crate::lattice::d3q19::Q;
use crate::lattice::{Field, Model, Rule};
use crate::monitor::Monitor;

/// Above this, the stress is mixed along with density and momentum.
const FAST_CELL_REYNOLDS: f64 = 8.0;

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

/// What that term is: the exact state's residual under a rule and a source, times a scale.
#[derive(Clone, Copy)]
pub struct Equation<'a> {
    pub rule: Rule,
    pub source: Option<Source<'a>>,
    pub scale: f64,
}

pub struct Cycle<'a> {
    operator: &'a mut dyn Operator,
    monitor: &'a Monitor,
    method: Method,
    anderson: Anderson,
    /// The iterate's populations.
    state: Vector,
    /// Its moments, and the update of density and momentum once it has been through a cycle.
    current: Pair,
    spare: Vector,
    drag: Vector,
    /// None if the plain march is the only method.
    accelerators: Option<Accelerators>,
    constant: Constant,
    /// The update from the cycle before, and its size if there was one.
    last_update: Vector,
    last_size: Option<Size>,
    /// Density and momentum of the exact state, times a scale that is none while that state is zero.
    committed: Vector,
    committed_scale: Option<f64>,
}

/// What only the faster methods need.
struct Accelerators {
    scratch: Vector,
    constant_term: Vector,
    /// What the mixing last added to the iterate's moments.
    leap: Vector,
    oseen: Oseen,
    drift: Vector,
    constant_drift: Vector,
    before_drift: Vector,
}

impl<'a> Cycle<'a> {
    /// Loads the model, and allocates for `method`, which must need at least as much as any that follows it.
    pub fn new(
        operator: &'a mut dyn Operator,
        monitor: &'a Monitor,
        model: &Arc<Model>,
        rule: Rule,
        base: Option<&Arc<Field<f64>>>,
        method: Method,
    ) -> Result<Self> {
        let layout = model.layout();
        let (drag, last_update) = (operator.load(model, base)?, operator.allocate(layout, 4)?);
        // The other moments follow density and momentum within a few steps, but for the stress in a fast flow.
        let is_fast = model.inlet_speed() > FAST_CELL_REYNOLDS * model.viscosity;
        let mixed = if is_fast && method.history > 0 { 10 } else { 4 };
        let mut accelerators = None;
        if method.history > 0 {
            let oseen = Oseen::new(operator, monitor, model, rule, drag)?;
            if let Some(base) = base {
                operator.write(last_update, base)?;
                oseen.set_wind(operator, last_update)?;
            }
            let mut allocate = |components| operator.allocate(layout, components);
            accelerators = Some(Accelerators {
                scratch: allocate(Q)?,
                constant_term: allocate(Q)?,
                leap: allocate(mixed)?,
                oseen,
                drift: allocate(4)?,
                constant_drift: allocate(4)?,
                before_drift: allocate(4)?,
            });
        }
        let mut allocate = |components| operator.allocate(layout, components);
        Ok(Self {
            state: allocate(Q)?,
            current: Pair { result: allocate(mixed)?, update: allocate(4)? },
            spare: allocate(Q)?,
            last_update,
            last_size: None,
            committed: allocate(4)?,
            committed_scale: None,
            anderson: Anderson::new(method.depth(mixed)),
            constant: Constant::Absent,
            operator,
            monitor,
            method,
            drag,
            accelerators,
        })
    }

    pub fn method(&self) -> Method {
        self.method
    }

    pub fn switch_to(&mut self, method: Method) {
        self.method = method;
        self.anderson.restart(self.operator, method.depth(self.current.result.components));
    }

    /// Takes the exact state's residual, which is the constant term for [`start_linear`](Self::start_linear).
    pub fn residual(&mut self, Equation { rule, source, scale }: Equation) -> Result<Residual> {
        let out = self.accelerators.as_ref().map_or(self.spare, |accelerators| accelerators.constant_term);
        self.operator.residual(rule, source, scale, out)
    }

    /// Whether each cycle goes straight into the exact state; see [`march_update`](Self::march_update).
    pub fn is_irrevocable(&self) -> bool {
        self.accelerators.is_none() && !matches!(self.constant, Constant::Absent)
    }

    fn start(&mut self, constant: Constant) -> Result<()> {
        (self.constant, self.last_size) = (constant, None);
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
        if !self.is_irrevocable() {
            self.operator.accumulate(1.0 / scale, self.state)?;
        }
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
            [0.0, model.inlet.at::<3>([x, 0, z])[1] / (1.0 + drag(y) + drag(y + 1)).powi(2), 0.0, 0.0]
        })?;
        // Neither update is needed before the first cycle.
        let (faces, pressure) = (self.current.update, self.last_update);
        self.operator.write(faces, &velocity)?;
        self.operator.combine(pressure, 0.0, &[])?;
        match self.accelerators.as_mut().filter(|_| self.method.correction > 0.0) {
            Some(accelerators) => accelerators.oseen.guess(self.operator, faces, self.state)?,
            None => self.operator.apply(
                Stencil::Lift { ends: true },
                &[faces, pressure, self.drag],
                self.state,
            )?,
        }
        self.observe()
    }

    fn march(&mut self, rule: Rule, Stage { steps, blend }: Stage, source: Option<Vector>) -> Result<()> {
        let (from, to) = (self.state, self.spare);
        let scratch = self.accelerators.as_ref().map_or(from, |accelerators| accelerators.scratch);
        self.operator.march(March { rule, steps, blend, from, to, scratch, source }, self.monitor)?;
        self.monitor.count_sweeps(steps as u64);
        (self.state, self.spare) = (to, from);
        Ok(())
    }

    /// The plain march of a linear problem, in two arrays. With `r` for the constant term and `n` steps a cycle,
    /// the first update is `(1 + A + ... + A^(n-1)) r`, and each later one is `A^n` times the last. So the state
    /// holds only the update, the exact state adds it up, and `r` is worked out anew each time that it is needed.
    fn march_update(&mut self, rule: Rule, equation: Equation) -> Result<()> {
        let stage = self.method.stages[0];
        if matches!(self.constant, Constant::EachStep) {
            for _ in 0..stage.steps {
                self.march(rule, Stage { steps: 1, ..stage }, None)?;
                self.residual(equation)?;
                self.operator.combine(self.state, 1.0, &[(1.0, self.spare)])?;
            }
            self.constant = Constant::EachCycle;
        } else {
            self.march(rule, stage, None)?;
        }
        self.operator.accumulate(1.0 / equation.scale, self.state)?;
        self.operator.apply(Stencil::Moments, &[self.state], self.current.update)?;
        self.operator.combine(self.current.result, 1.0, &[(1.0, self.current.update)])
    }

    fn filter_and_correct(&mut self, rule: Rule) -> Result<()> {
        let (&last, earlier) = self.method.stages.split_last().expect("a method has a stage");
        let Some(Accelerators { constant_term, drift, constant_drift, before_drift, .. }) = self.accelerators
        else {
            return self.march(rule, last, None);
        };
        let (source, corrects) = (
            matches!(self.constant, Constant::EachStep).then_some(constant_term),
            self.method.correction > 0.0,
        );
        earlier.iter().try_for_each(|&stage| self.march(rule, stage, source))?;
        if corrects {
            self.operator.apply(Stencil::Moments, &[self.state], before_drift)?;
        }
        self.march(rule, last, source)?;

        let (operator, x) = (&mut *self.operator, self.state);
        let oseen =
            self.accelerators.as_mut().filter(|_| corrects).map(|accelerators| &mut accelerators.oseen);
        if let Some(oseen) = &oseen {
            operator.apply(Stencil::Moments, &[x], drift)?;
            match self.constant {
                Constant::Absent => {
                    oseen.set_wind(operator, drift)?;
                    operator.combine(drift, 1.0, &[(-1.0, before_drift)])?;
                }
                Constant::EachStep => {
                    operator.combine(drift, 1.0, &[(-1.0, before_drift)])?;
                    operator.combine(constant_drift, 0.0, &[(1.0, drift)])?;
                }
                Constant::EachCycle => {
                    operator.combine(drift, 1.0, &[(-1.0, before_drift), (1.0, constant_drift)])?
                }
            }
        }
        match self.constant {
            Constant::Absent => {}
            Constant::EachStep => {
                operator.combine(constant_term, 0.0, &[(1.0, x)])?;
                self.constant = Constant::EachCycle;
            }
            Constant::EachCycle => operator.combine(x, 1.0, &[(1.0, constant_term)])?,
        }
        let Some(oseen) = oseen else { return Ok(()) };
        self.monitor.check()?;
        oseen.correct(operator, drift, self.method.correction / (last.blend * last.steps as f32), x)
    }

    /// Replaces the iterate by the result of one cycle under `rule`.
    pub fn run(&mut self, rule: Rule, equation: Equation) -> Result<Change> {
        let Pair { result, update } = self.current;
        if self.is_irrevocable() {
            self.march_update(rule, equation)?;
        } else {
            self.operator.combine(update, 0.0, &[(1.0, result)])?;
            self.filter_and_correct(rule)?;
            self.observe()?;
            self.operator.combine(update, -1.0, &[(1.0, result)])?;
        }
        let answered = self.last_update;
        self.operator.combine(answered, -1.0, &[(1.0, update)])?;
        // Since the cycle before, the iterate has moved by that cycle's update and by the leap. The drift is spent.
        let moved = self.accelerators.as_ref().map_or(answered, |accelerators| accelerators.drift);
        if let Some(leap) = self.leap() {
            self.operator.combine(moved, 0.0, &[(1.0, update), (-1.0, answered), (1.0, leap)])?;
        }
        let squares =
            self.operator.dots(&[update, result, answered, moved].map(|vector| (vector, vector)))?;
        self.operator.combine(self.last_update, 0.0, &[(1.0, update)])?;
        let [update, result, answered, moved] = [0, 1, 2, 3].map(|n| Size::from_squares(squares[n]));
        let secant = self
            .last_size
            .replace(update)
            .map(|last| (if self.leap().is_some() { moved } else { last }, answered));
        Ok(Change { result, update, secant })
    }

    /// None if the method does not mix.
    fn leap(&self) -> Option<Vector> {
        self.accelerators.as_ref().filter(|_| self.method.history > 0).map(|accelerators| accelerators.leap)
    }

    /// How far the mixing has just moved the iterate from the cycle's result.
    pub fn extrapolation(&mut self) -> Result<Size> {
        let Some(leap) = self.leap() else { return Ok(Size::default()) };
        Ok(Size::from_squares(self.operator.dots(&[(leap, leap)])?[0]))
    }

    /// Mixes the last cycle's result with those before it. `whole` is the size of the solution.
    pub fn mix(&mut self, whole: Size) -> Result<()> {
        self.monitor.check()?;
        let (Some(leap), unmixed) = (self.leap(), self.current.result) else { return Ok(()) };
        self.current = self.anderson.mix(self.operator, self.current, whole.weights())?;
        self.operator.combine(leap, 0.0, &[(1.0, self.current.result), (-1.0, unmixed)])?;
        self.operator.apply(Stencil::AddMoments, &[leap], self.state)
    }
}
