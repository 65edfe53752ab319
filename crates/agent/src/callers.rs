//! Who made a call: raw return addresses, and the libraries that they lie in.

use std::ops::Range;
use std::sync::Mutex;

use clscope_format::record::Topic;

use crate::os::{self, Module};
use crate::process::{Process, lock};
use crate::thread::Thread;

/// Enough to get past a loader, a layer or two, and a binding such as `opencl.hpp`.
const DEPTH: usize = 8;

/// The libraries that the log already names.
#[derive(Default)]
pub struct KnownModules(Mutex<Vec<Range<usize>>>);

/// The return addresses on this stack that lie outside the agent, nearest first.
fn outside_agent(depth: usize) -> Vec<u64> {
    static AGENT: std::sync::OnceLock<Range<usize>> = std::sync::OnceLock::new();
    let agent = AGENT.get_or_init(|| Module::containing(&raw const AGENT as usize).map_or(0..0, |agent| agent.span));
    let mut addresses = Vec::with_capacity(depth);
    os::walk_stack(|address| {
        addresses.extend((!agent.contains(&address)).then_some(address as u64));
        addresses.len() < depth
    });
    addresses
}

/// The library that called into the agent.
pub fn calling_module() -> Option<Module> {
    Module::containing(*outside_agent(1).first()? as usize)
}

#[cold]
pub fn collect(thread: &Thread) -> Vec<u64> {
    os::unnoticed(|| {
        let addresses = outside_agent(DEPTH);
        let known = &Process::current().modules.0;
        for &address in &addresses {
            // The lock is not held for the search: the dynamic linker has one of its own.
            let is_known = lock(known).iter().any(|span| span.contains(&(address as usize)));
            if !is_known && let Some(module) = Module::containing(address as usize) {
                let size = module.span.end - module.bias;
                thread.note(
                    Topic::Module,
                    module.bias as u64,
                    size as u64,
                    module.path().as_os_str().as_encoded_bytes(),
                );
                lock(known).push(module.span);
            }
        }
        addresses
    })
}
