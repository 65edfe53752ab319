//! Finds the frames of one process, in its log's shards and in its tail.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use clscope_format::frame::{self, HEADER_SIZE, Header};
use clscope_format::layout::{self, SHARDS};
use clscope_format::tail::Tail;
use rustc_hash::FxHashSet;

use super::{is_being_written, open_plain, read_whole};
use crate::manifest::Manifest;

pub struct Log {
    pub launcher: usize,
    pub path: PathBuf,
    /// The process is still running.
    pub live: bool,
}

pub struct Frame {
    pub log: usize,
    pub header: Header,
    pub start_ns: u64,
    place: Place,
}

enum Place {
    /// The checksum of one that is cut short is of no use.
    Stored {
        shard: u8,
        offset: u64,
        is_cut: bool,
    },
    Tail(Vec<u8>),
}

impl Log {
    pub fn new(launcher: usize, path: PathBuf) -> Self {
        Self { launcher, path, live: false }
    }

    pub fn name(&self) -> String {
        name_of(&self.path)
    }

    /// Adds this log's frames to `frames`, and returns its faults. If the log `is_tended`, a launcher or its keeper
    /// is yet to bring in the tails that lie outside the trace.
    pub fn index(&mut self, log: usize, manifest: &Manifest, is_tended: bool, frames: &mut Vec<Frame>) -> Vec<String> {
        let (mut faults, sizes) = (Vec::new(), &manifest.logs);
        // The mirror is read before the tail and the log, to which its frames move.
        let scratch = manifest.scratch.as_ref().filter(|_| !sizes.contains_key(&self.name()));
        let mirror = scratch.and_then(|_| read_whole(&self.path.with_extension(layout::MIRROR_EXTENSION)).ok());
        let tail_path = self.path.with_extension(layout::TAIL_EXTENSION);
        self.live = is_being_written(&tail_path);
        // The tail comes first: whatever leaves it meanwhile is then found in the log.
        let tail = match open_plain(&tail_path).and_then(|mut file| Tail::read(&mut file)) {
            Ok(tail) => Some(tail),
            Err(error) => {
                faults.extend(
                    (!is_missing(&error)).then(|| format!("{}: its tail cannot be read: {error}", self.name())),
                );
                None
            }
        };

        if let Some(scratch) = scratch.filter(|_| tail.is_none()) {
            self.live = is_tended;
            let lost = if mirror.is_some() { "calls of the last second or so" } else { "last calls" };
            let fault = format!("{}: its threads' {lost} may be missing; they were kept in {scratch}", self.name());
            faults.extend((!is_tended).then_some(fault));
        }

        let mut seen = FxHashSet::default();
        let mut add = |header: Header, place| {
            if seen.insert((header.stream, header.sequence)) {
                frames.push(Frame { log, header, start_ns: 0, place });
            }
        };
        for shard in 0..SHARDS {
            let path = layout::shard_file(&self.path, shard);
            let (name, mut own_faults) = (name_of(&path), Vec::new());
            // Once the launcher has measured the log, it has brought the tail in.
            let size = sizes.get(&name).copied().or(tail.as_ref().map(|tail| tail.committed[shard]));
            let mut add = |header, offset, is_cut| add(header, Place::Stored { shard: shard as u8, offset, is_cut });
            match scan(&path, size, &mut add, &mut own_faults) {
                // Either it was never used, or the manifest's list shows its loss.
                Err(error) if is_missing(&error) && (size.unwrap_or(0) == 0 || sizes.contains_key(&name)) => {}
                Err(error) => own_faults.push(error.to_string()),
                Ok(()) => {}
            }
            faults.extend(own_faults.into_iter().map(|fault| format!("{name}: {fault}")));
        }
        for (header, records) in tail.map_or_else(|| mirrored(&mirror.unwrap_or_default()), |tail| tail.frames) {
            add(Header { length: records.len() as u32, ..header }, Place::Tail(records));
        }
        faults
    }
}

/// The frames of a mirror, up to any that is damaged.
fn mirrored(mut rest: &[u8]) -> Vec<(Header, Vec<u8>)> {
    let next = || {
        let (header, after) = rest.split_first_chunk()?;
        let header = Header::parse_finalized(header)?;
        let (records, after) = after.split_at_checked(header.length as usize)?;
        rest = after;
        (frame::checksum(records) == header.checksum).then(|| (header, records.to_vec()))
    };
    std::iter::from_fn(next).collect()
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_missing(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

/// `add` is given each frame's header, the offset of its records, and whether they are cut short.
fn scan(
    path: &Path,
    expected_size: Option<u64>,
    add: &mut impl FnMut(Header, u64, bool),
    faults: &mut Vec<String>,
) -> io::Result<()> {
    let mut file = open_plain(path)?;
    let actual_size = file.metadata()?.len();
    let is_short = expected_size.is_some_and(|expected| actual_size < expected);
    if let Some(expected) = expected_size.filter(|_| is_short) {
        faults.push(format!("the last {} of its {expected} bytes are missing", expected - actual_size));
    }
    let size = expected_size.map_or(actual_size, |expected| expected.min(actual_size));

    let mut offset = 0;
    while offset < size {
        let Some((found, header)) = next_header(&mut file, offset, size)? else {
            let explained = is_short && size - offset < HEADER_SIZE as u64;
            faults.extend((!explained).then(|| format!("bytes {offset} to {size} are not readable")));
            break;
        };
        faults.extend((found > offset).then(|| format!("bytes {offset} to {found} are not readable")));
        let start = found + HEADER_SIZE as u64;
        offset = start + u64::from(header.length);
        if offset <= size {
            add(header, start, false);
        } else {
            faults.extend((!is_short).then(|| format!("it ends {} bytes early", offset - size)));
            add(Header { length: (size - start) as u32, ..header }, start, true);
        }
    }
    Ok(())
}

/// The first intact header at or after `offset`.
fn next_header(file: &mut File, mut offset: u64, size: u64) -> io::Result<Option<(u64, Header)>> {
    let mut block = Vec::new();
    // Doubling keeps the search linear, whether the damage is one byte or a gigabyte.
    let mut wanted = HEADER_SIZE as u64;
    while size - offset >= HEADER_SIZE as u64 {
        block.resize(wanted.min(size - offset) as usize, 0);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut block)?;
        let mut candidates = (offset..).zip(block.array_windows());
        if let Some(found) = candidates.find_map(|(at, bytes)| Some((at, Header::parse_finalized(bytes)?))) {
            return Ok(Some(found));
        }
        offset += (block.len() - HEADER_SIZE + 1) as u64;
        wanted = (wanted * 2).min(1 << 20);
    }
    Ok(None)
}

impl Frame {
    pub fn in_memory(log: usize, header: Header, start_ns: u64, records: Vec<u8>) -> Self {
        Self { log, header: Header { length: records.len() as u32, ..header }, start_ns, place: Place::Tail(records) }
    }

    /// Whether the records are known to stop short, which has been reported already.
    pub fn is_cut(&self) -> bool {
        matches!(self.place, Place::Stored { is_cut: true, .. })
    }

    fn path(&self, log: &Log) -> PathBuf {
        layout::shard_file(&log.path, if let Place::Stored { shard, .. } = self.place { shard.into() } else { 0 })
    }

    pub fn file_name(&self, log: &Log) -> String {
        name_of(&self.path(log))
    }

    pub fn read(&self, log: &Log) -> io::Result<Vec<u8>> {
        let offset = match &self.place {
            Place::Tail(records) => return Ok(records.clone()),
            Place::Stored { offset, .. } => *offset,
        };
        let mut file = open_plain(&self.path(log))?;
        file.seek(SeekFrom::Start(offset))?;
        let mut records = Vec::with_capacity(self.header.length as usize);
        file.take(self.header.length.into()).read_to_end(&mut records)?;
        if !self.is_cut() && frame::checksum(&records) != self.header.checksum {
            return Err(io::Error::other(format!("the {} bytes at {offset} fail their checksum", self.header.length)));
        }
        Ok(records)
    }
}
