//! The report's tables of what the host did: calls, builds and marked ranges.

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::Origin;
use clscope_model::manifest::Site;
use clscope_model::stored;
use serde::Serialize;

/// One function. The times cover the calls that returned.
#[derive(Clone, Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct CallRow {
    #[borsh(deserialize_with = "stored::interned")]
    pub name: &'static str,
    pub count: u64,
    /// How many more calls `--overhead` only counted, since they changed nothing. No other figure has them.
    pub repeats: u64,
    pub errors: u64,
    pub total_ns: Option<u64>,
    pub max_ns: Option<u64>,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct FailedCallRow {
    #[borsh(deserialize_with = "stored::interned")]
    pub name: &'static str,
    pub result: i32,
    pub error: String,
    pub count: u64,
}

/// One function, called from one place in the host code.
#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct SiteRow {
    #[serde(flatten)]
    pub site: Site,
    #[borsh(deserialize_with = "stored::interned")]
    pub name: &'static str,
    /// The kernel that the calls launched.
    pub kernel: Option<String>,
    /// That kernel's [`super::KernelRow::display_name`].
    pub display_name: Option<String>,
    #[serde(flatten)]
    pub cost: Cost,
}

/// All calls from one place in the host code.
#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct HostLineRow {
    /// `None` for the calls whose like never got a stack.
    pub site: Option<Site>,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "SiteCost"))]
pub struct Cost {
    pub count: u64,
    pub errors: u64,
    /// The time spent in the calls.
    pub total_ns: Option<u64>,
    /// The time that the calls' commands ran on the device.
    pub device_ns: Option<u64>,
    /// The part of `total_ns` in calls that block until commands finish.
    pub waiting_ns: Option<u64>,
    /// The bytes that the calls' commands moved.
    pub bytes: Option<u64>,
    /// How many of the calls have a stack.
    pub stacks: u64,
    /// Whether the figures include a share of like calls that have none.
    pub estimated: bool,
    /// Whether other places got a share of those too.
    #[serde(skip)]
    pub is_divided: bool,
}

/// One program text with one set of options.
#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct BuildRow {
    pub build: String,
    pub origin: Origin,
    pub options: String,
    /// How often the program was built.
    pub count: u64,
    pub total_ns: Option<u64>,
    pub failed: bool,
    /// The kernels that were created from the build.
    pub kernels: Vec<String>,
    /// What sets it apart from other builds that have a kernel of the same name.
    pub variant: Option<String>,
}

/// A marked range. Its figures include those of the ranges within it.
#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "MarkedRangeRow"))]
pub struct RangeRow {
    pub name: String,
    pub group: Option<String>,
    /// The nesting depth. The range lies within the nearest row above that is less deep.
    pub depth: usize,
    pub count: u64,
    /// The time that the host spent in the range.
    pub total_ns: u64,
    pub calls: u64,
    /// This and the next two cover the commands that were enqueued in the range, whenever they ran.
    pub dispatches: u64,
    pub kernel_ns: u64,
    pub transfer_ns: u64,
    /// The few kernels with most time.
    pub kernels: Vec<RangeKernel>,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct RangeKernel {
    pub name: String,
    pub display_name: String,
    pub count: u64,
    pub total_ns: u64,
}
