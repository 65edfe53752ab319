//! Records parts of a process that runs already, each as a trace of its own: a notebook's cells.
//!
//! The process takes the session's environment before it first calls OpenCL. Its log then lies in a temporary folder,
//! paused between cells, and each cell's trace is an excerpt of that.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clscope_analysis::Report;
use clscope_format::clock::{Clock, SyncPoint};
use clscope_format::control::PauseEvent;
use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::manifest::Manifest;
use clscope_model::{Problem, Trace};
use clscope_os::{self as os, Environment, Process};
use clscope_postprocess::{Collected, Event, Processed, SourceCache, Summarize};
use tempfile::TempDir;

use super::folder::TraceFolder;
use super::job::Job;
use super::recording::{new_manifest, unix_ns};
use super::tails::Tails;
use super::{Agent, Mappings, Plan, Scope};

pub struct Session {
    process: Process,
    agents: Vec<Agent>,
    logs: TempDir,
    mappings: Mappings,
    clock: Clock,
    capture_request: NonZeroU8,
    cell: Option<Cell>,
}

struct Cell {
    plan: Plan,
    folder: TraceFolder,
    manifest: Manifest,
    start: SyncPoint,
}

pub struct RecordedCell {
    pub path: PathBuf,
    pub trace: Trace,
    pub report: Report,
}

fn failure(problem: Problem) -> anyhow::Error {
    anyhow!("{} {}", problem.message, problem.fix)
}

impl Session {
    pub fn start(process: Process) -> Result<Self> {
        // A loader reads its environment once, as it loads the drivers.
        anyhow::ensure!(
            !process.mapped_files().iter().any(|file| os::is_driver(file)),
            "OpenCL was started in this interpreter before clscope was loaded, so it cannot be recorded. Restart the \
             kernel, and run `%load_ext clscope` first: before any context is made or any platform is listed."
        );
        let (agents, clock) = (Agent::unpack_all(false, false).map_err(failure)?, Clock::best());
        let logs = tempfile::Builder::new().prefix("clscope-").tempdir().context("cannot make a temporary folder")?;
        let mappings = Mappings::create(logs.path(), clock)?;
        mappings.set_modes(true, |function, _| Scope::default().mode(function, true))?;
        // A cell may capture kernels whose arguments were set before it, so agents follow those from the start.
        mappings.start_capturing()?;
        Ok(Self { process, agents, logs, mappings, clock, capture_request: NonZeroU8::MIN, cell: None })
    }

    /// The variables that the process must set, which are those that differ from its own.
    pub fn variables(&self, own: &Environment) -> Vec<(OsString, OsString)> {
        let mut attached = own.with_agents(&[&self.agents[0].path], self.logs.path(), &self.mappings.folder);
        SourceCache::offer(&mut attached);
        attached.entries().filter(|(name, value)| name.to_str().and_then(|name| own.get(name)) != Some(value)).collect()
    }

    /// Starts to record. The plan's command only names the run.
    pub fn begin_cell(&mut self, mut plan: Plan) -> Result<()> {
        self.abandon_cell();
        plan.scope.measure.is_attached = true;
        let job = Job::of(&plan);
        let mut folder = TraceFolder::claim(plan.output.as_deref(), &plan.name, &job).map_err(failure)?;
        let manifest =
            Manifest { is_excerpt: true, pid: Some(self.process.0.into()), ..new_manifest(&plan, &job, self.clock) };
        let start = manifest.start.map(|start| SyncPoint { ticks: start.ticks, ns: start.ns }).unwrap_or_default();
        let manifest = Manifest { problems: folder.replace_earlier(), ..manifest };
        let Cell { plan, .. } = self.cell.insert(Cell { plan, folder, manifest, start });

        let _ = fs::remove_file(self.logs.path().join(layout::PAUSE_EVENTS));
        plan.scope.measure.ask_for_captures(self.logs.path())?;
        self.capture_request = self.capture_request.checked_add(1).unwrap_or(NonZeroU8::MIN);
        self.mappings.renew_capture_request(self.capture_request)?;
        self.mappings.set_stack_sampling(plan.scope.measure.samples_stacks)?;
        self.mappings.set_upload_hashing(plan.scope.measure.hashes_uploads)?;
        Ok(self.mappings.set_modes(false, |function, paused| plan.scope.mode(function, paused))?)
    }

    /// Pauses, and makes the cell's trace.
    pub fn end_cell(&mut self, summarize: Summarize) -> Result<RecordedCell> {
        self.pause()?;
        let Cell { plan, folder, mut manifest, start } = self.cell.take().context("no cell is being recorded")?;
        (manifest.end, manifest.end_unix_ns) = (Some(self.clock.sync_point().into()), Some(unix_ns()));
        if let Err(error) = self.copy_logs(start, &folder.own, &mut manifest) {
            let path = folder.trace.clone();
            folder.abandon();
            return Err(error.context(format!("cannot write {}", path.display())));
        }
        folder.free_reserve();
        folder.write_manifest(&manifest)?;

        let not_stored = RefCell::new(Vec::new());
        let on_event = |event| match event {
            Event::NotStored(problem) => not_stored.borrow_mut().push(problem),
            Event::Progress(..) | Event::Interrupted => {}
        };
        let Processed { trace, mut report, mut problems } =
            plan.pipeline(&folder.own, summarize, &on_event, &|| false).run(Collected::default())?;
        problems.extend(not_stored.into_inner());
        manifest.problems.extend(problems.iter().cloned());
        folder.write_manifest(&manifest)?;
        report.add_problems(problems);
        Ok(RecordedCell { path: folder.trace, trace, report })
    }

    fn pause(&self) -> std::io::Result<()> {
        self.mappings.set_modes(true, |function, _| Scope::default().mode(function, true))
    }

    fn abandon_cell(&mut self) {
        self.cell.take().into_iter().for_each(|cell| cell.folder.abandon());
    }

    fn copy_logs(&mut self, start: SyncPoint, to: &Path, manifest: &mut Manifest) -> Result<()> {
        let logs = self.logs.path();
        Tails::new(&self.mappings.folder, logs).mirror_now();
        let scratch = self.mappings.is_apart().then(|| self.mappings.folder.display().to_string());
        fs::write(logs.join(layout::MANIFEST), serde_json::to_vec(&Manifest { scratch, ..Manifest::default() })?)?;
        for (name, bytes) in Trace::open_launcher(logs)?.excerpt(start) {
            fs::write(to.join(&name), &bytes)?;
            manifest.logs.insert(name, bytes.len() as u64);
        }
        for entry in fs::read_dir(logs)? {
            let path = entry?.path();
            if path.extension() == Some(layout::CAPTURE_EXTENSION.as_ref()) {
                fs::copy(&path, to.join(path.file_name().unwrap_or_default())).and_then(|_| fs::remove_file(&path))?;
            }
        }
        // The cell's own pauses. It may have been paused when it ended, and was not when it began.
        let events = fs::read(logs.join(layout::PAUSE_EVENTS)).unwrap_or_default();
        let mut events = events.as_chunks().0.iter().copied().map(PauseEvent::from_bytes);
        events.try_for_each(|event| event.append_to(&to.join(layout::PAUSE_EVENTS)))?;

        if manifest.logs.is_empty() {
            let fix = "If it should have, OpenCL may have been started too early: restart the kernel, and run \
                       `%load_ext clscope` first.";
            manifest.problems.push(Problem::note(Code::NoOpenclCalls, "The cell did not call OpenCL.", fix));
        }
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.pause();
        self.abandon_cell();
    }
}
