//! Fits a report to a run in which `--time-every` or `--overhead` left commands untimed.

use clscope_format::problem::Code;
use clscope_model::{Command, Problem, Trace, count_of, entry};

use crate::Report;

/// Rare kernels may miss the bursts. Up to this share of all kernels' time, their whole totals count as error.
const MOST_UNSURE_SHARE: f64 = 0.05;

/// The commands that were left untimed, and their estimated time.
#[derive(Default)]
pub struct Skipped {
    count: u64,
    kernels_ns: u64,
    transfers_ns: u64,
    by_device_ns: Vec<u64>,
}

impl Skipped {
    pub fn add(&mut self, command: &Command, estimate_ns: Option<u64>) {
        let of_kind = if command.kernel.is_some() { &mut self.kernels_ns } else { &mut self.transfers_ns };
        for sum in [of_kind, entry(&mut self.by_device_ns, command.device)] {
            *sum = sum.saturating_add(estimate_ns.unwrap_or(0));
        }
        self.count += 1;
    }
}

impl Report {
    /// Adds the skipped commands' estimated time. They are taken to have run alone.
    pub(crate) fn add_skipped(&mut self, trace: &Trace, skipped: &Skipped) {
        if skipped.count == 0 {
            return;
        }
        let estimated = || self.kernels.iter().filter(|row| row.estimated);
        let unsure_share: f64 = estimated().filter(|row| row.error_ns.is_none()).filter_map(|row| row.share).sum();
        let error_ns = if trace.overhead_budget().is_some() {
            // Kernels that were timed in the same bursts err together.
            let errors_ns = estimated().filter_map(|row| row.error_ns.or(row.total_ns));
            (unsure_share <= MOST_UNSURE_SHARE).then(|| errors_ns.fold(0, u64::saturating_add))
        } else {
            let variance: Option<f64> = estimated().map(|row| Some((row.error_ns? as f64).powi(2))).sum();
            variance.map(|variance| variance.sqrt() as u64)
        };
        let too_few = estimated().filter(|row| row.error_ns.is_none());
        let too_few = too_few.map(|row| format!("{}: too few were timed to give an error", row.display_name));
        let left_out = self.transfers.iter().filter(|row| row.unestimated > 0);
        let left_out = left_out
            .map(|row| format!("left out, since none like them was timed: {}", count_of(row.unestimated, row.kind)));
        let repeats = self.repeated_calls();
        let repeats = (repeats > 0).then(|| {
            format!("only counted, and not listed: {} between bursts that changed nothing", count_of(repeats, "call"))
        });
        let (timed, totals, option) = match trace.time_every() {
            Some(every) => {
                (format!("One launch in {} was timed", count_of(every.into(), "")), "kernels'", "--time-every")
            }
            None => {
                let [timed, all] = [self.totals.commands - skipped.count, self.totals.commands];
                (
                    format!("{} of {} were timed, in bursts", count_of(timed, ""), count_of(all, "command")),
                    "commands'",
                    "--overhead",
                )
            }
        };
        let message = format!(
            "{timed}, so {totals} totals and the time that devices were busy are estimates. There is no critical path, \
             and no advice about waits or transfers."
        );
        let note = if trace.overhead_budget().is_some() && unsure_share > 0.5 {
            let message = format!(
                "{message} Too few of the main kernels' launches were timed after the start, so the totals assume that \
                 the run went on as it began, and may be far out."
            );
            Problem::warning(Code::EstimatedTimes, message, "Raise --overhead, or run for longer.")
        } else {
            Problem::note(Code::EstimatedTimes, message, format!("Record without {option} to have them."))
        };
        let note = note.with_evidence(crate::problems::first_few(
            Vec::from_iter(repeats.into_iter().chain(too_few).chain(left_out)).into_iter(),
        ));
        (self.totals.estimated, self.totals.kernel_error_ns) = (true, error_ns);

        let wall = &mut self.wall;
        let mut take = |ns: u64| {
            let from_waiting = ns.min(wall.waiting_ns);
            let from_idle = (ns - from_waiting).min(wall.idle_ns);
            (wall.waiting_ns, wall.idle_ns) = (wall.waiting_ns - from_waiting, wall.idle_ns - from_idle);
            from_waiting + from_idle
        };
        let [kernels_ns, transfers_ns] = [take(skipped.kernels_ns), take(skipped.transfers_ns)];
        (wall.kernels_ns, wall.transfers_ns) = (wall.kernels_ns + kernels_ns, wall.transfers_ns + transfers_ns);
        self.totals.busy_ns = (self.totals.busy_ns + kernels_ns + transfers_ns).min(wall.total_ns);
        for (device, &ns) in self.devices.iter_mut().zip(&skipped.by_device_ns) {
            device.busy_ns = device.busy_ns.saturating_add(ns).min(wall.total_ns);
        }
        self.advice.retain(|finding| !finding.rule.reads_gaps());
        self.add_problems([note]);
    }

    /// The calls that `--overhead` only counted.
    pub(crate) fn repeated_calls(&self) -> u64 {
        self.calls.iter().map(|row| row.repeats).sum()
    }

    pub fn has_critical_path(&self) -> bool {
        self.has_timeline() && !self.totals.estimated
    }
}
