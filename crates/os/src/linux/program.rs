//! Starts the program and looks after it, much as a shell would.

use std::ffi::{CString, OsString, c_char};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use super::processes::Process;
use super::signals::{Received, Signals};
use crate::{Executable, Start};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Killed(i32),
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or_else(|| Self::Exited(status.code().unwrap_or(0)), Self::Killed)
    }
}

impl End {
    /// The exit status, as a shell gives it.
    pub fn status(self) -> i32 {
        match self {
            Self::Exited(code) => code,
            Self::Killed(signal) => 128 + signal,
        }
    }

    pub fn exit_code_and_signal(self) -> (Option<i32>, Option<i32>) {
        match self {
            Self::Exited(code) => (Some(code), None),
            Self::Killed(signal) => (None, Some(signal)),
        }
    }

    /// The name of the signal that killed the process or, going by its status, one of its children.
    pub fn cause(self) -> Option<String> {
        (self.status() > 128).then(|| clscope_model::exit::signal_name(self.status() - 128))
    }
}

pub struct Program<'a> {
    pub process: Process,
    signals: &'a Signals,
    witness: Option<Witness>,
    /// This process's descendants from before the program started.
    helpers: Vec<Process>,
}

impl<'a> Program<'a> {
    pub fn start(start: &Start<'_>, signals: &'a Signals) -> io::Result<Self> {
        // Orphans then stay among our descendants, where they can be seen.
        // SAFETY: takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
        let helpers = Process::this().descendants();
        let process = match spawn(start, start.file, start.arguments.to_vec(), signals) {
            Err(error)
                if error.raw_os_error() == Some(libc::ENOEXEC)
                    && matches!(Executable::read(start.file), Executable::Text) =>
            {
                let arguments =
                    ["sh".into(), start.file.into()].into_iter().chain(start.arguments[1..].iter().cloned());
                spawn(start, Path::new("/bin/sh"), arguments.collect(), signals)
            }
            spawned => spawned,
        }?;
        Ok(Self { process, signals, witness: Witness::start(), helpers })
    }

    /// Always `None`: on Linux the loader brings the agent in, later.
    pub fn why_agent_is_absent(&self) -> Option<&io::Error> {
        None
    }

    /// Passes on signals until the program ends, or for about `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Option<End> {
        if let Some(received) = self.signals.wait(timeout) {
            self.relay(received);
        }
        self.reap()
    }

    fn reap(&mut self) -> Option<End> {
        let (mut status, mut end) = (0, None);
        // SAFETY: `status` is valid for writing.
        while let pid @ 1.. = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
            if pid as u32 == self.process.0 {
                end = Some(ExitStatus::from_raw(status).into());
            }
            self.helpers.retain(|helper| helper.0 != pid as u32);
            self.witness.take_if(|witness| witness.0.id() == pid as u32).into_iter().for_each(std::mem::forget);
        }
        end
    }

    /// Passes a signal on. The program must get each once, and one sent to the whole group has reached it already.
    fn relay(&mut self, Received { signal, from_kernel }: Received) {
        let witnessed = self.witness.as_ref().and_then(|witness| Process(witness.0.id()).has_pending(signal));
        if witnessed == Some(true) {
            self.witness = Witness::start();
        }
        let went_to_group = witnessed.unwrap_or(from_kernel && signal != libc::SIGHUP);
        let pid = self.process.0 as libc::pid_t;
        // SAFETY: these take no pointer, and the program has not been reaped, so its id is its own.
        unsafe {
            let has_it = went_to_group && libc::getpgid(pid) == libc::getpgrp();
            log::info!("signal {signal}: {}", if has_it { "the program has it too" } else { "passing it on" });
            if !has_it {
                libc::kill(pid, signal);
            }
        }
    }

    /// The program and all that it started, as far as they are still running.
    pub fn family(&self) -> Vec<Process> {
        let mut family = Process::this().descendants();
        family.retain(|process| self.witness.as_ref().is_none_or(|witness| witness.0.id() != process.0));
        family.retain(|process| !self.helpers.contains(process));
        if family.is_empty() && self.process.executable().is_some() {
            // Not every kernel lists children.
            family.push(self.process);
        }
        family
    }

    /// The CPU time of the program and its descendants, as far as they have ended and been waited for.
    pub fn cpu_time(&self) -> Option<Duration> {
        // SAFETY: all zeros are a valid `rusage`, which is valid for writing.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) == 0).then_some(usage)?
        };
        let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        Some(time(usage.ru_utime) + time(usage.ru_stime))
    }

    /// Whether any process that the program started is still running, once the program has ended.
    pub fn has_survivors(&mut self) -> bool {
        self.witness = None;
        self.reap();
        !self.family().is_empty()
    }
}

/// An idle process in our group, with our signals blocked. A signal that is pending there was sent
/// to the group; nothing else tells that from one sent to us alone.
struct Witness(Child);

impl Witness {
    fn start() -> Option<Self> {
        // It reads our pipe, so it ends when we do, however that happens.
        Command::new("/bin/cat")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()
            .map(Self)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A list of C strings, with the null-ended array of pointers that `execve` takes.
struct CStrings {
    _strings: Vec<CString>,
    addresses: Vec<usize>,
}

impl CStrings {
    fn new(strings: impl IntoIterator<Item = OsString>) -> io::Result<Self> {
        let strings =
            strings.into_iter().map(|string| CString::new(string.into_vec())).collect::<Result<Vec<_>, _>>()?;
        let addresses = strings.iter().map(|string| string.as_ptr() as usize).chain([0]).collect();
        Ok(Self { _strings: strings, addresses })
    }

    fn as_ptr(&self) -> *const *const c_char {
        self.addresses.as_ptr().cast()
    }
}

/// Starts the program by calling `execve` itself: `Command` would sort the environment, and hand a binary for another
/// machine to the shell.
fn spawn(start: &Start<'_>, file: &Path, arguments: Vec<OsString>, signals: &Signals) -> io::Result<Process> {
    let mut command = Command::new(file);
    start.folder.into_iter().for_each(|folder| _ = command.current_dir(folder));
    if start.stdout_to_stderr {
        command.stdout(io::stderr());
    }
    let entries = start
        .environment
        .iter()
        .map(|(name, value)| OsString::from_iter([name, &"=".into(), value].map(OsString::as_os_str)));
    let (file, arguments, environment) =
        (super::files::c_path(file), CStrings::new(arguments)?, CStrings::new(entries)?);
    let inherited = signals.0;
    // SAFETY: the closure only makes system calls, on memory that was prepared before the fork.
    unsafe {
        command.pre_exec(move || {
            inherited.restore()?;
            libc::execve(file.as_ptr(), arguments.as_ptr(), environment.as_ptr());
            Err(io::Error::last_os_error())
        });
    }
    Ok(Process(command.spawn()?.id()))
}

/// Lets [`kill_group`] end all that a helper has started.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

pub fn kill_group(leader: &mut Child) {
    // SAFETY: takes no pointer, and the leader has not been reaped, so the group is its own.
    unsafe { libc::killpg(leader.id() as libc::pid_t, libc::SIGKILL) };
    // Not waited for: a process stuck in a driver may never die.
    let _ = leader.try_wait();
}
