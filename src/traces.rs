//! Opens what a command is given to read: a trace's folder, or one of AMD's files.

use std::path::Path;

use anyhow::Result;
use clscope_analysis::{Report, invariants};
use clscope_model::{OpenError, Progress, Trace};
use clscope_record::saved_text;

use crate::{status, text};

/// The variable that has reports checked against the invariants. The tests and the benchmarks set it.
const CHECK_INVARIANTS: &str = "CLSCOPE_CHECK_INVARIANTS";

pub fn open(path: &Path) -> Result<Trace> {
    open_rank(path, None)
}

/// Opens only one rank of the trace, if one is given.
pub fn open_rank(path: &Path, rank: Option<u32>) -> Result<Trace> {
    match rank {
        _ if !path.is_file() => Ok(Trace::open_rank(path, rank)?),
        None => Ok(clscope_amd::open(path, &read_text)?),
        Some(rank) => Err(OpenError::NoSuchRank { path: path.to_owned(), rank }.into()),
    }
}

/// With [`CHECK_INVARIANTS`] set, the trace is walked even if it has a cached report, and a breach ends the process.
pub fn report(trace: &Trace, progress: Progress<'_>) -> Report {
    if std::env::var_os(CHECK_INVARIANTS).is_none() || trace.limit.is_some() {
        return Report::cached(trace, progress);
    }
    let (report, breaches) = invariants::check(trace, progress);
    if !breaches.is_empty() {
        breaches.iter().for_each(|breach| text::tell(&format!("broken invariant: {breach}")));
        std::process::exit(status::RECORD_FAILED.into());
    }
    report.store_in(trace);
    report
}

pub fn read_text(path: &Path, limit: u64) -> Result<String, String> {
    saved_text::read_string(path, limit).map_err(|error| error.to_string())
}
