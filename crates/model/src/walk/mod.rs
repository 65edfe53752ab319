//! Turns the merged records into calls and commands.

mod bins;
mod by_event;
mod catalog;
mod commands;
mod estimates;
mod head_start;
mod join;
pub mod kernels;
pub mod limit;
mod line_fit;
mod metadata;
pub mod objects;
mod passes;
pub mod prepass;
mod prepass_cache;
mod programs;
mod ranges;
mod reading_pace;
mod routine;
mod scaling;
mod sites;
mod stall;
mod taper;
mod templates;
mod transfers;
mod visitor;

use std::ops::ControlFlow;

use catalog::Catalog;
use clscope_format::api::Function;
use clscope_format::arguments::{self, Arguments};
use clscope_format::capture::Wire;
use clscope_format::record::{Tag, Topic};
use clscope_format::wire::{Malformed, little_endian};
pub use commands::CommandSink;
use join::Note;
use metadata::Gaps;
use objects::Objects;
use passes::Pass;
pub(crate) use passes::Prepass;
use prepass::Scan;
use ranges::{Nest, Ranges};
use reading_pace::ReadingPace;
use rustc_hash::{FxHashMap, FxHashSet};
use sites::Sites;
use transfers::Transfers;
pub use visitor::{Both, Visitor};

use crate::store::{self, Cursor, FrameId, Merge, Next};
use crate::{BuildId, Call, CallStack, CodeChange, Finish, MarkedRange, Process, RangeId, Run, SiteId, Trace};

/// Records between one [`Visitor::watermark`] and the next.
const BLOCK: u64 = 1 << 14;

/// Told how much of a walk is done, from 0 to 1.
pub type Progress<'a> = &'a dyn Fn(f64);

/// The state of one process while its log is being read.
#[derive(Default)]
struct ProcessState {
    objects: Objects,
    transfers: Transfers,
    sites: Sites,
    frames_left: usize,
}

#[derive(Default)]
struct ThreadState {
    process: usize,
    id: u64,
    next_frame: u32,
    frames_left: usize,
    /// The calls in progress are the first `depth`; the rest keep their storage for reuse.
    stack: Vec<OpenCall>,
    depth: usize,
    ranges: Nest,
    pace: ReadingPace,
}

struct OpenCall {
    index: u64,
    function: Function,
    start_ns: u64,
    hidden: bool,
    repeats: u64,
    is_timed: bool,
    site: Option<SiteId>,
    stack: Option<CallStack>,
    range: Option<RangeId>,
    build: Option<BuildId>,
    arguments: Arguments,
}

impl OpenCall {
    fn new(index: u64, function: Function, start_ns: u64, arguments: Arguments) -> Self {
        Self {
            index,
            function,
            start_ns,
            hidden: false,
            repeats: 1,
            is_timed: true,
            site: None,
            stack: None,
            range: None,
            build: None,
            arguments,
        }
    }

    #[inline]
    fn view<'a>(&'a self, process: usize, thread: u64, objects: &'a Objects, finish: Option<Finish>) -> Call<'a> {
        let Self { index, function, start_ns, hidden, repeats, is_timed, site, stack, range, build, ref arguments } =
            *self;
        Call {
            index,
            process,
            thread,
            function,
            start_ns,
            finish,
            hidden,
            repeats,
            is_timed,
            site,
            stack,
            range,
            build,
            arguments,
            objects,
        }
    }
}

struct Walk<'a, V> {
    trace: &'a Trace,
    visitor: &'a mut V,
    pass: Pass<'a>,
    /// When each capture's copies ran.
    copies: &'a mut prepass::Copies,
    catalog: Catalog,
    gaps: Gaps,
    ranges: Ranges<'a>,
    processes: Vec<ProcessState>,
    threads: Vec<ThreadState>,
    /// The index in `threads` for each frame.
    thread_of_frame: Vec<usize>,
    /// The frames after which their thread lacks one.
    before_gaps: FxHashSet<usize>,
    calls: u64,
    records: u64,
    /// The count of records at which the next block begins.
    block_end: u64,
    /// The process that the latest [`Note`] was about.
    noted_process: usize,
    /// Storage for records that are only passed over.
    scratch: Arguments,
}

impl<'a, V: Visitor> Walk<'a, V> {
    fn new(trace: &'a Trace, pass: Pass<'a>, scan: &'a mut Scan, visitor: &'a mut V) -> Self {
        let process = |_| ProcessState { objects: Objects::new(V::SEES_BINDINGS), ..ProcessState::default() };
        let mut processes: Vec<_> = trace.logs.iter().map(process).collect();
        let (mut threads, mut known) = (Vec::new(), FxHashMap::default());
        let thread_of_frame = trace.frames.iter().map(|frame| {
            let index = *known.entry((frame.log, frame.header.stream)).or_insert_with(|| {
                threads.push(ThreadState { process: frame.log, id: frame.header.thread, ..ThreadState::default() });
                threads.len() - 1
            });
            threads[index].frames_left += 1;
            processes[frame.log].frames_left += 1;
            index
        });
        let thread_of_frame: Vec<_> = thread_of_frame.collect();
        let mut latest = vec![None; threads.len()];
        let before_gaps = thread_of_frame.iter().enumerate().filter_map(|(frame, &thread)| {
            let sequence = |frame: usize| u64::from(trace.frames[frame].header.sequence);
            latest[thread].replace(frame).filter(|&previous| sequence(frame) > sequence(previous) + 1)
        });
        let before_gaps = before_gaps.collect();

        let mut catalog = Catalog::new(trace);
        catalog.run.processes.extend(trace.logs.iter().map(|log| {
            let pid = log.name().split('-').next().and_then(|pid| pid.parse().ok()).unwrap_or(0);
            let rank = trace.launchers[log.launcher].manifest.rank;
            Process { launcher: log.launcher, rank, pid, live: log.live, ..Process::default() }
        }));
        Self {
            trace,
            visitor,
            pass,
            catalog,
            gaps: Gaps::default(),
            copies: &mut scan.copies,
            ranges: Ranges::new(&mut scan.renamings),
            processes,
            threads,
            thread_of_frame,
            before_gaps,
            calls: 0,
            records: 0,
            block_end: 0,
            noted_process: 0,
            scratch: Arguments::default(),
        }
    }

    fn run(self, progress: Progress<'_>) -> Run {
        let (trace, has_rows) = (self.trace, V::TAKES_ROUTINE_CALLS && self.trace.import.is_none());
        std::thread::scope(|scope| self.follow(Merge::new(trace, has_rows, scope), progress))
    }

    fn follow(mut self, mut merge: Merge<'_>, progress: Progress<'_>) -> Run {
        let (size, mut read) = (self.trace.size().max(1), 0);
        while let Some(mut next) = merge.next() {
            if let Next::Record(cursor, until_ns) = next {
                if self.records >= self.block_end && self.next_block(cursor.ns).is_break() {
                    break;
                }
                if self.advance(cursor, until_ns).is_ok() {
                    continue;
                }
                let Some(end) = merge.abandon_frame() else { continue };
                next = end;
            }
            if let Next::FrameEnd { frame, intact } = next {
                self.end_frame(frame, intact);
                read += u64::from(self.trace.frames[frame].header.length);
                progress(read as f64 / size as f64);
            }
        }

        let mut run = self.catalog.run;
        if let Pass::Walk { placer, .. } = self.pass {
            placer.complete(&mut run);
        }
        run.variants = crate::variants::of(&run);
        run.end_ns = run.processes.iter().map(|process| process.last_ns).fold(self.trace.last_exit_ns(), u64::max);
        let faults = [&self.trace.damage[..], &merge.faults, &self.gaps.damage()].concat();
        run.problems.extend((!faults.is_empty()).then(|| store::damage_problem(&faults)));
        let reported = self.gaps.problems(&run).into_iter().chain(self.ranges.problems(&run));
        run.problems.extend(reported);
        run
    }

    #[inline(always)]
    fn advance(&mut self, cursor: &mut Cursor, until_ns: u64) -> Result<(), Malformed> {
        if cursor.is_first {
            self.begin_frame(cursor.frame);
        }
        if V::TAKES_ROUTINE_CALLS && cursor.tag.is_none() && self.follow_rows(cursor, until_ns) {
            return Ok(());
        }
        let tag = cursor.tag.map_or_else(|| cursor.unfold(&mut self.scratch), Ok)?;
        self.records += 1;
        self.record(tag, cursor)
    }

    #[inline(always)]
    fn record(&mut self, tag: Tag, cursor: &mut Cursor) -> Result<(), Malformed> {
        let index = self.thread_of_frame[cursor.frame];
        let (thread, ns, decoder) = (&mut self.threads[index], cursor.ns, &mut cursor.decoder);
        let (process_index, process) = (thread.process, &mut self.processes[thread.process]);
        self.catalog.run.processes[process_index].last_ns = ns;
        let innermost = thread.depth.checked_sub(1);
        match tag {
            Tag::Enter(_) | Tag::Succeed | Tag::Return => thread.pace.call(ns),
            Tag::Timed => thread.pace.reading(ns, &mut self.catalog.run.processes[process_index]),
            _ => {}
        }
        match tag {
            Tag::Enter(function) => {
                if thread.depth == thread.stack.len() {
                    thread.stack.push(OpenCall::new(0, function, 0, Arguments::default()));
                }
                let call = &mut thread.stack[thread.depth];
                call.arguments.read_inputs(function, decoder)?;
                (call.index, call.function, call.start_ns, call.hidden, call.site, call.stack, call.range) =
                    (self.calls, function, ns, false, None, None, thread.ranges.innermost());
                if let Some(import) = &self.trace.import {
                    call.repeats = import.repeats.get(&(thread.id, ns)).copied().unwrap_or(1);
                    call.is_timed = ns < import.untimed_from_ns;
                }
                call.build = programs::begin_build(function, &call.arguments, &mut process.objects, &mut self.catalog);
                thread.depth += 1;
                self.calls += 1;
                self.catalog.run.processes[process_index].calls += 1;
                self.visitor.call_stored_in(FrameId(cursor.frame));
                if V::SEES_ARGUMENTS_BEGIN || function != Function::clSetKernelArg {
                    self.visitor.call_began(&call.view(process_index, thread.id, &process.objects, None));
                }
                if function == Function::clGetProgramInfo {
                    self.follow_fetch(index, self.threads[index].depth - 1, u64::MAX);
                }
            }
            Tag::Succeed => {
                let finish = Some(Finish { end_ns: ns, status: 0, returned: 0 });
                match innermost.map(|innermost| &thread.stack[innermost]) {
                    // The commonest call of all has no bearing on commands or clocks.
                    Some(call @ OpenCall { function: Function::clSetKernelArg, .. }) => {
                        thread.depth -= 1;
                        kernels::set_argument(call, &mut process.objects);
                        kernels::show_argument(call, &process.objects, self.visitor);
                        let view = call.view(process_index, thread.id, &process.objects, finish);
                        self.visitor.call(&view, &self.catalog.run);
                    }
                    Some(_) => self.end_call(index, finish),
                    // The call began in a frame that is lost, or in the parent of this forked process.
                    None => {}
                }
            }
            Tag::Return => {
                let Some(call) = innermost.map(|innermost| &mut thread.stack[innermost]) else {
                    return Arguments::default().read_outcome(decoder).map(drop);
                };
                let arguments::Outcome { function, status, returned } = call.arguments.read_outcome(decoder)?;
                let finish = (call.function == function).then_some(Finish { end_ns: ns, status, returned });
                self.end_call(index, finish);
            }
            Tag::Timed => {
                let (event, times) = decoder.timed()?;
                self.note_rare(process_index, Note::Timed { event, times, ns });
            }
            Tag::Untimed => {
                let (event, untimed) = decoder.untimed()?;
                self.note_rare(process_index, Note::Untimed { event, untimed });
            }
            Tag::Fact => {
                let record = decoder.metadata()?;
                match record.topic {
                    Topic::PixelSize => self.visitor.pixel_size(process_index, record.subject, record.key),
                    Topic::Code | Topic::CodeGone => {
                        let loaded = (record.topic == Topic::Code).then_some((record.value, record.key));
                        self.visitor.code(&CodeChange { process: process_index, ns, key: record.subject, loaded });
                    }
                    Topic::Capture => {
                        self.visitor.capture_began(process_index, record.key as u32, Wire::from_bytes(record.value)?);
                        if let Pass::Walk { placer, .. } = &self.pass
                            && let Some(ran) = placer.copies_ran(process_index, record.key as u32)
                        {
                            self.visitor.copies_ran(process_index, record.key as u32, ran);
                        }
                    }
                    Topic::Copied => {
                        let ran = record.key..little_endian(record.value);
                        self.copies.insert((process_index, record.subject as u32), ran);
                    }
                    Topic::CaptureEnded => {
                        self.visitor.capture_ended(
                            process_index,
                            record.subject as u32,
                            Wire::from_bytes(record.value)?,
                        );
                    }
                    Topic::UploadHashed => self.visitor.upload_hashed(process_index, record.subject, record.key),
                    Topic::HeldUp => self.visitor.held_up(process_index, thread.id, record.key),
                    Topic::Repeats => {
                        let function = Function::from_id(record.subject).ok_or(Malformed)?;
                        let count = u32::try_from(record.key).map_err(|_| Malformed)?;
                        self.visitor.repeats(process_index, function, count.into(), ns);
                    }
                    Topic::RangeBegan => self.ranges.begin(&mut thread.ranges, record.value, ns, &mut self.catalog.run),
                    Topic::RangeEnded => {
                        if let Some((name, start_ns)) = self.ranges.end(&mut thread.ranges, record.value) {
                            let (process, thread) = (process_index, thread.id);
                            let range = MarkedRange { name, process, thread, start_ns, end_ns: ns, has_ended: true };
                            self.visitor.range(&range, &self.catalog.run);
                        }
                    }
                    _ => {}
                }
                metadata::apply(record, ns, process_index, process, &mut self.catalog, &mut self.gaps);
                process.objects.show_bindings(self.visitor, process_index, (ns, self.calls));
                if record.topic == Topic::Capture {
                    self.note_rare(process_index, Note::Captured { event: record.subject, capture: record.key as u32 });
                }
            }
            Tag::Hidden => innermost.into_iter().for_each(|innermost| thread.stack[innermost].hidden = true),
            Tag::Callers => {
                let callers = process.sites.read(decoder, process_index, &mut self.catalog)?;
                if let Some(call) = innermost.map(|innermost| &mut thread.stack[innermost]) {
                    (call.site, call.stack) = callers;
                }
            }
        }
        Ok(())
    }

    /// Starts a block of records at `ns`. A row may reach a record or two into a block. Nothing begins there, so passes
    /// with rows and passes without can share their watermarks.
    fn next_block(&mut self, ns: u64) -> ControlFlow<()> {
        self.block_end += BLOCK;
        if let Pass::Walk { watermarks, .. } = &mut self.pass {
            return self.visitor.watermark(watermarks.split_off_last().copied().unwrap_or(0));
        }
        self.pass_on(Note::Block(ns));
        ControlFlow::Continue(())
    }

    fn end_call(&mut self, index: usize, finish: Option<Finish>) {
        let thread = &mut self.threads[index];
        thread.depth -= 1;
        let (call, process) = (&mut thread.stack[thread.depth], thread.process);
        let objects = &mut self.processes[process].objects;
        if let Some(finish) = finish {
            objects.apply(call, finish, process, &mut self.catalog);
            objects.show_bindings(self.visitor, process, (finish.end_ns, call.index));
            if finish.status == 0 {
                kernels::show_argument(call, objects, self.visitor);
            }
        }
        let view = call.view(process, thread.id, objects, finish);
        if let Some(site) = view.site {
            self.catalog.see_site(view.function, view.kernel().and_then(|kernel| kernel.id), site, view.stack);
        }
        self.visitor.call(&view, &self.catalog.run);
        if let Some(finish) = finish.filter(|_| view.function == Function::clGetProgramInfo) {
            self.follow_fetch(index, self.threads[index].depth, finish.end_ns);
        }
        if let Some(finish) = finish.filter(|finish| finish.status == 0) {
            self.follow_commands(index, finish);
            self.processes[process].objects.show_bindings(self.visitor, process, (finish.end_ns, self.calls));
        }
    }

    fn abandon_what_is_open(&mut self, thread: usize) {
        while self.threads[thread].depth > 0 {
            self.end_call(thread, None);
        }
        let (ThreadState { ranges, process, id, .. }, run) = (&mut self.threads[thread], &self.catalog.run);
        for range in self.ranges.abandon(ranges, *process, *id, run.processes[*process].last_ns) {
            self.visitor.range(&range, run);
        }
    }

    fn begin_frame(&mut self, frame: usize) {
        let (index, frame) = (self.thread_of_frame[frame], &self.trace.frames[frame]);
        let expected = std::mem::replace(&mut self.threads[index].next_frame, frame.header.sequence.wrapping_add(1));
        if frame.header.sequence > expected {
            let (name, thread) = (self.trace.logs[frame.log].name(), frame.header.thread);
            let missing = crate::count_of((frame.header.sequence - expected).into(), "frame");
            self.gaps.missing_frames.push((frame.log, format!("{name}: thread {thread} lacks {missing}")));
            self.abandon_what_is_open(index);
            self.note_rare(frame.log, Note::EdgeOfGap);
        }
    }

    fn end_frame(&mut self, frame: usize, intact: bool) {
        let index = self.thread_of_frame[frame];
        let thread = &mut self.threads[index];
        let process = thread.process;
        thread.frames_left -= 1;
        // An unreadable frame ends as it is opened, early. The gap is then met by the next one.
        if thread.frames_left == 0 || !intact && thread.next_frame > self.trace.frames[frame].header.sequence {
            self.abandon_what_is_open(index);
            self.threads[index].stack = Vec::new();
        }
        if !intact || self.before_gaps.contains(&frame) {
            self.note_rare(process, Note::EdgeOfGap);
        }

        self.processes[process].frames_left -= 1;
        if self.processes[process].frames_left == 0 {
            let ProcessState { mut objects, .. } = std::mem::take(&mut self.processes[process]);
            objects.catalog_devices(process, &mut self.catalog);
            self.note_rare(process, Note::ProcessEnded);
            let is_last = self.processes.iter().rev().all(|other| other.frames_left == 0);
            let ended = &mut self.catalog.run.processes[process];
            ended.end_ns = ended.last_ns.max(if is_last { self.trace.last_exit_ns() } else { 0 });
            self.visitor.process_ended(process, &self.catalog.run);
        }
    }
}
