//! The part of a trace that a command is to read.

use std::path::Path;

use anyhow::Result;
use clscope_analysis::Report;
use clscope_analysis::diff::Measured;
use clscope_model::{Progress, Trace};

use crate::text::ProgressBar;
use crate::traces;

#[derive(clap::Args)]
pub struct Selection {
    /// Only what was done while the program was in a range of this name
    #[arg(long, value_name = "NAME")]
    range: Option<String>,
    /// Only this rank of an MPI or Slurm job
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
}

impl Selection {
    pub fn of_rank(rank: Option<u32>) -> Self {
        Self { range: None, rank }
    }

    pub fn open(&self, path: &Path) -> Result<Trace> {
        self.limited(traces::open_rank(path, self.rank)?)
    }

    pub fn report(&self, path: &Path) -> Result<Report> {
        self.read(path, Report::cached_for_range, traces::report)
    }

    pub fn measure(&self, path: &Path) -> Result<Measured> {
        let name = path.display().to_string();
        self.read(
            path,
            |trace, range| Measured::cached_for_range(&name, trace, range),
            |trace, progress| Measured::cached(name.clone(), trace, progress),
        )
    }

    /// Looks for a range's cached answer first, since finding the range takes longer than computing the answer.
    fn read<T>(
        &self,
        path: &Path,
        cached_for_range: impl FnOnce(&Trace, &str) -> Option<T>,
        compute: impl FnOnce(&Trace, Progress<'_>) -> T,
    ) -> Result<T> {
        let trace = traces::open_rank(path, self.rank)?;
        if let Some(answer) = self.range.as_ref().and_then(|range| cached_for_range(&trace, range)) {
            return Ok(answer);
        }
        let (trace, bar) = (self.limited(trace)?, ProgressBar::new("reading the trace"));
        Ok(compute(&trace, &|done| bar.show(done)))
    }

    fn limited(&self, mut trace: Trace) -> Result<Trace> {
        if let Some(range) = &self.range {
            let bar = ProgressBar::new("finding the range");
            trace.limit_to(range, &|done| bar.show(done))?;
        }
        Ok(trace)
    }
}
