//! Injection: how the agent gets between a program and its driver. Loaders that have layers use [`layer`]. The rest
//! meet the `injector` on Linux, and have their `exports` hooked on Windows.

#[cfg(unix)]
mod environment;
#[cfg(windows)]
mod exports;
#[cfg(unix)]
mod injector;
mod layer;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clscope_format::api::{Function, Object, Returns};
use clscope_format::record::{Injection, Topic};
#[cfg(windows)]
use exports as other_way;
#[cfg(unix)]
use injector as other_way;
pub use other_way::is_loaders_own;

use crate::os::Module;
use crate::thread::Thread;

/// Whether a loader has yet to pass on a call. Until it does, it may still be cutting up the lists in the environment.
static LOADER_IS_NEW: AtomicBool = AtomicBool::new(false);

/// Repairs the environment at a new loader's first call. A loader is through with the environment by the time that it
/// passes on a call, and the first call is always one of these.
#[inline(always)]
pub fn before(function: Function) {
    use Function::*;
    let comes_first = matches!(function, clGetPlatformIDs | clGetPlatformInfo | clGetDeviceIDs)
        || function.spec().returns == Returns::Handle(Object::Context)
        || crate::extensions::concerns(function);
    if comes_first && LOADER_IS_NEW.swap(false, Relaxed) {
        other_way::before_first_call();
    }
}

fn announce(thread: &Thread, injection: Injection, loader: Option<&Module>) {
    LOADER_IS_NEW.store(true, Relaxed);
    let path = loader.map(Module::path).unwrap_or_default();
    thread.note(Topic::Attached, 0, injection as u64, path.as_os_str().as_encoded_bytes());
}
