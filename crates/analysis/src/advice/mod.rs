//! What to change, where, and the time that it could save. `docs/advice.md` states each rule.
//!
//! Rules about the order of things watch the walk. The rest read the finished report.

mod builds;
mod calls;
mod finding;
mod kernels;
mod launches;
mod lines;
mod objects;
mod pacing;
mod placement;
mod polling;
mod rule;
mod transfers;
mod waits;

use clscope_model::{Call, Run};
pub(crate) use finding::merge;
pub use finding::{Evidence, Figure, Finding};
pub use rule::Rule;

use crate::Report;
use crate::path::{Awaited, Step};
use crate::place::Tally;

#[derive(Default)]
pub(crate) struct Advisor {
    calls: calls::Calls,
    builds: builds::Builds,
    pacing: pacing::Pacing,
    waits: waits::Waits,
    polling: polling::Polling,
    transfers: transfers::Transfers,
    placement: placement::Placement,
    launches: launches::Launches,
    vectorises_itself: bool,
}

impl Advisor {
    #[inline]
    pub fn call(&mut self, call: &Call<'_>) {
        self.builds.call(call);
        self.vectorises_itself |= kernels::asks_for_vector_width(call);
        if !call.hidden {
            self.calls.call(call);
        }
    }

    #[inline(never)]
    pub fn step(&mut self, step: &Step, awaited: Option<Awaited>, run: &Run) {
        let timing = self.pacing.time_step(step, awaited);
        self.waits.step(&timing, run);
        self.polling.step(&timing);
        if let Some(timed) = &timing.command {
            self.transfers.command(step, timed, run);
            self.placement.command(step, timed, run);
            self.launches.command(step, timed);
        }
    }

    pub fn findings(self, report: &Report, churn: &Tally, run: &Run) -> Vec<Finding> {
        let scale = Scale { working_ns: self.pacing.working_ns() };
        let mut findings = self.waits.findings(scale, run);
        findings.extend(self.polling.findings(scale, run));
        findings.extend(self.transfers.findings(scale, report, run));
        findings.extend(self.placement.findings(scale, run));
        findings.extend(kernels::findings(scale, self.launches.usual_cost_ns(), self.vectorises_itself, report));
        findings.extend(lines::findings(scale, report));
        findings.extend(self.launches.findings(scale, run));
        findings.extend(self.builds.findings(scale, report, run));
        findings.extend(objects::churn(scale, &report.memory, churn, run));
        findings.extend(objects::leak(report));
        findings.extend(self.calls.findings(run));
        findings
    }
}

/// How sure a rule is that the program could do without what it found.
#[derive(Clone, Copy)]
enum Confidence {
    /// The trace shows it.
    Shown,
    /// The saving depends on the data, or takes a new design.
    Possible,
}

/// Decides what is worth a reader's attention.
#[derive(Clone, Copy)]
struct Scale {
    /// The time from the first command to the last, without compiling, capturing or pauses.
    working_ns: u64,
}

impl Scale {
    /// The smallest saving worth giving. Less is lost in the noise of any run.
    const LEAST_NS: u64 = 200_000;
    /// How many occurrences make a habit.
    const TIMES: u64 = 8;

    fn matters(self, saving_ns: u64, confidence: Confidence) -> bool {
        let one_part_in = match confidence {
            Confidence::Shown => 100,
            Confidence::Possible => 10,
        };
        saving_ns >= Self::LEAST_NS.max(self.working_ns / one_part_in)
    }

    /// Whether a cost recurs. One that came only a few times, or mostly once, may be the scheduler's doing, unless it
    /// is huge.
    fn is_habit(self, tally: &Tally, confidence: Confidence) -> bool {
        const HUGE_NS: u64 = 50_000_000;
        tally.count >= Self::TIMES && self.matters(tally.amount - tally.largest, confidence)
            || tally.amount >= HUGE_NS && self.matters(tally.amount, Confidence::Possible)
    }
}
