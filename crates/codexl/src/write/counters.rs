//! The counter `.csv`.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};

use clscope_model::Outcome;
use clscope_model::counters::{Metric, Source, Values};
use rustc_hash::FxHashMap;

use super::dispatches::{Dispatch, Dispatches, cell};
use super::header::{self, Session, pair};
use crate::header::{CPU_IN_TABLES, as_word};

pub struct Counter {
    /// The column's name: AMD's where the meaning is the same, and otherwise clscope's own.
    pub name: &'static str,
    pub meaning: &'static str,
    /// clscope's metric, and the factor that gives the column's unit. `None` for a column that follows from the sizes.
    from: Option<(Metric, f64)>,
}

const fn amds(name: &'static str, from: Metric, factor: f64, meaning: &'static str) -> Counter {
    Counter { name, meaning, from: Some((from, factor)) }
}

const fn own(metric: Metric, meaning: &'static str) -> Counter {
    amds(metric.key, metric, 1.0, meaning)
}

pub const COUNTERS: [Counter; 14] = [
    Counter { name: "Wavefronts", meaning: "GPUs: the wavefronts or warps that the sizes make", from: None },
    amds("FetchSize", Metric::DRAM_READ_BYTES, 1.0 / 1024.0, "NVIDIA: kilobytes read from the device's memory"),
    amds("WriteSize", Metric::DRAM_WRITE_BYTES, 1.0 / 1024.0, "NVIDIA: kilobytes written to the device's memory"),
    amds("L1CacheHit", Metric::L1_HIT_RATE, 100.0, "NVIDIA: the percentage of look-ups that hit in L1"),
    amds("L2CacheHit", Metric::L2_HIT_RATE, 100.0, "NVIDIA: the percentage of look-ups that hit in L2"),
    own(Metric::DRAM_BYTES_PER_SECOND, "NVIDIA: the rate of reads and writes together"),
    own(Metric::BUSY_SHARE, "NVIDIA: the share of the time in which compute units had work, from 0 to 1"),
    own(Metric::ACHIEVED_OCCUPANCY, "NVIDIA: the share of the places for warps that were taken, from 0 to 1"),
    own(Metric::INSTRUCTIONS, "NVIDIA and CPUs: all instructions, not the mean for a work-item"),
    own(Metric::CPU_NS, "CPUs: the time of all threads"),
    own(Metric::CORES_BUSY, "CPUs: that time, over the dispatch's"),
    own(Metric::CYCLES, "CPUs: the cycles of all threads"),
    own(Metric::CACHE_MISSES, "CPUs: misses in the last cache"),
    own(Metric::PAGE_FAULTS, "CPUs: page faults"),
];

#[derive(Clone, Debug)]
pub struct CounterOptions {
    pub session: Session,
    pub separator: char,
    pub has_time: bool,
    /// The counters to write; if empty, all that have a value.
    pub counters: BTreeSet<String>,
}

pub struct CounterFile<'a> {
    dispatches: &'a Dispatches<'a>,
    options: &'a CounterOptions,
    /// Each dispatch's own counters, by process and the driver's start time.
    own_values: FxHashMap<(u64, u64), Values>,
    columns: Vec<&'static Counter>,
}

impl<'a> CounterFile<'a> {
    pub fn of(dispatches: &'a Dispatches<'a>, options: &'a CounterOptions) -> Self {
        let measured = clscope_analysis::counters::of(dispatches.trace).dispatches.into_iter();
        let own_values = measured.map(|dispatch| ((dispatch.pid, dispatch.raw_start_ns), dispatch.values)).collect();
        let file = Self { dispatches, options, own_values, columns: Vec::new() };
        let wanted =
            COUNTERS.iter().filter(|counter| options.counters.is_empty() || options.counters.contains(counter.name));
        let columns =
            wanted.filter(|counter| dispatches.rows.iter().any(|row| file.value(counter, row).is_some())).collect();
        Self { columns, ..file }
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|counter| counter.name == name)
    }

    fn own_values(&self, row: &Dispatch<'_>) -> Option<&Values> {
        let Outcome::Timed(times) = row.command.outcome else { return None };
        self.own_values.get(&(row.pid, times.raw.start))
    }

    /// Where a row's counters come from. The kernel's figures stand in for a dispatch's own only on a GPU, and if all
    /// its dispatches have the same size.
    fn source(&self, row: &Dispatch<'_>) -> Option<&'static str> {
        let kernels = row.kernel.measured.counter_sources.values().find(|&&source| source != Source::Counts);
        let kernels = kernels
            .filter(|_| row.kernel.sizes.len() == 1 && !row.device.is_cpu())
            .map(|&source| if source == Source::Replay { "replay" } else { "mean" });
        self.own_values(row).map(|_| "dispatch").or(kernels)
    }

    fn value(&self, counter: &Counter, row: &Dispatch<'_>) -> Option<f64> {
        let Some((Metric { key: name, .. }, factor)) = counter.from else { return wavefronts(row) };
        let value = match self.own_values(row) {
            Some(values) => values.get(name).copied(),
            None => self.source(row).and_then(|_| *row.kernel.measured.counters.get(name)?),
        };
        Some(value?.as_f64() * factor)
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let (mut out, CounterOptions { session, separator, has_time, .. }) = (BufWriter::new(out), self.options);
        let comments = [
            vec![pair("ProfileFileVersion", "5.6"), pair("API", "OpenCL")],
            header::program(self.dispatches.trace),
            header::devices(self.dispatches.devices(), *separator),
            session.pairs(),
            vec![pair("ListSeparator", separator)],
        ];
        comments.iter().flatten().try_for_each(|pair| writeln!(out, "{}", header::comment("#", pair)))?;

        let has_source = self.columns.iter().any(|counter| counter.from.is_some());
        let names =
            ["Method", "ExecutionOrder", "ThreadID", "CallIndex", "GlobalWorkSize", "WorkGroupSize"].into_iter();
        let names = names.chain(has_time.then_some("Time")).chain(["LocalMemSize", "VGPRs", "SGPRs", "ScratchRegs"]);
        let names =
            names.chain(self.columns.iter().map(|counter| counter.name)).chain(has_source.then_some("CountersFrom"));
        let between = format!("{separator} ");
        writeln!(out, "{}", Vec::from_iter(names).join(&between))?;

        let gpus = Vec::from_iter(self.dispatches.devices().filter(|device| !device.is_cpu()));
        for (row, order) in self.dispatches.rows.iter().zip(1_u64..) {
            let device = match gpus.iter().position(|gpu| gpu.label == row.device.label) {
                Some(number) => format!("{}{}", as_word(&header::label(row.device, *separator)), number + 1),
                None => CPU_IN_TABLES.to_owned(),
            };
            let (shape, resources) = (row.command.shape, row.resources());
            let mut cells = vec![
                format!("{}__k{}_{device}", as_word(&row.kernel.name), row.kernel_object),
                order.to_string(),
                row.thread.to_string(),
                row.call_index.to_string(),
                sizes(shape.as_ref().map_or(Some(&[1]), |shape| Some(shape.global())), 7),
                sizes(shape.as_ref().and_then(|shape| shape.local()), 5),
            ];
            cells.extend(
                has_time.then(|| cell(row.command.duration_ns().map(|ns| format!("{:15.5}", ns as f64 / 1e6)))),
            );
            cells.extend(
                [resources.local_bytes, resources.vector_registers, resources.scalar_registers, None].map(cell),
            );
            cells.extend(
                self.columns.iter().map(|counter| cell(self.value(counter, row).map(|value| format!("{value:12.2}")))),
            );
            cells.extend(has_source.then(|| cell(self.source(row))));
            writeln!(out, "{}", cells.join(&between))?;
        }
        out.flush()
    }
}

fn wavefronts(row: &Dispatch<'_>) -> Option<f64> {
    let (group_size, wave_size) = (row.group_size()?, row.resources().wave_size.filter(|&size| size > 0)?);
    let items = row.command.shape?.items();
    // Where the last groups are smaller, the count depends on their shape.
    items.is_multiple_of(group_size).then(|| (items / group_size.max(1)) as f64 * group_size.div_ceil(wave_size) as f64)
}

fn sizes(sizes: Option<&[u64]>, width: usize) -> String {
    let Some(sizes) = sizes else { return "NULL".to_owned() };
    let [x, y, z] = [0, 1, 2].map(|dimension| sizes.get(dimension).unwrap_or(&1));
    format!("{{{x:width$} {y:width$} {z:width$}}}")
}
