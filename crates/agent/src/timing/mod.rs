//! Device times. Every command gets an event, which the agent holds until it has read the times.
//!
//! Whatever shows the program that a command is complete first makes sure that its times are in
//! the log, so they survive whatever the program does next. The [`sweeper`] collects the rest.
//! [`Queue::is_read_late`] is the one exception.

mod backlog;
mod bursts;
pub mod forced_profiling;
mod harvest;
mod kernel_times;
pub mod launch_sampling;
mod probe;
mod profiling_switch;
mod queue;
mod rounds;
mod streaks;
mod sweeper;
mod unprofiled_queue;

use std::sync::atomic::Ordering::Relaxed;

pub use bursts::Bursts;
use clscope_format::api::Function::{self, *};
use clscope_format::api::{Kind, Length, Role, cl, param};
use clscope_format::record::Untimed;
use harvest::Reach;
pub use probe::{Probe, count_when_over};
pub use profiling_switch::{Enqueuing, Switch};
pub use queue::{Queue, Queues};
pub use sweeper::{Sweeper, take_finished};

use crate::call::Call;
use crate::driver::{Live, Retained};
use crate::log::Log;
use crate::process::{Process, contain};
use crate::repeats;
use crate::thread::Thread;

/// A thread that enqueues this many without waiting harvests for itself, since the sweeper keeps
/// away from a busy queue.
const HARVEST_EVERY: usize = 2048;

/// What is done about a call's command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plan {
    /// The call has no command, or is not being recorded.
    Nothing,
    Time,
    Skip,
    /// The call finishes a queue, and with it every command before this position in the backlog.
    Finish(usize),
}

impl Plan {
    #[inline(always)]
    pub fn of(call: &Call<'_>, log: &Log, is_recorded: bool) -> Self {
        let kernel = || call.args[param::clEnqueueNDRangeKernel::kernel];
        match (call.function, call.function.spec().role) {
            (clFinish, _) => {
                let queue = call.args[param::clFinish::command_queue];
                Self::Finish(Queue::of(call.thread, queue).backlog().positions().end)
            }
            _ if !is_recorded => Self::Nothing,
            (_, Role::Enqueue(_)) if let Some(budget) = log.overhead_budget() => {
                if is_in_burst(call, budget) {
                    Self::Time
                } else {
                    Self::Skip
                }
            }
            (clEnqueueNDRangeKernel | clEnqueueTask | clEnqueueNDCountKernelINTEL, _) => match log.time_every() {
                every @ 2.. if !launch_sampling::is_chosen(kernel(), every) => Self::Skip,
                _ => Self::Time,
            },
            (_, Role::Enqueue(_)) => Self::Time,
            _ => Self::Nothing,
        }
    }
}

#[inline(always)]
fn is_in_burst(call: &Call<'_>, budget: f32) -> bool {
    let kind = launch_sampling::kind_of(call.function, call.args);
    let (thread, spec) = (call.thread, call.function.spec());
    let queue = spec.queue.map(|queue| call.args[queue]);
    let is_ahead = move || queue.is_some_and(|queue| harvest::is_burst_unfinished(thread, Queue::of(thread, queue)));
    Process::current().bursts.is_timed(kind, spec.kernel.is_some(), budget, is_ahead)
}

#[inline(always)]
pub fn concerns(function: Function) -> bool {
    matches!(function.spec().role, Role::Enqueue(_) | Role::Wait)
        || matches!(function, clGetEventInfo | clGetEventProfilingInfo | clMemBlockingFreeINTEL | clRetainCommandQueue)
}

/// Reads times for as long as a `clWaitForEvents` would only have waited.
#[inline(always)]
pub fn before_wait(call: &Call<'_>) {
    if repeats::is_counting()
        && let Some(awaited) = call.objects(param::clWaitForEvents::event_list).next()
    {
        harvest::until_complete(call.thread, awaited);
    }
}

#[inline(always)]
pub fn after(call: &Call<'_>, plan: Plan) {
    let thread = call.thread;
    match (call.function, plan) {
        (clWaitForEvents, _) if matches!(call.status, cl::SUCCESS | cl::EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) => {
            seen_complete(thread, call.objects(param::clWaitForEvents::event_list));
        }
        _ if !call.succeeded() => {}
        (clFinish, Plan::Finish(position)) => {
            let queue = Queue::of(thread, call.args[param::clFinish::command_queue]);
            harvest::queue(thread, queue, Reach::Finished(position));
            harvest_dependencies(thread, queue);
        }
        (clGetEventInfo, _) => {
            use param::clGetEventInfo::*;
            let is_status = call.args[param_name] == cl::EVENT_COMMAND_EXECUTION_STATUS.into();
            if is_status && call.output(param_value).is_some_and(|status| status as i32 <= cl::COMPLETE) {
                seen_complete(thread, [call.object(event)].into_iter());
            }
        }
        (clGetEventProfilingInfo, _) => {
            seen_complete(thread, [call.object(param::clGetEventProfilingInfo::event)].into_iter());
        }
        (clRetainCommandQueue, _) => {
            Queue::of(thread, call.args[param::clRetainCommandQueue::command_queue]).count_retain();
        }
        (clMemBlockingFreeINTEL, _) => harvest::queues_at_ends(thread),
        (function, _) if matches!(function.spec().role, Role::Enqueue(_)) => enqueued(call, plan),
        _ => {}
    }
}

#[inline(always)]
fn enqueued(call: &Call<'_>, plan: Plan) {
    let (thread, spec) = (call.thread, call.function.spec());
    let event = call.new_event();
    // A command buffer brings its own queue, which only the event can name.
    let queue = match spec.queue {
        Some(queue) => Some(Queue::of(thread, call.args[queue])),
        None => event.map(|event| Queue::of_event(thread, event).unwrap_or_else(|| Queue::of(thread, 0))),
    };
    let Some(queue) = queue else { return };

    note_dependency(queue, call.function, call.args);
    match (event, plan) {
        (Some(event), Plan::Skip) => skip(thread, event.handle()),
        (Some(event), Plan::Time) => time(call, queue, event),
        _ => {}
    }
    if spec.blocking.is_some_and(|blocking| call.args[blocking] != 0) {
        harvest::queue(thread, queue, Reach::Ends);
        harvest_dependencies(thread, queue);
    }
}

#[inline(always)]
pub fn note_dependency(queue: &Queue, function: Function, args: &[u64]) {
    let spec = function.spec();
    if let Some(Kind::List(_, Length::Given(count))) = spec.wait_list.map(|list| spec.params[list].kind)
        && args[count] > 0
    {
        queue.note_dependency();
    }
}

/// Logs that an event's command was not chosen to be timed.
#[inline(never)]
pub fn skip(thread: &Thread, event: u64) {
    harvest::record(thread, &[(event, Err(Untimed::SKIPPED))]);
}

#[inline(always)]
fn time(call: &Call<'_>, queue: &'static Queue, event: Live<'_>) {
    let thread = call.thread;
    if call.function.may_need_no_kernel() && queue.backlog().probe == Probe::End {
        // Intel's GPU driver stamps the end of such a command when that is first asked for.
        let _ = event.time(cl::PROFILING_COMMAND_END);
    }
    if let Some(kernel) = call.function.spec().kernel
        && thread.log().is_some_and(|log| log.overhead_budget().is_some())
    {
        Process::current().bursts.expect(event.handle(), launch_sampling::kind_of_kernel(call.args[kernel]));
    }
    let retained = match call.function.spec().event.is_some_and(|param| call.args[param] != 0) {
        true => Retained::new(event),
        // SAFETY: the program asked for no event, so the one reference is the agent's.
        false => Ok(unsafe { Retained::take_over(event.driver(), event.handle()) }),
    };
    let refuse = |query_status| {
        harvest::record(thread, &[(event.handle(), Err(Untimed { execution_status: 0, query_status }))]);
    };
    match retained {
        Ok(retained) if queue.unprofiled.load(Relaxed) => {
            refuse(cl::PROFILING_INFO_NOT_AVAILABLE);
            thread.owed.add([retained]);
        }
        Ok(retained) => {
            if queue.hold(thread, retained) >= HARVEST_EVERY {
                harvest::queue(thread, queue, Reach::Ends);
            }
        }
        Err(status) => refuse(status),
    }
}

/// Logs the times of events that the program is about to learn have finished, and of all that they depended on.
fn seen_complete<'a>(thread: &Thread, events: impl Iterator<Item = Live<'a>>) {
    if !Process::current().queues.any_listed() {
        return;
    }
    let mut swept: Option<(&Queue, bool)> = None;
    for event in events {
        let Some(queue) = Queue::of_event(thread, event).filter(|queue| !queue.is_read_late()) else { continue };
        let (_, thorough) = *swept.insert(swept.filter(|(last, _)| std::ptr::eq(*last, queue)).unwrap_or_else(|| {
            let harvest = harvest::queue(thread, queue, Reach::Ends);
            harvest_dependencies(thread, queue);
            (queue, harvest.is_thorough)
        }));
        if !thorough {
            // It may lie deep in an out-of-order backlog. Readers drop the second copy of its times.
            harvest::event(thread, event);
        }
    }
}

/// Logs an event's times before its callback runs. In a callback the driver may hold its locks, so no event is released
/// there, and none is asked about but the one that the program itself is free to ask about.
pub fn before_callback(thread: &Thread, event: Live<'_>) {
    harvest::event(thread, event);
}

/// Harvests the other queues if this one had a wait list, since the commands that it waited for are complete too.
#[inline]
fn harvest_dependencies(thread: &Thread, queue: &Queue) {
    if queue.take_dependency() {
        harvest::queues_at_ends(thread);
    }
}

/// Lets go of finished events, so that the call finds reference counts, and destroys objects, as it would alone.
/// Not to be called inside [`contain`].
#[cold]
pub fn quiesce(call: &Call<'_>) {
    let thread = call.thread;
    if call.function == clReleaseCommandQueue {
        let queue = contain(|| Queue::of(thread, call.args[param::clReleaseCommandQueue::command_queue]));
        // C++ bindings retain and release the queue around each launch, and on NVIDIA's driver a harvest takes as long.
        let Some(queue) = queue.filter(|queue| !queue.count_release()) else { return };
        contain(|| harvest::queue(thread, queue, Reach::Ends));
    } else {
        contain(|| harvest::queues_at_ends(thread));
    }
    thread.release_events();
    if !thread.is_releasing.get() {
        contain(|| Process::current().sweeper.wait_out());
    }
}
