//! Metadata that no argument holds, and that is gone once the program ends: what each device is, what kernels are
//! called and need, and what the compiler said.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns, Role, cl, param};
use clscope_format::record::Topic;

use crate::call::Call;
use crate::callbacks::Callback;
use crate::driver::Live;
use crate::process::{Process, lock};
use crate::thread::Thread;
use crate::{binaries, os};

const DEVICE_QUERIES: [u32; 15] = [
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

/// Vendors' device queries. Each is asked only of a device with the extension, since a driver may report a bad query to
/// the program's callback.
const VENDOR_QUERIES: [(&str, &[u32]); 3] = [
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
    (
        INTELS_QUERIES,
        &[cl::DEVICE_IP_VERSION_INTEL, cl::DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL, cl::DEVICE_NUM_THREADS_PER_EU_INTEL],
    ),
];

const INTELS_QUERIES: &str = "cl_intel_device_attribute_query";

/// The work-group queries for a kernel. None of these makes a driver compile, as asking for a program's binaries would.
const KERNEL_QUERIES: [u32; 5] = [
    cl::KERNEL_WORK_GROUP_SIZE,
    cl::KERNEL_COMPILE_WORK_GROUP_SIZE,
    cl::KERNEL_LOCAL_MEM_SIZE,
    cl::KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
    cl::KERNEL_PRIVATE_MEM_SIZE,
];

/// The devices, kernels and functions that the log already describes.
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
        || matches!(function, clGetProgramInfo | clCreateProgramWithBinary)
}

#[inline(always)]
pub fn after(call: &Call<'_>, callback: Option<Callback>) {
    if concerns(call.function) {
        // Drivers read their files to answer.
        os::unnoticed(|| describe_result(call, callback));
    }
}

fn describe_result(call: &Call<'_>, callback: Option<Callback>) {
    let thread = call.thread;
    match (call.function, call.created()) {
        // Asking about a build that is still running could wait for it.
        _ if callback.is_some_and(|callback| !callback.build_has_finished()) => {}
        (clLinkProgram, Some(program)) => build(thread, program),
        (clBuildProgram | clCompileProgram, _)
            if matches!(
                call.status,
                cl::SUCCESS | cl::BUILD_PROGRAM_FAILURE | cl::COMPILE_PROGRAM_FAILURE | cl::INVALID_BUILD_OPTIONS
            ) =>
        {
            build(thread, call.object(param::clBuildProgram::program));
        }
        _ if !call.succeeded() => {}
        (clGetProgramInfo, _) => binaries::note_fetch(call),
        (clCreateProgramWithBinary, _) => _ = binaries::note_load(call),
        (clCreateKernel, Some(new)) => kernel(thread, new, Some(call.object(param::clCreateKernel::program))),
        (clCloneKernel, Some(new)) => kernel(thread, new, None),
        (clCreateKernelsInProgram, _) => {
            use param::clCreateKernelsInProgram::{kernels, program};
            call.objects(kernels).for_each(|new| kernel(thread, new, Some(call.object(program))));
        }
        (clCreateSubDevices | clCreateSubDevicesEXT, _) => {
            use param::clCreateSubDevices::{in_device, out_devices};
            device(thread, call.object(in_device));
            for new in call.objects(out_devices) {
                // The handle may have been another sub-device's before.
                lock(&Process::current().described.devices).remove(&new.handle());
                device(thread, new);
            }
        }
        (_, Some(new)) if new.kind() == Object::Queue => {
            device(thread, call.object(param::clCreateCommandQueue::device))
        }
        (_, Some(new)) => {
            if let Ok(size) = new.image_info::<usize>(cl::IMAGE_ELEMENT_SIZE) {
                thread.note(Topic::PixelSize, new.handle(), size as u64, &[]);
            }
        }
        _ => {}
    }
}

fn device(thread: &Thread, device: Live<'_>) {
    if !lock(&Process::current().described.devices).insert(device.handle()) {
        return;
    }
    let note = |asked: Live<'_>, name: u32| {
        if let Ok(value) = asked.bytes(name) {
            thread.note(Topic::Device, device.handle(), name.into(), &value);
        }
    };
    DEVICE_QUERIES.into_iter().for_each(|name| note(device, name));
    for (_, names) in VENDOR_QUERIES.into_iter().filter(|(extension, _)| gpu_has(device, extension)) {
        names.iter().for_each(|&name| note(device, name));
    }
    if let Ok(platform) = device.its(Object::Platform) {
        note(platform, cl::PLATFORM_NAME);
        note(platform, cl::PLATFORM_VERSION);
    }
}

fn gpu_has(device: Live<'_>, extension: &str) -> bool {
    let is_listed = |list: Vec<u8>| list.split(|byte| b" \0".contains(byte)).any(|name| name == extension.as_bytes());
    device.has_type(cl::DEVICE_TYPE_GPU) && device.bytes(cl::DEVICE_EXTENSIONS).is_ok_and(is_listed)
}

/// Logs a kernel's name and needs. A clone has no `program` here: its original has been described.
fn kernel(thread: &Thread, kernel: Live<'_>, program: Option<Live<'_>>) {
    let Ok(name) = kernel.bytes(cl::KERNEL_FUNCTION_NAME) else { return };
    let arguments = kernel.info::<u32>(cl::KERNEL_NUM_ARGS).unwrap_or(0);
    thread.note(Topic::Kernel, kernel.handle(), arguments.into(), &name);
    crate::timing::launch_sampling::note_kernel(kernel.handle(), &name);
    let Some(program) = program else { return };
    let is_first =
        lock(&Process::current().described.kernels).entry(program.handle()).or_default().insert(name.clone());
    crate::stacks::note_kernel(kernel.handle(), program.handle(), &name, is_first);
    if is_first {
        program.devices().into_iter().for_each(|device| work_groups(thread, kernel, program, device));
    }
}

fn work_groups(thread: &Thread, kernel: Live<'_>, program: Live<'_>, device: Live<'_>) {
    // A program may have been built for only some of its devices.
    if !program.bytes_for(device, cl::PROGRAM_BUILD_STATUS).is_ok_and(|status| status == [0; 4]) {
        return;
    }
    let note = |name: u32, answer: Result<Vec<u8>, i32>| {
        if let Ok(answer) = answer {
            let value = [&name.to_le_bytes()[..], &answer].concat();
            thread.note(Topic::WorkGroup, kernel.handle(), device.handle(), &value);
        }
    };
    let ask = |name| note(name, kernel.bytes_for(device, name));
    KERNEL_QUERIES.into_iter().for_each(ask);
    if gpu_has(device, "cl_intel_required_subgroup_size") {
        ask(cl::KERNEL_SPILL_MEM_SIZE_INTEL);
        note(cl::KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, kernel.sub_group_size(device));
    }
    if gpu_has(device, INTELS_QUERIES) {
        ask(cl::KERNEL_REGISTER_COUNT_INTEL);
    }
}

pub fn build(thread: &Thread, program: Live<'_>) {
    lock(&Process::current().described.kernels).remove(&program.handle());
    for target in program.devices() {
        device(thread, target);
        for (topic, name) in [(Topic::BuildLog, cl::PROGRAM_BUILD_LOG), (Topic::BuildStatus, cl::PROGRAM_BUILD_STATUS)]
        {
            if let Ok(value) = program.bytes_for(target, name) {
                thread.note(topic, program.handle(), target.handle(), &value);
            }
        }
    }
}
