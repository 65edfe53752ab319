//! Recordings that are unfinished, partial by request, or empty.

use clscope_format::problem::Code;
use clscope_model::{Problem, Run, Severity, Trace};

use crate::Report;

pub fn problems(trace: &Trace, report: &Report, run: &Run) -> Vec<Problem> {
    let mut problems = Vec::new();
    let is_live =
        trace.launchers.iter().any(|launcher| launcher.live) || run.processes.iter().any(|process| process.live);
    let manifests = || trace.launchers.iter().map(|launcher| &launcher.manifest);
    if is_live {
        problems.push(Problem::note(
            Code::StillRecording,
            "The program, or a process that it started, is still running. These figures are for the run so far.",
            "Run the report again when it has ended.",
        ));
    }
    problems.extend(super::ranks::once_each(trace.launchers.iter().map(|launcher| {
        let manifest = &launcher.manifest;
        let problem = Problem::warning(
            Code::LauncherDied,
            "clscope itself was killed before the program ended, so the exit status is unknown.",
            "Stop a recording with Ctrl-C or SIGTERM, which reach the program, rather than SIGKILL.",
        );
        let has_died = !launcher.live && manifest.start.is_some() && manifest.end.is_none();
        (manifest.rank, Vec::from_iter(has_died.then_some(problem)))
    })));

    if !trace.earlier_folders.is_empty() {
        let problem = Problem::note(
            Code::EarlierRunLeft,
            "The trace still holds folders of an earlier run. Only the newest run was read.",
            "They may be deleted. The next `clscope record` to this trace removes them.",
        );
        problems.push(problem.with_evidence(super::first_few(trace.earlier_folders.iter().cloned())));
    }

    if let Some(manifest) = manifests().find(|manifest| !manifest.excluded.is_empty()) {
        problems.push(Problem::note(
            Code::PartialRecording,
            format!("Calls to {} were left out, as asked.", manifest.excluded.join(", ")),
            "Record without --exclude to see them.",
        ));
    }
    let was_paused = manifests().any(|manifest| !manifest.pauses.is_empty());
    let seconds = |ns| ns as f64 / 1e9;
    let pause = format!("paused for {:.3} s of {:.3} s", seconds(report.wall.paused_ns), seconds(report.wall.total_ns));
    if let Some(limit) = &trace.limit {
        let kept = limit.lead().map_or("the calls that began then, and their commands".to_owned(), |lead| {
            let ahead = seconds(lead.end - lead.start);
            format!("its commands, and its calls. The host made those {ahead:.3} s ahead, which its waits include")
        });
        problems.push(Problem::note(
            Code::PartialRecording,
            format!("Only {} is counted: {kept}.", limit.name()),
            "Leave out --range, --steady, --from and --to to see the whole run. Counters and line costs are always those of the whole run.",
        ));
    } else if was_paused && report.totals.calls == 0 && report.run.processes > 0 {
        problems.push(Problem::new(
            if is_live { Severity::Note } else { Severity::Warning },
            Code::NothingInWindow,
            format!("The program used OpenCL, but not while it was being recorded: the recording was {pause}."),
            "Use a shorter --delay or a longer --duration, or run `clscope resume` sooner.",
        ));
    } else if was_paused {
        problems.push(Problem::note(
            Code::PartialRecording,
            format!("The recording was {pause}, as asked. Calls and commands from then are left out."),
            "To see the whole run, record without --delay, --duration and --paused, and without the program's own pauses.",
        ));
    }
    problems
}
