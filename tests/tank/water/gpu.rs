//! The same kernels on a GPU, or on lavapipe, against the CPU.

use plenum::backend::{Device, GpuLimits};
use plenum::error::Error;
use plenum::geometry::{Point, Shape, Solid};
use plenum::tank::water::{Advection, Setup, Surface};

use super::coupling::busy;
use super::rig::{Body, Rig, cube, solid};
use super::shapes::{body_of, every_kind};

fn gpu(limits: GpuLimits) -> Device {
    Device::gpus_within(true, limits).pop().expect("no GPU adapter: install mesa-vulkan-drivers")
}

fn compare(device: &Device, mut setup: Setup, bodies: Vec<Body>) {
    setup.options.tolerance = 1e-5;
    let (mut cpu, mut gpu) = (Rig::new(setup.clone(), bodies.clone()), Rig::on(device, setup, bodies));
    for _ in 0..4 {
        let (first, before) = (gpu.pass().unwrap(), gpu.water.submissions());
        let (found, expected) = (gpu.step(), cpu.step());
        assert_eq!(found, first);
        for (found, expected) in found.wrenches.iter().zip(&expected.wrenches) {
            assert!((found - expected).norm() < 2e-4 * expected.norm(), "{found} {expected}");
        }
        let (found, expected) = (found.diagnostics, expected.diagnostics);
        assert_eq!(
            (found.fluid_cells, found.volume_mismatch.len()),
            (expected.fluid_cells, expected.volume_mismatch.len())
        );
        // One for each iteration, and a few for the stages.
        let most = found.pressure_iterations + found.viscous_iterations + 16;
        assert!((1..=most as u64).contains(&(gpu.water.submissions() - before)), "{found:?}");
    }
    let (found, expected) = (gpu.water.fields().unwrap(), cpu.water.fields().unwrap());
    let near = |found: &[f32], expected: &[f32]| {
        let size = expected.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3 * size)
    };
    assert!(near(found.velocity.as_flattened(), expected.velocity.as_flattened()));
    assert!(near(&found.pressure, &expected.pressure));
}

#[test]
#[ignore = "needs a GPU adapter"]
fn every_scheme_side_and_shape_matches_the_cpu() {
    // With so few workgroups, a call takes several rows of them, as it does on a large grid.
    let device = gpu(GpuLimits { workgroups_per_dimension: 16, ..GpuLimits::default() });
    for (advection, surface) in [
        (Advection::Flux, Surface::CutCell),
        (Advection::MacCormack, Surface::CutCell),
        (Advection::SemiLagrangian, Surface::Voxel),
    ] {
        let (setup, bodies) = busy(18, advection, surface);
        compare(&device, setup, bodies);
    }

    // One body of every kind of shape, which crosses a wall on one side of a partition.
    let mut body = body_of(every_kind().remove(0).0, 14).moving(Point::x() * 0.2, Point::y());
    body.hull.solid = Solid::new(every_kind().into_iter().map(|(part, _)| part).collect(), 1.0 / 14.0);
    (body.hull.volume, body.motion.pose.translation.x) = (0.1, 0.3);
    let statics = solid(Shape::cuboid(Point::new(-0.35, -9.0, -9.0), Point::new(-0.2, 9.0, 9.0)).unwrap());
    compare(
        &device,
        Setup { statics, ..Setup::new(cube(14), 1000.0, 1.0, 0.02) },
        vec![body.free(2000.0, 0.2)],
    );

    let (setup, bodies) = busy(18, Advection::Flux, Surface::CutCell);
    let mut rig = Rig::on(&device, setup, bodies);
    rig.step();
    device.destroy();
    assert!(matches!(rig.try_step(), Err(Error::Device(_))));
}
