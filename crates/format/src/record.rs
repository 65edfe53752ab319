//! Records: a tag, the ticks since the thread's last record, and a body.
//!
//! A call is two records, so one that never returned is visible, and calls made by callbacks nest.

use crate::api::{Function, Object};
#[allow(deprecated)]
pub use crate::deprecated::{Entrance, Fact};
use crate::wire::{Decoder, Encoder, Extent, Malformed};

/// Tags from here up are [`Tag::Enter`], by function.
pub(crate) const FIRST_FUNCTION_TAG: u64 = 16;
pub(crate) const SUCCEED_TAG: u64 = 1;
pub(crate) const RETURN_TAG: u64 = 2;
pub(crate) const TIMED_TAG: u64 = 3;
pub(crate) const CALLERS_TAG: u64 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// A call begins. The body is its inputs: see [`crate::arguments`].
    Enter(Function),
    /// The innermost call returned `CL_SUCCESS` and has no outputs. No body.
    Succeed,
    /// The innermost call returned. The body is its function, its status and its outputs.
    Return,
    /// A command finished. The body is its event and its [`DeviceTimes`].
    Timed,
    /// A command will never have times. The body is its event and an [`Untimed`].
    Untimed,
    /// A metadata record. The body is a [`MetadataRecord`].
    Fact,
    /// The innermost call is outside the recording. No body.
    Hidden,
    /// The innermost call's stack. The body is a [`crate::stack::Reference`]; or, up to format 2, return addresses,
    /// nearest first.
    Callers,
}

/// The driver's own `CL_PROFILING_COMMAND_*` values, on its own clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceTimes {
    pub queued: u64,
    pub submit: u64,
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Untimed {
    /// The command's execution status: negative if it failed.
    pub execution_status: i32,
    /// What the driver answered when asked for the status or the times.
    pub query_status: i32,
}

impl Untimed {
    /// A launch that was not chosen to be timed. One that has no event needs no record at all.
    pub const SKIPPED: Self = Self { execution_status: 1, query_status: 0 };
}

/// Something that no call's arguments hold, such as a device's name, the start of a range or a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MetadataRecord<'a> {
    pub topic: Topic,
    pub subject: u64,
    pub key: u64,
    pub value: &'a [u8],
}

/// What a [`MetadataRecord`] is about. Each variant lists its subject, key and value, in that order. The numbers are on
/// disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Process id, parent's id, and the arguments, each ended by a zero byte.
    Process = 0,
    /// Nothing, the [`Injection`], and the loader's path.
    Attached = 1,
    /// A device, a `cl_device_info` or `cl_platform_info`, and the driver's answer.
    Device = 2,
    /// A kernel, the number of its arguments, and its name.
    Kernel = 3,
    /// A program, a device, and the compiler's log.
    BuildLog = 4,
    /// A program, a device, and the `cl_build_status`.
    BuildStatus = 5,
    /// Nothing, nothing, and the name of an extension function that is not in the table.
    UnknownFunction = 6,
    /// Nothing, nothing, and the name of a driver or function that could not be hooked.
    NotHooked = 7,
    /// The number of calls lost, the `errno` that stopped the recording (0 for a bug), and words.
    Stopped = 8,
    /// The address at which a library was loaded, its size, and its path.
    Module = 9,
    /// An image, the bytes in one of its pixels, and nothing.
    PixelSize = 10,
    /// An address that names it, what was added to its own addresses, and an ELF file of kernel code.
    Code = 11,
    /// The address that named some code that has been unloaded, nothing, and nothing.
    CodeGone = 12,
    /// A program, [`LineTables`], and the options that were tried.
    LineTables = 13,
    /// Nothing at all: the timers could not start, or had to stop.
    NotSampled = 14,
    /// A launch's event, a number for its capture, and a [`crate::capture::Dispatch`].
    Capture = 15,
    /// The number of a capture, nothing, and a [`crate::capture::Ending`].
    CaptureEnded = 16,
    /// A kernel, a device, and a `cl_kernel_work_group_info` or `cl_kernel_sub_group_info` in four bytes followed by the
    /// driver's answer. Only for a program's first kernel of each name, before any argument is set.
    WorkGroup = 17,
    /// Nothing, nothing, and a name and a group with a zero byte between them.
    RangeBegan = 18,
    /// Ends the thread's innermost range. Nothing, nothing, and either nothing or a new name and group for it.
    RangeEnded = 19,
    /// Nothing, the nanoseconds for which capturing has just kept the thread outside any call, and nothing.
    HeldUp = 20,
    /// The process had called OpenCL before the agent got in. Nothing, nothing, and nothing.
    CameLate = 21,
    /// How often a passing shortage cost the log some records, the last `errno`, and words.
    Interrupted = 22,
    /// The number of a capture, the device's time as its first copy started, and eight bytes for the end of its last.
    Copied = 23,
    /// A number for the stack, nothing, and a [`crate::stack::RawStack`].
    Stack = 24,
    /// An address in Python's interpreter, its minor version, and why its frames cannot be read, if they cannot.
    Python = 25,
    /// A number for the code, its first line, and a [`crate::stack::PythonCode`].
    PythonCode = 26,
    /// A thread, the number of the stack of Python frames that it had while it ran, and how many nanoseconds ago.
    PythonSample = 27,
    /// A [`crate::stack::Reference::pick`], how many like calls came after it and got no stack, and nothing.
    Remainder = 28,
    /// A function's number, how many calls to it changed nothing and were left out of the log, and nothing.
    Repeats = 29,
    /// A queue has to keep its forced profiling between the bursts of `--overhead`. Nothing, nothing, and nothing.
    AlwaysProfiled = 30,
    /// A program, the number of its devices, and the SHA-256 of a binary that was fetched from it.
    BinaryFetched = 31,
    /// A program that was made from binaries, a [`crate::provenance::Lookup`], and the provenance or path that it speaks of.
    BinarySource = 32,
    /// The buffer to which the thread's latest call gave the host's bytes, their hash under a key that is never stored, and
    /// nothing.
    UploadHashed = 33,
}

/// What came of building a program again with a line-table option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineTables {
    Added = 0,
    Refused = 1,
}

impl Topic {
    const ALL: [Self; 34] = [
        Self::Process,
        Self::Attached,
        Self::Device,
        Self::Kernel,
        Self::BuildLog,
        Self::BuildStatus,
        Self::UnknownFunction,
        Self::NotHooked,
        Self::Stopped,
        Self::Module,
        Self::PixelSize,
        Self::Code,
        Self::CodeGone,
        Self::LineTables,
        Self::NotSampled,
        Self::Capture,
        Self::CaptureEnded,
        Self::WorkGroup,
        Self::RangeBegan,
        Self::RangeEnded,
        Self::HeldUp,
        Self::CameLate,
        Self::Interrupted,
        Self::Copied,
        Self::Stack,
        Self::Python,
        Self::PythonCode,
        Self::PythonSample,
        Self::Remainder,
        Self::Repeats,
        Self::AlwaysProfiled,
        Self::BinaryFetched,
        Self::BinarySource,
        Self::UploadHashed,
    ];
}

/// How the agent came between a program and its driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Injection {
    Layer = 0,
    /// The loader has no layers, so the drivers' dispatch tables were patched.
    Injector = 1,
    /// On Windows: the loader's exports were pointed at the hooks.
    Exports = 2,
}

impl Encoder<'_> {
    /// Starts a record. A clock that steps back is held still, since readers need each thread's records in order.
    #[inline(always)]
    pub fn begin(&mut self, tag: Tag, ticks: u64) {
        self.number(match tag {
            Tag::Succeed => SUCCEED_TAG,
            Tag::Return => RETURN_TAG,
            Tag::Timed => TIMED_TAG,
            Tag::Untimed => 4,
            Tag::Fact => 5,
            Tag::Hidden => 6,
            Tag::Callers => CALLERS_TAG,
            Tag::Enter(function) => FIRST_FUNCTION_TAG + function as u64,
        });
        let elapsed = ticks.saturating_sub(self.history.ticks);
        self.history.ticks += elapsed;
        self.number(elapsed);
    }

    #[inline(always)]
    pub fn timed(&mut self, ticks: u64, event: u64, times: DeviceTimes) {
        self.begin(Tag::Timed, ticks);
        self.handle(Object::Event, event);
        for time in [times.queued, times.submit, times.start, times.end] {
            self.device_time(time);
        }
    }

    pub fn untimed(&mut self, ticks: u64, event: u64, untimed: Untimed) {
        self.begin(Tag::Untimed, ticks);
        self.handle(Object::Event, event);
        self.signed(untimed.execution_status.into());
        self.signed(untimed.query_status.into());
    }

    pub fn metadata(&mut self, ticks: u64, record: MetadataRecord<'_>) {
        self.begin(Tag::Fact, ticks);
        self.number(record.topic as u64);
        self.number(record.subject);
        self.number(record.key);
        self.bytes(record.value);
    }

    pub fn callers(&mut self, ticks: u64, addresses: &[u64]) {
        self.begin(Tag::Callers, ticks);
        self.extent(Extent::Items(addresses.len()));
        for &address in addresses {
            self.handle(Object::Address, address);
        }
    }
}

impl Decoder {
    /// The next record's tag and ticks. Its body must be read before this is called again.
    #[inline(always)]
    pub fn begin(&mut self) -> Result<(Tag, u64), Malformed> {
        let tag = match self.number()? {
            SUCCEED_TAG => Tag::Succeed,
            RETURN_TAG => Tag::Return,
            TIMED_TAG => Tag::Timed,
            4 => Tag::Untimed,
            5 => Tag::Fact,
            6 => Tag::Hidden,
            CALLERS_TAG => Tag::Callers,
            code => Tag::Enter(code.checked_sub(FIRST_FUNCTION_TAG).and_then(Function::from_id).ok_or(Malformed)?),
        };
        self.history.ticks = self.number()?.checked_add(self.history.ticks).ok_or(Malformed)?;
        Ok((tag, self.history.ticks))
    }

    #[inline(always)]
    pub fn timed(&mut self) -> Result<(u64, DeviceTimes), Malformed> {
        let event = self.handle(Object::Event)?;
        let (queued, submit) = (self.device_time()?, self.device_time()?);
        let (start, end) = (self.device_time()?, self.device_time()?);
        Ok((event, DeviceTimes { queued, submit, start, end }))
    }

    pub fn untimed(&mut self) -> Result<(u64, Untimed), Malformed> {
        let event = self.handle(Object::Event)?;
        Ok((event, Untimed { execution_status: self.signed()? as i32, query_status: self.signed()? as i32 }))
    }

    pub fn metadata(&mut self) -> Result<MetadataRecord<'_>, Malformed> {
        let topic = *Topic::ALL.get(self.number()? as usize).ok_or(Malformed)?;
        let (subject, key) = (self.number()?, self.number()?);
        let Extent::Items(length) = self.extent()? else { return Err(Malformed) };
        Ok(MetadataRecord { topic, subject, key, value: self.take(length)? })
    }

    pub fn callers(&mut self, addresses: &mut Vec<u64>) -> Result<(), Malformed> {
        let Extent::Items(count) = self.extent()? else { return Err(Malformed) };
        for _ in 0..count {
            addresses.push(self.handle(Object::Address)?);
        }
        Ok(())
    }
}
