//! How to learn that a command has finished, without waiting for it or hastening it.

use std::sync::atomic::{AtomicUsize, Ordering::Release};

use clscope_format::api::Function::clSetEventCallback;
use clscope_format::api::{Object, cl};

use crate::driver::{Live, check};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Probe {
    /// Ask for the command's status. That is harmless on these drivers, and NVIDIA's makes up times for an incomplete
    /// command.
    Status,
    /// Ask for the command's end, and for its status only once it has one. A status query flushes the queue on Intel's
    /// GPUs, and enqueues a marker on AMD's. Drivers that are not known are treated alike.
    #[default]
    End,
    /// Ask nothing until the command has called back. rusticl holds an event's lock while its command runs, and both
    /// queries take that lock. It runs a queue's commands in order.
    Callback,
}

impl Probe {
    pub fn of(queue: Live<'_>) -> Self {
        let Ok(device) = queue.its(Object::Device) else { return Self::default() };
        match device.platform_name() {
            name if name.starts_with(b"rusticl") => Self::Callback,
            name if name.starts_with(b"NVIDIA CUDA") || name.starts_with(b"Portable Computing Language") => {
                Self::Status
            }
            name if name.starts_with(b"Intel") && device.has_type(cl::DEVICE_TYPE_CPU) => Self::Status,
            _ => Self::End,
        }
    }

    /// Whether a command that is not known to be over can be asked for its status.
    #[inline]
    pub fn may_ask(self, event: Live<'_>) -> bool {
        match self {
            Self::Status => true,
            Self::End => event.time(cl::PROFILING_COMMAND_END) != Err(cl::PROFILING_INFO_NOT_AVAILABLE),
            Self::Callback => false,
        }
    }
}

/// Has `count` raised when a command that has just been enqueued is over, or at once if the driver will not call back.
pub fn count_when_over(event: Live<'_>, count: &'static AtomicUsize) {
    type Notify = extern "system" fn(usize, i32, &'static AtomicUsize);
    type SetCallback = unsafe extern "system-unwind" fn(usize, i32, Notify, &'static AtomicUsize) -> i32;
    extern "system" fn raise(_event: usize, _status: i32, count: &'static AtomicUsize) {
        count.fetch_add(1, Release);
    }
    let register = || {
        // SAFETY: the function has this type, and the event is alive.
        check(unsafe {
            event.driver().function::<SetCallback>(clSetEventCallback)?(
                event.handle() as usize,
                cl::COMPLETE,
                raise,
                count,
            )
        })
    };
    if event.kind() != Object::Event || register().is_err() {
        raise(0, 0, count);
    }
}
