//! What the tables say of each kernel.

use std::collections::BTreeMap;

use clscope_format::problem::Code;
use clscope_format::record::DeviceTimes;
use clscope_model::counters::{DispatchCounters, Resources, Value};
use clscope_model::import::StatedKernel;
use clscope_model::{Problem, count_of};
use rustc_hash::FxHashSet;

use crate::header::Device;
use crate::table::counters::Dispatch;
use crate::table::occupancy::Entry;

/// What the model calls a device that has no name.
pub const UNKNOWN_DEVICE: &str = "unknown device";
const DISPATCHES_KEPT: usize = 100_000;

/// A group size, its local memory, and whether the occupancy is known.
type Variant = (Option<u64>, Option<u64>, bool);

#[derive(Default)]
struct Kernel {
    /// The sum of each counter, and over how many dispatches.
    counters: BTreeMap<String, (f64, u64)>,
    resources: Resources,
    /// The rows of the `.occupancy` file, with their work-items.
    occupancies: BTreeMap<Variant, (u64, Entry)>,
}

#[derive(Default)]
pub struct Stated {
    /// The kernels, by name and device.
    kernels: BTreeMap<(String, String), Kernel>,
    dispatches: Vec<DispatchCounters>,
    has_more_dispatches: bool,
}

impl Stated {
    fn kernel(&mut self, name: &str, device: Option<&Device>) -> &mut Kernel {
        let device = device.map_or(UNKNOWN_DEVICE, |device| &device.name);
        self.kernels.entry((name.to_owned(), device.to_owned())).or_default()
    }

    /// Adds a dispatch's counters. `times` name the dispatch in the trace, if it is in it.
    pub fn add_counters(&mut self, dispatch: Dispatch, times: Option<DeviceTimes>) {
        let kernel = self.kernel(&dispatch.kernel, dispatch.device.as_ref());
        if kernel.resources == Resources::default() {
            kernel.resources = dispatch.resources;
        }
        for (name, value) in &dispatch.counters {
            let (sum, count) = kernel.counters.entry(name.clone()).or_default();
            (*sum, *count) = (*sum + value, *count + 1);
        }
        let Some(DeviceTimes { start, end, .. }) = times.filter(|_| !dispatch.counters.is_empty()) else { return };
        if self.dispatches.len() == DISPATCHES_KEPT {
            self.has_more_dispatches = true;
        } else {
            let values = dispatch.counters.into_iter().map(|(name, value)| (name, Value::Ratio(value))).collect();
            self.dispatches.push(DispatchCounters {
                pid: 0,
                raw_start_ns: start,
                start_ns: start,
                end_ns: end,
                values,
            });
        }
    }

    pub fn add_occupancy(&mut self, entry: Entry) {
        let (kernel, items) = (self.kernel(&entry.kernel, entry.device.as_ref()), entry.items.unwrap_or(1));
        let (sum, _) = kernel
            .occupancies
            .entry((entry.group_size, entry.resources.local_bytes, entry.occupancy.is_some()))
            .or_insert((0, entry));
        *sum = sum.saturating_add(items);
    }

    /// Takes in the other kind of table.
    pub fn absorb(&mut self, other: Self) {
        for (key, other) in other.kernels {
            let kernel = self.kernels.entry(key).or_default();
            kernel.counters.extend(other.counters);
            kernel.occupancies.extend(other.occupancies);
            if kernel.resources == Resources::default() {
                kernel.resources = other.resources;
            }
        }
    }

    /// What the tables state, with the kernels that were not `launched` and so have no row to add to.
    pub fn finish(
        self,
        launched: &FxHashSet<(String, String)>,
        problems: &mut Vec<Problem>,
    ) -> (Vec<StatedKernel>, Vec<DispatchCounters>, Vec<String>) {
        problems.extend(self.has_more_dispatches.then(|| {
            let message =
                format!("Only the first {} keep counters of their own.", count_of(DISPATCHES_KEPT as u64, "dispatch"));
            Problem::note(Code::NoCounters, message, "Kernels' means cover them all.")
        }));
        let unmatched = self.kernels.keys().filter(|key| !launched.contains(key));
        let unmatched = unmatched.map(|(name, device)| format!("{name} on {device}")).collect();
        let kernels = self.kernels.into_iter().map(|((name, device), kernel)| {
            let mean = |(name, (sum, count)): (String, (f64, u64))| (name, Value::Ratio(sum / count as f64));
            let counters = kernel.counters.into_iter().map(mean).collect();
            let stated =
                StatedKernel { name, device, counters, resources: kernel.resources, ..StatedKernel::default() };
            match kernel.occupancies.into_values().max_by_key(|(items, entry)| (entry.occupancy.is_some(), *items)) {
                Some((_, Entry { resources, group_size, occupancy, waves, .. })) => {
                    StatedKernel { resources, group_size, occupancy, waves, ..stated }
                }
                None => stated,
            }
        });
        (kernels.collect(), self.dispatches, unmatched)
    }
}
