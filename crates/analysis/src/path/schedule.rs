//! Writes a scan's steps to a table, in the order in which they began, each once its call has returned.

use std::collections::VecDeque;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns, Role, cl, param};
use clscope_format::arguments::Value;
use clscope_model::{ArgumentCalls, Call, Detail, Trace};
use clscope_store::{Spool, Table};

use super::Part;
use super::step::{Action, Enqueue, Interlude, Step, Thread};
use super::step_table::StepWriter;
use crate::memory::Touch;
use crate::place::Spot;
use crate::recent::Recent;

/// A step that has not returned holds up all later ones, but no more than this many.
const MAX_HELD: usize = 1 << 16;
pub const THREADS_KEPT: usize = 256;

struct Held {
    /// [`Call::index`].
    index: u64,
    has_returned: bool,
    step: Step<()>,
}

pub struct Schedule<'a> {
    held: VecDeque<Held>,
    writer: StepWriter<'a>,
    hosts: Hosts,
    /// What the time in each function is.
    parts: Vec<Part>,
    left_out: u64,
}

/// What each thread has done since its latest step.
pub struct Hosts {
    interludes: Recent<Thread, Interlude, THREADS_KEPT>,
    /// The start and the end of each pause.
    pauses: Vec<(u64, u64)>,
}

/// The steps of a whole scan.
pub struct Steps<'a> {
    pub table: Table<'a>,
    /// How many had not returned when they had to be written.
    pub left_out: u64,
}

#[inline]
fn is_step(function: Function) -> bool {
    matches!(function.spec().role, Role::Enqueue(_) | Role::Wait | Role::Build)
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
            hosts: Hosts { interludes: Recent::default(), pauses: trace.pauses() },
            parts: Function::ALL.iter().map(part_of).collect(),
            left_out: 0,
        }
    }

    #[inline]
    pub fn call_began(&mut self, call: &Call<'_>) {
        if is_step(call.function) {
            self.hold(call, Action::Other(self.parts[call.function as usize]), false);
        }
    }

    #[inline(always)]
    fn hold(&mut self, call: &Call<'_>, action: Action, has_returned: bool) -> &mut Step<()> {
        let thread = (call.process, call.thread);
        let before = self.hosts.end_interlude(thread, call.start_ns);
        let step = Step {
            thread,
            spot: Spot::of(call),
            end_ns: call.start_ns,
            before,
            action,
            events: Vec::new(),
            command: (),
        };
        // A poll becomes a step only as it returns, by when another thread may have begun one.
        let index = call.index.max(self.held.back().map_or(0, |last| last.index));
        &mut self.held.push_back_mut(Held { index, has_returned, step }).step
    }

    pub fn held_up(&mut self, thread: Thread, ns: u64) {
        self.hosts.interludes.entry(thread).known.add(Part::Capture, ns);
    }

    #[inline]
    pub fn call(&mut self, call: &Call<'_>, touch: Touch) {
        self.follow(call, touch);
        while let Some(first) = self.held.front().filter(|first| first.has_returned || self.held.len() > MAX_HELD) {
            self.left_out += u64::from(!first.has_returned);
            self.writer.push(first.index, &first.step);
            self.held.pop_front();
        }
    }

    #[inline(always)]
    fn follow(&mut self, call: &Call<'_>, touch: Touch) {
        let interlude = self.hosts.interludes.entry((call.process, call.thread));
        let part = self.parts[call.function as usize];
        let Some(finish) = call.finish else {
            interlude.rest = if call.blocks() { Part::Waiting } else { part };
            self.find(call.index).into_iter().for_each(|held| held.has_returned = true);
            return;
        };
        if is_step(call.function) {
            // Calls by callbacks, inside this one, took none of the thread's own time.
            *interlude = Interlude { since_ns: finish.end_ns, ..Interlude::default() };
            return self.end_step(call, finish.end_ns, touch);
        }
        let ns = finish.end_ns.saturating_sub(call.start_ns);
        interlude.read_times |= call.function == clGetEventProfilingInfo;
        match execution_status(call) {
            Some(1..) => {
                interlude.polls += call.repeats;
                if interlude.polls == call.repeats {
                    interlude.polling_since_ns = call.start_ns;
                }
                interlude.known.add(Part::Polling, ns);
            }
            Some(_) if interlude.polls > 0 => {
                let step = self.hold(call, Action::Poll, true);
                let polled = call.start_ns.saturating_sub(step.before.polling_since_ns);
                step.before.known.add(Part::Polling, polled.saturating_sub(step.before.known.get(Part::Polling)));
                (step.end_ns, step.events) = (finish.end_ns, Vec::from_iter(call.number(0)));
                self.hosts.interludes.entry((call.process, call.thread)).since_ns = finish.end_ns;
            }
            _ => self.plain_call(call),
        }
    }

    /// One that has returned, and is neither a step nor a poll.
    #[inline(always)]
    pub fn plain_call(&mut self, call: &Call<'_>) {
        let ns = call.finish.map_or(0, |finish| finish.end_ns.saturating_sub(call.start_ns));
        let interlude = self.hosts.interludes.entry((call.process, call.thread));
        interlude.known.add(self.parts[call.function as usize], ns);
        interlude.longest = interlude.longest.max(Some((ns, call.function)));
    }

    #[inline]
    pub fn argument_calls(&mut self, calls: &ArgumentCalls) {
        let interlude = self.hosts.interludes.entry((calls.process, calls.thread));
        interlude.known.add(self.parts[clSetKernelArg as usize], calls.total_ns);
        interlude.longest = interlude.longest.max(Some((calls.longest_ns, clSetKernelArg)));
    }

    #[inline(always)]
    fn end_step(&mut self, call: &Call<'_>, end_ns: u64, touch: Touch) {
        let Some(Held { step, has_returned, .. }) = self.find(call.index) else { return };
        let spec = call.function.spec();
        (step.end_ns, step.spot.site, *has_returned) = (end_ns, call.site, true);
        step.action = match spec.role {
            _ if !call.succeeded() => return,
            Role::Enqueue(_) => {
                use param::clEnqueueReadBuffer::{buffer, offset};
                let is_plain = matches!(call.function, clEnqueueReadBuffer | clEnqueueWriteBuffer);
                let target = is_plain.then(|| call.number(buffer).zip(call.number(offset))).flatten();
                Action::Enqueue(Enqueue {
                    copying_ns: 0,
                    blocks: call.blocks(),
                    event: call.number(spec.event),
                    touch,
                    target,
                })
            }
            Role::Wait => match call.number(spec.queue).and_then(|queue| call.objects.get(Object::Queue, queue)) {
                Some(&clscope_model::Entry { detail: Detail::Queue { id, .. }, .. }) => Action::Finish(id),
                _ => Action::Wait,
            },
            _ => return,
        };
        if let Some(Value::Numbers(events)) = spec.wait_list.map(|list| call.arguments.recorded(list)) {
            step.events.extend_from_slice(events);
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
    fn end_interlude(&mut self, thread: Thread, ns: u64) -> Interlude {
        let next = Interlude { since_ns: ns, ..Interlude::default() };
        let mut interlude = std::mem::replace(self.interludes.entry(thread), next);
        if self.pauses.is_empty() {
            return interlude;
        }
        let overlap = |&(start, end): &(u64, u64)| end.min(ns).saturating_sub(start.max(interlude.since_ns));
        let later = &self.pauses[self.pauses.partition_point(|&(_, end)| end <= interlude.since_ns)..];
        if let paused @ 1.. =
            later.iter().take_while(|&&(start, _)| start < ns).map(overlap).fold(0, u64::saturating_add)
        {
            let unknown = ns.saturating_sub(interlude.since_ns).saturating_sub(interlude.known.total());
            interlude.known.add(Part::Paused, paused.min(unknown));
        }
        interlude
    }

    /// What `thread` did after its last step; or in a run with no step, what the busiest thread did.
    pub fn last_interlude(&mut self, thread: Thread, end_ns: u64) -> (Thread, Interlude) {
        let busiest =
            self.interludes.iter().max_by_key(|&(other, interlude)| (other == thread, interlude.known.total()));
        let thread = busiest.map_or(thread, |(thread, _)| thread);
        (thread, self.end_interlude(thread, end_ns))
    }
}

#[inline]
fn execution_status(call: &Call<'_>) -> Option<i32> {
    use param::clGetEventInfo::{param_name, param_value};
    let is_asked =
        call.function == clGetEventInfo && call.number(param_name) == Some(cl::EVENT_COMMAND_EXECUTION_STATUS.into());
    is_asked.then(|| call.argument(param_value).bytes().try_into().ok().map(i32::from_le_bytes))?
}
