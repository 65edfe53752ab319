//! Samples wait in a nameless file, so that a long run needs no more memory than a short one.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use super::Location;

pub const MAX_CALLERS: usize = 3;
const WORDS: usize = 7 + MAX_CALLERS;

#[derive(Clone, Copy)]
pub struct Located {
    pub ns: u64,
    pub process: u32,
    pub periods: u32,
    /// 0 where it is not known.
    pub thread: u32,
    /// The stack's number, and whether it reaches the start of its thread.
    pub stack: u32,
    pub is_whole: bool,
    pub address: u64,
    pub at: Location,
    /// For a sample in the C library, who called it; otherwise `at`.
    pub owner: Location,
    /// Words on the stack that point into generated code, nearest first; then zeros.
    pub kernel_callers: [u64; MAX_CALLERS],
}

pub struct Spool(BufWriter<File>);

impl Spool {
    pub fn create(folder: &Path) -> io::Result<Self> {
        tempfile::tempfile_in(folder).map(BufWriter::new).map(Self)
    }

    pub fn push(&mut self, sample: &Located) -> io::Result<()> {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let (at, owner) = (pair(sample.at.module, sample.at.offset), pair(sample.owner.module, sample.owner.offset));
        let (who, stack) = (pair(sample.process, sample.periods), pair(sample.thread, sample.stack));
        let [first, second, third] = sample.kernel_callers;
        let words: [u64; WORDS] =
            [sample.ns, who, sample.address, at, owner, stack, sample.is_whole.into(), first, second, third];
        self.0.write_all(words.map(u64::to_ne_bytes).as_flattened())
    }

    /// Shows `each` every sample, including those that a full disk left in the buffer.
    pub fn for_each(&mut self, mut each: impl FnMut(&Located)) -> io::Result<()> {
        let mut file = self.0.get_ref();
        file.rewind()?;
        let (mut reader, mut bytes) = (BufReader::new(file).chain(self.0.buffer()), [[0; 8]; WORDS]);
        loop {
            match reader.read_exact(bytes.as_flattened_mut()) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                read => read?,
            }
            let [ns, who, address, at, owner, stack, is_whole, kernel_callers @ ..] = bytes.map(u64::from_ne_bytes);
            let [at, owner] = [at, owner].map(|word| Location { module: word as u32, offset: (word >> 32) as u32 });
            let [(process, periods), (thread, stack)] = [who, stack].map(|word| (word as u32, (word >> 32) as u32));
            each(&Located {
                ns,
                process,
                periods,
                thread,
                stack,
                is_whole: is_whole != 0,
                address,
                at,
                owner,
                kernel_callers,
            });
        }
    }
}
