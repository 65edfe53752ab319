//! Everything that `clscope report` says, gathered in one walk. The field names are its JSON.

use std::ops::ControlFlow;

use clscope_format::api::{Function, Work};
use clscope_format::record::Entrance;
use clscope_model::counters::Counters;
use clscope_model::import::Coverage;
use clscope_model::profile::{Avoidable, Profile};
use clscope_model::{Call, Command, MarkedRange, Outcome, Problem, Progress, Run, Trace, Visitor};
use serde::Serialize;

use crate::advice::{self, Advisor, Finding};
use crate::counters::{self, CounterColumns};
use crate::memory::{Ledger, Memory};
use crate::path::{Chains, CriticalPath, Gaps, Idle, Schedule};
use crate::problems::{Watch, exception_name, signal_name};
use crate::profile::{self, PartRow};
use crate::summary::*;

/// Rises only if a key changes its meaning. Keys may be added at any time.
pub const SCHEMA: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Report {
    pub schema: u32,
    pub run: RunRow,
    pub totals: Totals,
    pub wall: Wall,
    /// What recording cost; `None` for another profiler's files.
    pub overhead: Option<Overhead>,
    pub processes: Vec<ProcessRow>,
    /// For an MPI or Slurm job.
    pub cluster: Option<Cluster>,
    pub ranges: Vec<RangeRow>,
    pub devices: Vec<DeviceRow>,
    pub kernels: Vec<KernelRow>,
    pub transfers: Vec<TransferRow>,
    pub builds: Vec<BuildRow>,
    pub calls: Vec<CallRow>,
    pub failed_calls: Vec<FailedCallRow>,
    pub call_sites: Vec<SiteRow>,
    /// With `--lines`.
    pub hotspots: Vec<PartRow>,
    pub memory: Memory,
    pub critical_path: CriticalPath,
    pub idle: Idle,
    /// The greatest saving first.
    pub advice: Vec<Finding>,
    /// The gravest first.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct RunRow {
    pub command: Vec<String>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Those that called OpenCL.
    pub processes: usize,
    pub host: String,
    pub working_directory: String,
    /// The version of clscope that recorded it.
    pub recorder: String,
    /// Whether `clscope lines` has anything to show.
    pub has_lines: bool,
    /// If it was read from AMD's files.
    pub imported: Option<Coverage>,
}

#[derive(Debug, Default, Serialize)]
pub struct Totals {
    pub calls: u64,
    pub commands: u64,
    pub dispatches: u64,
    pub kernel_ns: u64,
    pub busy_ns: u64,
    pub untimed: u64,
    /// Whether the times include an estimate for the launches that `--time-every` skipped.
    pub estimated: bool,
    /// How far off `kernel_ns` then is, 19 times in 20.
    pub kernel_error_ns: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct ProcessRow {
    pub rank: Option<u32>,
    pub pid: u64,
    pub parent_pid: Option<u64>,
    pub command: Vec<String>,
    pub calls: u64,
    pub loaders: Vec<LoaderRow>,
}

#[derive(Debug, Serialize)]
pub struct LoaderRow {
    pub path: String,
    /// `layer` or `injector`.
    pub entrance: &'static str,
}

impl Report {
    pub fn of(trace: &Trace, progress: Progress<'_>) -> Self {
        Self::along_with(&mut (), trace, progress).0
    }

    /// Shows the same walk to another visitor.
    pub fn along_with(other: &mut impl Visitor, trace: &Trace, progress: Progress<'_>) -> (Self, Run) {
        let mut gatherer = Gatherer {
            totals: Totals::default(),
            timeline: Timeline::new(trace),
            kernels: Kernels::default(),
            transfers: Transfers::default(),
            builds: Builds::default(),
            calls: Calls::default(),
            sites: Sites::default(),
            ranges: Ranges::default(),
            ranks: Ranks::default(),
            watch: Watch::new(trace),
            ledger: Ledger::default(),
            schedule: Schedule::new(trace),
            chains: Chains::default(),
            gaps: Gaps::default(),
            advisor: Advisor::default(),
            costs: Costs::default(),
            skipped_ns: Vec::new(),
        };
        let run = trace.walk(&mut (&mut gatherer, other), progress);
        (gatherer.finish(trace, &run), run)
    }

    fn add_profile(&mut self, profile: Profile) {
        const FUNCTIONS_KEPT: usize = 5;
        self.hotspots = profile::parts(&profile.hotspots, FUNCTIONS_KEPT);
        self.run.has_lines = profile.kernels.iter().any(|kernel| !kernel.lines.is_empty());
        self.add_problems(profile::failures(&profile.kernels).chain(profile.problems));
        for kernel in profile.kernels {
            if let Some(row) = kernel_row(&mut self.kernels, &kernel.name, &kernel.build, &kernel.device) {
                row.avoidable = kernel.avoidable;
            }
        }
    }

    fn add_counters(&mut self, counters: Counters) {
        self.add_problems(counters.problems);
        for kernel in counters.kernels {
            let Some(row) = kernel_row(&mut self.kernels, &kernel.name, &kernel.build, &kernel.device) else {
                continue;
            };
            row.measured = CounterColumns::of(&kernel);
            let device = self.devices.iter().find(|known| known.device.label == kernel.device);
            if let Some((known, resources)) = device.zip(kernel.compiled.resources) {
                row.set_resources(&known.device, resources, kernel.compiled.chosen_group_size);
            }
            // Where the lines have been sampled too, what was measured stands.
            let is_new = |line: &Avoidable| row.avoidable.iter().all(|known| known.fault != line.fault);
            let new: Vec<_> = kernel.avoidable.into_iter().filter(is_new).collect();
            row.avoidable.extend(new);
        }
    }

    /// Merges those that say the same of one place, and keeps the greatest saving first.
    pub fn add_advice(&mut self, findings: impl IntoIterator<Item = Finding>) {
        advice::merge(&mut self.advice, findings);
    }

    /// Keeps the gravest first.
    pub fn add_problems(&mut self, problems: impl IntoIterator<Item = Problem>) {
        self.problems.extend(problems);
        self.problems.sort_by_key(|problem| problem.severity);
    }
}

fn kernel_row<'a>(
    rows: &'a mut [KernelRow],
    name: &str,
    build: &Option<String>,
    device: &str,
) -> Option<&'a mut KernelRow> {
    rows.iter_mut().find(|row| row.name == name && row.build == *build && row.device == device)
}

impl RunRow {
    fn new(trace: &Trace, processes: usize) -> Self {
        let manifests = || trace.launchers.iter().map(|launcher| &launcher.manifest);
        let failed = manifests().find(|manifest| manifest.signal.is_some() || manifest.exit_code.unwrap_or(0) != 0);
        let unfinished = || manifests().find(|manifest| manifest.exit_code.is_none());
        let manifest = failed.or_else(unfinished).unwrap_or(&trace.launchers[0].manifest);
        Self {
            command: manifest.command.clone(),
            exit_code: manifest.exit_code,
            signal: manifest.signal,
            processes,
            host: manifest.host.clone(),
            working_directory: manifest.working_directory.clone(),
            recorder: manifest.writer.clone(),
            has_lines: false,
            imported: None,
        }
    }

    /// The name of the signal, or of Windows' exception, that ended the run.
    pub fn killer(&self) -> Option<String> {
        self.signal.map(signal_name).or_else(|| exception_name(self.exit_code?))
    }

    /// How the run ended, as words that follow "the program".
    pub fn ending(&self) -> String {
        match self.killer() {
            Some(killer) => format!("was killed by {killer}"),
            None => format!("exited with status {}", self.exit_code.unwrap_or(0)),
        }
    }

    pub fn failed(&self) -> bool {
        self.signal.is_some() || self.exit_code.is_some_and(|code| code != 0)
    }
}

struct Gatherer<'a> {
    totals: Totals,
    timeline: Timeline<'a>,
    kernels: Kernels,
    transfers: Transfers,
    builds: Builds,
    calls: Calls,
    sites: Sites,
    ranges: Ranges,
    ranks: Ranks,
    watch: Watch<'a>,
    ledger: Ledger,
    schedule: Schedule,
    chains: Chains,
    gaps: Gaps,
    advisor: Advisor,
    costs: Costs,
    /// By device.
    skipped_ns: Vec<u64>,
}

impl Visitor for Gatherer<'_> {
    #[inline(always)]
    fn call_began(&mut self, call: &Call<'_>) {
        if call.function != Function::clSetKernelArg {
            self.timeline.call_began(call);
            self.ledger.call_began(call);
            self.schedule.call_began(call);
        }
    }

    #[inline]
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        self.watch.call(call, run);
        // Most calls are these, which only take time.
        if call.function == Function::clSetKernelArg && call.succeeded() {
            self.schedule.plain_call(call);
        } else {
            self.follow(call, run);
        }
        if !call.hidden {
            self.totals.calls += call.repeats;
            self.calls.call(call);
            self.sites.call(call);
            self.ranges.call(call);
            self.ranks.call(call, run);
        }
    }

    #[inline]
    fn command(&mut self, command: &Command, run: &Run) {
        let is_dispatch = command.work == Work::Kernel;
        self.totals.commands += 1;
        self.totals.dispatches += u64::from(is_dispatch);
        self.totals.untimed += u64::from(command.duration_ns().is_none());
        if let Some(ns) = command.cost_ns().filter(|_| is_dispatch) {
            self.totals.kernel_ns = self.totals.kernel_ns.saturating_add(ns);
        }
        if let Outcome::Skipped(Some(ns)) = command.outcome {
            let skipped_ns = entry(&mut self.skipped_ns, command.device);
            *skipped_ns = skipped_ns.saturating_add(ns);
        }
        self.costs.command(command);
        self.timeline.command(command);
        self.kernels.command(command);
        self.transfers.command(command);
        self.sites.command(command);
        self.ranges.command(command);
        self.ranks.command(command, run);
        self.watch.command(command);
        self.schedule.command(command);
        self.take_steps(run);
    }

    fn range(&mut self, range: &MarkedRange, _: &Run) {
        self.ranges.range(range);
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.ledger.pixel_size(process, image, bytes);
    }

    fn held_up(&mut self, process: usize, thread: u64, ns: u64) {
        self.costs.held_up(process, ns);
        self.schedule.held_up((process, thread), ns);
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.ledger.process_ended(process, run);
    }

    fn horizon(&mut self, ns: u64) -> ControlFlow<()> {
        self.timeline.advance(ns);
        ControlFlow::Continue(())
    }
}

impl Gatherer<'_> {
    #[inline(never)]
    fn follow(&mut self, call: &Call<'_>, run: &Run) {
        self.timeline.call(call, run);
        self.builds.call(call);
        self.schedule.call(call, self.ledger.call(call));
        self.advisor.call(call);
        self.costs.call(call);
        self.take_steps(run);
    }

    #[inline]
    fn take_steps(&mut self, run: &Run) {
        self.schedule.take_settled(|step| {
            self.gaps.step(step);
            self.advisor.step(step, self.chains.step(step), run);
        });
    }

    fn finish(mut self, trace: &Trace, run: &Run) -> Report {
        let (critical_path, last_thread, ending) = self.chains.finish(&mut self.schedule, run);
        let (wall, busy_ns, devices) = self.timeline.finish(run);
        let processes = run.processes.iter().zip(0..).filter(|(process, _)| process.calls > 0);
        let processes: Vec<_> = processes
            .map(|(process, index)| ProcessRow {
                rank: process.rank,
                pid: process.pid,
                parent_pid: process.parent_pid,
                command: process.command.clone(),
                calls: self.calls.of_process(index),
                loaders: process.loaders.iter().map(loader_row).collect(),
            })
            .collect();
        let mut report = Report {
            schema: SCHEMA,
            run: RunRow::new(trace, processes.len()),
            totals: Totals { busy_ns, ..self.totals },
            wall,
            overhead: None,
            processes,
            cluster: self.ranks.finish(trace),
            ranges: self.ranges.rows(run),
            devices,
            kernels: self.kernels.rows(run),
            transfers: self.transfers.rows(),
            builds: self.builds.rows(run),
            calls: self.calls.rows(),
            failed_calls: self.calls.failed_rows(),
            call_sites: self.sites.rows(run),
            hotspots: Vec::new(),
            memory: self.ledger.summary(trace, run),
            critical_path,
            idle: self.gaps.finish(last_thread, &ending, run),
            advice: Vec::new(),
            problems: Vec::new(),
        };
        let problems = self.watch.problems(&report, run);
        report.add_problems(problems);
        if trace.launchers.iter().any(|launcher| launcher.manifest.lines && !launcher.live) {
            report.add_profile(profile::of(trace));
        }
        match &trace.import {
            Some(import) => report.add_import(import),
            None => {
                let (overhead, note) = self.costs.finish(run, report.wall.total_ns);
                report.overhead = Some(overhead);
                report.add_problems(note.filter(|_| trace.limit.is_none() && trace.time_every().is_none()));
                report.add_counters(counters::of(trace));
            }
        }
        // Last, since the rules about kernels read what the profile adds to their rows.
        if report.has_timeline() {
            report.add_advice(self.advisor.findings(&report, self.ledger.churn_time(), run));
        }
        trace.time_every().into_iter().for_each(|every| report.add_skipped(every, &self.skipped_ns));
        report
    }
}

fn loader_row((path, entrance): &(String, Entrance)) -> LoaderRow {
    let entrance = match entrance {
        Entrance::Layer => "layer",
        Entrance::Injector => "injector",
        Entrance::Exports => "exports",
    };
    LoaderRow { path: path.clone(), entrance }
}
