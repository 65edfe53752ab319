//! The launcher takes signals by blocking them and waiting. It installs no handler, so the program
//! inherits exactly the dispositions that it would have had.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use libc::{SIG_DFL, SIG_IGN, SIGCHLD, SIGPIPE, sigset_t};

const RELAYED: [i32; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM, libc::SIGTERM];

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Notes whether SIGPIPE was ignored. Rust ignores it before `main`, so this has to run earlier still.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_pipe() {
        // SAFETY: ignoring a signal runs no code.
        PIPE_WAS_IGNORED.store(unsafe { libc::signal(SIGPIPE, SIG_IGN) } == SIG_IGN, Relaxed);
    }
    note_pipe
};

pub(super) struct Received {
    pub signal: i32,
    pub from_kernel: bool,
}

/// A guard: while it lives, no relayed signal ends this process. There must be no other thread.
pub struct Signals(pub(super) Inherited);

#[derive(Clone, Copy)]
pub(super) struct Inherited {
    mask: sigset_t,
    child_was_ignored: bool,
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> sigset_t {
    // SAFETY: zeros are an empty set, and the set is valid for writing.
    unsafe {
        let mut set = MaybeUninit::zeroed().assume_init();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

fn take(signals: impl IntoIterator<Item = i32>, timeout: Duration) -> Option<Received> {
    let timeout = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
    // SAFETY: zeros are a valid `siginfo_t`, and all three pointers are valid.
    unsafe {
        let mut details: libc::siginfo_t = MaybeUninit::zeroed().assume_init();
        let signal = libc::sigtimedwait(&set_of(signals), &mut details, &timeout);
        (signal > 0).then_some(Received { signal, from_kernel: details.si_code == libc::SI_KERNEL })
    }
}

/// A descriptor that is readable while [`Signals::wait`] would return at once.
pub(super) fn descriptor() -> Option<File> {
    // SAFETY: the set is valid, and the descriptor is new.
    unsafe {
        let fd = libc::signalfd(-1, &set_of(RELAYED.into_iter().chain([SIGCHLD])), libc::SFD_CLOEXEC);
        (fd >= 0).then(|| File::from_raw_fd(fd))
    }
}

impl Signals {
    pub fn block() -> Self {
        // With SIGXFSZ blocked, passing `ulimit -f` is an error like any other.
        let (blocked, mut mask) = (set_of(RELAYED.into_iter().chain([SIGCHLD, libc::SIGXFSZ])), set_of([]));
        // SAFETY: both sets are valid. Were SIGCHLD left ignored, the exit status would be lost.
        unsafe {
            libc::sigprocmask(libc::SIG_BLOCK, &blocked, &mut mask);
            Self(Inherited { mask, child_was_ignored: libc::signal(SIGCHLD, SIG_DFL) == SIG_IGN })
        }
    }

    /// Waits for a relayed signal. Returns early, with nothing, when a child ends.
    pub(super) fn wait(&self, timeout: Duration) -> Option<Received> {
        take(RELAYED.into_iter().chain([SIGCHLD]), timeout).filter(|received| received.signal != SIGCHLD)
    }

    pub fn discard(&self) {
        self.wait(Duration::ZERO);
    }

    /// Whether Ctrl-C or SIGTERM has come since the last look.
    pub fn interrupted(&self) -> bool {
        take([libc::SIGINT, libc::SIGTERM], Duration::ZERO).is_some()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        while take(RELAYED.into_iter().chain([libc::SIGXFSZ]), Duration::ZERO).is_some() {}
        // SAFETY: the set is valid.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.0.mask, std::ptr::null_mut()) };
    }
}

impl Inherited {
    /// Puts back the inherited mask and dispositions. It is safe between `fork` and `exec`.
    pub fn restore(&self) -> io::Result<()> {
        let disposition = |ignored| if ignored { SIG_IGN } else { SIG_DFL };
        // SAFETY: no handler is involved, and the set is valid.
        let status = unsafe {
            libc::signal(SIGPIPE, disposition(PIPE_WAS_IGNORED.load(Relaxed)));
            libc::signal(SIGCHLD, disposition(self.child_was_ignored));
            libc::sigprocmask(libc::SIG_SETMASK, &self.mask, std::ptr::null_mut())
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

/// Lets a fault end this process. Rust's own handlers, which report stack overflows, would swallow one that a driver
/// raises.
pub fn die_of_faults() {
    for signal in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: no handler is involved.
        unsafe { libc::signal(signal, SIG_DFL) };
    }
}

/// Has this process killed when its parent ends. Ctrl-C does not reach a child in a process group of its own.
pub fn die_with_parent() {
    // SAFETY: takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
}

/// Ends this process at once. An orderly exit could get stuck in a driver.
pub fn kill_self() {
    // SAFETY: takes no pointer.
    unsafe { libc::raise(libc::SIGKILL) };
}

/// Makes passing `ulimit -f` an error like any other, for a reader, which can do without its caches and its spool.
pub fn survive_file_size_limit() {
    extern "C" fn do_nothing(_: i32) {}
    // SAFETY: the handler does nothing. Unlike ignoring the signal, it is not inherited.
    unsafe { libc::signal(libc::SIGXFSZ, do_nothing as extern "C" fn(i32) as libc::sighandler_t) };
}
