//! The agent's one thread. It collects the times of commands that the program does not wait for,
//! and lives only while there are any.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::harvest::{self, Reach};
use super::queue::Queue;
use crate::capture::{self, Patience};
use crate::os;
use crate::process::{Process, lock};
use crate::thread::Thread;

const SHORTEST_NAP: Duration = Duration::from_millis(2);
const LONGEST_NAP: Duration = Duration::from_millis(32);
/// A nap is at least this long for each queue with commands pending, so that thousands of them keep no core busy.
const NAP_PER_QUEUE: Duration = Duration::from_micros(20);
/// A queue that gains commands more often than this is busy.
const BUSY_INTERVAL: Duration = Duration::from_micros(100);
/// With nothing to do for this long, the thread ends.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Sweeper {
    running: AtomicBool,
    in_driver: AtomicBool,
    stopped: AtomicBool,
    handle: Mutex<Option<JoinHandle<()>>>,
}

struct Pace {
    nap: Duration,
    last_work: Instant,
    next_full_sweep: Instant,
}

impl Sweeper {
    pub fn start(&'static self) {
        if self.stopped.load(SeqCst) || self.running.swap(true, SeqCst) {
            return;
        }
        // Registered after the driver has run a command, so it runs before the driver's own.
        static AT_EXIT: AtomicBool = AtomicBool::new(false);
        if !AT_EXIT.swap(true, SeqCst) {
            os::at_exit(last_sweep);
        }
        let mut handle = lock(&self.handle);
        *handle = os::unnoticed(|| os::spawn_without_signals(|| self.run()));
        if handle.is_none() {
            self.running.store(false, SeqCst);
        }
    }

    fn run(&self) {
        // The program's callbacks run on this thread too, and must not wait for it.
        Thread::current().is_releasing.set(true);
        let now = Instant::now();
        let mut pace = Pace { nap: SHORTEST_NAP, last_work: now, next_full_sweep: now };
        loop {
            std::thread::park_timeout(pace.nap);
            self.in_driver.store(true, SeqCst);
            let swept = (!self.stopped.load(SeqCst)).then(|| Thread::enter(|thread| sweep_all(thread, &mut pace)));
            Thread::current().release_events();
            self.in_driver.store(false, SeqCst);
            if swept.flatten().is_none() || Thread::enter(|_| self.is_needed(&mut pace)) != Some(true) {
                return;
            }
        }
    }

    fn is_needed(&self, pace: &mut Pace) -> bool {
        let queues = &Process::current().queues;
        if queues.any_listed() {
            pace.last_work = Instant::now();
            queues.prune();
        } else if pace.last_work.elapsed() > LINGER {
            let mut handle = lock(&self.handle);
            self.running.store(false, SeqCst);
            // A queue listed just now may have found the thread still running.
            if !queues.any_listed() || self.running.swap(true, SeqCst) {
                *handle = None;
                return false;
            }
        }
        true
    }

    /// Gives a sweep that is under way a moment to end.
    pub fn wait_out(&self) {
        wait_briefly(|| !self.in_driver.load(SeqCst));
    }

    /// Keeps the thread out of the driver from now on. Returns whether this was the first request.
    pub fn stop(&self) -> bool {
        let first = !self.stopped.swap(true, SeqCst);
        self.wait_out();
        // Leak checkers report the memory of a thread that is still alive at exit.
        if let Some(handle) = self.handle.try_lock().ok().and_then(|mut handle| handle.take())
            && os::CAN_JOIN_AT_EXIT
            && !self.in_driver.load(SeqCst)
        {
            handle.thread().unpark();
            wait_briefly(|| handle.is_finished());
            if handle.is_finished() {
                let _ = handle.join();
            }
        }
        first
    }
}

fn sweep_all(thread: &Thread, pace: &mut Pace) {
    let (now, queues) = (Instant::now(), Process::current().queues.listed());
    let reach = if now >= pace.next_full_sweep { Reach::Everything } else { Reach::Ends };
    let found: usize = queues.iter().map(|queue| sweep(thread, queue, reach, pace.nap)).sum();
    if reach == Reach::Everything {
        // A large out-of-order backlog is slow to look through: spend a fiftieth of the time.
        pace.next_full_sweep = now + now.elapsed() * 50;
    }
    if found > 0 {
        crate::lines::after_sweep(thread);
    }
    // The program's waits can read a late queue at no cost, if they are left the time.
    let is_urgent = found > 0 && !queues.iter().any(|queue| queue.is_read_late());
    let nap = if is_urgent { SHORTEST_NAP } else { LONGEST_NAP.min(pace.nap * 2) };
    pace.nap = nap.max(NAP_PER_QUEUE * queues.len() as u32);
}

/// Harvests one queue, and returns how many commands had finished. A busy queue is left to its own thread: on NVIDIA's
/// driver, the two would fight over a lock, and that costs the program more than the reading does.
fn sweep(thread: &Thread, queue: &'static Queue, reach: Reach, since_last: Duration) -> usize {
    let mut backlog = queue.backlog();
    let recent = std::mem::take(&mut backlog.recent);
    if backlog.is_being_read() || recent as u128 * BUSY_INTERVAL.as_micros() > since_last.as_micros() {
        return 0;
    }
    drop(backlog);
    harvest::queue(thread, queue, reach).found
}

/// Brings the log up to date: the times of all commands that have finished, their captures, and the counts of calls.
pub fn take_finished(thread: &Thread) {
    let queues = Process::current().queues.listed();
    queues.into_iter().for_each(|queue| _ = harvest::queue(thread, queue, Reach::Everything));
    capture::settle(thread, Patience::All);
    crate::repeats::flush(thread);
    thread.log().into_iter().for_each(crate::stacks::log_remainders);
}

/// The sweep at exit. It takes what has finished, and waits for nothing: a user event may never complete.
extern "C-unwind" fn last_sweep() {
    // A signal handler may call `exit` in the middle of a call, with our locks or the driver's held.
    let interrupted = Thread::current().inside.get();
    let swept = Thread::enter(|thread| {
        let sweeps = Process::current().sweeper.stop() && !interrupted;
        if sweeps {
            take_finished(thread);
        }
        sweeps
    });
    if swept == Some(true) {
        Thread::current().release_events();
    }
}

/// Waits for another thread, but not for ever: it may be running a callback of the program's that waits for this one.
pub fn wait_briefly(done: impl Fn() -> bool) {
    const LIMIT: Duration = Duration::from_millis(200);
    if !done() {
        let start = Instant::now();
        os::unnoticed(|| {
            while !done() && start.elapsed() < LIMIT {
                std::thread::sleep(Duration::from_micros(50));
            }
        });
    }
}
