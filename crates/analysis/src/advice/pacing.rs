//! Measures how each command followed the one before it on its queue, for the rules to judge. Gaps that clscope
//! or a compiler caused are left unmeasured.

use clscope_format::api::Work;
use clscope_model::{DeviceId, KernelId, QueueId};

use crate::lru_map::LruMap;
use crate::path::{Action, Awaited, Enqueue, Part, Step, StepCommand};
use crate::summary::entry;

pub const QUEUES_KEPT: usize = 1 << 10;

pub struct StepTiming<'a> {
    pub step: &'a Step,
    pub awaited: Option<Awaited>,
    /// A capture or a pause may have lengthened it.
    pub is_disturbed: bool,
    pub command: Option<CommandTiming<'a>>,
}

/// An enqueue whose command was timed.
pub struct CommandTiming<'a> {
    pub enqueue: &'a Enqueue,
    pub command: &'a StepCommand,
    pub duration_ns: u64,
    pub previous: Option<Previous>,
    /// How much longer the queue stood still than it does between commands that are ready.
    pub idle_ns: Option<u64>,
    /// The part of the gap before it that is OpenCL's doing, and not the program's own work.
    pub overhead_ns: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Previous {
    pub work: Work,
    end_ns: u64,
}

#[derive(Default)]
struct QueueState {
    last: Option<Previous>,
    least_gap_ns: Option<u64>,
}

/// A capture's copies precede its command, and are stored in the next wait, which delays the command after that.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Disturbance {
    #[default]
    None,
    NextWait,
    NextCommand,
}

#[derive(Default)]
pub struct Pacing {
    queues: LruMap<QueueId, QueueState, QUEUES_KEPT>,
    /// Some drivers compile a kernel at its first launch with each group size.
    launched: LruMap<(KernelId, DeviceId, u64), bool, 4096>,
    disturbances: LruMap<usize, Disturbance, 1024>,
    /// By device, the latest end of the commands so far.
    busy_until_ns: Vec<u64>,
    last_on_device: Vec<Option<Previous>>,
    /// The host's time in its own code since the last command was enqueued.
    own_work_ns: u64,
    span: Option<(u64, u64)>,
    /// Compiling, capturing and pauses within `span`, and since its end.
    unworked_ns: u64,
    unworked_since_ns: u64,
}

impl Pacing {
    #[inline]
    pub fn time_step<'a>(&mut self, step: &'a Step, awaited: Option<Awaited>) -> StepTiming<'a> {
        let before = &step.before;
        let calls_ns = before.known.get(Part::Calls).saturating_add(before.known.get(Part::Polling));
        let build_ns = if step.part() == Part::Builds { step.duration_ns() } else { 0 };
        let own_ns = step.location.ns.saturating_sub(before.since_ns).saturating_sub(calls_ns);
        self.own_work_ns = self.own_work_ns.saturating_add(own_ns).saturating_add(build_ns);
        self.unworked_since_ns = [Part::Paused, Part::Capture]
            .map(|part| before.known.get(part))
            .into_iter()
            .fold(self.unworked_since_ns.saturating_add(build_ns), u64::saturating_add);

        let is_disturbed = self.is_disturbed(step);
        let command = step
            .enqueued()
            .zip(step.ran())
            .map(|((enqueue, command), times)| self.time_command(step, enqueue, command, times, is_disturbed));
        StepTiming { step, awaited, is_disturbed, command }
    }

    #[inline]
    fn is_disturbed(&mut self, step: &Step) -> bool {
        let state = self.disturbances.entry(step.thread.0);
        let (was, waits) = (*state, matches!(step.part(), Part::Waiting | Part::Polling));
        let is_captured = step.enqueued().is_some_and(|(_, command)| command.is_captured);
        let was_paused = step.before.known.get(Part::Paused) > 0;
        *state = match was {
            _ if is_captured => Disturbance::NextWait,
            Disturbance::NextWait if waits => Disturbance::NextCommand,
            Disturbance::NextCommand if matches!(step.action, Action::Enqueue(_)) => Disturbance::None,
            Disturbance::None if was_paused => Disturbance::NextCommand,
            other => other,
        };
        is_captured || was_paused || was == Disturbance::NextCommand || was == Disturbance::NextWait && waits
    }

    #[inline]
    fn time_command<'a>(
        &mut self,
        step: &Step,
        enqueue: &'a Enqueue,
        command: &'a StepCommand,
        (start_ns, end_ns): (u64, u64),
        is_disturbed: bool,
    ) -> CommandTiming<'a> {
        let key = |kernel| (kernel, command.device, command.group_size);
        let is_first = command.kernel.is_some_and(|kernel| !std::mem::replace(self.launched.entry(key(kernel)), true));
        let state = self.queues.entry(command.queue);
        // Some libraries make a queue for each command. It then follows whatever the device finished last.
        let own = Previous { work: command.work, end_ns };
        let on_device = entry(&mut self.last_on_device, command.device).replace(own);
        let previous = state.last.replace(own).or(on_device.filter(|last| last.end_ns <= step.location.ns));
        let own_work_ns = std::mem::take(&mut self.own_work_ns);

        let unworked_ns = std::mem::take(&mut self.unworked_since_ns);
        let ready_ns = step.location.ns.max(previous.map_or(0, |previous| previous.end_ns));
        let lost_ns = if is_first || command.is_captured { start_ns.saturating_sub(ready_ns) } else { 0 };
        self.span = Some(match self.span {
            None => (start_ns, end_ns),
            Some((first, last)) => {
                self.unworked_ns = self
                    .unworked_ns
                    .saturating_add(unworked_ns.saturating_add(lost_ns).min(start_ns.saturating_sub(last)));
                (first, last.max(end_ns))
            }
        });

        let measured = previous.filter(|_| !is_first && !is_disturbed);
        let gap_ns = measured.map(|previous| start_ns.saturating_sub(previous.end_ns));
        let was_ready = measured.is_some_and(|previous| step.end_ns <= previous.end_ns);
        if was_ready {
            state.least_gap_ns = gap_ns.into_iter().chain(state.least_gap_ns).min();
        }
        // A gap on one queue is not lost while another keeps the device busy, and two queues cannot both lose it.
        let busy_until_ns = entry(&mut self.busy_until_ns, command.device);
        let device_gap_ns = start_ns.saturating_sub(std::mem::replace(busy_until_ns, end_ns.max(*busy_until_ns)));
        let shared_gap_ns = gap_ns.map(|ns| ns.min(device_gap_ns));
        CommandTiming {
            enqueue,
            command,
            duration_ns: end_ns - start_ns,
            previous,
            idle_ns: gap_ns.map(|ns| if was_ready { 0 } else { ns.saturating_sub(state.least_gap_ns.unwrap_or(0)) }),
            overhead_ns: shared_gap_ns.map(|ns| if was_ready { ns } else { ns.saturating_sub(own_work_ns) }),
        }
    }

    pub fn working_ns(&self) -> u64 {
        self.span.map_or(0, |(first, last)| last.saturating_sub(first).saturating_sub(self.unworked_ns))
    }
}
