//! Work arrays in one precision, their linear combinations and their inner products.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::queue::{Array, Call, Queue};
use super::shaders::{READ, Shader, WORKGROUP};
use crate::backend::Vector;
use crate::backend::arena::Arena;
use crate::error::Result;
use crate::lattice::Layout;

#[derive(Default)]
pub struct Arrays<T> {
    pub arena: Arena<Array>,
    element: PhantomData<T>,
}

impl<T> Arrays<T> {
    pub fn allocate(&mut self, queue: &mut Queue, layout: Layout, components: usize) -> Result<Vector> {
        let (create, mut used) = (|| Array::new::<T>(queue.gpu(), layout, components), None);
        let vector = self.arena.allocate(layout, components, create, |array| used = Some(array.clone()))?;
        used.map_or(Ok(()), |array| combine::<T>(queue, &array, 0.0, &[])).map(|()| vector)
    }

    /// An array of zeros that is held until the operator is reset.
    pub fn array(&mut self, queue: &mut Queue, layout: Layout, components: usize) -> Result<Array> {
        let vector = self.allocate(queue, layout, components)?;
        Ok(self.arena.get(vector).clone())
    }

    pub fn bytes(&self) -> usize {
        self.arena.iter().map(Array::bytes).sum()
    }
}

fn shader<T>(file: &'static str) -> Shader {
    Shader { double: size_of::<T>() == size_of::<f64>(), ..Shader::single(file) }
}

/// `out = own * out + sum of factor * array`, where `out` holds `T` and the others f32.
pub fn combine<T>(queue: &mut Queue, out: &Array, mut own: f64, terms: &[(f64, &Array)]) -> Result<()> {
    for terms in terms.chunks(READ).chain(terms.is_empty().then_some(terms)) {
        let numbers: Vec<f64> = [own].into_iter().chain(terms.iter().map(|term| term.0)).collect();
        let read: Vec<&Array> = terms.iter().map(|term| term.1).collect();
        let threads = out.components * out.layout.stride() / 4;
        queue.call(Call {
            numbers: &numbers,
            choice: terms.len(),
            threads,
            ..Call::each_cell(shader::<T>("combine"), &[out], &read)
        })?;
        own = 1.0;
    }
    Ok(())
}

/// For each pair, the inner product of each component.
pub fn dots<T: Pod + Into<f64>>(
    queue: &mut Queue,
    arrays: &mut Arrays<T>,
    pairs: &[(Array, Array)],
) -> Result<Vec<[f64; 4]>> {
    let Some((first, _)) = pairs.first() else { return Ok(Vec::new()) };
    let per_pair = 4 * first.layout.ny;
    // One flat run of values, in few enough sizes to be reused.
    let sums = arrays.allocate(
        queue,
        Layout { nx: (per_pair * pairs.len()).next_power_of_two() / 2, ny: 1, nz: 1 },
        1,
    )?;
    let (sums_array, mut values) =
        (arrays.arena.get(sums).clone(), vec![T::zeroed(); per_pair * pairs.len()]);
    arrays.arena.release(sums);
    for (number, (a, b)) in pairs.iter().enumerate() {
        let (planes, threads) = (0..a.layout.ny, a.components.min(4) * WORKGROUP);
        queue.call(Call {
            over: a,
            planes,
            threads,
            choice: number * per_pair,
            ..Call::each_cell(shader::<T>("dots"), &[&sums_array], &[a, b])
        })?;
    }
    queue.read(&sums_array, &mut values)?;
    let total = |planes: &[T], component: usize| {
        planes.iter().skip(component).step_by(4).map(|&sum| sum.into()).sum()
    };
    Ok(values.chunks(per_pair).map(|planes| [0, 1, 2, 3].map(|component| total(planes, component))).collect())
}
