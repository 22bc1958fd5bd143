//! Where the work runs. The drivers speak to an [`Operator`]; the CPU and the GPU each provide one.
//!
//! The interface is coarse enough for a GPU: vectors stay on the device, a call may take many steps, and
//! only sums come back while a solve runs.

mod arena;
pub mod cpu;
mod device;
mod gpu;
pub mod portable;

pub use device::{Counters, Device};
pub use gpu::GpuLimits;

use std::sync::Arc;

use crate::error::Result;
use crate::lattice::{Field, Layout, Model, Rule};
use crate::monitor::Monitor;

const NOT_LOADED: &str = "a model is loaded before it is stepped";

/// A handle to an f32 field on the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Vector {
    slot: usize,
    pub layout: Layout,
    pub components: usize,
}

/// Writes one plane of a linear system's constant term. It is a function so that it takes no memory.
pub type Source<'a> = &'a (dyn Fn(usize, &mut [f64]) + Sync);

/// `to = (1 - blend) from + blend T^steps(from)`, where `T` is one step plus `source`.
#[derive(Debug, Clone, Copy)]
pub struct March {
    pub rule: Rule,
    pub steps: usize,
    pub blend: f32,
    pub from: Vector,
    pub to: Vector,
    /// Overwritten. It may be `from` when `steps` is odd and `blend` is 1, or when `steps` is 1.
    pub scratch: Vector,
    pub source: Option<Vector>,
}

/// Squared 2-norms over the cells of a state and of the change that one step makes to it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Residual {
    pub change: f64,
    pub state: f64,
}

/// A kernel that writes one vector from a few others. Each names its inputs in order, then its output.
///
/// `cells` holds momentum and density at cell centres. The equations are in `numerics::oseen`, on
/// whose staggered grid a face takes the place of the cell below it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stencil {
    /// populations -> cells, and if the output has ten components, the normal and shear stresses too
    Moments,
    /// as `Moments` writes them -> added to populations
    AddMoments,
    /// cells -> right-hand side, times `scale`
    Force { scale: f32 },
    /// velocity, pressure, drag -> added to populations; `ends` says whether to the end planes too
    Lift { ends: bool },
    /// cells, drag -> wind
    Wind,
    /// finer values -> their mean over each coarse cell
    Coarsen,
    /// wind, conductance -> inverse diagonal
    Diagonal { viscosity: f32 },
    /// velocity, pressure, right-hand side, wind, inverse diagonal -> velocity. `sign` turns the wind.
    RelaxVelocity { viscosity: f32, sign: f32, damping: f32 },
    /// velocity, right-hand side, inverse diagonal -> added to pressure
    RelaxPressure { damping: f32 },
    /// as `RelaxVelocity` -> defect
    Defect { viscosity: f32, sign: f32 },
    /// finer defect, finer share -> right-hand side
    Restrict,
    /// coarser velocity, share -> added to velocity
    ProlongVelocity,
    /// coarser values -> added to the first component of each cell that they cover
    Prolong,
}

impl Stencil {
    /// The planes that it writes.
    fn planes(self, layout: Layout) -> std::ops::Range<usize> {
        if matches!(self, Self::Moments | Self::AddMoments | Self::Lift { ends: true }) {
            0..layout.ny
        } else {
            layout.interior()
        }
    }
}

/// The kernels and work arrays for one grid on one device.
///
/// Beside its f32 vectors it holds one *exact state* in f64, which the drivers improve by f32 increments.
pub trait Operator: Send {
    /// A vector of zeros.
    fn allocate(&mut self, layout: Layout, components: usize) -> Result<Vector>;
    /// Takes a vector back, to be handed out again.
    fn release(&mut self, vector: Vector);
    /// Takes all vectors back and forgets the model.
    fn reset(&mut self);
    /// Whether each call is sent to a device, so that fewer calls are worth a little more work.
    fn is_remote(&self) -> bool;
    /// Bytes of device memory held.
    fn bytes(&self) -> usize;

    /// Sets a vector to `field`, rounded.
    fn write(&mut self, vector: Vector, field: &Field<f64>) -> Result<()>;
    fn read(&mut self, vector: Vector) -> Result<Field<f32>>;

    /// Sets the model, and the flow that the linear rules are taken about. Zeroes the exact state, and returns
    /// the model's drag.
    fn load(&mut self, model: &Arc<Model>, base: Option<&Arc<Field<f64>>>) -> Result<Vector>;
    fn march(&mut self, march: March, monitor: &Monitor) -> Result<()>;
    /// Sets `out` to `scale (T(exact) + source - exact)`, worked in f64. Under the forward rule, later
    /// linear marches are then taken about the exact state. `source` stays the same from one `load` on.
    fn residual(&mut self, rule: Rule, source: Option<Source>, scale: f64, out: Vector) -> Result<Residual>;
    /// `exact += scale * increment`
    fn accumulate(&mut self, scale: f64, increment: Vector) -> Result<()>;
    /// Hands over the exact state, leaving zero in its place.
    fn take_exact(&mut self) -> Result<Field<f64>>;

    /// `out = own * out + sum of factor * vector`. With `own` 0, what `out` held is ignored. A vector with
    /// more components than `out` gives its first ones.
    fn combine(&mut self, out: Vector, own: f32, terms: &[(f32, Vector)]) -> Result<()>;
    /// For each pair of vectors whose ghosts are zero, the inner product of each of the first four components.
    fn dots(&mut self, pairs: &[(Vector, Vector)]) -> Result<Vec<[f64; 4]>>;
    fn apply(&mut self, stencil: Stencil, inputs: &[Vector], out: Vector) -> Result<()>;
}
