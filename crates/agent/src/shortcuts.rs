//! Calls that need only be logged, and so go around [`crate::intercept::intercept`].
//!
//! A driver's work leaves little of the agent in the cache, so a call costs by how much code and data it touches.

use clscope_format::api::{Function, param};
use clscope_format::control::Mode;

use crate::intercept::{Ended, log_enter, log_return};
use crate::log::Log;
use crate::process::{Process, stop_panics};
use crate::thread::Thread;
use crate::timing::launch_sampling::kind_of_kernel;
use crate::timing::{Enqueuing, Queue};
use crate::{os, repeats, stacks};

pub const fn concerns(function: Function) -> bool {
    matches!(function, Function::clSetKernelArg | Function::clSetKernelArgSVMPointer | Function::clEnqueueNDRangeKernel)
}

/// Records a call, which `next` passes on. `None`, with no call made, if there is more to do about it.
///
/// # Safety
/// `args` are a program's arguments for the function whose number is `F`.
#[inline(always)]
pub unsafe fn take<const F: usize>(args: &[u64], next: impl Fn(&[u64]) -> u64) -> Option<u64> {
    let function = Function::ALL[F];
    let is_launch = function == Function::clEnqueueNDRangeKernel;
    let thread = (!is_launch || may_be_untimed(args)).then(Thread::current)?;
    let log = thread.known_log().filter(|log| log.mode(function) == Mode::Record && !log.is_capturing())?;
    if os::Unwatched::is_needed() || thread.inside.replace(true) {
        return None;
    }
    let passed =
        if is_launch { stop_panics(|| let_pass(thread, log, args)).flatten() } else { Some(Enqueuing::default()) };
    let Some(enqueuing) = passed else {
        thread.inside.set(false);
        return None;
    };
    // SAFETY: passed on to the caller.
    let returned = unsafe { logged::<F>(thread, log, args, next) };
    enqueuing.end();
    thread.inside.set(false);
    Some(returned)
}

/// Whether a launch comes between the bursts of `--overhead`, and has no events to keep track of.
#[inline(always)]
fn may_be_untimed(args: &[u64]) -> bool {
    use param::clEnqueueNDRangeKernel::{event, num_events_in_wait_list};
    repeats::is_counting() && args[event] == 0 && args[num_events_in_wait_list] == 0
}

/// Counts a launch as one between bursts. `None` if it is to be timed, may get a stack, or needs its queue's profiling
/// turned off.
#[inline(always)]
fn let_pass(thread: &Thread, log: &Log, args: &[u64]) -> Option<Enqueuing> {
    use param::clEnqueueNDRangeKernel::{command_queue, kernel};
    let bursts = &Process::current().bursts;
    if log.overhead_budget().is_none() || !bursts.is_surely_untimed(kind_of_kernel(args[kernel])) {
        return None;
    }
    let enqueuing = Queue::of(thread, args[command_queue]).switch.enter_unchanged()?;
    if stacks::draws_launch(thread) {
        enqueuing.end();
        return None;
    }
    bursts.count_resting();
    Some(enqueuing)
}

/// # Safety
/// `args` are a program's arguments for the function whose number is `F`, which returns a status.
#[inline(always)]
unsafe fn logged<const F: usize>(
    thread: &Thread,
    log: &'static Log,
    args: &[u64],
    next: impl Fn(&[u64]) -> u64,
) -> u64 {
    // The compiler leaves these closures out of line, where it knows the function and its arguments' count only from `F`.
    let known_args = move || &args[..Function::ALL[F].params().len()];
    // SAFETY: passed on to the caller.
    let entered = stop_panics(move || unsafe { log_enter::<F>(thread, log, Function::ALL[F], known_args()) });
    let returned = next(args);
    let Some(start_ticks) = entered.flatten() else {
        log.count_lost_call();
        return returned;
    };
    let ended = Ended { status: returned as i32, returned: 0, start_ticks, ticks: log.ticks() };
    // SAFETY: the driver has just returned from a call with these arguments.
    stop_panics(move || unsafe { log_return::<F>(thread, Function::ALL[F], known_args(), ended, Mode::Record) });
    returned
}
