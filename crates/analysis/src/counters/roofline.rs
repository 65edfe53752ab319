//! Where a kernel stands against its device's measured peaks, and so what bounds it.

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::counters::{KernelCounters, Metric};
use serde::Serialize;

/// A kernel that reaches less than this share of both peaks is mostly waiting.
const NEAR_PEAK: f64 = 0.4;
/// A kernel that takes less time than this many empty launches is bound by its launch.
const LAUNCHES: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    Memory,
    Compute,
    Latency,
    Launch,
}

impl Bound {
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Compute => "compute",
            Self::Latency => "latency",
            Self::Launch => "launch",
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Roofline {
    pub bound: Bound,
    /// The arithmetic intensity; `None` if the kernel moves no bytes.
    pub operations_per_byte: Option<f64>,
    pub operations_per_second: f64,
    /// The traffic to and from the device's memory: measured if there are such counters, and else estimated.
    pub bytes_per_second: f64,
    /// The device's peak for this kernel's mix of operations.
    pub peak_operations_per_second: f64,
    pub peak_bytes_per_second: f64,
    /// Each rate over its peak. One above 1 shows that the estimate of the work is too high, and is not shown.
    pub compute_share: f64,
    pub memory_share: f64,
}

impl Roofline {
    pub fn of(kernel: &KernelCounters) -> Option<Self> {
        let (work, ns) = kernel.work.zip(kernel.replay_ns).filter(|&(_, ns)| ns > 0)?;
        let per_second = |amount: u64| amount as f64 / ns as f64 * 1e9;
        let measured = kernel.values.get(Metric::DRAM_BYTES_PER_SECOND.key).map(|(value, _)| value.as_f64());
        let (operations_per_second, bytes_per_second) =
            (per_second(work.operations), measured.unwrap_or(per_second(work.memory_bytes)));
        let (compute_share, memory_share) =
            (work.arithmetic_ns as f64 / ns as f64, bytes_per_second / work.peak_bytes_per_second);
        // With both estimates beyond the peaks, nothing is known.
        (compute_share < 1.0 || memory_share < 1.0 || ns < work.launch_ns.saturating_mul(LAUNCHES)).then_some(Self {
            bound: match () {
                _ if ns < work.launch_ns.saturating_mul(LAUNCHES) => Bound::Launch,
                _ if compute_share.max(memory_share) < NEAR_PEAK => Bound::Latency,
                _ if compute_share > memory_share => Bound::Compute,
                _ => Bound::Memory,
            },
            operations_per_byte: (bytes_per_second > 0.0).then(|| operations_per_second / bytes_per_second),
            operations_per_second,
            bytes_per_second,
            peak_operations_per_second: if compute_share > 0.0 {
                operations_per_second / compute_share
            } else {
                work.peak_operations_per_second
            },
            peak_bytes_per_second: work.peak_bytes_per_second,
            compute_share,
            memory_share,
        })
    }
}

#[cfg(test)]
mod tests {
    use clscope_model::profile::Work;

    use super::*;

    #[test]
    fn the_nearer_peak_is_the_bound_if_it_is_near() {
        let bound = |ns, arithmetic_ns, memory_bytes| {
            let work =
                Work { arithmetic_ns, memory_bytes, peak_bytes_per_second: 1e9, launch_ns: 5, ..Work::default() };
            Roofline::of(&KernelCounters { work: Some(work), replay_ns: Some(ns), ..KernelCounters::default() })
                .unwrap()
                .bound
        };
        let found = [bound(100, 90, 50), bound(100, 50, 90), bound(100, 20, 30), bound(9, 9, 9)];
        assert_eq!(found, [Bound::Compute, Bound::Memory, Bound::Latency, Bound::Launch]);
    }

    #[test]
    fn a_share_is_its_rate_over_its_peak_and_is_unknown_beyond_it() {
        let roofline = |arithmetic_ns, memory_bytes| {
            let work =
                Work { operations: 300, arithmetic_ns, memory_bytes, peak_bytes_per_second: 1e9, ..Work::default() };
            Roofline::of(&KernelCounters { work: Some(work), replay_ns: Some(100), ..KernelCounters::default() })
        };
        let cached = roofline(50, 400).unwrap();
        assert_eq!((cached.operations_per_second, cached.peak_operations_per_second), (3e9, 6e9));
        let figures = serde_json::json!(cached.figures());
        assert_eq!([&figures["compute_share"]["basis"], &figures["memory_share"]["basis"]], ["estimated", "unknown"]);
        assert!(roofline(120, 400).is_none());
    }
}
