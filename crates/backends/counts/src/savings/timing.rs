//! Times several ways to run a kernel in turn, until their differences are sure.

use std::time::{Duration, Instant};

use clscope_model::Problem;

pub const FEWEST_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 60;
/// The relative error at which timing stops early.
const SURE: f64 = 0.004;

/// A time, with how far off it may be.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    pub ns: f64,
    pub error_ns: f64,
}

/// A share of the kernel's time, with how far off it may be.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub value: f64,
    pub error: f64,
}

impl Time {
    /// The lower quartile, since other work on the machine only adds to a time. Its error is half its 95% interval, which
    /// comes from the ranks alone and so assumes no distribution.
    fn of(times: &[u64]) -> Self {
        let mut sorted = times.to_vec();
        sorted.sort_unstable();
        let last = (sorted.len() - 1) as f64;
        let (middle, reach) = (last / 4.0, 1.96 * (sorted.len() as f64 * 3.0 / 16.0).sqrt());
        let at = |rank: f64| sorted[rank.round().clamp(0.0, last) as usize] as f64;
        Self { ns: at(middle).max(1.0), error_ns: (at(middle + reach) - at(middle - reach)) / 2.0 }
    }

    /// How much less this is than `whole`.
    pub fn saved_from(self, whole: Self) -> Share {
        let ratio = self.ns / whole.ns;
        Share { value: 1.0 - ratio, error: self.error_ns.hypot(ratio * whole.error_ns) / whole.ns }
    }
}

/// Times `count` ways, of which the first is the whole kernel. Each round runs them all, so that changes in the machine's
/// speed affect them alike, and begins with another, so that none always follows the same one.
pub fn in_turn(
    count: usize,
    budget: Duration,
    mut time: impl FnMut(usize) -> Result<u64, Problem>,
) -> Result<Vec<Time>, Problem> {
    let (started, mut all) = (Instant::now(), vec![Vec::new(); count]);
    for round in 1.. {
        for step in 0..count {
            let way = if round % 2 == 0 { round + step } else { round + count - step } % count;
            all[way].push(time(way)?);
        }
        let times = Vec::from_iter(all.iter().map(|times| Time::of(times)));
        let is_sure = times.iter().all(|time| time.error_ns <= SURE * times[0].ns);
        if round >= MOST_ROUNDS || round >= FEWEST_ROUNDS && (is_sure || started.elapsed() > budget) {
            break;
        }
    }
    Ok(all.iter().map(|times| Time::of(times)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_slow_runs_move_neither_a_time_nor_its_error() {
        let time = Time::of(&[100, 900, 102, 101, 103, 500, 100, 102, 101, 104, 700, 102]);
        assert_eq!((time.ns, time.error_ns), (101.0, 1.0));
        let saved = Time { ns: 25.0, error_ns: 3.0 }.saved_from(Time { ns: 100.0, error_ns: 16.0 });
        assert_eq!((saved.value, saved.error), (0.75, 0.05));
    }

    #[test]
    fn every_way_runs_once_in_each_round() {
        let mut order = Vec::new();
        in_turn(3, Duration::MAX, |way| Ok((order.push(way), 1000).1)).unwrap();
        assert_eq!(order.len(), 3 * FEWEST_ROUNDS);
        assert!(order.chunks(3).all(|round| (0..3).all(|way| round.contains(&way))), "{order:?}");
    }
}
