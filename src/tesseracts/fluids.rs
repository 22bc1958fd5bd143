//! Fluids by name, in SI units at 25 C and 1 atm. `docs/study.md` gives each value's source.

use crate::study::Fluid;

#[rustfmt::skip]
pub const FLUIDS: [(&str, Fluid); 2] = [
    ("air", Fluid { density: 1.184, viscosity: 1.849e-5, conductivity: 0.02551, specific_heat: 1007.0, expansion: 1.0 / 298.15 }),
    ("water", Fluid { density: 997.05, viscosity: 8.90e-4, conductivity: 0.6065, specific_heat: 4180.0, expansion: 2.55e-4 }),
];
