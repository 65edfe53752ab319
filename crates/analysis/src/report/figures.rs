//! The report's figures that are not always measured, each with how it was obtained.
//!
//! Presenters take them from here. `clippy.toml` lists the bare fields that they stand for, which `src/text` may not use.

use clscope_model::counters::{Source, Value};
use clscope_model::{Basis, Marked};
use serde::Serialize;

use super::rows::{
    Cluster, Cost, DeviceRow, HostLineRow, KernelRow, Overhead, RangeRow, RankRow, SiteRow, TransferRow,
};
use super::{ProcessRow, Report};
use crate::advice::Finding;
use crate::counters::{CounterColumns, Roofline};
use crate::iterations::{Iterations, Typical};
use crate::memory::Memory;
use crate::path::{CriticalPath, Idle};
use crate::profile::{FunctionRow, PartRow};

const NO_CALLS: &str = "The imported file has no calls.";
const NO_TIMELINE: &str = "The imported file has no start times.";
const NO_KERNEL_TIMES: &str = "The imported file has no kernel times.";
const NO_PATH_WHEN_SAMPLED: &str = "With --time-every or --overhead, most launches have no times.";
const NO_OCCUPANCY: &str = "The device has no such measure.";
const LENGTHENED: &str = "Timing lengthens short commands, by more than the idle time that they seem to leave.";
const NONE_TIMED: &str = "None of the kernel's dispatches was timed.";

macro_rules! figures {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize)]
        #[cfg_attr(feature = "ts", derive(ts_rs::TS))]
        pub struct $name { $(pub $field: Marked<$type>),* }
    )*};
}

figures! {
    /// The figures of [`crate::Totals`].
    TotalsFigures { calls: u64, kernel_ns: u64, busy_ns: u64 }
    /// The figures of [`crate::summary::Wall`].
    WallFigures {
        total_ns: u64, kernels_ns: u64, transfers_ns: u64, builds_ns: u64, waiting_ns: u64, idle_ns: u64, paused_ns: u64
    }
    /// The figures of [`Overhead`].
    OverheadFigures { total_ns: u64, calls_ns: u64, timing_ns: u64, capture_ns: u64, stacks_ns: u64, share: f64, slowdown: f64 }
    /// The figures of [`Iterations`].
    IterationFigures { idle_share: f64, alone_ns: u64 }
    /// The figures of a [`Typical`] iteration.
    TypicalFigures { kernels_ns: u64, transfers_ns: u64, idle_ns: u64 }
    /// The figures of a [`TransferRow`].
    TransferFigures { total_ns: u64 }
    /// The figures of a [`ProcessRow`].
    ProcessFigures { calls: u64 }
    /// The figures of a [`DeviceRow`].
    DeviceFigures { busy_ns: u64 }
    /// The figures of a [`KernelRow`]. Its sizes' totals have the basis of its own.
    KernelFigures { total_ns: u64, share: f64, min_ns: u64, median_ns: u64, p95_ns: u64, max_ns: u64, occupancy: f64 }
    /// The figures of a [`RangeRow`] or a [`RankRow`].
    GroupFigures { kernel_ns: u64 }
    /// The figures of a [`Cluster`].
    ClusterFigures { imbalance: f64 }
    /// The figures of a [`SiteRow`] or a [`HostLineRow`].
    SiteFigures { count: u64, total_ns: u64, waiting_ns: u64, device_ns: u64, bytes: u64 }
    /// The figures of a [`Finding`].
    FindingFigures { saving_ns: u64 }
    /// The figures of a [`Roofline`].
    RooflineFigures {
        compute_share: f64, memory_share: f64, operations_per_second: f64, bytes_per_second: f64, operations_per_byte: f64
    }
    /// The figures of a [`PartRow`] or a [`FunctionRow`].
    CpuFigures { cpu_ns: u64, share: f64 }
    /// The figures of [`Memory`].
    MemoryFigures { peak_bytes: u64, leaked_bytes: u64, held_at_end_bytes: u64, allocations: u64, allocated_bytes: u64 }
}

/// Whether the report has the sections that a run may lack as a whole.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct SectionBases {
    pub wall: Basis,
    pub critical_path: Basis,
    pub idle: Basis,
}

fn known_if(is_known: bool, basis: Basis, reason: &'static str) -> Basis {
    if is_known { basis } else { Basis::unknown(reason) }
}

fn estimated_if(is_estimated: bool) -> Basis {
    if is_estimated { Basis::ESTIMATED } else { Basis::Measured }
}

/// The basis of a sum of kernel times, which `--time-every` makes an estimate.
fn total_basis(is_estimated: bool, total_ns: Option<u64>, error_ns: Option<u64>) -> Basis {
    let error = error_ns.zip(total_ns.filter(|&ns| ns > 0)).map(|(error, ns)| error as f64 / ns as f64);
    if is_estimated { Basis::Estimated { error } } else { Basis::Measured }
}

impl Report {
    pub fn section_bases(&self) -> SectionBases {
        let why_no_path = if self.has_timeline() { NO_PATH_WHEN_SAMPLED } else { NO_TIMELINE };
        let path = known_if(self.has_critical_path(), Basis::Measured, why_no_path);
        SectionBases { wall: self.timeline_basis(true), critical_path: path.clone(), idle: path }
    }

    /// The critical path and the idle gaps, unless [`Report::section_bases`] says that they are unknown.
    pub fn known_path(&self) -> Option<(&CriticalPath, &Idle)> {
        self.has_critical_path().then_some((&self.critical_path, &self.idle))
    }

    pub fn totals_figures(&self) -> TotalsFigures {
        let totals = &self.totals;
        let kernels = total_basis(totals.estimated, Some(totals.kernel_ns), totals.kernel_error_ns);
        TotalsFigures {
            calls: self.calls_basis().of(totals.calls),
            kernel_ns: known_if(self.has_kernel_times(), kernels, NO_KERNEL_TIMES).of(totals.kernel_ns),
            busy_ns: self.timeline_basis(true).of(totals.busy_ns),
        }
    }

    pub fn wall_figures(&self) -> WallFigures {
        let (wall, part) = (&self.wall, |ns, includes_launches| self.timeline_basis(includes_launches).of(ns));
        WallFigures {
            total_ns: part(wall.total_ns, false),
            kernels_ns: part(wall.kernels_ns, true),
            transfers_ns: part(wall.transfers_ns, self.transfers.iter().any(|row| row.estimated)),
            builds_ns: part(wall.builds_ns, false),
            // Skipped launches are taken to have run in these two.
            waiting_ns: part(wall.waiting_ns, true),
            idle_ns: part(wall.idle_ns, true),
            paused_ns: part(wall.paused_ns, false),
        }
    }

    /// The basis of a figure from which what recording added has been taken.
    fn corrected_basis(&self, iterations: &Iterations) -> Basis {
        estimated_if(iterations.is_undisturbed || self.overhead.as_ref().is_some_and(|it| it.added_ns > 0))
    }

    pub fn iteration_figures(&self, iterations: &Iterations) -> IterationFigures {
        let corrected = || self.corrected_basis(iterations);
        let why_no_share =
            if iterations.typical.is_some() { LENGTHENED } else { "No iteration had all its commands timed." };
        IterationFigures {
            idle_share: corrected().of_optional(iterations.idle_share, why_no_share),
            alone_ns: corrected().of_optional(iterations.alone_ns, "It is too short to tell."),
        }
    }

    pub fn typical_figures(&self, iterations: &Iterations) -> Option<TypicalFigures> {
        let sampled = || if self.totals.estimated { Basis::Sampled } else { Basis::Measured };
        iterations.typical.map(|Typical { kernels_ns, transfers_ns, idle_ns, .. }| TypicalFigures {
            kernels_ns: sampled().of(kernels_ns),
            transfers_ns: sampled().of(transfers_ns),
            idle_ns: known_if(iterations.idle_share.is_some(), self.corrected_basis(iterations), LENGTHENED)
                .of(idle_ns),
        })
    }

    pub fn process_figures(&self, row: &ProcessRow) -> ProcessFigures {
        ProcessFigures { calls: self.calls_basis().of(row.calls) }
    }

    pub fn device_figures(&self, row: &DeviceRow) -> DeviceFigures {
        DeviceFigures { busy_ns: self.timeline_basis(row.commands > 0).of(row.busy_ns) }
    }

    pub fn kernel_figures(&self, row: &KernelRow) -> KernelFigures {
        let quantile = |ns| if row.estimated { Basis::Sampled } else { Basis::Measured }.of_optional(ns, NONE_TIMED);
        let why_no_share = if row.total_ns.is_some() { "No kernel took any time." } else { NONE_TIMED };
        KernelFigures {
            total_ns: total_basis(row.estimated, row.total_ns, row.error_ns).of_optional(row.total_ns, NONE_TIMED),
            // Any kernel's estimate is part of the whole.
            share: estimated_if(self.totals.estimated).of_optional(row.share, why_no_share),
            min_ns: quantile(row.min_ns),
            median_ns: quantile(row.median_ns),
            p95_ns: quantile(row.p95_ns),
            max_ns: quantile(row.max_ns),
            // It follows from the kernel's resources, which are counted.
            occupancy: Basis::Measured
                .of_optional(row.occupancy, row.resources.reasons.first().unwrap_or(&NO_OCCUPANCY)),
        }
    }

    pub fn range_figures(&self, row: &RangeRow) -> GroupFigures {
        GroupFigures { kernel_ns: self.launches_basis(row.dispatches > 0).of(row.kernel_ns) }
    }

    pub fn rank_figures(&self, row: &RankRow) -> GroupFigures {
        GroupFigures { kernel_ns: self.launches_basis(row.load.dispatches > 0).of(row.load.kernel_ns) }
    }

    pub fn cluster_figures(&self, cluster: &Cluster) -> ClusterFigures {
        let reason = "There is only one rank, or no kernel time.";
        ClusterFigures { imbalance: self.launches_basis(true).of_optional(cluster.imbalance, reason) }
    }

    pub fn site_figures(&self, row: &SiteRow) -> SiteFigures {
        self.cost_figures(&row.cost, row.kernel.is_some() || self.transfers.iter().any(|row| row.estimated))
    }

    pub fn host_line_figures(&self, row: &HostLineRow) -> SiteFigures {
        self.cost_figures(&row.cost, true)
    }

    fn cost_figures(&self, cost: &Cost, may_include_untimed: bool) -> SiteFigures {
        let basis = || match (cost.estimated, cost.is_divided) {
            (_, true) => Basis::ESTIMATED,
            (true, false) => Basis::Sampled,
            (false, false) => Basis::Measured,
        };
        let device = Some(self.launches_basis(may_include_untimed)).filter(Basis::is_estimated).unwrap_or_else(basis);
        SiteFigures {
            count: basis().of(cost.count),
            total_ns: basis().of_optional(cost.total_ns, "None of the calls returned."),
            waiting_ns: basis().of_optional(cost.waiting_ns, "None of the calls blocks."),
            device_ns: device.of_optional(cost.device_ns, "The calls have no timed command."),
            bytes: basis().of_optional(cost.bytes, "The calls move no bytes."),
        }
    }

    pub fn memory_figures(&self) -> MemoryFigures {
        MemoryFigures {
            allocations: self.calls_basis().of(self.memory.allocations),
            allocated_bytes: self.calls_basis().of(self.memory.allocated_bytes),
            ..self.memory.figures()
        }
    }

    fn calls_basis(&self) -> Basis {
        known_if(self.has_calls(), Basis::Measured, NO_CALLS)
    }

    /// The basis of a time that needs commands' starts.
    fn timeline_basis(&self, includes_launches: bool) -> Basis {
        known_if(self.has_timeline(), self.launches_basis(includes_launches), NO_TIMELINE)
    }

    /// The basis of a time that may include the launches that `--time-every` skipped.
    fn launches_basis(&self, includes_launches: bool) -> Basis {
        estimated_if(self.totals.estimated && includes_launches)
    }
}

impl Overhead {
    pub fn figures(&self) -> OverheadFigures {
        OverheadFigures {
            total_ns: Basis::ESTIMATED.of(self.total_ns),
            calls_ns: Basis::ESTIMATED.of(self.calls_ns),
            timing_ns: Basis::ESTIMATED.of(self.timing_ns),
            capture_ns: Basis::Measured.of(self.capture_ns),
            stacks_ns: Basis::Measured.of(self.stacks_ns),
            share: Basis::ESTIMATED.of(self.share),
            slowdown: if self.slowdown_measured { Basis::Sampled } else { Basis::ESTIMATED }
                .of_optional(self.slowdown, "The program has no loop."),
        }
    }
}

impl TransferRow {
    pub fn figures(&self) -> TransferFigures {
        TransferFigures { total_ns: estimated_if(self.estimated).of_optional(self.total_ns, "None was timed.") }
    }
}

impl Roofline {
    pub fn figures(&self) -> RooflineFigures {
        RooflineFigures {
            compute_share: Basis::ESTIMATED.of_optional(
                Some(self.compute_share).filter(|&share| share <= 1.0),
                "The operations as written exceed the device's peak, so the compiler has spared some.",
            ),
            memory_share: Basis::ESTIMATED.of_optional(
                Some(self.memory_share).filter(|&share| share <= 1.0),
                "The bytes exceed the memory's peak, so a cache has served some.",
            ),
            operations_per_second: Basis::ESTIMATED.of(self.operations_per_second),
            bytes_per_second: Basis::ESTIMATED.of(self.bytes_per_second),
            operations_per_byte: Basis::ESTIMATED.of_optional(self.operations_per_byte, "The kernel moves no bytes."),
        }
    }
}

impl CounterColumns {
    /// A counter's mean for a dispatch. Only another profiler's file has every dispatch's.
    pub fn figure(&self, key: &str) -> Marked<f64> {
        let basis = match (self.counter_sources.get(key), self.counter_reasons.get(key)) {
            (Some(Source::File), _) => Basis::Measured,
            (None, Some(reason)) => Basis::Unknown { reason: reason.clone().into() },
            _ => Basis::Sampled,
        };
        basis.of_optional(self.counters.get(key).copied().flatten().map(Value::as_f64), "It was not counted.")
    }
}

impl PartRow {
    pub fn figures(&self) -> CpuFigures {
        CpuFigures { cpu_ns: Basis::Sampled.of(self.cpu_ns), share: Basis::Sampled.of(self.share) }
    }
}

impl FunctionRow {
    pub fn figures(&self) -> CpuFigures {
        CpuFigures { cpu_ns: Basis::Sampled.of(self.cpu_ns), share: Basis::Sampled.of(self.share) }
    }
}

impl Finding {
    pub fn figures(&self) -> FindingFigures {
        let reason = "The trace gives no ground for an estimate.";
        FindingFigures { saving_ns: Basis::ESTIMATED.of_optional(self.saving_ns, reason) }
    }
}

impl Memory {
    /// The allocations are those that the trace shows. [`Report::memory_figures`] also knows if it lacks calls.
    pub fn figures(&self) -> MemoryFigures {
        // The reasons are in order: why releases went unseen, why uses did, and why the ending does not count.
        let reason = if self.peak_bytes.is_none() { self.reasons.first() } else { self.reasons.last() };
        let bytes = |bytes| Basis::Measured.of_optional(bytes, reason.unwrap_or(&"The trace does not show it."));
        MemoryFigures {
            peak_bytes: bytes(self.peak_bytes),
            leaked_bytes: bytes(self.leaked_bytes),
            held_at_end_bytes: bytes(self.held_at_end_bytes),
            allocations: Basis::Measured.of(self.allocations),
            allocated_bytes: Basis::Measured.of(self.allocated_bytes),
        }
    }
}
