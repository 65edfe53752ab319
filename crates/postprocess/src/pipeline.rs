//! Adds to a finalized trace what can be found out only while the program's binaries, headers and drivers are at hand.

use std::cell::Cell;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use clscope_analysis::Report;
use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::capture::Gathered;
use clscope_model::host_samples::NativeSamples;
use clscope_model::manifest::Manifest;
use clscope_model::profile::{KernelLines, Profile};
use clscope_model::{OpenError, Problem, Progress, Run, Trace};
use clscope_os::{Environment, write_whole};
use clscope_symbols::RawStacks;
use serde::Serialize;

use crate::captures::keep;
use crate::counters::{self, Spool};
use crate::replayer::{Replayer, Setup};
use crate::replays::Replays;
use crate::source_files::SourceFiles;
use crate::{Collected, LineChoice, LineMethod, Request, SourceCache, calibration, lines, machine_code, stacks};

/// Makes the report on a trace, as [`Report::of`] does.
pub type Summarize = fn(&Trace, Progress<'_>) -> Report;

pub struct Pipeline<'a> {
    pub request: &'a Request,
    /// The launcher's own folder in the trace.
    pub launcher: &'a Path,
    /// The program's environment without the agent, which replays get too.
    pub environment: &'a Environment,
    /// The program's working folder; `None` for this process's.
    pub working_folder: Option<&'a Path>,
    pub summarize: Summarize,
    pub on_event: &'a dyn Fn(Event),
    /// Whether the user has interrupted since the last call. During the replays, that ends only them.
    pub is_interrupted: &'a dyn Fn() -> bool,
}

#[derive(Debug)]
pub enum Event {
    /// The share of a step that is done. A step may begin more than once.
    Progress(Step, f64),
    /// A result could not be stored, so the trace will lack it.
    NotStored(Problem),
    /// The user has interrupted the reading. The trace is whole, and holds none of the program's data that it does not
    /// declare, so a caller may exit at once. Otherwise [`Error::Interrupted`] follows when the current pass ends.
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Reading,
    Replaying,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("interrupted before the summary")]
    Interrupted,
}

pub struct Processed {
    pub trace: Trace,
    pub report: Report,
    /// The problems that neither the trace nor the report has yet.
    pub problems: Vec<Problem>,
}

impl Pipeline<'_> {
    pub fn run(&self, collected: Collected) -> Result<Processed, Error> {
        let mut problems = Vec::new();
        if self.request.call_sites || self.request.samples_stacks {
            let layers = self.environment.list(layout::env::LAYERS);
            problems.extend(stacks::resolve(&self.open()?, self.request, &layers, self.launcher));
        }
        let trace = self.open()?;
        let mut profile = match collected.samples {
            Some(samples) => {
                let sampled = self.read(|progress| samples.profile_with_stacks(&trace, progress))?;
                Some(sampled.map(|(profile, native)| {
                    self.store_host_samples(&trace, &native);
                    profile
                }))
            }
            None => self.request.lines.map(|_| Ok(Profile::default())),
        };
        let has_lines = profile.is_some() || self.request.counters;
        // A notebook's agent leaves its word in another folder.
        let has_fetched =
            std::fs::remove_file(self.launcher.join(layout::BINARIES_FETCHED)).is_ok() || self.request.is_attached;
        let run =
            (has_lines || has_fetched).then(|| self.read(|progress| trace.scan(&mut (), progress))).transpose()?;
        run.iter().for_each(|run| self.remember_sources(run, &trace.launchers[0].manifest));
        let find_files = |run| SourceFiles::find(run, &trace.launchers[0].manifest, &self.request.own_code);
        let mut files = run.as_ref().filter(|_| has_lines).map(find_files);
        if self.request.needs_captures() {
            let gathered = self.read(|progress| Gathered::from(&trace, progress))?;
            let profile = profile.as_mut().and_then(|profile| profile.as_mut().ok());
            problems.extend(self.replay(&trace, &gathered, profile, collected.spools, files.as_mut()));
        }
        if let (Some(Ok(profile)), Some(files)) = (&mut profile, &mut files) {
            files.name_lines(profile);
        }
        profile.into_iter().for_each(|profile| self.store_result(layout::PROFILE, profile));

        let known = calibration::known();
        if !known.is_empty() {
            self.store_result(layout::CALIBRATION, Ok(known));
        }
        let mut report = self.read(|progress| (self.summarize)(&trace, progress))?;
        let uncalibrated = report.busiest_device().filter(|_| report.needs_calibration());
        if let Some(calibration) = uncalibrated.and_then(|device| self.calibrate(device)) {
            self.store_result(layout::CALIBRATION, Ok([calibration]));
            report = self.read(|progress| (self.summarize)(&trace, progress))?;
        }
        if let Some((path, bytes)) = trace.prepass_to_keep() {
            write_whole(&path, &bytes).unwrap_or_else(|error| log::warn!("cannot keep the pre-pass: {error}"));
        }
        Ok(Processed { trace, report, problems })
    }

    fn open(&self) -> Result<Trace, OpenError> {
        let mut trace = Trace::open_launcher(self.launcher)?;
        // The launcher still holds its lock, but the run is over.
        trace.launchers.iter_mut().for_each(|launcher| launcher.live = false);
        Ok(trace)
    }

    /// Makes one pass over the trace, with its progress reported and interruptions watched for.
    fn read<T>(&self, pass: impl FnOnce(Progress<'_>) -> T) -> Result<T, Error> {
        let was_interrupted = Cell::new(false);
        let result = pass(&|done| {
            (self.on_event)(Event::Progress(Step::Reading, done));
            if !was_interrupted.get() && (self.is_interrupted)() {
                was_interrupted.set(true);
                keep::abandon(self.launcher);
                (self.on_event)(Event::Interrupted);
            }
        });
        if was_interrupted.get() { Err(Error::Interrupted) } else { Ok(result) }
    }

    /// Measures lines and counters on the captures, and then keeps only those that the user asked for.
    fn replay(
        &self,
        trace: &Trace,
        gathered: &Gathered,
        profile: Option<&mut Profile>,
        spools: Option<Vec<Spool>>,
        files: Option<&mut SourceFiles<'_>>,
    ) -> Vec<Problem> {
        let (request, launcher) = (self.request, &trace.launchers[0]);
        let programs = keep::programs(gathered, launcher);
        // Ctrl-C ends the replays, and what has been measured is kept.
        let was_interrupted = Cell::new(false);
        let is_interrupted = &|| {
            was_interrupted.set(was_interrupted.get() || (self.is_interrupted)());
            was_interrupted.get()
        };
        let (environment, folder) = (self.environment.clone(), self.working_folder.map(Path::to_owned));
        let setup = Setup { environment, uses_captures_loader: true, folder, time_limit: request.replays.time };
        let replayer = Replayer { setup, is_interrupted };
        let mut replays = Replays::new(gathered, &programs, launcher, request, replayer);

        let progress = &|done| (self.on_event)(Event::Progress(Step::Replaying, done));
        let choice = request.line_choice().filter(|&choice| choice != LineChoice::Only(LineMethod::CpuSamples));
        if let Some((profile, choice)) = profile.zip(choice) {
            lines::complete(profile, choice, request.savings, &mut replays, progress);
            machine_code::complete(profile, request.replays.kernels, &replays, progress);
            profile.kernels.iter_mut().for_each(KernelLines::settle_estimate);
            profile.problems.extend(request.line_substitution());
        }
        if let Some(spools) = spools {
            let mut counters = counters::measure(trace, spools, &mut replays, progress);
            files.into_iter().for_each(|files| files.name_counters_lines(&mut counters));
            self.store_result(layout::COUNTERS, Ok(counters));
        }
        keep::wanted(&request.wanted, gathered, programs, launcher)
    }

    /// If this fails, a later run says that it has no source for the binaries.
    fn remember_sources(&self, run: &Run, manifest: &Manifest) {
        // A cell's trace also has the builds of earlier cells.
        let began = SystemTime::UNIX_EPOCH
            + Duration::from_nanos(if self.request.is_attached { 0 } else { manifest.start_unix_ns });
        if let Some(cache) = SourceCache::of(self.environment).filter(|_| !run.fetched_binaries.is_empty()) {
            let remembered = cache.remember(run, manifest.working_directory.as_ref(), began);
            remembered.unwrap_or_else(|error| log::warn!("cannot remember the sources of binaries: {error}"));
        }
    }

    fn store_host_samples(&self, trace: &Trace, native: &NativeSamples) {
        if !native.samples.is_empty() {
            let samples = RawStacks::read(trace).host_samples(native, &self.request.own_code);
            self.store_result(layout::HOST_SAMPLES, Ok(samples));
        }
    }

    fn store_result(&self, file: &str, result: io::Result<impl Serialize>) {
        let path = self.launcher.join(file);
        if let Err(error) = result.and_then(|result| store(&path, &result)) {
            let message = format!("Cannot store {}: {error}.", path.display());
            let problem = Problem::error(Code::OutputNotWritable, message, "Record to a disk with room (-o).");
            (self.on_event)(Event::NotStored(problem));
        }
    }
}

pub(crate) fn store(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write_whole(path, &serde_json::to_vec(value)?)
}
