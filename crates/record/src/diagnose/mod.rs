//! Finds the cause when a program does not start, or leaves nothing in the trace.
//!
//! The evidence is the program's file, what the [`Watcher`] saw while it ran, and probes of its
//! loader in a process of our own. Causes that the trace alone shows are `clscope_analysis`'s.

mod drivers;
mod loader;
mod silence;
mod start;
mod suspects;
mod unrecorded;
mod watcher;

use std::fs;
use std::path::Path;

use clscope_analysis::Report;
use clscope_format::problem::Code;
use clscope_model::{Problem, Trace};
pub use drivers::{Driver, check_drivers, no_platform};
pub use loader::LoaderKind;
pub(crate) use start::{find_program, why_not_started};
pub(crate) use unrecorded::missed;
use watcher::Observation;
pub(crate) use watcher::{Seen, Setting, Watcher};

use crate::launch::Plan;

/// What the launcher knows of a run that has ended.
pub(crate) struct Scene<'a> {
    pub plan: &'a Plan,
    pub file: &'a Path,
    pub agent: &'a Path,
    pub own_folder: &'a Path,
    pub seen: Seen,
    pub has_survivors: bool,
}

pub(crate) fn after_run(scene: &Scene<'_>, report: &Report, trace: &Trace) -> Vec<Problem> {
    let mut problems = Vec::new();
    let is_explained = report.problems.iter().any(|problem| problem.is(Code::RecordingStopped));
    if report.run.processes == 0 && !is_explained {
        problems.push(silence::explain(scene, report, trace));
    } else {
        // Some processes were recorded, and others may have been missed.
        let mut observations = scene.seen.observations.clone();
        // An agent that could not create its log has been counted.
        observations.retain(|observation| !(is_explained && observation.has_agent));
        problems.extend(missed(&observations, scene.own_folder));
        problems.extend(without_platform(scene, report));
    }
    problems.extend(wrong_working_directory(scene, report));
    problems
}

/// Finds that there was no platform. Some loaders record the failed search for one, so the trace is not quite empty.
fn without_platform(scene: &Scene<'_>, report: &Report) -> Option<Problem> {
    let found_nothing = report.calls.iter().all(|row| row.name == "clGetPlatformIDs" || row.errors == row.count);
    let path = &report.processes.first()?.loaders.first().filter(|_| found_nothing && report.devices.is_empty())?.path;
    loader::examine(Path::new(path), scene).filter(|problem| problem.is(Code::NoPlatform))
}

/// Finds that the program ran in the wrong folder. Many read their kernels by a relative path, and are started from
/// somewhere else.
fn wrong_working_directory(scene: &Scene<'_>, report: &Report) -> Option<Problem> {
    if !report.run.failed() || !report.builds.is_empty() {
        return None;
    }
    let here = scene.plan.working_directory();
    // For `python dir/main.py`, the program that matters is the script.
    let scripts = scene.plan.command.get(1).map(|script| here.join(script)).filter(|script| script.is_file());
    let is_interpreted = suspects::is_interpreter(scene.file);
    let program = scripts.filter(|_| is_interpreted).unwrap_or_else(|| scene.file.to_owned());
    let beside = dunce::canonicalize(program).ok()?.parent()?.to_owned();
    let names = fs::read_dir(&beside).ok()?.flatten().map(|entry| entry.file_name());
    let kernels = names.filter(|name| Path::new(name).extension() == Some("cl".as_ref()) && !here.join(name).exists());
    let kernel = kernels.min()?;
    Some(Problem::warning(
        Code::WrongWorkingDirectory,
        format!(
            "The program failed before its first build. {} lies beside it, but not in its working directory, {}.",
            kernel.display(),
            here.display()
        ),
        format!(
            "If it reads that file, run it there: --cwd {}",
            clscope_os::wording::quoted(&beside.to_string_lossy())
        ),
    ))
}
