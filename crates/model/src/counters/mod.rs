//! What `--counters` found. The field names are those of `counters.json`.

mod metric;
mod readings;
mod resources;

use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
pub use metric::{Metric, Unit};
pub use readings::{Gaps, Quantity, RawCounters, Reading};
pub use resources::Resources;
use serde::{Deserialize, Serialize};

use crate::Problem;
#[allow(deprecated)]
pub use crate::deprecated::{Amounts, OF_ANY_DEVICE, OF_CPUS, OF_GPUS};
use crate::profile::{Avoidable, Work};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub kernels: Vec<KernelCounters>,
    /// The dispatches that could be told apart in the live program, in order of their start.
    pub dispatches: Vec<DispatchCounters>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "CounterValue"))]
#[serde(untagged)]
pub enum Value {
    Whole(u64),
    Ratio(f64),
}

/// Metrics' values, by their keys.
pub type Values = BTreeMap<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "CounterSource"))]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The mean over the program's own dispatches.
    Live,
    Replay,
    Counts,
    /// The mean over the rows of another profiler's file.
    File,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelCounters {
    pub name: String,
    pub build: Option<String>,
    pub device: String,
    /// Each metric's value for one dispatch, by its key.
    pub values: BTreeMap<String, (Value, Source)>,
    /// Why each of the device's other metrics is unknown, by its key.
    pub reasons: BTreeMap<String, String>,
    #[serde(flatten)]
    pub compiled: Compiled,
    pub work: Option<Work>,
    /// The time of the dispatch that did the `work`.
    pub replay_ns: Option<u64>,
    pub avoidable: Vec<Avoidable>,
}

/// What only the compiler and the driver know of a kernel.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Compiled {
    pub resources: Option<Resources>,
    /// The work-group size that the driver chose, if the program left that to it.
    pub chosen_group_size: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DispatchCounters {
    /// With the process, the driver's own start time names the dispatch.
    pub pid: u64,
    pub raw_start_ns: u64,
    /// The dispatch's start, from its launcher's.
    pub start_ns: u64,
    pub end_ns: u64,
    pub values: Values,
}

impl Value {
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Whole(count) => count as f64,
            Self::Ratio(ratio) => ratio,
        }
    }
}
