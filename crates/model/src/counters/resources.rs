use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use crate::{Device, KernelFacts};

/// What a compiled kernel uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(default)]
pub struct Resources {
    /// Registers for each work-item. These are NVIDIA's only kind. On Intel's GPUs, a hardware thread's allotment.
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
        if device.is_intel_gpu() {
            return Self::on_intel(facts, device);
        }
        Self {
            spill_bytes: facts.spill_bytes,
            local_bytes: facts.local_bytes,
            // CPU runtimes answer with a constant, or the size of a stack.
            private_bytes: facts.private_bytes.filter(|_| !device.is_cpu()),
            wave_size: facts.preferred_multiple.or(device.wave_size).filter(|_| !device.is_cpu()),
            ..Self::default()
        }
    }

    /// Intel's driver counts memory for a hardware thread, and prefers twice the SIMD width where units run in pairs.
    fn on_intel(facts: &KernelFacts, device: &Device) -> Self {
        const FIXED_REGISTERS: u64 = 128;
        let width = facts.sub_group_size.or(match facts.preferred_multiple {
            Some(8) => Some(8),
            Some(64) => Some(32),
            _ => None,
        });
        let for_each_item = |bytes: u64| if bytes == 0 { Some(0) } else { Some(bytes.div_ceil(width?.max(1))) };
        let is_before_xe_hp = device.ip_version.map(|version| version < [12, 50]);
        // Before Xe-HP, drivers that are too old to give the registers also count private arrays as spills.
        let tells_spills_apart = facts.registers.is_some() || is_before_xe_hp == Some(false);
        let outside_registers = facts.private_bytes.map(|bytes| bytes.saturating_add(facts.spill_bytes.unwrap_or(0)));
        Self {
            vector_registers: facts.registers.or((is_before_xe_hp == Some(true)).then_some(FIXED_REGISTERS)),
            scalar_registers: None,
            spill_bytes: facts.spill_bytes.filter(|&bytes| tells_spills_apart || bytes == 0).and_then(for_each_item),
            local_bytes: facts.local_bytes,
            private_bytes: outside_registers.and_then(for_each_item),
            wave_size: width,
        }
    }
}
