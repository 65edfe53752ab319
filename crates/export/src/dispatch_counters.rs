use clscope_model::counters::Values;
use clscope_model::{Command, Outcome, Run, Trace};
use rustc_hash::FxHashMap;

/// What `--counters` found for single dispatches, by process id and the driver's start time.
pub struct DispatchCounters(FxHashMap<(u64, u64), Values>);

impl DispatchCounters {
    pub fn of(trace: &Trace) -> Self {
        let dispatches = clscope_analysis::counters::of(trace).dispatches.into_iter();
        Self(dispatches.map(|dispatch| ((dispatch.pid, dispatch.raw_start_ns), dispatch.values)).collect())
    }

    pub fn take(&mut self, command: &Command, run: &Run) -> Option<Values> {
        let Outcome::Timed(times) = command.outcome else { return None };
        self.0.remove(&(run.processes[command.process].pid, times.raw.start))
    }
}
