//! Builds the copies with switches, checks that each experiment is fair, and times it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use clscope_model::Problem;
use clscope_model::profile::SavingKind;
use clscope_replay::Reference;

use super::timing::{Share, in_turn};
use super::{Experiments, RUNNING_NS, mask_of};
use crate::estimate::Cost;
use crate::flow::taint::Mask;
use crate::plan::PartKind;
use crate::rewrite::counters::{self, Totals};
use crate::rewrite::{Barriers, Instruments};
use crate::rewriter::Instrumented;

/// The share by which the rest of the kernel's work may change.
const OTHER_WORK: f64 = 0.05;
/// The share by which switches may change the kernel's time before they are divided among several copies, and by which a
/// lone one may. Either way it is part of the error.
const DRIFT: f64 = 0.04;
const LONE_DRIFT: f64 = 0.15;
/// No further copy is timed after this many, or after this long.
const MOST_COPIES: usize = 14;
const BUILDING: Duration = Duration::from_secs(20);
/// From this saving on, coalescing is measured again with no switch in the way.
const WORTH_REFINING: f64 = 0.1;

/// What is built and timed together.
#[derive(Clone)]
struct Batch {
    experiments: Vec<usize>,
    /// Whether it is one experiment, in a copy that has its part off for good and is held against the original.
    is_fixed: bool,
}

/// Why a copy is of no use.
type Unfit = String;

impl Batch {
    fn fixed(experiment: usize) -> Self {
        Self { experiments: vec![experiment], is_fixed: true }
    }
}

impl Experiments<'_> {
    /// Makes the experiments. `tell` is called before each step that may crash or hang.
    pub fn run(&mut self, reference: &mut Reference<'_>, tell: &mut dyn FnMut(&Self)) -> Result<(), Problem> {
        // A switch around a barrier can keep a CPU's compiler busy for many minutes.
        let is_fixed = |index: &usize| self.estimate.is_cpu && self.findings.skipping_barriers >> index & 1 != 0;
        let (fixed, switched): (Vec<_>, Vec<_>) = self.pending().into_iter().partition(is_fixed);

        let mut unchecked = VecDeque::from([Batch { experiments: switched.clone(), is_fixed: false }]);
        while let Some(batch) = unchecked.pop_front().filter(|batch| !batch.experiments.is_empty()) {
            tell(self);
            if let Err(reason) = self.check_work(reference, &batch)? {
                unchecked.extend(self.divide(&batch, &reason));
            }
        }

        let fair = Vec::from_iter(switched.into_iter().filter(|&index| self.all[index].outcome.is_none()));
        let mut untimed = Vec::from_iter(fixed.iter().copied().map(Batch::fixed));
        untimed.extend((!fair.is_empty()).then_some(Batch { experiments: fair, is_fixed: false }));
        let (started, mut copies) = (Instant::now(), 0);
        while let Some(batch) = self.take_most_urgent(&mut untimed) {
            copies += 1;
            if copies > MOST_COPIES || started.elapsed() > BUILDING {
                let unmade = Vec::from_iter(batch.experiments.into_iter().filter(|&it| self.all[it].outcome.is_none()));
                self.refuse(&unmade, "Its switch needs a build of its own, and hotter parts took the time for those.");
                continue;
            }
            tell(self);
            let is_unchecked = fixed.contains(&batch.experiments[0]);
            let checked = if is_unchecked { self.check_work(reference, &batch)? } else { Ok(()) };
            let timed = match checked {
                Ok(()) if is_unchecked && self.all[batch.experiments[0]].outcome.is_some() => continue,
                Ok(()) if batch.is_fixed => self.time_fixed(reference, &batch)?,
                Ok(()) => self.time_switched(reference, &batch)?,
                unfit => unfit,
            };
            untimed.extend(self.follow_up(&batch, timed));
        }
        Ok(())
    }

    /// Batches with loops come first, and then those with the hottest parts.
    fn take_most_urgent(&self, batches: &mut Vec<Batch>) -> Option<Batch> {
        let rank = |&index: &usize| (self.all[index].candidate.kind != SavingKind::Loop, index);
        let urgent = (0..batches.len()).min_by_key(|&at| batches[at].experiments.iter().map(rank).min())?;
        Some(batches.remove(urgent))
    }

    pub(super) fn is_access(&self, index: usize) -> bool {
        matches!(self.all[index].candidate.kind, SavingKind::Coalesced | SavingKind::Cached)
    }

    fn is_builtin(&self, index: usize) -> bool {
        matches!(self.estimate.plan.parts[self.all[index].candidate.parts[0]].kind, PartKind::Builtin { .. })
    }

    /// The batches that are called for once this one has been timed. The choice of address in an access's switch can keep
    /// its loop from being unrolled or vectorised, so some accesses get a fixed copy too. Nothing else can be dropped
    /// from that one, since the new address is worked out from the old. Likewise a built-in function's switch can keep it
    /// from being hoisted, and its stand-in is worked out from its argument.
    fn follow_up(&mut self, batch: &Batch, timed: Result<(), Unfit>) -> Vec<Batch> {
        let is_doubtful = |&index: &usize| {
            let is_coalescing = self.all[index].candidate.kind == SavingKind::Coalesced && !self.estimate.is_cpu;
            let share = self.all[index].outcome.iter().flatten().next().filter(|_| is_coalescing);
            share.is_some_and(|share| share.value.abs() - share.error > WORTH_REFINING)
        };
        match (timed, &batch.experiments[..]) {
            (Ok(()), _) if batch.is_fixed => Vec::new(),
            (Ok(()), all) => all.iter().copied().filter(is_doubtful).map(Batch::fixed).collect(),
            (Err(_), &[index]) if batch.is_fixed && self.all[index].outcome.is_some() => Vec::new(),
            (Err(_), &[index]) if !batch.is_fixed && (self.is_access(index) || self.is_builtin(index)) => {
                vec![Batch::fixed(index)]
            }
            (Err(reason), _) => self.divide(batch, &reason),
        }
    }

    /// Divides experiments that failed together, since one switch may be to blame: by kind, or else in halves.
    fn divide(&mut self, Batch { experiments, .. }: &Batch, reason: &str) -> Vec<Batch> {
        let (accesses, others): (Vec<usize>, Vec<usize>) =
            experiments.iter().partition(|&&index| self.is_access(index));
        let (loops, calls): (Vec<usize>, _) =
            others.iter().partition(|&&index| self.all[index].candidate.kind == SavingKind::Loop);
        let mut pieces = Vec::from_iter([loops, calls, accesses].into_iter().filter(|kind| !kind.is_empty()));
        if experiments.len() == 1 {
            self.refuse(experiments, reason);
            pieces.clear();
        } else if pieces.len() == 1 {
            pieces = experiments.chunks(experiments.len().div_ceil(2)).map(Vec::from).collect();
        }
        pieces.into_iter().map(|experiments| Batch { experiments, is_fixed: false }).collect()
    }

    /// Builds a copy and runs it once. Unless it is fixed, that is with all its switches on, and its output is checked.
    fn build<'b>(
        &self,
        reference: &mut Reference<'b>,
        batch: &Batch,
        counts: bool,
    ) -> Result<Result<Instrumented<'b>, Unfit>, Problem> {
        let switches = self.switches(&batch.experiments, batch.is_fixed);
        let barriers = if counts { self.barriers } else { Barriers::Trusted };
        let instruments = Instruments { counts, barriers, switches: Some(&switches), ..Instruments::default() };
        let words = if counts { counters::words(self.estimate.plan) } else { 1 };
        let built = self.rewriter.build(reference, instruments, words).and_then(|copy| {
            copy.switch_off(0)?;
            if batch.is_fixed {
                return reference.runner_of(&copy.kernel).writing(&self.writable).time().map(|_| (copy, None));
            }
            reference.try_out(&copy.kernel).map(|(_, deviations)| (copy, Some(deviations)))
        });
        Ok(match built {
            Ok((_, Some(deviations))) if !reference.verdict(&deviations)?.is_acceptable() => {
                Err("With its switch, the kernel gives another output.".to_owned())
            }
            Ok((copy, _)) => Ok(copy),
            Err(problem) => {
                let cause = problem.evidence.first().unwrap_or(&problem.message);
                Err(format!("With its switch, the kernel does not build or run: {cause}"))
            }
        })
    }

    /// Counts what the rest of the kernel does in each experiment, and refuses those in which that changes.
    fn check_work(&mut self, reference: &mut Reference<'_>, batch: &Batch) -> Result<Result<(), Unfit>, Problem> {
        let mut copy = match self.build(reference, batch, true)? {
            Ok(copy) => copy,
            Err(reason) => return Ok(Err(reason)),
        };
        let estimate = self.estimate;
        let costs = |copy: &mut Instrumented<'_>| {
            copy.take_words(reference).map(|words| estimate.costs_for(&Totals::read(&words, estimate.plan).counts))
        };
        let first = costs(&mut copy)?;
        if batch.is_fixed {
            self.compare_work(batch.experiments[0], &estimate.costs(), &first);
            return Ok(Ok(()));
        }
        for &index in &batch.experiments {
            copy.switch_off(1 << index)?;
            reference.runner_of(&copy.kernel).writing(&self.writable).time()?;
            self.compare_work(index, &first, &costs(&mut copy)?);
        }
        Ok(Ok(()))
    }

    fn compare_work(&mut self, index: usize, usual: &[Cost], now: &[Cost]) {
        let (is_inside, total) = (self.regions_inside(index), usual.iter().map(|cost| cost.ns).sum::<f64>());
        let outside = usual.iter().zip(now).filter(|(cost, _)| !is_inside[cost.region]);
        let changed = outside.map(|(usual, now)| (usual.ns - now.ns).abs()).sum::<f64>() / total.max(f64::MIN_POSITIVE);
        self.all[index].other_work = changed;
        if changed > OTHER_WORK {
            let reason = format!("It steers the rest of the kernel, whose work changed by {:.0}%.", changed * 100.0);
            self.refuse(&[index], &reason);
        }
    }

    /// How long one copy's timing may go on. A CPU's times vary far more, since the system runs on it too.
    fn budget(&self) -> Duration {
        Duration::from_millis(if self.estimate.is_cpu { 1500 } else { 100 })
    }

    /// How much less than the original a copy takes, with its argument at zero.
    fn against_original(&self, reference: &Reference<'_>, copy: &Instrumented<'_>) -> Result<Share, Problem> {
        let runners = [reference.runner(), reference.runner_of(&copy.kernel).writing(&self.writable)];
        in_turn(2, self.budget() / 3, |way| runners[way].time()).map(|times| times[1].saved_from(times[0]))
    }

    /// Times a fixed copy. Where the part has been timed with a switch too, both are real kernels without its cost, so the
    /// faster one stands.
    fn time_fixed(&mut self, reference: &mut Reference<'_>, batch: &Batch) -> Result<Result<(), Unfit>, Problem> {
        let saved = match self.build(reference, batch, false)? {
            Ok(copy) => self.against_original(reference, &copy)?,
            Err(reason) => return Ok(Err(reason)),
        };
        let experiment = &mut self.all[batch.experiments[0]];
        if !experiment.outcome.iter().flatten().any(|switched| switched.value > saved.value) {
            experiment.outcome = Some(Ok(Share { error: saved.error + experiment.other_work, ..saved }));
        }
        Ok(Ok(()))
    }

    fn time_switched(&mut self, reference: &mut Reference<'_>, batch: &Batch) -> Result<Result<(), Unfit>, Problem> {
        let (copy, experiments) = match self.build(reference, batch, false)? {
            Ok(copy) => (copy, &batch.experiments),
            Err(reason) => return Ok(Err(reason)),
        };
        let drift = self.against_original(reference, &copy)?;
        if drift.value.abs() - drift.error > if experiments.len() == 1 { LONE_DRIFT } else { DRIFT } {
            return Ok(Err(format!("Its switch alone makes the kernel take {:.2} times as long.", 1.0 - drift.value)));
        }

        let is_brief = self.estimate.measured_ns < RUNNING_NS / 1000;
        let pairs = if is_brief { self.pairs_among(experiments) } else { Vec::new() };
        let singles = experiments.iter().map(|index| 1 << index);
        let masks =
            Vec::<Mask>::from_iter([0].into_iter().chain(singles).chain(pairs.iter().map(|pair| mask_of(pair))));
        let runner = reference.runner_of(&copy.kernel).writing(&self.writable);
        let times =
            in_turn(masks.len(), self.budget(), |way| copy.switch_off(masks[way]).and_then(|()| runner.time()))?;

        let mut savings = times[1..].iter().map(|time| time.saved_from(times[0]));
        for (&index, Share { value, error }) in experiments.iter().zip(&mut savings) {
            let error = error + drift.value.abs() + self.all[index].other_work;
            self.all[index].outcome = Some(Ok(Share { value, error }));
        }
        self.pairs.extend(pairs.into_iter().zip(savings));
        Ok(Ok(()))
    }
}
