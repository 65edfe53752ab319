//! Divides wall time. Many things go on at once, so each moment is given to the first
//! [`Activity`] that is under way, and the parts add up to the whole.

use clscope_format::api::{Role, Work};
use clscope_model::{Call, Command, DeviceId, Outcome, Run, Trace};

use super::entry;
use crate::report::rows::{DeviceRow, Wall};
use crate::soonest::Soonest;

/// In order of their claim to a moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Paused,
    Kernel,
    Transfer,
    Build,
    Waiting,
    /// Markers and the like have no claim, but keep a device busy.
    OtherCommand,
}

const ACTIVITIES: usize = Activity::OtherCommand as usize + 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    ns: u64,
    /// On a tie, starts come first, so a count never drops below zero.
    is_end: bool,
    activity: Activity,
    device: Option<u32>,
}

/// The length of a union of spans, given their edges in order.
#[derive(Clone, Copy, Default)]
struct Union {
    open: u64,
    since: u64,
    total_ns: u64,
}

impl Union {
    #[inline]
    fn pass(&mut self, ns: u64, is_end: bool) {
        if self.open > 0 {
            self.total_ns += ns - self.since;
        }
        self.since = ns;
        self.open = if is_end { self.open.saturating_sub(1) } else { self.open + 1 };
    }
}

#[derive(Default)]
struct Sweep {
    edges: Soonest<Edge>,
    now: u64,
    open: [u64; ACTIVITIES],
    claimed_ns: [u64; ACTIVITIES],
    any_device: Union,
    devices: Vec<Union>,
}

impl Sweep {
    #[inline]
    fn edge(&mut self, ns: u64, is_end: bool, activity: Activity, device: Option<DeviceId>) {
        self.edges.push(Edge { ns, is_end, activity, device: device.map(|device| device as u32) });
    }

    #[inline]
    fn span(&mut self, start: u64, end: u64, activity: Activity, device: Option<DeviceId>) {
        self.edge(start, false, activity, device);
        self.edge(end.max(start), true, activity, device);
    }

    /// Passes the edges before `horizon`, as if none lay after `end`.
    fn advance(&mut self, horizon: u64, end: u64) {
        while let Some(edge) = self.edges.pop_if(|edge| edge.ns < horizon) {
            let ns = edge.ns.min(end).max(self.now);
            if let Some(claimant) = self.open.iter().position(|&open| open > 0) {
                self.claimed_ns[claimant] += ns - self.now;
            }
            self.now = ns;
            let open = &mut self.open[edge.activity as usize];
            *open = if edge.is_end { open.saturating_sub(1) } else { *open + 1 };
            if let Some(device) = edge.device {
                self.any_device.pass(ns, edge.is_end);
                entry(&mut self.devices, device as usize).pass(ns, edge.is_end);
            }
        }
    }

    fn finish(&mut self, end: u64) -> Wall {
        self.advance(u64::MAX, end);
        let total_ns = end.max(self.now);
        let [paused_ns, kernels_ns, transfers_ns, builds_ns, waiting_ns, _] = self.claimed_ns;
        let idle_ns = total_ns - paused_ns - kernels_ns - transfers_ns - builds_ns - waiting_ns;
        Wall { total_ns, kernels_ns, transfers_ns, builds_ns, waiting_ns, idle_ns, paused_ns }
    }
}

const END: u64 = Trace::END;

pub struct Timeline<'a> {
    trace: &'a Trace,
    sweep: Sweep,
    commands: Vec<u64>,
}

impl<'a> Timeline<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let mut sweep = Sweep::default();
        trace.pauses().into_iter().for_each(|(start, end)| sweep.span(start, end, Activity::Paused, None));
        Self { trace, sweep, commands: Vec::new() }
    }

    #[inline]
    pub fn call_began(&mut self, call: &Call<'_>) {
        if let Some(activity) = host_activity(call) {
            self.sweep.edge(call.start_ns, false, activity, None);
        }
    }

    #[inline]
    pub fn call(&mut self, call: &Call<'_>, run: &Run) {
        let Some(activity) = host_activity(call) else { return };
        let end = call.finish.map_or_else(
            || {
                // It lasted as long as its process, whose end is known only for the program itself.
                let process = &run.processes[call.process];
                let is_program = self.trace.launchers[process.launcher].manifest.pid == Some(process.pid);
                if is_program || process.live { END } else { process.last_ns }
            },
            |finish| finish.end_ns,
        );
        self.sweep.edge(end.max(call.start_ns), true, activity, None);
    }

    #[inline]
    pub fn command(&mut self, command: &Command) {
        *entry(&mut self.commands, command.device) += 1;
        if let Outcome::Timed(times) = command.outcome {
            let activity = match command.work {
                Work::Kernel | Work::CommandBuffer => Activity::Kernel,
                Work::Other => Activity::OtherCommand,
                _ => Activity::Transfer,
            };
            self.sweep.span(times.host.start, times.host.end, activity, Some(command.device));
        }
    }

    pub fn advance(&mut self, horizon: u64) {
        self.sweep.advance(horizon.min(END), END);
    }

    /// With the time in which any device was busy.
    pub fn finish(mut self, run: &Run) -> (Wall, u64, Vec<DeviceRow>) {
        let wall = self.sweep.finish(run.end_ns);
        let devices = run.devices.iter().enumerate().map(|(id, device)| DeviceRow {
            device: device.clone(),
            commands: *entry(&mut self.commands, id),
            busy_ns: entry(&mut self.sweep.devices, id).total_ns,
        });
        let devices = devices.collect();
        (wall, self.sweep.any_device.total_ns, devices)
    }
}

#[inline]
fn host_activity(call: &Call<'_>) -> Option<Activity> {
    match call.function.spec().role {
        Role::Build => Some(Activity::Build),
        Role::Wait | Role::Enqueue(_) if call.blocks() => Some(Activity::Waiting),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::Activity::*;
    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_sweep_agrees_with_looking_at_every_nanosecond(
            spans in prop::collection::vec((0..200_u64, 0..40_u64, 0..ACTIVITIES), 0..30),
        ) {
            const ALL: [Activity; ACTIVITIES] = [Paused, Kernel, Transfer, Build, Waiting, OtherCommand];
            let on_device = |activity| matches!(activity, Kernel | Transfer | OtherCommand);
            let mut spans: Vec<_> = spans.into_iter().map(|(start, length, kind)| (start, start + length, ALL[kind])).collect();
            spans.sort();
            let mut sweep = Sweep::default();
            for &(start, end, activity) in &spans {
                sweep.advance(start, END);
                sweep.span(start, end, activity, on_device(activity).then_some(0));
            }
            let wall = sweep.finish(220);

            let at = |ns| spans.iter().filter(move |span| (span.0..span.1).contains(&ns)).map(|span| span.2);
            let claimed = |activity| (0..220).filter(|&ns| at(ns).min() == Some(activity)).count() as u64;
            let parts = [wall.paused_ns, wall.kernels_ns, wall.transfers_ns, wall.builds_ns, wall.waiting_ns];
            prop_assert_eq!(parts, [Paused, Kernel, Transfer, Build, Waiting].map(claimed));
            prop_assert_eq!(parts.iter().sum::<u64>() + wall.idle_ns, 220);
            prop_assert_eq!(sweep.any_device.total_ns, (0..220).filter(|&ns| at(ns).any(on_device)).count() as u64);
        }
    }
}
