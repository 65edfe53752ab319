//! Caches: files in a trace that hold what was computed from it. Any of them may be deleted at any time.
//!
//! A cache is its contents followed by a key, which ties it to the trace's files, the selection and this very build.
//! It is written as a draft and then renamed, so a reader sees all of it or none. `docs/reporting.md` states the bounds.

mod folder;
mod key;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Deref;
use std::path::PathBuf;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::frame::checksum;
use clscope_model::{Limit, Trace, open_plain, stored};
use folder::Draft;
use key::Key;
use memmap2::Mmap;

/// A shorter trace is read in a moment.
const LEAST_TRACE_BYTES: u64 = 4 << 20;

/// What a cache holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Report,
    /// What `diff` compares.
    Diff,
    /// The viewer's zoom index.
    Index,
}

impl Kind {
    /// The stem and the extension of the cache's file. A new kind takes the extension `cache`.
    fn file_name(self) -> (&'static str, &'static str) {
        match self {
            Self::Report => ("report", "cache"),
            Self::Diff => ("diff", "cache"),
            Self::Index => ("viewer", "index"),
        }
    }

    /// The size of the largest cache that is kept for a trace with so many bytes of records.
    fn max_bytes(self, trace_bytes: u64) -> u64 {
        match self {
            Self::Report | Self::Diff => trace_bytes / 4,
            Self::Index => trace_bytes.saturating_mul(4),
        }
    }
}

/// One of a trace's caches, which need not exist yet.
pub struct Cache {
    /// The first launcher's folder.
    folder: Option<PathBuf>,
    /// `None` if nothing is kept: caches are off, or the trace is short, imported or still being written.
    slot: Option<Slot>,
}

/// Where a cache is kept, and what a file there must be like to be used.
struct Slot {
    path: PathBuf,
    key: Key,
    max_bytes: u64,
}

impl Cache {
    /// The cache for the part of the trace that is selected.
    pub fn new(trace: &Trace, kind: Kind) -> Self {
        Self::of_range(trace, kind, trace.limit.as_ref().and_then(Limit::key).as_deref())
    }

    /// The cache that the trace would have with the limit whose [key](Limit::key_of) is `range`. Setting a limit takes walks.
    pub fn of_range(trace: &Trace, kind: Kind, range: Option<&str>) -> Self {
        let folder = trace.launchers.first().filter(|_| trace.import.is_none()).map(|launcher| launcher.folder.clone());
        let trace_bytes = trace.size();
        let is_kept = trace_bytes >= LEAST_TRACE_BYTES && trace.is_finished() && !stored::caches_are_off();
        let slot = folder.as_ref().filter(|_| is_kept).and_then(|folder| {
            let selection = key::selection(trace, range);
            Some(Slot {
                path: folder.join(folder::name(kind, selection.as_deref())),
                key: Key::of(trace, kind, range).ok()?,
                max_bytes: kind.max_bytes(trace_bytes),
            })
        });
        Self { folder, slot }
    }

    /// The value that was stored, unless it is missing, stale or damaged.
    pub fn load<T: BorshDeserialize>(&self) -> Option<T> {
        let (file, length) = self.slot.as_ref()?.open().ok()?;
        let mut contents = Vec::new();
        file.take(length).read_to_end(&mut contents).ok()?;
        let (_, value) = contents.split_first_chunk().filter(|(sum, value)| **sum == checksum(value).to_le_bytes())?;
        borsh::from_slice(value).ok()
    }

    /// Keeps a value for later readers, if it is within bounds and the trace can be written.
    pub fn store(&self, value: &impl BorshSerialize) {
        let Some(slot) = &self.slot else { return };
        let Ok(value) = borsh::to_vec(value) else { return };
        let sum = checksum(&value).to_le_bytes();
        if (sum.len() + value.len()) as u64 <= slot.max_bytes {
            _ = slot.write(|mut file| file.write_all(&sum).and_then(|()| file.write_all(&value)));
        }
    }

    /// The cache's contents, if it is fresh. They have no checksum.
    pub fn mapped(&self) -> Option<Mapped> {
        self.slot.as_ref()?.open().and_then(|(file, length)| Mapped::new(&file, length)).ok()
    }

    /// Maps the cache and gives it to `read`. If it is missing or stale, or `read` refuses it, `write` first fills an
    /// empty file. Where the trace cannot keep that file, it lasts only as long as the mapping.
    ///
    /// The contents may be gigabytes, so they have no checksum: `read` must check whatever it relies on.
    pub fn map_or_write<T>(
        &self,
        read: impl Fn(Mapped) -> io::Result<T>,
        mut write: impl FnMut(&File) -> io::Result<()>,
    ) -> io::Result<T> {
        let map = |(file, length)| Mapped::new(&file, length).and_then(&read);
        let kept = |slot: &Slot| slot.open().and_then(map).or_else(|_| slot.write(&mut write).and_then(map)).ok();
        if let Some(value) = self.slot.as_ref().and_then(kept) {
            return Ok(value);
        }
        let in_trace = |error| self.folder.as_ref().map_or(Err(error), tempfile::tempfile_in);
        let file = tempfile::tempfile().or_else(in_trace)?;
        write(&file)?;
        let length = file.metadata()?.len();
        map((file, length))
    }
}

impl Slot {
    /// The cache's file, at its start, and the length of its contents.
    fn open(&self) -> io::Result<(File, u64)> {
        let mut file = open_plain(&self.path)?;
        let length = file.metadata()?.len().checked_sub(Key::BYTES as u64).filter(|&length| length <= self.max_bytes);
        let length = length.ok_or(io::ErrorKind::InvalidData)?;
        let mut key = [0; Key::BYTES];
        file.seek(SeekFrom::Start(length))?;
        file.read_exact(&mut key)?;
        file.rewind()?;
        if key == self.key.for_length(length) { Ok((file, length)) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    /// The file that `write` filled, and the length of its contents, whether or not the file could then be kept.
    fn write(&self, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<(File, u64)> {
        let draft = Draft::replacing(&self.path)?;
        write(draft.file())?;
        let length = draft.file().seek(SeekFrom::End(0))?;
        draft.file().write_all(&self.key.for_length(length))?;
        Ok((if length <= self.max_bytes { draft.keep() } else { draft.discard() }, length))
    }
}

/// A cache's contents, in memory that is aligned to a page.
pub struct Mapped {
    map: Mmap,
    length: usize,
}

impl Mapped {
    fn new(file: &File, length: u64) -> io::Result<Self> {
        // SAFETY: a cache is complete before it gets its name, and is only ever replaced whole, by rename.
        let map = unsafe { Mmap::map(file) }?;
        let length = usize::try_from(length).ok().filter(|&length| length <= map.len());
        Ok(Self { length: length.ok_or(io::ErrorKind::UnexpectedEof)?, map })
    }
}

impl Deref for Mapped {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.map[..self.length]
    }
}
