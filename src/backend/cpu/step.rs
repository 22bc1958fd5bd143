//! One step of part of one plane: stream, apply the boundaries and collide, in a single pass.

use std::ops::Range;
use std::ptr::read_volatile;

use fearless_simd::{Simd, dispatch};

use super::simd::{LEVEL, Pack, Precision};
use crate::lattice::collision::{Cell, Collision, CollisionKind, Rates, Target, with_collision};
use crate::lattice::d3q19::{Q, VELOCITIES, opposite, upstream};
use crate::lattice::ends::End;
use crate::lattice::real::Real;
use crate::lattice::{DENSITY, Field, Layout, Rule};

/// A model and its base flow, in one precision.
#[derive(Clone, Copy)]
pub struct Coefficients<'a, T> {
    pub collision: CollisionKind,
    pub viscosity: f64,
    pub drag: &'a Field<T>,
    pub inlet: &'a Field<T>,
    /// Needed by the linear rules only.
    pub base: Option<&'a Field<T>>,
}

/// The start of a field that several threads read and write, each in planes of its own.
#[derive(Clone, Copy)]
pub struct Shared<T>(pub *mut T);

// SAFETY: whoever dereferences the pointer keeps to values that no other thread touches at that time.
unsafe impl<T> Send for Shared<T> {}
unsafe impl<T> Sync for Shared<T> {}

/// The end plane that an interior plane borders, if any.
#[inline(always)]
pub fn end_beside(layout: Layout, y: usize) -> Option<usize> {
    if y == 1 { Some(0) } else { (y == layout.ny - 2).then_some(y + 1) }
}

/// Halfway bounce-back: puts into each ghost that the cells in `part` of plane `y` pull from the
/// population that they sent towards that wall. No other plane reads those ghosts.
///
/// # Safety
/// `state` must point to populations in `layout`, and `part` must lie in [`Layout::swept`].
#[inline(always)]
pub unsafe fn bounce_back<T: Copy>(layout: Layout, state: Shared<T>, y: usize, part: Range<usize>) {
    let (stride, pitch) = (layout.stride(), layout.pitch());
    let lines_at = |z: usize| {
        let line_from =
            |position: usize| position.saturating_sub(layout.index(0, z)).div_ceil(pitch).min(layout.nx);
        line_from(part.start)..line_from(part.end)
    };
    let lines = [lines_at(0), lines_at(layout.nz - 1)];
    for (q, &[cx, cy, cz]) in VELOCITIES.iter().enumerate() {
        if y.checked_add_signed(-cy).is_none_or(|source| source >= layout.ny) {
            continue;
        }
        // SAFETY: the source plane exists, and the margins hold every in-plane offset.
        unsafe {
            let plane = state.0.add(y * Q * stride);
            let (own, ghost) = (plane.add(opposite(q) * stride), plane.wrapping_offset(upstream(layout, q)));
            if cx != 0 {
                let line = layout.line(if cx > 0 { 0 } else { layout.nx - 1 });
                let (start, end) = (line.start.max(part.start), line.end.min(part.end));
                if start < end {
                    std::ptr::copy_nonoverlapping(own.add(start), ghost.wrapping_add(start), end - start);
                }
            }
            if cz != 0 {
                let z = if cz > 0 { 0 } else { layout.nz - 1 };
                for x in lines[usize::from(cz < 0)].clone() {
                    *ghost.wrapping_add(layout.index(x, z)) = *own.add(layout.index(x, z));
                }
            }
        }
    }
}

/// Where one call reads and writes.
pub struct Pass<T> {
    pub from: Shared<T>,
    /// An interior plane.
    pub y: usize,
    /// Whole blocks within [`Layout::swept`].
    pub part: Range<usize>,
    /// The start of the plane that receives plane `y`.
    pub to: *mut T,
    /// The start of the plane that receives the end plane beside `y`; unused if there is none.
    pub to_end: *mut T,
}

/// Steps part of an interior plane, and of the end plane beside it. Ghosts receive nonsense.
///
/// # Safety
/// The pointers must be as [`Pass`] describes, in the coefficients' layout. No other thread may write
/// the cells of `from` in this plane or its two neighbours, or touch what this call writes.
pub unsafe fn step<T: Precision>(coefficients: &Coefficients<T>, rule: Rule, pass: &Pass<T>) {
    let layout = coefficients.drag.layout();
    unsafe {
        bounce_back(layout, pass.from, pass.y, pass.part.clone());
        if let (Rule::Adjoint, Some(end)) = (rule, end_beside(layout, pass.y)) {
            bounce_back(layout, pass.from, end, pass.part.clone());
        }
        with_collision!(coefficients.collision, C => match rule {
            Rule::Forward => dispatch!(*LEVEL, simd => Sweep::new(simd, coefficients).forward::<C>(pass)),
            Rule::Tangent => dispatch!(*LEVEL, simd => Sweep::new(simd, coefficients).tangent::<C>(pass)),
            Rule::Adjoint => dispatch!(*LEVEL, simd => Sweep::new(simd, coefficients).adjoint::<C>(pass)),
        })
    }
}

/// Writes the velocity and density that [`step`] would find under the forward rule.
///
/// # Safety
/// As for [`step`], with four components in the planes written.
pub unsafe fn observe<T: Precision>(coefficients: &Coefficients<T>, pass: &Pass<T>) {
    unsafe {
        bounce_back(coefficients.drag.layout(), pass.from, pass.y, pass.part.clone());
        with_collision!(coefficients.collision, C => {
            dispatch!(*LEVEL, simd => Sweep::new(simd, coefficients).observe::<C>(pass))
        })
    }
}

/// The coefficients as raw rows, for the inner loops. Its methods share [`step`]'s safety conditions.
struct Sweep<S: Simd, T: Precision> {
    simd: S,
    layout: Layout,
    stride: usize,
    /// Offsets to pull from. These and the stride are read anew at each use: left to itself, the optimiser
    /// keeps 38 running pointers in memory and increments each one.
    upstream: [isize; Q],
    rates: Rates<Pack<S, T>>,
    drag: *const T,
    inlet: *const T,
    base: Option<*const T>,
}

#[allow(unsafe_op_in_unsafe_fn)]
impl<S: Simd, T: Precision> Sweep<S, T> {
    #[inline(always)]
    fn new(simd: S, coefficients: &Coefficients<T>) -> Self {
        let layout = coefficients.drag.layout();
        Self {
            simd,
            layout,
            stride: layout.stride(),
            upstream: std::array::from_fn(|q| upstream(layout, q)),
            rates: T::rates(coefficients.viscosity).map(
                #[inline(always)]
                |rate| Pack::splat(simd, rate),
            ),
            drag: coefficients.drag.values().as_ptr(),
            inlet: coefficients.inlet.values().as_ptr(),
            base: coefficients.base.map(|base| base.values().as_ptr()),
        }
    }

    /// The populations that stream into plane `y`. With `only`, just those moving that way along y.
    #[inline(always)]
    unsafe fn pull(&self, from: Shared<T>, y: usize, at: usize, only: Option<isize>) -> [Pack<S, T>; Q] {
        let cell = from.0.add(y * Q * self.stride + at);
        let mut f = [Pack::splat(self.simd, 0.0); Q];
        for q in 0..Q {
            if only.is_none() || only == Some(VELOCITIES[q][1]) {
                f[q] = Pack::load(self.simd, cell.offset(read_volatile(&self.upstream[q])));
            }
        }
        f
    }

    #[inline(always)]
    unsafe fn store<const N: usize>(&self, values: [Pack<S, T>; N], plane: *mut T, at: usize) {
        let (mut to, stride) = (plane.add(at), read_volatile(&self.stride));
        for value in &values {
            value.store(to);
            to = to.wrapping_add(stride);
        }
    }

    #[inline(always)]
    unsafe fn vector(&self, first: *const T) -> [Pack<S, T>; 3] {
        let (second, third) = (first.add(self.stride), first.add(2 * self.stride));
        [Pack::load(self.simd, first), Pack::load(self.simd, second), Pack::load(self.simd, third)]
    }

    #[inline(always)]
    unsafe fn drag(&self, y: usize, at: usize) -> Pack<S, T> {
        Pack::load(self.simd, self.drag.add(y * self.stride + at))
    }

    #[inline(always)]
    unsafe fn base(&self, y: usize, at: usize) -> Cell<Pack<S, T>> {
        let first = self.base.expect("a linear rule has a base flow").add(y * 4 * self.stride + at);
        let excess = Pack::load(self.simd, first.add(DENSITY * self.stride));
        Cell { excess, velocity: self.vector(first), drag: self.drag(y, at) }
    }

    #[inline(always)]
    unsafe fn end(&self, end: usize, at: usize) -> End<Pack<S, T>> {
        End::new(end == 0, self.vector(self.inlet.add(at)))
    }

    #[inline(always)]
    fn positions(pass: &Pass<T>) -> std::iter::StepBy<Range<usize>> {
        pass.part.clone().step_by(Pack::<S, T>::LANES)
    }

    /// Steps the interior plane.
    #[inline(always)]
    unsafe fn interior<C: Collision>(
        &self,
        pass: &Pass<T>,
        target: impl Fn(&[Pack<S, T>; Q], usize) -> Target<Pack<S, T>>,
    ) {
        let &Pass { from, y, to, .. } = pass;
        for at in Self::positions(pass) {
            let f = self.pull(from, y, at, None);
            self.store(C::relax(&f, target(&f, at), self.rates), to, at);
        }
    }

    #[inline(always)]
    unsafe fn forward<C: Collision>(&self, pass: &Pass<T>) {
        let &Pass { from, y, to_end, .. } = pass;
        self.interior::<C>(
            pass,
            #[inline(always)]
            |f, at| C::forward(f, self.drag(y, at), self.rates),
        );
        let Some(end) = end_beside(self.layout, y) else { return };
        for at in Self::positions(pass) {
            let f = self.end(end, at).forward::<C>(&self.pull(from, y, at, None), self.drag(y, at));
            self.store(C::relax(&f, C::forward(&f, self.drag(end, at), self.rates), self.rates), to_end, at);
        }
    }

    #[inline(always)]
    unsafe fn tangent<C: Collision>(&self, pass: &Pass<T>) {
        let &Pass { from, y, to_end, .. } = pass;
        self.interior::<C>(
            pass,
            #[inline(always)]
            |f, at| C::tangent(f, self.base(y, at), self.rates),
        );
        let Some(end) = end_beside(self.layout, y) else { return };
        for at in Self::positions(pass) {
            let f = self.end(end, at).tangent::<C>(&self.pull(from, y, at, None), self.base(y, at));
            self.store(C::relax(&f, C::tangent(&f, self.base(end, at), self.rates), self.rates), to_end, at);
        }
    }

    /// An end plane depends only on its neighbour, so its adjoint goes to the neighbour and leaves zero.
    #[inline(always)]
    unsafe fn adjoint<C: Collision>(&self, pass: &Pass<T>) {
        let &Pass { from, y, to, to_end, .. } = pass;
        self.interior::<C>(
            pass,
            #[inline(always)]
            |f, at| C::adjoint(f, self.base(y, at), self.rates),
        );
        let Some(end) = end_beside(self.layout, y) else { return };
        for at in Self::positions(pass) {
            let f = self.pull(from, end, at, Some(end as isize - y as isize));
            let f = C::relax(&f, C::adjoint(&f, self.base(end, at), self.rates), self.rates);
            let mut f = self.end(end, at).adjoint::<C>(&f, self.base(y, at));
            for (q, f) in f.iter_mut().enumerate() {
                *f = *f + Pack::load(self.simd, to.add(q * self.stride + at));
            }
            self.store(f, to, at);
            self.store([f[0].constant(0.0); Q], to_end, at);
        }
    }

    #[inline(always)]
    unsafe fn observe<C: Collision>(&self, pass: &Pass<T>) {
        let &Pass { from, y, to, to_end, .. } = pass;
        for at in Self::positions(pass) {
            let f = self.pull(from, y, at, None);
            let Cell { excess, velocity: [u, v, w], drag } = C::observe(&f, self.drag(y, at));
            self.store([u, v, w, excess], to, at);
            if let Some(end) = end_beside(self.layout, y) {
                let f = self.end(end, at).forward::<C>(&f, drag);
                let Cell { excess, velocity: [u, v, w], .. } = C::observe(&f, self.drag(end, at));
                self.store([u, v, w, excess], to_end, at);
            }
        }
    }
}
