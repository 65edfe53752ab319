//! The vocabulary of the function table: what a parameter is, and what a function does.

use super::names::Flags;

/// What a handle refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// A pointer that is not followed: host memory, a callback, a foreign object.
    Address,
    Platform,
    Device,
    Context,
    Queue,
    Memory,
    Sampler,
    Program,
    Kernel,
    Event,
    CommandBuffer,
    Semaphore,
}

impl Object {
    pub const COUNT: usize = Self::Semaphore as usize + 1;

    pub fn name(self) -> &'static str {
        match self {
            Self::Address => "address",
            Self::Platform => "platform",
            Self::Device => "device",
            Self::Context => "context",
            Self::Queue => "queue",
            Self::Memory => "mem",
            Self::Sampler => "sampler",
            Self::Program => "program",
            Self::Kernel => "kernel",
            Self::Event => "event",
            Self::CommandBuffer => "command_buffer",
            Self::Semaphore => "semaphore",
        }
    }
}

/// A value that fits a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Int,
    Uint,
    Bool,
    /// A 32-bit constant with a name, such as `CL_DEVICE_NAME`.
    Constant,
    Ulong,
    Flags(Flags),
    Size,
    Handle(Object),
}

impl Scalar {
    /// Bytes in this process's C ABI.
    pub const fn width(self) -> usize {
        match self {
            Self::Int | Self::Uint | Self::Bool | Self::Constant => 4,
            Self::Ulong | Self::Flags(_) => 8,
            Self::Size | Self::Handle(_) => size_of::<usize>(),
        }
    }
}

/// How many items a list has. A `usize` here, as in [`Kind`], is the index of another parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Given(usize),
    /// Given by another parameter, and nonsense if over three.
    Dimensions(usize),
    Exactly(u8),
    /// Keys and values, up to a key of zero.
    Pairs,
    /// A device partition: a scheme, its values, and a zero.
    Partition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar(Scalar),
    List(Scalar, Length),
    Struct(&'static [(&'static str, Scalar)]),
    /// A C string.
    Text,
    /// As many bytes as `size` says, of which no more than `limit` are kept.
    Bytes {
        size: usize,
        limit: usize,
    },
    /// `count` byte strings: C strings, or as long as the list `lengths` says.
    Blobs {
        count: usize,
        lengths: Option<usize>,
    },

    Output(Scalar),
    /// Room for `capacity` items, of which the driver filled as many as it wrote to `count`.
    OutputList {
        item: Scalar,
        capacity: usize,
        count: Option<usize>,
    },
    /// A query's answer: room for `capacity` bytes, with the true size in `size`.
    Answer {
        capacity: usize,
        size: usize,
    },
    /// `errcode_ret`.
    ErrorCode,
}

impl Kind {
    /// Bytes in this process's C ABI.
    pub const fn width(self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.width(),
            _ => size_of::<usize>(),
        }
    }

    #[inline(always)]
    pub const fn is_output(self) -> bool {
        matches!(self, Self::Output(_) | Self::OutputList { .. } | Self::Answer { .. } | Self::ErrorCode)
    }

    /// The type of the number at `position` in this argument.
    #[inline]
    pub fn item(self, position: usize) -> Option<Scalar> {
        match self {
            Self::Scalar(item) | Self::List(item, _) | Self::Output(item) | Self::OutputList { item, .. } => Some(item),
            Self::Struct(fields) => fields.get(position).map(|field| field.1),
            Self::ErrorCode => Some(Scalar::Int),
            Self::Text | Self::Bytes { .. } | Self::Blobs { .. } | Self::Answer { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Status,
    /// A handle, with the status, if there is one, in `errcode_ret`.
    Handle(Object),
    Nothing,
}

impl Returns {
    /// Bytes in this process's C ABI.
    pub const fn width(self) -> usize {
        match self {
            Self::Status => 4,
            Self::Handle(_) => size_of::<usize>(),
            Self::Nothing => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Other,
    /// Makes, keeps or frees an object.
    Lifetime,
    Build,
    /// Blocks until commands finish.
    Wait,
    /// Puts a command on a queue.
    Enqueue(Work),
}

/// What a command does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Work {
    Kernel,
    CommandBuffer,
    Write,
    Read,
    Copy,
    Fill,
    Map,
    Unmap,
    Migrate,
    /// Markers, barriers, and the like.
    Other,
}

impl Work {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::CommandBuffer => "command-buffer",
            Self::Write => "write",
            Self::Read => "read",
            Self::Copy => "copy",
            Self::Fill => "fill",
            Self::Map => "map",
            Self::Unmap => "unmap",
            Self::Migrate => "migrate",
            Self::Other => "other",
        }
    }

    pub fn is_transfer(self) -> bool {
        !matches!(self, Self::Kernel | Self::CommandBuffer | Self::Other)
    }
}
