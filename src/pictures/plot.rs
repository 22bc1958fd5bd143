//! Line plots.

use plotters::prelude::*;

use super::slice::tick_label;
use super::{FONT, svg};

/// Of one line; a plot has fewer pixels.
const MOST_POINTS: usize = 2000;
/// Pixels for the lines' names.
const KEY: u32 = 130;

/// A positive quantity that spans decades, such as a residual, against a count.
pub fn history(points: &[[f64; 2]], [x_label, y_label]: [&str; 2]) -> String {
    let points: Vec<_> = points.iter().map(|&[x, y]| (x, y.log10())).filter(|(_, y)| y.is_finite()).collect();
    let end = points.iter().map(|point| point.0).fold(1.0, f64::max);
    let (low, high) = points.iter().fold((-1f64, 0f64), |(low, high), &(_, y)| (low.min(y), high.max(y)));
    svg((720, 300), |canvas| {
        let mut chart = ChartBuilder::on(canvas)
            .margin(16)
            .x_label_area_size(44)
            .y_label_area_size(64)
            .build_cartesian_2d(0.0..end, low.floor()..high.ceil())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(FONT)
            .x_desc(x_label)
            .y_desc(y_label)
            .x_label_formatter(&|x| format!("{x:.0}"))
            .y_label_formatter(&|y| if y.fract() == 0.0 { format!("1e{y:.0}") } else { String::new() })
            .draw()?;
        chart.draw_series(LineSeries::new(points, RGBColor(33, 102, 172).stroke_width(2)))?;
        Ok(String::new())
    })
}

/// Up to ten named lines over one range of x.
pub fn lines(xs: &[f64], series: &[(String, Vec<f64>)], [x_label, y_label]: [&str; 2]) -> String {
    let span = |values: &mut dyn Iterator<Item = &f64>| {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), &v| (low.min(v), high.max(v)));
        // Round-off in a level line must not fill the plot.
        let pad = (0.05 * (high - low)).max(0.01 * high.abs()).max(1e-9);
        low - pad..high + pad
    };
    let (across, up) = (0.0..span(&mut xs.iter()).end, span(&mut series.iter().flat_map(|line| &line.1)));
    let [x_tick, y_tick] = [&across, &up].map(tick_label);
    svg((500 + KEY, 300), |canvas| {
        let (plot, key) = canvas.split_horizontally(500);
        let mut chart = ChartBuilder::on(&plot)
            .margin(12)
            .x_label_area_size(44)
            .y_label_area_size(76)
            .build_cartesian_2d(across, up)?;
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.1)).label_style(FONT).x_labels(8).y_labels(7);
        mesh.x_desc(x_label).y_desc(y_label).x_label_formatter(&x_tick).y_label_formatter(&y_tick).draw()?;
        for (((name, ys), colour), row) in series.iter().zip(colorous::CATEGORY10).zip((20..).step_by(22)) {
            let style = RGBColor(colour.r, colour.g, colour.b).stroke_width(2);
            let points = xs.iter().copied().zip(ys.iter().copied()).step_by(xs.len().div_ceil(MOST_POINTS));
            chart.draw_series(LineSeries::new(points, style))?;
            key.draw(&PathElement::new([(0, row), (16, row)], style))?;
            key.draw(&Text::new(name.as_str(), (22, row - 7), FONT))?;
        }
        Ok(String::new())
    })
}
