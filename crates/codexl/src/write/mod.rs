//! Writes a trace in AMD's formats.

mod arguments;
mod atp;
mod counters;
mod dispatches;
mod header;
mod markers;
mod occupancy;
mod spool;

use std::io::{self, Write};

pub use atp::{Atp, AtpOptions};
use clscope_model::{Progress, Trace};
pub use counters::{COUNTERS, Counter, CounterFile, CounterOptions};
pub use dispatches::{Dispatches, Wanted};
pub use header::Session;
pub use occupancy::OccupancyFile;

/// Added to every time: in AMD's files 0 means that there is none, and a trace's clock starts there.
const ORIGIN_NS: u64 = 1_000_000_000;

/// Writes all of a trace as an `.atp`.
pub fn export(trace: &Trace, out: impl Write, progress: Progress<'_>) -> io::Result<()> {
    let options = AtpOptions::default();
    let atp = Atp::of(trace, &options, progress)?;
    if atp.rows() == 0 && !atp.has_markers() {
        return Err(io::Error::other(
            "the trace has no calls, and an .atp has no place for why; `clscope report` says",
        ));
    }
    atp.write(out)
}

/// A name as one field of a row of markers or stacks.
fn without_spaces(text: &str) -> String {
    header::on_one_line(text).replace(char::is_whitespace, "&nbsp;")
}
