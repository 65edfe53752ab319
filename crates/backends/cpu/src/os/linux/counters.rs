//! Counters that cover all of a process's threads, and its children.

use std::fs::File;
use std::io::{self, Read};

use clscope_model::counters::{Quantity, RawCounters};
use perf_event_open_sys::bindings::*;

use super::perf::open_event;
use super::pmus::CorePmus;

const HARDWARE: [(Quantity, u32); 3] = [
    (Quantity::Cycles, PERF_COUNT_HW_CPU_CYCLES),
    (Quantity::Instructions, PERF_COUNT_HW_INSTRUCTIONS),
    (Quantity::CacheMisses, PERF_COUNT_HW_CACHE_MISSES),
];
const SOFTWARE: [(Quantity, u32); 2] =
    [(Quantity::CpuNs, PERF_COUNT_SW_TASK_CLOCK), (Quantity::PageFaults, PERF_COUNT_SW_PAGE_FAULTS)];

/// The perf events of each quantity. One that the hardware counts has an event for each kind of core.
pub struct Counters(Vec<(Quantity, Vec<File>)>);

/// What an event has counted, for how long its threads have run, and for how much of that it has had a counter.
#[derive(Clone, Copy)]
struct Count {
    events: u64,
    enabled_ns: u64,
    running_ns: u64,
}

impl Counters {
    /// Opens counters that start in each child as it runs its program.
    pub fn of_children() -> Result<Self, String> {
        Self::open(1).map_err(|error| format!("perf events are forbidden here ({error})"))
    }

    pub fn of_this_process() -> io::Result<Self> {
        Self::open(0)
    }

    fn open(from_exec: u64) -> io::Result<Self> {
        let open = |kind: u32, config: u64| {
            let (size, read_format) =
                (size_of::<perf_event_attr>() as u32, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
            let mut settings =
                perf_event_attr { type_: kind, size, config, read_format: read_format.into(), ..Default::default() };
            settings.set_disabled(from_exec);
            settings.set_enable_on_exec(from_exec);
            settings.set_inherit(1);
            settings.set_exclude_kernel(1);
            settings.set_exclude_hv(1);
            open_event(&mut settings, -1)
        };
        let software = |(quantity, event): (_, u32)| Ok((quantity, vec![open(PERF_TYPE_SOFTWARE, event.into())?]));
        let pmus = CorePmus::of_this_machine();
        // On all kinds of core or on none: a part would pass for the whole.
        let hardware = |(quantity, event)| {
            let events = pmus.configs(event).into_iter().map(|config| open(PERF_TYPE_HARDWARE, config).ok());
            Some((quantity, events.collect::<Option<_>>()?))
        };
        let hardware = HARDWARE.into_iter().filter_map(hardware).map(Ok);
        SOFTWARE.into_iter().map(software).chain(hardware).collect::<io::Result<_>>().map(Self)
    }

    /// The totals so far.
    pub fn read(&self) -> RawCounters {
        let mut totals = RawCounters::UNKNOWN;
        for (quantity, events) in &self.0 {
            if let Ok(counts) = events.iter().map(Count::read).collect::<io::Result<Vec<_>>>() {
                totals[*quantity] = total(&counts);
            }
        }
        totals
    }
}

impl Count {
    fn read(mut event: &File) -> io::Result<Self> {
        let mut words = [[0; 8]; 3];
        event.read_exact(words.as_flattened_mut())?;
        let [events, enabled_ns, running_ns] = words.map(u64::from_ne_bytes);
        Ok(Self { events, enabled_ns, running_ns })
    }
}

/// The sum over all kinds of core, scaled up for any time in which other users had the counters. No part is scaled alone:
/// it does not run while the thread is on another kind of core, and that time is another part's.
fn total(counts: &[Count]) -> f64 {
    let sum = |field: fn(&Count) -> u64| counts.iter().map(field).sum::<u64>() as f64;
    let (events, running) = (sum(|count| count.events), sum(|count| count.running_ns));
    let enabled = counts.iter().map(|count| count.enabled_ns).max().unwrap_or(0) as f64;
    if running > 0.0 { events * (enabled / running).max(1.0) } else { 0.0 }
}

/// This process's counters, as far as they can be had without perf events.
pub fn own_usage() -> RawCounters {
    let (usage, mut totals) = (super::system::usage(libc::RUSAGE_SELF), RawCounters::UNKNOWN);
    totals[Quantity::CpuNs] = super::system::cpu_ns(&usage) as f64;
    totals[Quantity::PageFaults] = (usage.ru_minflt + usage.ru_majflt) as f64;
    totals
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ran(events: u64, running_ns: u64) -> Count {
        Count { events, enabled_ns: 1000, running_ns }
    }

    #[test]
    fn time_on_another_kind_of_core_is_not_scaled_for() {
        assert_eq!(total(&[ran(40, 10), ran(1980, 990)]), 2020.0);
        assert_eq!(total(&[ran(0, 0), ran(2000, 1000)]), 2000.0);
    }

    #[test]
    fn time_without_any_counter_is_scaled_for() {
        assert_eq!(total(&[ran(300, 250)]), 1200.0);
        assert_eq!(total(&[ran(400, 100), ran(800, 400)]), 2400.0);
    }
}
