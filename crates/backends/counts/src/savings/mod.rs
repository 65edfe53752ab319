//! What each part of a kernel would save, by experiment: a copy with switches is timed with one part off at a time.
//!
//! An experiment is *safe* if the values that it changes reach no address, loop or barrier. It is *fair* if the rest of
//! the kernel does the same work, by the counts, and the copy with every switch on takes the original's time.

mod choice;
mod results;
mod timing;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use choice::{Candidate, Chooser};
use clscope_model::profile::{Frame, SavingKind};
use clscope_model::{Problem, units};
use clscope_replay::Reference;
use rustc_hash::FxHashSet;
use timing::{FEWEST_ROUNDS, Share, in_turn};

use crate::estimate::Estimate;
use crate::flow::taint::{Findings, Hazard, Mask, Pin, Question, follow};
use crate::measure::Counted;
use crate::plan::{Part, PartKind};
use crate::rewrite::counters::{self, Totals};
use crate::rewrite::switches::Switches;
use crate::rewrite::{Barriers, Instruments};
use crate::rewriter::{Instrumented, Rewriter};

/// The share by which the rest of the kernel's work may change.
const OTHER_WORK: f64 = 0.05;
/// The share by which switches may change the kernel's time before they are divided among several copies, and by which a
/// lone one may. Either way it is part of the error.
const DRIFT: f64 = 0.04;
const LONE_DRIFT: f64 = 0.15;
const MOST_COPIES: usize = 12;
/// No further copy is built after this long.
const BUILDING: Duration = Duration::from_secs(20);
/// The most that a kernel's timed runs may take in all. A slow kernel gets fewer experiments.
const RUNNING_NS: u64 = 20_000_000_000;
/// Windows resets a GPU that drives a display after two seconds in one kernel.
const WATCHDOG_NS: u64 = 1_000_000_000;
/// How many times slower than the original an experiment is taken to get, at worst.
const WORST_SLOWDOWN: u64 = 4;
/// NVIDIA's `CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV`. No other vendor says whether there is a watchdog.
const HAS_WATCHDOG: u32 = 0x4005;
/// How many parts are also switched off in pairs.
const PAIRED: usize = 4;

pub struct Experiments<'a> {
    rewriter: &'a Rewriter<'a>,
    estimate: &'a Estimate<'a>,
    /// The hottest first. Each one's place is the number of its switch's bit.
    all: Vec<Experiment>,
    findings: Findings,
    /// Which of the dispatch's objects a run may change.
    writable: Vec<bool>,
    /// For the copies that count.
    barriers: Barriers,
    /// The savings of two parts that were off together.
    pairs: Vec<([usize; 2], Share)>,
}

struct Experiment {
    candidate: Candidate,
    /// The share by which the rest of the kernel's work changes.
    other_work: f64,
    /// The saving, or the reason that there is none; `None` until that is known.
    outcome: Option<Result<Share, String>>,
}

fn mask_of(experiments: &[usize]) -> Mask {
    experiments.iter().fold(0, |mask, index| mask | 1 << index)
}

impl<'a> Experiments<'a> {
    /// Chooses the experiments, and rules out those that are not safe.
    pub fn plan(
        rewriter: &'a Rewriter<'a>,
        estimate: &'a Estimate<'a>,
        reference: &Reference<'_>,
        counted: &Counted,
    ) -> Self {
        let (plan, dispatch) = (estimate.plan, reference.buffers.dispatch);
        let cells = choice::cells_of(plan, dispatch);
        let all =
            Vec::from_iter(Chooser { estimate, cells: &cells, dispatch }.candidates().into_iter().map(|candidate| {
                Experiment { outcome: candidate.switch.clone().err().map(Err), candidate, other_work: 0.0 }
            }));
        let writable = choice::writable_objects(plan, &cells, dispatch);
        let mut experiments = Self {
            rewriter,
            estimate,
            all,
            findings: Findings::default(),
            writable,
            barriers: counted.barriers,
            pairs: Vec::new(),
        };

        let switches = &experiments.switches(&experiments.pending()).of_part;
        let findings = follow(&Question {
            plan,
            cells: &cells,
            counts: Some(estimate.counts),
            traps: estimate.is_cpu,
            switches,
            seeds: &[],
        });
        for index in experiments.pending() {
            let reason = findings.hazards.get(&(index as u32)).map(|&hazard| experiments.explain(hazard, index));
            experiments.all[index].outcome = reason.map(Err);
        }
        experiments.findings = findings;
        experiments.limit_time(reference, counted.ns);
        experiments
    }

    fn pending(&self) -> Vec<usize> {
        (0..self.all.len()).filter(|&index| self.all[index].outcome.is_none()).collect()
    }

    fn refuse(&mut self, experiments: &[usize], reason: &str) {
        experiments.iter().for_each(|&index| self.all[index].outcome = Some(Err(reason.to_owned())));
    }

    fn parts(&self, index: usize) -> impl Iterator<Item = &'a Part> + Clone {
        self.all[index].candidate.parts.iter().map(|&part| &self.estimate.plan.parts[part])
    }

    /// The first and last lines of an experiment's parts.
    fn lines(&self, index: usize) -> [Frame; 2] {
        let span = self.parts(index).map(|part| [part.first, part.last]);
        span.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or([Frame { file: 0, line: 1 }; 2])
    }

    fn explain(&self, hazard: Hazard, index: usize) -> String {
        // A line's number would be wrong once lines are named by their files, so the reason quotes it.
        let quote = |frame: Frame| {
            let text = self.rewriter.sources.files[frame.file].text.lines().nth(frame.line as usize - 1);
            format!("`{}`", clscope_model::clipped(text.unwrap_or_default().trim(), 60))
        };
        let subject = match self.all[index].candidate.kind {
            SavingKind::Coalesced | SavingKind::Cached => "Its data",
            _ => "Its result",
        };
        match hazard {
            Hazard::Address(frame) => format!("{subject} flows into an address, in {}.", quote(frame)),
            Hazard::GuardedAccess(frame) => {
                format!("{subject} decides whether memory is reached, in {}.", quote(frame))
            }
            Hazard::Loop(frame) => format!("{subject} decides how long a loop runs, in {}.", quote(frame)),
            Hazard::Barrier(frame) => format!("{subject} decides who reaches a barrier, in {}.", quote(frame)),
            Hazard::Divisor(frame) => format!("{subject} flows into an integer divisor, in {}.", quote(frame)),
            Hazard::Untraceable(frame) => format!("A pointer cannot be followed, in {}.", quote(frame)),
            Hazard::TooIntricate => "The kernel is too intricate for its values to be followed.".to_owned(),
        }
    }

    fn limit_time(&mut self, reference: &Reference<'_>, counting_ns: u64) {
        let (device, ns, pending) = (reference.device(), self.estimate.measured_ns.max(1), self.pending());
        let took = format!("The kernel takes {}", units::time(ns));
        let may_have_watchdog = !device.is_cpu() && device.number(HAS_WATCHDOG) != Some(0);
        if may_have_watchdog && counting_ns.max(ns.saturating_mul(WORST_SLOWDOWN)) > WATCHDOG_NS {
            return self
                .refuse(&pending, &format!("{took}, and a slower copy might trip the display driver's watchdog."));
        }
        // The original and the copy with all on are timed too.
        let each_ns = ns.saturating_mul(FEWEST_ROUNDS as u64).saturating_add(counting_ns);
        let affordable = (RUNNING_NS / each_ns).saturating_sub(3) as usize;
        self.refuse(pending.get(affordable..).unwrap_or_default(), &format!("{took}, too long for more experiments."));
    }

    fn switches(&self, experiments: &[usize]) -> Switches {
        let (plan, all) = (self.estimate.plan, mask_of(experiments));
        let pins = self.findings.pins.iter().map(|(&site, &pin)| (site, Pin { switches: pin.switches & all, ..pin }));
        let pins = BTreeMap::from_iter(pins.filter(|(_, pin)| pin.switches != 0));
        let mut switches = Switches { of_part: vec![0; plan.parts.len()], pins, ..Switches::default() };
        for &index in experiments {
            let (Candidate { parts, switch, .. }, bit) = (&self.all[index].candidate, 1 << index);
            switches.moves.extend(switch.iter().flatten().map(|moved| (index as u32, moved.clone())));
            for &part in parts {
                switches.of_part[part] |= bit;
                if let PartKind::Loop { index, .. } = plan.parts[part].kind
                    && let Some(site) = plan.loops[index].site.filter(|_| plan.loops[index].is_tested_first)
                    && self.findings.skipping_barriers & bit != 0
                {
                    switches.loop_conditions.insert(site, bit);
                }
            }
        }
        switches
    }

    /// Makes the experiments. `tell` is called before each step that may crash or hang.
    pub fn run(&mut self, reference: &mut Reference<'_>, tell: &mut dyn FnMut(&Self)) -> Result<(), Problem> {
        let mut unchecked = VecDeque::from([self.pending()]);
        while let Some(experiments) = unchecked.pop_front().filter(|experiments| !experiments.is_empty()) {
            tell(self);
            if let Some(reason) = self.check_work(reference, &experiments)? {
                self.divide(experiments, &reason, &mut unchecked);
            }
        }

        let (started, mut untimed) = (Instant::now(), VecDeque::from([self.pending()]));
        for copies in 0.. {
            let Some(experiments) = untimed.pop_front().filter(|experiments| !experiments.is_empty()) else { break };
            if copies >= MOST_COPIES || started.elapsed() > BUILDING {
                self.refuse(
                    &experiments,
                    "Its switch needs a build of its own, and hotter parts took the time for those.",
                );
                continue;
            }
            tell(self);
            if let Some(reason) = self.time(reference, &experiments)? {
                self.divide(experiments, &reason, &mut untimed);
            }
        }
        Ok(())
    }

    /// Divides experiments that failed together, since one switch may be to blame. Those of accesses mostly are.
    fn divide(&mut self, experiments: Vec<usize>, reason: &str, queue: &mut VecDeque<Vec<usize>>) {
        let is_access = |index: &usize| self.all[*index].candidate.switch.as_ref().is_ok_and(Option::is_some);
        let (accesses, others): (Vec<_>, Vec<_>) = experiments.iter().partition(|index| is_access(index));
        let is_loop = |index: &&usize| self.all[**index].candidate.kind == SavingKind::Loop;
        let (loops, calls): (Vec<_>, Vec<_>) = others.iter().partition(is_loop);
        let mut halves = Vec::from_iter([loops, calls, accesses].into_iter().filter(|kind| !kind.is_empty()));
        match experiments.len() {
            1 => return self.refuse(&experiments, reason),
            count if halves.len() == 1 => halves = experiments.chunks(count.div_ceil(2)).map(Vec::from).collect(),
            _ => {}
        }
        queue.extend(halves);
        // Loops come first, and then the hottest.
        let rank =
            |experiments: &Vec<usize>| (self.all[experiments[0]].candidate.kind != SavingKind::Loop, experiments[0]);
        queue.make_contiguous().sort_by_key(rank);
    }

    /// Builds a copy with these switches, and checks its output with all of them on. The inner error is why it is no use.
    fn build<'b>(
        &self,
        reference: &mut Reference<'b>,
        experiments: &[usize],
        counts: bool,
    ) -> Result<Result<Instrumented<'b>, String>, Problem> {
        let barriers = if counts { self.barriers } else { Barriers::Trusted };
        let instruments = Instruments { counts, log: None, barriers, switches: Some(&self.switches(experiments)) };
        let words = if counts { counters::words(self.estimate.plan) } else { 1 };
        let built = self.rewriter.build(reference, instruments, words).and_then(|copy| {
            copy.switch_off(0)?;
            reference.try_out(&copy.kernel).map(|(_, deviations)| (copy, deviations))
        });
        Ok(match built {
            Ok((copy, deviations)) if reference.verdict(&deviations)?.is_acceptable() => Ok(copy),
            Ok(_) => Err("With its switch, the kernel gives another output.".to_owned()),
            Err(problem) => {
                let cause = problem.evidence.first().unwrap_or(&problem.message);
                Err(format!("With its switch, the kernel does not build or run: {cause}"))
            }
        })
    }

    /// Counts what the rest of the kernel does in each experiment. Returns a reason if that could not be done.
    fn check_work(&mut self, reference: &mut Reference<'_>, experiments: &[usize]) -> Result<Option<String>, Problem> {
        let mut copy = match self.build(reference, experiments, true)? {
            Ok(copy) => copy,
            Err(reason) => return Ok(Some(reason)),
        };
        let estimate = self.estimate;
        let costs = |copy: &mut Instrumented<'_>| {
            copy.take_words(reference).map(|words| estimate.costs_for(&Totals::read(&words, estimate.plan).counts))
        };
        let usual = costs(&mut copy)?;
        let total = usual.iter().map(|cost| cost.ns).sum::<f64>().max(f64::MIN_POSITIVE);
        for &index in experiments {
            copy.switch_off(1 << index)?;
            reference.runner_of(&copy.kernel).writing(&self.writable).time()?;
            let (is_inside, now) = (self.regions_inside(index), costs(&mut copy)?);
            let outside = usual.iter().zip(&now).filter(|(cost, _)| !is_inside[cost.region]);
            let other_work = outside.map(|(usual, now)| (usual.ns - now.ns).abs()).sum::<f64>() / total;
            self.all[index].other_work = other_work;
            if other_work > OTHER_WORK {
                let percent = other_work * 100.0;
                self.refuse(
                    &[index],
                    &format!("It steers the rest of the kernel, whose work changed by {percent:.0}%."),
                );
            }
        }
        Ok(None)
    }

    /// For each region, whether it lies in an experiment's parts or in a function that they call.
    fn regions_inside(&self, index: usize) -> Vec<bool> {
        let (plan, mut called) = (self.estimate.plan, FxHashSet::default());
        let mut is_inside = vec![false; plan.regions.len()];
        for Part { contents, .. } in self.parts(index) {
            is_inside[contents.start.regions..contents.end.regions].fill(true);
            called.extend(plan.calls[contents.start.calls..contents.end.calls].iter().map(|call| &call.callee));
        }
        let name = |region: usize| &plan.functions[plan.regions[region].function].name;
        while plan
            .calls
            .iter()
            .fold(false, |grew, call| grew | (called.contains(name(call.region)) && called.insert(&call.callee)))
        {
        }
        (0..is_inside.len()).map(|region| is_inside[region] || called.contains(name(region))).collect()
    }

    /// The pairs among the hottest parts that do not hold one another.
    fn pairs_among(&self, experiments: &[usize]) -> Vec<[usize; 2]> {
        let holds = |outer: usize, inner: usize| {
            let is_inside = self.regions_inside(outer);
            let parts = &self.all[outer].candidate.parts;
            self.all[inner].candidate.parts.iter().any(|part| parts.contains(part))
                || self.parts(inner).any(|part| is_inside[part.region])
        };
        let pairs = experiments.iter().enumerate().flat_map(|(at, &b)| experiments[..at].iter().map(move |&a| [a, b]));
        pairs.filter(|&[a, b]| !holds(a, b) && !holds(b, a)).take(PAIRED * (PAIRED - 1) / 2).collect()
    }

    /// Times these experiments in one copy. Returns a reason if that copy is not fair.
    fn time(&mut self, reference: &mut Reference<'_>, experiments: &[usize]) -> Result<Option<String>, Problem> {
        let copy = match self.build(reference, experiments, false)? {
            Ok(copy) => copy,
            Err(reason) => return Ok(Some(reason)),
        };
        let (original, switched) = (reference.runner(), reference.runner_of(&copy.kernel).writing(&self.writable));
        let time = |off: Option<Mask>| {
            off.map_or_else(|| original.time(), |off| copy.switch_off(off).and_then(|()| switched.time()))
        };
        // A CPU's times vary far more, since the system runs on it too.
        let budget = Duration::from_millis(if self.estimate.is_cpu { 1500 } else { 150 });

        let both = in_turn(2, budget / 3, |way| time([None, Some(0)][way]))?;
        let drift = both[1].saved_from(both[0]);
        if drift.value.abs() - drift.error > if experiments.len() == 1 { LONE_DRIFT } else { DRIFT } {
            return Ok(Some(format!("Its switch alone makes the kernel take {:.2} times as long.", 1.0 - drift.value)));
        }

        let is_brief = self.estimate.measured_ns < RUNNING_NS / 1000;
        let pairs = if is_brief { self.pairs_among(experiments) } else { Vec::new() };
        let masks = [0]
            .into_iter()
            .chain(experiments.iter().map(|index| 1 << index))
            .chain(pairs.iter().map(|pair| mask_of(pair)));
        let masks = Vec::from_iter(masks);
        let times = in_turn(masks.len(), budget, |way| time(Some(masks[way])))?;
        let mut savings = times[1..].iter().map(|time| time.saved_from(times[0]));
        for (&index, Share { value, error }) in experiments.iter().zip(&mut savings) {
            let error = error + drift.value.abs() + self.all[index].other_work;
            self.all[index].outcome = Some(Ok(Share { value, error }));
        }
        self.pairs.extend(pairs.into_iter().zip(savings));
        Ok(None)
    }
}
