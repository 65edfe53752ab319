//! Quantiles in bounded memory: exact for a few values, and good to half a percent for more.

use sketches_ddsketch::{Config, DDSketch};

const EXACT_LIMIT: usize = 1024;
const ACCURACY: f64 = 0.005;
/// Enough to span a nanosecond to a year at that accuracy.
const BINS: u32 = 4096;

#[derive(Default)]
pub struct Durations {
    pub count: u64,
    pub total: Option<u64>,
    exact: Vec<u64>,
    sketch: Option<Box<Sketch>>,
}

/// A logarithm takes longer than all else that is done for a command, so equal values are counted first.
struct Sketch {
    bins: DDSketch,
    /// Values with their counts, by a hash of the value.
    recent: [(u32, u32); 512],
}

impl Sketch {
    #[inline(always)]
    fn add(&mut self, ns: u64) {
        let Ok(short) = u32::try_from(ns) else { return self.bins.add(ns as f64) };
        match &mut self.recent[(short.wrapping_mul(0x9e37_79b9) >> 23) as usize] {
            (value, count) if *value == short && *count < u32::MAX => *count += 1,
            slot => Self::put(&mut self.bins, std::mem::replace(slot, (short, 1))),
        }
    }

    fn put(bins: &mut DDSketch, (value, count): (u32, u32)) {
        if count > 0 {
            bins.add_with_count(value.into(), count.into());
        }
    }

    fn settled(&mut self) -> &DDSketch {
        self.recent.iter_mut().for_each(|slot| Self::put(&mut self.bins, std::mem::take(slot)));
        &self.bins
    }
}

impl Durations {
    #[inline]
    pub fn add(&mut self, ns: u64) {
        self.count += 1;
        super::add(&mut self.total, Some(ns));
        match &mut self.sketch {
            Some(sketch) => sketch.add(ns),
            None if self.exact.len() < EXACT_LIMIT => self.exact.push(ns),
            None => {
                let bins = DDSketch::new(Config::new(ACCURACY, BINS, 0.5));
                let sketch = self.sketch.insert(Box::new(Sketch { bins, recent: [(0, 0); _] }));
                std::mem::take(&mut self.exact).into_iter().chain([ns]).for_each(|ns| sketch.add(ns));
            }
        }
    }

    /// How many values exceed `ns`. Among many, those within the sketch's accuracy of it may fall either way.
    pub fn count_above(&mut self, ns: u64) -> u64 {
        let (mut low, mut high, last) = (0, self.count, self.count.saturating_sub(1).max(1));
        while low < high {
            let rank = low.midpoint(high);
            if self.quantile(rank as f64 / last as f64) > Some(ns) { high = rank } else { low = rank + 1 }
        }
        self.count - low
    }

    pub fn quantile(&mut self, quantile: f64) -> Option<u64> {
        if let Some(sketch) = self.sketch.as_deref_mut().map(Sketch::settled) {
            let estimate = sketch.quantile(quantile).ok()??;
            return Some(estimate.clamp(sketch.min()?, sketch.max()?).round() as u64);
        }
        self.exact.sort_unstable();
        let rank = quantile * self.exact.len().checked_sub(1)? as f64;
        let (below, above) = (self.exact[rank.floor() as usize], self.exact[rank.ceil() as usize]);
        Some(below + ((above - below) as f64 * rank.fract()).round() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = u64>) -> Durations {
        let mut durations = Durations::default();
        values.into_iter().for_each(|ns| durations.add(ns));
        durations
    }

    #[test]
    fn few_values_give_exact_quantiles() {
        assert_eq!(of([]).quantile(0.5), None);
        assert_eq!(of([100, 10]).quantile(0.5), Some(55));
        assert_eq!(of([7, 900, 3]).quantile(0.5), Some(7));
    }

    #[test]
    fn many_values_give_quantiles_within_a_percent() {
        let mut durations = of((0..=100_000_u64).map(|value| value * value));
        for (quantile, truth) in [(0.5, 2.5e9), (0.95, 9.025e9), (1.0, 1e10)] {
            let error = durations.quantile(quantile).unwrap() as f64 / truth - 1.0;
            assert!(error.abs() < 0.01, "{quantile}: {error}");
        }
        assert_eq!(durations.quantile(0.0), Some(0));
    }
}
