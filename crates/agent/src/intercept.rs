//! The life of one intercepted call.

use clscope_format::api::{Function, MAX_PARAMS, Role, cl, param};
use clscope_format::control::{Mode, Sampling};
use clscope_format::record::Tag;

use crate::call::Call;
use crate::callbacks::Callback;
use crate::dispatch_table::DispatchTable;
use crate::log::Log;
use crate::stacks::Pick;
use crate::thread::Thread;
use crate::timing::{self, Enqueuing, Plan, Switch, forced_profiling};
use crate::{arguments, capture, describe, extensions, injection, lines, os, repeats, stacks, uploads};

/// Storage for outputs that the program did not ask for and the trace needs.
#[derive(Default)]
struct Spares {
    error_code: i32,
    count: usize,
    event: usize,
}

impl Spares {
    /// # Safety
    /// The spares outlive the call, and do not move.
    #[inline(always)]
    unsafe fn lend(&mut self, call: &mut Call<'_>, timed: bool) {
        let (function, spec, args) = (call.function, call.function.spec(), call.args);
        let mut lend = |param: Option<usize>, spare: *mut ()| {
            if let Some(param) = param.filter(|&param| args[param] == 0) {
                // SAFETY: each spare has room for its output, and the caller vouches for its life.
                unsafe { call.forward(param, spare as u64) };
            }
        };
        lend(spec.error_code, (&raw mut self.error_code).cast());
        // `clEnqueueMarker` must still fail without an event.
        lend(spec.event.filter(|_| timed && function != Function::clEnqueueMarker), (&raw mut self.event).cast());
        // With both the list and its count null, the driver's answer is an error, and stays one.
        let count = spec.counted_output.filter(|&(list, _)| args[list] != 0).map(|(_, count)| count);
        lend(count, (&raw mut self.count).cast());
    }
}

/// Whether a function is called so often as to be worth a copy of [`intercept`], fitted to it by the compiler. One for
/// every function would take minutes to compile.
pub const fn is_common(function: Function) -> bool {
    use Function::*;
    matches!(function, clEnqueueNDRangeKernel | clEnqueueReadBuffer | clEnqueueWriteBuffer)
        || matches!(function, clEnqueueCopyBuffer | clEnqueueMarkerWithWaitList | clEnqueueBarrierWithWaitList)
        || matches!(function, clFlush | clFinish | clWaitForEvents)
        || matches!(function, clGetEventInfo | clGetEventProfilingInfo | clRetainEvent | clReleaseEvent)
        || matches!(function, clRetainMemObject | clReleaseMemObject)
}

pub const ANY: usize = usize::MAX;

/// `function`, as a constant if `F` says which it is.
#[inline(always)]
pub fn known<const F: usize>(function: Function) -> Function {
    if F == ANY { function } else { Function::ALL[F] }
}

/// The one copy of [`intercept`] that all other functions share.
///
/// # Safety
/// As for [`intercept`].
#[inline(never)]
pub unsafe fn intercept_any(
    function: Function,
    dispatch: &'static DispatchTable,
    args: &[u64],
    forwarded: &mut [u64],
    next: &dyn Fn(&[u64]) -> u64,
) -> u64 {
    // SAFETY: passed on to the caller.
    unsafe { intercept::<ANY>(function, dispatch, args, forwarded, next) }
}

/// Records a call, which `next` passes on. `forwarded` starts out equal to `args`. `F` is the function's number, or [`ANY`].
///
/// # Safety
/// `args` are a program's arguments for that function.
#[inline(always)]
pub unsafe fn intercept<const F: usize>(
    function: Function,
    dispatch: &'static DispatchTable,
    args: &[u64],
    forwarded: &mut [u64],
    next: impl Fn(&[u64]) -> u64,
) -> u64 {
    let thread = Thread::current();
    if thread.inside.replace(true) {
        return next(args);
    }
    let Some(log) = thread.log().filter(|_| !injection::is_loaders_own(function, args)) else {
        let returned = next(args);
        thread.inside.set(false);
        return returned;
    };

    if function.spec().role == Role::Wait || F == ANY && function.spec().role == Role::Lifetime {
        repeats::flush(thread);
    }

    let mut spares = Spares::default();
    // SAFETY: passed on to the caller.
    let mut call = unsafe { Call::new(function, thread, dispatch, args, forwarded) };
    let mode = log.mode(function);
    let captures = capture::concerns(function) && log.is_capturing();
    // Before the call's clock starts.
    let launch = if captures && mode != Mode::Skip {
        call.contain::<F, _>(|mut call| capture::before(&mut call)).flatten()
    } else {
        None
    };
    let entered = call.contain::<F, _>(move |mut call| match mode {
        Mode::Record => {
            let may_get_stack = stacks::concerns(call.function) && log.samples_stacks();
            match if may_get_stack { stacks::choose(call.function, &call.copy()) } else { None } {
                Some(pick) => enter_annotated(&call.copy(), Some(pick)),
                None => enter::<F>(&call.copy()),
            }
        }
        Mode::RecordCallers => enter_annotated(&call.copy(), Some(Pick::SURE)),
        Mode::Hide => enter_annotated(&call.copy(), None),
        Mode::Skip => None,
    });
    let start_ticks = entered.flatten();
    let recorded = start_ticks.is_some();
    if mode != Mode::Skip && !recorded {
        log.count_lost_call();
    }
    let plan = call.contain::<F, _>(move |mut call| {
        let plan = Plan::of(&call.copy(), log, recorded);
        let may_switch = matches!(call.function.spec().role, Role::Enqueue(_)) && log.overhead_budget().is_some();
        if may_switch { Switch::enter(&call.copy(), plan) } else { (plan, Enqueuing::default()) }
    });
    let (plan, enqueuing) = plan.unwrap_or((Plan::Nothing, Enqueuing::default()));
    // SAFETY: the spares are declared first.
    unsafe { spares.lend(&mut call, plan == Plan::Time) };
    let replace_arguments = |mut call: Call<'_>| (Callback::wrap(&mut call), forced_profiling::before(&mut call));
    let (callback, forced) = call.contain::<F, _>(replace_arguments).unwrap_or_default();

    let sampling = if lines::concerns(function) { log.sampling() } else { Sampling::Off };
    let is_sampling = sampling != Sampling::Off;
    let armed = if is_sampling {
        call.contain::<F, _>(move |mut call| lines::before(&mut call, sampling)).flatten()
    } else {
        None
    };

    // Nothing that needs dropping is alive here, so unwinding and `longjmp` can pass.
    if forced_profiling::sees_references(&call.copy()) {
        timing::quiesce(&call.copy());
    }
    if function == Function::clWaitForEvents {
        call.contain::<F, _>(|call| timing::before_wait(&call));
    }
    let builds = matches!(function, Function::clBuildProgram | Function::clCompileProgram);
    let built = if builds && is_sampling { build_with_line_tables(&call.copy(), callback, &next) } else { None };
    let answer_instead = move |call: Call<'_>| match call.function {
        Function::clGetProgramBuildInfo if log.sampling() != Sampling::Off => lines::builds::answer_instead(&call),
        _ => forced_profiling::answer_instead(&call),
    };
    let answer = if built.is_some() { built } else { call.contain::<F, _>(answer_instead).flatten() };
    let returned = match answer {
        Some(status) => u64::from(status as u32),
        None => next(call.all_forwarded()),
    };
    enqueuing.end();
    // SAFETY: it is the call's result.
    unsafe { call.take_result(returned) };
    let changed = match function {
        Function::clLinkProgram if call.status == cl::INVALID_LINKER_OPTIONS => Some(param::clLinkProgram::options),
        _ => forced.map(|forced| forced.param),
    };
    if let Some(changed) = changed.filter(|&changed| !call.succeeded() && call.forwarded(changed) != args[changed]) {
        // The driver may have refused only what the agent added.
        // SAFETY: the argument is the program's own, and the result is the call's.
        unsafe {
            call.forward(changed, args[changed]);
            call.take_result(next(call.all_forwarded()));
        }
    }
    if function == Function::clCreateProgramWithBinary
        && is_sampling
        && let Some(replacement) = call.contain::<F, _>(|call| lines::replacement(&call)).flatten()
    {
        // SAFETY: it is a program of the same context and device, whose one reference is now the caller's.
        unsafe { call.take_result(replacement) };
    }
    let (ticks, mut returned) = (log.ticks(), call.returned);

    let seen_by_program = &mut returned;
    call.contain::<F, _>(move |mut call| {
        let function = call.function;
        forced_profiling::after(&call.copy(), forced);
        if let Some(start_ticks) = start_ticks {
            let ended = Ended { status: call.status, returned: call.returned, start_ticks, ticks };
            // SAFETY: the driver has just returned from a call with these arguments.
            unsafe { log_return::<F>(thread, function, call.all_forwarded(), ended, mode) };
        }
        if captures {
            capture::after(&call.copy(), launch);
        }
        if uploads::concerns(function) && recorded && log.hashes_uploads() && call.succeeded() && mode != Mode::Hide {
            uploads::after(&call.copy());
        }
        if timing::concerns(function)
            || describe::concerns(function)
            || extensions::concerns(function)
            || callback.is_some()
        {
            let _errno = os::KeepErrno::new();
            timing::after(&call.copy(), plan);
            if built.is_none() {
                describe::after(&call.copy(), callback);
            }
            if extensions::concerns(function) {
                *seen_by_program = extensions::hook_for(&call.copy()).unwrap_or(call.returned);
            }
            if let Some(callback) = callback {
                callback.after(&call.copy());
            }
        }
        if is_sampling {
            lines::after(&call.copy(), armed);
        }
    });
    if captures || timing::concerns(function) {
        thread.release_events();
    }
    thread.inside.set(false);
    returned
}

/// Builds a program as asked, and again with line tables. The builds are made without the program's callback, which is
/// then called once, as a driver may.
#[cold]
fn build_with_line_tables(call: &Call<'_>, callback: Option<Callback>, next: &dyn Fn(&[u64]) -> u64) -> Option<i32> {
    let status = lines::builds::with_line_tables(call, |options| {
        next(&std::array::from_fn::<_, MAX_PARAMS, _>(|index| match index {
            param::clBuildProgram::options => options,
            // In both functions, the callback and its data come last.
            _ if callback.is_some() && index + 2 >= call.args.len() => 0,
            _ => call.all_forwarded().get(index).copied().unwrap_or(0),
        })) as i32
    })?;
    if let Some(callback) =
        callback.filter(|_| matches!(status, cl::SUCCESS | cl::BUILD_PROGRAM_FAILURE | cl::COMPILE_PROGRAM_FAILURE))
    {
        callback.report_build(call.args[param::clBuildProgram::program]);
    }
    Some(status)
}

/// Logs the start of a call, and returns its ticks.
#[inline(always)]
fn enter<const F: usize>(call: &Call<'_>) -> Option<u64> {
    let log = call.thread.log()?;
    injection::before(call.function);
    // SAFETY: the arguments are the call's.
    unsafe { log_enter::<F>(call.thread, log, call.function, call.args) }
}

/// # Safety
/// `args` are a program's arguments for that function.
#[inline(always)]
pub unsafe fn log_enter<const F: usize>(
    thread: &Thread,
    log: &'static Log,
    function: Function,
    args: &[u64],
) -> Option<u64> {
    let mut ticks = 0;
    let is_written = thread.write(
        log,
        // Out of line, the encoder would be kept in memory.
        #[inline(always)]
        |encoder| {
            ticks = log.ticks();
            // SAFETY: passed on to the caller.
            unsafe { arguments::write_enter::<F>(encoder, function, ticks, args) }
        },
    );
    is_written.then_some(ticks)
}

/// How and when a call ended.
#[derive(Clone, Copy)]
pub struct Ended {
    pub status: i32,
    pub returned: u64,
    pub start_ticks: u64,
    pub ticks: u64,
}

/// # Safety
/// The driver has just returned from a call with these arguments.
#[inline(always)]
pub unsafe fn log_return<const F: usize>(thread: &Thread, function: Function, args: &[u64], ended: Ended, mode: Mode) {
    let Ended { status, returned, start_ticks, ticks } = ended;
    // Not the log that the call began in: a callback may have forked, and this may be the child.
    let Some(log) = thread.log() else { return };
    if stacks::is_notable(function, status, ticks.wrapping_sub(start_ticks)) && mode == Mode::Record {
        add_late_stack(thread, log, function, status);
    }
    thread.write(
        log,
        #[inline(always)]
        // SAFETY: passed on to the caller.
        |encoder| unsafe { arguments::write_return::<F>(encoder, function, ticks, args, status, returned) },
    );
}

/// As [`enter`], for a call that gets a stack; or without a pick, for one that is hidden.
#[cold]
#[inline(never)]
fn enter_annotated(call: &Call<'_>, pick: Option<Pick>) -> Option<u64> {
    let log = call.thread.log()?;
    // Walking the stack is slow, so it comes before the call's clock starts.
    let stack = pick.map(|pick| stacks::take(log, pick));
    let ticks = enter::<ANY>(call)?;
    call.thread.write(log, |encoder| match stack {
        Some(stack) => encoder.callers(0, &stack.to_words()),
        None => encoder.begin(Tag::Hidden, 0),
    });
    Some(ticks)
}

/// Gives a stack to a call that has turned out to be notable. Its clock has stopped, and its return is yet to be logged.
#[cold]
#[inline(never)]
fn add_late_stack(thread: &Thread, log: &'static Log, function: Function, status: i32) {
    if let Some(pick) = log.samples_stacks().then(|| stacks::choose_afterwards(function, status)).flatten() {
        let stack = stacks::take(log, pick);
        thread.write(log, |encoder| encoder.callers(0, &stack.to_words()));
    }
}
