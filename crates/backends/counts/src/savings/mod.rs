//! What each part of a kernel would save, by experiment: a copy with switches is timed with one part off at a time.
//!
//! An experiment is *safe* if the values that it changes reach no address, loop or barrier. It is *fair* if the rest of
//! the kernel does the same work, by the counts, and the copy with every switch on takes the original's time.

mod choice;
mod results;
mod running;
mod timing;

use std::collections::BTreeMap;

use choice::{Candidate, Chooser};
use clscope_model::profile::{Frame, SavingKind};
use clscope_model::units;
use clscope_replay::Reference;
use rustc_hash::FxHashSet;
use timing::{FEWEST_ROUNDS, Share};

use crate::estimate::Estimate;
use crate::flow::taint::{Findings, Hazard, Mask, Pin, Question, follow};
use crate::measure::Counted;
use crate::plan::Part;
use crate::rewrite::Barriers;
use crate::rewrite::switches::Switches;
use crate::rewriter::Rewriter;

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

        let switches = &experiments.switches(&experiments.pending(), false).of_part;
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

    fn switches(&self, experiments: &[usize], is_fixed: bool) -> Switches {
        let all = mask_of(experiments);
        let pins = self.findings.pins.iter().map(|(&site, &pin)| (site, Pin { switches: pin.switches & all, ..pin }));
        let pins = BTreeMap::from_iter(pins.filter(|(_, pin)| pin.switches != 0));
        let of_part = vec![0; self.estimate.plan.parts.len()];
        let mut switches = Switches { of_part, pins, is_fixed, moves: BTreeMap::new() };
        for &index in experiments {
            let Candidate { parts, switch, .. } = &self.all[index].candidate;
            switches.moves.extend(switch.iter().flatten().map(|moved| (index as u32, moved.clone())));
            parts.iter().for_each(|&part| switches.of_part[part] |= 1 << index);
        }
        switches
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
        let mut known = 0;
        while std::mem::replace(&mut known, called.len()) < called.len() {
            let further = Vec::from_iter(plan.calls.iter().filter(|call| called.contains(name(call.region))));
            called.extend(further.into_iter().map(|call| &call.callee));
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
}
