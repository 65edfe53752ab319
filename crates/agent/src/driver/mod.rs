//! The agent's own calls to the driver. They go below the hooks, so they are never recorded.
//!
//! Every type of function here can unwind, as the program's callbacks may run inside any of them.

mod live;
mod retained;

use clscope_format::api::{Function, cl};
pub use live::Live;
pub use retained::{Owed, Retained};

use crate::dispatch_table::DispatchTable;

#[derive(Clone, Copy)]
pub struct Driver(&'static DispatchTable);

impl Driver {
    #[inline]
    pub fn of(dispatch: &'static DispatchTable) -> Self {
        Self(dispatch.base())
    }

    /// # Safety
    /// `F` is the type of `function`.
    #[inline]
    pub unsafe fn function<F>(self, function: Function) -> Result<F, i32> {
        match self.0.next(function) {
            0 => Err(cl::INVALID_OPERATION),
            // SAFETY: passed on to the caller.
            address => Ok(unsafe { std::mem::transmute_copy(&address) }),
        }
    }

    /// # Safety
    /// `function` retains or releases objects of the handle's kind, and the object is alive. A reference that is released
    /// is the agent's own.
    #[inline]
    pub unsafe fn count_reference(self, function: Function, handle: u64) -> Result<(), i32> {
        // SAFETY: passed on to the caller.
        check(unsafe { self.function::<unsafe extern "system-unwind" fn(usize) -> i32>(function)?(handle as usize) })
    }
}

#[inline]
pub fn check(status: i32) -> Result<(), i32> {
    if status == cl::SUCCESS { Ok(()) } else { Err(status) }
}
