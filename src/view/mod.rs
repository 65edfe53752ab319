//! The viewer's back end. `web/` has the page, which asks [`Question`]s of a server, or of answers embedded in it.

pub mod page;
mod questions;
pub mod server;
mod snapshot;

use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use clscope_analysis::diff::{Comparison, Measured};
use clscope_format::layout::env::TEMPORARY;
use clscope_index::Index;
use clscope_model::Trace;
pub use questions::Question;

use crate::text::ProgressBar;

/// A trace that is ready to be looked at.
pub struct Viewed {
    name: String,
    trace: Trace,
    index: Index,
    /// The name of the trace that it is compared with, and that trace.
    baseline: Option<(String, Trace)>,
    comparison: OnceLock<Comparison>,
}

impl Viewed {
    pub fn open(path: &Path, baseline: Option<&Path>) -> Result<Self> {
        let trace = crate::traces::open(path)?;
        let baseline = baseline.map(|path| crate::traces::open(path).map(|old| (name_of(path), old))).transpose()?;
        let bar = ProgressBar::new("indexing the trace");
        let index = Index::open(&trace, &|done| bar.show(done)).with_context(|| {
            format!("cannot write an index in {}, or in the temporary folder ({TEMPORARY})", path.display())
        })?;
        Ok(Self { name: name_of(path), trace, index, baseline, comparison: OnceLock::new() })
    }

    /// As `clscope diff` has it. It takes passes over both traces, so it waits until it is asked for.
    fn comparison(&self) -> Option<&Comparison> {
        let (old_name, old) = self.baseline.as_ref()?;
        let measure = |name: &String, trace| Measured::cached(name.clone(), trace, &|_| {});
        Some(self.comparison.get_or_init(|| Comparison::of(&measure(old_name, old), &measure(&self.name, &self.trace))))
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
