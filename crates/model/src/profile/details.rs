//! What a replay can tell of a line or a kernel, besides its cost.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use crate::capture::Original;

/// The one dispatch that was measured, and how faithful its replay was.
#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Replay {
    #[serde(flatten)]
    pub original: Original,
    /// The median of unedited replays. Lines' times and cycles are shares of this.
    pub replay_ns: u64,
    /// Whether the caches were emptied before each replay, to be as the original found them.
    #[serde(default)]
    pub cold_caches: bool,
    /// The time of the version that was sampled, if it stands in for the kernel's speed.
    pub sampled_ns: Option<u64>,
    /// Whether the measured version's output equals the unedited one's, but for rounding. `None` if that changes from
    /// run to run.
    pub output_matches: Option<bool>,
    /// How often the measured version ran.
    pub launches: u64,
}

/// What the GPU's own sampler and counters found on a line.
#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Hardware {
    /// What the line's cost was spent on, the most first.
    pub stalls: Vec<Stall>,
    /// The share of the kernel that is spent, on whatever line, waiting for this line's loads.
    pub load_wait_share: f64,
    /// The lines whose loads this one waits for, the longest first.
    pub waits_for: Vec<Place>,
    /// The line's instructions in each dispatch, counted once for a whole warp.
    pub instructions: Option<u64>,
    /// How many of a warp's 32 lanes were active, on average.
    pub active_lanes: Option<f64>,
    /// The 32-byte pieces of global memory that the line's accesses touched, and the fewest that would hold the same
    /// data.
    pub sectors: Option<u64>,
    pub ideal_sectors: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Stall {
    /// The vendor's name for the stall.
    pub reason: String,
    pub meaning: String,
    /// The stall's share of the line's cost.
    pub share: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "SourceLine"))]
pub struct Place {
    pub file: String,
    pub line: u32,
}

/// What `counts` found on a line, each kind in the order in which it is written.
#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Counted {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<Branch>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loops: Vec<Trips>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accesses: Vec<Access>,
}

/// An `if`.
#[derive(Clone, Debug, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Branch {
    pub taken: u64,
    pub not_taken: u64,
    /// How often a wave of neighbouring work-items went both ways, in a sample.
    pub divergence: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Trips {
    /// How often the loop was reached.
    pub entries: u64,
    pub iterations: u64,
    pub mean_trips: Option<f64>,
    pub max_trips: u64,
    /// The divergence of the loop's condition, as for a [`Branch`].
    pub divergence: Option<f64>,
}

/// A read or write of global memory. Its figures come from a sample of work-groups.
#[derive(Clone, Debug, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Access {
    pub text: String,
    pub writes: bool,
    pub bytes: Option<u64>,
    /// The step from one work-item's address to the next one's. `None` if there is no usual step.
    pub stride_bytes: Option<i64>,
    /// The share that a wave uses of the cache lines that it fetches for this access.
    pub line_use: Option<f64>,
}

/// What one dispatch did, by `counts`. Operations are as written, less what a compiler would fold or hoist.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Work {
    pub operations: u64,
    /// The operations in floating point, of either precision. A multiply-add is two.
    pub float_operations: u64,
    pub double_operations: u64,
    /// What the kernel read and wrote of global memory.
    pub global_bytes: u64,
    /// What the kernel must have moved to or from the device's memory, by the sampled patterns and the buffers' sizes.
    pub memory_bytes: u64,
    /// What the operations would take with the whole device at its measured rate for each kind.
    pub arithmetic_ns: u64,
    /// The device's measured limits: for multiply-adds, for its memory, and for a kernel that does nothing.
    pub peak_operations_per_second: f64,
    pub peak_bytes_per_second: f64,
    pub launch_ns: u64,
}

/// The part of a kernel's time that one line could do without.
#[derive(Clone, Debug, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Avoidable {
    pub fault: Fault,
    pub file: String,
    pub line: u32,
    pub share: f64,
    /// Whether the share is a measured saving, and no estimate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_measured: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, BorshSerialize, BorshDeserialize,
)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    Uncoalesced,
    Divergence,
    /// Double precision, on a device that is slow at it.
    Doubles,
}
