//! Outliving the launcher: starts a helper that does, and finds the run's processes once they have no common parent.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use super::processes::Process;

/// Starts a helper in a session of its own, which signals to the job's process group do not reach. Of our descriptors
/// past stderr it gets only `shared`, under the same numbers: a pipe that it held would keep the reader waiting.
pub fn spawn_detached<'a>(command: &mut Command, shared: impl Iterator<Item = &'a File>) -> io::Result<Child> {
    let shared = Vec::from_iter(shared.map(File::as_raw_fd));
    let open = Vec::from_iter(numbers_in("/proc/self/fd").map(|fd| fd as i32).filter(|&fd| fd > libc::STDERR_FILENO));
    // SAFETY: the closure only makes system calls, on memory that was prepared before the fork.
    unsafe {
        command.pre_exec(move || {
            open.iter().for_each(|&fd| _ = libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC));
            shared.iter().for_each(|&fd| _ = libc::fcntl(fd, libc::F_SETFD, 0));
            libc::setsid();
            Ok(())
        });
    }
    command.current_dir("/").spawn()
}

fn numbers_in(folder: &str) -> impl Iterator<Item = u32> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub struct Orphans {
    /// The `NAME=VALUE` entry of the program's environment by which its descendants are recognised.
    mark: Vec<u8>,
    /// The run's process ids, each with its start time, since an id can be reused.
    known: BTreeMap<u32, u64>,
}

impl Orphans {
    /// Tracks the processes that started after this one with `variable` set to `value`, and their descendants.
    pub fn new(variable: &str, value: &Path) -> Self {
        Self {
            mark: [variable.as_bytes(), b"=", value.as_os_str().as_encoded_bytes()].concat(),
            known: BTreeMap::new(),
        }
    }

    /// The run's processes that are still running. `others` are known to belong to it.
    pub fn list(&mut self, others: impl IntoIterator<Item = Process>) -> Vec<Process> {
        let before = self.known.len();
        self.known.retain(|&pid, started| Process(pid).started() == Some(*started));
        let has_lost_some = self.known.len() < before;
        self.add(others);
        if has_lost_some || self.known.is_empty() {
            self.add(self.marked());
        }
        if self.known.is_empty() {
            // A process shows no environment in the middle of an exec, and may fork and end during a search.
            std::thread::sleep(std::time::Duration::from_millis(20));
            self.add(self.marked());
        }
        self.add(Vec::from_iter(self.known.keys().flat_map(|&pid| Process(pid).descendants())));
        self.known.keys().copied().map(Process).collect()
    }

    fn add(&mut self, processes: impl IntoIterator<Item = Process>) {
        self.known.extend(processes.into_iter().filter_map(|process| Some((process.0, process.started()?))));
    }

    fn marked(&self) -> Vec<Process> {
        let since = Process::this().started();
        let has_mark = |all: Vec<u8>| all.split(|&byte| byte == 0).any(|entry| entry == self.mark);
        let recent = numbers_in("/proc").map(Process).filter(|process| process.started() >= since);
        recent.filter(|process| process.environment().is_some_and(has_mark)).collect()
    }
}
