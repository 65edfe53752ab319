//! Drivers disagree on what a queue without profiling answers, so one is made for a moment and asked.

use std::sync::OnceLock;

use clscope_format::api::Function::*;
use clscope_format::api::{Object, cl};

use crate::driver::{Live, check};

/// Asks a queue like this one, but made with these flags, or else with the list `{0}`.
fn ask<T>(queue: Live<'_>, flags: Option<u64>, question: impl FnOnce(Live<'_>) -> Result<T, i32>) -> Result<T, i32> {
    type Create<Properties> = unsafe extern "system-unwind" fn(usize, usize, Properties, *mut i32) -> usize;
    let (driver, mut status) = (queue.driver(), 0);
    let (context, device) =
        (queue.its(Object::Context)?.handle() as usize, queue.its(Object::Device)?.handle() as usize);
    // SAFETY: the functions have these types, the queue keeps both handles alive, and the new queue is the agent's own.
    unsafe {
        let unprofiled = match flags {
            Some(flags) => driver.function::<Create<u64>>(clCreateCommandQueue)?(context, device, flags, &mut status),
            None => {
                driver.function::<Create<&u64>>(clCreateCommandQueueWithProperties)?(context, device, &0, &mut status)
            }
        } as u64;
        check(status)?;
        let answer = question(Live::new(driver, Object::Queue, unprofiled));
        driver.count_reference(clReleaseCommandQueue, unprofiled).and(answer)
    }
}

/// `CL_QUEUE_PROPERTIES_ARRAY` of a queue made with these flags, or else with the list `{0}`.
pub fn properties(queue: Live<'_>, flags: Option<u64>) -> Result<Vec<u8>, i32> {
    ask(queue, flags, |unprofiled| unprofiled.bytes(cl::QUEUE_PROPERTIES_ARRAY))
}

/// Whether the driver gives times for a queue without profiling. Some releases of rusticl do, against the
/// specification.
pub fn gives_times(queue: Live<'_>) -> bool {
    type Marker = unsafe extern "system-unwind" fn(usize, u32, usize, *mut usize) -> i32;
    type Finish = unsafe extern "system-unwind" fn(usize) -> i32;
    static KNOWN: OnceLock<bool> = OnceLock::new();
    let time_of_marker = |unprofiled: Live<'_>| {
        let (driver, unprofiled, mut event) = (unprofiled.driver(), unprofiled.handle() as usize, 0);
        // SAFETY: the functions have these types, and the event is the agent's own. The new queue has nothing else to wait for.
        unsafe {
            check(driver.function::<Marker>(clEnqueueMarkerWithWaitList)?(unprofiled, 0, 0, &mut event))?;
            driver.function::<Finish>(clFinish)?(unprofiled);
            let time = Live::new(driver, Object::Event, event as u64).time(cl::PROFILING_COMMAND_END);
            driver.count_reference(clReleaseEvent, event as u64).and(time)
        }
    };
    // Not inside `get_or_init`, which would hold a lock across the driver's calls.
    let gives = KNOWN.get().copied().unwrap_or_else(|| ask(queue, Some(0), time_of_marker).is_ok());
    *KNOWN.get_or_init(|| gives)
}
