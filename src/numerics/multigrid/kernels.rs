//! The kernels of the seven-point multigrid.

use crate::backend::portable::{Array, Cell, Kernel, Number};

/// Keeps a quotient finite in a cell with no equation.
const TINY: f64 = 1e-30;

/// The coefficients of the equations. Weight `2d` faces down axis `d`, and weight `2d + 1` up it.
#[derive(Debug, Clone, Copy)]
pub struct SevenPoint {
    pub weights: [Array; 6],
    pub leak: Option<Array>,
}

impl SevenPoint {
    /// From one weight for each face, held by the cell above it.
    pub fn symmetric(faces: [Array; 3]) -> Self {
        Self { weights: std::array::from_fn(|side| faces[side / 2].on_side(side)), leak: None }
    }

    pub(super) fn is_symmetric(&self) -> bool {
        self.weights[1] == self.weights[0].shifted(0, 1)
    }

    /// The left-hand side for `values`, and the diagonal.
    #[inline(always)]
    pub fn apply<C: Cell>(&self, cell: &C, values: Array) -> (C::N, C::N) {
        let own = cell.get(values);
        let mut diagonal = if let Some(leak) = self.leak { cell.get(leak) } else { cell.zero() };
        let mut product = diagonal * own;
        for side in 0..6 {
            let weight = cell.get(self.weights[side]);
            product = product + weight * (own - cell.get(values.beside(side)));
            diagonal = diagonal + weight;
        }
        (product, diagonal)
    }
}

/// A damped Jacobi step, from zero if `FIRST`.
#[derive(Clone, Copy)]
pub struct Relax<const FIRST: bool> {
    pub matrix: SevenPoint,
    pub rhs: Array,
    pub from: Array,
    pub to: Array,
    pub damping: f32,
}

impl<const FIRST: bool> Kernel for Relax<FIRST> {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let ((product, diagonal), rhs) = (self.matrix.apply(cell, self.from), cell.get(self.rhs));
        let step = cell.number(self.damping) / diagonal.at_least(TINY);
        let value = if FIRST { step * rhs } else { cell.get(self.from) + step * (rhs - product) };
        cell.set(self.to, value.only(diagonal.above(0.0)));
    }
}

#[derive(Clone, Copy)]
pub struct Defect {
    pub matrix: SevenPoint,
    pub rhs: Array,
    pub values: Array,
    pub to: Array,
}

impl Kernel for Defect {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        cell.set(self.to, cell.get(self.rhs) - self.matrix.apply(cell, self.values).0);
    }
}

/// Whether the second of the two finer cells along an axis exists.
#[inline(always)]
fn has_second<C: Cell>(cell: &C, fine: Array, axis: usize) -> <C::N as Number>::Mask {
    (cell.index(axis) * 2.0 + 1.5).less(cell.number(fine.extent.size[axis] as f32))
}

/// The sum over each coarse cell.
#[derive(Clone, Copy)]
pub struct Restrict {
    pub fine: Array,
    pub coarse: Array,
}

impl Kernel for Restrict {
    const COST: usize = 3;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let mut lines = [cell.zero(); 4];
        for (line, sum) in lines.iter_mut().enumerate() {
            let [first, second] =
                cell.finer(self.fine.shifted(1, line as i32 % 2).shifted(2, line as i32 / 2));
            *sum = first + second.only(has_second(cell, self.fine, 0));
        }
        let (y, z) = (has_second(cell, self.fine, 1), has_second(cell, self.fine, 2));
        cell.set(self.coarse, lines[0] + lines[1].only(y) + (lines[2] + lines[3].only(y)).only(z));
    }
}

/// Adds each coarse value to the cells that it covers.
#[derive(Clone, Copy)]
pub struct Prolong {
    pub coarse: Array,
    pub fine: Array,
}

impl Kernel for Prolong {
    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        cell.set(self.fine, cell.get(self.fine) + cell.coarser(self.coarse));
    }
}

/// Sums the four weights across one side of a coarse cell. What the neighbour returns of a weight is
/// conduction, which the doubled distance between centres weakens; the rest is convection, which it does not.
#[derive(Clone, Copy)]
pub struct Coarsen {
    pub axis: usize,
    pub fine: Array,
    pub returned: Array,
    pub weakening: f32,
    pub coarse: Array,
}

impl Kernel for Coarsen {
    const COST: usize = 4;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let (a, b) = ((self.axis + 1) % 3, (self.axis + 2) % 3);
        let mut weights = [cell.zero(); 4];
        for (n, weight) in weights.iter_mut().enumerate() {
            let (i, j) = (n as i32 % 2, n as i32 / 2);
            let given = cell.finer(self.fine.shifted(a, i).shifted(b, j))[0];
            let returned = cell.finer(self.returned.shifted(a, i).shifted(b, j))[0];
            *weight = given - cell.number(self.weakening) * given.min(returned);
        }
        let (i, j) = (has_second(cell, self.fine, a), has_second(cell, self.fine, b));
        cell.set(self.coarse, weights[0] + weights[1].only(i) + (weights[2] + weights[3].only(i)).only(j));
    }
}
