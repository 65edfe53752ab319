//! The jobs that this crate gives to worker processes.

use std::ffi::OsString;
use std::path::Path;

use clscope_backend::{LineCosts, Settings};
use clscope_format::layout::env::TEMPORARY;
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::Replayable;
use clscope_model::counters::{Compiled, Values};
use clscope_model::profile::KernelLines;
use clscope_os::Environment;
use clscope_replay::experiment::{Adjustments, Experiment, Progress};
use clscope_replay::{StaleOutputs, turns, with_reference};
use clscope_worker::{Channel, Handler, Job};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::backends::Listed;
use crate::calibration::Calibrate;
use crate::counters::CollectCounters;
use crate::machine_code::Disassemble;
use crate::tuning::Tune;

pub const JOBS: &[Handler] = &[
    Handler::of::<Replay<RunExperiment>>(),
    Handler::of::<Replay<FindStaleOutputs>>(),
    Handler::of::<Replay<Tune>>(),
    Handler::of::<clscope_tune::Builder>(),
    Handler::of::<Replay<MeasureLines>>(),
    Handler::of::<Replay<ReadCounters>>(),
    Handler::of::<Replay<FindResources>>(),
    Handler::of::<Replay<Disassemble>>(),
    Handler::of::<CollectCounters>(),
    Handler::of::<Calibrate>(),
];

/// Work that builds a trace's program, and may run it.
pub trait Task: Serialize + DeserializeOwned + Send + Sync {
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned + Clone + Send + 'static;

    fn subject(&self) -> Subject;

    /// What is given to `so_far` stands, should the process crash or hang later.
    fn run(self, so_far: &mut dyn FnMut(&Self::Output)) -> Result<Self::Output, Problem>;
}

/// What a task's worker is set up by.
pub struct Subject {
    /// What messages call the work: `replay of blur`.
    pub name: String,
    /// The path of the loader that the program used.
    pub loader: Option<String>,
    /// How long the kernel took, if it is to run.
    pub kernel_ns: Option<u64>,
}

impl Subject {
    pub fn of(Replayable { capture, .. }: &Replayable) -> Self {
        let (name, loader) = (format!("replay of {}", capture.readable_name()), capture.loader.clone());
        Self { name, loader, kernel_ns: capture.original.original_ns }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Replay<T> {
    pub task: T,
    /// The file by which replays that run side by side take turns on the device. It need not be UTF-8, as JSON's must.
    pub turns: Option<OsString>,
}

impl<T: Task> Job for Replay<T> {
    const NAME: &'static str = T::NAME;
    type Answer = Result<T::Output, Problem>;

    /// A child that is killed then leaves no temporary file behind.
    fn prepare(&self, environment: &mut Environment, scratch: &Path) {
        environment.set(TEMPORARY, scratch);
    }

    fn run(self, channel: &Channel<Self::Answer>) -> Self::Answer {
        self.turns.into_iter().for_each(|lock| turns::share(lock.into(), channel.keep_alive()));
        self.task.run(&mut |so_far| channel.send_interim(&Ok(so_far.clone())))
    }
}

/// The parent asks a back end only for what it offers, so this means that the child is another build of clscope.
pub fn not_offered(backend: Listed, what: &str) -> Problem {
    let message = format!("The back end {} offers no {what}.", backend.name());
    Problem::error(Code::ReplayFailed, message, "Do not replace clscope while it runs.")
}

#[derive(Serialize, Deserialize)]
pub struct RunExperiment(pub Experiment, pub Adjustments);

impl Task for RunExperiment {
    const NAME: &'static str = "experiment";
    type Output = Progress;

    fn subject(&self) -> Subject {
        Subject::of(&self.0.original)
    }

    fn run(self, so_far: &mut dyn FnMut(&Progress)) -> Result<Progress, Problem> {
        Ok(Progress::Finished(self.0.run_adjusted(&self.1, &mut |progress| so_far(&progress))?.into()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct FindStaleOutputs(pub Replayable, pub StaleOutputs);

impl Task for FindStaleOutputs {
    const NAME: &'static str = "stale-outputs";
    type Output = StaleOutputs;

    fn subject(&self) -> Subject {
        Subject::of(&self.0)
    }

    /// After an error on the device, what has been found so far is given, and another worker goes on.
    fn run(mut self, so_far: &mut dyn FnMut(&StaleOutputs)) -> Result<StaleOutputs, Problem> {
        let tested = self.1.tested;
        match self.1.find(&self.0, so_far) {
            Err(problem) if self.1.tested == tested => Err(problem),
            _ => Ok(self.1),
        }
    }
}

/// Counts a kernel and then samples it, or does either, on one replay.
#[derive(Serialize, Deserialize)]
pub struct MeasureLines {
    pub counter: Option<Listed>,
    pub sampler: Option<Listed>,
    pub replayable: Replayable,
    pub totals: KernelLines,
    pub settings: Settings,
}

/// What each back end of a [`MeasureLines`] has found so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Measured {
    pub counted: Option<Result<KernelLines, Problem>>,
    pub sampled: Option<Result<KernelLines, Problem>>,
    /// Whether the sampler's work has begun.
    pub is_sampling: bool,
}

impl Task for MeasureLines {
    const NAME: &'static str = "lines";
    type Output = Measured;

    fn subject(&self) -> Subject {
        Subject::of(&self.replayable)
    }

    fn run(self, so_far: &mut dyn FnMut(&Measured)) -> Result<Measured, Problem> {
        let unable = self.sampler.and_then(|backend| backend.check_line_costs(&self.settings).err());
        let (sampler, mut measured) = (self.sampler.filter(|_| unable.is_none()), Measured::default());
        measured.sampled = unable.map(Err);
        if sampler.or(self.counter).is_none() {
            return Ok(measured);
        }
        with_reference(&self.replayable, |reference| {
            let mut measure = |backend: Listed, tell: &mut dyn FnMut(&KernelLines)| match backend.line_costs() {
                Some(LineCosts::Replay(_, measure)) => measure(reference, self.totals.clone(), &self.settings, tell),
                _ => Err(not_offered(backend, "line costs from a replay")),
            };
            so_far(&measured);
            measured.counted = self.counter.map(|backend| {
                measure(backend, &mut |lines| {
                    so_far(&Measured { counted: Some(Ok(lines.clone())), ..measured.clone() })
                })
            });
            // After an error on the device, a context may be of no more use.
            let problems = measured
                .counted
                .iter()
                .flat_map(|it| it.as_ref().map_or_else(std::slice::from_ref, |lines| &lines.problems));
            if let Some(backend) = sampler.filter(|_| !problems.clone().any(|problem| problem.is(Code::ReplayFailed))) {
                measured.is_sampling = true;
                so_far(&measured);
                let tell = &mut |lines: &KernelLines| {
                    so_far(&Measured { sampled: Some(Ok(lines.clone())), ..measured.clone() })
                };
                measured.sampled = Some(measure(backend, tell));
            }
            turns::give_up();
            Ok(measured)
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ReadCounters {
    pub backend: Listed,
    pub replayable: Replayable,
    pub settings: Settings,
}

impl Task for ReadCounters {
    const NAME: &'static str = "counters";
    type Output = Values;

    fn subject(&self) -> Subject {
        Subject::of(&self.replayable)
    }

    fn run(self, _: &mut dyn FnMut(&Values)) -> Result<Values, Problem> {
        let counters = self.backend.counters().ok_or_else(|| not_offered(self.backend, "counters"))?;
        (counters.of_replay)(&self.replayable, &self.settings)
    }
}

#[derive(Serialize, Deserialize)]
pub struct FindResources {
    pub backend: Listed,
    pub replayable: Replayable,
}

impl Task for FindResources {
    const NAME: &'static str = "resources";
    type Output = Compiled;

    fn subject(&self) -> Subject {
        Subject::of(&self.replayable)
    }

    fn run(self, _: &mut dyn FnMut(&Compiled)) -> Result<Compiled, Problem> {
        self.backend.resources().ok_or_else(|| not_offered(self.backend, "resources"))?(&self.replayable)
    }
}
