//! The tank's inputs.

use serde_json::json;

use super::basin::{ADVECTIONS, METHODS, SIDE_KINDS, SIDES, SURFACES};
use super::bodies::{DIRECTIONS, JOINTS};
use super::fields::{AXES, FIELDS, QUANTITIES};
use super::outputs;
use crate::protocol::Kind::{Boolean, Choice, Integer, Number, Object, Text};
use crate::protocol::{Field, Kind, Schema, Value};
use crate::tesseracts::fluids::FLUIDS;
use crate::tesseracts::names;
use crate::tesseracts::shapes::{numbers, part, pose, vector};

pub fn schema() -> Schema {
    Schema {
        name: "tank",
        prefix: "/tank",
        about: "Transient incompressible flow in a box, coupled both ways with jointed rigid bodies, in SI \
                units. Gives trajectories, the water's forces and torques, and fields.",
        inputs: inputs(),
        outputs: outputs::fields(),
        example: json!({
            "tank": {"origin": [-0.5, -0.5, 0], "size": [1, 1, 1], "cell_size": 0.0625},
            "fluid": {"density": 1000, "viscosity": 0.1},
            "time_step": 0.02,
            "duration": 0.2,
            "bodies": [{
                "name": "ball", "density": 1500, "position": [0, 0, 0.7],
                "shapes": [{"kind": "sphere", "center": [0, 0, 0], "radius": 0.15}],
            }],
        }),
    }
}

pub fn list(name: &'static str, item: Kind, about: &'static str) -> Field {
    Field::new(name, Kind::List(Box::new(item)), about).default(Value::List(Vec::new()))
}

pub fn flag(name: &'static str, default: bool, about: &'static str) -> Field {
    Field::new(name, Boolean, about).default(Value::Boolean(default))
}

/// The first name is the default.
fn choice(name: &'static str, names: &'static [&'static str], about: &'static str) -> Field {
    Field::new(name, Choice(names), about).default(Value::Text(names[0].into()))
}

fn zero(name: &'static str, about: &'static str) -> Field {
    Field::new(name, vector(), about).default(numbers(&[0.0; 3]))
}

/// What a scene and a simulation share.
#[rustfmt::skip]
pub fn basin() -> Vec<Field> {
    const FLUID_NAMES: [&str; FLUIDS.len()] = names(FLUIDS);
    const ADVECTION_NAMES: [&str; ADVECTIONS.len()] = names(ADVECTIONS);
    const SURFACE_NAMES: [&str; SURFACES.len()] = names(SURFACES);
    let fluid = Object(vec![
        Field::new("density", Number, "In kg/m3."),
        Field::new("viscosity", Number, "Dynamic, in Pa s. It may be zero."),
    ]);
    let side = |name| {
        let moving = Object(vec![
            Field::new("kind", Choice(&SIDE_KINDS), "What the side is."),
            Field::new("velocity", vector(), "Of a moving_wall, along itself, or of an inflow.").optional(),
        ]);
        Field::new(name, Kind::NameOr(Box::new(Choice(&SIDE_KINDS)), Box::new(moving)),
            "A kind, or a kind and a velocity; by default, no_slip.").optional()
    };
    vec![
        Field::new("tank", Object(vec![
            zero("origin", "Its lowest corner."),
            Field::new("size", vector(), "Its extent in x, y and z, which is rounded to whole cells."),
            Field::new("cell_size", Number, "The side of a cubic cell."),
            Field::new("sides", Object(SIDES.as_flattened().iter().copied().map(side).collect()),
                "What each side does to the water. Sides do not stop bodies; obstacles do.").optional(),
        ]), "The box of water."),
        Field::new("fluid", Kind::NameOr(Box::new(Choice(&FLUID_NAMES)), Box::new(fluid)),
            "A name, for its properties at 25 C, or the properties.").default(Value::Text("water".into())),
        Field::new("gravity", vector(), "On the water and the bodies.").default(numbers(&[0.0, 0.0, -9.81])),
        zero("acceleration", "On the water alone."),
        Field::new("time_step", Number, "Of the water."),
        list("obstacles", part(), "Solids that never move. A halfspace stops bodies and not water."),
        choice("advection", &ADVECTION_NAMES, "flux is second order; semi_lagrangian is the most diffusive."),
        choice("surface", &SURFACE_NAMES, "cut_cell follows shapes within cells; voxel makes whole cells solid."),
        Field::new("tolerance", Number, "The relative residual of the pressure and viscous solves.").optional(),
        flag("stage_times", false, "Time each stage of each step."),
    ]
}

#[rustfmt::skip]
pub fn iteration(methods: &'static [&'static str]) -> Vec<Field> {
    vec![
        choice("method", methods, "How the bodies' motion and the water's wrenches are made to agree."),
        Field::new("relaxation", Number,
            "The share of a change in the wrenches that is taken, or first taken; by default, 0.5, and 1 for weak.").optional(),
        Field::new("tolerance", Number, "The relative change in the wrenches at which passes end.").default(1e-3),
        flag("freeze_geometry", true, "An iterated step keeps the poses of its first pass."),
    ]
}

#[rustfmt::skip]
fn inputs() -> Vec<Field> {
    const METHOD_NAMES: [&str; METHODS.len()] = names(METHODS);
    const FIELD_NAMES: [&str; FIELDS.len()] = names(FIELDS);
    const QUANTITY_NAMES: [&str; QUANTITIES.len()] = names(QUANTITIES);
    let count = |name, about| Field::new(name, Integer, about).default(Value::Integer(1));
    let passes = Field::new("passes", Integer, "The most in one step; by default, 200.");
    let joints = Field::new("joints", Kind::List(Box::new(Text)), "The bodies whose joints follow it, from the head.");
    let own = vec![
        Field::new("duration", Number, "It is rounded to whole steps."),
        list("bodies", Object(body()), "Rigid bodies, in the order of the outputs."),
        list("swimmers", Object(swimmer()), "Chains of boxes with a gait. Their links follow the bodies, head first."),
        list("gaits", Object([vec![joints], gait()].concat()), "Waves of position for servos."),
        flag("dry", false, "Step the bodies with no water."),
        flag("contacts", true, "Bodies stop each other, and obstacles stop them. Two that are joined never touch."),
        Field::new("friction", Number, "Coulomb's coefficient, for every contact.").default(0.5),
        Field::new("substeps", Integer, "Of the bodies in each step; by default, 4 or more, of at most 1/240 s.").optional(),
        Field::new("coupling", Object([iteration(&METHOD_NAMES), vec![passes.optional()]].concat()),
            "By default, implicit, which is stable at any density.").optional(),
        list("fields", Choice(&FIELD_NAMES), "Fields to return."),
        count("frames", "How many times to take the fields, evenly, ending with the last step."),
        Field::new("slice", Object(vec![
            choice("quantity", &QUANTITY_NAMES, "vorticity is its part along the axis."),
            choice("axis", &AXES, "Across the plane."),
            Field::new("position", Number, "Along the axis; by default, the middle.").optional(),
            count("frames", "How many times to take it."),
        ]), "One plane of the water, over time.").optional(),
    ];
    [basin(), own].concat()
}

#[rustfmt::skip]
fn body() -> Vec<Field> {
    const JOINT_NAMES: [&str; JOINTS.len()] = names(JOINTS);
    let aim = |name, about| Field::new(name, Number, about).default(0.0);
    let servo = vec![
        aim("kp", "Torque or force for each unit short of the position."),
        aim("kd", "The same for the speed."),
        Field::new("limit", Number, "The most that it gives either way.").optional(),
        aim("position", "Aimed for at the start. It runs on at the speed, and a gait adds to it."),
        aim("speed", "Aimed for."),
        aim("effort", "A steady torque or force on top."),
    ];
    let joint = vec![
        Field::new("kind", Choice(&JOINT_NAMES), "Its position is zero at the start."),
        Field::new("parent", Text, "The name of the body that holds it; by default, the world does.").optional(),
        zero("anchor", "The point that a hinge or a ball turns about, in this body's frame."),
        Field::new("axis", vector(), "Of a hinge or a slide, in this body's frame.").default(numbers(&[0.0, 0.0, 1.0])),
        Field::new("servo", Object(servo), "For a hinge or a slide.").optional(),
    ];
    let form = vec![
        Field::new("name", Text, "For joints, gaits and messages.").optional(),
        list("shapes", part(), "In its own frame. It is their union."),
        list("hidden_shapes", part(), "These have mass and make contact, but the water does not see them."),
        Field::new("density", Number, "Give this or the mass, unless it is fixed.").optional(),
        Field::new("mass", Number, "Spread evenly over its shapes.").optional(),
        Field::new("center_of_mass", vector(), "In its own frame; by default, its shapes' centroid.").optional(),
        Field::new("inertia", Kind::Numbers(vec![Some(3); 2]), "About the centre of mass, in its own axes.").optional(),
    ];
    let motion = vec![
        zero("velocity", "Of its centre of mass at the start; for a slide, relative to its parent."),
        zero("angular_velocity", "At the start, in world axes, relative to its parent."),
        flag("fixed", false, "It never moves, and still reports the water's wrench."),
        Field::new("joint", Object(joint), "By default, it is free.").optional(),
    ];
    [form, pose(), motion].concat()
}

#[rustfmt::skip]
fn gait() -> Vec<Field> {
    const DIRECTION_NAMES: [&str; DIRECTIONS.len()] = names(DIRECTIONS);
    vec![
        Field::new("amplitude", Number, "In radians. It is reached after one second.").default(0.5),
        Field::new("frequency", Number, "In Hz.").default(1.2),
        Field::new("phase_lag", Number, "From each joint to the next, in radians.").default(1.0),
        choice("direction", &DIRECTION_NAMES, "forward swims head first."),
        Field::new("reverse_at", Number, "When it starts to change direction, which takes two seconds.").optional(),
    ]
}

#[rustfmt::skip]
fn swimmer() -> Vec<Field> {
    let chain = vec![
        Field::new("name", Text, "Its links are named after it and numbered from 0.").optional(),
        Field::new("position", vector(), "Of its middle. It lies along x with its head at +x, and bends about z."),
        Field::new("links", Integer, "At least two.").default(Value::Integer(5)),
        Field::new("link_size", vector(), "Of each box.").default(numbers(&[0.17, 0.05, 0.1])),
        Field::new("spacing", Number, "From one link's middle to the next.").default(0.19),
        Field::new("density", Number, "Of the links.").default(2500.0),
        Field::new("kp", Number, "Of each servo, in N m/rad.").default(30.0),
        Field::new("kd", Number, "In N m s/rad.").default(1.5),
        Field::new("limit", Number, "In N m.").optional(),
    ];
    [chain, gait()].concat()
}
