//! The Tesseracts that plenum serves. Each binds one piece of physics to the protocol.

mod duct;
mod fluids;
mod shapes;
pub mod study;
pub mod tank;

use std::sync::Arc;

use crate::protocol::Tesseract;

/// Defaults that an operator may change.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Defaults {
    /// Count the wall ring in the read-outs unless a request says otherwise, as cadjoint's solver does
    #[arg(long, env = "PLENUM_WALL_RING", value_parser = clap::builder::BoolishValueParser::new())]
    pub wall_ring: bool,
}

pub fn root(defaults: &Defaults) -> Arc<dyn Tesseract> {
    Arc::new(duct::Duct::new(defaults.wall_ring))
}

/// Every Tesseract, the one at the root first.
pub fn all(defaults: &Defaults) -> Vec<Arc<dyn Tesseract>> {
    vec![root(defaults), Arc::new(study::Study::default()), Arc::new(tank::Tank::default())]
}

/// The names in a table, for a choice among them.
const fn names<T: Copy, const N: usize>(table: [(&'static str, T); N]) -> [&'static str; N] {
    let (mut names, mut index) = ([""; N], 0);
    while index < N {
        names[index] = table[index].0;
        index += 1;
    }
    names
}

fn named<T, const N: usize>(table: [(&str, T); N], choice: &str) -> T {
    table.into_iter().find(|row| row.0 == choice).expect("the schema allows only the table's names").1
}
