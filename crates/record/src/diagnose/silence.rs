//! A program ran, and not one call was recorded. This names the cause.

use std::path::{Path, PathBuf};

use clscope_analysis::Report;
use clscope_format::problem::Code;
use clscope_model::{Problem, Severity, Trace};
use clscope_os::{self as os, Executable, Libraries, wording};

use super::loader::{self, mentions, no_loader};
use super::suspects::{self, Suspect};
use super::{Observation, Scene, unrecorded};
use crate::probe::Prober;

pub fn explain(scene: &Scene<'_>, report: &Report, trace: &Trace) -> Problem {
    let (file, plan) = (scene.file, scene.plan);
    let end = report.run.ending();
    if let Some(problem) = unrecorded::inner_recording(scene.own_folder, Code::NoOpenclCalls, "the calls") {
        return problem;
    }

    let suspects = suspects::suspects(file, plan);
    let unstarted = || {
        let lacking = |suspect| missing_library(suspect, report.run.exit_code);
        let named = suspects.iter().find_map(lacking).or_else(|| missing_interpreter(scene, report));
        // Windows' status says as much, even of a program that a script ran.
        named.or_else(|| cfg!(windows).then(|| missing_some_library(&end)))
    };
    let observations = observations(scene, &suspects);
    let with_opencl = || observations.iter().filter(|observation| observation.has_opencl());
    let may_be_unstarted = report.run.failed() && os::may_not_have_started(report.run.exit_code);
    if let Some(problem) =
        may_be_unstarted.then(unstarted).flatten().or_else(|| with_opencl().find_map(unrecorded::barrier))
    {
        return problem;
    }

    let entered = trace.scan(&mut (), &|_| ()).processes.into_iter().flat_map(|process| process.loaders).next();
    let entered = entered.map(|(path, _)| PathBuf::from(path));
    let loaded = entered.clone().or_else(|| observations.iter().find_map(|observation| observation.loader.clone()));
    let names_loader = |suspect: &Suspect| os::LOADER_MENTIONS.iter().any(|name| mentions(&suspect.path, name));
    let would_load = suspects.iter().find(|suspect| loaded.is_none() && suspect.is_certain && names_loader(suspect));
    let may_have_loaded = would_load.filter(|_| !scene.seen.is_complete).map(|_| Path::new(os::LOADER));
    // The probe has the program's first environment, and says nothing of the drivers that a script chose.
    let has_own_vendors = with_opencl().any(|observation| observation.has_own_vendors);
    let probed = loaded.as_deref().or(may_have_loaded).and_then(|loader| loader::examine(loader, scene));
    let hidden = |observation| unrecorded::hidden(observation, Severity::Error, Code::PrivilegedProgram);
    if let Some(problem) = (probed.filter(|problem| !(has_own_vendors && problem.is(Code::NoPlatform))))
        .or_else(|| with_opencl().find_map(unrecorded::passed_by))
        .or_else(|| suspects.iter().filter(|_| entered.is_none()).find_map(lacks_loader))
        .or_else(|| observations.iter().filter(|_| loaded.is_none()).find_map(hidden))
    {
        return problem;
    }

    let is_shut_out = |observation: &Observation| observation.lost_variable.is_some() || observation.has_own_vendors;
    let (message, fix) = match (loaded, would_load) {
        _ if scene.has_survivors => (
            format!("The program {end} before any OpenCL call, and left processes running in the background."),
            "They are still being recorded: report on the trace when they have ended, or have the script `wait` for them.",
        ),
        (Some(loader), _) if entered.is_some() => (
            format!("The program loaded OpenCL ({}), and {end} with no call that reached a driver.", loader.display()),
            "This loader answers clGetPlatformIDs, and rejects null handles, unseen. To see such calls, run the program \
             with ocl-icd or the Khronos loader.",
        ),
        (Some(loader), _) if with_opencl().any(is_shut_out) => (
            format!(
                "The program loaded OpenCL ({}) in a changed environment, and {end} with no call recorded.",
                loader.display()
            ),
            "Its own output should say whether it found a platform. To record it, put clscope after whatever changes \
             the environment.",
        ),
        (Some(loader), _) => (
            format!("The program loaded OpenCL ({}), but {end} before any call.", loader.display()),
            "Its own output should say why: check its arguments, input files and working directory (--cwd).",
        ),
        (None, Some(suspect)) => return loads_on_demand(scene, suspect, &end),
        (None, None) => (
            match scene.seen.is_complete {
                true => format!("The program never loaded OpenCL, and {end}."),
                false => format!("As far as clscope saw, the program never loaded OpenCL. It {end}."),
            },
            "Check that it was built with OpenCL, and that its arguments turn OpenCL on. If it hands the work to a \
             server or a container, record that process instead.",
        ),
    };
    let unseen = observations.iter().filter_map(hidden).map(|problem| problem.message);
    Problem::error(Code::NoOpenclCalls, message, fix).with_evidence(unseen)
}

/// The watcher's observations, and those of programs that must have run although it did not see them.
fn observations(scene: &Scene<'_>, suspects: &[Suspect]) -> Vec<Observation> {
    let watched = &scene.seen.observations;
    let unseen = suspects.iter().filter(|suspect| suspect.is_certain).filter_map(|suspect| {
        let observation = suspect.observation(scene.plan);
        let is_seen = scene.seen.is_complete || watched.iter().any(|seen| suspect.is(seen));
        // The kernel tells nothing of a program with other rights.
        (observation.privilege.is_some() || !is_seen).then_some(observation)
    });
    watched.iter().cloned().chain(unseen).collect()
}

fn missing_library(suspect: &Suspect, exit_code: Option<i32>) -> Option<Problem> {
    let (name, libraries) = (suspect.path.display(), &suspect.libraries);
    let message = match (&libraries.missing[..], &libraries.outdated[..]) {
        ([], []) => return None,
        // That is the status for a library that is too old, so a script failed for a reason of its own.
        (_, []) if exit_code == Some(1) && !suspect.is_certain => return None,
        ([], _) => format!("{name} could not start: it needs a newer version of a library."),
        (missing, _) => format!("{name} could not start: it needs {}, which cannot be found.", missing.join(" and ")),
    };
    let fix = match libraries.missing.iter().any(|library| os::is_loader(library.as_ref())) {
        true => wording::INSTALL_LOADER,
        false => wording::INSTALL_LIBRARY,
    };
    Some(Problem::error(Code::MissingLibrary, message, fix).with_evidence(libraries.outdated.iter().cloned()))
}

fn missing_some_library(end: &str) -> Problem {
    let message = format!("The program {end}: it, or a program that it ran, lacks a DLL or has the wrong one.");
    Problem::error(Code::MissingLibrary, message, "Record that .exe file itself, and the DLL is named.")
}

/// Finds that a script's `#!/usr/bin/env NAME` names no program. Such a script starts, and `env` then fails.
fn missing_interpreter(scene: &Scene<'_>, report: &Report) -> Option<Problem> {
    let Executable::Script { interpreter, argument } = Executable::read(scene.file) else { return None };
    let is_missing = interpreter.ends_with("env")
        && !argument.starts_with('-')
        && super::start::locate(argument.as_ref(), scene.plan).is_none();
    let fix = if argument.ends_with('\r') {
        "It has Windows line endings: convert it with dos2unix."
    } else {
        "Install it, or correct the #! line."
    };
    (is_missing && report.run.exit_code == Some(127)).then(|| {
        Problem::error(
            Code::MissingInterpreter,
            format!("{} is a script for {argument:?}, which is not on PATH.", scene.file.display()),
            fix,
        )
    })
}

fn lacks_loader(suspect: &Suspect) -> Option<Problem> {
    let Libraries { found, missing, .. } = &suspect.libraries;
    let knows_libraries = !found.is_empty() && missing.is_empty();
    let finding = format!("{} takes its OpenCL functions from a library that is not a loader", suspect.path.display());
    (suspect.binary.imports_opencl && knows_libraries && !found.iter().any(|library| os::is_loader(library)))
        .then(|| no_loader(&finding))
}

fn loads_on_demand(scene: &Scene<'_>, suspect: &Suspect, end: &str) -> Problem {
    let (name, prober) =
        (suspect.path.display(), Prober::new(scene.plan.environment.clone(), scene.plan.folder.clone()));
    match prober.library(Path::new(os::LOADER)) {
        Err(trouble) => Problem::error(
            Code::MissingLibrary,
            format!("{name} loads OpenCL as it runs, and there is no loader to load: {trouble}."),
            wording::INSTALL_LOADER,
        ),
        Ok(_) => Problem::error(
            Code::NoOpenclCalls,
            format!("{name} loads OpenCL only when it needs it, and {end} before any call."),
            wording::TURN_OPENCL_ON,
        ),
    }
}
