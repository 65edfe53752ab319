//! How long the agent took to read commands' times. On NVIDIA's driver that is five times as long while the device is
//! busy, so no calibration can tell.

use crate::Process;

/// The agent reads in batches that take less than this. Before a longer gap, as at exit, the program was at its own work.
const LONGEST_BATCH_NS: u64 = 1_000_000;

/// When a thread last logged a call or a reading. `None` on the agent's own thread, which holds nothing up.
#[derive(Clone, Copy, Default)]
pub struct ReadingPace(Option<u64>);

impl ReadingPace {
    #[inline(always)]
    pub fn call(&mut self, ns: u64) {
        self.0 = Some(ns);
    }

    /// A batch begins right after a call's record or another batch's, and is stamped as it ends.
    #[inline(always)]
    pub fn reading(&mut self, ns: u64, process: &mut Process) {
        let gap_ns = self.0.as_mut().map(|last_ns| ns.saturating_sub(std::mem::replace(last_ns, ns)));
        process.reading_ns += gap_ns.filter(|&ns| ns < LONGEST_BATCH_NS).unwrap_or(0);
        process.readings += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_readings_that_follow_a_threads_own_calls_hold_it_up() {
        let (mut process, mut own, mut sweeper) = (Process::default(), ReadingPace::default(), ReadingPace::default());
        own.call(1000);
        [1600, 1600, 1900, 5_000_000].into_iter().for_each(|ns| own.reading(ns, &mut process));
        [2000, 3000].into_iter().for_each(|ns| sweeper.reading(ns, &mut process));
        assert_eq!((process.readings, process.reading_ns), (6, 900));
    }
}
