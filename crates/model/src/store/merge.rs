//! Merges all threads' records into time order, holding only the frames that overlap the present.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::mpsc;
use std::thread::Scope;
use std::{io, iter};

use clscope_format::record::Tag;
use clscope_format::wire::Decoder;

use super::{Frame, Trace};
use crate::clock::HostClock;

const FRAMES_READ_AHEAD: usize = 32;

/// A frame that is being read. Its next record's tag and time have been decoded.
pub struct Cursor {
    /// Indexes [`Trace::frames`].
    pub frame: usize,
    pub tag: Tag,
    pub ns: u64,
    /// Stands at the record's body.
    pub decoder: Decoder,
    /// No record of this frame has been handed out before.
    pub is_first: bool,
    pub clock: HostClock,
}

impl Cursor {
    /// The order of records. One thread's frames are numbered in order, so its records stay in order on a tie.
    fn key(&self) -> (u64, usize) {
        (self.ns, self.frame)
    }
}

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
    /// The caller must read the record's body, or else call [`Merge::abandon_frame`]. It may read on in the frame, up to
    /// the time that is given.
    Record(&'a mut Cursor, u64),
    /// This frame has no more records.
    FrameEnd { frame: usize, intact: bool },
}

pub struct Merge<'a> {
    trace: &'a Trace,
    /// The records of each frame from `unopened` on.
    contents: Box<dyn Iterator<Item = io::Result<Vec<u8>>> + 'a>,
    unopened: usize,
    current: Option<Box<Cursor>>,
    /// `current` goes on until its key reaches this.
    limit: (u64, usize),
    parked: BinaryHeap<Parked>,
    pub faults: Vec<String>,
}

impl<'a> Merge<'a> {
    /// A long trace's frames are read and checked ahead, by a thread that ends when the merge is dropped.
    pub fn new<'scope>(trace: &'a Trace, scope: &'scope Scope<'scope, '_>) -> Self
    where
        'a: 'scope,
    {
        let mut reads = trace.frames.iter().map(|frame| frame.read(&trace.logs[frame.log]));
        let contents: Box<dyn Iterator<Item = _>> = if trace.frames.len() > FRAMES_READ_AHEAD {
            // In groups, since waking a thread for each frame would take as long as reading it.
            let (sender, groups) = mpsc::sync_channel(1);
            let next_group = move || {
                Some(Vec::from_iter(reads.by_ref().take(FRAMES_READ_AHEAD / 4))).filter(|group| !group.is_empty())
            };
            scope.spawn(move || iter::from_fn(next_group).try_for_each(|group| sender.send(group).map_err(drop)));
            Box::new(groups.into_iter().flatten())
        } else {
            Box::new(reads)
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
            if cursor.decoder.remaining() == 0 {
                return self.current.take().map(|cursor| Next::FrameEnd { frame: cursor.frame, intact: true });
            }
            let Ok((tag, ticks)) = cursor.decoder.begin() else { return self.abandon_frame() };
            (cursor.tag, cursor.ns, cursor.is_first) = (tag, cursor.clock.ns(ticks), false);
            if cursor.key() < self.limit {
                return self.current.as_deref_mut().map(|cursor| Next::Record(cursor, self.limit.0));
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
                self.parked.push(Parked(cursor.key(), Box::new(cursor)));
            }
            self.current = Some(self.parked.pop()?.1);
        }
        self.limit = self.unopened_key().min(self.parked_key());
        self.current.as_deref_mut().map(|cursor| Next::Record(cursor, self.limit.0))
    }

    fn unopened_key(&self) -> (u64, usize) {
        self.trace.frames.get(self.unopened).map_or((u64::MAX, 0), |frame| (frame.start_ns, self.unopened))
    }

    fn parked_key(&self) -> (u64, usize) {
        self.parked.peek().map_or((u64::MAX, 0), |earliest| earliest.0)
    }

    fn open(&mut self, index: usize) -> Option<Cursor> {
        let frame = &self.trace.frames[index];
        let log = &self.trace.logs[frame.log];
        let records = self.contents.next()?.inspect_err(|error| self.fault(frame, error.to_string())).ok()?;
        let mut decoder = Decoder::new(records, frame.header.start_ticks);
        let Ok((tag, ticks)) = decoder.begin() else {
            if !frame.is_cut() {
                self.fault(frame, format!("{} bytes of records make no sense", frame.header.length));
            }
            return None;
        };
        let clock = self.trace.launchers[log.launcher].clock;
        Some(Cursor { frame: index, tag, ns: clock.ns(ticks), decoder, is_first: true, clock })
    }

    fn fault(&mut self, frame: &Frame, fault: String) {
        self.faults.push(format!("{}: {fault}", frame.file_name(&self.trace.logs[frame.log])));
    }
}
