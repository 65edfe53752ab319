//! The metrics that back ends report, each with its name, unit and meaning.

use serde::Serialize;

/// How a metric's value is to be read and shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "MetricUnit"))]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Count,
    Bytes,
    BytesPerSecond,
    Nanoseconds,
    /// A fraction, from 0 to 1.
    Share,
    /// A quotient that may exceed 1.
    Ratio,
}

/// A quantity that is measured for one dispatch. It means the same whichever back end measures it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Metric {
    /// The metric's key in JSON and in exports. It never changes.
    pub key: &'static str,
    pub name: &'static str,
    /// A short form of the name, for a table's column.
    pub heading: &'static str,
    pub unit: Unit,
    pub meaning: &'static str,
}

macro_rules! metrics {
    ($($constant:ident = $key:literal, $name:literal, $heading:literal, $unit:ident, $meaning:literal;)*) => {
        impl Metric {
            $(
                #[doc = $meaning]
                pub const $constant: Self =
                    Self { key: $key, name: $name, heading: $heading, unit: Unit::$unit, meaning: $meaning };
            )*

            /// Every metric, in the order in which tables show them.
            pub const ALL: &[Self] = &[$(Self::$constant),*];
        }
    };
}

metrics! {
    DRAM_BYTES_PER_SECOND = "dram_bytes_per_second", "DRAM bandwidth", "DRAM", BytesPerSecond,
        "The rate at which the device's memory was read and written.";
    DRAM_READ_BYTES = "dram_read_bytes", "DRAM read", "read", Bytes,
        "The bytes read from the device's memory.";
    DRAM_WRITE_BYTES = "dram_write_bytes", "DRAM written", "written", Bytes,
        "The bytes written to the device's memory.";
    CPU_NS = "cpu_ns", "CPU time", "CPU time", Nanoseconds,
        "The CPU time of all of the program's threads.";
    CORES_BUSY = "cores_busy", "Cores busy", "cores busy", Ratio,
        "The CPU time divided by the dispatch's duration.";
    INSTRUCTIONS = "instructions", "Instructions", "instructions", Count,
        "The instructions executed in the whole dispatch.";
    BUSY_SHARE = "busy_share", "Busy", "busy", Share,
        "The share of the time in which compute units had work.";
    ACHIEVED_OCCUPANCY = "achieved_occupancy", "Achieved occupancy", "occupied", Share,
        "The share of the wave slots that were in use while compute units had work.";
    L1_HIT_RATE = "l1_hit_rate", "L1 hit rate", "L1 hits", Share,
        "The share of look-ups that hit in the L1 cache.";
    L2_HIT_RATE = "l2_hit_rate", "L2 hit rate", "L2 hits", Share,
        "The share of look-ups that hit in the L2 cache.";
    CYCLES = "cycles", "Cycles", "cycles", Count,
        "The CPU cycles of all of the program's threads.";
    CACHE_MISSES = "cache_misses", "Cache misses", "cache misses", Count,
        "The misses in the CPU's last-level cache.";
    PAGE_FAULTS = "page_faults", "Page faults", "faults", Count,
        "The page faults of all of the program's threads.";
    OPERATIONS = "operations", "Operations", "operations", Count,
        "The operations in the source, less those that a compiler would fold or hoist.";
    FLOAT_OPERATIONS = "float_operations", "Float operations", "float operations", Count,
        "The floating-point operations of either precision. A multiply-add is two.";
    GLOBAL_BYTES = "global_bytes", "Global memory accessed", "global", Bytes,
        "The bytes of global memory that the source reads and writes.";
}

impl Metric {
    /// The metrics that a GPU's hardware counters should give.
    pub const OF_GPUS: [Self; 8] = [
        Self::DRAM_READ_BYTES,
        Self::DRAM_WRITE_BYTES,
        Self::DRAM_BYTES_PER_SECOND,
        Self::L1_HIT_RATE,
        Self::L2_HIT_RATE,
        Self::INSTRUCTIONS,
        Self::BUSY_SHARE,
        Self::ACHIEVED_OCCUPANCY,
    ];
    /// The metrics that a CPU's hardware counters should give.
    pub const OF_CPUS: [Self; 6] =
        [Self::CPU_NS, Self::CORES_BUSY, Self::PAGE_FAULTS, Self::CYCLES, Self::INSTRUCTIONS, Self::CACHE_MISSES];
    /// The metrics that the `counts` method gives on any device, with no hardware counter.
    pub const COUNTED: [Self; 3] = [Self::OPERATIONS, Self::FLOAT_OPERATIONS, Self::GLOBAL_BYTES];
    /// The metrics that a table shows even when it is too narrow for the rest.
    pub const HEADLINE: [Self; 3] = [Self::DRAM_BYTES_PER_SECOND, Self::CPU_NS, Self::CORES_BUSY];
    /// The metrics that a timeline plots, in order. None of them grows with a dispatch's length.
    pub const PLOTTED: [Self; 5] =
        [Self::DRAM_BYTES_PER_SECOND, Self::ACHIEVED_OCCUPANCY, Self::L1_HIT_RATE, Self::L2_HIT_RATE, Self::CORES_BUSY];

    /// The metric with this key. `None` for a key from another profiler's file, or from a later release.
    pub fn with_key(key: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|metric| metric.key == key)
    }

    pub fn is_counted(self) -> bool {
        Self::COUNTED.contains(&self)
    }
}
