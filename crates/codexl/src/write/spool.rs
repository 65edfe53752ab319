//! Rows come in order of time, and an `.atp` wants them by section and thread. They wait in a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use clscope_format::layout::env::TEMPORARY;

const MOST_HELD: usize = 8 << 20;

#[derive(Default)]
struct Lane {
    rows: u64,
    spooled: Vec<Range<u64>>,
    held: String,
}

#[derive(Default)]
pub struct Spool {
    /// The temporary file, which a short trace does not need.
    file: Option<File>,
    length: u64,
    lanes: Vec<Lane>,
    held: usize,
}

impl Spool {
    pub fn add(&mut self, lane: usize, row: &str) -> io::Result<()> {
        self.lanes.resize_with(self.lanes.len().max(lane + 1), Lane::default);
        self.lanes[lane].held.extend([row, "\n"]);
        self.lanes[lane].rows += 1;
        self.held += row.len();
        if self.held > MOST_HELD {
            self.flush().map_err(|error| {
                io::Error::new(error.kind(), format!("in the temporary folder ({TEMPORARY}): {error}"))
            })?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        for lane in self.lanes.iter_mut().filter(|lane| !lane.held.is_empty()) {
            let (held, start) = (std::mem::take(&mut lane.held), self.length);
            file.write_all(held.as_bytes())?;
            self.length += held.len() as u64;
            lane.spooled.push(start..self.length);
        }
        self.held = 0;
        Ok(())
    }

    /// Writes the thread's id, the number of rows, and the rows. Nothing may be added afterwards.
    pub fn write_block(&self, lane: usize, thread: u64, out: &mut impl Write) -> io::Result<()> {
        let empty = Lane::default();
        let lane = self.lanes.get(lane).unwrap_or(&empty);
        writeln!(out, "{thread}\n{}", lane.rows)?;
        for (range, mut file) in lane.spooled.iter().zip(self.file.iter().cycle()) {
            file.seek(SeekFrom::Start(range.start))?;
            io::copy(&mut file.take(range.end - range.start), out)?;
        }
        out.write_all(lane.held.as_bytes())
    }
}
