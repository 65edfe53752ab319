use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_model::{Command, DeviceId, KernelId, Run, Shape};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::durations::Durations;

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
    pub occupancy: Option<f64>,
    pub counters: BTreeMap<String, u64>,
}

#[derive(Debug, Serialize)]
pub struct SizeRow {
    #[serde(flatten)]
    pub shape: Shape,
    pub count: u64,
}

#[derive(Default)]
struct Tally {
    count: u64,
    durations: Durations,
    shapes: FxHashMap<Shape, u64>,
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
        command.duration_ns().into_iter().for_each(|ns| tally.durations.add(ns));
        let Some(shape) = command.shape else { return };
        if let Some(count) = tally.shapes.get_mut(&shape) {
            *count += 1;
        } else if tally.shapes.len() < SHAPES_KEPT {
            tally.shapes.insert(shape, 1);
        } else {
            tally.other_shapes += 1;
        }
    }

    pub fn rows(self, run: &Run) -> Vec<KernelRow> {
        let all_ns: f64 = self.0.values().filter_map(|tally| tally.durations.total).map(|ns| ns as f64).sum();
        let mut tallies = Vec::from_iter(self.0);
        tallies.sort_by_key(|(key, tally)| (Reverse(tally.durations.total), *key));
        let row = |((kernel, device), mut tally): ((KernelId, DeviceId), Tally)| {
            let mut sizes: Vec<_> = tally.shapes.into_iter().map(|(shape, count)| SizeRow { shape, count }).collect();
            sizes.sort_by_key(|size| (Reverse(size.count), size.shape));
            KernelRow {
                name: run.kernels[kernel].name.clone(),
                build: run.kernels[kernel].build.map(|build| run.builds[build].id.clone()),
                device: run.devices[device].label.clone(),
                count: tally.count,
                untimed: tally.count - tally.durations.count,
                total_ns: tally.durations.total,
                share: tally.durations.total.filter(|_| all_ns > 0.0).map(|ns| ns as f64 / all_ns),
                min_ns: tally.durations.quantile(0.0),
                median_ns: tally.durations.quantile(0.5),
                p95_ns: tally.durations.quantile(0.95),
                max_ns: tally.durations.quantile(1.0),
                sizes,
                other_sizes: tally.other_shapes,
                occupancy: None,
                counters: BTreeMap::new(),
            }
        };
        tallies.into_iter().map(row).collect()
    }
}
