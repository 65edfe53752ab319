//! The page about one row of an `.occupancy` file.

use std::path::Path;

use super::html::{self, UNKNOWN};
use crate::error::Faults;
use crate::import::File;
use crate::table::occupancy::{self, Entry};
use crate::{ReadError, ReadText};

/// The occupancy page of one row. `index` counts rows from 0. Without one it is the first, or the file has one row as
/// `NAME=VALUE` lines.
pub fn occupancy(path: &Path, index: Option<usize>, read: ReadText<'_>) -> Result<String, ReadError> {
    const LARGEST_PARAMETERS: u64 = 1 << 20;
    let unreadable = |cause: String| ReadError::Unreadable { path: path.to_owned(), cause };
    let text = match File::read(path, read) {
        Err(ReadError::NotAmds(_)) => occupancy::from_parameters(&read(path, LARGEST_PARAMETERS).map_err(unreadable)?),
        file => file?.text,
    };
    let (mut rows, mut found, index) = (0, None, index.unwrap_or(0));
    let keep = |entry, _| {
        found = found.take().or((rows == index).then_some(entry));
        rows += 1;
        Ok(())
    };
    occupancy::read(&text, &mut Faults::default(), keep).map_err(|bad| unreadable(bad.to_string()))?;
    let missing = || {
        unreadable(format!(
            "it has {} of occupancy, and so none with the index {index}",
            clscope_model::count_of(rows as u64, "row")
        ))
    };
    found.map(|entry| page(&entry)).ok_or_else(missing)
}

fn page(entry: &Entry) -> String {
    let cell = |number: Option<u64>| number.map_or_else(|| UNKNOWN.to_owned(), |number| number.to_string());
    let uses = &entry.resources;
    let limits = [
        ("Work-group size", entry.group_size),
        ("Vector registers", uses.vector_registers),
        ("Scalar registers", uses.scalar_registers),
        ("Local memory, in bytes", uses.local_bytes),
    ];
    let mut body = format!(
        "<table>\n<thead>{}</thead>\n<tbody>\n",
        html::row("th", ["Resource", "Used", "Wavefronts it has room for", "Of the most"])
    );
    for ((name, used), waves) in limits.into_iter().zip(entry.waves) {
        let bar =
            waves.zip(entry.max_waves).map(|(waves, most)| format!("<meter value={waves} max={most}></meter> {most}"));
        body += &format!(
            "<tr><td>{name}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n",
            cell(used),
            cell(waves),
            bar.unwrap_or_default()
        );
    }
    let percent = entry.occupancy.map_or_else(|| "unknown".to_owned(), |share| format!("{:.1}%", 100.0 * share));
    let device = entry.device.as_ref().map(|device| format!(" on {}", device.name)).unwrap_or_default();
    html::document(&format!("Occupancy of {}{device}: {percent}", entry.kernel), &(body + "</tbody>\n</table>\n"))
}
