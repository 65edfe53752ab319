//! Figures of the run as a whole.

use std::collections::BTreeMap;

use clscope_format::api::Function;
use clscope_model::{Basis, Marked};
use serde::Serialize;

use super::change::{Change, Count};
use super::measured::{Measured, Timings};
use crate::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "FigureUnit"))]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Ns,
    Bytes,
    Count,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Figure {
    pub name: &'static str,
    pub unit: Unit,
    #[serde(flatten)]
    pub value: Change,
    /// Whether [`super::Comparison::gate`] holds this figure to the limit.
    pub gates: bool,
}

fn figure(name: &'static str, unit: Unit, value: Change) -> Figure {
    Figure { name, unit, value, gates: false }
}

fn gating(figure: Figure) -> Figure {
    Figure { gates: true, ..figure }
}

type OfReport = fn(&Report) -> Marked<u64>;

const TYPICAL_KERNEL_TIME: &str = "Typical kernel time";
pub(super) const TRANSFERRED: &str = "Transferred";
const DISPATCHES: &str = "Dispatches";
const COUNTED_CALLS: &str = "Calls that do not poll";
/// Times that each run gives once, so that their noise cannot be judged.
const TIMES: [(&str, OfReport); 3] = [
    ("Wall time", |report| report.wall_figures().total_ns),
    ("Devices busy", |report| report.totals_figures().busy_ns),
    ("Kernel time", |report| report.totals_figures().kernel_ns),
];
const CALLS: (&str, OfReport) =
    ("Calls", |report| report.totals_figures().calls.map(|calls| calls + report.repeated_calls()));
const PEAK: (&str, OfReport) = ("Peak memory", |report| report.memory_figures().peak_bytes);
const LEAKED: (&str, OfReport) = ("Leaked memory", |report| report.memory_figures().leaked_bytes);
const ALLOCATED: (&str, OfReport) = ("Allocated", |report| report.memory_figures().allocated_bytes);
const ALLOCATIONS: (&str, OfReport) = ("Allocations", |report| report.memory_figures().allocations);

/// How a run's figures were obtained, by name.
pub(super) fn bases(report: &Report) -> BTreeMap<&'static str, Basis> {
    let marked = TIMES.into_iter().chain([CALLS, PEAK, LEAKED, ALLOCATED, ALLOCATIONS]);
    let typical = report.totals.estimated.then_some((TYPICAL_KERNEL_TIME, Basis::Sampled));
    marked.map(|(name, of)| (name, of(report).basis().clone())).chain(typical).collect()
}

/// A run's counts and sizes, by name.
pub(super) fn counts(report: &Report) -> BTreeMap<&'static str, Count> {
    let bytes = report.transfers.iter().try_fold(0, |sum: u64, row| Some(sum.saturating_add(row.bytes?)));
    let polls =
        report.calls.iter().filter(|row| row.name == Function::clGetEventInfo.name()).map(|row| row.count).sum();
    let others = [
        (TRANSFERRED, bytes.filter(|_| report.has_transfers())),
        (DISPATCHES, Some(report.totals.dispatches)),
        (COUNTED_CALLS, CALLS.1(report).unmarked().map(|calls| calls.saturating_sub(polls))),
    ];
    let marked = [CALLS, PEAK, LEAKED, ALLOCATED, ALLOCATIONS].map(|(name, of)| (name, of(report).unmarked()));
    marked.into_iter().chain(others).filter_map(|(name, value)| Some((name, Count::of(value?)))).collect()
}

fn counted(name: &'static str, unit: Unit, runs: [&Measured; 2]) -> Figure {
    let [old, new] = runs.map(|run| run.counts.get(name).copied());
    figure(name, unit, Change::counted(old, new))
}

pub(super) fn counted_calls(runs: [&Measured; 2]) -> Change {
    counted(COUNTED_CALLS, Unit::Count, runs).value
}

pub(super) fn totals(runs: [&Measured; 2]) -> Vec<Figure> {
    let [old, new] = runs.map(|run| &run.report);
    let times =
        TIMES.map(|(name, of)| figure(name, Unit::Ns, Change::unjudged(of(old).unmarked(), of(new).unmarked())));
    let [old_kernels, new_kernels] = runs.map(|run| {
        let each = || run.kernels.values().map(|kernel| &kernel.timings);
        // How many launches fall into bursts is chance, so there the timed ones stand for all.
        let weight = |it: &Timings| if run.has_bursts { it.count as f64 / it.timed().max(1) as f64 } else { 1.0 };
        let is_known = each().any(|it| it.timed() > 0) || each().all(|it| it.count == 0);
        is_known.then(|| each().map(|it| it.typical_total().times(weight(it))).sum())
    });
    let others = [
        gating(figure(TYPICAL_KERNEL_TIME, Unit::Ns, Change::estimated(old_kernels, new_kernels))),
        gating(counted(TRANSFERRED, Unit::Bytes, runs)),
        counted(DISPATCHES, Unit::Count, runs),
        counted(CALLS.0, Unit::Count, runs),
    ];
    times.into_iter().chain(others).collect()
}

pub(super) fn memory(runs: [&Measured; 2]) -> Vec<Figure> {
    vec![
        gating(counted(PEAK.0, Unit::Bytes, runs)),
        gating(counted(LEAKED.0, Unit::Bytes, runs)),
        counted(ALLOCATED.0, Unit::Bytes, runs),
        counted(ALLOCATIONS.0, Unit::Count, runs),
    ]
}
