//! Weighs the launches of a burst or a streak, so that those at its ends count for less.
//!
//! If a kernel works only in some steps, a plain mean depends on where in that cycle the timing began and ended. With
//! these weights it depends on that far less, and a run that is too short for a cycle has little say.

use std::collections::VecDeque;

/// The weights rise by one to this, and fall again. Cycles of 2, 3 and 4 steps then cancel in a streak of 12.
const RAMP: usize = 4;
/// A launch's times may come this many skipped launches late. After more, two runs may be taken for one.
const MOST_SKIPPED: usize = 1 << 14;

#[derive(Clone, Copy, Default)]
pub struct Timed {
    pub call: u64,
    pub ns: u64,
    pub size: f64,
    pub enqueue_ns: u64,
    /// From its being queued to its start.
    pub latency_ns: u64,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub weight: f64,
    /// Whether the run is too short to be a streak. A burst of a kernel that comes often in a step is not.
    pub is_in_short_run: bool,
}

#[derive(Default)]
pub struct Taper {
    /// The calls of the launches that were skipped after the latest that was timed.
    skipped: VecDeque<u64>,
    /// The run's latest launches, whose weights depend on where it ends, and how many came before them.
    latest: VecDeque<Timed>,
    earlier: usize,
}

impl Taper {
    pub fn skip(&mut self, call: u64) {
        if self.skipped.len() == MOST_SKIPPED {
            self.skipped.pop_front();
        }
        self.skipped.push_back(call);
    }

    /// Shows `weighed` each launch whose weight has become known.
    pub fn add(&mut self, launch: Timed, mut weighed: impl FnMut(Timed, Place)) {
        if std::iter::from_fn(|| self.skipped.pop_front_if(|call| *call < launch.call)).count() > 0 {
            self.end_run(&mut weighed);
        }
        self.latest.push_back(launch);
        if self.latest.len() == RAMP {
            self.weigh_oldest(&mut weighed);
        }
    }

    pub fn end_run(&mut self, mut weighed: impl FnMut(Timed, Place)) {
        while !self.latest.is_empty() {
            self.weigh_oldest(&mut weighed);
        }
        self.earlier = 0;
    }

    fn weigh_oldest(&mut self, weighed: &mut impl FnMut(Timed, Place)) {
        let is_in_short_run = self.earlier + self.latest.len() < RAMP;
        self.earlier += 1;
        let weight = self.earlier.min(self.latest.len()) as f64;
        self.latest.pop_front().into_iter().for_each(|launch| weighed(launch, Place { weight, is_in_short_run }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_told_apart_though_their_times_come_after_every_skipped_launch() {
        let (mut taper, mut weights) = (Taper::default(), Vec::new());
        [0, 11, 14, 15].into_iter().for_each(|call| taper.skip(call));
        for call in (1..11).chain(12..14).chain(16..19) {
            taper.add(Timed { call, ..Timed::default() }, |_, place| weights.push(place.weight as u8));
        }
        taper.end_run(|_, place| weights.push(place.weight as u8));
        assert_eq!(weights, [1, 2, 3, 4, 4, 4, 4, 3, 2, 1, 1, 1, 1, 2, 1]);
    }
}
