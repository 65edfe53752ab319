//! The launcher's end of the ring that agents' timers fill.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use clscope_format::layout;
use clscope_format::samples::{Ring, SLOT_SIZE, SLOTS, Sample};

use super::Event;
use crate::os;

pub struct Timers {
    path: PathBuf,
    file: File,
    next: u64,
    /// The head at the last drain. A slot before it that is still unfinished never will be.
    overdue: u64,
    /// When each process's mappings were last read, and where they were.
    known: BTreeMap<u32, (u64, Vec<Range<u64>>)>,
}

impl Timers {
    pub fn create(mappings: &Path) -> io::Result<Self> {
        let path = mappings.join(layout::SAMPLE_RING);
        let file = File::create_new(&path)?;
        file.set_len(size_of::<Ring>() as u64)?;
        Ok(Self { path, file, next: 0, overdue: 0, known: BTreeMap::new() })
    }

    fn read<const N: usize>(&mut self, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.file.seek(SeekFrom::Start(offset)).and_then(|_| self.file.read_exact(&mut bytes)).ok().map(|()| bytes)
    }

    /// Whether the mappings already read will do for this sample. Reading them again takes as long as hundreds of
    /// samples do.
    fn knows(&self, sample: &Sample) -> bool {
        const FRESH_NS: u64 = 1_000_000_000;
        let is_known = |(ns, spans): &(u64, Vec<Range<u64>>)| {
            sample.ns < ns + FRESH_NS && spans.iter().any(|span| span.contains(&sample.address))
        };
        self.known.get(&sample.process).is_some_and(is_known)
    }

    pub fn drain(&mut self, mut each: impl FnMut(Event<'_>)) {
        let head = self.read(0).map_or(0, u64::from_ne_bytes);
        let overwritten = head.saturating_sub(SLOTS).saturating_sub(self.next);
        each(Event::Lost(overwritten));
        self.next += overwritten;

        let mut read_again = BTreeSet::new();
        while self.next < head {
            match self.read::<SLOT_SIZE>(Ring::slot_offset(self.next)).and_then(|slot| Ring::parse(&slot, self.next)) {
                Some(sample) => {
                    if !self.knows(&sample) && read_again.insert(sample.process) {
                        let mappings = os::code_mappings(sample.process);
                        self.known.insert(
                            sample.process,
                            (sample.ns, mappings.iter().map(|mapping| mapping.span.clone()).collect()),
                        );
                        mappings.into_iter().for_each(|mapping| each(Event::Mapped(sample.process, mapping)));
                    }
                    each(Event::Sample(&sample, None));
                }
                None if self.next < self.overdue => each(Event::Lost(1)),
                None => break,
            }
            self.next += 1;
        }
        self.overdue = head;
    }
}

impl Drop for Timers {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
