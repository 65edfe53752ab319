//! The walk that turns a trace into slices, arrows and counters.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;

use clscope_analysis::Report;
use clscope_analysis::calls::{Argument, CallRecord, CommandRecord};
use clscope_analysis::memory::Gauge;
use clscope_format::api::{Role, Work};
use clscope_model::{Call, Command, MarkedRange, Outcome, Problem, Progress, QueueId, Run, Trace, Visitor};
use rustc_hash::FxHashMap;

use super::rows::Rows;
use super::tracks::{Subject, Tracks};
use super::{Arg, Flow, Sink, Slice};
use crate::dispatch_counters::DispatchCounters;

/// The most commands held back for sorting. Beyond it, commands are placed without waiting for stragglers, which then
/// take another row.
const MAX_HELD: usize = 1 << 16;

pub(super) fn write(trace: &Trace, report: &Report, sink: impl Sink, progress: Progress<'_>) -> io::Result<()> {
    let mut events = Events {
        tracks: Tracks::new(trace, sink),
        counters: DispatchCounters::of(trace),
        // The levels mean nothing where releases went unseen.
        gauge: report.memory.peak_bytes.map(|_| Gauge::default()),
        rows: FxHashMap::default(),
        held: BTreeMap::new(),
        watermark_ns: 0,
        written: Ok(()),
    };
    let run = trace.walk(&mut events, progress);
    events.watermark_ns = u64::MAX;
    events.release(&run);
    events.pauses(trace, &run);
    report.problems.iter().for_each(|problem| events.problem(problem, &run));
    events.written.and_then(|()| events.tracks.finish())
}

struct Events<'a, S> {
    tracks: Tracks<'a, S>,
    counters: DispatchCounters,
    gauge: Option<Gauge>,
    rows: FxHashMap<QueueId, Rows>,
    /// The commands held back for sorting, by start and call. They arrive in the order in which they were seen to
    /// finish.
    held: BTreeMap<(u64, u64), Command>,
    watermark_ns: u64,
    written: io::Result<()>,
}

impl<'a, S: Sink> Events<'a, S> {
    fn write(&mut self, write: impl FnOnce(&mut Tracks<'a, S>) -> io::Result<()>) {
        if self.written.is_ok() {
            self.written = write(&mut self.tracks);
        }
    }

    fn gauge(&mut self, run: &Run, show: impl FnOnce(&mut Gauge)) {
        let Some(gauge) = &mut self.gauge else { return };
        show(gauge);
        if let Some((ns, bytes)) = gauge.take_change() {
            self.write(|tracks| tracks.level(&Subject::Memory, ns, bytes as f64, run));
        }
    }

    fn release(&mut self, run: &Run) {
        while let Some((&(start_ns, _), _)) = self.held.first_key_value()
            && (start_ns < self.watermark_ns || self.watermark_ns == u64::MAX || self.held.len() > MAX_HELD)
            && let Some((_, command)) = self.held.pop_first()
        {
            self.place(&command, run);
        }
    }

    fn place(&mut self, command: &Command, run: &Run) {
        let (row, start_ns) = match &command.outcome {
            Outcome::Timed(times) => self.rows.entry(command.queue).or_default().place(times),
            _ => (0, command.enqueued_ns),
        };
        let slice = Slice {
            name: command.kernel.map_or(command.work.name(), |kernel| run.readable_name(kernel)),
            category: match command.work {
                _ if command.duration_ns().is_none() => "untimed",
                Work::Kernel => "kernel",
                work if work.is_transfer() => "transfer",
                _ => "command",
            },
            start_ns,
            duration_ns: Some(command.duration_ns().unwrap_or(0)),
            flow: Some(Flow::To(command.call + 1)),
            args: command_args(command, run),
        };
        let queue = Subject::Queue { queue: command.queue, device: command.device, row };
        self.write(|tracks| tracks.slice(&queue, &slice, run));
        for (name, value) in self.counters.take(command, run).into_iter().flatten() {
            let counter = Subject::Counter { process: command.process, name };
            self.write(|tracks| tracks.level(&counter, start_ns, value.as_f64(), run));
        }
    }

    fn pauses(&mut self, trace: &Trace, run: &Run) {
        for (index, launcher) in trace.launchers.iter().enumerate() {
            for (start_ns, end_ns) in launcher.pauses(run.end_ns) {
                let duration_ns = Some(end_ns.saturating_sub(start_ns));
                let slice =
                    Slice { name: "Paused", category: "pause", start_ns, duration_ns, flow: None, args: vec![] };
                self.write(|tracks| tracks.slice(&Subject::Pauses { launcher: index }, &slice, run));
            }
        }
    }

    fn problem(&mut self, problem: &Problem, run: &Run) {
        let Problem { code, severity, message, evidence, fix } = problem;
        let args =
            [("severity", severity.name()), ("message", message), ("evidence", &evidence.join("\n")), ("fix", fix)]
                .map(|(name, value)| (name, text(value)));
        let slice =
            Slice { name: code, category: "problem", start_ns: 0, duration_ns: Some(0), flow: None, args: args.into() };
        self.write(|tracks| tracks.slice(&Subject::Problems, &slice, run));
    }
}

impl<S: Sink> Visitor for Events<'_, S> {
    fn call_began(&mut self, call: &Call<'_>) {
        self.gauge(&Run::default(), |gauge| gauge.call_began(call));
    }

    fn call(&mut self, call: &Call<'_>, run: &Run) {
        self.gauge(run, |gauge| gauge.call(call, run));
        if call.hidden {
            return;
        }
        let has_command = matches!(call.function.spec().role, Role::Enqueue(_)) && call.succeeded();
        let slice = Slice {
            name: call.function.name(),
            category: "call",
            start_ns: call.start_ns,
            // One with no end never returned. One whose imported file has no times for it is an instant.
            duration_ns: call.finish.map(|_| call.duration_ns().unwrap_or(0)),
            flow: has_command.then_some(Flow::From(call.index + 1)),
            args: call_args(CallRecord::new(call, run)),
        };
        self.write(|tracks| tracks.slice(&Subject::Thread { process: call.process, thread: call.thread }, &slice, run));
    }

    fn command(&mut self, command: &Command, run: &Run) {
        match command.outcome {
            Outcome::Timed(times) => _ = self.held.insert((times.host.start, command.call), *command),
            _ => self.place(command, run),
        }
        self.release(run);
    }

    fn range(&mut self, range: &MarkedRange, run: &Run) {
        let name = &run.ranges[range.name];
        let args = [("group", name.group.as_ref().map(text)), ("status", (!range.has_ended).then(|| text("unended")))];
        let slice = Slice {
            name: &name.name,
            category: "range",
            start_ns: range.start_ns,
            duration_ns: Some(range.end_ns.saturating_sub(range.start_ns)),
            flow: None,
            args: known(args).collect(),
        };
        let thread = Subject::Ranges { process: range.process, thread: range.thread };
        self.write(|tracks| tracks.slice(&thread, &slice, run));
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.gauge(&Run::default(), |gauge| gauge.pixel_size(process, image, bytes));
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.gauge(run, |gauge| gauge.process_ended(process, run));
    }

    fn watermark(&mut self, ns: u64) -> ControlFlow<()> {
        self.watermark_ns = ns;
        if self.written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

fn text(value: impl ToString) -> Arg {
    Arg::Text(value.to_string())
}

fn integer<N: TryInto<i64> + ToString + Copy>(value: N) -> Arg {
    value.try_into().map_or_else(|_| text(value), Arg::Integer)
}

fn known<const N: usize>(args: [(&'static str, Option<Arg>); N]) -> impl Iterator<Item = (&'static str, Arg)> {
    args.into_iter().filter_map(|(name, value)| Some((name, value?)))
}

fn call_args(record: CallRecord) -> Vec<(&'static str, Arg)> {
    let arg = |value| match value {
        Argument::Integer(number) => integer(number),
        other => text(other),
    };
    let outcome = known([
        ("error", record.error.map(Arg::Text)),
        ("returned", record.returned.map(text)),
        ("kernel_function", record.display_name.or(record.kernel).map(Arg::Text)),
        ("site", record.site.map(text)),
    ]);
    record.args.into_iter().map(|(name, value)| (name, arg(value))).chain(outcome).collect()
}

fn command_args(command: &Command, run: &Run) -> Vec<(&'static str, Arg)> {
    let record = CommandRecord::new(command, run);
    let sizes = |sizes: &[u64]| Arg::Text(format!("{sizes:?}"));
    let mangled = command.kernel.filter(|kernel| run.demangled.contains_key(kernel));
    let is_adjusted = matches!(command.outcome, Outcome::Timed(times) if times.adjusted);
    Vec::from_iter(known([
        ("status", Some(text(if is_adjusted { "adjusted" } else { record.status }))),
        ("error", record.error.map(Arg::Text)),
        ("mangled_name", mangled.map(|kernel| text(&run.kernels[kernel].name))),
        ("build", command.kernel.and_then(|kernel| Some(text(&run.builds[run.kernels[kernel].build?].id)))),
        ("global_size", command.shape.map(|shape| sizes(shape.global()))),
        ("local_size", command.shape.and_then(|shape| shape.local().map(sizes))),
        ("range", command.range.map(|range| text(&run.ranges[range].name))),
        ("bytes", record.bytes.map(integer)),
        ("queued_ns", record.times.queued_ns.map(integer)),
        ("submit_ns", record.times.submit_ns.map(integer)),
    ]))
}
