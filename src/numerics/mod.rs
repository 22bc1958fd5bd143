//! The drivers: how a fixed point is reached, on any back end.

mod anderson;
pub mod conjugate;
mod converge;
mod cycle;
mod faces;
pub mod multigrid;
mod oseen;
mod plan;

pub use converge::{Converged, Failure, Goal, Task, converge};
pub use plan::{Plan, accelerated_memory, working_memory};
