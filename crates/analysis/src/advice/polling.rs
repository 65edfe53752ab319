//! `polling`: asking for an event's status in a loop, which either keeps a core busy or notices late.

use clscope_model::{Run, count_of};

use super::pacing::StepTiming;
use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::path::{Action, Part};
use crate::place::Tally;

/// The fewest queries for a command that make a polling loop. With fewer, the host is checking between its own tasks.
const QUERIES_IN_A_LOOP: u64 = 3;
/// No sleep, and little work, fits between queries that are closer than this.
const SPIN_INTERVAL_NS: u64 = 20_000;

#[derive(Default)]
pub struct Polling {
    /// The time from each command's end to the query that saw it.
    lateness: Tally,
    queries: u64,
    polled_ns: u64,
    /// The quickest that a blocking wait returned after its command.
    waking_ns: Option<u64>,
}

impl Polling {
    #[inline]
    pub fn step(&mut self, &StepTiming { step, awaited, is_disturbed, .. }: &StepTiming<'_>) {
        let Some(awaited) = awaited.filter(|_| !is_disturbed) else { return };
        let late_ns = step.end_ns.saturating_sub(awaited.end_ns);
        if !matches!(step.action, Action::Poll) {
            if awaited.end_ns > step.location.ns {
                self.waking_ns = Some(late_ns.min(self.waking_ns.unwrap_or(u64::MAX)));
            }
        } else if step.before.polls + 1 >= QUERIES_IN_A_LOOP {
            self.lateness.add(step.location, late_ns);
            self.queries += step.before.polls + 1;
            self.polled_ns = self.polled_ns.saturating_add(step.before.known.get(Part::Polling));
        }
    }

    pub fn findings(self, scale: Scale, run: &Run) -> Option<Finding> {
        let Self { lateness, queries, polled_ns, waking_ns } = self;
        let spins =
            polled_ns.checked_div(queries)? < SPIN_INTERVAL_NS && scale.matters(polled_ns, Confidence::Possible);
        let saving_ns = lateness.amount.saturating_sub(waking_ns.unwrap_or(0).saturating_mul(lateness.count));
        let is_late = scale.is_habit(&lateness, Confidence::Shown) && scale.matters(saving_ns, Confidence::Shown);
        let effect = if spins { "kept a core busy" } else { "noticed their end late" };
        let message =
            format!("Waiting for {} by asking for their status {effect}.", count_of(lateness.count, "command"));
        let fix = "Use clWaitForEvents, or clSetEventCallback if the thread has other work.";
        (spins || is_late).then(|| {
            let finding = Finding::new(Rule::Polling, lateness.count, message, fix).at(lateness.places(run));
            Finding { saving_ns: (!spins).then_some(saving_ns), ..finding }
                .with("queries", Figure::Count(queries))
                .with("spent polling", Figure::Ns(polled_ns))
                .with("of that, after the command had ended", Figure::Ns(lateness.amount))
        })
    }
}
