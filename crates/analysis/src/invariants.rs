//! What must hold of every trace, whatever the program and the driver. It is worked out from calls and commands alone,
//! apart from the code that places them. `docs/development.md` says where it is checked.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use clscope_format::api::Function::*;
use clscope_format::api::{Role, cl, param};
use clscope_model::{Call, Command, Outcome, Progress, QueueId, Run, Times, Trace, Visitor};
use clscope_store::CommandReader;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Report;

const BREACHES_KEPT: usize = 20;
const NEVER: u64 = u64::MAX;

/// A process, and one of its handles.
type Handle = (usize, u64);

/// The report on a whole trace, and the first few ways in which it breaks an invariant.
pub fn check(trace: &Trace, progress: Progress<'_>) -> (Report, Vec<String>) {
    let sum_table = |(), [commands]: [CommandReader<'_>; 1], _: &Run| {
        let mut sum = 0_u64;
        commands.for_each(|command, _| sum = sum.wrapping_add(hash_of(command)));
        sum
    };
    let (report, _, table_sum) = Report::beside(trace, || (), sum_table, &|done| progress(done / 2.0));
    let mut checker = Checker::default();
    trace.walk(&mut checker, &|done| progress(0.5 + done / 2.0));
    checker.require(table_sum == checker.walked_sum, || "the table of commands differs from the walk's".to_owned());
    checker.report(&report);
    (report, checker.breaches)
}

fn hash_of(command: &Command) -> u64 {
    let Command {
        call, process, function, queue, device, kernel, shape, bytes, site, range, capture, enqueued_ns, ..
    } = *command;
    let times = match command.outcome {
        Outcome::Timed(Times { host, adjusted, .. }) => {
            Some((host.queued, host.submit, host.start, host.end, adjusted))
        }
        _ => None,
    };
    let outcome = (std::mem::discriminant(&command.outcome), times, command.cost_ns());
    FxBuildHasher.hash_one((
        (call, process, function, queue, device, kernel),
        (shape, bytes, site, range, capture, enqueued_ns),
        outcome,
    ))
}

/// A command whose fate is still to come.
struct Enqueued {
    start_ns: u64,
    end_ns: u64,
    queue: Handle,
    event: Option<Handle>,
    /// When a wait for it, or for its whole queue, returned.
    seen_ns: u64,
    /// When a wait for a later command on its queue did.
    passed_ns: u64,
}

/// The calls of commands on one queue that no wait has covered, oldest first.
#[derive(Default)]
struct Unwaited {
    unseen: VecDeque<u64>,
    unpassed: VecDeque<u64>,
}

#[derive(Default)]
struct Checker {
    /// By [`Call::index`].
    pending: FxHashMap<u64, Enqueued>,
    events: FxHashMap<Handle, u64>,
    queues: FxHashMap<Handle, Unwaited>,
    latest: FxHashMap<QueueId, (u64, Times)>,
    /// Of the commands' hashes.
    walked_sum: u64,
    breaches: Vec<String>,
}

impl Visitor for Checker {
    const SEES_ARGUMENTS_BEGIN: bool = false;

    fn call(&mut self, call: &Call<'_>, _: &Run) {
        let Some(end_ns) = call.duration_ns().filter(|_| call.succeeded()).map(|ns| call.start_ns + ns) else { return };
        let spec = call.function.spec();
        let handle = |position| call.number(position).map(|handle| (call.process, handle));
        match (call.function, spec.role) {
            (_, Role::Enqueue(_)) => {
                let (queue, event) = (handle(spec.queue).unwrap_or((call.process, 0)), handle(spec.event));
                let enqueued =
                    Enqueued { start_ns: call.start_ns, end_ns, queue, event, seen_ns: NEVER, passed_ns: NEVER };
                self.pending.insert(call.index, enqueued);
                self.events.extend(event.map(|event| (event, call.index)));
                if spec.queue.is_some() {
                    let Unwaited { unseen, unpassed } = self.queues.entry(queue).or_default();
                    for calls in [unseen, unpassed] {
                        while calls.pop_front_if(|call| !self.pending.contains_key(call)).is_some() {}
                        calls.push_back(call.index);
                    }
                }
                if call.blocks() {
                    self.seen(call.index, end_ns);
                }
            }
            (clFinish, _) => {
                if let Some(unwaited) = handle(spec.queue).and_then(|queue| self.queues.get_mut(&queue)) {
                    cover(&mut self.pending, &mut unwaited.unseen, call.start_ns, |each| {
                        each.seen_ns = each.seen_ns.min(end_ns)
                    });
                }
            }
            (clWaitForEvents, _) => {
                let events = call.argument(param::clWaitForEvents::event_list);
                events.numbers().iter().for_each(|&event| self.event_seen((call.process, event), end_ns));
            }
            (clGetEventInfo, _) => {
                use param::clGetEventInfo::{event, param_name, param_value};
                let is_complete = call.number(param_name) == Some(cl::EVENT_COMMAND_EXECUTION_STATUS.into())
                    && call.argument(param_value).bytes() == cl::COMPLETE.to_le_bytes();
                handle(Some(event)).filter(|_| is_complete).into_iter().for_each(|seen| self.event_seen(seen, end_ns));
            }
            _ => {}
        }
    }

    fn command(&mut self, command: &Command, run: &Run) {
        self.walked_sum = self.walked_sum.wrapping_add(hash_of(command));
        let Some(enqueued) = self.pending.remove(&command.call) else { return };
        enqueued.event.into_iter().for_each(|event| _ = self.events.remove(&event));
        let Outcome::Timed(times) = command.outcome else { return };
        let previous = self.latest.insert(command.queue, (command.call, times));
        let mut require = |holds: bool, what: &str| {
            self.require(holds, || format!("{what}: {}, call {}, {times:?}", command.function.name(), command.call));
        };

        let host = times.host;
        require([host.queued, host.submit, host.start, host.end].is_sorted(), "a command's times are out of order");
        require(
            (enqueued.start_ns..=enqueued.end_ns).contains(&host.queued),
            "a command is queued outside its enqueue",
        );
        let passed_ns = if run.queues[command.queue].out_of_order { NEVER } else { enqueued.passed_ns };
        require(host.end <= enqueued.seen_ns.min(passed_ns), "a command ends after the wait that saw it");
        if let Some((_, previous)) = previous.filter(|&(call, _)| call < command.call) {
            require(
                previous.raw.end > times.raw.start || previous.host.end <= host.start,
                "the driver's order is changed",
            );
        }
    }
}

/// Takes from `calls` those that had returned by then, and marks their commands.
fn cover(pending: &mut FxHashMap<u64, Enqueued>, calls: &mut VecDeque<u64>, by_ns: u64, mark: impl Fn(&mut Enqueued)) {
    while let Some(call) = calls.pop_front_if(|call| pending.get(call).is_none_or(|each| each.end_ns <= by_ns)) {
        pending.get_mut(&call).into_iter().for_each(&mark);
    }
}

impl Checker {
    fn require(&mut self, holds: bool, breach: impl FnOnce() -> String) {
        if !holds && self.breaches.len() < BREACHES_KEPT {
            self.breaches.push(breach());
        }
    }

    fn event_seen(&mut self, event: Handle, ns: u64) {
        self.events.get(&event).copied().into_iter().for_each(|call| self.seen(call, ns));
    }

    fn seen(&mut self, call: u64, ns: u64) {
        let Some(enqueued) = self.pending.get_mut(&call) else { return };
        enqueued.seen_ns = enqueued.seen_ns.min(ns);
        let by_ns = enqueued.start_ns;
        if let Some(unwaited) = self.queues.get_mut(&enqueued.queue) {
            cover(&mut self.pending, &mut unwaited.unpassed, by_ns, |each| each.passed_ns = ns);
        }
    }

    fn report(&mut self, report: &Report) {
        let (wall, idle) = (&report.wall, &report.idle);
        let mut adds_up = |what: &str, parts: &[u64], whole: u64| {
            let sum: u128 = parts.iter().copied().map(u128::from).sum();
            self.require(sum == whole.into(), || format!("the parts of {what} add up to {sum} ns, and not to {whole}"));
        };
        let parts = [wall.kernels_ns, wall.transfers_ns, wall.builds_ns, wall.waiting_ns, wall.idle_ns, wall.paused_ns];
        adds_up("the wall time", &parts, wall.total_ns);
        idle.longest.iter().for_each(|gap| adds_up("an idle gap", &[gap.parts.total()], gap.duration_ns));
        if report.has_critical_path() && report.critical_path.left_out == 0 {
            adds_up("the critical path", &[report.critical_path.parts.total()], wall.total_ns);
            adds_up("the devices' time", &[idle.total_ns, idle.recording_ns, report.totals.busy_ns], wall.total_ns);
        }
        for finding in &report.advice {
            self.require(finding.saving_ns.unwrap_or(0) <= wall.total_ns - wall.paused_ns, || {
                format!("a saving exceeds the {} ns that there are: {finding:?}", wall.total_ns - wall.paused_ns)
            });
        }
    }
}
