//! The `.atp` trace, in the last of AMD's dialects.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write as _;
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;

use clscope_format::api::{Function, Object, Returns, Role, Work};
use clscope_model::{Call, Command, DeviceId, MarkedRange, Outcome, Progress, Run, SiteId, Trace, Visitor};
use rustc_hash::FxHashMap;

use super::header::{self, Session, pair};
use super::spool::Spool;
use super::{ORIGIN_NS, arguments, markers, without_spaces};
use crate::header::{CPU_IN_TRACES, as_word};
use crate::{atp, functions};

/// The most rows that wait behind an enqueue's row, which waits for its command. One that holds up more is written
/// late.
const MOST_QUEUED: usize = 1 << 16;
const SECTIONS: [&str; 3] = ["ocl API Trace Output", "ocl Timestamp Output", "ocl Stack Trace Output"];
const MARKERS: &str = "=====Perfmarker Output=====";

/// What to write in an `.atp`. By default, nothing is lost.
#[derive(Clone, Debug, Default)]
pub struct AtpOptions {
    pub session: Session,
    /// One row stands for a run of equal calls of `clGetEventInfo`.
    pub collapses: bool,
    pub shows_all_errors: bool,
    /// Leaves out the calls that are there only to name objects and time commands.
    pub drops_hidden: bool,
    pub most_rows: Option<u64>,
}

struct Row {
    function: Function,
    text: String,
    comment: Option<&'static str>,
    repeats: u64,
    span: Option<(u64, u64)>,
    site: Option<SiteId>,
    /// What an enqueue adds to its times. `None` until its command is known.
    command: Option<String>,
}

#[derive(Default)]
struct Thread {
    process: usize,
    id: u64,
    queue: VecDeque<Row>,
    /// How many rows have left the queue.
    passed: usize,
    late: FxHashMap<usize, Row>,
    ranges: Vec<MarkedRange>,
}

/// An enqueue's row, and the fields of it that only the call knows.
struct Awaited {
    thread: usize,
    position: usize,
    queue: u64,
    context: (u64, u64),
    kernel: u64,
}

/// A trace's rows, ready to be written.
pub struct Atp<'a> {
    trace: &'a Trace,
    rows: Rows<'a>,
    run: Run,
}

struct Rows<'a> {
    options: &'a AtpOptions,
    threads: Vec<Thread>,
    places: FxHashMap<(usize, u64), usize>,
    /// The number and the handle of each process's queues' contexts.
    contexts: FxHashMap<(usize, u64), (u64, u64)>,
    awaited: FxHashMap<u64, Awaited>,
    devices: BTreeSet<DeviceId>,
    has_sites: bool,
    spool: Spool,
    count: u64,
    left_out: u64,
    error: Option<io::Error>,
}

impl<'a> Atp<'a> {
    pub fn of(trace: &'a Trace, options: &'a AtpOptions, progress: Progress<'_>) -> io::Result<Self> {
        let (threads, places, contexts, awaited, devices, spool) = Default::default();
        let (has_sites, count, left_out, error) = Default::default();
        let mut rows =
            Rows { options, threads, places, contexts, awaited, devices, has_sites, spool, count, left_out, error };
        let run = trace.walk(&mut rows, progress);
        for thread in 0..rows.threads.len() {
            rows.pass_on(thread, 0, &run);
            rows.threads[thread].ranges.sort_by_key(|range| (range.start_ns, run.ranges[range.name].depth));
        }
        rows.error.take().map_or(Ok(Self { trace, rows, run }), Err)
    }

    pub fn rows(&self) -> u64 {
        self.rows.count
    }

    /// The number of calls past [`AtpOptions::most_rows`].
    pub fn left_out(&self) -> u64 {
        self.rows.left_out
    }

    pub fn has_markers(&self) -> bool {
        self.rows.threads.iter().any(|thread| !thread.ranges.is_empty())
    }

    /// The threads with their places, process by process.
    fn threads(&self) -> Vec<(usize, &Thread)> {
        let mut threads = Vec::from_iter(self.rows.threads.iter().enumerate());
        threads.sort_by_key(|(_, thread)| thread.process);
        threads
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let (mut out, threads) = (BufWriter::new(out), self.threads());
        let processes = threads.chunk_by(|one, next| one.1.process == next.1.process);
        let processes =
            processes.map(|threads| format!("{}:{}", self.run.processes[threads[0].1.process].pid, threads.len()));
        let pauses = self
            .trace
            .pauses()
            .into_iter()
            .map(|(start, end)| format!("{}-{}", ORIGIN_NS + start, ORIGIN_NS + end.min(self.run.end_ns)));
        let rest = [
            pair("UserTimer", "False"),
            pair("CLExcludedAPIs", self.trace.launchers[0].manifest.excluded.join(",")),
            pair("Processes", Vec::from_iter(processes).join(" ")),
            pair("Pauses", Vec::from_iter(pauses).join(" ")),
            pair("CallsLeftOut", self.rows.left_out),
        ];
        writeln!(out, "TraceFileVersion=3.2")?;
        for (key, value) in header::program(self.trace).into_iter().chain(self.rows.options.session.pairs()).chain(rest)
        {
            writeln!(out, "{key}={value}")?;
        }
        for (key, value) in header::devices(self.rows.devices.iter().map(|&device| &self.run.devices[device]), '=') {
            writeln!(out, "{key} = {value}")?;
        }
        for (section, name) in SECTIONS.iter().enumerate().take(if self.rows.has_sites { 3 } else { 2 }) {
            writeln!(out, "====={name}=====")?;
            for &(place, thread) in &threads {
                self.rows.spool.write_block(place * SECTIONS.len() + section, thread.id, &mut out)?;
            }
        }
        if self.has_markers() {
            self.write_markers(&mut out)?;
        }
        out.flush()
    }

    /// Writes the last section, which is also a marker file on its own.
    pub fn write_markers(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        writeln!(out, "{MARKERS}")?;
        for (_, thread) in self.threads() {
            markers::write_block(thread.id, &thread.ranges, &self.run, &mut out)?;
        }
        out.flush()
    }
}

impl Rows<'_> {
    fn place(&mut self, process: usize, id: u64) -> usize {
        *self.places.entry((process, id)).or_insert_with(|| {
            self.threads.push(Thread { process, id, ..Thread::default() });
            self.threads.len() - 1
        })
    }

    /// Spools the rows that are complete, but for the last `kept`.
    fn pass_on(&mut self, place: usize, kept: usize, run: &Run) {
        loop {
            let Thread { queue, passed, late, .. } = &mut self.threads[place];
            let length = queue.len();
            let Some(row) = queue.pop_front_if(|row| length > kept && (row.command.is_some() || length > MOST_QUEUED))
            else {
                return;
            };
            *passed += 1;
            match row.command {
                Some(_) => self.spool(place, row, run),
                None => _ = late.insert(*passed - 1, row),
            }
        }
    }

    fn spool(&mut self, place: usize, row: Row, run: &Run) {
        let (name, (start, end)) = (row.function.name(), row.span.unwrap_or_default());
        let repeats = (row.repeats > 1).then(|| format!("{} consecutive calls", row.repeats));
        let comment = row.comment.or(repeats.as_deref()).map(|comment| format!("/*{comment}*/ ")).unwrap_or_default();
        let times = format!(
            "{:<4} {name:<44} {start:<20} {end:<20} {}",
            functions::id(row.function),
            row.command.unwrap_or_default()
        );
        let caller = row.site.map(|site| &run.sites[site]).map(|site| {
            let (function, file) = (site.function.as_deref().unwrap_or("NA"), site.file.as_deref().unwrap_or_default());
            format!("\t{}\t{}\t{}", without_spaces(function), site.line.unwrap_or(0), without_spaces(file))
        });
        self.has_sites |= caller.is_some();
        let texts =
            [&format!("{} {comment})", row.text), times.trim_end(), &format!("{name}{}", caller.unwrap_or_default())];
        let mut blocks = texts.into_iter().zip(place * SECTIONS.len()..);
        if self.error.is_none() {
            self.error = blocks.try_for_each(|(text, block)| self.spool.add(block, text)).err();
        }
    }

    fn note_context(&mut self, call: &Call<'_>) {
        if let (Returns::Handle(Object::Queue), Some(finish)) = (call.function.spec().returns, call.finish) {
            let context = call.named("context").number().unwrap_or(0);
            let number = call.objects.get(Object::Context, context).map_or(0, |entry| entry.number - 1);
            self.contexts.insert((call.process, finish.returned), (number, context));
        }
    }
}

impl Visitor for Rows<'_> {
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        self.note_context(call);
        if call.hidden && self.options.drops_hidden {
            return;
        }
        let (place, spec) = (self.place(call.process, call.thread), call.function.spec());
        let has_command = matches!(spec.role, Role::Enqueue(_)) && call.succeeded();
        let end_ns = call.finish.map_or(call.start_ns, |finish| finish.end_ns);
        let row = Row {
            function: call.function,
            text: arguments::row(call, self.options.shows_all_errors),
            comment: call.finish.is_none().then_some(atp::UNFINISHED).or(call.hidden.then_some(atp::HIDDEN)),
            repeats: call.repeats,
            span: call.is_timed.then_some((ORIGIN_NS + call.start_ns, ORIGIN_NS + end_ns)),
            site: call.site,
            command: (!has_command).then(String::new),
        };
        let thread = &mut self.threads[place];
        let may_collapse = self.options.collapses
            && self.left_out == 0
            && call.function == Function::clGetEventInfo
            && row.comment.is_none();
        if let Some(last) = thread
            .queue
            .back_mut()
            .filter(|last| may_collapse && last.text == row.text && last.repeats < u32::MAX.into())
        {
            last.repeats += row.repeats;
            last.span = last.span.zip(row.span).map(|(first, latest)| (first.0, latest.1));
            return;
        }
        if Some(self.count) == self.options.most_rows {
            self.left_out += 1;
            return;
        }
        self.count += 1;
        if has_command {
            let (queue, kernel) = (call.number(spec.queue).unwrap_or(0), call.number(spec.kernel).unwrap_or(0));
            let context = self.contexts.get(&(call.process, queue)).copied().unwrap_or_default();
            let position = thread.passed + thread.queue.len();
            self.awaited.insert(call.index, Awaited { thread: place, position, queue, context, kernel });
        }
        thread.queue.push_back(row);
        self.pass_on(place, 1, run);
    }

    fn command(&mut self, command: &Command, run: &Run) {
        let Some(awaited) = self.awaited.remove(&command.call) else { return };
        let (thread, fields) = (&mut self.threads[awaited.thread], Some(command_fields(command, &awaited, run)));
        self.devices.insert(command.device);
        if let Some(row) = thread.late.remove(&awaited.position) {
            self.spool(awaited.thread, Row { command: fields, ..row }, run);
        } else {
            thread.queue[awaited.position - thread.passed].command = fields;
            self.pass_on(awaited.thread, 1, run);
        }
    }

    fn range(&mut self, range: &MarkedRange, _: &Run) {
        let place = self.place(range.process, range.thread);
        self.threads[place].ranges.push(*range);
    }

    fn watermark(&mut self, _: u64) -> ControlFlow<()> {
        if self.error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

fn command_fields(command: &Command, awaited: &Awaited, run: &Run) -> String {
    let times = match command.outcome {
        Outcome::NoEvent => return String::new(),
        // The two clocks' paces differ a little, and the duration must stay the driver's.
        Outcome::Timed(times) => {
            let start = (ORIGIN_NS + times.host.start)
                .min((ORIGIN_NS + times.host.end).saturating_sub(times.duration_ns()))
                .max(1);
            let before = |ns: u64| start.min(ORIGIN_NS + ns);
            [before(times.host.queued), before(times.host.submit), start, start + times.duration_ns()]
        }
        _ => [0; 4],
    };
    let ((number, name), device) = (functions::command_type(command.function), &run.devices[command.device]);
    let device = if device.is_cpu() { CPU_IN_TRACES.to_owned() } else { as_word(&header::label(device, '=')) };
    let (queue, (context, context_handle)) = (run.queues[command.queue].number - 1, awaited.context);
    let mut fields = format!("{number:<7} {name:<39} ");
    times.iter().for_each(|ns| _ = write!(fields, "{ns:<20} "));
    _ = write!(fields, "{queue:<9} {:<#24X} {context:<9} {context_handle:<#24X} {device:<29} ", awaited.queue);
    if let Some((kernel, shape)) = command.kernel.zip(command.shape) {
        let sizes = |sizes: &[u64]| Vec::from_iter(sizes.iter().map(u64::to_string)).join(",");
        let (name, local) = (as_word(&run.kernels[kernel].name), shape.local().map_or("NULL".to_owned(), sizes));
        _ = write!(fields, "{:<#24X} {name}      {{{}}}     {{{local}}}", awaited.kernel, sizes(shape.global()));
    } else if command.work == Work::Kernel {
        fields += "0x0";
    } else if let Some(bytes) = command.bytes.filter(|_| !matches!(command.work, Work::Unmap | Work::Migrate)) {
        _ = write!(fields, "{bytes}");
    }
    fields
}
