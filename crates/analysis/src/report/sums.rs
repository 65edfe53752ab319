//! The report's sums over calls and over commands, and the report that is put together from them.

use clscope_format::api::Work;
use clscope_format::problem::Code;
use clscope_format::record::Injection;
use clscope_model::{Call, Command, Outcome, RoutineCall, Run, Trace};

use super::estimated::Skipped;
use super::{LoaderRow, ProcessRow, Report, RunRow, SCHEMA, Totals};
use crate::advice::{Advisor, Sources};
use crate::iterations::Iterations;
use crate::memory::Ledger;
use crate::path::{CriticalPath, Idle};
use crate::problems::Watch;
use crate::summary::*;
use crate::{counters, profile};

/// Is shown all the calls, and then all the commands.
pub struct Sums<'a> {
    totals: Totals,
    kernels: Kernels,
    transfers: Transfers,
    pub builds: Builds,
    pub calls: Calls,
    sites: Sites,
    pub ranges: Ranges,
    ranks: Ranks,
    pub watch: Watch<'a>,
    pub ledger: Ledger,
    pub costs: Costs,
    skipped: Skipped,
}

/// The parts of the report that depend on the order of things.
pub struct Ordered {
    pub wall: Wall,
    pub busy_ns: u64,
    pub devices: Vec<DeviceRow>,
    pub critical_path: CriticalPath,
    pub idle: Idle,
    pub advisor: Advisor,
    pub iterations: Option<Iterations>,
}

impl<'a> Sums<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self {
            totals: Totals::default(),
            kernels: Kernels::new(trace),
            transfers: Transfers::default(),
            builds: Builds::default(),
            calls: Calls::default(),
            sites: Sites::default(),
            ranges: Ranges::default(),
            ranks: Ranks::default(),
            watch: Watch::new(trace),
            ledger: Ledger::default(),
            costs: Costs::default(),
            skipped: Skipped::default(),
        }
    }

    #[inline(always)]
    pub fn count(&mut self, call: &Call<'_>, run: &Run) {
        if !call.hidden {
            self.totals.calls += call.repeats;
            self.calls.call(call);
            self.sites.call(call);
            self.ranges.call(call);
            self.ranks.call(call, run);
        }
    }

    #[inline(always)]
    pub fn count_routine(&mut self, call: &RoutineCall, run: &Run) {
        self.totals.calls += 1;
        self.calls.routine_call(call);
        self.sites.routine_call(call);
        self.ranges.routine_call(call);
        self.ranks.routine_call(call, run);
    }

    #[inline(always)]
    pub fn command(&mut self, command: &Command, run: &Run) {
        let is_dispatch = command.work == Work::Kernel;
        self.totals.commands += 1;
        self.totals.dispatches += u64::from(is_dispatch);
        self.totals.untimed += u64::from(command.duration_ns().is_none());
        if let Some(ns) = command.cost_ns().filter(|_| is_dispatch) {
            self.totals.kernel_ns = self.totals.kernel_ns.saturating_add(ns);
        }
        if let Outcome::Skipped(estimate_ns) = command.outcome {
            self.skipped.add(command, estimate_ns);
        }
        self.costs.command(command);
        self.kernels.command(command);
        self.transfers.command(command);
        self.sites.command(command);
        self.ranges.command(command);
        self.ranks.command(command, run);
        self.watch.command(command, run);
    }

    pub fn into_report(self, ordered: Ordered, trace: &Trace, run: &Run) -> Report {
        let Ordered { wall, busy_ns, devices, critical_path, idle, advisor, iterations } = ordered;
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
        let (call_sites, host_lines) = self.sites.rows(run);
        let mut report = Report {
            schema: SCHEMA,
            run: RunRow::new(trace, processes.len()),
            totals: Totals { busy_ns, ..self.totals },
            limit: trace.limit.as_ref().map(|limit| {
                let outside_ns = limit.outside_ns(wall.total_ns).min(wall.paused_ns);
                LimitRow { name: limit.name(), counted_ns: wall.total_ns - outside_ns, outside_ns }
            }),
            wall,
            iterations,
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
            call_sites,
            host_lines,
            hotspots: Vec::new(),
            memory: self.ledger.summary(trace, run),
            critical_path,
            idle,
            advice: Vec::new(),
            problems: Vec::new(),
        };
        let problems = self.watch.problems(&report, run);
        report.add_problems(problems);
        let has_lines = trace.launchers.iter().any(|launcher| launcher.manifest.lines && !launcher.live);
        let lines = if has_lines { report.add_profile(profile::of(trace)) } else { Vec::new() };
        match &trace.import {
            Some(import) => report.add_import(import),
            None => {
                let (overhead, note) = self.costs.finish(run, report.wall.total_ns);
                report.overhead = Some(overhead);
                report.add_problems(note.filter(|_| trace.limit.is_none() && !trace.is_sampled()));
                report.add_counters(counters::of(trace));
            }
        }
        // Last, since the rules about kernels read what the profile adds to their rows.
        if report.has_timeline() {
            let sources =
                Sources { churn: self.ledger.churn_time(), coverage: self.ledger.coverage(trace, run), lines: &lines };
            let (findings, note) = advisor.findings(&report, sources, run);
            report.add_advice(findings);
            report.add_problems(note);
        }
        if report.problems.iter().any(|problem| problem.is(Code::DriverShiftsTimes)) {
            for finding in report.advice.iter_mut().filter(|finding| finding.rule.reads_gaps()) {
                finding.message += " This driver draws commands late, so the saving is unsure.";
            }
        }
        report.add_skipped(trace, &self.skipped);
        report.add_distortion(trace, run);
        report
    }
}

fn loader_row((path, injection): &(String, Injection)) -> LoaderRow {
    let injection = match injection {
        Injection::Layer => "layer",
        Injection::Injector => "injector",
        Injection::Exports => "exports",
    };
    LoaderRow { path: path.clone(), entrance: injection }
}
