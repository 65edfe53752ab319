//! Scratch storage for tables, which lasts as long as one reading of a trace.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use crate::codec::{Decoder, Encoder};

/// A short trace's tables never touch the disk.
const KEPT_IN_MEMORY: usize = 1 << 20;
const BLOCK_BYTES: usize = 64 << 10;

/// An unnamed temporary file. Blocks that it cannot take stay in memory, so reading a trace never needs a disk.
#[derive(Default)]
pub struct Spool(Mutex<Storage>);

#[derive(Default)]
struct Storage {
    in_memory: usize,
    file: Option<File>,
    file_length: u64,
}

pub(crate) enum Block {
    Memory(Vec<u8>),
    File { offset: u64, length: usize },
}

impl Spool {
    pub(crate) fn put(&self, bytes: Vec<u8>) -> Block {
        let mut storage = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if storage.in_memory + bytes.len() > KEPT_IN_MEMORY
            && let Ok(offset) = storage.append(&bytes)
        {
            return Block::File { offset, length: bytes.len() };
        }
        storage.in_memory += bytes.len();
        Block::Memory(bytes)
    }

    pub(crate) fn get(&self, block: &Block, bytes: &mut Vec<u8>) {
        match *block {
            Block::Memory(ref kept) => bytes.clone_from(kept),
            Block::File { offset, length } => {
                bytes.resize(length, 0);
                let storage = self.0.lock().unwrap_or_else(PoisonError::into_inner);
                let mut file = storage.file.as_ref().expect("a block in the file was written to it");
                let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(bytes));
                read.expect("the temporary file can be read back");
            }
        }
    }
}

impl Storage {
    fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let offset = file.seek(SeekFrom::Start(self.file_length))?;
        file.write_all(bytes)?;
        self.file_length += bytes.len() as u64;
        Ok(offset)
    }
}

/// Writes rows that are later read from the first to the last.
pub struct TableWriter<'a> {
    table: Table<'a>,
    encoder: Encoder,
}

impl<'a> TableWriter<'a> {
    pub fn new(spool: &'a Spool) -> Self {
        Self { table: Table { spool, blocks: Vec::new() }, encoder: Encoder::default() }
    }

    /// Starts a row, whose numbers the caller then writes.
    #[inline(always)]
    pub fn row(&mut self) -> &mut Encoder {
        if self.encoder.bytes_written() >= BLOCK_BYTES {
            self.end_block();
        }
        &mut self.encoder
    }

    #[cold]
    fn end_block(&mut self) {
        self.table.blocks.push(self.table.spool.put(self.encoder.take()));
    }

    pub fn finish(mut self) -> Table<'a> {
        self.end_block();
        self.table
    }
}

pub struct Table<'a> {
    spool: &'a Spool,
    blocks: Vec<Block>,
}

impl Table<'_> {
    /// Any number of threads may each have a reader.
    pub fn reader(&self) -> TableReader<'_> {
        TableReader { spool: self.spool, blocks: &self.blocks, begun: 0, decoder: Decoder::default() }
    }
}

pub struct TableReader<'a> {
    spool: &'a Spool,
    blocks: &'a [Block],
    begun: usize,
    decoder: Decoder,
}

impl TableReader<'_> {
    /// The next row, all of whose numbers the caller must read.
    #[inline(always)]
    pub fn row(&mut self) -> Option<&mut Decoder> {
        while self.decoder.is_at_end() {
            self.next_block()?;
        }
        Some(&mut self.decoder)
    }

    #[cold]
    fn next_block(&mut self) -> Option<()> {
        let block = self.blocks.get(self.begun)?;
        self.decoder.refill(|bytes| self.spool.get(block, bytes));
        self.begun += 1;
        Some(())
    }

    /// About how much has been read, from 0 to 1.
    pub fn done(&self) -> f64 {
        self.begun as f64 / self.blocks.len() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_that_outgrow_memory_come_back_whole() {
        const ROWS: u64 = 200_000;
        let spool = Spool::default();
        let mut writers = [TableWriter::new(&spool), TableWriter::new(&spool)];
        (0..2 * ROWS).for_each(|row| writers[row as usize % 2].row().number(row << 32));
        for (table, first) in writers.map(TableWriter::finish).iter().zip(0..) {
            assert!(matches!(table.blocks[..], [Block::Memory(_), .., Block::File { .. }, _]));
            let mut reader = table.reader();
            let read = std::iter::from_fn(|| reader.row().map(Decoder::number));
            assert!(read.eq((0..ROWS).map(|row| (2 * row + first) << 32)));
        }
    }
}
