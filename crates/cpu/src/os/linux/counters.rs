//! Counters that cover all of a process's threads, and its children.

use std::fs::File;
use std::io::{self, Read};

use clscope_model::counters::{Amounts, Quantity};
use perf_event_open_sys::bindings::*;

use super::perf::open_event;

const HARDWARE: [(Quantity, u32); 3] = [
    (Quantity::Cycles, PERF_COUNT_HW_CPU_CYCLES),
    (Quantity::Instructions, PERF_COUNT_HW_INSTRUCTIONS),
    (Quantity::CacheMisses, PERF_COUNT_HW_CACHE_MISSES),
];
const SOFTWARE: [(Quantity, u32); 2] =
    [(Quantity::CpuNs, PERF_COUNT_SW_TASK_CLOCK), (Quantity::PageFaults, PERF_COUNT_SW_PAGE_FAULTS)];

pub struct Counters(Vec<(Quantity, File)>);

impl Counters {
    /// They start to count in each child as it runs its program.
    pub fn of_children() -> Result<Self, String> {
        Self::open(1).map_err(|error| format!("perf events are forbidden here ({error})"))
    }

    pub fn of_this_process() -> io::Result<Self> {
        Self::open(0)
    }

    fn open(from_exec: u64) -> io::Result<Self> {
        let open = |kind: u32, (quantity, config): (Quantity, u32)| {
            let (size, read_format) =
                (size_of::<perf_event_attr>() as u32, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
            let mut settings = perf_event_attr {
                type_: kind,
                size,
                config: config.into(),
                read_format: read_format.into(),
                ..Default::default()
            };
            settings.set_disabled(from_exec);
            settings.set_enable_on_exec(from_exec);
            settings.set_inherit(1);
            settings.set_exclude_kernel(1);
            settings.set_exclude_hv(1);
            open_event(&mut settings, -1).map(|event| (quantity, event))
        };
        let software = SOFTWARE.into_iter().map(|event| open(PERF_TYPE_SOFTWARE, event));
        let hardware = HARDWARE.into_iter().map(|event| open(PERF_TYPE_HARDWARE, event)).filter(Result::is_ok);
        software.chain(hardware).collect::<io::Result<_>>().map(Self)
    }

    /// The totals so far. A counter that has had to take turns with others is scaled up.
    pub fn read(&self) -> Amounts {
        let mut totals = Amounts::UNKNOWN;
        for (quantity, event) in &self.0 {
            let mut words = [[0; 8]; 3];
            if (&*event).read_exact(words.as_flattened_mut()).is_ok() {
                let [count, enabled, running] = words.map(|word| u64::from_ne_bytes(word) as f64);
                totals[*quantity] = if running > 0.0 { count * enabled / running } else { 0.0 };
            }
        }
        totals
    }
}

/// What can be had of this process without perf events.
pub fn own_usage() -> Amounts {
    let (usage, mut totals) = (super::system::usage(libc::RUSAGE_SELF), Amounts::UNKNOWN);
    totals[Quantity::CpuNs] = super::system::cpu_ns(&usage) as f64;
    totals[Quantity::PageFaults] = (usage.ru_minflt + usage.ru_majflt) as f64;
    totals
}
