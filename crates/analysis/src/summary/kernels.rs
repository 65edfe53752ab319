use std::cmp::Reverse;

use clscope_model::{Command, DeviceId, KernelId, Run, Trace};

use super::{CommandDurations, add};
use crate::by_kernel::ByKernel;
use crate::counters::CounterColumns;
use crate::occupancy::{Occupancy, Resources};
use crate::report::rows::{KernelRow, SizeRow};

/// Some programs launch with another size every time.
const SHAPES_KEPT: usize = 64;

#[derive(Default)]
struct Tally {
    count: u64,
    total_ns: Option<u64>,
    durations: CommandDurations,
    /// The latest first.
    sizes: Vec<SizeRow>,
    other_shapes: u64,
}

pub struct Kernels {
    tallies: ByKernel<Tally>,
    has_bursts: bool,
}

impl Kernels {
    pub fn new(trace: &Trace) -> Self {
        Self { tallies: ByKernel::default(), has_bursts: trace.overhead_budget().is_some() }
    }

    #[inline]
    pub fn command(&mut self, command: &Command) {
        let Some(kernel) = command.kernel else { return };
        let tally = self.tallies.entry(kernel, command.device);
        tally.count += 1;
        add(&mut tally.total_ns, command.cost_ns());
        tally.durations.add(command, self.has_bursts);
        let Some(shape) = command.shape else { return };
        let local_argument_bytes = command.local_argument_bytes;
        let is_same = |size: &SizeRow| size.shape == shape && size.local_argument_bytes == local_argument_bytes;
        if let Some(place) = tally.sizes.iter().position(is_same) {
            if place > 0 {
                tally.sizes.swap(0, place);
            }
            tally.sizes[0].count += 1;
            add(&mut tally.sizes[0].total_ns, command.cost_ns());
        } else if tally.sizes.len() < SHAPES_KEPT {
            tally.sizes.push(SizeRow { shape, local_argument_bytes, count: 1, total_ns: command.cost_ns() });
        } else {
            tally.other_shapes += 1;
        }
    }

    pub fn rows(self, run: &Run) -> Vec<KernelRow> {
        let all_ns: f64 = self.tallies.iter().filter_map(|(_, tally)| tally.total_ns).map(|ns| ns as f64).sum();
        let mut tallies = self.tallies.into_vec();
        tallies.sort_by_key(|(key, tally)| (Reverse(tally.total_ns), *key));
        let row = |((kernel, device), mut tally): ((KernelId, DeviceId), Tally)| {
            let mut sizes = tally.sizes;
            sizes.sort_by_key(|size| (Reverse(size.count), size.shape, size.local_argument_bytes));
            let facts = run.kernel_facts.get(&(kernel, device)).copied().unwrap_or_default();
            let sites = run.sites_of_kernels.get(&kernel);
            let mut row = KernelRow {
                name: run.kernels[kernel].name.clone(),
                display_name: run.display_name(kernel),
                site: run.site_of_kernel(kernel).cloned(),
                other_sites: sites.map_or(0, |sites| sites.iter().count().saturating_sub(1)),
                build: run.kernels[kernel].build.map(|build| run.builds[build].id.clone()),
                device: run.devices[device].label.clone(),
                count: tally.count,
                untimed: tally.count - tally.durations.all.count,
                total_ns: tally.total_ns,
                estimated: tally.durations.skipped > 0,
                error_ns: run
                    .samples
                    .get(&(kernel, device))
                    .filter(|_| tally.durations.skipped > 0)
                    .and_then(|sample| sample.error_ns(tally.durations.skipped)),
                share: tally.total_ns.filter(|_| all_ns > 0.0).map(|ns| ns as f64 / all_ns),
                min_ns: tally.durations.all.quantile(0.0),
                median_ns: tally.durations.representative().quantile(0.5),
                p95_ns: tally.durations.representative().quantile(0.95),
                max_ns: tally.durations.all.quantile(1.0),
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
