//! The service as its users meet it: over HTTP and on the command line.

mod arrays;
mod cli;
mod duct;
mod fuzz;
mod jobs;
mod limits;
mod operations;
mod pool;
mod protocol;
mod scenes;
mod simulations;
mod study;
mod study_files;
mod support;
mod tank;
mod tank_dry;
mod tank_files;
mod toy;
