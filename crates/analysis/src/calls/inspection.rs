//! Calls picked by number, each with the commands that it waits for.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use clscope_format::api::Role;
use clscope_model::{Call, Command, Outcome, Progress, QueueId, Run, Trace, Visitor};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{CallRecord, CommandRecord};

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Inspection {
    /// [`Call::index`].
    pub call: u64,
    /// Indexes [`Run::processes`].
    pub process: usize,
    pub record: CallRecord,
    pub command: Option<Anchor>,
    /// The commands in its wait list. A user event has none.
    pub waits_for: Vec<Anchor>,
}

/// Where a command is on a timeline. One without times is at its enqueue.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Anchor {
    pub call: u64,
    pub name: String,
    pub queue: QueueId,
    pub start_ns: u64,
    pub end_ns: u64,
}

impl Anchor {
    pub(super) fn of(command: &Command, run: &Run) -> Self {
        let (start_ns, end_ns) = match command.outcome {
            Outcome::Timed(times) => (times.host.start, times.host.end),
            _ => (command.enqueued_ns, command.enqueued_ns),
        };
        let name = command.kernel.map_or(command.work.name(), |kernel| &run.kernels[kernel].name).to_owned();
        Self { call: command.call, name, queue: command.queue, start_ns, end_ns }
    }
}

/// The recorded calls whose indexes are `wanted`, in order.
pub fn inspect(trace: &Trace, wanted: Range<u64>, progress: Progress<'_>) -> Vec<Inspection> {
    let mut inspector = Inspector { wanted, ..Inspector::default() };
    trace.walk(&mut inspector, progress);
    let settle = |(inspection, awaited): (Inspection, Vec<Promise>)| Inspection {
        waits_for: awaited.iter().filter_map(|promise| promise.get().cloned()).collect(),
        ..inspection
    };
    inspector.found.into_values().map(settle).collect()
}

/// A command can be waited for long before its times are known.
type Promise = Rc<OnceCell<Anchor>>;

#[derive(Default)]
struct Inspector {
    wanted: Range<u64>,
    returned: u64,
    found: BTreeMap<u64, (Inspection, Vec<Promise>)>,
    /// Each event's command, by process and handle. Drivers reuse handles, which keeps this small.
    events: FxHashMap<(usize, u64), Promise>,
    /// By call: the commands still to come that have an event, or are wanted.
    pending: FxHashMap<u64, Promise>,
}

impl Visitor for Inspector {
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        let (spec, is_wanted) = (call.function.spec(), self.wanted.contains(&call.index));
        self.returned += u64::from(is_wanted);
        if is_wanted && !call.hidden {
            let handles = spec.wait_list.map_or(&[][..], |position| call.argument(position).numbers());
            let awaited = handles.iter().filter_map(|&handle| self.events.get(&(call.process, handle)).cloned());
            let (process, record) = (call.process, CallRecord { stack: None, ..CallRecord::new(call, run) });
            let inspection = Inspection { call: call.index, process, record, command: None, waits_for: Vec::new() };
            self.found.insert(call.index, (inspection, awaited.collect()));
        }
        if call.function == clscope_format::api::Function::clCreateUserEvent {
            self.events.remove(&(call.process, call.finish.map_or(0, |finish| finish.returned)));
        } else if matches!(spec.role, Role::Enqueue(_)) && call.succeeded() && call.index < self.wanted.end {
            let event = call.number(spec.event);
            if is_wanted || event.is_some() {
                let promise = self.pending.entry(call.index).or_default();
                self.events.extend(event.map(|event| ((call.process, event), promise.clone())));
            }
        }
    }

    fn command(&mut self, command: &Command, run: &Run) {
        let Some(promise) = self.pending.remove(&command.call) else { return };
        let anchor = promise.get_or_init(|| Anchor::of(command, run));
        if let Some((inspection, _)) = self.found.get_mut(&command.call) {
            inspection.record.command = Some(CommandRecord::new(command, run));
            inspection.command = Some(anchor.clone());
        }
    }

    fn watermark(&mut self, _: u64) -> ControlFlow<()> {
        let is_done = self.returned >= self.wanted.end.saturating_sub(self.wanted.start) && self.pending.is_empty();
        if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
