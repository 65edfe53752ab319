//! A frame that is being read: by its rows where it has them, and record by record elsewhere.

use clscope_format::arguments::Arguments;
use clscope_format::record::Tag;
use clscope_format::wire::{Decoder, Malformed};

use super::routines::{Routines, Row};
use crate::clock::HostClock;
use crate::threads::Pooled;

pub struct Cursor {
    /// Indexes [`Trace::frames`](super::Trace::frames).
    pub frame: usize,
    /// The next record's tag, or `None` if a row comes next.
    pub tag: Option<Tag>,
    /// When the next record was written, or the next row begins.
    pub ns: u64,
    /// Stands at the next record's body. While rows are being read it lags behind.
    pub decoder: Decoder,
    pub routines: Pooled<Routines>,
    /// The first row that has been neither read nor passed.
    pub row: usize,
    /// No record of this frame has been handed out before.
    pub is_first: bool,
    clock: HostClock,
}

impl Cursor {
    /// A cursor before the frame's first record.
    pub fn new(frame: usize, decoder: Decoder, routines: Pooled<Routines>, clock: HostClock) -> Self {
        Self { frame, tag: Some(Tag::Succeed), ns: 0, decoder, routines, row: 0, is_first: true, clock }
    }

    /// The order of records. One thread's frames are numbered in order, so its records stay in order on a tie.
    pub fn key(&self) -> (u64, usize) {
        (self.ns, self.frame)
    }

    /// Moves to the next record or row. Returns whether there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool, Malformed> {
        while let Some(row) = self.routines.rows.get(self.row) {
            let is_reached =
                self.tag.is_none() || self.routines.remaining[self.row] as usize == self.decoder.remaining();
            match (row, row.start_ns()) {
                _ if !is_reached => break,
                (_, Some(ns)) => {
                    (self.tag, self.ns) = (None, ns);
                    return Ok(true);
                }
                (&Row::End(bookmark), _) if self.tag.is_none() => {
                    self.decoder.go_to(&self.routines.bookmarks[bookmark as usize]);
                    self.row += 1;
                    break;
                }
                _ => self.row += 1,
            }
        }
        if self.decoder.remaining() == 0 {
            return Ok(false);
        }
        self.begin_record().map(|_| true)
    }

    #[inline(always)]
    fn begin_record(&mut self) -> Result<Tag, Malformed> {
        let (tag, ticks) = self.decoder.begin()?;
        (self.tag, self.ns) = (Some(tag), self.clock.ns(ticks));
        Ok(tag)
    }

    /// Moves to the first record of the row that comes next, for a call that another thread's records interrupt.
    pub fn unfold(&mut self, scratch: &mut Arguments) -> Result<Tag, Malformed> {
        while self.decoder.remaining() > self.routines.remaining[self.row] as usize {
            self.decoder.skip_record(scratch)?;
        }
        self.row += 1;
        self.begin_record()
    }
}
