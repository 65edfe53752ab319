//! Merges all threads' records into time order, holding only the frames that overlap the present.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::io;
use std::ops::Range;
use std::thread::Scope;

use clscope_format::wire::Decoder;

use super::{Cursor, Frame, Routines, Trace};
use crate::threads::{Pool, Pooled, map_ahead};

/// Frames are read ahead in groups of at least this many bytes, since waking a thread for each small one would take
/// longer than reading it.
const GROUP_BYTES: usize = 96 << 10;
/// Rows take several times the room of their records. While more frames than this are open, the next goes without.
const MAX_OPEN_WITH_ROWS: usize = 32;

/// A frame that waits its turn, with its key. The earliest is the greatest.
struct Parked((u64, usize), Box<Cursor>);

impl Ord for Parked {
    fn cmp(&self, other: &Self) -> Ordering {
        // As one number, which takes no branch: busy threads take turns at random.
        let joined = |&Self((ns, frame), _): &Self| u128::from(ns) << 64 | frame as u128;
        joined(other).cmp(&joined(self))
    }
}

impl PartialOrd for Parked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Parked {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Parked {}

pub enum Next<'a> {
    /// The caller must read the record's body or the row, or else call [`Merge::abandon_frame`]. It may read more rows,
    /// up to the time that is given.
    Record(&'a mut Cursor, u64),
    /// This frame has no more records.
    FrameEnd { frame: usize, intact: bool },
}

pub struct Merge<'a> {
    trace: &'a Trace,
    /// The contents of each frame from `unopened` on.
    contents: Box<dyn Iterator<Item = io::Result<Box<Cursor>>> + 'a>,
    unopened: usize,
    current: Option<Box<Cursor>>,
    /// `current` goes on until its key reaches this.
    limit: (u64, usize),
    parked: BinaryHeap<Parked>,
    pub faults: Vec<String>,
}

impl<'a> Merge<'a> {
    /// A long trace's frames are read ahead, by threads that end when the merge is dropped. Only if `has_rows` are their
    /// routine records decoded to rows.
    pub fn new(trace: &'a Trace, has_rows: bool, scope: &'a Scope<'a, '_>) -> Self {
        let pool = has_rows.then(Pool::default);
        let read_one = move |frame| read(trace, frame, pool.as_ref());
        let contents: Box<dyn Iterator<Item = _>> = if trace.is_long() {
            let read_group = move |group: &Range<usize>| Vec::from_iter(group.clone().map(&read_one));
            Box::new(map_ahead(scope, groups(&trace.frames), read_group).flatten())
        } else {
            Box::new((0..trace.frames.len()).map(read_one))
        };
        Self {
            trace,
            contents,
            unopened: 0,
            current: None,
            limit: (0, 0),
            parked: BinaryHeap::new(),
            faults: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<Next<'_>> {
        if let Some(cursor) = &mut self.current {
            match cursor.advance() {
                Ok(true) => cursor.is_first = false,
                Ok(false) => {
                    return self.current.take().map(|cursor| Next::FrameEnd { frame: cursor.frame, intact: true });
                }
                Err(_) => return self.abandon_frame(),
            }
            if cursor.key() < self.limit {
                return self.current.as_deref_mut().map(|cursor| {
                    let until_ns = until_ns(cursor.frame, self.limit);
                    Next::Record(cursor, until_ns)
                });
            }
        }
        self.switch()
    }

    /// Gives up on the rest of the current frame.
    #[cold]
    pub fn abandon_frame(&mut self) -> Option<Next<'static>> {
        let cursor = self.current.take()?;
        let frame = &self.trace.frames[cursor.frame];
        if !frame.is_cut() {
            self.fault(frame, format!("{} bytes of records make no sense", cursor.decoder.remaining().max(1)));
        }
        Some(Next::FrameEnd { frame: cursor.frame, intact: false })
    }

    fn switch(&mut self) -> Option<Next<'_>> {
        let unopened = self.unopened_key();
        if let Some(current) = &mut self.current
            && let Some(mut earliest) = self.parked.peek_mut().filter(|earliest| earliest.0 < unopened)
        {
            earliest.0 = current.key();
            std::mem::swap(current, &mut earliest.1);
        } else {
            self.parked.extend(self.current.take().map(|cursor| Parked(cursor.key(), cursor)));
            while self.unopened_key() < self.parked_key() {
                let frame = self.unopened;
                self.unopened += 1;
                let Some(cursor) = self.open(frame) else { return Some(Next::FrameEnd { frame, intact: false }) };
                self.parked.push(Parked(cursor.key(), cursor));
            }
            self.current = Some(self.parked.pop()?.1);
        }
        self.limit = self.unopened_key().min(self.parked_key());
        self.current.as_deref_mut().map(|cursor| {
            let until_ns = until_ns(cursor.frame, self.limit);
            Next::Record(cursor, until_ns)
        })
    }

    fn unopened_key(&self) -> (u64, usize) {
        self.trace.frames.get(self.unopened).map_or((u64::MAX, 0), |frame| (frame.start_ns, self.unopened))
    }

    fn parked_key(&self) -> (u64, usize) {
        self.parked.peek().map_or((u64::MAX, 0), |earliest| earliest.0)
    }

    fn open(&mut self, index: usize) -> Option<Box<Cursor>> {
        let frame = &self.trace.frames[index];
        let mut cursor = self.contents.next()?.inspect_err(|error| self.fault(frame, error.to_string())).ok()?;
        if self.parked.len() >= MAX_OPEN_WITH_ROWS {
            cursor.routines = Pooled::default();
        }
        if cursor.advance() != Ok(true) {
            if !frame.is_cut() {
                self.fault(frame, format!("{} bytes of records make no sense", frame.header.length));
            }
            return None;
        }
        Some(cursor)
    }

    fn fault(&mut self, frame: &Frame, fault: String) {
        self.faults.push(format!("{}: {fault}", frame.file_name(&self.trace.logs[frame.log])));
    }
}

/// A frame's records come before the `limit` while they are earlier than this.
#[inline(always)]
fn until_ns(frame: usize, (ns, other): (u64, usize)) -> u64 {
    ns.saturating_add(u64::from(frame < other))
}

fn groups(frames: &[Frame]) -> Vec<Range<usize>> {
    /// Each frame of a group has storage for rows, however small it is.
    const LEAST_FRAME_BYTES: usize = GROUP_BYTES / 16;
    let (mut groups, mut first, mut bytes) = (Vec::new(), 0, 0);
    for (frame, end) in frames.iter().zip(1..) {
        bytes += LEAST_FRAME_BYTES.max(frame.header.length as usize);
        if bytes >= GROUP_BYTES || end == frames.len() {
            groups.push(first..end);
            (first, bytes) = (end, 0);
        }
    }
    groups
}

fn read(trace: &Trace, index: usize, pool: Option<&Pool<Routines>>) -> io::Result<Box<Cursor>> {
    let (frame, mut routines) = (&trace.frames[index], pool.map(Pool::take).unwrap_or_default());
    let log = &trace.logs[frame.log];
    let (mut decoder, clock) =
        (Decoder::new(frame.read(log)?, frame.header.start_ticks), trace.launchers[log.launcher].clock);
    if pool.is_some() {
        routines.decode(&mut decoder, clock);
    }
    Ok(Box::new(Cursor::new(index, decoder, routines, clock)))
}
