//! Reading a scene's bodies, swimmers and gaits.

use nalgebra::Matrix3;

use crate::error::{Result, require};
use crate::geometry::{Point, Shape};
use crate::protocol::{Value, excerpt, suggestion};
use crate::rigid::{Drive, Joint, JointKind, Servo, spatial};
use crate::tank::{Aim, Figure, Gait, Mass};
use crate::tesseracts::shapes::Input;

/// The mobility is a dense matrix of six rows for each.
pub const MOST_BODIES: usize = 256;
pub const JOINTS: [(&str, JointKind); 5] = [
    ("free", JointKind::Free),
    ("fixed", JointKind::Fixed),
    ("hinge", JointKind::Hinge),
    ("slide", JointKind::Slide),
    ("ball", JointKind::Ball),
];
pub const DIRECTIONS: [(&str, f64); 2] = [("forward", 1.0), ("backward", -1.0)];

/// Of every body, in the order of the outputs.
pub fn names(inputs: &Value) -> Result<Vec<String>> {
    let name = |item: &Input, usual: String| item.value.get::<Option<String>>("name").unwrap_or(usual);
    let (bodies, swimmers) = (Input::new(inputs, "bodies").items(), Input::new(inputs, "swimmers").items());
    let mut names: Vec<_> =
        bodies.iter().enumerate().map(|(n, body)| name(body, format!("body{n}"))).collect();
    for (n, swimmer) in swimmers.iter().enumerate().take(MOST_BODIES) {
        let stem = name(swimmer, format!("swimmer{n}"));
        // What is cut off here is too long, and is refused below.
        let stem = &stem[..stem.floor_char_boundary(200)];
        names.extend((0..links(swimmer)?).map(|link| format!("{stem}.{link}")));
    }
    require(names.len() <= MOST_BODIES, "too_long", "bodies", || {
        format!("a tank holds at most {MOST_BODIES} bodies, each link counted")
    })?;
    for (index, name) in names.iter().enumerate() {
        let shown = excerpt(name);
        require(name.len() <= 100, "too_long", "bodies", || format!("the name {shown:?} is past 100 bytes"))?;
        require(!names[..index].contains(name), "duplicate_name", "bodies", || {
            format!("two bodies are named {shown:?}")
        })?;
    }
    Ok(names)
}

fn links(swimmer: &Input) -> Result<usize> {
    Ok(swimmer.at("links").count(2, MOST_BODIES)?.expect("it has a default"))
}

pub fn figures(inputs: &Value) -> Result<Vec<Figure>> {
    let (names, mut figures) = (names(inputs)?, Vec::new());
    for (body, name) in Input::new(inputs, "bodies").items().iter().zip(&names) {
        figures.push(figure(body, name, &names)?);
    }
    for swimmer in Input::new(inputs, "swimmers").items() {
        add_swimmer(&swimmer, &names, &mut figures)?;
    }
    for given in Input::new(inputs, "gaits").items() {
        for (number, joint) in (1..).zip(given.at("joints").items()) {
            let figure = &mut figures[find(&joint, &names)?];
            if figure.aim.gait.replace((gait(&given)?, number)).is_some() {
                return Err(
                    joint.refused("invalid_joint", format!("body {:?} is already in a gait", figure.name))
                );
            }
        }
    }
    Ok(figures)
}

/// The body that `input` names. Its letter case matters only where two names differ in nothing else.
fn find(input: &Input, names: &[String]) -> Result<usize> {
    let name: String = input.value.get("");
    let alike: Vec<_> = (0..names.len()).filter(|&n| names[n].eq_ignore_ascii_case(name.trim())).collect();
    let only = (alike.len() == 1).then(|| alike[0]);
    names.iter().position(|known| *known == name).or(only).ok_or_else(|| {
        let advice = suggestion(&name, &names.iter().map(String::as_str).collect::<Vec<_>>());
        input.refused("unknown_body", format!("no body is named {:?}; {advice}", excerpt(&name)))
    })
}

fn figure(body: &Input, name: &str, names: &[String]) -> Result<Figure> {
    let refused = |kind, cause: &str| body.refused(kind, format!("body {name:?} {cause}"));
    let (given, servo) = (body.at("joint"), body.at("joint").at("servo"));
    let joint = match (body.value.get("fixed"), given.is_given()) {
        (true, true) => {
            return Err(refused("invalid_joint", "is fixed and has a joint; give one of the two"));
        }
        (true, false) => Joint::new(JointKind::Fixed),
        (false, false) => Joint::new(JointKind::Free),
        (false, true) => Joint {
            kind: given.at("kind").choice(JOINTS),
            parent: given.at("parent").is_given().then(|| find(&given.at("parent"), names)).transpose()?,
            anchor: given.at("anchor").point()?,
            axis: (given.at("axis").point()?.try_normalize(1e-100))
                .ok_or_else(|| refused("invalid_joint", "has a joint whose axis is zero"))?,
            servo: servo.is_given().then(|| gains(&servo)).transpose()?,
        },
    };
    let aim = |name| Ok(servo.at(name).known::<Option<f64>>()?.unwrap_or(0.0)) as Result<f64>;
    let steady = Drive { position: aim("position")?, speed: aim("speed")?, effort: aim("effort")? };
    let mass = match (body.at("density").known()?, body.at("mass").known()?) {
        (Some(_), Some(_)) => return Err(refused("invalid_mass", "has a density and a mass; give one")),
        (Some(..0.0), _) | (_, Some(..0.0)) => return Err(refused("invalid_mass", "has a negative mass")),
        (_, Some(mass)) => Mass::Total(mass),
        (density, None) => Mass::Density(density.unwrap_or(0.0)),
    };
    let inertia =
        body.at("inertia").known::<Option<[f64; 9]>>()?.map(|entries| Matrix3::from_row_slice(&entries));
    let is_unreal = |tensor: Matrix3<f64>| {
        (tensor - tensor.transpose()).amax() > 1e-6 * tensor.amax() || tensor.cholesky().is_none()
    };
    if inertia.is_some_and(is_unreal) {
        return Err(refused("invalid_mass", "has an inertia that is not symmetric and positive definite"));
    }
    Ok(Figure {
        name: name.into(),
        parts: body.at("shapes").parts()?,
        hidden_parts: body.at("hidden_shapes").parts()?,
        mass,
        centre: body.at("center_of_mass").known::<Option<[f64; 3]>>()?.map(Point::from),
        inertia,
        pose: body.pose()?,
        twist: spatial(body.at("velocity").point()?, body.at("angular_velocity").point()?),
        joint,
        aim: Aim { steady, gait: None },
    })
}

fn gains(servo: &Input) -> Result<Servo> {
    let limit = servo.at("limit").positive()?.unwrap_or(f64::INFINITY);
    Ok(Servo { kp: servo.at("kp").not_negative()?, kd: servo.at("kd").not_negative()?, limit })
}

fn gait(gait: &Input) -> Result<Gait> {
    let reverse_at = gait.at("reverse_at");
    Ok(Gait {
        amplitude: gait.at("amplitude").known()?,
        frequency: gait.at("frequency").not_negative()?,
        phase_lag: gait.at("phase_lag").known()?,
        direction: gait.at("direction").choice(DIRECTIONS),
        reverse_at: reverse_at.is_given().then(|| reverse_at.not_negative()).transpose()?,
    })
}

/// A free head, and each later link hinged to the one before it, midway between them.
fn add_swimmer(swimmer: &Input, names: &[String], figures: &mut Vec<Figure>) -> Result<()> {
    let (links, spacing) = (links(swimmer)?, Point::x() * swimmer.at("spacing").above_zero()?);
    let (half, density) = (swimmer.at("link_size").point()? / 2.0, swimmer.at("density").known()?);
    let shape =
        Shape::cuboid(-half, half).map_err(|_| swimmer.refused("invalid_shape", "link_size is negative"))?;
    let head = swimmer.at("position").point()? + spacing * (links - 1) as f64 / 2.0;
    for link in 0..links {
        let index = figures.len();
        let mut figure = Figure::new(&names[index], shape.clone(), density, head - spacing * link as f64);
        if link > 0 {
            let (parent, servo) = (Some(index - 1), Some(gains(swimmer)?));
            figure.joint = Joint { parent, anchor: spacing / 2.0, servo, ..Joint::new(JointKind::Hinge) };
            figure.aim.gait = Some((gait(swimmer)?, link));
        }
        figures.push(figure);
    }
    Ok(())
}
