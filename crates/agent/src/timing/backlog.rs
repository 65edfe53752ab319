//! The events that the agent holds for one queue, until their times are in the log.
//!
//! No lock is held while the driver is asked, and no harvest waits for another. Instead two threads may both read an
//! event, and it is let go only by the last [`Reader`] to leave.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;

use clscope_format::api::Object;

use super::Probe;
use crate::driver::{Live, Retained};
use crate::process::lock;
use crate::thread::Thread;

// With a deque's spare room, a pending command costs at most twice this.
const _: () = assert!(size_of::<Option<Retained>>() <= 16);

#[derive(Default)]
pub struct Backlog {
    /// The events, in the order of their enqueues. Each is `None` once its times are in the log.
    held: VecDeque<Option<Retained>>,
    /// How many events have left the front, so that a position stays valid while the lock is let go.
    base: usize,
    holes: usize,
    /// The number of [`Reader`]s. While there are any, no event is let go and no entry moves.
    readers: usize,
    /// The events whose times have been read, held until the last reader leaves.
    finished: Vec<Retained>,
    pub probe: Probe,
    /// Whether commands may finish in another order than they are held in.
    pub unordered: bool,
    /// Commands held since the sweeper last looked.
    pub recent: usize,
    /// Commands held since the last harvest.
    pub unharvested: usize,
    /// The position after the newest command that did not come between bursts.
    pub burst_end: usize,
    pub last_thread: usize,
    pub listed: bool,
}

impl Backlog {
    #[inline]
    pub fn push(&mut self, event: Retained) {
        self.held.push_back(Some(event));
        self.recent += 1;
        self.unharvested += 1;
    }

    /// The positions of the held events. A position never falls, and the next command gets the end of this range.
    #[inline]
    pub fn positions(&self) -> Range<usize> {
        self.base..self.base + self.held.len()
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn is_being_read(&self) -> bool {
        self.readers > 0
    }

    pub fn holds(&self, event: u64) -> bool {
        self.held.iter().rev().flatten().chain(&self.finished).any(|held| held.live().handle() == event)
    }

    pub fn shrink(&mut self) {
        self.held.shrink_to(1024);
        self.finished.shrink_to(1024);
    }

    fn finish(&mut self, position: usize) {
        let Some(held) = position.checked_sub(self.base).and_then(|index| self.held.get_mut(index)?.take()) else {
            return;
        };
        self.finished.push(held);
        self.holes += 1;
        while self.held.pop_front_if(|held| held.is_none()).is_some() {
            self.base += 1;
            self.holes -= 1;
        }
    }

    /// Removes the entries of finished commands, which gather behind a command that is stuck on an out-of-order queue.
    fn close_holes(&mut self) {
        if self.holes > self.held.len() / 4 {
            self.held.retain(Option::is_some);
            self.base += std::mem::take(&mut self.holes);
        }
    }
}

/// Keeps every event of a backlog alive, until it leaves.
pub struct Reader {
    backlog: &'static Mutex<Backlog>,
    pub positions: Range<usize>,
    pub probe: Probe,
    pub unordered: bool,
}

impl Reader {
    /// A reader of the backlog, or `None` if there is nothing to read.
    #[inline]
    pub fn of(shared: &'static Mutex<Backlog>) -> Option<Self> {
        let mut backlog = Some(lock(shared)).filter(|backlog| !backlog.is_empty())?;
        backlog.readers += 1;
        backlog.unharvested = 0;
        Some(Self {
            backlog: shared,
            positions: backlog.positions(),
            probe: backlog.probe,
            unordered: backlog.unordered,
        })
    }

    /// Fills `batch` with the next events that are still held, with their positions. Returns how many there are.
    #[inline]
    pub fn take<'a>(
        &'a self,
        positions: impl Iterator<Item = usize>,
        batch: &mut [Option<(usize, Live<'a>)>],
    ) -> usize {
        let backlog = lock(self.backlog);
        let held = positions.filter_map(|position| {
            let event = backlog.held.get(position.checked_sub(backlog.base)?)?.as_ref()?.live();
            // SAFETY: no event is let go while there is a reader.
            Some((position, unsafe { Live::new(event.driver(), Object::Event, event.handle()) }))
        });
        batch.iter_mut().zip(held).map(|(slot, entry)| *slot = Some(entry)).count()
    }

    pub fn get(&self, position: usize) -> Option<Live<'_>> {
        let mut batch = [None];
        self.take(position..position + 1, &mut batch);
        batch[0].map(|(_, event)| event)
    }

    /// Marks the events at these positions as having their times in the log.
    #[inline]
    pub fn finish(&self, positions: impl Iterator<Item = usize>) {
        let mut backlog = lock(self.backlog);
        positions.for_each(|position| backlog.finish(position));
    }

    #[inline]
    pub fn leave(self, thread: &Thread) {
        let mut backlog = lock(self.backlog);
        backlog.readers -= 1;
        if backlog.readers == 0 {
            thread.owed.add(backlog.finished.drain(..));
            backlog.close_holes();
        }
    }
}
