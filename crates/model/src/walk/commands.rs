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
use super::templates::Shared;
use super::transfers::Transfers;
use crate::clock::{Bracket, Reading, Stamps};
use crate::{Finish, Kernel, Outcome, QueueId, RawCommand, RawOutcome, Run, Shape, Template};

/// The times follow their wait closely, so few waits need to be remembered.
const WAITS_KEPT: usize = 32;

/// A command whose fate is known.
pub type Retired = (Shared, RawCommand);

struct Pending {
    template: Shared,
    call: u64,
    bytes: Option<u64>,
    capture: Option<u32>,
    host: Bracket,
}

impl Pending {
    #[inline(always)]
    fn retired(self, outcome: RawOutcome) -> Retired {
        let Self { template, call, bytes, capture, host } = self;
        (template, RawCommand { call, bytes, capture, enqueued_ns: host.enqueue_start, outcome })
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
}

#[derive(Default)]
pub struct Commands {
    pending: FxHashMap<u64, Pending>,
    queues: FxHashMap<QueueId, QueueState>,
    transfers: Transfers,
}

impl Commands {
    /// Takes note of a successful call. Returns a command whose times will never come.
    #[inline(always)]
    pub(super) fn apply(
        &mut self,
        call: &OpenCall,
        finish: Finish,
        process: usize,
        objects: &mut Objects,
        catalog: &mut Catalog,
    ) -> Option<Retired> {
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
            pending.capture = Some(capture);
        }
    }

    fn seen_complete(&mut self, event: u64, ns: u64, run: &Run) {
        let Some(Pending { template, host, .. }) = self.pending.get_mut(&event) else { return };
        if ns < host.seen_complete {
            host.seen_complete = ns;
            if !run.queues[template.1.queue].out_of_order {
                self.queues.entry(template.1.queue).or_default().note_wait(host.enqueue_start, ns);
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
    ) -> Option<Retired> {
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
        let (site, range) = (call.site, call.range);
        let template = Template {
            kernel,
            queue,
            function,
            work,
            process,
            device,
            clock,
            shape,
            local_argument_bytes,
            site,
            range,
        };
        let host = Bracket { enqueue_start: call.start_ns, enqueue_end: finish.end_ns, seen_complete: u64::MAX };
        let pending =
            Pending { template: catalog.templates.share(template), call: call.index, bytes, capture: None, host };

        let Some(event @ 1..) = spec.event.and_then(|event| arguments.recorded_number(event)) else {
            // The agent lends an event to every launch that it means to time.
            let is_skipped = kernel.is_some() && !catalog.run.is_imported;
            let outcome = if is_skipped { Outcome::Skipped(None) } else { Outcome::NoEvent };
            return Some(pending.retired(RawOutcome::Settled(outcome)));
        };
        // One that is pushed out had its times in a part of the log that is lost.
        let pushed_out = self.pending.insert(event, pending);
        if spec.blocking.is_some_and(|blocking| number(arguments, blocking) != 0) {
            self.seen_complete(event, finish.end_ns, &catalog.run);
        }
        pushed_out.map(|pending| pending.retired(RawOutcome::Settled(Outcome::Unfinished)))
    }

    /// `None` for the second copy of a command's times.
    #[inline(always)]
    pub fn retire(&mut self, event: u64, times: Result<DeviceTimes, Untimed>, ns: u64, run: &Run) -> Option<Retired> {
        let pending = self.pending.remove(&event)?;
        let outcome = match times {
            Ok(raw) => self.judge(&pending, raw, ns, run),
            Err(Untimed::SKIPPED) => RawOutcome::Settled(Outcome::Skipped(None)),
            Err(Untimed { execution_status: 0, query_status }) => RawOutcome::Settled(Outcome::Refused(query_status)),
            Err(Untimed { execution_status, .. }) => RawOutcome::Settled(Outcome::Failed(execution_status)),
        };
        Some(pending.retired(outcome))
    }

    /// Decides whether to believe the times that the agent read at `ns`.
    #[inline(always)]
    fn judge(&mut self, pending: &Pending, raw: DeviceTimes, ns: u64, run: &Run) -> RawOutcome {
        let template = &pending.template.1;
        let queue = self.queues.entry(template.queue).or_default();
        let seen_complete = pending.host.seen_complete.min(ns).min(queue.seen_complete(pending.host.enqueue_end));
        let host = Bracket { seen_complete, ..pending.host };
        let is_latest = queue.last_timed.is_none_or(|(call, _)| call < pending.call);
        let previous = queue.last_timed.filter(|_| is_latest && !run.queues[template.queue].out_of_order);
        let stamps = Stamps::of(template.function, template.work, &run.devices[template.device]);
        match stamps.judge(raw, host, previous.map(|(_, end)| end)) {
            Reading::LeftOut => RawOutcome::Settled(Outcome::Implausible(raw)),
            reading => {
                if is_latest {
                    queue.last_timed = Some((pending.call, raw.end));
                }
                RawOutcome::Stamped { raw, host, reading }
            }
        }
    }

    /// The commands that are still pending, oldest first.
    pub fn into_unfinished(self) -> impl Iterator<Item = Retired> {
        let mut commands = Vec::from_iter(self.pending.into_values());
        commands.sort_unstable_by_key(|pending| pending.call);
        commands.into_iter().map(|pending| pending.retired(RawOutcome::Settled(Outcome::Unfinished)))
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
