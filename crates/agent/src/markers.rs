//! What the program itself may call: the function behind `clscope.h`, and those of AMD's marker libraries.

#![allow(non_snake_case, reason = "programs look for these names")]

use clscope_format::record::Topic;

use crate::memory;
use crate::thread::Thread;

/// The bytes kept of a range's name or group. The rest is left out.
const MOST_BYTES: usize = 256;

/// The status codes of AMD's marker libraries.
const SUCCESS: i32 = 0;
const UNBALANCED: i32 = -3;
const NOT_PROFILED: i32 = -4;
const NO_NAME: i32 = -5;
const ALREADY_RESUMED: i32 = -10;
const ALREADY_PAUSED: i32 = -11;
/// The bits of AMD's profiling modes that concern OpenCL: the trace and the counters. The third is for its CPU
/// profiler.
const OPENCL_MODES: i32 = 3;

/// Runs a marker function's work. A signal handler may call in while its thread is writing a record, and is then
/// ignored.
fn recorded(work: impl FnOnce(&'static Thread) -> i32) -> i32 {
    let is_free = !Thread::current().inside.get();
    let status = is_free.then(|| Thread::enter(|thread| thread.log().map(|_| work(thread))));
    status.flatten().flatten().unwrap_or(NOT_PROFILED)
}

/// Logs the start or the end of a range. Fails with AMD's status if `name` is null.
fn note(thread: &Thread, topic: Topic, name: usize, group: usize) -> Result<(), i32> {
    // SAFETY: each is the program's string, or null.
    let [name, group] = [name, group].map(|text| unsafe { memory::c_string(text as u64) });
    let (mut both, mut length) = ([0; 2 * MOST_BYTES + 1], 0);
    for text in [name.ok_or(NO_NAME)?, group.unwrap_or_default()] {
        let kept = text.len().min(MOST_BYTES);
        both[length..][..kept].copy_from_slice(&text[..kept]);
        length += kept + 1;
    }
    thread.note(topic, 0, 0, &both[..length - 1]);
    Ok(())
}

fn begin(name: usize, group: usize) -> i32 {
    recorded(|thread| {
        let begun = note(thread, Topic::RangeBegan, name, group).map(|()| thread.ranges.update(|open| open + 1));
        begun.err().unwrap_or(SUCCESS)
    })
}

/// Ends the thread's innermost range. With a name, it also renames it.
fn end(name: usize, group: usize) -> i32 {
    recorded(|thread| {
        let Some(open) = thread.ranges.get().checked_sub(1) else { return UNBALANCED };
        note(thread, Topic::RangeEnded, name, group).unwrap_or_else(|_| thread.note(Topic::RangeEnded, 0, 0, b""));
        thread.ranges.set(open);
        SUCCESS
    })
}

fn set_paused(paused: bool) -> i32 {
    recorded(|thread| match thread.log().is_some_and(|log| log.set_paused(paused)) {
        true => SUCCESS,
        false if paused => ALREADY_PAUSED,
        false => ALREADY_RESUMED,
    })
}

/// For the end of a notebook's cell, which no exit follows.
fn bring_log_up_to_date() -> i32 {
    let status = recorded(|thread| {
        crate::timing::take_finished(thread);
        SUCCESS
    });
    if status == SUCCESS {
        Thread::current().release_events();
    }
    status
}

/// The function that `clscope.h` and the Python package call. Programs have the header built in, so the actions' numbers never change.
/// Unknown ones are ignored.
#[cfg_attr(embedded, unsafe(no_mangle))]
extern "C" fn clscope_marker(action: i32, name: usize, group: usize) -> i32 {
    match action {
        0 if name == 0 => begin(c"(unnamed)".as_ptr() as usize, group),
        0 => begin(name, group),
        1 => end(name, group),
        2 => set_paused(true),
        3 => set_paused(false),
        4 => bring_log_up_to_date(),
        _ => SUCCESS,
    }
}

macro_rules! export {
    ($($name:ident($($parameter:ident: $type:ty),*) => $body:expr;)*) => {
        $(#[cfg_attr(embedded, unsafe(no_mangle))]
        extern "system" fn $name($($parameter: $type),*) -> i32 {
            $body
        })*

        /// What stands in for the function of this name in AMD's libraries.
        #[cfg(windows)]
        pub fn amds_function(name: &str) -> Option<usize> {
            // The 32-bit ones have it as `_name@12`.
            match name.trim_start_matches('_').split('@').next()? {
                $(stringify!($name) => Some($name as *const () as usize),)*
                _ => None,
            }
        }
    };
}

export! {
    clInitializePerfMarkerAMD() => recorded(|_| SUCCESS);
    clBeginPerfMarkerAMD(name: usize, group: usize) => begin(name, group);
    clEndPerfMarkerAMD() => end(0, 0);
    clFinalizePerfMarkerAMD() => recorded(|_| SUCCESS);
    amdtInitializeActivityLogger() => recorded(|_| SUCCESS);
    amdtBeginMarker(name: usize, group: usize, _user: usize) => begin(name, group);
    amdtEndMarker() => end(0, 0);
    amdtEndMarkerEx(name: usize, group: usize, _user: usize) => end(name, group);
    amdtFinalizeActivityLogger() => recorded(|_| SUCCESS);
    amdtStopProfiling(modes: i32) => if modes & OPENCL_MODES == 0 { SUCCESS } else { set_paused(true) };
    amdtResumeProfiling(modes: i32) => if modes & OPENCL_MODES == 0 { SUCCESS } else { set_paused(false) };
    amdtStopProfilingEx() => SUCCESS;
    amdtResumeProfilingEx() => SUCCESS;
}
