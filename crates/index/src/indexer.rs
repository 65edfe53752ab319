//! The walk that turns calls, commands and counters into tracks.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use clscope_analysis::Report;
use clscope_analysis::memory::Gauge;
use clscope_format::api::{Function, Role, Work};
use clscope_model::{
    Build, Call, Command, DeviceId, KernelId, MarkedRange, Outcome, Progress, QueueId, RangeId, Run, Trace, Visitor,
};
use rustc_hash::FxHashMap;

use crate::catalog::{Catalog, Label, ProcessName, Source, Subject, Unit};
use crate::counter::{Counter, of_dispatches};
use crate::lane::Layout;
use crate::sink::Sink;
use crate::span::{NO_CALL, Span, State};
use crate::stack::Stack;

pub struct Indexed {
    pub report: Report,
    pub catalog: Catalog,
    pub sources: Vec<Source>,
    pub lanes: Vec<Vec<Layout>>,
}

pub fn index(trace: &Trace, sink: &mut Sink, progress: Progress<'_>) -> Indexed {
    let (threads, ranges, queues, labels, gauge) = Default::default();
    let memory = Counter::new("Live memory", Unit::Bytes);
    let mut indexer = Indexer { sink, threads, ranges, queues, labels, gauge, memory, level: (0, 0) };
    let (report, run) = Report::along_with(&mut indexer, trace, progress);
    let Indexer { sink, threads, ranges, queues, labels, gauge, memory, .. } = indexer;

    let mut threads = threads.all;
    threads.sort_by_key(|(key, _)| *key);
    let threads = threads
        .into_iter()
        .map(|((process, thread), state)| (process, Subject::Thread { process, thread }, state.stack));
    let queues = queues.into_iter().map(|(queue, (device, stack))| {
        let clscope_model::Queue { process, number, out_of_order } = run.queues[queue];
        let device = run.devices[device].label.clone();
        (process, Subject::Queue { process, queue, number, device, out_of_order }, stack)
    });
    let ranges =
        ranges.into_iter().map(|((process, thread), stack)| (process, Subject::Ranges { process, thread }, stack));
    let mut stacks: Vec<_> = ranges.chain(threads).chain(queues).collect();
    stacks.sort_by_key(|(process, ..)| *process);
    let mut tracks: Vec<_> = stacks.into_iter().map(|(_, subject, stack)| stack.finish(subject, sink)).collect();

    let counters = gauge.saw_releases(trace, &run).then_some(memory).into_iter().chain(of_dispatches(trace, sink));
    tracks.extend(counters.map(|counter| counter.finish(sink)));

    let (tracks, lanes) = tracks.into_iter().filter(|(track, _)| track.spans > 0).unzip();
    let name = |process: &clscope_model::Process| ProcessName {
        rank: process.rank,
        pid: process.pid,
        command: process.command.clone(),
    };
    let processes = run.processes.iter().map(name).collect();
    let catalog = Catalog { end_ns: run.end_ns, processes, tracks, labels: labels.all };
    Indexed { report, catalog, sources: run.builds.iter().map(source).collect(), lanes }
}

fn source(build: &Build) -> Source {
    let own = build.source.iter().map(|text| (None, text.to_string()));
    let headers = build.headers.iter().map(|(name, text)| (Some(name.clone()), text.to_string()));
    Source { build: build.id.clone(), files: own.chain(headers).collect() }
}

struct Indexer<'a> {
    sink: &'a mut Sink,
    threads: Threads,
    ranges: BTreeMap<(usize, u64), Stack>,
    queues: BTreeMap<QueueId, (DeviceId, Stack)>,
    labels: Labels,
    gauge: Gauge,
    memory: Counter,
    /// Since when how many bytes have been live.
    level: (u64, u64),
}

#[derive(Default)]
struct Threads {
    /// Each with its process and its id.
    all: Vec<((usize, u64), Thread)>,
    positions: FxHashMap<(usize, u64), usize>,
    /// Of the one that made the last call, and nearly always makes the next.
    last: usize,
}

impl Threads {
    #[inline(always)]
    fn of(&mut self, call: &Call<'_>) -> &mut Thread {
        let key = (call.process, call.thread);
        if self.all.get(self.last).is_none_or(|last| last.0 != key) {
            self.last = *self.positions.entry(key).or_insert_with(|| {
                self.all.push((key, Thread::default()));
                self.all.len() - 1
            });
        }
        &mut self.all[self.last].1
    }
}

#[derive(Default)]
struct Thread {
    stack: Stack,
    /// A callback's calls lie within another.
    open_calls: usize,
}

impl Indexer<'_> {
    #[inline]
    fn read_gauge(&mut self) {
        if let Some(change) = self.gauge.take_change() {
            let (since_ns, bytes) = std::mem::replace(&mut self.level, change);
            self.memory.plot(since_ns..change.0, bytes as f64, self.sink);
        }
    }
}

impl Visitor for Indexer<'_> {
    #[inline]
    fn call_began(&mut self, call: &Call<'_>) {
        self.threads.of(call).open_calls += 1;
        if call.function != Function::clSetKernelArg {
            self.gauge.call_began(call);
            self.read_gauge();
        }
    }

    #[inline]
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        if call.function != Function::clSetKernelArg {
            self.gauge.call(call, run);
            self.read_gauge();
        }
        let thread = self.threads.of(call);
        thread.open_calls = thread.open_calls.saturating_sub(1);
        let (end_ns, state) = match call.finish {
            _ if call.hidden => return,
            Some(finish) => (finish.end_ns, if finish.status == 0 { State::Done } else { State::Failed }),
            None => (run.processes[call.process].last_ns, State::Unfinished),
        };
        let span = Span::event(call.start_ns, end_ns, call.index, self.labels.of_call(call), state);
        thread.stack.place(span, thread.open_calls, self.sink);
    }

    fn command(&mut self, command: &Command, run: &Run) {
        let at_enqueue = |state| (command.enqueued_ns, command.enqueued_ns, state);
        let (start_ns, end_ns, state) = match command.outcome {
            Outcome::Timed(times) => (times.host.start, times.host.end, State::Done),
            Outcome::Failed(_) => at_enqueue(State::Failed),
            Outcome::Unfinished => at_enqueue(State::Unfinished),
            Outcome::Refused(_) | Outcome::Implausible(_) | Outcome::NoEvent | Outcome::Skipped(_) => {
                at_enqueue(State::Untimed)
            }
        };
        let span = Span::event(start_ns, end_ns, command.call, self.labels.of_command(command, run), state);
        let (_, stack) = self.queues.entry(command.queue).or_insert_with(|| (command.device, Stack::default()));
        stack.hold(span, self.sink);
    }

    fn range(&mut self, range: &MarkedRange, run: &Run) {
        let state = if range.has_ended { State::Done } else { State::Unfinished };
        let span = Span::event(range.start_ns, range.end_ns, NO_CALL, self.labels.of_range(range.name, run), state);
        let stack = self.ranges.entry((range.process, range.thread)).or_default();
        stack.place(span, run.ranges[range.name].depth, self.sink);
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.gauge.pixel_size(process, image, bytes);
        self.read_gauge();
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.gauge.process_ended(process, run);
        self.read_gauge();
    }

    fn horizon(&mut self, ns: u64) -> ControlFlow<()> {
        self.queues.values_mut().for_each(|(_, stack)| stack.release(ns, self.sink));
        if self.sink.has_failed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Numbered as they are met, so that those of a small trace each have a mark to themselves.
#[derive(Default)]
struct Labels {
    all: Vec<Label>,
    /// By function, and then by whether it blocks.
    calls: Vec<[Option<usize>; 2]>,
    commands: FxHashMap<(&'static str, Option<KernelId>, DeviceId), usize>,
    ranges: FxHashMap<RangeId, usize>,
}

impl Labels {
    #[inline]
    fn of_call(&mut self, call: &Call<'_>) -> usize {
        if self.calls.is_empty() {
            self.calls = vec![[None; 2]; Function::COUNT];
        }
        *self.calls[call.function as usize][usize::from(call.blocks())].get_or_insert_with(|| {
            let kind = match call.function.spec().role {
                _ if call.blocks() => "wait",
                Role::Enqueue(_) => "enqueue",
                Role::Build => "build",
                _ => "call",
            };
            self.all.push(Label { name: call.function.name().into(), kind: kind.into(), build: None, device: None });
            self.all.len() - 1
        })
    }

    fn of_range(&mut self, range: RangeId, run: &Run) -> usize {
        *self.ranges.entry(range).or_insert_with(|| {
            self.all.push(Label {
                name: run.ranges[range].name.clone(),
                kind: "range".into(),
                build: None,
                device: None,
            });
            self.all.len() - 1
        })
    }

    fn of_command(&mut self, command: &Command, run: &Run) -> usize {
        *self.commands.entry((command.work.name(), command.kernel, command.device)).or_insert_with(|| {
            let kernel = command.kernel.map(|kernel| &run.kernels[kernel]);
            let kind = match command.work {
                Work::Kernel => "kernel",
                work if work.is_transfer() => "transfer",
                _ => "command",
            };
            self.all.push(Label {
                name: kernel.map_or(command.work.name(), |kernel| &kernel.name).into(),
                kind: kind.into(),
                build: kernel.and_then(|kernel| Some(run.builds[kernel.build?].id.clone())),
                device: Some(run.devices[command.device].label.clone()),
            });
            self.all.len() - 1
        })
    }
}
