//! Return addresses, and the libraries that they lie in.

use std::ops::Range;
use std::sync::OnceLock;

use crate::os::{self, Module};

/// The return addresses on this stack that lie outside the agent, nearest first.
pub fn return_addresses(most: usize) -> Vec<u64> {
    static AGENT: OnceLock<Range<usize>> = OnceLock::new();
    let agent = AGENT.get_or_init(|| Module::containing(&raw const AGENT as usize).map_or(0..0, |agent| agent.span));
    let mut addresses = Vec::with_capacity(most.min(64));
    os::walk_stack(|address| {
        addresses.extend((!agent.contains(&address)).then_some(address as u64));
        addresses.len() < most
    });
    addresses
}

/// The library that called into the agent.
pub fn calling_module() -> Option<Module> {
    Module::containing(*return_addresses(1).first()? as usize)
}

pub fn modules_of(addresses: &[u64]) -> Vec<Module> {
    let mut modules = Vec::<Module>::new();
    for address in addresses.iter().map(|&address| address as usize) {
        if !modules.iter().any(|module| module.span.contains(&address)) {
            modules.extend(Module::containing(address));
        }
    }
    modules
}
