//! Runs `clscope replay`'s experiment on a stored capture.

use std::time::Duration;

use clscope_format::layout::env;
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_os::Environment;
use clscope_replay::experiment::{Experiment, Outcome, Progress};

use crate::StoredCapture;
use crate::jobs::RunExperiment;
use crate::replayer::{Replayer, Setup};

/// Uses the program's loader and variables, or this process's own if those do not lead to the device.
pub fn run_experiment(
    experiment: &Experiment,
    stored: &StoredCapture<'_>,
    time_limit: Option<Duration>,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<Outcome, Problem> {
    let attempt = |environment| {
        let setup = Setup { environment, uses_captures_loader: false, folder: None, time_limit };
        run_to_end(experiment.clone(), &Replayer { setup, is_interrupted })
    };
    match attempt(as_recorded(stored)) {
        Err(problem) if problem.is(Code::NoSuchDevice) => attempt(Environment::inherited()),
        outcome => outcome,
    }
}

/// A work-group size that takes the worker down is marked so, and another worker goes on from there.
fn run_to_end(mut experiment: Experiment, replayer: &Replayer<'_>) -> Result<Outcome, Problem> {
    loop {
        match replayer.run(RunExperiment(experiment.clone()))?.output {
            Progress::Finished(outcome) => return Ok(*outcome),
            Progress::Tuning(so_far) => experiment.tuning = Some(so_far),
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
