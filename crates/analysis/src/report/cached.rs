//! Keeps a long trace's report in the trace.

use clscope_model::{Progress, Trace};
use clscope_store::cache::{Cache, Kind};

use crate::Report;

impl Report {
    /// The same as [`Report::of`], from the trace's cache if that is fresh. Otherwise the cache is filled.
    pub fn cached(trace: &Trace, progress: Progress<'_>) -> Self {
        let cache = Cache::new(trace, Kind::Report);
        cache.load().unwrap_or_else(|| {
            let report = Self::of(trace, progress);
            cache.store(&report);
            report
        })
    }

    /// The cached report of a range, which can be had without the walks that limit the trace to that range.
    pub fn cached_for_range(trace: &Trace, range: &str) -> Option<Self> {
        Cache::of_range(trace, Kind::Report, Some(range)).load()
    }

    /// Leaves this report for later readers. It must be just what [`Report::of`] gives for the trace.
    pub fn store_in(&self, trace: &Trace) {
        Cache::new(trace, Kind::Report).store(self);
    }
}
