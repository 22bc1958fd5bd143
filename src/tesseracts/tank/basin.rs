//! Reading the water's side of the inputs, which scenes and simulations share.

use crate::error::{Result, require};
use crate::geometry::{Bounds, Grid};
use crate::protocol::Value;
use crate::tank::water::{Advection, Options, Setup, Side, Surface};
use crate::tank::{Coupling, Iteration, Rule};
use crate::tesseracts::fluids::FLUIDS;
use crate::tesseracts::shapes::Input;

pub const ADVECTIONS: [(&str, Advection); 3] = [
    ("flux", Advection::Flux),
    ("maccormack", Advection::MacCormack),
    ("semi_lagrangian", Advection::SemiLagrangian),
];
pub const SURFACES: [(&str, Surface); 2] = [("cut_cell", Surface::CutCell), ("voxel", Surface::Voxel)];
pub const SIDES: [[&str; 2]; 3] = [["x_min", "x_max"], ["y_min", "y_max"], ["z_min", "z_max"]];
pub const SIDE_KINDS: [&str; 6] = ["no_slip", "free_slip", "moving_wall", "inflow", "open", "periodic"];
pub const METHODS: [(&str, (Coupling, Rule)); 5] = [
    ("implicit", (Coupling::Implicit, Rule::Fixed)),
    ("weak", (Coupling::Weak, Rule::Fixed)),
    ("fixed", (Coupling::Iterated, Rule::Fixed)),
    ("aitken", (Coupling::Iterated, Rule::Aitken)),
    ("iqn_ils", (Coupling::Iterated, Rule::IqnIls)),
];

/// The most that reading the meshes anywhere in `inputs`, and keeping their triangles, can take.
pub fn mesh_bytes(inputs: &Value) -> usize {
    /// A triangle is 67 letters of base64, or more of text, and takes under 900 bytes while its shell is closed.
    const BYTES_PER_LETTER: usize = 14;
    let letters = |name| if let Value::Text(file) = inputs.at(name) { file.len() } else { 0 };
    match inputs {
        Value::Object(_) if *inputs.at("kind") == Value::Text("mesh".into()) => {
            BYTES_PER_LETTER * (letters("base64") + letters("text"))
        }
        Value::Object(members) => members.iter().map(|member| mesh_bytes(&member.1)).sum(),
        Value::List(items) => items.iter().map(mesh_bytes).sum(),
        _ => 0,
    }
}

pub fn grid(inputs: &Value) -> Result<Grid> {
    let tank = Input::new(inputs, "tank");
    let (min, size, cell_size) =
        (tank.at("origin").point()?, tank.at("size").point()?, tank.at("cell_size").above_zero()?);
    require(size.min() >= cell_size / 2.0, "invalid_tank", "tank", || {
        "tank.size must be at least one cell along each axis".into()
    })?;
    Ok(Grid::filling(Bounds { min, max: min + size }, cell_size))
}

fn side(side: Input) -> Result<Side> {
    let kind = side.value.at(if let Value::Object(_) = side.value { "kind" } else { "" });
    let velocity = side.at("velocity");
    let velocity = velocity.is_given().then(|| velocity.point()).transpose()?;
    match (kind.get::<Option<String>>("").as_deref().unwrap_or("no_slip"), velocity) {
        ("moving_wall", Some(velocity)) => Ok(Side::Wall { velocity }),
        ("inflow", Some(velocity)) => Ok(Side::Inflow { velocity }),
        ("no_slip", None) => Ok(Side::NO_SLIP),
        ("free_slip", None) => Ok(Side::Slip),
        ("open", None) => Ok(Side::Open),
        ("periodic", None) => Ok(Side::Periodic),
        _ => Err(side
            .refused("invalid_side", "moving_wall and inflow need a velocity, and no other kind takes one")),
    }
}

/// Without solids.
pub fn setup(inputs: &Value) -> Result<Setup> {
    let input = |name| Input::new(inputs, name);
    let fluid = input("fluid");
    let [density, viscosity] = match fluid.value {
        Value::Text(_) => {
            let named = fluid.choice(FLUIDS);
            [named.density, named.viscosity]
        }
        _ => [fluid.at("density").above_zero()?, fluid.at("viscosity").not_negative()?],
    };
    let mut setup = Setup::new(grid(inputs)?, density, viscosity, input("time_step").above_zero()?);
    (setup.gravity, setup.acceleration) = (input("gravity").point()?, input("acceleration").point()?);
    for (place, name) in setup.sides.as_flattened_mut().iter_mut().zip(SIDES.as_flattened()) {
        *place = side(input("tank").at("sides").at(name))?;
    }
    setup.options = Options {
        advection: input("advection").choice(ADVECTIONS),
        surface: input("surface").choice(SURFACES),
        tolerance: input("tolerance").positive()?.unwrap_or(setup.options.tolerance),
        timed: inputs.get("stage_times"),
    };
    setup.check()?;
    Ok(setup)
}

pub fn coupling(inputs: &Value) -> Result<(Coupling, Iteration)> {
    let given = Input::new(inputs, "coupling");
    if !given.is_given() {
        return Ok((Coupling::Implicit, Iteration::default()));
    }
    let (coupling, rule) = given.at("method").choice(METHODS);
    let usual = if coupling == Coupling::Weak { 1.0 } else { Iteration::default().relaxation };
    let relaxation = given.at("relaxation").positive()?.unwrap_or(usual);
    require(relaxation <= 1.0, "out_of_range", "coupling", || {
        "coupling.relaxation must be at most 1".into()
    })?;
    let (tolerance, freezes_geometry) =
        (given.at("tolerance").above_zero()?, given.value.get("freeze_geometry"));
    Ok((coupling, Iteration { rule, relaxation, tolerance, freezes_geometry }))
}
