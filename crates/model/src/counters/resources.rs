use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use crate::{Device, KernelFacts};

/// What a compiled kernel uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Resources {
    /// For each work-item. These are NVIDIA's only kind.
    pub vector_registers: Option<u64>,
    /// For each wave.
    pub scalar_registers: Option<u64>,
    /// For each work-item.
    pub spill_bytes: Option<u64>,
    /// For each group.
    pub local_bytes: Option<u64>,
    /// For each work-item, outside registers. Spills are part of it.
    pub private_bytes: Option<u64>,
    pub wave_size: Option<u64>,
}

impl Resources {
    /// As far as standard queries go.
    pub fn queried(facts: &KernelFacts, device: &Device) -> Self {
        Self {
            spill_bytes: facts.spill_bytes,
            local_bytes: facts.local_bytes,
            // CPU runtimes answer with a constant, or the size of a stack.
            private_bytes: facts.private_bytes.filter(|_| !device.is_cpu()),
            wave_size: facts.preferred_multiple.or(device.wave_size).filter(|_| !device.is_cpu()),
            ..Self::default()
        }
    }
}
