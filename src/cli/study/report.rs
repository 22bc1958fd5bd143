//! A study as one HTML page that needs no other file.

use maud::{Markup, PreEscaped, html};

use super::summary::Summary;
use crate::cli::page;
use crate::geometry::rounded;
use crate::monitor::Progress;
use crate::pictures::{self, Colours, Slice};
use crate::protocol::Reply;
use crate::tesseracts::study::DIAGNOSTICS;

pub struct Report<'a> {
    pub title: &'a str,
    pub summary: &'a Summary,
    pub reply: &'a Reply,
    pub progress: &'a Progress,
    pub fields: &'a [(&'a str, &'a [f64])],
}

impl Report<'_> {
    fn field(&self, name: &str) -> &[f64] {
        self.fields.iter().find(|field| field.0 == name).map_or(&[], |field| field.1)
    }

    /// A face through the cell's centre is common, and round-off must not decide it.
    fn is_solid(&self, cell: usize) -> bool {
        self.field("chi")[cell] > 0.499
    }

    fn speed(&self, cell: usize) -> f64 {
        let components = self.field("velocity")[cell..].iter().step_by(self.summary.grid.cells());
        components.map(|component| component * component).sum::<f64>().sqrt()
    }

    /// The share of a moving surface's new volume that a cell would take: all of it if the surface cuts the
    /// cell, and half if the surface lies on one of its faces.
    fn surface_weight(&self, cell: usize) -> f64 {
        let (grid, chi) = (&self.summary.grid, self.field("chi"));
        if (0.001..0.999).contains(&chi[cell]) {
            return 1.0;
        }
        let is_opposite = |other: [usize; 3]| (chi[grid.index(other)] - chi[cell]).abs() > 0.998;
        let at = grid.cell(cell);
        let shares_face = |other: &[usize; 3]| (0..3).filter(|&axis| other[axis] != at[axis]).count() == 1;
        if grid.around(at, 1).filter(shares_face).any(is_opposite) { 0.5 } else { 0.0 }
    }

    /// The mean of `field` over the surface beside a cell; NaN where there is none.
    fn on_surface(&self, field: &[f64], cell: usize) -> f64 {
        let grid = &self.summary.grid;
        let near = grid.around(grid.cell(cell), 1).map(|other| grid.index(other));
        let weighted = near.map(|other| (self.surface_weight(other), field[other]));
        let (sum, total) = weighted.fold((0.0, 0.0), |(sum, total), (w, value)| (sum + w * value, total + w));
        sum / total
    }

    /// Along `axis`, the plane near `aim` whose cells have the largest sum of `weight`.
    fn heaviest_plane(&self, axis: usize, aim: usize, weight: impl Fn(usize) -> f64) -> usize {
        let grid = &self.summary.grid;
        let mut sums = vec![0.0; grid.shape[axis]];
        (0..grid.cells()).for_each(|cell| sums[grid.cell(cell)[axis]] += weight(cell));
        let most = sums.iter().copied().fold(0.0, f64::max);
        let heavy = (0..sums.len()).filter(|&plane| sums[plane] >= 0.8 * most);
        heavy.min_by_key(|plane| plane.abs_diff(aim)).unwrap_or(aim)
    }

    /// The planes to show, by their axis: the first along the solid and the second along the flow.
    fn planes(&self) -> [[usize; 3]; 2] {
        let (grid, temperature) = (&self.summary.grid, self.field("temperature"));
        let solid = (0..grid.cells()).filter(|&cell| self.is_solid(cell));
        let hottest = solid.clone().max_by(|&a, &b| temperature[a].total_cmp(&temperature[b]));
        let middle = grid.shape.map(|length| length / 2);
        let [x, y, _] = hottest.map_or(middle, |cell| grid.cell(cell));
        let levels: Vec<_> = solid.map(|cell| grid.cell(cell)[2]).collect();
        let ends = levels.iter().min().zip(levels.iter().max());
        // Two thirds of the way up clears a thick base.
        let z = ends.map_or(middle[2], |(bottom, top)| (bottom + 2 * top) / 3);
        let fin = self.heaviest_plane(0, x, |cell| self.field("chi")[cell]);
        [[fin, y, z], [self.heaviest_plane(0, x, |cell| self.speed(cell).powi(4)), y, z]]
    }

    fn slices(
        &self,
        planes: [usize; 3],
        label: &str,
        colours: Colours,
        value: &dyn Fn(usize) -> f64,
    ) -> Markup {
        let Summary { grid, units, .. } = self.summary;
        let (axis_unit, is_solid) = (units.after("", "(mm)"), &|cell| self.is_solid(cell));
        let length = (axis_unit.as_str(), units.length());
        html! { div.figures {
            @for (axis, view) in [(2, "From above, at z"), (0, "From the side, at x"), (1, "Across the flow, at y")] {
                figure {
                    (PreEscaped(Slice { grid, plane: (axis, planes[axis]), value, is_solid, colours, label, length }.svg()))
                    figcaption { (view) " = " (units.after(rounded(grid.centre(planes)[axis] / units.length()), "mm")) }
                }
            }
        }}
    }

    fn pictures(&self) -> Markup {
        let (units, [on_solid, on_flow]) = (self.summary.units, self.planes());
        let label = |quantity: &str, unit: &str| units.after(quantity, &format!("({unit})"));
        let in_fluid = |cell: usize, value: f64| if self.is_solid(cell) { f64::NAN } else { value };
        let [temperature, pressure, sensitivity] =
            ["temperature", "pressure", "sensitivity"].map(|name| self.field(name));
        let per_volume = (units.length() / self.summary.grid.cell_size).powi(3);
        let at_surface = |cell| self.on_surface(sensitivity, cell) * per_volume;
        html! {
            h2 { "Temperature" }
            p { "The flow runs along y, from left to right. A grey line marks the solid's surface." }
            (self.slices(on_solid, &label("temperature", units.temperature()), Colours::Heat, &|cell| temperature[cell]))
            @if self.reply.body.get::<f64>("inlet_speed") > 0.0 {
                h2 { "Speed" }
                (self.slices(on_flow, &label("speed", "m/s"), Colours::Plain, &|cell| in_fluid(cell, self.speed(cell))))
                h2 { "Pressure" }
                (self.slices(on_flow, &label("pressure", "Pa"), Colours::Plain, &|cell| in_fluid(cell, pressure[cell])))
            }
            @if !sensitivity.is_empty() {
                h2 { "Where metal helps" }
                p {
                    "The change in the peak temperature for each unit of volume added at the surface. Adding metal \
                     cools where it is blue, and removing metal cools where it is red. This holds for small changes."
                }
                (self.slices(on_solid, &label("change", "K/mm³"), Colours::Signed, &at_surface))
            }
        }
    }

    pub fn html(&self) -> String {
        let Self { title, summary, reply, progress, .. } = self;
        let table = |lines: &[(&str, String)]| {
            html! {
                table { @for (label, text) in lines { tr { th { (label) } td { (text) } } } }
            }
        };
        let residuals: Vec<_> =
            progress.residuals.iter().map(|&(sweeps, residual)| [sweeps as f64, residual]).collect();
        let most_heat = summary.heat.iter().map(|(_, heat)| heat.abs()).fold(0.0, f64::max);
        let content = html! {
            div.tables { (table(&summary.results)) (table(&summary.conditions)) }
            (page::warnings(&reply.warnings))
            (self.pictures())
            h2 { "Where the heat goes" }
            table { @for &(label, heat) in &summary.heat { tr {
                th { (label) }
                td { (summary.units.after(rounded(heat), "W")) }
                td { meter value=(heat.abs()) max=(most_heat) {} }
            }}}
            h2 { "Convergence" }
            @if !residuals.is_empty() { figure {
                (PreEscaped(pictures::history(&residuals, ["passes over the grid", "relative residual"])))
                figcaption { "Every solve in turn: any coarser grids and trial speeds, then the answer. An upright line \
                    is a solve of the temperature, which makes no passes." }
            }}
            table { @for (name, _, about, _) in DIAGNOSTICS { tr {
                th { code { (name) } }
                td { (rounded(reply.body.get(&format!("diagnostics.{name}")))) }
                td { (about) }
            }}}
        };
        page::page(
            title,
            content,
            "steady laminar flow with constant properties, and no buoyancy or radiation.",
        )
    }
}
