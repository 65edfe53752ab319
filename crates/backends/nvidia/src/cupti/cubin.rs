//! The machine code that the driver made of some PTX. It shows that only to a profiler.

use std::ffi::c_void;
use std::ptr::null_mut;

use clscope_model::Problem;

use super::Cupti;
use crate::cannot_sample;
use crate::cuda::Handle;

const RESOURCES: u32 = 3;
const MODULE_LOADED: u32 = 6;

pub type Callback = unsafe extern "system" fn(*mut c_void, u32, u32, *const Resource);

#[repr(C)]
pub struct Resource {
    context: Handle,
    stream: Handle,
    module: *const Module,
}

#[repr(C)]
struct Module {
    id: u32,
    size: usize,
    cubin: *const u8,
}

/// # Safety
/// `kept` is a `Vec<u8>` that nothing else is using, and the rest is as CUPTI passes it.
unsafe extern "system" fn keep(kept: *mut c_void, domain: u32, id: u32, resource: *const Resource) {
    // SAFETY: passed on to the caller.
    unsafe {
        if (domain, id) == (RESOURCES, MODULE_LOADED)
            && let Some(module) = (*resource).module.as_ref().filter(|module| !module.cubin.is_null())
        {
            *kept.cast() = std::slice::from_raw_parts(module.cubin, module.size).to_vec();
        }
    }
}

impl Cupti {
    /// The cubin of the one module that `load` loads.
    pub fn cubin_loaded_by(&self, load: impl FnOnce() -> Result<(), Problem>) -> Result<Vec<u8>, Problem> {
        let (mut subscriber, mut cubin) = (null_mut(), Vec::<u8>::new());
        let check = |result: Result<(), _>| result.map_err(|failure| self.problem(failure));
        // SAFETY: the callback runs on the thread that loads, and no more once it is unsubscribed.
        unsafe {
            check(self.cuptiSubscribe(&mut subscriber, keep, (&raw mut cubin).cast()))?;
            let loaded = check(self.cuptiEnableCallback(1, subscriber, RESOURCES, MODULE_LOADED)).and_then(|()| load());
            check(self.cuptiUnsubscribe(subscriber)).and(loaded)?;
        }
        if cubin.is_empty() { Err(cannot_sample("CUPTI did not show its machine code")) } else { Ok(cubin) }
    }
}
