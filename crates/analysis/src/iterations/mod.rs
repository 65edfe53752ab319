//! A program's main loop, found with no markers. The field names are the report's JSON.
//!
//! A [`Unit`] is chosen from a sample of the commands. A [`Tracker`] then cuts all the steps into iterations at the
//! unit's anchor, and gives them to [`statistics`]. `docs/iterations.md` states the rules.

mod boundaries;
mod class;
mod iteration;
mod statistics;
mod symbol;
mod tracker;
mod unit;

use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};
pub use boundaries::Boundaries;
use serde::Serialize;
pub(crate) use tracker::Tracker;
pub(crate) use unit::Unit;

#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Iterations {
    pub count: u64,
    /// From the first iteration's first enqueue to the end of the last iteration. Where the host runs ahead, the steady
    /// state begins only when the device gets to it.
    pub start_ns: u64,
    pub end_ns: u64,
    /// How many of the first iterations compiled something or were slow. The rest are the steady state.
    pub warm_up: u64,
    pub steady_from_ns: u64,
    /// Of the steady state; of its untimed stretches, if `is_undisturbed`.
    pub median_ns: u64,
    /// `None` if most iterations were measured only together, between the host's waits. The median is then of those means.
    pub p95_ns: Option<u64>,
    /// Whether the times are those of iterations that `--overhead` left untimed.
    pub is_undisturbed: bool,
    /// An iteration's time, less what recording added.
    pub alone_ns: Option<u64>,
    /// The share of an iteration in which no device works, leaving out what recording added. `None` if timing has
    /// lengthened the commands so much that they would not fit.
    pub idle_share: Option<f64>,
    /// The loop's share of all the time that its process spends in kernels. `None` if that has none.
    pub kernel_share: Option<f64>,
    /// The commands that every iteration has, those with most time first.
    pub commands: Vec<CommandRow>,
    /// `None` if no iteration had all its commands timed.
    pub typical: Option<Typical>,
    pub outlier_count: u64,
    /// The longest first.
    pub outliers: Vec<Outlier>,
    /// When the steady state's calls were made, which is earlier if the host runs ahead.
    #[serde(skip)]
    pub steady_calls: Range<u64>,
    #[serde(skip)]
    pub boundaries: Boundaries,
    /// Iterations from all through the steady state, in order.
    #[serde(skip)]
    pub(crate) samples: Vec<Sample>,
    /// How many commands in the steady state were timed, and how many of those only because of the agent.
    #[serde(skip)]
    pub(crate) timed_commands: (u64, u64),
    /// How many of the steady state's commands are no part of the unit.
    #[serde(skip)]
    pub(crate) extra_commands: u64,
}

/// The commands of one name in an iteration.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "IterationCommand"))]
pub struct CommandRow {
    /// A kernel's name, or a kind of transfer.
    pub name: String,
    pub is_kernel: bool,
    pub count: u64,
    /// Their time in a typical iteration; their estimated mean, if the iterations are undisturbed.
    pub total_ns: Option<u64>,
}

/// The mean of the timed iterations whose lengths lie nearest their median.
#[derive(Clone, Copy, Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "TypicalIteration"))]
pub struct Typical {
    /// The sum of the next four.
    pub total_ns: u64,
    pub kernels_ns: u64,
    pub transfers_ns: u64,
    pub idle_ns: u64,
    /// The time that no device worked because of the recording.
    pub recording_ns: u64,
    /// Meanwhile on the host: blocked, in enqueues that do not block, and in other calls.
    pub waiting_ns: u64,
    pub enqueues_ns: u64,
    pub calls_ns: u64,
    #[serde(skip)]
    pub(crate) busiest_queue_ns: u64,
}

#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Outlier {
    /// Counts the iterations from 1.
    pub number: u64,
    pub start_ns: u64,
    pub duration_ns: u64,
    /// How it differs from a typical iteration, the greatest difference first.
    pub differences: Vec<Difference>,
}

#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "IterationDifference"))]
pub struct Difference {
    pub kind: DifferenceKind,
    /// The commands' name, where the kind is about commands.
    pub name: Option<String>,
    /// How many more of those commands there were.
    pub count: u64,
    /// How much more time went on it.
    pub extra_ns: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum DifferenceKind {
    ExtraCommands,
    SlowerCommands,
    Builds,
    /// The host was blocked, with no command of the iteration's known to be running.
    Waiting,
    /// Enqueues and other calls.
    Calls,
    /// The program's own code, or sleep.
    Host,
}

impl Iterations {
    pub fn steady_count(&self) -> u64 {
        self.count - self.warm_up
    }

    /// From the steady state's first call to its end: the time over which the host paid for recording it.
    pub(crate) fn recorded_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.steady_calls.start)
    }

    pub fn commands_in_each(&self) -> u64 {
        self.commands.iter().map(|row| row.count).sum()
    }
}

#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Sample {
    pub ns: u64,
    pub parts: Option<SampleParts>,
}

#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct SampleParts {
    /// The host's time in enqueues that do not block, and in other calls that do not wait.
    pub calls_ns: [u64; 2],
    pub waiting_ns: u64,
    pub kernels_ns: u64,
    pub busiest_queue_ns: u64,
}
