//! The calls that order the host and the devices. All others are only summed, in the intervals between these.

use std::num::NonZeroU64;

use clscope_format::api::{Function, Work};
use clscope_model::{Command, DeviceId, KernelId, Outcome, QueueId, Times};
use clscope_store::Commands;

use super::{Part, Parts};
use crate::memory::Touch;
use crate::place::CallLocation;

/// A process, and the id of one of its threads.
pub type Thread = (usize, u64);

/// During a scan, when commands have no times yet, `C` is `()`.
pub struct Step<C = Option<StepCommand>> {
    pub thread: Thread,
    pub location: CallLocation,
    pub end_ns: u64,
    pub before: HostInterval,
    pub action: Action,
    /// The events that the call, or its command, waits for.
    pub events: Vec<u64>,
    /// An enqueue's command. After any other action it is stale.
    pub command: C,
}

/// The part of a [`Command`] that bears on the order of things.
#[derive(Clone, Copy)]
pub struct StepCommand {
    pub call: u64,
    pub process: usize,
    pub function: Function,
    pub work: Work,
    pub queue: QueueId,
    pub device: DeviceId,
    pub kernel: Option<KernelId>,
    /// The work-items in a group, or 0 if the driver chose.
    pub group_size: u64,
    pub items: u64,
    pub bytes: Option<u64>,
    pub is_skipped: bool,
    /// What stands for the time of one that is skipped.
    pub estimate_ns: Option<NonZeroU64>,
    pub is_captured: bool,
    /// How much of its wait to start went on a capture's copies.
    pub copying_ns: u64,
    /// Its wait from its submission to its start; and how much of that went on compiling, which a [`super::StepReader`] finds.
    pub waited_ns: u64,
    pub compiling_ns: u64,
    /// When it started and ended.
    pub ran: Option<(u64, u64)>,
}

impl StepCommand {
    #[inline(always)]
    pub fn of(command: &Command, commands: &Commands<'_>) -> Self {
        let Command { call, process, function, work, queue, device, kernel, shape, bytes, capture, outcome, .. } =
            *command;
        let times = if let Outcome::Timed(times) = outcome { Some(times) } else { None };
        // A capture's copies are timed by the device's own clock.
        let copying_ns = capture.zip(times).and_then(|(capture, Times { raw, .. })| {
            let copies = commands.copies_ran(process, capture)?;
            Some(copies.end.min(raw.start).saturating_sub(copies.start.max(raw.queued)))
        });
        Self {
            call,
            process,
            function,
            work,
            queue,
            device,
            kernel,
            group_size: shape.and_then(|shape| shape.group_size()).unwrap_or(0),
            items: shape.map_or(0, |shape| shape.items()),
            bytes,
            is_skipped: matches!(outcome, Outcome::Skipped(_)),
            estimate_ns: if let Outcome::Skipped(ns) = outcome { ns.and_then(NonZeroU64::new) } else { None },
            is_captured: capture.is_some(),
            copying_ns: copying_ns.unwrap_or(0),
            waited_ns: times.map_or(0, |Times { host, .. }| host.start.saturating_sub(host.submit)),
            compiling_ns: 0,
            ran: times.map(|Times { host, .. }| (host.start, host.end.max(host.start))),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Action {
    Enqueue(Enqueue),
    Finish(QueueId),
    Wait,
    /// The last of several queries of a status, which found the event complete.
    Poll,
    /// A build, or a call that failed or never returned.
    Other(Part),
}

#[derive(Clone, Copy)]
pub struct Enqueue {
    pub blocks: bool,
    /// The command's event, if the program asked for it.
    pub event: Option<u64>,
    pub touch: Touch,
    /// For a plain read or write, the buffer and the offset in it.
    pub target: Option<(u64, u64)>,
}

/// A thread's time between two of its steps.
#[derive(Clone, Copy, Default)]
pub struct HostInterval {
    pub since_ns: u64,
    /// The time that is accounted for. The rest is the program's own, unless a call never returned.
    pub known: Parts,
    pub rest: Part,
    pub longest: Option<(u64, Function)>,
    /// Whether the thread asked for a command's times.
    pub read_times: bool,
    /// Queries that found an event incomplete, and when the first began.
    pub polls: u64,
    pub polling_since_ns: u64,
}

impl HostInterval {
    #[inline(always)]
    pub fn restart(&mut self, since_ns: u64) {
        self.known.clear();
        (self.since_ns, self.rest, self.longest, self.read_times) = (since_ns, Part::Host, None, false);
        (self.polls, self.polling_since_ns) = (0, 0);
    }
}

impl Step {
    #[inline(always)]
    pub fn duration_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.location.ns)
    }

    /// The part that the call's own time counts as, where it does not cover a command.
    #[inline(always)]
    pub fn part(&self) -> Part {
        match self.action {
            Action::Enqueue(Enqueue { blocks: false, .. }) => Part::Calls,
            Action::Enqueue(_) | Action::Finish(_) | Action::Wait => Part::Waiting,
            Action::Poll => Part::Polling,
            Action::Other(part) => part,
        }
    }

    /// Whether the call succeeded in waiting for commands.
    #[inline(always)]
    pub fn waits(&self) -> bool {
        !matches!(self.action, Action::Enqueue(Enqueue { blocks: false, .. }) | Action::Other(_))
    }

    #[inline(always)]
    pub fn enqueued(&self) -> Option<(&Enqueue, &StepCommand)> {
        let Action::Enqueue(enqueue) = &self.action else { return None };
        Some((enqueue, self.command.as_ref()?))
    }

    /// When its command started and ended.
    #[inline(always)]
    pub fn ran(&self) -> Option<(u64, u64)> {
        self.enqueued()?.1.ran
    }
}
