//! The tank, through its library interface.

mod water;
