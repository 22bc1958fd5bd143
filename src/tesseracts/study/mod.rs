//! The Tesseract under `/study`: conjugate heat transfer in physical units.
//!
//! The inputs (`schema`) become a `layout` of part, duct and grid, then a `case` that gives the physics its
//! arrays. The `model` solves it, and what comes back is named in `outputs` and judged in `warnings`.

mod case;
mod cell_size;
mod error_bar;
mod layout;
mod materials;
mod model;
mod outputs;
mod placing;
mod schema;
mod warnings;

pub use layout::Layout;
pub use outputs::DIAGNOSTICS;

use crate::error::Result;
use crate::protocol::{Intake, Model, Schema, Tesseract, Value};
use crate::study::Problem;
use crate::workers::Failure;
use case::Case;
use model::StudyModel;
use outputs::Outputs;

pub struct Study {
    schema: Schema,
}

impl Default for Study {
    fn default() -> Self {
        Self { schema: schema::schema() }
    }
}

impl Tesseract for Study {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn output_types(&self, inputs: &Value) -> Result<Value> {
        let outputs = Outputs::of(inputs);
        let cells = if outputs.fields.is_empty() { [0; 3] } else { layout::grid_shape(inputs)? };
        Ok(outputs.tree(cells, None))
    }

    fn prepare(&self, inputs: Value, intake: &mut Intake) -> Result<Box<dyn Model>, Failure> {
        let (outputs, solid_path) = (Outputs::of(&inputs), layout::solid_array(&inputs));
        let case = Case::read(inputs)?;
        let grid = case.layout.grid;
        // The physics keeps about three numbers of its own for each that it is given.
        intake.claim_grid(grid.shape, case.numbers().saturating_mul(4 * size_of::<f64>()))?;
        let (inputs, warnings) = case.on(&grid)?;
        let problem = Problem::new(inputs)?;
        let case = outputs.has_error_bar.then_some(case);
        Ok(Box::new(StudyModel { problem, grid, case, solid_path, outputs, warnings }))
    }
}
