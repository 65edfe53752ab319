//! Calls that need little more than to be logged, and so go around [`crate::intercept::intercept`].
//!
//! A driver's work leaves little of the agent in the cache, so a call costs by how much code and data it touches.

use clscope_format::api::Function::{self, *};
use clscope_format::control::Mode;

use crate::intercept::{Ended, log_enter, log_return};
use crate::log::Log;
use crate::process::{Process, stop_panics};
use crate::thread::Thread;
use crate::timing::launch_sampling::kind_of;
use crate::timing::{self, Enqueuing, Queue};
use crate::{memory, os, repeats, stacks};

pub const fn concerns(function: Function) -> bool {
    sets_argument(function)
        || orders_commands(function)
        || matches!(function, clEnqueueNDRangeKernel | clEnqueueCopyBuffer | clReleaseEvent)
}

const fn sets_argument(function: Function) -> bool {
    matches!(function, clSetKernelArg | clSetKernelArgSVMPointer)
}

const fn orders_commands(function: Function) -> bool {
    matches!(function, clEnqueueMarkerWithWaitList | clEnqueueBarrierWithWaitList)
}

/// Records a call, which `next` passes on. `None`, with no call made, if there is more to do about it.
///
/// # Safety
/// `args` are a program's arguments for the function whose number is `F`.
#[inline(always)]
pub unsafe fn take<const F: usize>(args: &[u64], next: impl Fn(&[u64]) -> u64) -> Option<u64> {
    let function = Function::ALL[F];
    let thread = (sets_argument(function) || may_rest(function, args)).then(Thread::current)?;
    let is_plain = |log: &&Log| log.mode(function) == Mode::Record && !log.is_capturing();
    let log =
        thread.known_log().filter(is_plain).filter(|log| sets_argument(function) || log.overhead_budget().is_some())?;
    if os::Unwatched::is_needed() || thread.inside.replace(true) {
        return None;
    }
    let passed = match function.spec().queue {
        Some(queue) => stop_panics(
            #[inline(always)]
            || let_pass(thread, function, args, args[queue]),
        ),
        None => Some(Some(Enqueuing::default())),
    };
    // SAFETY: passed on to the caller.
    let returned = passed.flatten().map(|enqueuing| unsafe { logged::<F>(thread, log, args, enqueuing, next) });
    thread.inside.set(false);
    returned
}

/// Whether a call comes between the bursts of `--overhead`, and can do without its class of stack. Bindings that ask for
/// every event, such as Python's, leave time enough to find that.
#[inline(always)]
fn may_rest(function: Function, args: &[u64]) -> bool {
    let has_event = function.spec().event.is_some_and(|event| args[event] != 0);
    repeats::is_counting() && (orders_commands(function) || !has_event)
}

/// Counts a command as one between bursts. `None` if it is to be timed, may get a stack, or needs its queue's profiling
/// turned off.
#[inline(always)]
fn let_pass(thread: &Thread, function: Function, args: &[u64], queue: u64) -> Option<Enqueuing> {
    let (bursts, queue) = (&Process::current().bursts, Queue::of(thread, queue));
    // First, since a locked instruction waits for every load before it.
    let enqueuing = queue.switch.enter_unchanged()?;
    if !bursts.is_surely_untimed(kind_of(function, args)) || stacks::draws_command(thread) {
        enqueuing.end();
        return None;
    }
    bursts.count_resting();
    timing::note_dependency(queue, function, args);
    Some(enqueuing)
}

/// # Safety
/// `args` are a program's arguments for the function whose number is `F`, which returns a status.
#[inline(always)]
unsafe fn logged<const F: usize>(
    thread: &Thread,
    log: &'static Log,
    args: &[u64],
    enqueuing: Enqueuing,
    next: impl Fn(&[u64]) -> u64,
) -> u64 {
    // The compiler leaves these closures out of line, where it knows the function and its arguments' count only from `F`.
    let known_args = move || &args[..Function::ALL[F].params().len()];
    // SAFETY: passed on to the caller.
    let entered = stop_panics(move || unsafe { log_enter::<F>(thread, log, Function::ALL[F], known_args()) });
    let returned = next(args);
    enqueuing.end();
    let Some(start_ticks) = entered.flatten() else {
        log.count_lost_call();
        return returned;
    };
    let ended = Ended { status: returned as i32, returned: 0, start_ticks, ticks: log.ticks() };
    stop_panics(move || {
        let (function, args) = (Function::ALL[F], known_args());
        // SAFETY: the driver has just returned from a call with these arguments.
        unsafe { log_return::<F>(thread, function, args, ended, Mode::Record) };
        let output = function.spec().event.filter(|_| orders_commands(function) && ended.status == 0);
        // SAFETY: as above, so it has written the event if there was a place for one.
        if let Some(event @ 1..) = output.and_then(|event| unsafe { memory::item(args[event], 0, size_of::<usize>()) })
        {
            timing::skip(thread, event);
        }
    });
    returned
}
