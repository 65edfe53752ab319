//! Takes from each call of a scan what the tables of the host's doings need.

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Role, cl, param};
use clscope_format::arguments::Value;
use clscope_model::{Call, Detail, Entry, Launch, RoutineCall, Run, Trace, Visitor};
use clscope_store::{Spool, Table};

use super::activities::HostActivities;
use super::schedule::{Hosts, Schedule, Steps};
use super::step::{Action, Enqueue, Thread};
use crate::memory::Touch;
use crate::place::CallLocation;

/// If the call orders the host and the devices, the function that it counts as.
#[inline(always)]
fn as_step(call: &Call<'_>) -> Option<Function> {
    match call.function.spec().role {
        Role::Enqueue(_) | Role::Wait | Role::Build => Some(call.function),
        _ => call.fetches_binaries().then_some(clBuildProgram),
    }
}

/// The tables of what the host did in a whole scan.
pub struct HostTables<'a> {
    pub steps: Steps<'a>,
    pub hosts: Hosts,
    /// The stretches in which any thread was building, and those in which any was blocked.
    pub activities: [Table<'a>; 2],
}

/// Is shown a scan's calls, and makes tables of them. As a [`Visitor`] it leaves out what memory the commands touch.
pub struct HostRecorder<'a> {
    trace: &'a Trace,
    schedule: Schedule<'a>,
    activities: HostActivities<'a>,
}

impl Visitor for HostRecorder<'_> {
    const SEES_ARGUMENTS_BEGIN: bool = false;
    const TAKES_ROUTINE_CALLS: bool = true;

    #[inline(always)]
    fn routine_call(&mut self, call: &RoutineCall, _: Option<u64>, _: &Run) {
        self.schedule.called((call.process, call.thread), call.function, call.duration_ns());
    }

    #[inline(always)]
    fn routine_launch(&mut self, call: &RoutineCall, launch: &Launch<'_>, _: &Run) {
        self.launch(call, launch, Touch::default());
    }

    #[inline(always)]
    fn call_began(&mut self, call: &Call<'_>) {
        if let Some(like) = as_step(call).filter(|_| !self.is_outside(call)) {
            self.activities.begin(like, call.blocks(), call.start_ns);
            self.schedule.began(call.index, thread_of(call), [call.function, like], call.start_ns);
        }
    }

    fn call(&mut self, call: &Call<'_>, run: &Run) {
        self.returned(call, Touch::default(), run);
    }

    fn held_up(&mut self, process: usize, thread: u64, ns: u64) {
        self.schedule.held_up((process, thread), ns);
    }
}

impl<'a> HostRecorder<'a> {
    pub fn new(trace: &'a Trace, spool: &'a Spool) -> Self {
        Self { trace, schedule: Schedule::new(trace, spool), activities: HostActivities::new(spool) }
    }

    #[inline(always)]
    pub fn launch(&mut self, call: &RoutineCall, launch: &Launch<'_>, touch: Touch) {
        let action = Action::Enqueue(Enqueue { blocks: false, event: launch.event, touch, target: None });
        self.schedule.whole_step(call, action, launch.awaited);
    }

    #[inline(always)]
    pub fn returned(&mut self, call: &Call<'_>, touch: Touch, run: &Run) {
        let (Call { index, function, site, repeats, .. }, thread) = (*call, thread_of(call));
        if self.is_outside(call) {
            return;
        }
        let Some(end_ns) = call.finish.map(|finish| finish.end_ns) else { return self.abandoned(call, run) };
        if let Some(like) = as_step(call) {
            let (blocks, wait_list) = (call.blocks(), function.spec().wait_list);
            let action = action_of(call, blocks, touch).filter(|_| call.succeeded());
            let awaited = action.and(wait_list).map_or(Value::Null, |list| call.arguments.recorded(list));
            self.activities.end(like, blocks, end_ns);
            self.schedule.returned(index, thread, (end_ns, site), action, awaited.numbers());
        } else if let Some(status) = execution_status(call) {
            match status <= cl::COMPLETE {
                true => self.schedule.found_over(index, thread, CallLocation::of(call), end_ns, call.number(0)),
                false => self.schedule.polled(thread, call.start_ns..end_ns, repeats),
            }
        } else {
            self.schedule.called(thread, function, end_ns.saturating_sub(call.start_ns));
        }
    }

    /// Calls that name objects are shown even outside the trace's limit, where their time must not count.
    #[inline(always)]
    fn is_outside(&self, call: &Call<'_>) -> bool {
        self.trace.limit.as_ref().is_some_and(|limit| !limit.holds(call.process, call.start_ns))
    }

    #[cold]
    fn abandoned(&mut self, call: &Call<'_>, run: &Run) {
        // It lasted as long as its process, whose end is known only for the program itself.
        let process = &run.processes[call.process];
        let is_program = self.trace.launchers[process.launcher].manifest.pid == Some(process.pid);
        let end_ns = if is_program || process.live { Trace::END } else { process.last_ns };
        let like = as_step(call).unwrap_or(call.function);
        self.activities.end(like, call.blocks(), end_ns);
        self.schedule.abandoned(call.index, thread_of(call), like, call.blocks());
    }

    pub fn finish(self) -> HostTables<'a> {
        let (steps, hosts) = self.schedule.finish();
        HostTables { steps, hosts, activities: self.activities.finish() }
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
            Some(Action::Enqueue(Enqueue { blocks, event: call.number(spec.event), touch, target }))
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
