//! A job's ranks, side by side.

use clscope_format::api::Work;
use clscope_model::manifest::Manifest;
use clscope_model::{Call, Command, RoutineCall, Run, Trace};

use super::entry;
use crate::report::rows::{Cluster, Load, RankRow};

/// Between reading the wall clock and the trace's own.
const READING_NS: u64 = 10_000;

/// Each launcher's load. It stays empty for a process that is no rank.
#[derive(Default)]
pub struct Ranks(Vec<Load>);

impl Ranks {
    #[inline(always)]
    fn load(&mut self, process: usize, run: &Run) -> Option<&mut Load> {
        let process = &run.processes[process];
        process.rank.map(|_| entry(&mut self.0, process.launcher))
    }

    #[inline(always)]
    pub fn call(&mut self, call: &Call<'_>, run: &Run) {
        if let Some(load) = self.load(call.process, run) {
            load.calls += 1;
            load.blocked_ns = load.blocked_ns.saturating_add(call.duration_ns().filter(|_| call.blocks()).unwrap_or(0));
        }
    }

    #[inline(always)]
    pub fn routine_call(&mut self, call: &RoutineCall, run: &Run) {
        self.load(call.process, run).into_iter().for_each(|load| load.calls += 1);
    }

    #[inline]
    pub fn command(&mut self, command: &Command, run: &Run) {
        let Some(load) = self.load(command.process, run) else { return };
        let ns = command.cost_ns().unwrap_or(0);
        match command.work {
            Work::Kernel => {
                (load.dispatches, load.kernel_ns) = (load.dispatches + 1, load.kernel_ns.saturating_add(ns))
            }
            work if work.is_transfer() => load.transfer_ns = load.transfer_ns.saturating_add(ns),
            _ => {}
        }
    }

    pub fn finish(mut self, trace: &Trace) -> Option<Cluster> {
        let rows = trace.launchers.iter().enumerate().filter_map(|(index, launcher)| {
            let Manifest { rank, ref host, exit_code, signal, start, end, .. } = launcher.manifest;
            let (start_ns, end_ns) = (launcher.ns(start?.ticks), end.map(|end| launcher.ns(end.ticks)));
            let load = *entry(&mut self.0, index);
            Some(RankRow { rank: rank?, host: host.clone(), exit_code, signal, start_ns, end_ns, load })
        });
        let mut ranks: Vec<_> = rows.collect();
        ranks.sort_by_key(|row| row.rank);
        let busiest = ranks.iter().max_by_key(|row| row.load.kernel_ns)?;
        let mean_ns = ranks.iter().map(|row| row.load.kernel_ns as f64).sum::<f64>() / ranks.len() as f64;
        let is_comparable = ranks.len() > 1 && busiest.load.kernel_ns > 0;
        let manifests: Vec<_> = trace.launchers.iter().map(|launcher| &launcher.manifest).collect();
        let hosts = std::collections::BTreeSet::from_iter(ranks.iter().map(|row| &row.host)).len();
        Some(Cluster {
            size: manifests.iter().filter_map(|manifest| manifest.ranks).max(),
            hosts,
            alignment_error_ns: alignment_error(&manifests, hosts > 1),
            imbalance: is_comparable.then(|| 1.0 - mean_ns / busiest.load.kernel_ns as f64),
            busiest_rank: is_comparable.then_some(busiest.rank),
            ranks,
        })
    }
}

/// The most by which two ranks' times may be out. Each is placed by the wall clock at its start, and then runs by its
/// own counter, which drifts.
fn alignment_error(manifests: &[&Manifest], has_several_hosts: bool) -> Option<u64> {
    let error = |manifest: &&Manifest| {
        let drift = || {
            let by_counter = manifest.end?.ns.saturating_sub(manifest.start?.ns);
            Some(manifest.end_unix_ns?.saturating_sub(manifest.start_unix_ns).abs_diff(by_counter))
        };
        let own = if has_several_hosts { manifest.clock_error_ns? } else { 0 };
        Some(own.saturating_add(drift().unwrap_or(0)).saturating_add(READING_NS))
    };
    let errors: Option<Vec<_>> = manifests.iter().map(error).collect();
    errors?.into_iter().max().map(|error| error.saturating_mul(2))
}
