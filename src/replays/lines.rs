//! Line costs for the kernels that could not be sampled live: for each, the best method that works on its capture.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use clscope_format::problem::Code;
use clscope_model::capture::{Captures, Gathered, Launched, Replayable};
use clscope_model::profile::{KernelLines, Profile, lack_of_source, no_lines};
use clscope_model::{Launcher, Problem, Progress, Severity};

use super::{Job, Replayer};
use crate::os;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Method {
    /// The best that each device allows
    Auto,
    /// Sample the live program, on CPU runtimes
    CpuSamples,
    /// Sample a replay, on NVIDIA's GPUs
    GpuSamples,
    /// Count on a rewritten replay, and estimate cycles, on any device
    Counts,
}

#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// How many kernels to replay, those with most time first.
    pub kernels: usize,
    pub time: Option<Duration>,
    pub cupti: Option<PathBuf>,
}

pub struct Measurer<'a> {
    pub method: Method,
    pub limits: &'a Limits,
    pub replayer: Replayer<'a>,
    pub gathered: &'a Gathered,
    pub captures: &'a Captures,
    pub launcher: &'a Launcher,
    /// Why no kernel can be sampled on the GPU, once that is known.
    pub no_gpu_samples: Option<Problem>,
}

impl Measurer<'_> {
    /// Replaces whatever `profile` has for a kernel that was not sampled, and was meant to be replayed.
    pub fn complete(mut self, profile: &mut Profile, progress: Progress<'_>) {
        let (kernels, mut replayed) = (&self.gathered.kernels, 0);
        for (done, launched) in kernels.iter().enumerate() {
            let totals = self.totals(launched);
            let is_same = |known: &KernelLines| {
                (&known.name, &known.build, &known.device) == (&totals.name, &totals.build, &totals.device)
            };
            let known = profile.kernels.iter().position(is_same);
            let was_tried = !launched.captures.is_empty() || !launched.refusals.is_empty();
            if known.is_some_and(|known| profile.kernels[known].method.is_some() || !was_tried) {
                continue;
            }
            progress(done as f64 / kernels.len() as f64);
            let lines = match self.replayable(launched, &totals.name, replayed) {
                Ok(replayable) => {
                    replayed += 1;
                    self.measure(launched, &replayable, totals)
                }
                Err(obstacle) => KernelLines { problems: vec![obstacle], ..totals },
            };
            match known {
                Some(known) => profile.kernels[known] = lines,
                None => profile.kernels.push(lines),
            }
        }
        profile.kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total_ns));
    }

    fn totals(&self, launched: &Launched) -> KernelLines {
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

    fn is_nvidia(&self, launched: &Launched) -> bool {
        self.gathered.run.devices[launched.device].platform.as_deref() == Some(clscope_nvidia::PLATFORM)
    }

    fn replayable(&self, launched: &Launched, name: &str, replayed: usize) -> Result<Replayable, Problem> {
        let obstacle = |code, cause: &str, fix: &str| no_lines(name, code, cause, fix);
        lack_of_source(launched.kernel, launched.process, &self.gathered.run).map_or(Ok(()), Err)?;
        if self.method == Method::GpuSamples && !self.is_nvidia(launched) {
            let fix = "Record with plain --lines, which takes the best method for each device.";
            return Err(obstacle(Code::NoLineMethod, "gpu-samples works only on NVIDIA's GPUs", fix));
        }
        let best = launched.captures.iter().max_by_key(|capture| capture.rank());
        let replayable =
            best.and_then(|capture| self.captures.replayable(capture, self.launcher)).ok_or_else(|| {
                let none = || {
                    obstacle(Code::NotCaptured, "none of its dispatches was captured", "Record again, without a pause.")
                };
                launched.refusals.last().map_or_else(none, |(_, refusal)| refusal.clone())
            })?;
        if (self.replayer.is_interrupted)() {
            return Err(obstacle(Code::NotReplayed, "the replays were interrupted", "Record again."));
        }
        if replayed >= self.limits.kernels {
            let cause = format!("only the {} kernels with most time were replayed", self.limits.kernels);
            return Err(Problem {
                severity: Severity::Note,
                ..obstacle(Code::NotReplayed, &cause, "Raise --replay-kernels.")
            });
        }
        Ok(replayable)
    }

    fn measure(&mut self, launched: &Launched, replayable: &Replayable, totals: KernelLines) -> KernelLines {
        let capture = &replayable.capture;
        self.replayer.environment.use_loader(capture.loader.as_deref());
        let sampled =
            (self.is_nvidia(launched) && self.method != Method::Counts).then(|| self.sample(replayable, &totals));
        let count = || {
            self.replayer.run(
                Job::Counts { replayable: replayable.clone(), lines: totals.clone(), cache: os::cache_folder().ok() },
                capture,
            )
        };
        let (mut failures, lines) = match sampled {
            Some(Err(failure)) if self.method == Method::Auto && !failure.is(Code::NotReplayed) => {
                (vec![failure], count())
            }
            Some(sampled) => (Vec::new(), sampled),
            None => (Vec::new(), count()),
        };
        if let (Some(failure), Ok(_)) = (failures.first_mut(), &lines) {
            failure.message += " Its lines were counted instead, and their cycles are estimates.";
        }
        let mut lines = lines.unwrap_or_else(|failure| {
            failures.push(failure);
            totals.clone()
        });
        // The launches that took most of its time may be the ones that were too large.
        let is_minor = capture.original.peers.is_some_and(|peers| peers.share < 0.5);
        failures.extend(launched.refusals.last().filter(|_| is_minor).map(|(_, refusal)| refusal.clone()));
        lines.problems.splice(..0, failures.into_iter().map(as_seen_from_record));
        lines
    }

    fn sample(&mut self, replayable: &Replayable, totals: &KernelLines) -> Result<KernelLines, Problem> {
        self.no_gpu_samples.clone().map_or(Ok(()), Err)?;
        let _turn = wait_for_sampler(self.replayer.is_interrupted);
        let job =
            Job::GpuSamples { replayable: replayable.clone(), lines: totals.clone(), cupti: self.limits.cupti.clone() };
        self.replayer.run(job, &replayable.capture).inspect_err(|problem| {
            self.no_gpu_samples =
                (problem.is(Code::NoCupti) || problem.is(Code::CountersForbidden)).then(|| problem.clone());
        })
    }
}

/// A GPU's sampler serves one process at a time, so this user's launchers on this machine take turns.
fn wait_for_sampler(is_interrupted: &dyn Fn() -> bool) -> Option<File> {
    let lock = File::create(os::cache_folder().ok()?.join(format!("sampler-{}.lock", os::host_name()))).ok()?;
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && !is_interrupted() {
        std::thread::sleep(Duration::from_millis(20));
    }
    Some(lock)
}

/// Nothing here fails the recording, and `record` has other options than `replay`.
fn as_seen_from_record(mut problem: Problem) -> Problem {
    if problem.is(Code::NoSuchDevice) {
        problem.fix =
            "If the program sets variables for OpenCL itself, give them by --env too, so that a replay has them."
                .to_owned();
    }
    Problem { severity: problem.severity.max(Severity::Warning), ..problem }
}
