//! The part of a trace that a command is to read.

use std::path::Path;

use anyhow::Result;
use clscope_model::Trace;

use crate::text::ProgressBar;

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
        let mut trace = crate::traces::open_rank(path, self.rank)?;
        if let Some(range) = &self.range {
            let bar = ProgressBar::new("finding the range");
            trace.limit_to(range, &|done| bar.show(done))?;
        }
        Ok(trace)
    }
}
