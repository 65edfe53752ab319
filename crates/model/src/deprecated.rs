//! The released names of items that have since been renamed. Each is exported from the module that had it.

use crate::counters::{Metric, RawCounters};

#[deprecated = "renamed to `RawCounters`"]
pub type Amounts = RawCounters;

#[deprecated = "use `Metric::OF_GPUS`"]
pub const OF_GPUS: [&str; 8] = keys(Metric::OF_GPUS);
#[deprecated = "use `Metric::OF_CPUS`"]
pub const OF_CPUS: [&str; 6] = keys(Metric::OF_CPUS);
#[deprecated = "use `Metric::COUNTED`"]
pub const OF_ANY_DEVICE: [&str; 3] = keys(Metric::COUNTED);

const fn keys<const N: usize>(metrics: [Metric; N]) -> [&'static str; N] {
    let (mut keys, mut index) = ([""; N], 0);
    while index < N {
        keys[index] = metrics[index].key;
        index += 1;
    }
    keys
}

impl crate::Trace {
    #[deprecated(note = "renamed to `prepass_to_keep`")]
    pub fn survey_to_keep(&self) -> Option<(std::path::PathBuf, Vec<u8>)> {
        self.prepass_to_keep()
    }
}
