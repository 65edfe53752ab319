//! What the agent has learned of each kernel's time under `--overhead`, from the launches that it timed.

use std::collections::BTreeMap;

use super::launch_sampling::{Kind, bucket};

#[derive(Default)]
pub struct KernelTimes {
    /// The events of timed launches. Of two that collide, the older is forgotten.
    pending: BTreeMap<usize, (u64, Kind)>,
    pub kernels: BTreeMap<Kind, Kernel>,
}

#[derive(Default)]
pub struct Kernel {
    in_bursts: u64,
    in_latest_burst: u64,
    pub streaks: u64,
    /// How many times have been read, the latest, their sum, and the sum of the differences between neighbours.
    pub count: u64,
    latest_ns: u64,
    pub total_ns: f64,
    pub differences_ns: f64,
}

impl Kernel {
    pub fn mean_ns(&self) -> f64 {
        self.total_ns / self.count.max(1) as f64
    }

    /// The time of its launches in bursts: those show how often each kernel runs.
    pub fn in_bursts_ns(&self) -> f64 {
        self.mean_ns() * self.in_bursts as f64
    }
}

impl KernelTimes {
    pub fn begin_burst(&mut self) {
        self.kernels.values_mut().for_each(|kernel| kernel.in_latest_burst = 0);
    }

    pub fn count_in_burst(&mut self, kind: Kind) {
        let kernel = self.kernels.entry(kind).or_default();
        (kernel.in_bursts, kernel.in_latest_burst) = (kernel.in_bursts + 1, kernel.in_latest_burst + 1);
    }

    /// About how long the device takes over the latest burst's kernels. `None` while one of them has never been seen to end.
    pub fn latest_burst_ns(&self) -> Option<f64> {
        let in_burst = self.kernels.values().filter(|kernel| kernel.in_latest_burst > 0);
        in_burst.map(|kernel| (kernel.count > 0).then(|| kernel.mean_ns() * kernel.in_latest_burst as f64)).sum()
    }

    pub fn expect(&mut self, event: u64, kind: Kind) {
        self.pending.insert(bucket(event), (event, kind));
    }

    pub fn learn(&mut self, event: u64, ns: u64) {
        let pending = self.pending.remove(&bucket(event)).filter(|&(expected, _)| expected == event);
        // A kernel's first launches, which are often slow, have no entry yet.
        let Some(kernel) = pending.and_then(|(_, kind)| self.kernels.get_mut(&kind)) else { return };
        kernel.differences_ns += if kernel.count > 0 { ns.abs_diff(kernel.latest_ns) as f64 } else { 0.0 };
        (kernel.count, kernel.latest_ns, kernel.total_ns) = (kernel.count + 1, ns, kernel.total_ns + ns as f64);
    }
}
