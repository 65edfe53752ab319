//! Merges all threads' records into time order, holding only the frames that overlap the present.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use clscope_format::record::Tag;
use clscope_format::wire::Decoder;

use super::{Frame, Trace};
use crate::clock::HostClock;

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
    clock: HostClock,
}

impl Cursor {
    /// One thread's frames are numbered in order, so its records stay in order on a tie.
    fn key(&self) -> (u64, usize) {
        (self.ns, self.frame)
    }
}

pub enum Next<'a> {
    /// The caller must read the record's body, or else call [`Merge::abandon_frame`].
    Record(&'a mut Cursor),
    /// This frame has no more records.
    FrameEnd { frame: usize, intact: bool },
}

pub struct Merge<'a> {
    trace: &'a Trace,
    unopened: usize,
    current: Option<Cursor>,
    /// `current` goes on until its key reaches this.
    limit: (u64, usize),
    parked: Vec<Option<Cursor>>,
    vacant: Vec<usize>,
    /// Keys, and places in `parked`.
    order: BinaryHeap<Reverse<((u64, usize), usize)>>,
    pub faults: Vec<String>,
}

impl<'a> Merge<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let (parked, vacant, order, faults) = Default::default();
        Self { trace, unopened: 0, current: None, limit: (0, 0), parked, vacant, order, faults }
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
                return self.current.as_mut().map(Next::Record);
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
        if let Some(cursor) = self.current.take() {
            self.park(cursor);
        }
        while self.unopened_key() < self.parked_key() {
            let frame = self.unopened;
            self.unopened += 1;
            match self.open(frame) {
                Some(cursor) => self.park(cursor),
                None => return Some(Next::FrameEnd { frame, intact: false }),
            }
        }
        let Reverse((_, place)) = self.order.pop()?;
        self.vacant.push(place);
        self.limit = self.unopened_key().min(self.parked_key());
        self.current = self.parked[place].take();
        self.current.as_mut().map(Next::Record)
    }

    fn unopened_key(&self) -> (u64, usize) {
        self.trace.frames.get(self.unopened).map_or((u64::MAX, 0), |frame| (frame.start_ns, self.unopened))
    }

    fn parked_key(&self) -> (u64, usize) {
        self.order.peek().map_or((u64::MAX, 0), |Reverse((key, _))| *key)
    }

    fn park(&mut self, cursor: Cursor) {
        let place = self.vacant.pop().unwrap_or_else(|| {
            self.parked.push(None);
            self.parked.len() - 1
        });
        self.order.push(Reverse((cursor.key(), place)));
        self.parked[place] = Some(cursor);
    }

    fn open(&mut self, index: usize) -> Option<Cursor> {
        let frame = &self.trace.frames[index];
        let log = &self.trace.logs[frame.log];
        let records = frame.read(log).inspect_err(|error| self.fault(frame, error.to_string())).ok()?;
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
