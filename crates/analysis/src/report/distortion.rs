//! How much recording slowed the steady state, and takes that out of the idle time and the savings.

use clscope_format::problem::Code;
use clscope_model::calibration::Prices;
use clscope_model::{Problem, Process, Run, Trace, count_of};

use super::Report;
use crate::iterations::{Iterations, Sample};
use crate::path::Part;
use crate::summary::STACKS_FIX;

/// A slowdown beyond this is a warning.
const LARGE_SLOWDOWN: f64 = 1.1;
/// Less than this share of the steady state, or this time, is lost in the noise of any run.
const LEAST_SHARE: f64 = 0.02;
const LEAST_NS: u64 = 20_000_000;
/// If timing lengthens commands by more than this share of an iteration, and more than its idle time, that is unknown.
const MOST_DOUBT: f64 = 0.1;
/// Enqueues that differ from a calibration's by more than this factor do other work, or wait for room in the queue.
const MOST_PACE: f64 = 1.5;
/// For a loop that is over its budget, though most of its calls were only counted.
const ENQUEUES_FIX: &str = "Logging so many enqueues costs nearly that by itself. Allow more, or record only a part, with --delay and --duration.";

/// What recording added to the steady state.
struct Added {
    total_ns: f64,
    is_measured: bool,
}

impl Report {
    /// The device whose prices apply: the one with most commands.
    pub fn busiest_device(&self) -> Option<&clscope_model::Device> {
        self.devices.iter().max_by_key(|row| row.commands).map(|row| &row.device)
    }

    pub(crate) fn is_on_cpus(&self) -> bool {
        self.devices.iter().all(|row| row.commands == 0 || row.device.is_cpu())
    }

    /// Whether the slowdown was priced without a calibration of the driver, and may be large enough to matter.
    pub fn needs_calibration(&self) -> bool {
        let is_guessed = self.overhead.as_ref().is_some_and(|it| !it.slowdown_measured && !it.calibrated);
        let worst_ns = |it: &Iterations| (it.timed_commands.0 as f64 * Prices::WORST_COMMAND_NS, it.recorded_ns());
        is_guessed && self.iterations.as_ref().map(worst_ns).is_some_and(|(ns, steady_ns)| matters(ns, steady_ns))
    }

    pub(super) fn add_distortion(&mut self, trace: &Trace, run: &Run) {
        let calibrated = self.busiest_device().and_then(|device| trace.prices_of(device));
        let prices = calibrated.unwrap_or_else(|| Prices::usual(self.busiest_device()));
        let usage = self.usage(run);
        // Sampled stacks are mostly those of the start-up, and too few in the loop to count.
        let stacks_ns = self.overhead.as_ref().filter(|_| !self.run.sampled_stacks).map_or(0, |it| it.stacks_ns);
        let stack_ns = stacks_ns as f64 / self.totals.calls.max(1) as f64;
        let Some(iterations) = &mut self.iterations else { return };
        let lead_ns = trace.lead().map_or(0, |lead| lead.end - lead.start);
        let steady_ns = iterations.recorded_ns().min(self.wall.total_ns - self.wall.paused_ns + lead_ns);
        let command_ns =
            usage.calls * (Prices::CALL_NS + stack_ns) + usage.repeats * Prices::REPEAT_NS + Prices::ENQUEUE_NS;
        let calls_ns = command_ns * iterations.commands_in_each() as f64;
        let added =
            if self.overhead.is_some() { added(iterations, &prices, &usage, calls_ns, steady_ns) } else { None };
        let added_ns = added.as_ref().map_or(0.0, |added| added.total_ns / iterations.steady_count() as f64);
        let counts = added.as_ref().is_some_and(|added| matters(added.total_ns, steady_ns));
        let alone_ns = match iterations.typical {
            _ if iterations.is_undisturbed => {
                (iterations.median_ns as f64 - calls_ns).max(iterations.median_ns as f64 / 2.0)
            }
            _ => iterations.median_ns as f64 - if counts { added_ns } else { 0.0 },
        };
        iterations.alone_ns = Some(alone_ns as u64).filter(|&ns| ns > 0);
        let stamping_ns = prices.stamped_ns * iterations.commands_in_each() as f64 * stamped_share(iterations);
        if let Some(typical) = &mut iterations.typical {
            let is_corrected = counts || iterations.is_undisturbed;
            if is_corrected {
                typical.recording_ns = typical.total_ns.saturating_sub(alone_ns as u64).min(typical.idle_ns);
                typical.idle_ns -= typical.recording_ns;
            }
            let busy_ns = (typical.kernels_ns + typical.transfers_ns) as f64;
            let doubt_ns = (busy_ns - alone_ns).max(stamping_ns.min(busy_ns));
            let is_known = !is_corrected || doubt_ns <= (alone_ns * MOST_DOUBT).max(typical.idle_ns as f64);
            iterations.idle_share =
                is_known.then(|| typical.idle_ns as f64 / (typical.total_ns - typical.recording_ns).max(1) as f64);
        }
        let (Some(overhead), Some(added)) = (&mut self.overhead, added) else { return };
        let slowdown = steady_ns as f64 / (steady_ns as f64 - added.total_ns).max(1.0);
        (overhead.slowdown, overhead.slowdown_measured) = (Some(slowdown.max(1.0)), added.is_measured);
        let is_always_profiled = run.processes.iter().any(|process| process.is_always_profiled)
            || trace.time_every().is_some() && run.queues.iter().any(|queue| !queue.is_profiled);
        overhead.slowdown_is_lower_bound = added.is_measured && is_always_profiled;
        overhead.calibrated = calibrated.is_some() && !added.is_measured;
        if matters(added.total_ns, steady_ns) {
            overhead.added_ns = added.total_ns as u64;
            // It says more than the note about the whole run does.
            self.problems.retain(|problem| !problem.is(Code::Overhead));
            self.leave_out(added.total_ns as u64);
            let mut problem = slowdown_problem(slowdown, &added, calibrated.is_some(), trace);
            if let Some(problem) = problem.as_mut().filter(|_| stacks_ns as f64 > added.total_ns / 2.0) {
                problem.fix = STACKS_FIX.to_owned();
            } else if let Some(problem) =
                problem.as_mut().filter(|_| trace.overhead_budget().is_some() && usage.repeats > usage.calls)
            {
                problem.fix = ENQUEUES_FIX.to_owned();
            }
            self.add_problems(problem);
        }
    }

    fn usage(&self, run: &Run) -> Usage {
        let each = |total: u64| total as f64 / self.totals.commands.max(1) as f64;
        let sum = |of: fn(&Process) -> u64| run.processes.iter().map(of).sum::<u64>() as f64;
        Usage {
            calls: each(self.totals.calls),
            repeats: each(self.repeated_calls()),
            reading_ns: sum(|it| it.reading_ns) / sum(|it| it.readings).max(1.0),
        }
    }

    /// Takes the time that recording added out of the devices' idle time, the critical path and the savings.
    fn leave_out(&mut self, added_ns: u64) {
        const LENGTHENED: [Part; 4] = [Part::Calls, Part::Latency, Part::Waiting, Part::Host];
        let lengthened_ns = LENGTHENED[..3].iter().map(|&part| self.idle.parts.get(part)).sum::<u64>();
        let on_path_ns = self.critical_path.parts.take(&LENGTHENED, added_ns);
        self.critical_path.parts.add(Part::Recording, on_path_ns);
        self.idle.recording_ns = self.idle.parts.take(&LENGTHENED, added_ns);
        self.idle.total_ns -= self.idle.recording_ns;
        let kept_share = 1.0 - (added_ns as f64 / lengthened_ns.max(1) as f64).min(1.0);
        for finding in self.advice.iter_mut().filter(|finding| finding.rule.saves_gaps()) {
            finding.saving_ns = finding.saving_ns.map(|ns| (ns as f64 * kept_share) as u64);
        }
        let least_ns = self.iterations.as_ref().map_or(0, |it| it.recorded_ns().saturating_sub(added_ns) / 100);
        self.advice.retain(|finding| !finding.rule.saves_gaps() || finding.saving_ns.is_none_or(|ns| ns > least_ns));
        self.add_advice([]);
    }
}

fn matters(added_ns: f64, steady_ns: u64) -> bool {
    added_ns >= (LEAST_NS as f64).max(steady_ns as f64 * LEAST_SHARE)
}

/// The share of the timed commands that only clscope had the driver stamp.
fn stamped_share(iterations: &Iterations) -> f64 {
    let (timed, stamped) = iterations.timed_commands;
    stamped as f64 / timed.max(1) as f64
}

fn added(iterations: &Iterations, prices: &Prices, usage: &Usage, calls_ns: f64, steady_ns: u64) -> Option<Added> {
    let (commands, count) = (iterations.commands_in_each() as f64, iterations.steady_count() as f64);
    let (timed, stamped_share) = (iterations.timed_commands.0 as f64, stamped_share(iterations));
    let measured = iterations.typical.filter(|_| iterations.is_undisturbed);
    let command_ns = match measured {
        Some(typical) => typical.total_ns.saturating_sub(iterations.median_ns) as f64 / commands,
        None => timing_ns(iterations, prices, usage),
    };
    let cost_ns = command_ns * commands + calls_ns;
    let stamping_ns = prices.stamped_ns * commands * stamped_share;
    let hidden_share = 1.0 - delay_ns(iterations, cost_ns, stamping_ns) / cost_ns.max(1.0);
    let total_ns = (command_ns * timed + calls_ns * count) * if measured.is_some() { 1.0 } else { 1.0 - hidden_share };
    let total_ns = total_ns.min(steady_ns as f64 * 0.9);
    (steady_ns > 0).then_some(Added { total_ns, is_measured: measured.is_some() })
}

/// How much of `cost_ns`, the host's for recording an iteration, delays one on average. Whatever the host does while the
/// busiest queue works delays nothing; other queues might have overlapped with it. Stamping is no work.
fn delay_ns(iterations: &Iterations, cost_ns: f64, stamping_ns: f64) -> f64 {
    let Some(typical) = iterations.typical else { return cost_ns };
    let working_ns = |busiest_queue_ns: u64| (busiest_queue_ns as f64 - stamping_ns).max(0.0);
    let typical_working_ns = working_ns(typical.busiest_queue_ns);
    let usual_ns = (typical.total_ns as f64 - typical_working_ns).clamp(0.0, cost_ns);
    // Alone, a host that waits in each iteration would wait longer in those that give the device more to do.
    let of_sample = |sample: &Sample| match sample.parts.map(|it| (it.waiting_ns, working_ns(it.busiest_queue_ns))) {
        Some((1.., ns)) if ns > typical_working_ns => (sample.ns as f64 - ns).clamp(0.0, usual_ns),
        _ => usual_ns,
    };
    let saved_ns: f64 = iterations.samples.iter().map(|sample| usual_ns - of_sample(sample)).sum();
    usual_ns - saved_ns / iterations.samples.len().max(1) as f64
}

/// How a loop uses the driver, for each of its commands.
struct Usage {
    calls: f64,
    repeats: f64,
    reading_ns: f64,
}

/// What timing adds to the host's time for a command.
fn timing_ns(iterations: &Iterations, prices: &Prices, usage: &Usage) -> f64 {
    // The host's pace changes between the calibration and the run, and the loop's own enqueues show by how much. Without
    // events, they would hardly be quicker than those of the calibration's tiny kernel.
    let (commands, calibrated_ns) =
        (iterations.commands_in_each().max(1) as f64, prices.enqueue_with_event_ns.max(1.0));
    let enqueue_ns = iterations.typical.map_or(calibrated_ns, |it| it.enqueues_ns as f64 / commands);
    let price_ns = (prices.enqueue_with_event_ns - prices.enqueue_ns).max(0.0);
    let scaled_ns = (price_ns * enqueue_ns / calibrated_ns).min(enqueue_ns - prices.enqueue_ns);
    let event_ns = scaled_ns.clamp(price_ns / MOST_PACE, price_ns * MOST_PACE);
    stamped_share(iterations) * event_ns + usage.reading_ns.clamp(prices.reading_ns, prices.reading_ns + event_ns)
}

fn slowdown_problem(slowdown: f64, added: &Added, is_calibrated: bool, trace: &Trace) -> Option<Problem> {
    let budget = trace.overhead_budget();
    let how = match (added.is_measured, is_calibrated) {
        (true, _) => "with the bursts measured against the untimed stretches, and the logging of calls priced",
        (false, true) => "priced by a calibration of this driver",
        (false, false) => "priced roughly, since this driver has not been calibrated",
    };
    let fix = match budget {
        None => "Record with --overhead 10, which times the loop in bursts and leaves it alone in between.",
        Some(_) => "Leave out the commonest calls as well, as in --exclude clSetKernelArg.",
    };
    let message = format!(
        "Recording made the steady state about {}% slower, {how}. Idle time and savings leave that out; the timeline does not.",
        count_of(((slowdown - 1.0) * 100.0).round() as u64, "")
    );
    (slowdown > budget.map_or(LARGE_SLOWDOWN, |budget| 1.0 + budget))
        .then(|| Problem::warning(Code::Overhead, message, fix))
}
