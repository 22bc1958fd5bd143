//! The GPU back end, on wgpu. The kernels are in `shaders/`.

mod commands;
mod device;
mod exact;
mod queue;
mod shaders;
mod vectors;

pub use commands::{Commands, Dispatch, LARGEST_DESCRIPTION};
pub use device::{Gpu, GpuLimits, Pipeline, adapters};

use std::sync::Arc;

use super::cpu::HostExact;
use super::{March, NOT_LOADED, Operator, Residual, Source, Stencil, Vector};
use crate::error::Result;
use crate::lattice::collision::Rates;
use crate::lattice::d3q19::Q;
use crate::lattice::{Field, Layout, Model, Rule};
use crate::monitor::Monitor;
use exact::DeviceExact;
use queue::{Array, Call, Queue};
use shaders::Shader;
use vectors::Arrays;

/// Where the f64 work is done.
enum Exact {
    Device(Box<DeviceExact>),
    Host(HostExact),
}

struct Loaded {
    model: Arc<Model>,
    exact: Exact,
    drag: Array,
    base: Array,
    inlet: Array,
}

pub struct GpuOperator {
    queue: Queue,
    singles: Arrays<f32>,
    doubles: Arrays<f64>,
    loaded: Option<Loaded>,
    /// Cell updates called for since the host last waited.
    backlog: usize,
}

impl GpuOperator {
    pub fn new(gpu: Arc<Gpu>) -> Result<Self> {
        Ok(Self {
            queue: Queue::new(gpu)?,
            singles: Arrays::default(),
            doubles: Arrays::default(),
            loaded: None,
            backlog: 0,
        })
    }

    fn array(&self, vector: Vector) -> Array {
        self.singles.arena.get(vector).clone()
    }
}

fn write_rounded(queue: &mut Queue, array: &Array, field: &Field<f64>) -> Result<()> {
    queue.write(array, 0, field.rounded()?.values())
}

impl Operator for GpuOperator {
    fn allocate(&mut self, layout: Layout, components: usize) -> Result<Vector> {
        self.singles.allocate(&mut self.queue, layout, components)
    }

    fn release(&mut self, vector: Vector) {
        self.singles.arena.release(vector);
    }

    fn reset(&mut self) {
        self.queue.commands.abandon();
        self.singles.arena.release_all();
        self.doubles.arena.release_all();
        self.loaded = None;
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn bytes(&self) -> usize {
        self.singles.bytes() + self.doubles.bytes()
    }

    fn write(&mut self, vector: Vector, field: &Field<f64>) -> Result<()> {
        write_rounded(&mut self.queue, self.singles.arena.get(vector), field)
    }

    fn read(&mut self, vector: Vector) -> Result<Field<f32>> {
        let mut field = Field::zeros(vector.layout, vector.components)?;
        self.queue.read(self.singles.arena.get(vector), field.values_mut())?;
        Ok(field)
    }

    fn load(&mut self, model: &Arc<Model>, flow: Option<&Arc<Field<f64>>>) -> Result<Vector> {
        let (layout, drag_vector) = (model.layout(), self.allocate(model.layout(), 1)?);
        let (drag, queue) = (self.array(drag_vector), &mut self.queue);
        let mut array = |layout, components| self.singles.array(queue, layout, components);
        let (base, inlet) = (array(layout, 4)?, array(model.inlet.layout(), 3)?);
        write_rounded(queue, &drag, &model.drag)?;
        write_rounded(queue, &inlet, &model.inlet)?;
        flow.iter().try_for_each(|flow| write_rounded(queue, &base, flow))?;
        let has_room =
            (layout.values(Q) * size_of::<f64>()) as u64 <= queue.gpu().device.limits().max_buffer_size;
        let exact = if queue.gpu().limits.f64 && has_room {
            Exact::Device(Box::new(DeviceExact::new(queue, &mut self.doubles, model, flow.map(Arc::as_ref))?))
        } else {
            Exact::Host(HostExact::new(model, flow)?)
        };
        self.loaded = Some(Loaded { model: model.clone(), exact, drag, base, inlet });
        Ok(drag_vector)
    }

    fn march(
        &mut self,
        March { rule, steps, blend, from, to, scratch, source }: March,
        monitor: &Monitor,
    ) -> Result<()> {
        let (start, targets, source) = (
            self.array(from),
            [self.array(to), self.array(scratch)],
            source.map(|source| self.array(source)),
        );
        let Loaded { model, drag, base, inlet, .. } = self.loaded.as_ref().expect(NOT_LOADED);
        let shader = Shader { physics: Some((model.collision, rule)), ..Shader::single("step") };
        let Rates { keep, unit, forcing, keep_across, reflect } = Rates::single(model.viscosity);
        // A fraction of a second of work, so that a cancelled solve stops soon.
        let longest_backlog = if self.queue.gpu().is_software { 2_000_000 } else { 500_000_000 };
        let mut state = &start;
        for left in (0..steps).rev() {
            let (next, blends) = (&targets[left % 2], left == 0 && blend != 1.0);
            let read = [
                state,
                drag,
                base,
                inlet,
                source.as_ref().unwrap_or(drag),
                if blends { &start } else { drag },
            ];
            let choice = usize::from(source.is_some()) + 2 * usize::from(blends);
            self.queue.call(Call {
                numbers: &[keep, unit, forcing, blend.into(), keep_across, reflect],
                choice,
                ..Call::each_cell(shader, &[next], &read)
            })?;
            state = next;
            self.backlog += from.layout.cells();
            if self.backlog > longest_backlog {
                self.backlog = 0;
                self.queue.commands.finish()?;
            }
            monitor.check()?;
        }
        Ok(())
    }

    fn residual(&mut self, rule: Rule, source: Option<Source>, scale: f64, out: Vector) -> Result<Residual> {
        let (out, queue) = (self.array(out), &mut self.queue);
        let Loaded { exact, base, .. } = self.loaded.as_mut().expect(NOT_LOADED);
        match exact {
            Exact::Device(exact) => {
                if rule == Rule::Forward {
                    exact.observe(queue, base)?;
                }
                exact.residual(queue, &mut self.doubles, rule, source, scale, &out)
            }
            Exact::Host(exact) => {
                if rule == Rule::Forward {
                    write_rounded(queue, base, &exact.flow()?)?;
                }
                let mut change = Field::zeros(out.layout, Q)?;
                let norms = exact.residual(rule, source, scale, &mut change);
                queue.write(&out, 0, change.values()).map(|()| norms)
            }
        }
    }

    fn accumulate(&mut self, scale: f64, increment: Vector) -> Result<()> {
        let array = self.array(increment);
        match &mut self.loaded.as_mut().expect(NOT_LOADED).exact {
            Exact::Device(exact) => exact.accumulate(&mut self.queue, scale, &array),
            Exact::Host(exact) => {
                let mut field = Field::zeros(array.layout, Q)?;
                self.queue.read(&array, field.values_mut()).map(|()| exact.accumulate(scale, &field))
            }
        }
    }

    fn take_exact(&mut self) -> Result<Field<f64>> {
        match &mut self.loaded.as_mut().expect(NOT_LOADED).exact {
            Exact::Device(exact) => exact.take(&mut self.queue),
            Exact::Host(exact) => exact.take(),
        }
    }

    fn combine(&mut self, out: Vector, own: f32, terms: &[(f32, Vector)]) -> Result<()> {
        let arena = &self.singles.arena;
        let terms: Vec<_> =
            terms.iter().map(|&(factor, vector)| (f64::from(factor), arena.get(vector))).collect();
        vectors::combine::<f32>(&mut self.queue, arena.get(out), own.into(), &terms)
    }

    fn dots(&mut self, pairs: &[(Vector, Vector)]) -> Result<Vec<[f64; 4]>> {
        let pairs: Vec<_> = pairs.iter().map(|&(a, b)| (self.array(a), self.array(b))).collect();
        self.backlog = 0;
        vectors::dots(&mut self.queue, &mut self.singles, &pairs)
    }

    fn apply(&mut self, stencil: Stencil, inputs: &[Vector], out: Vector) -> Result<()> {
        let (file, choice, numbers) = match stencil {
            Stencil::Moments => ("stencils/moments", 0, [0.0; 3]),
            Stencil::Force { scale } => ("stencils/force", 0, [scale, 0.0, 0.0]),
            Stencil::Lift { .. } => ("stencils/lift", 0, [0.0; 3]),
            Stencil::Wind => ("stencils/wind", 0, [0.0; 3]),
            Stencil::Coarsen => ("stencils/coarsen", 0, [0.0; 3]),
            Stencil::AddMoments => ("stencils/add_moments", 0, [0.0; 3]),
            Stencil::Diagonal { viscosity } => ("stencils/diagonal", 0, [viscosity, 0.0, 0.0]),
            Stencil::RelaxVelocity { viscosity, sign, damping } => {
                ("stencils/momentum", 0, [viscosity, sign, damping])
            }
            Stencil::RelaxPressure { damping } => ("stencils/relax_pressure", 0, [damping, 0.0, 0.0]),
            Stencil::Defect { viscosity, sign } => ("stencils/momentum", 1, [viscosity, sign, 0.0]),
            Stencil::Restrict => ("stencils/restrict", 0, [0.0; 3]),
            Stencil::ProlongVelocity => ("stencils/prolong_velocity", 0, [0.0; 3]),
            Stencil::Prolong => ("stencils/prolong", 0, [0.0; 3]),
        };
        let arena = &self.singles.arena;
        let read: Vec<&Array> = inputs.iter().map(|&input| arena.get(input)).collect();
        let (planes, numbers) = (stencil.planes(out.layout), numbers.map(f64::from));
        self.queue.call(Call {
            planes,
            numbers: &numbers,
            choice,
            ..Call::each_cell(Shader::single(file), &[arena.get(out)], &read)
        })
    }
}
