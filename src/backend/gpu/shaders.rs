//! Turns the files in `shaders/` into WGSL.
//!
//! A line may start with one of four directives:
//!
//! - `#include NAME` inserts another file.
//! - `#write NAME TYPE` and `#read NAME TYPE` bind the next field. Its values are `NAME(place, component)`,
//!   or `NAME_values[NAME_index(place, component)]`. A `vec4` type takes four consecutive values at a time.
//! - `#each CODE` repeats the code for each lattice velocity, with `$q`, `$opposite`, `$c` and `$weight36`
//!   (36 times the weight) filled in from the tables in Rust. The loops are thus always unrolled.

use std::fmt::Write;

use crate::lattice::Rule;
use crate::lattice::collision::CollisionKind;
use crate::lattice::d3q19::{VELOCITIES, opposite, weight};
use crate::lattice::ends::BACKFLOW_LOSS;

pub const WORKGROUP: usize = 128;
/// Bindings that a kernel may write, and read. Together they are the least that wgpu promises.
pub const WRITTEN: usize = 2;
pub const READ: usize = 6;

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../../shaders/", $name, ".wgsl")))),*] };
}

const FILES: &[(&str, &str)] = files![
    "call",
    "collision",
    "combine",
    "dots",
    "each_cell",
    "lattice",
    "observe",
    "residual",
    "step",
    "stream",
    "stencils/add_moments",
    "stencils/coarsen",
    "stencils/diagonal",
    "stencils/force",
    "stencils/lift",
    "stencils/moments",
    "stencils/momentum",
    "stencils/prolong",
    "stencils/prolong_velocity",
    "stencils/relax_pressure",
    "stencils/restrict",
    "stencils/wind"
];

/// Everything that is fixed when a shader is compiled. No grid or model is among it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shader {
    pub file: &'static str,
    /// Whether `real` is f64.
    pub double: bool,
    pub physics: Option<(CollisionKind, Rule)>,
}

impl Shader {
    pub fn single(file: &'static str) -> Self {
        Self { file, double: false, physics: None }
    }

    pub fn source(self) -> String {
        let mut text =
            if self.double { "enable wgpu_f64;\nalias real = f64;\n" } else { "alias real = f32;\n" }
                .to_owned();
        let _ = writeln!(text, "const WORKGROUP = {WORKGROUP}u;\nconst BACKFLOW_LOSS = {BACKFLOW_LOSS:?};");
        if let Some((collision, rule)) = self.physics {
            for known in [Rule::Forward, Rule::Tangent, Rule::Adjoint] {
                let _ = writeln!(text, "const {} = {};", known.name().to_uppercase(), known as u8);
            }
            let _ = writeln!(
                text,
                "const RULE = {};\nconst REGULARISED = {};",
                rule as u8,
                collision == CollisionKind::Regularised
            );
        }
        let mut bound = [0, WRITTEN];
        expand("call", &mut bound, &mut text);
        expand(self.file, &mut bound, &mut text);
        text
    }
}

/// `bound` holds the next field to be written, and the next to be read.
fn expand(file: &str, bound: &mut [usize; 2], text: &mut String) {
    let (_, source) =
        FILES.iter().find(|(name, _)| *name == file).unwrap_or_else(|| panic!("no shader {file}"));
    for line in source.lines() {
        match line.trim_start().split_once(' ') {
            Some(("#include", name)) => expand(name, bound, text),
            Some((directive @ ("#write" | "#read"), declaration)) => {
                let (name, element) = declaration.split_once(' ').expect("a field has a name and a type");
                let (field, access) = if directive == "#write" {
                    (&mut bound[0], "read_write")
                } else {
                    (&mut bound[1], "read")
                };
                let _ = writeln!(
                    text,
                    "@group(0) @binding({binding}) var<storage, {access}> {name}_values: array<{element}>;
                     fn {name}_index(p: Place, component: u32) -> u32 {{
                         let field = call.fields[{field}];
                         return ((p.y * field.x + component) * field.y + p.at - field.z) / {lanes}u;
                     }}
                     fn {name}(p: Place, component: u32) -> {element} {{ return {name}_values[{name}_index(p, component)]; }}",
                    binding = *field + 1,
                    lanes = if element.starts_with("vec4") { 4 } else { 1 },
                );
                *field += 1;
            }
            Some(("#each", code)) => {
                for (q, [x, y, z]) in VELOCITIES.iter().enumerate() {
                    let code = code
                        .replace("$q", &format!("{q}u"))
                        .replace("$opposite", &format!("{}u", opposite(q)));
                    let _ = writeln!(
                        text,
                        "{}",
                        code.replace("$c", &format!("{x}, {y}, {z}"))
                            .replace("$weight36", &format!("{:.1}", 36.0 * weight(q)))
                    );
                }
            }
            _ => _ = writeln!(text, "{line}"),
        }
    }
}
