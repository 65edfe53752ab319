//! Lays counts, patterns and estimated costs out by line.

use std::collections::BTreeMap;

use clscope_model::profile::estimate::{CostEstimate, LineEstimate, Stacks, Time};
use clscope_model::profile::{Access, Branch, Frame, KernelLines, SourceFile, Trips};
use rustc_hash::FxHashMap;

use crate::estimate::{Cost, Estimate};
use crate::plan::{Plan, RegionId, SiteId, Statement};
use crate::savings::Experiments;

/// A function that is reached in more ways than this has its cost divided among the commonest.
const MOST_STACKS: usize = 32;

/// Fills in a kernel's lines from the estimate, fitted to the experiments. `most_trips` is by loop.
pub fn fill(
    estimate: &Estimate<'_>,
    most_trips: &[u64],
    experiments: Option<&Experiments<'_>>,
    files: &[SourceFile],
    kernel: &mut KernelLines,
) {
    let Estimate { plan, counts, patterns, .. } = *estimate;
    let by_line = by_line(estimate, experiments, files);
    let positions = by_line.fill(files, kernel);
    kernel.estimate = (!estimate.is_cpu).then_some(by_line);
    experiments.into_iter().for_each(|experiments| experiments.add_to(kernel));
    let lines = &mut kernel.lines;
    let divergence = |site: Option<SiteId>| Some(patterns.conditions.get(&site?)?.divergence);

    // A line runs as often as its busiest statement, in each function and copy that macros and includes put it in.
    let mut executions = BTreeMap::<(Frame, (usize, u32)), u64>::new();
    for &Statement { frame, copy, region } in &plan.statements {
        let most = executions.entry((frame, (plan.regions[region].function, copy))).or_default();
        *most = counts[region].max(*most);
    }
    for (at, count) in executions.into_iter().filter_map(|((frame, _), count)| Some((*positions.get(&frame)?, count))) {
        *lines[at].executions.get_or_insert(0) += count;
    }
    for (&at, branch) in plan.branches.iter().filter_map(|branch| positions.get(&branch.frame).zip(Some(branch))) {
        let ([taken, not_taken], divergence) = (branch.ways(counts), divergence(Some(branch.site)));
        lines[at].counted.branches.push(Branch { taken, not_taken, divergence });
    }
    for (repeated, &max_trips) in plan.loops.iter().zip(most_trips) {
        let (entries, iterations) = (counts[repeated.before], counts[repeated.body]);
        let mean_trips = (entries > 0).then(|| iterations as f64 / entries as f64);
        let trips = Trips { entries, iterations, mean_trips, max_trips, divergence: divergence(repeated.site) };
        positions.get(&repeated.frame).into_iter().for_each(|&at| lines[at].counted.loops.push(trips.clone()));
    }
    for (&at, access) in plan.accesses.iter().filter_map(|access| positions.get(&access.frame).zip(Some(access))) {
        let pattern = access.site.and_then(|site| patterns.accesses.get(&site));
        lines[at].counted.accesses.extend((counts[access.region] > 0).then(|| Access {
            text: access.text.clone(),
            writes: access.writes,
            bytes: pattern.map(|pattern| pattern.bytes),
            stride_bytes: pattern.and_then(|pattern| pattern.stride),
            line_use: pattern.map(|pattern| pattern.line_use),
        }));
    }
}

#[derive(Default)]
struct Sums {
    work: Time,
    waits: Time,
    /// The work, had no lane been idle; and had no number been a double either.
    without_waste_ns: f64,
    plain_ns: f64,
}

impl Sums {
    fn add(&mut self, cost: &Cost) {
        let time = Time { ns: cost.ns, avoidable_ns: cost.avoidable.map(|part| cost.ns * part) };
        if cost.is_wait {
            self.waits += time;
        } else {
            self.work += time;
            self.without_waste_ns += cost.ns / cost.waste;
            self.plain_ns += cost.ns / cost.waste / cost.doubling;
        }
    }
}

fn by_line(estimate: &Estimate<'_>, experiments: Option<&Experiments<'_>>, files: &[SourceFile]) -> CostEstimate {
    let (plan, mut costs) = (estimate.plan, estimate.costs());
    experiments.into_iter().for_each(|experiments| experiments.fit_waits(&mut costs));
    let key = |region: RegionId, frame| (plan.regions[region].function, frame);
    // Even a line that costs nothing is shown.
    let mut sums: BTreeMap<_, Sums> =
        plan.statements.iter().map(|statement| (key(statement.region, statement.frame), Sums::default())).collect();
    costs.iter().for_each(|cost| sums.entry(key(cost.region, cost.frame)).or_default().add(cost));
    let line = |((function, frame), Sums { work, waits, without_waste_ns, plain_ns })| {
        let ratio = |more: f64, less: f64| if less > 0.0 { more / less } else { 1.0 };
        let (waste, doubling) = (ratio(work.ns, without_waste_ns), ratio(without_waste_ns, plain_ns));
        LineEstimate { function, frame, work, waits, waste, doubling }
    };
    CostEstimate {
        files: files.iter().map(|file| (file.name.clone(), file.text.clone())).collect(),
        lines: sums.into_iter().map(line).collect(),
        stacks: stacks(plan, estimate.counts),
        measured: experiments.map(Experiments::measured).unwrap_or_default(),
        instruction_ns: estimate.weights.arithmetic,
    }
}

/// The stacks of each function. OpenCL C has no recursion, but overloads of one name can seem to have.
fn stacks(plan: &Plan, counts: &[u64]) -> Vec<Stacks> {
    let mut calls = FxHashMap::<&str, Vec<_>>::default();
    for call in plan.calls.iter().filter(|call| counts[call.region] > 0) {
        calls.entry(&call.callee).or_default().push((
            plan.regions[call.region].function,
            call.frame,
            counts[call.region] as f64,
        ));
    }
    let callers = |function: usize| calls.get(&*plan.functions[function].name).map_or(&[][..], Vec::as_slice);
    let (mut stacks, mut is_begun) = (vec![Stacks::new(); plan.functions.len()], vec![false; plan.functions.len()]);
    let mut pending: Vec<_> = (0..plan.functions.len()).collect();
    while let Some(&function) = pending.last() {
        if !std::mem::replace(&mut is_begun[function], true) {
            pending.extend(callers(function).iter().map(|&(caller, ..)| caller).filter(|&caller| !is_begun[caller]));
            continue;
        }
        pending.pop();
        if stacks[function].is_empty() {
            stacks[function] = commonest(callers(function), &stacks);
        }
    }
    stacks
}

fn commonest(callers: &[(usize, Frame, f64)], known: &[Stacks]) -> Stacks {
    let through = |&(caller, frame, times): &(usize, Frame, f64)| {
        known[caller].iter().map(move |(outer, share)| (frame, outer, share * times))
    };
    let mut ways: Vec<_> = callers.iter().flat_map(through).collect();
    ways.sort_by(|a, b| b.2.total_cmp(&a.2));
    ways.truncate(MOST_STACKS);
    let all: f64 = ways.iter().map(|way| way.2).sum();
    let stacks: Stacks =
        ways.into_iter().map(|(frame, outer, times)| ([&[frame], &outer[..]].concat(), times / all)).collect();
    if stacks.is_empty() { vec![(Vec::new(), 1.0)] } else { stacks }
}
