//! Planes of a field over time, as an animated PNG with a colour bar.

use super::Colours;

/// The most pixels across and down, unless the plane has more cells.
const LARGEST: [usize; 2] = [1100, 560];
const BAR: usize = 14;
const SOLID: [u8; 3] = [90; 3];

pub struct Film<'a> {
    /// Cells rightward and upward.
    pub size: [usize; 2],
    /// Frame after frame, each in C order. NaN is solid.
    pub values: &'a [f64],
    pub colours: Colours,
}

impl Film<'_> {
    pub fn frames(&self) -> usize {
        self.values.len() / self.size.iter().product::<usize>()
    }

    /// The values at the two ends of the colour bar. A few extreme cells do not set them.
    pub fn range(&self) -> [f64; 2] {
        let stride = (self.values.len() / 500_000) | 1;
        let mut sizes: Vec<_> =
            self.values.iter().step_by(stride).map(|v| v.abs()).filter(|v| *v > 0.0).collect();
        sizes.sort_by(f64::total_cmp);
        let high = sizes.get(sizes.len() * 995 / 1000).copied().unwrap_or(1.0);
        [if self.colours == Colours::Signed { -high } else { 0.0 }, high]
    }

    /// The given frames, each shown for `seconds`. One frame makes a plain PNG.
    pub fn png(&self, frames: std::ops::Range<usize>, seconds: f64) -> Result<Vec<u8>, png::EncodingError> {
        let ([across, up], [low, high]) = (self.size, self.range());
        let zoom = (LARGEST[0] / across).min(LARGEST[1] / up).max(1);
        let (width, height) = (across * zoom, up * zoom);
        let levels = (0..=253).map(|level| self.colours.at(f64::from(level) / 253.0));
        let (solid, white) = (254, 255);

        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, (width + 2 * BAR) as u32, height as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(levels.chain([SOLID, [255; 3]]).flatten().collect::<Vec<_>>());
        if frames.len() > 1 {
            encoder.set_animated(frames.len() as u32, 0)?;
            encoder.set_frame_delay((seconds * 1e3) as u16, 1000)?;
        }
        let mut writer = encoder.write_header()?;
        let level = |value: f64| ((value - low) / (high - low) * 253.0).round().clamp(0.0, 253.0) as u8;
        for frame in self.values.chunks(across * up).take(frames.end).skip(frames.start) {
            let mut pixels = Vec::with_capacity((width + 2 * BAR) * height);
            for row in (0..height).rev() {
                for &value in frame[row / zoom..].iter().step_by(up) {
                    pixels
                        .extend(std::iter::repeat_n(if value.is_nan() { solid } else { level(value) }, zoom));
                }
                pixels.extend([[white; BAR], [(row * 254 / height) as u8; BAR]].as_flattened());
            }
            writer.write_image_data(&pixels)?;
        }
        writer.finish()?;
        Ok(file)
    }
}
