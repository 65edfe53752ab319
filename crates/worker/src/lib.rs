//! The one protocol for work in a child process, where the worst that a kernel, a driver or a vendor's library can do
//! is a stated [`Failure`].
//!
//! A [`Job`]'s type fixes its answer's. The parent gives one to a [`Worker`], which starts this executable again as
//! `internal work FOLDER`; that calls [`serve`]. Drivers write to stdout as they please, so the job and its answers are
//! JSON files in that folder. The child's input is closed to ask it to stop.

#![forbid(unsafe_code)]

mod child;
mod parent;

use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

pub use child::{Channel, Handler, log_file, serve};
use clscope_os::Environment;
pub use parent::{DEFAULT_TIME_LIMIT, Ended, Running, Worker};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub trait Job: Serialize + DeserializeOwned {
    /// A unique name, by which the child finds the job's [`Handler`].
    const NAME: &'static str;
    /// Whether the child is killed when its parent ends. If not, the job must watch [`Channel::is_open_after`].
    const DIES_WITH_PARENT: bool = true;
    /// How long such a job may outlive its parent. One that is stuck in a driver could keep a GPU's counters for ever.
    const GRACE: Duration = DEFAULT_TIME_LIMIT.saturating_mul(2);

    type Answer: Serialize + DeserializeOwned;

    /// Adjusts the child's environment. `scratch` is a folder that is deleted after the job.
    fn prepare(&self, _environment: &mut Environment, _scratch: &Path) {}

    /// Does the work, in the child.
    fn run(self, channel: &Channel<Self::Answer>) -> Self::Answer;
}

/// The files of a job's folder.
mod file {
    pub const NAME: &str = "name";
    pub const JOB: &str = "job";
    pub const INTERIM_ANSWER: &str = "interim";
    pub const FINAL_ANSWER: &str = "answer";
    /// Is touched while the job waits for something else, which does not count against its time limit.
    pub const WAITING: &str = "waiting";
    pub const STDERR: &str = "errors";
    pub const LOG: &str = "log";
}

/// Why a job has no answer. The variants' names are in `clscope doctor`'s JSON.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Failure {
    Failed(String),
    /// The signal, exception or status with which the child ended.
    Crashed(String),
    /// The time limit, in seconds.
    Hung(f64),
    Interrupted,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(reason) => out.write_str(reason),
            Self::Crashed(how) => write!(out, "crashed ({how})"),
            Self::Hung(seconds) => write!(out, "hung, with no answer in {} s", (seconds * 10.0).round() / 10.0),
            Self::Interrupted => out.write_str("was interrupted"),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Failed(format!("clscope could not run its check: {error}"))
    }
}
