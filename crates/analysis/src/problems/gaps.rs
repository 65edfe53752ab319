//! Commands that have no times, or doubtful ones, counted by cause.

use std::collections::BTreeMap;

use clscope_format::api::{Function, Work, names};
use clscope_format::problem::Code;
use clscope_format::record::DeviceTimes;
use clscope_model::{Command, Doubt, KernelId, Outcome, Problem, Run, count_of};

use super::first_few;
use crate::Totals;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Unfinished,
    Failed(i32),
    Refused(i32),
    LeftOut(Doubt),
    NoEvent,
    Adjusted,
    CommandBuffer,
    HeldByCompiler,
}

fn was_held(command: &Command, raw: DeviceTimes, run: &Run) -> bool {
    let may_wait = command.work == Work::Kernel && run.devices[command.device].compiles_at_launch();
    may_wait && run.slow_fetches.iter().any(|fetch| fetch.has_held(command.process, command.enqueued_ns, raw))
}

/// Counts of commands, by process, function and kernel.
type Commands = BTreeMap<(usize, Function, Option<KernelId>), u64>;

#[derive(Default)]
pub struct Gaps(BTreeMap<Cause, Commands>);

impl Gaps {
    #[inline]
    pub fn command(&mut self, command: &Command, run: &Run) {
        let cause = match command.outcome {
            Outcome::Timed(_) if command.work == Work::CommandBuffer => Cause::CommandBuffer,
            Outcome::Timed(times) if times.adjusted => Cause::Adjusted,
            Outcome::Timed(_) | Outcome::Skipped(_) => return,
            Outcome::Failed(error) => Cause::Failed(error),
            Outcome::Refused(error) => Cause::Refused(error),
            Outcome::Implausible(raw) if was_held(command, raw, run) => Cause::HeldByCompiler,
            Outcome::Implausible(raw) => Cause::LeftOut(Doubt::of(command, &run.devices[command.device], raw)),
            Outcome::NoEvent => Cause::NoEvent,
            Outcome::Unfinished => Cause::Unfinished,
        };
        *self.0.entry(cause).or_default().entry((command.process, command.function, command.kernel)).or_default() += 1;
    }

    pub fn ran_command_buffers(&self) -> bool {
        self.0.contains_key(&Cause::CommandBuffer)
    }

    pub fn kernels_in_flight(&self, run: &Run) -> Vec<String> {
        let unfinished = self.0.get(&Cause::Unfinished).into_iter().flatten();
        let kernels = unfinished.filter_map(|(&(.., kernel), &count)| Some((run.readable_name(kernel?), count)));
        kernels.map(|(name, count)| format!("in flight: kernel {name}, {}", count_of(count, "dispatch"))).collect()
    }

    pub fn problems(&self, totals: &Totals, run: &Run) -> Vec<Problem> {
        let problem = |(&cause, commands): (&Cause, &Commands)| {
            let mut by_name = BTreeMap::<&str, u64>::new();
            for (&(_, function, kernel), count) in commands {
                *by_name.entry(kernel.map_or(function.name(), |kernel| run.readable_name(kernel))).or_default() +=
                    count;
            }
            let some = format!("{} of {}", count_of(by_name.values().sum(), ""), count_of(totals.commands, "command"));
            let still_running = commands.keys().all(|&(process, ..)| run.processes[process].live);
            let evidence = by_name.into_iter().map(|(name, count)| format!("{name}: {}", count_of(count, "")));
            let has_gaps = run.problems.iter().any(|it| it.is(Code::RecordingInterrupted) || it.is(Code::TraceDamaged));
            describe(cause, &some, still_running, has_gaps).with_evidence(first_few(evidence))
        };
        self.0.iter().map(problem).collect()
    }
}

fn describe(cause: Cause, some: &str, still_running: bool, has_gaps: bool) -> Problem {
    const DRIVER: &str = "The fault is the driver's: `clscope doctor` checks it, and a newer one may do better.";
    match cause {
        Cause::Unfinished if still_running => Problem::note(
            Code::UnfinishedCommands,
            format!("No device time yet for {some}: the program is still running."),
            "Run the report again later.",
        ),
        Cause::Unfinished if has_gaps => Problem::warning(
            Code::UnfinishedCommands,
            format!("No device time for {some}: they were not seen to finish before the log broke off."),
            "Their times may be in the part that is lost. Record again.",
        ),
        Cause::Unfinished => Problem::warning(
            Code::UnfinishedCommands,
            format!("No device time for {some}: the process, or its recording, ended before they were seen to finish."),
            "Have the program call clFinish before it ends. clscope never waits on its behalf.",
        ),
        Cause::Failed(error) => Problem::warning(
            Code::FailedCommands,
            format!(
                "No device time for {some}: they were enqueued, and then failed with {}.",
                names::execution_status(error)
            ),
            "A command fails when it faults on the device, or when an event that it waits for has failed.",
        ),
        Cause::Refused(error) => Problem::warning(
            Code::UntimedCommands,
            format!("No device time for {some}: asked for their times, the driver answered {}.", names::status(error)),
            "The driver does not profile this kind of queue or command. `clscope doctor` checks an ordinary one.",
        ),
        Cause::LeftOut(Doubt::Impossible) => Problem::warning(
            Code::BadDeviceTimes,
            format!("The driver's times for {some} cannot be true, and are left out. `clscope calls --json` has them."),
            DRIVER,
        ),
        Cause::LeftOut(Doubt::NothingRan) => Problem::note(
            Code::UntimedCommands,
            format!(
                "No device time for {some}: they gave the device nothing to do, and the driver has no times for them, or repeats another command's."
            ),
            "None is needed, since they do no work.",
        ),
        Cause::LeftOut(Doubt::SpansWait) => Problem::note(
            Code::UntimedCommands,
            format!(
                "No device time for {some}: they need no kernel, and Intel's driver then times the wait before them, or until it is asked."
            ),
            "None is needed, since the device copies nothing for them.",
        ),
        Cause::HeldByCompiler => Problem::note(
            Code::UntimedCommands,
            format!(
                "No device time for {some}: PoCL did not end them until it had compiled a binary that the program asked for."
            ),
            "Record a second run, which finds those binaries in a cache.",
        ),
        Cause::NoEvent => Problem::note(
            Code::UntimedCommands,
            format!("No device time for {some}: their functions return no event to ask."),
            "clEnqueueBarrierWithWaitList does the same, and can be timed.",
        ),
        Cause::Adjusted => Problem::note(
            Code::ClockAdjusted,
            format!(
                "The device's clock was unsteady, so {some} had to be moved to lie between their enqueue and their wait. Their durations are still the driver's."
            ),
            DRIVER,
        ),
        Cause::CommandBuffer => Problem::note(
            Code::CommandBuffers,
            format!(
                "Command buffers make up {some}. The driver times each as a whole, so the kernels in them have no rows."
            ),
            "To time those kernels, enqueue them one by one.",
        ),
    }
}
