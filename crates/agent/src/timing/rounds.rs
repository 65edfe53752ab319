//! When a burst of `--overhead` is long enough to hold a whole iteration.
//!
//! The agent does not know the program's loop, nor where an iteration begins, so a burst aims at the length of two. It
//! is no longer than that because a host's pace drifts, and many short bursts follow it better than a few long ones.

use super::launch_sampling::{KINDS, Kind};

const LEAST_COMMANDS: u64 = 64;
const MOST_COMMANDS: u64 = 1 << 14;
/// Whatever came before it, a kernel that comes round this often is in a loop.
const ROUNDS: u8 = 4;

/// The commands of one burst.
#[derive(Default)]
pub struct Rounds {
    pub commands: u64,
    /// The count of commands when each kind first came.
    arrivals: Vec<u64>,
    /// The count of commands when the latest new kind or the newest kernel came.
    commands_at_news: u64,
    /// How often each kind has come, and how many have come more than once.
    by_kind: Vec<u8>,
    kinds_come_round: usize,
    newest_kernel: Option<Kind>,
    has_had_kernel: bool,
}

impl Rounds {
    pub fn next_burst(&mut self) {
        *self = Self { has_had_kernel: self.has_had_kernel, ..Self::default() };
    }

    pub fn add(&mut self, kind: Kind, is_kernel: bool) {
        (self.commands, self.has_had_kernel) = (self.commands + 1, self.has_had_kernel || is_kernel);
        self.by_kind.resize(KINDS, 0);
        let count = &mut self.by_kind[usize::from(kind)];
        let earlier = std::mem::replace(count, count.saturating_add(1));
        self.kinds_come_round += usize::from(earlier == 1);
        if earlier == 0 {
            self.arrivals.push(self.commands);
            self.newest_kernel = is_kernel.then_some(kind).or(self.newest_kernel);
        }
        if earlier == 0 || self.newest_kernel == Some(kind) {
            self.commands_at_news = self.commands;
        }
    }

    pub fn are_enough(&self) -> bool {
        let is_whole = match self.newest_kernel {
            Some(kernel) => {
                self.spans_two_iterations() || self.by_kind[usize::from(kernel)] > ROUNDS || self.has_waited()
            }
            None => !self.has_had_kernel,
        };
        self.commands >= MOST_COMMANDS || self.commands >= LEAST_COMMANDS && is_whole
    }

    /// Three kinds in four are taken to arrive in three quarters of an iteration. The others may be only in some.
    fn spans_two_iterations(&self) -> bool {
        let kinds = self.arrivals.len();
        let iteration = self.arrivals[kinds * 3 / 4] * 4 / 3;
        self.commands >= 2 * iteration && self.kinds_come_round * 3 >= kinds * 2
    }

    /// Kernels that run once, as in a start-up, never come round, so the wait for them has a limit.
    fn has_waited(&self) -> bool {
        let last_arrival = self.arrivals.last().copied().unwrap_or(0);
        self.commands - self.commands_at_news >= last_arrival.max(4 * LEAST_COMMANDS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of these commands a burst takes, after the start-up. Kinds from 100 up are kernels.
    fn length(kinds: impl Iterator<Item = Kind>) -> usize {
        let mut rounds = Rounds { has_had_kernel: true, ..Rounds::default() };
        let before_last = kinds.take_while(|&kind| {
            rounds.add(kind, kind >= 100);
            !rounds.are_enough()
        });
        before_last.count() + 1
    }

    #[test]
    fn wherever_a_burst_begins_it_holds_a_whole_iteration_and_little_more() {
        let distinct = Vec::from_iter(100..400);
        let pairs = Vec::from_iter((100..200).flat_map(|kind| [kind, kind]));
        let reads = [vec![100, 101], vec![1; 100]].concat();
        for iteration in [Vec::from_iter(100..140), distinct, pairs, reads] {
            for first in 0..iteration.len() {
                let taken = length(iteration.iter().copied().cycle().skip(first));
                let needed = (iteration.len() - first) % iteration.len() + iteration.len();
                assert!((needed..=iteration.len() * 8 / 3).contains(&taken), "{first} of {}: {taken}", iteration.len());
            }
        }
    }

    #[test]
    fn a_burst_does_not_wait_for_kernels_that_only_some_steps_have() {
        let kinds = (0..).flat_map(|step| 100..if step % 4 == 3 { 138 } else { 132 });
        for first in 0..4 * 32 + 6 {
            let from_first = kinds.clone().skip(first);
            let mut step_starts = from_first.clone().enumerate().filter(|&(_, kind)| kind == 100);
            let (needed, taken) = (step_starts.nth(1).unwrap().0, length(from_first));
            assert!((needed..3 * 32).contains(&taken), "{first}: {taken}");
        }
    }

    #[test]
    fn a_burst_that_begins_in_a_long_start_up_ends_early_in_the_loop() {
        let [uploads, once] = [vec![1; 5000], Vec::from_iter(200..300)];
        for start_up in [uploads, once] {
            let taken = length(start_up.iter().copied().chain((100..110).cycle()));
            assert_eq!(taken - start_up.len(), 50);
        }
    }
}
