//! Line costs for the kernels that could not be sampled live: for each, the best method that works on its capture.

use clscope_format::problem::Code;
use clscope_model::capture::Launched;
use clscope_model::profile::{KernelLines, Profile, no_lines};
use clscope_model::{Problem, Progress, Severity};

use super::{Job, Replays};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Method {
    /// The best that each device allows
    Auto,
    /// Sample the live program, on CPU runtimes
    CpuSamples,
    /// Sample a replay, on NVIDIA's GPUs
    GpuSamples,
    /// Count on a rewritten replay, and estimate cycles, on any device
    Counts,
}

impl Method {
    pub const CAN_SAMPLE: bool = cfg!(target_os = "linux");

    /// What serves for it on this system.
    pub fn here(self) -> Self {
        if Self::CAN_SAMPLE { self } else { Self::Counts }
    }

    /// Says so, if that is another method.
    pub fn substitution(self) -> Option<Problem> {
        let severity = if self == Self::Auto { Severity::Note } else { Severity::Warning };
        let message =
            "clscope does not sample on Windows, so lines were counted on a replay. Their cycles are estimates.";
        let fix = "For sampled cycles, record on Linux. --lines=counts drops this message.";
        (self.here() != self).then(|| Problem::new(severity, Code::LinesCounted, message, fix))
    }
}

/// Replaces whatever `profile` has for a kernel that was not sampled, and was meant to be replayed.
pub fn complete(profile: &mut Profile, method: Method, replays: &mut Replays<'_>, progress: Progress<'_>) {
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
        let mut lines = measure(launched, method, replays, &mut failures).unwrap_or_else(|failure| {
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

/// What goes wrong on the way, and is got around, is added to `failures`.
fn measure(
    launched: &Launched,
    method: Method,
    replays: &mut Replays<'_>,
    failures: &mut Vec<Problem>,
) -> Result<KernelLines, Problem> {
    let (lines, is_nvidia) = (replays.totals(launched), replays.gathered.run.devices[launched.device].is_nvidia());
    replays.lack_of_source(launched)?;
    if method == Method::GpuSamples && !is_nvidia {
        let fix = "Record with plain --lines, which takes the best method for each device.";
        return Err(no_lines(&lines.name, Code::NoLineMethod, "gpu-samples works only on NVIDIA's GPUs", fix));
    }
    let replayable = replays.replayable(launched)?;
    // The launches that took most of its time may be the ones that were too large.
    let is_minor = replayable.capture.original.peers.is_some_and(|peers| peers.share < 0.5);
    failures.extend(launched.refusals.last().filter(|_| is_minor).map(|(_, refusal)| refusal.clone()));
    if !is_nvidia || method == Method::Counts {
        return replays.count(launched, &replayable);
    }
    match replays.with_cupti(&replayable, |cupti| Job::GpuSamples { replayable: replayable.clone(), lines, cupti }) {
        Err(mut failure) if method == Method::Auto && !failure.is(Code::NotReplayed) => {
            let counted = replays.count(launched, &replayable);
            failure
                .message
                .extend(counted.is_ok().then_some(" Its lines were counted instead, and their cycles are estimates."));
            failures.push(failure);
            counted
        }
        sampled => sampled,
    }
}
