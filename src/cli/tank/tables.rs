//! A run's histories as CSV.

use std::io::{self, BufWriter, Write};

use super::values;
use crate::protocol::Value;
use crate::tank::water::STAGES;
use crate::tesseracts::tank::{DIAGNOSTICS, READINGS};

/// A row for each body at each step.
pub fn trajectories(file: impl Write, outputs: &Value, names: &[String]) -> io::Result<()> {
    let columns = READINGS.map(|(name, axes, ..)| (name, axes, values(outputs, name)));
    let labels: Vec<_> = names.iter().map(|name| format!(",{}", quoted(name))).collect();
    write(file, values(outputs, "time"), (",body", &labels), &columns)
}

/// A row for each step.
pub fn diagnostics(file: impl Write, outputs: &Value) -> io::Result<()> {
    let named = DIAGNOSTICS.iter().map(|&(name, axes, ..)| (name, axes)).chain([("passes", &[][..])]);
    let columns: Vec<_> =
        named.map(|(name, axes)| (name, axes, values(outputs.at("diagnostics"), name))).collect();
    write(file, values(outputs, "time"), ("", &[String::new()]), &columns)
}

fn write(
    file: impl Write,
    times: &[f64],
    (heading, labels): (&str, &[String]),
    columns: &[(&str, &[usize], &[f64])],
) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    write!(file, "time{heading}")?;
    for (name, axes, _) in columns {
        let parts: &[&str] = match axes {
            [] => &[""],
            [3] => &["x", "y", "z"],
            [4] => &["w", "x", "y", "z"],
            _ => &STAGES,
        };
        parts
            .iter()
            .try_for_each(|part| write!(file, ",{name}{}{part}", if axes.is_empty() { "" } else { "_" }))?;
    }
    let rows = times.iter().flat_map(|time| labels.iter().map(move |label| (time, label)));
    for (row, (time, label)) in rows.enumerate() {
        write!(file, "\n{time:?}{label}")?;
        for (_, axes, values) in columns {
            let width = axes.iter().product::<usize>();
            values[row * width..][..width].iter().try_for_each(|value| write!(file, ",{value:?}"))?;
        }
    }
    writeln!(file)?;
    file.flush()
}

/// A spreadsheet runs text that starts like a formula, even in quotes, unless an apostrophe comes first.
fn quoted(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
