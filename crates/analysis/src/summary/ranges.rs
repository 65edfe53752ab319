//! What was done in each range that the program marked.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_format::api::Work;
use clscope_model::{Call, Command, KernelId, MarkedRange, RangeId, RoutineCall, Run};

use super::entry;
use crate::report::rows::{RangeKernel, RangeRow};

const KERNELS_LISTED: usize = 5;

#[derive(Clone, Default)]
struct Sums {
    count: u64,
    total_ns: u64,
    calls: u64,
    transfer_ns: u64,
    /// Dispatches, and their time.
    kernels: BTreeMap<KernelId, (u64, u64)>,
}

impl Sums {
    fn add_kernel(&mut self, kernel: KernelId, (count, ns): (u64, u64)) {
        let sum = self.kernels.entry(kernel).or_default();
        *sum = (sum.0 + count, sum.1.saturating_add(ns));
    }
}

#[derive(Default)]
pub struct Ranges(Vec<Sums>);

impl Ranges {
    pub fn range(&mut self, range: &MarkedRange) {
        let sums = entry(&mut self.0, range.name);
        sums.count += 1;
        sums.total_ns = sums.total_ns.saturating_add(range.end_ns.saturating_sub(range.start_ns));
    }

    #[inline(always)]
    pub fn call(&mut self, call: &Call<'_>) {
        call.range.into_iter().for_each(|range| entry(&mut self.0, range).calls += call.repeats);
    }

    #[inline(always)]
    pub fn routine_call(&mut self, call: &RoutineCall) {
        call.range.into_iter().for_each(|range| entry(&mut self.0, range).calls += 1);
    }

    #[inline]
    pub fn command(&mut self, command: &Command) {
        let Some(sums) = command.range.map(|range| entry(&mut self.0, range)) else { return };
        let ns = command.cost_ns().unwrap_or(0);
        match (command.work, command.kernel) {
            (Work::Kernel, Some(kernel)) => sums.add_kernel(kernel, (1, ns)),
            (work, _) if work.is_transfer() => sums.transfer_ns = sums.transfer_ns.saturating_add(ns),
            _ => {}
        }
    }

    /// The ranges' rows. Each is followed by those within it, the longest first.
    pub fn rows(mut self, run: &Run) -> Vec<RangeRow> {
        self.0.resize_with(run.ranges.len(), Sums::default);
        let mut children = BTreeMap::<Option<RangeId>, Vec<RangeId>>::new();
        for (id, name) in run.ranges.iter().enumerate().rev() {
            let own = self.0[id].clone();
            if own.count + own.calls > 0 || children.contains_key(&Some(id)) {
                children.entry(name.parent).or_default().push(id);
            }
            let Some(parent) = name.parent.map(|parent| &mut self.0[parent]) else { continue };
            (parent.calls, parent.transfer_ns) =
                (parent.calls + own.calls, parent.transfer_ns.saturating_add(own.transfer_ns));
            own.kernels.into_iter().for_each(|(kernel, sum)| parent.add_kernel(kernel, sum));
        }
        children.values_mut().for_each(|ids| ids.sort_by_key(|&id| self.0[id].total_ns));

        let (mut rows, mut next) = (Vec::new(), children.remove(&None).unwrap_or_default());
        while let Some(id) = next.pop() {
            rows.push(row(id, &self.0[id], run));
            next.extend(children.remove(&Some(id)).unwrap_or_default());
        }
        rows
    }
}

fn row(id: RangeId, sums: &Sums, run: &Run) -> RangeRow {
    let (name, &Sums { count, total_ns, calls, transfer_ns, ref kernels }) = (&run.ranges[id], sums);
    let (dispatches, kernel_ns) =
        kernels.values().fold((0, 0_u64), |all, own| (all.0 + own.0, all.1.saturating_add(own.1)));
    let mut kernels = Vec::from_iter(kernels);
    kernels.sort_by_key(|(_, (_, ns))| Reverse(*ns));
    let listed = |(&kernel, &(count, total_ns)): (&KernelId, &(u64, u64))| RangeKernel {
        name: run.kernels[kernel].name.clone(),
        display_name: run.display_name(kernel),
        count,
        total_ns,
    };
    RangeRow {
        name: name.name.clone(),
        group: name.group.clone(),
        depth: name.depth,
        count,
        total_ns,
        calls,
        dispatches,
        kernel_ns,
        transfer_ns,
        kernels: kernels.into_iter().take(KERNELS_LISTED).map(listed).collect(),
    }
}
