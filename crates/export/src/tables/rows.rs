//! The walk that turns a trace into rows.

use std::io;
use std::ops::ControlFlow;

use clscope_analysis::calls::{CallRecord, CommandRecord};
use clscope_model::profile::{Cost, KernelLines};
use clscope_model::{Call, Command, Launcher, Outcome, Problem, Progress, Run, Trace, Visitor};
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
    let first_rank = trace.launchers.first().and_then(rank);
    let only_rank = first_rank.filter(|_| trace.launchers.iter().all(|launcher| rank(launcher) == first_rank));
    problems.iter().for_each(|problem| rows.problem(only_rank, problem));
    for launcher in &trace.launchers {
        // If it cannot be read, `problems` has said so.
        for kernel in launcher.profile().ok().flatten().unwrap_or_default().kernels {
            rows.lines(rank(launcher), &kernel);
            let doubts = kernel.problems.iter().filter(|problem| !problems.contains(problem));
            doubts.for_each(|problem| rows.problem(rank(launcher), problem));
        }
    }
    rows.written
}

fn rank(_: &Launcher) -> Option<u32> {
    None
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

    fn rank_of(&self, process: usize, run: &Run) -> Option<u32> {
        rank(&self.trace.launchers[run.processes[process].launcher])
    }

    fn processes(&mut self, run: &Run) {
        for process in run.processes.iter().filter(|process| process.calls > 0) {
            let launcher = &self.trace.launchers[process.launcher];
            let manifest = &launcher.manifest;
            let started_ns = manifest.start.map(|start| launcher.ns(start.ticks));
            self.add(ProcessRow {
                rank: rank(launcher),
                process: process.pid,
                parent: process.parent_pid,
                host: Some(manifest.host.as_str()).filter(|host| !host.is_empty()),
                command: process.command.join(" "),
                origin_unix_ns: started_ns.and_then(|ns| manifest.start_unix_ns.checked_sub(ns)).filter(|&ns| ns > 0),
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

    fn lines(&mut self, rank: Option<u32>, kernel: &KernelLines) {
        let unplaced = |text, cost: Cost| LineRow {
            rank,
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
            rank: self.rank_of(call.process, run),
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
            args: json(&Object(&record.args)),
        });
    }

    fn command(&mut self, command: &Command, run: &Run) {
        let record = CommandRecord::new(command, run);
        let kernel = command.kernel.map(|kernel| &run.kernels[kernel]);
        let counters = self.counters.take(command, run);
        self.add(CommandRow {
            rank: self.rank_of(command.process, run),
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
            counters: counters.as_ref().map(json),
        });
    }

    fn horizon(&mut self, _: u64) -> ControlFlow<()> {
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
