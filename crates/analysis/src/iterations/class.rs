//! Iterations that were timed alike: a typical one, and the outliers with what was different in them.

use std::cmp::Reverse;

use clscope_model::Run;

use super::iteration::{Breakdown, HostTimes, Iteration};
use super::symbol::Symbol;
use super::{Difference, DifferenceKind, Outlier, Sample, SampleParts};
use crate::summary::{Durations, Thinned};

const OUTLIERS_KEPT: usize = 10;
const DIFFERENCES_KEPT: usize = 4;

/// An iteration's number and times.
#[derive(Clone, Copy)]
pub struct Measured {
    pub number: u64,
    pub start_ns: u64,
    /// `None` if a pause hid part of it.
    pub duration_ns: Option<u64>,
}

/// The iterations of one [`Timing`](super::iteration::Timing).
#[derive(Default)]
pub struct Class {
    pub durations: Durations,
    sample: Thinned<(u64, Option<Breakdown>)>,
    /// The longest first.
    longest: Vec<(u64, Measured, Option<Breakdown>)>,
}

impl Class {
    pub fn samples(&self) -> Vec<Sample> {
        let parts = |&Breakdown { kernels_ns, busiest_queue_ns, host, .. }: &Breakdown| SampleParts {
            calls_ns: [host.enqueues_ns, host.calls_ns],
            waiting_ns: host.waiting_ns,
            kernels_ns,
            busiest_queue_ns,
        };
        self.sample.in_order().map(|(ns, whole)| Sample { ns: *ns, parts: whole.as_ref().map(parts) }).collect()
    }

    #[inline(always)]
    pub fn add(&mut self, ns: u64, measured: Measured, iteration: &Iteration) {
        self.durations.add(ns);
        self.sample.add(measured.number, || (ns, iteration.breakdown(ns)));
        if self.longest.get(OUTLIERS_KEPT - 1).is_none_or(|(shortest_ns, ..)| *shortest_ns < ns) {
            self.add_long(ns, measured, iteration);
        }
    }

    /// Adds one of several iterations that share their mean. `number` only orders the sample.
    pub fn add_mean(&mut self, ns: u64, number: u64) {
        self.durations.add(ns);
        self.sample.add(number, || (ns, None));
    }

    #[cold]
    fn add_long(&mut self, ns: u64, measured: Measured, iteration: &Iteration) {
        self.longest.push((ns, measured, iteration.breakdown(ns)));
        self.longest.sort_by_key(|(ns, ..)| Reverse(*ns));
        self.longest.truncate(OUTLIERS_KEPT);
    }

    pub fn typical(&self) -> Option<(u64, Breakdown)> {
        self.mean_of_middle(1)
    }

    /// The mean of so many fifths of the sample. Its counts of commands are those of the median iteration.
    pub fn mean_of_middle(&self, fifths: usize) -> Option<(u64, Breakdown)> {
        let mut all = Vec::from_iter(self.sample.in_order().filter_map(|(ns, it)| Some((*ns, it.as_ref()?))));
        all.sort_by_key(|(ns, _)| *ns);
        let margin = all.len().checked_sub(1)? * (5 - fifths) / 10;
        let (middle, median) = (&all[margin..all.len() - margin], all[all.len() / 2].1);
        let mean = |of: &dyn Fn(u64, &Breakdown) -> u64| {
            (middle.iter().map(|&(ns, it)| u128::from(of(ns, it))).sum::<u128>() / middle.len() as u128) as u64
        };
        let by_name = median
            .by_name
            .iter()
            .map(|&(symbol, count, ns)| (symbol, count, ns.map(|_| mean(&|_, it| it.of(symbol).1.unwrap_or(0)))));
        let host = HostTimes {
            waiting_ns: mean(&|_, it| it.host.waiting_ns),
            enqueues_ns: mean(&|_, it| it.host.enqueues_ns),
            calls_ns: mean(&|_, it| it.host.calls_ns),
            builds_ns: mean(&|_, it| it.host.builds_ns),
            paused_ns: 0,
        };
        let (kernels_ns, transfers_ns) = (mean(&|_, it| it.kernels_ns), mean(&|_, it| it.transfers_ns));
        Some((
            mean(&|ns, _| ns),
            Breakdown {
                busiest_queue_ns: mean(&|_, it| it.busiest_queue_ns),
                kernels_ns,
                transfers_ns,
                host,
                by_name: by_name.collect(),
            },
        ))
    }

    /// How many iterations took half as long again as the median and lie beyond Tukey's outer fence, and the longest.
    pub fn outliers(&mut self, run: &Run) -> (u64, Vec<Outlier>) {
        let [low, median, high] = [0.25, 0.5, 0.75].map(|quantile| self.durations.quantile(quantile).unwrap_or(0));
        let (fence_ns, typical) = ((median + median / 2).max(high + 3 * (high - low)), self.typical());
        let beyond = self.longest.iter().filter(|(ns, ..)| *ns > fence_ns);
        let outliers = Vec::from_iter(beyond.map(|&(duration_ns, Measured { number, start_ns, .. }, ref own)| {
            let both = own.as_ref().zip(typical.as_ref());
            let differences =
                both.map(|(own, (ns, typical))| differences(own, typical, duration_ns.saturating_sub(*ns), run));
            Outlier { number, start_ns, duration_ns, differences: differences.unwrap_or_default() }
        }));
        let listed = outliers.len() as u64;
        (
            if outliers.len() < OUTLIERS_KEPT { listed } else { self.durations.count_above(fence_ns).max(listed) },
            outliers,
        )
    }
}

impl Breakdown {
    /// The count and the time of one name's commands.
    pub fn of(&self, symbol: Symbol) -> (u64, Option<u64>) {
        let found = self.by_name.binary_search_by_key(&symbol, |row| row.0);
        found.map_or((0, None), |at| (self.by_name[at].1, self.by_name[at].2))
    }
}

/// What accounts for an iteration's `excess_ns` over a typical one.
fn differences(own: &Breakdown, typical: &Breakdown, excess_ns: u64, run: &Run) -> Vec<Difference> {
    let mut found = Vec::new();
    for &(symbol, count, ns) in &own.by_name {
        let (usual_count, usual_ns) = typical.of(symbol);
        let (count, extra_ns) =
            (count.saturating_sub(usual_count), ns.map(|ns| ns.saturating_sub(usual_ns.unwrap_or(0))));
        let kind = if count > 0 { DifferenceKind::ExtraCommands } else { DifferenceKind::SlowerCommands };
        found.push(Difference { kind, name: Some(symbol.name(run).to_owned()), count, extra_ns });
    }
    // The host's time counts only as far as the devices' does not explain the excess, and waiting comes last.
    let more = |of: fn(&Breakdown) -> u64| of(own).saturating_sub(of(typical));
    let mut left_ns = excess_ns.saturating_sub(more(|it| it.kernels_ns + it.transfers_ns));
    let in_calls = |it: &Breakdown| it.host.enqueues_ns + it.host.calls_ns;
    let on_host = [
        (DifferenceKind::Builds, more(|it| it.host.builds_ns)),
        (DifferenceKind::Calls, more(in_calls)),
        (
            DifferenceKind::Host,
            excess_ns.saturating_sub(more(|it| it.host.builds_ns + it.host.waiting_ns) + more(in_calls)),
        ),
        (DifferenceKind::Waiting, u64::MAX),
    ];
    for (kind, ns) in on_host {
        found.push(Difference { kind, name: None, count: 0, extra_ns: Some(ns.min(left_ns)) });
        left_ns = left_ns.saturating_sub(ns);
    }
    found.retain(|difference| difference.count > 0 || difference.extra_ns > Some(excess_ns / 10));
    found.sort_by_key(|difference| Reverse((difference.extra_ns, difference.count)));
    found.truncate(DIFFERENCES_KEPT);
    found
}
