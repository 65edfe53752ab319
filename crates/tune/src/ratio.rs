//! How many times faster one version is than another, from runs that alternate.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// With this many rounds, all going one way by chance happens once in 128.
const FEWEST_ROUNDS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    /// The median of the rounds' ratios, and the ends of its 95% interval.
    pub median: f64,
    pub low: f64,
    pub high: f64,
    /// The median times of the rival and of the variant.
    pub ns: [u64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rigour {
    /// Only the output is checked.
    Untimed,
    /// The rounds stop as soon as the variant is seen to lose.
    Screening,
    /// For a figure that is shown.
    Thorough,
}

impl Ratio {
    pub const EVEN: Self = Self { median: 1.0, low: 1.0, high: 1.0, ns: [0; 2] };

    fn of(rounds: &[[u64; 2]]) -> Self {
        let mut ratios = Vec::from_iter(rounds.iter().map(|&[rival, own]| rival.max(1) as f64 / own.max(1) as f64));
        ratios.sort_by(f64::total_cmp);
        let (count, last) = (ratios.len() as f64, ratios.len() - 1);
        let outside = ((count - 1.96 * count.sqrt()) / 2.0).max(0.0) as usize;
        let median_of =
            |side: usize| *Vec::from_iter(rounds.iter().map(|round| round[side])).select_nth_unstable(last / 2).1;
        Self { median: ratios[last / 2], low: ratios[outside], high: ratios[last - outside], ns: [0, 1].map(median_of) }
    }

    /// Whether the variant is faster by this share, and surely faster at all.
    pub fn gains(&self, margin: f64) -> bool {
        self.median >= 1.0 + margin && self.low > 1.0 + margin / 4.0
    }

    /// `time` runs the rival, which is side 0, or the variant. Each goes first in every other round, since the second
    /// may find the caches warmer.
    pub fn measure<E>(rigour: Rigour, mut time: impl FnMut(usize) -> Result<u64, E>) -> Result<Self, E> {
        let (most_rounds, patience, width) = match rigour {
            Rigour::Thorough => (201, Duration::from_millis(1000), 0.01),
            _ => (61, Duration::from_millis(400), 0.03),
        };
        let (mut rounds, started) = (Vec::new(), Instant::now());
        loop {
            let (first, mut round) = (rounds.len() % 2, [0; 2]);
            round[first] = time(first)?;
            round[1 - first] = time(1 - first)?;
            rounds.push(round);
            let (ratio, count) = (Self::of(&rounds), rounds.len());
            let has_lost = match count {
                1 => ratio.high < 0.3,
                2..5 => ratio.high < 0.9,
                _ => ratio.high < 1.02,
            };
            let is_sharp = count > 2 * FEWEST_ROUNDS && ratio.high - ratio.low < width * ratio.median;
            let is_over = count >= most_rounds || count >= FEWEST_ROUNDS && started.elapsed() > patience;
            if rigour == Rigour::Screening && (has_lost || count >= FEWEST_ROUNDS && ratio.low > 1.1)
                || is_sharp
                || is_over
            {
                return Ok(ratio);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Times with 30% of noise, from a fixed sequence.
    fn noisy(seed: u64, means: [u64; 2]) -> Ratio {
        let mut state = seed;
        let time = |side: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            Ok::<_, ()>(means[side] * (1000 + (state >> 40) % 300))
        };
        Ratio::measure(Rigour::Thorough, time).unwrap()
    }

    #[test]
    fn noise_is_no_gain_and_does_not_hide_one() {
        let gains = |means| (0..200).filter(|&seed| noisy(seed, means).gains(0.03)).count();
        assert!(gains([100, 100]) <= 2);
        assert_eq!(gains([110, 100]), 200);
    }
}
