//! One plane of a field, with axes, a colour bar and the outline of the solid.

use std::fmt::Write;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::html;
use plotters::prelude::*;

use super::{FONT, svg};
use crate::geometry::{Grid, rounded};

/// The most pixels that the field takes, and the least along either side.
const LARGEST: [f64; 2] = [440.0, 220.0];
const SMALLEST: f64 = 80.0;
const MARGIN: u32 = 14;
/// Pixels for the labels at the left and below, and for the colour bar with its own.
const LABELS: [u32; 2] = [56, 44];
const BAR: [u32; 2] = [18, 84];
const NO_VALUE: [u8; 3] = [200; 3];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Colours {
    Heat,
    Plain,
    /// Blue below zero and red above. A few extreme cells do not set the range.
    Signed,
}

impl Colours {
    pub(super) fn at(self, share: f64) -> [u8; 3] {
        match self {
            _ if share.is_nan() => NO_VALUE,
            Self::Heat => colorous::INFERNO.eval_continuous(share).into_array(),
            Self::Plain => colorous::VIRIDIS.eval_continuous(share).into_array(),
            Self::Signed => colorous::RED_BLUE.eval_continuous(1.0 - share).into_array(),
        }
    }
}

pub struct Slice<'a> {
    pub grid: &'a Grid,
    /// The axis across the plane, and the plane's index along it.
    pub plane: (usize, usize),
    /// By a cell's index. NaN is drawn in grey.
    pub value: &'a dyn Fn(usize) -> f64,
    pub is_solid: &'a dyn Fn(usize) -> bool,
    pub colours: Colours,
    /// The quantity and its unit.
    pub label: &'a str,
    /// The axes' unit, as a suffix such as ` (mm)`, and its length in the grid's unit.
    pub length: (&'a str, f64),
}

impl Slice<'_> {
    /// The axes that run rightward and upward. Where y shows, it runs rightward.
    fn axes(&self) -> [usize; 2] {
        [[1, 2], [0, 2], [1, 0]][self.plane.0]
    }

    fn size(&self) -> [usize; 2] {
        self.axes().map(|axis| self.grid.shape[axis])
    }

    /// The cell under a pixel, with rows counted from the top.
    fn cell(&self, column: usize, row: usize) -> usize {
        let ([right, up], mut cell) = (self.axes(), [self.plane.1; 3]);
        (cell[right], cell[up]) = (column, self.size()[1] - 1 - row);
        self.grid.index(cell)
    }

    fn range(&self, values: &[f64]) -> Range<f64> {
        let mut known: Vec<_> = values.iter().copied().filter(|value| value.is_finite()).collect();
        if self.colours == Colours::Signed {
            known.iter_mut().for_each(|value| *value = value.abs());
        }
        known.sort_by(f64::total_cmp);
        let at =
            |share: f64| known.get((share * (known.len() as f64 - 1.0)) as usize).copied().unwrap_or(0.0);
        let (low, high) =
            if self.colours == Colours::Signed { (-at(0.95), at(0.95)) } else { (at(0.0), at(1.0)) };
        // Round-off in a level field must not fill the scale.
        if high - low > 1e-9 * high.abs() { low..high } else { low - 0.5..high + 0.5 }
    }

    /// An SVG path, in pixels of the field, along every edge between solid and fluid.
    fn outline(&self) -> String {
        let ([width, height], mut path) = (self.size(), String::new());
        for (column, row) in (0..height).flat_map(|row| (0..width).map(move |column| (column, row))) {
            let differs = |c, r| (self.is_solid)(self.cell(c, r)) != (self.is_solid)(self.cell(column, row));
            let edges =
                [(column > 0 && differs(column - 1, row), 'v'), (row > 0 && differs(column, row - 1), 'h')];
            for (_, direction) in edges.into_iter().filter(|edge| edge.0) {
                write!(path, "M{column} {row}{direction}1").expect("a string takes any text");
            }
        }
        path
    }

    pub fn svg(&self) -> String {
        let [width, height] = self.size();
        let values: Vec<_> =
            (0..width * height).map(|n| (self.value)(self.cell(n % width, n / width))).collect();
        let range = self.range(&values);
        let pixels =
            values.iter().map(|value| self.colours.at((value - range.start) / (range.end - range.start)));
        let bar = (0..=255).rev().map(|level| self.colours.at(f64::from(level) / 255.0));

        let zoom = (LARGEST[0] / width as f64).min(LARGEST[1] / height as f64);
        let [wide, high] = [width, height].map(|cells| (cells as f64 * zoom).max(SMALLEST) as u32);
        let (left, total_height) = (wide + LABELS[0] + 2 * MARGIN, high + LABELS[1] + 2 * MARGIN);
        let (bounds, (unit, length)) = (self.grid.bounds(), self.length);
        let [rightward, upward] =
            self.axes().map(|axis| bounds.min[axis] / length..bounds.max[axis] / length);
        let [x_label, y_label] = self.axes().map(|axis| format!("{}{unit}", ["x", "y", "z"][axis]));
        let [x_tick, y_tick, key_tick] = [&rightward, &upward, &range].map(tick_label);

        svg((left + BAR[0] + BAR[1] + 2 * MARGIN, total_height), |canvas| {
            let (field_area, bar_area) = canvas.split_horizontally(left);
            let mut field = ChartBuilder::on(&field_area)
                .margin(MARGIN)
                .y_label_area_size(LABELS[0])
                .x_label_area_size(LABELS[1])
                .build_cartesian_2d(rightward, upward)?;
            let mut axes = field.configure_mesh();
            axes.disable_mesh()
                .label_style(FONT)
                .x_labels(wide as usize / 50 + 1)
                .y_labels(high as usize / 30 + 1);
            axes.x_label_formatter(&x_tick)
                .y_label_formatter(&y_tick)
                .x_desc(x_label)
                .y_desc(y_label)
                .draw()?;
            let mut key = ChartBuilder::on(&bar_area)
                .margin(MARGIN)
                .margin_bottom(MARGIN + LABELS[1])
                .right_y_label_area_size(BAR[1])
                .build_cartesian_2d(0.0..1.0, range.clone())?;
            let mut scale = key.configure_mesh();
            scale.disable_mesh().label_style(FONT).y_labels(high as usize / 30 + 2);
            scale.y_label_formatter(&key_tick).y_desc(self.label).draw()?;
            let [field, key] = [field, key].map(|chart| chart.plotting_area().get_pixel_range());
            Ok(image(field, [width, height], pixels, &self.outline()) + &image(key, [1, 256], bar, ""))
        })
    }
}

/// Ticks are round numbers, with round-off that would show at zero. A narrow range needs many digits.
pub(super) fn tick_label(range: &Range<f64>) -> impl Fn(&f64) -> String + use<> {
    let decimals = (3.0 - (range.end - range.start).log10()).max(0.0) as usize;
    move |tick| {
        let tick: f64 = format!("{tick:.decimals$}").parse().unwrap_or(*tick);
        if (1.0..1e7).contains(&tick.abs()) { tick.to_string() } else { rounded(tick) }
    }
}

/// Pixels, row by row from the top, stretched over a part of the picture with a path on them.
fn image(
    (across, down): (Range<i32>, Range<i32>),
    [width, height]: [usize; 2],
    pixels: impl Iterator<Item = [u8; 3]>,
    path: &str,
) -> String {
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let written = encoder
        .write_header()
        .and_then(|mut png| png.write_image_data(&pixels.flatten().collect::<Vec<_>>()));
    written.expect("the pixels fill the image");
    let markup = html! {
        svg x=(across.start) y=(down.start) width=(across.len()) height=(down.len())
            viewBox={ "0 0 " (width) " " (height) } preserveAspectRatio="none" {
            image width=(width) height=(height) preserveAspectRatio="none" style="image-rendering:pixelated"
                href={ "data:image/png;base64," (STANDARD.encode(png)) } {}
            path d=(path) stroke="#777" fill="none" vector-effect="non-scaling-stroke" {}
        }
    };
    markup.into_string()
}
