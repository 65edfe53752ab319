//! A program ran, and not one call was recorded. This names the cause.

use std::path::{Path, PathBuf};

use clscope_analysis::Report;
use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::{Problem, Trace};

use super::loader::{self, mentions, no_loader};
use super::suspects::{self, Suspect};
use super::{Scene, Sighting};
use crate::launch::Agent;
use crate::os::{self, Executable, wording};
use crate::probe::Prober;

pub fn explain(scene: &Scene<'_>, report: &Report, trace: &Trace) -> Problem {
    let (file, plan) = (scene.file, scene.plan);
    let end = report.run.ending();
    if let Ok(inner) = std::fs::read_to_string(scene.own_folder.join(layout::INNER_TRACES)) {
        let message = "The program ran clscope itself, and that recording has the calls.";
        return Problem::warning(Code::NoOpenclCalls, message, "Report on that trace.")
            .with_evidence(inner.lines().map(str::to_owned));
    }

    let suspects = suspects::suspects(file, plan);
    let unstarted = || {
        let named = suspects.iter().find_map(missing_library).or_else(|| missing_interpreter(scene, report));
        // Windows' status says as much, even of a program that a script ran.
        named.or_else(|| cfg!(windows).then(|| missing_some_library(&end)))
    };
    let cleared =
        suspects::clears_environment(file, plan).then(|| environment_cleared("`env -i` cleared the environment"));
    let sightings: Vec<_> = scene.sightings.iter().cloned().chain(suspects.iter().map(Suspect::sighting)).collect();
    let unreachable = || sightings.iter().find_map(out_of_reach);
    let may_be_unstarted = report.run.failed() && os::may_not_have_started(report.run.exit_code);
    if let Some(problem) = may_be_unstarted.then(unstarted).flatten().or(cleared).or_else(unreachable) {
        return problem;
    }

    let entered = trace.walk(&mut (), &|_| ()).processes.into_iter().flat_map(|process| process.loaders).next();
    let entered = entered.map(|(path, _)| PathBuf::from(path));
    let loaded = entered.clone().or_else(|| sightings.iter().find_map(|sighting| sighting.loader.clone()));
    let names_loader = |suspect: &Suspect| os::LOADER_MENTIONS.iter().any(|name| mentions(&suspect.path, name));
    let would_load = suspects.iter().find(|suspect| loaded.is_none() && names_loader(suspect));
    let examined = loaded.as_deref().or(would_load.map(|_| Path::new(os::LOADER)));
    let problem = examined.and_then(|loader| loader::examine(loader, scene));
    if let Some(problem) =
        problem.or_else(|| entered.is_none().then(|| bypasses_loader(&sightings, &suspects)).flatten())
    {
        return problem;
    }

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
        (Some(loader), _) => (
            format!("The program loaded OpenCL ({}), but {end} before any call.", loader.display()),
            "Its own output should say why: check its arguments, input files and working directory (--cwd).",
        ),
        (None, Some(suspect)) => return loads_on_demand(scene, suspect, &end),
        (None, None) => (
            format!("The program never loaded OpenCL, and {end}."),
            "Check that it was built with OpenCL, and that its arguments turn OpenCL on. If it hands the work to a \
             server or a container, record that process instead.",
        ),
    };
    Problem::error(Code::NoOpenclCalls, message, fix)
}

/// Why the agent cannot get into a process, whatever it does.
pub fn out_of_reach(sighting: &Sighting) -> Option<Problem> {
    let name = &sighting.name;
    if let Some(privilege) = sighting.privilege {
        return Some(Problem::error(
            Code::PrivilegedProgram,
            format!("{name} {privilege}, which keeps clscope's agent out."),
            wording::RUN_PRIVILEGED,
        ));
    }
    if sighting.is_32_bit && !Agent::SERVES_32_BIT {
        let message = format!("{name} is a 32-bit program, and cannot load clscope's 64-bit agent.");
        let fix = match env!("CLSCOPE_32_BIT_TARGET") {
            "" => "Build it as 64-bit.".to_owned(),
            target => format!(
                "Build clscope with a 32-bit agent too: `rustup target add {target}`, then `cargo install --force --locked --path .` \
                 in its source."
            ),
        };
        return Some(Problem::error(Code::Program32Bit, message, fix));
    }
    let variable = sighting.lost_variable?;
    Some(environment_cleared(&format!("{name} ran with {variable} cleared or replaced")))
}

fn environment_cleared(finding: &str) -> Problem {
    Problem::error(
        Code::EnvironmentCleared,
        format!("{finding}, so the loader never heard of clscope's agent."),
        wording::KEEP_VARIABLES,
    )
}

fn missing_library(suspect: &Suspect) -> Option<Problem> {
    let (name, libraries) = (suspect.path.display(), &suspect.libraries);
    let message = match (&libraries.missing[..], &libraries.outdated[..]) {
        ([], []) => return None,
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

/// With `#!/usr/bin/env NAME`, the script starts, and `env` then fails.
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

/// A loader that opens a driver opens the agent too, so a driver without the agent was reached directly.
fn bypasses_loader(sightings: &[Sighting], suspects: &[Suspect]) -> Option<Problem> {
    let direct = sightings.iter().find_map(|sighting| Some((&sighting.name, sighting.driver.as_ref()?)));
    let finding =
        direct.map(|(name, driver)| format!("{name} uses the driver {} directly, without a loader", driver.display()));
    let finding = finding.or_else(|| {
        let suspect =
            suspects.iter().find(|suspect| suspect.binary.imports_opencl && suspect.sighting().loader.is_none())?;
        Some(format!("{} takes its OpenCL functions from a library that is not a loader", suspect.path.display()))
    })?;
    Some(no_loader(&finding))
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
