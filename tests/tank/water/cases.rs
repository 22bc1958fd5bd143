//! Flows with known answers, at any resolution. The tests run them small, and `benches/tank` at full size.

use std::f64::consts::{PI, TAU};

use nalgebra::DVector;
use plenum::geometry::{Grid, Point, Shape};
use plenum::tank::water::{Advection, Setup, Side, Surface};

use super::rig::{Body, GRAVITY, Rig, cube, solid};

/// A sphere in a concentric shell. Their centre is off the grid's lines, as it would be for a moving body.
const RADIUS: f64 = 0.2;
const SHELL: f64 = 0.45;
const CENTRE: Point = Point::new(0.003, -0.007, 0.011);

fn shell(cells: usize, viscosity: f64, time_step: f64) -> Setup {
    let statics = solid(Shape::Not(Box::new(Shape::sphere(CENTRE, SHELL).unwrap())));
    Setup { statics, ..Setup::new(cube(cells), 1000.0, viscosity, time_step) }
}

fn filling() -> f64 {
    (RADIUS / SHELL).powi(3)
}

/// Of the displaced mass.
fn added_share() -> f64 {
    0.5 * (1.0 + 2.0 * filling()) / (1.0 - filling())
}

/// The added mass over the exact one, from the impulse of a sudden start. The diameter is 0.4 of `cells`.
pub fn added_mass(cells: usize) -> f64 {
    let ball = Body::ball(RADIUS, CENTRE).moving(Point::x() * 1e-3, Point::zeros());
    let exact = added_share() * 1000.0 * ball.hull.volume;
    -Rig::new(shell(cells, 0.0, 1e-3), vec![ball]).step().wrenches[0].x / exact
}

/// The acceleration on release over the exact one, at a ratio of densities.
pub fn release(cells: usize, ratio: f64) -> f64 {
    let setup = Setup { gravity: GRAVITY, ..shell(cells, 0.0, 2e-3) };
    let mut rig = Rig::new(setup, vec![Body::ball(RADIUS, CENTRE).free(1000.0 * ratio, 0.63 * RADIUS)]);
    rig.steps(5);
    rig.bodies[0].velocity().z / 0.01 / (9.81 * (1.0 - ratio) / (ratio + added_share()))
}

/// The added mass of a disc a quarter of a cell thick, moving along its axis, over the unbounded one. Its radius
/// is an eighth of `cells`.
pub fn disc(cells: usize, axis: Point) -> f64 {
    let disc =
        Body::disc(0.125, 0.25 / cells as f64, axis, CENTRE).moving(axis.normalize() * 1e-3, Point::zeros());
    let force = Rig::new(Setup::new(cube(cells), 1000.0, 0.0, 1e-3), vec![disc]).step().wrenches[0].xyz();
    -force.dot(&axis.normalize()) / (8.0 / 3.0 * 1000.0 * 0.125_f64.powi(3))
}

/// The steady torque on a slowly spinning sphere over the exact one.
pub fn spin(cells: usize) -> f64 {
    let ball = Body::ball(RADIUS, CENTRE).moving(Point::zeros(), Point::z() * 0.01);
    let torque = Rig::new(shell(cells, 1000.0, 0.005), vec![ball]).steps(18).wrenches[0][5];
    -torque / (8.0 * PI * 1000.0 * RADIUS.powi(3) * 0.01 / (1.0 - filling()))
}

/// The buoyancy of a fixed sphere over the exact one, and the fastest that the water then moves.
pub fn buoyancy(cells: usize) -> (f64, f32) {
    let mut ball = Body::ball(RADIUS, Point::zeros());
    // With no volume given, the water measures it.
    let volume = std::mem::take(&mut ball.hull.volume);
    let mut rig =
        Rig::new(Setup { gravity: GRAVITY, ..Setup::new(cube(cells), 1000.0, 0.0, 1.0 / 60.0) }, vec![ball]);
    let force = rig.steps(5).wrenches[0].z;
    (force / (9810.0 * volume), rig.water.fields().unwrap().speed().into_iter().fold(0.0, f32::max))
}

fn periodic(shape: [usize; 3], viscosity: f64, time_step: f64, advection: Advection) -> Setup {
    let grid = Grid { origin: Point::zeros(), cell_size: TAU / shape[0] as f64, shape };
    let mut setup = Setup { sides: [[Side::Periodic; 2]; 3], ..Setup::new(grid, 1.0, viscosity, time_step) };
    setup.options.advection = advection;
    setup
}

/// The relative RMS error of the plane Taylor-Green vortex after one unit of time. It drifts with a uniform
/// stream, so that its advection is not a mere gradient.
pub fn plane_vortex(cells: usize, advection: Advection) -> f64 {
    let (viscosity, drift, steps) = (0.05, Point::new(0.5, 0.25, 0.0), cells / 2);
    let vortex = |at: Point| Point::new(at.x.sin() * at.y.cos(), -at.x.cos() * at.y.sin(), 0.0);
    let mut rig = Rig::new(periodic([cells, cells, 1], viscosity, 1.0 / steps as f64, advection), Vec::new());
    rig.water.stir(|at| vortex(at) + drift).unwrap();
    rig.steps(steps);
    let fields = rig.water.fields().unwrap();
    // A centre's velocity is the mean of two faces.
    let size = (-2.0 * viscosity).exp() * (fields.grid.cell_size / 2.0).cos();
    let error = |(index, found): (usize, &[f32; 3])| {
        let exact = vortex(fields.grid.centre(fields.grid.cell(index)) - drift) * size + drift;
        (Point::from(found.map(f64::from)) - exact).norm_squared()
    };
    (fields.velocity.iter().enumerate().map(error).sum::<f64>() / fields.grid.cells() as f64 / 0.5).sqrt()
        / size
}

/// The mean kinetic energy of the Taylor-Green vortex after each step. With `octant` only an eighth of it is
/// solved, between its planes of symmetry.
pub fn vortex_energy(
    cells: usize,
    viscosity: f64,
    end: f64,
    advection: Advection,
    octant: bool,
) -> Vec<(f64, f64)> {
    let time_step = 4.0 / cells as f64;
    let mut setup = periodic([cells; 3], viscosity, time_step, advection);
    if octant {
        (setup.grid.shape, setup.sides) = ([cells / 2; 3], [[Side::Slip; 2]; 3]);
    }
    let volume = setup.grid.bounds().size().product();
    let mut rig = Rig::new(setup, Vec::new());
    rig.water
        .stir(|at| Point::new(at.x.sin() * at.y.cos(), -at.x.cos() * at.y.sin(), 0.0) * at.z.cos())
        .unwrap();
    let sample = |step: usize| (step as f64 * time_step, rig.step().diagnostics.kinetic_energy / volume);
    (1..=(end / time_step).round() as usize).map(sample).collect()
}

/// The time and height of the peak of `-dE/dt`.
pub fn peak_dissipation(energy: &[(f64, f64)]) -> (f64, f64) {
    let rates =
        energy.windows(3).map(|three| (three[1].0, (three[0].1 - three[2].1) / (three[2].0 - three[0].0)));
    rates.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
}

/// The drag coefficient of a sphere of unit diameter at Re 100, in a stream `width` across and 12 long. The wake
/// is steady and symmetric, so a quarter of the stream is solved, between walls that slip.
pub fn drag(per_diameter: usize, width: f64) -> f64 {
    let cell_size = 1.0 / per_diameter as f64;
    let across = (width / 2.0 / cell_size).round() as usize;
    let grid =
        Grid { origin: Point::new(-4.5, 0.0, 0.0), cell_size, shape: [12 * per_diameter, across, across] };
    let sides = [[Side::Inflow { velocity: Point::x() }, Side::Open], [Side::Slip; 2], [Side::Slip; 2]];
    let setup = Setup { sides, ..Setup::new(grid, 1.0, 0.01, 0.7 * cell_size) };
    let force = Rig::new(setup, vec![Body::ball(0.5, Point::zeros())]).steps(20 * per_diameter).wrenches[0].x;
    4.0 * force / (0.5 * PI / 4.0)
}

/// Heights on the cavity's middle line, and the velocity there at Re 100 (Ghia, Ghia and Shin 1982).
pub const GHIA: [(f64, f64); 4] =
    [(0.1719, -0.10150), (0.4531, -0.21090), (0.6172, -0.13641), (0.8516, 0.23151)];

/// The velocity at those heights.
pub fn cavity(cells: usize) -> [f64; 4] {
    let grid = Grid { origin: Point::zeros(), cell_size: 1.0 / cells as f64, shape: [cells, cells, 1] };
    let sides =
        [[Side::NO_SLIP; 2], [Side::NO_SLIP, Side::Wall { velocity: Point::x() }], [Side::Periodic; 2]];
    let mut rig = Rig::new(Setup { sides, ..Setup::new(grid, 1.0, 0.01, grid.cell_size) }, Vec::new());
    rig.steps(20 * cells);
    let velocity = rig.water.fields().unwrap().velocity;
    let middle = |y: usize| {
        f64::from([0, 1].map(|n| velocity[grid.index([cells / 2 - n, y, 0])][0]).iter().sum::<f32>()) / 2.0
    };
    GHIA.map(|(height, _)| {
        let position = height * cells as f64 - 0.5;
        middle(position as usize) * (1.0 - position.fract())
            + middle(position as usize + 1) * position.fract()
    })
}

/// Reynolds number, fluid density, viscosity and measured peak speed (ten Cate et al. 2002).
pub const TEN_CATE: [[f64; 4]; 4] = [
    [1.5, 970.0, 0.373, 0.0360],
    [4.1, 965.0, 0.212, 0.0572],
    [11.6, 962.0, 0.113, 0.0873],
    [31.9, 960.0, 0.058, 0.1222],
];

/// The peak speed of one of those spheres, which falls about `courant` cells in a step.
pub fn settling_peak(per_diameter: usize, [_, density, viscosity, measured]: [f64; 4], courant: f64) -> f64 {
    let cell_size = 0.015 / per_diameter as f64;
    let shape = [0.1, 0.1, 0.16].map(|length: f64| (length / cell_size).round() as usize);
    let origin = Point::new(-0.5, -0.5, 0.0) * shape[0] as f64 * cell_size;
    let setup =
        Setup::new(Grid { origin, cell_size, shape }, density, viscosity, courant * cell_size / measured);
    let ball = Body::ball(0.0075, Point::z() * 0.1275).free(1120.0, 0.0047);
    let (mut rig, mut peak) = (Rig::new(Setup { gravity: GRAVITY, ..setup }, vec![ball]), 0.0_f64);
    while rig.bodies[0].position().z > 0.015 && -rig.bodies[0].velocity().z >= 0.98 * peak {
        rig.step();
        peak = peak.max(-rig.bodies[0].velocity().z);
    }
    peak
}

/// A sphere towed along a slant through a periodic box, in its second diameter of travel.
pub struct Towing {
    /// Over the drag when the water moves and the sphere does not. Physics makes no difference between those.
    pub drag: f64,
    /// The RMS scatter of that ratio from step to step.
    pub noise: f64,
    /// The momentum that the water gains, over the impulse on the sphere.
    pub wake: f64,
}

pub fn towing(per_diameter: usize, reynolds: f64, surface: Surface) -> Towing {
    let (cell_size, heading) = (1.0 / per_diameter as f64, Point::new(0.92, 0.3, 0.25).normalize());
    let (time_step, steps) = (0.3 * cell_size, 10 * per_diameter / 3);
    let grid =
        Grid { origin: Point::zeros(), cell_size, shape: [4, 3, 3].map(|length| length * per_diameter) };
    let mut setup =
        Setup { sides: [[Side::Periodic; 2]; 3], ..Setup::new(grid, 1.0, 1.0 / reynolds, time_step) };
    setup.options.surface = surface;
    let [(towed, gained), (fixed, _)] = [heading, Point::zeros()].map(|velocity| {
        let ball = Body::ball(0.5, Point::new(2.51, 1.5, 1.48)).moving(velocity, Point::zeros());
        let mut rig = Rig::new(setup.clone(), vec![ball]);
        rig.water.stir(|_| velocity - heading).unwrap();
        let before = rig.steps(steps).diagnostics.momentum;
        let passes: Vec<_> = (0..steps).map(|_| rig.step()).collect();
        let drags: Vec<_> = passes.iter().map(|pass| -pass.wrenches[0].xyz().dot(&heading)).collect();
        (DVector::from_vec(drags), (passes[steps - 1].diagnostics.momentum - before).dot(&heading))
    });
    let ratios = towed.component_div(&fixed);
    Towing { drag: ratios.mean(), noise: ratios.variance().sqrt(), wake: gained / (towed.sum() * time_step) }
}

/// A free sphere of this density and radius 0.12, released in a unit cube of water.
pub fn falling(cells: usize, density: f64, viscosity: f64, time_step: f64) -> (Setup, Vec<Body>) {
    let height = if density > 1000.0 { 0.3 } else { -0.25 };
    let ball = Body::ball(0.12, Point::new(0.003, -0.007, height)).free(density, 0.076);
    (Setup { gravity: GRAVITY, ..Setup::new(cube(cells), 1000.0, viscosity, time_step) }, vec![ball])
}

/// The height of such a sphere after 0.4 s, at a Reynolds number near 30.
pub fn fall(cells: usize, density: f64, steps: usize) -> f64 {
    let (mut setup, bodies) = falling(cells, density, 5.0, 0.4 / steps as f64);
    setup.options.tolerance = 1e-4;
    let mut rig = Rig::new(setup, bodies);
    rig.steps(steps);
    rig.bodies[0].position().z
}

/// From the errors at two resolutions, the second twice as fine.
pub fn order(coarse: f64, fine: f64) -> f64 {
    (coarse / fine).abs().log2()
}
