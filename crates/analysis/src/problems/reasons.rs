//! Why a call failed, where its arguments decide which of the specification's reasons applies.

use clscope_format::api::Function::*;
use clscope_format::api::names::{self, Flags};
use clscope_format::api::{Kind, Object, Scalar, cl};
use clscope_format::arguments::Value;
use clscope_model::kernel_name::readable;
use clscope_model::{Call, Detail, Run, count_of};

use super::source;
use crate::calls::kernel_name;

pub struct Reason {
    pub because: String,
    pub fix: String,
}

fn reason(because: impl Into<String>, fix: impl Into<String>) -> Option<Reason> {
    Some(Reason { because: because.into(), fix: fix.into() })
}

/// Explains a failed call. Without `has_every_call`, it is unknown which of a kernel's arguments were set.
pub fn explain(call: &Call<'_>, run: &Run, has_every_call: bool) -> Option<Reason> {
    let number = |name| call.named(name).number();
    let kernel = readable(kernel_name(call, run).unwrap_or("the kernel"));
    let specific = match (call.function, call.error()?) {
        (_, cl::PLATFORM_NOT_FOUND_KHR) => reason("no driver is registered, or none loads", "Run `clscope doctor`."),
        (clCreateContext | clCreateContextFromType, cl::INVALID_PLATFORM) => no_platform_given(call),
        (clGetDeviceIDs | clCreateContextFromType, cl::DEVICE_NOT_FOUND) => reason(
            format!("the platform has no device of type {}", Flags::DeviceType.describe(number("device_type")?)),
            "Ask for CL_DEVICE_TYPE_ALL, try the other platforms, or install that device's driver. `clscope doctor` \
             lists the devices.",
        ),
        (_, cl::INVALID_KERNEL_ARGS) if has_every_call => unset_arguments(call, run),
        (_, cl::INVALID_WORK_GROUP_SIZE | cl::INVALID_WORK_ITEM_SIZE) => bad_local_size(call),
        (_, cl::INVALID_WORK_DIMENSION) => reason(format!("work_dim is {}", number("work_dim")?), "Use 1, 2 or 3."),
        (clSetKernelArg, cl::INVALID_ARG_INDEX) => reason(
            format!(
                "arg_index is {}, but {kernel} has {}",
                number("arg_index")?,
                count_of(call.kernel()?.argument_count?, "argument")
            ),
            "Arguments count from 0.",
        ),
        (clSetKernelArg, cl::INVALID_ARG_SIZE) => reason(
            format!(
                "argument {} of {kernel} is not {} long",
                describe_argument(call, run, number("arg_index")?),
                count_of(number("arg_size")?, "byte")
            ),
            "Pass the size of the kernel's own type: sizeof(cl_mem) for a buffer, sizeof(cl_int) for an int.",
        ),
        (clCreateKernel, cl::INVALID_KERNEL_NAME) => unknown_kernel(call, run),
        (_, cl::INVALID_PROGRAM_EXECUTABLE) => reason(
            "the program has not been built successfully for this device",
            "Check what clBuildProgram returned, and which devices it was given.",
        ),
        (_, cl::INVALID_BUFFER_SIZE) if number("size") == Some(0) => reason("size is 0", "A buffer cannot be empty."),
        (_, cl::INVALID_BUFFER_SIZE) => reason(
            format!("{} is more than the device allows in one buffer", count_of(number("size")?, "byte")),
            "Stay within CL_DEVICE_MAX_MEM_ALLOC_SIZE, and check the size for overflow.",
        ),
        (_, cl::INVALID_HOST_PTR) => reason(
            if number("host_ptr")? == 0 {
                "the flags ask for a host_ptr, and it is NULL"
            } else {
                "host_ptr is given, and the flags do not say what for"
            },
            "Pass a host_ptr exactly when the flags hold CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR.",
        ),
        (_, cl::INVALID_VALUE) => out_of_bounds(call),
        _ => None,
    };
    specific.or_else(|| null_handle(call))
}

fn no_platform_given(call: &Call<'_>) -> Option<Reason> {
    let names_platform =
        call.named("properties").numbers().chunks_exact(2).any(|pair| pair[0] == cl::CONTEXT_PLATFORM && pair[1] != 0);
    reason(
        if names_platform {
            "CL_CONTEXT_PLATFORM is not a platform"
        } else {
            "the properties name no platform, and this loader has no default"
        },
        "Get a platform from clGetPlatformIDs, and pass {CL_CONTEXT_PLATFORM, platform, 0} as the properties.",
    )
}

/// An argument's index, with its name if the source gives one: `2 (out)`.
fn describe_argument(call: &Call<'_>, run: &Run, index: u64) -> String {
    let name = || {
        let kernel = call.kernel()?;
        let names = source::parameter_names(run.builds[kernel.build?].source.as_deref()?, kernel_name(call, run)?)?;
        names.get(index as usize).copied().filter(|_| Some(names.len() as u64) == kernel.argument_count)
    };
    name().map_or_else(|| index.to_string(), |name| format!("{index} ({name})"))
}

fn unset_arguments(call: &Call<'_>, run: &Run) -> Option<Reason> {
    let unset: Vec<_> = call.kernel()?.unset_arguments().map(|index| describe_argument(call, run, index)).collect();
    let (noun, verb) = match unset.len() {
        0 => return None,
        1 => ("argument", "is"),
        _ => ("arguments", "are"),
    };
    reason(
        format!("{noun} {} of kernel {} {verb} not set", unset.join(", "), readable(kernel_name(call, run)?)),
        "Call clSetKernelArg for every argument before the launch, and check what it returns.",
    )
}

fn bad_local_size(call: &Call<'_>) -> Option<Reason> {
    const FIX: &str = "Use a smaller local size, or pass NULL and let the driver choose.";
    let (global, local) = (call.named("global_work_size").numbers(), call.named("local_work_size").numbers());
    let items = local.iter().fold(1, |items: u64, &size| items.saturating_mul(size));
    let limits = call.device().map_or(&[][..], |device| &device.max_work_item_sizes);
    if local.is_empty() {
        return reason(
            "no local size is given, and the kernel requires one",
            "Pass the size in its reqd_work_group_size.",
        );
    }
    if items == 0 {
        return reason("a local size is 0", "Give every dimension a local size of at least 1.");
    }
    if let Some(limit) = call.device().and_then(|device| device.max_work_group_size).filter(|&limit| items > limit) {
        return reason(
            format!("the local size {local:?} makes groups of {items} work-items, and the device allows {limit}"),
            FIX,
        );
    }
    if let Some((dimension, (size, limit))) =
        local.iter().zip(limits).enumerate().find(|(_, (size, limit))| size > limit)
    {
        return reason(
            format!("the local size in dimension {dimension} is {size}, and the device allows {limit}"),
            FIX,
        );
    }
    match global.iter().zip(local).enumerate().find(|(_, (global, local))| *global % *local != 0) {
        Some((dimension, (global, local))) => reason(
            format!("the local size {local} does not divide the global size {global} in dimension {dimension}"),
            format!(
                "Round the global size up to {} and have the kernel skip the extra work-items, or pass NULL as the local size.",
                global.div_ceil(*local).saturating_mul(*local)
            ),
        ),
        None => reason(
            format!("the local size {local:?} suits the device, but not this kernel"),
            "Match its reqd_work_group_size if it has one, and stay within its CL_KERNEL_WORK_GROUP_SIZE.",
        ),
    }
}

fn unknown_kernel(call: &Call<'_>, run: &Run) -> Option<Reason> {
    let Detail::Program(program) = &call.objects.get(Object::Program, call.named("program").number()?)?.detail else {
        return None;
    };
    let source = program.build.and_then(|build| run.builds[build].source.as_deref());
    let defined: Vec<_> = source::kernel_names(source.unwrap_or_default()).take(20).collect();
    reason(
        format!("the program has no kernel named {:?}", String::from_utf8_lossy(call.named("kernel_name").bytes())),
        match defined[..] {
            [] => "Check the name, and that the whole source was read and passed.".to_owned(),
            _ => format!("Its source declares: {}.", defined.join(", ")),
        },
    )
}

fn out_of_bounds(call: &Call<'_>) -> Option<Reason> {
    let number = |name| call.named(name).number();
    let ends = [("buffer", "offset"), ("src_buffer", "src_offset"), ("dst_buffer", "dst_offset")];
    ends.into_iter().find_map(|(buffer, offset_name)| {
        let (offset, size) = (number(offset_name)?, number("size")?);
        let Detail::Memory { size: Some(room), .. } = call.objects.get(Object::Memory, number(buffer)?)?.detail else {
            return None;
        };
        (offset.saturating_add(size) > room).then_some(())?;
        reason(
            format!(
                "{offset_name} {offset} and size {size} reach past the end of {buffer}, which has {}",
                count_of(room, "byte")
            ),
            "Both are in bytes. Make the buffer larger, or the transfer smaller.",
        )
    })
}

fn null_handle(call: &Call<'_>) -> Option<Reason> {
    let error = names::status(call.error()?);
    let mut params = call.function.params().iter().enumerate();
    let (_, param) = params.find(|&(position, param)| match param.kind {
        Kind::Scalar(Scalar::Handle(object)) => {
            call.argument(position) == Value::Number(0)
                && error.split('_').any(|word| word.eq_ignore_ascii_case(object.name()))
        }
        _ => false,
    })?;
    reason(format!("{} is NULL", param.name), "Check the error code of the call that should have created it.")
}
