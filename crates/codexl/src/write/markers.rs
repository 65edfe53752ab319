//! The program's ranges, as rows that begin and end markers.

use std::io::{self, Write};

use clscope_model::{MarkedRange, Run};

use super::{ORIGIN_NS, without_spaces};

/// Writes one thread's markers. `ranges` have the outer before the inner.
pub fn write_block(thread: u64, ranges: &[MarkedRange], run: &Run, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{thread}\n{}", 2 * ranges.len())?;
    let mut ends = Vec::new();
    for range in ranges.iter().map(Some).chain([None]) {
        let depth = range.map_or(0, |range| run.ranges[range.name].depth);
        for end_ns in ends.drain(depth.min(ends.len())..).rev() {
            writeln!(out, "{:<19} {}", "clEndPerfMarker", ORIGIN_NS + end_ns)?;
        }
        let Some(range) = range else { break };
        let named = &run.ranges[range.name];
        let name = without_spaces(if named.name.is_empty() { " " } else { &named.name });
        let group = without_spaces(named.group.as_deref().unwrap_or("Default"));
        writeln!(out, "{:<19} {name:<49} {:<22} {group}", "clBeginPerfMarker", ORIGIN_NS + range.start_ns)?;
        ends.push(range.end_ns);
    }
    Ok(())
}
