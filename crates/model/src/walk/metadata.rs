//! What the agent found out for itself, and the gaps that it owned up to.

use std::collections::BTreeSet;

use clscope_format::api::{Object, cl};
use clscope_format::problem::Code;
use clscope_format::provenance::Lookup;
use clscope_format::record::{Injection, LineTables, MetadataRecord, Topic};
use clscope_format::wire::little_endian;

use super::catalog::Catalog;
use super::objects::Detail;
use super::{ProcessState, programs};
use crate::{Device, Kernel, KernelFacts, KernelState, Problem, Run, count_of};

#[derive(Default)]
pub struct Gaps {
    /// A line for each gap in a thread's frames, with its process.
    pub missing_frames: Vec<(usize, String)>,
    interrupted: BTreeSet<usize>,
    unknown_functions: BTreeSet<String>,
    not_hooked: BTreeSet<String>,
    came_late: bool,
    stopped: Vec<Problem>,
}

pub(super) fn apply(
    record: MetadataRecord<'_>,
    ns: u64,
    index: usize,
    state: &mut ProcessState,
    catalog: &mut Catalog,
    gaps: &mut Gaps,
) {
    let MetadataRecord { topic, subject, key, value } = record;
    let (objects, process) = (&mut state.objects, &mut catalog.run.processes[index]);
    match topic {
        Topic::Process => {
            (process.pid, process.parent_pid) = (subject, Some(key));
            process.command = value.split_inclusive(|&byte| byte == 0).map(text).collect();
        }
        Topic::Attached => {
            let injection =
                [Injection::Layer, Injection::Exports].into_iter().find(|&injection| injection as u64 == key);
            let injection = injection.unwrap_or(Injection::Injector);
            process.loaders.push((text(value), injection));
        }
        Topic::Device => {
            let device = objects.local_device(subject);
            describe_device(&mut objects.devices[device].description, key as u32, value);
        }
        Topic::Kernel => {
            if let Some(Detail::Kernel(kernel)) = objects.detail(Object::Kernel, subject) {
                kernel.id = Some(catalog.kernel(Kernel { name: text(value), build: kernel.build }));
                kernel.argument_count = Some(key);
                objects.note_rebound(Object::Kernel, subject);
            }
        }
        Topic::WorkGroup => {
            if let Some(&mut Detail::Kernel(KernelState { id: Some(kernel), .. })) =
                objects.detail(Object::Kernel, subject)
                && let Some((name, answer)) = value.split_first_chunk()
            {
                let device = objects.local_device(key);
                let device = objects.devices[device].id(index, catalog);
                describe_kernel(
                    catalog.run.kernel_facts.entry((kernel, device)).or_default(),
                    u32::from_le_bytes(*name),
                    answer,
                );
            }
        }
        Topic::PixelSize => {
            if let Some(Detail::Memory { pixel_size, .. }) = objects.detail(Object::Memory, subject) {
                *pixel_size = Some(key);
            }
        }
        Topic::BuildLog | Topic::BuildStatus => {
            let Some(build) = programs::get(objects, subject).and_then(|program| program.build) else { return };
            let (build, device) = (&mut catalog.run.builds[build], objects.local_device(key));
            let device = objects.devices[device].description.name.clone().unwrap_or_default();
            if topic == Topic::BuildStatus {
                build.failed |= value == cl::BUILD_ERROR.to_le_bytes();
            } else if !text(value).trim().is_empty() {
                build.logs.retain(|(name, _)| *name != device);
                build.logs.push((device, text(value)));
            }
        }
        Topic::LineTables => {
            let outcome = if key == LineTables::Added as u64 { LineTables::Added } else { LineTables::Refused };
            let build = programs::get(objects, subject).and_then(|program| program.build);
            build.into_iter().for_each(|build| catalog.run.builds[build].line_tables = Some(outcome));
        }
        Topic::BinaryFetched => {
            programs::get(objects, subject).and_then(|program| programs::note_fetch(program, key, value, catalog));
        }
        Topic::BinarySource => {
            if let Some(Detail::Program(program)) = objects.detail(Object::Program, subject)
                && let Some(&lookup) = Lookup::ALL.get(key as usize)
            {
                programs::note_source(program, lookup, value, catalog);
            }
        }
        Topic::AlwaysProfiled => process.is_always_profiled = true,
        Topic::NotSampled => process.lacks_timers = true,
        // These go straight to the visitor.
        Topic::Code
        | Topic::CodeGone
        | Topic::Capture
        | Topic::CaptureEnded
        | Topic::Copied
        | Topic::RangeBegan
        | Topic::RangeEnded
        | Topic::Repeats
        | Topic::UploadHashed
        | Topic::HeldUp => {}
        // These lie in a stream of their own, which no walk reads.
        Topic::Stack | Topic::Python | Topic::PythonCode | Topic::PythonSample | Topic::Remainder => {}
        Topic::Module => drop(state.sites.modules.insert(subject, (key, text(value).into()))),
        Topic::UnknownFunction => drop(gaps.unknown_functions.insert(text(value))),
        Topic::NotHooked => drop(gaps.not_hooked.insert(text(value))),
        Topic::CameLate => gaps.came_late = true,
        Topic::Interrupted => {
            gaps.interrupted.insert(index);
            gaps.stopped.push(Problem::warning(
            Code::RecordingInterrupted,
            format!(
                "Process {} could not write to its log {}: {}. What it had recorded just before is lost, and the recording went on.",
                process.pid,
                count_of(subject, "time"),
                text(value),
            ),
            "Record again when the system is less short of open files and memory.",
        ));
        }
        Topic::Stopped => gaps.stopped.push(Problem::error(
            Code::RecordingStopped,
            format!(
                "The recording of process {} stopped after {:.3} s: {}. The program went on, and {} went unrecorded.",
                process.pid,
                ns as f64 / 1e9,
                text(value),
                count_of(subject, "call"),
            ),
            match key {
                0 => "This is a fault in clscope. Please report it, with this message.",
                _ => "Record to a disk with room (-o), or record less (--duration, --exclude).",
            },
        )),
    }
}

/// Up to the terminator, if there is one.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// Three `size_t`s of the recorded process, whatever their width.
fn three_sizes(value: &[u8]) -> impl Iterator<Item = u64> {
    value.chunks_exact((value.len() / 3).clamp(1, 8)).map(little_endian)
}

fn describe_kernel(kernel: &mut KernelFacts, name: u32, value: &[u8]) {
    let number = Some(little_endian(value));
    let positive = number.filter(|&number| number > 0);
    match name {
        cl::KERNEL_WORK_GROUP_SIZE => kernel.max_group_size = positive,
        cl::KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => kernel.preferred_multiple = positive,
        cl::KERNEL_LOCAL_MEM_SIZE => kernel.local_bytes = number,
        cl::KERNEL_PRIVATE_MEM_SIZE => kernel.private_bytes = number,
        cl::KERNEL_SPILL_MEM_SIZE_INTEL => kernel.spill_bytes = number,
        cl::KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => kernel.sub_group_size = positive,
        cl::KERNEL_REGISTER_COUNT_INTEL => kernel.registers = positive,
        cl::KERNEL_COMPILE_WORK_GROUP_SIZE => {
            kernel.required_group_size = three_sizes(value).reduce(u64::saturating_mul).filter(|&size| size > 0);
        }
        _ => {}
    }
}

fn describe_device(device: &mut Device, name: u32, value: &[u8]) {
    let (words, number) = (Some(text(value).trim().to_owned()), Some(little_endian(value)));
    match name {
        cl::DEVICE_NAME => device.name = words,
        cl::DEVICE_VENDOR => device.vendor = words,
        cl::DEVICE_VERSION => device.version = words,
        cl::DRIVER_VERSION => device.driver = words,
        cl::PLATFORM_NAME => device.platform = words,
        cl::PLATFORM_VERSION => device.platform_version = words,
        cl::DEVICE_MAX_COMPUTE_UNITS => device.compute_units = number,
        cl::DEVICE_MAX_CLOCK_FREQUENCY => device.clock_mhz = number,
        cl::DEVICE_MAX_WORK_GROUP_SIZE => device.max_work_group_size = number,
        cl::DEVICE_MAX_MEM_ALLOC_SIZE => device.max_allocation_bytes = number,
        cl::DEVICE_GLOBAL_MEM_SIZE => device.global_memory_bytes = number,
        cl::DEVICE_LOCAL_MEM_SIZE => device.local_memory_bytes = number,
        cl::DEVICE_MAX_WORK_ITEM_SIZES => device.max_work_item_sizes = three_sizes(value).collect(),
        cl::DEVICE_HOST_UNIFIED_MEMORY => device.unified_memory = Some(number != Some(0)),
        cl::DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => device.vector_width = number,
        cl::DEVICE_WARP_SIZE_NV | cl::DEVICE_WAVEFRONT_WIDTH_AMD => device.wave_size = number,
        cl::DEVICE_GPU_OVERLAP_NV => device.overlaps_transfers = Some(number != Some(0)),
        cl::DEVICE_COMPUTE_CAPABILITY_MAJOR_NV => {
            device.compute_capability.get_or_insert_default()[0] = little_endian(value)
        }
        cl::DEVICE_COMPUTE_CAPABILITY_MINOR_NV => {
            device.compute_capability.get_or_insert_default()[1] = little_endian(value)
        }
        cl::DEVICE_GFXIP_MAJOR_AMD => device.gfx_generation = number,
        cl::DEVICE_IP_VERSION_INTEL => device.ip_version = Some(intels_ip_version(little_endian(value))),
        cl::DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL => device.units_per_core = number.filter(|&units| units > 0),
        cl::DEVICE_NUM_THREADS_PER_EU_INTEL => device.threads_per_unit = number.filter(|&threads| threads > 0),
        cl::DEVICE_TYPE => {
            let is = |kind| little_endian(value) & kind != 0;
            device.kind = Some(if is(cl::DEVICE_TYPE_CPU) {
                "cpu"
            } else if is(cl::DEVICE_TYPE_GPU) {
                "gpu"
            } else {
                "other"
            });
        }
        _ => {}
    }
}

/// Until early 2023, Intel's drivers packed the version into bytes, and numbered the discrete GPUs otherwise.
fn intels_ip_version(packed: u64) -> [u64; 2] {
    match [packed >> 16, packed >> 8 & 0xFF] {
        _ if packed >> 22 > 0 => [packed >> 22, packed >> 14 & 0xFF],
        [12, 5] => [12, 50],
        [12, 7] => [12, 55],
        [12, 8] => [12, 60],
        version => version,
    }
}

impl Gaps {
    /// Missing frames that no interruption accounts for.
    pub fn damage(&self) -> Vec<String> {
        let unexplained = self.missing_frames.iter().filter(|(process, _)| !self.interrupted.contains(process));
        unexplained.map(|(_, fault)| fault.clone()).collect()
    }

    pub fn problems(self, run: &Run) -> Vec<Problem> {
        let list = |names: BTreeSet<String>| (!names.is_empty()).then(|| Vec::from_iter(names).join(", "));
        let mut problems = self.stopped;
        problems.extend(list(self.not_hooked).map(|names| {
            Problem::warning(
                Code::NotHooked,
                format!("Calls to {names} could not be intercepted safely. They ran as usual, and are not in the trace."),
                "Fetch extension functions with clGetExtensionFunctionAddressForPlatform, or load fewer drivers at once.",
            )
        }));
        problems.extend(self.came_late.then(|| {
            Problem::warning(
                Code::NotHooked,
                "A DLL called OpenCL as it was loaded, before the program's entry point. Those calls are not in the trace.",
                "Record without \"Run as administrator\", and with an OpenCL.dll that takes layers: `clscope doctor` tells.",
            )
        }));
        problems.extend(list(self.unknown_functions).map(|names| {
            Problem::note(
                Code::UnknownFunction,
                format!("The program fetched {names}, which clscope does not know. Any calls ran as usual, and are not in the trace."),
                "If they matter to you, ask for them to be added to clscope's table of functions.",
            )
        }));
        let loaders = run.processes.iter().flat_map(|process| &process.loaders);
        let layerless =
            loaders.filter(|(_, injection)| *injection == Injection::Injector).map(|(path, _)| path.clone());
        problems.extend(list(layerless.collect()).map(|paths| {
            Problem::note(
                Code::LayerlessLoader,
                format!(
                    "The loader {paths} did not load clscope as a layer, so calls were recorded below it. Those that it \
                     answers itself, such as clGetPlatformIDs or a call with a null handle, are not in the trace."
                ),
                "No command or time is affected. To see those calls too, run with ocl-icd or the Khronos loader.",
            )
        }));
        problems
    }
}
