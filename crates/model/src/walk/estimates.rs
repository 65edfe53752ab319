//! Estimates the times of the commands that `--time-every` or `--overhead` skipped, from their like that were timed.

use serde::{Deserialize, Serialize};

use crate::sample::students_t;
use crate::{DeviceId, KernelId, Outcome, RawCommand, RawOutcome, Sample, Template};

/// A stratum's commands are counted in at most this many bins of calls.
const MOST_BINS: usize = 256;
/// Fewer times than this are too few to stand for the commands around them.
const LEAST_TIMED: u64 = 8;
/// Neighbouring bins are taken together up to this many times, so that a cycle of a few launches averages out.
const ENOUGH_TIMED: u64 = 32;
/// Two bursts alone would give an error of ten times their difference. The scatter within them is a second opinion, and
/// counts as this many more degrees of freedom.
const LENT_FREEDOM: f64 = 2.0;

/// Commands whose times stand for one another's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stratum {
    Launches(KernelId, DeviceId),
    /// Transfers by their function's number, and the magnitude of their size.
    Transfers(u16, Option<u32>, DeviceId),
}

impl Stratum {
    pub fn of(&Template { kernel, function, work, device, .. }: &Template, command: &RawCommand) -> Option<Self> {
        let transfers = || Self::Transfers(function as u16, command.bytes.map(u64::leading_zeros), device);
        kernel.map(|kernel| Self::Launches(kernel, device)).or_else(|| work.is_transfer().then(transfers))
    }
}

/// A stratum's commands. The first burst meets only start-up, whose times would weigh far too much among the rest.
#[derive(Default)]
pub struct Sampling {
    all: Sample,
    first_skipped_call: Option<u64>,
    after_first_burst: Sample,
    /// Each covers `1 << shift` calls, from the first that was skipped.
    bins: Vec<Bin>,
    shift: u32,
}

#[derive(Clone, Copy, Default)]
struct Bin {
    skipped: u64,
    timed: u64,
    total_ns: u64,
}

impl Bin {
    fn mean_ns(self) -> f64 {
        self.total_ns as f64 / self.timed as f64
    }

    fn with(self, other: Self) -> Self {
        let total_ns = self.total_ns.saturating_add(other.total_ns);
        Self { skipped: self.skipped + other.skipped, timed: self.timed + other.timed, total_ns }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Estimate {
    pub sample: Sample,
    /// Under `--overhead`, the call at which each stretch of the run ends, and the mean time in it.
    stretches: Vec<(u64, u64)>,
}

impl Estimate {
    pub fn mean_ns(&self, call: u64) -> Option<u64> {
        let stretch = self.stretches.get(self.stretches.partition_point(|&(end, _)| end <= call));
        stretch.map(|&(_, mean_ns)| mean_ns).or_else(|| self.sample.mean_ns())
    }
}

impl Sampling {
    pub fn add(&mut self, command: &RawCommand, has_bursts: bool) {
        match command.outcome {
            RawOutcome::Stamped { raw, .. } => self.add_timed(command.call, raw.end - raw.start),
            RawOutcome::Settled(Outcome::Skipped(_)) if has_bursts => self.add_skipped(command.call),
            RawOutcome::Settled(_) => {}
        }
    }

    fn add_timed(&mut self, call: u64, ns: u64) {
        self.all.add(ns);
        if let Some(first) = self.first_skipped_call.filter(|&first| first < call) {
            self.after_first_burst.add(ns);
            self.add_to_bin(call - first, Bin { skipped: 0, timed: 1, total_ns: ns });
        }
    }

    fn add_skipped(&mut self, call: u64) {
        let first = *self.first_skipped_call.get_or_insert(call);
        self.add_to_bin(call.saturating_sub(first), Bin { skipped: 1, ..Bin::default() });
    }

    fn add_to_bin(&mut self, calls_after_first: u64, one: Bin) {
        while calls_after_first >> self.shift >= MOST_BINS as u64 {
            self.bins = self.bins.chunks(2).map(sum).collect();
            self.shift += 1;
        }
        let at = (calls_after_first >> self.shift) as usize;
        self.bins.resize(self.bins.len().max(at + 1), Bin::default());
        self.bins[at] = self.bins[at].with(one);
    }

    /// `None` if nothing was timed.
    pub fn finish(mut self) -> Option<Estimate> {
        let skipped = sum(&self.bins).skipped;
        if self.after_first_burst.error_ns(1).is_none() {
            self.all.is_of_start = skipped > self.all.count();
            return self.all.mean_ns().map(|_| Estimate { sample: self.all, stretches: Vec::new() });
        }
        let (first, stretches) = (self.first_skipped_call?, self.stretches(LEAST_TIMED));
        let squares: f64 = stretches.iter().map(|(_, it)| (it.skipped as f64).powi(2) / it.timed as f64).sum();
        self.after_first_burst.effective_count = Some((skipped as f64).powi(2) / squares);
        self.after_first_burst.error_between_bursts_ns = self.error_between_bursts_ns(skipped);
        let stretches = stretches
            .iter()
            .map(|&(end, it)| (first.saturating_add((end as u64) << self.shift), it.mean_ns().round() as u64));
        Some(Estimate { sample: self.after_first_burst, stretches: stretches.collect() })
    }

    /// Divides the bins so that each skipped command goes by the times nearest to it. Those are not spread evenly, and
    /// a kernel's time may drift. Returns where each stretch ends, and its sum.
    fn stretches(&self, least_timed: u64) -> Vec<(usize, Bin)> {
        let (mut ends, mut left, mut held, mut latest) = (vec![0], sum(&self.bins).timed, 0, 0);
        for (at, bin) in self.bins.iter().enumerate().filter(|(_, bin)| bin.timed > 0) {
            if left >= least_timed && held >= if at == latest + 1 { ENOUGH_TIMED } else { least_timed } {
                ends.push(at.midpoint(latest + 1));
                held = 0;
            }
            (left, held, latest) = (left - bin.timed, held + bin.timed, at);
        }
        ends.push(self.bins.len());
        ends.windows(2).map(|pair| (pair[1], sum(&self.bins[pair[0]..pair[1]]))).collect()
    }

    /// Only neighbours are compared, since the estimate follows a drift.
    fn error_between_bursts_ns(&self, skipped: u64) -> f64 {
        let bursts = self.stretches(1);
        let freedom = (bursts.len() - 1).max(1) as f64;
        let differences: f64 = bursts.windows(2).map(|pair| (pair[0].1.mean_ns() - pair[1].1.mean_ns()).powi(2)).sum();
        let weights: f64 = bursts.iter().map(|(_, it)| (it.skipped as f64 / skipped as f64).powi(2)).sum();
        students_t(freedom + LENT_FREEDOM) * (differences / 2.0 / freedom * weights).sqrt()
    }
}

fn sum(bins: &[Bin]) -> Bin {
    bins.iter().copied().fold(Bin::default(), Bin::with)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The estimated total of 10,000 launches, of which those in `timed` were, and its error.
    fn estimate(ns: impl Fn(u64) -> u64, timed: &[std::ops::Range<u64>]) -> (u64, Option<u64>) {
        let (mut sampling, launches) = (Sampling::default(), 0..10_000);
        let is_timed = |launch: &u64| timed.iter().any(|range| range.contains(launch));
        for launch in launches.clone() {
            if is_timed(&launch) {
                sampling.add_timed(7 * launch, ns(launch))
            } else {
                sampling.add_skipped(7 * launch)
            }
        }
        let (estimate, skipped) = (sampling.finish().unwrap(), launches.clone().filter(|it| !is_timed(it)).count());
        let total_ns = launches.map(|it| if is_timed(&it) { ns(it) } else { estimate.mean_ns(7 * it).unwrap() }).sum();
        (total_ns, estimate.sample.error_ns(skipped as u64))
    }

    #[test]
    fn a_stretch_that_was_timed_more_densely_weighs_no_more_for_that() {
        let ns = |launch| if launch < 5000 { 100 } else { 900 };
        let (total_ns, error_ns) = estimate(ns, &[0..20, 1000..1010, 4000..4010, 6000..7000, 8000..9500]);
        assert!(total_ns.abs_diff(5_000_000) < 50_000 && error_ns > Some(total_ns.abs_diff(5_000_000)), "{total_ns}");
    }

    #[test]
    fn bursts_that_differ_from_one_another_widen_the_error() {
        let timed = [0..20, 2000..2030, 5000..5030, 8000..8030];
        let error_ns = |ns: fn(u64) -> u64| estimate(ns, &timed).1.unwrap();
        let (within, between) = (error_ns(|it| 100 + it % 2 * 20), error_ns(|it| 100 + it / 1000 % 2 * 20));
        assert!(between > 5 * within, "{within}, {between}");
    }

    #[test]
    fn the_start_stands_for_the_rest_only_if_nothing_later_was_timed() {
        let ns = |launch| if launch < 20 { 1000 } else { 10 };
        assert_eq!(estimate(ns, &[0..20, 9000..9004]), (20 * 1000 + 9980 * 10, Some(0)));
        assert_eq!(estimate(ns, &[0..10, 10..20]), (10_000 * 1000, None));
    }
}
