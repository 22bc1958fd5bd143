//! The frame of a report, as an HTML page.

use maud::{DOCTYPE, Markup, PreEscaped, html};

/// `model` says, at the foot, what was and was not solved for.
pub fn page(title: &str, content: Markup, model: &str) -> String {
    let page = html! { (DOCTYPE) html lang="en" {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) }
            style { (PreEscaped(include_str!("report.css"))) }
        }
        body {
            h1 { (title) }
            (content)
            footer { "plenum " (env!("CARGO_PKG_VERSION")) ": " (model) }
        }
    }};
    page.into_string()
}

pub fn warnings(warnings: &[String]) -> Markup {
    html! {
        @if !warnings.is_empty() {
            h2 { "Warnings" }
            ul.warnings { @for warning in warnings { li { (warning) } } }
        }
    }
}
