//! A study before it meets a grid, and the physics' inputs on any grid.

use std::borrow::Cow;

use super::layout::{Layout, solid_array};
use super::materials;
use super::warnings::{Flag, Warning};
use crate::error::{Error, Result, require};
use crate::geometry::{Body, Grid, Shape, rounded};
use crate::protocol::{Array, Value};
use crate::study::{Drive, HeatSource, Held, Inputs, Insert, Occupancy, Profile, Scheme, Solid};
use crate::tesseracts::shapes::Input;

const USUAL_TEMPERATURE: f64 = 25.0;

pub struct Case {
    pub layout: Layout,
    /// Complete, but for what depends on the grid. A solid array is on the layout's grid.
    plain: Inputs,
    sources: Vec<Shape>,
    held: Vec<Shape>,
    inserts: Vec<Shape>,
}

impl Case {
    pub fn read(mut inputs: Value) -> Result<Self> {
        let drive = drive(&inputs)?;
        let layout = Layout::read(&inputs)?;
        let values = solid_array(&inputs).map(|path| (path, inputs.take::<Array>(path).values));
        let occupancy = match values {
            Some(("solid.signed_distance", distances)) => Occupancy::SignedDistance(distances),
            Some((_, fractions)) => Occupancy::Fraction(fractions),
            None => Occupancy::Fraction(Vec::new()),
        };

        let [sources, held, inserts] = ["heat_sources", "held_temperatures", "solid.inserts"]
            .map(|path| Input::new(&inputs, path).items());
        let regions = |items: &[Input]| -> Result<Vec<_>> {
            items.iter().map(|item| Ok(item.at("region").shape()?.turned(layout.turn))).collect()
        };
        let insert = |item: &Input| Insert {
            fraction: Vec::new(),
            conductivity: materials::conductivity(item.value.at("material")),
        };
        let source = |item: &Input| HeatSource {
            cells: Vec::new(),
            power: item.value.get("power"),
            interface_resistance: item.value.get("interface_resistance"),
        };
        let wall_temperature: Option<f64> = inputs.get("walls.temperature");
        let inlet_temperature: Option<f64> = inputs.get("inlet.temperature");
        let is_alone = wall_temperature.is_none() && held.is_empty();
        require(inlet_temperature.is_some() || is_alone, "missing", "inlet.temperature", || {
            "give inlet.temperature, in the scale of the other temperatures".into()
        })?;
        let is = |path, name: &str| inputs.get::<String>(path) == name;
        let plain = Inputs {
            shape: layout.grid.shape,
            cell_size: layout.grid.cell_size,
            fluid: materials::fluid(inputs.at("fluid")),
            solid: (*inputs.at("solid") != Value::Null).then(|| Solid {
                occupancy,
                conductivity: materials::conductivity(inputs.at("solid.material")),
                inserts: inserts.iter().map(insert).collect(),
            }),
            drive,
            profile: if is("inlet.profile", "parabolic") { Profile::Parabolic } else { Profile::Uniform },
            inlet_temperature: inlet_temperature.unwrap_or(USUAL_TEMPERATURE),
            wall_temperature,
            heat_sources: sources.iter().map(source).collect(),
            held: held
                .iter()
                .map(|item| Held { cells: Vec::new(), value: item.value.get("value") })
                .collect(),
            scheme: if is("scheme", "upwind") { Scheme::Upwind } else { Scheme::Exponential },
            gravity: inputs.get("gravity"),
            warm_start: inputs.get("warm_start"),
            tol: inputs.get("tol"),
        };
        let (sources, held, inserts) = (regions(&sources)?, regions(&held)?, regions(&inserts)?);
        Ok(Self { layout, plain, sources, held, inserts })
    }

    /// No fewer than the numbers that [`Case::on`] gives for the layout's grid.
    pub fn numbers(&self) -> usize {
        let grid = &self.layout.grid;
        let reach = |region: &Shape| {
            let bounds = region.bounds().overlap(grid.bounds()).grown(grid.cell_size);
            Grid::filling(bounds, grid.cell_size).cells()
        };
        let arrays = grid.cells().saturating_mul(1 + self.inserts.len());
        self.sources.iter().chain(&self.held).map(reach).fold(arrays, usize::saturating_add)
    }

    pub fn on(&self, grid: &Grid) -> Result<(Inputs, Vec<Warning>)> {
        let mut inputs = Inputs { shape: grid.shape, cell_size: grid.cell_size, ..self.plain.clone() };
        let mut warnings = self.layout.warnings.clone();
        for (index, (source, region)) in inputs.heat_sources.iter_mut().zip(&self.sources).enumerate() {
            source.cells = self.cells("heat_sources", index, region, grid)?;
        }
        for (index, (held, region)) in inputs.held.iter_mut().zip(&self.held).enumerate() {
            held.cells = self.cells("held_temperatures", index, region, grid)?;
        }
        self.check_held(&inputs.held, grid)?;
        if let Some(solid) = &mut inputs.solid {
            warnings.extend(self.fill(&mut solid.occupancy, grid)?);
            let fractions = rough_fractions(&solid.occupancy, grid);
            if self.layout.part.is_none() {
                require(
                    fractions.iter().any(|&fraction| fraction != 0.0),
                    "solid_misses_duct",
                    "solid",
                    || {
                        "the solid fills no cell; a distance is negative inside. Leave out the solid for an empty duct."
                        .into()
                    },
                )?;
                warnings.extend(self.layout.thin_features(&fractions, grid)?);
            }
            for (index, insert) in solid.inserts.iter_mut().enumerate() {
                insert.fraction = self.insert_shares(index, &fractions, grid)?;
            }
            warnings.extend(source_in_fluid(&inputs.heat_sources, &fractions));
        }
        Ok((inputs, warnings))
    }

    /// Samples the part, or averages the array onto a grid that is not its own.
    fn fill(&self, occupancy: &mut Occupancy, grid: &Grid) -> Result<Vec<Warning>> {
        let (Occupancy::Fraction(values) | Occupancy::SignedDistance(values)) = occupancy;
        let mut warnings = Vec::new();
        if let Some(part) = &self.layout.part {
            (*values, warnings) = self.layout.fractions(part, grid)?;
        } else if *grid != self.layout.grid {
            *values = self.layout.grid.averaged(values, grid);
        }
        Ok(warnings)
    }

    /// The share of each cell's solid that an insert replaces.
    fn insert_shares(&self, index: usize, fractions: &[f64], grid: &Grid) -> Result<Vec<f64>> {
        let mut shares = Body::Shape(self.inserts[index].clone()).fractions(grid);
        let touches = shares.iter().zip(fractions).any(|(&share, &fraction)| share > 0.0 && fraction > 0.0);
        require(touches, "empty_region", "solid.inserts", || {
            format!(
                "solid.inserts[{index}].region holds none of the solid; an insert replaces solid, and adds none"
            )
        })?;
        // An insert flush with the surface is all of the solid in a cut cell. An array's shares must not
        // move with the array, or its derivative would be wrong.
        if self.layout.part.is_some() {
            let held = shares.iter_mut().zip(fractions).filter(|(share, _)| **share > 0.0);
            held.for_each(|(share, fraction)| *share = (*share / fraction).min(1.0));
        }
        Ok(shares)
    }

    fn cells(&self, field: &'static str, index: usize, region: &Shape, grid: &Grid) -> Result<Vec<usize>> {
        let (mut cells, fine) = (region.cells(grid), &self.layout.grid);
        if cells.is_empty() && grid != fine {
            // A thin die may fall between the centres of an error bar's coarser grid.
            cells.extend(
                region.cells(fine).into_iter().map(|n| grid.index(grid.nearest(fine.centre(fine.cell(n))))),
            );
            cells.sort_unstable();
            cells.dedup();
        }
        require(!cells.is_empty(), "empty_region", field, || {
            format!(
                "{field}[{index}].region holds no cell centre. It lies within {}, and the duct runs from {} in \
                 cells of {}. Move it, or make it at least a cell thick.",
                self.layout.described(region.bounds()),
                self.layout.described(grid.bounds()),
                rounded(grid.cell_size)
            )
        })?;
        Ok(cells)
    }

    fn check_held(&self, held: &[Held], grid: &Grid) -> Result<()> {
        let mut holders = vec![None; if held.len() > 1 { grid.cells() } else { return Ok(()) }];
        for (second, &cell) in
            held.iter().enumerate().flat_map(|(n, held)| held.cells.iter().map(move |c| (n, c)))
        {
            let first = *holders[cell].get_or_insert(second);
            if first != second && held[first].value != held[second].value {
                let message = format!(
                    "held_temperatures[{first}] and [{second}] overlap at {}, with the values {} and {}; cut one \
                     out of the other with `and` and `not`",
                    self.layout.shown(grid.centre(grid.cell(cell))),
                    held[first].value,
                    held[second].value
                );
                return Err(Error::refused("held_regions_clash", "held_temperatures", message));
            }
        }
        Ok(())
    }
}

/// Only roughly, for distances: this says where the solid is.
fn rough_fractions<'a>(occupancy: &'a Occupancy, grid: &Grid) -> Cow<'a, [f64]> {
    match occupancy {
        Occupancy::Fraction(fractions) => fractions.into(),
        Occupancy::SignedDistance(distances) => {
            distances.iter().map(|distance| (0.5 - distance / grid.cell_size).clamp(0.0, 1.0)).collect()
        }
    }
}

fn source_in_fluid(sources: &[HeatSource], fractions: &[f64]) -> Option<Warning> {
    sources.iter().enumerate().find_map(|(index, source)| {
        let cells = source.cells.iter().filter(|&&cell| fractions[cell] < 0.25).count();
        let text = format!(
            "{cells} of the {} cells of heat_sources[{index}] are fluid, where the heat makes a hot spot and \
             bypasses the solid. Keep the region inside the solid unless that is meant.",
            source.cells.len()
        );
        (cells > 0).then_some(Warning { flag: Flag::SourceInFluid, text })
    })
}

fn drive(inputs: &Value) -> Result<Drive> {
    match (inputs.get("inlet.speed"), inputs.get::<Option<Array>>("inlet.fan")) {
        (Some(speed), None) => Ok(Drive::Speed(speed)),
        (None, Some(fan)) => Ok(Drive::Fan(fan.values.as_chunks().0.to_vec())),
        (None, None) => Err(Error::refused("missing", "inlet.speed", "give inlet.speed or inlet.fan")),
        (Some(_), Some(_)) => Err(Error::refused(
            "value_error",
            "inlet.fan",
            "the fan sets the speed, so give only one of them",
        )),
    }
}
