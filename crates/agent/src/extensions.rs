//! Extension functions are called through pointers that lead straight into the driver, so the
//! pointers are swapped for hooks as the program asks for them.

use clscope_format::api::{Function, cl, param};
use clscope_format::record::Topic;

use crate::call::Call;
use crate::process::{Process, lock};
use crate::{hooks, memory, os};

#[inline(always)]
pub fn concerns(function: Function) -> bool {
    matches!(function, Function::clGetExtensionFunctionAddress | Function::clGetExtensionFunctionAddressForPlatform)
}

/// What to give the program in place of the function that it has fetched.
pub fn hook_for(call: &Call<'_>) -> Option<u64> {
    let address = Some(call.returned as usize).filter(|&address| address != 0)?;
    // SAFETY: in both functions, the name is the last argument.
    let name = call.args.last().and_then(|&name| unsafe { memory::c_string(name) })?;
    let mut rows = Function::named(std::str::from_utf8(name).unwrap_or_default());
    let (Some(new), old) = (rows.next(), rows.next()) else {
        note_once(call, Topic::UnknownFunction, name);
        return None;
    };
    // Forwarding with the wrong signature would crash the program, so one that cannot be told is left alone.
    let function = match signature_since(new, old) {
        None => Some(new),
        Some((extension, since)) => {
            extension_version(call, extension).and_then(|version| if version >= since { Some(new) } else { old })
        }
    };
    if function.is_some_and(|function| hooks::is_hook(function, address)) {
        return None;
    }
    let hook = function.and_then(|function| call.dispatch.connect_extension(function, address));
    if hook.is_none() {
        note_once(call, Topic::NotHooked, name);
    }
    hook.map(|hook| hook as u64)
}

/// For a function that has had two signatures: the extension, and its version, that vouch for the newer.
fn signature_since(new: Function, old: Option<Function>) -> Option<(&'static [u8], u32)> {
    match new {
        Function::clUpdateMutableCommandsKHR => {
            Some((b"cl_khr_command_buffer_mutable_dispatch\0", version_number(0, 9, 2)))
        }
        // It had no `flags` until October 2020, and no extension marks the change. All of Intel's GPUs gained this in 2021.
        Function::clCreateImageWithPropertiesINTEL => Some((b"cl_khr_suggested_local_work_size\0", 0)),
        _ => old.and(Some((b"cl_khr_command_buffer\0", version_number(0, 9, 5)))),
    }
}

/// Whether the program has fetched a function whose calls the agent does not see.
pub fn any_unhooked() -> bool {
    !lock(&Process::current().described.functions).is_empty()
}

fn note_once(call: &Call<'_>, topic: Topic, name: &[u8]) {
    if lock(&Process::current().described.functions).insert(name.to_owned()) {
        call.thread.note(topic, 0, 0, name);
    }
}

const fn version_number(major: u32, minor: u32, patch: u32) -> u32 {
    major << 22 | minor << 12 | patch
}

/// The version of an extension. `None` if no device of the platform that was asked lists it. `name` ends in a zero.
fn extension_version(call: &Call<'_>, name: &[u8]) -> Option<u32> {
    /// The size of a `cl_name_version`.
    const ENTRY_SIZE: usize = 68;
    if call.function != Function::clGetExtensionFunctionAddressForPlatform {
        return None;
    }
    let platform = call.object(param::clGetExtensionFunctionAddressForPlatform::platform);
    os::unnoticed(|| platform.devices()).into_iter().find_map(|device| {
        let list = device.bytes(cl::DEVICE_EXTENSIONS_WITH_VERSION).ok()?;
        let entry = list.chunks_exact(ENTRY_SIZE).find(|entry| entry[4..].starts_with(name))?;
        entry.first_chunk().copied().map(u32::from_ne_bytes)
    })
}
