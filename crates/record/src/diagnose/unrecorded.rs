//! Names a process that was not recorded, and the cause if there is evidence of one.

use std::fs;
use std::path::Path;

use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::{Problem, Severity};
use clscope_os::wording;

use super::loader::no_loader;
use super::{LoaderKind, Observation};
use crate::launch::Agent;

/// The problems of unrecorded processes, in a run in which others were recorded or may yet be. It starts no probe.
pub fn missed(observations: &[Observation], own_folder: &Path) -> Vec<Problem> {
    let warning = |problem| Problem { severity: Severity::Warning, ..problem };
    let inner = inner_recording(own_folder, Code::UnrecordedProcess, "some of the calls");
    let name = |observation: &Observation| match observation {
        _ if !observation.has_opencl() => hidden(observation, Severity::Note, Code::UnrecordedProcess),
        _ if observation.is_idle() => None,
        // An inner clscope gives its program another agent and other folders, and tries drivers by itself.
        _ if inner.is_some() => None,
        _ => barrier(observation).or_else(|| passed_by(observation)).map(warning),
    };
    observations.iter().filter_map(name).chain(inner.clone()).collect()
}

pub fn inner_recording(own_folder: &Path, code: Code, calls: &str) -> Option<Problem> {
    let traces = fs::read_to_string(own_folder.join(layout::INNER_TRACES)).ok()?;
    let message = format!("The program ran clscope itself, and that recording has {calls}.");
    Some(Problem::warning(code, message, "Report on that trace.").with_evidence(traces.lines().map(str::to_owned)))
}

/// The problem of a process whose libraries cannot be seen.
pub fn hidden(observation: &Observation, severity: Severity, code: Code) -> Option<Problem> {
    let (name, privilege) = (&observation.name, observation.privilege?);
    let message = format!("{name} {privilege}, so clscope can neither record it nor see whether it used OpenCL.");
    Some(Problem::new(severity, code, message, wording::RUN_PRIVILEGED))
}

/// Why the agent could not get into a process that loaded OpenCL, whatever it went on to do.
pub fn barrier(observation: &Observation) -> Option<Problem> {
    let name = &observation.name;
    if let Some(privilege) = observation.privilege {
        return Some(Problem::error(
            Code::PrivilegedProgram,
            format!("{name} {privilege}, which keeps clscope's agent out."),
            wording::RUN_PRIVILEGED,
        ));
    }
    if observation.is_32_bit && !Agent::serves_32_bit() {
        let message = format!("{name} is a 32-bit program, and cannot load clscope's 64-bit agent.");
        let fix = match clscope_embedded::TARGET_32 {
            "" => "Build it as 64-bit.".to_owned(),
            target => format!(
                "Build clscope with a 32-bit agent too: `rustup target add {target}`, then `cargo install --force --locked --path .` \
                 in its source."
            ),
        };
        return Some(Problem::error(Code::Program32Bit, message, fix));
    }
    let variable = observation.lost_variable.filter(|_| !observation.is_idle())?;
    let lost = if variable == layout::env::LAYERS { variable } else { "clscope's variables" };
    Some(environment_cleared(&format!("{name} ran with {lost} cleared or replaced")))
}

fn environment_cleared(finding: &str) -> Problem {
    let message = format!("{finding}, which keeps clscope's agent out.");
    Problem::error(Code::EnvironmentCleared, message, wording::KEEP_VARIABLES)
}

/// The problem of a process that loaded a driver and was not recorded, though no [`barrier`] was seen.
pub fn passed_by(observation: &Observation) -> Option<Problem> {
    let (name, driver) = (&observation.name, observation.driver.as_ref()?.display());
    let loader = observation.loader.as_ref().filter(|_| !observation.is_driver_first);
    // A loader that is linked statically, or renamed, is no file that can be told by its name.
    let has_own_loader = || observation.executable.as_ref().is_some_and(|file| LoaderKind::is_in(file));
    let cause = match loader {
        _ if observation.has_agent => None,
        None if observation.is_driver_first || !has_own_loader() => {
            Some(no_loader(&format!("{name} loaded the driver {driver} without {}", clscope_os::LOADER)))
        }
        // Its file may be gone, or lie in a container.
        loader => {
            loader.filter(|file| file.is_file()).and_then(|file| LoaderKind::of(file).problem(file)).or_else(|| {
                let finding = format!("{name} loaded a driver but not the agent, and has a call to clearenv");
                observation.imports_clearenv.then(|| environment_cleared(&finding))
            })
        }
    };
    let program = observation.executable.iter().map(|file| format!("program: {}", file.display()));
    let problem = cause.unwrap_or_else(|| {
        let finding =
            if observation.has_agent { "the agent left no log in this trace" } else { "never loaded the agent" };
        Problem::error(
            Code::UnrecordedProcess,
            format!(
                "{name} was not recorded: it loaded the OpenCL driver {driver}, but {finding}. The cause is unknown."
            ),
            "Record that program by itself. If that works, have whatever starts it pass on clscope's variables \
             (OPENCL_LAYERS, OCL_ICD_*, CLSCOPE_AGENT_*), and let it reach the files that they name.",
        )
    });
    Some(problem.with_evidence(program))
}
