//! What a single run cannot tell about kernels that are spread over several cores of a CPU.
//!
//! Where their threads land, and what shares those cores, can slow them from the run's start to its end. Nothing else in
//! the trace need show it. A rerun makes that unlikely, so these allowances end with the first.

use std::collections::{BTreeMap, BTreeSet};

use super::gate::SHORT_KERNEL_NS;
use super::kernels::Match;
use super::{Change, Figure, Row, Unit, Verdict};
use crate::iterations::Iterations;

/// Any such kernel can take this much longer.
const SHARED_CORE_NOISE: f64 = 0.25;
/// One with the same code, sizes and arguments in both runs is given this much, as when two threads share a core.
const SAME_WORK_NOISE: f64 = 1.0;
/// A short one is given more: atomics take it over twice as long on cores that lie far apart.
const SAME_SHORT_WORK_NOISE: f64 = 3.0;

#[derive(Debug, Default)]
pub(super) struct OneRun {
    /// By the name of a kernel, a total or the loop, the noise that is left once there is a rerun.
    own_noises: BTreeMap<String, f64>,
    /// Whether a time would be worse, but for kernels that did the same work.
    has_excused: bool,
}

/// How much of a change in the time of the same work the machine may have caused.
fn explained_ns([old_ns, new_ns]: [f64; 2]) -> f64 {
    let most_ns = old_ns.min(new_ns) * SAME_WORK_NOISE;
    (new_ns - old_ns).clamp(-most_ns, most_ns)
}

/// Whether two loops have the same commands, and their kernels the same work.
pub(super) fn have_same_work([old, new]: [&Iterations; 2], matches: &[Match<'_>]) -> bool {
    let [old, new] = [old, new]
        .map(|it| BTreeMap::from_iter(it.commands.iter().map(|row| ((&*row.name, row.is_kernel), row.count))));
    let changed = BTreeSet::from_iter(matches.iter().filter(|found| !found.has_same_work()).map(Match::name));
    old == new && !old.keys().any(|&(name, is_kernel)| is_kernel && changed.contains(name))
}

impl OneRun {
    /// `kernels` are the rows of `matches`, in their order.
    pub fn allow_for_kernels(&mut self, kernels: &mut [Row], matches: &[Match<'_>], totals: &mut [Figure]) {
        let mut all_explained_ns = 0.0;
        for (row, found) in kernels.iter_mut().zip(matches) {
            let dispatches = row.dispatches();
            let time = &mut row.typical_ns;
            self.keep_noise(&row.name, time);
            time.raise_noise_to(SHARED_CORE_NOISE);
            if let (Some(old), Some(new), true) = (time.old, time.new, found.has_same_work()) {
                let noise = if old.min(new) < SHORT_KERNEL_NS { SAME_SHORT_WORK_NOISE } else { SAME_WORK_NOISE };
                all_explained_ns += explained_ns([old as f64, new as f64]) * dispatches;
                self.excuse(time, |time| time.raise_noise_to(noise));
            }
        }
        for total in totals.iter_mut().filter(|total| total.unit == Unit::Ns) {
            self.keep_noise(total.name, &total.value);
            total.value.raise_noise_to(SHARED_CORE_NOISE);
            self.excuse(&mut total.value, |time| time.set_aside(all_explained_ns));
        }
    }

    /// For a loop that [has the same work](have_same_work) in both runs, given its kernels' time in each.
    pub fn allow_for_loop(&mut self, name: &str, pace_ns: &mut Change, kernels_ns: [f64; 2]) {
        self.keep_noise(name, pace_ns);
        self.excuse(pace_ns, |time| time.set_aside(explained_ns(kernels_ns)));
    }

    fn keep_noise(&mut self, name: &str, time: &Change) {
        if let Some(noise) = time.noise {
            let kept = self.own_noises.entry(name.to_owned()).or_default();
            *kept = noise.max(*kept);
        }
    }

    fn excuse(&mut self, time: &mut Change, widen: impl FnOnce(&mut Change)) {
        let was_worse = time.verdict == Verdict::Worse;
        widen(time);
        self.has_excused |= was_worse && time.verdict != Verdict::Worse;
    }

    pub fn own_noise(&self, name: &str) -> Option<f64> {
        self.own_noises.get(name).copied()
    }

    pub fn note(&self) -> Option<String> {
        let note = "Some kernels took longer with the same code, sizes and arguments. On several cores of a CPU, one run \
             cannot tell whether their data or the machine did that. Give a --new-rerun.";
        self.has_excused.then(|| note.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    /// The old pace is 100, with a noise of 18. Returns the verdict, and whether there is a note.
    fn judged(new_ns: u64, kernels_ns: [f64; 2]) -> (Verdict, bool) {
        let (mut one_run, mut pace_ns) = (OneRun::default(), Change::beyond(Some(100), Some(new_ns), 18.0));
        one_run.allow_for_loop("loop", &mut pace_ns, kernels_ns);
        assert_eq!((pace_ns.new, one_run.own_noise("loop")), (Some(new_ns), Some(0.18)));
        (pace_ns.verdict, one_run.note().is_some())
    }

    #[test]
    fn the_same_kernels_excuse_their_own_growth_and_only_so_far() {
        assert_eq!([judged(140, [90.0, 130.0]), judged(230, [90.0, 220.0])], [(Same, true), (Worse, false)]);
    }

    #[test]
    fn a_slower_host_shows_whether_the_kernels_were_slower_or_quicker() {
        assert_eq!([judged(160, [90.0, 120.0]), judged(112, [90.0, 72.0])], [(Worse, false); 2]);
    }
}
