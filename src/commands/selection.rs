//! The part of a trace that a command is to read.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clscope_analysis::Report;
use clscope_analysis::diff::Measured;
use clscope_model::{Launcher, Limit, Progress, Trace, Window};

use super::options::parse_duration;
use crate::text::ProgressBar;
use crate::text::units::time;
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

#[derive(clap::Args, Default)]
pub struct Times {
    /// Only the program's loop, without start-up and warm-up
    #[arg(long)]
    pub steady: bool,
    /// Only what began this long into the run, or later: 2.5 (seconds), 250ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub from: Option<Duration>,
    /// Only what began before this
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub to: Option<Duration>,
}

impl Times {
    pub fn are_given(&self) -> bool {
        self.steady || self.from.is_some() || self.to.is_some()
    }

    /// `trace` has no limit yet.
    pub fn window(&self, trace: &Trace, path: &Path) -> Result<Option<Window>> {
        if !self.are_given() {
            return Ok(None);
        }
        let ns = |time: Duration| time.as_nanos().try_into().unwrap_or(Trace::END);
        let mut times = self.from.map_or(0, ns)..self.to.map_or(Trace::END, ns);
        ensure!(!times.is_empty(), "--to must be later than --from");
        let mut calls = times.clone();
        let (name, bar) = (path.display(), ProgressBar::new("reading the trace"));
        if self.steady {
            let iterations = Report::cached(trace, &|done| bar.show(done)).iterations;
            let found = iterations.with_context(|| {
                format!("{name} has no loop, and so no steady state; --from and --to pick any part")
            })?;
            times = times.start.max(found.steady_from_ns)..times.end.min(found.end_ns);
            calls = calls.start.max(found.steady_calls.start)..calls.end.min(found.steady_calls.end);
            ensure!(
                !times.is_empty(),
                "the steady state of {name} lasts only from {} to {}",
                time(found.steady_from_ns),
                time(found.end_ns)
            );
        }
        let ends = trace.launchers.iter().map(Launcher::exit_ns);
        let end_ns =
            ends.collect::<Option<Vec<_>>>().and_then(|ends| ends.into_iter().max()).filter(|_| trace.is_finished());
        ensure!(
            self.steady || end_ns.is_none_or(|ns| times.start < ns),
            "{name} ends at {}, before --from",
            time(end_ns)
        );
        Ok(Some(Window { times, calls, is_steady: self.steady }))
    }
}

impl Selection {
    pub fn of_rank(rank: Option<u32>) -> Self {
        Self { range: None, rank }
    }

    pub fn open(&self, path: &Path, times: &Times) -> Result<Trace> {
        let trace = traces::open_rank(path, self.rank)?;
        let window = times.window(&trace, path)?;
        self.limited(trace, window)
    }

    pub fn report(&self, path: &Path, times: &Times) -> Result<Report> {
        self.read(path, times, Report::cached_for_range, traces::report)
    }

    pub fn measure(&self, path: &Path, times: &Times) -> Result<Measured> {
        let name = path.display().to_string();
        self.read(
            path,
            times,
            |trace, key| Measured::cached_for_range(&name, trace, key),
            |trace, progress| Measured::cached(name.clone(), trace, progress),
        )
    }

    /// Looks for a part's cached answer first, since finding the part takes longer than computing the answer.
    fn read<T>(
        &self,
        path: &Path,
        times: &Times,
        cached_for_part: impl FnOnce(&Trace, &str) -> Option<T>,
        compute: impl FnOnce(&Trace, Progress<'_>) -> T,
    ) -> Result<T> {
        let trace = traces::open_rank(path, self.rank)?;
        let window = times.window(&trace, path)?;
        let key = Limit::key_of(self.range.as_deref(), window.as_ref());
        if let Some(answer) = key.and_then(|key| cached_for_part(&trace, &key)) {
            return Ok(answer);
        }
        let (trace, bar) = (self.limited(trace, window)?, ProgressBar::new("reading the trace"));
        Ok(compute(&trace, &|done| bar.show(done)))
    }

    fn limited(&self, mut trace: Trace, window: Option<Window>) -> Result<Trace> {
        if self.range.is_some() || window.is_some() {
            let bar = ProgressBar::new("finding the part");
            trace.limit_to_part(self.range.as_deref(), window, &|done| bar.show(done))?;
        }
        Ok(trace)
    }
}
