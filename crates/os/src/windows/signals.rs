//! Ctrl-C, and how helpers end. The console tells all of its processes at once, so nothing is passed on.

use std::os::windows::io::AsRawHandle;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::Threading::*;

use super::processes::Process;

static BLOCKS: AtomicUsize = AtomicUsize::new(0);
static IS_PENDING: AtomicBool = AtomicBool::new(false);

/// A guard: while it lives, Ctrl-C and Ctrl-Break do not end this process. The program does not inherit that.
pub struct Signals(());

extern "system" fn on_console_event(event: u32) -> i32 {
    if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        IS_PENDING.store(BLOCKS.load(SeqCst) > 0, SeqCst);
    } else {
        // The console is closing, and ends this process on return. It allows a few seconds, enough to finalize the trace.
        while BLOCKS.load(SeqCst) > 0 {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
    (BLOCKS.load(SeqCst) > 0).into()
}

impl Signals {
    pub fn block() -> Self {
        static HANDLER: Once = Once::new();
        // SAFETY: the handler only uses atomics.
        HANDLER.call_once(|| _ = unsafe { SetConsoleCtrlHandler(Some(on_console_event), 1) });
        BLOCKS.fetch_add(1, SeqCst);
        Self(())
    }

    pub fn discard(&self) {
        self.interrupted();
    }

    /// Whether Ctrl-C has come since the last look.
    pub fn interrupted(&self) -> bool {
        IS_PENDING.swap(false, SeqCst)
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        BLOCKS.fetch_sub(1, SeqCst);
        self.interrupted();
    }
}

/// Lets a fault end this process at once. A driver that crashes, or lacks a DLL, would otherwise wait behind a dialog.
pub fn die_of_faults() {
    // SAFETY: takes no pointer.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
}

/// Has this process killed when its parent ends. Ctrl-C does not reach a child in a process group of its own.
pub fn die_with_parent() {
    if let Some(parent) = Process::this().parent().and_then(|parent| parent.open(PROCESS_SYNCHRONIZE)) {
        std::thread::spawn(move || {
            // SAFETY: the handle is open.
            unsafe { WaitForSingleObject(parent.as_raw_handle(), INFINITE) };
            kill_self();
        });
    }
}

/// Ends this process at once. An orderly exit could get stuck in a driver.
pub fn kill_self() {
    // SAFETY: a process's own handle is always open.
    unsafe { TerminateProcess(GetCurrentProcess(), 1) };
}

/// Windows has no limit on the size of a process's files.
pub fn survive_file_size_limit() {}
