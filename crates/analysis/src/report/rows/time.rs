//! The report's division of the wall time, and its tables of devices and transfers.

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::Device;
use clscope_model::stored;
use serde::Serialize;

#[derive(Debug, Default, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Wall {
    pub total_ns: u64,
    /// A kernel, or a command buffer, was running.
    pub kernels_ns: u64,
    pub transfers_ns: u64,
    pub builds_ns: u64,
    /// The host was blocked in OpenCL, and no device had anything running.
    pub waiting_ns: u64,
    /// The host was doing something else, and no device had anything running.
    pub idle_ns: u64,
    /// The recording was paused, or the time lies outside the report's limit.
    pub paused_ns: u64,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct DeviceRow {
    #[serde(flatten)]
    pub device: Device,
    pub commands: u64,
    /// The time in which the device ran any command.
    pub busy_ns: u64,
}

#[derive(Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct TransferRow {
    #[borsh(deserialize_with = "stored::interned")]
    pub kind: &'static str,
    pub count: u64,
    pub bytes: Option<u64>,
    /// Transfers that `bytes` leaves out, because their arguments do not give a size.
    pub unsized_count: u64,
    pub total_ns: Option<u64>,
    /// Whether `total_ns` includes an estimate for the transfers that `--overhead` left untimed.
    pub estimated: bool,
    /// How many of those it leaves out, because none like them was timed.
    pub unestimated: u64,
    /// The rate over the transfers that have both a size and a time. Maps often move nothing, so they have none.
    pub bytes_per_second: Option<f64>,
}

#[derive(Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Overhead {
    /// Always true: the overhead is counts from the trace at fixed prices.
    pub estimated: bool,
    pub total_ns: u64,
    pub calls_ns: u64,
    /// The cost of asking for commands' events, and of reading their times.
    pub timing_ns: u64,
    /// The time that captures held threads up, as measured.
    pub capture_ns: u64,
    /// The time that taking stacks did, as measured.
    pub stacks_ns: u64,
    /// The share of the wall time, for the process that paid most.
    pub share: f64,
    /// The steady state's recorded time over its time alone: 1 is none. `None` if the program has no loop.
    pub slowdown: Option<f64>,
    /// Whether that was measured against stretches that were not timed. If not, it was priced.
    pub slowdown_measured: bool,
    /// Whether those stretches ran with forced profiling too, so that its cost is missing from the slowdown.
    pub slowdown_is_lower_bound: bool,
    /// Whether the prices came from a calibration of the driver.
    pub calibrated: bool,
    /// The time that the slowdown comes to, which idle time and savings leave out. 0 if it is too small to matter.
    pub added_ns: u64,
}

/// The part of the run that a report is limited to.
#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct LimitRow {
    /// The part, in words.
    pub name: String,
    /// The length of the part, with the time for which its commands ran on.
    pub counted_ns: u64,
    /// The rest of the run, which the wall time and the critical path count under `paused_ns`.
    pub outside_ns: u64,
}
