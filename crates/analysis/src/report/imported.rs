//! Fits a report to what another profiler's files state, and to what they lack.

use clscope_format::problem::Code;
use clscope_model::counters::Source;
use clscope_model::import::{Import, StatedKernel};
use rustc_hash::FxHashMap;

use crate::Report;
use crate::occupancy::{Limiter, Occupancy};
use crate::summary::KernelRow;

impl Report {
    pub(crate) fn add_import(&mut self, import: &Import) {
        let stated: FxHashMap<_, _> =
            import.kernels.iter().map(|kernel| ((&*kernel.name, &*kernel.device), kernel)).collect();
        for row in &mut self.kernels {
            state(row, stated.get(&(&*row.name, &*row.device)).copied().unwrap_or(&StatedKernel::default()));
        }
        // The importer has said why these have no times. The program is not to blame.
        self.problems.retain(|problem| !problem.is(Code::UnfinishedCommands));
        if !import.coverage.has_calls {
            self.calls.clear();
        }
        self.run.imported = Some(import.coverage.clone());
    }

    /// Whether the start times are real, as they are unless the run was imported from a table of durations.
    pub fn has_timeline(&self) -> bool {
        self.run.imported.as_ref().is_none_or(|coverage| coverage.has_timeline)
    }

    pub fn has_calls(&self) -> bool {
        self.run.imported.as_ref().is_none_or(|coverage| coverage.has_calls)
    }

    /// Whether the run's transfers are known. Most imported tables list only dispatches.
    pub fn has_transfers(&self) -> bool {
        self.has_calls() || !self.transfers.is_empty()
    }

    pub fn has_kernel_times(&self) -> bool {
        let has_none = self.has_calls() && self.kernels.is_empty();
        self.run.imported.is_none() || has_none || self.kernels.iter().any(|row| row.total_ns.is_some())
    }
}

fn state(row: &mut KernelRow, kernel: &StatedKernel) {
    const LIMITERS: [Limiter; 4] =
        [Limiter::GroupSize, Limiter::VectorRegisters, Limiter::ScalarRegisters, Limiter::LocalMemory];
    const NO_FILE: &str = "Only an .occupancy file gives a kernel's occupancy, and none has it for this one.";
    row.measured.counters = kernel.counters.iter().map(|(name, &value)| (name.clone(), Some(value))).collect();
    row.measured.counter_sources = kernel.counters.keys().map(|name| (name.clone(), Source::File)).collect();
    let limits = std::iter::zip(kernel.waves, LIMITERS).filter_map(|(waves, limiter)| Some((waves?, limiter)));
    let tightest = limits.min_by_key(|&(waves, _)| waves).map(|(_, limiter)| limiter);
    row.occupancy = kernel.occupancy;
    row.resources = Occupancy {
        resources: kernel.resources,
        group_size: kernel.group_size.or(row.resources.group_size),
        occupancy: kernel.occupancy,
        at_most: kernel.occupancy,
        limited_by: tightest.filter(|_| kernel.occupancy.is_some_and(|share| share < 1.0)),
        other_group_sizes: Vec::new(),
        reasons: Vec::from_iter(kernel.occupancy.is_none().then_some(NO_FILE)),
    };
}
