//! The jobs of a [`super::Prober`], which call loaders and drivers in a worker process.

use std::error::Error;
use std::ffi::{OsStr, OsString, c_char, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use anyhow::{Context as _, Result, anyhow, ensure};
use clscope_format::api::{Function, cl};
use clscope_format::layout::env;
use clscope_os::{self as os, Environment, Process, is_loader};
use clscope_worker::{Channel, Handler, Job};
use libloading::Library;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_WRITE_ONLY};
use opencl3::platform::{Platform, get_platforms};
use opencl3::program::Program;
use serde::{Deserialize, Serialize};

use super::{FoundDevice, FoundLoader};

pub const JOBS: &[Handler] = &[
    Handler::of::<LoadLibrary>(),
    Handler::of::<CountPlatforms>(),
    Handler::of::<DescribeLoader>(),
    Handler::of::<RunKernel>(),
];

#[derive(Serialize, Deserialize)]
pub struct LoadLibrary(pub OsString);

impl Job for LoadLibrary {
    const NAME: &'static str = "library";
    type Answer = Result<PathBuf, String>;

    fn run(self, _: &Channel<Self::Answer>) -> Self::Answer {
        locate(&self.0).map_err(with_causes)
    }
}

#[derive(Serialize, Deserialize)]
pub struct CountPlatforms(pub OsString);

impl Job for CountPlatforms {
    const NAME: &'static str = "driver";
    type Answer = Result<u32, String>;

    fn run(self, _: &Channel<Self::Answer>) -> Self::Answer {
        count_platforms(&self.0).map_err(with_causes)
    }
}

#[derive(Serialize, Deserialize)]
pub struct DescribeLoader(pub OsString);

impl Job for DescribeLoader {
    const NAME: &'static str = "loader";
    type Answer = Result<FoundLoader, String>;

    fn prepare(&self, environment: &mut Environment, _: &Path) {
        environment.use_loader(Some(&self.0));
    }

    fn run(self, _: &Channel<Self::Answer>) -> Self::Answer {
        describe_loader(&self.0).map_err(with_causes)
    }
}

#[derive(Serialize, Deserialize)]
pub struct RunKernel {
    pub device: usize,
}

impl Job for RunKernel {
    const NAME: &'static str = "kernel";
    type Answer = Result<(), String>;

    fn run(self, _: &Channel<Self::Answer>) -> Self::Answer {
        run_kernel(self.device).map_err(with_causes)
    }
}

fn with_causes(error: anyhow::Error) -> String {
    format!("{error:#}")
}

/// Loads a library, and never unloads it: few drivers survive that.
fn load(library: &OsStr) -> Result<&'static Library> {
    // SAFETY: its constructors run, and this process exists to see what they do.
    let loaded = unsafe { Library::new(library) };
    let loaded = loaded.map_err(|error| error.source().unwrap_or(&error).to_string());
    let loaded = loaded.map_err(|error| anyhow!(os::why_not_loaded(library.as_ref(), error)))?;
    Ok(Box::leak(Box::new(loaded)))
}

/// Counts a driver's platforms. It asks each for its devices too, since that is where many drivers start up.
fn count_platforms(library: &OsStr) -> Result<u32> {
    type Lookup = unsafe extern "system" fn(*const c_char) -> Option<GetPlatformIds>;
    type GetPlatformIds = unsafe extern "system" fn(u32, *mut *const *const usize, *mut u32) -> i32;
    type GetDeviceIds = unsafe extern "system" fn(*const *const usize, u64, u32, *mut c_void, *mut u32) -> i32;
    const NOT_A_DRIVER: &str = "it is not an OpenCL driver (it lacks clIcdGetPlatformIDsKHR)";
    let (mut platforms, mut count) = ([std::ptr::null(); 16], 0);
    // SAFETY: these are the calls that `cl_khr_icd` has a loader make; a platform begins with a
    // pointer to its dispatch table.
    unsafe {
        let lookup = load(library)?.get::<Lookup>(b"clGetExtensionFunctionAddress").ok().context(NOT_A_DRIVER)?;
        lookup(c"clIcdGetPlatformIDsKHR".as_ptr()).context(NOT_A_DRIVER)?(16, platforms.as_mut_ptr(), &mut count);
        for platform in platforms.into_iter().take(count as usize).filter(|platform| !platform.is_null()) {
            let entry = *(*platform).add(Function::clGetDeviceIDs.spec().slot.unwrap_or_default());
            if let Some(get_devices) = std::mem::transmute::<usize, Option<GetDeviceIds>>(entry) {
                get_devices(platform, cl::DEVICE_TYPE_ALL, 0, null_mut(), &mut 0);
            }
        }
    }
    Ok(count)
}

/// Every device, in the loader's order.
pub fn devices() -> Vec<(Platform, Device)> {
    let of_platform = |platform: Platform| {
        platform
            .get_devices(cl::DEVICE_TYPE_ALL)
            .unwrap_or_default()
            .into_iter()
            .map(move |id| (platform, Device::new(id)))
    };
    get_platforms().unwrap_or_default().into_iter().flat_map(of_platform).collect()
}

fn locate(library: &OsStr) -> Result<PathBuf> {
    load(library)?;
    Ok(Process::this().mapped_files().into_iter().find(|file| is_loader(file)).unwrap_or_else(|| library.into()))
}

fn describe_loader(library: &OsStr) -> Result<FoundLoader> {
    // On Windows, a launcher would have put it in.
    std::env::var_os(env::AGENT).filter(|_| cfg!(windows)).inspect(|agent| _ = load(agent));
    let path = locate(library)?;
    let describe = |(platform, device): (Platform, Device)| FoundDevice {
        name: device.name().unwrap_or_default().trim().to_owned(),
        kind: match device.dev_type().unwrap_or(0) {
            kind if kind & cl::DEVICE_TYPE_CPU != 0 => "cpu",
            kind if kind & cl::DEVICE_TYPE_GPU != 0 => "gpu",
            _ => "other",
        }
        .to_owned(),
        platform: platform.name().unwrap_or_default(),
        version: device.version().unwrap_or_default(),
        driver: device.driver_version().unwrap_or_default(),
    };
    let platforms = get_platforms().map_or(0, |platforms| platforms.len());
    Ok(FoundLoader { path, platforms, devices: devices().into_iter().map(describe).collect() })
}

fn run_kernel(device: usize) -> Result<()> {
    // Long enough to be sampled: tens of milliseconds on one core.
    const SOURCE: &str = "__kernel void squares(__global uint *out) {
        uint i = get_global_id(0), x = i;
        for (uint round = 0; round < ROUNDS; round++) x = x * x + round;
        out[i] = x;
    }";
    const ROUNDS: u32 = 1 << 18;
    const ITEMS: usize = 512;
    let (_, device) = *devices().get(device).context("the device has gone")?;
    let context = Context::from_device(&device).context("creating a context")?;
    let queue = CommandQueue::create_default(&context, 0).context("creating a queue")?;
    let program = Program::create_and_build_from_source(&context, SOURCE, &format!("-DROUNDS={ROUNDS}"))
        .map_err(|log| anyhow!("building a kernel: {log}"))?;
    let kernel = Kernel::create(&program, "squares").context("creating a kernel")?;
    let mut squares = [0_u32; ITEMS];
    // SAFETY: the buffer has a `uint` for each work-item, and the read is blocking.
    unsafe {
        let buffer =
            Buffer::<u32>::create(&context, CL_MEM_WRITE_ONLY, ITEMS, null_mut()).context("creating a buffer")?;
        ExecuteKernel::new(&kernel)
            .set_arg(&buffer)
            .set_global_work_size(ITEMS)
            .enqueue_nd_range(&queue)
            .context("launching")?;
        queue.enqueue_read_buffer(&buffer, 1, 0, &mut squares, &[]).context("reading the result")?;
    }
    let expected = |start| (0..ROUNDS).fold(start, |x: u32, round| x.wrapping_mul(x).wrapping_add(round));
    ensure!(
        [0, 1, ITEMS - 1].into_iter().all(|item| squares[item] == expected(item as u32)),
        "the kernel gave a wrong result"
    );
    Ok(())
}
