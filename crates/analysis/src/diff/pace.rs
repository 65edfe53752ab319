//! How quickly a loop or a range goes, apart from how quick the machine was at the time.
//!
//! A shared machine's speed jumps by half, for seconds at a time. The time that an iteration spends inside its OpenCL calls
//! jumps with it, while more work in a kernel, or between the calls, leaves that time alone. So runs are cut into stretches,
//! and a stretch is compared only with those of the other run whose calls took about as long.

use borsh::{BorshDeserialize, BorshSerialize};

use super::change::{Change, LEAST_NOISE};
use crate::iterations::{Sample, SampleParts};

const STRETCHES: usize = 32;
/// Of a side's reruns together, since every pair of stretches is looked at.
const MOST_STRETCHES: usize = 512;
/// Stretches are alike if their calls' times are within this, as a logarithm. The nearest few pairs always are.
const ALIKE: f64 = 0.15;
const LEAST_SHARE_OF_PAIRS: f64 = 0.05;
const UNLIKE: f64 = 2.0 * ALIKE;
/// A stretch this many times as long as others of its run, whose calls were no quicker, met something that calls do not show.
const UNEXPLAINED: f64 = 1.5;
/// A side's *pace* is this quantile of its stretches. Most disturbances add time, but the very quickest stretches are luck.
const PACE_QUANTILE: f64 = 1.0 / 3.0;
/// A machine can be slower all through a run in ways that its calls do not show. Each rerun makes that less likely.
const UNSEEN_DRIFT: f64 = 0.16;
/// With fewer stretches than this there is no spread to measure, and this share is added.
const FEW_STRETCHES: usize = 8;
const ASSUMED_DRIFT: f64 = 0.125;

/// The medians of some consecutive iterations.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
struct Stretch {
    ns: f64,
    parts: Option<SampleParts>,
}

/// The stretches of one side's runs.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Paces {
    stretches: Vec<Stretch>,
    runs: usize,
}

fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let place = (values.len().checked_sub(1)? as f64 * share) as usize;
    Some(*values.select_nth_unstable_by(place, f64::total_cmp).1)
}

impl Stretch {
    fn of(samples: &[Sample]) -> Option<Self> {
        let median = |of: fn(SampleParts) -> u64| {
            quantile(samples.iter().filter_map(|it| Some(of(it.parts?) as f64)), 0.5).map(|ns| ns as u64)
        };
        let parts = || {
            let calls_ns = [median(|it| it.calls_ns[0])?, median(|it| it.calls_ns[1])?];
            Some(SampleParts {
                calls_ns,
                waiting_ns: median(|it| it.waiting_ns)?,
                kernels_ns: median(|it| it.kernels_ns)?,
                busiest_queue_ns: median(|it| it.busiest_queue_ns)?,
            })
        };
        Some(Self { ns: quantile(samples.iter().map(|it| it.ns as f64), 0.5)?, parts: parts() })
    }

    fn calls_ns(&self) -> Option<u64> {
        self.parts.map(|parts| parts.calls_ns.iter().sum())
    }

    fn is_unexplained(&self, run: &[Self]) -> bool {
        let peers = run.iter().filter(|other| other.calls_ns() >= self.calls_ns());
        self.parts.is_some() && quantile(peers.map(|it| it.ns), 0.25).is_some_and(|ns| self.ns > ns * UNEXPLAINED)
    }

    /// How unlike the machine was in the two; 0 if that is not known.
    fn distance(&self, other: &Self) -> f64 {
        let Some((own, other)) = self.parts.zip(other.parts) else { return 0.0 };
        let apart = |(own, other): (u64, u64)| (own.max(1) as f64 / other.max(1) as f64).ln().abs();
        own.calls_ns.into_iter().zip(other.calls_ns).map(apart).sum::<f64>() / 2.0
    }
}

impl Paces {
    /// `samples` are in the order of the run.
    pub fn of(samples: &[Sample]) -> Self {
        let bound = |stretch: usize| samples.len() * stretch / STRETCHES;
        let all = Vec::from_iter((0..STRETCHES).filter_map(|at| Stretch::of(&samples[bound(at)..bound(at + 1)])));
        Self { stretches: all.iter().filter(|it| !it.is_unexplained(&all)).copied().collect(), runs: 1 }
    }

    pub fn add_rerun(&mut self, rerun: &Self) {
        self.stretches.extend(&rerun.stretches);
        self.runs += rerun.runs;
    }

    fn thinned(&self) -> impl Iterator<Item = &Stretch> {
        self.stretches.iter().step_by(self.stretches.len().div_ceil(MOST_STRETCHES).max(1))
    }

    fn all_pairs<'a>(old: &'a Self, new: &'a Self) -> impl Iterator<Item = [&'a Stretch; 2]> {
        old.thinned().flat_map(move |old| new.thinned().map(move |new| [old, new]))
    }

    /// The distance within which the nearest few pairs lie.
    fn nearest(old: &Self, new: &Self) -> f64 {
        quantile(Self::all_pairs(old, new).map(|[old, new]| old.distance(new)), LEAST_SHARE_OF_PAIRS).unwrap_or(0.0)
    }

    /// Each pair of an old and a new stretch that are alike.
    fn pairs<'a>(old: &'a Self, new: &'a Self, have_like_calls: bool) -> Vec<[&'a Stretch; 2]> {
        let reach = if have_like_calls { Self::nearest(old, new).max(ALIKE) } else { f64::INFINITY };
        Self::all_pairs(old, new).filter(|[old, new]| old.distance(new) <= reach).collect()
    }

    /// Calls say something of the machine only if both runs make the same ones: `have_like_calls`.
    pub fn change(old: &Self, new: &Self, have_like_calls: bool) -> Change {
        let pairs = Self::pairs(old, new, have_like_calls);
        let of_side = |side: usize, share| quantile(pairs.iter().map(|pair| pair[side].ns), share);
        let Some((old_ns, new_ns)) = of_side(0, PACE_QUANTILE).zip(of_side(1, PACE_QUANTILE)) else {
            let alone = |side: &Self| quantile(side.thinned().map(|it| it.ns), PACE_QUANTILE).map(|ns| ns as u64);
            return Change::unjudged(alone(old), alone(new));
        };
        // Only the pairs that show a lesser difference cast doubt on it.
        let (slower, quick_ns) = (usize::from(new_ns > old_ns), old_ns.min(new_ns));
        let ratio = |share| {
            quantile(pairs.iter().map(|pair| pair[slower].ns / pair[1 - slower].ns.max(1.0)), share).unwrap_or(1.0)
        };
        let is_short = [old, new][slower].stretches.len() < FEW_STRETCHES;
        let drift = (ratio(0.5) - ratio(0.25)).max(UNSEEN_DRIFT) + if is_short { ASSUMED_DRIFT } else { 0.0 };
        let noise = LEAST_NOISE + drift / (old.runs.min(new.runs) as f64).sqrt();
        Change::beyond(Some(old_ns as u64), Some(new_ns as u64), noise * quick_ns)
    }

    /// The kernels' time at the old pace, and at the new as far as the host's waiting changed with it. Kernels that run
    /// while the host is busy do not set the pace.
    pub fn awaited_kernels_ns(old: &Self, new: &Self, have_like_calls: bool) -> Option<[f64; 2]> {
        let pairs = Self::pairs(old, new, have_like_calls);
        let of_side = |side: usize, of: fn(SampleParts) -> u64| {
            quantile(pairs.iter().filter_map(|pair| Some(of(pair[side].parts?) as f64)), PACE_QUANTILE)
        };
        let old_ns = of_side(0, |it| it.kernels_ns)?;
        let more_waiting_ns = of_side(1, |it| it.waiting_ns)? - of_side(0, |it| it.waiting_ns)?;
        let more_ns = of_side(1, |it| it.kernels_ns)? - old_ns;
        Some([old_ns, old_ns + more_ns.clamp(more_waiting_ns.min(0.0), more_waiting_ns.max(0.0))])
    }

    /// Says so if two runs that make the same calls have next to no stretches that are alike.
    pub fn note(old: &Self, new: &Self) -> Option<String> {
        let note = "The same calls took longer all through one of the runs. Unless that had more data, the machine or the \
             driver was slower for it, which can make a change or hide one.";
        (Self::nearest(old, new) > UNLIKE).then(|| note.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::super::Verdict::{self, *};
    use super::*;

    /// Each quarter of the run has an iteration's time, and its calls'.
    fn run(quarters: [(u64, u64); 4]) -> Paces {
        let parts = |calls_ns| Some(SampleParts { calls_ns: [calls_ns; 2], ..SampleParts::default() });
        Paces::of(&quarters.map(|(ns, calls_ns)| [Sample { ns, parts: parts(calls_ns) }; 25]).concat())
    }

    fn verdict(old: [u64; 4], new: [u64; 4]) -> Verdict {
        Paces::change(&run(old.map(|ns| (ns, 10))), &run(new.map(|ns| (ns, 10))), true).verdict
    }

    #[test]
    fn a_disturbed_run_is_excused_but_does_not_excuse_the_other() {
        assert_eq!([verdict([100; 4], [114; 4]), verdict([100; 4], [130; 4])], [Same, Worse]);
        assert_eq!([verdict([100, 100, 180, 180], [130; 4]), verdict([100; 4], [100, 130, 180, 180])], [Worse, Same]);
    }

    #[test]
    fn a_quick_spell_of_the_machine_neither_makes_a_change_nor_hides_one() {
        let mostly_quick = |ns: u64| run([(ns * 2 / 3, 6), (ns * 2 / 3, 6), (ns, 10), (ns * 2 / 3, 6)]);
        let compared = |old: &Paces, new: &Paces, have_like_calls| {
            let change = Paces::change(old, new, have_like_calls);
            (change.old.unwrap(), change.new.unwrap(), change.verdict)
        };
        let usual = run([(300, 10); 4]);
        assert_eq!(compared(&mostly_quick(300), &usual, true), (300, 300, Same));
        assert_eq!(compared(&usual, &mostly_quick(390), true), (300, 390, Worse));
        assert_eq!(compared(&mostly_quick(300), &usual, false), (200, 300, Same));
    }

    #[test]
    fn a_slow_spell_with_quicker_calls_hides_no_change() {
        // Two threads that share a core wake each other cheaply.
        let (old, new) = (run([(100, 20), (180, 10), (180, 10), (100, 20)]), run([(130, 11); 4]));
        let change = Paces::change(&old, &new, true);
        assert_eq!((change.old, change.verdict), (Some(100), Worse));
    }

    #[test]
    fn calls_that_are_slower_all_through_excuse_nothing_and_draw_a_note() {
        let (old, new) = (run([(100, 10); 4]), run([(130, 40); 4]));
        assert_eq!(Paces::change(&old, &new, true).verdict, Worse);
        assert!(Paces::note(&old, &new).is_some() && Paces::note(&old, &run([(130, 11); 4])).is_none());
    }

    #[test]
    fn kernels_set_the_pace_only_as_far_as_the_host_waits_for_them() {
        let run = |(kernels_ns, waiting_ns)| {
            Paces::of(
                &[Sample {
                    ns: 200,
                    parts: Some(SampleParts { calls_ns: [5; 2], waiting_ns, kernels_ns, busiest_queue_ns: 0 }),
                }; 64],
            )
        };
        let awaited = |new| Paces::awaited_kernels_ns(&run((100, 50)), &run(new), true).unwrap()[1];
        let news = [(130, 90), (130, 60), (130, 40), (80, 20), (80, 70)];
        assert_eq!(news.map(awaited), [130.0, 110.0, 100.0, 80.0, 100.0]);
    }

    #[test]
    fn reruns_settle_a_smaller_change() {
        let [mut old, mut new] = [100, 114].map(|ns| run([(ns, 10); 4]));
        [&mut old, &mut new].into_iter().for_each(|side| side.add_rerun(&side.clone()));
        assert_eq!(Paces::change(&old, &new, true).verdict, Worse);
    }
}
