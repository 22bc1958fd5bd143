//! A Jacobian, from one VJP for each output element or one JVP for each input element, whichever is fewer.

use std::collections::BTreeMap;

use super::call::{Typed, elements, paths};
use super::{ArrayType, Leaves, Model, Value};
use crate::error::Result;
use crate::flow::{Context, Solutions};
use crate::workers::Demand;

/// For each path, the products with each of its unit vectors, end to end.
pub type Blocks = BTreeMap<String, Leaves>;

pub(super) fn jacobian(
    model: &dyn Model,
    inputs: &Typed,
    outputs: &Typed,
    context: &mut Context,
) -> Result<Value> {
    // Every product needs the solution. If the shared cache may not hold it, it is kept here meanwhile.
    let Demand { solution, memory, .. } = model.demand();
    let own = Solutions::new(*memory.start());
    let is_shared = context.solutions.contains(solution) || context.solutions.capacity() >= own.capacity();
    let solutions = if is_shared { context.solutions } else { &own };
    let context = &mut Context { device: context.device, solutions, ..*context };

    let by_rows = elements(outputs) <= elements(inputs);
    let mut blocks = if by_rows {
        model.rows(outputs, &paths(inputs), context)?
    } else {
        let wanted = paths(outputs);
        unit_products(inputs, &wanted, |unit| model.jvp(unit, &wanted, context))?
    };
    let mut take = |seeded: &str, wanted: &str| {
        let block = blocks.get_mut(seeded).and_then(|leaves| leaves.remove(wanted));
        block.expect("a model returns every wanted leaf")
    };
    Ok(Value::object(outputs.iter().map(|(output, above)| {
        let row = inputs.iter().map(|(input, below)| {
            let block = if by_rows {
                take(output, input)
            } else {
                transposed(&take(input, output), above.elements())
            };
            let shape = [above.shape.as_slice(), &below.shape].concat();
            (input, Value::Array(ArrayType::new(&shape, below.dtype).with(block)))
        });
        (output, Value::object(row))
    })))
}

pub(super) fn unit_products(
    seeded: &[(String, ArrayType)],
    wanted: &[String],
    mut product: impl FnMut(&Leaves) -> Result<Leaves>,
) -> Result<Blocks> {
    let mut blocks = Blocks::new();
    for (path, kind) in seeded {
        let mut joined: Leaves = wanted.iter().map(|name| (name.clone(), Vec::new())).collect();
        for element in 0..kind.elements() {
            let unit = (0..kind.elements()).map(|index| f64::from(index == element)).collect();
            let leaves = product(&Leaves::from([(path.clone(), unit)]))?;
            joined.iter_mut().for_each(|(name, values)| values.extend(&leaves[name]));
        }
        blocks.insert(path.clone(), joined);
    }
    Ok(blocks)
}

/// A matrix by rows, from its `columns` of this `height`.
fn transposed(columns: &[f64], height: usize) -> Vec<f64> {
    (0..height).flat_map(|row| columns.iter().skip(row).step_by(height)).copied().collect()
}
