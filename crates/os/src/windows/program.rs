//! Starts the program with the agent in it, and keeps track of all that it starts.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::ptr::{null, null_mut};
use std::time::Duration;

use clscope_format::layout::env;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_SUSPENDED, ResumeThread, WaitForSingleObject,
};

use super::command_line;
use super::executable::is_batch_file;
use super::processes::{Process, owned};
use super::signals::Signals;
use crate::Start;

/// How a process ended: its exit code, which after a crash is the exception's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct End(i32);

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        Self(status.code().unwrap_or(0))
    }
}

impl End {
    pub fn status(self) -> i32 {
        self.0
    }

    pub fn exit_code_and_signal(self) -> (Option<i32>, Option<i32>) {
        (Some(self.0), None)
    }

    /// The name of the exception that ended the process, or one of its children.
    pub fn cause(self) -> Option<String> {
        clscope_model::exit::exception_name(self.0)
    }
}

pub struct Program<'a> {
    pub process: Process,
    child: Child,
    signals: &'a Signals,
    job: Option<Job>,
    agent_error: Option<io::Error>,
}

impl<'a> Program<'a> {
    pub fn start(start: &Start<'_>, signals: &'a Signals) -> io::Result<Self> {
        let mut child = command(start).creation_flags(CREATE_SUSPENDED).spawn()?;
        let process = Process(child.id());
        let thread = process.first_thread().inspect_err(|_| _ = child.kill())?;
        let job = Job::holding(&child).inspect_err(|error| log::warn!("cannot follow children: {error}")).ok();
        let (handle, thread) = (child.as_raw_handle(), thread.as_raw_handle());
        let agent = start.environment.iter().find(|(name, _)| name == env::AGENT).map(|(_, path)| Path::new(path));
        // SAFETY: the process is new, and its thread is suspended until here.
        let agent_error = unsafe {
            let loaded = agent.map(|agent| clscope_agent::load_into(handle as usize, thread as usize, agent));
            ResumeThread(thread);
            loaded.and_then(Result::err)
        };
        agent_error.iter().for_each(|error| log::warn!("cannot load the agent into the program: {error}"));
        Ok(Self { process, child, signals, job, agent_error })
    }

    /// Why the agent could not be put into the program. The lack of an agent of its bitness is left out, since that has
    /// its own problem.
    pub fn why_agent_is_absent(&self) -> Option<&io::Error> {
        self.agent_error.as_ref().filter(|error| error.kind() != io::ErrorKind::NotFound)
    }

    /// Waits until the program ends, or for about `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Option<End> {
        let milliseconds = timeout.as_micros().div_ceil(1000).min(i32::MAX as u128) as u32;
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.child.as_raw_handle(), milliseconds) };
        // The console has sent it to the program too.
        if self.signals.interrupted() {
            log::info!("Ctrl-C");
        }
        self.child.try_wait().ok()?.map(End::from)
    }

    /// The program and all that it started, as far as they are still running.
    pub fn family(&self) -> Vec<Process> {
        self.job.as_ref().map_or_else(|| vec![self.process], Job::processes)
    }

    /// Always `None`: it is not measured on Windows.
    pub fn cpu_time(&self) -> Option<Duration> {
        None
    }

    /// Whether any process that the program started is still running, once the program has ended.
    pub fn has_survivors(&mut self) -> bool {
        // A console that Windows had to make for the program lingers a little.
        let is_console = |process: Process| process.name().is_none_or(|name| name.eq_ignore_ascii_case("conhost.exe"));
        self.family().into_iter().any(|process| process != self.process && !is_console(process))
    }
}

fn command(start: &Start<'_>) -> Command {
    let (mut command, arguments) = (Command::new(start.file), &start.arguments[1..]);
    // A batch file's arguments go through `cmd` once more, and `Command` escapes them for that.
    match command_line::as_typed(arguments).filter(|_| !is_batch_file(start.file)) {
        Some(typed) => command.raw_arg(typed),
        None => command.args(arguments),
    };
    command.env_clear().envs(start.environment.iter().cloned());
    start.folder.into_iter().for_each(|folder| _ = command.current_dir(folder));
    if start.stdout_to_stderr {
        command.stdout(io::stderr());
    }
    command
}

/// A job object that sets no limit, lets any process leave that asks to, and ends none when it is closed.
struct Job(OwnedHandle);

impl Job {
    fn holding(child: &Child) -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: the job is new, and the size is that of `limits`.
        unsafe {
            let job = owned(CreateJobObjectW(null(), null()))?;
            let holds = SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size) != 0
                && AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) != 0;
            if holds { Ok(Self(job)) } else { Err(io::Error::last_os_error()) }
        }
    }

    fn processes(&self) -> Vec<Process> {
        /// A `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room.
        #[repr(C)]
        struct List {
            assigned: u32,
            listed: u32,
            ids: [usize; 1024],
        }
        let mut list = List { assigned: 0, listed: 0, ids: [0; _] };
        let (job, answer, size) = (self.0.as_raw_handle(), (&raw mut list).cast(), size_of::<List>() as u32);
        // SAFETY: the size is that of `list`. With too little room, it lists as many as fit.
        unsafe { QueryInformationJobObject(job, JobObjectBasicProcessIdList, answer, size, null_mut()) };
        list.ids.iter().take(list.listed as usize).map(|&id| Process(id as u32)).collect()
    }
}

/// Keeps Ctrl-C from a helper.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

/// Kills a helper. Its own helpers follow, by [`super::signals::die_with_parent`].
pub fn kill_group(leader: &mut Child) {
    // Not waited for: a process stuck in a driver may never die.
    let _ = leader.kill();
}
