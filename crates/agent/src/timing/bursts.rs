//! Which commands `--overhead` times: all of them in a burst, and then none until the burst has been paid for.
//!
//! The agent does not know the program's loop. A burst lasts until the latest kernel that was new to it has come round
//! again several times, so that it holds whole iterations.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use clscope_format::clock::Clock;

use super::launch_sampling::{KINDS, Kind};
use crate::process::lock;
use crate::repeats;

/// The most that timing a command has been seen to cost.
const COMMAND_NS: u64 = 25_000;
/// The part of a budget that recording calls may take of a loop of short launches.
const FIXED_SHARE: f64 = 0.085;
/// The part of any budget that bursts get.
const LEAST_PART: f64 = 0.15;
const LEAST_COMMANDS: u64 = 64;
const MOST_COMMANDS: u64 = 1 << 14;
/// A burst goes on for this many iterations after its first.
const ROUNDS: u64 = 4;
/// From this many commands on, half as many rounds will do. Many short bursts sample a run better than a few long ones.
const MANY_COMMANDS: u64 = 192;
/// A burst begins up to this many commands late. Begun by the clock alone, most would begin in a long iteration.
const MOST_DELAY: u64 = 256;
/// Between bursts, the clock is read for one command in this many.
const CLOCK_EVERY: u64 = 32;
/// So many of each kind of command are always timed, so that every kind has a time.
const FIRST_TIMED: u8 = 3;

pub struct Bursts {
    /// When the next burst begins, by the system's clock.
    next_ns: AtomicU64,
    /// About how many commands have come since the last burst. Threads may race on it, which only shifts a burst.
    resting_commands: AtomicU64,
    /// By kind, how many have been timed outside a burst.
    timed_alone: [AtomicU8; KINDS],
    burst: Mutex<Burst>,
}

#[derive(Default)]
struct Burst {
    start_ns: u64,
    /// When the last burst ended, and the time for each command from then until this one.
    previous_end_ns: u64,
    resting_pace_ns: u64,
    commands: u64,
    /// Those that are not among the first of their kind, and so are no part of start-up.
    charged: u64,
    /// How many more commands go by before it begins, and how many have.
    delay: u64,
    delayed: u64,
    /// The count of commands when the latest new kind came, and when that or the newest kernel did.
    commands_at_new_kind: u64,
    commands_at_news: u64,
    kinds: Vec<u64>,
    /// The latest new kernel, and how often it has come again.
    newest_kernel: Option<(Kind, u64)>,
    has_had_kernel: bool,
}

impl Default for Bursts {
    fn default() -> Self {
        let (next_ns, resting_commands, burst) = Default::default();
        Self { next_ns, resting_commands, timed_alone: [const { AtomicU8::new(0) }; _], burst }
    }
}

impl Bursts {
    /// `budget` is the slowdown that is allowed, as a share.
    #[inline(always)]
    pub fn is_timed(&self, kind: Kind, is_kernel: bool, budget: f32) -> bool {
        self.is_timed_at(|| Clock::System.ticks(), kind, is_kernel, budget.into())
    }

    #[inline(always)]
    fn is_timed_at(&self, now_ns: impl FnOnce() -> u64, kind: Kind, is_kernel: bool, budget: f64) -> bool {
        let timed = &self.timed_alone[usize::from(kind)];
        let is_early = timed.load(Relaxed) < FIRST_TIMED && timed.fetch_add(1, Relaxed) < FIRST_TIMED;
        let Some(now_ns) = self.due_at(now_ns) else {
            self.count_resting();
            return is_early;
        };
        self.join_burst(now_ns, kind, is_kernel, is_early, budget) || is_early
    }

    /// Whether [`Self::is_timed`] would say no, and do nothing but [`Self::count_resting`].
    #[inline(always)]
    pub fn is_surely_untimed(&self, kind: Kind) -> bool {
        self.timed_alone[usize::from(kind)].load(Relaxed) >= FIRST_TIMED
            && self.due_at(|| Clock::System.ticks()).is_none()
    }

    /// The time, if a burst is due or under way.
    #[inline(always)]
    fn due_at(&self, now_ns: impl FnOnce() -> u64) -> Option<u64> {
        let now_ns = self.resting_commands.load(Relaxed).is_multiple_of(CLOCK_EVERY).then(now_ns);
        now_ns.filter(|&ns| ns >= self.next_ns.load(Relaxed))
    }

    #[inline(always)]
    pub fn count_resting(&self) {
        self.resting_commands.store(self.resting_commands.load(Relaxed) + 1, Relaxed);
    }

    /// Counts a command that comes when a burst is due. Returns false while that is still being delayed.
    #[inline(never)]
    fn join_burst(&self, now_ns: u64, kind: Kind, is_kernel: bool, is_early: bool, budget: f64) -> bool {
        let mut burst = lock(&self.burst);
        if burst.delay > 0 {
            (burst.delay, burst.delayed) = (burst.delay - 1, burst.delayed + 1);
            return false;
        }
        if burst.commands == 0 {
            let rest_ns = now_ns.saturating_sub(burst.previous_end_ns);
            let commands = self.resting_commands.swap(0, Relaxed) + std::mem::take(&mut burst.delayed);
            burst.resting_pace_ns = rest_ns.checked_div(commands).unwrap_or(0);
            repeats::set_counting(false);
        }
        burst.add(now_ns, kind, is_kernel);
        burst.charged += u64::from(!is_early);
        if burst.is_over() {
            let (length_ns, share) =
                (now_ns.saturating_sub(burst.start_ns), (budget - FIXED_SHARE).max(budget * LEAST_PART));
            let cost_ns = burst.cost_ns(length_ns);
            let period_ns = cost_ns + (cost_ns as f64 / share) as u64;
            self.next_ns.store(burst.start_ns.saturating_add(period_ns), Relaxed);
            // The clock's low digits serve as chance.
            burst.delay = if period_ns > length_ns { now_ns / 7 % MOST_DELAY.min(burst.commands) } else { 0 };
            (burst.commands, burst.charged, burst.previous_end_ns) = (0, 0, now_ns);
            repeats::set_counting(period_ns > length_ns);
        }
        true
    }
}

impl Burst {
    fn add(&mut self, now_ns: u64, kind: Kind, is_kernel: bool) {
        if self.commands == 0 {
            (self.start_ns, self.newest_kernel) = (now_ns, None);
            self.kinds.clear();
            self.kinds.resize(KINDS / 64, 0);
        }
        (self.commands, self.has_had_kernel) = (self.commands + 1, self.has_had_kernel || is_kernel);
        let (word, bit) = (&mut self.kinds[usize::from(kind) / 64], 1 << (kind % 64));
        if *word & bit == 0 {
            (*word, self.commands_at_new_kind, self.commands_at_news) = (*word | bit, self.commands, self.commands);
            self.newest_kernel = is_kernel.then_some((kind, 0)).or(self.newest_kernel);
        } else if let Some((newest, rounds)) = &mut self.newest_kernel
            && *newest == kind
        {
            (*rounds, self.commands_at_news) = (*rounds + 1, self.commands);
        }
    }

    /// How much longer it took than as many commands before it. The program may have idled then, so there is a floor.
    fn cost_ns(&self, length_ns: u64) -> u64 {
        let most_ns = (self.charged * COMMAND_NS).min(length_ns);
        if self.previous_end_ns == 0 || self.charged < self.commands - self.commands / 10 {
            // It met the start-up. A whole rest now would leave the loop's beginning out of the sample.
            return most_ns / 4;
        }
        length_ns.saturating_sub(self.commands.saturating_mul(self.resting_pace_ns)).clamp(most_ns / 2, most_ns)
    }

    fn is_over(&self) -> bool {
        let quiet = self.commands - self.commands_at_news;
        let needed = if self.commands >= MANY_COMMANDS { ROUNDS / 2 } else { ROUNDS };
        let has_come_round = match self.newest_kernel {
            // A kernel that runs once, or seldom, never comes round, so the wait for it has a limit.
            Some((_, rounds)) => rounds >= needed || quiet >= self.commands_at_new_kind.max(4 * LEAST_COMMANDS),
            None => !self.has_had_kernel,
        };
        self.commands >= MOST_COMMANDS || self.commands >= LEAST_COMMANDS && has_come_round
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a loop whose commands take `plain_ns` each, and 20 µs more if timed. Kinds from 100 up are kernels. Returns
    /// the slowdown, and how many iterations were timed whole.
    fn simulate(iteration: &[Kind], count: usize, plain_ns: u64, budget: f64) -> (f64, usize) {
        let (bursts, mut now_ns, mut whole) = (Bursts::default(), 1, 0);
        for _ in 0..count {
            let timed = iteration.iter().filter(|&&kind| {
                let is_timed = bursts.is_timed_at(|| now_ns, kind, kind >= 100, budget);
                now_ns += plain_ns + 20_000 * u64::from(is_timed);
                is_timed
            });
            whole += usize::from(timed.count() == iteration.len());
        }
        (now_ns as f64 / (plain_ns as usize * iteration.len() * count) as f64, whole)
    }

    #[test]
    fn a_loop_of_short_launches_keeps_to_its_budget_and_has_whole_iterations() {
        let (launches, reads) = (Vec::from_iter(100..128), [vec![100, 101], vec![1; 100]].concat());
        for iteration in [launches, reads, vec![100]] {
            for budget in [0.1, 0.5] {
                let (slowdown, whole) = simulate(&iteration, 300_000 / iteration.len(), 10_000, budget);
                assert!(slowdown < 1.0 + budget - 0.07 && whole >= 15, "{iteration:?}: {slowdown}, {whole}");
            }
        }
    }

    #[test]
    fn bursts_are_spread_over_the_whole_loop_and_are_short_though_some_kernels_are_rare() {
        let (bursts, mut now_ns, mut timed_steps) = (Bursts::default(), 1, Vec::new());
        for step in 0..10_000 {
            let timed = (100..if step % 4 == 0 { 135 } else { 128 }).filter(|&kind| {
                let is_timed = bursts.is_timed_at(|| now_ns, kind, true, 0.1);
                now_ns += 8000 + 15_000 * u64::from(is_timed);
                is_timed
            });
            timed_steps.extend((timed.count() >= 28).then_some(step));
        }
        let runs = Vec::from_iter(timed_steps.chunk_by(|step, next| step + 1 == *next));
        let rests = Vec::from_iter(runs.windows(2).map(|pair| pair[1][0] - pair[0][0]));
        assert!(runs.len() >= 8 && runs.iter().all(|run| run.len() <= 13), "{runs:?}");
        assert!(rests[0] < rests[1] * 2 / 3, "{rests:?}");
    }

    #[test]
    fn the_rest_after_the_start_up_is_short_though_few_of_its_commands_were_new() {
        let (bursts, mut now_ns) = (Bursts::default(), 1);
        let timed = (0..100_000).filter(|_| {
            let is_timed = bursts.is_timed_at(|| now_ns, 100, true, 0.1);
            now_ns += 8000 + 20_000 * u64::from(is_timed);
            is_timed
        });
        let timed: Vec<u64> = timed.collect();
        let rests = Vec::from_iter(timed.windows(2).map(|pair| pair[1] - pair[0]).filter(|&rest| rest > 1));
        assert!(rests[0] < rests[1] / 2, "{rests:?}");
    }

    #[test]
    fn long_kernels_are_all_timed() {
        assert_eq!(simulate(&[100, 101, 1], 2000, 2_000_000, 0.1).1, 2000);
    }
}
