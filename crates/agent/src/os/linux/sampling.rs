//! What sampling needs: timers on threads' CPU clocks, two real-time signals, and a look at other threads.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_long, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use super::threads::{KeepErrno, SignalSet, pthread_sigmask};

/// The two signals lie near the top of the range, where few programs look. The mark is only ever blocked, never sent.
const SAMPLE: c_int = 60;
const MARK: c_int = 59;
const SIG_SETMASK: c_int = 2;
const SIGEV_THREAD_ID: c_int = 4;
const SA_SIGINFO_ONSTACK_RESTART: c_int = 0x1800_0004;

/// Which words of a `ucontext_t` hold the program counter and the stack pointer.
const REGISTERS: Option<(usize, usize)> = match () {
    _ if cfg!(target_arch = "x86_64") => Some((21, 20)),
    _ if cfg!(target_arch = "aarch64") => Some((55, 54)),
    _ => None,
};

#[repr(C)]
#[derive(Default)]
struct Action {
    handler: usize,
    mask: SignalSet,
    flags: c_int,
    restorer: usize,
}

#[repr(C)]
struct Event {
    value: usize,
    signal: c_int,
    notify: c_int,
    thread: c_int,
    padding: [c_int; 13],
}

/// An `itimerspec`: the period and then the time left, each in seconds and nanoseconds.
type Setting = [c_long; 4];

/// An `iovec`: an address and a length.
type Span = [usize; 2];

unsafe extern "C" {
    fn sigaction(signal: c_int, action: *const Action, previous: *mut Action) -> c_int;
    fn timer_create(clock: c_int, event: *mut Event, timer: *mut usize) -> c_int;
    fn timer_settime(timer: usize, flags: c_int, setting: *const Setting, previous: *mut Setting) -> c_int;
    fn timer_delete(timer: usize) -> c_int;
    fn clock_gettime(clock: c_int, time: *mut [c_long; 2]) -> c_int;
    fn process_vm_readv(process: u32, into: &Span, _one: usize, from: &Span, _also_one: usize, flags: usize) -> isize;
}

pub struct Interrupted {
    pub address: u64,
    pub stack_pointer: u64,
    /// How many of the timer's periods have passed since its last signal.
    pub periods: u32,
}

static ON_SAMPLE: OnceLock<fn(Interrupted)> = OnceLock::new();

unsafe extern "C" fn handler(_: c_int, details: *const c_int, context: *const c_void) {
    const OVERRUN: usize = 5;
    let _errno = KeepErrno::new();
    if let (Some(on_sample), Some((counter, stack))) = (ON_SAMPLE.get(), REGISTERS) {
        // SAFETY: the system passes a `siginfo_t` and a `ucontext_t`.
        let (context, overrun) =
            unsafe { (std::slice::from_raw_parts(context.cast::<u64>(), counter + 1), *details.add(OVERRUN)) };
        on_sample(Interrupted {
            address: context[counter],
            stack_pointer: context[stack],
            periods: overrun.max(0) as u32 + 1,
        });
    }
}

fn current_handler() -> usize {
    let mut action = Action::default();
    // SAFETY: `action` has the layout of a `struct sigaction`.
    unsafe { sigaction(SAMPLE, null(), &mut action) };
    action.handler
}

pub fn handler_is_ours() -> bool {
    current_handler() == handler as *const () as usize
}

/// Installs the handler of the sampling signal. Fails if the program has a use for the signal.
pub fn install_handler(on_sample: fn(Interrupted)) -> bool {
    ON_SAMPLE.get_or_init(|| on_sample);
    let action =
        Action { handler: handler as *const () as usize, flags: SA_SIGINFO_ONSTACK_RESTART, ..Action::default() };
    // SAFETY: as above, and the handler has the type that `SA_SIGINFO` calls for.
    handler_is_ours()
        || REGISTERS.is_some() && current_handler() == 0 && unsafe { sigaction(SAMPLE, &action, null_mut()) } == 0
}

/// The signals that a thread blocks.
#[derive(Clone, Copy)]
pub struct Mask(u64);

impl Mask {
    fn exchange(new: Option<Self>) -> Self {
        let (mut set, mut previous) = (SignalSet::default(), SignalSet::default());
        set[0] = new.map_or(0, |new| new.0);
        // SAFETY: both sets are as large as a `sigset_t`.
        unsafe { pthread_sigmask(SIG_SETMASK, if new.is_some() { &set } else { null() }, &mut previous) };
        Self(previous[0])
    }

    pub fn current() -> Self {
        Self::exchange(None)
    }

    pub fn of_thread(id: u64) -> Option<Self> {
        let status = std::fs::read(format!("/proc/self/task/{id}/status")).ok()?;
        let blocked = status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"SigBlk:"))?;
        u64::from_str_radix(std::str::from_utf8(blocked).ok()?.trim(), 16).ok().map(Self)
    }

    /// Whether the mask has the mark of a thread to sample. A thread that blocks every signal is not marked.
    pub fn is_marked(self) -> bool {
        self.0 >> (MARK - 1) & 1 == 1 && self.0 >> (SAMPLE - 1) & 1 == 0
    }

    /// Marks this thread, and returns the mask that it had.
    pub fn mark() -> Self {
        Self::exchange(Some(Self((Self::current().0 | 1 << (MARK - 1)) & !(1 << (SAMPLE - 1)))))
    }

    pub fn restore(self) {
        Self::exchange(Some(self));
    }
}

#[derive(Clone, Copy)]
pub struct Timer(usize);

impl Timer {
    pub fn on_thread(id: u64) -> Option<Self> {
        let (thread, mut timer) = (id as c_int, 0);
        let mut event = Event { value: 0, signal: SAMPLE, notify: SIGEV_THREAD_ID, thread, padding: [0; 13] };
        // SAFETY: `event` is at least as large as a `sigevent`, and has its layout.
        (unsafe { timer_create(cpu_clock(id), &mut event, &mut timer) } == 0).then_some(Self(timer))
    }

    /// Sets the timer. Both times are under a second, and 0 stops it. Returns the time that was left.
    pub fn set(self, first_ns: u64, period_ns: u64) -> u64 {
        let mut previous = Setting::default();
        // SAFETY: the timer exists, and both settings are valid.
        unsafe { timer_settime(self.0, 0, &[0, period_ns as c_long, 0, first_ns as c_long], &mut previous) };
        previous[3] as u64
    }

    pub fn delete(self) {
        // SAFETY: the timer exists.
        unsafe { timer_delete(self.0) };
    }
}

fn cpu_clock(thread: u64) -> c_int {
    const OF_THREAD: c_int = 6;
    !(thread as c_int) << 3 | OF_THREAD
}

/// `None` once the thread has ended.
pub fn thread_cpu_ns(thread: u64) -> Option<u64> {
    let mut time = [0; 2];
    // SAFETY: `time` has the layout of a `timespec`.
    (unsafe { clock_gettime(cpu_clock(thread), &mut time) } == 0)
        .then(|| time[0] as u64 * 1_000_000_000 + time[1] as u64)
}

/// Copies this process's memory without ever faulting, even if another thread unmaps it meanwhile.
pub fn copy_own_memory(own_id: u32, address: usize, into: &mut [u8]) -> bool {
    let (from, length) = ([address, into.len()], into.len());
    // SAFETY: `into` has room, and the system checks the rest.
    unsafe { process_vm_readv(own_id, &[into.as_mut_ptr() as usize, length], 1, &from, 1, 0) == length as isize }
}

/// Whether [`copy_own_memory`] works. Some containers forbid it.
pub fn may_copy_own_memory() -> bool {
    copy_own_memory(std::process::id(), &raw const ON_SAMPLE as usize, &mut [0])
}

pub fn thread_ids() -> BTreeSet<u64> {
    let entries = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
