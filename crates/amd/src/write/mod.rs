//! Writes a trace in AMD's formats.

mod arguments;
mod atp;
mod counters;
mod dispatches;
mod header;
mod markers;
mod occupancy;
mod spool;

pub use atp::{Atp, AtpOptions};
pub use counters::{COUNTERS, Counter, CounterFile, CounterOptions};
pub use dispatches::{Dispatches, Wanted};
pub use header::Session;
pub use occupancy::OccupancyFile;

/// A time of 0 means that there is none, and a trace's clock starts there.
const ORIGIN_NS: u64 = 1_000_000_000;

/// A name as one field of a row of markers or stacks.
fn without_spaces(text: &str) -> String {
    header::on_one_line(text).replace(char::is_whitespace, "&nbsp;")
}
