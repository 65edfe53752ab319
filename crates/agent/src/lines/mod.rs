//! What `--lines` needs from inside the program, on CPU runtimes: kernels built with line tables,
//! a copy of their machine code, and samples if the launcher cannot take them.

pub mod builds;
#[cfg(unix)]
mod code;
mod recipe;
mod replacements;
#[cfg(unix)]
mod timers;
#[cfg(windows)]
mod unsampled;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Role, cl};
use clscope_format::control::Sampling;
pub use timers::{Armed, OwnTimer};
#[cfg(windows)]
use unsampled::{self as code, self as timers};

use crate::call::Call;
use crate::driver::Live;
use crate::os;
use crate::process::Process;
use crate::thread::Thread;

#[derive(Default)]
#[cfg_attr(windows, allow(dead_code))]
pub struct Lines {
    builds: builds::Rebuilt,
    fetched: replacements::Fetched,
    code: code::Copied,
    timers: timers::Timers,
}

/// The CPU runtimes whose kernels' code can be found.
pub enum Runtime {
    Intel,
    Pocl,
}

impl Runtime {
    pub fn of(device: Live<'_>) -> Option<Self> {
        match device.has_type(cl::DEVICE_TYPE_CPU).then(|| device.platform_name())? {
            name if name.starts_with(b"Intel") => Some(Self::Intel),
            name if name.starts_with(b"Portable Computing Language") => Some(Self::Pocl),
            _ => None,
        }
    }
}

fn state() -> &'static Lines {
    &Process::current().lines
}

/// Whether this is a function in which a driver may start a thread, load or drop code, or take any time.
#[inline(always)]
pub fn concerns(function: Function) -> bool {
    function.spec().role != Role::Other
        || matches!(
            function,
            clGetPlatformIDs | clGetDeviceIDs | clFlush | clSetUserEventStatus | clGetEventInfo | clGetProgramInfo
        )
        || function == clGetProgramBuildInfo
}

#[cold]
pub fn before(call: &mut Call<'_>, sampling: Sampling) -> Option<Armed> {
    os::unnoticed(|| {
        if matches!(call.function.spec().role, Role::Build | Role::Lifetime) {
            code::copy_new(call.thread);
        }
        builds::before(call);
        (sampling == Sampling::Timers).then(|| timers::arm(call.thread)).flatten()
    })
}

/// The program to hand out in place of the one that a `clCreateProgramWithBinary` has made, which is then released.
#[cold]
pub fn replacement(call: &Call<'_>) -> Option<u64> {
    os::unnoticed(|| replacements::replace(call))
}

#[cold]
pub fn after(call: &Call<'_>, armed: Option<Armed>) {
    os::unnoticed(|| {
        armed.into_iter().for_each(|armed| timers::disarm(call.thread, armed));
        builds::after(call);
        if call.function == clGetProgramInfo && call.succeeded() {
            replacements::note_fetch(call);
        }
        code::copy_new(call.thread);
    });
}

/// Copies new kernel code once commands have finished that the program has not waited for.
pub fn after_sweep(thread: &Thread) {
    if thread.log().is_some_and(|log| log.sampling() != Sampling::Off) {
        code::copy_new(thread);
    }
}
