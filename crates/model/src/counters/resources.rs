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
        // Before Xe-HP, private arrays share their memory with spills. Drivers that are too old to give the registers count
        // them as spills, and later ones leave them out.
        let tells_spills_apart = facts.registers.is_some() || is_before_xe_hp == Some(false);
        let omits_arrays = facts.registers.is_some() && is_before_xe_hp == Some(true);
        let private_bytes = facts.private_bytes.filter(|&bytes| bytes > 0 || !omits_arrays);
        let outside_registers = private_bytes.map(|bytes| bytes.saturating_add(facts.spill_bytes.unwrap_or(0)));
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The answers are those of Intel's driver 26.27, or lack what an earlier clscope did not ask.
    #[test]
    fn intels_answers_are_divided_among_work_items_or_left_out() {
        let cases = [
            (Some([20, 4]), Some(32), Some(128), [0, 3712], [Some(116), Some(116), Some(32)]),
            (Some([30, 0]), Some(32), Some(64), [16384, 0], [Some(512), Some(0), Some(32)]),
            (Some([12, 0]), Some(32), Some(128), [0, 4864], [None, Some(152), Some(32)]),
            (None, None, None, [0, 2048], [None, None, None]),
        ];
        for (ip_version, sub_group_size, registers, [private, spilled], expected) in cases {
            let platform = Some("Intel(R) OpenCL Graphics".into());
            let device = Device { kind: Some("gpu"), platform, ip_version, ..Device::default() };
            let (preferred_multiple, private_bytes, spill_bytes) = (Some(32), Some(private), Some(spilled));
            let facts = KernelFacts {
                preferred_multiple,
                private_bytes,
                spill_bytes,
                sub_group_size,
                registers,
                ..KernelFacts::default()
            };
            let found = Resources::queried(&facts, &device);
            assert_eq!([found.private_bytes, found.spill_bytes, found.wave_size], expected, "{ip_version:?}");
        }
    }
}
