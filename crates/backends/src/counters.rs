//! How a back end reads a device's hardware counters.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::Replayable;
use clscope_model::counters::{Metric, Reading, Values};

use crate::Settings;

#[derive(Clone, Copy)]
pub struct HardwareCounters {
    /// For every kernel, each of these gets a value or the reason that it has none.
    pub metrics: &'static [Metric],
    /// The reason for a metric that has no value although the counters were read.
    pub why_absent: &'static str,
    pub live: Option<LiveCounters>,
    /// Measures one dispatch on a replay, for a kernel that the live readings do not cover.
    pub of_replay: fn(&Replayable, &Settings) -> Result<Values, Problem>,
}

/// Counters that are read at intervals while the program runs.
#[derive(Clone, Copy)]
pub struct LiveCounters {
    pub interval_ns: u64,
    pub collect: Collect,
}

#[derive(Clone, Copy)]
pub enum Collect {
    /// Starts in the launcher, with a folder for its readings. For counters that the program must inherit.
    InLauncher(fn(&Path) -> Result<Box<dyn Collector>, Problem>),
    /// Runs in a worker process until the session ends. For a vendor's library, whose faults must not reach the
    /// launcher.
    InWorker(fn(&Settings, Session<'_>) -> Result<(), Problem>),
}

/// Reads counters beside the program.
pub trait Collector {
    /// Stops, and returns the file of [`Reading`]s, whose times are on the system's clock.
    fn finish(self: Box<Self>) -> Result<BufReader<File>, Problem>;
}

/// The problem of a collector that did not run, or did not finish. `cause` ends a sentence.
pub fn no_live_counters(cause: &str) -> Problem {
    Problem::note(
        Code::NoCounters,
        format!("No dispatch has counters of its own: {cause}"),
        "Kernels' counters come from replays, where those work. `clscope doctor` checks them.",
    )
}

/// A collector's link to the launcher, from a worker process.
pub struct Session<'a> {
    /// Must be called once the counters are being read. The program is not started before that.
    pub started: &'a dyn Fn(),
    pub is_running: &'a dyn Fn() -> bool,
    pub store: &'a mut dyn FnMut(Reading),
}
