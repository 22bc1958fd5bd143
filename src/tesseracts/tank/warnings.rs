//! What a person should know of a run that did not fail.

use crate::geometry::rounded;
use crate::tank::water::Diagnostics;
use crate::tank::{Basin, Moment, squeezed_cells};

/// In cells for each step. Cut cells leave less than this where a body lands on a wall.
const MOST_SQUEEZED: f64 = 20.0;

/// One warning of each kind, about the first body to earn it.
#[derive(Default)]
pub struct Warnings {
    crossing: Option<String>,
    leaving: Option<String>,
}

impl Warnings {
    /// Of water that is made or lost.
    pub fn crossing(basin: &Basin, diagnostics: &Diagnostics) -> Option<String> {
        let Some(&body) = diagnostics.crossing.first() else {
            let cause = "Moving solids change the volume of a sealed region, so water is made or lost there.";
            return (squeezed_cells(&basin.setup, diagnostics) > MOST_SQUEEZED).then(|| cause.into());
        };
        let name = &basin.outlines[body].name;
        Some(format!(
            "Body {name:?} crosses a sealed side, which changes the water's volume. Make that side open, or \
             add an obstacle to stop the body."
        ))
    }

    pub fn watch(&mut self, basin: &Basin, moment: &Moment) {
        let Some(diagnostics) = &moment.diagnostics else { return };
        let dated = |warning| format!("At {} s: {warning}", rounded(moment.time));
        self.crossing = self.crossing.take().or_else(|| Self::crossing(basin, diagnostics).map(dated));
        let tank = basin.setup.wet_region();
        self.leaving = self.leaving.take().or_else(|| {
            let mut bodies = moment.bodies.iter().zip(&basin.outlines);
            let (_, outline) = bodies.find(|(reading, outline)| {
                outline.moments.is_some() && !tank.contains(reading.frame.centre)
            })?;
            Some(dated(format!(
                "Body {:?} is outside the tank, where the water exerts nothing.",
                outline.name
            )))
        });
    }

    pub fn sentences(self) -> Vec<String> {
        [self.crossing, self.leaving].into_iter().flatten().collect()
    }
}
