//! The state of one thread. It has no destructor, so it is still there for calls made from other
//! thread-locals' destructors and from exit handlers.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;

use clscope_format::record::{Fact, Topic};
use clscope_format::wire::Encoder;

use crate::lines::OwnTimer;
use crate::log::{Log, Writer};
use crate::os;
use crate::process::{Process, contain};
use crate::timing::Queue;

pub struct Thread {
    /// Whether a hook is running. Any hook reached meanwhile is the same call one level down, or
    /// the driver's own, and only forwards it. Cleared while the program's callbacks run.
    pub inside: Cell<bool>,
    /// Whether the agent is releasing events, which can run the program's callbacks.
    pub releasing: Cell<bool>,
    pub last_queue: Cell<Option<&'static Queue>>,
    /// How many of the program's ranges are open.
    pub ranges: Cell<u64>,
    pub timer: OwnTimer,
    log: Cell<Option<&'static Log>>,
    writer: UnsafeCell<ManuallyDrop<Writer>>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            inside: Cell::new(false),
            releasing: Cell::new(false),
            last_queue: Cell::new(None),
            ranges: Cell::new(0),
            timer: OwnTimer::new(),
            log: Cell::new(None),
            writer: UnsafeCell::new(ManuallyDrop::new(Writer::new())),
        }
    };
}

impl Thread {
    #[inline(always)]
    pub fn current() -> &'static Self {
        // SAFETY: it is never dropped, and not `Sync`, so the reference cannot outlive the thread.
        unsafe { &*THREAD.with(std::ptr::from_ref) }
    }

    /// Runs the agent's own code outside any hook.
    pub fn enter<T>(work: impl FnOnce(&'static Self) -> T) -> Option<T> {
        let thread = Self::current();
        let was_inside = thread.inside.replace(true);
        let result = os::unnoticed(|| contain(|| work(thread)));
        thread.inside.set(was_inside);
        result
    }

    #[inline(always)]
    pub fn log(&self) -> Option<&'static Log> {
        self.log.get().or_else(|| self.find_log())
    }

    /// `None` until [`Thread::log`] has found it.
    #[inline(always)]
    pub fn known_log(&self) -> Option<&'static Log> {
        self.log.get()
    }

    #[cold]
    fn find_log(&self) -> Option<&'static Log> {
        self.log.set(contain(|| Process::current().log()).flatten());
        os::at_thread_exit(retire);
        self.log.get()
    }

    /// Appends what `encode` writes, if the recording is running. It may be run more than once,
    /// and must not call the driver.
    #[inline(always)]
    pub fn write(&self, log: &Log, encode: impl FnMut(&mut Encoder<'_>)) -> bool {
        // SAFETY: only this thread has the writer, `inside` keeps out hooks reached from signal
        // handlers, and `encode` runs no callback.
        unsafe { (*self.writer.get()).write(log, encode) }
    }

    pub fn note(&self, topic: Topic, subject: u64, key: u64, value: &[u8]) {
        if let Some(log) = self.log() {
            let ticks = log.ticks();
            self.write(log, |encoder| encoder.fact(ticks, Fact { topic, subject, key, value }));
        }
    }

    pub fn forget_parent(&self) {
        self.last_queue.set(None);
        self.ranges.set(0);
        self.timer.forget();
        self.log.set(None);
        // SAFETY: as in `write`. The old chunk is the parent's, and is left alone.
        unsafe { *self.writer.get() = ManuallyDrop::new(Writer::new()) };
    }
}

extern "C" fn retire(_: *mut c_void) {
    Thread::enter(|thread| {
        thread.timer.retire();
        if let Some(log) = thread.log.take() {
            // SAFETY: as in `write`.
            unsafe { (*thread.writer.get()).retire(log) };
        }
    });
}
