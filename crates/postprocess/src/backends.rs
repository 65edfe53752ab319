//! The list of back ends. No other file of this crate names one.

use clscope_backend::{Backend, Disassembler, LineCosts, LineMethod};
use clscope_model::Device;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Where several serve a device, the earlier is tried first.
static ALL: &[&dyn Backend] = &[
    &clscope_cpu::Cpu,
    &clscope_nvidia::Nvidia,
    &clscope_intel::IntelGpu,
    &clscope_amdgpu::AmdGpu,
    &clscope_counts::Counts,
];

/// A back end of the list. In a job, it travels as its name.
#[derive(Clone, Copy)]
pub struct Listed(&'static dyn Backend);

pub fn all() -> impl Iterator<Item = Listed> + Clone {
    ALL.iter().copied().map(Listed)
}

pub fn serving(device: &Device) -> impl Iterator<Item = Listed> + Clone {
    all().filter(|backend| backend.serves(device))
}

/// What reads the code that a platform builds for its GPUs.
pub fn disassembler(platform: &str) -> Option<Disassembler> {
    all().filter_map(|backend| backend.disassembler()).find(|disassembler| (disassembler.reads)(platform))
}

/// The kinds of device of the back ends that have some ability, for a message.
pub fn devices_with(has_ability: impl Fn(Listed) -> bool) -> Vec<&'static str> {
    all().filter(|&backend| has_ability(backend)).map(|backend| backend.devices()).collect()
}

impl Listed {
    pub fn line_method(self) -> Option<LineMethod> {
        self.line_costs().map(LineCosts::method)
    }
}

impl std::ops::Deref for Listed {
    type Target = dyn Backend;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl PartialEq for Listed {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Serialize for Listed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Listed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        all().find(|backend| backend.name() == name).ok_or_else(|| D::Error::custom(format!("no back end is {name}")))
    }
}

#[cfg(test)]
mod tests {
    use clscope_model::counters::Metric;

    use super::*;

    #[test]
    fn a_worker_finds_the_back_end_that_its_parent_chose() {
        for backend in all() {
            let found: Listed = serde_json::from_value(serde_json::json!(backend)).unwrap();
            assert_eq!(found.devices(), backend.devices());
            assert_eq!(all().filter(|&other| other == backend).count(), 1, "{}", backend.name());
        }
        assert!(serde_json::from_str::<Listed>("\"other\"").is_err());
    }

    #[test]
    fn presenters_can_describe_every_metric_of_every_back_end() {
        for &metric in all().filter_map(|backend| backend.counters()).flat_map(|counters| counters.metrics) {
            assert_eq!(Metric::with_key(metric.key), Some(metric));
        }
    }
}
