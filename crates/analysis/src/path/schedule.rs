//! Gives steps in the order in which they began, each once its call has returned and its command's fate is known.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns, Role, cl, param};
use clscope_model::{Call, Command, Detail, Outcome, Trace};

use super::Part;
use super::step::{Action, Enqueue, Interlude, Step, Thread};
use crate::memory::Touch;
use crate::place::Spot;
use crate::recent::Recent;

/// One unsettled step holds up all later ones, but no more than this many.
const MAX_HELD: usize = 1 << 16;
pub const THREADS_KEPT: usize = 256;

struct Held {
    /// [`Call::index`].
    index: u64,
    is_settled: bool,
    step: Step,
}

pub struct Schedule {
    held: VecDeque<Held>,
    interludes: Recent<Thread, Interlude, THREADS_KEPT>,
    /// Their starts and ends.
    pauses: Vec<(u64, u64)>,
    /// What the time in each function is.
    parts: Vec<Part>,
    /// When each capture's copies ran, by the device's clock, until its command comes.
    copies: BTreeMap<(usize, u32), Range<u64>>,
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

impl Schedule {
    pub fn new(trace: &Trace) -> Self {
        Self {
            held: VecDeque::new(),
            interludes: Recent::default(),
            pauses: trace.pauses(),
            parts: Function::ALL.iter().map(part_of).collect(),
            copies: BTreeMap::new(),
            left_out: 0,
        }
    }

    #[inline]
    pub fn call_began(&mut self, call: &Call<'_>) {
        if is_step(call.function) {
            self.hold(call, Action::Other(self.parts[call.function as usize]), false);
        }
    }

    #[inline]
    fn hold(&mut self, call: &Call<'_>, action: Action, is_settled: bool) -> &mut Step {
        let thread = (call.process, call.thread);
        let before = self.end_interlude(thread, call.start_ns);
        let step = Step { thread, spot: Spot::of(call), end_ns: call.start_ns, before, action, events: Vec::new() };
        // A poll becomes a step only as it returns, by when another thread may have begun one.
        let index = call.index.max(self.held.back().map_or(0, |last| last.index));
        &mut self.held.push_back_mut(Held { index, is_settled, step }).step
    }

    /// Returns what the thread did up to `ns`.
    #[inline]
    fn end_interlude(&mut self, thread: Thread, ns: u64) -> Interlude {
        let next = Interlude { since_ns: ns, ..Interlude::default() };
        let mut interlude = std::mem::replace(self.interludes.entry(thread), next);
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

    pub fn held_up(&mut self, thread: Thread, ns: u64) {
        self.interludes.entry(thread).known.add(Part::Capture, ns);
    }

    pub fn copies_ran(&mut self, process: usize, capture: u32, ran: Range<u64>) {
        self.copies.insert((process, capture), ran);
    }

    /// What `thread` did after its last step; or in a run with no step, what the busiest thread did.
    pub fn last_interlude(&mut self, thread: Thread, end_ns: u64) -> (Thread, Interlude) {
        let busiest =
            self.interludes.iter().max_by_key(|&(other, interlude)| (other == thread, interlude.known.total()));
        let thread = busiest.map_or(thread, |(thread, _)| thread);
        (thread, self.end_interlude(thread, end_ns))
    }

    #[inline]
    pub fn call(&mut self, call: &Call<'_>, touch: Touch) {
        let interlude = self.interludes.entry((call.process, call.thread));
        let part = self.parts[call.function as usize];
        let Some(finish) = call.finish else {
            interlude.rest = if call.blocks() { Part::Waiting } else { part };
            self.find(call.index).into_iter().for_each(|held| held.is_settled = true);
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
                self.interludes.entry((call.process, call.thread)).since_ns = finish.end_ns;
            }
            _ => self.plain_call(call),
        }
    }

    /// One that has returned, and is neither a step nor a poll.
    #[inline(always)]
    pub fn plain_call(&mut self, call: &Call<'_>) {
        let ns = call.finish.map_or(0, |finish| finish.end_ns.saturating_sub(call.start_ns));
        let interlude = self.interludes.entry((call.process, call.thread));
        interlude.known.add(self.parts[call.function as usize], ns);
        interlude.longest = interlude.longest.max(Some((ns, call.function)));
    }

    #[inline]
    fn end_step(&mut self, call: &Call<'_>, end_ns: u64, touch: Touch) {
        let Some(Held { step, is_settled, .. }) = self.find(call.index) else { return };
        let spec = call.function.spec();
        (step.end_ns, step.spot.site, *is_settled) = (end_ns, call.site, true);
        step.action = match spec.role {
            _ if !call.succeeded() => return,
            Role::Enqueue(_) => {
                use param::clEnqueueReadBuffer::{buffer, offset};
                *is_settled = false;
                let is_plain = matches!(call.function, clEnqueueReadBuffer | clEnqueueWriteBuffer);
                let target = is_plain.then(|| call.number(buffer).zip(call.number(offset))).flatten();
                Action::Enqueue(Enqueue {
                    command: None,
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
        if let Some(list) = spec.wait_list {
            step.events.extend_from_slice(call.argument(list).numbers());
        }
    }

    #[inline]
    pub fn command(&mut self, command: &Command) {
        let copies = command.capture.and_then(|capture| self.copies.remove(&(command.process, capture)));
        if let Some(Held { step: Step { action: Action::Enqueue(enqueue), .. }, is_settled, .. }) =
            self.find(command.call)
        {
            (enqueue.command, *is_settled) = (Some(*command), true);
            if let (Some(copies), Outcome::Timed(times)) = (copies, command.outcome) {
                enqueue.copying_ns = copies.end.min(times.raw.start).saturating_sub(copies.start.max(times.raw.queued));
            }
        }
    }

    /// Calls end at the back, and commands at the front, unless threads or queues interleave.
    #[inline]
    fn find(&mut self, index: u64) -> Option<&mut Held> {
        let at = match self.held.len() {
            _ if self.held.front()?.index >= index => 0,
            length @ 2.. if self.held[length - 2].index < index => length - 1,
            _ => self.held.partition_point(|held| held.index < index),
        };
        self.held.get_mut(at).filter(|held| held.index == index)
    }

    #[inline]
    pub fn take_settled(&mut self, mut take: impl FnMut(&Step)) {
        while let Some(first) = self.held.front().filter(|first| first.is_settled || self.held.len() > MAX_HELD) {
            self.left_out += u64::from(!first.is_settled);
            take(&first.step);
            self.held.pop_front();
        }
    }
}

#[inline]
fn execution_status(call: &Call<'_>) -> Option<i32> {
    use param::clGetEventInfo::{param_name, param_value};
    let is_asked =
        call.function == clGetEventInfo && call.number(param_name) == Some(cl::EVENT_COMMAND_EXECUTION_STATUS.into());
    is_asked.then(|| call.argument(param_value).bytes().try_into().ok().map(i32::from_le_bytes))?
}
