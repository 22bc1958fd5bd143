//! The viscous stage, implicit in the velocity `u` and in the bodies' twists `q`. With `s` for the share of the
//! step's impulse that its own forces give, `a` for the open areas and `h` for the carried history:
//!
//! ```text
//! a (u - h) / s = nu (Laplacian u - C u + E q) - a grad p + a acceleration
//! impulse on the bodies = s nu (E^T u - G q)
//! ```
//!
//! `C` is the friction of the links that end on a solid, and `E` and `G` are in `wall`.

use super::arrays::Faces;
use super::lever::{rounded, wrench};
use super::mobility::{Mobility, dot, plus};
use super::wall::{Damping, Drag, Stir, Wall};
use super::{Spatial, Water};
use crate::backend::portable::{Array, Cell, Kernel, Machine, Number, Tally};
use crate::error::Result;
use crate::geometry::Point;
use crate::numerics::conjugate::{self, Part};

pub struct Diffused {
    /// On each solid, the static one first.
    pub impulses: Vec<Spatial>,
    /// On the fluid, from the sides of the tank.
    pub from_sides: Vec<Tally>,
    /// The uniform velocity that gives the fluid the momentum which the solve left in its residual.
    pub remainder: [f32; 3],
    /// The 2-norm of the velocity, and the mass that each component moves.
    pub size: f64,
    pub mass: Point,
    pub iterations: usize,
}

impl Water {
    /// Sets the pass's velocity. `twists` are what the solids would have without friction.
    pub(super) fn diffuse(
        &mut self,
        pressure: (f32, Array),
        twists: &[Spatial],
        mobility: &Mobility,
    ) -> Result<Diffused> {
        let (share, viscosity) = (self.share(), self.viscosity());
        let units = self.setup.units();
        let acceleration = self.setup.acceleration * (units.time / units.speed);
        let Self { machine, arrays, sides, solids, .. } = self;
        let parts = [0, 1, 2].map(|component| {
            let [residual, rough, product, direction, response] =
                std::array::from_fn(|n| arrays.scratch[5 * component + n]);
            let (window, solution) = (sides.faces[component], arrays.other.velocity[component]);
            let diagonal = Some(arrays.faces[component].diagonal);
            Part { window, solution, residual, rough, product, direction, response, diagonal }
        });
        let starts = [0, 1, 2].map(|component| {
            let kernel = Residual {
                component,
                faces: arrays.faces[component],
                part: parts[component],
                guess: arrays.guess[component],
                increment: arrays.increment[component],
                pressure,
                acceleration: acceleration[component] as f32,
                viscosity: viscosity as f32,
            };
            machine.run(parts[component].window, kernel)
        });

        let wall = |placement| Wall { faces: arrays.faces, placement };
        let wetted: Vec<_> = solids.placements.iter().filter(|_| viscosity > 0.0).map(wall).collect();
        let mobile: Vec<_> =
            wetted.iter().copied().filter(|wall| mobility.moves(wall.placement.solid)).collect();
        let window = |wall: &Wall| wall.placement.window.overlap(sides.reach);
        let gather = |machine: &mut Machine, walls: &[Wall], values: [Array; 3]| {
            let tallies: Vec<_> =
                walls.iter().map(|&wall| machine.run(window(&wall), Drag { wall, values })).collect();
            let mut sums = vec![Spatial::zeros(); twists.len()];
            for (wall, tally) in walls.iter().zip(&tallies) {
                sums[wall.placement.solid] += wrench(machine.read(tally)?) * (share * viscosity);
            }
            Result::<_>::Ok(sums)
        };
        let spread =
            |machine: &mut Machine, walls: &[Wall], factor: f64, twists: &[Spatial], to: [Array; 3]| {
                for &wall in walls.iter().filter(|wall| twists[wall.placement.solid] != Spatial::zeros()) {
                    machine.run(
                        window(&wall),
                        Stir { wall, twist: rounded(twists[wall.placement.solid] * factor), to },
                    );
                }
            };

        let asked = Damping::ask(machine, &wetted, sides.reach);
        let first_drag = gather(machine, &mobile, arrays.guess)?;
        let is_container = |solid: usize| self.displacements[solid - 1].is_container;
        let damping = Damping::read(machine, asked, twists.len(), is_container)?;
        let damping: Vec<_> = damping.into_iter().map(|matrix| matrix * (share * viscosity)).collect();
        let damped = mobility.damped(&damping);
        let less_damping = |drag: &[Spatial], twists: &[Spatial]| -> Vec<Spatial> {
            (0..twists.len()).map(|solid| drag[solid] - damping[solid] * twists[solid]).collect()
        };
        let twists_under = |drag: &[Spatial]| plus(twists, 1.0, &damped.times(&less_damping(drag, twists)));
        spread(machine, &wetted, viscosity, &twists_under(&first_drag), parts.map(|part| part.residual));

        let size = machine.read_all(&starts)?.sums[0].sqrt();
        let mut goal = self.setup.options.goal(size, 50 + (40.0 * viscosity.sqrt()).min(1e4) as usize);
        // The norm is weighted by the diagonal, which overstates how stiff smooth errors are.
        goal.relative /= (1.0 + 8.0 * viscosity).sqrt();
        let mut ghosts = parts.map(|part| sides.zero_around(part.window));
        let outcome = conjugate::solve(machine, &parts, goal, |machine| {
            let tallies = [0, 1, 2].map(|component| {
                let (part, faces) = (parts[component], arrays.faces[component]);
                machine.fill_ghosts(
                    part.rough,
                    &std::mem::replace(&mut ghosts[component], sides.wrapped.clone()),
                );
                machine.run(part.window, Apply { faces, part, viscosity: viscosity as f32 })
            });
            let drag = gather(machine, &mobile, parts.map(|part| part.rough))?;
            let (given, [weighted, energy, ..]) = (damped.times(&drag), machine.read_all(&tallies)?.sums);
            spread(machine, &mobile, -viscosity, &given, parts.map(|part| part.product));
            Ok([weighted, energy - dot(&drag, &given) / share])
        })?;
        if !outcome.converged {
            return Err(super::not_converged(&outcome, "viscous", self.steps));
        }

        let velocity = arrays.other.velocity;
        (0..3).for_each(|component| machine.fill_ghosts(velocity[component], &sides.velocity[component]));
        let shear = |side| Shear { side, faces: arrays.faces, velocity, scale: (share * viscosity) as f32 };
        let from_sides = sides.sealed().map(|(side, layer)| machine.run(layer, shear(side))).collect();
        let drag = gather(machine, &wetted, velocity)?;
        let mut mass = Point::zeros();
        for component in 0..3 {
            mass[component] = machine.read(&starts[component])?.sums[1];
        }
        Ok(Diffused {
            impulses: less_damping(&drag, &twists_under(&drag)),
            from_sides,
            remainder: [0, 1, 2]
                .map(|component| (share * outcome.remainders[component] / mass[component].max(1.0)) as f32),
            size,
            mass,
            iterations: outcome.iterations,
        })
    }
}

/// The sum of `values`, less `own` from each, over the faces that this one is linked to.
#[inline(always)]
fn linked<C: Cell>(cell: &C, faces: &Faces, values: Array, own: C::N) -> C::N {
    let (links, mut sum) = (cell.get(faces.links), cell.zero());
    for side in 0..6 {
        sum = sum + (cell.get(values.beside(side)) - own).only(links.bit(side));
    }
    sum
}

/// Starts the solution at the guess, and sets its residual with every solid at rest. It sums the squared
/// velocity and the mass.
#[derive(Clone, Copy)]
struct Residual {
    component: usize,
    faces: Faces,
    part: Part,
    guess: Array,
    increment: Array,
    pressure: (f32, Array),
    acceleration: f32,
    viscosity: f32,
}

impl Kernel for Residual {
    const SUMS: usize = 2;
    const COST: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let (area, guess, (share, pressure)) =
            (cell.get(self.faces.area), cell.get(self.guess), self.pressure);
        let gradient =
            (cell.get(pressure) - cell.get(pressure.shifted(self.component, -1))) * cell.number(share);
        let shear = linked(cell, &self.faces, self.guess, guess) - cell.get(self.faces.friction) * guess;
        // The guess holds the whole increment and the history a third, so (guess - h) / s is the increment.
        let forced = cell.number(self.acceleration) - gradient - cell.get(self.increment);
        cell.set(self.part.residual, area * forced + cell.number(self.viscosity) * shear);
        cell.set(self.part.solution, guess);
        cell.add(0, area * guess * guess);
        cell.add(1, area);
    }
}

#[derive(Clone, Copy)]
struct Apply {
    faces: Faces,
    part: Part,
    viscosity: f32,
}

impl Kernel for Apply {
    const SUMS: usize = 2;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        let rough = cell.get(self.part.rough);
        let residual = cell.get(self.faces.diagonal) * rough;
        let product =
            residual - cell.number(self.viscosity) * linked(cell, &self.faces, self.part.rough, cell.zero());
        cell.set(self.part.product, product);
        cell.add(0, rough * residual);
        cell.add(1, rough * product);
    }
}

/// The impulse that one side gives the fluid. It runs on the layer of cells along that side.
#[derive(Clone, Copy)]
struct Shear {
    side: usize,
    faces: [Faces; 3],
    velocity: [Array; 3],
    scale: f32,
}

impl Kernel for Shear {
    const SUMS: usize = 3;

    #[inline(always)]
    fn at<C: Cell>(&self, cell: &mut C) {
        for component in 0..3 {
            let inward = i32::from(self.side == 2 * component);
            let velocity = self.velocity[component].shifted(component, inward);
            let is_linked = cell.get(self.faces[component].links.shifted(component, inward)).bit(self.side);
            let difference = cell.get(velocity.beside(self.side)) - cell.get(velocity);
            cell.add(component, (difference * cell.number(self.scale)).only(is_linked));
        }
    }
}
