//! Follows each command from its enqueue to its times.
//!
//! A command is known by its event's handle. The agent holds the event until the times are in the
//! log, so the driver cannot reuse the handle in between.

use std::collections::VecDeque;

use clscope_format::api::Function::*;
use clscope_format::api::{Object, Role, Work, cl, param};
use clscope_format::record::{DeviceTimes, Untimed};
use rustc_hash::FxHashMap;

use super::OpenCall;
use super::catalog::Catalog;
use super::objects::{Detail, Objects, number};
use super::survey::Placement;
use super::transfers::Transfers;
use crate::clock::{Bracket, QueueOrder, Reading, Stamps};
use crate::{Command, Finish, Kernel, Outcome, QueueId, Run, Shape};

/// The times follow their wait closely, so few waits need to be remembered.
const WAITS_KEPT: usize = 32;

struct Pending {
    command: Command,
    clock: usize,
    enqueue_end: u64,
    seen_complete: u64,
}

#[derive(Default)]
struct QueueState {
    /// The latest waits, newest first: each saw complete, at its second time, all that was enqueued by its first.
    waits: VecDeque<(u64, u64)>,
    order: QueueOrder,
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
}

#[derive(Default)]
pub struct Commands {
    pending: FxHashMap<u64, Pending>,
    queues: FxHashMap<QueueId, QueueState>,
    transfers: Transfers,
}

impl Commands {
    /// Takes note of a successful call. Returns a command whose times will never come.
    #[inline]
    pub(super) fn apply(
        &mut self,
        call: &OpenCall,
        finish: Finish,
        process: usize,
        objects: &mut Objects,
        catalog: &mut Catalog,
    ) -> Option<Command> {
        let arguments = &call.arguments;
        match (call.function, call.function.spec().role) {
            (_, Role::Enqueue(work)) => return self.enqueue(call, work, finish, process, objects, catalog),
            (clFinish, _) if !self.pending.is_empty() => {
                let (queue, ..) = objects.locate_queue(number(arguments, 0), process, catalog);
                self.queues.entry(queue).or_default().note_wait(call.start_ns, finish.end_ns);
            }
            (clWaitForEvents, _) => {
                let events = arguments.recorded(param::clWaitForEvents::event_list).numbers();
                events.iter().for_each(|&event| self.seen_complete(event, finish.end_ns, &catalog.run));
            }
            (clGetEventInfo, _) => {
                use param::clGetEventInfo::*;
                if number(arguments, param_name) == u64::from(cl::EVENT_COMMAND_EXECUTION_STATUS)
                    && arguments.recorded(param_value).bytes() == cl::COMPLETE.to_le_bytes()
                {
                    self.seen_complete(number(arguments, event), finish.end_ns, &catalog.run);
                }
            }
            _ => {}
        }
        None
    }

    pub fn note_capture(&mut self, event: u64, capture: u32) {
        if let Some(pending) = self.pending.get_mut(&event) {
            pending.command.capture = Some(capture);
        }
    }

    fn seen_complete(&mut self, event: u64, ns: u64, run: &Run) {
        let Some(Pending { command, seen_complete, .. }) = self.pending.get_mut(&event) else { return };
        if ns < *seen_complete {
            *seen_complete = ns;
            if !run.queues[command.queue].out_of_order {
                self.queues.entry(command.queue).or_default().note_wait(command.enqueued_ns, ns);
            }
        }
    }

    fn enqueue(
        &mut self,
        call: &OpenCall,
        work: Work,
        finish: Finish,
        process: usize,
        objects: &mut Objects,
        catalog: &mut Catalog,
    ) -> Option<Command> {
        let (function, spec, arguments) = (call.function, call.function.spec(), &call.arguments);
        let queue = spec.queue.map_or_else(|| command_buffers_queue(call, objects), |queue| number(arguments, queue));
        let (queue, device, clock) = objects.locate_queue(queue, process, catalog);
        let mut local_argument_bytes = 0;
        let kernel = (work == Work::Kernel).then(|| {
            let state = spec.kernel.and_then(|kernel| objects.get(Object::Kernel, number(arguments, kernel)));
            match state.map(|entry| &entry.detail) {
                Some(Detail::Kernel(state @ crate::KernelState { id: Some(id), .. })) => {
                    local_argument_bytes = state.local_argument_bytes();
                    *id
                }
                _ if function == clEnqueueNativeKernel => {
                    catalog.kernel(Kernel { name: "(native kernel)".into(), build: None })
                }
                _ => catalog.kernel(Kernel { name: "(unknown kernel)".into(), build: None }),
            }
        });
        let shape = match function {
            clEnqueueNDRangeKernel => {
                use param::clEnqueueNDRangeKernel::{global_work_size, local_work_size};
                Some(Shape::new(
                    arguments.recorded(global_work_size).numbers(),
                    arguments.recorded(local_work_size).numbers(),
                ))
            }
            clEnqueueNDCountKernelINTEL => {
                use param::clEnqueueNDCountKernelINTEL::{local_work_size, workgroup_count};
                let local = arguments.recorded(local_work_size).numbers();
                let groups = arguments.recorded(workgroup_count).numbers().iter().zip(local);
                Some(Shape::new(&Vec::from_iter(groups.map(|(count, size)| count.saturating_mul(*size))), local))
            }
            clEnqueueTask => Some(Shape::new(&[1], &[1])),
            _ => None,
        };
        let bytes = work
            .is_transfer()
            .then(|| self.transfers.bytes(function, work, arguments, finish.returned, objects))
            .flatten();
        let (site, enqueued_ns, outcome) = (call.site, call.start_ns, Outcome::Unfinished);
        let command = Command {
            call: call.index,
            process,
            function,
            work,
            queue,
            device,
            kernel,
            shape,
            local_argument_bytes,
            bytes,
            site,
            range: call.range,
            capture: None,
            enqueued_ns,
            outcome,
        };

        let Some(event @ 1..) = spec.event.and_then(|event| arguments.recorded(event).number()) else {
            return Some(Command { outcome: Outcome::NoEvent, ..command });
        };
        // One that is pushed out had its times in a part of the log that is lost.
        let pushed_out =
            self.pending.insert(event, Pending { command, clock, enqueue_end: finish.end_ns, seen_complete: u64::MAX });
        if spec.blocking.is_some_and(|blocking| number(arguments, blocking) != 0) {
            self.seen_complete(event, finish.end_ns, &catalog.run);
        }
        pushed_out.map(|pending| pending.command)
    }

    /// `None` for the second copy of a command's times, and during the survey.
    #[inline]
    pub fn retire(
        &mut self,
        event: u64,
        times: Result<DeviceTimes, Untimed>,
        ns: u64,
        placement: &mut Placement<'_>,
        run: &Run,
    ) -> Option<Command> {
        let Pending { command, clock, enqueue_end, seen_complete } = self.pending.remove(&event)?;
        let outcome = match times {
            Ok(raw) => {
                let queue = self.queues.entry(command.queue).or_default();
                let seen_complete = seen_complete.min(ns).min(queue.seen_complete(enqueue_end));
                let host = Bracket { enqueue_start: command.enqueued_ns, enqueue_end, seen_complete };
                let previous_end =
                    queue.order.end_before(command.call).filter(|_| !run.queues[command.queue].out_of_order);
                let stamps = Stamps::of(command.function, command.work, &run.devices[command.device]);
                match stamps.judge(raw, host, previous_end) {
                    Reading::LeftOut => Outcome::Implausible(raw),
                    reading => {
                        let times = placement.place(&command, clock, raw, host, reading)?;
                        Outcome::Timed(queue.order.keep(command.call, times, host, reading))
                    }
                }
            }
            Err(Untimed::SKIPPED) => placement.skip(&command),
            Err(Untimed { execution_status: 0, query_status }) => Outcome::Refused(query_status),
            Err(Untimed { execution_status, .. }) => Outcome::Failed(execution_status),
        };
        Some(Command { outcome, ..command })
    }

    /// Oldest first.
    pub fn into_unfinished(self) -> impl Iterator<Item = Command> {
        let mut commands: Vec<_> = self.pending.into_values().map(|pending| pending.command).collect();
        commands.sort_unstable_by_key(|command| command.call);
        commands.into_iter()
    }
}

fn command_buffers_queue(call: &OpenCall, objects: &Objects) -> u64 {
    use param::clEnqueueCommandBufferKHR::{command_buffer, queues};
    let own = match objects.get(Object::CommandBuffer, number(&call.arguments, command_buffer)) {
        Some(crate::Entry { detail: Detail::CommandBuffer { queue }, .. }) => *queue,
        _ => 0,
    };
    call.arguments.recorded(queues).number().unwrap_or(own)
}
