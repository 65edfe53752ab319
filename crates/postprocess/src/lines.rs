//! Line costs for the kernels that could not be sampled live, by the best method that works on each one's capture; and
//! savings for all kernels.

use std::collections::HashMap;

use clscope_backend::{LineCosts, LineMethod};
use clscope_format::problem::Code;
use clscope_model::capture::{Launched, Replayable};
use clscope_model::kernel_name::readable;
use clscope_model::profile::{KernelLines, Profile, lack_of_source, no_lines};
use clscope_model::{Origin, Problem, Progress, Run, units};

use crate::LineChoice;
use crate::backends::{self, Listed};
use crate::jobs::Measured;
use crate::replays::{LineOrder, Replays, is_mishap};

/// A kernel that takes less of its device's time than this gets no savings, if its lines are had in another way. It takes
/// several builds to measure them.
const WORTH_EXPERIMENTS: f64 = 0.01;
/// Nor does one whose dispatches are briefer than this. They are mostly their launch, which no part can save.
const BRIEFEST_NS: u64 = 10_000;
/// No experiment on a longer dispatch fits in a kernel's time for them, and preparing them would take a dozen runs.
const LONGEST_NS: u64 = 1_000_000_000;

/// What is to be measured of one kernel, and what has been.
struct Wanted<'a> {
    launched: &'a Launched,
    /// The kernel's place in the profile.
    place: usize,
    replayable: Replayable,
    /// The back end that samples its replay, if one is to.
    sampler: Option<Listed>,
    counter: Listed,
    /// Whether its lines are to be counted, unless they are sampled.
    may_count: bool,
    with_savings: bool,
    measured: Measured,
}

/// Replaces whatever `profile` has for a kernel that was not sampled, and was meant to be replayed. Adds savings if asked.
pub fn complete(
    profile: &mut Profile,
    choice: LineChoice,
    with_savings: bool,
    replays: &mut Replays<'_>,
    progress: Progress<'_>,
) {
    let (gathered, mut wanted, mut device_ns) = (replays.gathered, Vec::new(), HashMap::<_, f64>::new());
    gathered
        .kernels
        .iter()
        .for_each(|launched| *device_ns.entry(launched.device).or_default() += launched.total_ns as f64);
    for launched in &gathered.kernels {
        let Some(place) = place_of(launched, with_savings, replays, profile) else { continue };
        let lines = &mut profile.kernels[place];
        let is_hot = launched.total_ns as f64 >= WORTH_EXPERIMENTS * device_ns[&launched.device]
            && launched.total_ns >= BRIEFEST_NS.saturating_mul(launched.dispatches);
        if lines.method.is_some() && gathered.run.origin_of(launched.kernel) != Origin::Source {
            lines.problems.push(not_rewritable());
            continue;
        }
        if lines.method.is_some() && !is_hot {
            lines.problems.push(too_minor());
            continue;
        }
        match Wanted::new(launched, place, lines.method.is_none().then_some(choice), replays) {
            Ok(kernel) => {
                let is_worth_it = is_hot || kernel.sampler.is_none();
                let long_ns = kernel.replayable.capture.original.original_ns.filter(|&ns| ns > LONGEST_NS);
                let objection = if is_worth_it { long_ns.map(too_long) } else { Some(too_minor()) };
                wanted.push(Wanted { with_savings: with_savings && objection.is_none(), ..kernel });
                lines.problems.extend(objection.filter(|_| with_savings));
            }
            Err(failure) if lines.method.is_some() => lines.problems.push(no_savings(&lines.name, failure)),
            Err(failure) => lines.problems.push(failure),
        }
    }

    // A kernel comes round again if one back end's failure kept the other from its work, or calls for it.
    loop {
        let (places, orders): (Vec<_>, Vec<_>) =
            wanted.iter().enumerate().filter_map(|(at, kernel)| Some((at, kernel.order()?))).unzip();
        if orders.is_empty() {
            break;
        }
        for (at, Measured { counted, sampled, .. }) in places.into_iter().zip(replays.lines(&orders, progress)) {
            let known = &mut wanted[at].measured;
            (known.counted, known.sampled) = (known.counted.take().or(counted), known.sampled.take().or(sampled));
        }
    }
    for kernel in wanted {
        let lines = &mut profile.kernels[kernel.place];
        kernel.fill(lines);
    }
    profile.kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total_ns));
}

/// A kernel's place in the profile, which holds only its totals unless it was sampled live. `None` if it needs no replay.
fn place_of(launched: &Launched, with_savings: bool, replays: &Replays<'_>, profile: &mut Profile) -> Option<usize> {
    let (totals, was_tried) =
        (replays.totals(launched), !launched.captures.is_empty() || !launched.refusals.is_empty());
    match profile.kernels.iter().position(|known| known.is_same_kernel(&totals)) {
        Some(_) if !was_tried => None,
        Some(known) if profile.kernels[known].method.is_some() => with_savings.then_some(known),
        Some(known) => {
            // The sampler's other reasons only say that the device is not its own.
            let mut problems = std::mem::take(&mut profile.kernels[known].problems);
            problems.retain(|problem| problem.is(Code::NoLineTable));
            profile.kernels[known] = KernelLines { problems, ..totals };
            Some(known)
        }
        None => {
            profile.kernels.push(totals);
            Some(profile.kernels.len() - 1)
        }
    }
}

fn too_minor() -> Problem {
    let message = "A kernel with under 1% of its device's time, or under 10 µs a dispatch, has no savings.";
    Problem::note(Code::NoSavings, message, "--lines=counts measures them for every kernel.")
}

fn too_long(ns: u64) -> Problem {
    let message = format!("A dispatch of {} is too long for the many runs that savings take.", units::time(ns));
    Problem::note(Code::NoSavings, message, "Record a run on less data, with dispatches of under 100 ms.")
}

fn not_rewritable() -> Problem {
    let message = "A kernel from SPIR-V or a binary has no savings, since experiments rewrite OpenCL C.";
    Problem::note(Code::NoSavings, message, "--no-savings spares the program the captures that are taken for them.")
}

fn no_savings(kernel: &str, cause: Problem) -> Problem {
    let message = format!("{} has no savings. {cause}", readable(kernel));
    if is_mishap(&cause) {
        Problem { message, ..cause }
    } else {
        Problem::note(Code::NoSavings, message, cause.fix).with_evidence(cause.evidence)
    }
}

impl<'a> Wanted<'a> {
    /// `choice` is `None` for a kernel that has its lines already.
    fn new(
        launched: &'a Launched,
        place: usize,
        choice: Option<LineChoice>,
        replays: &mut Replays<'_>,
    ) -> Result<Self, Problem> {
        let run = &replays.gathered.run;
        let best = choice.map(|choice| choose(launched, choice, run)).transpose()?;
        let counter = choose(launched, LineChoice::Only(LineMethod::Counts), run)?;
        let (sampler, replayable) = (best.filter(|&best| best != counter), replays.replayable(launched)?);
        let may_count = choice.is_some_and(|choice| choice.allows(LineMethod::Counts));
        Ok(Self {
            launched,
            place,
            replayable,
            sampler,
            counter,
            may_count,
            with_savings: false,
            measured: Measured::default(),
        })
    }

    /// Whether its lines are to come from counts.
    fn needs_counts(&self) -> bool {
        let has_failed = matches!(&self.measured.sampled, Some(Err(failure)) if !failure.is(Code::NotReplayed));
        self.may_count && (self.sampler.is_none() || has_failed)
    }

    /// What is still to be measured.
    fn order(&self) -> Option<LineOrder<'_>> {
        let Self { launched, with_savings, ref replayable, ref measured, .. } = *self;
        let counter =
            Some(self.counter).filter(|_| measured.counted.is_none() && (with_savings || self.needs_counts()));
        let sampler = self.sampler.filter(|_| measured.sampled.is_none());
        counter.or(sampler).map(|_| LineOrder { counter, sampler, launched, replayable, with_savings })
    }

    fn fill(self, lines: &mut KernelLines) {
        let (is_counted, mut problems) = (self.needs_counts(), std::mem::take(&mut lines.problems));
        // The launches that took most of the kernel's time may be the ones that were too large to capture.
        let is_minor = self.replayable.capture.original.peers.is_some_and(|peers| peers.share < 0.5);
        problems.extend(self.launched.refusals.last().filter(|_| is_minor).map(|(_, refusal)| refusal.clone()));

        let Measured { counted, sampled, .. } = self.measured;
        match sampled {
            Some(Ok(sampled)) => *lines = sampled,
            Some(Err(mut failure)) => {
                if is_counted && matches!(counted, Some(Ok(_))) {
                    failure.message += " Its lines were counted instead, and their cycles are estimates.";
                }
                problems.push(failure);
            }
            None => {}
        }
        match counted {
            Some(Ok(counted)) if is_counted => *lines = counted,
            Some(Ok(counted)) => {
                let is_failure = |problem: &Problem| is_mishap(problem) || problem.is(Code::ReplayFailed);
                problems.extend(counted.problems.into_iter().filter(is_failure));
                lines.set_savings(counted.savings, counted.experimented);
            }
            Some(Err(failure)) if problems.contains(&failure) => {}
            Some(Err(failure)) => problems.push(if is_counted { failure } else { no_savings(&lines.name, failure) }),
            None => {}
        }
        lines.problems.splice(..0, problems);
    }
}

/// The best back end for the lines of a replay of this kernel.
pub fn choose(launched: &Launched, choice: LineChoice, run: &Run) -> Result<Listed, Problem> {
    let is_allowed =
        |backend: Listed| matches!(backend.line_costs(), Some(LineCosts::Replay(method, _)) if choice.allows(method));
    let origin = run.origin_of(launched.kernel);
    let mut able = backends::serving(&run.devices[launched.device])
        .filter(|&backend| is_allowed(backend) && backend.accepts(origin));
    able.next().ok_or_else(|| {
        lack_of_source(launched.kernel, launched.process, run).unwrap_or_else(|| {
            let method = if let LineChoice::Only(method) = choice { method.name() } else { "--lines" };
            let cause = format!("{method} works only on {}", backends::devices_with(is_allowed).join(" and "));
            let fix = "Record with plain --lines, which takes the best method for each device.";
            no_lines(&run.kernels[launched.kernel].name, Code::NoLineMethod, &cause, fix)
        })
    })
}
