//! What to change, where, and the time that it could save. `docs/advice.md` states each rule.
//!
//! Rules about the order of things watch the walk. The rest read the finished report.

mod builds;
mod built_ins;
mod calls;
mod churn;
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
mod uploads;
mod waits;

use clscope_model::profile::KernelLines;
use clscope_model::{Call, Launch, Problem, RoutineCall, Run};
pub(crate) use finding::merge;
pub use finding::{Evidence, Figure, Finding};
pub use rule::Rule;

use crate::Report;
use crate::memory::Coverage;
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
    uploads: uploads::Uploads,
    churn: churn::Churn,
    vectorises_itself: bool,
}

/// What the rules read besides the report.
pub(crate) struct Sources<'a> {
    /// The time that the report's churn of memory took.
    pub churn: &'a Tally,
    pub coverage: Coverage,
    pub lines: &'a [KernelLines],
}

impl Advisor {
    #[inline]
    pub fn call(&mut self, call: &Call<'_>, run: &Run) {
        self.uploads.call(call, run);
        self.builds.call(call);
        self.vectorises_itself |= kernels::asks_for_vector_width(call);
        if !call.hidden {
            self.calls.call(call);
            self.churn.call(call);
        }
    }

    #[inline(always)]
    pub fn routine_call(&mut self, call: &RoutineCall) {
        self.churn.released(call.function, call.duration_ns());
    }

    #[inline(always)]
    pub fn routine_launch(&mut self, call: &RoutineCall, launch: &Launch<'_>, run: &Run) {
        self.churn.enqueued();
        self.uploads.launch(call.process, call.kernel, launch, run);
    }

    pub fn upload_hashed(&mut self, process: usize, buffer: u64, hash: u64) {
        self.uploads.hashed(process, buffer, hash);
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
            if let (Some(kernel), ns @ 1..) = (timed.command.kernel, timed.command.compiling_ns) {
                self.builds.compiled_late(step.location, kernel, ns, run);
            }
        }
    }

    /// Also returns a note on what another recording could find.
    pub fn findings(self, report: &Report, sources: Sources<'_>, run: &Run) -> (Vec<Finding>, Option<Problem>) {
        let (scale, Sources { churn, coverage, lines }) = (Scale { working_ns: self.pacing.working_ns() }, sources);
        let (sees_uses, has_ended) = (
            coverage.uses_unknown.is_none() && !run.is_imported,
            coverage.leaks_unknown.is_none() && !report.run.failed(),
        );
        let (mut findings, note) =
            if sees_uses { self.uploads.findings(scale, &self.transfers, has_ended, run) } else { Default::default() };
        findings.extend(self.waits.findings(scale, run));
        findings.extend(self.polling.findings(scale, run));
        findings.extend(self.transfers.findings(scale, report, run));
        findings.extend(self.placement.findings(scale, run));
        findings.extend(kernels::findings(scale, self.launches.usual_cost_ns(), self.vectorises_itself, report));
        findings.extend(lines::findings(scale, report));
        findings.extend(self.launches.findings(scale, run));
        findings.extend(self.builds.findings(scale, sees_uses && has_ended, report, run));
        findings.extend(self.churn.findings(scale, run));
        findings.extend(built_ins::findings(scale, lines, report));
        findings.extend(objects::churn(scale, &report.memory, churn, run));
        findings.extend(objects::leak(report));
        findings.extend(self.calls.findings(run));
        (findings, note)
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

    /// Whether work that was done for nothing matters. It need not recur, if it is large.
    fn is_waste(self, tally: &Tally) -> bool {
        const LARGE_NS: u64 = 2_000_000;
        let recurs = tally.count >= Self::TIMES / 2
            && self.matters(tally.amount.saturating_sub(tally.largest), Confidence::Shown);
        recurs || tally.amount >= LARGE_NS && self.matters(tally.amount, Confidence::Possible)
    }

    /// Whether a cost recurs. One that came only a few times, or mostly once, may be the scheduler's doing, unless it
    /// is huge.
    fn is_habit(self, tally: &Tally, confidence: Confidence) -> bool {
        const HUGE_NS: u64 = 50_000_000;
        tally.count >= Self::TIMES && self.matters(tally.amount - tally.largest, confidence)
            || tally.amount >= HUGE_NS && self.matters(tally.amount, Confidence::Possible)
    }
}
