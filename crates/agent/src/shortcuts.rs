//! Calls that need only be logged, and so go around [`crate::intercept::intercept`].
//!
//! A driver's work leaves little of the agent in the cache, so a call costs by how much code and data it touches.

use clscope_format::api::{Function, param};
use clscope_format::control::Mode;

use crate::intercept::add_late_stack;
use crate::log::Log;
use crate::process::{Process, stop_panics};
use crate::thread::Thread;
use crate::timing::launch_sampling::kind_of_kernel;
use crate::timing::{Queue, Switch};
use crate::{arguments, os, repeats, stacks};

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
    let passed = if is_launch { stop_panics(|| let_pass(thread, log, args)).flatten() } else { Some(None) };
    let Some(switch) = passed else {
        thread.inside.set(false);
        return None;
    };
    // SAFETY: passed on to the caller.
    let returned = unsafe { logged::<F>(thread, log, args, next) };
    switch.into_iter().for_each(Switch::leave);
    thread.inside.set(false);
    Some(returned)
}

/// Whether a launch comes between the bursts of `--overhead`, and has no events to keep track of.
#[inline(always)]
fn may_be_untimed(args: &[u64]) -> bool {
    use param::clEnqueueNDRangeKernel::{event, num_events_in_wait_list};
    repeats::is_counting() && args[event] == 0 && args[num_events_in_wait_list] == 0
}

/// Counts a launch as one between bursts, and returns any switch to leave. `None` if it is to be timed, may get a stack,
/// or needs its queue's profiling turned off.
#[inline(always)]
fn let_pass(thread: &Thread, log: &Log, args: &[u64]) -> Option<Option<&'static Switch>> {
    use param::clEnqueueNDRangeKernel::{command_queue, kernel};
    let bursts = &Process::current().bursts;
    if log.overhead_budget().is_none() || !bursts.is_surely_untimed(kind_of_kernel(args[kernel])) {
        return None;
    }
    let switch = Queue::of(thread, args[command_queue]).switch.enter_unchanged()?;
    if stacks::draws_launch(thread) {
        switch.into_iter().for_each(Switch::leave);
        return None;
    }
    bursts.count_resting();
    Some(switch)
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
    let entered = stop_panics(move || {
        let mut ticks = 0;
        let is_written = thread.write(log, |encoder| {
            ticks = log.ticks();
            // SAFETY: passed on to the caller.
            unsafe { arguments::write_enter::<F>(encoder, Function::ALL[F], ticks, known_args()) }
        });
        is_written.then_some(ticks)
    });
    let returned = next(args);
    let Some(start_ticks) = entered.flatten() else {
        log.count_lost_call();
        return returned;
    };
    // Not `log`: a callback may have forked, and this may be the child.
    if let Some(log) = thread.log() {
        let (ticks, status) = (log.ticks(), returned as i32);
        stop_panics(move || {
            let function = Function::ALL[F];
            if stacks::is_notable(function, status, ticks.wrapping_sub(start_ticks)) {
                add_late_stack(thread, log, function, status);
            }
            // SAFETY: the driver has just returned from a call with these arguments.
            thread.write(log, |encoder| unsafe {
                arguments::write_return::<F>(encoder, function, ticks, known_args(), status, 0)
            })
        });
    }
    returned
}
