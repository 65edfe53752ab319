use std::cmp::Reverse;

use clscope_model::profile::Avoidable;
use clscope_model::{Command, Device, DeviceId, KernelFacts, KernelId, Outcome, Run, Shape};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::add;
use super::durations::Durations;
use crate::counters::CounterColumns;
use crate::occupancy::{Occupancy, Resources};

/// Some programs launch with another size every time.
const SHAPES_KEPT: usize = 64;

/// One kernel of one build on one device. The times cover its timed dispatches.
#[derive(Debug, Serialize)]
pub struct KernelRow {
    pub name: String,
    pub build: Option<String>,
    pub device: String,
    pub count: u64,
    pub untimed: u64,
    pub total_ns: Option<u64>,
    /// Whether the totals include an estimate for the launches that `--time-every` skipped.
    pub estimated: bool,
    /// How far off `total_ns` then is, 19 times in 20.
    pub error_ns: Option<u64>,
    /// Of all kernels' time.
    pub share: Option<f64>,
    pub min_ns: Option<u64>,
    pub median_ns: Option<u64>,
    pub p95_ns: Option<u64>,
    pub max_ns: Option<u64>,
    /// The commonest first.
    pub sizes: Vec<SizeRow>,
    /// Dispatches whose sizes are not listed, because there were too many different ones.
    pub other_sizes: u64,
    /// Theoretical, for the size that took most time.
    pub occupancy: Option<f64>,
    pub resources: Occupancy,
    /// The driver's own answers.
    pub work_group_info: KernelFacts,
    #[serde(flatten)]
    pub measured: CounterColumns,
    /// What a replay found that its lines could do without.
    #[serde(skip)]
    pub avoidable: Vec<Avoidable>,
}

impl KernelRow {
    /// The size that took most time.
    pub fn main_size(&self) -> Option<&SizeRow> {
        self.sizes.iter().rev().max_by_key(|size| size.total_ns)
    }

    /// Works out the occupancy again from what the compiled kernel uses. Its `__local` arguments are added here.
    /// `chosen_group_size` is the driver's, for launches that leave the choice to it.
    pub fn set_resources(&mut self, device: &Device, mut resources: Resources, chosen_group_size: Option<u64>) {
        let (size, facts) = (self.main_size(), &self.work_group_info);
        let group_size =
            size.and_then(|size| size.shape.group_size()).or(facts.required_group_size).or(chosen_group_size);
        let arguments = size.map_or(0, |size| size.local_argument_bytes);
        resources.local_bytes = resources.local_bytes.map(|bytes| bytes.saturating_add(arguments));
        self.resources = Occupancy::of(device, group_size, resources);
        self.occupancy = self.resources.occupancy;
    }
}

#[derive(Debug, Serialize)]
pub struct SizeRow {
    #[serde(flatten)]
    pub shape: Shape,
    pub local_argument_bytes: u64,
    pub count: u64,
    pub total_ns: Option<u64>,
}

#[derive(Default)]
struct Tally {
    count: u64,
    total_ns: Option<u64>,
    skipped: u64,
    durations: Durations,
    /// Count and time, by shape and the bytes of `__local` arguments.
    shapes: FxHashMap<(Shape, u64), (u64, Option<u64>)>,
    other_shapes: u64,
}

#[derive(Default)]
pub struct Kernels(FxHashMap<(KernelId, DeviceId), Tally>);

impl Kernels {
    #[inline]
    pub fn command(&mut self, command: &Command) {
        let Some(kernel) = command.kernel else { return };
        let tally = self.0.entry((kernel, command.device)).or_default();
        tally.count += 1;
        tally.skipped += u64::from(matches!(command.outcome, Outcome::Skipped(_)));
        add(&mut tally.total_ns, command.cost_ns());
        command.duration_ns().into_iter().for_each(|ns| tally.durations.add(ns));
        let Some(shape) = command.shape else { return };
        let key = (shape, command.local_argument_bytes);
        if let Some((count, total_ns)) = tally.shapes.get_mut(&key) {
            *count += 1;
            add(total_ns, command.cost_ns());
        } else if tally.shapes.len() < SHAPES_KEPT {
            tally.shapes.insert(key, (1, command.cost_ns()));
        } else {
            tally.other_shapes += 1;
        }
    }

    pub fn rows(self, run: &Run) -> Vec<KernelRow> {
        let all_ns: f64 = self.0.values().filter_map(|tally| tally.total_ns).map(|ns| ns as f64).sum();
        let mut tallies = Vec::from_iter(self.0);
        tallies.sort_by_key(|(key, tally)| (Reverse(tally.total_ns), *key));
        let row = |((kernel, device), mut tally): ((KernelId, DeviceId), Tally)| {
            let size = |((shape, local_argument_bytes), (count, total_ns))| SizeRow {
                shape,
                local_argument_bytes,
                count,
                total_ns,
            };
            let mut sizes: Vec<_> = tally.shapes.into_iter().map(size).collect();
            sizes.sort_by_key(|size| (Reverse(size.count), size.shape, size.local_argument_bytes));
            let facts = run.kernel_facts.get(&(kernel, device)).copied().unwrap_or_default();
            let mut row = KernelRow {
                name: run.kernels[kernel].name.clone(),
                build: run.kernels[kernel].build.map(|build| run.builds[build].id.clone()),
                device: run.devices[device].label.clone(),
                count: tally.count,
                untimed: tally.count - tally.durations.count,
                total_ns: tally.total_ns,
                estimated: tally.skipped > 0,
                error_ns: run
                    .samples
                    .get(&(kernel, device))
                    .filter(|_| tally.skipped > 0)
                    .and_then(|sample| sample.error_ns(tally.skipped)),
                share: tally.total_ns.filter(|_| all_ns > 0.0).map(|ns| ns as f64 / all_ns),
                min_ns: tally.durations.quantile(0.0),
                median_ns: tally.durations.quantile(0.5),
                p95_ns: tally.durations.quantile(0.95),
                max_ns: tally.durations.quantile(1.0),
                sizes,
                other_sizes: tally.other_shapes,
                occupancy: None,
                resources: Occupancy::default(),
                work_group_info: facts,
                measured: CounterColumns::default(),
                avoidable: Vec::new(),
            };
            row.set_resources(&run.devices[device], Resources::queried(&facts, &run.devices[device]), None);
            row
        };
        tallies.into_iter().map(row).collect()
    }
}
