//! Shows one walk to every analysis, and puts their findings together.

use std::ops::{ControlFlow, Range};

use clscope_format::api::{Function, Work};
use clscope_format::problem::Code;
use clscope_format::record::Injection;
use clscope_model::{Call, Command, MarkedRange, Outcome, Run, Trace, Visitor};

use super::{LoaderRow, ProcessRow, Report, RunRow, SCHEMA, Totals};
use crate::advice::Advisor;
use crate::memory::Ledger;
use crate::path::{Chains, Gaps, Schedule};
use crate::problems::Watch;
use crate::summary::*;
use crate::{counters, profile};

pub struct Gatherer<'a> {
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
    const SEES_ARGUMENTS_BEGIN: bool = false;

    #[inline(always)]
    fn call_began(&mut self, call: &Call<'_>) {
        // Another visitor of the walk may want those.
        if call.function != Function::clSetKernelArg {
            self.timeline.call_began(call);
            self.ledger.call_began(call);
            self.schedule.call_began(call);
        }
    }

    #[inline(always)]
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        // Most calls are these, which only take time.
        if call.function == Function::clSetKernelArg && call.succeeded() {
            self.watch.call(call, run);
            self.schedule.plain_call(call);
            self.count(call, run);
        } else {
            self.follow(call, run);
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
        self.watch.command(command, run);
        self.schedule.command(command);
        self.take_steps(run);
    }

    fn range(&mut self, range: &MarkedRange, _: &Run) {
        self.ranges.range(range);
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.ledger.pixel_size(process, image, bytes);
    }

    fn copies_ran(&mut self, process: usize, capture: u32, ran: Range<u64>) {
        self.schedule.copies_ran(process, capture, ran);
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

impl<'a> Gatherer<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self {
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
        }
    }

    #[inline(always)]
    fn count(&mut self, call: &Call<'_>, run: &Run) {
        if !call.hidden {
            self.totals.calls += call.repeats;
            self.calls.call(call);
            self.sites.call(call);
            self.ranges.call(call);
            self.ranks.call(call, run);
        }
    }

    #[inline(never)]
    fn follow(&mut self, call: &Call<'_>, run: &Run) {
        self.watch.call(call, run);
        self.timeline.call(call, run);
        self.builds.call(call);
        self.schedule.call(call, self.ledger.call(call));
        self.advisor.call(call);
        self.costs.call(call);
        self.take_steps(run);
        self.count(call, run);
    }

    #[inline]
    fn take_steps(&mut self, run: &Run) {
        self.schedule.take_settled(|step| {
            self.gaps.step(step);
            self.advisor.step(step, self.chains.step(step), run);
        });
    }

    pub fn finish(mut self, trace: &Trace, run: &Run) -> Report {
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
        if report.problems.iter().any(|problem| problem.is(Code::DriverShiftsTimes)) {
            for finding in report.advice.iter_mut().filter(|finding| finding.rule.reads_gaps()) {
                finding.message += " This driver draws commands late, so the saving is unsure.";
            }
        }
        trace.time_every().into_iter().for_each(|every| report.add_skipped(every, &self.skipped_ns));
        report
    }
}

fn loader_row((path, entrance): &(String, Injection)) -> LoaderRow {
    let entrance = match entrance {
        Injection::Layer => "layer",
        Injection::Injector => "injector",
        Injection::Exports => "exports",
    };
    LoaderRow { path: path.clone(), entrance }
}
