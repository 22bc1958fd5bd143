//! What an engineer should know about a result: a sentence for a person, and a flag for a program.

use crate::geometry::rounded;
use crate::study::{Diagnostics, Drive, Inputs};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flag {
    BuoyancyMatters,
    NotLaminar,
    UnderResolved,
    LargeRise,
    ThinFeatures,
    SolidOutside,
    DuctRounded,
    SourceInFluid,
    RoughErrorBar,
}

/// Each flag's name among the diagnostics, and its description.
#[rustfmt::skip]
pub const FLAGS: [(Flag, &str, &str); 9] = [
    (Flag::BuoyancyMatters, "buoyancy_matters", "The Richardson number is above 0.1, or still fluid would start to move."),
    (Flag::NotLaminar, "not_laminar", "The channel Reynolds number is above 2300."),
    (Flag::UnderResolved, "under_resolved", "The narrowest channel is fewer than 20 cells across."),
    (Flag::LargeRise, "large_rise", "Temperatures differ by more than 80, so constant properties are doubtful."),
    (Flag::ThinFeatures, "thin_features", "Some of the solid, or a gap in it, is too thin for the cells."),
    (Flag::SolidOutside, "solid_outside", "Some of the solid lies outside the duct."),
    (Flag::DuctRounded, "duct_rounded", "Whole cells change the duct's size by more than 0.1 %."),
    (Flag::SourceInFluid, "source_in_fluid", "Some of a heat source lies in the fluid beside the solid."),
    (Flag::RoughErrorBar, "rough_error_bar", "The error bar rests on two grids, because the third failed."),
];

#[derive(Debug, Clone)]
pub struct Warning {
    pub flag: Flag,
    pub text: String,
}

const RICHARDSON: f64 = 0.1;
/// Below about this Rayleigh number, an enclosed fluid carries no more heat than it would at rest.
const RAYLEIGH: f64 = 1e3;
const LAMINAR_REYNOLDS: f64 = 2300.0;
const CELLS_ACROSS: f64 = 20.0;
const RISE: f64 = 80.0;

pub fn of_solution(inputs: &Inputs, diagnostics: &Diagnostics) -> Vec<Warning> {
    let Diagnostics { richardson, channel_reynolds, cells_across_channel, largest_rise, .. } = *diagnostics;
    let (fluid, is_still) = (inputs.fluid, inputs.drive == Drive::Speed(0.0));
    let width = inputs.shape[0].min(inputs.shape[2]) as f64 * inputs.cell_size;
    let rayleigh = (inputs.gravity * fluid.expansion).abs()
        * largest_rise
        * width.powi(3)
        * fluid.density.powi(2)
        * fluid.specific_heat
        / (fluid.viscosity * fluid.conductivity);

    let mut warnings = Vec::new();
    let mut warn = |applies: bool, flag, text| warnings.extend(applies.then_some(Warning { flag, text }));
    warn(
        richardson > RICHARDSON,
        Flag::BuoyancyMatters,
        format!(
            "Buoyancy matters here (Richardson number {}, above {RICHARDSON}) and is not modelled. Raise the \
             speed or lower the power for a result to rely on.",
            rounded(richardson)
        ),
    );
    warn(
        is_still && rayleigh > RAYLEIGH,
        Flag::BuoyancyMatters,
        format!(
            "Buoyancy would set this still fluid moving (Rayleigh number {}) and is not modelled. The result \
             is that of conduction alone.",
            rounded(rayleigh)
        ),
    );
    warn(
        channel_reynolds > LAMINAR_REYNOLDS,
        Flag::NotLaminar,
        format!(
            "The channel Reynolds number is {channel_reynolds:.0}, above {LAMINAR_REYNOLDS}, so the real flow \
             may not be laminar. It would then cool better and lose more pressure than this."
        ),
    );
    warn(
        !is_still && cells_across_channel < CELLS_ACROSS,
        Flag::UnderResolved,
        format!(
            "The narrowest channel is {cells_across_channel:.1} cells across, and heat transfer good to 2 % \
             needs about {CELLS_ACROSS}. Smaller cells lessen the error, and error_bar estimates it."
        ),
    );
    warn(
        largest_rise > RISE,
        Flag::LargeRise,
        format!(
            "Temperatures differ from the inlet's by up to {}. Properties are taken as constant, though those \
             of air move about 25 % over 100 K, and radiation is left out.",
            rounded(largest_rise)
        ),
    );
    warnings
}
