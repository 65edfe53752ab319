//! Device times. Every command gets an event, which the agent holds until it has read the times.
//!
//! Whatever shows the program that a command is complete first makes sure that its times are in
//! the log, so they survive whatever the program does next. The [`sweeper`] collects the rest.

pub mod disguise;
mod harvest;
mod queue;
mod sweeper;
pub mod thinning;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Kind, Length, Role, cl, param};
use clscope_format::record::Untimed;
use harvest::Reach;
pub use queue::{Queue, Queues};
pub use sweeper::Sweeper;

use crate::call::Call;
use crate::driver::Driver;
use crate::log::Log;
use crate::process::Process;
use crate::thread::Thread;

/// A thread that enqueues this many without waiting harvests for itself, since the sweeper keeps
/// away from a busy queue.
const HARVEST_EVERY: usize = 2048;

/// What is done about a call's command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plan {
    /// It has none, or is not being recorded.
    Nothing,
    Time,
    Skip,
}

impl Plan {
    #[inline(always)]
    pub fn for_recorded(call: &Call<'_>, log: &Log) -> Self {
        let kernel = || call.args[param::clEnqueueNDRangeKernel::kernel];
        match (call.function, call.function.spec().role) {
            (clEnqueueNDRangeKernel | clEnqueueTask | clEnqueueNDCountKernelINTEL, _) => match log.time_every() {
                every @ 2.. if !thinning::is_chosen(kernel(), every) => Self::Skip,
                _ => Self::Time,
            },
            (_, Role::Enqueue(_)) => Self::Time,
            _ => Self::Nothing,
        }
    }
}

#[inline(always)]
pub fn concerns(function: Function) -> bool {
    matches!(function.spec().role, Role::Enqueue(_) | Role::Wait)
        || matches!(function, clGetEventInfo | clGetEventProfilingInfo | clMemBlockingFreeINTEL)
}

#[inline(always)]
pub fn after(call: &Call<'_>, plan: Plan) {
    let (thread, driver) = (call.thread, call.driver());
    match call.function {
        clWaitForEvents if matches!(call.status, cl::SUCCESS | cl::EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) => {
            use param::clWaitForEvents::*;
            seen_complete(thread, driver, call.handles(event_list, call.args[num_events]));
        }
        _ if !call.succeeded() => {}
        clFinish => {
            let queue = Queue::of(thread, call.args[param::clFinish::command_queue]);
            harvest::queue(thread, queue, Reach::Finished);
            harvest_dependencies(thread, queue);
        }
        clGetEventInfo => {
            use param::clGetEventInfo::*;
            let is_status = call.args[param_name] == cl::EVENT_COMMAND_EXECUTION_STATUS.into();
            if is_status && call.output(param_value, 4).is_some_and(|status| status as i32 <= cl::COMPLETE) {
                seen_complete(thread, driver, [call.args[event]].into_iter());
            }
        }
        clGetEventProfilingInfo => {
            seen_complete(thread, driver, [call.args[param::clGetEventProfilingInfo::event]].into_iter());
        }
        clMemBlockingFreeINTEL => harvest::all(thread, Reach::Ends),
        function if matches!(function.spec().role, Role::Enqueue(_)) => enqueued(call, plan),
        _ => {}
    }
}

#[inline(always)]
fn enqueued(call: &Call<'_>, plan: Plan) {
    let (thread, driver, spec) = (call.thread, call.driver(), call.function.spec());
    let event = spec.event.and_then(|event| call.output(event, size_of::<usize>())).filter(|&event| event != 0);
    // A command buffer brings its own queue, which only the event can name.
    let queue = match spec.queue {
        Some(queue) => Some(Queue::of(thread, call.args[queue])),
        None => event.map(|event| Queue::of_event(thread, driver, event).unwrap_or_else(|| Queue::of(thread, 0))),
    };
    let Some(queue) = queue else { return };

    if let Some(Kind::List(_, Length::Given(count))) = spec.wait_list.map(|list| spec.params[list].kind)
        && call.args[count] > 0
    {
        queue.note_dependency();
    }
    if let Some(event) = event.filter(|_| plan == Plan::Skip) {
        harvest::record(thread, &[(event, Err(Untimed::SKIPPED))]);
    }
    if let Some(event) = event.filter(|_| plan == Plan::Time) {
        let is_programs = spec.event.is_some_and(|param| call.args[param] != 0);
        match if is_programs { driver.retain_event(event) } else { Ok(()) } {
            Ok(()) => {
                if queue.hold(thread, driver, event) >= HARVEST_EVERY {
                    harvest::queue(thread, queue, Reach::Ends);
                }
            }
            Err(query_status) => {
                harvest::record(thread, &[(event, Err(Untimed { execution_status: 0, query_status }))])
            }
        }
    }
    if spec.blocking.is_some_and(|blocking| call.args[blocking] != 0) {
        harvest::queue(thread, queue, Reach::Ends);
        harvest_dependencies(thread, queue);
    }
}

/// The program is about to learn that these events have finished, and with them all that they
/// depended on.
fn seen_complete(thread: &Thread, driver: Driver, events: impl Iterator<Item = u64>) {
    if !Process::current().queues.any_listed() {
        return;
    }
    let mut swept: Option<(&Queue, bool)> = None;
    for event in events {
        let Some(queue) = Queue::of_event(thread, driver, event) else { continue };
        let (_, thorough) = *swept.insert(swept.filter(|(last, _)| std::ptr::eq(*last, queue)).unwrap_or_else(|| {
            let thorough = harvest::queue(thread, queue, Reach::Ends);
            harvest_dependencies(thread, queue);
            (queue, thorough)
        }));
        if !thorough {
            // It may lie deep in an out-of-order backlog. Readers drop the second copy of its times.
            harvest::event(thread, driver, event);
        }
    }
}

/// In a callback the driver may hold its locks, so no event is released there, and none is asked
/// about but the one that the program itself is free to ask about.
pub fn before_callback(thread: &Thread, driver: Driver, event: u64) {
    harvest::event(thread, driver, event);
}

/// A wait list may have tied this queue's commands to others', which are then complete too.
#[inline]
fn harvest_dependencies(thread: &Thread, queue: &Queue) {
    if queue.take_dependency() {
        harvest::all(thread, Reach::Ends);
    }
}
