//! Facts that no argument holds, and that are gone once the program ends: what each device is,
//! what kernels are called and need, and what the compiler said.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns, Role, cl, param};
use clscope_format::record::Topic;

use crate::call::Call;
use crate::callbacks::Callback;
use crate::driver::Driver;
use crate::process::{Process, lock};
use crate::thread::Thread;

const DEVICE_FACTS: [u32; 15] = [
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
    cl::DEVICE_HOST_UNIFIED_MEMORY,
    cl::DEVICE_NATIVE_VECTOR_WIDTH_FLOAT,
];

/// Asked only of a device with the extension, since a driver may report a bad query to the program's callback.
const VENDOR_FACTS: [(&str, &[u32]); 2] = [
    (
        "cl_nv_device_attribute_query",
        &[
            cl::DEVICE_COMPUTE_CAPABILITY_MAJOR_NV,
            cl::DEVICE_COMPUTE_CAPABILITY_MINOR_NV,
            cl::DEVICE_WARP_SIZE_NV,
            cl::DEVICE_GPU_OVERLAP_NV,
        ],
    ),
    ("cl_amd_device_attribute_query", &[cl::DEVICE_GFXIP_MAJOR_AMD, cl::DEVICE_WAVEFRONT_WIDTH_AMD]),
];

/// None of these makes a driver compile, as asking for a program's binaries would.
const KERNEL_FACTS: [u32; 5] = [
    cl::KERNEL_WORK_GROUP_SIZE,
    cl::KERNEL_COMPILE_WORK_GROUP_SIZE,
    cl::KERNEL_LOCAL_MEM_SIZE,
    cl::KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
    cl::KERNEL_PRIVATE_MEM_SIZE,
];

/// What the log already says.
#[derive(Default)]
pub struct Described {
    devices: Mutex<BTreeSet<u64>>,
    /// The names of each program's kernels, since its latest build. Some libraries create one for every launch.
    kernels: Mutex<BTreeMap<u64, BTreeSet<Vec<u8>>>>,
    pub functions: Mutex<BTreeSet<Vec<u8>>>,
}

#[inline(always)]
pub fn concerns(function: Function) -> bool {
    let spec = function.spec();
    spec.role == Role::Build
        || matches!(spec.returns, Returns::Handle(Object::Queue | Object::Kernel))
        || matches!(function, clCreateKernelsInProgram | clCreateSubDevices | clCreateSubDevicesEXT)
        || matches!(function, clCreateImage | clCreateImage2D | clCreateImage3D | clCreateImageWithProperties)
        || matches!(function, clCreateImageWithPropertiesINTEL | clConvertImageAMD)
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
        clCreateKernel => kernel(thread, driver, call.returned, Some(call.args[param::clCreateKernel::program])),
        clCloneKernel => kernel(thread, driver, call.returned, None),
        clCreateKernelsInProgram => {
            use param::clCreateKernelsInProgram::*;
            for handle in created(kernels, num_kernels, num_kernels_ret) {
                kernel(thread, driver, handle, Some(call.args[program]));
            }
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
    for (_, names) in VENDOR_FACTS.into_iter().filter(|(extension, _)| gpu_has(driver, device, extension)) {
        names.iter().for_each(|&name| note(clGetDeviceInfo, device, name));
    }
    if let Ok(platform @ 1..) = driver.query::<usize>(clGetDeviceInfo, device, cl::DEVICE_PLATFORM) {
        note(clGetPlatformInfo, platform as u64, cl::PLATFORM_NAME);
        note(clGetPlatformInfo, platform as u64, cl::PLATFORM_VERSION);
    }
}

fn gpu_has(driver: Driver, device: u64, extension: &str) -> bool {
    let is_gpu = |kind: u64| kind & cl::DEVICE_TYPE_GPU != 0;
    let is_listed = |list: Vec<u8>| list.split(|byte| b" \0".contains(byte)).any(|name| name == extension.as_bytes());
    driver.query(clGetDeviceInfo, device, cl::DEVICE_TYPE).is_ok_and(is_gpu)
        && driver.query_bytes(clGetDeviceInfo, device, cl::DEVICE_EXTENSIONS).is_ok_and(is_listed)
}

/// A clone has no `program` here: its original has been described.
fn kernel(thread: &Thread, driver: Driver, kernel: u64, program: Option<u64>) {
    let Ok(name) = driver.query_bytes(clGetKernelInfo, kernel, cl::KERNEL_FUNCTION_NAME) else { return };
    let arguments = driver.query::<u32>(clGetKernelInfo, kernel, cl::KERNEL_NUM_ARGS).unwrap_or(0);
    thread.note(Topic::Kernel, kernel, arguments.into(), &name);
    crate::timing::thinning::note_kernel(kernel, &name);
    let Some(program) = program else { return };
    if lock(&Process::current().described.kernels).entry(program).or_default().insert(name) {
        driver
            .program_devices(program)
            .into_iter()
            .for_each(|device| work_groups(thread, driver, kernel, program, device));
    }
}

fn work_groups(thread: &Thread, driver: Driver, kernel: u64, program: u64, device: u64) {
    // A program may have been built for only some of its devices.
    if !driver.build_info(program, device, cl::PROGRAM_BUILD_STATUS).is_ok_and(|status| status == [0; 4]) {
        return;
    }
    let spills = gpu_has(driver, device, "cl_intel_required_subgroup_size").then_some(cl::KERNEL_SPILL_MEM_SIZE_INTEL);
    for name in KERNEL_FACTS.into_iter().chain(spills) {
        if let Ok(answer) = driver.work_group_info(kernel, device, name) {
            thread.note(Topic::WorkGroup, kernel, device, &[&name.to_le_bytes()[..], &answer].concat());
        }
    }
}

pub fn build(thread: &Thread, driver: Driver, program: u64) {
    lock(&Process::current().described.kernels).remove(&program);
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
