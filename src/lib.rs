//! plenum: a differentiable flow solver served over HTTP.
//!
//! Each module depends only on those listed after it; `docs/architecture.md` is the map.

pub mod cli;

pub mod http;

pub mod tesseracts;

pub mod protocol;

pub mod workers;

pub mod duct;
pub mod study;
pub mod tank;

pub mod rigid;

pub mod pictures;

pub mod geometry;

pub mod flow;

pub mod numerics;

pub mod backend;

pub mod lattice;

pub mod error;
pub mod monitor;
