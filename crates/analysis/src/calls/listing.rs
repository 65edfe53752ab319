//! Lists calls in the order in which they began, each with its command.
//!
//! A call is complete only once it has returned and its command has finished, so later ones queue
//! behind it. One that holds up too many is set aside and listed late, which bounds the memory.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use clscope_format::api::{Function, Role, Work};
use clscope_model::counters::Values;
use clscope_model::{Call, Command, Progress, Run, Trace, Visitor};
use rustc_hash::FxHashMap;

use super::{CallRecord, CommandRecord};

const MAX_QUEUED: usize = 1 << 16;

/// A call is listed if it meets every condition.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The functions to list; all of them, if this is empty.
    pub functions: Vec<Function>,
    pub kernel: Option<String>,
    pub process: Option<u64>,
    pub thread: Option<u64>,
    pub failed: bool,
    pub began_ns: Option<Range<u64>>,
    pub min_duration_ns: u64,
}

impl Filter {
    fn admits(&self, call: &Call<'_>, run: &Run) -> bool {
        !call.hidden
            && (self.functions.is_empty() || self.functions.contains(&call.function))
            && self.process.is_none_or(|pid| pid == run.processes[call.process].pid)
            && self.thread.is_none_or(|thread| thread == call.thread)
            && (!self.failed || call.error().is_some() || call.finish.is_none())
            && self.began_ns.as_ref().is_none_or(|span| span.contains(&call.start_ns))
            && call.duration_ns().is_none_or(|ns| ns >= self.min_duration_ns)
            && self.kernel.as_deref().is_none_or(|pattern| {
                call.kernel().and_then(|kernel| kernel.id).is_some_and(|kernel| run.kernel_matches(kernel, pattern))
            })
    }

    /// The conditions that the lookup tables cannot test.
    pub(super) fn admits_record(&self, call: &CallRecord) -> bool {
        self.process.is_none_or(|pid| pid == call.process)
            && self.thread.is_none_or(|thread| thread == call.thread)
            && call.end_ns.is_none_or(|end_ns| end_ns.saturating_sub(call.start_ns) >= self.min_duration_ns)
    }
}

/// What `--counters` found for single dispatches, by process id and the driver's time for the start.
pub struct DispatchCounters(FxHashMap<(u64, Option<u64>), Values>);

impl DispatchCounters {
    pub fn of(trace: &Trace) -> Self {
        let dispatches = crate::counters::of(trace).dispatches.into_iter();
        Self(dispatches.map(|dispatch| ((dispatch.pid, Some(dispatch.raw_start_ns)), dispatch.values)).collect())
    }

    pub(super) fn add_to(&self, mut call: CallRecord) -> CallRecord {
        // A marker may be given a dispatch's times.
        if let Some(command) = call.command.as_mut().filter(|command| command.kind == Work::Kernel.name()) {
            command.counters = self.0.get(&(call.process, command.raw.start_ns)).cloned();
        }
        call
    }
}

/// Shows `each` the calls, until it has had enough.
pub fn list(
    trace: &Trace,
    filter: &Filter,
    progress: Progress<'_>,
    mut each: impl FnMut(CallRecord) -> ControlFlow<()>,
) -> Run {
    let counters = DispatchCounters::of(trace);
    let each = |call| each(counters.add_to(call));
    let (queue, set_aside) = Default::default();
    let mut listing =
        Listing { filter, each, flow: ControlFlow::Continue(()), first: 0, queue, set_aside, is_past_end: false };
    trace.walk(&mut listing, progress)
}

enum Slot {
    Running,
    AwaitsCommand(Box<CallRecord>),
    /// The call's record, or `None` if the filter left it out.
    Complete(Option<Box<CallRecord>>),
}

struct Listing<'a, F> {
    filter: &'a Filter,
    each: F,
    flow: ControlFlow<()>,
    /// The index of the call at the front of the queue.
    first: u64,
    queue: VecDeque<Slot>,
    set_aside: FxHashMap<u64, Slot>,
    /// Whether a call has begun after the filter's times.
    is_past_end: bool,
}

impl<F: FnMut(CallRecord) -> ControlFlow<()>> Listing<'_, F> {
    fn update(&mut self, index: u64, change: impl FnOnce(Slot) -> Slot) {
        match index.checked_sub(self.first).and_then(|position| self.queue.get_mut(position as usize)) {
            Some(slot) => *slot = change(std::mem::replace(slot, Slot::Running)),
            None => {
                let slot = self.set_aside.remove(&index).map(change);
                slot.into_iter().for_each(|slot| self.leave(index, slot));
            }
        }
        self.release();
    }

    fn release(&mut self) {
        while self.queue.len() > MAX_QUEUED || matches!(self.queue.front(), Some(Slot::Complete(_))) {
            let slot = self.queue.pop_front();
            slot.into_iter().for_each(|slot| self.leave(self.first, slot));
            self.first += 1;
        }
    }

    fn leave(&mut self, index: u64, slot: Slot) {
        match slot {
            Slot::Complete(Some(record)) if self.flow.is_continue() => self.flow = (self.each)(*record),
            Slot::Complete(_) => {}
            incomplete => _ = self.set_aside.insert(index, incomplete),
        }
    }
}

impl<F: FnMut(CallRecord) -> ControlFlow<()>> Visitor for Listing<'_, F> {
    fn call_began(&mut self, call: &Call<'_>) {
        self.is_past_end |= self.filter.began_ns.as_ref().is_some_and(|span| span.end <= call.start_ns);
        if self.is_past_end {
            return;
        }
        // A trace that is limited to a range skips calls.
        while self.first + (self.queue.len() as u64) < call.index {
            self.queue.push_back(Slot::Complete(None));
            self.release();
        }
        self.queue.push_back(Slot::Running);
    }

    fn call(&mut self, call: &Call<'_>, run: &Run) {
        let has_command = matches!(call.function.spec().role, Role::Enqueue(_)) && call.succeeded();
        let slot = match self.filter.admits(call, run).then(|| Box::new(CallRecord::new(call, run))) {
            Some(record) if has_command => Slot::AwaitsCommand(record),
            record => Slot::Complete(record),
        };
        self.update(call.index, |_| slot);
    }

    fn command(&mut self, command: &Command, run: &Run) {
        self.update(command.call, |slot| match slot {
            Slot::AwaitsCommand(mut record) => {
                record.command = Some(CommandRecord::new(command, run));
                Slot::Complete(Some(record))
            }
            other => other,
        });
    }

    fn watermark(&mut self, _: u64) -> ControlFlow<()> {
        let has_listed_all = self.is_past_end && self.queue.is_empty() && self.set_aside.is_empty();
        if has_listed_all { ControlFlow::Break(()) } else { self.flow }
    }
}
