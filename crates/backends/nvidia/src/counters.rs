//! Counters, of the live program or of a replay, and what a kernel uses of a multiprocessor.

use std::ops::Range;
use std::time::{Duration, Instant};

use clscope_format::clock::Clock;
use clscope_model::Problem;
use clscope_model::capture::{Replayable, Step};
use clscope_model::counters::{Compiled, Gaps, Quantity, RawCounters, Reading, Resources, Values};
use clscope_replay::{DeviceChoice, Reference, ReplayDevice, with_reference};

use crate::cannot_sample;
use crate::cuda::Cuda;
use crate::cupti::{Collector, Cupti, READINGS_AT_ONCE};
use crate::line_info::ptx_of;
use crate::measure::{DEVICE_UUID, drivers_local_size};
use crate::ptx::Module;

pub const LIVE_INTERVAL_NS: u64 = 100_000;
const BATCH_EVERY: Duration = Duration::from_millis(100);
const REPLAYS: u64 = 5;
/// A pause that keeps the writing of a replay's inputs out of its readings, whose times are not exact.
const QUIET: Duration = Duration::from_millis(2);

/// Reads the machine's one GPU until `is_running` says no. `ready` is called once it has begun. Returns whether any
/// readings were lost.
pub fn watch(
    cupti: &Cupti,
    ready: impl FnOnce(),
    is_running: impl Fn() -> bool,
    each: &mut dyn FnMut(Reading),
) -> Result<bool, Problem> {
    cupti.require_pm_sampling()?;
    let mut collector = Collector::start(cupti, &Cuda::only_device()?, LIVE_INTERVAL_NS)?;
    ready();
    let (mut gaps, mut last_read) = (Gaps::default(), Instant::now());
    let mut each = |reading| {
        gaps.add(&reading);
        each(reading);
    };
    while is_running() {
        std::thread::sleep(BATCH_EVERY.saturating_sub(last_read.elapsed()));
        last_read = Instant::now();
        collector.read(&mut each)?;
    }
    collector.stop(&mut each).map(|()| gaps.total_ns > 0)
}

/// The counters of one dispatch, from a few that run alone.
pub fn of_replay(cupti: &Cupti, reference: &Reference<'_>) -> Result<Values, Problem> {
    cupti.require_pm_sampling()?;
    let runner = reference.runner();
    let interval_ns = (runner.time()? / 4).clamp(LIVE_INTERVAL_NS, 5 * LIVE_INTERVAL_NS);
    let mut collector = Collector::start(cupti, &Cuda::device(&reference.device().bytes(DEVICE_UUID))?, interval_ns)?;
    let (mut replays, mut readings) = (Vec::new(), Vec::new());
    let quiet_moment = || {
        std::thread::sleep(QUIET);
        let now = Clock::System.ticks();
        std::thread::sleep(QUIET);
        now
    };
    let (mut last_read, most_unread) = (Instant::now(), Duration::from_nanos(interval_ns) * READINGS_AT_ONCE / 4);
    for _ in 0..REPLAYS {
        runner.prepare()?;
        if last_read.elapsed() > most_unread {
            last_read = Instant::now();
            collector.read(&mut |reading| readings.push(reading))?;
        }
        let (start, span, end) = (quiet_moment(), runner.fire()?, quiet_moment());
        replays.push(Replay { window: start..end, ns: span.end - span.start });
    }
    collector.stop(&mut |reading| readings.push(reading))?;
    replays.retain(|replay| replay.is_read_whole(&readings));
    let lack = if replays.is_empty() {
        "it runs for longer than the collector's buffer lasts"
    } else {
        "the collector did not see it run"
    };
    of_middle_replay(&replays, &readings).ok_or_else(|| cannot_sample(lack))
}

struct Replay {
    /// The time around the replay, in which nothing else of ours runs.
    window: Range<u64>,
    ns: u64,
}

impl Replay {
    fn is_read_whole(&self, readings: &[Reading]) -> bool {
        let read_ns: u64 = readings.iter().map(|reading| reading.overlap_ns(&self.window)).sum();
        read_ns + LIVE_INTERVAL_NS / 2 >= self.window.end - self.window.start
    }
}

/// The counters of the median replay by instructions, so that another process's work in a few replays does not matter.
fn of_middle_replay(replays: &[Replay], readings: &[Reading]) -> Option<Values> {
    let is_work = |amounts: &RawCounters| amounts[Quantity::Instructions] != 0.0;
    let mut sums = Vec::from_iter(replays.iter().map(|replay| {
        let mut sum = RawCounters::ZERO;
        let within = readings.iter().filter(|reading| replay.window.contains(&reading.span.start));
        within.filter(|reading| is_work(&reading.amounts)).for_each(|reading| sum.add(&reading.amounts, 1.0));
        (sum, replay.ns)
    }));
    sums.sort_by(|(a, _), (b, _)| a[Quantity::Instructions].total_cmp(&b[Quantity::Instructions]));
    sums.get(sums.len() / 2).filter(|(sum, _)| is_work(sum)).map(|(sum, ns)| sum.values(1, *ns))
}

/// A kernel's resources, from the log of OpenCL's own compiler. That talks only when it misses its cache, so the PTX is
/// made unlike any before it.
pub fn compiled(reference: &Reference<'_>) -> Result<Compiled, Problem> {
    compiled_on(reference.device(), reference.replayable, Some(reference))
}

/// As [`compiled`]. The kernel is run only if the driver was left to choose its local size.
pub(crate) fn of_compiler(replayable: &Replayable) -> Result<Compiled, Problem> {
    match replayable.capture.original.local {
        Some(_) => compiled_on(
            &ReplayDevice::open(&DeviceChoice::Recorded(replayable.capture.device.clone()))?,
            replayable,
            None,
        ),
        None => with_reference(replayable, |reference| compiled(reference)),
    }
}

fn compiled_on(
    device: &ReplayDevice,
    replayable: &Replayable,
    reference: Option<&Reference<'_>>,
) -> Result<Compiled, Problem> {
    let unique = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let (capture, mut recipe) = (&replayable.capture, replayable.recipe.clone());
    for (index, part) in recipe.parts_mut().into_iter().enumerate() {
        part.options += " -cl-nv-verbose";
        if let Step::Source { text, .. } = &mut part.step {
            *text = format!("{text}\n\n__kernel void clscope_{unique}_{index}(int unused) {{}}\n").into();
        }
    }
    let program = device.build_with(&recipe, &replayable.headers, &replayable.working_directory)?;
    let reference = reference.filter(|_| capture.original.local.is_none());
    let chosen = reference.map(|reference| drivers_local_size(&Module::parse(&ptx_of(&program)?), reference));
    let chosen_group_size = chosen.and_then(Result::ok).map(|sizes| sizes.iter().product());
    Ok(Compiled { resources: resources_in(&program.log(), &capture.kernel), chosen_group_size })
}

fn resources_in(log: &str, kernel: &str) -> Option<Resources> {
    let (_, rest) = log.split_once(&format!("Compiling entry function '{kernel}'"))?;
    let (frame, usage) = rest.split_once("Used ")?;
    let usage = usage.lines().next()?;
    let before = |text: &str, words| text.split_once(words)?.0.split_whitespace().next_back()?.parse().ok();
    Some(Resources {
        vector_registers: Some(before(usage, "registers")?),
        scalar_registers: None,
        spill_bytes: before(frame, "bytes spill stores"),
        local_bytes: Some(before(usage, "bytes smem").unwrap_or(0)),
        private_bytes: before(frame, "bytes stack frame"),
        wave_size: Some(32),
    })
}

#[cfg(test)]
mod tests {
    use clscope_model::counters::Value;

    use super::*;

    #[test]
    fn counters_are_those_of_the_middle_replays_work() {
        let reading = |(start, instructions)| {
            let mut amounts = RawCounters::ZERO;
            (amounts[Quantity::Instructions], amounts[Quantity::DramReadBytes]) = (instructions, 1.0);
            Reading { span: start..start + 10, amounts }
        };
        let readings = [(0, 7.0), (10, 0.0), (20, 30.0), (30, 5.0), (40, 0.0), (50, 900.0), (60, 0.0)].map(reading);
        let counted = |windows: [Range<u64>; 3]| {
            let values = of_middle_replay(&windows.map(|window| Replay { window, ns: 20 }), &readings)?;
            Some([values["instructions"], values["dram_read_bytes"]])
        };
        assert_eq!(counted([10..50, 50..60, 60..70]), Some([35, 2].map(Value::Whole)));
        assert_eq!(counted([10..50, 60..70, 70..80]), None);
    }

    #[test]
    fn a_replay_in_which_readings_were_lost_does_not_count() {
        let readings = [0..100_000, 100_003..200_000, 300_000..400_000];
        let readings = readings.map(|span| Reading { span, amounts: RawCounters::ZERO });
        let is_whole = |window| Replay { window, ns: 1 }.is_read_whole(&readings);
        assert_eq!([50_000..190_000, 50_000..390_000, 350_000..600_000].map(is_whole), [true, false, false]);
    }

    #[test]
    fn a_kernels_own_figures_are_read_from_the_log() {
        let log = "ptxas info    : Compiling entry function 'args2' for 'sm_90a'
ptxas info    : Function properties for args2
ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 10 registers, used 0 barriers
ptxas info    : Compiling entry function 'args' for 'sm_90a'
ptxas info    : Function properties for args
ptxas         .     40 bytes stack frame, 8 bytes spill stores, 12 bytes spill loads
ptxas info    : Used 24 registers, used 1 barriers, 260 bytes smem";
        let figures = |kernel| {
            resources_in(log, kernel)
                .map(|used| [used.vector_registers, used.spill_bytes, used.local_bytes, used.private_bytes])
        };
        assert_eq!(
            [figures("args"), figures("args2"), figures("arg")],
            [Some([24, 8, 260, 40].map(Some)), Some([10, 0, 0, 0].map(Some)), None]
        );
    }
}
