//! What the first pass over a log learns for any later one.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::CommandSink;
use super::estimates::{Estimate, Sampling, Stratum, size_of_launch};
use super::ranges::Renamings;
use crate::clock::{ClockFit, DeviceClock, QueueOrder, Reading};
use crate::{Outcome, QueueId, RawCommand, RawOutcome, Run, Template, TemplateId, Times, Trace, entry};

/// When each capture's copies ran, by process and capture. The agent may learn that only long after the captured launch
/// has been timed.
pub(super) type Copies = BTreeMap<(usize, u32), Range<u64>>;

/// The findings that [`Trace::scan_commands`] gathers for itself, beside what its visitor does.
#[derive(Default)]
pub struct Scan {
    /// For each block of records, the earliest time at which anything in it begins.
    pub(super) earliest: Vec<u64>,
    pub(super) copies: Copies,
    pub(super) renamings: Renamings,
    pub(super) is_provisional: bool,
}

impl Scan {
    /// Whether ranges were renamed as they ended, so that the visitor saw wrong names. After [`Trace::calibrate`],
    /// another scan shows the right ones.
    pub fn is_provisional(&self) -> bool {
        self.is_provisional
    }
}

/// Fits each device's clock to its commands, and averages those that were timed in a sampled trace.
pub struct Calibrator {
    fits: Vec<ClockFit>,
    /// Where the trace begins, if devices' times are on the host's clock already.
    shared_origin: Option<u64>,
    /// `None` unless the trace [is sampled](Trace::is_sampled).
    samples: Option<BTreeMap<Stratum, Sampling>>,
    has_bursts: bool,
}

impl Calibrator {
    pub fn new(trace: &Trace) -> Self {
        let start = trace.import.as_ref().and_then(|_| trace.launchers[0].manifest.start);
        let samples = trace.is_sampled().then(BTreeMap::new);
        let has_bursts = trace.overhead_budget().is_some();
        Self { fits: Vec::new(), shared_origin: start.map(|start| start.ticks), samples, has_bursts }
    }
}

impl CommandSink for Calibrator {
    #[inline]
    fn command(&mut self, _: TemplateId, template: &Template, command: &RawCommand) {
        if let Some(samples) = &mut self.samples
            && let Some(stratum) = Stratum::of(template, command)
        {
            samples.entry(stratum).or_default().add(template, command, self.has_bursts);
        }
        let RawOutcome::Stamped { raw, host, reading } = command.outcome else { return };
        let fit = entry(&mut self.fits, template.clock);
        if reading == Reading::Own {
            fit.add(raw, host);
        }
    }
}

/// The findings of the first pass that a second one needs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Findings {
    clocks: Vec<DeviceClock>,
    /// For each block of records, a time before which nothing in it, or after it, begins. The last block comes first.
    #[serde(rename = "horizons")]
    pub(super) watermarks: Vec<u64>,
    /// What stands for the skipped commands of a sampled trace, sorted.
    estimates: Vec<(Stratum, Estimate)>,
    /// When each capture's copies ran, by the device's clock. Sorted by process and capture.
    copies: Vec<((usize, u32), Range<u64>)>,
    #[serde(skip)]
    pub(super) renamings: Renamings,
}

impl Findings {
    pub(super) fn new(scan: Scan, calibrator: Calibrator) -> Self {
        let mut earliest_later = u64::MAX;
        let watermarks = scan.earliest.into_iter().rev().map(|earliest| {
            earliest_later = earliest_later.min(earliest);
            earliest_later
        });
        let Calibrator { fits, shared_origin, samples, .. } = calibrator;
        let estimates = samples.into_iter().flatten().filter_map(|(stratum, it)| Some((stratum, it.finish()?)));
        let clock = |fit: ClockFit| shared_origin.map_or_else(|| fit.finish(), DeviceClock::starting_at);
        Self {
            clocks: fits.into_iter().map(clock).collect(),
            watermarks: watermarks.collect(),
            estimates: estimates.collect(),
            copies: scan.copies.into_iter().collect(),
            renamings: scan.renamings,
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.clocks.iter().all(DeviceClock::is_sound)
    }
}

/// Gives commands their outcomes, on the trace's clock. It must be shown all of them, in the order of the log.
#[derive(Clone)]
pub struct Placer<'a> {
    findings: &'a Findings,
    /// Copies of the clocks, since each remembers where it was last used.
    clocks: Vec<DeviceClock>,
    queues: Vec<QueueOrder>,
}

impl<'a> Placer<'a> {
    pub(super) fn new(findings: &'a Findings) -> Self {
        Self { findings, clocks: findings.clocks.clone(), queues: Vec::new() }
    }

    #[inline(always)]
    pub fn outcome(&mut self, template: &Template, command: &RawCommand) -> Outcome {
        let mut outcome = self.place(template, command);
        if let (Outcome::Timed(times), RawOutcome::Stamped { host, reading, .. }) = (&mut outcome, command.outcome) {
            self.keep_order(template.queue, command.call, times, (host.seen_complete, reading));
        }
        outcome
    }

    /// The first half of [`Placer::outcome`], for which commands may come in any order.
    #[inline(always)]
    pub fn place(&mut self, template: &Template, command: &RawCommand) -> Outcome {
        match command.outcome {
            RawOutcome::Stamped { raw, host, reading } => {
                Outcome::Timed(entry(&mut self.clocks, template.clock).place(raw, host, reading))
            }
            RawOutcome::Settled(Outcome::Skipped(_)) => Outcome::Skipped(self.mean_ns(template, command)),
            RawOutcome::Settled(outcome) => outcome,
        }
    }

    /// The second half of [`Placer::outcome`], for a command that was stamped: when it was seen complete, and how its
    /// times were read.
    #[inline(always)]
    pub fn keep_order(&mut self, queue: QueueId, call: u64, times: &mut Times, (seen_ns, reading): (u64, Reading)) {
        entry(&mut self.queues, queue).keep(call, times, seen_ns, reading);
    }

    fn mean_ns(&self, template: &Template, command: &RawCommand) -> Option<u64> {
        let estimates = &self.findings.estimates;
        let at = estimates.binary_search_by_key(&Stratum::of(template, command)?, |(key, _)| *key).ok()?;
        estimates[at].1.mean_ns(command.call, size_of_launch(template))
    }

    /// When a capture's copies ran, by the device's clock.
    pub fn copies_ran(&self, process: usize, capture: u32) -> Option<Range<u64>> {
        let copies = &self.findings.copies;
        let at = copies.binary_search_by_key(&(process, capture), |(key, _)| *key).ok()?;
        Some(copies[at].1.clone())
    }

    /// Adds what is known only once the whole log has been read.
    pub fn complete(&self, run: &mut Run) {
        for (stratum, estimate) in &self.findings.estimates {
            if let Stratum::Launches(kernel, device) = *stratum {
                run.samples.insert((kernel, device), estimate.sample);
            }
        }
    }
}
