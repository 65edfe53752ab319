//! What the kernel tells of the run's processes unasked, as far as it is allowed to.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::files::c_path;
use super::process_events::{self, Ring};
use crate::ProcessEvent;

/// The interval at which the rings are read. To poll them would have the kernel wake us at each exit of a thread of the
/// program.
const RING_GAP: Duration = Duration::from_millis(20);

pub struct Notices {
    /// Perf events, which tell of every process.
    events: Vec<File>,
    rings: Vec<Ring>,
    is_everywhere: bool,
    /// An inotify instance, which tells only that some process on this machine is starting OpenCL.
    opens: Option<File>,
    /// A signalfd that is never read. It ends a wait when a signal is pending.
    signals: Option<File>,
}

/// The descriptors of [`Notices`], for a child that inherits them.
#[derive(Serialize, Deserialize)]
pub struct SharedNotices {
    events: Vec<RawFd>,
    opens: Option<RawFd>,
}

impl Notices {
    /// Asks for notices of the processes that this one starts from now on, and of opens of `files` or of files in them.
    pub fn open(files: &[PathBuf]) -> Self {
        let opened = process_events::open_events().inspect_err(|error| log::info!("no perf events: {error}"));
        let (events, is_everywhere) = opened.unwrap_or_default();
        Self { events, rings: Vec::new(), is_everywhere, opens: watch_opens(files), signals: None }
    }

    pub fn descriptors(&self) -> impl Iterator<Item = &File> {
        self.events.iter().chain(&self.opens)
    }

    pub fn share(&self) -> SharedNotices {
        let events = self.events.iter().map(File::as_raw_fd).collect();
        SharedNotices { events, opens: self.opens.as_ref().map(File::as_raw_fd) }
    }

    /// # Safety
    /// This process has inherited the descriptors, and nothing else in it owns them.
    pub unsafe fn inherit(shared: &SharedNotices) -> Self {
        // SAFETY: passed on to the caller.
        let own = |&fd: &RawFd| unsafe { File::from_raw_fd(fd) };
        let (events, opens) = (shared.events.iter().map(own).collect(), shared.opens.as_ref().map(own));
        Self { events, rings: Vec::new(), is_everywhere: false, opens, signals: None }
    }

    /// Starts to keep process events. Their rings take from the memory that a user may lock for perf events.
    pub fn listen(&mut self) {
        let rings = self.events.iter().map(Ring::map).collect::<io::Result<_>>();
        self.rings = rings.inspect_err(|error| log::info!("cannot map perf events: {error}")).unwrap_or_default();
        self.events.truncate(self.rings.len());
        self.signals = super::signals::descriptor();
    }

    /// Whether [`Self::drain`] tells of every process, short of a [`ProcessEvent::Lost`].
    pub fn are_complete(&self) -> bool {
        self.is_everywhere && !self.rings.is_empty()
    }

    pub fn tell_of_opens(&self) -> bool {
        self.opens.is_some()
    }

    pub fn drain(&self) -> Vec<ProcessEvent> {
        process_events::drain(&self.rings)
    }

    /// Whether a watched file has been opened since the last call.
    pub fn take_opens(&self) -> bool {
        self.opens.as_ref().is_some_and(|mut opens| opens.read(&mut [0; 16 << 10]).is_ok())
    }

    /// Waits until there may be a notice, a signal is pending, or `timeout` has passed. Returns how long the caller has
    /// still to wait in its own way.
    pub fn wait(&self, timeout: Duration) -> Duration {
        let entry = |file: &File| libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let mut entries = Vec::from_iter(self.opens.iter().chain(&self.signals).map(entry));
        let timeout = if self.rings.is_empty() { timeout } else { timeout.min(RING_GAP) };
        let limit = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
        // SAFETY: the count is that of `entries`.
        let has_waited = self.signals.is_some()
            && unsafe { libc::ppoll(entries.as_mut_ptr(), entries.len() as _, &limit, std::ptr::null()) } >= 0;
        if has_waited { Duration::ZERO } else { timeout }
    }
}

fn watch_opens(files: &[PathBuf]) -> Option<File> {
    if files.is_empty() {
        return None;
    }
    // SAFETY: the descriptor is new, and the paths are C strings.
    unsafe {
        let fd = Some(libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC)).filter(|&fd| fd >= 0)?;
        let watched =
            files.iter().filter(|file| libc::inotify_add_watch(fd, c_path(file).as_ptr(), libc::IN_OPEN) >= 0);
        Some(File::from_raw_fd(fd)).filter(|_| watched.count() > 0)
    }
}
