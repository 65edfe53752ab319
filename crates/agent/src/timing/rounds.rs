//! When a burst of `--overhead` is long enough to hold whole iterations.
//!
//! The agent does not know the program's loop. A burst lasts until the latest kernel that was new to it, or else two in
//! three kinds of command, have come round again several times.

use super::launch_sampling::{KINDS, Kind};

const LEAST_COMMANDS: u64 = 64;
const MOST_COMMANDS: u64 = 1 << 14;
/// A burst goes on for this many iterations after its first.
const ROUNDS: u8 = 4;
/// From this many commands on, half as many rounds will do. Many short bursts sample a run better than a few long ones.
const MANY_COMMANDS: u64 = 192;

/// The commands of one burst.
#[derive(Default)]
pub struct Rounds {
    pub commands: u64,
    /// The count of commands when the latest new kind came, and when that or the newest kernel did.
    commands_at_new_kind: u64,
    commands_at_news: u64,
    /// How often each kind has come, how many kinds have, and how many have come round often enough.
    by_kind: Vec<u8>,
    kinds: u64,
    kinds_come_round: u64,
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
        self.kinds_come_round += u64::from(earlier == ROUNDS);
        if earlier == 0 {
            (self.kinds, self.commands_at_new_kind) = (self.kinds + 1, self.commands);
            self.newest_kernel = is_kernel.then_some(kind).or(self.newest_kernel);
        }
        if earlier == 0 || self.newest_kernel == Some(kind) {
            self.commands_at_news = self.commands;
        }
    }

    pub fn are_enough(&self) -> bool {
        let needed = if self.commands >= MANY_COMMANDS { ROUNDS / 2 } else { ROUNDS };
        let has_come_round = |kernel: Kind| self.by_kind[usize::from(kernel)] > needed;
        let are_rest_rare = self.kinds_come_round * 3 >= self.kinds * 2 && self.commands >= 2 * LEAST_COMMANDS;
        // A kernel that runs once, or seldom, never comes round, so the wait for it has a limit.
        let has_waited = self.commands - self.commands_at_news >= self.commands_at_new_kind.max(4 * LEAST_COMMANDS);
        let is_whole = match self.newest_kernel {
            Some(kernel) => has_come_round(kernel) || are_rest_rare || has_waited,
            None => !self.has_had_kernel,
        };
        self.commands >= MOST_COMMANDS || self.commands >= LEAST_COMMANDS && is_whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_does_not_wait_for_kernels_that_only_some_steps_have() {
        let (mut rounds, kinds) = (Rounds::default(), (0..).flat_map(|step| 0..if step % 4 == 3 { 35 } else { 28 }));
        let commands = kinds.take_while(|&kind| {
            rounds.add(kind, true);
            !rounds.are_enough()
        });
        let fifth_step = 3 * 28 + 35..4 * 28 + 35;
        assert!(fifth_step.contains(&commands.count()));
    }
}
