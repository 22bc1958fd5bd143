//! Pictures of fields and histories, as SVG and PNG, and fields as files for ParaView.

mod film;
mod plot;
mod slice;
pub mod vti;

pub use film::Film;
pub use plot::{history, lines};
pub use slice::{Colours, Slice};

use plotters::coord::Shift;
use plotters::prelude::{DrawingArea, DrawingAreaErrorKind, IntoDrawingArea, SVGBackend};

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

const FONT: (&str, u32) = ("sans-serif", 16);

/// An SVG of what `draw` puts on the canvas, with the elements that it returns on top.
fn svg(size: (u32, u32), draw: impl FnOnce(&Canvas) -> Drawn<String>) -> String {
    let mut svg = String::new();
    let on_top = draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area());
    svg.insert_str(svg.rfind("</svg>").unwrap_or(0), &on_top.expect("drawing into a string cannot fail"));
    svg
}
