//! Multigrid for seven-point equations with variable coefficients, on any grid size:
//!
//! ```text
//! leak x  +  sum over six sides of weight (x - x_neighbour)  =  rhs
//! ```
//!
//! Weights need not be symmetric, so convection is included, and may jump by many orders of magnitude. Coarse
//! equations are sums of fine ones, which keeps every level diagonally dominant.
//!
//! A [`Multigrid`] cycle is a preconditioner. The tank's pressure puts it under conjugate gradients, and
//! [`solve`] under a method that needs no symmetry.

mod cycle;
mod kernels;
mod minimal;
mod refine;

pub use cycle::{Level, Multigrid, Recipe};
pub use kernels::SevenPoint;
pub use refine::{LEAK, Matrix, Solved, side_offset, solve};
