//! The agent's own calls to the driver. They go below the hooks, so they are never recorded.

use std::ffi::c_void;
use std::ptr::null_mut;

use clscope_format::api::{Function, cl};

use crate::memory;
use crate::route::Route;

type Query = unsafe extern "system" fn(usize, u32, usize, *mut c_void, *mut usize) -> i32;
type DeviceQuery = unsafe extern "system" fn(usize, usize, u32, usize, *mut c_void, *mut usize) -> i32;

/// Every handle given to its methods must be one that the driver has just accepted or returned,
/// or that the agent has retained.
#[derive(Clone, Copy)]
pub struct Driver(&'static Route);

impl Driver {
    #[inline]
    pub fn of(route: &'static Route) -> Self {
        Self(route.base())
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

    /// A fixed-size answer from a `clGet*Info` that takes one handle.
    #[inline]
    pub fn query<T: Default>(self, function: Function, handle: u64, name: u32) -> Result<T, i32> {
        let mut value = T::default();
        // SAFETY: the function is a query, and `value` has the room that it is said to have.
        check(unsafe {
            self.function::<Query>(function)?(
                handle as usize,
                name,
                size_of::<T>(),
                (&raw mut value).cast(),
                null_mut(),
            )
        })?;
        Ok(value)
    }

    /// An answer of any size from a `clGet*Info` that takes one handle.
    pub fn query_bytes(self, function: Function, handle: u64, name: u32) -> Result<Vec<u8>, i32> {
        // SAFETY: the function is a query, and `sized` gives it a valid buffer.
        unsafe {
            let query = self.function::<Query>(function)?;
            sized(|size, value, size_ret| query(handle as usize, name, size, value, size_ret))
        }
    }

    /// Empty if the driver will not say.
    pub fn program_devices(self, program: u64) -> Vec<u64> {
        let list = self.query_bytes(Function::clGetProgramInfo, program, cl::PROGRAM_DEVICES).unwrap_or_default();
        memory::numbers(&list, size_of::<usize>()).collect()
    }

    pub fn build_info(self, program: u64, device: u64, name: u32) -> Result<Vec<u8>, i32> {
        self.query_for_device(Function::clGetProgramBuildInfo, program, device, name)
    }

    pub fn work_group_info(self, kernel: u64, device: u64, name: u32) -> Result<Vec<u8>, i32> {
        self.query_for_device(Function::clGetKernelWorkGroupInfo, kernel, device, name)
    }

    fn query_for_device(self, function: Function, handle: u64, device: u64, name: u32) -> Result<Vec<u8>, i32> {
        // SAFETY: as in `query_bytes`.
        unsafe {
            let query = self.function::<DeviceQuery>(function)?;
            sized(|size, value, size_ret| query(handle as usize, device as usize, name, size, value, size_ret))
        }
    }

    /// `CL_QUEUE_PROPERTIES_ARRAY` of a queue like this one, but made with the list `{0}`.
    pub fn echo_of_empty_properties(self, queue: u64) -> Result<Vec<u8>, i32> {
        use Function::{clCreateCommandQueueWithProperties, clGetCommandQueueInfo, clReleaseCommandQueue};
        type Create = unsafe extern "system" fn(usize, usize, *const u64, *mut i32) -> usize;
        let context = self.query(clGetCommandQueueInfo, queue, cl::QUEUE_CONTEXT)?;
        let (device, mut status) = (self.query(clGetCommandQueueInfo, queue, cl::QUEUE_DEVICE)?, 0);
        // SAFETY: the function has this type, and the handles are the driver's own answers.
        let twin =
            unsafe { self.function::<Create>(clCreateCommandQueueWithProperties)?(context, device, &0, &mut status) }
                as u64;
        check(status)?;
        let echo = self.query_bytes(clGetCommandQueueInfo, twin, cl::QUEUE_PROPERTIES_ARRAY);
        self.count_reference(clReleaseCommandQueue, twin).and(echo)
    }

    pub fn release_program(self, program: u64) {
        // As for events, a failure only leaks.
        let _ = self.count_reference(Function::clReleaseProgram, program);
    }

    /// Up to 64 of a platform's devices. Asking starts them, in some drivers.
    pub fn devices(self, platform: u64) -> Result<Vec<u64>, i32> {
        type GetDeviceIds = unsafe extern "system" fn(usize, u64, u32, *mut usize, *mut u32) -> i32;
        let (mut devices, mut count) = ([0; 64], 0);
        // SAFETY: `devices` has the room that it is said to have.
        check(unsafe {
            let get = self.function::<GetDeviceIds>(Function::clGetDeviceIDs)?;
            get(platform as usize, cl::DEVICE_TYPE_ALL, 64, devices.as_mut_ptr(), &mut count)
        })?;
        Ok(devices.iter().take(count as usize).map(|&device| device as u64).collect())
    }

    #[inline]
    pub fn retain_event(self, event: u64) -> Result<(), i32> {
        self.count_reference(Function::clRetainEvent, event)
    }

    /// This can run the program's destructor callbacks.
    #[inline]
    pub fn release_event(self, event: u64) {
        // A failure leaks one event, and there is no one to tell.
        let _ = self.count_reference(Function::clReleaseEvent, event);
    }

    #[inline]
    fn count_reference(self, function: Function, handle: u64) -> Result<(), i32> {
        // SAFETY: retaining and releasing both take one handle.
        check(unsafe { self.function::<unsafe extern "system" fn(usize) -> i32>(function)?(handle as usize) })
    }
}

#[inline]
pub fn check(status: i32) -> Result<(), i32> {
    if status == cl::SUCCESS { Ok(()) } else { Err(status) }
}

fn sized(query: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<Vec<u8>, i32> {
    let mut size = 0;
    check(query(0, null_mut(), &mut size))?;
    let mut value = Vec::new();
    // Not `vec!`: a driver that reports a wild size must not abort the program.
    value.try_reserve_exact(size).map_err(|_| cl::INVALID_VALUE)?;
    value.resize(size, 0_u8);
    if size > 0 {
        check(query(size, value.as_mut_ptr().cast(), null_mut()))?;
    }
    Ok(value)
}
