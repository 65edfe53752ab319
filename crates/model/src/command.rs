use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::api::{Function, Work};
use clscope_format::record::DeviceTimes;
use serde::Serialize;

use crate::{DeviceId, KernelId, QueueId, RangeId, SiteId};

/// The work that a successful enqueue put on a queue.
#[derive(Clone, Copy, Debug)]
pub struct Command {
    /// The enqueue's [`crate::Call::index`].
    pub call: u64,
    pub process: usize,
    pub function: Function,
    pub work: Work,
    pub queue: QueueId,
    pub device: DeviceId,
    pub kernel: Option<KernelId>,
    pub shape: Option<Shape>,
    /// The bytes that a dispatch's `__local` arguments add to each group.
    pub local_argument_bytes: u64,
    pub bytes: Option<u64>,
    pub site: Option<SiteId>,
    /// The one that it was enqueued in.
    pub range: Option<RangeId>,
    /// The number of its capture, in its process. Copies that are not in the trace ran just before it, so it
    /// says nothing of how the program keeps the device busy.
    pub capture: Option<u32>,
    /// When the enqueue began.
    pub enqueued_ns: u64,
    pub outcome: Outcome,
}

impl Command {
    #[inline]
    pub fn duration_ns(&self) -> Option<u64> {
        if let Outcome::Timed(times) = self.outcome { Some(times.duration_ns()) } else { None }
    }

    /// The time that the command adds to a total: its duration, or an estimate if it was skipped.
    #[inline]
    pub fn cost_ns(&self) -> Option<u64> {
        if let Outcome::Skipped(estimate) = self.outcome { estimate } else { self.duration_ns() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Timed(Times),
    /// The command ended with this error.
    Failed(i32),
    /// The driver gave this error when asked for the times.
    Refused(i32),
    /// The driver's times are not the command's own. [`crate::Doubt::of`] says why.
    Implausible(DeviceTimes),
    /// The command's function returns no event.
    NoEvent,
    /// `--time-every` or `--overhead` passed it over. With the mean of those like it that were timed, if any were.
    Skipped(Option<u64>),
    /// The log ends first, or has a gap.
    Unfinished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    /// The times on the trace's clock.
    pub host: DeviceTimes,
    /// The times as the driver gave them.
    pub raw: DeviceTimes,
    /// The device's clock fitted so badly here that the command had to be moved to stay causal.
    pub adjusted: bool,
}

impl Times {
    /// The command's duration by the driver's own clock, which is what the program would measure for itself.
    #[inline]
    pub fn duration_ns(&self) -> u64 {
        self.raw.end - self.raw.start
    }
}

/// A dispatch's global and local sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Shape {
    #[borsh(deserialize_with = "stored_dimensions")]
    #[cfg_attr(feature = "ts", ts(skip))]
    dimensions: u8,
    #[cfg_attr(feature = "ts", ts(as = "Vec<u64>"))]
    global: [u64; 3],
    #[cfg_attr(feature = "ts", ts(as = "Option<Vec<u64>>"))]
    local: Option<[u64; 3]>,
}

/// The count of dimensions indexes the sizes, so a stored one is checked.
fn stored_dimensions(reader: &mut impl std::io::Read) -> std::io::Result<u8> {
    Some(u8::deserialize_reader(reader)?).filter(|&count| count <= 3).ok_or(std::io::ErrorKind::InvalidData.into())
}

impl Shape {
    #[inline]
    pub(crate) fn new(global: &[u64], local: &[u64]) -> Self {
        let padded = |sizes: &[u64]| std::array::from_fn(|index| sizes.get(index).copied().unwrap_or(1));
        Self {
            dimensions: global.len().min(3) as u8,
            global: padded(global),
            local: (!local.is_empty()).then(|| padded(local)),
        }
    }

    /// The shape as numbers, for storing.
    pub fn to_words(self) -> [u64; 7] {
        let ([a, b, c], [x, y, z]) = (self.global, self.local.unwrap_or_default());
        [u64::from(self.dimensions) << 1 | u64::from(self.local.is_some()), a, b, c, x, y, z]
    }

    pub fn from_words([form, a, b, c, x, y, z]: [u64; 7]) -> Self {
        Self { dimensions: (form >> 1).min(3) as u8, global: [a, b, c], local: (form & 1 == 1).then_some([x, y, z]) }
    }

    pub fn global(&self) -> &[u64] {
        &self.global[..self.dimensions.into()]
    }

    /// `None` if the driver was left to choose.
    pub fn local(&self) -> Option<&[u64]> {
        self.local.as_ref().map(|local| &local[..self.dimensions.into()])
    }

    #[inline]
    pub fn items(&self) -> u64 {
        self.global.into_iter().fold(1, u64::saturating_mul)
    }

    /// A number that few shapes share, for hashing.
    #[inline(always)]
    pub(crate) fn digest(&self) -> u64 {
        let ([a, b, c], [x, y, _]) = (self.global, self.local.unwrap_or_default());
        a ^ b << 21 ^ c << 42 ^ x << 31 ^ y << 52
    }

    /// The work-items in a group.
    #[inline]
    pub fn group_size(&self) -> Option<u64> {
        self.local.map(|local| local.into_iter().fold(1, u64::saturating_mul).max(1))
    }
}

impl Serialize for Shape {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("global", Some(self.global())), ("local", self.local())])
    }
}
