//! Threads, and the per-thread state that the program must find as it left it.

use std::cell::Cell;
use std::ffi::c_void;
use std::thread::JoinHandle;

use super::api::*;

/// Whether an exit handler may join a thread. A thread needs the loader's lock to end, and the exiting thread may hold
/// that.
pub const CAN_JOIN_AT_EXIT: bool = false;

/// Puts the thread's last error back when dropped. The agent sets no `errno`.
pub struct KeepErrno(u32);

impl KeepErrno {
    #[inline]
    pub fn new() -> Self {
        Self(GetLastError())
    }
}

impl Drop for KeepErrno {
    #[inline]
    fn drop(&mut self) {
        SetLastError(self.0);
    }
}

/// Runs system calls of our own on the program's thread.
pub fn unnoticed<T>(work: impl FnOnce() -> T) -> T {
    let _error = KeepErrno::new();
    work()
}

/// Does nothing, since no sanitizer on Windows watches code that it did not instrument.
pub struct Unwatched;

impl Unwatched {
    pub fn is_needed() -> bool {
        false
    }

    pub fn begin() -> Self {
        Self
    }

    pub fn end(self) {}
}

/// Whether the page holding `address` can be read. Touching a guard page would use it up.
#[cold]
pub fn page_is_readable(address: usize) -> bool {
    const READABLE: u32 = 0xEE;
    const PAGE_GUARD: u32 = 0x100;
    unnoticed(|| Region::at(address)).is_some_and(|region| {
        region.state == MEM_COMMIT && region.protection & READABLE != 0 && region.protection & PAGE_GUARD == 0
    })
}

pub fn thread_id() -> u64 {
    GetCurrentThreadId().into()
}

/// Starts an ordinary thread, since Windows runs no signal handler on a thread that exists already.
pub fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> Option<JoinHandle<()>> {
    // Releasing an event can run the program's destructor callbacks, so the stack is not small.
    std::thread::Builder::new().name("clscope".to_owned()).stack_size(2 << 20).spawn(work).ok()
}

thread_local! {
    static AT_THREAD_EXIT: Cell<Option<extern "C" fn(*mut c_void)>> = const { Cell::new(None) };
}

pub fn at_thread_exit(handler: extern "C" fn(*mut c_void)) {
    AT_THREAD_EXIT.set(Some(handler));
}

pub fn run_thread_exit_handler() {
    AT_THREAD_EXIT.take().into_iter().for_each(|handler| handler(std::ptr::null_mut()));
}

/// Whether the process is exiting. Windows kills all other threads, wherever they are, before libraries' destructors
/// run.
pub fn other_threads_were_killed() -> bool {
    RtlDllShutdownInProgress() != 0
}
