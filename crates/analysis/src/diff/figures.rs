//! Figures of the run as a whole.

use serde::Serialize;

use super::Change;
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
    /// Whether [`super::Comparison::gate`] holds it to the limit.
    pub gates: bool,
}

fn figure(name: &'static str, unit: Unit, value: Change) -> Figure {
    Figure { name, unit, value, gates: false }
}

fn gating(name: &'static str, unit: Unit, value: Change) -> Figure {
    Figure { name, unit, value, gates: true }
}

pub(super) fn totals(runs: [&Measured; 2]) -> Vec<Figure> {
    let [old, new] = runs.map(|run| &run.report);
    let once = |value: fn(&Report) -> Option<u64>| Change::unjudged(value(old), value(new));
    let exact = |value: fn(&Report) -> Option<u64>| Change::exact(value(old), value(new));
    let [old_kernels, new_kernels] = runs.map(|run| {
        let all = Timings::merged(run.kernels.values().map(|kernel| &kernel.timings));
        (all.timed() > 0 || all.count == 0).then(|| all.typical_total())
    });
    let transferred = |report: &Report| {
        report
            .transfers
            .iter()
            .try_fold(0, |sum: u64, row| Some(sum.saturating_add(row.bytes?)))
            .filter(|_| report.has_transfers())
    };
    vec![
        figure("Wall time", Unit::Ns, once(|report| report.has_timeline().then_some(report.wall.total_ns))),
        figure("Devices busy", Unit::Ns, once(|report| report.has_timeline().then_some(report.totals.busy_ns))),
        figure("Kernel time", Unit::Ns, once(|report| report.has_kernel_times().then_some(report.totals.kernel_ns))),
        gating("Typical kernel time", Unit::Ns, Change::estimated(old_kernels, new_kernels)),
        gating("Transferred", Unit::Bytes, exact(transferred)),
        figure("Dispatches", Unit::Count, exact(|report| Some(report.totals.dispatches))),
        figure("Calls", Unit::Count, exact(|report| report.has_calls().then_some(report.totals.calls))),
    ]
}

pub(super) fn memory(reports: [&Report; 2]) -> Vec<Figure> {
    let [old, new] = reports.map(|report| &report.memory);
    let of_calls = |[old, new]: [u64; 2]| {
        Change::exact(reports[0].has_calls().then_some(old), reports[1].has_calls().then_some(new))
    };
    vec![
        gating("Peak memory", Unit::Bytes, Change::exact(old.peak_bytes, new.peak_bytes)),
        gating("Leaked memory", Unit::Bytes, Change::exact(old.leaked_bytes, new.leaked_bytes)),
        figure("Allocated", Unit::Bytes, of_calls([old.allocated_bytes, new.allocated_bytes])),
        figure("Allocations", Unit::Count, of_calls([old.allocations, new.allocations])),
    ]
}
