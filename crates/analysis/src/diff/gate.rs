//! Decides whether a comparison should fail a build.

use clscope_format::api::Function;
use serde::Serialize;

use super::figures::TRANSFERRED;
use super::{Change, Comparison, Row, Unit, Verdict};

/// A kernel fails a run only if what it adds is at least this share of the limit, for all kernels' time together.
const LEAST_SHARE_OF_LIMIT: f64 = 0.1;
/// On a CPU, whether other cores wake in time to help with a kernel this short differs from one run to the next.
pub(super) const SHORT_KERNEL_NS: u64 = 2_000_000;
/// Such a kernel can take this much longer all through a run, if the cores that share its memory lie far apart.
const PLACEMENT_NOISE: f64 = 1.5;
/// A few more calls are no regression, whatever their share.
const LEAST_MORE_CALLS: u64 = 10;
const MOST_RERUNS: u32 = 20;
pub(super) const ITERATION: &str = "Iteration";

/// What a gate may judge besides kernels, bytes and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    Iteration,
    Ranges,
    /// The counts of calls and of transfers.
    Calls,
}

#[derive(Debug, Default, Serialize)]
pub struct Gate {
    /// The growth that is allowed, as a share.
    pub limit: f64,
    pub passed: bool,
    pub regressions: Vec<Excess>,
    /// The changes that are over the limit, but within the noise.
    pub inconclusive: Vec<Excess>,
    /// The kernels or totals that are over the limit, but too small a part of the run to fail it.
    pub negligible: Vec<Excess>,
    /// About how many more runs of each side would settle what is inconclusive; `None` if nothing is.
    pub reruns_needed: Option<u32>,
    /// Why the new run cannot be vouched for, whatever its figures.
    pub obstacles: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Excess {
    /// The key of the comparison that it is from, such as `kernels`.
    pub section: &'static str,
    pub name: String,
    pub unit: Unit,
    #[serde(flatten)]
    pub value: Change,
}

fn excess(section: &'static str, name: &str, unit: Unit, value: Change) -> Excess {
    Excess { section, name: name.to_owned(), unit, value }
}

impl Comparison {
    pub fn gate(&self, limit: f64) -> Gate {
        self.gate_with(limit, &[])
    }

    pub fn gate_with(&self, limit: f64, criteria: &[Criterion]) -> Gate {
        let all_ns: f64 = self.kernels.iter().map(|row| row.typical_total(|time| time.old)).sum();
        let (kernels, small): (Vec<_>, Vec<_>) = self.kernels.iter().partition(|row| {
            row.added_ns() >= all_ns * limit * LEAST_SHARE_OF_LIMIT
                && !self.is_lost_in_loop(row.typical_ns, row.dispatches(), limit)
        });
        let (unsure, kernels): (Vec<_>, Vec<_>) =
            kernels.into_iter().partition(|row| self.may_be_placement(row, limit));
        let of_kernel = |row: &Row| excess("kernels", &row.name, Unit::Ns, row.typical_ns);
        let figures = [("totals", &self.totals), ("memory", &self.memory)].into_iter().flat_map(|(section, rows)| {
            rows.iter().filter(|row| row.gates).map(move |row| excess(section, row.name, row.unit, row.value))
        });
        let (small_totals, figures): (Vec<_>, Vec<_>) = figures.partition(|it| match it.name.as_str() {
            TRANSFERRED => self.are_a_few_stray_transfers(limit),
            _ => it.unit == Unit::Ns && self.is_total_lost_in_loop(it.value, limit),
        });
        let asked =
            [Criterion::Iteration, Criterion::Ranges, Criterion::Calls].into_iter().filter(|it| criteria.contains(it));
        let judged = asked
            .flat_map(|criterion| self.judged_by(criterion))
            .chain(kernels.into_iter().map(of_kernel))
            .chain(figures);
        let over = judged.filter(|it| it.value.exceeds(limit));
        let (regressions, mut inconclusive): (Vec<_>, Vec<_>) =
            over.partition(|over| over.value.verdict == Verdict::Worse);
        let reruns = inconclusive.iter().filter_map(|it| self.reruns_to_settle(it));
        let reruns_needed = reruns.chain(unsure.first().map(|_| 1)).max();
        inconclusive.extend(unsure.into_iter().map(|row| {
            let value = Change { noise: Some(PLACEMENT_NOISE), verdict: Verdict::Same, ..row.typical_ns };
            Excess { value, ..of_kernel(row) }
        }));
        let is_worse = |it: &Excess| it.value.exceeds(limit) && it.value.verdict == Verdict::Worse;
        let obstacles = self.obstacles(criteria);
        Gate {
            limit,
            passed: regressions.is_empty() && obstacles.is_empty(),
            negligible: small.into_iter().map(of_kernel).chain(small_totals).filter(is_worse).collect(),
            reruns_needed,
            regressions,
            inconclusive,
            obstacles,
        }
    }

    /// The share of the loop's time that this much comes to. `None` unless both runs have a loop.
    fn share_of_loop(&self, ns: f64) -> Option<f64> {
        self.iterations.as_ref().and_then(|row| Some(ns / (row.pace_ns.old? as f64 * row.count.new? as f64)))
    }

    /// Whether short kernels on a CPU grew as scheduling alone can make them, and by too little to matter to the loop.
    fn is_lost_in_loop(&self, each_ns: Change, dispatches: f64, limit: f64) -> bool {
        let Change { old: Some(old), change: Some(change), .. } = each_ns else { return false };
        let may_be_scheduling = self.is_on_cpus && old < SHORT_KERNEL_NS && change < 1.0;
        may_be_scheduling && self.share_of_loop(old as f64 * change * dispatches).is_some_and(|it| it < limit / 2.0)
    }

    /// As [`Self::is_lost_in_loop`], for the time of all kernels. More dispatches are not scheduling's doing.
    fn is_total_lost_in_loop(&self, total_ns: Change, limit: f64) -> bool {
        let dispatches: f64 = self.kernels.iter().map(Row::dispatches).sum();
        let each_ns = Change { old: total_ns.old.map(|ns| (ns as f64 / dispatches) as u64), ..total_ns };
        self.kernels.iter().all(|row| !row.count.exceeds(limit)) && self.is_lost_in_loop(each_ns, dispatches, limit)
    }

    /// Whether the new run has a few more transfers beside its loop, as when a simulation happens to sort its data once
    /// more, and all its transfers together take too little time to matter.
    fn are_a_few_stray_transfers(&self, limit: f64) -> bool {
        let count =
            |side: fn(&Change) -> Option<u64>| self.transfers.iter().filter_map(|row| side(&row.count)).sum::<u64>();
        let more = count(|it| it.new).saturating_sub(count(|it| it.old));
        let all_ns: Option<u64> = self.transfers.iter().filter_map(|row| row.new.as_ref()).map(|it| it.total_ns).sum();
        let share = all_ns.and_then(|ns| self.share_of_loop(ns as f64));
        (1..LEAST_MORE_CALLS).contains(&more) && share.is_some_and(|share| share < limit * LEAST_SHARE_OF_LIMIT)
    }

    /// Whether a short kernel would fail the gate by a change that one run cannot tell from where its threads were put,
    /// and that leaves the loop within the limit.
    fn may_be_placement(&self, kernel: &Row, limit: f64) -> bool {
        let time = kernel.typical_ns;
        let would_fail = time.verdict == Verdict::Worse && time.exceeds(limit);
        let is_within = time.old < Some(SHORT_KERNEL_NS) && time.change < Some(PLACEMENT_NOISE);
        let spares_loop = self.share_of_loop(kernel.added_ns()).is_some_and(|share| share < limit);
        self.one_run.is_some() && would_fail && is_within && spares_loop
    }

    fn judged_by(&self, criterion: Criterion) -> Vec<Excess> {
        match criterion {
            Criterion::Iteration => {
                Vec::from_iter(self.iterations.iter().map(|row| excess("iterations", ITERATION, Unit::Ns, row.pace_ns)))
            }
            Criterion::Ranges => {
                Vec::from_iter(self.ranges.iter().map(|row| excess("ranges", &row.name, Unit::Ns, row.typical_ns)))
            }
            Criterion::Calls => {
                // How often a program polls depends on how long it waits.
                let calls = self.calls.iter().filter(|row| row.name != Function::clGetEventInfo.name());
                let rows = calls.map(|row| ("calls", row)).chain(self.transfers.iter().map(|row| ("transfers", row)));
                let is_many_more = |count: &Change| count.new >= count.old.map(|old| old + LEAST_MORE_CALLS);
                let grown = rows.filter(|(_, row)| is_many_more(&row.count));
                // What is new has no share of its own, so it counts by the total alone.
                let known = grown.filter(|(_, row)| row.old.is_some());
                let mut all =
                    Vec::from_iter(known.map(|(section, row)| excess(section, &row.name, Unit::Count, row.count)));
                all.extend(
                    Some(self.counted_calls)
                        .filter(is_many_more)
                        .map(|count| excess("totals", "Calls", Unit::Count, count)),
                );
                all
            }
        }
    }

    /// Noise falls about as the root of the number of runs.
    fn reruns_to_settle(&self, Excess { name, value, .. }: &Excess) -> Option<u32> {
        let noise = self.one_run.as_ref().and_then(|one_run| one_run.own_noise(name)).or(value.noise)?;
        let runs = self.old.reruns.min(self.new.reruns) as f64 + 1.0;
        let needed = runs * (noise / value.change?).powi(2);
        Some(((needed - runs).ceil() as u32).clamp(1, MOST_RERUNS))
    }

    /// The signs that the new run stopped early, which would make it look fast; and what was asked for but is not there.
    fn obstacles(&self, criteria: &[Criterion]) -> Vec<String> {
        let (old, new) = (&self.old, &self.new);
        let failure = new.failure.as_ref().filter(|_| old.failure.is_none());
        let failure = failure.map(|ending| format!("The new run {ending}."));
        let is_timed =
            |side: fn(&Change) -> Option<u64>| self.kernels.iter().any(|row| side(&row.typical_ns).is_some());
        let untimed = (is_timed(|time| time.old) && !is_timed(|time| time.new))
            .then(|| "The new run has no timed dispatch.".to_owned());
        let cut = (new.is_cut && !old.is_cut).then(|| "Part of the new run is missing from its trace.".to_owned());
        let have_loops = self.iterations.as_ref().is_some_and(|row| row.pace_ns.change.is_some());
        let no_loop = (criteria.contains(&Criterion::Iteration) && !have_loops)
            .then(|| "Iterations cannot be judged, since the runs do not both have a loop.".to_owned());
        let no_range = (criteria.contains(&Criterion::Ranges)
            && self.ranges.iter().all(|row| row.typical_ns.change.is_none()))
        .then(|| "Ranges cannot be judged, since the runs have none in common.".to_owned());
        [failure, untimed, cut, no_loop, no_range].into_iter().flatten().collect()
    }
}

impl Row {
    /// How many the new run has, or else the old.
    pub(super) fn dispatches(&self) -> f64 {
        self.new.as_ref().or(self.old.as_ref()).map_or(0, |side| side.count) as f64
    }

    /// The time of as many as the new run has, had each taken one side's typical time.
    fn typical_total(&self, side: fn(&Change) -> Option<u64>) -> f64 {
        side(&self.typical_ns).unwrap_or(0) as f64 * self.dispatches()
    }

    fn added_ns(&self) -> f64 {
        self.typical_total(|time| time.new) - self.typical_total(|time| time.old)
    }
}
