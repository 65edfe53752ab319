use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use crate::{Device, KernelFacts};

/// What a compiled kernel uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Resources {
    /// Registers for each work-item. These are NVIDIA's only kind.
    pub vector_registers: Option<u64>,
    /// Registers for each wave.
    pub scalar_registers: Option<u64>,
    /// The bytes of spilled registers, for each work-item.
    pub spill_bytes: Option<u64>,
    /// The local memory of each work-group.
    pub local_bytes: Option<u64>,
    /// Each work-item's private memory outside registers. Spills are part of it.
    pub private_bytes: Option<u64>,
    pub wave_size: Option<u64>,
}

impl Resources {
    /// A kernel's resources, as far as standard queries give them.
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
