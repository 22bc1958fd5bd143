//! Reading fluids, and solids by name, in SI units at 25 C. `docs/study.md` gives each value's source.

use crate::protocol::Value;
use crate::study::Fluid;
use crate::tesseracts::fluids::FLUIDS;
use crate::tesseracts::{named, names};

/// Conductivities.
const MATERIALS: [(&str, f64); 13] = [
    ("aluminium", 205.0),
    ("aluminum", 205.0),
    ("aluminium 6061", 167.0),
    ("aluminum 6061", 167.0),
    ("aluminium 6063", 201.0),
    ("aluminum 6063", 201.0),
    ("copper", 391.0),
    ("silver", 429.0),
    ("brass", 109.0),
    ("steel", 51.0),
    ("stainless steel", 16.0),
    ("silicon", 150.0),
    ("alumina", 30.0),
];

pub const FLUID_NAMES: [&str; FLUIDS.len()] = names(FLUIDS);
pub const MATERIAL_NAMES: [&str; MATERIALS.len()] = names(MATERIALS);

pub fn fluid(given: &Value) -> Fluid {
    match given {
        Value::Text(name) => named(FLUIDS, name),
        _ => Fluid {
            density: given.get("density"),
            viscosity: given.get("viscosity"),
            conductivity: given.get("conductivity"),
            specific_heat: given.get("specific_heat"),
            expansion: given.get("expansion"),
        },
    }
}

pub fn conductivity(given: &Value) -> f64 {
    match given {
        Value::Text(name) => named(MATERIALS, name),
        _ => given.get("conductivity"),
    }
}
