//! The agent as a driver with no platform, for loaders that have no layers, such as NVIDIA's.
//!
//! When such a loader opens it, the agent opens the drivers that the loader will, and patches their
//! dispatch tables in place. Objects keep their table pointers, which some drivers check.

#![allow(non_snake_case, reason = "the loader looks for these names")]

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clscope_format::api::{Function, cl, param};
use clscope_format::layout::env;
use clscope_format::record::{Injection, Topic};

use super::environment;
pub use super::environment::repair as before_first_call;
use crate::dispatch_table::DispatchTable;
use crate::os::{self, Module};
use crate::thread::Thread;
use crate::{hooks, stacks};

const GET_PLATFORM_IDS: &CStr = c"clIcdGetPlatformIDsKHR";

/// The number of patched platforms that the loader has yet to greet with a query of its own.
static UNGREETED: AtomicUsize = AtomicUsize::new(0);

#[cfg_attr(embedded, unsafe(no_mangle))]
unsafe extern "system" fn clGetExtensionFunctionAddress(name: *const c_char) -> usize {
    // SAFETY: the loader passes a C string.
    if !name.is_null() && unsafe { CStr::from_ptr(name) } == GET_PLATFORM_IDS && !Thread::current().inside.get() {
        Thread::enter(inject);
    }
    0
}

/// Whether this is a loader's start-up query, which hooks below the loader see too.
#[inline(always)]
pub fn is_loaders_own(function: Function, args: &[u64]) -> bool {
    use param::clGetPlatformInfo::{param_name, param_value};
    function == Function::clGetPlatformInfo
        && args[param_name] == cl::PLATFORM_ICD_SUFFIX_KHR.into()
        && UNGREETED
            .fetch_update(Relaxed, Relaxed, |left| (left > 0).then(|| left - usize::from(args[param_value] != 0)))
            .is_ok()
}

/// Whether the injector names this loader in the log: never, as a loader that takes the layer is left to it.
pub fn announces(_loader: &Module) -> bool {
    false
}

fn inject(thread: &Thread) {
    let (Some(_), Some(loader)) = (thread.log(), stacks::calling_module()) else { return };
    // The agent comes last in the list of drivers, so the loader has finished cutting it.
    environment::repair();
    if has_layers(&loader.path()) && agent_is_listed_as_layer() {
        return;
    }
    super::announce(thread, Injection::Injector, Some(&loader));

    let listed = environment::list(env::DRIVERS).into_iter().map(|driver| (driver, true));
    for (driver, greeted) in listed.chain(registered_drivers().into_iter().map(|driver| (driver, false))) {
        // SAFETY: the loader is about to load the same library, if it has not already.
        for platform in unsafe { platforms(&driver) } {
            // SAFETY: the driver has just returned the platform.
            match unsafe { patch(platform) } {
                Some(()) => drop(UNGREETED.fetch_add(usize::from(!greeted), Relaxed)),
                None => thread.note(Topic::NotHooked, 0, 0, &driver),
            }
        }
    }
}

/// Whether a loader supports layers, by a search of its file for the variable's name. Were this wrong, hooks would
/// still record once.
fn has_layers(loader: &Path) -> bool {
    const BLOCK: u64 = 1 << 20;
    let name = env::LAYERS.as_bytes();
    let Ok(file) = File::open(loader) else { return false };
    // In blocks: a loader that is linked statically is as large as its program.
    let mut window = Vec::new();
    while (&file).take(BLOCK).read_to_end(&mut window).is_ok_and(|read| read > 0) {
        if window.windows(name.len()).any(|candidate| candidate[0] == name[0] && candidate == name) {
            return true;
        }
        window.drain(..window.len().saturating_sub(name.len()));
    }
    false
}

/// Whether the list of layers still names the agent. The program may have replaced it with its own.
fn agent_is_listed_as_layer() -> bool {
    let drivers = environment::list(env::DRIVERS);
    environment::list(env::LAYERS).iter().any(|layer| drivers.contains(layer))
}

/// The libraries that the `.icd` files name.
fn registered_drivers() -> Vec<Vec<u8>> {
    let folder = std::env::var_os(env::VENDORS).unwrap_or_else(|| os::DEFAULT_VENDORS.into());
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "icd"));
    files
        .filter_map(|file| Some(std::fs::read(file).ok()?.trim_ascii().to_vec()))
        .filter(|name| !name.is_empty())
        .collect()
}

/// # Safety
/// `library` is an OpenCL driver, or does not load.
unsafe fn platforms(library: &[u8]) -> Vec<usize> {
    type Lookup = unsafe extern "system" fn(*const c_char) -> Option<GetPlatformIds>;
    type GetPlatformIds = unsafe extern "system" fn(u32, *mut usize, *mut u32) -> i32;
    // SAFETY: these are the calls that `cl_khr_icd` has a loader make.
    unsafe {
        let Some(lookup) = os::load_symbol(library, c"clGetExtensionFunctionAddress") else { return Vec::new() };
        let Some(get) = std::mem::transmute::<usize, Lookup>(lookup)(GET_PLATFORM_IDS.as_ptr()) else {
            return Vec::new();
        };
        let mut count = 0;
        if get(0, std::ptr::null_mut(), &mut count) != cl::SUCCESS || count == 0 {
            return Vec::new();
        }
        let mut platforms = vec![0; count as usize];
        get(count, platforms.as_mut_ptr(), std::ptr::null_mut());
        platforms.retain(|&platform| platform != 0);
        platforms
    }
}

/// # Safety
/// `platform` is a live `cl_platform_id`.
unsafe fn patch(platform: usize) -> Option<()> {
    use Function::*;
    type GetPlatformInfo = unsafe extern "system" fn(usize, u32, usize, *mut u8, *mut usize) -> i32;
    let mut version = [0_u8; 1024];
    // SAFETY: every OpenCL object begins with a pointer to its dispatch table, which begins with
    // the functions of OpenCL 1.0.
    let table = unsafe {
        let table = *(platform as *const *mut usize);
        let get_info = *table.add(clGetPlatformInfo.spec().slot?);
        if hooks::is_hook(clGetPlatformInfo, get_info) {
            return Some(());
        }
        let get_info = std::mem::transmute::<usize, Option<GetPlatformInfo>>(get_info)?;
        get_info(platform, cl::PLATFORM_VERSION, version.len(), version.as_mut_ptr(), std::ptr::null_mut());
        Module::containing(table as usize).iter().for_each(Module::pin);
        table
    };

    let dispatch = DispatchTable::claim()?;
    let last_slot = last_function(&version).spec().slot?;
    // Under ICD 2.0, these two slots hold a tag. No loader calls through them.
    let functions = Function::ALL.iter().filter(|function| !matches!(function, clGetPlatformIDs | clUnloadCompiler));
    for (function, slot) in functions.filter_map(|&function| Some((function, function.spec().slot?))) {
        // SAFETY: the platform's version says that its table is this long, and each hook has the
        // type of the function that it replaces.
        unsafe {
            if slot <= last_slot && *table.add(slot) != 0 {
                os::overwrite(table.add(slot), dispatch.connect(function, *table.add(slot))?).then_some(())?;
            }
        }
    }
    Some(())
}

/// The last function in the dispatch table of a platform of this version. A table does not say how long it is.
fn last_function(version: &[u8]) -> Function {
    match version.strip_prefix(b"OpenCL ").unwrap_or_default() {
        [b'3', b'.', b'0', ..] => Function::clSetContextDestructorCallback,
        [b'3'..=b'9', ..] => Function::clGetKernelSuggestedLocalWorkSize,
        [b'2', b'.', b'2', ..] => Function::clSetProgramSpecializationConstant,
        [b'2', b'.', b'1', ..] => Function::clSetDefaultDeviceCommandQueue,
        [b'2', ..] => Function::clSetKernelExecInfo,
        [b'1', b'.', b'2', ..] => Function::clCreateFromGLTexture,
        [b'1', b'.', b'1', ..] => Function::clEnqueueCopyBufferRect,
        _ => Function::clEnqueueBarrier,
    }
}
