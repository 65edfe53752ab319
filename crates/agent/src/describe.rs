//! Facts that no argument holds, and that are gone once the program ends: what each device is,
//! what kernels are called, and what the compiler said.

use std::collections::BTreeSet;
use std::sync::Mutex;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns, Role, cl, param};
use clscope_format::record::Topic;

use crate::call::Call;
use crate::callbacks::Callback;
use crate::driver::Driver;
use crate::process::{Process, lock};
use crate::thread::Thread;

const DEVICE_FACTS: [u32; 13] = [
    cl::DEVICE_NAME,
    cl::DEVICE_VENDOR,
    cl::DEVICE_VERSION,
    cl::DRIVER_VERSION,
    cl::DEVICE_TYPE,
    cl::DEVICE_PLATFORM,
    cl::DEVICE_MAX_COMPUTE_UNITS,
    cl::DEVICE_MAX_CLOCK_FREQUENCY,
    cl::DEVICE_MAX_WORK_GROUP_SIZE,
    cl::DEVICE_MAX_WORK_ITEM_SIZES,
    cl::DEVICE_MAX_MEM_ALLOC_SIZE,
    cl::DEVICE_GLOBAL_MEM_SIZE,
    cl::DEVICE_LOCAL_MEM_SIZE,
];

/// What the log already says.
#[derive(Default)]
pub struct Described {
    devices: Mutex<BTreeSet<u64>>,
    pub functions: Mutex<BTreeSet<Vec<u8>>>,
}

#[inline(always)]
pub fn concerns(function: Function) -> bool {
    let spec = function.spec();
    spec.role == Role::Build
        || matches!(spec.returns, Returns::Handle(Object::Queue | Object::Kernel))
        || matches!(function, clCreateKernelsInProgram | clCreateSubDevices | clCreateSubDevicesEXT)
        || matches!(function, clCreateImage | clCreateImage2D | clCreateImage3D | clCreateImageWithProperties)
}

#[inline(always)]
pub fn after(call: &Call<'_>, callback: Option<Callback>) {
    if concerns(call.function) {
        describe_result(call, callback);
    }
}

fn describe_result(call: &Call<'_>, callback: Option<Callback>) {
    let (thread, driver) = (call.thread, call.driver());
    let created =
        |list, capacity: usize, count| call.handles(list, call.output(count, 4).unwrap_or(0).min(call.args[capacity]));
    match call.function {
        // Asking about a build that is still running could wait for it.
        _ if callback.is_some_and(|callback| !callback.build_has_finished()) => {}
        clLinkProgram if call.returned != 0 => build(thread, driver, call.returned),
        clBuildProgram | clCompileProgram
            if matches!(
                call.status,
                cl::SUCCESS | cl::BUILD_PROGRAM_FAILURE | cl::COMPILE_PROGRAM_FAILURE | cl::INVALID_BUILD_OPTIONS
            ) =>
        {
            build(thread, driver, call.args[param::clBuildProgram::program]);
        }
        _ if !call.succeeded() => {}
        clCreateKernel | clCloneKernel => kernel(thread, driver, call.returned),
        clCreateKernelsInProgram => {
            use param::clCreateKernelsInProgram::*;
            created(kernels, num_kernels, num_kernels_ret).for_each(|handle| kernel(thread, driver, handle));
        }
        clCreateSubDevices | clCreateSubDevicesEXT => {
            use param::clCreateSubDevices::*;
            device(thread, driver, call.args[in_device]);
            for handle in created(out_devices, num_devices, num_devices_ret) {
                // The handle may have been another sub-device's before.
                lock(&Process::current().described.devices).remove(&handle);
                device(thread, driver, handle);
            }
        }
        function => match function.spec().returns {
            Returns::Handle(Object::Queue) => device(thread, driver, call.args[param::clCreateCommandQueue::device]),
            Returns::Handle(Object::Memory) => {
                if let Ok(size) = driver.query::<usize>(clGetImageInfo, call.returned, cl::IMAGE_ELEMENT_SIZE) {
                    thread.note(Topic::PixelSize, call.returned, size as u64, &[]);
                }
            }
            _ => {}
        },
    }
}

fn device(thread: &Thread, driver: Driver, device: u64) {
    if !lock(&Process::current().described.devices).insert(device) {
        return;
    }
    let note = |function, handle, name: u32| {
        if let Ok(value) = driver.query_bytes(function, handle, name) {
            thread.note(Topic::Device, device, name.into(), &value);
        }
    };
    DEVICE_FACTS.into_iter().for_each(|name| note(clGetDeviceInfo, device, name));
    if let Ok(platform @ 1..) = driver.query::<usize>(clGetDeviceInfo, device, cl::DEVICE_PLATFORM) {
        note(clGetPlatformInfo, platform as u64, cl::PLATFORM_NAME);
        note(clGetPlatformInfo, platform as u64, cl::PLATFORM_VERSION);
    }
}

fn kernel(thread: &Thread, driver: Driver, kernel: u64) {
    if let Ok(name) = driver.query_bytes(clGetKernelInfo, kernel, cl::KERNEL_FUNCTION_NAME) {
        let arguments = driver.query::<u32>(clGetKernelInfo, kernel, cl::KERNEL_NUM_ARGS).unwrap_or(0);
        thread.note(Topic::Kernel, kernel, arguments.into(), &name);
    }
}

pub fn build(thread: &Thread, driver: Driver, program: u64) {
    for handle in driver.program_devices(program) {
        device(thread, driver, handle);
        for (topic, name) in [(Topic::BuildLog, cl::PROGRAM_BUILD_LOG), (Topic::BuildStatus, cl::PROGRAM_BUILD_STATUS)]
        {
            if let Ok(value) = driver.build_info(program, handle, name) {
                thread.note(topic, program, handle, &value);
            }
        }
    }
}
