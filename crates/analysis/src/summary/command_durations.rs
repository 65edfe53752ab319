//! The times of like commands, of which `--overhead` may have timed only some.

use clscope_model::{Command, Outcome};

use super::Durations;

/// Fewer times than this say too little of the commands that were skipped.
const LEAST_SAMPLED: u64 = 3;

#[derive(Default)]
pub struct CommandDurations {
    pub all: Durations,
    pub skipped: u64,
    first_skipped_call: Option<u64>,
    /// Those that were timed after the first burst.
    sampled: Durations,
}

impl CommandDurations {
    #[inline]
    pub fn add(&mut self, command: &Command, has_bursts: bool) {
        if let Some(ns) = command.duration_ns() {
            self.all.add(ns);
            if self.first_skipped_call.is_some_and(|call| call < command.call) {
                self.sampled.add(ns);
            }
        } else if matches!(command.outcome, Outcome::Skipped(_)) {
            self.skipped += 1;
            self.first_skipped_call = self.first_skipped_call.or(has_bursts.then_some(command.call));
        }
    }

    /// The times to take quantiles of.
    pub fn representative(&mut self) -> &mut Durations {
        let is_skewed = is_skewed_by_first_burst(self.all.count - self.sampled.count, self.sampled.count, self.skipped);
        if is_skewed { &mut self.sampled } else { &mut self.all }
    }
}

/// Whether to leave out the times of the first burst. It has the whole start-up, which can be half of what was timed and
/// next to nothing of what ran.
pub fn is_skewed_by_first_burst(in_first_burst: u64, sampled: u64, skipped: u64) -> bool {
    sampled >= LEAST_SAMPLED && in_first_burst < skipped
}
