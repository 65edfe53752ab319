//! Fits a report to a run in which `--time-every` skipped launches.

use clscope_format::problem::Code;
use clscope_model::{Problem, count_of};

use crate::Report;

impl Report {
    /// Adds the skipped launches' estimated time, given by device. They are taken to have run alone.
    pub(crate) fn add_skipped(&mut self, every: u32, skipped_ns: &[u64]) {
        let estimated = || self.kernels.iter().filter(|row| row.estimated);
        if estimated().next().is_none() {
            return;
        }
        let variance: Option<f64> = estimated().map(|row| Some((row.error_ns? as f64).powi(2))).sum();
        let too_few = estimated().filter(|row| row.error_ns.is_none());
        let too_few = too_few.map(|row| format!("{}: too few were timed to give an error", row.name));
        let note = Problem::note(
            Code::EstimatedTimes,
            format!(
                "One launch in {} was timed, so kernels' totals and the time that devices were busy are estimates. \
                 There is no critical path, and no advice about waits or transfers.",
                count_of(every.into(), "")
            ),
            "Record without --time-every to have them.",
        );
        let note = note.with_evidence(crate::problems::first_few(Vec::from_iter(too_few).into_iter()));
        (self.totals.estimated, self.totals.kernel_error_ns) = (true, variance.map(|variance| variance.sqrt() as u64));

        let wall = &mut self.wall;
        let all_ns = skipped_ns.iter().copied().fold(0, u64::saturating_add);
        let from_waiting = all_ns.min(wall.waiting_ns);
        let from_idle = (all_ns - from_waiting).min(wall.idle_ns);
        (wall.waiting_ns, wall.idle_ns) = (wall.waiting_ns - from_waiting, wall.idle_ns - from_idle);
        wall.kernels_ns += from_waiting + from_idle;
        self.totals.busy_ns = (self.totals.busy_ns + from_waiting + from_idle).min(wall.total_ns);
        for (device, &ns) in self.devices.iter_mut().zip(skipped_ns) {
            device.busy_ns = device.busy_ns.saturating_add(ns).min(wall.total_ns);
        }
        self.advice.retain(|finding| !finding.rule.reads_gaps());
        self.add_problems([note]);
    }

    pub fn has_critical_path(&self) -> bool {
        self.has_timeline() && !self.totals.estimated
    }
}
