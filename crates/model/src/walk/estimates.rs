//! Estimates the times of the commands that `--time-every` or `--overhead` skipped, from their like that were timed.

use serde::{Deserialize, Serialize};

use super::bins::{Bin, Bins};
use super::line_fit::LineFit;
use super::scaling::Scaling;
use super::taper::{Taper, Timed};
use crate::sample::students_t;
use crate::{DeviceId, KernelId, Outcome, RawCommand, RawOutcome, Sample, Template};

/// Fewer times than this are too few to stand for the commands around them.
const LEAST_TIMED: u64 = 8;
/// A kernel whose times vary by more than this share of their mean may do its work in a cycle.
const LEAST_CYCLIC_VARIATION: f64 = 0.5;
/// Two bursts alone would give an error of ten times their difference. The scatter within them is a second opinion, and
/// counts as this many more degrees of freedom.
const LENT_FREEDOM: f64 = 2.0;
/// From so many stretches on, their differences alone give the error of a kernel that has a cycle.
const ENOUGH_STRETCHES: usize = 16;
/// Timing every command changes how queues overlap, and with that a long kernel's time by about this share.
const OVERLAP_ERROR: f64 = 0.02;
/// A command's time includes some of the host's, so its mean differs by about this much between runs on a quiet machine.
const PACE_ERROR_NS: f64 = 400.0;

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

/// A launch's work-items. Transfers of one stratum count as of one size.
pub fn size_of_launch(template: &Template) -> f64 {
    template.shape.as_ref().map_or(1.0, |shape| shape.items() as f64)
}

/// A stratum's commands. The first burst meets only start-up, whose times would weigh far too much among the rest.
#[derive(Default)]
pub struct Sampling {
    all: Sample,
    first_burst: Sample,
    first_skipped_call: Option<u64>,
    after_first_burst: Sample,
    /// All that were timed but the first, which is often slow.
    sizes: LineFit,
    /// These two have what came after the first burst, and count calls from its end.
    taper: Taper,
    bins: Bins,
}

/// Calls whose skipped commands go by the same timed ones, and the means of those.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Stretch {
    end_call: u64,
    mean_ns: u64,
    mean_size: f64,
}

impl Stretch {
    /// How much more its `skipped` commands would take if time were proportional to size than if it were fixed.
    fn size_effect_ns(self, skipped: Bin) -> f64 {
        self.mean_ns as f64 * (skipped.skipped_size / self.mean_size.max(1.0) - skipped.skipped as f64)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Estimate {
    pub sample: Sample,
    /// Empty except under `--overhead`. The last reaches to the end of the run.
    stretches: Vec<Stretch>,
    scaling: Scaling,
}

impl Estimate {
    pub fn mean_ns(&self, call: u64, size: f64) -> Option<u64> {
        let stretch = self.stretches.get(self.stretches.partition_point(|it| it.end_call <= call));
        let scaled_ns = |it: &Stretch| (it.mean_ns as f64 * self.scaling.ratio(size, it.mean_size)).round() as u64;
        stretch.map(scaled_ns).or_else(|| self.sample.mean_ns())
    }
}

impl Sampling {
    pub fn add(&mut self, template: &Template, command: &RawCommand, has_bursts: bool) {
        let size = size_of_launch(template);
        match command.outcome {
            RawOutcome::Stamped { raw, host, .. } => {
                // A transfer's call may wait for it.
                let enqueue_ns = template.kernel.map_or(0, |_| host.enqueue_end.saturating_sub(host.enqueue_start));
                let (ns, latency_ns) = (raw.end - raw.start, raw.start.saturating_sub(raw.queued));
                self.add_timed(Timed { call: command.call, ns, size, enqueue_ns, latency_ns });
            }
            RawOutcome::Settled(Outcome::Skipped(_)) if has_bursts => self.add_skipped(command.call, size),
            RawOutcome::Settled(_) => {}
        }
    }

    fn add_timed(&mut self, launch @ Timed { call, ns, size, .. }: Timed) {
        if self.all.count() > 0 {
            self.sizes.add(size, ns as f64);
        }
        self.all.add(ns);
        if let Some(first) = self.first_skipped_call.filter(|&first| first < call) {
            self.after_first_burst.add(ns);
            let launch = Timed { call: call - first, ..launch };
            self.taper.add(launch, |launch, place| self.bins.add_timed(launch, place));
        } else {
            self.first_burst.add(ns);
            self.bins.head_start.note_latency(launch.latency_ns);
        }
    }

    fn add_skipped(&mut self, call: u64, size: f64) {
        let call = call.saturating_sub(*self.first_skipped_call.get_or_insert(call));
        self.taper.skip(call);
        self.bins.add_skipped(call, size);
    }

    /// `None` if nothing was timed.
    pub fn finish(mut self) -> Option<Estimate> {
        self.taper.end_run(|launch, place| self.bins.add_timed(launch, place));
        let is_tapered = self.bins.finish(self.after_first_burst.variation() > LEAST_CYCLIC_VARIATION);
        let (whole, scaling) = (self.bins.whole(), Scaling::of(&self.sizes));
        let (mut sample, stretches) = if self.after_first_burst.error_ns(1).is_none() {
            self.all.is_of_start = whole.skipped > self.all.count();
            let only = Stretch { end_call: u64::MAX, mean_ns: self.all.mean_ns()?, mean_size: self.sizes.mean_x };
            (self.all, Vec::from_iter((whole.skipped > 0).then_some((only, whole))))
        } else {
            self.later_bursts(whole.skipped, is_tapered)?
        };
        let effect_ns: f64 = stretches.iter().map(|&(stretch, bin)| stretch.size_effect_ns(bin)).sum();
        if whole.skipped > 0 {
            sample.systematic_error_ns = (scaling.doubt * effect_ns / whole.skipped as f64).hypot(PACE_ERROR_NS);
        }
        Some(Estimate { sample, stretches: stretches.into_iter().map(|(stretch, _)| stretch).collect(), scaling })
    }

    fn later_bursts(&self, skipped: u64, is_tapered: bool) -> Option<(Sample, Vec<(Stretch, Bin)>)> {
        let (first, stretches, mut sample) =
            (self.first_skipped_call?, self.bins.stretches(LEAST_TIMED), self.after_first_burst);
        let squares: f64 = stretches.iter().map(|(_, it)| (it.skipped as f64).powi(2) / it.timed as f64).sum();
        sample.effective_count = Some((skipped as f64).powi(2) / squares);
        sample.has_cycle = is_tapered && stretches.len() >= ENOUGH_STRETCHES;
        sample.error_between_bursts_ns = if sample.has_cycle {
            self.error_between_ns(&stretches, skipped).hypot(OVERLAP_ERROR * self.bins.whole().mean_ns())
        } else {
            self.error_between_ns(&self.bins.stretches(1), skipped)
        };
        let describe = |(end, bin): (u64, Bin)| {
            let (end_call, mean_ns) = (first.saturating_add(end), bin.mean_ns().round() as u64);
            (Stretch { end_call, mean_ns, mean_size: bin.mean_size() }, bin)
        };
        Some((sample, stretches.into_iter().map(describe).collect()))
    }

    /// Only neighbours are compared, since the estimate follows a drift.
    fn error_between_ns(&self, bursts: &[(u64, Bin)], skipped: u64) -> f64 {
        if let [(_, only)] = bursts {
            // One burst shows no drift. The first is then the only other opinion, though it has the start-up.
            return self.first_burst.mean_ns().map_or(0.0, |first_ns| (first_ns as f64 - only.mean_ns()).abs());
        }
        let freedom = (bursts.len() - 1) as f64;
        let differences: f64 = bursts.windows(2).map(|pair| (pair[0].1.mean_ns() - pair[1].1.mean_ns()).powi(2)).sum();
        let weights: f64 = bursts.iter().map(|(_, it)| (it.skipped as f64 / skipped as f64).powi(2)).sum();
        students_t(freedom + LENT_FREEDOM) * (differences / 2.0 / freedom * weights).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    use std::ops::Range;

    use super::*;

    const MS: u64 = 1_000_000;

    /// The estimated total of 10,000 launches, of which those in `timed` were, and its error.
    fn estimate(ns: impl Fn(u64) -> u64, timed: &[Range<u64>]) -> (u64, Option<u64>) {
        estimate_of(|launch| Timed { ns: ns(launch), ..Timed::default() }, timed)
    }

    fn estimate_of(times: impl Fn(u64) -> Timed, timed: &[Range<u64>]) -> (u64, Option<u64>) {
        let (mut sampling, launches) = (Sampling::default(), 0..10_000);
        let is_timed = |launch: &u64| timed.iter().any(|range| range.contains(launch));
        for launch in launches.clone() {
            if is_timed(&launch) {
                sampling.add_timed(Timed { call: 7 * launch, size: 1.0, ..times(launch) })
            } else {
                sampling.add_skipped(7 * launch, 1.0)
            }
        }
        let (estimate, skipped) = (sampling.finish().unwrap(), launches.clone().filter(|it| !is_timed(it)).count());
        let total_ns =
            launches.map(|it| if is_timed(&it) { times(it).ns } else { estimate.mean_ns(7 * it, 1.0).unwrap() }).sum();
        (total_ns, estimate.sample.error_ns(skipped as u64))
    }

    #[test]
    fn a_stretch_that_was_timed_more_densely_weighs_no_more_for_that() {
        let ns = |launch| if launch < 5000 { 100 } else { 900 };
        let (total_ns, error_ns) = estimate(ns, &[0..20, 1000..1010, 4000..4010, 6000..7000, 8000..9500]);
        assert!(total_ns.abs_diff(5_000_000) < 50_000 && error_ns > Some(total_ns.abs_diff(5_000_000)), "{total_ns}");
    }

    #[test]
    fn a_kernel_that_works_in_a_cycle_is_estimated_wherever_a_streak_cuts_it() {
        // The worst case: each streak begins at the same point of the cycle. A plain mean is 22% out for one of 5.
        let streaks = Vec::from_iter((0..34).map(|turn| 300 * turn..300 * turn + 12));
        for (cycle, first) in (2..=5).flat_map(|cycle| (0..cycle).map(move |first| (cycle, first))) {
            let ns = |launch| if launch % cycle == first { 200_000 } else { 5000 };
            let (total_ns, true_ns) = (estimate(ns, &streaks).0, (0..10_000).map(ns).sum());
            let most_ns = true_ns / if cycle < 5 { 1000 } else { 10 };
            assert!(total_ns.abs_diff(true_ns) < most_ns, "{first} of {cycle}: {total_ns}, not {true_ns}");
        }
    }

    #[test]
    fn a_cycle_averages_out_over_streaks_that_begin_at_random_and_its_error_follows() {
        let mut held = Vec::new();
        for (seed, cycle) in (1..=20).flat_map(|seed| (2..=12).map(move |cycle| (seed, cycle))) {
            let start =
                |turn: u64| 300 * turn + BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, turn)) % 200;
            let streaks = Vec::from_iter((0..33).map(|turn| start(turn)..start(turn) + 12));
            let ns = |launch| if launch % cycle == 0 { 200_000 } else { 5000 };
            let ((total_ns, error_ns), true_ns) = (estimate(ns, &streaks), (0..10_000).map(ns).sum());
            held.push(Some(total_ns.abs_diff(true_ns)) <= error_ns);
            // The scatter of single launches would give 10% to 27%.
            assert!(error_ns < Some(true_ns / if cycle <= 5 { 25 } else { 6 }), "{cycle}: {error_ns:?} of {true_ns}");
        }
        assert!(held.iter().filter(|&&is_held| is_held).count() >= held.len() * 95 / 100, "{held:?}");
    }

    #[test]
    fn a_burst_that_is_shorter_than_a_kernels_cycle_has_little_say_beside_a_streak() {
        let ns = |launch| if launch % 4 == 0 { 200_000 } else { 5000 };
        let timed = (0..34).flat_map(|turn| [300 * turn..300 * turn + 2, 300 * turn + 60..300 * turn + 72]);
        let (total_ns, true_ns) = (estimate(ns, &Vec::from_iter(timed)).0, (0..10_000).map(ns).sum());
        // With equal weights it would be 13% out.
        assert!(total_ns.abs_diff(true_ns) < true_ns / 16, "{total_ns}, not {true_ns}");
    }

    #[test]
    fn bursts_that_differ_from_one_another_widen_the_error() {
        let timed = [0..20, 2000..2030, 5000..5030, 8000..8030];
        let error_ns = |ns: fn(u64) -> u64| estimate(ns, &timed).1.unwrap();
        let (within, between) = (error_ns(|it| MS + it % 2 * MS / 5), error_ns(|it| MS + it / 1000 % 2 * MS / 5));
        assert!(between > 5 * within, "{within}, {between}");
    }

    #[test]
    fn a_launch_that_was_lengthened_by_a_stalled_enqueue_stands_only_for_itself() {
        let timed = [0..20, 3000..3005, 7000..7005];
        // Each pair is the usual time, and that of one launch.
        let total_ns = |ns: [u64; 2], enqueue_ns: [u64; 2]| {
            let times = |at: usize| Timed { ns: ns[at], enqueue_ns: enqueue_ns[at], ..Timed::default() };
            estimate_of(|launch| times((launch == 3002).into()), &timed).0
        };
        assert_eq!(total_ns([7000, 37_000], [14_000, 50_000]), 70_030_000);
        // A time that its enqueue does not explain is the kernel's own. So is a long one, which can preempt the host.
        assert_eq!(total_ns([7000, 37_000], [14_000, 14_000]), 70_030_000 + 9970 * 3000);
        assert_eq!(total_ns([7000, 1_007_000], [14_000, 2_000_000]), 71_000_000 + 9970 * 100_000);
    }

    #[test]
    fn streaks_that_found_the_device_busy_get_the_head_start_that_bursts_had() {
        let timed = (0..10).flat_map(|turn| [1000 * turn..1000 * turn + 2, 1000 * turn + 500..1000 * turn + 512]);
        let timed = Vec::from_iter(timed);
        let total_ns = |is_queued: fn(u64) -> bool| {
            let times = |launch| {
                let (ns, latency_ns) = if is_queued(launch) { (11_000, 30_000) } else { (13_000, 7000) };
                Timed { ns, latency_ns, ..Timed::default() }
            };
            estimate_of(times, &timed).0
        };
        let in_streaks = total_ns(|launch| launch % 1000 >= 500 && launch % 2 == 1);
        assert!(in_streaks.abs_diff(130_000_000) < 300_000, "{in_streaks}");
        let in_first_streak = total_ns(|launch| (500..512).contains(&launch));
        assert!(in_first_streak.abs_diff(130_000_000) < 100_000, "{in_first_streak}");
        // A full recording would then have as many queued.
        assert_eq!(total_ns(|launch| launch % 2 == 1), 120_000_000);
    }

    #[test]
    fn the_start_stands_for_the_rest_only_if_nothing_later_was_timed() {
        let ns = |launch| if launch < 20 { 1000 } else { 700 };
        // The bursts' difference and the host's pace: 300 and 400 in quadrature.
        assert_eq!(estimate(ns, &[0..20, 9000..9004]), (20 * 1000 + 9980 * 700, Some(9976 * 500)));
        assert_eq!(estimate(ns, &[0..10, 10..20]), (10_000 * 1000, None));
    }
}
