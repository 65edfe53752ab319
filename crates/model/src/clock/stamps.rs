//! Which of a driver's times to believe. `docs/development.md` lists the habits that are allowed for.

use clscope_format::api::{Function, Work};
use clscope_format::record::DeviceTimes;

use super::{Bracket, JUMP_NS, MAX_NS};
use crate::{Command, Device};

/// The times that rusticl 22 gives for every command.
const MADE_UP: DeviceTimes = DeviceTimes { queued: 0, submit: 1, start: 2, end: 3 };
/// How long the agent may take, after an enqueue, to ask for the command's end.
const ASKING_NS: u64 = 50_000;

/// Why a command's times are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Impossible,
    /// The command gave the device nothing to do, and the driver has no times for it, or repeats another command's.
    NothingRan,
    /// The driver stamped it on the host, and its times span a wait.
    SpansWait,
}

impl Doubt {
    /// Why the times of a command whose outcome is [`Implausible`](crate::Outcome::Implausible) were left out.
    pub fn of(command: &Command, device: &Device, raw: DeviceTimes) -> Self {
        match Stamps::of(command.function, command.work, device) {
            stamps if stamps.ran_nothing(raw) => Self::NothingRan,
            stamps if stamps.is_on_host && is_ordered(raw) => Self::SpansWait,
            _ => Self::Impossible,
        }
    }
}

/// How far a command's times can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The times are the command's own, and bound the clock.
    Own,
    /// The command did no work, and may have been given a neighbour's moment. That is placed, and bounds nothing.
    Moment,
    LeftOut,
}

/// How a driver times one kind of command.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamps {
    is_kernel: bool,
    /// A marker, a barrier or the like.
    is_marker: bool,
    /// The command may need nothing of the device.
    may_be_idle: bool,
    /// Intel's GPU driver stamps a command that needs no kernel as it is enqueued, and as its end is first asked for.
    is_on_host: bool,
    /// The same function sometimes copies, and is then timed by the device.
    may_copy: bool,
    /// PoCL does not end a dispatch while it compiles a binary that the program has asked for.
    pub waits_for_compiler: bool,
}

impl Stamps {
    #[inline(always)]
    pub fn of(function: Function, work: Work, device: &Device) -> Self {
        if work == Work::Kernel {
            return Self { is_kernel: true, waits_for_compiler: device.compiles_at_launch(), ..Self::default() };
        }
        let (is_marker, maps) = (work == Work::Other, matches!(work, Work::Map | Work::Unmap));
        Self {
            is_kernel: false,
            is_marker,
            may_be_idle: is_marker || work == Work::Migrate || device.is_nvidia(),
            is_on_host: function.may_need_no_kernel() && device.is_intel_gpu(),
            may_copy: maps && device.has_own_memory(),
            waits_for_compiler: false,
        }
    }

    /// `previous_end` is the driver's, for the command before on an in-order queue.
    #[inline]
    pub fn judge(self, raw: DeviceTimes, host: Bracket, previous_end: Option<u64>) -> Reading {
        if self.ran_nothing(raw) || !is_ordered(raw) {
            return Reading::LeftOut;
        }
        let (duration, longest) = (raw.end - raw.start, host.seen_complete.saturating_sub(host.enqueue_start));
        let spans_wait = || {
            let outlasts_enqueue = duration > host.enqueue_end.saturating_sub(host.enqueue_start) + ASKING_NS;
            outlasts_enqueue && !self.may_copy
                || previous_end.is_some_and(|end| end > raw.start && duration > ASKING_NS)
        };
        // An unwritten timer gives the same wild number for the start and the end.
        let taken = if duration == 0 && raw.submit > 0 { raw.end.saturating_sub(raw.submit) } else { duration };
        if taken > longest + longest / 8 + JUMP_NS as u64 || self.is_on_host && spans_wait() {
            Reading::LeftOut
        } else if self.is_marker || self.is_on_host || !self.is_kernel && duration == 0 && raw.start < raw.submit {
            // ROCm gives whatever needs nothing of the device the end of the command before it.
            Reading::Moment
        } else if raw.submit <= raw.start {
            Reading::Own
        } else {
            Reading::LeftOut
        }
    }

    /// NVIDIA's driver then has no QUEUED, and gives the START and END of some earlier command.
    #[inline]
    fn ran_nothing(self, raw: DeviceTimes) -> bool {
        self.may_be_idle && raw.queued == 0 && raw.submit == 0
    }
}

/// The time that a call took to fetch a program's binaries. It has no end until it returns.
#[derive(Clone, Debug)]
pub struct Fetch {
    pub process: usize,
    pub ns: std::ops::Range<u64>,
}

impl Fetch {
    /// A shorter call has compiled nothing.
    pub(crate) const LEAST_NS: u64 = 5_000_000;

    /// Whether a dispatch on such a driver ended only when this let it. Its clock runs at the host's rate.
    pub fn has_held(&self, process: usize, enqueued_ns: u64, raw: DeviceTimes) -> bool {
        /// How long the driver's thread may take to wake.
        const SLACK_NS: u64 = 20_000_000;
        let [start_ns, end_ns] =
            [raw.start, raw.end].map(|ns| enqueued_ns.saturating_add(ns.saturating_sub(raw.queued)));
        let overlap_ns = end_ns.min(self.ns.end).saturating_sub(start_ns.max(self.ns.start));
        process == self.process && overlap_ns >= Self::LEAST_NS && end_ns <= self.ns.end.saturating_add(SLACK_NS)
    }
}

#[inline]
fn is_ordered(raw: DeviceTimes) -> bool {
    (1..=raw.end).contains(&raw.start) && raw != MADE_UP && raw.end.max(raw.queued).max(raw.submit) < MAX_NS
}
