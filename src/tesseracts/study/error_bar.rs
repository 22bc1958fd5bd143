//! What the read-outs would be on an endlessly fine grid, by Richardson's extrapolation from coarser ones.

use super::case::Case;
use super::cell_size::coarser;
use super::warnings::{Flag, Warning};
use crate::error::{Error, Result};
use crate::flow::Context;
use crate::geometry::rounded;
use crate::study::{self, Problem, Readouts, Solution};

/// The orders of convergence that are believed. The schemes are of second order at best.
const ORDERS: [f64; 2] = [0.5, 2.0];
/// Margins on the extrapolation, with an order that was observed and with one that was assumed.
const OBSERVED_MARGIN: f64 = 1.25;
const ASSUMED_MARGIN: f64 = 3.0;
/// Over the cells across a channel, this is the share by which the drop and the rise depend on where its walls
/// lie in their cells: 2.5 % either way at 7 cells (`docs/validation.md`).
const RIPPLE: f64 = 0.175;

#[derive(Debug, Clone, Copy, Default)]
pub struct ErrorBar {
    pub extrapolated: Readouts,
    /// Of the values on the finest grid.
    pub error: Readouts,
}

/// The cell size and the read-outs of one or two coarser grids, the finer first.
pub struct Coarser(Vec<(f64, Readouts)>);

impl Coarser {
    pub fn solve(case: &Case, warnings: &mut Vec<Warning>, context: &mut Context) -> Result<Self> {
        let (mut grid, mut solved) = (case.layout.grid, Vec::new());
        while solved.len() < 2 {
            let next = coarser(case.layout.grid.bounds(), &grid);
            let next = next.ok_or_else(|| Error::refused("", "", "the duct is too few cells across"));
            let outcome = next.and_then(|next| {
                grid = next;
                Ok(study::solve(&Problem::new(case.on(&grid)?.0)?, context)?.readouts())
            });
            match outcome {
                Ok(readouts) => solved.push((grid.cell_size, readouts)),
                Err(Error::Refused { message, .. }) if solved.is_empty() => {
                    let message = format!("an error bar needs a coarser grid, and that failed: {message}");
                    return Err(Error::refused("no_coarser_grid", "error_bar", message));
                }
                Err(Error::Refused { message, .. }) => {
                    let text = format!(
                        "The error bar rests on two grids and a wider margin, because none coarser than {} \
                         could be solved: {message}",
                        rounded(solved[0].0)
                    );
                    warnings.push(Warning { flag: Flag::RoughErrorBar, text });
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Self(solved))
    }

    pub fn error_bar(&self, problem: &Problem, solution: &Solution) -> ErrorBar {
        let (finest, least) = (solution.readouts().to_array(), ripple(problem, solution).to_array());
        let estimates: [_; 8] = std::array::from_fn(|output| {
            let coarser = self.0.iter();
            let coarser = coarser
                .map(|(size, readouts)| (size / problem.inputs().cell_size, readouts.to_array()[output]));
            let [limit, error] = estimate(finest[output], &coarser.collect::<Vec<_>>());
            [limit, error.max(least[output].abs())]
        });
        let [extrapolated, error] = [0, 1].map(|part| Readouts::from_array(estimates.map(|pair| pair[part])));
        ErrorBar { extrapolated, error }
    }
}

/// The error that is left even where the grids happen to agree.
fn ripple(problem: &Problem, solution: &Solution) -> Readouts {
    let (inputs, found) = (problem.inputs(), solution.readouts());
    if inputs.solid.is_none() || found.inlet_speed == 0.0 {
        return Readouts::default();
    }
    let share = RIPPLE / solution.diagnostics().cells_across_channel.max(1.0);
    let degrees = share * (found.peak_temperature - inputs.inlet_temperature);
    Readouts {
        pressure_drop: share * found.pressure_drop,
        peak_temperature: degrees,
        smooth_peak_temperature: degrees,
        mean_temperature: degrees,
        thermal_resistance: share * found.thermal_resistance,
        junction_temperature: degrees,
        ..Readouts::default()
    }
}

/// The limit and the error of `finest`, from `value = limit + c size^order` at sizes relative to its own.
fn estimate(finest: f64, coarser: &[(f64, f64)]) -> [f64; 2] {
    let correction = |(size, value): (f64, f64), order: f64| (finest - value) / (size.powf(order) - 1.0);
    let (nearest, coarsest) = (coarser[0], coarser[coarser.len() - 1]);
    // At the true order both grids give the same correction; this ratio falls as the order rises.
    let ratio = |order: f64| correction(coarsest, order) / correction(nearest, order);
    let (order, error) = if coarser.len() == 1 {
        // Two grids cannot show an order, and a duct with room for no third is too coarse to have reached the second.
        (ORDERS[1], ASSUMED_MARGIN * correction(coarsest, 1.0))
    } else if ratio(ORDERS[0]) >= 1.0 {
        let [mut low, mut high] = ORDERS;
        for _ in 0..50 {
            let middle = (low + high) / 2.0;
            *if ratio(middle) > 1.0 { &mut low } else { &mut high } = middle;
        }
        (low, OBSERVED_MARGIN * correction(coarsest, low))
    } else {
        (ORDERS[1], ASSUMED_MARGIN * correction(coarsest, ORDERS[1]))
    };
    // Values wander as the surface moves among the grid planes, so claim no less than they were seen to move.
    let spread = coarser.iter().map(|(_, value)| (value - finest).abs()).fold(0.0, f64::max);
    [finest + correction(coarsest, order), error.abs().max(spread)]
}

#[cfg(test)]
mod tests {
    use super::estimate;

    #[test]
    fn a_power_law_is_extrapolated_to_its_limit() {
        for order in [0.7, 1.0, 1.6, 2.0] {
            let value = |size: f64| 5.0 - 0.3 * size.powf(order);
            let [limit, error] = estimate(value(1.0), &[1.3, 1.75].map(|size| (size, value(size))));
            assert!((limit - 5.0).abs() < 1e-9 && (0.3..0.7).contains(&error), "{order}: {limit} {error}");
            assert!(estimate(value(1.0), &[(1.3, value(1.3))])[1] > 0.25);
        }
    }

    #[test]
    fn values_that_wander_get_a_bar_that_covers_them() {
        assert!(estimate(1.0, &[(1.3, 1.1), (1.7, 0.99)])[1] >= 0.1);
        assert_eq!(estimate(1.0, &[(1.3, 1.0), (1.7, 1.0)]), [1.0, 0.0]);
    }
}
