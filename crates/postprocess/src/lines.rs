//! Line costs for the kernels that could not be sampled live, by the best method that works on each one's capture; and
//! savings for all kernels.

use clscope_backend::{LineCosts, LineMethod};
use clscope_format::problem::Code;
use clscope_model::capture::{Launched, Replayable};
use clscope_model::profile::{KernelLines, Profile, lack_of_source, no_lines};
use clscope_model::{Problem, Progress, Run};

use crate::LineChoice;
use crate::backends::{self, Listed};
use crate::replays::{LineOrder, Replays, is_mishap};

/// A kernel that takes less of its device's time than this gets no savings, if its lines are had in another way. It takes
/// several builds to measure them.
const WORTH_EXPERIMENTS: f64 = 0.01;

/// What is to be measured of one kernel.
struct Wanted<'a> {
    launched: &'a Launched,
    /// The kernel's place in the profile.
    place: usize,
    replayable: Replayable,
    /// The back ends that are still to be tried for its lines, the best first.
    untried: Vec<Listed>,
    /// The back end for its savings, until they have been measured.
    experimenter: Option<Listed>,
    has_fallen_back: bool,
    failures: Vec<Problem>,
}

/// Replaces whatever `profile` has for a kernel that was not sampled, and was meant to be replayed. Adds savings if asked.
pub fn complete(
    profile: &mut Profile,
    choice: LineChoice,
    with_savings: bool,
    replays: &mut Replays<'_>,
    progress: Progress<'_>,
) {
    let kernels = replays.gathered.kernels.iter();
    let mut wanted =
        Vec::from_iter(kernels.filter_map(|launched| want(launched, choice, with_savings, replays, profile)));
    // Those whose first back end fails go round again.
    while !wanted.is_empty() {
        let orders = Vec::from_iter(wanted.iter().flat_map(Wanted::orders));
        let mut results = replays.lines(&orders, progress).into_iter();
        wanted.retain_mut(|kernel| {
            let mut results = Vec::from_iter(results.by_ref().take(kernel.orders().count()));
            kernel.take(&mut results, &mut profile.kernels[kernel.place])
        });
    }
    profile.kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total_ns));
}

/// Decides what to measure of a kernel, and gives it a place in the profile. If nothing can be, it is told why.
fn want<'a>(
    launched: &'a Launched,
    choice: LineChoice,
    with_savings: bool,
    replays: &mut Replays<'_>,
    profile: &mut Profile,
) -> Option<Wanted<'a>> {
    let (gathered, totals) = (replays.gathered, replays.totals(launched));
    let known = profile.kernels.iter().position(|known| known.is_same_kernel(&totals));
    let is_sampled = known.is_some_and(|known| profile.kernels[known].method.is_some());
    let was_tried = !launched.captures.is_empty() || !launched.refusals.is_empty();
    if known.is_some() && !was_tried || is_sampled && !with_savings {
        return None;
    }
    let place = known.unwrap_or(profile.kernels.len());
    match known {
        Some(_) if is_sampled => {}
        Some(known) => profile.kernels[known] = totals,
        None => profile.kernels.push(totals),
    }
    let lines = &mut profile.kernels[place];

    let on_device = gathered.kernels.iter().filter(|other| other.device == launched.device);
    let is_hot =
        launched.total_ns as f64 >= WORTH_EXPERIMENTS * on_device.map(|other| other.total_ns as f64).sum::<f64>();
    let counter = || choose(launched, LineChoice::Only(LineMethod::Counts), &gathered.run).map(|(backend, _)| backend);
    let mut plan = || {
        let untried = if is_sampled {
            Vec::new()
        } else {
            choose(launched, choice, &gathered.run).map(|(best, others)| [vec![best], others].concat())?
        };
        let is_counted = untried.first().is_some_and(|best| best.line_method() == Some(LineMethod::Counts));
        let experimenter = (with_savings && (is_hot || is_counted)).then(counter).transpose()?;
        Ok((!untried.is_empty() || experimenter.is_some())
            .then(|| replays.replayable(launched))
            .transpose()?
            .map(|it| (untried, experimenter, it)))
    };
    let planned = plan().unwrap_or_else(|failure: Problem| {
        lines.problems.push(if is_sampled { no_savings(&lines.name, failure) } else { failure });
        None
    });
    let has_none =
        with_savings && !is_hot && planned.as_ref().map_or(is_sampled, |(_, experimenter, _)| experimenter.is_none());
    let mut failures = Vec::from_iter(has_none.then(too_minor));
    let Some((untried, experimenter, replayable)) = planned else {
        lines.problems.append(&mut failures);
        return None;
    };
    // The launches that took most of the kernel's time may be the ones that were too large to capture.
    let is_minor = replayable.capture.original.peers.is_some_and(|peers| peers.share < 0.5);
    failures.extend(launched.refusals.last().filter(|_| is_minor).map(|(_, refusal)| refusal.clone()));
    Some(Wanted { launched, place, replayable, untried, experimenter, has_fallen_back: false, failures })
}

fn too_minor() -> Problem {
    let message = "A kernel with under 1% of its device's time has no savings.";
    Problem::note(Code::NoSavings, message, "--lines=counts measures them for every kernel.")
}

fn no_savings(kernel: &str, cause: Problem) -> Problem {
    let message = format!("{kernel} has no savings. {cause}");
    if is_mishap(&cause) {
        Problem { message, ..cause }
    } else {
        Problem::note(Code::NoSavings, message, cause.fix).with_evidence(cause.evidence)
    }
}

impl Wanted<'_> {
    /// The order for its lines, and then that for its savings, unless one gives both.
    fn orders(&self) -> impl Iterator<Item = LineOrder<'_>> {
        let next = self.untried.first().copied();
        next.into_iter().chain(self.experimenter.filter(|&backend| Some(backend) != next)).map(|backend| LineOrder {
            backend,
            launched: self.launched,
            replayable: &self.replayable,
            with_savings: self.experimenter == Some(backend),
        })
    }

    /// Takes the results of its orders. Returns whether another back end is to be tried.
    fn take(&mut self, results: &mut Vec<Result<KernelLines, Problem>>, lines: &mut KernelLines) -> bool {
        let is_apart = self.experimenter.take().is_some_and(|backend| self.untried.first() != Some(&backend));
        let experiments = results.pop_if(|_| is_apart);
        match results.pop() {
            Some(Err(failure)) if self.untried.len() > 1 && !failure.is(Code::NotReplayed) => {
                self.untried.remove(0);
                self.failures.push(failure);
                self.has_fallen_back = true;
                return true;
            }
            Some(Err(failure)) => self.failures.push(failure),
            Some(Ok(measured)) => {
                let is_substitute = self.untried[0].line_method() == Some(LineMethod::Counts) && self.has_fallen_back;
                if let Some(failure) = self.failures.last_mut().filter(|_| is_substitute) {
                    failure.message += " Its lines were counted instead, and their cycles are estimates.";
                }
                *lines = measured;
            }
            None => {}
        }
        lines.problems.splice(..0, self.failures.drain(..));
        match experiments {
            Some(Ok(counted)) => {
                lines.problems.extend(counted.problems.into_iter().filter(is_mishap));
                lines.set_savings(counted.savings, counted.experimented);
            }
            Some(Err(failure)) => lines.problems.push(no_savings(&lines.name, failure)),
            None => {}
        }
        false
    }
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
