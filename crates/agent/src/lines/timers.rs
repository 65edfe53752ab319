//! Sampling by a timer on each thread's CPU clock, for systems that forbid perf events.
//!
//! No signal may interrupt the program's own code. So its threads are sampled only while they are
//! inside OpenCL, and carry a mark in their signal mask meanwhile. Threads that the runtime starts
//! inherit the mark, which is how they are known, and are sampled all the time.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use clscope_format::clock::Clock;
use clscope_format::record::Topic;
use clscope_format::samples::{PERIOD_NS, Ring, STACK_WORDS, Sample};

use crate::os::sampling::{self, Interrupted, Mask, Timer};
use crate::process::lock;
use crate::thread::Thread;
use crate::{memory, os};

const LOOK_FOR_WORKERS_EVERY: Duration = Duration::from_millis(20);

/// The ring that samples go to. It outlives a fork, as the handler does.
static RING: OnceLock<&'static Ring> = OnceLock::new();

#[derive(Default)]
pub struct Timers {
    started: OnceLock<bool>,
    programs_threads: Mutex<BTreeSet<u64>>,
}

/// A thread's timer, and how far it is from expiring.
pub struct OwnTimer(Cell<Option<(Timer, u64)>>);

#[derive(Clone, Copy)]
pub struct Armed(Mask);

impl OwnTimer {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    /// Forgets the timer in a forked child, which does not inherit it.
    pub fn forget(&self) {
        self.0.set(None);
    }

    pub fn retire(&self) {
        if let Some((timer, _)) = self.0.take() {
            timer.delete();
            lock(&super::state().timers.programs_threads).remove(&os::thread_id());
        }
    }
}

pub fn arm(thread: &Thread) -> Option<Armed> {
    let timers = &super::state().timers;
    // A marked thread is the runtime's, or is in a callback from inside another call.
    if !*timers.started.get_or_init(|| start(thread)) || Mask::current().is_marked() || !sampling::handler_is_ours() {
        return None;
    }
    let (timer, left_ns) = thread.timer.0.get().or_else(|| {
        lock(&timers.programs_threads).insert(os::thread_id());
        Some((Timer::on_thread(os::thread_id())?, PERIOD_NS))
    })?;
    thread.timer.0.set(Some((timer, left_ns)));
    let mask = Mask::mark();
    timer.set(left_ns, PERIOD_NS);
    Some(Armed(mask))
}

pub fn disarm(thread: &Thread, Armed(mask): Armed) {
    if let Some((timer, _)) = thread.timer.0.get() {
        thread.timer.0.set(Some((timer, timer.set(0, 0).max(1))));
    }
    mask.restore();
}

fn start(thread: &Thread) -> bool {
    let ring = RING.get().or_else(|| thread.log()?.map_samples().ok().map(|ring| RING.get_or_init(|| ring)));
    let started =
        ring.is_some() && sampling::install_handler(take_sample) && os::spawn_without_signals(time_workers).is_some();
    if !started {
        thread.note(Topic::NotSampled, 0, 0, &[]);
    }
    started
}

fn time_workers() {
    let mut timers = BTreeMap::<u64, Timer>::new();
    while sampling::handler_is_ours() {
        let alive = sampling::thread_ids();
        timers.extract_if(.., |id, _| !alive.contains(id)).for_each(|(_, timer)| timer.delete());
        for id in alive {
            // In this order: a thread of the program's is listed before it takes the mark.
            let is_programs = || lock(&super::state().timers.programs_threads).contains(&id);
            if !timers.contains_key(&id)
                && !is_programs()
                && Mask::of_thread(id).is_some_and(Mask::is_marked)
                && !is_programs()
            {
                timers.extend(
                    Timer::on_thread(id).inspect(|timer| _ = timer.set(PERIOD_NS, PERIOD_NS)).map(|timer| (id, timer)),
                );
            }
        }
        std::thread::sleep(LOOK_FOR_WORKERS_EVERY);
    }
    timers.into_values().for_each(Timer::delete);
    Thread::enter(|thread| thread.note(Topic::NotSampled, 0, 0, &[]));
}

/// Pushes a sample of the interrupted thread to the ring. It runs in a signal handler.
fn take_sample(Interrupted { address, stack_pointer, periods }: Interrupted) {
    let mut sample =
        Sample { ns: Clock::System.ticks(), process: std::process::id(), periods, address, stack: [0; STACK_WORDS] };
    // SAFETY: it is this thread's stack, above the handler's frame.
    let stack = unsafe { memory::bytes(stack_pointer, STACK_WORDS * size_of::<usize>()) };
    sample
        .stack
        .iter_mut()
        .zip(memory::numbers(stack.unwrap_or_default(), size_of::<usize>()))
        .for_each(|(word, value)| *word = value);
    RING.get().into_iter().for_each(|ring| ring.push(&sample));
}
