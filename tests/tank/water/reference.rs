//! Quick versions of the cases in `docs/validation.md`.

use plenum::geometry::Point;
use plenum::tank::water::{Advection, Surface};

use super::assert_near;
use super::cases::{self, order};

#[test]
fn buoyancy_is_exact_and_still_water_stays_still() {
    let (ratio, fastest) = cases::buoyancy(32);
    assert_near(ratio, 1.0, 0.005);
    assert_eq!(fastest, 0.0);
}

#[test]
fn added_mass_converges_at_second_order() {
    let [coarse, fine] = [25, 50].map(cases::added_mass);
    assert_near(fine, 1.0, 0.01);
    assert!(order(coarse - 1.0, fine - 1.0) >= 1.8, "{coarse} {fine}");
}

#[test]
fn a_released_sphere_accelerates_with_its_added_mass() {
    [0.1, 10.0].into_iter().for_each(|ratio| assert_near(cases::release(32, ratio), 1.0, 0.03));
}

#[test]
fn a_disc_thinner_than_a_cell_keeps_its_added_mass() {
    [Point::z(), Point::new(1.0, 2.0, 3.0)]
        .into_iter()
        .for_each(|axis| assert_near(cases::disc(64, axis), 1.0, 0.1));
}

#[test]
fn the_torque_on_a_spinning_sphere_converges() {
    let [coarse, fine] = [16, 32].map(cases::spin);
    assert_near(fine, 1.0, 0.01);
    assert!(order(coarse - 1.0, fine - 1.0) >= 1.6, "{coarse} {fine}");
}

#[test]
fn the_plane_vortex_shows_the_order_of_each_scheme() {
    for (scheme, least) in
        [(Advection::Flux, 1.8), (Advection::MacCormack, 1.8), (Advection::SemiLagrangian, 0.9)]
    {
        let [coarse, fine] = [32, 64].map(|cells| cases::plane_vortex(cells, scheme));
        assert!(order(coarse, fine) >= least, "{scheme:?}: {coarse} {fine}");
    }
}

#[test]
fn the_taylor_green_vortex_breaks_down() {
    let (time, peak) =
        cases::peak_dissipation(&cases::vortex_energy(64, 1.0 / 1600.0, 10.0, Advection::Flux, true));
    // With half the cells of the full case, the vortex breaks down early.
    assert_near(peak, 0.01286, 0.2);
    assert_near(time, 8.97, 0.3);
}

#[test]
fn maccormack_keeps_more_energy_than_a_plain_trace() {
    let [plain, corrected] = [Advection::SemiLagrangian, Advection::MacCormack]
        .map(|scheme| 1.0 - cases::vortex_energy(32, 0.0, 1.0, scheme, true).last().unwrap().1 / 0.125);
    assert!(corrected.abs() < 0.2 * plain, "they lose {corrected} and {plain}");
}

#[test]
fn a_sphere_at_re_100_has_about_its_drag() {
    // Half the resolution of the full case, and twice its blockage.
    assert_near(cases::drag(8, 6.0), 1.087, 0.1);
}

#[test]
fn the_cavity_matches_ghia() {
    for (found, (_, expected)) in cases::cavity(32).into_iter().zip(cases::GHIA) {
        assert!((found - expected).abs() < 0.01, "{found} against {expected}");
    }
}

#[test]
fn a_sphere_settles_as_ten_cate_measured() {
    let case = cases::TEN_CATE[2];
    assert_near(cases::settling_peak(6, case, 0.7), case[3], 0.05);
}

#[test]
fn a_moving_sphere_has_the_drag_of_a_fixed_one_and_little_noise() {
    let [cut, voxel] = [Surface::CutCell, Surface::Voxel].map(|surface| cases::towing(10, 40.0, surface));
    assert_near(cut.drag, 1.0, 0.03);
    assert_near(cut.wake, 1.0, 0.03);
    assert!(cut.noise < 0.025 && voxel.noise > 3.0 * cut.noise, "{} {}", cut.noise, voxel.noise);
}

#[test]
fn a_free_sphere_converges_at_nearly_second_order_in_time() {
    let [coarse, middle, fine] = [10, 20, 40].map(|steps| cases::fall(32, 500.0, steps));
    assert!(order(coarse - middle, middle - fine) >= 1.7, "{coarse} {middle} {fine}");
}
