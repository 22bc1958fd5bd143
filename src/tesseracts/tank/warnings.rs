//! What a person should know of a run that did not fail.

use crate::geometry::{Bounds, rounded};
use crate::tank::water::Diagnostics;
use crate::tank::{Basin, Moment};

/// A body whose reach is less than this many cells is hardly seen.
const LEAST_CELLS: f64 = 1.0;

/// One warning of each kind, about the first body to earn it.
#[derive(Default)]
pub struct Warnings {
    small: Option<String>,
    crossing: Option<String>,
    leaving: Option<String>,
}

impl Warnings {
    pub fn new(basin: &Basin) -> Self {
        let grid = &basin.setup.grid;
        let mut seen = basin.outlines.iter().filter(|outline| outline.moments.is_some());
        let small = seen.find(|outline| outline.reach(grid.bounds()) < LEAST_CELLS * grid.cell_size);
        let warning = |name| {
            format!(
                "Body {name:?} is less than two cells long, so its wrench means little; lower tank.cell_size."
            )
        };
        Self { small: small.map(|outline| warning(&outline.name)), ..Self::default() }
    }

    pub fn crossing(basin: &Basin, diagnostics: &Diagnostics) -> Option<String> {
        let name = &basin.outlines[*diagnostics.crossing.first()?].name;
        Some(format!(
            "Body {name:?} crosses a sealed side, which changes the water's volume. Make that side open, or \
             add an obstacle to stop the body."
        ))
    }

    pub fn watch(&mut self, basin: &Basin, moment: &Moment) {
        let Some(diagnostics) = &moment.diagnostics else { return };
        let dated = |warning| format!("At {} s: {warning}", rounded(moment.time));
        self.crossing = self.crossing.take().or_else(|| Self::crossing(basin, diagnostics).map(dated));
        let tank = basin.setup.grid.bounds();
        self.leaving = self.leaving.take().or_else(|| {
            let mut bodies = moment.bodies.iter().zip(&basin.outlines);
            let (_, outline) = bodies.find(|(reading, outline)| {
                outline.moments.is_some() && !Bounds::around([&reading.frame.centre]).meets(tank)
            })?;
            Some(dated(format!(
                "Body {:?} is outside the tank, where the water exerts nothing.",
                outline.name
            )))
        });
    }

    pub fn sentences(self) -> Vec<String> {
        [self.small, self.crossing, self.leaving].into_iter().flatten().collect()
    }
}
