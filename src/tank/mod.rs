//! Transient flow in a box, coupled both ways with jointed rigid bodies.
//!
//! `water` is the flow solver, a `basin` says what is in it, and `immersion` is the side of it that any engine
//! meets. A `scene` adds the embedded engine's bodies and their `gait`, and `run` steps the two together, with
//! `coupling` to make them agree.

mod basin;
mod coupling;
mod gait;
mod immersion;
mod relaxation;
mod run;
mod scene;
pub mod water;

pub use basin::{Basin, Outline};
pub use gait::{Aim, Gait};
pub use immersion::{Exchange, Forecast, Immersion, largest_mismatch, squeezed_cells};
pub use relaxation::{Iteration, Rule};
pub use run::{Moment, Reading, Run};
pub use scene::{Coupling, Figure, Mass, Scene, Stage};

/// The name of a run's one stage in its progress, where a sweep is a step.
pub const STAGE: &str = "steps";
