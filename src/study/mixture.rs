//! How a cell that is part solid and part fluid drags and conducts.

use crate::lattice::real::Scalar;

/// The factor that best places a wall: see the gap in `docs/validation.md`.
const WALL_DRAG: f64 = 5.5;
/// Keeps the drag finite in solid, and defined a little beyond.
const POROSITY: f64 = 1.25e-3;
/// The half-width, in cells, over which the corners of the volume fraction are rounded.
const ROUNDING: f64 = 0.1;

/// The solid fraction of a cell whose centre is `distance` cells outside a flat surface: `1/2 - distance`
/// between 0 and 1, with corners rounded so that it has two continuous derivatives.
pub fn fraction<S: Scalar>(distance: S) -> S {
    let ramp = |x: f64| match x / ROUNDING {
        t if t <= -1.0 => (0.0, 0.0),
        t if t >= 1.0 => (x, 1.0),
        t => (ROUNDING * (1.0 + t).powi(3) * (3.0 - t) / 16.0, (1.0 + t).powi(2) * (2.0 - t) / 4.0),
    };
    distance.through(|distance| {
        // By symmetry, so that deep inside the fraction is exactly one.
        let (outside, slope) = ramp(0.5 - distance.abs());
        (if distance < 0.0 { 1.0 - outside } else { outside }, -slope)
    })
}

/// Brinkman's drag over the viscosity.
///
/// `c chi / (1 - chi)` places the wall within its cell. It holds fluid back by viscosity alone, so a cell
/// that is mostly solid needs more, and more still at a high cell Reynolds number, or the flow would ram
/// through it. The factors best keep a channel's results as its walls move: see `docs/validation.md`.
pub fn relative_drag<S: Scalar>(chi: S, cell_reynolds: S) -> S {
    let inertia = cell_reynolds * cell_reynolds / (cell_reynolds + S::from(8.0));
    let odds = chi / (S::from(1.1) - chi);
    let ram = odds * odds * odds * (S::from(0.3) + inertia.times(0.35));
    chi.times(WALL_DRAG) / (S::from(1.0 + POROSITY) - chi) + ram
}

/// Rises smoothly from 0 to 1, and passes 1/2 where there is `odds` times as much solid as fluid.
#[inline]
fn step<S: Scalar>(chi: S, odds: f64) -> S {
    let sixth = |x: S| (x * x * x) * (x * x * x);
    sixth(chi) / (sixth(chi) + sixth((S::from(1.0) - chi).times(odds)))
}

/// How far a cell's temperature is that of its solid rather than of its fluid, from 0 to 1.
///
/// It is the fluid's for as long as much fluid flows through the cell. In a region that is `heated` or held
/// the heat is meant for the solid, so there a little solid is enough.
#[inline]
fn solidity<S: Scalar>(chi: S, heated: bool) -> S {
    if heated {
        return step(chi, 0.4);
    }
    // A tiny share of a good conductor would pin the cell to the solid's temperature, so this step is steeper.
    let solid = step(chi, 3.0);
    let fluid = S::from(1.0) - solid;
    solid * solid / (solid * solid + fluid * fluid)
}

/// The solid in a cell that does not conduct along the surface, because the cell has its fluid's temperature.
pub fn idle_solid<S: Scalar>(chi: S, heated: bool) -> S {
    chi * (S::from(1.0) - solidity(chi, heated))
}

/// The conductivity of a cell's solid when, if the cell is nearly whole, it also does the work of the `idle`
/// solid around it. A fin thus conducts as its true thickness does, wherever its faces lie.
pub fn widened<S: Scalar>(solid: S, fluid: f64, idle: S, chi: S) -> S {
    let advantage = S::from(1.0) - S::from(fluid) / solid;
    if advantage.value() > 0.0 {
        solid + solid * idle * step(chi, 6.0) * advantage * advantage
    } else {
        solid
    }
}

/// A cell's part in the thermal resistance of its faces.
///
/// A cell with its fluid's temperature conducts as its two layers do in series. One with its solid's
/// conducts as they do in parallel, and its fluid becomes a film on the faces that lead to fluid. Either
/// way, layers in series come out right wherever the interface lies.
#[derive(Clone, Copy)]
pub struct Conductor<S> {
    /// `1 / k`
    resistivity: S,
    /// What the cell's layers in series have beyond `resistivity`.
    film: S,
    /// 1 in fluid, falling to 0 as the cell takes the solid's temperature.
    exposure: S,
}

impl<S: Scalar> Conductor<S> {
    #[inline]
    pub fn new(chi: S, solid: S, fluid: f64, heated: bool) -> Self {
        let (one, fluid, solidity) = (S::from(1.0), S::from(fluid), solidity(chi, heated));
        let (series, parallel) = ((one - chi) / fluid + chi / solid, (one - chi) * fluid + chi * solid);
        let as_fluid = if solidity.value() < 1.0 { (one - solidity) / series } else { S::from(0.0) };
        let resistivity = one / (as_fluid + solidity * parallel);
        Self {
            resistivity,
            film: series - resistivity,
            exposure: (as_fluid * resistivity) * (as_fluid * resistivity),
        }
    }

    /// The conductivity across the face to `other`: for whole cells, their harmonic mean.
    #[inline]
    pub fn across(self, other: Self) -> S {
        S::from(1.0)
            / ((self.resistivity + other.resistivity).times(0.5)
                + self.film * other.exposure
                + other.film * self.exposure)
    }

    /// The same to a boundary half a cell away.
    #[inline]
    pub fn to_boundary(self) -> S {
        S::from(2.0) / self.resistivity
    }
}
