//! `redundant-sync` and `blocking-transfer`: the host stood still, and afterwards the queue did.
//!
//! Without the wait, the host would have been that much further on. So the saving is the lesser of the time that
//! it was blocked, and the time that the queue then idled before the next wait.

use clscope_format::api::{Function, Work};
use clscope_model::{QueueId, Run, count_of};

use super::pacing::{CommandTiming, QUEUES_KEPT, StepTiming};
use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::lru_map::LruMap;
use crate::memory::Touch;
use crate::path::{Action, Awaited, Step};
use crate::place::{CallLocation, Tally};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Wait,
    Write,
    /// The next command is a read too.
    ReadBeforeRead,
    Read,
}

/// A wait that emptied an in-order queue, and that nothing has yet shown to be needed.
#[derive(Clone, Copy)]
struct Stall {
    kind: Kind,
    location: CallLocation,
    blocked_ns: u64,
    /// `None` until a command follows.
    idle_ns: Option<u64>,
}

#[derive(Default)]
struct QueueState {
    /// The latest command that has not been waited for.
    unwaited: Option<u64>,
    /// Whether a command that has not been waited for gives the host something to wait for.
    concerns_host: bool,
    /// Whether a command that has not been waited for brings the host data.
    has_results: bool,
    stall: Option<Stall>,
}

#[derive(Default)]
struct Sums {
    savings: Tally,
    blocked_ns: u64,
    idle_ns: u64,
}

#[derive(Default)]
struct ByKind([Sums; 4]);

impl ByKind {
    #[inline]
    fn add(&mut self, stall: Option<Stall>) {
        if let Some(Stall { kind, location, blocked_ns, idle_ns: Some(idle_ns) }) = stall {
            let sums = &mut self.0[kind as usize];
            sums.savings.add(location, blocked_ns.min(idle_ns));
            sums.blocked_ns = sums.blocked_ns.saturating_add(blocked_ns);
            sums.idle_ns = sums.idle_ns.saturating_add(idle_ns);
        }
    }
}

#[derive(Default)]
pub struct Waits {
    queues: LruMap<QueueId, QueueState, QUEUES_KEPT>,
    /// The queue of each process's latest stall.
    stalled: LruMap<usize, Option<QueueId>, 1024>,
    sums: ByKind,
}

impl Waits {
    #[inline]
    pub fn step(&mut self, timing: &StepTiming<'_>, run: &Run) {
        let step = timing.step;
        if let Some(&Some(queue)) = self.stalled.get(step.thread.0) {
            // The wait may have been for a command's times, or to order one queue after another.
            let uses_another_queue = step.enqueued().is_some_and(|(_, command)| command.queue != queue);
            if step.before.read_times || uses_another_queue || timing.is_disturbed {
                self.queues.entry(queue).stall = None;
            }
        }
        if let Some(timed) = &timing.command {
            self.enqueued(timed);
        }
        if let Some(awaited) = timing.awaited.filter(|awaited| !run.queues[awaited.queue].out_of_order) {
            self.waited(step, awaited, timing.is_disturbed);
        }
    }

    #[inline]
    fn enqueued(&mut self, timed: &CommandTiming<'_>) {
        let (state, work) = (self.queues.entry(timed.command.queue), timed.command.work);
        state.unwaited = Some(timed.command.call);
        state.has_results |= matches!(work, Work::Read | Work::Map);
        // Such as a release to OpenGL.
        let only_orders = matches!(
            timed.command.function,
            Function::clEnqueueMarkerWithWaitList | Function::clEnqueueBarrierWithWaitList
        );
        let hands_over = work == Work::Other && !only_orders;
        state.concerns_host |= matches!(work, Work::Read | Work::Write | Work::Map | Work::CommandBuffer)
            || hands_over
            || timed.enqueue.touch.has(Touch::SHARED_WITH_HOST);
        let Some(stall) = &mut state.stall else { return };
        match (stall.kind, stall.idle_ns, work) {
            (Kind::Read, None, Work::Read) => stall.kind = Kind::ReadBeforeRead,
            // What is written was probably worked out from what was read.
            (Kind::Read, None, Work::Write | Work::Map) => return state.stall = None,
            _ => {}
        }
        stall.idle_ns = Some(stall.idle_ns.unwrap_or(0).saturating_add(timed.idle_ns.unwrap_or(0)));
    }

    #[inline]
    fn waited(&mut self, step: &Step, awaited: Awaited, is_disturbed: bool) {
        let state = self.queues.entry(awaited.queue);
        let stall = |kind| Stall { kind, location: step.location, blocked_ns: step.duration_ns(), idle_ns: None };
        match state.unwaited {
            // With later commands still queued, it only keeps the host from running too far ahead.
            Some(last) if last != awaited.call => return,
            None if matches!(step.action, Action::Finish(_)) && !is_disturbed => {
                return self.sums.add(Some(Stall { idle_ns: Some(step.duration_ns()), ..stall(Kind::Wait) }));
            }
            None => return,
            Some(_) => state.unwaited = None,
        }
        let (concerned_host, had_results) =
            (std::mem::take(&mut state.concerns_host), std::mem::take(&mut state.has_results));
        let kind = match (&step.action, step.enqueued().map(|(_, command)| command.work)) {
            _ if is_disturbed => None,
            (_, Some(Work::Write)) if !had_results => Some(Kind::Write),
            (_, Some(Work::Read)) => Some(Kind::Read),
            (Action::Finish(_) | Action::Wait | Action::Poll, _) if !concerned_host => Some(Kind::Wait),
            _ => None,
        };
        self.sums.add(std::mem::replace(&mut state.stall, kind.map(stall)));
        if let Some(other) =
            self.stalled.entry(step.thread.0).replace(awaited.queue).filter(|&other| other != awaited.queue)
        {
            self.queues.entry(other).stall = None;
        }
    }

    pub fn findings(mut self, scale: Scale, run: &Run) -> Vec<Finding> {
        self.queues.iter().for_each(|(_, state)| self.sums.add(state.stall));
        let finding = |kind: Kind| {
            let Sums { savings, blocked_ns, idle_ns } = &self.sums.0[kind as usize];
            let (rule, confidence, message, fix) = words(kind, savings.count);
            scale.is_habit(savings, confidence).then(|| {
                Finding::of(rule, savings, run, message, fix)
                    .with("the host was blocked for", Figure::Ns(*blocked_ns))
                    .with("the queue then idled for", Figure::Ns(*idle_ns))
            })
        };
        [Kind::Wait, Kind::Write, Kind::ReadBeforeRead, Kind::Read].into_iter().filter_map(finding).collect()
    }
}

fn words(kind: Kind, count: u64) -> (Rule, Confidence, String, &'static str) {
    match kind {
        Kind::Wait => (
            Rule::RedundantSync,
            Confidence::Shown,
            format!("{} emptied an in-order queue that had nothing for the host.", count_of(count, "wait")),
            "Remove them, unless they are there to time something: the queue keeps commands in order by itself. \
             clFlush starts commands without waiting.",
        ),
        Kind::Write => (
            Rule::BlockingTransfer,
            Confidence::Shown,
            format!("{} held up the host before it enqueued more.", count_of(count, "blocking write")),
            "Pass CL_FALSE, and leave the host's data unchanged until the write's event, or a later wait, says that \
             it is done.",
        ),
        Kind::ReadBeforeRead => (
            Rule::BlockingTransfer,
            Confidence::Shown,
            format!("{} came straight before another read.", count_of(count, "blocking read")),
            "Pass CL_FALSE for all but the last read of a series.",
        ),
        Kind::Read => (
            Rule::BlockingTransfer,
            Confidence::Possible,
            format!("{} left the device without work until the host enqueued more.", count_of(count, "blocking read")),
            "If the next commands do not depend on what is read, pass CL_FALSE and enqueue them before waiting for \
             the read's event. If they do, read less often, or decide on the device.",
        ),
    }
}
