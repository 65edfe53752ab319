//! Joins each enqueue to its times. It needs no objects, so it can follow a scan from another thread.
//!
//! A command is known by its event's handle. The agent holds the event until the times are in the
//! log, so the driver cannot reuse the handle in between.

use std::collections::VecDeque;
use std::rc::Rc;

use clscope_format::record::{DeviceTimes, Untimed};

use super::by_event::ByEvent;
use super::templates::{Definition, SLOTS, Slot};
use crate::clock::{Bracket, Fetch, Reading};
use crate::{Outcome, QueueId, RawCommand, RawOutcome, entry};

/// The times follow their wait closely, so few waits need to be remembered.
const WAITS_KEPT: usize = 32;

/// What a pass over the log tells a [`Joiner`], in the order of the log.
pub enum Note {
    /// The notes that follow are about this process.
    Process(usize),
    /// The slot has a new template.
    Defined(Slot, Box<Definition>),
    /// `event` is 0 if the command has none.
    Enqueued {
        slot: Slot,
        blocks: bool,
        has_bytes: bool,
        bytes: u64,
        event: u64,
        call: u64,
        start_ns: u64,
        end_ns: u64,
    },
    /// A `clFinish` returned.
    Finished {
        queue: QueueId,
        start_ns: u64,
        end_ns: u64,
    },
    /// A call that fetches binaries has begun, or has returned.
    Fetching {
        start_ns: u64,
        end_ns: u64,
    },
    SeenComplete {
        event: u64,
        ns: u64,
    },
    Captured {
        event: u64,
        capture: u32,
    },
    Timed {
        event: u64,
        times: DeviceTimes,
        ns: u64,
    },
    Untimed {
        event: u64,
        untimed: Untimed,
    },
    ProcessEnded,
    /// A part of the log that is lost begins or ends here. A pending command's times may be in it, and so may the enqueue
    /// of another command that got the same handle.
    EdgeOfGap,
    /// A block of records begins then.
    Block(u64),
}

struct Pending {
    definition: Rc<Definition>,
    call: u64,
    bytes: Option<u64>,
    capture: Option<u32>,
    host: Bracket,
}

impl Pending {
    #[inline(always)]
    fn retire(&self, outcome: RawOutcome, retired: &mut impl FnMut(&Definition, &RawCommand)) {
        let Self { call, bytes, capture, host, .. } = *self;
        retired(&self.definition, &RawCommand { call, bytes, capture, enqueued_ns: host.enqueue_start, outcome });
    }

    fn settle(&self, outcome: Outcome, retired: &mut impl FnMut(&Definition, &RawCommand)) {
        self.retire(RawOutcome::Settled(outcome), retired);
    }
}

#[derive(Default)]
struct QueueState {
    /// The latest waits, newest first: each saw complete, at its second time, all that was enqueued by its first.
    waits: VecDeque<(u64, u64)>,
    /// The call of the latest command that was timed, and the driver's time for its end.
    last_timed: Option<(u64, u64)>,
}

impl QueueState {
    fn note_wait(&mut self, enqueued_by: u64, ns: u64) {
        match self.waits.front_mut() {
            Some((latest, end)) if *end == ns => *latest = enqueued_by.max(*latest),
            _ => {
                self.waits.truncate(WAITS_KEPT - 1);
                self.waits.push_front((enqueued_by, ns));
            }
        }
    }

    /// When a command whose enqueue ended then was first seen complete, by a wait that covered it.
    #[inline]
    fn seen_complete(&self, enqueue_end: u64) -> u64 {
        let later = self.waits.iter().take_while(|(_, end)| *end >= enqueue_end);
        later.filter(|(enqueued_by, _)| *enqueued_by >= enqueue_end).map(|&(_, end)| end).min().unwrap_or(u64::MAX)
    }

    /// Decides whether to believe the times that the agent read at `ns`.
    #[inline(always)]
    fn judge(&mut self, pending: &Pending, raw: DeviceTimes, ns: u64) -> RawOutcome {
        let seen_complete = pending.host.seen_complete.min(ns).min(self.seen_complete(pending.host.enqueue_end));
        let host = Bracket { seen_complete, ..pending.host };
        let is_latest = self.last_timed.is_none_or(|(call, _)| call < pending.call);
        let previous = self.last_timed.filter(|_| is_latest && pending.definition.is_in_order);
        match pending.definition.stamps.judge(raw, host, previous.map(|(_, end)| end)) {
            Reading::LeftOut => RawOutcome::Settled(Outcome::Implausible(raw)),
            reading => {
                if is_latest {
                    self.last_timed = Some((pending.call, raw.end));
                }
                RawOutcome::Stamped { raw, host, reading }
            }
        }
    }
}

pub struct Joiner {
    definitions: Vec<Option<Rc<Definition>>>,
    process: usize,
    /// The current process's commands, by event.
    pending: ByEvent<Pending>,
    /// Those of the others, by process.
    other_pending: Vec<ByEvent<Pending>>,
    queues: Vec<QueueState>,
    /// The latest that are slow or under way.
    fetches: VecDeque<Fetch>,
    /// For each block of records, the earliest time at which anything in it begins.
    pub earliest: Vec<u64>,
}

impl Default for Joiner {
    fn default() -> Self {
        let (process, pending, other_pending, queues, fetches, earliest) = Default::default();
        Self { definitions: vec![None; SLOTS], process, pending, other_pending, queues, fetches, earliest }
    }
}

impl Joiner {
    /// Shows `retired` each command whose fate the note settles.
    #[inline(always)]
    pub fn follow(&mut self, note: &Note, mut retired: impl FnMut(&Definition, &RawCommand)) {
        let retired = &mut retired;
        match *note {
            Note::Enqueued { slot, blocks, has_bytes, bytes, event, call, start_ns, end_ns } => {
                let definition = self.definitions[usize::from(slot)].clone().expect("a slot is defined before its use");
                let host = Bracket { enqueue_start: start_ns, enqueue_end: end_ns, seen_complete: u64::MAX };
                let pending = Pending { definition, call, bytes: has_bytes.then_some(bytes), capture: None, host };
                if event == 0 {
                    return pending.settle(pending.definition.without_event, retired);
                }
                // One that is pushed out had its times in a part of the log that is lost.
                if let Some(pushed_out) = self.pending.insert(event, pending) {
                    pushed_out.settle(Outcome::Unfinished, retired);
                }
                if blocks {
                    self.seen_complete(event, end_ns);
                }
            }
            Note::Timed { event, times, ns } => {
                // The agent may write a command's times twice.
                let Some(pending) = self.pending.remove(event) else { return };
                let has_held = |fetch: &Fetch| fetch.has_held(self.process, pending.host.enqueue_start, times);
                let may_be_held = pending.definition.stamps.waits_for_compiler
                    && times.end.wrapping_sub(times.start) >= Fetch::LEAST_NS;
                if may_be_held && self.fetches.iter().any(has_held) {
                    return pending.settle(Outcome::Implausible(times), retired);
                }
                let outcome = entry(&mut self.queues, pending.definition.template.queue).judge(&pending, times, ns);
                if let (RawOutcome::Stamped { .. }, Some(earliest)) = (outcome, self.earliest.last_mut()) {
                    *earliest = pending.host.enqueue_start.min(*earliest);
                }
                pending.retire(outcome, retired);
            }
            _ => self.follow_rare(note, retired),
        }
    }

    #[inline(never)]
    fn follow_rare(&mut self, note: &Note, retired: &mut impl FnMut(&Definition, &RawCommand)) {
        match *note {
            Note::Enqueued { .. } | Note::Timed { .. } => unreachable!("the common notes have been followed"),
            Note::Process(process) => {
                std::mem::swap(&mut self.pending, entry(&mut self.other_pending, self.process));
                std::mem::swap(&mut self.pending, entry(&mut self.other_pending, process));
                self.process = process;
            }
            Note::Defined(slot, ref definition) => self.definitions[usize::from(slot)] = Some(Rc::new(**definition)),
            Note::Finished { queue, start_ns, end_ns } if !self.pending.is_empty() => {
                entry(&mut self.queues, queue).note_wait(start_ns, end_ns);
            }
            Note::Finished { .. } => {}
            Note::Fetching { start_ns, end_ns } => {
                self.fetches.retain(|fetch| (fetch.process, fetch.ns.start) != (self.process, start_ns));
                if end_ns.saturating_sub(start_ns) >= Fetch::LEAST_NS {
                    self.fetches.truncate(WAITS_KEPT - 1);
                    self.fetches.push_front(Fetch { process: self.process, ns: start_ns..end_ns });
                }
            }
            Note::SeenComplete { event, ns } => self.seen_complete(event, ns),
            Note::Captured { event, capture } => {
                self.pending.get_mut(event).into_iter().for_each(|pending| pending.capture = Some(capture));
            }
            Note::Untimed { event, untimed } => {
                let outcome = match untimed {
                    Untimed::SKIPPED => Outcome::Skipped(None),
                    Untimed { execution_status: 0, query_status } => Outcome::Refused(query_status),
                    Untimed { execution_status, .. } => Outcome::Failed(execution_status),
                };
                self.pending.remove(event).into_iter().for_each(|pending| pending.settle(outcome, retired));
            }
            Note::ProcessEnded | Note::EdgeOfGap => {
                let mut unfinished = Vec::from_iter(std::mem::take(&mut self.pending).into_values());
                unfinished.sort_unstable_by_key(|pending| pending.call);
                unfinished.iter().for_each(|pending| pending.settle(Outcome::Unfinished, retired));
            }
            Note::Block(ns) => self.earliest.push(ns),
        }
    }

    fn seen_complete(&mut self, event: u64, ns: u64) {
        let Some(Pending { definition, host, .. }) = self.pending.get_mut(event) else { return };
        if ns < host.seen_complete {
            host.seen_complete = ns;
            if definition.is_in_order {
                entry(&mut self.queues, definition.template.queue).note_wait(host.enqueue_start, ns);
            }
        }
    }
}
