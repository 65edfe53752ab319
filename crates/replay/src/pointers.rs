//! Memory that a kernel is given by its address. A device that lacks unified shared memory gets shared virtual memory.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use cl3::{command_queue, kernel, memory};
use clscope_format::api::cl;
use clscope_format::capture::{Memory, Unified};

use crate::ReplayDevice;
use crate::device::Handle;

/// `CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL`, and the same for device and shared memory.
const INDIRECT_ACCESS: [u32; 3] = [0x4200, 0x4201, 0x4202];

type OnHost = unsafe extern "system" fn(Handle, *const u64, usize, u32, *mut i32) -> Handle;
type OnDevice = unsafe extern "system" fn(Handle, Handle, *const u64, usize, u32, *mut i32) -> Handle;
type Memcpy = unsafe extern "system" fn(Handle, u32, Handle, Handle, usize, u32, *const Handle, *mut Handle) -> i32;
type SetArgument = unsafe extern "system" fn(Handle, u32, Handle) -> i32;

/// The functions for one allocation.
#[derive(Clone, Copy)]
pub(crate) struct Addressing<'a> {
    device: &'a ReplayDevice,
    /// `None` for shared virtual memory.
    unified: Option<Unified>,
}

fn check(status: i32) -> Result<(), i32> {
    if status == cl::SUCCESS { Ok(()) } else { Err(status) }
}

impl<'a> Addressing<'a> {
    pub fn of(memory: &Memory, device: &'a ReplayDevice) -> Self {
        let is_offered = |_: &Unified| device.text(cl::DEVICE_EXTENSIONS).contains("cl_intel_unified_shared_memory");
        Self { device, unified: memory.unified_kind().filter(is_offered) }
    }

    /// # Safety
    /// `F` is the type of the function of this name.
    unsafe fn function<F>(self, name: &CStr) -> Result<F, i32> {
        let platform = self.device.number(cl::DEVICE_PLATFORM).ok_or(cl::INVALID_OPERATION)? as usize as Handle;
        let runtime = cl3::load_library().as_ref().map_err(|_| cl::PLATFORM_NOT_FOUND_KHR)?;
        let address = runtime.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr());
        let address = address.filter(|address| !address.is_null()).ok_or(cl::INVALID_OPERATION)?;
        // SAFETY: passed on to the caller.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }

    /// The memory lasts as long as the process.
    pub fn allocate(self, size: usize) -> Result<Handle, i32> {
        let (context, device, mut status) = (self.device.context.0, self.device.id, 0);
        // SAFETY: the functions have these types, and the device is the context's.
        let address = unsafe {
            let on_device =
                |name, status| Ok::<_, i32>(self.function::<OnDevice>(name)?(context, device, null(), size, 0, status));
            match self.unified {
                None => memory::svm_alloc(context, cl::MEM_READ_WRITE, size, 0)?,
                Some(Unified::Host) => {
                    self.function::<OnHost>(c"clHostMemAllocINTEL")?(context, null(), size, 0, &mut status)
                }
                Some(Unified::Device) => on_device(c"clDeviceMemAllocINTEL", &raw mut status)?,
                Some(Unified::Shared) => on_device(c"clSharedMemAllocINTEL", &raw mut status)?,
            }
        };
        check(status).map(|()| address)
    }

    /// Makes a blocking copy, and returns its event.
    ///
    /// # Safety
    /// Both addresses have that many bytes.
    pub unsafe fn copy(self, to: Handle, from: Handle, size: usize) -> Result<Handle, i32> {
        let (queue, mut event) = (self.device.queue.0, null_mut());
        // SAFETY: the function has this type, and the caller vouches for the rest.
        unsafe {
            if self.unified.is_none() {
                return command_queue::enqueue_svm_mem_cpy(queue, 1, to, from, size, 0, null());
            }
            check(self.function::<Memcpy>(c"clEnqueueMemcpyINTEL")?(queue, 1, to, from, size, 0, null(), &mut event))?;
        }
        Ok(event)
    }

    pub fn set_argument(self, kernel: Handle, index: u32, address: Handle) -> Result<(), i32> {
        // SAFETY: the function has this type, and the address is only kept.
        unsafe {
            match self.unified {
                None => kernel::set_kernel_arg_svm_pointer(kernel, index, address),
                Some(_) => {
                    check(self.function::<SetArgument>(c"clSetKernelArgMemPointerINTEL")?(kernel, index, address))
                }
            }
        }
    }

    /// Lets a kernel reach these allocations through pointers within its arguments.
    pub fn allow_access(self, kernel: Handle, addresses: &[Handle]) -> Result<(), i32> {
        // SAFETY: each value is as long as said.
        let set = |name, size, value| unsafe { kernel::set_kernel_exec_info(kernel, name, size, value) };
        match self.unified {
            None => set(cl::KERNEL_EXEC_INFO_SVM_PTRS, size_of_val(addresses), addresses.as_ptr().cast()),
            // With only a list of the addresses, Intel's CPU runtime refuses the launch.
            Some(_) => INDIRECT_ACCESS.into_iter().try_for_each(|name| set(name, 4, std::ptr::from_ref(&1_u32).cast())),
        }
    }
}
