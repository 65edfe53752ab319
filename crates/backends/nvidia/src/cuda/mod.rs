//! Runs a captured dispatch's adapted PTX under CUDA's driver.

mod images;
mod launch;
mod memory;

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};

use clscope_format::problem::Code;
use clscope_model::Problem;
pub use launch::Launch;
use libloading::Library;
pub use memory::Memory;

use crate::cannot_sample;
use crate::ffi::{self, Failure, functions};

pub type Handle = *mut c_void;
type Address = u64;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const MULTIPROCESSOR_COUNT: i32 = 16;
const MAX_THREADS_PER_MULTIPROCESSOR: i32 = 39;

pub struct Cuda {
    library: &'static Library,
    pub context: Handle,
    pub device: i32,
}

functions!(Cuda {
    cuInit(flags: u32);
    cuGetErrorName(status: i32, name: *mut *const c_char);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    cuCtxSetCurrent(context: Handle);
    cuCtxSynchronize();
    cuModuleLoadDataEx(module: *mut Handle, image: *const u8, count: u32, options: *const i32, values: *mut usize);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut Address, size: *mut usize, module: Handle, name: *const c_char);
    cuFuncSetAttribute(function: Handle, attribute: i32, value: i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(groups: *mut i32, function: Handle, size: i32, shared: usize);
    cuLaunchKernel(function: Handle, groups_x: u32, groups_y: u32, groups_z: u32, x: u32, y: u32, z: u32, shared: u32, stream: Handle, parameters: *const *const u8, extra: Handle);
    cuEventCreate(event: *mut Handle, flags: u32);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    cuMemAlloc_v2(address: *mut Address, size: usize);
    cuMemcpyHtoD_v2(target: Address, source: *const u8, size: usize);
    cuMemcpyDtoH_v2(target: *mut u8, source: Address, size: usize);
    cuMemcpyDtoDAsync_v2(target: Address, source: Address, size: usize, stream: Handle);
    cuMemcpy3DAsync_v2(copy: *const images::Copy3d, stream: Handle);
    cuArray3DCreate_v2(array: *mut Handle, description: *const images::ArrayDescription);
    cuTexObjectCreate(texture: *mut u64, resource: *const images::Resource, description: *const images::Texture, view: Handle);
    cuSurfObjectCreate(surface: *mut u64, resource: *const images::Resource);
});

/// A module, and one function in it.
#[derive(Clone, Copy)]
pub struct Loaded {
    module: Handle,
    function: Handle,
}

impl Cuda {
    /// Loads the CUDA driver, and returns it with the number of devices.
    fn load_driver() -> Result<(Self, i32), Problem> {
        let library = ffi::load(LIBRARY.as_ref())
            .map_err(|error| cannot_sample(format!("CUDA's driver does not load ({error})")))?;
        let (cuda, mut count) = (Self { library, context: null_mut(), device: 0 }, 0);
        // SAFETY: the output is an `int`.
        cuda.check(unsafe { cuda.cuInit(0).and_then(|()| cuda.cuDeviceGetCount(&mut count)) })?;
        Ok((cuda, count))
    }

    /// The machine's only GPU, with no context: that would take memory from the program, or keep it off an exclusive
    /// device.
    pub fn only_device() -> Result<Self, Problem> {
        let (cuda, count) = Self::load_driver()?;
        let several =
            || Problem::note(Code::NoCounters, "there are several GPUs.", "Choose one with CUDA_VISIBLE_DEVICES.");
        (count == 1).then_some(cuda).ok_or_else(several)
    }

    /// The GPU with this `uuid`, as OpenCL gives it, with no context yet.
    pub fn device(uuid: &[u8]) -> Result<Self, Problem> {
        let (cuda, count) = Self::load_driver()?;
        let is_wanted = |&device: &i32| {
            let mut own = [0; 16];
            // SAFETY: the output has the room.
            unsafe { cuda.cuDeviceGetUuid_v2(&mut own, device) }.is_ok() && own == uuid
        };
        let found = (0..count).find(is_wanted).or((count == 1).then_some(0));
        Ok(Self { device: found.ok_or_else(|| cannot_sample("CUDA does not offer its device"))?, ..cuda })
    }

    pub fn with_context(self) -> Result<Self, Problem> {
        let mut context = null_mut();
        // SAFETY: the output is a handle.
        self.check(unsafe {
            self.cuDevicePrimaryCtxRetain(&mut context, self.device).and_then(|()| self.cuCtxSetCurrent(context))
        })?;
        Ok(Self { context, ..self })
    }

    pub(crate) fn check(&self, result: Result<(), Failure>) -> Result<(), Problem> {
        result.map_err(|Failure(function, status)| {
            let mut name = null();
            // SAFETY: the name is a static string, or stays null.
            let name =
                unsafe { self.cuGetErrorName(status, &mut name).map_or(status.to_string(), |()| ffi::text(name)) };
            cannot_sample(format!("{function} gave {name}"))
        })
    }

    fn attribute(&self, attribute: i32) -> u64 {
        let mut value = 1;
        // SAFETY: the output is an `int`.
        let _ = unsafe { self.cuDeviceGetAttribute(&mut value, attribute, self.device) };
        value as u64
    }

    pub fn multiprocessors(&self) -> u64 {
        self.attribute(MULTIPROCESSOR_COUNT)
    }

    fn threads_per_multiprocessor(&self) -> u64 {
        self.attribute(MAX_THREADS_PER_MULTIPROCESSOR)
    }

    pub fn finish(&self) -> Result<(), Problem> {
        // SAFETY: takes nothing.
        self.check(unsafe { self.cuCtxSynchronize() })
    }

    /// Compiles PTX with line tables, heeding those of OpenCL's build `options` that concern this step.
    ///
    /// CUDA's linker would hand over the cubin, but it makes relocatable code, which is not what OpenCL runs.
    pub fn compile(&self, ptx: &str, options: &str, name: &str) -> Result<Loaded, Problem> {
        const MAX_REGISTERS: i32 = 0;
        const OPTIMIZATION_LEVEL: i32 = 7;
        const LINE_INFO: i32 = 13;
        let number =
            |option| options.split_once(option)?.1.split([' ', '=']).find(|word| !word.is_empty())?.parse().ok();
        let mut settings = vec![(LINE_INFO, 1)];
        settings.extend(number("-cl-nv-maxrregcount").map(|most| (MAX_REGISTERS, most)));
        let level = number("-cl-nv-opt-level").or(options.contains("-cl-opt-disable").then_some(0));
        settings.extend(level.map(|level| (OPTIMIZATION_LEVEL, level)));
        self.load_with(c_string(ptx)?.as_bytes_with_nul(), settings, name)
    }

    /// Loads a cubin that the driver made.
    pub fn load(&self, cubin: &[u8], name: &str) -> Result<Loaded, Problem> {
        self.load_with(cubin, Vec::new(), name)
    }

    fn load_with(&self, image: &[u8], mut settings: Vec<(i32, usize)>, name: &str) -> Result<Loaded, Problem> {
        const ERROR_LOG: i32 = 5;
        const ERROR_LOG_SIZE: i32 = 6;
        let mut log = vec![0_u8; 4096];
        settings.extend([(ERROR_LOG, log.as_mut_ptr() as usize), (ERROR_LOG_SIZE, log.len() - 1)]);
        let (keys, mut values): (Vec<_>, Vec<_>) = settings.into_iter().unzip();
        let (name, mut module, mut function) = (c_string(name)?, null_mut(), null_mut());
        // SAFETY: the image is a C string or a whole cubin, and the log stays a C string.
        let (loaded, complaints) = unsafe {
            let loaded = self
                .cuModuleLoadDataEx(&mut module, image.as_ptr(), keys.len() as u32, keys.as_ptr(), values.as_mut_ptr())
                .and_then(|()| self.cuModuleGetFunction(&mut function, module, name.as_ptr()));
            (loaded, ffi::text(log.as_ptr().cast()))
        };
        self.check(loaded).map_err(|problem| problem.with_evidence(complaints.lines().take(5).map(str::to_owned)))?;
        Ok(Loaded { module, function })
    }
}

fn c_string(text: &str) -> Result<CString, Problem> {
    CString::new(text).map_err(|_| cannot_sample("its PTX holds a zero byte"))
}
