//! A device, with a context and a profiling queue.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cl3::{command_queue, context, device, memory, platform};
use clscope_format::api::{cl, names};
use clscope_format::problem::Code;
use clscope_format::wire::little_endian;
use clscope_model::Problem;
use clscope_model::capture::DeviceName;
use serde::{Deserialize, Serialize};

pub(crate) type Handle = *mut c_void;

const OFFLINE_DEVICES_AMD: isize = 0x403F;

/// An OpenCL object, released when dropped.
pub(crate) struct Owned(pub Handle, pub unsafe fn(Handle) -> Result<(), i32>);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the reference is ours, and the function is the one for its kind.
        let _ = unsafe { self.1(self.0) };
    }
}

pub trait OrProblem<T> {
    /// Turns an OpenCL status into a problem. `doing` follows "while" in its message.
    fn or_problem(self, doing: &str) -> Result<T, Problem>;
}

impl<T> OrProblem<T> for Result<T, i32> {
    fn or_problem(self, doing: &str) -> Result<T, Problem> {
        self.map_err(|status| {
            let fix = match status {
                cl::INVALID_WORK_GROUP_SIZE | cl::INVALID_WORK_ITEM_SIZE => {
                    "The local size must divide the global size, and suit the kernel and the device."
                }
                cl::INVALID_KERNEL_NAME | cl::INVALID_ARG_INDEX | cl::INVALID_ARG_SIZE | cl::INVALID_KERNEL_ARGS => {
                    "An edited kernel must keep its name and its parameters."
                }
                cl::MEM_OBJECT_ALLOCATION_FAILURE | cl::INVALID_BUFFER_SIZE | cl::OUT_OF_HOST_MEMORY => {
                    "Free some of the device's memory, or capture a run on less data."
                }
                _ => "Check that the kernel stays inside its buffers, and that the device has what it needs.",
            };
            let message = format!("The replay failed while {doing}: {}.", names::status(status));
            Problem::error(Code::ReplayFailed, message, fix)
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum DeviceChoice {
    Recorded(DeviceName),
    /// A place in the loader's list, `cpu`, `gpu`, or part of a device's or a platform's name.
    Asked(String),
}

/// The device that replays run on, with a context and a profiling queue.
pub struct ReplayDevice {
    pub name: String,
    pub platform: String,
    /// Whether the driver has failed to time a launch.
    pub(crate) is_timed_by_host: Cell<bool>,
    pub(crate) id: Handle,
    pub(crate) queue: Owned,
    pub(crate) context: Owned,
}

/// A buffer of clscope's own, as opposed to a capture's.
pub struct Buffer {
    pub(crate) memory: Owned,
    size: usize,
}

struct Listed {
    device: Handle,
    name: String,
    platform: String,
    kind: u64,
}

fn text(answer: Result<Vec<u8>, i32>) -> String {
    String::from_utf8_lossy(&answer.unwrap_or_default()).trim_matches(['\0', ' ']).to_owned()
}

fn number(answer: Result<Vec<u8>, i32>) -> Option<u64> {
    Some(little_endian(&answer.ok()?))
}

fn describe(platform: Handle, device: Handle) -> Listed {
    Listed {
        device,
        name: text(device::get_device_data(device, cl::DEVICE_NAME)),
        platform: text(platform::get_platform_data(platform, cl::PLATFORM_NAME)),
        kind: number(device::get_device_data(device, cl::DEVICE_TYPE)).unwrap_or(0),
    }
}

fn list_devices() -> Vec<Listed> {
    let of_platform = |platform| {
        let devices = device::get_device_ids(platform, cl::DEVICE_TYPE_ALL).unwrap_or_default();
        devices.into_iter().map(move |device| describe(platform, device))
    };
    platform::get_platform_ids().unwrap_or_default().into_iter().flat_map(of_platform).collect()
}

/// The processors that a platform can build for. The context that lists them is kept, since they are its own.
fn list_offline_devices(platform: Handle, properties: &[isize]) -> Option<Vec<Listed>> {
    text(platform::get_platform_data(platform, cl::PLATFORM_NAME)).starts_with("AMD").then_some(())?;
    let all = context::create_context_from_type(cl::DEVICE_TYPE_ALL, properties.as_ptr(), None, null_mut()).ok()?;
    let devices = sizes(&context::get_context_data(all, context::CL_CONTEXT_DEVICES).ok()?);
    Some(devices.into_iter().map(|device| describe(platform, device as Handle)).collect())
}

impl DeviceChoice {
    /// Whether it gives the device's whole name.
    fn names(&self, listed: &Listed) -> bool {
        let name = match self {
            Self::Recorded(device) => device.name.as_deref().unwrap_or_default(),
            Self::Asked(words) => words,
        };
        listed.name.eq_ignore_ascii_case(name)
    }

    fn find<'a>(&self, devices: &'a [Listed]) -> Result<&'a Listed, Problem> {
        let found = match self {
            Self::Recorded(DeviceName { name, platform, .. }) => devices
                .iter()
                .find(|listed| name.as_ref() == Some(&listed.name) && platform.as_ref() == Some(&listed.platform)),
            Self::Asked(words) => match (words.parse::<usize>(), &*words.to_lowercase()) {
                (Ok(index), _) if index < devices.len() => devices.get(index),
                (Ok(..100), _) => None,
                (_, "cpu") => devices.iter().find(|listed| listed.kind & cl::DEVICE_TYPE_CPU != 0),
                (_, "gpu") => devices.iter().find(|listed| listed.kind & cl::DEVICE_TYPE_GPU != 0),
                (_, part) => devices.iter().find(|listed| listed.to_string().to_lowercase().contains(part)),
            },
        };
        found.ok_or_else(|| {
            let message = match self {
                Self::Recorded(device) => format!("The kernel ran on {}, which is not here.", device.label),
                Self::Asked(words) => format!("No device here goes by {words:?}."),
            };
            let listed = devices.iter().enumerate().map(|(index, listed)| format!("{index}: {listed}"));
            Problem::error(
                Code::NoSuchDevice,
                message,
                "Choose a device with --device, by its number or part of its name.",
            )
            .with_evidence(listed.chain(devices.is_empty().then(|| "the loader offers none".to_owned())))
        })
    }
}

impl std::fmt::Display for Listed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} ({})", self.name, self.platform)
    }
}

impl ReplayDevice {
    pub fn open(choice: &DeviceChoice) -> Result<Self, Problem> {
        let mut opened = Self::without_queue(choice.find(&list_devices())?, null())?;
        // SAFETY: the device is the context's.
        let queue =
            unsafe { command_queue::create_command_queue(opened.context.0, opened.id, cl::QUEUE_PROFILING_ENABLE) };
        opened.queue = Owned(queue.or_problem("creating a queue")?, command_queue::release_command_queue);
        Ok(opened)
    }

    /// A device that can only build. On AMD's driver, that may be a processor which is not in the machine.
    pub fn open_for_builds(choice: &DeviceChoice) -> Result<Self, Problem> {
        choice.find(&list_devices()).map(|listed| Self::without_queue(listed, null())).unwrap_or_else(|absent| {
            let offline = platform::get_platform_ids().unwrap_or_default().into_iter().find_map(|platform| {
                let properties = [context::CL_CONTEXT_PLATFORM, platform as isize, OFFLINE_DEVICES_AMD, 1, 0];
                let devices = list_offline_devices(platform, &properties)?;
                Some(Self::without_queue(devices.iter().find(|listed| choice.names(listed))?, properties.as_ptr()))
            });
            offline.unwrap_or(Err(absent))
        })
    }

    fn without_queue(listed: &Listed, properties: *const isize) -> Result<Self, Problem> {
        let Listed { device, name, platform, .. } = listed;
        let context =
            context::create_context(&[*device], properties, None, null_mut()).or_problem("creating a context")?;
        log::debug!("has opened {name}");
        Ok(Self {
            name: name.clone(),
            platform: platform.clone(),
            is_timed_by_host: false.into(),
            id: *device,
            queue: Owned(null_mut(), |_| Ok(())),
            context: Owned(context, context::release_context),
        })
    }

    /// The answer to a `cl_device_info`, empty if there is none.
    pub fn bytes(&self, question: u32) -> Vec<u8> {
        device::get_device_data(self.id, question).unwrap_or_default()
    }

    pub fn text(&self, question: u32) -> String {
        text(Ok(self.bytes(question)))
    }

    pub fn number(&self, question: u32) -> Option<u64> {
        number(device::get_device_data(self.id, question))
    }

    /// A note that the host's clock has had to stand in for the driver's, if it has.
    pub(crate) fn timing_problem(&self) -> Option<Problem> {
        self.is_timed_by_host.get().then(|| {
            Problem::note(
                Code::BadDeviceTimes,
                format!(
                    "{} gave no true times for a replay, so the host's clock was used, which counts the launch too.",
                    self.name
                ),
                "Upgrade the driver.",
            )
        })
    }

    pub fn is_cpu(&self) -> bool {
        self.number(cl::DEVICE_TYPE).is_some_and(|kind| kind & cl::DEVICE_TYPE_CPU != 0)
    }

    pub fn buffer(&self, contents: &[u8]) -> Result<Buffer, Problem> {
        let source = contents.as_ptr().cast_mut().cast();
        // SAFETY: the contents are only read, and during the call.
        let memory = unsafe { memory::create_buffer(self.context.0, cl::MEM_COPY_HOST_PTR, contents.len(), source) };
        Ok(Buffer {
            memory: Owned(memory.or_problem("creating a buffer")?, memory::release_mem_object),
            size: contents.len(),
        })
    }

    /// As [`ReplayDevice::buffer`], without the copy that a driver keeps on the host until a buffer is first used.
    pub(crate) fn resident_buffer(&self, contents: &[u8]) -> Result<Buffer, i32> {
        let size = contents.len();
        // SAFETY: the write is blocking, and the buffer has the room.
        unsafe {
            let memory = Owned(memory::create_buffer(self.context.0, 0, size, null_mut())?, memory::release_mem_object);
            let source = contents.as_ptr().cast();
            let written = command_queue::enqueue_write_buffer(self.queue.0, memory.0, 1, 0, size, source, 0, null())?;
            drop(Owned(written, cl3::event::release_event));
            Ok(Buffer { memory, size })
        }
    }

    pub fn read(&self, buffer: &Buffer) -> Result<Vec<u8>, Problem> {
        crate::turns::take();
        let mut bytes = vec![0; buffer.size];
        // SAFETY: the read is blocking, and `bytes` has the room.
        let read = unsafe {
            let target = bytes.as_mut_ptr().cast();
            command_queue::enqueue_read_buffer(self.queue.0, buffer.memory.0, 1, 0, buffer.size, target, 0, null())
        };
        drop(Owned(read.or_problem("reading a buffer")?, cl3::event::release_event));
        Ok(bytes)
    }
}

pub(crate) fn sizes(answer: &[u8]) -> Vec<u64> {
    answer.as_chunks().0.iter().map(|&size| usize::from_ne_bytes(size) as u64).collect()
}
