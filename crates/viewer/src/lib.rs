//! The viewer's back end. `web/` has the page, which asks [`Question`]s of a server, or of answers embedded in it.

mod answers;
mod page;
mod questions;
mod server;
mod snapshot;

use std::io;
use std::sync::OnceLock;

#[cfg(feature = "ts")]
pub use answers::{CallsPage, Summary};
use clscope_analysis::calls::DispatchCounters;
use clscope_analysis::diff::{Comparison, Measured};
use clscope_index::Index;
use clscope_model::{Progress, Trace};
pub use page::Bundle;
pub use questions::Question;
pub use server::Server;

/// A trace that is ready to be looked at.
pub struct Viewed {
    name: String,
    trace: Trace,
    index: Index,
    /// The name of the trace that it is compared with, and that trace.
    baseline: Option<(String, Trace)>,
    comparison: OnceLock<Comparison>,
    counters: OnceLock<DispatchCounters>,
}

impl Viewed {
    /// Indexes a trace. Each trace comes with the name to show for it. Fails if an index can be written nowhere.
    pub fn new(
        (name, trace): (String, Trace),
        baseline: Option<(String, Trace)>,
        progress: Progress<'_>,
    ) -> io::Result<Self> {
        let index = Index::open(&trace, progress)?;
        Ok(Self { name, trace, index, baseline, comparison: OnceLock::new(), counters: OnceLock::new() })
    }

    /// The comparison that `clscope diff` makes. It takes passes over both traces, so it waits until it is asked for.
    fn comparison(&self) -> Option<&Comparison> {
        let (old_name, old) = self.baseline.as_ref()?;
        let measure = |name: &String, trace| Measured::cached(name.clone(), trace, &|_| {});
        Some(self.comparison.get_or_init(|| Comparison::of(&measure(old_name, old), &measure(&self.name, &self.trace))))
    }
}
