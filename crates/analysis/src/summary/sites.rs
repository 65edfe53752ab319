use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_format::api::{Function, Role, Work};
use clscope_model::{Call, Command, KernelId, RoutineCall, Run, SiteId};

use super::add;
use crate::report::rows::{Cost, SiteRow};

#[derive(Default)]
pub struct Sites(BTreeMap<(SiteId, Function, Option<KernelId>), Cost>);

impl Sites {
    #[inline(always)]
    pub fn call(&mut self, call: &Call<'_>) {
        let Some(site) = call.site else { return };
        let launches = call.function.spec().role == Role::Enqueue(Work::Kernel);
        let kernel = call.kernel().filter(|_| launches).and_then(|kernel| kernel.id);
        let cost = self.0.entry((site, call.function, kernel)).or_default();
        cost.count += call.repeats;
        cost.errors += u64::from(call.error().is_some());
        add(&mut cost.total_ns, call.duration_ns());
    }

    #[inline(always)]
    pub fn routine_call(&mut self, call: &RoutineCall) {
        let Some(site) = call.site else { return };
        let cost = self.0.entry((site, call.function, call.kernel)).or_default();
        cost.count += 1;
        add(&mut cost.total_ns, Some(call.duration_ns()));
    }

    #[inline]
    pub fn command(&mut self, command: &Command) {
        if let Some(cost) = command.site.and_then(|site| self.0.get_mut(&(site, command.function, command.kernel))) {
            add(&mut cost.device_ns, command.cost_ns());
        }
    }

    pub fn rows(self, run: &Run) -> Vec<SiteRow> {
        let row = |((site, function, kernel), cost): ((SiteId, Function, Option<KernelId>), Cost)| SiteRow {
            site: run.sites[site].clone(),
            name: function.name(),
            kernel: kernel.map(|kernel| run.kernels[kernel].name.clone()),
            cost,
        };
        let mut rows: Vec<_> = self.0.into_iter().map(row).collect();
        rows.sort_by_key(|row| Reverse(row.cost.total_ns.max(row.cost.device_ns)));
        rows
    }
}
