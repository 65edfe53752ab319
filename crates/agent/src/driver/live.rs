//! Questions about the driver's objects.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, cl};

use super::{Driver, check};
use crate::memory;

type Query = unsafe extern "system-unwind" fn(usize, u32, usize, *mut c_void, *mut usize) -> i32;
type DeviceQuery = unsafe extern "system-unwind" fn(usize, usize, u32, usize, *mut c_void, *mut usize) -> i32;

/// # Safety
/// Any bytes are a valid value.
pub unsafe trait Plain: Default {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: it is made of integers alone.
        unsafe impl Plain for $type {}
    )*};
}

plain!(i32, u32, u64, usize, [u32; 2]);

/// A driver's object that lives for `'a`. A question that does not suit its kind is answered with an error.
#[derive(Clone, Copy)]
pub struct Live<'a> {
    driver: Driver,
    kind: Object,
    handle: usize,
    life: PhantomData<&'a ()>,
}

impl<'a> Live<'a> {
    /// # Safety
    /// For all of `'a`, the driver takes `handle` for an object of this kind, or refuses it.
    #[inline]
    pub unsafe fn new(driver: Driver, kind: Object, handle: u64) -> Self {
        Self { driver, kind, handle: handle as usize, life: PhantomData }
    }

    #[inline]
    pub fn driver(self) -> Driver {
        self.driver
    }

    #[inline]
    pub fn kind(self) -> Object {
        self.kind
    }

    #[inline]
    pub fn handle(self) -> u64 {
        self.handle as u64
    }

    #[inline]
    fn info_function(self) -> Result<Function, i32> {
        match self.kind {
            Object::Platform => Ok(clGetPlatformInfo),
            Object::Device => Ok(clGetDeviceInfo),
            Object::Queue => Ok(clGetCommandQueueInfo),
            Object::Memory => Ok(clGetMemObjectInfo),
            Object::Sampler => Ok(clGetSamplerInfo),
            Object::Program => Ok(clGetProgramInfo),
            Object::Kernel => Ok(clGetKernelInfo),
            Object::Event => Ok(clGetEventInfo),
            _ => Err(cl::INVALID_VALUE),
        }
    }

    #[inline]
    fn must_be(self, kind: Object) -> Result<Self, i32> {
        if self.kind == kind { Ok(self) } else { Err(cl::INVALID_VALUE) }
    }

    /// # Safety
    /// `function` is a query that takes one handle, of this object's kind.
    #[inline]
    unsafe fn ask<T: Plain>(self, function: Function, name: u32) -> Result<T, i32> {
        let mut value = T::default();
        // SAFETY: the caller vouches for the function, and `value` has the room that it is said to have.
        check(unsafe {
            let query = self.driver.function::<Query>(function)?;
            query(self.handle, name, size_of::<T>(), (&raw mut value).cast(), null_mut())
        })?;
        Ok(value)
    }

    /// A fixed-size answer from the `clGet*Info` for its kind.
    #[inline]
    pub fn info<T: Plain>(self, name: u32) -> Result<T, i32> {
        // SAFETY: the function goes by the kind.
        unsafe { self.ask(self.info_function()?, name) }
    }

    pub fn image_info<T: Plain>(self, name: u32) -> Result<T, i32> {
        // SAFETY: it takes any memory object.
        unsafe { self.must_be(Object::Memory)?.ask(clGetImageInfo, name) }
    }

    /// An event's execution status. Asking has effects on some drivers: see [`crate::timing::Probe`].
    #[inline]
    pub fn status(self) -> Result<i32, i32> {
        self.must_be(Object::Event)?.info(cl::EVENT_COMMAND_EXECUTION_STATUS)
    }

    /// One of an event's `CL_PROFILING_COMMAND_*`.
    #[inline]
    pub fn time(self, name: u32) -> Result<u64, i32> {
        // SAFETY: it is an event.
        unsafe { self.must_be(Object::Event)?.ask(clGetEventProfilingInfo, name) }
    }

    /// An answer of any size from the `clGet*Info` for its kind.
    pub fn bytes(self, name: u32) -> Result<Vec<u8>, i32> {
        // SAFETY: the function goes by the kind, and `sized` gives it a valid buffer.
        unsafe {
            let query = self.driver.function::<Query>(self.info_function()?)?;
            sized(|size, value, size_ret| query(self.handle, name, size, value, size_ret))
        }
    }

    /// A program's build information, or a kernel's work-group information.
    pub fn bytes_for(self, device: Live<'_>, name: u32) -> Result<Vec<u8>, i32> {
        let function = match self.kind {
            Object::Program => clGetProgramBuildInfo,
            _ => self.must_be(Object::Kernel).map(|_| clGetKernelWorkGroupInfo)?,
        };
        let device = device.must_be(Object::Device)?.handle;
        // SAFETY: as in `bytes`.
        unsafe {
            let query = self.driver.function::<DeviceQuery>(function)?;
            sized(|size, value, size_ret| query(self.handle, device, name, size, value, size_ret))
        }
    }

    /// A kernel's sub-group size in a group of 64, which is more than Intel's widest.
    pub fn sub_group_size(self, device: Live<'_>) -> Result<Vec<u8>, i32> {
        type SubGroupQuery =
            unsafe extern "system-unwind" fn(usize, usize, u32, usize, &usize, usize, *mut u8, *mut usize) -> i32;
        const WORD: usize = size_of::<usize>();
        let (kernel, device) = (self.must_be(Object::Kernel)?.handle, device.must_be(Object::Device)?.handle);
        let (name, mut size) = (cl::KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, vec![0; WORD]);
        // SAFETY: the input and the answer are each a word. The extension's function also serves OpenCL 1.2.
        check(unsafe {
            let query = self.driver.function::<SubGroupQuery>(clGetKernelSubGroupInfoKHR)?;
            query(kernel, device, name, WORD, &64, WORD, size.as_mut_ptr(), null_mut())
        })?;
        Ok(size)
    }

    /// The object of this kind that this one belongs to, and keeps alive. A memory object's is the one that it is a
    /// view of.
    pub fn its(self, kind: Object) -> Result<Self, i32> {
        let name = match (self.kind, kind) {
            (Object::Device, Object::Platform) => cl::DEVICE_PLATFORM,
            (Object::Queue, Object::Device) => cl::QUEUE_DEVICE,
            (Object::Queue, Object::Context) => cl::QUEUE_CONTEXT,
            (Object::Program, Object::Context) => cl::PROGRAM_CONTEXT,
            (Object::Kernel, Object::Program) => cl::KERNEL_PROGRAM,
            (Object::Memory, Object::Memory) => cl::MEM_ASSOCIATED_MEMOBJECT,
            _ => return Err(cl::INVALID_VALUE),
        };
        match self.info(name)? {
            0 => Err(cl::INVALID_VALUE),
            handle => Ok(Self { kind, handle, ..self }),
        }
    }

    /// A program's devices, or up to 64 of a platform's, which some drivers then start. Empty if the driver will not say.
    pub fn devices(self) -> Vec<Self> {
        let handles = match self.kind {
            Object::Program => self
                .bytes(cl::PROGRAM_DEVICES)
                .map(|list| Vec::from_iter(memory::numbers(&list, size_of::<usize>()).map(|handle| handle as usize))),
            _ => self.platforms_devices(),
        };
        handles.into_iter().flatten().map(|handle| Self { kind: Object::Device, handle, ..self }).collect()
    }

    fn platforms_devices(self) -> Result<Vec<usize>, i32> {
        type GetDeviceIds = unsafe extern "system-unwind" fn(usize, u64, u32, *mut usize, *mut u32) -> i32;
        let (platform, mut devices, mut count) = (self.must_be(Object::Platform)?.handle, vec![0; 64], 0);
        // SAFETY: `devices` has the room that it is said to have.
        check(unsafe {
            let get = self.driver.function::<GetDeviceIds>(clGetDeviceIDs)?;
            get(platform, cl::DEVICE_TYPE_ALL, 64, devices.as_mut_ptr(), &mut count)
        })?;
        devices.truncate(count as usize);
        Ok(devices)
    }

    /// Whether a device is of one of these `CL_DEVICE_TYPE_*`.
    pub fn has_type(self, types: u64) -> bool {
        self.info::<u64>(cl::DEVICE_TYPE).is_ok_and(|own| own & types != 0)
    }

    /// The name of a device's platform, or nothing.
    pub fn platform_name(self) -> Vec<u8> {
        self.its(Object::Platform).and_then(|platform| platform.bytes(cl::PLATFORM_NAME)).unwrap_or_default()
    }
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
