//! The state of one thread. It has no destructor, so it is still there for calls made from other
//! thread-locals' destructors and from exit handlers.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use clscope_format::record::{MetadataRecord, Topic};
use clscope_format::wire::Encoder;

use crate::driver::Owed;
use crate::lines::OwnTimer;
use crate::log::{Log, Writer};
use crate::process::{Process, contain};
use crate::timing::Queue;
use crate::{os, repeats, stacks};

pub struct Thread {
    /// Whether a hook is running. Any hook reached meanwhile is the same call one level down, or
    /// the driver's own, and only forwards it. Cleared while the program's callbacks run.
    pub inside: Cell<bool>,
    /// Whether the agent is releasing events, which can run the program's callbacks.
    pub is_releasing: Cell<bool>,
    pub owed: Owed,
    /// The queues that it has looked up last, newest first.
    pub last_queues: Cell<[Option<&'static Queue>; 2]>,
    /// How many of the program's ranges are open.
    pub ranges: Cell<u64>,
    pub timer: OwnTimer,
    pub repeats: repeats::Pending,
    pub draw: stacks::Draw,
    log: Cell<Option<&'static Log>>,
    writer: UnsafeCell<ManuallyDrop<Writer>>,
    writer_use: Cell<Use>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Free,
    Borrowed,
    /// A signal handler forked while the writer was borrowed, and this is the child.
    Inherited,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            inside: Cell::new(false),
            is_releasing: Cell::new(false),
            owed: Owed::new(),
            last_queues: Cell::new([None; 2]),
            ranges: Cell::new(0),
            timer: OwnTimer::new(),
            repeats: repeats::Pending::new(),
            draw: stacks::Draw::new(),
            log: Cell::new(None),
            writer: UnsafeCell::new(ManuallyDrop::new(Writer::new())),
            writer_use: Cell::new(Use::Free),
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

    /// Releases the events that the thread has finished with. Not to be called inside [`contain`]: see [`Owed`].
    #[inline(always)]
    pub fn release_events(&self) {
        if self.owed.any() {
            self.release_owed();
        }
    }

    #[inline(never)]
    fn release_owed(&self) {
        let errno = ManuallyDrop::new(os::KeepErrno::new());
        let (was_inside, was_releasing) = (self.inside.replace(true), self.is_releasing.replace(true));
        let unwatched = os::Unwatched::begin();
        self.owed.release();
        unwatched.end();
        self.is_releasing.set(was_releasing);
        self.inside.set(was_inside);
        drop(ManuallyDrop::into_inner(errno));
    }

    #[inline(always)]
    pub fn log(&self) -> Option<&'static Log> {
        self.log.get().or_else(|| self.find_log())
    }

    /// The process's log, or `None` until [`Thread::log`] has found it.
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

    /// Lends out the thread's writer. `None` if that is in use further up this thread's stack, or a panic has left it
    /// in any state.
    #[inline(always)]
    fn with_writer<T>(&self, work: impl FnOnce(&mut Writer) -> T) -> Option<T> {
        if self.writer_use.get() != Use::Free {
            return None;
        }
        self.writer_use.set(Use::Borrowed);
        compiler_fence(SeqCst);
        // SAFETY: only this thread has the writer, and it was not in use. The fences hold that for signal handlers too.
        let result = work(unsafe { &mut *self.writer.get() });
        compiler_fence(SeqCst);
        if self.writer_use.replace(Use::Free) == Use::Inherited {
            self.forget_parents_writer();
        }
        Some(result)
    }

    /// Appends what `encode` writes, if the recording is running. It may be run more than once.
    #[inline(always)]
    pub fn write(&self, log: &Log, encode: impl FnMut(&mut Encoder<'_>)) -> bool {
        self.with_writer(
            #[inline(always)]
            |writer| writer.write(log, encode),
        ) == Some(true)
    }

    pub fn note(&self, topic: Topic, subject: u64, key: u64, value: &[u8]) {
        if let Some(log) = self.log() {
            let ticks = log.ticks();
            self.write(log, |encoder| encoder.metadata(ticks, MetadataRecord { topic, subject, key, value }));
        }
    }

    pub fn forget_parent(&self) {
        self.last_queues.set([None; 2]);
        self.ranges.set(0);
        self.timer.forget();
        self.repeats.forget();
        self.log.set(None);
        self.owed.forget();
        self.forget_parents_writer();
    }

    /// Gives a forked child a new writer. The old chunk is the parent's, and is left alone.
    #[cold]
    fn forget_parents_writer(&self) {
        if self.with_writer(|writer| *writer = Writer::new()).is_none() {
            self.writer_use.set(Use::Inherited);
        }
    }
}

extern "C" fn retire(_: *mut c_void) {
    Thread::enter(|thread| {
        thread.timer.retire();
        repeats::flush(thread);
        thread.owed.forget();
        if let Some(log) = thread.log.take() {
            thread.with_writer(|writer| writer.retire(log));
        }
    });
}
