//! Rows come in order of time, and an `.atp` wants them by section and thread. They wait in a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use clscope_format::layout::env::TEMPORARY;

const MOST_HELD: usize = 8 << 20;

#[derive(Default)]
struct Block {
    rows: u64,
    spooled: Vec<Range<u64>>,
    held: String,
}

#[derive(Default)]
pub struct Spool {
    /// The temporary file, which a short trace does not need.
    file: Option<File>,
    length: u64,
    blocks: Vec<Block>,
    held: usize,
}

impl Spool {
    pub fn add(&mut self, block: usize, row: &str) -> io::Result<()> {
        self.blocks.resize_with(self.blocks.len().max(block + 1), Block::default);
        self.blocks[block].held.extend([row, "\n"]);
        self.blocks[block].rows += 1;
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
        for block in self.blocks.iter_mut().filter(|block| !block.held.is_empty()) {
            let (held, start) = (std::mem::take(&mut block.held), self.length);
            file.write_all(held.as_bytes())?;
            self.length += held.len() as u64;
            block.spooled.push(start..self.length);
        }
        self.held = 0;
        Ok(())
    }

    /// Writes the thread's id, the number of rows, and the rows. Nothing may be added afterwards.
    pub fn write_block(&self, block: usize, thread: u64, out: &mut impl Write) -> io::Result<()> {
        let empty = Block::default();
        let block = self.blocks.get(block).unwrap_or(&empty);
        writeln!(out, "{thread}\n{}", block.rows)?;
        for (range, mut file) in block.spooled.iter().zip(self.file.iter().cycle()) {
            file.seek(SeekFrom::Start(range.start))?;
            io::copy(&mut file.take(range.end - range.start), out)?;
        }
        out.write_all(block.held.as_bytes())
    }
}
