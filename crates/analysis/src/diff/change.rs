//! Tells change from noise. `benches/diff.py` measures how well.

use std::iter::Sum;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::Serialize;

use crate::summary::Durations;

/// Two medians must be this many times further apart than each is from its quartile that faces the other.
const SEPARATION: f64 = 2.0;
/// Medians this many times apart need only have middle halves that do not overlap.
const PLAIN_FACTOR: f64 = 4.0;
/// Reruns differ by this much even where each is steady, and devices' timers are no finer.
pub const LEAST_NOISE: f64 = 0.02;
const LEAST_NOISE_NS: f64 = 1000.0;
/// Fewer times than this have no spread to speak of.
pub const FEW: u64 = 4;
/// With so few times, the quartiles are taken to be at least this far out, so that a change counts from about 70%.
const ASSUMED_SPREAD: f64 = 0.125;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Worse,
    Better,
    /// Any difference is within the noise.
    Same,
    Added,
    Removed,
    /// A value, or its spread, was not measured.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Change {
    pub old: Option<u64>,
    pub new: Option<u64>,
    /// The difference as a share of the old value, like `noise`.
    pub change: Option<f64>,
    pub noise: Option<f64>,
    pub verdict: Verdict,
}

impl Change {
    /// The change in a value that varies and was measured once, so that its noise is unknown.
    pub(super) fn unjudged(old: Option<u64>, new: Option<u64>) -> Self {
        let change = old.zip(new).filter(|&(old, _)| old > 0).map(|(old, new)| new as f64 / old as f64 - 1.0);
        Self { old, new, change, noise: None, verdict: Verdict::Unknown }
    }

    /// The change in a count or a size. Its noise is how far it has been seen to vary within a side.
    pub(super) fn counted(old: Option<Count>, new: Option<Count>) -> Self {
        let noise = old.iter().chain(&new).map(|count| count.most - count.least).fold(0, u64::saturating_add);
        Self::beyond(old.map(|count| count.least), new.map(|count| count.least), noise as f64)
    }

    pub(super) fn estimated(old: Option<Estimate>, new: Option<Estimate>) -> Self {
        let noise_ns = old.zip(new).map_or(0.0, |(old, new)| {
            let (low, high) = if old.ns <= new.ns { (old, new) } else { (new, old) };
            let spread = low.above + high.below;
            (SEPARATION * spread).min(spread.max((PLAIN_FACTOR - 1.0) * low.ns))
                + (old.ns * LEAST_NOISE).max(old.resolution)
        });
        let [old, new] = [old, new].map(|estimate| estimate.map(|estimate| estimate.ns.round() as u64));
        Self::beyond(old, new, noise_ns)
    }

    pub(super) fn beyond(old: Option<u64>, new: Option<u64>, noise: f64) -> Self {
        let unjudged = Self::unjudged(old, new);
        let Some((old, new)) = old.zip(new) else { return unjudged };
        let verdict = match () {
            _ if old.abs_diff(new) as f64 <= noise => Verdict::Same,
            _ if new > old => Verdict::Worse,
            _ => Verdict::Better,
        };
        Self { noise: (old > 0).then(|| noise / old as f64), verdict, ..unjudged }
    }

    /// Judges it again, with the noise that `revise` makes of the old value, the new one and the present noise, all in
    /// nanoseconds. A change that was not judged stays so.
    pub(super) fn revise_noise(&mut self, revise: impl FnOnce([f64; 2], f64) -> f64) {
        if let (Some(old), Some(new), Some(noise)) = (self.old, self.new, self.noise) {
            *self = Self::beyond(self.old, self.new, revise([old as f64, new as f64], noise * old as f64));
        }
    }

    /// `share` is of the lesser value, so that a change counts as soon as its reverse does.
    pub(super) fn raise_noise_to(&mut self, share: f64) {
        self.revise_noise(|[old, new], noise_ns| noise_ns.max(share * old.min(new)));
    }

    /// Judges the difference as if `explained_ns` of it had not happened. The values stay as they were measured.
    pub(super) fn set_aside(&mut self, explained_ns: f64) {
        self.revise_noise(|[old, new], noise_ns| {
            (noise_ns + if new > old { explained_ns } else { -explained_ns }).max(old * LEAST_NOISE)
        });
    }

    /// Sets the verdict to added or removed if one run lacks the item altogether.
    pub(super) fn given_presence(self, in_old: bool, in_new: bool) -> Self {
        match (in_old, in_new) {
            (false, _) => Self { verdict: Verdict::Added, ..self },
            (_, false) => Self { verdict: Verdict::Removed, ..self },
            _ => self,
        }
    }

    /// Whether the value grew by more than this share, within the noise or not.
    pub fn exceeds(&self, limit: f64) -> bool {
        self.old.zip(self.new).is_some_and(|(old, new)| new as f64 - old as f64 > old as f64 * limit)
    }

    pub fn is_unchanged(&self) -> bool {
        self.old == self.new
    }

    pub fn stands_out(&self) -> bool {
        !matches!(self.verdict, Verdict::Same | Verdict::Unknown)
    }
}

/// A count or a size, over one side's runs.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Count {
    least: u64,
    most: u64,
}

impl Count {
    pub fn of(value: u64) -> Self {
        Self { least: value, most: value }
    }

    pub fn with_rerun(self, rerun: Self) -> Self {
        Self { least: self.least.min(rerun.least), most: self.most.max(rerun.most) }
    }
}

/// A time, and how far the quartiles lie from it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    pub ns: f64,
    below: f64,
    above: f64,
    resolution: f64,
}

impl Estimate {
    pub fn times(self, factor: f64) -> Self {
        let [ns, below, above, resolution] = [self.ns, self.below, self.above, self.resolution].map(|ns| ns * factor);
        Self { ns, below, above, resolution }
    }

    pub fn widened(self, ns: f64) -> Self {
        Self { below: self.below + ns, above: self.above + ns, ..self }
    }
}

impl Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), |sum, term| Self {
            ns: sum.ns + term.ns,
            below: sum.below + term.below,
            above: sum.above + term.above,
            resolution: sum.resolution + term.resolution,
        })
    }
}

/// The times of like work, such as one kernel's dispatches of one size.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(super) struct Spread {
    pub count: u64,
    quartiles: [u64; 3],
}

impl Spread {
    pub fn of(durations: &mut Durations) -> Option<Self> {
        let quartiles = [durations.quantile(0.25)?, durations.quantile(0.5)?, durations.quantile(0.75)?];
        Some(Self { count: durations.count, quartiles })
    }

    /// Takes the lower of each quartile, since whatever disturbs a run only adds time.
    pub fn keep_fastest(&mut self, rerun: &Self) {
        self.quartiles = std::array::from_fn(|at| self.quartiles[at].min(rerun.quartiles[at]));
    }

    /// The total time, had each taken the median.
    pub fn total(&self) -> Estimate {
        self.each().times(self.count as f64)
    }

    pub fn each(&self) -> Estimate {
        let [low, ns, high] = self.quartiles.map(|ns| ns as f64);
        let least = if self.count < FEW { ns * ASSUMED_SPREAD } else { 0.0 };
        let (below, above) = ((ns - low).max(least), (high - ns).max(least));
        Estimate { ns, below, above, resolution: LEAST_NOISE_NS }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(microseconds: &[u64]) -> Spread {
        let mut durations = Durations::default();
        microseconds.iter().for_each(|us| durations.add(us * 1000));
        Spread::of(&mut durations).unwrap()
    }

    fn verdict(old: &[u64], new: &[u64]) -> Verdict {
        Change::estimated(Some(spread(old).total()), Some(spread(new).total())).verdict
    }

    #[test]
    fn the_same_shift_is_a_change_in_steady_times_and_noise_in_scattered_ones() {
        assert_eq!(verdict(&[99, 100, 100, 101, 102], &[119, 120, 120, 121, 122]), Verdict::Worse);
        assert_eq!(verdict(&[119, 120, 120, 121, 122], &[99, 100, 100, 101, 102]), Verdict::Better);
        assert_eq!(verdict(&[70, 85, 100, 115, 130], &[90, 105, 120, 135, 150]), Verdict::Same);
    }

    #[test]
    fn a_plain_change_shows_though_the_work_varies_by_dispatch() {
        let (shrinking, sevenfold) = ([100, 300, 700, 1500, 2500], [700, 2100, 4900, 10_500, 17_500]);
        assert_eq!(
            [verdict(&shrinking, &sevenfold), verdict(&sevenfold, &shrinking)],
            [Verdict::Worse, Verdict::Better]
        );
        // The median of two kinds of dispatch may fall on either.
        assert_eq!(verdict(&[100, 100, 100, 900, 900], &[100, 100, 900, 900, 900]), Verdict::Same);
    }

    #[test]
    fn an_outlier_neither_makes_a_change_nor_hides_one() {
        assert_eq!(verdict(&[100; 5], &[100, 100, 100, 100, 90_000]), Verdict::Same);
        assert_eq!(verdict(&[100, 100, 100, 100, 90_000], &[120; 5]), Verdict::Worse);
    }

    #[test]
    fn few_or_tiny_times_must_change_greatly() {
        assert_eq!([verdict(&[100], &[160]), verdict(&[100], &[180])], [Verdict::Same, Verdict::Worse]);
        assert_eq!([verdict(&[2; 5], &[3; 5]), verdict(&[2; 5], &[4; 5])], [Verdict::Same, Verdict::Worse]);
    }

    #[test]
    fn growth_from_nothing_has_no_share_and_exceeds_any_limit() {
        let leak = Change::counted(Some(Count::of(0)), Some(Count::of(4)));
        assert_eq!((leak.change, leak.verdict, leak.exceeds(10.0)), (None, Verdict::Worse, true));
        assert_eq!(Change::counted(None, Some(Count::of(4))).verdict, Verdict::Unknown);
    }

    #[test]
    fn a_count_that_varies_between_reruns_has_noise() {
        let verdict =
            |new| Change::counted(Some(Count::of(100).with_rerun(Count::of(130))), Some(Count::of(new))).verdict;
        assert_eq!([verdict(125), verdict(135)], [Verdict::Same, Verdict::Worse]);
    }
}
