//! Work on captured dispatches. Each [`Job`] runs in a process of its own, so the worst that a kernel, a driver or
//! CUPTI can do is leave a stated gap.

mod after_run;
pub mod job;
mod kept;
pub mod lines;
pub mod seal;

use std::path::PathBuf;
use std::time::Duration;

pub use after_run::{Limits, Replays};
use clscope_format::layout::env::TEMPORARY;
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::Capture;
pub use job::Job;
pub use kept::{Filter, Kept};
use serde::de::DeserializeOwned;

use crate::launch::Environment;
use crate::probe::{Prober, Trouble};

/// Enough for a slow compiler.
const BASE_TIME_LIMIT: Duration = Duration::from_secs(120);
/// A replay runs its kernel many times, and a rewritten kernel is slower.
const RUNS_ALLOWED_FOR: u32 = 200;

pub struct Replayer<'a> {
    pub environment: Environment,
    pub folder: Option<PathBuf>,
    /// `None` for one that suits the kernel.
    pub time_limit: Option<Duration>,
    pub is_interrupted: &'a dyn Fn() -> bool,
}

impl Replayer<'_> {
    /// The answer is the last that the job gave, whether or not it got to the end.
    pub fn run<T: DeserializeOwned>(&self, job: Job, capture: &Capture) -> Result<T, Problem> {
        let suited =
            BASE_TIME_LIMIT + Duration::from_nanos(capture.original.original_ns.unwrap_or(0)) * RUNS_ALLOWED_FOR;
        let (environment, folder) = (self.environment.clone(), self.folder.clone());
        let prober = Prober { environment, folder, time_limit: self.time_limit.unwrap_or(suited) };
        let replay = format!("The replay of {}", capture.kernel);
        prober.replay(job, self.is_interrupted).unwrap_or_else(|trouble| {
            Err(match trouble {
                Trouble::Crashed(_) => Problem::error(
                    Code::ReplayCrashed,
                    format!("{replay} {trouble}."),
                    "Check that the kernel stays inside its buffers. If it does, the fault is the driver's or clscope's.",
                ),
                Trouble::Hung(_) => Problem::error(
                    Code::ReplayHung,
                    format!("{replay} {trouble}."),
                    "If it is only slow, raise --replay-timeout. A kernel that waits for the host, or for another kernel, \
                     cannot be replayed.",
                ),
                Trouble::Interrupted => Problem::warning(Code::NotReplayed, format!("{replay} was interrupted."), "Record again."),
                Trouble::Failed(cause) => {
                    Problem::error(Code::ReplayFailed, format!("{replay} failed: {cause}."), format!("Set {TEMPORARY} to a folder with room."))
                }
            })
        })
    }
}
