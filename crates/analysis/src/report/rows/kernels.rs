//! The report's table of kernels.

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::manifest::Site;
use clscope_model::profile::Avoidable;
use clscope_model::{Device, KernelFacts, Shape};
use serde::Serialize;

use crate::counters::CounterColumns;
use crate::occupancy::{Occupancy, Resources};

/// One kernel of one build on one device. The times cover its timed dispatches.
#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct KernelRow {
    pub name: String,
    /// The name, and if several builds have it, what sets this one apart.
    pub display_name: String,
    pub build: Option<String>,
    pub device: String,
    /// Where in the host code most of its launches came from, and how many other places were seen.
    pub site: Option<Site>,
    pub other_sites: usize,
    pub count: u64,
    pub untimed: u64,
    pub total_ns: Option<u64>,
    /// Whether the totals include an estimate for the launches that `--time-every` skipped.
    pub estimated: bool,
    /// How far off `total_ns` then is, 19 times in 20.
    pub error_ns: Option<u64>,
    /// The kernel's share of all kernels' time.
    pub share: Option<f64>,
    pub min_ns: Option<u64>,
    pub median_ns: Option<u64>,
    pub p95_ns: Option<u64>,
    pub max_ns: Option<u64>,
    /// The launch sizes, the commonest first.
    pub sizes: Vec<SizeRow>,
    /// Dispatches whose sizes are not listed, because there were too many different ones.
    pub other_sizes: u64,
    /// The theoretical occupancy, for the size that took most time.
    pub occupancy: Option<f64>,
    pub resources: Occupancy,
    /// The driver's answers to `clGetKernelWorkGroupInfo`.
    pub work_group_info: KernelFacts,
    #[serde(flatten)]
    pub measured: CounterColumns,
    /// The avoidable costs that a replay found on the kernel's lines.
    #[serde(skip)]
    pub avoidable: Vec<Avoidable>,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct SizeRow {
    #[serde(flatten)]
    pub shape: Shape,
    pub local_argument_bytes: u64,
    pub count: u64,
    pub total_ns: Option<u64>,
}

impl KernelRow {
    /// The size that took most time.
    pub fn main_size(&self) -> Option<&SizeRow> {
        self.sizes.iter().rev().max_by_key(|size| size.total_ns)
    }

    /// Works out the occupancy again from what the compiled kernel uses. Its `__local` arguments are added here.
    /// `chosen_group_size` is the driver's, for launches that leave the choice to it.
    pub fn set_resources(&mut self, device: &Device, mut resources: Resources, chosen_group_size: Option<u64>) {
        let (size, info) = (self.main_size(), &self.work_group_info);
        let group_size =
            size.and_then(|size| size.shape.group_size()).or(info.required_group_size).or(chosen_group_size);
        let arguments = size.map_or(0, |size| size.local_argument_bytes);
        resources.local_bytes = resources.local_bytes.map(|bytes| bytes.saturating_add(arguments));
        self.resources = Occupancy::of(device, group_size, resources);
        self.occupancy = self.resources.occupancy;
    }
}
