//! The walk that turns a trace into rows.

use std::io;
use std::ops::ControlFlow;

use clscope_analysis::calls::{CallRecord, CommandRecord};
use clscope_analysis::profile;
use clscope_model::profile::{Cost, KernelLines};
use clscope_model::{Call, Command, MarkedRange, Outcome, Problem, Progress, Run, Trace, Visitor};
use rustc_hash::FxHashSet;
use serde::{Serialize, Serializer};

use super::Sink;
use super::schema::*;
use crate::dispatch_counters::DispatchCounters;

pub(super) fn write(
    trace: &Trace,
    problems: &[Problem],
    sink: &mut impl Sink,
    progress: Progress<'_>,
) -> io::Result<()> {
    let mut rows = Rows { trace, sink, counters: DispatchCounters::of(trace), written: Ok(()) };
    let run = trace.walk(&mut rows, progress);
    rows.processes(&run);
    let mut ranks = trace.launchers.iter().map(|launcher| launcher.manifest.rank);
    let only_rank = ranks.next().flatten().filter(|&first| ranks.all(|rank| rank == Some(first)));
    problems.iter().for_each(|problem| rows.problem(only_rank, problem));

    let mut told = FxHashSet::from_iter(problems.iter().map(|problem| (only_rank, &problem.message)));
    let kernels = profile::of(trace).kernels;
    for kernel in &kernels {
        rows.lines(kernel);
        let doubts = kernel.problems.iter().filter(|problem| told.insert((kernel.rank, &problem.message)));
        doubts.for_each(|problem| rows.problem(kernel.rank, problem));
    }
    rows.written
}

struct Rows<'a, S> {
    trace: &'a Trace,
    sink: &'a mut S,
    counters: DispatchCounters,
    written: io::Result<()>,
}

impl<S: Sink> Rows<'_, S> {
    fn add<R: Row>(&mut self, row: R) {
        if self.written.is_ok() && self.sink.wants(R::TABLE) {
            self.written = row.with_cells(|cells| self.sink.row(R::TABLE, cells));
        }
    }

    fn processes(&mut self, run: &Run) {
        for process in run.processes.iter().filter(|process| process.calls > 0) {
            let launcher = &self.trace.launchers[process.launcher];
            let manifest = &launcher.manifest;
            self.add(ProcessRow {
                rank: process.rank,
                process: process.pid,
                parent: process.parent_pid,
                host: Some(manifest.host.as_str()).filter(|host| !host.is_empty()),
                command: process.command.join(" "),
                origin_unix_ns: launcher.origin_unix_ns().filter(|&ns| ns > 0),
            });
        }
    }

    fn problem(&mut self, rank: Option<u32>, problem: &Problem) {
        self.add(ProblemRow {
            rank,
            code: &problem.code,
            severity: problem.severity.name(),
            message: &problem.message,
            evidence: (!problem.evidence.is_empty()).then(|| problem.evidence.join("\n")),
            fix: &problem.fix,
        });
    }

    fn lines(&mut self, kernel: &KernelLines) {
        let unplaced = |text, cost: Cost| LineRow {
            rank: kernel.rank,
            kernel: &kernel.name,
            build: kernel.build.as_deref(),
            device: &kernel.device,
            method: kernel.method.as_deref(),
            estimated: kernel.estimated,
            dispatch: kernel.dispatch,
            file: None,
            line: None,
            text,
            share: cost.share,
            time_ns: cost.time_ns,
            cycles: cost.cycles,
            samples: (kernel.samples > 0).then_some(cost.samples),
            executions: None,
        };
        for line in &kernel.lines {
            let (file, executions) = (Some(line.file.as_str()), line.executions);
            self.add(LineRow { file, line: Some(line.line), executions, ..unplaced(&line.text, line.own) });
        }
        kernel.unplaced.iter().for_each(|part| self.add(unplaced(&part.symbol, part.cost)));
    }
}

impl<S: Sink> Visitor for Rows<'_, S> {
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        if call.hidden || !self.sink.wants(Table::Calls) {
            return;
        }
        let record = CallRecord::new(call, run);
        self.add(CallRow {
            rank: record.rank,
            process: record.process,
            thread: record.thread,
            call_id: record.index,
            name: record.name,
            start_ns: record.start_ns,
            end_ns: record.end_ns,
            duration_ns: call.duration_ns(),
            result: record.result,
            error: record.error,
            returned: record.returned.map(|object| object.to_string()),
            kernel: record.kernel,
            build: record.build,
            site: record.site.map(|site| site.to_string()),
            range_name: record.range,
            args: json(&Object(&record.args)),
        });
    }

    fn command(&mut self, command: &Command, run: &Run) {
        let record = CommandRecord::new(command, run);
        let kernel = command.kernel.map(|kernel| &run.kernels[kernel]);
        let counters = self.counters.take(command, run);
        self.add(CommandRow {
            rank: run.processes[command.process].rank,
            process: run.processes[command.process].pid,
            call_id: command.call,
            kind: record.kind,
            kernel: kernel.map(|kernel| kernel.name.as_str()),
            build: kernel.and_then(|kernel| Some(run.builds[kernel.build?].id.as_str())),
            device: record.device,
            queue: record.queue,
            status: record.status,
            error: record.error,
            queued_ns: record.times.queued_ns,
            submit_ns: record.times.submit_ns,
            start_ns: record.times.start_ns,
            end_ns: record.times.end_ns,
            duration_ns: command.duration_ns(),
            adjusted: if let Outcome::Timed(times) = command.outcome { Some(times.adjusted) } else { None },
            bytes: record.bytes,
            global_size: command.shape.map(|shape| json(&shape.global())),
            local_size: command.shape.and_then(|shape| Some(json(&shape.local()?))),
            range_name: command.range.map(|range| run.ranges[range].name.as_str()),
            counters: counters.as_ref().map(json),
        });
    }

    fn range(&mut self, range: &MarkedRange, run: &Run) {
        let (process, name) = (&run.processes[range.process], &run.ranges[range.name]);
        self.add(RangeRow {
            rank: process.rank,
            process: process.pid,
            thread: range.thread,
            name: &name.name,
            group_name: name.group.as_deref(),
            parent_name: name.parent.map(|parent| run.ranges[parent].name.as_str()),
            depth: name.depth as u64,
            start_ns: range.start_ns,
            end_ns: range.end_ns,
            duration_ns: range.end_ns.saturating_sub(range.start_ns),
            ended: range.has_ended,
        });
    }

    fn watermark(&mut self, _: u64) -> ControlFlow<()> {
        if self.written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

struct Object<'a, V>(&'a [(&'static str, V)]);

impl<V: Serialize> Serialize for Object<'_, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is text")
}
