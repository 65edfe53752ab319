//! `--counters`: each kernel's counters from the live program where it can be told apart there, and else from a replay.

mod collectors;

use clscope_analysis::counters::{CollectorSpec, Dispatches, Live};
use clscope_backend::{HardwareCounters, LineMethod};
use clscope_format::problem::Code;
use clscope_model::capture::{Launched, Replayable};
use clscope_model::counters::{Counters, Gaps, KernelCounters, Metric, Source, Value, Values};
use clscope_model::kernel_name::readable;
use clscope_model::profile::KernelLines;
use clscope_model::{Command, Problem, Progress, Run, Trace, Visitor, count_of, units};
pub use collectors::{CollectCounters, Collectors, Spool};

use crate::backends::{self, Listed};
use crate::replays::{LineOrder, Replays, is_mishap};
use crate::{LineChoice, lines};

/// Keeps `counters.json` well inside the limit on what is read.
const DISPATCHES_KEPT: usize = 300_000;

/// One back end's live readings, divided among the dispatches.
struct Watched {
    backend: Listed,
    /// The shortest dispatch that can have counters of its own.
    shortest_ns: u64,
    live: Result<Live, Problem>,
    lost_ns: u64,
}

impl Watched {
    fn problem(&self) -> Option<Problem> {
        let lost = (self.lost_ns > 0).then(|| {
            let message = format!(
                "The collector fell behind, and lost {} of readings. Dispatches in that time have no counters of their own.",
                units::time(self.lost_ns)
            );
            Problem::note(Code::NoCounters, message, "Leave two cores free for it. Kernels' means do without those.")
        });
        self.live.as_ref().err().cloned().or(lost)
    }
}

pub fn measure(trace: &Trace, spools: Vec<Spool>, replays: &mut Replays<'_>, progress: Progress<'_>) -> Counters {
    let kernels = &replays.gathered.kernels;
    let is_used = |spool: &Spool| kernels.iter().any(|launched| spool.backend.serves(replays.device(launched)));
    let watched = Vec::from_iter(spools.into_iter().filter(is_used).map(|spool| {
        let (backend, spec) = (spool.backend, CollectorSpec { interval_ns: spool.interval_ns, sees: |_| true });
        let mut gaps = Gaps::default();
        let live = spool.readings(replays.launcher).map(|readings| {
            let mut dispatches = OnDevicesOf(backend, Dispatches::new(spec));
            trace.walk(&mut dispatches, &|_| ());
            dispatches.1.divide(readings.inspect(|reading| gaps.add(reading)))
        });
        Watched { backend, shortest_ns: spec.shortest_ns(), live, lost_ns: gaps.total_ns }
    }));

    let mut counters = Counters::default();
    counters.problems.extend(watched.iter().filter_map(Watched::problem));
    let replayables = Vec::from_iter(kernels.iter().map(|launched| replays.replayable(launched)));
    let counted = count(&replayables, replays, &|done| progress(done / 2.0));
    for (done, ((launched, replayable), counted)) in kernels.iter().zip(replayables).zip(counted).enumerate() {
        progress(0.5 + done as f64 / kernels.len() as f64 / 2.0);
        let problems = counted.as_ref().map_or_else(std::slice::from_ref, |lines| &lines.problems);
        counters.problems.extend(problems.iter().filter(|problem| is_mishap(problem)).cloned());
        let kernel = of_kernel(launched, &watched, replayable, counted, replays, &mut counters.problems);
        counters.kernels.push(kernel);
    }
    counters.problems.append(&mut replays.mishaps);
    counters.dispatches =
        watched.into_iter().flat_map(|watched| watched.live).flat_map(|live| live.dispatches).collect();
    if counters.dispatches.len() > DISPATCHES_KEPT {
        counters.dispatches.truncate(DISPATCHES_KEPT);
        let message =
            format!("Only the first {} keep counters of their own.", count_of(DISPATCHES_KEPT as u64, "dispatch"));
        counters.problems.push(Problem::note(
            Code::NoCounters,
            message,
            "Kernels' means cover them all. --delay records a later part.",
        ));
    }
    counters
}

/// Passes on only the commands of one back end's devices.
struct OnDevicesOf(Listed, Dispatches);

impl Visitor for OnDevicesOf {
    fn command(&mut self, command: &Command, run: &Run) {
        if self.0.serves(&run.devices[command.device]) {
            self.1.command(command, run);
        }
    }
}

fn of_kernel(
    launched: &Launched,
    watched: &[Watched],
    replayable: Result<Replayable, Problem>,
    counted: Result<KernelLines, Problem>,
    replays: &mut Replays<'_>,
    problems: &mut Vec<Problem>,
) -> KernelCounters {
    let (totals, serving) = (replays.totals(launched), backends::serving(replays.device(launched)));
    let mut kernel = KernelCounters {
        name: totals.name.clone(),
        build: totals.build.clone(),
        device: totals.device.clone(),
        ..KernelCounters::default()
    };

    match serving.clone().find_map(|backend| Some((backend, backend.counters()?))) {
        Some((backend, counters)) => {
            let watched = watched.iter().find(|watched| watched.backend == backend);
            add_hardware(&mut kernel, counters, read_hardware(launched, backend, watched, &replayable, replays));
        }
        None => add_gap(&mut kernel, &Metric::OF_GPUS, &no_backend()),
    }

    match counted {
        Ok(lines) => add_counted(&mut kernel, lines),
        Err(problem) => add_gap(&mut kernel, &Metric::COUNTED, &problem),
    }

    if let Some((backend, replayable)) =
        serving.clone().find(|backend| backend.resources().is_some()).zip(replayable.ok())
    {
        match replays.resources(backend, &replayable) {
            Ok(compiled) => kernel.compiled = compiled,
            Err(cause) => {
                let message = format!("The registers of {} are unknown. {cause}", readable(&kernel.name));
                problems.push(Problem::note(Code::NoCounters, message, cause.fix).with_evidence(cause.evidence));
            }
        }
    }
    kernel
}

fn no_backend() -> Problem {
    let devices = backends::devices_with(|backend| backend.counters().is_some()).join(" and of ");
    let message = format!("clscope reads the counters only of {devices}.");
    Problem::note(Code::NoCounters, message, "Use the vendor's own profiler for them.")
}

fn add_gap(kernel: &mut KernelCounters, metrics: &[Metric], problem: &Problem) {
    kernel.reasons.extend(metrics.iter().map(|metric| (metric.key.to_owned(), problem.message.clone())));
}

/// Each of the back end's metrics gets a value or a reason.
fn add_hardware(kernel: &mut KernelCounters, counters: HardwareCounters, read: Result<(Values, Source), Problem>) {
    let (values, source) = match read {
        Ok(read) => read,
        Err(problem) => return add_gap(kernel, counters.metrics, &problem),
    };
    let absent = Problem::note(Code::NoCounters, counters.why_absent, "`clscope doctor` lists a device's counters.");
    for metric in counters.metrics {
        match values.get(metric.key) {
            Some(&value) => _ = kernel.values.insert(metric.key.to_owned(), (value, source)),
            None => add_gap(kernel, &[*metric], &absent),
        }
    }
}

fn add_counted(kernel: &mut KernelCounters, lines: KernelLines) {
    (kernel.work, kernel.replay_ns, kernel.avoidable) =
        (lines.work, lines.replay.map(|replay| replay.replay_ns), lines.avoidable);
    let Some(work) = lines.work else {
        let problem =
            Problem::note(Code::CannotCount, "It was not counted.", "Record with --lines=counts for the cause.");
        return add_gap(kernel, &Metric::COUNTED, &problem);
    };
    let counts = [
        (Metric::OPERATIONS, work.operations),
        (Metric::FLOAT_OPERATIONS, work.float_operations),
        (Metric::GLOBAL_BYTES, work.global_bytes),
    ];
    kernel.values.extend(counts.map(|(metric, count)| (metric.key.to_owned(), (Value::Whole(count), Source::Counts))));
}

/// Counts every kernel that has a capture. One that `--lines` has counted is not replayed again.
fn count(
    replayables: &[Result<Replayable, Problem>],
    replays: &mut Replays<'_>,
    progress: Progress<'_>,
) -> Vec<Result<KernelLines, Problem>> {
    let gathered = replays.gathered;
    let orders = Vec::from_iter(gathered.kernels.iter().zip(replayables).map(|(launched, replayable)| {
        let replayable = replayable.as_ref().map_err(Problem::clone)?;
        let counter = Some(lines::choose(launched, LineChoice::Only(LineMethod::Counts), &gathered.run)?);
        Ok(LineOrder { counter, sampler: None, launched, replayable, with_savings: false })
    }));
    let mut results = replays.lines(&Vec::from_iter(orders.iter().flatten().copied()), progress).into_iter();
    orders
        .into_iter()
        .filter_map(|order| order.map_or_else(|failure| Some(Err(failure)), |_| results.next()?.counted))
        .collect()
}

/// Prefers live readings that cover a quarter of the kernel's time, then a replay, then any live readings.
fn read_hardware(
    launched: &Launched,
    backend: Listed,
    watched: Option<&Watched>,
    replayable: &Result<Replayable, Problem>,
    replays: &mut Replays<'_>,
) -> Result<(Values, Source), Problem> {
    let live = watched.and_then(|watched| watched.live.as_ref().ok()?.kernels.get(&(launched.kernel, launched.device)));
    let live = live.map(|(sums, dispatches, ns)| (sums.values(*dispatches, *ns), *ns));
    if let Some((values, _)) = live.clone().filter(|&(_, ns)| ns >= launched.total_ns / 4) {
        return Ok((values, Source::Live));
    }
    let replayed = replayable.as_ref().map_err(Problem::clone).and_then(|capture| replays.counters(backend, capture));
    replayed.map(|values| (values, Source::Replay)).or_else(|problem| {
        let why_not_live = watched.filter(|watched| watched.problem().is_none()).map(|watched| {
            format!(
                "In the program, it never ran alone for {} without being captured. ",
                units::time(watched.shortest_ns)
            )
        });
        // A metric's reason is one text, so it holds the fix too.
        let message = format!("{}{problem} {}", why_not_live.unwrap_or_default(), problem.fix);
        live.map(|(values, _)| (values, Source::Live)).ok_or(Problem { message, ..problem })
    })
}
