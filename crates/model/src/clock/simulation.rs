//! Runs made-up programs on simulated drivers, whose true times are known, and holds the fit against those.

use clscope_format::api::{Function, Work};
use clscope_format::record::DeviceTimes;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{Device, Times};

/// An enqueue takes this long, unless it returns late, and stamps QUEUED half-way.
const ENQUEUE_NS: u64 = 4_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Driver {
    Plain,
    /// A barrier has no QUEUED, and an earlier command's START and END.
    Nvidia,
    /// A barrier starts and ends as the command before it ended.
    Rocm,
    /// AMD's Windows driver: like ROCm, and each batch is shifted so that it ends when it is collected.
    Pal,
    /// A barrier starts as it is enqueued, and ends when it is first asked about.
    IntelGpu,
    WithoutQueued,
    QueuedOnAnotherClock,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    idle_ns: u64,
    latency_ns: u64,
    /// `None` for a barrier.
    duration_ns: Option<u64>,
    /// By how much the enqueue, and the wait if there is one, return late.
    late_ns: u64,
    waits: bool,
}

#[derive(Clone, Copy, Debug)]
struct Simulated {
    work: Work,
    /// The driver's times, before they are put on its own clock.
    truth: DeviceTimes,
    raw: DeviceTimes,
    host: Bracket,
}

fn steps(length: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Step>> {
    let idle = prop_oneof![8 => 0..20_000_u64, 1 => 0..2_000_000_000_u64];
    let duration = prop_oneof![8 => 1..9_000_u64, 1 => 1..900_000_000_u64];
    let late = prop_oneof![6 => Just(0), 1 => 0..40_000_000_u64];
    let step = (idle, 0..50_000_u64, prop::option::weighted(0.8, duration), late, prop::bool::weighted(0.2));
    let step = step.prop_map(|(idle_ns, latency_ns, duration_ns, late_ns, waits)| Step {
        idle_ns,
        latency_ns,
        duration_ns,
        late_ns,
        waits,
    });
    prop::collection::vec(step, length)
}

/// Launches that follow each other closely, with a wait after each tenth.
fn steady(length: usize) -> Vec<Step> {
    let step = |index| Step {
        idle_ns: 9_000,
        latency_ns: 5_000,
        duration_ns: Some(6_000),
        late_ns: 0,
        waits: index % 10 == 9,
    };
    (0..length).map(step).collect()
}

fn simulate(driver: Driver, steps: &[Step], clock: impl Fn(u64) -> u64) -> Vec<Simulated> {
    let (mut now, mut all, mut batch) = (1_000_000, Vec::<Simulated>::new(), 0);
    let mut last_work = DeviceTimes { queued: 0, submit: 0, start: 1, end: 1 };
    for (index, step) in steps.iter().enumerate() {
        let enqueue_start = now + step.idle_ns;
        now = enqueue_start + ENQUEUE_NS + step.late_ns;
        let queued = enqueue_start + ENQUEUE_NS / 2;
        let start = (queued + step.latency_ns).max(last_work.end);
        let own = DeviceTimes { queued, submit: queued, start, end: start + step.duration_ns.unwrap_or(0) };
        let truth = match driver {
            _ if step.duration_ns.is_some() => own,
            Driver::Nvidia => DeviceTimes { queued: 0, submit: 0, ..last_work },
            Driver::Rocm | Driver::Pal => DeviceTimes { start: last_work.end, end: last_work.end, ..own },
            Driver::IntelGpu => DeviceTimes { start: queued, end: now.max(last_work.end) + 30_000_000, ..own },
            _ => own,
        };
        if truth == own {
            last_work = own;
        }
        let work = if step.duration_ns.is_some() { Work::Kernel } else { Work::Other };
        all.push(Simulated {
            work,
            truth,
            raw: truth,
            host: Bracket { enqueue_start, enqueue_end: now, seen_complete: 0 },
        });

        if step.waits || index + 1 == steps.len() {
            let collected = now.max(last_work.end);
            now = collected + 2_000 + step.late_ns;
            let shift = if driver == Driver::Pal { collected - last_work.end } else { 0 };
            for command in &mut all[batch..] {
                command.host.seen_complete = now;
                command.truth.start += shift;
                command.truth.end += shift;
            }
            batch = all.len();
        }
    }
    for command in &mut all {
        let DeviceTimes { queued, submit, start, end } = command.truth;
        let [queued, submit, start, end] = [queued, submit, start, end].map(|ns| if ns == 0 { 0 } else { clock(ns) });
        command.raw = match driver {
            Driver::WithoutQueued if command.work == Work::Kernel => DeviceTimes { queued: 0, submit: 0, start, end },
            Driver::QueuedOnAnotherClock => DeviceTimes { queued: command.truth.queued, submit, start, end },
            _ => DeviceTimes { queued, submit, start, end },
        };
    }
    all
}

/// Places the commands as a walk does. A command whose times are left out gets `None`.
fn place_all(driver: Driver, commands: &[Simulated]) -> Vec<Option<Times>> {
    let platform = match driver {
        Driver::Nvidia => Device::NVIDIAS_PLATFORM,
        Driver::IntelGpu => "Intel(R) OpenCL Graphics",
        _ => "another",
    };
    let device = Device { kind: Some("gpu"), platform: Some(platform.into()), ..Device::default() };
    let judge = |command: &Simulated, previous_end| {
        let function = if command.work == Work::Kernel {
            Function::clEnqueueNDRangeKernel
        } else {
            Function::clEnqueueBarrierWithWaitList
        };
        Stamps::of(function, command.work, &device).judge(command.raw, command.host, previous_end)
    };
    let mut fit = ClockFit::default();
    let own = commands.iter().filter(|command| judge(command, None) == Reading::Own);
    own.for_each(|command| fit.add(command.raw, command.host));
    let (mut clock, mut order, mut previous_end) = (fit.finish(), QueueOrder::default(), None);
    let place = |(command, call): (&Simulated, u64)| {
        let reading = Some(judge(command, previous_end)).filter(|&reading| reading != Reading::LeftOut)?;
        previous_end = Some(command.raw.end);
        let mut times = clock.place(command.raw, command.host, reading);
        order.keep(call, &mut times, command.host.seen_complete, reading);
        Some(times)
    };
    commands.iter().zip(0..).map(place).collect()
}

fn timed<'a>(commands: &'a [Simulated], placed: &'a [Option<Times>]) -> Vec<(&'a Simulated, Times)> {
    commands.iter().zip(placed).filter_map(|(command, times)| Some((command, (*times)?))).collect()
}

#[track_caller]
fn assert_causal_and_in_order(timed: &[(&Simulated, Times)]) {
    for (Simulated { host, .. }, times) in timed {
        let DeviceTimes { queued, submit, start, end } = times.host;
        assert!([host.enqueue_start, queued, submit, start, end, host.seen_complete].is_sorted(), "{times:?} {host:?}");
        assert!(queued <= host.enqueue_end, "{times:?} {host:?}");
    }
    for [(_, first), (_, second)] in timed.array_windows() {
        assert!(first.raw.end > second.raw.start || first.host.end <= second.host.start, "{first:?} {second:?}");
    }
}

#[track_caller]
fn assert_true_to(tolerance_ns: u64, command: &Simulated, times: Times) {
    assert!(!times.adjusted && times.host.start.abs_diff(command.truth.start) <= tolerance_ns, "{command:?} {times:?}");
}

fn drifting(offset: u64, ppm: i64) -> impl Fn(u64) -> u64 {
    move |ns| (offset + ns).wrapping_add_signed(ns as i64 * ppm / 1_000_000)
}

fn drivers() -> impl Strategy<Value = Driver> {
    use Driver::*;
    prop::sample::select(vec![Plain, Nvidia, Rocm, Pal, IntelGpu, WithoutQueued, QueuedOnAnotherClock])
}

const OFFSETS: std::ops::Range<u64> = 1 << 40..1_800_000_000_000_000_000;

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_habit_and_no_drift_moves_a_kernel_or_changes_the_order(
        driver in drivers(), steps in steps(1..200), offset in OFFSETS, ppm in -500..500_i64,
    ) {
        let commands = simulate(driver, &steps, drifting(offset, ppm));
        let placed = place_all(driver, &commands);
        assert_causal_and_in_order(&timed(&commands, &placed));
        for (command, times) in commands.iter().zip(placed) {
            match (command.work, driver) {
                (Work::Kernel, _) => prop_assert!(times.is_some_and(|times| !times.adjusted), "{command:?} {times:?}"),
                (_, Driver::Nvidia | Driver::IntelGpu) => prop_assert_eq!(times, None),
                _ => prop_assert!(times.is_some_and(|times| times.duration_ns() == 0)),
            }
        }
    }

    #[test]
    fn late_returns_and_barriers_leave_kernels_where_they_ran(
        driver in drivers().prop_filter("it has QUEUED", |driver| !matches!(driver, Driver::WithoutQueued | Driver::QueuedOnAnotherClock)),
        steps in steps(1..200),
        offset in OFFSETS,
    ) {
        let commands = simulate(driver, &steps, drifting(offset, 0));
        for (command, times) in timed(&commands, &place_all(driver, &commands)) {
            if command.work == Work::Kernel {
                assert_true_to(ENQUEUE_NS, command, times);
            }
        }
    }

    #[test]
    fn wrong_times_do_not_move_the_commands_around_them(
        wrong in prop::collection::btree_map(0..400_usize, (prop_oneof![20_000..4_000_000_i64, 0..1_i64 << 39], any::<bool>(), 0..3), 1..60),
        offset in OFFSETS,
        ppm in -50..50_i64,
    ) {
        let mut commands = simulate(Driver::Plain, &steady(400), drifting(offset, ppm));
        for (&index, &(error, is_early, which)) in &wrong {
            let raw = &mut commands[index].raw;
            let times = [&mut raw.queued, &mut raw.submit, &mut raw.start, &mut raw.end];
            for time in times.into_iter().take([1, 4, 4][which as usize]).skip([0, 0, 2][which as usize]) {
                *time = time.wrapping_add_signed(if is_early { -error } else { error });
            }
        }
        let placed = place_all(Driver::Plain, &commands);
        assert_causal_and_in_order(&timed(&commands, &placed));
        for index in (0..commands.len()).filter(|index| !wrong.contains_key(index)) {
            // A wrong command that ends late, by the driver's times too, overlaps the next and does not push it.
            let is_pushed = placed[..index].iter().rev().flatten().next().is_some_and(|previous| Some(previous.host.end) == placed[index].map(|own| own.host.start));
            if !is_pushed {
                assert_true_to(2 * ENQUEUE_NS, &commands[index], placed[index].unwrap());
            }
        }
    }

    #[test]
    fn a_clock_that_jumps_gets_a_second_line(
        at in 2..38_usize, jump in 10_000_000..1_i64 << 39, is_back in any::<bool>(), offset in OFFSETS,
    ) {
        let steps = [Step { idle_ns: 100_000_000, waits: true, ..steady(1)[0] }; 40];
        let moment = simulate(Driver::Plain, &steps, |ns| ns)[at].host.enqueue_start;
        let clock = |ns: u64| (offset + ns).wrapping_add_signed(if ns < moment { 0 } else if is_back { -jump } else { jump });
        let commands = simulate(Driver::Plain, &steps, clock);
        for (command, times) in commands.iter().zip(place_all(Driver::Plain, &commands)) {
            assert_true_to(ENQUEUE_NS, command, times.unwrap());
        }
    }

    #[test]
    fn nonsense_is_still_placed_causally(steps in steps(1..80), times in prop::collection::vec((1..MAX_NS, 1..MAX_NS), 80)) {
        let mut commands = simulate(Driver::Plain, &steps, |ns| ns);
        for (command, (queued, start)) in commands.iter_mut().zip(times) {
            command.raw = DeviceTimes { queued, submit: 0, start, end: start };
        }
        assert_causal_and_in_order(&timed(&commands, &place_all(Driver::Plain, &commands)));
    }
}

#[test]
fn drift_is_followed_to_within_the_brackets() {
    let step =
        Step { idle_ns: 1_000_000_000, latency_ns: 30_000, duration_ns: Some(400_000_000), late_ns: 0, waits: true };
    let commands = simulate(Driver::Plain, &[step; 60], drifting(158_000_000, 100));
    for (command, times) in commands.iter().zip(place_all(Driver::Plain, &commands)) {
        assert_true_to(2_500, command, times.unwrap());
    }
}
