//! Runs a replay in a worker process, and states as a problem whatever keeps it from answering.

use std::path::PathBuf;
use std::time::Duration;

use clscope_format::layout::env::TEMPORARY;
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_os::Environment;
use clscope_worker::{Failure, Worker};

use crate::jobs::{Replay, Task};

/// The least time limit, which is enough for a slow compiler.
const BASE_TIME_LIMIT: Duration = Duration::from_secs(120);
/// A replay runs its kernel many times, and a rewritten kernel is slower.
const RUNS_ALLOWED_FOR: u32 = 200;

pub struct Replayer<'a> {
    pub environment: Environment,
    pub folder: Option<PathBuf>,
    /// `None` for a time limit that suits the kernel.
    pub time_limit: Option<Duration>,
    pub is_interrupted: &'a dyn Fn() -> bool,
}

impl Replayer<'_> {
    /// Returns the task's last output, whether or not it got to the end.
    pub fn run<T: Task>(&self, task: T) -> Result<T::Output, Problem> {
        let capture = &task.replayable().capture;
        let suited =
            BASE_TIME_LIMIT + Duration::from_nanos(capture.original.original_ns.unwrap_or(0)) * RUNS_ALLOWED_FOR;
        let (environment, folder) = (self.environment.clone(), self.folder.clone());
        let worker = Worker { environment, folder, time_limit: self.time_limit.unwrap_or(suited) };
        let replay = format!("The replay of {}", capture.kernel);
        worker.run(&Replay(task), self.is_interrupted).unwrap_or_else(|failure| {
            Err(match failure {
                Failure::Crashed(_) => Problem::error(
                    Code::ReplayCrashed,
                    format!("{replay} {failure}."),
                    "Check that the kernel stays inside its buffers. If it does, the fault is the driver's or clscope's.",
                ),
                Failure::Hung(_) => Problem::error(
                    Code::ReplayHung,
                    format!("{replay} {failure}."),
                    "If it is only slow, raise --replay-timeout. A kernel that waits for the host, or for another kernel, \
                     cannot be replayed.",
                ),
                Failure::Interrupted => Problem::warning(Code::NotReplayed, format!("{replay} was interrupted."), "Record again."),
                Failure::Failed(cause) => {
                    Problem::error(Code::ReplayFailed, format!("{replay} failed: {cause}."), format!("Set {TEMPORARY} to a folder with room."))
                }
            })
        })
    }
}
