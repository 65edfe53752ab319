//! Scratch storage for tables, which lasts as long as one reading of a trace.

use std::fs::File;
use std::io;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use positioned_io::{ReadAt, WriteAt};

use crate::codec::{Decoder, Encoder};

/// A short trace's tables never touch the disk.
const KEPT_IN_MEMORY: usize = 1 << 20;
const BLOCK_BYTES: usize = 128 << 10;
const BLOCKS_IN_FLIGHT: usize = 16;

/// An unnamed temporary file, which a thread of its own writes. Blocks that it cannot take stay in memory, so reading a
/// trace never needs a disk.
#[derive(Default)]
pub struct Spool(Mutex<Storage>);

#[derive(Default)]
struct Storage {
    in_memory: usize,
    writer: Option<SyncSender<(Vec<u8>, Block)>>,
}

/// A block, whose place is known once it has been written.
#[derive(Clone, Default)]
pub(crate) struct Block(Arc<OnceLock<Place>>);

enum Place {
    Memory(Vec<u8>),
    File { file: Arc<File>, offset: u64, length: usize },
}

impl Spool {
    pub(crate) fn put(&self, bytes: Vec<u8>) -> Block {
        let mut storage = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if storage.in_memory + bytes.len() <= KEPT_IN_MEMORY {
            storage.in_memory += bytes.len();
            return Block(Arc::new(Place::Memory(bytes).into()));
        }
        let block = Block::default();
        storage
            .writer
            .get_or_insert_with(start_writer)
            .send((bytes, block.clone()))
            .expect("the writer outlives the spool");
        block
    }

    pub(crate) fn get(&self, block: &Block, bytes: &mut Vec<u8>) {
        match *block.0.wait() {
            Place::Memory(ref kept) => bytes.clone_from(kept),
            Place::File { ref file, offset, length } => {
                bytes.resize(length, 0);
                file.read_exact_at(offset, bytes).expect("the temporary file can be read back");
            }
        }
    }
}

fn start_writer() -> SyncSender<(Vec<u8>, Block)> {
    let (sender, blocks) = mpsc::sync_channel::<(Vec<u8>, Block)>(BLOCKS_IN_FLIGHT);
    std::thread::spawn(move || {
        let open = || tempfile::tempfile().and_then(|file| io::Result::Ok((file.try_clone()?, Arc::new(file))));
        let (mut files, mut end) = (open().ok(), 0);
        for (bytes, block) in blocks {
            let written = files
                .as_mut()
                .and_then(|(writing, file)| writing.write_all_at(end, &bytes).ok().map(|()| file.clone()));
            let (offset, length) = (end, bytes.len());
            end += written.as_ref().map_or(0, |_| length as u64);
            _ = block.0.set(written.map_or(Place::Memory(bytes), |file| Place::File { file, offset, length }));
        }
    });
    sender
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
            let places = Vec::from_iter(table.blocks.iter().map(|block| block.0.wait()));
            assert!(matches!(places[..], [Place::Memory(_), .., Place::File { .. }, _]));
            let mut reader = table.reader();
            let read = std::iter::from_fn(|| reader.row().map(Decoder::number));
            assert!(read.eq((0..ROWS).map(|row| (2 * row + first) << 32)));
        }
    }
}
