//! Turns calls, commands and counters into tracks, and fills the tables for looking up calls and memory.

use std::collections::BTreeMap;
use std::io;

use clscope_analysis::Report;
use clscope_analysis::memory::{Inventory, InventoryWriter};
use clscope_format::api::Function;
use clscope_model::{
    Binding, Call, Command, DeviceId, FrameId, Launch, MarkedRange, Outcome, Progress, RawCommand, RoutineCall, Run,
    Template, TemplateId, Trace, Visitor,
};
use clscope_store::{CommandReader, LookupLayout, LookupWriter, Sink};
use rustc_hash::FxHashMap;

use crate::catalog::{Catalog, ProcessName, Subject, Unit};
use crate::counter::{Counter, of_dispatches};
use crate::labels::Labels;
use crate::row::Layout;
use crate::span::{NO_CALL, Span, State};
use crate::stack::Stack;

/// How many of a process's unfinished commands are drawn to its end. A crash may leave thousands.
const UNFINISHED_DRAWN: usize = 8;

pub struct Indexed {
    pub catalog: Catalog,
    pub rows: Vec<Vec<Layout>>,
    pub lookup: LookupLayout,
    pub inventory: Inventory,
}

pub fn index(trace: &Trace, sink: &Sink, progress: Progress<'_>) -> (Report, Run, io::Result<Indexed>) {
    Report::beside(
        trace,
        || Indexer::new(sink),
        |indexer, commands, run| indexer.finish(trace, commands, run),
        progress,
    )
}

struct Indexer<'a> {
    sink: &'a Sink,
    threads: Threads,
    ranges: BTreeMap<(usize, u64), Thread>,
    labels: Labels,
    /// The latest template that was given a label.
    labelled: Option<TemplateId>,
    lookup: LookupWriter<'a>,
    inventory: InventoryWriter<'a>,
    memory: Counter,
    /// The time of the latest change in live bytes, and the level since.
    level: (u64, u64),
}

#[derive(Default)]
struct Threads {
    /// The threads, each with its process and its id.
    all: Vec<((usize, u64), Thread)>,
    positions: FxHashMap<(usize, u64), usize>,
    /// The place of the thread that made the last call, and nearly always makes the next.
    last: usize,
}

impl Threads {
    #[inline(always)]
    fn of(&mut self, key: (usize, u64)) -> &mut Thread {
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
    /// The spans that never ended, each with its depth. They wait until the process's end is known.
    unfinished: Vec<(Span, usize)>,
}

impl Thread {
    #[inline(always)]
    fn place(&mut self, span: Span, depth: usize, sink: &Sink) {
        if span.state() == State::Unfinished {
            self.unfinished.push((span, depth));
        } else {
            self.stack.place(span, depth, sink);
        }
    }

    fn finish(mut self, end_ns: u64, sink: &Sink) -> Stack {
        self.unfinished.into_iter().for_each(|(span, depth)| self.stack.place_open(span, depth, end_ns, sink));
        self.stack
    }
}

/// Until when a process's unfinished work is drawn.
fn end_of(process: usize, trace: &Trace, run: &Run) -> u64 {
    let (process, launcher) = (&run.processes[process], &trace.launchers[run.processes[process].launcher]);
    match launcher.exit_ns() {
        _ if process.live => run.end_ns,
        Some(exit_ns) if launcher.manifest.pid == Some(process.pid) => exit_ns,
        _ => process.end_ns,
    }
}

impl<'a> Indexer<'a> {
    fn new(sink: &'a Sink) -> Self {
        let (threads, ranges, labels, labelled, level) = Default::default();
        let (lookup, inventory) = (LookupWriter::new(sink), InventoryWriter::new(sink));
        Self {
            sink,
            threads,
            ranges,
            labels,
            labelled,
            lookup,
            inventory,
            memory: Counter::new("Live memory", Unit::Bytes),
            level,
        }
    }

    fn finish(
        mut self,
        trace: &Trace,
        [for_spans, for_lookup]: [CommandReader<'_>; 2],
        run: &Run,
    ) -> io::Result<Indexed> {
        let (queues, unfinished) = std::thread::scope(|scope| {
            scope.spawn(|| self.lookup.add_commands(for_lookup));
            stack_commands(for_spans, &mut self.labels, run, self.sink)
        });
        let queues = queues.into_iter().enumerate().filter_map(|(queue, spans)| {
            let ((device, stack), clscope_model::Queue { process, number, out_of_order, .. }) =
                (spans?, &run.queues[queue]);
            let device = run.devices[device].label.clone();
            Some((
                *process,
                Subject::Queue { process: *process, queue, number: *number, device, out_of_order: *out_of_order },
                stack,
            ))
        });
        let Self { sink, threads: Threads { all: mut threads, .. }, ranges, labels, lookup, inventory, memory, .. } =
            self;
        threads.sort_by_key(|(key, _)| *key);
        let threads = threads.into_iter().map(|((process, thread), state)| {
            (process, Subject::Thread { process, thread }, state.finish(end_of(process, trace, run), sink))
        });
        let ranges = ranges.into_iter().map(|((process, thread), state)| {
            (process, Subject::Ranges { process, thread }, state.finish(end_of(process, trace, run), sink))
        });
        let mut stacks: Vec<_> = ranges.chain(threads).chain(queues).collect();
        stacks.sort_by_key(|(process, ..)| *process);
        let mut tracks: Vec<_> = stacks.into_iter().map(|(_, subject, stack)| stack.finish(subject, sink)).collect();

        let memory = inventory.gauge.saw_releases(trace, run).then_some(memory);
        tracks.extend(memory.into_iter().chain(of_dispatches(trace, sink)).map(|counter| counter.finish(sink)));

        tracks.extend(unfinished.into_iter().map(|(process, mut spans)| {
            let (mut stack, end_ns) = (Stack::default(), end_of(process, trace, run));
            spans.sort_unstable();
            spans
                .iter()
                .take(UNFINISHED_DRAWN)
                .zip(0..)
                .for_each(|(&span, row)| stack.place_open(span, row, end_ns, sink));
            stack.finish(Subject::Unfinished { process, count: spans.len() }, sink)
        }));

        let (tracks, rows) = tracks.into_iter().filter(|(track, _)| track.spans > 0).unzip();
        let name = |process: &clscope_model::Process| ProcessName {
            rank: process.rank,
            pid: process.pid,
            command: process.command.clone(),
        };
        let processes = run.processes.iter().map(name).collect();
        let demangled = run.demangled.iter().map(|(&id, name)| (run.kernels[id].name.clone(), name.clone())).collect();
        let pauses = trace.launchers.iter().flat_map(|launcher| launcher.pauses(run.end_ns)).map(Into::into).collect();
        let catalog = Catalog {
            end_ns: run.end_ns,
            processes,
            tracks,
            labels: labels.all,
            demangled,
            pauses,
            landmarks: Vec::new(),
        };
        Ok(Indexed { catalog, rows, lookup: lookup.finish(), inventory: inventory.finish(trace, run)? })
    }

    #[inline(always)]
    fn place_routine(&mut self, call: &RoutineCall) {
        let (thread, label) = (self.threads.of((call.process, call.thread)), self.labels.of_call(call.function, false));
        let span = Span::event(call.start_ns, call.end_ns, call.index, label, State::Done);
        thread.stack.place(span, thread.open_calls, self.sink);
    }

    #[inline]
    fn read_gauge(&mut self) {
        if let Some(change) = self.inventory.gauge.take_change() {
            let (since_ns, bytes) = std::mem::replace(&mut self.level, change);
            self.memory.plot(since_ns..change.0, bytes as f64, self.sink);
        }
    }
}

impl Visitor for Indexer<'_> {
    const SEES_BINDINGS: bool = true;
    const SEES_RAW_COMMANDS: bool = true;
    const TAKES_ROUTINE_CALLS: bool = true;

    #[inline(always)]
    fn routine_call(&mut self, call: &RoutineCall, handle: Option<u64>, run: &Run) {
        self.lookup.routine_call(call, handle, run);
        self.inventory.routine_call(call, handle, run);
        self.place_routine(call);
    }

    #[inline(always)]
    fn routine_launch(&mut self, call: &RoutineCall, launch: &Launch<'_>, run: &Run) {
        self.lookup.routine_launch(call, launch, run);
        self.inventory.routine_launch(call, launch, run);
        self.place_routine(call);
    }

    #[inline(always)]
    fn call_stored_in(&mut self, frame: FrameId) {
        self.lookup.call_stored_in(frame);
    }

    #[inline]
    fn binding(&mut self, binding: &Binding) {
        self.lookup.binding(binding);
    }

    #[inline(always)]
    fn call_began(&mut self, call: &Call<'_>) {
        self.threads.of((call.process, call.thread)).open_calls += 1;
        if call.function != Function::clSetKernelArg {
            self.inventory.call_began(call);
            self.read_gauge();
        }
    }

    #[inline(always)]
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        self.lookup.call(call, run);
        if call.function != Function::clSetKernelArg {
            self.inventory.call(call, run);
            self.read_gauge();
        }
        let thread = self.threads.of((call.process, call.thread));
        thread.open_calls = thread.open_calls.saturating_sub(1);
        let (end_ns, state) = match call.finish {
            _ if call.hidden => return,
            Some(finish) => (finish.end_ns, if finish.status == 0 { State::Done } else { State::Failed }),
            None => (run.processes[call.process].last_ns, State::Unfinished),
        };
        let span =
            Span::event(call.start_ns, end_ns, call.index, self.labels.of_call(call.function, call.blocks()), state);
        thread.place(span, thread.open_calls, self.sink);
    }

    /// Commands are labelled now, and not as they are stacked, so that labels are numbered in the order of the log.
    #[inline]
    fn raw_command(&mut self, id: TemplateId, template: &Template, _: &RawCommand, run: &Run) {
        if self.labelled.replace(id) != Some(id) {
            self.labels.of_command(template.work, template.kernel, template.device, run);
        }
    }

    fn range(&mut self, range: &MarkedRange, run: &Run) {
        let state = if range.has_ended { State::Done } else { State::Unfinished };
        let span = Span::event(range.start_ns, range.end_ns, NO_CALL, self.labels.of_range(range.name, run), state);
        let stack = self.ranges.entry((range.process, range.thread)).or_default();
        stack.place(span, run.ranges[range.name].depth, self.sink);
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.inventory.pixel_size(process, image, bytes);
        self.read_gauge();
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.inventory.process_ended(process, run);
        self.read_gauge();
    }
}

/// By queue, its device and its spans, if it had a command.
type Queues = Vec<Option<(DeviceId, Stack)>>;

/// Also returns each process's unfinished commands.
fn stack_commands(
    commands: CommandReader<'_>,
    labels: &mut Labels,
    run: &Run,
    sink: &Sink,
) -> (Queues, BTreeMap<usize, Vec<Span>>) {
    let (mut queues, mut unfinished) = (Vec::from_iter(run.queues.iter().map(|_| None)), BTreeMap::<_, Vec<_>>::new());
    commands.for_each(
        #[inline(always)]
        |command, watermark| {
            let (_, stack) = queues[command.queue].get_or_insert_with(|| (command.device, Stack::default()));
            let span = span_of(command, labels.of_command(command.work, command.kernel, command.device, run), run);
            if span.state() == State::Unfinished {
                unfinished.entry(command.process).or_default().push(span);
            }
            stack.hold(span, sink);
            stack.release(watermark, sink);
        },
    );
    (queues, unfinished)
}

#[inline(always)]
fn span_of(command: &Command, label: usize, run: &Run) -> Span {
    let at_enqueue = |state| (command.enqueued_ns, command.enqueued_ns, state);
    let (start_ns, end_ns, state) = match command.outcome {
        Outcome::Timed(times) => (times.host.start, times.host.end, State::Done),
        Outcome::Failed(_) => at_enqueue(State::Failed),
        // An imported file merely lacks the command.
        Outcome::Unfinished if run.is_imported => at_enqueue(State::Untimed),
        Outcome::Unfinished => at_enqueue(State::Unfinished),
        Outcome::Refused(_) | Outcome::Implausible(_) | Outcome::NoEvent | Outcome::Skipped(_) => {
            at_enqueue(State::Untimed)
        }
    };
    Span::event(start_ns, end_ns, command.call, label, state)
}
