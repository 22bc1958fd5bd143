//! Collisions with Brinkman drag, their linearisations and the transposes of those.

use super::d3q19::{Moments, Q, moments, opposite, spread};
use super::real::{Real, Scalar, Tensor, dot, minus, scaled, scaled_add};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum CollisionKind {
    Bgk,
    Regularised,
}

/// Runs `$body` with `$C` naming the [`Collision`] of a [`CollisionKind`].
macro_rules! with_collision {
    ($kind:expr, $C:ident => $body:expr) => {
        match $kind {
            $crate::lattice::collision::CollisionKind::Bgk => {
                type $C = $crate::lattice::collision::Bgk;
                $body
            }
            $crate::lattice::collision::CollisionKind::Regularised => {
                type $C = $crate::lattice::collision::Regularised;
                $body
            }
        }
    };
}
pub(crate) use with_collision;

/// The relaxation rate `omega = 1 / (3 nu + 1/2)`, in the forms that the kernels use.
#[derive(Debug, Clone, Copy)]
pub struct Rates<R> {
    /// `1 - omega`
    pub keep: R,
    /// `omega / 36`
    pub unit: R,
    /// `1 / omega - 1/2`, the weight of Guo's force term.
    pub forcing: R,
    /// `keep` for every stress but the shear along the duct; see [`Regularised`].
    pub keep_across: R,
    /// The share of its opposite's other moments that a population keeps; see [`Regularised`].
    pub reflect: R,
}

/// The viscosity at which [`Regularised`] places walls best.
const BASE_VISCOSITY: f64 = 0.005;
/// The viscosity below which it damps whatever is not shear along the duct.
const DAMPING_BEGINS: f64 = 0.008;
/// The viscosity that it then adds, for each unit by which the true one falls short of that.
const DAMPING: f64 = 6.0;

impl<R: Scalar> Rates<R> {
    pub fn new(viscosity: R) -> Self {
        let (one, forcing) = (viscosity.constant(1.0), viscosity.times(3.0));
        let omega = one / (forcing + one.times(0.5));
        let across = viscosity.through(|nu| {
            if nu < DAMPING_BEGINS {
                (nu + DAMPING * (DAMPING_BEGINS - nu), 1.0 - DAMPING)
            } else {
                (nu, 1.0)
            }
        });
        Self {
            keep: one - omega,
            unit: omega / one.times(36.0),
            forcing,
            keep_across: one - one / (across.times(3.0) + one.times(0.5)),
            reflect: viscosity.through(|nu| match nu + BASE_VISCOSITY {
                _ if nu <= BASE_VISCOSITY => (0.0, 0.0),
                sum => ((nu - BASE_VISCOSITY) / sum, 2.0 * BASE_VISCOSITY / (sum * sum)),
            }),
        }
    }
}

impl<R> Rates<R> {
    #[inline(always)]
    pub fn map<S>(self, convert: impl Fn(R) -> S) -> Rates<S> {
        Rates {
            keep: convert(self.keep),
            unit: convert(self.unit),
            forcing: convert(self.forcing),
            keep_across: convert(self.keep_across),
            reflect: convert(self.reflect),
        }
    }
}

impl Rates<f64> {
    /// Rates whose multiples are all exact in f32.
    ///
    /// Rounding each weight on its own would create mass at a steady 1e-7 a step, which the slowest modes
    /// amplify ten thousand times. This moves `omega` by 1e-6 instead, and the f64 residual removes that.
    pub fn single(viscosity: f64) -> Self {
        let unit = f64::from(f32::from_bits((Self::new(viscosity).unit as f32).to_bits() & !0xf));
        Self { keep: 1.0 - 36.0 * unit, unit, forcing: 1.0 / (36.0 * unit) - 0.5, ..Self::new(viscosity) }
    }
}

/// What a linearised step knows of the base flow in one cell.
#[derive(Clone, Copy)]
pub struct Cell<R> {
    /// The density less one.
    pub excess: R,
    pub velocity: [R; 3],
    pub drag: R,
}

/// The moments that a collision relaxes towards.
#[derive(Clone, Copy)]
pub struct Target<R> {
    pub density: R,
    pub momentum: [R; 3],
    pub stress: Option<Tensor<R>>,
}

pub trait Collision: Sized {
    /// Whether momentum is `rho u` rather than `u`.
    const COMPRESSIBLE: bool;

    fn forward<R: Real>(f: &[R; Q], drag: R, rates: Rates<R>) -> Target<R>;
    fn tangent<R: Real>(f: &[R; Q], base: Cell<R>, rates: Rates<R>) -> Target<R>;
    fn adjoint<R: Real>(f: &[R; Q], base: Cell<R>, rates: Rates<R>) -> Target<R>;

    /// Completes a collision under any of the three rules.
    fn relax<R: Real>(f: &[R; Q], target: Target<R>, rates: Rates<R>) -> [R; Q];

    /// Momentum per unit velocity.
    #[inline(always)]
    fn inertia<R: Real>(excess: R) -> R {
        if Self::COMPRESSIBLE { excess + excess.constant(1.0) } else { excess.constant(1.0) }
    }

    /// `1 / (inertia + alpha/2)`: Guo's velocity holds half of the force `-alpha u`.
    #[inline(always)]
    fn mobility<R: Real>(excess: R, drag: R) -> R {
        drag.constant(1.0) / drag.mul_add(drag.constant(0.5), Self::inertia(excess))
    }

    /// The flow that populations carry before they collide.
    #[inline(always)]
    fn observe<R: Real>(f: &[R; Q], drag: R) -> Cell<R> {
        let Moments { density: excess, momentum, .. } = moments(f);
        Cell { excess, velocity: scaled(momentum, Self::mobility(excess, drag)), drag }
    }

    /// The change in [`observe`](Self::observe)'s density and velocity for a change `f`.
    #[inline(always)]
    fn observe_tangent<R: Real>(f: &[R; Q], base: Cell<R>) -> (R, [R; 3]) {
        let Moments { density, mut momentum, .. } = moments(f);
        if Self::COMPRESSIBLE {
            momentum = minus(momentum, scaled(base.velocity, density));
        }
        (density, scaled(momentum, Self::mobility(base.excess, base.drag)))
    }

    /// The transpose of [`observe_tangent`](Self::observe_tangent), as the density and momentum of an
    /// adjoint state. In that state's variables a cotangent on a vector appears times -1/3.
    #[inline(always)]
    fn observe_adjoint<R: Real>(density: R, velocity: [R; 3], base: Cell<R>) -> (R, [R; 3]) {
        let momentum = scaled(velocity, Self::mobility(base.excess, base.drag));
        let through_inertia = dot(base.velocity, momentum).mul_add(density.constant(3.0), density);
        (if Self::COMPRESSIBLE { through_inertia } else { density }, momentum)
    }
}

/// The moments `(rho, a u, b u u)` of an equilibrium, where `a` and `b` move one for one with the inertia.
#[derive(Clone, Copy)]
pub struct Equilibrium<R> {
    pub velocity: [R; 3],
    pub a: R,
    pub b: R,
}

impl<R: Real> Equilibrium<R> {
    #[inline(always)]
    pub fn moments(self) -> ([R; 3], Tensor<R>) {
        (scaled(self.velocity, self.a), Tensor::outer(scaled(self.velocity, self.b), self.velocity))
    }

    #[inline(always)]
    pub fn tangent<C: Collision>(self, density: R, velocity: [R; 3]) -> ([R; 3], Tensor<R>) {
        let (mut momentum, mut half) = (scaled(velocity, self.a), scaled(velocity, self.b));
        if C::COMPRESSIBLE {
            momentum = scaled_add(self.velocity, density, momentum);
            half = scaled_add(self.velocity, density.times(0.5), half);
        }
        (momentum, Tensor::symmetric(half, self.velocity))
    }

    /// Carries an adjoint state's moments back to the density and velocity.
    #[inline(always)]
    pub fn adjoint<C: Collision>(self, m: Moments<R>) -> (R, [R; 3]) {
        let (u, pulled) = (self.velocity, m.stress.apply(self.velocity));
        let velocity = scaled_add(pulled, self.b.times(-3.0), scaled(m.momentum, self.a));
        let along = dot(u, scaled_add(pulled, self.b.constant(-1.5), m.momentum));
        (if C::COMPRESSIBLE { along.mul_add(along.constant(-3.0), m.density) } else { m.density }, velocity)
    }
}

/// Single relaxation time with the compressible equilibrium and Guo's force:
/// `f* = (1 - omega) f + omega E`, where the force `-alpha u` is folded into the moments of `E`.
pub struct Bgk;

impl Bgk {
    #[inline(always)]
    fn equilibrium<R: Real>(cell: Cell<R>, rates: Rates<R>) -> Equilibrium<R> {
        let force = rates.forcing * cell.drag;
        let a = Self::inertia(cell.excess) - force;
        Equilibrium { velocity: cell.velocity, a, b: a - force }
    }
}

impl Collision for Bgk {
    const COMPRESSIBLE: bool = true;

    #[inline(always)]
    fn forward<R: Real>(f: &[R; Q], drag: R, rates: Rates<R>) -> Target<R> {
        let cell = Self::observe(f, drag);
        let (momentum, stress) = Self::equilibrium(cell, rates).moments();
        Target { density: cell.excess, momentum, stress: Some(stress) }
    }

    #[inline(always)]
    fn tangent<R: Real>(f: &[R; Q], base: Cell<R>, rates: Rates<R>) -> Target<R> {
        let (density, velocity) = Self::observe_tangent(f, base);
        let (momentum, stress) = Self::equilibrium(base, rates).tangent::<Self>(density, velocity);
        Target { density, momentum, stress: Some(stress) }
    }

    #[inline(always)]
    fn adjoint<R: Real>(f: &[R; Q], base: Cell<R>, rates: Rates<R>) -> Target<R> {
        let (density, velocity) = Self::equilibrium(base, rates).adjoint::<Self>(moments(f));
        let (density, momentum) = Self::observe_adjoint(density, velocity, base);
        Target { density, momentum, stress: None }
    }

    #[inline(always)]
    fn relax<R: Real>(f: &[R; Q], target: Target<R>, rates: Rates<R>) -> [R; Q] {
        spread(f, rates.keep, rates.unit, target.density, target.momentum, target.stress)
    }
}

/// The incompressible equilibrium of He and Luo, keeping of the non-equilibrium part only the traceless
/// stress. All else relaxes at once, which keeps it stable at a far lower viscosity than [`Bgk`].
///
/// At the lowest viscosities, eddies too small for the grid still grow in narrow channels, and wakes wander.
/// Both are damped through the stresses that flow along the duct does not have, so a laminar channel feels
/// nothing of it.
///
/// Above `BASE_VISCOSITY` walls would slip. But a steady flow depends on the rates only through the products
/// `(1/even - 1/2) (1/odd - 1/2)` (d'Humieres and Ginzburg, 2009), so the other moments relax at the rates
/// which keep those as they are at that viscosity. Even ones then keep a share `reflect` and odd ones
/// `-reflect`, which is that share of the opposite population.
pub struct Regularised;

impl Regularised {
    /// What a collision leaves of a non-equilibrium stress.
    #[inline(always)]
    fn kept<R: Real>(stress: Tensor<R>, rates: Rates<R>) -> Tensor<R> {
        let (mean, [xy, yz, zx]) = (stress.trace().times(1.0 / 3.0), stress.shear);
        Tensor {
            normal: scaled(minus(stress.normal, [mean; 3]), rates.keep_across),
            shear: [xy * rates.keep, yz * rates.keep, zx * rates.keep_across],
        }
    }

    /// After collision the momentum is `j - alpha u = (1 - alpha/2) u`.
    #[inline(always)]
    fn equilibrium<R: Real>(cell: Cell<R>) -> Equilibrium<R> {
        let one = cell.drag.constant(1.0);
        Equilibrium { velocity: cell.velocity, a: cell.drag.mul_add(one.times(-0.5), one), b: one }
    }

    /// What must be added to the reflected populations, whose moments were `m`, to give these.
    #[inline(always)]
    fn less_reflected<R: Real>(
        m: Moments<R>,
        (density, momentum, stress): (R, [R; 3], Tensor<R>),
        rates: Rates<R>,
    ) -> Target<R> {
        let less = rates.reflect.times(-1.0);
        Target {
            density: m.density.mul_add(less, density),
            momentum: scaled_add(m.momentum, rates.reflect, momentum),
            stress: Some(Tensor {
                normal: scaled_add(m.stress.normal, less, stress.normal),
                shear: scaled_add(m.stress.shear, less, stress.shear),
            }),
        }
    }

    #[inline(always)]
    fn target<R: Real>(
        f: &[R; Q],
        density: R,
        (momentum, flux): ([R; 3], Tensor<R>),
        rates: Rates<R>,
    ) -> Target<R> {
        let m = moments(f);
        Self::less_reflected(
            m,
            (density, momentum, flux.plus(Self::kept(m.stress.minus(flux), rates))),
            rates,
        )
    }
}

impl Collision for Regularised {
    const COMPRESSIBLE: bool = false;

    #[inline(always)]
    fn forward<R: Real>(f: &[R; Q], drag: R, rates: Rates<R>) -> Target<R> {
        let cell = Self::observe(f, drag);
        Self::target(f, cell.excess, Self::equilibrium(cell).moments(), rates)
    }

    #[inline(always)]
    fn tangent<R: Real>(f: &[R; Q], base: Cell<R>, rates: Rates<R>) -> Target<R> {
        let (density, velocity) = Self::observe_tangent(f, base);
        Self::target(f, density, Self::equilibrium(base).tangent::<Self>(density, velocity), rates)
    }

    #[inline(always)]
    fn adjoint<R: Real>(f: &[R; Q], base: Cell<R>, rates: Rates<R>) -> Target<R> {
        let m = moments(f);
        let viscous = Self::kept(m.stress, rates);
        let (density, velocity) =
            Self::equilibrium(base).adjoint::<Self>(Moments { stress: m.stress.minus(viscous), ..m });
        let (density, momentum) = Self::observe_adjoint(density, velocity, base);
        Self::less_reflected(m, (density, momentum, viscous), rates)
    }

    #[inline(always)]
    fn relax<R: Real>(f: &[R; Q], target: Target<R>, rates: Rates<R>) -> [R; Q] {
        let mut reversed = *f;
        for q in 0..Q {
            reversed[q] = f[opposite(q)];
        }
        let unit = rates.reflect.constant(1.0 / 36.0);
        spread(&reversed, rates.reflect, unit, target.density, target.momentum, target.stress)
    }
}
