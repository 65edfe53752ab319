//! Turns the merged records into calls and commands.
//!
//! The first pass over a log, a scan, shows calls and raw commands. From those, each device's clock is fitted. A walk
//! is a second pass with the same code, which can then show each command on the trace's clock.

mod catalog;
mod commands;
pub mod kernels;
pub mod limit;
mod metadata;
pub mod objects;
pub mod prepass;
mod prepass_cache;
mod programs;
mod ranges;
mod sites;
mod templates;
mod transfers;
mod visitor;

use std::ops::ControlFlow;
use std::sync::OnceLock;

use catalog::Catalog;
use clscope_format::api::Function;
use clscope_format::arguments::{self, Arguments};
use clscope_format::capture::Wire;
use clscope_format::record::{Tag, Topic};
use clscope_format::wire::Malformed;
use commands::{Commands, Retired};
use limit::Limited;
use metadata::Gaps;
use objects::Objects;
use prepass::{Calibrator, Findings, Placer, Scan};
use ranges::{Nest, Ranges, Renamings};
use rustc_hash::FxHashMap;
use sites::Sites;
pub use visitor::{Both, Visitor};

use crate::store::{self, Cursor, FrameId, Merge, Next};
use crate::{
    ArgumentCall, ArgumentCalls, BuildId, Call, CodeChange, Finish, MarkedRange, Process, RangeId, RawOutcome, Run,
    SiteId, Trace,
};

/// Records between one [`Visitor::watermark`] and the next.
const BLOCK: u64 = 1 << 14;

/// Told how much of a walk is done, from 0 to 1.
pub type Progress<'a> = &'a dyn Fn(f64);

/// The findings of the first pass, which is made once however many walks follow.
#[derive(Default)]
pub(crate) struct Prepass(OnceLock<Findings>);

impl Trace {
    pub fn walk(&self, visitor: &mut impl Visitor, progress: Progress<'_>) -> Run {
        let mut scanned = 0.0;
        let findings = self.findings().unwrap_or_else(|| {
            let mut calibrator = Calibrator::new(self);
            let (_, scan) = self.scan(&mut calibrator, &|done| progress(done / 2.0));
            scanned = 0.5;
            self.prepass.0.get_or_init(|| Findings::new(scan, calibrator))
        });
        let (visitor, renamings) = (&mut Limited(self.limit.as_ref(), visitor), &mut findings.renamings.clone());
        let pass = Pass::Walk { placer: Placer::new(findings), watermarks: &findings.watermarks };
        Walk::new(self, pass, renamings, visitor).run(&|done| progress(scanned + done * (1.0 - scanned)))
    }

    /// One pass, which needs no clock. In place of [`Visitor::command`] it calls [`Visitor::raw_command`], and it has no
    /// [`Visitor::watermark`] or [`Visitor::copies_ran`].
    pub fn scan(&self, visitor: &mut impl Visitor, progress: Progress<'_>) -> (Run, Scan) {
        let known = self.findings().map(|findings| &findings.renamings);
        let (mut scan, mut renamings) = (Scan::default(), known.cloned().unwrap_or_default());
        let visitor = &mut Limited(self.limit.as_ref(), visitor);
        let run = Walk::new(self, Pass::Scan(&mut scan), &mut renamings, visitor).run(progress);
        (run, Scan { is_provisional: known.is_none() && !renamings.is_empty(), renamings, ..scan })
    }

    /// `None` until the clocks have been fitted, in this process or by `record`.
    pub fn placer(&self) -> Option<Placer<'_>> {
        self.findings().map(Placer::new)
    }

    /// Fits the clocks, unless they have been fitted. `calibrator` has been given every raw command of the `scan`.
    pub fn calibrate(&self, scan: Scan, calibrator: Calibrator) -> Placer<'_> {
        Placer::new(self.prepass.0.get_or_init(|| Findings::new(scan, calibrator)))
    }

    fn findings(&self) -> Option<&Findings> {
        self.prepass.0.get().or_else(|| self.cached_findings().map(|cached| self.prepass.0.get_or_init(|| cached)))
    }
}

enum Pass<'a> {
    Scan(&'a mut Scan),
    Walk { placer: Placer<'a>, watermarks: &'a [u64] },
}

/// The state of one process while its log is being read.
#[derive(Default)]
struct ProcessState {
    objects: Objects,
    commands: Commands,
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
}

struct OpenCall {
    index: u64,
    function: Function,
    start_ns: u64,
    hidden: bool,
    repeats: u64,
    is_timed: bool,
    site: Option<SiteId>,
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
            range: None,
            build: None,
            arguments,
        }
    }

    #[inline]
    fn view<'a>(&'a self, process: usize, thread: u64, objects: &'a Objects, finish: Option<Finish>) -> Call<'a> {
        let Self { index, function, start_ns, hidden, repeats, is_timed, site, range, build, ref arguments } = *self;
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
    catalog: Catalog,
    gaps: Gaps,
    ranges: Ranges<'a>,
    processes: Vec<ProcessState>,
    threads: Vec<ThreadState>,
    /// The index in `threads` for each frame.
    thread_of_frame: Vec<usize>,
    calls: u64,
    /// Storage for [`ArgumentCalls::each`].
    folded: Vec<ArgumentCall>,
}

impl<'a, V: Visitor> Walk<'a, V> {
    fn new(trace: &'a Trace, pass: Pass<'a>, renamings: &'a mut Renamings, visitor: &'a mut V) -> Self {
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
        let thread_of_frame = thread_of_frame.collect();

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
            ranges: Ranges::new(renamings),
            processes,
            threads,
            thread_of_frame,
            calls: 0,
            folded: Vec::new(),
        }
    }

    fn run(self, progress: Progress<'_>) -> Run {
        let trace = self.trace;
        std::thread::scope(|scope| self.follow(Merge::new(trace, scope), progress))
    }

    fn follow(mut self, mut merge: Merge<'_>, progress: Progress<'_>) -> Run {
        let (size, mut read, mut records) = (self.trace.size().max(1), 0, 0_u64);
        let folds_arguments = V::FOLDS_ARGUMENTS && self.trace.limit.is_none() && self.trace.import.is_none();
        while let Some(mut next) = merge.next() {
            if let Next::Record(cursor, until_ns) = next {
                if records % BLOCK == 0 && self.next_block(cursor.ns).is_break() {
                    break;
                }
                records += 1;
                if self.record(cursor).is_ok() {
                    if folds_arguments && cursor.decoder.is_at_set_argument() {
                        // Every pass must start its blocks at the same records.
                        records += 2 * self.fold_arguments(cursor, until_ns, records.wrapping_neg() % BLOCK / 2);
                    }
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
        let launchers_ends =
            self.trace.launchers.iter().filter_map(|launcher| Some(launcher.ns(launcher.manifest.end?.ticks)));
        run.end_ns = run.processes.iter().map(|process| process.last_ns).chain(launchers_ends).max().unwrap_or(0);
        let faults = [&self.trace.damage[..], &merge.faults, &self.gaps.damage()].concat();
        run.problems.extend((!faults.is_empty()).then(|| store::damage_problem(&faults)));
        let reported = self.gaps.problems(&run).into_iter().chain(self.ranges.problems(&run));
        run.problems.extend(reported);
        run
    }

    #[inline(always)]
    fn record(&mut self, cursor: &mut Cursor) -> Result<(), Malformed> {
        let index = self.thread_of_frame[cursor.frame];
        if cursor.is_first {
            self.begin_frame(cursor.frame);
        }
        let (thread, ns, decoder) = (&mut self.threads[index], cursor.ns, &mut cursor.decoder);
        let (process_index, process) = (thread.process, &mut self.processes[thread.process]);
        self.catalog.run.processes[process_index].last_ns = ns;
        let innermost = thread.depth.checked_sub(1);
        match cursor.tag {
            Tag::Enter(function) => {
                if thread.depth == thread.stack.len() {
                    thread.stack.push(OpenCall::new(0, function, 0, Arguments::default()));
                }
                let call = &mut thread.stack[thread.depth];
                call.arguments.read_inputs(function, decoder)?;
                (call.index, call.function, call.start_ns, call.hidden, call.site, call.range) =
                    (self.calls, function, ns, false, None, thread.ranges.innermost());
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
            }
            Tag::Succeed => {
                let finish = Some(Finish { end_ns: ns, status: 0, returned: 0 });
                match innermost.map(|innermost| &thread.stack[innermost]) {
                    // The commonest call of all has no bearing on commands or clocks.
                    Some(call @ OpenCall { function: Function::clSetKernelArg, .. }) => {
                        thread.depth -= 1;
                        kernels::set_argument(call, &mut process.objects);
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
            Tag::Timed | Tag::Untimed => {
                let (event, times) = match cursor.tag {
                    Tag::Timed => decoder.timed().map(|(event, times)| (event, Ok(times)))?,
                    _ => decoder.untimed().map(|(event, untimed)| (event, Err(untimed)))?,
                };
                if let Some(retired) = process.commands.retire(event, times, ns, &self.catalog.run) {
                    self.show_command(retired);
                }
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
                        process.commands.note_capture(record.subject, record.key as u32);
                        self.visitor.capture_began(process_index, record.key as u32, Wire::from_bytes(record.value)?);
                        if let Pass::Walk { placer, .. } = &self.pass
                            && let Some(ran) = placer.copies_ran(process_index, record.key as u32)
                        {
                            self.visitor.copies_ran(process_index, record.key as u32, ran);
                        }
                    }
                    Topic::Copied => {
                        if let Pass::Scan(scan) = &mut self.pass {
                            let ran = record.key..metadata::little_endian(record.value);
                            scan.copies.insert((process_index, record.subject as u32), ran);
                        }
                    }
                    Topic::CaptureEnded => {
                        self.visitor.capture_ended(
                            process_index,
                            record.subject as u32,
                            Wire::from_bytes(record.value)?,
                        );
                    }
                    Topic::HeldUp => self.visitor.held_up(process_index, thread.id, record.key),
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
            }
            Tag::Hidden => innermost.into_iter().for_each(|innermost| thread.stack[innermost].hidden = true),
            Tag::Callers => {
                let site = process.sites.read(decoder, self.trace.logs[process_index].launcher, &mut self.catalog)?;
                innermost.into_iter().for_each(|innermost| thread.stack[innermost].site = site);
            }
        }
        Ok(())
    }

    /// Returns how many calls it showed the visitor as one.
    #[inline]
    fn fold_arguments(&mut self, cursor: &mut Cursor, until_ns: u64, room: u64) -> u64 {
        let ThreadState { process, id: thread, ref ranges, .. } = self.threads[self.thread_of_frame[cursor.frame]];
        let (objects, each) = (&mut self.processes[process].objects, &mut self.folded);
        let (total_ns, longest_ns) = kernels::set_arguments(cursor, (until_ns, room as usize), objects, each);
        let Some(last) = each.last() else { return 0 };
        let (first_index, frame, range) = (self.calls, FrameId(cursor.frame), ranges.innermost());
        let calls = ArgumentCalls { first_index, frame, process, thread, range, total_ns, longest_ns, each };
        let own = &mut self.catalog.run.processes[process];
        (self.calls, own.calls, own.last_ns) = (self.calls + calls.count(), own.calls + calls.count(), last.end_ns);
        self.visitor.argument_calls(&calls, &self.catalog.run);
        calls.count()
    }

    /// Starts a block of records at `ns`.
    fn next_block(&mut self, ns: u64) -> ControlFlow<()> {
        match &mut self.pass {
            Pass::Scan(scan) => {
                scan.earliest.push(ns);
                ControlFlow::Continue(())
            }
            Pass::Walk { watermarks, .. } => self.visitor.watermark(watermarks.split_off_last().copied().unwrap_or(0)),
        }
    }

    #[inline(always)]
    fn show_command(&mut self, (shared, command): Retired) {
        let (&(id, ref template), run) = (&*shared, &self.catalog.run);
        match &mut self.pass {
            Pass::Scan(scan) => {
                if let (RawOutcome::Stamped { .. }, Some(earliest)) = (command.outcome, scan.earliest.last_mut()) {
                    *earliest = command.enqueued_ns.min(*earliest);
                }
                self.visitor.raw_command(id, template, &command, run);
            }
            Pass::Walk { placer, .. } => {
                self.visitor.command(&template.command(&command, placer.outcome(template, &command)), run);
            }
        }
    }

    fn end_call(&mut self, thread: usize, finish: Option<Finish>) {
        let thread = &mut self.threads[thread];
        thread.depth -= 1;
        let (call, process) = (&mut thread.stack[thread.depth], &mut self.processes[thread.process]);
        if let Some(finish) = finish {
            process.objects.apply(call, finish, thread.process, &mut self.catalog);
            process.objects.show_bindings(self.visitor, thread.process, (finish.end_ns, call.index));
        }
        self.visitor.call(&call.view(thread.process, thread.id, &process.objects, finish), &self.catalog.run);
        if let Some(finish) = finish.filter(|finish| finish.status == 0) {
            let retired = process.commands.apply(call, finish, thread.process, &mut process.objects, &mut self.catalog);
            process.objects.show_bindings(self.visitor, thread.process, (finish.end_ns, self.calls));
            if let Some(retired) = retired {
                self.show_command(retired);
            }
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

        self.processes[process].frames_left -= 1;
        if self.processes[process].frames_left == 0 {
            let ProcessState { mut objects, commands, .. } = std::mem::take(&mut self.processes[process]);
            objects.catalog_devices(process, &mut self.catalog);
            commands.into_unfinished().for_each(|retired| self.show_command(retired));
            self.visitor.process_ended(process, &self.catalog.run);
        }
    }
}
