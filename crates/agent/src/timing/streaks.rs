//! Which kernel `--overhead` times in its next streak: launches in a row, between bursts.
//!
//! A few bursts cannot tell the total of a kernel whose time varies, such as one that works only in some steps. Timing
//! that kernel alone costs a fraction of timing its iterations whole.

use std::collections::BTreeMap;

use super::launch_sampling::{Kind, bucket};

/// A kernel gets streaks until its mean has about this standard error.
const ENOUGH_ERROR: f64 = 0.008;
/// It must also have this share of all kernels' time.
const LEAST_SHARE: f64 = 0.02;
/// A kernel that looked steady in a few launches may not be, so its differences start at this many times its mean.
const DOUBT: f64 = 4.0;
/// A kernel that is shorter on average gets none. On NVIDIA's driver its time is mostly stamping, which a streak changes.
const LEAST_NS: f64 = 10_000.0;

#[derive(Default)]
pub struct Streaks {
    /// The events of timed launches. Of two that collide, the older is forgotten.
    pending: BTreeMap<usize, (u64, Kind)>,
    kernels: BTreeMap<Kind, Kernel>,
}

#[derive(Default)]
struct Kernel {
    in_bursts: u64,
    streaks: u64,
    /// How many times have been read, the latest, their sum, and the sum of the differences between neighbours.
    count: u64,
    latest_ns: u64,
    total_ns: f64,
    differences_ns: f64,
}

impl Kernel {
    fn mean_ns(&self) -> f64 {
        self.total_ns / self.count.max(1) as f64
    }

    /// How much one launch's time may differ from the last one's, as a share of the mean.
    fn variation(&self) -> f64 {
        (self.differences_ns + DOUBT * self.mean_ns()) / self.total_ns.max(1.0)
    }

    /// The time of its launches in bursts: those show how often each kernel runs.
    fn in_bursts_ns(&self) -> f64 {
        self.mean_ns() * self.in_bursts as f64
    }

    fn is_known(&self) -> bool {
        self.streaks > 0 && self.differences_ns < self.total_ns * ENOUGH_ERROR * (self.count as f64).sqrt()
    }
}

impl Streaks {
    pub fn count_in_burst(&mut self, kind: Kind) {
        self.kernels.entry(kind).or_default().in_bursts += 1;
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

    /// Shares streaks out by the square root of how much each kernel's time varies. Without the root, the error of the sum
    /// would be least, but one kernel could take them all.
    pub fn choose(&mut self, is_free: impl Fn(Kind) -> bool) -> Option<Kind> {
        let least_ns = self.kernels.values().map(Kernel::in_bursts_ns).sum::<f64>() * LEAST_SHARE;
        let is_wanted = |it: &Kernel| it.mean_ns() >= LEAST_NS && it.in_bursts_ns() > least_ns && !it.is_known();
        let claim = |it: &Kernel| (it.in_bursts_ns() * it.variation()).sqrt() / (it.streaks + 1) as f64;
        let candidates = self.kernels.iter_mut().filter(|(kind, it)| is_wanted(it) && is_free(**kind));
        let (&kind, kernel) = candidates.max_by(|(_, a), (_, b)| claim(a).total_cmp(&claim(b)))?;
        kernel.streaks += 1;
        Some(kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The kinds that get the first streaks, after a burst of 12 steps. `ns` gives a time by kind and launch.
    fn chosen(ns: impl Fn(Kind, u64) -> u64) -> Vec<Kind> {
        let (mut streaks, mut launches) = (Streaks::default(), [0; 4]);
        let mut time = |streaks: &mut Streaks, kind: Kind| {
            streaks.expect(8, kind);
            streaks.learn(8, ns(kind, launches[usize::from(kind)]));
            launches[usize::from(kind)] += 1;
        };
        for kind in (0..48).map(|launch| launch % 4) {
            streaks.count_in_burst(kind);
            time(&mut streaks, kind);
        }
        Vec::from_iter((0..20).map_while(|_| {
            let kind = streaks.choose(|_| true)?;
            (0..32).for_each(|_| time(&mut streaks, kind));
            Some(kind)
        }))
    }

    #[test]
    fn steady_kernels_get_one_streak_and_trifling_ones_none() {
        let us = |kind, launch| [5000, 9000, 20, 20 + launch % 2 * 10][usize::from(kind)];
        assert_eq!(chosen(|kind, launch| 1000 * us(kind, launch)), [1, 0]);
    }

    #[test]
    fn kernels_that_are_little_more_than_their_stamps_get_none() {
        assert_eq!(chosen(|_, launch| 4000 + launch % 2 * 3000), []);
    }

    #[test]
    fn a_kernel_that_varies_a_little_gets_a_few_beside_one_that_varies_much() {
        let us = |kind, launch| [5 + launch % 4 / 3 * 200, 14 + launch % 2 * 2, 5, 5][usize::from(kind)];
        let chosen = chosen(|kind, launch| 1000 * us(kind, launch));
        assert!((2..=4).contains(&chosen.iter().filter(|&&kind| kind == 1).count()), "{chosen:?}");
    }

    #[test]
    fn a_kernel_that_begins_to_vary_after_the_burst_gets_most() {
        let chosen = chosen(|kind, launch| if kind == 2 && launch > 12 && launch % 4 > 0 { 7000 } else { 200_000 });
        assert!(chosen.len() == 20 && chosen.iter().filter(|&&kind| kind == 2).count() >= 17, "{chosen:?}");
    }
}
