//! What recording cost the program's threads: counts from the trace, at the prices in `docs/performance.md`.

use clscope_format::api::{Role, Work};
use clscope_format::problem::Code;
use clscope_model::calibration::Prices;
use clscope_model::{Call, Command, Device, Launch, Outcome, Problem, RoutineCall, Run, count_of};

use super::entry;
use crate::report::rows::Overhead;

/// A share and a time that make it worth a note.
const LEAST_SHARE: f64 = 0.05;
const LEAST_NS: u64 = 20_000_000;
pub(crate) const STACKS_FIX: &str =
    "Record without --call-sites, which leaves a sample of the stacks; or with --no-stacks.";

#[derive(Clone, Default)]
struct Paid {
    /// The commands for which the program asked for an event itself.
    own_events: u64,
    timed: u64,
    timed_launches: u64,
    device: usize,
    capture_ns: u64,
}

/// The work that recording did in each process.
#[derive(Default)]
pub struct Costs(Vec<Paid>);

/// The price of an event, and that of reading its times and releasing it.
fn timing_prices_ns(device: Option<&Device>) -> (u64, u64) {
    let Prices { enqueue_ns, enqueue_with_event_ns, reading_ns, .. } = Prices::usual(device);
    ((enqueue_with_event_ns - enqueue_ns) as u64, reading_ns as u64)
}

impl Costs {
    #[inline]
    pub fn call(&mut self, call: &Call<'_>) {
        let spec = call.function.spec();
        if matches!(spec.role, Role::Enqueue(_)) && call.number(spec.event).is_some() {
            entry(&mut self.0, call.process).own_events += 1;
        }
    }

    #[inline(always)]
    pub fn launch(&mut self, call: &RoutineCall, launch: &Launch<'_>) {
        launch.event.into_iter().for_each(|_| entry(&mut self.0, call.process).own_events += 1);
    }

    #[inline]
    pub fn command(&mut self, command: &Command) {
        if !matches!(command.outcome, Outcome::Skipped(_) | Outcome::NoEvent) {
            let paid = entry(&mut self.0, command.process);
            (paid.timed, paid.device) = (paid.timed + 1, command.device);
            paid.timed_launches += u64::from(command.work == Work::Kernel);
        }
    }

    pub fn held_up(&mut self, process: usize, ns: u64) {
        let paid = entry(&mut self.0, process);
        paid.capture_ns = paid.capture_ns.saturating_add(ns);
    }

    /// The overhead, with a note if it is large and there is a way to cut it.
    pub fn finish(mut self, run: &Run, wall_ns: u64) -> (Overhead, Option<Problem>) {
        let (mut all, mut launches_ns) = (Overhead { estimated: true, ..Overhead::default() }, 0);
        let mut most_ns = 0;
        for (index, process) in run.processes.iter().enumerate() {
            let paid = entry(&mut self.0, index);
            let (event_ns, reading_ns) = timing_prices_ns(run.devices.get(paid.device));
            let timing_ns = paid.timed * reading_ns + paid.timed.saturating_sub(paid.own_events) * event_ns;
            let (calls_ns, capture_ns) = (process.calls * Prices::CALL_NS as u64, paid.capture_ns.min(wall_ns));
            (all.calls_ns, all.timing_ns) = (all.calls_ns + calls_ns, all.timing_ns + timing_ns);
            all.capture_ns = all.capture_ns.saturating_add(capture_ns);
            launches_ns += timing_ns / paid.timed.max(1) * paid.timed_launches;
            let stacks_ns = process.stacks_ns.min(wall_ns);
            all.stacks_ns = all.stacks_ns.saturating_add(stacks_ns);
            most_ns = (calls_ns + timing_ns).saturating_add(capture_ns).saturating_add(stacks_ns).max(most_ns);
        }
        all.total_ns = (all.calls_ns + all.timing_ns).saturating_add(all.capture_ns).saturating_add(all.stacks_ns);
        all.share = (most_ns as f64 / wall_ns.max(1) as f64).min(1.0);

        let (ns, what, fix) = if all.stacks_ns > launches_ns.max(all.calls_ns) {
            (all.stacks_ns, "Taking stacks", STACKS_FIX)
        } else if launches_ns > all.calls_ns {
            (
                launches_ns,
                "Timing every launch",
                "Record with --overhead 10 or --time-every 32, which still have every call.",
            )
        } else {
            (all.calls_ns, "Recording every call", "Leave out the commonest calls, as in --exclude clSetKernelArg.")
        };
        let share = all.share * ns as f64 / all.total_ns.max(1) as f64;
        let message = format!("{what} may have taken {}% of the run.", count_of((share * 100.0).round() as u64, ""));
        (all, (share >= LEAST_SHARE && ns >= LEAST_NS).then(|| Problem::note(Code::Overhead, message, fix)))
    }
}
