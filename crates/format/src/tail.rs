//! A process's tail file: its status, then a chunk for each thread's unfinished frame.
//!
//! The agent writes it through a shared mapping, so it outlives any death of the process.

use std::io::{self, Read, Seek, SeekFrom};
use std::mem::offset_of;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use crate::frame::{HEADER_SIZE, Header};
use crate::layout::SHARDS;
use crate::record::{MetadataRecord, Topic};
use crate::wire::{Encoder, History};

pub const STATUS_SIZE: usize = 4096;
/// A multiple of every system's page size and mapping granularity.
pub const CHUNK_SIZE: usize = 128 << 10;
/// The streams of the frames that [`Tail::read`] makes of a process's status.
const STOP_STREAM: u32 = u32::MAX;
const INTERRUPTION_STREAM: u32 = u32::MAX - 1;
const REASON_SIZE: usize = 256;

/// Where the chunk numbered `index` lies. The status has the first chunk's place.
pub fn chunk_offset(index: usize) -> u64 {
    (index as u64 + 1) * CHUNK_SIZE as u64
}

#[repr(C)]
pub struct Status {
    committed: AtomicU64,
    /// Calls made after the recording stopped.
    pub lost_calls: AtomicU64,
    /// When the recording stopped, or 0.
    pub stop_ticks: AtomicU64,
    /// The `errno` that stopped it, or 0 for a bug.
    pub stop_error: AtomicU32,
    pub stop_reason: [AtomicU8; REASON_SIZE],
    /// [`Status::committed`] for each shard but the first. Format 1 has one shard, and zeros here.
    committed_in_later_shards: [AtomicU64; SHARDS - 1],
    /// How often a passing shortage cost the log some records, and when and with which `errno` it last did.
    pub interruptions: AtomicU64,
    pub interruption_ticks: AtomicU64,
    pub interruption_error: AtomicU64,
}

impl Status {
    /// Bytes of a shard that hold whole frames. Anything later is a write that was cut short.
    pub fn committed(&self, shard: usize) -> &AtomicU64 {
        shard.checked_sub(1).map_or(&self.committed, |later| &self.committed_in_later_shards[later])
    }
}

const _: () = assert!(offset_of!(Status, stop_reason) == 28 && size_of::<Status>() <= STATUS_SIZE);

/// What a tail file adds to its log.
#[derive(Debug, Default)]
pub struct Tail {
    /// [`Status::committed`] for each shard.
    pub committed: [u64; SHARDS],
    /// The unfinished frames. One may also be in the log, if the process died just after copying it there.
    pub frames: Vec<(Header, Vec<u8>)>,
}

impl Tail {
    /// Reads a tail file. That is safe while the process still writes: the status is read last, so a chunk that was
    /// reused while it was being read is already within `committed`, and the log's copy is the one to use.
    pub fn read(file: &mut (impl Read + Seek)) -> io::Result<Self> {
        let size = file.seek(SeekFrom::End(0))?;
        let mut frames = Vec::new();
        for offset in (0..).map(chunk_offset).take_while(|offset| offset + HEADER_SIZE as u64 <= size) {
            let Some(header) = Header::parse_open(&read_at(file, offset)?) else { continue };
            let mut records = Vec::new();
            let length = (header.length as usize).min(CHUNK_SIZE - HEADER_SIZE);
            if file.take(length as u64).read_to_end(&mut records)? > 0 {
                frames.push((header, records));
            }
        }

        let status: [u8; size_of::<Status>()] = read_at(file, 0)?;
        let word = |offset: usize| u64::from_le_bytes(status.as_chunks().0[offset / 8]);
        let stop_ticks = word(offset_of!(Status, stop_ticks));
        if stop_ticks != 0 {
            let reason = &status[offset_of!(Status, stop_reason)..][..REASON_SIZE];
            frames.push(status_frame(
                STOP_STREAM,
                stop_ticks,
                MetadataRecord {
                    topic: Topic::Stopped,
                    subject: word(offset_of!(Status, lost_calls)),
                    key: u64::from(word(offset_of!(Status, stop_error)) as u32),
                    value: reason.split(|&byte| byte == 0).next().unwrap_or_default(),
                },
            ));
        }
        if let times @ 1.. = word(offset_of!(Status, interruptions)) {
            let error = word(offset_of!(Status, interruption_error));
            let words = io::Error::from_raw_os_error(error as i32).to_string();
            let record =
                MetadataRecord { topic: Topic::Interrupted, subject: times, key: error, value: words.as_bytes() };
            frames.push(status_frame(INTERRUPTION_STREAM, word(offset_of!(Status, interruption_ticks)), record));
        }
        let committed = std::array::from_fn(|shard| match shard {
            0 => word(offset_of!(Status, committed)),
            _ => word(offset_of!(Status, committed_in_later_shards) + 8 * (shard - 1)),
        });
        Ok(Self { committed, frames })
    }
}

fn read_at<const N: usize>(file: &mut (impl Read + Seek), offset: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn status_frame(stream: u32, ticks: u64, record: MetadataRecord<'_>) -> (Header, Vec<u8>) {
    let (mut records, mut history) = (vec![0; 2 * REASON_SIZE], History::starting_at(ticks));
    let mut encoder = Encoder::new(&mut records, &mut history);
    encoder.metadata(ticks, record);
    let length = encoder.finish().unwrap_or(0);
    records.truncate(length);
    (Header { length: length as u32, stream, start_ticks: ticks, ..Header::default() }, records)
}
