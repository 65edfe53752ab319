//! A command as the log has it, before its device's clock has been fitted.

use clscope_format::api::{Function, Work};
use clscope_format::record::DeviceTimes;

use crate::clock::{Bracket, Reading};
use crate::{Command, DeviceId, KernelId, Outcome, QueueId, RangeId, Shape, SiteId};

/// The fields of a [`Command`] that a loop repeats, so that many commands can share one copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Template {
    pub kernel: Option<KernelId>,
    pub queue: QueueId,
    pub function: Function,
    pub work: Work,
    pub process: usize,
    pub device: DeviceId,
    /// Numbers the clocks of the run. A sub-device has its parent's.
    pub clock: usize,
    pub shape: Option<Shape>,
    pub local_argument_bytes: u64,
    pub site: Option<SiteId>,
    pub range: Option<RangeId>,
}

/// Within one walk, commands with the same id have the same [`Template`]. Equal templates may have different ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TemplateId(pub u64);

/// The fields of a [`Command`] that are not in its [`Template`].
#[derive(Clone, Copy, Debug)]
pub struct RawCommand {
    pub call: u64,
    pub bytes: Option<u64>,
    pub capture: Option<u32>,
    pub enqueued_ns: u64,
    pub outcome: RawOutcome,
}

#[derive(Clone, Copy, Debug)]
pub enum RawOutcome {
    /// The driver's times are credible, and have yet to be put on the trace's clock.
    Stamped { raw: DeviceTimes, host: Bracket, reading: Reading },
    /// The outcome needs no clock.
    Settled(Outcome),
}

impl Template {
    #[inline(always)]
    pub fn command(&self, raw: &RawCommand, outcome: Outcome) -> Command {
        Command {
            call: raw.call,
            process: self.process,
            function: self.function,
            work: self.work,
            queue: self.queue,
            device: self.device,
            kernel: self.kernel,
            shape: self.shape,
            local_argument_bytes: self.local_argument_bytes,
            bytes: raw.bytes,
            site: self.site,
            range: self.range,
            capture: raw.capture,
            enqueued_ns: raw.enqueued_ns,
            outcome,
        }
    }
}
