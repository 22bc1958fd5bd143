//! The water's arrays. A face takes the index of the cell above it.

use super::Setup;
use crate::backend::portable::{Array, Extent, Plan, Window};
use crate::numerics::conjugate::Part;
use crate::numerics::multigrid::{Level, Multigrid, Recipe, SevenPoint};

/// The dampings are the reciprocal roots of a Chebyshev polynomial for the upper part of Jacobi's spectrum.
const PRESSURE_CYCLE: Recipe = Recipe { dampings: &[0.56, 1.73], visits: 1, weakening: 0.5 };

/// How the solids fall on the faces across one axis.
#[derive(Debug, Clone, Copy)]
pub struct Faces {
    /// The share of a face that lies in a solid.
    pub covered: Array,
    /// The share that fluid passes through: the rest, but none in a sealed side. It is also the face's mass.
    pub area: Array,
    /// The mark of the nearest solid.
    pub owner: Array,
    /// Bit `side` is set if viscosity joins the face to its neighbour there, and bit `CUT + side` if a thin
    /// plate parts them.
    pub links: Array,
    /// The sum of the inverse distances to a solid along the links that end on one.
    pub friction: Array,
    /// The signed distance from the centre of an unknown face to the solids, but at most zero if it is closed.
    pub height: Array,
    /// Of the viscous equation.
    pub diagonal: Array,
}

const SCRATCH: usize = 17;
pub const CUT: usize = 6;

#[derive(Debug, Clone, Copy)]
pub struct State {
    pub velocity: [Array; 3],
    /// Less its hydrostatic part.
    pub pressure: Array,
}

pub struct Arrays {
    pub cells: Window,
    pub faces: [Faces; 3],
    /// Bit `side` is set if fluid passes through that side of the cell. A cell with none is dry.
    pub openings: Array,
    /// The cell's region, while there are several.
    pub region: Array,
    /// At the start of the step.
    pub now: State,
    /// At the step before until the advection is done, and from then on the outcome of a pass.
    pub other: State,
    /// What forces added to the velocity in the last step, carried along by this one.
    pub increment: [Array; 3],
    /// The advected velocity plus that increment.
    pub guess: [Array; 3],
    /// A pressure from which the pass is solved again.
    pub estimate: Array,
    /// Each stage uses these as it likes.
    pub scratch: [Array; SCRATCH],
    pub multigrid: Multigrid,
}

impl Arrays {
    pub fn new(plan: &mut Plan, setup: &Setup) -> Self {
        let extent = Extent::new(setup.grid.shape);
        let faces = [(); 3].map(|()| {
            let [covered, area, owner, links, friction, height, diagonal] = plan.arrays(extent);
            Faces { covered, area, owner, links, friction, height, diagonal }
        });
        let [now, other] =
            [(); 2].map(|()| State { velocity: plan.arrays(extent), pressure: plan.array(extent) });
        let ([openings, region, estimate], increment, guess) =
            (plan.arrays(extent), plan.arrays(extent), plan.arrays(extent));
        let scratch @ [rhs, values, spare, ..]: [Array; SCRATCH] = plan.arrays(extent);
        let finest =
            Level { matrix: SevenPoint::symmetric(faces.map(|faces| faces.area)), rhs, values, spare };
        let multigrid = Multigrid::new(plan, finest, setup.periodic(), PRESSURE_CYCLE);
        Self {
            cells: extent.cells(),
            faces,
            openings,
            region,
            now,
            other,
            increment,
            guess,
            estimate,
            scratch,
            multigrid,
        }
    }

    /// The pressure solve's arrays. The first three are also the multigrid's finest ones.
    pub fn pressure_part(&self) -> Part {
        let [residual, rough, product, direction, response, solution, ..] = self.scratch;
        Part { window: self.cells, solution, residual, rough, product, direction, response, diagonal: None }
    }
}
