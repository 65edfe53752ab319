//! Turns profiling on for every queue, and keeps the program from finding out.

use std::sync::atomic::Ordering::Relaxed;

use clscope_format::api::Function::*;
use clscope_format::api::{cl, param};

use super::queue::{Properties, Queue};
use super::{Probe, unprofiled_queue};
use crate::call::Call;
use crate::process::{Process, lock};
use crate::{memory, os};

const PROFILING: u64 = cl::QUEUE_PROFILING_ENABLE;
/// The position of `properties` in all three functions that create a queue.
const PROPERTIES: usize = param::clCreateCommandQueue::properties;

/// An argument that was changed to turn profiling on.
#[derive(Clone, Copy)]
pub struct Forced {
    pub param: usize,
    /// The list of properties that the driver was given, to be freed after the call.
    list: Option<*mut [u64]>,
}

/// Whether the events that the agent holds would show in the call's answer or its effect.
#[inline(always)]
pub fn sees_references(call: &Call<'_>) -> bool {
    let asks = |name: u32| call.args[param::clGetEventInfo::param_name] == name.into();
    match call.function {
        clReleaseCommandQueue | clReleaseContext => true,
        clGetEventInfo => asks(cl::EVENT_REFERENCE_COUNT),
        clGetCommandQueueInfo => asks(cl::QUEUE_REFERENCE_COUNT),
        clGetContextInfo => asks(cl::CONTEXT_REFERENCE_COUNT),
        clGetMemObjectInfo => asks(cl::MEM_REFERENCE_COUNT),
        _ => false,
    }
}

#[inline(always)]
pub fn before(call: &mut Call<'_>) -> Option<Forced> {
    use param::clSetCommandQueueProperty::{enable, properties};
    match call.function {
        clCreateCommandQueue if call.args[PROPERTIES] & PROFILING == 0 => {
            // SAFETY: they are flags.
            unsafe { call.forward(PROPERTIES, call.args[PROPERTIES] | PROFILING) };
            return Some(Forced { param: PROPERTIES, list: None });
        }
        clCreateCommandQueueWithProperties | clCreateCommandQueueWithPropertiesKHR => return force_in_list(call),
        // SAFETY: they are flags.
        clSetCommandQueueProperty if call.args[enable] == 0 => unsafe {
            call.forward(properties, call.args[properties] & !PROFILING)
        },
        _ => {}
    }
    None
}

/// The status for a call that must not reach the driver, since it would write what the program
/// cannot have: the times of an unprofiled queue's event, or a list of properties with ours in it.
#[inline(always)]
pub fn answer_instead(call: &Call<'_>) -> Option<i32> {
    match call.function {
        clGetEventProfilingInfo => hide_times(call),
        clGetCommandQueueInfo => os::unnoticed(|| replay_properties(call)),
        _ => None,
    }
}

#[inline(always)]
pub fn after(call: &Call<'_>, forced: Option<Forced>) {
    match call.function {
        clCreateCommandQueue | clCreateCommandQueueWithProperties | clCreateCommandQueueWithPropertiesKHR => {
            queue_created(call, forced);
        }
        clCreatePerfCountersCommandQueueINTEL => queue_created(call, None),
        clGetCommandQueueInfo if call.succeeded() => restore_flags(call),
        clSetCommandQueueProperty if call.succeeded() => property_set(call),
        clGetEventInfo if call.succeeded() => restore_reference_count(call),
        _ => {}
    }
}

/// The program's list of queue properties, with its terminator. Empty if it gave none.
fn property_list<'a>(call: &'a Call<'_>) -> Option<&'a [u8]> {
    let address = call.args[PROPERTIES];
    // SAFETY: the pointer is the call's.
    unsafe {
        if address == 0 {
            Some(&[])
        } else {
            memory::bytes(address, (memory::items_before_zero(address, 8, 2)? + 1) * 8)
        }
    }
}

fn flags_position(list: &[u64]) -> Option<usize> {
    list.chunks_exact(2).position(|pair| pair[0] == cl::QUEUE_PROPERTIES.into()).map(|pair| pair * 2 + 1)
}

fn force_in_list(call: &mut Call<'_>) -> Option<Forced> {
    let mut list: Vec<u64> = memory::numbers(property_list(call)?, 8).collect();
    // The bit joins an existing entry, since a repeated key is an error.
    match flags_position(&list) {
        Some(flags) if list[flags] & (PROFILING | cl::QUEUE_ON_DEVICE) != 0 => return None,
        Some(flags) => list[flags] |= PROFILING,
        None => {
            list.pop();
            list.extend([cl::QUEUE_PROPERTIES.into(), PROFILING, 0]);
        }
    }
    let list = Box::into_raw(list.into_boxed_slice());
    // SAFETY: the list has its terminator, and is freed only after the call.
    unsafe { call.forward(PROPERTIES, list.cast::<u64>() as u64) };
    Some(Forced { param: PROPERTIES, list: Some(list) })
}

fn queue_created(call: &Call<'_>, forced: Option<Forced>) {
    let list = forced.and_then(|forced| forced.list);
    // SAFETY: it came from `force_in_list`, and the driver has returned.
    drop(list.map(|list| unsafe { Box::from_raw(list) }));
    let Some(created) = call.created() else { return };
    let is_forced = call.forwarded(PROPERTIES) != call.args[PROPERTIES];
    let takes_flags = matches!(call.function, clCreateCommandQueue | clCreatePerfCountersCommandQueueINTEL);
    let original = (!takes_flags).then(|| property_list(call).unwrap_or_default());
    let flags = original.map_or(call.args[PROPERTIES], |original| {
        let list: Vec<u64> = memory::numbers(original, 8).collect();
        flags_position(&list).map_or(0, |flags| list[flags])
    });

    let queue = Queue::of(call.thread, call.returned);
    os::unnoticed(|| {
        let probe = Probe::of(created);
        queue.renew(flags & cl::QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0, probe);
        queue.switch.renew(call.thread, created, is_forced);
        queue
            .gives_zero_times
            .store(is_forced && probe == Probe::Callback && unprofiled_queue::gives_times(created), Relaxed);
    });
    set_forced(queue, is_forced);
    queue.unprofiled.store(!is_forced && flags & PROFILING == 0, Relaxed);
    let properties = original.map_or(Properties::Flags(flags), |list| Properties::List(list.to_vec()));
    *lock(&queue.original_properties) = is_forced.then_some(properties);
}

fn set_forced(queue: &Queue, forced: bool) {
    queue.forced.store(forced, Relaxed);
    Process::current().queues.any_forced.fetch_or(forced, Relaxed);
}

fn hide_times(call: &Call<'_>) -> Option<i32> {
    use param::clGetEventProfilingInfo::*;
    let any_forced = Process::current().queues.any_forced.load(Relaxed);
    let queue = any_forced
        .then(|| Queue::of_event(call.thread, call.object(event)))?
        .filter(|queue| queue.forced.load(Relaxed))?;
    if !queue.gives_zero_times.load(Relaxed) {
        return Some(cl::PROFILING_INFO_NOT_AVAILABLE);
    }
    // The last is `CL_PROFILING_COMMAND_COMPLETE`.
    let names_time =
        (cl::PROFILING_COMMAND_QUEUED..=cl::PROFILING_COMMAND_END + 1).contains(&(call.args[param_name] as u32));
    let (capacity, size) = (call.args[param_value_size], call.forwarded(param_value_size_ret));
    // SAFETY: the pointers are the call's.
    names_time.then(|| unsafe { memory::answer_query(&[0; 8], capacity, call.args[param_value], size) })
}

fn replay_properties(call: &Call<'_>) -> Option<i32> {
    use param::clGetCommandQueueInfo::*;
    let queue = (call.args[param_name] == cl::QUEUE_PROPERTIES_ARRAY.into()).then(|| call.object(command_queue))?;
    let original = lock(&Queue::of(call.thread, queue.handle()).original_properties).clone()?;
    // A driver that does not know the query, or keeps no list, speaks for itself.
    queue.bytes(cl::QUEUE_PROPERTIES_ARRAY).ok().filter(|ours| !ours.is_empty())?;
    let answer = match original {
        // Drivers disagree on whether a list that holds only its terminator is a list.
        Properties::List(list) if list.len() == size_of::<u64>() => {
            unprofiled_queue::properties(queue, None).unwrap_or(list)
        }
        Properties::List(list) => list,
        // Intel's makes a list of the flags.
        Properties::Flags(flags) => unprofiled_queue::properties(queue, Some(flags)).ok()?,
    };
    let (capacity, size) = (call.args[param_value_size], call.forwarded(param_value_size_ret));
    // SAFETY: the pointers are the call's.
    Some(unsafe { memory::answer_query(&answer, capacity, call.args[param_value], size) })
}

fn restore_flags(call: &Call<'_>) {
    use param::clGetCommandQueueInfo::*;
    if call.args[param_name] == cl::QUEUE_PROPERTIES.into()
        && Queue::of(call.thread, call.args[command_queue]).forced.load(Relaxed)
    {
        // SAFETY: the driver has just written the flags there.
        unsafe { memory::update(call.args[param_value], |flags: u64| flags & !PROFILING) };
    }
}

fn property_set(call: &Call<'_>) {
    use param::clSetCommandQueueProperty::*;
    let queue = Queue::of(call.thread, call.args[command_queue]);
    if queue.forced.load(Relaxed) {
        // SAFETY: the driver has just written the flags there.
        unsafe { memory::update(call.args[old_properties], |flags: u64| flags & !PROFILING) };
    }
    if call.args[properties] & PROFILING != 0 {
        if call.args[enable] != 0 {
            queue.switch.hand_over();
        } else if !queue.forced.load(Relaxed) {
            queue.switch.renew(call.thread, call.object(command_queue), true);
        }
        set_forced(queue, call.args[enable] == 0);
        queue.unprofiled.fetch_and(call.args[enable] == 0, Relaxed);
    }
    queue.backlog().unordered |= call.args[properties] & cl::QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
}

fn restore_reference_count(call: &Call<'_>) {
    use param::clGetEventInfo::*;
    if call.args[param_name] == cl::EVENT_REFERENCE_COUNT.into()
        && Queue::of_event(call.thread, call.object(event)).is_some_and(|queue| queue.backlog().holds(call.args[event]))
    {
        // SAFETY: the driver has just written the count there.
        unsafe { memory::update(call.args[param_value], |count: u32| count.saturating_sub(1).max(1)) };
    }
}
