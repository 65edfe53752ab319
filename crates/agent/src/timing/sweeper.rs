//! The agent's one thread. It collects the times of commands that the program does not wait for,
//! and lives only while there are any.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::harvest::{self, Reach};
use super::queue::Queue;
use crate::capture::{self, Patience};
use crate::os;
use crate::process::Process;
use crate::thread::Thread;

const SHORTEST_NAP: Duration = Duration::from_millis(2);
const LONGEST_NAP: Duration = Duration::from_millis(32);
/// A queue that gains commands more often than this is busy.
const BUSY_INTERVAL: Duration = Duration::from_micros(100);
/// With nothing to do for this long, the thread ends.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Sweeper {
    running: AtomicBool,
    in_driver: AtomicBool,
    stopped: AtomicBool,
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
        let spawned = os::unnoticed(|| os::spawn_without_signals(|| _ = Thread::enter(|thread| self.run(thread))));
        if !spawned {
            self.running.store(false, SeqCst);
        }
    }

    fn run(&self, thread: &Thread) {
        let queues = &Process::current().queues;
        let (mut nap, mut last_work) = (SHORTEST_NAP, Instant::now());
        let mut next_full_sweep = last_work;
        loop {
            std::thread::sleep(nap);
            self.in_driver.store(true, SeqCst);
            if self.stopped.load(SeqCst) {
                return self.in_driver.store(false, SeqCst);
            }
            let now = Instant::now();
            let reach = if now >= next_full_sweep { Reach::Everything } else { Reach::Ends };
            let released: usize = queues.listed().into_iter().map(|queue| sweep(thread, queue, reach, nap)).sum();
            self.in_driver.store(false, SeqCst);
            if released > 0 {
                crate::lines::after_sweep(thread);
            }
            if reach == Reach::Everything {
                // A large out-of-order backlog is slow to look through: spend a fiftieth of the time.
                next_full_sweep = now + now.elapsed() * 50;
            }
            nap = if released > 0 { SHORTEST_NAP } else { LONGEST_NAP.min(nap * 2) };

            if queues.any_listed() {
                last_work = now;
                queues.prune();
            } else if now - last_work > LINGER {
                self.running.store(false, SeqCst);
                // A queue listed just now may have found the thread still running.
                if !queues.any_listed() || self.running.swap(true, SeqCst) {
                    return;
                }
            }
        }
    }

    /// Keeps the thread out of the driver from now on. Returns whether this was the first request.
    pub fn stop(&self) -> bool {
        let first = !self.stopped.swap(true, SeqCst);
        wait_briefly(|| !self.in_driver.load(SeqCst));
        first
    }
}

/// Returns how many events were let go. A busy queue is left to its own thread: on NVIDIA's driver,
/// the two would fight over a lock, and that costs the program more than the reading does.
fn sweep(thread: &Thread, queue: &Queue, reach: Reach, since_last: Duration) -> usize {
    let mut backlog = queue.backlog();
    let (before, recent) = (backlog.base, std::mem::take(&mut backlog.recent));
    if backlog.readers > 0 || recent as u128 * BUSY_INTERVAL.as_micros() > since_last.as_micros() {
        return 0;
    }
    drop(backlog);
    harvest::queue(thread, queue, reach);
    queue.backlog().base - before
}

/// Takes what has finished, and waits for nothing: a user event may never complete.
extern "C" fn last_sweep() {
    // A signal handler may call `exit` in the middle of a call, with our locks or the driver's held.
    let interrupted = Thread::current().inside.get();
    Thread::enter(|thread| {
        if Process::current().sweeper.stop() && !interrupted {
            harvest::all(thread, Reach::Everything);
            capture::settle(thread, Patience::All);
        }
    });
}

/// Waits for another of the agent's threads, but not for ever: it may be running a callback of the
/// program's that waits for this one.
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
