//! What the agent knows of each command queue, and the events that it holds for it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Mutex, MutexGuard};

use clscope_format::api::{Function, cl};

use crate::driver::Driver;
use crate::process::{Process, lock};
use crate::thread::Thread;

/// One for each queue handle ever seen. It is never freed, because events outlive their queue;
/// when the driver reuses the handle, the new queue takes it over.
#[derive(Default)]
pub struct Queue {
    handle: u64,
    /// Profiling is on, and the program did not ask for it.
    pub forced: AtomicBool,
    /// The program's list of properties, if the driver was given another.
    pub original_properties: Mutex<Option<Vec<u8>>>,
    has_dependency: AtomicBool,
    backlog: Mutex<Backlog>,
}

#[derive(Clone, Copy)]
pub struct Held {
    /// 0 once the times are in the log.
    pub event: u64,
    pub driver: Driver,
}

// With a deque's spare room, a pending command costs at most twice this.
const _: () = assert!(size_of::<Held>() <= 16);

#[derive(Default)]
pub struct Backlog {
    pub held: VecDeque<Held>,
    /// How many have left the front, so that a position stays valid while the lock is let go.
    pub base: usize,
    /// Entries of `held` that are done with.
    pub holes: usize,
    /// Harvests under way. While there are any, no event is released and no entry moves.
    pub readers: usize,
    /// Read, and waiting for the last reader to release them.
    pub finished: Vec<Held>,
    /// Commands may finish in another order than they are held in.
    pub unordered: bool,
    /// Commands held since the sweeper last looked.
    pub recent: usize,
    /// Commands held since the last harvest.
    pub unharvested: usize,
    last_thread: usize,
    listed: bool,
}

impl Backlog {
    pub fn is_fed_only_by(&self, thread: &Thread) -> bool {
        !self.unordered && self.last_thread == std::ptr::from_ref(thread) as usize
    }
}

#[derive(Default)]
pub struct Queues {
    by_handle: Mutex<BTreeMap<u64, &'static Queue>>,
    /// Those that may have a backlog.
    listed: Mutex<Vec<&'static Queue>>,
    listed_count: AtomicUsize,
    pub any_forced: AtomicBool,
}

impl Queues {
    pub fn any_listed(&self) -> bool {
        self.listed_count.load(SeqCst) > 0
    }

    pub fn listed(&self) -> Vec<&'static Queue> {
        lock(&self.listed).clone()
    }

    /// Drops the queues that have no backlog from the list.
    pub fn prune(&self) {
        let mut listed = lock(&self.listed);
        listed.retain(|queue| {
            let mut backlog = queue.backlog();
            backlog.listed = !backlog.held.is_empty() || backlog.readers > 0;
            if !backlog.listed {
                backlog.held.shrink_to(1024);
                backlog.finished.shrink_to(1024);
            }
            backlog.listed
        });
        self.listed_count.store(listed.len(), SeqCst);
    }
}

impl Queue {
    #[inline]
    pub fn of(thread: &Thread, handle: u64) -> &'static Self {
        thread.last_queue.get().filter(|queue| queue.handle == handle).unwrap_or_else(|| {
            let mut by_handle = lock(&Process::current().queues.by_handle);
            let queue =
                *by_handle.entry(handle).or_insert_with(|| Box::leak(Box::new(Self { handle, ..Self::default() })));
            thread.last_queue.set(Some(queue));
            queue
        })
    }

    /// `None` for a user event.
    pub fn of_event(thread: &Thread, driver: Driver, event: u64) -> Option<&'static Self> {
        let handle = driver.query::<usize>(Function::clGetEventInfo, event, cl::EVENT_COMMAND_QUEUE).ok()?;
        (handle != 0).then(|| Self::of(thread, handle as u64))
    }

    pub fn backlog(&self) -> MutexGuard<'_, Backlog> {
        lock(&self.backlog)
    }

    /// The handle now means a new queue.
    pub fn renew(&self, out_of_order: bool) {
        let mut backlog = self.backlog();
        backlog.unordered = out_of_order || !backlog.held.is_empty();
        backlog.last_thread = 0;
    }

    /// Takes over one reference to `event`. Returns how many have come since the last harvest.
    #[inline]
    pub fn hold(&'static self, thread: &Thread, driver: Driver, event: u64) -> usize {
        let this_thread = std::ptr::from_ref(thread) as usize;
        let mut backlog = self.backlog();
        // Two threads can reach this point in another order than they reached the driver.
        backlog.unordered |= backlog.last_thread != this_thread && backlog.last_thread != 0;
        backlog.last_thread = this_thread;
        backlog.held.push_back(Held { event, driver });
        backlog.recent += 1;
        backlog.unharvested += 1;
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

    pub fn holds(&self, event: u64) -> bool {
        let backlog = self.backlog();
        backlog.held.iter().rev().chain(&backlog.finished).any(|held| held.event == event)
    }

    #[inline]
    pub fn note_dependency(&self) {
        self.has_dependency.store(true, Relaxed);
    }

    /// Whether any command had a wait list, since the queue was last found with no backlog.
    #[inline]
    pub fn take_dependency(&self) -> bool {
        let had = self.has_dependency.load(Relaxed);
        if had && self.backlog().held.is_empty() {
            self.has_dependency.store(false, Relaxed);
        }
        had
    }
}
