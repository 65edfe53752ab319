//! What the length of a run depended on, and what the host did while no device had work.
//!
//! A [`HostRecorder`] turns a scan into a table of [`Step`]s. A [`StepReader`] gives each enqueue its command's times.
//! [`Chains`] and [`Gaps`] read the steps once, from the start, and so does the advice about waiting.

mod activities;
mod chains;
mod gaps;
mod kernel_sums;
mod late_compiling;
mod parts;
mod recorder;
mod schedule;
mod step;
mod step_table;
mod trail;

#[allow(deprecated)]
pub use crate::deprecated::{Leg, Route};
pub(crate) use activities::stretches;
use borsh::{BorshDeserialize, BorshSerialize};
pub(crate) use chains::{Awaited, Chains};
pub use gaps::GapRow;
pub(crate) use gaps::Gaps;
pub(crate) use late_compiling::LateCompiling;
pub use parts::{Part, Parts};
pub(crate) use recorder::{HostRecorder, HostTables};
use serde::Serialize;
pub(crate) use step::{Action, Enqueue, Step, StepCommand};
pub(crate) use step_table::StepReader;
pub use trail::{PathSegments, Segment};

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CriticalPath {
    /// The path's time by what it went on. The parts add up to the run's wall time.
    pub parts: Parts,
    /// The longest first.
    pub kernels: Vec<PathKernelRow>,
    /// Enqueues and waits that were passed over, because the trace settles them only very much later.
    pub left_out: u64,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct PathKernelRow {
    pub name: String,
    pub display_name: String,
    pub build: Option<String>,
    pub total_ns: u64,
}

/// The time in which no device ran a command.
#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Idle {
    pub gaps: u64,
    pub total_ns: u64,
    pub parts: Parts,
    /// What recording added, which the total and the parts leave out.
    pub recording_ns: u64,
    pub longest: Vec<GapRow>,
}
