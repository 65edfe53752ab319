//! What the first pass learns for the second.

use clscope_format::record::DeviceTimes;
use serde::{Deserialize, Serialize};

use crate::clock::{Bracket, ClockFit, DeviceClock};
use crate::{Times, Trace};

#[derive(Default)]
pub struct Survey {
    fits: Vec<ClockFit>,
    /// For each block of records, the earliest time at which anything in it begins.
    earliest: Vec<u64>,
    /// Where the trace begins, if devices' times are on the host's clock already.
    shared_origin: Option<u64>,
}

impl Survey {
    pub fn of(trace: &Trace) -> Self {
        let start = trace.import.as_ref().and_then(|_| trace.launchers[0].manifest.start);
        Self { shared_origin: start.map(|start| start.ticks), ..Self::default() }
    }

    pub fn finish(self) -> Findings {
        let mut earliest_later = u64::MAX;
        let horizons = self.earliest.into_iter().rev().map(|earliest| {
            earliest_later = earliest_later.min(earliest);
            earliest_later
        });
        let clock = |fit: ClockFit| self.shared_origin.map_or_else(|| fit.finish(), DeviceClock::starting_at);
        Findings { horizons: horizons.collect(), clocks: self.fits.into_iter().map(clock).collect() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Findings {
    clocks: Vec<DeviceClock>,
    /// In reverse, so the next is the last.
    horizons: Vec<u64>,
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

    /// `None` during the survey.
    #[inline]
    pub fn place(&mut self, clock: usize, raw: DeviceTimes, host: Bracket) -> Option<Times> {
        match self {
            Self::Surveying(survey) => {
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
