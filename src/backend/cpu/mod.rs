//! The CPU back end: SIMD within a plane, rayon across planes.

pub mod exact;
mod march;
mod simd;
mod stencils;
mod step;
mod vectors;

pub use march::{Buffers, march};
pub(super) use simd::LEVEL;
pub use simd::{Precision, instruction_set};
pub use step::Coefficients;

use std::sync::Arc;

use rayon::prelude::*;

use super::arena::Arena;
use super::{March, NOT_LOADED, Operator, Residual, Source, Stencil, Vector};
use crate::error::Result;
use crate::lattice::d3q19::Q;
use crate::lattice::{Field, Layout, Model, Rule};
use crate::monitor::Monitor;

/// The exact state of a solve and the f64 work on it, on the host. A GPU without f64 uses this too.
pub struct HostExact {
    model: Arc<Model>,
    base: Option<Arc<Field<f64>>>,
    state: Field<f64>,
}

impl HostExact {
    pub fn new(model: &Arc<Model>, base: Option<&Arc<Field<f64>>>) -> Result<Self> {
        Ok(Self { model: model.clone(), base: base.cloned(), state: Field::zeros(model.layout(), Q)? })
    }

    pub fn residual(
        &mut self,
        rule: Rule,
        source: Option<Source>,
        scale: f64,
        out: &mut Field<f32>,
    ) -> Residual {
        let coefficients = Coefficients::exact(&self.model, self.base.as_deref());
        exact::residual(&coefficients, rule, source, &mut self.state, scale, out)
    }

    pub fn flow(&mut self) -> Result<Field<f64>> {
        exact::flow_of(&self.model, &mut self.state)
    }

    pub fn accumulate(&mut self, scale: f64, increment: &Field<f32>) {
        self.state.planes_mut().for_each(|(y, plane)| {
            plane
                .iter_mut()
                .zip(increment.plane(y))
                .for_each(|(value, &add)| *value += scale * f64::from(add));
        });
    }

    pub fn take(&mut self) -> Result<Field<f64>> {
        Ok(std::mem::replace(&mut self.state, Field::zeros(self.model.layout(), Q)?))
    }
}

struct Loaded {
    exact: HostExact,
    drag: Vector,
    inlet: Field<f32>,
    base: Option<Field<f32>>,
}

#[derive(Default)]
pub struct CpuOperator {
    vectors: Arena<Field<f32>>,
    loaded: Option<Loaded>,
}

impl Operator for CpuOperator {
    fn allocate(&mut self, layout: Layout, components: usize) -> Result<Vector> {
        let clear = |field: &mut Field<f32>| field.planes_mut().for_each(|(_, plane)| plane.fill(0.0));
        self.vectors.allocate(layout, components, || Field::zeros(layout, components), clear)
    }

    fn release(&mut self, vector: Vector) {
        self.vectors.release(vector);
    }

    fn reset(&mut self) {
        self.vectors.release_all();
        self.loaded = None;
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn bytes(&self) -> usize {
        self.vectors.iter().map(Field::bytes).sum()
    }

    fn write(&mut self, vector: Vector, field: &Field<f64>) -> Result<()> {
        self.vectors.lend(vector, |out, _| {
            out.planes_mut().for_each(|(y, plane)| {
                plane.iter_mut().zip(field.plane(y)).for_each(|(to, &from)| *to = from as f32);
            });
        });
        Ok(())
    }

    fn read(&mut self, vector: Vector) -> Result<Field<f32>> {
        self.vectors.get(vector).map(|value| value)
    }

    fn load(&mut self, model: &Arc<Model>, base: Option<&Arc<Field<f64>>>) -> Result<Vector> {
        let drag = self.allocate(model.layout(), 1)?;
        self.loaded = Some(Loaded {
            exact: HostExact::new(model, base)?,
            drag,
            inlet: model.inlet.rounded()?,
            base: base.map(|base| base.rounded()).transpose()?,
        });
        self.write(drag, &model.drag).map(|()| drag)
    }

    fn march(
        &mut self,
        March { rule, steps, blend, from, to, scratch, source }: March,
        monitor: &Monitor,
    ) -> Result<()> {
        let Loaded { exact, drag, inlet, base } = self.loaded.as_ref().expect(NOT_LOADED);
        let Model { collision, viscosity, .. } = *exact.model;
        let has_scratch = scratch != from;
        self.vectors.lend(from, |from, others| {
            others.lend(to, |to, others| {
                let mut run = |scratch: Option<&mut Field<f32>>, others: &mut Arena<Field<f32>>| {
                    let (source, drag) = (source.map(|source| others.get(source)), others.get(*drag));
                    let coefficients =
                        Coefficients { collision, viscosity, drag, inlet, base: base.as_ref() };
                    march(&coefficients, rule, steps, blend, Buffers { from, to, scratch, source }, monitor)
                };
                if has_scratch {
                    others.lend(scratch, |scratch, others| run(Some(scratch), others))
                } else {
                    run(None, others)
                }
            })
        })
    }

    fn residual(&mut self, rule: Rule, source: Option<Source>, scale: f64, out: Vector) -> Result<Residual> {
        let loaded = self.loaded.as_mut().expect(NOT_LOADED);
        if rule == Rule::Forward {
            loaded.base = Some(loaded.exact.flow()?.rounded()?);
        }
        Ok(self.vectors.lend(out, |out, _| loaded.exact.residual(rule, source, scale, out)))
    }

    fn accumulate(&mut self, scale: f64, increment: Vector) -> Result<()> {
        self.loaded.as_mut().expect(NOT_LOADED).exact.accumulate(scale, self.vectors.get(increment));
        Ok(())
    }

    fn take_exact(&mut self) -> Result<Field<f64>> {
        self.loaded.as_mut().expect(NOT_LOADED).exact.take()
    }

    fn combine(&mut self, out: Vector, own: f32, terms: &[(f32, Vector)]) -> Result<()> {
        self.vectors.lend(out, |out, others| {
            let terms: Vec<_> = terms.iter().map(|&(factor, vector)| (factor, others.get(vector))).collect();
            vectors::combine(out, own, &terms);
        });
        Ok(())
    }

    fn dots(&mut self, pairs: &[(Vector, Vector)]) -> Result<Vec<[f64; 4]>> {
        let pairs: Vec<_> = pairs.iter().map(|&(a, b)| (self.vectors.get(a), self.vectors.get(b))).collect();
        Ok(vectors::dots(&pairs))
    }

    fn apply(&mut self, stencil: Stencil, inputs: &[Vector], out: Vector) -> Result<()> {
        self.vectors.lend(out, |out, others| {
            let inputs: Vec<_> = inputs.iter().map(|&input| others.get(input)).collect();
            stencils::apply(stencil, &inputs, out);
        });
        Ok(())
    }
}
