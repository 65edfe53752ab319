//! One thread's end of the log. The ordinary path is a few stores into a mapped chunk.

use std::io;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering::*};

use clscope_format::frame::{HEADER_SIZE, Header, LENGTH_OFFSET};
use clscope_format::tail::CHUNK_SIZE;
use clscope_format::wire::{Encoder, History};

use super::Log;
use crate::os;

const CHUNK_ROOM: usize = CHUNK_SIZE - HEADER_SIZE;
/// The size limit of a record, since readers hold a frame in memory. No driver accepts a program anywhere near this
/// large.
const MAX_RECORD: usize = 1 << 31;

pub struct Writer {
    /// The frame being written: in the chunk, or in `oversized`.
    frame: NonNull<u8>,
    used: usize,
    /// Bytes for records in `frame`. Zero before the first record, and after a failure.
    room: usize,
    history: History,
    header: Option<Header>,
    chunk: Option<NonNull<u8>>,
    /// The thread's shard of the log. It is given with the first full frame, so that threads which record little add no
    /// file.
    shard: Option<usize>,
    /// Holds one record that no chunk could, such as a large program's source.
    oversized: Vec<u32>,
    /// What its frames give as their thread, if not the one that writes them.
    thread: Option<u64>,
}

impl Writer {
    pub const fn new() -> Self {
        Self {
            frame: NonNull::dangling(),
            used: 0,
            room: 0,
            history: History::starting_at(0),
            header: None,
            chunk: None,
            shard: None,
            oversized: Vec::new(),
            thread: None,
        }
    }

    /// A writer whose stream is no thread's own.
    pub fn named(thread: u64) -> Self {
        Self { thread: Some(thread), ..Self::new() }
    }

    #[inline(always)]
    pub fn write(&mut self, log: &Log, mut encode: impl FnMut(&mut Encoder<'_>)) -> bool {
        loop {
            // SAFETY: the frame has a header and `room` bytes after it, which only this thread
            // writes. With no frame, the slice is empty.
            let free = unsafe {
                let start = self.frame.as_ptr().wrapping_add(HEADER_SIZE + self.used);
                std::slice::from_raw_parts_mut(start, self.room - self.used)
            };
            // An encoding that does not fit spoils the history, but so does starting a new frame.
            let ticks = self.history.ticks;
            let mut encoder = Encoder::new(free, &mut self.history);
            encode(&mut encoder);
            match encoder.finish() {
                Ok(length) => {
                    self.used += length;
                    self.publish();
                    return self.room <= CHUNK_ROOM || self.next_frame(log, self.history.ticks, 0);
                }
                Err(needed) if self.next_frame(log, ticks, needed) => {}
                Err(_) => return false,
            }
        }
    }

    /// Makes the records written so far part of the trace, whatever happens to the process next.
    #[inline(always)]
    fn publish(&self) {
        // SAFETY: there is a frame, and its header is aligned.
        unsafe { AtomicU32::from_ptr(self.frame.as_ptr().add(LENGTH_OFFSET).cast()) }.store(self.used as u32, Release);
    }

    /// Moves the frame to the log, and opens one with at least `needed` bytes of room.
    #[cold]
    #[inline(never)]
    fn next_frame(&mut self, log: &Log, ticks: u64, needed: usize) -> bool {
        let opened = (!log.is_stopped()).then(|| {
            os::unnoticed(|| {
                if self.used > 0 {
                    self.shard.get_or_insert_with(|| log.next_shard());
                }
                self.flush(log).and_then(|()| self.open(log, ticks, needed))
            })
        });
        match opened {
            Some(Ok(())) => return true,
            Some(Err(error)) if error.raw_os_error().is_some() && os::is_passing(&error) => {
                log.interrupt(&error);
                // The next record tries again. Passing over a frame's number tells readers where the gap is.
                self.header.iter_mut().for_each(|header| header.sequence += 1);
                (self.used, self.room) = (0, 0);
                return false;
            }
            Some(Err(error)) => log.stop(&error),
            None => {}
        }
        // The chunk keeps what it has, for the launcher to bring in.
        *self = Self::new();
        false
    }

    fn flush(&mut self, log: &Log) -> io::Result<()> {
        let Some(header) = self.header.as_mut().filter(|_| self.used > 0) else { return Ok(()) };
        // SAFETY: `used` bytes were written there.
        let records = unsafe { std::slice::from_raw_parts(self.frame.as_ptr().add(HEADER_SIZE), self.used) };
        log.append(self.shard.unwrap_or(0), *header, records)?;
        header.sequence += 1;
        self.used = 0;
        self.publish();
        Ok(())
    }

    fn open(&mut self, log: &Log, ticks: u64, needed: usize) -> io::Result<()> {
        self.oversized = Vec::new();
        (self.frame, self.room) = if needed <= CHUNK_ROOM {
            let chunk = self.chunk.map_or_else(|| log.take_chunk(), Ok)?;
            (*self.chunk.insert(chunk), CHUNK_ROOM)
        } else if needed < MAX_RECORD {
            let words = (HEADER_SIZE + needed).div_ceil(4);
            self.oversized.try_reserve_exact(words)?;
            self.oversized.resize(words, 0);
            (NonNull::from(&mut self.oversized[..]).cast(), needed)
        } else {
            return Err(io::Error::other("a call's arguments come to more than 2 GiB"));
        };

        let sync = log.clock.sync_point();
        let header = self.header.get_or_insert_with(|| Header {
            stream: log.streams.fetch_add(1, Relaxed),
            thread: self.thread.unwrap_or_else(os::thread_id),
            ..Header::default()
        });
        header.start_ticks = if ticks == 0 { sync.ticks } else { ticks };
        header.sync = sync;
        self.history = History::starting_at(header.start_ticks);
        // SAFETY: the frame begins with room for a header.
        unsafe { self.frame.cast::<[u8; HEADER_SIZE]>().write(header.to_bytes()) };
        Ok(())
    }

    /// Flushes, and leaves the chunk for another thread.
    pub fn retire(&mut self, log: &Log) {
        if !log.is_stopped() {
            match self.flush(log) {
                Ok(()) => self.chunk.into_iter().for_each(|chunk| log.give_back(chunk)),
                // The chunk keeps what it has, for the launcher to bring in.
                Err(error) if os::is_passing(&error) => {}
                Err(error) => log.stop(&error),
            }
        }
        *self = Self::new();
    }
}
