//! The state of one process. A forked child starts afresh: its parent's locks may be held by
//! threads that it does not have, and its parent's events belong to a driver that it cannot use.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering::*};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError, TryLockError};

use crate::capture::Captures;
use crate::describe::Described;
use crate::lines::Lines;
use crate::log::Log;
use crate::os;
use crate::stacks::Stacks;
use crate::thread::Thread;
use crate::timing::{Bursts, Queues, Sweeper};

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());

#[derive(Default)]
pub struct Process {
    log: OnceLock<Option<Log>>,
    pub queues: Queues,
    pub sweeper: Sweeper,
    pub bursts: Bursts,
    pub described: Described,
    pub stacks: Stacks,
    pub lines: Lines,
    pub captures: Captures,
}

impl Process {
    #[inline]
    pub fn current() -> &'static Self {
        // SAFETY: a process's state is never freed.
        unsafe { CURRENT.load(Acquire).as_ref() }.unwrap_or_else(Self::start)
    }

    #[cold]
    fn start() -> &'static Self {
        static PREPARED: Once = Once::new();
        PREPARED.call_once(|| {
            // The agent has its own copy of `std`, so a Rust program's hook is not affected.
            #[cfg(embedded)]
            std::panic::set_hook(Box::new(|panic| {
                if let Some(log) = Self::current().log.get().and_then(Option::as_ref) {
                    log.stop(&std::io::Error::other(panic.to_string()));
                }
            }));
            os::in_forked_child(forget_parent);
        });
        let new = keep_for_good(Self::default()).as_ptr();
        // The loser of a race leaves its copy empty.
        let _ = CURRENT.compare_exchange(std::ptr::null_mut(), new, AcqRel, Acquire);
        Self::current()
    }

    /// The process's log. `None` if no launcher is listening, or the log could not be created.
    pub fn log(&self) -> Option<&Log> {
        self.log.get_or_init(|| os::unnoticed(Log::create)).as_ref()
    }
}

/// Drops the parent's state in a forked child. Drivers fork to run a linker, so this has to stay cheap.
extern "C" fn forget_parent() {
    CURRENT.store(std::ptr::null_mut(), Release);
    Thread::current().forget_parent();
}

/// Moves a value to where it is never freed. Valgrind's leak check can reach it, even if no one else has its address.
pub fn keep_for_good<T>(value: T) -> NonNull<T> {
    #[repr(C)]
    struct Kept<T> {
        earlier: *mut (),
        value: T,
    }
    static LATEST: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());
    let kept = Box::leak(Box::new(Kept { earlier: std::ptr::null_mut(), value }));
    kept.earlier = LATEST.swap(std::ptr::from_mut(kept).cast(), Relaxed);
    NonNull::from(&mut std::hint::black_box((kept, &LATEST)).0.value)
}

/// Runs the agent's own code. A panic stops the recording, in the panic hook, and ends here.
#[inline(always)]
pub fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    let unwatched = os::Unwatched::begin();
    let result = stop_panics(work);
    unwatched.end();
    result
}

/// As [`contain`], where it is known that no sanitizer is watching.
#[inline(always)]
pub fn stop_panics<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Locks a mutex, even a poisoned one, since the program goes on after a contained panic. It panics rather than wait
/// for a dead thread, which would hang the program.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    match mutex.try_lock() {
        Ok(guard) => guard,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => {
            assert!(!os::other_threads_were_killed(), "the process ended while another thread was inside OpenCL");
            mutex.lock().unwrap_or_else(PoisonError::into_inner)
        }
    }
}
