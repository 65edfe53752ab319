//! The replays that `record` makes when the program has ended.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use clscope_format::problem::Code;
use clscope_model::capture::{Captures, Gathered, Launched, Replayable};
use clscope_model::profile::{KernelLines, lack_of_source};
use clscope_model::{DeviceId, KernelId, Launcher, Problem, Severity};
use serde::de::DeserializeOwned;

use super::{Job, Replayer};
use crate::os;

#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// How many kernels to replay, those with most time first.
    pub kernels: usize,
    pub time: Option<Duration>,
    pub cupti: Option<PathBuf>,
    /// Replays only for a GPU's counters and registers, which is all that `sprofile` can show.
    pub gpus_only: bool,
}

pub struct Replays<'a> {
    pub gathered: &'a Gathered,
    pub launcher: &'a Launcher,
    programs: &'a Captures,
    limits: &'a Limits,
    replayer: Replayer<'a>,
    replayed: Vec<(KernelId, DeviceId)>,
    /// Why CUPTI serves no kernel, once that is known.
    no_cupti: Option<Problem>,
}

impl<'a> Replays<'a> {
    pub fn new(
        gathered: &'a Gathered,
        programs: &'a Captures,
        launcher: &'a Launcher,
        limits: &'a Limits,
        replayer: Replayer<'a>,
    ) -> Self {
        Self { gathered, launcher, programs, limits, replayer, replayed: Vec::new(), no_cupti: None }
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

    pub fn lack_of_source(&self, launched: &Launched) -> Result<(), Problem> {
        lack_of_source(launched.kernel, launched.process, &self.gathered.run).map_or(Ok(()), Err)
    }

    /// The capture that stands for most of the kernel's time, if it may be replayed.
    pub fn replayable(&mut self, launched: &Launched) -> Result<Replayable, Problem> {
        let name = &self.gathered.run.kernels[launched.kernel].name;
        let skipped =
            |code, cause: &str, fix: &str| Problem::warning(code, format!("{name} was not replayed: {cause}."), fix);
        if self.limits.gpus_only && self.gathered.run.devices[launched.device].is_cpu() {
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

    /// Nothing here fails the recording, and `record` has other options than `replay`.
    pub fn run<T: DeserializeOwned>(&mut self, job: Job, replayable: &Replayable) -> Result<T, Problem> {
        self.replayer.environment.use_loader(replayable.capture.loader.as_deref());
        self.replayer.run(job, &replayable.capture).map_err(|mut problem| {
            if problem.is(Code::NoSuchDevice) {
                problem.fix = "If the program sets variables for OpenCL itself, give them by --env too, so that a replay has them.".to_owned();
            }
            Problem { severity: problem.severity.max(Severity::Warning), ..problem }
        })
    }

    pub fn count(&mut self, launched: &Launched, replayable: &Replayable) -> Result<KernelLines, Problem> {
        self.lack_of_source(launched)?;
        if self.limits.gpus_only {
            return Err(Problem::note(Code::NotReplayed, "It was not counted.", "Use `clscope record --counters`."));
        }
        self.run(
            Job::Counts {
                replayable: replayable.clone(),
                lines: self.totals(launched),
                cache: os::cache_folder().ok(),
            },
            replayable,
        )
    }

    /// Runs a job that is given the place of CUPTI. A GPU's counters serve one process at a time, so this user's
    /// launchers on this machine take turns.
    pub fn with_cupti<T: DeserializeOwned>(
        &mut self,
        replayable: &Replayable,
        job: impl FnOnce(Option<PathBuf>) -> Job,
    ) -> Result<T, Problem> {
        self.no_cupti.clone().map_or(Ok(()), Err)?;
        let turn = os::cache_folder()
            .and_then(|folder| File::create(folder.join(format!("counters-{}.lock", os::host_name()))));
        while turn.as_ref().is_ok_and(|turn| matches!(turn.try_lock(), Err(TryLockError::WouldBlock)))
            && !(self.replayer.is_interrupted)()
        {
            std::thread::sleep(Duration::from_millis(20));
        }
        self.run(job(self.limits.cupti.clone()), replayable).inspect_err(|problem| {
            self.no_cupti = (problem.is(Code::NoCupti) || problem.is(Code::CountersForbidden)).then(|| problem.clone());
        })
    }
}
