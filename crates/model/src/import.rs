//! What another profiler's files say, beyond what fits in calls and commands.

use borsh::{BorshDeserialize, BorshSerialize};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::counters::{DispatchCounters, Resources, Values};

/// Goes with a [`crate::Trace`] that was made from such files. Its ticks are the files' own nanoseconds.
#[derive(Debug, Default)]
pub struct Import {
    pub coverage: Coverage,
    /// Calls from here on have no times in the files. They are laid end to end, only to keep their order.
    pub untimed_from_ns: u64,
    /// By thread and start, the rows that stand for several calls.
    pub repeats: FxHashMap<(u64, u64), u64>,
    pub kernels: Vec<StatedKernel>,
    pub dispatches: Vec<DispatchCounters>,
}

/// What the files can vouch for. The field names are JSON.
#[derive(Clone, Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Coverage {
    /// The one that gives the times comes first.
    pub files: Vec<String>,
    /// They list the program's calls, and not only its commands.
    pub has_calls: bool,
    /// They say when things happened, and not only how long they took.
    pub has_timeline: bool,
}

#[derive(Debug, Default)]
pub struct StatedKernel {
    pub name: String,
    pub device: String,
    /// The means for a dispatch, by the files' own names.
    pub counters: Values,
    pub resources: Resources,
    pub group_size: Option<u64>,
    pub occupancy: Option<f64>,
    /// The waves that there is room for: by groups, vector registers, scalar registers and local memory.
    pub waves: [Option<u64>; 4],
}
