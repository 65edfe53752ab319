//! Line costs for the kernels that could not be sampled live: for each, the best method that works on its capture.

use clscope_backend::{LineCosts, LineMethod};
use clscope_format::problem::Code;
use clscope_model::capture::Launched;
use clscope_model::profile::{KernelLines, Profile, lack_of_source, no_lines};
use clscope_model::{Problem, Progress, Run};

use crate::LineChoice;
use crate::backends::{self, Listed};
use crate::replays::Replays;

/// Replaces whatever `profile` has for a kernel that was not sampled, and was meant to be replayed.
pub fn complete(profile: &mut Profile, choice: LineChoice, replays: &mut Replays<'_>, progress: Progress<'_>) {
    let kernels = &replays.gathered.kernels;
    for (done, launched) in kernels.iter().enumerate() {
        let totals = replays.totals(launched);
        let known = profile.kernels.iter().position(|known| known.is_same_kernel(&totals));
        let was_tried = !launched.captures.is_empty() || !launched.refusals.is_empty();
        if known.is_some_and(|known| profile.kernels[known].method.is_some() || !was_tried) {
            continue;
        }
        progress(done as f64 / kernels.len() as f64);
        let mut failures = Vec::new();
        let mut lines = measure(launched, choice, replays, &mut failures).unwrap_or_else(|failure| {
            failures.push(failure);
            totals
        });
        lines.problems.splice(..0, failures);
        match known {
            Some(known) => profile.kernels[known] = lines,
            None => profile.kernels.push(lines),
        }
    }
    profile.kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total_ns));
}

/// Tries each back end in turn. The failures of all but the last are added to `failures`.
fn measure(
    launched: &Launched,
    choice: LineChoice,
    replays: &mut Replays<'_>,
    failures: &mut Vec<Problem>,
) -> Result<KernelLines, Problem> {
    let (first, fallbacks) = choose(launched, choice, &replays.gathered.run)?;
    let replayable = replays.replayable(launched)?;
    // The launches that took most of the kernel's time may be the ones that were too large to capture.
    let is_minor = replayable.capture.original.peers.is_some_and(|peers| peers.share < 0.5);
    failures.extend(launched.refusals.last().filter(|_| is_minor).map(|(_, refusal)| refusal.clone()));

    let mut measured = replays.lines(first, launched, &replayable);
    for backend in fallbacks {
        let mut failure = match measured {
            Err(failure) if !failure.is(Code::NotReplayed) => failure,
            settled => return settled,
        };
        measured = replays.lines(backend, launched, &replayable);
        if measured.is_ok() && backend.line_method() == Some(LineMethod::Counts) {
            failure.message += " Its lines were counted instead, and their cycles are estimates.";
        }
        failures.push(failure);
    }
    measured
}

/// The best back end for the lines of a replay of this kernel, and those to fall back on.
pub fn choose(launched: &Launched, choice: LineChoice, run: &Run) -> Result<(Listed, Vec<Listed>), Problem> {
    let is_allowed =
        |backend: Listed| matches!(backend.line_costs(), Some(LineCosts::Replay(method, _)) if choice.allows(method));
    let origin = run.origin_of(launched.kernel);
    let mut able = backends::serving(&run.devices[launched.device])
        .filter(|&backend| is_allowed(backend) && backend.accepts(origin));
    let best = able.next().ok_or_else(|| {
        lack_of_source(launched.kernel, launched.process, run).unwrap_or_else(|| {
            let method = if let LineChoice::Only(method) = choice { method.name() } else { "--lines" };
            let cause = format!("{method} works only on {}", backends::devices_with(is_allowed).join(" and "));
            let fix = "Record with plain --lines, which takes the best method for each device.";
            no_lines(&run.kernels[launched.kernel].name, Code::NoLineMethod, &cause, fix)
        })
    })?;
    Ok((best, able.collect()))
}
