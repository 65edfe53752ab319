//! What calls cost, by the place in the host code that they came from.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_format::api::{Function, Role};
use clscope_model::{Call, Command, KernelId, RoutineCall, Run, SiteId};

use crate::apportion::{Apportioner, Class, Measure, Part};
use crate::report::rows::{Cost, HostLineRow, SiteRow};

#[derive(Default)]
pub struct Sites(Apportioner<SiteId>);

impl Sites {
    #[inline(always)]
    pub fn call(&mut self, call: &Call<'_>) {
        self.0.call(call, call.site);
    }

    #[inline(always)]
    pub fn routine_call(&mut self, call: &RoutineCall) {
        self.0.routine_call(call, call.site);
    }

    #[inline(always)]
    pub fn command(&mut self, command: &Command) {
        self.0.command(command, command.site);
    }

    pub fn rows(self, run: &Run) -> (Vec<SiteRow>, Vec<HostLineRow>) {
        if run.sites.is_empty() {
            return Default::default();
        }
        let mut by_call = BTreeMap::<(SiteId, Function, Option<KernelId>), Cost>::new();
        let mut by_line = BTreeMap::<Option<SiteId>, Cost>::new();
        for part in self.0.parts(|class| seen_elsewhere(class, run)) {
            let Class { function, kernel, .. } = part.class;
            part.place.into_iter().for_each(|site| by_call.entry((site, function, kernel)).or_default().add(&part));
            if part.place.is_some() || matches!(function.spec().role, Role::Enqueue(_) | Role::Wait | Role::Build) {
                by_line.entry(part.place).or_default().add(&part);
            }
        }
        let row = |((site, function, kernel), cost): ((SiteId, Function, Option<KernelId>), Cost)| SiteRow {
            site: run.sites[site].clone(),
            name: function.name(),
            kernel: kernel.map(|kernel| run.kernels[kernel].name.clone()),
            display_name: kernel.map(|kernel| run.display_name(kernel)),
            cost,
        };
        let mut calls = Vec::from_iter(by_call.into_iter().map(row));
        calls.sort_by_key(|row| row.cost.rank());
        let line =
            |(site, cost): (Option<SiteId>, Cost)| HostLineRow { site: site.map(|site| run.sites[site].clone()), cost };
        let mut lines = Vec::from_iter(by_line.into_iter().map(line));
        lines.sort_by_key(|row| row.cost.rank());
        (calls, lines)
    }
}

/// The sites of a class in the whole trace. Other functions than these get a stack only when they fail.
fn seen_elsewhere(class: Class, run: &Run) -> Vec<(SiteId, u64)> {
    let seen = match class.kernel {
        _ if class.failed || !matches!(class.function.spec().role, Role::Enqueue(_) | Role::Wait) => None,
        Some(kernel) => run.sites_of_kernels.get(&kernel),
        None => run.sites_of_functions.get(&class.function),
    };
    seen.into_iter().flat_map(|seen| seen.iter()).map(|(site, sightings)| (site, sightings.calls)).collect()
}

impl Cost {
    fn add(&mut self, part: &Part<SiteId>) {
        let known =
            |measure: Measure, if_any: Measure| (part[if_any] > 0 || part[measure] > 0).then_some(part[measure]);
        let calls = part[Measure::Calls];
        self.count = self.count.saturating_add(calls);
        self.errors = self.errors.saturating_add(if part.class.failed { calls } else { 0 });
        self.stacks = self.stacks.saturating_add(part.stacks);
        self.estimated |= !part.is_exact;
        self.is_divided |= part.is_divided;
        super::add(&mut self.total_ns, known(Measure::HostNs, Measure::Returned));
        super::add(&mut self.waiting_ns, known(Measure::WaitingNs, Measure::WaitingNs));
        super::add(&mut self.device_ns, known(Measure::DeviceNs, Measure::Timed));
        super::add(&mut self.bytes, known(Measure::Bytes, Measure::Bytes));
    }

    fn rank(&self) -> Reverse<Option<u64>> {
        Reverse(self.total_ns.max(self.device_ns))
    }
}
