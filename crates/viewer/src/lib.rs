//! The viewer's back end. `web/` has the page, which asks [`Question`]s of a server, or of answers embedded in it.

mod answers;
mod calls;
mod follower;
mod page;
mod questions;
mod server;
mod snapshot;

use std::io;
use std::sync::{Arc, OnceLock};

#[cfg(feature = "ts")]
pub use answers::{CallContext, CallsPage, EnqueuedRow, StackTime, Summary};
use clscope_analysis::calls::DispatchCounters;
use clscope_analysis::diff::{Comparison, Measured};
use clscope_index::Index;
use clscope_model::{Progress, Trace};
pub use follower::{Follower, TraceState};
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
    /// The recording that it replaced. With no baseline, it is compared with that.
    previous: Option<Arc<Measured>>,
    measured: OnceLock<Arc<Measured>>,
    /// The same, once it is known that the trace did not change while it was being measured.
    kept: OnceLock<Arc<Measured>>,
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
        let (previous, measured, kept, comparison, counters) = Default::default();
        Ok(Self { name, trace, index, baseline, previous, measured, kept, comparison, counters })
    }

    fn measured(&self) -> &Arc<Measured> {
        self.measured.get_or_init(|| Arc::new(Measured::cached(self.name.clone(), &self.trace, &|_| {})))
    }

    /// The comparison that `clscope diff` makes. It takes passes over both traces, so it waits until it is asked for.
    fn comparison(&self) -> Option<&Comparison> {
        let compare = |old: &Measured| Comparison::of(old, self.measured());
        match (&self.baseline, &self.previous) {
            (Some((name, old)), _) => {
                Some(self.comparison.get_or_init(|| compare(&Measured::cached(name.clone(), old, &|_| {}))))
            }
            (None, previous) => previous.as_ref().map(|old| self.comparison.get_or_init(|| compare(old))),
        }
    }
}
