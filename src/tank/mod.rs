//! Transient flow in a tank, coupled both ways with rigid bodies.

pub mod water;
