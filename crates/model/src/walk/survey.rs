//! What the first pass learns for the second.

use std::collections::BTreeMap;

use clscope_format::record::DeviceTimes;
use serde::{Deserialize, Serialize};

use crate::clock::{Bracket, ClockFit, DeviceClock};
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
        Findings { horizons: horizons.collect(), clocks: self.fits.into_iter().map(clock).collect(), samples }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Findings {
    clocks: Vec<DeviceClock>,
    /// In reverse, so the next is the last.
    horizons: Vec<u64>,
    /// In order.
    pub samples: Vec<((KernelId, DeviceId), Sample)>,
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

    /// `None` during the survey.
    #[inline]
    pub fn place(&mut self, command: &Command, clock: usize, raw: DeviceTimes, host: Bracket) -> Option<Times> {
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
                grown_to(&mut survey.fits, clock).add(raw, host);
                None
            }
            Self::Placing(found) => Some(grown_to(&mut found.clocks, clock).place(raw, host)),
        }
    }
}

fn grown_to<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index >= list.len() {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
