//! Reading STL files, binary and ASCII.
//!
//! Stored normals are ignored, since exporters leave them out or get them wrong. `stl_io` is not used
//! because it stops after the first solid of an ASCII file.

use super::{Flaw, Point, Triangle};

const HEADER: usize = 84;
const RECORD: usize = 50;

pub fn read(file: &[u8]) -> Result<Vec<Triangle>, Flaw> {
    let declared =
        file.get(HEADER - 4..).and_then(<[u8]>::first_chunk).map(|&count| u32::from_le_bytes(count));
    let present = file.len().saturating_sub(HEADER) / RECORD;
    // A binary header may start with "solid" too, so the length decides. Some writers leave the count at 0.
    let triangles = match declared {
        Some(count) if count as usize == present || count == 0 => binary(&file[HEADER..]),
        // Others pad the file with zeros to a whole block.
        Some(count) if is_padded(file, count) => binary(&file[HEADER..][..count as usize * RECORD]),
        _ => match (encoding_rs::UTF_8.decode(file).0, declared) {
            (text, Some(count)) if text.contains('\0') && !text.to_ascii_lowercase().contains("endloop") => {
                return Err(Flaw(format!(
                    "this is not a whole STL file: its header declares {count} triangles, and it holds {present}"
                )));
            }
            (text, _) => ascii(&text)?,
        },
    };
    if triangles.is_empty() {
        return Err(Flaw("this is not an STL file, or it holds no triangles".into()));
    }
    match triangles.iter().position(|corners| !corners.iter().flatten().all(|x| x.abs() < 1e30)) {
        Some(index) => Err(Flaw(format!("triangle {} has a corner that is not finite", index + 1))),
        None => Ok(triangles),
    }
}

fn is_padded(file: &[u8], count: u32) -> bool {
    let end = (count as usize).saturating_mul(RECORD).saturating_add(HEADER);
    file.get(end..).is_some_and(|rest| rest.iter().all(|&byte| byte == 0))
}

/// A record is a normal, three corners, and two spare bytes.
fn binary(records: &[u8]) -> Vec<Triangle> {
    let triangle = |record: &[u8; RECORD]| {
        let numbers = record.as_chunks().0;
        [3, 6, 9].map(|first| Point::from_fn(|axis, _| f32::from_le_bytes(numbers[first + axis]).into()))
    };
    records.as_chunks().0.iter().map(triangle).collect()
}

fn ascii(text: &str) -> Result<Vec<Triangle>, Flaw> {
    let flaw = |word: &str, what: &str| {
        let line = text[..word.as_ptr().addr() - text.as_ptr().addr()].matches('\n').count() + 1;
        Flaw(format!("line {line} of the STL file: {what}"))
    };
    let mut words = text.split_ascii_whitespace().peekable();
    let mut triangles = Vec::new();
    while let Some(word) = words.next() {
        if !word.eq_ignore_ascii_case("outer") || words.next_if(|w| w.eq_ignore_ascii_case("loop")).is_none()
        {
            continue;
        }
        let mut corners = Vec::new();
        while let Some(vertex) = words.next_if(|word| word.eq_ignore_ascii_case("vertex")) {
            // Some exporters follow the locale and write a decimal comma. Fortran writes 1.0D+00.
            let mut number = || {
                let word = words.next()?;
                word.parse().or_else(|_| word.replace(',', ".").replace(['D', 'd'], "e").parse()).ok()
            };
            let corner = (|| Some(Point::new(number()?, number()?, number()?)))();
            corners.push(corner.ok_or_else(|| flaw(vertex, "a vertex needs three numbers"))?);
        }
        triangles.push(corners.try_into().map_err(|_| flaw(word, "a facet needs three vertices"))?);
    }
    Ok(triangles)
}
