//! The exact state of a solve and the f64 work on it, on a GPU that has f64.

use std::sync::Arc;

use rayon::prelude::*;

use super::queue::{Array, Call, Queue};
use super::shaders::Shader;
use super::vectors::{Arrays, combine, dots};
use crate::backend::{Residual, Source};
use crate::error::Result;
use crate::lattice::collision::Rates;
use crate::lattice::d3q19::Q;
use crate::lattice::{Field, Layout, Model, Rule};

/// Planes of a source that the host works out between two uploads.
const SOURCE_PLANES: usize = 32;

pub struct DeviceExact {
    model: Arc<Model>,
    state: Array,
    drag: Array,
    base: Array,
    inlet: Array,
    /// Uploaded on first use.
    source: Option<Array>,
    norms: Array,
}

impl DeviceExact {
    pub fn new(
        queue: &mut Queue,
        doubles: &mut Arrays<f64>,
        model: &Arc<Model>,
        base: Option<&Field<f64>>,
    ) -> Result<Self> {
        let mut uploaded = |field: &Field<f64>| {
            let array = doubles.array(queue, field.layout(), field.components())?;
            queue.write(&array, 0, field.values()).map(|()| array)
        };
        let (drag, inlet) = (uploaded(&model.drag)?, uploaded(&model.inlet)?);
        // The forward rule reads no base, so anything may be bound in its place.
        let base = base.map_or(Ok(drag.clone()), uploaded)?;
        let (state, norms) =
            (doubles.array(queue, model.layout(), Q)?, doubles.array(queue, model.layout(), 2)?);
        Ok(Self { model: model.clone(), state, drag, base, inlet, source: None, norms })
    }

    fn shader(&self, file: &'static str, rule: Rule) -> Shader {
        Shader { file, double: true, physics: Some((self.model.collision, rule)) }
    }

    pub fn observe(&self, queue: &mut Queue, flow: &Array) -> Result<()> {
        queue.call(Call::each_cell(
            self.shader("observe", Rule::Forward),
            &[flow],
            &[&self.state, &self.drag, &self.base, &self.inlet],
        ))
    }

    pub fn residual(
        &mut self,
        queue: &mut Queue,
        doubles: &mut Arrays<f64>,
        rule: Rule,
        source: Option<Source>,
        scale: f64,
        out: &Array,
    ) -> Result<Residual> {
        if let (Some(source), None) = (source, &self.source) {
            let array = doubles.array(queue, self.model.layout(), Q)?;
            upload_source(queue, &array, self.model.layout(), source)?;
            self.source = Some(array);
        }
        let Rates { keep, unit, forcing, keep_across, reflect } = Rates::new(self.model.viscosity);
        let read =
            [&self.state, &self.drag, &self.base, &self.inlet, self.source.as_ref().unwrap_or(&self.drag)];
        queue.call(Call {
            numbers: &[keep, unit, forcing, scale, keep_across, reflect],
            choice: usize::from(source.is_some()),
            ..Call::each_cell(self.shader("residual", rule), &[out, &self.norms], &read)
        })?;
        let [change, state, ..] = dots(queue, doubles, &[(self.norms.clone(), self.norms.clone())])?[0];
        Ok(Residual { change, state })
    }

    pub fn accumulate(&self, queue: &mut Queue, scale: f64, increment: &Array) -> Result<()> {
        combine::<f64>(queue, &self.state, 1.0, &[(scale, increment)])
    }

    pub fn take(&self, queue: &mut Queue) -> Result<Field<f64>> {
        let mut state = Field::zeros(self.model.layout(), Q)?;
        queue.read(&self.state, state.values_mut())?;
        combine::<f64>(queue, &self.state, 0.0, &[]).map(|()| state)
    }
}

fn upload_source(queue: &mut Queue, array: &Array, layout: Layout, source: Source) -> Result<()> {
    let plane = Q * layout.stride();
    let mut planes = Field::<f64>::zeros(Layout { ny: SOURCE_PLANES.min(layout.ny), ..layout }, Q)?;
    for first in (0..layout.ny).step_by(SOURCE_PLANES) {
        let values = &mut planes.values_mut()[..SOURCE_PLANES.min(layout.ny - first) * plane];
        values
            .par_chunks_exact_mut(plane)
            .enumerate()
            .for_each(|(offset, values)| source(first + offset, values));
        queue.write(array, first * plane, values)?;
    }
    Ok(())
}
