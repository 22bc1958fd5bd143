//! The inlet and outlet planes, by non-equilibrium extrapolation from the plane next to each:
//! `f(end) = f(next) + E(rho', u') - E(rho, u)`. The inlet imposes `u'` and the outlet imposes `rho' = 1`.
//!
//! Where an eddy reaches the outlet, a fixed pressure would give the fluid that flows back its speed for
//! nothing, and the eddy would feed on that. The study's outlet lowers the pressure there by `BACKFLOW_LOSS v^2`.

use super::collision::{Cell, Collision, Equilibrium};
use super::d3q19::{Q, add_moments, moments};
use super::real::{Real, minus, scaled, scaled_add};

/// Bernoulli's 1/2 only makes such an eddy neutral. This much all but closes it, and it then settles quickly.
pub const BACKFLOW_LOSS: f64 = 20.0;

/// One end's rule. The two differ only in what they impose, so a 0 or 1 chooses and no lane branches.
#[derive(Clone, Copy)]
pub struct End<R> {
    /// 1 at the inlet, 0 at the outlet.
    inlet: R,
    /// 1 at the outlet, 0 at the inlet.
    outlet: R,
    /// The inlet's velocity; zero at the outlet.
    velocity: [R; 3],
}

impl<R: Real> End<R> {
    #[inline(always)]
    pub fn new(is_inlet: bool, inlet_velocity: [R; 3]) -> Self {
        let inlet = inlet_velocity[0].constant(f64::from(is_inlet));
        Self { inlet, outlet: inlet.constant(1.0) - inlet, velocity: scaled(inlet_velocity, inlet) }
    }

    /// The slope of the imposed density by the neighbour's speed along the duct. The duct's model has none.
    #[inline(always)]
    fn backflow<C: Collision>(self, next: Cell<R>) -> R {
        (next.velocity[1].negative_part() * self.outlet).times(if C::COMPRESSIBLE {
            0.0
        } else {
            -6.0 * BACKFLOW_LOSS
        })
    }

    /// The imposed equilibrium and the neighbour's own.
    #[inline(always)]
    fn equilibria<C: Collision>(self, next: Cell<R>) -> [Equilibrium<R>; 2] {
        let (imposed, own) = (C::inertia(next.excess * self.inlet), C::inertia(next.excess));
        [
            Equilibrium {
                velocity: scaled_add(next.velocity, self.outlet, self.velocity),
                a: imposed,
                b: imposed,
            },
            Equilibrium { velocity: next.velocity, a: own, b: own },
        ]
    }

    /// The end cell's populations, from those that streamed into its neighbour, whose drag is `drag`.
    #[inline(always)]
    pub fn forward<C: Collision>(self, f: &[R; Q], drag: R) -> [R; Q] {
        let next = C::observe(f, drag);
        let [imposed, own] = self.equilibria::<C>(next);
        let (imposed, own) = (imposed.moments(), own.moments());
        let loss = self.backflow::<C>(next) * next.velocity[1].times(0.5);
        let density = next.excess * self.inlet - next.excess + loss;
        add_moments(f, density, minus(imposed.0, own.0), Some(imposed.1.minus(own.1)))
    }

    #[inline(always)]
    pub fn tangent<C: Collision>(self, f: &[R; Q], next: Cell<R>) -> [R; Q] {
        let (density, velocity) = C::observe_tangent(f, next);
        let [imposed, own] = self.equilibria::<C>(next);
        let imposed = imposed.tangent::<C>(density * self.inlet, scaled(velocity, self.outlet));
        let own = own.tangent::<C>(density, velocity);
        let density = density * self.inlet - density + self.backflow::<C>(next) * velocity[1];
        add_moments(f, density, minus(imposed.0, own.0), Some(imposed.1.minus(own.1)))
    }

    /// Carries the end cell's adjoint state back to its neighbour.
    #[inline(always)]
    pub fn adjoint<C: Collision>(self, f: &[R; Q], next: Cell<R>) -> [R; Q] {
        let ([imposed, own], m) = (self.equilibria::<C>(next), moments(f));
        let (imposed, own) = (imposed.adjoint::<C>(m), own.adjoint::<C>(m));
        let mut velocity = minus(scaled(imposed.1, self.outlet), own.1);
        velocity[1] = velocity[1] - self.backflow::<C>(next) * m.density.times(1.0 / 3.0);
        let (density, momentum) = C::observe_adjoint(imposed.0 * self.inlet - own.0, velocity, next);
        add_moments(f, density, momentum, None)
    }
}
