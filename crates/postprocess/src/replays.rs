//! Decides which kernels are replayed after the run, and runs back ends on their captures.

use std::fs::{File, TryLockError};
use std::time::Duration;

use clscope_backend::{LineMethod, Settings};
use clscope_format::problem::Code;
use clscope_model::capture::{Captures, Gathered, Launched, Replayable};
use clscope_model::counters::{Compiled, Values};
use clscope_model::profile::KernelLines;
use clscope_model::{Device, DeviceId, KernelId, Launcher, Problem, Severity};
use clscope_os as os;

use crate::backends::Listed;
use crate::jobs::{FindResources, MeasureLines, ReadCounters, Task};
use crate::replayer::Replayer;
use crate::{ReplayLimits, Request};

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
        Self { gathered, launcher, programs, limits, settings, replayer, replayed: Vec::new(), ruled_out: Vec::new() }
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
        let name = &self.gathered.run.kernels[launched.kernel].name;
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

    pub fn lines(
        &mut self,
        backend: Listed,
        launched: &Launched,
        replayable: &Replayable,
    ) -> Result<KernelLines, Problem> {
        if self.limits.gpus_only && backend.line_method() == Some(LineMethod::Counts) {
            return Err(Problem::note(Code::NotReplayed, "It was not counted.", "Use `clscope record --counters`."));
        }
        let (replayable, totals, settings) = (replayable.clone(), self.totals(launched), self.settings.clone());
        log::debug!("{} measures the lines of {}, listing {:?}", backend.name(), totals.name, backend.machine_code());
        self.measure(backend, MeasureLines { backend, replayable, totals, settings })
    }

    pub fn counters(&mut self, backend: Listed, replayable: &Replayable) -> Result<Values, Problem> {
        self.measure(backend, ReadCounters { backend, replayable: replayable.clone(), settings: self.settings.clone() })
    }

    pub fn resources(&mut self, backend: Listed, replayable: &Replayable) -> Result<Compiled, Problem> {
        self.run(FindResources { backend, replayable: replayable.clone() })
    }

    /// Runs a task that needs the back end's profiling hardware.
    fn measure<T: Task>(&mut self, backend: Listed, task: T) -> Result<T::Output, Problem> {
        if let Some((_, reason)) = self.ruled_out.iter().find(|(ruled_out, _)| *ruled_out == backend) {
            return Err(reason.clone());
        }
        let _lock = backend.is_exclusive().then(|| self.lock_counters());
        self.run(task).inspect_err(|problem| {
            self.ruled_out.extend(backend.is_permanent(problem).then(|| (backend, problem.clone())));
        })
    }

    /// Waits until none of this user's other launchers on this machine is using a GPU's counters.
    fn lock_counters(&self) -> Option<File> {
        let lock = File::create(os::cache_folder().ok()?.join(format!("counters-{}.lock", os::host_name()))).ok()?;
        while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && !(self.replayer.is_interrupted)() {
            std::thread::sleep(Duration::from_millis(20));
        }
        Some(lock)
    }

    /// A failed replay is no more than a warning, since the recording stands. Its fix names `record`'s options.
    fn run<T: Task>(&mut self, task: T) -> Result<T::Output, Problem> {
        self.replayer.environment.use_loader(task.replayable().capture.loader.as_deref());
        self.replayer.run(task).map_err(|mut problem| {
            if problem.is(Code::NoSuchDevice) {
                problem.fix = "If the program sets variables for OpenCL itself, give them by --env too, so that a replay has them.".to_owned();
            }
            Problem { severity: problem.severity.max(Severity::Warning), ..problem }
        })
    }
}
