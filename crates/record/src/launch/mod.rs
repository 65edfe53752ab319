//! One recording, from claiming the trace's folder to the report on it.

mod agent;
pub mod env_file;
mod folder;
mod job;
pub mod keeper;
mod mappings;
mod recording;
mod session;
mod tails;
pub mod visual_studio;
mod window;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use agent::Agent;
use clscope_analysis::Report;
use clscope_model::Problem;
use clscope_os::{self as os, Environment, Program, Signals};
use clscope_postprocess::{Step, Summarize};
pub use mappings::Mappings;
use recording::Recording;
pub use session::{RecordedCell, Session};
pub use window::{Request, Scope};

use crate::{diagnose, status};

pub struct Plan {
    /// The program, and its arguments.
    pub command: Vec<OsString>,
    pub folder: Option<PathBuf>,
    pub environment: Environment,
    pub output: Option<PathBuf>,
    /// What the trace is named after, if there is no `output`.
    pub name: OsString,
    /// The run's id. Launchers that have the same one share a trace.
    pub run_id: Option<String>,
    pub scope: Scope,
    /// Keeps the program's output out of ours.
    pub stdout_to_stderr: bool,
}

impl Plan {
    pub fn new(command: Vec<OsString>, output: Option<PathBuf>) -> Self {
        let (environment, scope) = (Environment::inherited(), Scope::default());
        let name = command.first().cloned().unwrap_or_default();
        Self { command, name, folder: None, environment, output, run_id: None, scope, stdout_to_stderr: false }
    }

    /// The post-processing of a launcher's folder.
    fn pipeline<'a>(
        &'a self,
        launcher: &'a Path,
        summarize: Summarize,
        on_event: &'a dyn Fn(clscope_postprocess::Event),
        is_interrupted: &'a dyn Fn() -> bool,
    ) -> clscope_postprocess::Pipeline<'a> {
        let (request, environment, working_folder) = (&self.scope.measure, &self.environment, self.folder.as_deref());
        clscope_postprocess::Pipeline {
            request,
            launcher,
            environment,
            working_folder,
            summarize,
            on_event,
            is_interrupted,
        }
    }

    /// Where the program runs.
    pub fn working_directory(&self) -> PathBuf {
        let folder = self.folder.as_deref().unwrap_or(Path::new("."));
        dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned())
    }
}

/// Something that the caller should act on, or tell the user, before [`record`] returns.
pub enum Event<'a> {
    /// The trace has a folder now, and clscope's own log belongs in this file.
    OpenLog(&'a Path),
    /// The trace's folder is about to be removed, which not every system allows while the log is open.
    CloseLog,
    /// A failure that the trace cannot hold.
    Problem(&'a Problem),
    /// The share that is done of a step after the run.
    Progress(Step, f64),
    /// The user will not wait for the summary. The trace is whole, so the caller may exit with the program's status.
    Interrupted { trace: &'a Path, status: i32 },
}

pub enum Outcome {
    /// The program did not start. The status is 126 or 127, or 125 if the fault is clscope's.
    NotStarted { problem: Problem, status: u8 },
    Ran {
        trace: PathBuf,
        /// The program's exit status. On Windows, all 32 bits count.
        status: i32,
        report: Box<Report>,
    },
}

pub fn record(
    plan: &Plan,
    signals: &Signals,
    summarize: Summarize,
    on_event: &dyn Fn(Event<'_>),
) -> anyhow::Result<Outcome> {
    let recording = match Recording::prepare(plan, summarize, on_event) {
        Ok(recording) => recording,
        Err(problem) => return Ok(Outcome::NotStarted { problem, status: status::RECORD_FAILED }),
    };
    let started = diagnose::find_program(plan).and_then(|file| {
        let start = os::Start {
            file: &file,
            arguments: &plan.command,
            environment: recording.environment().entries().collect(),
            folder: plan.folder.as_deref(),
            stdout_to_stderr: plan.stdout_to_stderr,
        };
        let program =
            Program::start(&start, signals).map_err(|error| diagnose::why_not_started(&file, plan, &error))?;
        Ok((program, file))
    });
    match started {
        Ok((program, file)) => recording.run(program, &file, signals),
        Err((problem, status)) => {
            recording.never_started(&problem, status);
            Ok(Outcome::NotStarted { problem, status })
        }
    }
}
