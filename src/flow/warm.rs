//! First guesses from the solutions of nearby models.
//!
//! An optimiser's designs lie along a path, so the next one is close to a combination of the last few. The
//! same combination of their solutions is then far closer to its solution than any one of them.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::SteadyFlow;
use crate::error::Result;
use crate::lattice::{Field, Model};

/// Each takes a pass over its state to add in.
const MOST_NEIGHBOURS: usize = 8;
/// Beyond this mean squared distance a solution is no better a start than a rough solve. Staying near also
/// keeps a flow that has several steady states from being led to another than a cold solve finds.
const FARTHEST: f64 = 0.02;

/// Weighs the error from extrapolating against that from missing the design.
const CURVATURE: f64 = 1.0;

/// An adjoint solution, and the weights on the outputs that it was solved for.
pub struct Adjoint {
    pub cotangent: Vec<f64>,
    pub state: Field<f64>,
}

/// How solid each cell looks to the flow, from 0 to 1: drag matters once it rivals the viscous pull of the
/// cells around, and beyond that it makes ever less difference.
fn solidity(model: &Model) -> Result<Field<f32>> {
    let scale = model.viscosity * 5.0;
    model.drag.map(|drag| (drag / (drag.abs() + scale)) as f32)
}

/// Weights, summing to one, with which `others` best make up `model`; none for those too far from it.
fn weights(model: &Model, others: &[&Model]) -> Result<Vec<(usize, f64)>> {
    if others.is_empty() {
        return Ok(Vec::new());
    }
    let (own, cells) = (solidity(model)?, model.layout().cells() as f64);
    let offset = |other: &Model| -> Result<(Field<f32>, [f64; 4])> {
        let mut field = solidity(other)?;
        field.values_mut().iter_mut().zip(own.values()).for_each(|(value, own)| *value -= own);
        let slant = |model: &Model, d| model.inlet.get([0; 3], d) / model.inlet_speed();
        let ratios =
            [other.viscosity / model.viscosity, other.inlet_speed() / model.inlet_speed()].map(f64::ln);
        Ok((
            field,
            [ratios[0], ratios[1], slant(other, 0) - slant(model, 0), slant(other, 2) - slant(model, 2)]
                .map(|change| 0.2 * change),
        ))
    };
    let product = |a: &(Field<f32>, [f64; 4]), b: &(Field<f32>, [f64; 4])| {
        let shape: f64 = a.0.values().iter().zip(b.0.values()).map(|(a, b)| f64::from(a * b)).sum();
        shape / cells + a.1.iter().zip(b.1).map(|(a, b)| a * b).sum::<f64>()
    };
    let mut near = Vec::new();
    for (index, other) in others.iter().enumerate().take(2 * MOST_NEIGHBOURS) {
        let offset = offset(other)?;
        near.push((product(&offset, &offset), index, offset));
    }
    near.retain(|(distance, ..)| *distance <= FARTHEST);
    near.sort_by(|a, b| a.0.total_cmp(&b.0));
    near.truncate(MOST_NEIGHBOURS);
    let Some(&(nearest, index, _)) = near.first() else { return Ok(Vec::new()) };

    // Minimise |sum w_i offset_i|^2, plus what curvature may add for each solution used: that grows with
    // the square of its distance.
    let gram = DMatrix::from_fn(near.len(), near.len(), |i, j| {
        if i == j {
            near[i].0 * (1.0 + 1e-6 + CURVATURE * near[i].0)
        } else {
            product(&near[i].2, &near[j].2)
        }
    });
    let solved =
        gram.cholesky().filter(|_| nearest > 0.0).map(|gram| gram.solve(&DVector::repeat(near.len(), 1.0)));
    Ok(match solved.map(|solved| &solved / solved.sum()).filter(|weights| weights.lp_norm(1) < 100.0) {
        Some(weights) => near.iter().zip(&weights).map(|(&(_, index, _), &weight)| (index, weight)).collect(),
        None => vec![(index, 1.0)],
    })
}

pub fn forward_guess<'a>(model: &Model, flows: &'a [Arc<SteadyFlow>]) -> Result<Vec<(f64, &'a Field<f64>)>> {
    let models: Vec<&Model> = flows.iter().map(|flow| &*flow.model).collect();
    let scaled = |(index, weight): (usize, f64)| {
        (weight * model.inlet_speed() / models[index].inlet_speed(), &flows[index].populations)
    };
    Ok(weights(model, &models)?.into_iter().map(scaled).collect())
}

pub fn adjoint_guess(
    model: &Model,
    cotangent: &[f64],
    flows: &[Arc<SteadyFlow>],
) -> Result<Vec<(f64, Arc<Adjoint>)>> {
    // Outputs differ in scale, so cotangents are alike only if each weight is.
    let is_alike = |other: &[f64]| {
        other.len() == cotangent.len()
            && other.iter().zip(cotangent).all(|(a, b)| (a - b).abs() <= 0.3 * b.abs())
    };
    let (models, adjoints): (Vec<&Model>, Vec<Arc<Adjoint>>) = flows
        .iter()
        .filter_map(|flow| Some((&*flow.model, flow.adjoint.lock().unwrap().clone()?)))
        .filter(|(_, adjoint)| is_alike(&adjoint.cotangent))
        .unzip();
    Ok(weights(model, &models)?
        .into_iter()
        .map(|(index, weight)| (weight, adjoints[index].clone()))
        .collect())
}
