//! The water alone: known answers, its contract with an engine, its boundaries, and its GPU twin.

mod boundaries;
mod cases;
mod coupling;
mod gpu;
mod random;
mod reference;
mod rig;
mod shapes;

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!(
        (found - expected).abs() <= share * expected.abs(),
        "{found} is not within {share} of {expected}"
    );
}

fn refusal<T>(result: plenum::error::Result<T>) -> &'static str {
    match result {
        Err(plenum::error::Error::Refused { kind, .. }) => kind,
        _ => "none",
    }
}
