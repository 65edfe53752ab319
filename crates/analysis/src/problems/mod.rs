//! What went wrong, as far as the trace itself can tell. The launcher adds what only it could see.

mod build_log;
mod crash;
mod drivers;
mod failed_call;
mod gaps;
mod machine;
mod ranks;
mod reasons;
mod recording;
pub(crate) mod source;

use clscope_format::problem::Code;
pub use clscope_model::exit::{exception_name, signal_name};
use clscope_model::{Call, Command, Problem, Run, Severity, Trace, count_of};
pub(crate) use ranks::once_each;

use crate::Report;

/// Watches a walk for trouble.
pub struct Watch<'a> {
    trace: &'a Trace,
    failed_calls: failed_call::FailedCalls,
    unfinished: crash::Unfinished,
    gaps: gaps::Gaps,
}

impl<'a> Watch<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let mut manifests = trace.launchers.iter().map(|launcher| &launcher.manifest);
        let has_every_call = !trace.has_pauses() && manifests.all(|manifest| manifest.excluded.is_empty());
        let (unfinished, gaps) = Default::default();
        Self { trace, failed_calls: failed_call::FailedCalls::new(has_every_call), unfinished, gaps }
    }

    #[inline(always)]
    pub fn call(&mut self, call: &Call<'_>, run: &Run) {
        match call.finish {
            Some(_) => self.failed_calls.call(call, run),
            None => self.unfinished.call(call, run),
        }
    }

    #[inline]
    pub fn command(&mut self, command: &Command, run: &Run) {
        self.gaps.command(command, run);
    }

    pub fn problems(self, report: &Report, run: &Run) -> Vec<Problem> {
        let launchers = self.trace.launchers.iter();
        let mut problems =
            ranks::once_each(launchers.map(|launcher| (launcher.manifest.rank, launcher.manifest.problems.clone())));
        // A process that outlived its launcher may have made calls since.
        problems.retain(|problem| !problem.is(Code::NoOpenclCalls) || report.run.processes == 0);
        let has_cause = problems.iter().any(|problem| problem.is(Code::NoPlatform));

        problems.extend(self.unfinished.problem(&report.run, self.gaps.kernels_in_flight(run), run));
        problems.extend(build_log::problems(report, run));
        if !has_cause && report.run.failed() && !problems.iter().any(|problem| problem.is(Code::Interrupted)) {
            problems.extend(self.failed_calls.problem(report));
        }
        problems.extend(run.problems.iter().cloned());
        problems.extend(self.gaps.problems(&report.totals, run));
        problems.extend(drivers::problems(report));
        problems.extend(machine::problem(self.trace, report));
        problems.extend(recording::problems(self.trace, report, run));
        problems.extend(report.cluster.iter().flat_map(|cluster| ranks::problems(self.trace, cluster)));
        if !has_cause && report.totals.calls > 0 && report.totals.dispatches == 0 && !self.gaps.ran_command_buffers() {
            problems.push(no_dispatches(report));
        }
        problems
    }
}

fn no_dispatches(report: &Report) -> Problem {
    let called = |prefix| report.calls.iter().any(|row| row.name.starts_with(prefix) && row.count > row.errors);
    let stage = match () {
        _ if report.wall.paused_ns > 0 => "while it was being recorded",
        _ if called("clCreateKernel") => "after creating one",
        _ if !report.builds.is_empty() => "and created none from its builds",
        _ if called("clCreateContext") => "and built no program",
        _ => "and created no context",
    };
    Problem::new(
        if report.run.failed() { Severity::Warning } else { Severity::Note },
        Code::NoDispatches,
        format!("The program made {}, but launched no kernel {stage}.", count_of(report.totals.calls, "OpenCL call")),
        "If it should have, `clscope calls` shows how far it got. Some programs fall back to plain host code when they \
         find no GPU (OpenCV: set OPENCV_OPENCL_DEVICE=:CPU:).",
    )
}

/// The first few lines, and how many more there are.
pub(crate) fn first_few(lines: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    const SHOWN: usize = 8;
    let more = (lines.len() > SHOWN).then(|| format!("and {} more", lines.len() - SHOWN));
    lines.take(SHOWN).chain(more)
}
