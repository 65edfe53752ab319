//! Appends to the index's file from a thread of its own: filling the system's cache takes a third as long as the walk.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

const BLOCK_SIZE: usize = if cfg!(test) { 100 } else { 1 << 20 };
const SPARE_BLOCKS: usize = 3;

/// Keeps its first error for the end, since a walk has no way to take one.
pub struct Sink {
    block: Vec<u8>,
    length: u64,
    filled: Sender<Vec<u8>>,
    emptied: Receiver<Vec<u8>>,
    writer: JoinHandle<io::Result<()>>,
}

impl Sink {
    pub fn new(file: &File) -> io::Result<Self> {
        let mut file = file.try_clone()?;
        let ((filled, to_write), (written, emptied)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        (0..SPARE_BLOCKS).for_each(|_| _ = written.send(Vec::new()));
        let writer = thread::Builder::new().spawn(move || {
            to_write.into_iter().try_for_each(|block| file.write_all(&block).map(|()| _ = written.send(block)))
        })?;
        Ok(Self { block: Vec::new(), length: 0, filled, emptied, writer })
    }

    /// Returns their offset.
    pub fn append(&mut self, bytes: &[u8]) -> u64 {
        self.block.extend_from_slice(bytes);
        if self.block.len() >= BLOCK_SIZE {
            let spare = self.emptied.recv().unwrap_or_default();
            _ = self.filled.send(std::mem::replace(&mut self.block, spare));
            self.block.clear();
        }
        self.length += bytes.len() as u64;
        self.length - bytes.len() as u64
    }

    pub fn has_failed(&self) -> bool {
        self.writer.is_finished()
    }

    pub fn finish(self) -> io::Result<()> {
        _ = self.filled.send(self.block);
        drop(self.filled);
        self.writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_is_told_at_the_end_and_holds_nothing_up() {
        let path = tempfile::NamedTempFile::new().unwrap();
        let mut sink = Sink::new(&File::open(&path).unwrap()).unwrap();
        (0..100).for_each(|block| assert_eq!(sink.append(&[0; BLOCK_SIZE]), (block * BLOCK_SIZE) as u64));
        assert!(sink.finish().is_err());
    }
}
