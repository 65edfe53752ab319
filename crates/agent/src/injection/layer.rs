//! The agent as a loader layer (`cl_loader_layers`).
//!
//! These functions run inside the loader's own start-up, so they make no OpenCL call.

#![allow(non_snake_case, reason = "the loader looks for these names")]

use clscope_format::api::{Function, cl};
use clscope_format::record::{Injection, Topic};

use crate::dispatch_table::DispatchTable;
use crate::os::Module;
use crate::process::{Process, keep_for_good};
use crate::thread::Thread;
use crate::{hooks, memory, stacks};

#[cfg_attr(embedded, unsafe(no_mangle))]
unsafe extern "system" fn clGetLayerInfo(name: u32, capacity: usize, value: usize, size: usize) -> i32 {
    let answer: &[u8] = match name {
        cl::LAYER_API_VERSION => &cl::LAYER_API_VERSION_100.to_ne_bytes(),
        cl::LAYER_NAME => b"clscope\0",
        _ => return cl::INVALID_VALUE,
    };
    // SAFETY: the loader's pointers are valid.
    unsafe { memory::answer_query(answer, capacity as u64, value as u64, size as u64) }
}

#[cfg_attr(embedded, unsafe(no_mangle))]
unsafe extern "system" fn clInitLayer(
    length: u32,
    below: *const usize,
    our_length: Option<&mut u32>,
    ours: Option<&mut *const usize>,
) -> i32 {
    let (false, Some(our_length), Some(ours)) = (below.is_null(), our_length, ours) else { return cl::INVALID_VALUE };
    // SAFETY: the loader's table has as many entries as it says.
    let below = unsafe { std::slice::from_raw_parts(below, length as usize) };
    let Some(table) = Thread::enter(|thread| hook_table(thread, below)) else { return cl::INVALID_OPERATION };
    (*our_length, *ours) = (length, table.as_ptr());
    keep_for_good(table);
    cl::SUCCESS
}

#[cfg_attr(embedded, unsafe(no_mangle))]
unsafe extern "system" fn clInitLayerWithProperties(
    length: u32,
    below: *const usize,
    our_length: Option<&mut u32>,
    ours: Option<&mut *const usize>,
    _properties: usize,
) -> i32 {
    // SAFETY: the same contract.
    unsafe { clInitLayer(length, below, our_length, ours) }
}

/// Called as a loader unloads the layer. Loaders are pinned, so one leaves only as the process ends. Its drivers may go
/// next.
#[cfg_attr(embedded, unsafe(no_mangle))]
extern "system" fn clDeinitLayer() -> i32 {
    Thread::enter(|_| Process::current().sweeper.stop());
    cl::SUCCESS
}

fn hook_table(thread: &Thread, below: &[usize]) -> Vec<usize> {
    let mut table = below.to_vec();
    let entries = || Function::ALL.iter().filter_map(|&function| Some((function, function.spec().slot?)));
    let entries = || entries().filter(|&(_, slot)| below.get(slot).is_some_and(|&address| address != 0));
    if thread.log().is_none() || entries().any(|(function, slot)| hooks::is_hook(function, below[slot])) {
        return table;
    }

    // The agent calls through this table from its own thread, whenever the program may unload it.
    let loader = stacks::calling_module();
    loader.iter().for_each(Module::pin);
    if !loader.as_ref().is_some_and(super::other_way::announces) {
        super::announce(thread, Injection::Layer, loader.as_ref());
    }
    let Some(dispatch) = DispatchTable::claim() else {
        thread.note(Topic::NotHooked, 0, 0, b"a loader");
        return table;
    };
    for (function, slot) in entries() {
        table[slot] = dispatch.connect(function, below[slot]).unwrap_or(below[slot]);
    }
    table
}
