//! The Tesseract under `/tank`: water and jointed bodies over time. It has no derivatives.
//!
//! The inputs (`schema`) are read by `basin` and `bodies` into a scene, whose run is recorded by `outputs`
//! and `fields` and judged in `warnings`. `simulation` offers the same water to an outside engine.

mod basin;
mod bodies;
mod fields;
mod outputs;
mod schema;
mod simulation;
mod warnings;

pub use basin::{grid, setup};
pub use bodies::names as body_names;
pub use fields::Plane;
pub use outputs::{DIAGNOSTICS, READINGS};

use std::sync::Arc;

use crate::error::Result;
use crate::flow::Context;
use crate::protocol::{Intake, Model, Reply, Schema, Simulator, Tesseract, Value};
use crate::tank::{Run, STAGE, Scene, Stage};
use crate::tesseracts::shapes::Input;
use crate::workers::{Demand, Failure};
use outputs::{Outputs, Record};
use simulation::TankSimulator;
use warnings::Warnings;

pub struct Tank {
    schema: Schema,
    simulator: Arc<TankSimulator>,
}

impl Default for Tank {
    fn default() -> Self {
        Self { schema: schema::schema(), simulator: Arc::default() }
    }
}

fn scene(inputs: &Value) -> Result<Scene> {
    let input = |name| Input::new(inputs, name);
    let (coupling, iteration) = basin::coupling(inputs)?;
    Ok(Scene {
        setup: basin::setup(inputs)?,
        figures: bodies::figures(inputs)?,
        obstacles: input("obstacles").parts()?,
        is_dry: inputs.get("dry"),
        friction: Some(input("friction").not_negative()?).filter(|_| inputs.get("contacts")),
        substeps: input("substeps").count(1, 10_000)?,
        coupling,
        iteration,
        most_passes: input("coupling").at("passes").count(1, 1000)?,
    })
}

impl Tesseract for Tank {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn output_types(&self, inputs: &Value) -> Result<Value> {
        Ok(Outputs::of(inputs)?.tree(None))
    }

    fn prepare(&self, inputs: Value, intake: &mut Intake) -> Result<Box<dyn Model>, Failure> {
        let outputs = Outputs::of(&inputs)?;
        let shape = if inputs.get("dry") { [1; 3] } else { outputs.grid.shape };
        intake.claim_grid(shape, basin::mesh_bytes(&inputs))?;
        let stage = scene(&inputs)?.stage()?;
        Ok(Box::new(TankModel { stage, outputs, identity: inputs.identity() }))
    }

    fn simulator(&self) -> Option<Arc<dyn Simulator>> {
        Some(self.simulator.clone())
    }
}

struct TankModel {
    stage: Stage,
    outputs: Outputs,
    identity: u128,
}

impl Model for TankModel {
    fn demand(&self) -> Demand {
        // A dry run has no cells. It is queued with the grids that take about as long.
        let like_cells = (self.stage.work().saturating_mul(self.outputs.steps) / 20).clamp(1, 100_000);
        let shape = if self.stage.is_dry { [like_cells, 1, 1] } else { self.outputs.grid.shape };
        let bytes = self.outputs.bytes().saturating_add(self.stage.bytes);
        Demand { shape, solution: self.identity, memory: bytes..=bytes }
    }

    fn apply(&self, context: &mut Context) -> Result<Reply> {
        let (basin, monitor, steps) = (&self.stage.basin, context.monitor, self.outputs.steps);
        let mut warnings = Warnings::default();
        let (mut run, mut record) = (Run::new(&self.stage, context.device)?, Record::default());
        monitor.begin_stage(STAGE);
        for step in 1..=steps {
            let moment = run.step(monitor)?;
            self.outputs.add(&mut record, step, &moment, &mut run)?;
            warnings.watch(basin, &moment);
            monitor.count_sweeps(1);
            let residual = moment.diagnostics.map_or(0.0, |diagnostics| diagnostics.pressure_residual);
            monitor.report(residual, step as f64 / steps as f64);
        }
        Ok(Reply { body: self.outputs.tree(Some(record)), warnings: warnings.sentences() })
    }
}
