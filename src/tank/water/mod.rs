//! Incompressible water on a staggered grid, which trades momentum with rigid bodies that someone else moves.
//!
//! A step may take several passes, and each starts from the same state. `docs/tank-numerics.md` has the method.
//! Inside, a list over the solids holds the static one first and then the bodies.

mod advect;
mod arrays;
mod backtrace;
mod buoyancy;
mod cut;
mod diffuse;
mod extend;
mod fields;
mod finish;
mod flux;
mod hull;
mod lever;
mod mobility;
mod pass;
mod project;
mod regions;
mod setup;
mod sides;
mod solids;
mod wall;

pub use fields::{FLUID, Fields, STATIC};
pub use finish::{Diagnostics, STAGES, Size};
pub use setup::{Advection, Hull, Options, Setup, Side, Surface};

use nalgebra::{DMatrix, Isometry3};

use crate::backend::Device;
use crate::backend::portable::{Machine, Plan};
use crate::error::{Error, Result, require};
use crate::geometry::{Point, rounded};
use crate::numerics::conjugate::Outcome;
use crate::rigid::Spatial;
use arrays::Arrays;
use buoyancy::Displacement;
use regions::Region;
use sides::Sides;
use solids::Solids;

/// A body at the end of the step. The origin of its frame is its centre of mass.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Motion {
    pub pose: Isometry3<f64>,
    pub twist: Spatial,
}

/// How the bodies answer the water: their twists become `twist + dt mobility (wrench - assumed)`.
#[derive(Debug, Clone, Copy)]
pub struct Response<'a> {
    /// Symmetric and at least semi-definite, with six rows for each body.
    pub mobility: &'a DMatrix<f64>,
    /// The wrenches under which the motions were predicted.
    pub assumed: &'a [Spatial],
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pass {
    /// The step's impulse on each body over its length, buoyancy included. Hold it constant through the step.
    pub wrenches: Vec<Spatial>,
    /// The twists that the water was solved for.
    pub twists: Vec<Spatial>,
    pub diagnostics: Diagnostics,
}

/// What the host keeps of a step, beside the arrays.
#[derive(Debug, Clone, Default)]
struct Record {
    twists: Vec<Spatial>,
    /// Without buoyancy.
    impulses: Vec<Spatial>,
    buoyancy: Vec<Spatial>,
    /// The pressure and viscous impulses on the fluid, in SI units.
    on_fluid: [Point; 2],
}

pub struct Water {
    setup: Setup,
    machine: Machine,
    arrays: Arrays,
    sides: Sides,
    solids: Solids,
    displacements: Vec<Displacement>,
    regions: Vec<Region>,
    steps: u64,
    /// Set once this step's advection is done.
    courant: Option<f64>,
    last: Record,
    /// Of this step's latest pass, if that succeeded.
    pending: Option<Record>,
}

impl Water {
    /// At rest. It runs on the device's GPU, or else on the caller's rayon pool.
    pub fn new(setup: Setup, device: &Device) -> Result<Self> {
        setup.check()?;
        let mut plan = Plan::default();
        let (arrays, solids) = (Arrays::new(&mut plan, &setup), Solids::new(&mut plan, &setup));
        let mut water = Self {
            machine: Machine::new(device, &plan)?,
            arrays,
            sides: Sides::new(&setup),
            solids,
            displacements: setup.hulls.iter().map(|hull| Displacement::new(hull, &setup.grid)).collect(),
            regions: Vec::new(),
            steps: 0,
            courant: None,
            last: Record::default(),
            pending: None,
            setup,
        };
        water.start();
        Ok(water)
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// How many steps have been committed.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// How often work has been submitted to a GPU.
    pub fn submissions(&self) -> u64 {
        self.machine.submissions()
    }

    /// Returns to rest, before the first step.
    pub fn reset(&mut self) -> Result<()> {
        self.machine.clear();
        self.start();
        Ok(())
    }

    fn start(&mut self) {
        let rest = vec![Spatial::zeros(); self.setup.hulls.len() + 1];
        self.last = Record { twists: rest.clone(), impulses: rest, ..Record::default() };
        (self.steps, self.courant, self.pending) = (0, None, None);
        self.solids.load(&mut self.machine);
        for (array, ghosts) in self.arrays.now.velocity.into_iter().zip(&self.sides.velocity) {
            self.machine.fill_ghosts(array, ghosts);
        }
    }

    /// Works out the step, but does not take it. Without a response the twists are taken as they are given.
    pub fn pass(&mut self, motions: &[Motion], response: Option<Response>) -> Result<Pass> {
        self.check(motions, response)?;
        self.pending = None;
        // Within the pool, a kernel hands its slabs out without waking the caller.
        let passed = rayon::scope(|_| self.stages(motions, response));
        if passed.is_err() {
            // A later pass must not meet what this one left.
            let spoiled = [
                self.arrays.scratch.as_slice(),
                &self.arrays.other.velocity,
                &[self.arrays.other.pressure, self.arrays.estimate],
            ];
            let spoiled = &spoiled[..if self.courant.is_some() { 3 } else { 1 }].concat();
            self.machine.fill(self.arrays.cells.extent.with_ghosts(), spoiled, 0.0);
            self.solids.forget();
        }
        passed
    }

    /// Takes the step as its latest pass worked it out.
    pub fn commit(&mut self) -> Result<()> {
        self.last = self.pending.take().ok_or_else(|| {
            Error::refused("nothing_to_commit", "step", "this step has had no successful pass")
        })?;
        std::mem::swap(&mut self.arrays.now, &mut self.arrays.other);
        (self.steps, self.courant) = (self.steps + 1, None);
        Ok(())
    }

    fn check(&self, motions: &[Motion], response: Option<Response>) -> Result<()> {
        let count = self.setup.hulls.len();
        let fits = |response: Response| {
            response.mobility.shape() == (6 * count, 6 * count) && response.assumed.len() == count
        };
        require(motions.len() == count && response.is_none_or(fits), "wrong_shape", "bodies", || {
            format!("the water has {count} bodies; give a motion, a wrench and six rows of mobility for each")
        })?;
        let numbers = motions.iter().flat_map(|Motion { pose, twist }| {
            pose.translation.vector.iter().chain(&pose.rotation.coords).chain(twist)
        });
        if numbers.into_iter().all(|number| number.is_finite()) { Ok(()) } else { Err(blew_up(self.steps)) }
    }

    /// The first step may be an impulsive start, which says nothing of the next. So two steps of Euler's
    /// method come before BDF2, and the first one's pressure is not kept.
    fn has_history(&self) -> bool {
        self.steps >= 2
    }

    /// The share of a step's impulse that the forces at its end give. The rest is the last step's impulse.
    fn share(&self) -> f64 {
        if self.has_history() { 2.0 / 3.0 } else { 1.0 }
    }

    /// `nu dt / dx^2`
    fn viscosity(&self) -> f64 {
        self.setup.viscosity / self.setup.density * self.setup.time_step / self.setup.grid.cell_size.powi(2)
    }
}

impl AsMut<Machine> for Water {
    fn as_mut(&mut self) -> &mut Machine {
        &mut self.machine
    }
}

fn blew_up(step: u64) -> Error {
    let message =
        format!("the run blew up at step {step}; shorten the time step, or couple the bodies implicitly");
    Error::refused("blew_up", "time_step", message)
}

fn not_converged(outcome: &Outcome, solve: &str, step: u64) -> Error {
    if !outcome.residual.is_finite() {
        return blew_up(step);
    }
    let message = format!(
        "at step {step} the {solve} solve still had {} of its residual after {} iterations; shorten the time step, \
         and see that no body is driven against water that cannot escape",
        rounded(outcome.residual),
        outcome.iterations
    );
    Error::refused("not_converged", "time_step", message)
}
