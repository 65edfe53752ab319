//! What the agent knows of each command queue.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::*};
use std::sync::{Mutex, MutexGuard};

use clscope_format::api::cl;

use super::Switch;
use super::backlog::{Backlog, Reader};
use super::probe::{self, Probe};
use crate::driver::{Live, Retained};
use crate::process::{Process, lock};
use crate::repeats;
use crate::thread::Thread;

/// The agent's state for a command queue, one for each queue handle ever seen. It is never freed, because events
/// outlive their queue; when the driver reuses the handle, the new queue takes it over.
#[derive(Default)]
pub struct Queue {
    handle: u64,
    /// Whether profiling is on although the program did not ask for it.
    pub forced: AtomicBool,
    /// Whether the driver would give zeros for times, and no error, were profiling off.
    pub gives_zero_times: AtomicBool,
    /// Whether the driver refused to turn profiling on.
    pub unprofiled: AtomicBool,
    /// The program's properties, if the driver was given others.
    pub original_properties: Mutex<Option<Properties>>,
    pub switch: Switch,
    /// The program's retains that it has yet to release.
    retains: AtomicU32,
    has_dependency: AtomicBool,
    calls_back: AtomicBool,
    called_back: AtomicUsize,
    backlog: Mutex<Backlog>,
}

#[derive(Clone)]
pub enum Properties {
    Flags(u64),
    List(Vec<u8>),
}

#[derive(Default)]
pub struct Queues {
    by_handle: Mutex<BTreeMap<u64, &'static Queue>>,
    /// The queues that may have a backlog, oldest first.
    listed: Mutex<Vec<&'static Queue>>,
    listed_count: AtomicUsize,
    pub any_forced: AtomicBool,
}

impl Queues {
    pub fn listed_count(&self) -> usize {
        self.listed_count.load(SeqCst)
    }

    pub fn any_listed(&self) -> bool {
        self.listed_count() > 0
    }

    pub fn listed(&self) -> Vec<&'static Queue> {
        lock(&self.listed).clone()
    }

    pub fn listed_at(&self, index: usize) -> Option<&'static Queue> {
        lock(&self.listed).get(index).copied()
    }

    /// Drops the queues that have no backlog from the list.
    pub fn prune(&self) {
        let mut listed = lock(&self.listed);
        listed.retain(|queue| {
            let mut backlog = queue.backlog();
            backlog.listed = !backlog.is_empty() || backlog.is_being_read();
            if !backlog.listed {
                backlog.shrink();
            }
            backlog.listed
        });
        self.listed_count.store(listed.len(), SeqCst);
    }
}

impl Queue {
    #[inline(always)]
    pub fn of(thread: &Thread, handle: u64) -> &'static Self {
        let known = thread.last_queues.get().into_iter().flatten().find(|queue| queue.handle == handle);
        known.unwrap_or_else(|| Self::find(thread, handle))
    }

    #[inline(never)]
    fn find(thread: &Thread, handle: u64) -> &'static Self {
        let mut by_handle = lock(&Process::current().queues.by_handle);
        let queue = *by_handle.entry(handle).or_insert_with(|| Box::leak(Box::new(Self { handle, ..Self::default() })));
        thread.last_queues.set([Some(queue), thread.last_queues.get()[0]]);
        queue
    }

    /// The queue of an event's command, or `None` for a user event.
    pub fn of_event(thread: &Thread, event: Live<'_>) -> Option<&'static Self> {
        let handle = event.info::<usize>(cl::EVENT_COMMAND_QUEUE).ok()?;
        (handle != 0).then(|| Self::of(thread, handle as u64))
    }

    pub fn backlog(&self) -> MutexGuard<'_, Backlog> {
        lock(&self.backlog)
    }

    #[inline]
    pub fn reader(&'static self) -> Option<Reader> {
        Reader::of(&self.backlog)
    }

    /// Resets the state, as the handle now means a new queue.
    pub fn renew(&self, out_of_order: bool, probe: Probe) {
        self.retains.store(0, Relaxed);
        let mut backlog = self.backlog();
        backlog.unordered = out_of_order || !backlog.is_empty();
        (backlog.last_thread, backlog.probe) = (0, probe);
        if !self.calls_back.swap(probe == Probe::Callback, Relaxed) {
            self.called_back.store(backlog.positions().end, Relaxed);
        }
    }

    pub fn count_retain(&self) {
        self.retains.fetch_add(1, Relaxed);
    }

    /// Counts a release. Returns whether it only undoes a retain, and so cannot destroy the queue.
    pub fn count_release(&self) -> bool {
        self.retains.fetch_update(Relaxed, Relaxed, |retains| retains.checked_sub(1)).is_ok()
    }

    /// Whether a wait for an event leaves the times to a later wait that has time to spare, or to the sweeper. On NVIDIA's
    /// driver that saves a third of a streak's cost. A burst is read at once, to have the pace of a full recording.
    pub fn is_read_late(&self) -> bool {
        self.switch.may_turn_off() && repeats::is_counting()
    }

    /// With [`Probe::Callback`], the position before which all commands are over.
    pub fn called_back(&self) -> usize {
        self.called_back.load(Acquire)
    }

    /// Adds an event to the backlog. Returns how many have come since the last harvest.
    #[inline(always)]
    pub fn hold(&'static self, thread: &Thread, event: Retained) -> usize {
        if self.calls_back.load(Relaxed) {
            probe::count_when_over(event.live(), &self.called_back);
        }
        let this_thread = std::ptr::from_ref(thread) as usize;
        let mut backlog = self.backlog();
        // Two threads can reach this point in another order than they reached the driver.
        backlog.unordered |= backlog.last_thread != this_thread && backlog.last_thread != 0;
        backlog.last_thread = this_thread;
        backlog.push(event);
        if !repeats::is_counting() {
            backlog.burst_end = backlog.positions().end;
        }
        let unharvested = backlog.unharvested;
        let was_listed = std::mem::replace(&mut backlog.listed, true);
        drop(backlog);
        if !was_listed {
            self.list();
        }
        unharvested
    }

    #[cold]
    fn list(&'static self) {
        let process = Process::current();
        let mut listed = lock(&process.queues.listed);
        listed.push(self);
        process.queues.listed_count.store(listed.len(), SeqCst);
        drop(listed);
        process.sweeper.start();
    }

    #[inline]
    pub fn note_dependency(&self) {
        self.has_dependency.store(true, Relaxed);
    }

    /// Whether any command had a wait list, since the queue was last found with no backlog.
    #[inline]
    pub fn take_dependency(&self) -> bool {
        let had = self.has_dependency.load(Relaxed);
        if had && self.backlog().is_empty() {
            self.has_dependency.store(false, Relaxed);
        }
        had
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_may_destroy_a_queue_unless_it_undoes_a_retain() {
        let queue = Queue::default();
        (0..2).for_each(|_| queue.count_retain());
        assert_eq!([(); 4].map(|()| queue.count_release()), [true, true, false, false]);
        queue.count_retain();
        queue.renew(false, Probe::End);
        assert!(!queue.count_release());
    }
}
