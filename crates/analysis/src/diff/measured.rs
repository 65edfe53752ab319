//! What is kept of one run, to compare it with another.

use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::api::Function;
use clscope_model::profile::KernelLines;
use clscope_model::stored;
use clscope_model::{
    Call, Command, DeviceId, KernelId, Launch, MarkedRange, Progress, RoutineCall, Run, Trace, Visitor,
};
use clscope_store::CommandReader;
use clscope_store::cache::{Cache, Kind};
use rustc_hash::FxHashMap;

use super::change::{Count, Estimate, Spread};
use super::crowding::FreeCores;
use super::figures;
use super::pace::Paces;
use super::workload::Workload;
use crate::iterations::Sample;
use crate::summary::{CommandDurations, Thinned, add, entry};
use crate::{Report, profile};

/// The most sizes told apart, since some programs launch with another every time. The rest count as one size.
const SIZES_KEPT: usize = 64;

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Measured {
    /// What the user called the trace, which differs from one reader to the next.
    #[borsh(skip)]
    pub(super) name: String,
    pub(super) report: Report,
    pub(super) kernels: BTreeMap<KernelKey, Kernel>,
    #[borsh(deserialize_with = "stored::interned")]
    pub(super) transfers: BTreeMap<&'static str, Timings>,
    #[borsh(deserialize_with = "stored::interned")]
    pub(super) calls: BTreeMap<&'static str, Timings>,
    /// By the names of the ranges around it and its own, each range's count, total time and paces.
    pub(super) ranges: BTreeMap<String, (Timings, Paces)>,
    pub(super) paces: Paces,
    /// The run's own counts and sizes, by their figures' names.
    #[borsh(deserialize_with = "stored::interned")]
    pub(super) counts: BTreeMap<&'static str, Count>,
    pub(super) reruns: usize,
    pub(super) has_bursts: bool,
    pub(super) has_several_cores: bool,
    pub(super) free_cores: FreeCores,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub(super) struct KernelKey {
    pub name: String,
    pub build: Option<String>,
    pub options: Option<String>,
    /// What sets it apart from the others of its name, in its own run.
    pub variant: Option<String>,
    /// The device's name and not its label: which of two like devices is `#2` varies from run to run.
    pub device: String,
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Kernel {
    pub timings: Timings,
    pub lines: Option<KernelLines>,
    pub workload: Workload,
}

/// A dispatch's work-items, or a transfer's bytes.
pub(super) type Size = Option<u64>;

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Timings {
    pub count: u64,
    /// The count in the reruns, if there are any.
    pub rerun_count: Option<Count>,
    pub total_ns: Option<u64>,
    pub bytes: Option<u64>,
    /// The times of each size, kept apart since a mixture of sizes would pass for noise.
    pub by_size: Vec<(Size, Spread)>,
}

impl Timings {
    pub fn merged<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut merged = Self::default();
        all.into_iter().for_each(|timings| merged.merge(timings));
        merged
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        add(&mut self.total_ns, other.total_ns);
        add(&mut self.bytes, other.bytes);
        self.by_size.extend(&other.by_size);
    }

    pub fn timed(&self) -> u64 {
        self.by_size.iter().map(|(_, spread)| spread.count).sum()
    }

    /// The total time, had each taken the median for its size.
    pub fn typical_total(&self) -> Estimate {
        self.by_size.iter().map(|(_, spread)| spread.total()).sum()
    }

    pub fn typical(&self) -> Option<Estimate> {
        (self.timed() > 0).then(|| self.typical_total().times(1.0 / self.timed() as f64))
    }

    /// The typical times of two runs' like work. Where they have sizes in common only those count, in the new run's
    /// mixture, since dropping the small launches makes no launch slower.
    pub fn typical_of_both(old: &Self, new: &Self) -> [Option<Estimate>; 2] {
        let count_of =
            |side: &Self, size: Size| side.by_size.iter().filter(|it| it.0 == size).map(|it| it.1.count).sum::<u64>();
        let common = |size| if count_of(old, size) > 0 { count_of(new, size) } else { 0 };
        let all: u64 = new.by_size.iter().filter(|(size, _)| common(*size) > 0).map(|(_, spread)| spread.count).sum();
        [old, new].map(|side| {
            let weight = |size, spread: &Spread| {
                common(size) as f64 / all as f64 * spread.count as f64 / count_of(side, size) as f64
            };
            let mixed = || side.by_size.iter().map(|(size, spread)| spread.each().times(weight(*size, spread))).sum();
            // Sizes that only the new run has would go unjudged if they were most of its work.
            if all * 2 >= new.timed().max(1) { Some(mixed()) } else { side.typical() }
        })
    }

    pub fn counted(&self) -> Count {
        self.rerun_count.into_iter().fold(Count::of(self.count), Count::with_rerun)
    }

    fn keep_fastest(&mut self, rerun: &Self) {
        self.rerun_count = Some(self.counted().with_rerun(rerun.counted()));
        // Like devices each have an entry for a size, in the same order in both.
        let mut again = BTreeMap::<Size, Vec<&Spread>>::new();
        rerun.by_size.iter().rev().for_each(|(size, spread)| again.entry(*size).or_default().push(spread));
        for (size, spread) in &mut self.by_size {
            again.get_mut(size).and_then(Vec::pop).into_iter().for_each(|rerun| spread.keep_fastest(rerun));
        }
    }
}

impl Measured {
    /// The same as [`Measured::of`], from the trace's cache if that is fresh. Otherwise the cache is filled.
    pub fn cached(name: String, trace: &Trace, progress: Progress<'_>) -> Self {
        let cache = Cache::new(trace, Kind::Diff);
        if let Some(measured) = cache.load() {
            return Self { name, ..measured };
        }
        let measured = Self::of(name, trace, progress);
        cache.store(&measured);
        measured.report.store_in(trace);
        measured
    }

    /// The cached measurements of a range, which can be had without the walks that limit the trace to that range.
    pub fn cached_for_range(name: &str, trace: &Trace, range: &str) -> Option<Self> {
        Some(Self { name: name.to_owned(), ..Cache::of_range(trace, Kind::Diff, Some(range)).load()? })
    }

    pub fn of(name: String, trace: &Trace, progress: Progress<'_>) -> Self {
        let add_commands = |mut gatherer: Gatherer, [commands]: [CommandReader<'_>; 1], run: &Run| {
            commands.for_each(|command, _| gatherer.command(command, run));
            gatherer
        };
        let new = || Gatherer { has_bursts: trace.overhead_budget().is_some(), ..Gatherer::default() };
        let (report, run, gatherer) = Report::beside(trace, new, add_commands, progress);

        let mut profiles = profile::of(trace).kernels;
        profiles.retain(|lines| !lines.lines.is_empty());
        // Where several launchers measured a kernel, the last, which had most time, stands.
        profiles.sort_by_key(|lines| lines.total_ns);
        let place = |lines: &KernelLines| (lines.name.clone(), lines.build.clone());
        let mut profiles_by_kernel = FxHashMap::<_, Vec<_>>::default();
        profiles.into_iter().for_each(|lines| profiles_by_kernel.entry(place(&lines)).or_default().push(lines));

        let mut kernels = BTreeMap::<_, Kernel>::new();
        for ((id, device), tally) in gatherer.kernels {
            let key = KernelKey::new(id, device, &run);
            let measured = profiles_by_kernel.get(&(key.name.clone(), key.build.clone()));
            let lines = measured.and_then(|all| all.iter().rfind(|lines| lines.device == run.devices[device].label));
            let kernel = kernels.entry(key).or_default();
            kernel.timings.merge(&tally.finish());
            gatherer
                .workloads
                .get(id)
                .into_iter()
                .for_each(|workload| kernel.workload.merge(workload, &run.devices[device]));
            kernel.lines = kernel.lines.take().or_else(|| lines.cloned());
        }
        let transfers = gatherer.transfers.into_iter().map(|(kind, tally)| (kind, tally.finish())).collect();
        let calls = gatherer.calls.into_iter().map(|(function, tally)| (function.name(), tally.finish())).collect();
        let mut ranges = BTreeMap::new();
        for (id, (timings, sample)) in
            gatherer.ranges.into_iter().enumerate().filter(|(_, (timings, _))| timings.count > 0)
        {
            let around =
                std::iter::successors(Some(&run.ranges[id]), |range| range.parent.map(|parent| &run.ranges[parent]));
            let path = around.map(|range| range.name.clone()).reduce(|inner, outer| format!("{outer} / {inner}"));
            let samples = Vec::from_iter(sample.in_order().map(|&ns| Sample { ns, parts: None }));
            ranges.insert(path.unwrap_or_default(), (timings, Paces::of(&samples)));
        }
        let paces = report.iterations.as_ref().map(|iterations| Paces::of(&iterations.samples)).unwrap_or_default();
        let (counts, has_bursts) = (figures::counts(&report), trace.overhead_budget().is_some());
        let free_cores = FreeCores::of(trace, report.is_on_cpus());
        let has_several_cores = trace.launchers.iter().any(|launcher| launcher.manifest.cores > Some(1));
        Self {
            name,
            has_several_cores,
            counts,
            report,
            kernels,
            transfers,
            calls,
            ranges,
            paces,
            reruns: 0,
            has_bursts,
            free_cores,
        }
    }

    /// Takes the better of each time from another run of the same program. Refuses one with other kernels.
    #[must_use]
    pub fn add_rerun(&mut self, rerun: &Self) -> bool {
        if !self.kernels.keys().eq(rerun.kernels.keys()) {
            return false;
        }
        for (kernel, again) in self.kernels.values_mut().zip(rerun.kernels.values()) {
            kernel.timings.keep_fastest(&again.timings);
        }
        for (own, again) in [(&mut self.transfers, &rerun.transfers), (&mut self.calls, &rerun.calls)] {
            for (name, timings) in own {
                again.get(name).into_iter().for_each(|again| timings.keep_fastest(again));
            }
        }
        for (name, (_, paces)) in &mut self.ranges {
            rerun.ranges.get(name).into_iter().for_each(|(_, again)| paces.add_rerun(again));
        }
        for (name, count) in &mut self.counts {
            rerun.counts.get(name).into_iter().for_each(|&again| *count = count.with_rerun(again));
        }
        self.paces.add_rerun(&rerun.paces);
        self.free_cores = self.free_cores.with_rerun(rerun.free_cores);
        self.reruns += 1;
        true
    }
}

impl KernelKey {
    fn new(kernel: KernelId, device: DeviceId, run: &Run) -> Self {
        let (variant, kernel, device) =
            (run.variants.get(&kernel).cloned(), &run.kernels[kernel], &run.devices[device]);
        let build = kernel.build.map(|build| &run.builds[build]);
        Self {
            name: kernel.name.clone(),
            build: build.map(|build| build.id.clone()),
            options: build.map(|build| build.options.clone()),
            variant,
            device: device.name.clone().unwrap_or_else(|| device.label.clone()),
        }
    }
}

#[derive(Default)]
struct Tally {
    timings: Timings,
    by_size: BTreeMap<Size, CommandDurations>,
}

impl Tally {
    #[inline]
    fn add(&mut self, size: Size, duration_ns: Option<u64>) {
        self.timings.count += 1;
        add(&mut self.timings.total_ns, duration_ns);
        duration_ns.into_iter().for_each(|ns| self.durations(size).all.add(ns));
    }

    #[inline]
    fn add_command(&mut self, size: Size, command: &Command, has_bursts: bool) {
        self.timings.count += 1;
        add(&mut self.timings.total_ns, command.cost_ns());
        // A size that is never timed would only use up one of the few places.
        if command.duration_ns().is_some() || has_bursts && self.by_size.contains_key(&size) {
            self.durations(size).add(command, has_bursts);
        }
    }

    #[inline]
    fn durations(&mut self, size: Size) -> &mut CommandDurations {
        let size = size.filter(|_| self.by_size.len() < SIZES_KEPT || self.by_size.contains_key(&size));
        self.by_size.entry(size).or_default()
    }

    fn finish(self) -> Timings {
        let spread = |(size, mut durations): (Size, CommandDurations)| {
            let mut spread = Spread::of(durations.representative())?;
            spread.count = durations.all.count;
            Some((size, spread))
        };
        Timings { by_size: self.by_size.into_iter().filter_map(spread).collect(), ..self.timings }
    }
}

#[derive(Default)]
struct Gatherer {
    has_bursts: bool,
    kernels: BTreeMap<(KernelId, DeviceId), Tally>,
    /// By kernel.
    workloads: Vec<Workload>,
    transfers: BTreeMap<&'static str, Tally>,
    calls: FxHashMap<Function, Tally>,
    /// By range.
    ranges: Vec<(Timings, Thinned<u64>)>,
}

impl Visitor for Gatherer {
    const SEES_ARGUMENTS_BEGIN: bool = false;
    const SEES_ARGUMENT_VALUES: bool = true;
    const TAKES_ROUTINE_CALLS: bool = true;

    #[inline]
    fn argument_value(&mut self, kernel: KernelId, index: u64, value: u64) {
        entry(&mut self.workloads, kernel).add_argument(index, value);
    }

    #[inline]
    fn routine_call(&mut self, call: &RoutineCall, _: Option<u64>, _: &Run) {
        self.calls.entry(call.function).or_default().add(None, Some(call.duration_ns()));
    }

    #[inline]
    fn routine_launch(&mut self, call: &RoutineCall, _: &Launch<'_>, run: &Run) {
        self.routine_call(call, None, run);
    }

    #[inline]
    fn call(&mut self, call: &Call<'_>, _: &Run) {
        if !call.hidden {
            let tally = self.calls.entry(call.function).or_default();
            // Rows that stand for many calls have sizes of their own, so as not to pass for slow calls.
            tally.add((call.repeats > 1).then_some(call.repeats), call.duration_ns());
            tally.timings.count += call.repeats - 1;
        }
    }

    fn repeats(&mut self, _: usize, function: Function, count: u64, _: u64) {
        self.calls.entry(function).or_default().timings.count += count;
    }

    fn range(&mut self, range: &MarkedRange, _: &Run) {
        let ((timings, sample), ns) =
            (entry(&mut self.ranges, range.name), range.end_ns.saturating_sub(range.start_ns));
        timings.count += 1;
        add(&mut timings.total_ns, Some(ns));
        sample.add(timings.count, || ns);
    }

    fn command(&mut self, command: &Command, _: &Run) {
        if let Some(kernel) = command.kernel {
            let items = command.shape.map(|shape| shape.items());
            command.shape.into_iter().for_each(|shape| entry(&mut self.workloads, kernel).add_shape(shape));
            self.kernels.entry((kernel, command.device)).or_default().add_command(items, command, self.has_bursts);
        } else if command.work.is_transfer() {
            let tally = self.transfers.entry(command.work.name()).or_default();
            tally.add_command(command.bytes, command, self.has_bursts);
            add(&mut tally.timings.bytes, command.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use clscope_format::api::Work;
    use clscope_format::record::DeviceTimes;
    use clscope_model::{Outcome, Times};

    use super::*;

    #[test]
    fn sizes_that_were_never_timed_leave_room_for_those_that_were() {
        let launch = |outcome| Command {
            call: 0,
            process: 0,
            function: Function::clEnqueueNDRangeKernel,
            work: Work::Kernel,
            queue: 0,
            device: 0,
            kernel: Some(0),
            shape: None,
            local_argument_bytes: 0,
            bytes: None,
            site: None,
            range: None,
            capture: None,
            enqueued_ns: 0,
            outcome,
        };
        let (mut tally, raw) = (Tally::default(), DeviceTimes { end: 5, ..DeviceTimes::default() });
        (0..SIZES_KEPT as u64).for_each(|size| tally.add_command(Some(size), &launch(Outcome::Skipped(None)), false));
        tally.add_command(Some(1000), &launch(Outcome::Timed(Times { host: raw, raw, adjusted: false })), false);
        assert_eq!(Vec::from_iter(tally.finish().by_size.into_iter().map(|(size, _)| size)), [Some(1000)]);
    }
}
