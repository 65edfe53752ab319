//! The program's callbacks, wrapped. A driver may run one in the middle of a call, and the calls
//! that it makes are the program's own. One that reports a finished command or build also needs
//! the times or the log recorded first.

use std::sync::atomic::{AtomicBool, Ordering::*};

use clscope_format::api::{Function, Object, Role, cl, param};

use crate::call::Call;
use crate::driver::{Driver, Live};
use crate::process::keep_for_good;
use crate::thread::Thread;
use crate::{describe, timing};

/// A callback's function and data. The driver gets it in place of the program's `user_data`.
pub struct Wrapped {
    function: usize,
    user_data: usize,
    driver: Driver,
    called: AtomicBool,
}

/// A callback that the call in progress is registering.
#[derive(Clone, Copy)]
pub struct Callback(*mut Wrapped);

impl Callback {
    #[inline(always)]
    pub fn wrap(call: &mut Call<'_>) -> Option<Self> {
        use Function::*;
        let (position, trampoline) = match call.function {
            clSetEventCallback => (param::clSetEventCallback::pfn_notify, on_event as *const ()),
            clBuildProgram => (param::clBuildProgram::pfn_notify, on_build as _),
            clCompileProgram => (param::clCompileProgram::pfn_notify, on_build as _),
            clLinkProgram => (param::clLinkProgram::pfn_notify, on_build as _),
            clCreateContext => (param::clCreateContext::pfn_notify, on_context_error as _),
            clCreateContextFromType => (param::clCreateContextFromType::pfn_notify, on_context_error as _),
            clEnqueueSVMFree | clEnqueueSVMFreeARM => (param::clEnqueueSVMFree::pfn_free_func, on_svm_free as _),
            clSetMemObjectDestructorCallback | clSetContextDestructorCallback | clSetProgramReleaseCallback => {
                (param::clSetMemObjectDestructorCallback::pfn_notify, on_destruction as _)
            }
            _ => return None,
        };
        let (function, user_data) = (call.args[position] as usize, call.args[position + 1] as usize);
        (function != 0).then(|| {
            let wrapped = Wrapped { function, user_data, driver: call.driver(), called: AtomicBool::new(false) };
            let wrapped = if may_repeat(call.function) {
                keep_for_good(wrapped).as_ptr()
            } else {
                Box::into_raw(Box::new(wrapped))
            };
            // SAFETY: the trampoline has the callback's type, and takes the wrapper.
            unsafe {
                call.forward(position, trampoline as u64);
                call.forward(position + 1, wrapped as u64);
            }
            Self(wrapped)
        })
    }

    /// Whether a build's callback has run.
    pub fn build_has_finished(self) -> bool {
        // SAFETY: a build's wrapper is never freed.
        unsafe { &*self.0 }.called.load(Acquire)
    }

    /// Calls a build's callback in the driver's stead.
    pub fn report_build(self, program: u64) {
        // SAFETY: a build's wrapper is never freed.
        unsafe { on_build(program as usize, &*self.0) }
    }

    /// Frees the wrapper of a one-time callback that the driver refused.
    pub fn after(self, call: &Call<'_>) {
        if !call.succeeded() && !may_repeat(call.function) {
            // SAFETY: the driver did not keep the pointer.
            drop(unsafe { Box::from_raw(self.0) });
        }
    }
}

fn may_repeat(function: Function) -> bool {
    function.spec().role == Role::Build
        || matches!(function, Function::clCreateContext | Function::clCreateContextFromType)
}

/// Calls the program's function with these arguments, and then its `user_data`.
macro_rules! call_program {
    ($wrapped:expr, $($arg:ident: $type:ty),*) => {{
        let thread = Thread::current();
        let was_inside = thread.inside.replace(false);
        // SAFETY: the program registered a function of this type.
        unsafe {
            let function: unsafe extern "system-unwind" fn($($type,)* usize) = std::mem::transmute($wrapped.function);
            function($($arg,)* $wrapped.user_data);
        }
        thread.inside.set(was_inside);
    }};
}

/// # Safety
/// `wrapped` came from [`Callback::wrap`], for a callback that runs once.
unsafe fn take(wrapped: *mut Wrapped) -> Wrapped {
    // SAFETY: passed on to the caller.
    *unsafe { Box::from_raw(wrapped) }
}

unsafe extern "system-unwind" fn on_event(event: usize, status: i32, wrapped: *mut Wrapped) {
    // SAFETY: the driver hands back our pointer, once.
    let wrapped = unsafe { take(wrapped) };
    if status <= cl::COMPLETE {
        // SAFETY: an event outlives its callbacks.
        let event = unsafe { Live::new(wrapped.driver, Object::Event, event as u64) };
        Thread::enter(|thread| timing::before_callback(thread, event));
    }
    call_program!(wrapped, event: usize, status: i32);
}

unsafe extern "system-unwind" fn on_destruction(object: usize, wrapped: *mut Wrapped) {
    // SAFETY: as in `on_event`.
    let wrapped = unsafe { take(wrapped) };
    call_program!(wrapped, object: usize);
}

unsafe extern "system-unwind" fn on_svm_free(queue: usize, count: u32, pointers: usize, wrapped: *mut Wrapped) {
    // SAFETY: as in `on_event`.
    let wrapped = unsafe { take(wrapped) };
    call_program!(wrapped, queue: usize, count: u32, pointers: usize);
}

/// The trampoline for a build's callback. It never frees its wrapper: drivers differ on whether a failed build calls
/// back, and how often.
unsafe extern "system-unwind" fn on_build(program: usize, wrapped: &Wrapped) {
    wrapped.called.store(true, Release);
    // In the middle of the build call, the log is read when that returns.
    if !Thread::current().inside.get() && program != 0 {
        // SAFETY: a program outlives its build's callback.
        let program = unsafe { Live::new(wrapped.driver, Object::Program, program as u64) };
        Thread::enter(|thread| describe::build(thread, program));
    }
    call_program!(wrapped, program: usize);
}

unsafe extern "system-unwind" fn on_context_error(message: usize, details: usize, size: usize, wrapped: &Wrapped) {
    call_program!(wrapped, message: usize, details: usize, size: usize);
}
