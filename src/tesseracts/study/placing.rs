//! Whether the part lies in the duct, and whether the grid can see it.

use super::cell_size::{CELLS_ACROSS, CLOSE_FIT, MOST_THIN_GAP, MOST_THIN_SOLID};
use super::layout::{Layout, described};
use super::warnings::{Flag, Warning};
use crate::error::{Error, Result, require};
use crate::geometry::{self, Body, Bounds, Grid, Shape, Turn, rounded, shown};

impl Layout {
    /// The part's volume fractions on `grid`, provided that the grid can see it.
    pub fn fractions(&self, part: &Body, grid: &Grid) -> Result<(Vec<f64>, Vec<Warning>)> {
        let fractions = part.fractions(grid);
        if fractions.iter().all(|&fraction| fraction == 0.0) {
            return Err(misses_duct(part, grid.bounds(), self.turn));
        }
        let warnings = self.thin_features(&fractions, grid)?;
        Ok((fractions, warnings))
    }

    /// A part with many is refused. An array only ever gets a warning, since an optimiser's may well be grey.
    pub fn thin_features(&self, fractions: &[f64], grid: &Grid) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        let solids = geometry::thin_solids(fractions, grid, CELLS_ACROSS);
        let gaps = geometry::thin_gaps(fractions, grid, 1.0);
        for (thin, least, most, subject) in [
            (solids, CELLS_ACROSS, MOST_THIN_SOLID, "the solid is"),
            (gaps, 1.0, MOST_THIN_GAP, "a gap in the solid is"),
        ] {
            let Some(thin) = thin else { continue };
            let text = format!(
                "Near {}, {subject} {} across, which cells of {} cannot resolve ({:.1} % of the surface is like \
                 this). Use a cell size of {} or less.",
                self.shown(thin.place),
                rounded(thin.thickness),
                rounded(grid.cell_size),
                100.0 * thin.share,
                rounded(thin.thickness / least)
            );
            require(thin.share <= most || self.part.is_none(), "thin_feature", "duct.cell_size", || {
                text.clone()
            })?;
            warnings.push(Warning { flag: Flag::ThinFeatures, text });
        }
        Ok(warnings)
    }
}

fn misses_duct(part: &Body, duct: Bounds, turn: Turn) -> Error {
    let (bounds, duct) = (described(part.bounds(), turn), described(duct, turn));
    let message = format!(
        "the solid fills no part of the duct: it lies within {bounds}, and the duct runs from {duct}. Check \
         duct.origin, and that all lengths are in one unit."
    );
    Error::refused("solid_misses_duct", "solid", message)
}

pub fn check_placing(part: &Body, duct: Bounds, turn: Turn) -> Result<Option<Warning>> {
    let bounds = part.bounds();
    if let Body::Mesh(_) = part {
        let (size, room) = (bounds.size(), duct.size());
        let is_absurd = size.max() < room.max() / 50.0 || (size.x > 3.0 * room.x && size.z > 3.0 * room.z);
        require(!is_absurd, "wrong_unit", "solid.stl.unit", || {
            let [size, room] = [bounds, duct].map(|bounds| shown(described(bounds, turn).size()));
            format!(
                "in this unit the part measures {size} metres and the duct {room}, so a unit is evidently wrong"
            )
        })?;
    }
    if !bounds.meets(duct) {
        return Err(misses_duct(part, duct, turn));
    }
    let text = match part {
        Body::Mesh(_) => (!duct.grown(CLOSE_FIT * duct.size().min()).holds(bounds)).then(|| {
            let [bounds, duct] = [bounds, duct].map(|bounds| described(bounds, turn));
            format!("The part runs from {bounds} and the duct from {duct}; what lies outside is cut off.")
        }),
        Body::Shape(Shape::Or(shapes)) => (shapes.iter().position(|shape| !shape.bounds().meets(duct)))
            .map(|index| format!("solid.shapes[{index}] lies wholly outside the duct, and has no effect.")),
        Body::Shape(_) => None,
    };
    Ok(text.map(|text| Warning { flag: Flag::SolidOutside, text }))
}
