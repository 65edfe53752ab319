//! What the first pass over a log learns for any later one.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::ranges::Renamings;
use crate::clock::{ClockFit, DeviceClock, QueueOrder, Reading};
use crate::{DeviceId, KernelId, Outcome, RawCommand, RawOutcome, Run, Sample, Template, TemplateId, Trace, Visitor};

/// The findings that [`Trace::scan`] gathers for itself, beside what its visitor does.
#[derive(Default)]
pub struct Scan {
    /// For each block of records, the earliest time at which anything in it begins.
    pub(super) earliest: Vec<u64>,
    /// The agent may learn when a capture's copies ran only long after the captured launch has been timed.
    pub(super) copies: BTreeMap<(usize, u32), Range<u64>>,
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

/// Fits each device's clock to its commands, and averages the launches that `--time-every` timed.
pub struct Calibrator {
    fits: Vec<ClockFit>,
    /// Where the trace begins, if devices' times are on the host's clock already.
    shared_origin: Option<u64>,
    /// `None` unless a launcher was given `--time-every`.
    samples: Option<BTreeMap<(KernelId, DeviceId), Sample>>,
}

impl Calibrator {
    pub fn new(trace: &Trace) -> Self {
        let start = trace.import.as_ref().and_then(|_| trace.launchers[0].manifest.start);
        let samples = trace.time_every().map(|_| BTreeMap::new());
        Self { fits: Vec::new(), shared_origin: start.map(|start| start.ticks), samples }
    }

    #[inline]
    pub fn add(&mut self, template: &Template, command: &RawCommand) {
        let RawOutcome::Stamped { raw, host, reading } = command.outcome else { return };
        if let Some((samples, kernel)) = self.samples.as_mut().zip(template.kernel) {
            samples.entry((kernel, template.device)).or_default().add(raw.end - raw.start);
        }
        let fit = grown_to(&mut self.fits, template.clock);
        if reading == Reading::Own {
            fit.add(raw, host);
        }
    }
}

impl Visitor for Calibrator {
    const SEES_ARGUMENTS_BEGIN: bool = false;
    const FOLDS_ARGUMENTS: bool = true;

    #[inline]
    fn raw_command(&mut self, _: TemplateId, template: &Template, command: &RawCommand, _: &Run) {
        self.add(template, command);
    }
}

/// The findings of the first pass that a second one needs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Findings {
    clocks: Vec<DeviceClock>,
    /// For each block of records, a time before which nothing in it, or after it, begins. The last block comes first.
    #[serde(rename = "horizons")]
    pub(super) watermarks: Vec<u64>,
    /// The launches that `--time-every` timed, sorted by kernel and device.
    samples: Vec<((KernelId, DeviceId), Sample)>,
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
        let Calibrator { fits, shared_origin, samples } = calibrator;
        let clock = |fit: ClockFit| shared_origin.map_or_else(|| fit.finish(), DeviceClock::starting_at);
        Self {
            clocks: fits.into_iter().map(clock).collect(),
            watermarks: watermarks.collect(),
            samples: samples.into_iter().flatten().collect(),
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
        match command.outcome {
            RawOutcome::Stamped { raw, host, reading } => {
                let times = grown_to(&mut self.clocks, template.clock).place(raw, host, reading);
                Outcome::Timed(grown_to(&mut self.queues, template.queue).keep(command.call, times, host, reading))
            }
            RawOutcome::Settled(Outcome::Skipped(_)) => Outcome::Skipped(self.mean_ns(template)),
            RawOutcome::Settled(outcome) => outcome,
        }
    }

    fn mean_ns(&self, template: &Template) -> Option<u64> {
        let samples = &self.findings.samples;
        let at = samples.binary_search_by_key(&(template.kernel?, template.device), |(key, _)| *key).ok()?;
        samples[at].1.mean_ns()
    }

    /// When a capture's copies ran, by the device's clock.
    pub fn copies_ran(&self, process: usize, capture: u32) -> Option<Range<u64>> {
        let copies = &self.findings.copies;
        let at = copies.binary_search_by_key(&(process, capture), |(key, _)| *key).ok()?;
        Some(copies[at].1.clone())
    }

    /// Adds what is known only once the whole log has been read.
    pub fn complete(&self, run: &mut Run) {
        run.samples.extend(self.findings.samples.iter().cloned());
    }
}

#[inline(always)]
pub(super) fn grown_to<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    #[cold]
    fn grow<T: Default>(list: &mut Vec<T>, length: usize) {
        list.resize_with(length, T::default);
    }
    if index >= list.len() {
        grow(list, index + 1);
    }
    &mut list[index]
}
