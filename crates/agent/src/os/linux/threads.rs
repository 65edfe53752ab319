//! Threads, forks and exits, and the per-thread state that the program must find as it left it.

use std::ffi::{c_int, c_long, c_uint, c_void};
use std::sync::OnceLock;
use std::thread::JoinHandle;

pub const CAN_JOIN_AT_EXIT: bool = true;

const SIG_SETMASK: c_int = 2;
const PTHREAD_CANCEL_DISABLE: c_int = 1;
const EFAULT: c_int = 14;

#[cfg(target_arch = "x86_64")]
const SYS_GETTID_AND_SIGPROCMASK: (c_long, c_long) = (186, 14);
#[cfg(any(target_arch = "x86", target_arch = "arm"))]
const SYS_GETTID_AND_SIGPROCMASK: (c_long, c_long) = (224, 175);
#[cfg(any(target_arch = "aarch64", target_arch = "riscv64", target_arch = "loongarch64"))]
const SYS_GETTID_AND_SIGPROCMASK: (c_long, c_long) = (178, 135);

pub(super) type SignalSet = [u64; 16];
type Handler = Option<extern "C" fn()>;

unsafe extern "C" {
    safe fn __errno_location() -> *mut c_int;
    safe fn atexit(handler: extern "C-unwind" fn()) -> c_int;
    safe fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> c_int;
    fn pthread_key_create(key: *mut c_uint, destructor: extern "C" fn(*mut c_void)) -> c_int;
    fn pthread_setspecific(key: c_uint, value: *const c_void) -> c_int;
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
    pub(super) fn pthread_sigmask(how: c_int, set: *const SignalSet, previous: *mut SignalSet) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
}

/// Puts `errno` back when dropped.
pub struct KeepErrno {
    location: *mut c_int,
    value: c_int,
}

impl KeepErrno {
    #[inline]
    pub fn new() -> Self {
        let location = __errno_location();
        // SAFETY: this thread's `errno` lives as long as the thread.
        Self { location, value: unsafe { *location } }
    }
}

impl Drop for KeepErrno {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: as in `new`; the raw pointer keeps `self` on this thread.
        unsafe { *self.location = self.value };
    }
}

/// Runs system calls of our own on the program's thread: `errno` is kept, and a pending
/// `pthread_cancel` is left for one of the program's own cancellation points.
pub fn unnoticed<T>(work: impl FnOnce() -> T) -> T {
    let _errno = KeepErrno::new();
    let mut state = 0;
    // SAFETY: `state` is valid for writing.
    unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state) };
    let result = work();
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(state, &mut state) };
    result
}

/// Whether the page holding `address` can be read.
#[cold]
pub fn page_is_readable(address: usize) -> bool {
    let errno = KeepErrno::new();
    // The kernel copies the signal set before it rejects the request, so this changes nothing.
    // SAFETY: the kernel checks the address.
    unsafe {
        syscall(SYS_GETTID_AND_SIGPROCMASK.1, -1 as c_long, address & !7, 0_usize, 8_usize);
        *errno.location != EFAULT
    }
}

pub fn thread_id() -> u64 {
    // SAFETY: takes no arguments and cannot fail.
    unsafe { syscall(SYS_GETTID_AND_SIGPROCMASK.0) as u64 }
}

/// Runs `spawn` with every signal blocked, so that the program's handlers never run on the thread that it starts.
pub(super) fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    let mut previous = [0; 16];
    // SAFETY: both sets are as large as a `sigset_t`.
    unsafe { pthread_sigmask(SIG_SETMASK, &[u64::MAX; 16], &mut previous) };
    let spawned = spawn();
    // SAFETY: as above.
    unsafe { pthread_sigmask(SIG_SETMASK, &previous, std::ptr::null_mut()) };
    spawned
}

pub fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> Option<JoinHandle<()>> {
    // Releasing an event can run the program's destructor callbacks, so the stack is not small.
    without_signals(|| std::thread::Builder::new().name("clscope".to_owned()).stack_size(2 << 20).spawn(work).ok())
}

/// Calls `handler` when this thread ends, after the destructors of C++ and Rust thread-locals.
pub fn at_thread_exit(handler: extern "C" fn(*mut c_void)) {
    static KEY: OnceLock<Option<c_uint>> = OnceLock::new();
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is valid for writing, and this library is never unloaded.
        (unsafe { pthread_key_create(&mut key, handler) } == 0).then_some(key)
    });
    if let Some(key) = *key {
        // SAFETY: the key exists. The value only has to be non-null.
        unsafe { pthread_setspecific(key, std::ptr::dangling()) };
    }
}

pub fn at_exit(handler: extern "C-unwind" fn()) {
    atexit(handler);
}

pub fn in_forked_child(handler: extern "C" fn()) {
    pthread_atfork(None, None, Some(handler));
}

/// Never: on Linux, other threads run on through the exit handlers.
#[inline(always)]
pub fn other_threads_were_killed() -> bool {
    false
}
