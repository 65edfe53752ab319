//! The report's table of a job's ranks.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::Serialize;

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Cluster {
    /// The number of ranks that the job had.
    pub size: Option<u32>,
    pub hosts: usize,
    /// The most by which two ranks' times may be out, if that is known.
    pub alignment_error_ns: Option<u64>,
    /// The part of the busiest rank's kernel time that an even division would save.
    pub imbalance: Option<f64>,
    pub busiest_rank: Option<u32>,
    pub ranks: Vec<RankRow>,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct RankRow {
    pub rank: u32,
    pub host: String,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub start_ns: u64,
    pub end_ns: Option<u64>,
    #[serde(flatten)]
    pub load: Load,
}

#[derive(Clone, Copy, Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Load {
    pub calls: u64,
    pub dispatches: u64,
    pub kernel_ns: u64,
    pub transfer_ns: u64,
    /// The time spent in blocking calls.
    pub blocked_ns: u64,
}
