//! Appends to a cache's file from a thread of its own: filling the system's cache takes a third as long as a scan.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const BLOCK_SIZE: usize = if cfg!(test) { 100 } else { 1 << 20 };
const SPARE_BLOCKS: usize = 3;
/// Every extent starts at a multiple of this, so that rows can be used where they lie in the mapped file.
const ALIGNMENT: usize = 8;

/// Keeps its first error for the end, since a visitor has no way to return one.
pub struct Sink {
    open: Mutex<OpenBlock>,
    filled: Sender<Vec<u8>>,
    writer: JoinHandle<io::Result<()>>,
}

struct OpenBlock {
    bytes: Vec<u8>,
    /// The length of the whole file, with this block.
    length: u64,
    emptied: Receiver<Vec<u8>>,
}

/// Where something that was appended lies in the file.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Extent(pub u64, pub usize);

impl Extent {
    /// The rows that lie here. There are none if the file lacks them, so damage gives wrong answers but no panic.
    #[inline]
    pub fn rows<T: FromBytes + Immutable>(self, file: &[u8]) -> &[T] {
        let bytes = usize::try_from(self.0).ok().and_then(|offset| file.get(offset..)?.get(..self.1));
        bytes.and_then(|bytes| <[T]>::ref_from_bytes(bytes).ok()).unwrap_or_default()
    }
}

impl Sink {
    pub fn new(file: &File) -> io::Result<Self> {
        let mut file = file.try_clone()?;
        let ((filled, to_write), (written, emptied)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        (0..SPARE_BLOCKS).for_each(|_| _ = written.send(Vec::new()));
        let writer = thread::Builder::new().spawn(move || {
            to_write.into_iter().try_for_each(|block| file.write_all(&block).map(|()| _ = written.send(block)))
        })?;
        Ok(Self { open: Mutex::new(OpenBlock { bytes: Vec::new(), length: 0, emptied }), filled, writer })
    }

    pub fn append<T: IntoBytes + Immutable>(&self, rows: &[T]) -> Extent {
        self.append_bytes(rows.as_bytes())
    }

    fn append_bytes(&self, bytes: &[u8]) -> Extent {
        let open = &mut *self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let (extent, padded) = (Extent(open.length, bytes.len()), bytes.len().next_multiple_of(ALIGNMENT));
        open.bytes.extend_from_slice(bytes);
        open.bytes.extend_from_slice(&[0; ALIGNMENT][..padded - bytes.len()]);
        open.length += padded as u64;
        if open.bytes.len() >= BLOCK_SIZE {
            let spare = open.emptied.recv().unwrap_or_default();
            _ = self.filled.send(std::mem::replace(&mut open.bytes, spare));
            open.bytes.clear();
        }
        extent
    }

    pub fn finish(self) -> io::Result<()> {
        _ = self.filled.send(self.open.into_inner().unwrap_or_else(PoisonError::into_inner).bytes);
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
        let sink = Sink::new(&File::open(&path).unwrap()).unwrap();
        (0..100).for_each(|block| assert_eq!(sink.append(&[0_u8; BLOCK_SIZE]).0, block * 104));
        assert!(sink.finish().is_err());
    }
}
