//! Takes from each call the little that a [`Schedule`] needs, so that another thread can do the rest.

use std::thread::{Scope, ScopedJoinHandle};

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Role, cl, param};
use clscope_format::arguments::Value;
use clscope_model::{ArgumentCalls, Call, Detail, Entry, Run, SiteId, Trace};
use clscope_store::{Inlet, Spool, Table, joined, pipe};

use super::activities::HostActivities;
use super::schedule::{Hosts, Schedule, Steps};
use super::step::{Action, Enqueue, Thread};
use crate::memory::Touch;
use crate::place::CallLocation;

const BATCH_EVENTS: usize = 2048;

/// `index` is a [`Call::index`].
#[derive(Clone, Copy)]
pub enum HostEvent {
    /// An enqueue, a wait or a build began.
    Began { index: u64, thread: Thread, function: Function, start_ns: u64, blocks: bool },
    /// An enqueue, a wait or a build returned. Only an enqueue or a wait that succeeded has an action.
    Returned {
        index: u64,
        thread: Thread,
        function: Function,
        end_ns: u64,
        blocks: bool,
        site: Option<SiteId>,
        action: Option<Action>,
    },
    /// The next step to return waits for this event, or its command does.
    Awaits(u64),
    /// A call of any kind never returned. It is taken to have lasted until `end_ns`.
    Abandoned { index: u64, thread: Thread, function: Function, end_ns: u64, blocks: bool },
    /// A query of an event's status was answered.
    Queried {
        index: u64,
        thread: Thread,
        location: CallLocation,
        end_ns: u64,
        repeats: u64,
        event: Option<u64>,
        is_over: bool,
    },
    /// Calls of any other function returned.
    Called { thread: Thread, function: Function, total_ns: u64, longest_ns: u64 },
    /// Capturing took so much of the thread's time between two calls.
    HeldUp { thread: Thread, ns: u64 },
}

/// Whether its calls order the host and the devices.
#[inline(always)]
pub fn is_step(function: Function) -> bool {
    matches!(function.spec().role, Role::Enqueue(_) | Role::Wait | Role::Build)
}

/// The tables of what the host did in a whole scan.
pub struct HostTables<'a> {
    pub steps: Steps<'a>,
    pub hosts: Hosts,
    /// The stretches in which any thread was building, and those in which any was blocked.
    pub activities: [Table<'a>; 2],
}

/// Is shown a scan's calls, and has a thread of its own make tables of them.
pub struct HostRecorder<'scope, 'a> {
    trace: &'a Trace,
    events: Inlet<Vec<HostEvent>>,
    thread: ScopedJoinHandle<'scope, HostTables<'a>>,
}

impl<'scope, 'a: 'scope> HostRecorder<'scope, 'a> {
    pub fn new(trace: &'a Trace, spool: &'a Spool, scope: &'scope Scope<'scope, '_>) -> Self {
        let (events, outlet) = pipe::<Vec<HostEvent>>();
        let thread = scope.spawn(move || {
            let (mut schedule, mut activities) = (Schedule::new(trace, spool), HostActivities::new(spool));
            outlet.drain(|events| {
                for event in events.iter() {
                    activities.follow(event);
                    schedule.follow(event);
                }
                events.clear();
            });
            let (steps, hosts) = schedule.finish();
            HostTables { steps, hosts, activities: activities.finish() }
        });
        Self { trace, events, thread }
    }

    #[inline(always)]
    fn push(&mut self, event: HostEvent) {
        self.events.batch.push(event);
        if self.events.batch.len() == BATCH_EVENTS {
            self.events.send();
        }
    }

    #[inline(always)]
    pub fn call_began(&mut self, call: &Call<'_>) {
        let Call { index, function, start_ns, .. } = *call;
        if is_step(function) {
            self.push(HostEvent::Began { index, thread: thread_of(call), function, start_ns, blocks: call.blocks() });
        }
    }

    #[inline(always)]
    pub fn call(&mut self, call: &Call<'_>, touch: Touch, run: &Run) {
        let (Call { index, function, site, repeats, .. }, thread) = (*call, thread_of(call));
        let Some(end_ns) = call.finish.map(|finish| finish.end_ns) else { return self.abandoned(call, run) };
        if is_step(function) {
            let (blocks, wait_list) = (call.blocks(), function.spec().wait_list);
            let action = action_of(call, blocks, touch).filter(|_| call.succeeded());
            if let Some(Value::Numbers(events)) = action.and(wait_list).map(|list| call.arguments.recorded(list)) {
                events.iter().for_each(|&event| self.push(HostEvent::Awaits(event)));
            }
            self.push(HostEvent::Returned { index, thread, function, end_ns, blocks, site, action });
        } else if let Some(status) = execution_status(call) {
            let (location, event, is_over) = (CallLocation::of(call), call.number(0), status <= cl::COMPLETE);
            self.push(HostEvent::Queried { index, thread, location, end_ns, repeats, event, is_over });
        } else {
            let ns = end_ns.saturating_sub(call.start_ns);
            self.push(HostEvent::Called { thread, function, total_ns: ns, longest_ns: ns });
        }
    }

    #[cold]
    fn abandoned(&mut self, call: &Call<'_>, run: &Run) {
        // It lasted as long as its process, whose end is known only for the program itself.
        let process = &run.processes[call.process];
        let is_program = self.trace.launchers[process.launcher].manifest.pid == Some(process.pid);
        let end_ns = if is_program || process.live { Trace::END } else { process.last_ns };
        let Call { index, function, .. } = *call;
        self.push(HostEvent::Abandoned { index, thread: thread_of(call), function, end_ns, blocks: call.blocks() });
    }

    #[inline]
    pub fn argument_calls(&mut self, &ArgumentCalls { process, thread, total_ns, longest_ns, .. }: &ArgumentCalls<'_>) {
        self.push(HostEvent::Called { thread: (process, thread), function: clSetKernelArg, total_ns, longest_ns });
    }

    pub fn held_up(&mut self, thread: Thread, ns: u64) {
        self.push(HostEvent::HeldUp { thread, ns });
    }

    pub fn finish(self) -> HostTables<'a> {
        self.events.close();
        joined(self.thread)
    }
}

#[inline(always)]
fn thread_of(call: &Call<'_>) -> Thread {
    (call.process, call.thread)
}

#[inline(always)]
fn action_of(call: &Call<'_>, blocks: bool, touch: Touch) -> Option<Action> {
    use param::clEnqueueReadBuffer::{buffer, offset};
    let spec = call.function.spec();
    match spec.role {
        Role::Enqueue(_) => {
            let is_plain = matches!(call.function, clEnqueueReadBuffer | clEnqueueWriteBuffer);
            let target = if is_plain { call.number(buffer).zip(call.number(offset)) } else { None };
            Some(Action::Enqueue(Enqueue { copying_ns: 0, blocks, event: call.number(spec.event), touch, target }))
        }
        Role::Wait => match call.number(spec.queue).and_then(|queue| call.objects.get(Object::Queue, queue)) {
            Some(&Entry { detail: Detail::Queue { id, .. }, .. }) => Some(Action::Finish(id)),
            _ => Some(Action::Wait),
        },
        _ => None,
    }
}

#[inline(always)]
fn execution_status(call: &Call<'_>) -> Option<i32> {
    use param::clGetEventInfo::{param_name, param_value};
    let is_asked =
        call.function == clGetEventInfo && call.number(param_name) == Some(cl::EVENT_COMMAND_EXECUTION_STATUS.into());
    is_asked.then(|| call.argument(param_value).bytes().try_into().ok().map(i32::from_le_bytes))?
}
