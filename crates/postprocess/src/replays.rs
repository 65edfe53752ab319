//! Decides which kernels are replayed after the run, and runs back ends on their captures.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::time::Duration;

use clscope_backend::Settings;
use clscope_format::problem::Code;
use clscope_model::capture::{Captures, Gathered, Launched, Replayable};
use clscope_model::counters::{Compiled, Values};
use clscope_model::profile::KernelLines;
use clscope_model::{Device, DeviceId, KernelId, Launcher, Problem, Progress, Severity};
use clscope_os as os;

use crate::backends::Listed;
use crate::jobs::{FindResources, MeasureLines, Measured, ReadCounters, Task};
use crate::machine_code::{Disassemble, KernelCode};
use crate::replayer::{Outcome, Replayed, Replayer};
use crate::{ReplayLimits, Request};

/// The most workers that run side by side. Beyond that, their turns on the device are what takes the time.
const MOST_AT_ONCE: u64 = 12;
/// What a worker takes of a GPU's memory for its contexts and its cache control, and how often it holds a capture's data.
const WORKER_BYTES: u64 = 1 << 30;
const COPIES_OF_DATA: u64 = 4;
/// What all workers together may hold of captures' data on the host.
const HOST_BYTES: u64 = 12 << 30;

pub struct Replays<'a> {
    pub gathered: &'a Gathered,
    pub launcher: &'a Launcher,
    programs: &'a Captures,
    limits: &'a ReplayLimits,
    settings: Settings,
    replayer: Replayer<'a>,
    replayed: Vec<(KernelId, DeviceId)>,
    /// The back ends that can serve no kernel, each with its reason.
    ruled_out: Vec<(Listed, Problem)>,
    /// The kernels that have been counted, or have failed to be.
    counted: HashMap<(KernelId, DeviceId), Result<KernelLines, Problem>>,
    /// The replays for counters that crashed or hung.
    pub mishaps: Vec<Problem>,
}

/// What to measure of one kernel's lines.
#[derive(Clone, Copy)]
pub struct LineOrder<'a> {
    pub counter: Option<Listed>,
    pub sampler: Option<Listed>,
    pub launched: &'a Launched,
    pub replayable: &'a Replayable,
    pub with_savings: bool,
}

impl<'a> Replays<'a> {
    pub fn new(
        gathered: &'a Gathered,
        programs: &'a Captures,
        launcher: &'a Launcher,
        request: &'a Request,
        replayer: Replayer<'a>,
    ) -> Self {
        let (limits, settings) = (&request.replays, request.settings());
        let (replayed, ruled_out, counted, mishaps) = Default::default();
        Self { gathered, launcher, programs, limits, settings, replayer, replayed, ruled_out, counted, mishaps }
    }

    pub fn device(&self, launched: &Launched) -> &'a Device {
        &self.gathered.run.devices[launched.device]
    }

    /// A kernel's row, with no lines yet.
    pub fn totals(&self, launched: &Launched) -> KernelLines {
        let run = &self.gathered.run;
        KernelLines {
            name: run.kernels[launched.kernel].name.clone(),
            build: run.kernels[launched.kernel].build.map(|build| run.builds[build].id.clone()),
            device: run.devices[launched.device].label.clone(),
            estimated: true,
            dispatches: launched.dispatches,
            total_ns: (launched.dispatches > 0).then_some(launched.total_ns),
            ..KernelLines::default()
        }
    }

    /// The capture that stands for most of the kernel's time, if it may be replayed.
    pub fn replayable(&mut self, launched: &Launched) -> Result<Replayable, Problem> {
        let name = self.gathered.run.readable_name(launched.kernel);
        let skipped =
            |code, cause: &str, fix: &str| Problem::warning(code, format!("{name} was not replayed: {cause}."), fix);
        if self.limits.gpus_only && self.device(launched).is_cpu() {
            return Err(skipped(Code::NotReplayed, "it ran on a CPU", "`clscope record --counters` replays it."));
        }
        let best = launched.captures.iter().max_by_key(|capture| capture.rank());
        let replayable =
            best.and_then(|capture| self.programs.replayable(capture, self.launcher)).ok_or_else(|| {
                let none = || {
                    skipped(Code::NotCaptured, "none of its dispatches was captured", "Record again, without a pause.")
                };
                launched.refusals.last().map_or_else(none, |(_, refusal)| refusal.clone())
            })?;
        if (self.replayer.is_interrupted)() {
            return Err(skipped(Code::NotReplayed, "the replays were interrupted", "Record again."));
        }
        if !self.replayed.contains(&(launched.kernel, launched.device)) {
            if self.replayed.len() >= self.limits.kernels {
                let cause = format!("it is not among the {} kernels with most time", self.limits.kernels);
                return Err(Problem {
                    severity: Severity::Note,
                    ..skipped(Code::NotReplayed, &cause, "Raise --replay-kernels.")
                });
            }
            self.replayed.push((launched.kernel, launched.device));
        }
        Ok(replayable)
    }

    /// Carries out several orders, side by side where the device allows. A sampler may go unanswered, if counting went
    /// wrong before it began. The results are in the same order.
    pub fn lines(&mut self, orders: &[LineOrder<'_>], progress: Progress<'_>) -> Vec<Measured> {
        let mut results = Vec::from_iter(orders.iter().map(|order| self.known_lines(order)));
        let open = Vec::from_iter(orders.iter().zip(&results).enumerate().filter_map(|(place, (&order, known))| {
            let counter = order.counter.filter(|_| known.counted.is_none());
            let sampler = order.sampler.filter(|_| known.sampled.is_none());
            counter.or(sampler).map(|_| (place, LineOrder { counter, sampler, ..order }))
        }));
        let task =
            |&(_, LineOrder { counter, sampler, launched, replayable, with_savings }): &(usize, LineOrder<'_>)| {
                let (totals, settings) =
                    (self.totals(launched), Settings { savings: with_savings, ..self.settings.clone() });
                for backend in counter.iter().chain(&sampler) {
                    log::debug!("{} measures the lines of {}", backend.name(), totals.name);
                }
                MeasureLines { counter, sampler, replayable: replayable.clone(), totals, settings }
            };
        let is_exclusive = open.iter().any(|(_, order)| order.sampler.is_some_and(|backend| backend.is_exclusive()));
        let _lock = is_exclusive.then(|| self.lock_counters());
        let at_once = open.iter().map(|(_, order)| self.at_once(order)).min().unwrap_or(1);
        let outcomes = self.replayer.run_all(open.iter().map(task).collect(), at_once, progress);

        for ((place, order), outcome) in open.into_iter().zip(outcomes) {
            let Measured { counted, sampled, .. } = settled(&order, outcome);
            if let (Some(backend), Some(Err(failure))) = (order.sampler, &sampled) {
                self.note_failure(backend, failure);
            }
            self.counted.extend(counted.clone().map(|it| ((order.launched.kernel, order.launched.device), it)));
            let known = &mut results[place];
            (known.counted, known.sampled) = (known.counted.take().or(counted), known.sampled.take().or(sampled));
        }
        results
    }

    /// As much of an order's result as needs no replay.
    fn known_lines(&self, order: &LineOrder<'_>) -> Measured {
        let refusal =
            || Err(Problem::note(Code::NotReplayed, "It was not counted.", "Use `clscope record --counters`."));
        let earlier = || self.counted.get(&(order.launched.kernel, order.launched.device)).cloned();
        Measured {
            counted: order.counter.and_then(|_| self.limits.gpus_only.then(refusal).or_else(earlier)),
            sampled: order.sampler.and_then(|backend| self.why_ruled_out(backend)).map(Err),
            is_sampling: false,
        }
    }

    /// How many replays like this one may run side by side.
    fn at_once(&self, order: &LineOrder<'_>) -> usize {
        let device = self.device(order.launched);
        // On a CPU, one's build would slow another's kernel.
        let cores = if device.is_cpu() {
            1
        } else {
            std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64)
        };
        let data = order.replayable.capture.dispatch.objects.iter().map(|object| object.size).sum::<u64>();
        let data = data.saturating_mul(COPIES_OF_DATA).max(1);
        let room = device.global_memory_bytes.unwrap_or(0) / 2 / WORKER_BYTES.saturating_add(data);
        (cores - cores / 4).min(room).min(HOST_BYTES / data).clamp(1, MOST_AT_ONCE) as usize
    }

    /// Disassembles programs, side by side. The results are in the same order.
    pub fn disassemble(
        &self,
        mut tasks: Vec<Disassemble>,
        progress: Progress<'_>,
    ) -> Vec<Result<Vec<KernelCode>, Problem>> {
        tasks.iter_mut().for_each(|task| task.settings = self.settings.clone());
        let at_once = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_AT_ONCE as usize));
        self.replayer.run_all(tasks, at_once, progress).into_iter().map(|outcome| Ok(outcome?.output)).collect()
    }

    pub fn counters(&mut self, backend: Listed, replayable: &Replayable) -> Result<Values, Problem> {
        self.why_ruled_out(backend).map_or(Ok(()), Err)?;
        let _lock = backend.is_exclusive().then(|| self.lock_counters());
        let task = ReadCounters { backend, replayable: replayable.clone(), settings: self.settings.clone() };
        self.run(task).inspect_err(|failure| self.note_failure(backend, failure))
    }

    pub fn resources(&mut self, backend: Listed, replayable: &Replayable) -> Result<Compiled, Problem> {
        self.run(FindResources { backend, replayable: replayable.clone() })
    }

    fn why_ruled_out(&self, backend: Listed) -> Option<Problem> {
        self.ruled_out.iter().find(|(ruled_out, _)| *ruled_out == backend).map(|(_, reason)| reason.clone())
    }

    fn note_failure(&mut self, backend: Listed, failure: &Problem) {
        self.ruled_out.extend(backend.is_permanent(failure).then(|| (backend, failure.clone())));
    }

    /// Waits until none of this user's other launchers on this machine is using a GPU's counters.
    fn lock_counters(&self) -> Option<File> {
        let lock = File::create(os::cache_folder().ok()?.join(format!("counters-{}.lock", os::host_name()))).ok()?;
        while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && !(self.replayer.is_interrupted)() {
            std::thread::sleep(Duration::from_millis(20));
        }
        Some(lock)
    }

    fn run<T: Task>(&mut self, task: T) -> Result<T::Output, Problem> {
        let output = self.replayer.run(task).map(|replayed| replayed.output).map_err(softened);
        output.inspect_err(|failure| self.mishaps.extend(is_mishap(failure).then(|| failure.clone())))
    }
}

/// Puts a worker's failure down to the back end that was at work.
fn settled(order: &LineOrder<'_>, outcome: Outcome<MeasureLines>) -> Measured {
    let mut measured = match outcome {
        Ok(Replayed { mut output, cut_short }) => {
            let stage =
                if output.is_sampling || order.counter.is_none() { &mut output.sampled } else { &mut output.counted };
            match (cut_short, stage) {
                (Some(failure), Some(Ok(lines))) => lines.problems.push(softened(failure)),
                (Some(failure), stage) => *stage = Some(Err(failure)),
                (None, _) => {}
            }
            output
        }
        Err(failure) => {
            let [counted, sampled] =
                [order.counter, order.sampler].map(|backend| backend.map(|_| Err(failure.clone())));
            Measured { counted, sampled, is_sampling: false }
        }
    };
    for result in [&mut measured.counted, &mut measured.sampled] {
        *result = result.take().map(|result| result.map_err(softened));
    }
    measured
}

/// Whether a replay crashed or hung, which the user must hear of whatever else was measured.
pub fn is_mishap(problem: &Problem) -> bool {
    problem.is(Code::ReplayCrashed) || problem.is(Code::ReplayHung)
}

/// A failed replay is no more than a warning, since the recording stands. Its fix names `record`'s options.
fn softened(mut problem: Problem) -> Problem {
    if problem.is(Code::NoSuchDevice) {
        problem.fix =
            "If the program sets variables for OpenCL itself, give them by --env too, so that a replay has them."
                .to_owned();
    }
    Problem { severity: problem.severity.max(Severity::Warning), ..problem }
}
