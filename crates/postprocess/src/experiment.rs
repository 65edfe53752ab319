//! Runs `clscope replay`'s experiment on a stored capture.

use std::time::Duration;

use clscope_format::layout::env;
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::Replayable;
use clscope_os::Environment;
use clscope_replay::StaleOutputs;
use clscope_replay::experiment::{Adjustments, Experiment, Outcome, Progress};

use crate::StoredCapture;
use crate::jobs::{FindStaleOutputs, RunExperiment};
use crate::replayer::{Replayer, Setup};

pub fn run_experiment(
    experiment: &Experiment,
    adjustments: &Adjustments,
    stored: &StoredCapture<'_>,
    time_limit: Option<Duration>,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<Outcome, Problem> {
    with_replayer(stored, time_limit, is_interrupted, |replayer| {
        let (mut experiment, mut adjustments) = (experiment.clone(), adjustments.clone());
        // Outputs that are saved must be those that the program would get.
        if experiment.changes_anything(&adjustments) && experiment.output_folder.is_none() {
            adjustments.stale = match stale_outputs(&experiment.original, &replayer) {
                Err(problem) if problem.is(Code::NoSuchDevice) => StaleOutputs::default(),
                found => found?,
            };
        }
        // A work-group size that takes the worker down is marked so, and another worker goes on from there.
        loop {
            match replayer.run(RunExperiment(experiment.clone(), adjustments.clone()))?.output {
                Progress::Finished(outcome) => return Ok(*outcome),
                Progress::Tuning(so_far) => experiment.tuning = Some(so_far),
            }
        }
    })
}

/// Uses the program's loader and variables, or this process's own if those do not lead to the device.
pub(crate) fn with_replayer<T>(
    stored: &StoredCapture<'_>,
    time_limit: Option<Duration>,
    is_interrupted: &dyn Fn() -> bool,
    work: impl Fn(Replayer<'_>) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let attempt = |environment| {
        work(Replayer {
            setup: Setup { environment, uses_captures_loader: false, folder: None, time_limit },
            is_interrupted,
        })
    };
    match attempt(as_recorded(stored)) {
        Err(problem) if problem.is(Code::NoSuchDevice) => attempt(Environment::inherited()),
        outcome => outcome,
    }
}

pub(crate) fn stale_outputs(replayable: &Replayable, replayer: &Replayer<'_>) -> Result<StaleOutputs, Problem> {
    let mut stale = StaleOutputs::default();
    loop {
        stale = replayer.run(FindStaleOutputs(replayable.clone(), stale))?.output;
        if stale.tested >= replayable.capture.dispatch.arguments.len() {
            return Ok(stale);
        }
    }
}

/// This process's environment, with the program's loader, and with its variables for OpenCL unless they are set here.
fn as_recorded(stored: &StoredCapture<'_>) -> Environment {
    let mut environment = Environment::inherited();
    let is_drivers = |name: &str| !name.starts_with("CLSCOPE_") && ![env::LAYERS, env::OLD_LAYERS].contains(&name);
    for (name, value) in stored.manifest.environment.iter().filter(|(name, _)| is_drivers(name)) {
        environment.set(name, environment.get(name).unwrap_or(value.as_ref()).to_owned());
    }
    environment.use_loader(stored.replayable.capture.loader.as_deref());
    environment
}
