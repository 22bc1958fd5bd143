//! The drivers: how a fixed point is reached, on any back end.

mod anderson;
pub mod conjugate;
mod converge;
mod cycle;
mod faces;
pub mod multigrid;
mod oseen;
mod plan;
mod size;

pub use converge::{Converged, Failure, Goal, Task, converge};
pub use plan::{Plan, accelerated_memory, working_memory};

/// A tiny grid costs a GPU as much as a middling one, so there a W-cycle visits the next grid twice from only
/// this many of the finest.
const REMOTE_DOUBLINGS: usize = 2;
