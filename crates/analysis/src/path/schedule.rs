//! Writes a scan's steps to a table, in the order in which they began, each once its call has returned.

use std::collections::VecDeque;
use std::ops::Range;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns, Role};
use clscope_model::{RoutineCall, SiteId, Trace};
use clscope_store::{Spool, Table};

use super::Part;
use super::step::{Action, HostInterval, Step, Thread};
use super::step_table::{StepRow, StepWriter};
use crate::lru_map::LruMap;
use crate::place::CallLocation;

/// A step that has not returned holds up all later ones, but no more than this many.
const MAX_HELD: usize = 1 << 16;
pub const THREADS_KEPT: usize = 256;

struct Held {
    /// [`Call::index`](clscope_model::Call::index).
    index: u64,
    has_returned: bool,
    step: Step<()>,
}

pub struct Schedule<'a> {
    held: VecDeque<Held>,
    writer: StepWriter<'a>,
    hosts: Hosts,
    /// The part that each function's time counts as.
    parts: Vec<Part>,
    left_out: u64,
}

/// Each thread's interval since its latest step.
pub struct Hosts {
    intervals: LruMap<Thread, HostInterval, THREADS_KEPT>,
    /// The start and the end of each pause.
    pauses: Vec<(u64, u64)>,
}

/// The steps of a whole scan.
pub struct Steps<'a> {
    pub table: Table<'a>,
    /// How many had not returned when they had to be written.
    pub left_out: u64,
}

fn part_of(function: &Function) -> Part {
    let spec = function.spec();
    match (function, spec.role, spec.returns) {
        (_, Role::Build, _) => Part::Builds,
        (_, Role::Wait, _) => Part::Waiting,
        (clReleaseMemObject | clSVMFree | clSVMFreeARM | clSVMFreeWithPropertiesKHR, ..)
        | (clMemFreeINTEL | clMemBlockingFreeINTEL, ..)
        | (_, Role::Lifetime, Returns::Handle(Object::Memory | Object::Address)) => Part::Allocation,
        (clRetainEvent | clReleaseEvent | clRetainMemObject | clCreateUserEvent, ..) => Part::Calls,
        (clGetPlatformIDs | clGetPlatformInfo | clGetDeviceIDs | clGetProgramInfo, ..) | (_, Role::Lifetime, _) => {
            Part::Setup
        }
        _ => Part::Calls,
    }
}

impl<'a> Schedule<'a> {
    pub fn new(trace: &Trace, spool: &'a Spool) -> Self {
        Self {
            held: VecDeque::new(),
            writer: StepWriter::new(spool),
            hosts: Hosts { intervals: LruMap::default(), pauses: trace.host_pauses() },
            parts: Function::ALL.iter().map(part_of).collect(),
            left_out: 0,
        }
    }

    /// An enqueue, a wait or a build began. `index` is its [`Call::index`](clscope_model::Call::index). Its time counts
    /// as that of the function that it is `like`.
    #[inline]
    pub fn began(&mut self, index: u64, thread: Thread, [function, like]: [Function; 2], ns: u64) {
        self.hold(index, thread, CallLocation { function, site: None, ns }, Action::Other(self.parts[like as usize]));
    }

    /// A step returned. Only an enqueue or a wait that succeeded has an action, or events that it waits for.
    #[inline]
    pub fn returned(
        &mut self,
        index: u64,
        thread: Thread,
        (end_ns, site): (u64, Option<SiteId>),
        action: Option<Action>,
        events: &[u64],
    ) {
        // Calls by callbacks, inside this one, took none of the thread's own time.
        self.hosts.intervals.entry(thread).restart(end_ns);
        if let Some(Held { step, has_returned, .. }) = self.find(index) {
            (step.end_ns, step.location.site, step.events, *has_returned) = (end_ns, site, events.to_vec(), true);
            action.into_iter().for_each(|action| step.action = action);
        }
        self.write_returned();
    }

    /// A step began and returned, with nothing in between.
    #[inline(always)]
    pub fn whole_step(&mut self, call: &RoutineCall, action: Action, events: &[u64]) {
        let (RoutineCall { index, function, start_ns, end_ns, site, .. }, thread) =
            (*call, (call.process, call.thread));
        if self.held.is_empty() {
            let (before, location) = (self.hosts.interval_until(thread, start_ns), CallLocation::of_routine(call));
            self.writer.push(index, StepRow { thread, location, end_ns, before, action: &action, events });
            before.restart(end_ns);
        } else {
            std::hint::cold_path();
            self.began(index, thread, [function; 2], start_ns);
            self.returned(index, thread, (end_ns, site), Some(action), events);
        }
    }

    /// A call of any kind never returned.
    pub fn abandoned(&mut self, index: u64, thread: Thread, function: Function, blocks: bool) {
        self.hosts.intervals.entry(thread).rest = if blocks { Part::Waiting } else { self.parts[function as usize] };
        self.find(index).into_iter().for_each(|held| held.has_returned = true);
        self.write_returned();
    }

    /// Queries of an event's status found that it was not over.
    #[inline]
    pub fn polled(&mut self, thread: Thread, times: Range<u64>, count: u64) {
        let interval = self.hosts.intervals.entry(thread);
        if interval.polls == 0 {
            interval.polling_since_ns = times.start;
        }
        interval.polls += count;
        interval.known.add(Part::Polling, times.end.saturating_sub(times.start));
    }

    /// Capturing took so much of the thread's time between two calls.
    pub fn held_up(&mut self, thread: Thread, ns: u64) {
        self.hosts.intervals.entry(thread).known.add(Part::Capture, ns);
    }

    #[inline(always)]
    fn hold(&mut self, index: u64, thread: Thread, location: CallLocation, action: Action) -> &mut Held {
        let before = self.hosts.end_interval(thread, location.ns);
        let step = Step { thread, location, end_ns: location.ns, before, action, events: Vec::new(), command: () };
        // A poll becomes a step only as it returns, by when another thread may have begun one.
        let index = index.max(self.held.back().map_or(0, |last| last.index));
        self.held.push_back_mut(Held { index, has_returned: false, step })
    }

    /// A call that is no step returned.
    #[inline(always)]
    pub fn called(&mut self, thread: Thread, function: Function, ns: u64) {
        let interval = self.hosts.intervals.entry(thread);
        interval.read_times |= function == clGetEventProfilingInfo;
        interval.known.add(self.parts[function as usize], ns);
        interval.longest = interval.longest.max(Some((ns, function)));
    }

    /// A query found that an event was over. It is a step if others before it did not.
    pub fn found_over(&mut self, index: u64, thread: Thread, location: CallLocation, end_ns: u64, event: Option<u64>) {
        if self.hosts.intervals.entry(thread).polls == 0 {
            return self.called(thread, location.function, end_ns.saturating_sub(location.ns));
        }
        let Held { step, has_returned, .. } = self.hold(index, thread, location, Action::Poll);
        let polled = location.ns.saturating_sub(step.before.polling_since_ns);
        step.before.known.add(Part::Polling, polled.saturating_sub(step.before.known.get(Part::Polling)));
        (step.end_ns, step.events, *has_returned) = (end_ns, Vec::from_iter(event), true);
        self.hosts.intervals.entry(thread).since_ns = end_ns;
        self.write_returned();
    }

    fn write_returned(&mut self) {
        while let Some(first) = self.held.front().filter(|first| first.has_returned || self.held.len() > MAX_HELD) {
            self.left_out += u64::from(!first.has_returned);
            let Step { thread, location, end_ns, ref before, ref action, ref events, .. } = first.step;
            self.writer.push(first.index, StepRow { thread, location, end_ns, before, action, events });
            self.held.pop_front();
        }
    }

    /// The only step that is held is the one wanted, unless threads interleave.
    #[inline(always)]
    fn find(&mut self, index: u64) -> Option<&mut Held> {
        let at = match self.held.len() {
            _ if self.held.front()?.index >= index => 0,
            length @ 2.. if self.held[length - 2].index < index => length - 1,
            _ => self.held.partition_point(|held| held.index < index),
        };
        self.held.get_mut(at).filter(|held| held.index == index)
    }

    pub fn finish(self) -> (Steps<'a>, Hosts) {
        (Steps { table: self.writer.finish(), left_out: self.left_out }, self.hosts)
    }
}

impl Hosts {
    /// Returns what the thread did up to `ns`.
    #[inline(always)]
    fn end_interval(&mut self, thread: Thread, ns: u64) -> HostInterval {
        let interval = self.interval_until(thread, ns);
        let ended = *interval;
        interval.restart(ns);
        ended
    }

    /// The thread's interval, with the pauses up to `ns`. The caller then restarts it.
    #[inline(always)]
    fn interval_until(&mut self, thread: Thread, ns: u64) -> &mut HostInterval {
        let interval = self.intervals.entry(thread);
        if self.pauses.is_empty() {
            return interval;
        }
        let overlap = |&(start, end): &(u64, u64)| end.min(ns).saturating_sub(start.max(interval.since_ns));
        let later = &self.pauses[self.pauses.partition_point(|&(_, end)| end <= interval.since_ns)..];
        if let paused @ 1.. =
            later.iter().take_while(|&&(start, _)| start < ns).map(overlap).fold(0, u64::saturating_add)
        {
            let unknown = ns.saturating_sub(interval.since_ns).saturating_sub(interval.known.total());
            interval.known.add(Part::Paused, paused.min(unknown));
        }
        interval
    }

    /// The interval after the last step of `thread`; or in a run with no step, the busiest thread's.
    pub fn last_interval(&mut self, thread: Thread, end_ns: u64) -> (Thread, HostInterval) {
        let busiest = self.intervals.iter().max_by_key(|&(other, interval)| (other == thread, interval.known.total()));
        let thread = busiest.map_or(thread, |(thread, _)| thread);
        (thread, self.end_interval(thread, end_ns))
    }
}
