//! A run as a few lines for the terminal, and as a page of plots with an animation.

use std::io::Write;
use std::path::Path;

use maud::{Markup, PreEscaped, html};

use super::values;
use crate::cli::{Error, Result, page, run};
use crate::geometry::{Point, rounded, shown};
use crate::pictures::{self, Colours, Film};
use crate::protocol::{Array, Reply, Value};
use crate::tank::water::Setup;
use crate::tesseracts::tank::Plane;

const MOST_SHOWN: usize = 8;
/// Above this speed x cell size / kinematic viscosity, a cell is far wider than a boundary layer.
const RESOLVED_REYNOLDS: f64 = 100.0;
const AXES: [&str; 3] = ["x", "y", "z"];

pub struct Report<'a> {
    pub title: &'a str,
    pub inputs: &'a Value,
    pub setup: &'a Setup,
    pub names: &'a [String],
    pub reply: &'a Reply,
}

/// Without the round-off across a vector, which would hide the figure that matters.
fn tidy(point: Point) -> String {
    shown(point.map(|x| if x.abs() < 1e-4 * point.amax() { 0.0 } else { x }))
}

impl Report<'_> {
    fn values(&self, path: &str) -> &[f64] {
        values(&self.reply.body, path)
    }

    fn points(&self, name: &str, body: usize) -> impl DoubleEndedIterator<Item = Point> {
        self.values(name).chunks(3).skip(body).step_by(self.names.len()).map(Point::from_column_slice)
    }

    fn peak_speed(&self, body: usize) -> f64 {
        self.points("velocity", body).map(|velocity| velocity.norm()).fold(0.0, f64::max)
    }

    /// Those that are not a swimmer's links.
    fn own_bodies(&self) -> usize {
        if let Value::List(bodies) = self.inputs.at("bodies") { bodies.len() } else { 0 }
    }

    /// The first few bodies, with only the head of each swimmer.
    fn shown(&self) -> impl Iterator<Item = (usize, &String)> {
        let own = self.own_bodies();
        let is_shown = move |(index, name): &(usize, &String)| *index < own || name.ends_with(".0");
        self.names.iter().enumerate().filter(is_shown).take(MOST_SHOWN)
    }

    fn lines(&self) -> Vec<(String, String)> {
        let (Setup { grid, time_step, .. }, times) = (self.setup, self.values("time"));
        let ([nx, ny, nz], end) = (grid.shape, times[times.len() - 1]);
        let steps = format!("{} of {} s, to {} s", times.len(), rounded(*time_step), rounded(end));
        let mut lines = vec![("Steps".into(), steps)];
        if let Some(&energy) = self.values("diagnostics.kinetic_energy").last() {
            let (size, energy) = (rounded(grid.cell_size), rounded(energy));
            lines.push((
                "Water".into(),
                format!("{nx} x {ny} x {nz} cells of {size} m; {energy} J of motion at the end"),
            ));
        }
        for (body, name) in self.shown() {
            lines.push(match name.strip_suffix(".0").filter(|_| body >= self.own_bodies()) {
                Some(swimmer) => (swimmer.escape_debug().to_string(), self.swimmer_line(body)),
                None => (name.escape_debug().to_string(), self.body_line(body)),
            });
        }
        lines
    }

    /// How many steps the last `seconds` hold, short of the whole run.
    fn last_steps(&self, seconds: f64) -> usize {
        ((seconds / self.setup.time_step).round() as usize).min(self.values("time").len() - 1)
    }

    fn body_line(&self, body: usize) -> String {
        let [position, force] =
            ["position", "force"].map(|name| tidy(self.points(name, body).last().unwrap_or_default()));
        let speed = rounded(self.peak_speed(body));
        let mut line = format!("ends at {position} m with {force} N from the water; peak speed {speed} m/s");
        let steps = self.last_steps(1.0).max(1);
        let joint_speeds = self.values("joint_speed").iter().skip(body).step_by(self.names.len());
        let joint_speed = joint_speeds.rev().take(steps).sum::<f64>() / steps as f64;
        if joint_speed != 0.0 {
            let torque = self.points("torque", body).rev().take(steps).sum::<Point>() / steps as f64;
            let (time, speed) = (rounded(steps as f64 * self.setup.time_step), rounded(joint_speed));
            line += &format!(
                "; over the last {time} s, joint speed {speed} and {} N m from the water",
                tidy(torque)
            );
        }
        line
    }

    /// The links weigh the same, so their mean is the swimmer's centre of mass.
    fn swimmer_line(&self, head: usize) -> String {
        let links = 1 + self.names[head + 1..].iter().take_while(|name| !name.ends_with(".0")).count();
        let mean = |step: &[f64]| step[3 * head..].iter().step_by(3).take(links).sum::<f64>() / links as f64;
        let path: Vec<_> = self.values("center_of_mass").chunks(3 * self.names.len()).map(mean).collect();
        let (start, end, steps) = (path[0], path[path.len() - 1], self.last_steps(2.0));
        let farthest =
            path.iter().map(|x| x - start).max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        let time = steps.max(1) as f64 * self.setup.time_step;
        let [travel, farthest, speed, time] =
            [end - start, farthest, (end - path[path.len() - 1 - steps]) / time, time].map(rounded);
        format!(
            "ends {travel} m along x from its start, {farthest} m at the farthest; {speed} m/s over the last {time} s"
        )
    }

    pub fn summary(&self) -> String {
        let lines = self.lines();
        let width = lines.iter().map(|line| line.0.chars().count()).max().unwrap_or(0);
        lines.iter().map(|(label, text)| format!("{label:width$}  {text}\n")).collect()
    }

    /// Writes the animation and its last frame, and gives their part of the page.
    pub fn film(&self, plane: Plane, mut slice: Value, folder: &Path) -> Result<Markup> {
        let (mut cells, labels): (Array, Array) = (slice.take("values"), slice.take("labels"));
        let solid = cells.values.iter_mut().zip(labels.values).filter(|cell| cell.1 != -1.0);
        solid.for_each(|(value, _)| *value = f64::NAN);
        let quantity: String = self.inputs.get("slice.quantity");
        let (colours, unit) = match quantity.as_str() {
            "speed" => (Colours::Plain, "m/s"),
            "pressure" => (Colours::Signed, "Pa"),
            _ => (Colours::Signed, "1/s"),
        };
        let (grid, times) = (&self.setup.grid, values(&slice, "time"));
        let film = Film { size: plane.axes().map(|axis| grid.shape[axis]), values: &cells.values, colours };
        let (frames, end) = (film.frames(), times[times.len() - 1]);
        let seconds = (end / frames as f64).clamp(0.03, 0.12);
        for (name, shown) in [("slice.png", 0..frames), ("slice_end.png", frames - 1..frames)] {
            let png = film
                .png(shown, seconds)
                .map_err(|error| Error::Failed(format!("cannot draw {name}: {error}")))?;
            run::create(folder.join(name))?.write_all(&png)?;
        }

        let ([low, high], bounds) = (film.range().map(rounded), grid.bounds());
        let [rightward, upward] = plane.axes().map(|axis| {
            format!("{} from {} to {} m", AXES[axis], rounded(bounds.min[axis]), rounded(bounds.max[axis]))
        });
        let courant = self.values("diagnostics.courant").iter().copied().fold(0.0, f64::max);
        let fastest = courant * grid.cell_size / self.setup.time_step;
        let reynolds = fastest * grid.cell_size * self.setup.density / self.setup.viscosity;
        Ok(html! { figure {
            img src="slice.png" alt={ "The water's " (quantity) " over time" } style="max-width:100%";
            figcaption {
                "The " (quantity) " from " (low) " to " (high) " " (unit) ", over " (rounded(end)) " s. Rightward is "
                (rightward) ", and upward is " (upward) ". Solids are grey."
                @if reynolds > RESOLVED_REYNOLDS {
                    " The grid does not resolve this flow's boundary layers and small eddies, so the wake is that \
                     of a more viscous fluid."
                }
            }
        }})
    }

    fn plot(&self, label: &str, mut series: Vec<(String, Vec<f64>)>) -> Markup {
        // Lines that stay at zero only crowd the key.
        let size = |line: &(String, Vec<f64>)| line.1.iter().fold(0.0, |most, value| value.abs().max(most));
        let largest = series.iter().map(size).fold(1e-6, f64::max);
        series.retain(|line| size(line) > 1e-3 * largest);
        series.truncate(MOST_SHOWN);
        html! { @if !series.is_empty() {
            figure { (PreEscaped(pictures::lines(self.values("time"), &series, ["time (s)", label]))) }
        }}
    }

    pub fn html(&self, film: Option<Markup>) -> String {
        let vectors = |name: &str| {
            let lines = self.shown().flat_map(|body| (0..3).map(move |axis| (body, axis)));
            let line = |((body, label), axis): (_, usize)| {
                (
                    format!("{label} {}", AXES[axis]),
                    self.points(name, body).map(|point| point[axis]).collect(),
                )
            };
            lines.map(line).collect()
        };
        let scalars = |name: &str| {
            let of = |body| self.values(name).iter().skip(body).step_by(self.names.len()).copied().collect();
            self.names.iter().enumerate().map(|(body, label)| (label.clone(), of(body))).collect()
        };
        let energy = vec![("water".into(), self.values("diagnostics.kinetic_energy").to_vec())];
        let content = html! {
            div.tables { table { @for (label, text) in self.lines() { tr { th { (label) } td { (text) } } } } }
            (page::warnings(&self.reply.warnings))
            @if let Some(film) = film { h2 { "The water" } (film) }
            h2 { "Over time" }
            div.figures {
                (self.plot("position (m)", vectors("position")))
                (self.plot("velocity (m/s)", vectors("velocity")))
                (self.plot("angular velocity (rad/s)", vectors("angular_velocity")))
                (self.plot("the water's force (N)", vectors("force")))
                (self.plot("the water's torque (N m)", vectors("torque")))
                (self.plot("joint position (rad or m)", scalars("joint_position")))
                (self.plot("servo effort (N m or N)", scalars("joint_effort")))
                (self.plot("kinetic energy (J)", energy))
            }
        };
        page::page(self.title, content, "incompressible flow with no turbulence model and no free surface.")
    }
}
