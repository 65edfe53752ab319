//! Extension functions are called through pointers that lead straight into the driver, so the
//! pointers are swapped for hooks as the program asks for them.

use clscope_format::api::{Function, cl, param};
use clscope_format::record::Topic;

use crate::call::Call;
use crate::process::{Process, lock};
use crate::{hooks, memory};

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
    let function = match (rows.next(), rows.next()) {
        (None, _) => {
            note_once(call, Topic::UnknownFunction, name);
            return None;
        }
        (only, None) => only,
        (new, old) => {
            command_buffer_version(call).and_then(|version| if version >= version_number(0, 9, 5) { new } else { old })
        }
    };
    if function.is_some_and(|function| hooks::is_hook(function, address)) {
        return None;
    }
    let hook = function.and_then(|function| call.route.connect_extension(function, address));
    if hook.is_none() {
        note_once(call, Topic::NotHooked, name);
    }
    hook.map(|hook| hook as u64)
}

fn note_once(call: &Call<'_>, topic: Topic, name: &[u8]) {
    if lock(&Process::current().described.functions).insert(name.to_owned()) {
        call.thread.note(topic, 0, 0, name);
    }
}

const fn version_number(major: u32, minor: u32, patch: u32) -> u32 {
    major << 22 | minor << 12 | patch
}

/// `None` if it cannot be known: forwarding with the wrong signature would crash the program.
fn command_buffer_version(call: &Call<'_>) -> Option<u32> {
    /// A `cl_name_version`.
    const ENTRY_SIZE: usize = 68;
    if call.function != Function::clGetExtensionFunctionAddressForPlatform {
        return None;
    }
    let platform = call.object(param::clGetExtensionFunctionAddressForPlatform::platform);
    crate::os::unnoticed(|| platform.devices()).into_iter().find_map(|device| {
        let list = device.bytes(cl::DEVICE_EXTENSIONS_WITH_VERSION).ok()?;
        let entry = list.chunks_exact(ENTRY_SIZE).find(|entry| entry[4..].starts_with(b"cl_khr_command_buffer\0"))?;
        entry.first_chunk().copied().map(u32::from_ne_bytes)
    })
}
