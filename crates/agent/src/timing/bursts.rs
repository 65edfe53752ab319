//! Which commands `--overhead` times: all of them in a burst, and then none until the burst has been paid for.
//!
//! [`Rounds`] says how long a burst is. In between come [`streaks`], which delay the next one. A rest goes by the host's
//! clock, or by the device's work while the host runs ahead of that.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use clscope_format::clock::Clock;

use super::kernel_times::KernelTimes;
use super::launch_sampling::{KINDS, Kind, scrambled};
use super::rounds::Rounds;
use super::streaks;
use crate::process::lock;
use crate::repeats;

/// The most that timing a command has been seen to cost.
const COMMAND_NS: u64 = 25_000;
/// The part of a budget that recording calls may take of a loop of short launches.
const FIXED_SHARE: f64 = 0.085;
/// The part of any budget that timing gets.
const LEAST_PART: f64 = 0.24;
/// A burst begins up to this many commands late. Begun by the clock alone, most would begin in a long iteration.
const MOST_DELAY: u64 = 256;
/// A rest that goes by the device's work has at least this many times the commands of the burst before it.
const LEAST_REST: f64 = 2.0;
/// Between bursts, the clock is read for one command in this many.
const CLOCK_EVERY: u64 = 32;
/// So many of each kind of command are always timed, so that every kind has a time.
const FIRST_TIMED: u8 = 3;
/// With the weights that readers give these, cycles of 2, 3 and 4 steps cancel.
const STREAK_LAUNCHES: u8 = 12;
/// What a streak costs on NVIDIA's driver, the dearest.
const STREAK_NS: f64 = STREAK_LAUNCHES as f64 * 14_000.0;
/// The part of what timing may cost that streaks can take.
const STREAKS_PART: f64 = 0.6;
/// The bit of [`Bursts::owed`] that tells a streak from a kind's first commands.
const IN_STREAK: u8 = 1 << 7;
/// The first rest between streaks is halved this often, and each later one once less: a loop changes fastest as it begins.
const EARLY_STREAKS: u32 = 3;

pub struct Bursts {
    /// When the next burst begins, by the system's clock.
    next_ns: AtomicU64,
    /// About how many commands have come since the last burst. Threads may race on it, which only shifts a burst.
    resting_commands: AtomicU64,
    next_streak_ns: AtomicU64,
    /// After so many resting commands, their time on the device may have paid for the last burst.
    next_look: AtomicU64,
    /// By kind, how many more are timed, in a burst or not.
    owed: [AtomicU8; KINDS],
    burst: Mutex<Burst>,
}

/// The burst that is under way or next, and what is kept from one to another.
#[derive(Default)]
struct Burst {
    start_ns: u64,
    /// The last burst's commands, when it ended, and the time for each command from then until this one.
    previous_commands: u64,
    previous_end_ns: u64,
    resting_pace_ns: u64,
    rounds: Rounds,
    /// Its commands that are not among the first of their kind, and so are no part of start-up.
    charged: u64,
    /// How many more commands go by before it begins, and how many have.
    delay: u64,
    delayed: u64,
    times: KernelTimes,
    /// How long the last burst's commands, about two iterations, take untimed.
    untimed_length_ns: u64,
    /// How many rests between streaks have begun.
    streak_rests: u32,
    /// How many rests were cut short with a kernel's time still unknown.
    blind_rests: u64,
}

impl Default for Bursts {
    fn default() -> Self {
        let (next_ns, resting_commands, burst) = Default::default();
        let [next_streak_ns, next_look] = [u64::MAX; 2].map(AtomicU64::new);
        let owed = [const { AtomicU8::new(FIRST_TIMED) }; _];
        Self { next_ns, resting_commands, next_streak_ns, next_look, owed, burst }
    }
}

impl Bursts {
    /// `budget` is the slowdown that is allowed, as a share. `is_ahead` reads the times of what has finished, and says
    /// whether some of the last burst has not.
    #[inline(always)]
    pub fn is_timed(&self, kind: Kind, is_kernel: bool, budget: f32, is_ahead: impl FnOnce() -> bool) -> bool {
        self.is_timed_at(|| Clock::System.ticks(), kind, is_kernel, budget.into(), is_ahead)
    }

    #[inline(always)]
    fn is_timed_at(
        &self,
        now_ns: impl FnOnce() -> u64,
        kind: Kind,
        is_kernel: bool,
        budget: f64,
        is_ahead: impl FnOnce() -> bool,
    ) -> bool {
        let take_one = |owed: u8| (owed & !IN_STREAK > 0).then(|| owed - 1);
        let owed = self.owed[usize::from(kind)].fetch_update(Relaxed, Relaxed, take_one).ok();
        if let Some(now_ns) = self.due_at(now_ns) {
            let share = (budget - FIXED_SHARE).max(budget * LEAST_PART);
            if self.is_look_due() {
                self.look_at_device(now_ns, is_ahead());
            }
            if now_ns >= self.next_ns.load(Relaxed) {
                let is_early = owed.is_some_and(|owed| owed & IN_STREAK == 0);
                return self.join_burst(now_ns, kind, is_kernel, is_early, share) || owed.is_some();
            }
            self.begin_streak(now_ns, share);
        }
        self.count_resting();
        owed.is_some()
    }

    /// Whether [`Self::is_timed`] would say no, and do nothing but [`Self::count_resting`].
    #[inline(always)]
    pub fn is_surely_untimed(&self, kind: Kind) -> bool {
        self.owes_none(kind) && self.due_at(|| Clock::System.ticks()).is_none()
    }

    #[inline(always)]
    fn owes_none(&self, kind: Kind) -> bool {
        self.owed[usize::from(kind)].load(Relaxed) & !IN_STREAK == 0
    }

    /// The time, if a burst is due or under way, or a streak or a look at the device is due.
    #[inline(always)]
    fn due_at(&self, now_ns: impl FnOnce() -> u64) -> Option<u64> {
        let now_ns = self.resting_commands.load(Relaxed).is_multiple_of(CLOCK_EVERY).then(now_ns);
        let due_ns = || self.next_ns.load(Relaxed).min(self.next_streak_ns.load(Relaxed));
        now_ns.filter(|&ns| ns >= due_ns() || self.is_look_due())
    }

    #[inline(always)]
    fn is_look_due(&self) -> bool {
        self.resting_commands.load(Relaxed) >= self.next_look.load(Relaxed)
    }

    /// Ends the rest if the host is ahead, and has enqueued as much work as the rest was to last. By the clock, a host that
    /// enqueues its whole loop in a moment would get only one burst or two.
    #[cold]
    fn look_at_device(&self, now_ns: u64, is_ahead: bool) {
        let mut burst = lock(&self.burst);
        // Another thread may have come first.
        if !self.is_look_due() {
            return;
        }
        self.next_look.store(if is_ahead { self.commands_that_pay(&burst) } else { u64::MAX }, Relaxed);
        if self.is_look_due() {
            self.next_look.store(u64::MAX, Relaxed);
            self.next_ns.fetch_min(now_ns, Relaxed);
            burst.blind_rests += u64::from(burst.times.latest_burst_ns().is_none());
        }
    }

    /// How many commands keep the device busy for the whole rest. A kernel that has yet to end is taken to be long, but
    /// less so with each rest: it may only be waiting for a flush.
    fn commands_that_pay(&self, burst: &Burst) -> u64 {
        let rest_ns = self.next_ns.load(Relaxed).saturating_sub(burst.previous_end_ns);
        let bursts = burst.times.latest_burst_ns().map_or(burst.blind_rests as f64, |ns| rest_ns as f64 / ns.max(1.0));
        (bursts.max(LEAST_REST) * burst.previous_commands as f64) as u64
    }

    #[inline(always)]
    pub fn count_resting(&self) {
        self.resting_commands.store(self.resting_commands.load(Relaxed) + 1, Relaxed);
    }

    /// Counts a command that comes when a burst is due. Returns false while that is still being delayed.
    #[inline(never)]
    fn join_burst(&self, now_ns: u64, kind: Kind, is_kernel: bool, is_early: bool, share: f64) -> bool {
        let mut burst = lock(&self.burst);
        if burst.delay > 0 {
            (burst.delay, burst.delayed) = (burst.delay - 1, burst.delayed + 1);
            return false;
        }
        if burst.rounds.commands == 0 {
            let rest_ns = now_ns.saturating_sub(burst.previous_end_ns);
            let commands = self.resting_commands.swap(0, Relaxed) + std::mem::take(&mut burst.delayed);
            burst.resting_pace_ns = rest_ns.checked_div(commands).unwrap_or(0);
            burst.start_ns = now_ns;
            burst.times.begin_burst();
            self.next_look.store(u64::MAX, Relaxed);
            repeats::set_counting(false);
        }
        burst.rounds.add(kind, is_kernel);
        burst.charged += u64::from(!is_early);
        if is_kernel && !is_early {
            burst.times.count_in_burst(kind);
        }
        if burst.rounds.are_enough() {
            self.end_burst(&mut burst, now_ns, share);
        }
        true
    }

    fn end_burst(&self, burst: &mut Burst, now_ns: u64, share: f64) {
        let length_ns = now_ns.saturating_sub(burst.start_ns);
        burst.untimed_length_ns = burst.rounds.commands.saturating_mul(burst.resting_pace_ns).min(length_ns);
        let cost_ns = burst.cost_ns(length_ns);
        let mut rest_ns = cost_ns.saturating_add((cost_ns as f64 / share) as u64).saturating_sub(length_ns);
        if rest_ns > 0 && burst.streak_rests == 0 {
            self.rest_from_streaks(burst, now_ns, share);
            // To readers, all that came before the first rest is the first burst.
            rest_ns = rest_ns.min((burst.startup_cost_ns(length_ns) as f64 / share) as u64);
        }
        self.next_ns.store(now_ns.saturating_add(rest_ns), Relaxed);
        burst.delay = if rest_ns > 0 { by_chance(now_ns, MOST_DELAY.min(burst.rounds.commands)) } else { 0 };
        (burst.charged, burst.previous_commands, burst.previous_end_ns) = (0, burst.rounds.commands, now_ns);
        if rest_ns > 0 {
            self.next_look.store(self.commands_that_pay(burst), Relaxed);
        }
        burst.rounds.next_burst();
        repeats::set_counting(rest_ns > 0);
    }

    #[cold]
    fn begin_streak(&self, now_ns: u64, share: f64) {
        let mut burst = lock(&self.burst);
        // Another thread may have come first.
        if now_ns < self.next_streak_ns.load(Relaxed) || burst.rounds.commands > 0 {
            return;
        }
        if let Some(kind) = streaks::choose(&mut burst.times, |kind| self.owes_none(kind)) {
            self.owed[usize::from(kind)].store(IN_STREAK | STREAK_LAUNCHES, Relaxed);
            self.next_ns.store(self.next_ns.load(Relaxed).saturating_add(streak_paid_ns(share)), Relaxed);
        }
        self.rest_from_streaks(&mut burst, now_ns, share);
    }

    fn rest_from_streaks(&self, burst: &mut Burst, now_ns: u64, share: f64) {
        let paid_ns = streak_paid_ns(share * STREAKS_PART) >> EARLY_STREAKS.saturating_sub(burst.streak_rests);
        // Half of the iterations stay undisturbed, however little streaks cost.
        let rest_ns = paid_ns.max(burst.untimed_length_ns.saturating_mul(STREAK_LAUNCHES.into()));
        // Even rests could keep in step with a cycle of the program's.
        self.next_streak_ns.store(now_ns.saturating_add(rest_ns / 2 + by_chance(now_ns, rest_ns)), Relaxed);
        burst.streak_rests = burst.streak_rests.saturating_add(1);
    }

    /// Notes the event of a launch that is timed, for [`Self::learn`].
    pub fn expect(&self, event: u64, kind: Kind) {
        lock(&self.burst).times.expect(event, kind);
    }

    /// Takes events, and how long their commands ran.
    pub fn learn(&self, durations_ns: impl Iterator<Item = (u64, u64)>) {
        let mut burst = lock(&self.burst);
        durations_ns.for_each(|(event, ns)| burst.times.learn(event, ns));
    }
}

/// A number below `limit`, for which the clock serves as chance.
fn by_chance(now_ns: u64, limit: u64) -> u64 {
    scrambled(now_ns) % limit.max(1)
}

/// How long it takes until a streak has been paid for.
fn streak_paid_ns(share: f64) -> u64 {
    (STREAK_NS / share) as u64
}

impl Burst {
    fn most_cost_ns(&self, length_ns: u64) -> u64 {
        (self.charged * COMMAND_NS).min(length_ns)
    }

    /// What a burst pays that met the start-up. A whole rest would leave the loop's beginning out of the sample.
    fn startup_cost_ns(&self, length_ns: u64) -> u64 {
        self.most_cost_ns(length_ns) / 4
    }

    /// How much longer it took than as many commands before it. The program may have idled then, so there is a floor.
    fn cost_ns(&self, length_ns: u64) -> u64 {
        let commands = self.rounds.commands;
        if self.charged < commands - commands / 10 {
            return self.startup_cost_ns(length_ns);
        }
        let most_ns = self.most_cost_ns(length_ns);
        (length_ns - self.untimed_length_ns).clamp(most_ns / 2, most_ns)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Runs a loop whose commands take `plain_ns` each, and 20 µs more if timed. Kinds from 100 up are kernels. Returns
    /// the slowdown, and how many iterations were timed whole.
    fn simulate(iteration: &[Kind], count: usize, plain_ns: u64, budget: f64) -> (f64, usize) {
        let (bursts, mut now_ns, mut whole) = (Bursts::default(), 1, 0);
        for _ in 0..count {
            let timed = iteration.iter().filter(|&&kind| {
                let is_timed = bursts.is_timed_at(|| now_ns, kind, kind >= 100, budget, || false);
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
                let is_timed = bursts.is_timed_at(|| now_ns, kind, true, 0.1, || false);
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
        // A build pays for the burst that it is in, so the next one follows at once.
        for build_ns in [0, 1_000_000_000] {
            let (bursts, mut now_ns) = (Bursts::default(), 1);
            let timed = Vec::from_iter((0..100_000_u64).filter(|&launch| {
                let is_timed = bursts.is_timed_at(|| now_ns, 100, true, 0.1, || false);
                now_ns += 8000 + 20_000 * u64::from(is_timed) + if launch == 0 { build_ns } else { 0 };
                is_timed
            }));
            let rests = Vec::from_iter(timed.windows(2).map(|pair| pair[1] - pair[0]).filter(|&rest| rest > 1));
            assert!(rests[0] < rests[1] / 2, "{rests:?}");
        }
    }

    #[test]
    fn streaks_time_a_kernel_that_varies_all_through_the_loop_within_the_same_budget() {
        let (bursts, mut now_ns, mut timed_steps) = (Bursts::default(), 1, Vec::new());
        for (step, kind) in (0..30_000).flat_map(|step| (100..128).map(move |kind| (step, kind))) {
            if bursts.is_timed_at(|| now_ns, kind, true, 0.1, || false) {
                bursts.expect(8, kind);
                bursts.learn([(8, if kind == 100 && step % 4 == 0 { 200_000 } else { 7000 })].into_iter());
                timed_steps.extend((kind == 100).then_some(step));
                now_ns += 14_000;
            }
            now_ns += 12_000;
        }
        let longest_rest = timed_steps.windows(2).map(|pair| pair[1] - pair[0]).max();
        assert!(timed_steps.len() > 3500 && longest_rest < Some(600), "{}, {longest_rest:?}", timed_steps.len());
        assert!(now_ns < 30_000 * 28 * 12_000 / 1000 * 1025, "{now_ns}");
    }

    #[test]
    fn streaks_leave_many_long_iterations_undisturbed() {
        let (bursts, mut now_ns) = (Bursts::default(), 1);
        let undisturbed = (0..2000).filter(|step| {
            let timed = (100..600).filter(|&kind| {
                let is_timed = bursts.is_timed_at(|| now_ns, kind, true, 0.1, || false);
                if is_timed {
                    bursts.expect(8, kind);
                    bursts.learn([(8, if kind == 100 && step % 4 == 0 { 2_000_000 } else { 7000 })].into_iter());
                }
                now_ns += 12_000 + 14_000 * u64::from(is_timed);
                is_timed
            });
            timed.count() == 0
        });
        let undisturbed = undisturbed.count();
        assert!((800..1500).contains(&undisturbed), "{undisturbed}");
    }

    /// Which launches are timed, if the host enqueues one every 6 µs and the device begins late.
    fn timed_while_ahead(launches: u64, kernel_ns: u64, device_start_ns: u64) -> Vec<u64> {
        let (bursts, mut now_ns, mut device_ns) = (Bursts::default(), 1, device_start_ns);
        let mut pending = VecDeque::new();
        Vec::from_iter((0..launches).filter(|&launch| {
            let is_ahead = || {
                let finished = std::iter::from_fn(|| pending.pop_front_if(|(_, end_ns)| *end_ns <= now_ns));
                bursts.learn(finished.map(|(event, _)| (event, kernel_ns)));
                !pending.is_empty()
            };
            let is_timed = bursts.is_timed_at(|| now_ns, 100, true, 0.1, is_ahead);
            now_ns += 6000 + 9000 * u64::from(is_timed);
            device_ns = device_ns.max(now_ns) + kernel_ns;
            if is_timed {
                bursts.expect(launch, 100);
                pending.push_back((launch, device_ns));
            }
            is_timed
        }))
    }

    #[test]
    fn a_host_that_runs_ahead_gets_bursts_by_the_work_that_it_enqueues() {
        for (device_start_ns, most) in [(0, 300), (300_000_000, 1000)] {
            let timed = timed_while_ahead(6000, 1_000_000, device_start_ns);
            let longest_rest = timed.windows(2).map(|pair| pair[1] - pair[0]).max();
            assert!(longest_rest < Some(most) && timed.last() > Some(&(6000 - most)), "{longest_rest:?}");
        }
    }

    #[test]
    fn a_host_that_runs_ahead_of_short_kernels_times_few_of_them() {
        // Timing adds 5 µs to a kernel's time on NVIDIA's driver.
        for kernel_ns in [3000, 7000, 20_000, 100_000] {
            let later = timed_while_ahead(6000, kernel_ns, 0).len() as u64 - 64;
            assert!(later * 5000 < 6000 * kernel_ns.max(6000) / 40, "{kernel_ns}: {later}");
        }
        let before_a_flush = timed_while_ahead(100_000, 3000, 1 << 40).len();
        assert!(before_a_flush < 5000, "{before_a_flush}");
    }

    #[test]
    fn long_kernels_are_all_timed() {
        assert_eq!(simulate(&[100, 101, 1], 2000, 2_000_000, 0.1).1, 2000);
    }
}
