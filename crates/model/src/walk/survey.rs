//! What the first pass learns for the second.

use std::collections::BTreeMap;
use std::ops::Range;

use clscope_format::record::DeviceTimes;
use serde::{Deserialize, Serialize};

use crate::clock::{Bracket, ClockFit, DeviceClock, Reading};
use crate::{Command, DeviceId, KernelId, Outcome, Sample, Times, Trace};

#[derive(Default)]
pub struct Survey {
    fits: Vec<ClockFit>,
    /// For each block of records, the earliest time at which anything in it begins.
    earliest: Vec<u64>,
    /// Where the trace begins, if devices' times are on the host's clock already.
    shared_origin: Option<u64>,
    /// If any launcher was given `--time-every`.
    samples: Option<BTreeMap<(KernelId, DeviceId), Sample>>,
    copies: BTreeMap<(usize, u32), Range<u64>>,
}

impl Survey {
    pub fn of(trace: &Trace) -> Self {
        let start = trace.import.as_ref().and_then(|_| trace.launchers[0].manifest.start);
        let samples = trace.time_every().map(|_| BTreeMap::new());
        Self { shared_origin: start.map(|start| start.ticks), samples, ..Self::default() }
    }

    pub fn finish(self) -> Findings {
        let mut earliest_later = u64::MAX;
        let horizons = self.earliest.into_iter().rev().map(|earliest| {
            earliest_later = earliest_later.min(earliest);
            earliest_later
        });
        let clock = |fit: ClockFit| self.shared_origin.map_or_else(|| fit.finish(), DeviceClock::starting_at);
        let samples = self.samples.into_iter().flatten().collect();
        let (clocks, copies) = (self.fits.into_iter().map(clock).collect(), self.copies.into_iter().collect());
        Findings { horizons: horizons.collect(), clocks, samples, copies }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Findings {
    clocks: Vec<DeviceClock>,
    /// In reverse, so the next is the last.
    horizons: Vec<u64>,
    /// In order.
    pub samples: Vec<((KernelId, DeviceId), Sample)>,
    /// When each capture's copies ran, by the device's clock. In order of process and capture.
    copies: Vec<((usize, u32), Range<u64>)>,
}

impl Findings {
    pub fn is_sound(&self) -> bool {
        self.clocks.iter().all(DeviceClock::is_sound)
    }
}

pub enum Placement<'a> {
    Surveying(&'a mut Survey),
    Placing(Findings),
}

impl Placement<'_> {
    /// Starts a block of records at `ns`, and returns its horizon.
    pub fn next_block(&mut self, ns: u64) -> u64 {
        match self {
            Self::Surveying(survey) => {
                survey.earliest.push(ns);
                0
            }
            Self::Placing(found) => found.horizons.pop().unwrap_or(0),
        }
    }

    /// What becomes of a launch that was not chosen to be timed.
    pub fn skip(&self, command: &Command) -> Outcome {
        let Self::Placing(Findings { samples, .. }) = self else { return Outcome::Skipped(None) };
        let at = samples
            .binary_search_by_key(&(command.kernel, command.device), |((kernel, device), _)| (Some(*kernel), *device));
        Outcome::Skipped(at.ok().and_then(|at| samples[at].1.mean_ns()))
    }

    /// The agent may learn this only long after the captured launch has been timed.
    pub fn note_copies(&mut self, process: usize, capture: u32, ran: Range<u64>) {
        if let Self::Surveying(survey) = self {
            survey.copies.insert((process, capture), ran);
        }
    }

    pub fn copies(&self, process: usize, capture: u32) -> Option<Range<u64>> {
        let Self::Placing(Findings { copies, .. }) = self else { return None };
        let at = copies.binary_search_by_key(&(process, capture), |(key, _)| *key).ok()?;
        Some(copies[at].1.clone())
    }

    /// `None` during the survey.
    #[inline]
    pub fn place(
        &mut self,
        command: &Command,
        clock: usize,
        raw: DeviceTimes,
        host: Bracket,
        reading: Reading,
    ) -> Option<Times> {
        match self {
            Self::Surveying(survey) => {
                if let Some((samples, kernel)) = survey.samples.as_mut().zip(command.kernel) {
                    samples.entry((kernel, command.device)).or_default().add(raw.end - raw.start);
                }
                survey
                    .earliest
                    .last_mut()
                    .into_iter()
                    .for_each(|earliest| *earliest = host.enqueue_start.min(*earliest));
                let fit = grown_to(&mut survey.fits, clock);
                if reading == Reading::Own {
                    fit.add(raw, host);
                }
                None
            }
            Self::Placing(found) => Some(grown_to(&mut found.clocks, clock).place(raw, host, reading)),
        }
    }
}

fn grown_to<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index >= list.len() {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
