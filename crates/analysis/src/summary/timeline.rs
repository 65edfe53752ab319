//! Divides wall time. Many things go on at once, so each moment is given to the first
//! [`Activity`] that is under way, and the parts add up to the whole.

use std::iter::Peekable;

use clscope_format::api::Work;
use clscope_model::{Command, Outcome, Run, Trace};
use clscope_store::{CommandReader, Table};

use super::entry;
use crate::min_heap::MinHeap;
use crate::path::{LateCompiling, stretches};
use crate::report::rows::{DeviceRow, Wall};

/// The things that may be under way at a moment, in order of their claim to it.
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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    start: u64,
    end: u64,
    activity: Activity,
    device: Option<u32>,
}

/// The length of a union of spans, given in the order of their starts.
#[derive(Clone, Copy, Default)]
struct Union {
    reach: u64,
    total_ns: u64,
}

impl Union {
    #[inline(always)]
    fn add(&mut self, start: u64, end: u64) {
        self.total_ns += end.saturating_sub(start.max(self.reach));
        self.reach = end.max(self.reach);
    }
}

#[derive(Default)]
struct Sweep {
    /// The end of the run. Whatever lies later is cut off.
    end: u64,
    /// For each activity, its union with all that have a prior claim.
    claims: [Union; Activity::OtherCommand as usize],
    any_device: Union,
    devices: Vec<Union>,
}

impl Sweep {
    /// Spans come in the order of their starts.
    #[inline(always)]
    fn pass(&mut self, span: Span) {
        let (start, end) = (span.start.min(self.end), span.end.min(self.end));
        self.claims[span.activity as usize..].iter_mut().for_each(|union| union.add(start, end));
        if let Some(device) = span.device {
            self.any_device.add(start, end);
            entry(&mut self.devices, device as usize).add(start, end);
        }
    }

    fn wall(&self) -> Wall {
        let mut prior_ns = 0;
        let [paused_ns, kernels_ns, transfers_ns, builds_ns, waiting_ns] =
            self.claims.map(|union| union.total_ns - std::mem::replace(&mut prior_ns, union.total_ns));
        Wall {
            total_ns: self.end,
            kernels_ns,
            transfers_ns,
            builds_ns,
            waiting_ns,
            idle_ns: self.end - prior_ns,
            paused_ns,
        }
    }
}

type HostSpans<'a> = Peekable<Box<dyn Iterator<Item = Span> + 'a>>;

pub struct Timeline<'a> {
    sweep: Sweep,
    /// Pauses, builds and waits, each in the order of their starts.
    host: [HostSpans<'a>; 3],
    /// None of the host's spans that are still to be passed starts before then.
    next_host_ns: u64,
    /// Commands' spans, until the watermark passes their starts.
    held: MinHeap<Span>,
    commands: Vec<u64>,
    late_compiling: LateCompiling,
}

impl<'a> Timeline<'a> {
    /// Returns the wall time's parts, the time in which any device was busy, and each device's. `activities` are the
    /// tables of the host's builds and waits.
    #[inline(never)]
    pub fn divide(
        trace: &Trace,
        activities: &'a [Table<'_>; 2],
        commands: CommandReader<'_>,
        run: &Run,
    ) -> (Wall, u64, Vec<DeviceRow>) {
        let mut timeline = Self::new(trace, activities, run);
        commands.for_each(
            #[inline(always)]
            |command, watermark| timeline.command(command, watermark),
        );
        timeline.finish(run)
    }

    fn new(trace: &Trace, activities: &'a [Table<'_>; 2], run: &Run) -> Self {
        fn spans<'a>(activity: Activity, times: impl Iterator<Item = (u64, u64)> + 'a) -> HostSpans<'a> {
            let spans = times.map(move |(start, end)| Span { start, end, activity, device: None });
            (Box::new(spans) as Box<dyn Iterator<Item = _>>).peekable()
        }
        let [builds, waits] = activities.each_ref().map(stretches);
        Self {
            sweep: Sweep { end: run.end_ns, ..Sweep::default() },
            host: [
                spans(Activity::Paused, trace.pauses().into_iter()),
                spans(Activity::Build, builds),
                spans(Activity::Waiting, waits),
            ],
            next_host_ns: 0,
            held: MinHeap::default(),
            commands: Vec::new(),
            late_compiling: LateCompiling::new(run),
        }
    }

    /// No command that is still to come starts before `watermark`.
    #[inline(always)]
    fn command(&mut self, command: &Command, watermark: u64) {
        *entry(&mut self.commands, command.device) += 1;
        if let Outcome::Timed(times) = command.outcome {
            let activity = match command.work {
                Work::Kernel | Work::CommandBuffer => Activity::Kernel,
                Work::Other => Activity::OtherCommand,
                _ => Activity::Transfer,
            };
            let (start, end) = (times.host.start, times.host.end);
            if let Some((kernel, shape)) = command.kernel.zip(command.shape) {
                let form = (command.process, command.device, shape.group_size().unwrap_or(shape.items()));
                if let ns @ 1.. = self.late_compiling.of(kernel, form, start.saturating_sub(times.host.submit)) {
                    self.held.push(Span { start: start - ns, end: start, activity: Activity::Build, device: None });
                }
            }
            self.held.push(Span { start, end, activity, device: Some(command.device as u32) });
            self.advance(watermark);
        }
    }

    #[inline(always)]
    fn advance(&mut self, watermark: u64) {
        while let Some(span) = self.held.pop_if(|span| span.start <= watermark) {
            if self.next_host_ns <= span.start {
                self.pass_host_spans(span.start);
            }
            self.sweep.pass(span);
        }
    }

    fn pass_host_spans(&mut self, until_ns: u64) {
        self.next_host_ns = loop {
            let firsts = self.host.iter_mut().filter_map(|spans| Some((spans.peek()?.start, spans)));
            match firsts.min_by_key(|&(start, _)| start) {
                Some((start, spans)) if start <= until_ns => {
                    spans.next().into_iter().for_each(|span| self.sweep.pass(span))
                }
                later => break later.map_or(u64::MAX, |(start, _)| start),
            }
        };
    }

    fn finish(mut self, run: &Run) -> (Wall, u64, Vec<DeviceRow>) {
        self.advance(u64::MAX);
        self.pass_host_spans(u64::MAX);
        let devices = run.devices.iter().enumerate().map(|(id, device)| DeviceRow {
            device: device.clone(),
            commands: *entry(&mut self.commands, id),
            busy_ns: entry(&mut self.sweep.devices, id).total_ns,
        });
        let devices = devices.collect();
        (self.sweep.wall(), self.sweep.any_device.total_ns, devices)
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
            spans in prop::collection::vec((0..200_u64, 0..40_u64, 0..6_usize), 0..30),
        ) {
            const ALL: [Activity; 6] = [Paused, Kernel, Transfer, Build, Waiting, OtherCommand];
            let on_device = |activity| matches!(activity, Kernel | Transfer | OtherCommand);
            let mut spans: Vec<_> = spans.into_iter().map(|(start, length, kind)| (start, start + length, ALL[kind])).collect();
            spans.sort();
            let mut sweep = Sweep { end: 220, ..Sweep::default() };
            for &(start, end, activity) in &spans {
                sweep.pass(Span { start, end, activity, device: on_device(activity).then_some(0) });
            }
            let wall = sweep.wall();

            let at = |ns| spans.iter().filter(move |span| (span.0..span.1).contains(&ns)).map(|span| span.2);
            let claimed = |activity| (0..220).filter(|&ns| at(ns).min() == Some(activity)).count() as u64;
            let parts = [wall.paused_ns, wall.kernels_ns, wall.transfers_ns, wall.builds_ns, wall.waiting_ns];
            prop_assert_eq!(parts, [Paused, Kernel, Transfer, Build, Waiting].map(claimed));
            prop_assert_eq!(parts.iter().sum::<u64>() + wall.idle_ns, 220);
            prop_assert_eq!(sweep.any_device.total_ns, (0..220).filter(|&ns| at(ns).any(on_device)).count() as u64);
        }
    }
}
