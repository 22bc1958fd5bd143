//! `plenum sample`: the solid of a study file as an array.

use std::io::{Write, stdout};
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::file::StudyFile;
use crate::cli::{Error, Result, npy, run};
use crate::geometry::{Profile, rounded};
use crate::protocol::{ArrayType, Dtype};
use crate::tesseracts::study::Layout;
use crate::workers::Failure;

#[derive(Args)]
pub struct Sample {
    #[command(flatten)]
    file: StudyFile,
    /// Where to write the array, which covers the duct's cells
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,
    /// What each cell holds
    #[arg(long, default_value = "smootherstep", ignore_case = true)]
    profile: Sampling,
    /// The half-width of a profile [default: half a cell]
    #[arg(long, value_name = "LENGTH")]
    eps: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Sampling {
    /// chi from the distance, twice differentiable
    Smootherstep,
    /// chi from the distance, once differentiable
    Smoothstep,
    /// chi from the distance, with tails that drag on the open flow
    Sigmoid,
    /// chi as the true volume fraction, which is what /study takes
    Fraction,
    /// The signed distance, negative inside
    Distance,
}

impl Sample {
    pub fn run(self) -> Result {
        if self.eps.is_some_and(|eps| !(eps > 0.0 && eps.is_finite())) {
            return Err(Error::Usage("--eps must be above zero".into()));
        }
        let (local, inputs) = self.file.open(Vec::new())?;
        let layout = Layout::read(&inputs).map_err(Failure::Solve)?;
        let (grid, part) = (&layout.grid, layout.part.as_ref());
        let part = part.ok_or_else(|| {
            Error::Usage("there is nothing to sample; give solid.shapes or solid.stl".into())
        })?;
        local.intake().claim_grid(grid.shape, grid.cells().saturating_mul(6 * size_of::<f64>()))?;
        let (fractions, thin) = layout.fractions(part, grid).map_err(Failure::Solve)?;
        layout.warnings.iter().chain(&thin).for_each(|warning| eprintln!("warning: {}", warning.text));

        let volume = fractions.iter().sum::<f64>() * grid.cell_size.powi(3);
        let shaped = |profile: Profile| {
            let half_width = self.eps.unwrap_or(grid.cell_size / 2.0);
            part.signed_distances(grid)
                .into_iter()
                .map(|distance| profile.fraction(distance, half_width))
                .collect()
        };
        let values = match self.profile {
            Sampling::Smootherstep => shaped(Profile::Smootherstep),
            Sampling::Smoothstep => shaped(Profile::Smoothstep),
            Sampling::Sigmoid => shaped(Profile::Sigmoid),
            Sampling::Fraction => fractions,
            Sampling::Distance => part.signed_distances(grid),
        };
        npy::write(run::create(self.output)?, &ArrayType::new(&grid.shape, Dtype::Float64).with(values))?;
        let ([nx, ny, nz], size, bounds) = (grid.shape, rounded(grid.cell_size), grid.bounds());
        Ok(writeln!(
            stdout(),
            "{nx} x {ny} x {nz} cells of {size} from {bounds}; solid volume {}",
            rounded(volume)
        )?)
    }
}
