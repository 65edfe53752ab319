//! AMD's Vega, CDNA and RDNA GPUs. On RDNA the unit is a pair of compute units, which is what a group runs on
//! unless it was compiled with `-mcumode`.

use super::{Calculator, Resources, Room, fitting};

pub const SIMDS: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Processor {
    is_rdna: bool,
    waves_per_simd: u64,
    /// The vector registers on each SIMD, for waves of 64; and how many a wave gets at a time.
    vector_registers: (u64, u64),
    /// The bytes of local memory; and how many a group gets at a time.
    local_memory: (u64, u64),
}

impl Processor {
    /// The processor that a device's name gives, such as `gfx90a:sramecc+:xnack-`.
    pub fn named(name: &str) -> Option<Self> {
        let model = name.strip_prefix("gfx")?.split(':').next()?;
        let number = u32::from_str_radix(model, 16).ok()?;
        let (waves_per_simd, vector_registers) = match number {
            0x90a | 0x940..=0x942 | 0x950 => (8, (512, 8)),
            0x900..=0x90c => (10, (256, 4)),
            0x1010..=0x1013 => (20, (512, 4)),
            0x1100 | 0x1101 | 0x1151 | 0x1200 | 0x1201 => (16, (768, 12)),
            0x1030..=0x1036 | 0x1102 | 0x1103 | 0x1150..=0x1153 => (16, (512, 8)),
            _ => return None,
        };
        let local_memory = match number {
            0x950 => (160 << 10, 1280),
            ..0x1000 => (64 << 10, 512),
            0x1000..0x1030 => (128 << 10, 512),
            _ => (128 << 10, 1024),
        };
        Some(Self { is_rdna: !model.starts_with('9'), waves_per_simd, vector_registers, local_memory })
    }
}

impl Calculator for Processor {
    fn room(&self, group_size: u64, resources: &Resources) -> Room {
        const SCALAR_REGISTERS: u64 = 800;
        let barriers = if self.is_rdna { 32 } else { 16 };
        let wave_size = if self.is_rdna && resources.wave_size != Some(64) { 32 } else { 64 };
        let (waves, max_waves) = (group_size.div_ceil(wave_size).max(1), SIMDS * self.waves_per_simd);
        let ((registers, granule), scale) = (self.vector_registers, 64 / wave_size);
        let by_vectors = |used| SIMDS * fitting(registers * scale, used, granule * scale);
        let by_local_memory = |used| waves.saturating_mul(fitting(self.local_memory.0, used, self.local_memory.1));
        // RDNA has a full set for every wave.
        let scalars = resources.scalar_registers.filter(|_| !self.is_rdna);
        Room {
            max_waves,
            waves_per_group: waves,
            // A group of one wave needs no barrier.
            by_groups: waves * (max_waves / waves).min(if waves == 1 { max_waves } else { barriers }),
            by_vector_registers: resources.vector_registers.map(by_vectors),
            by_scalar_registers: scalars.map(|used| SIMDS * fitting(SCALAR_REGISTERS, used, 1)),
            by_local_memory: resources.local_bytes.filter(|&used| used > 0).map(by_local_memory),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_memory_is_allotted_in_granules() {
        let cases = [
            ("gfx942", 12_800, 5),
            ("gfx942", 13_000, 4),
            ("gfx950:sramecc+:xnack-", 32_000, 5),
            ("gfx950", 32_001, 4),
            ("gfx1010", 26_000, 5),
            ("gfx1100", 26_000, 4),
        ];
        for (name, bytes, groups) in cases {
            let resources = Resources { local_bytes: Some(bytes), ..Resources::default() };
            assert_eq!(
                Processor::named(name).unwrap().room(64, &resources).resident_groups(),
                groups,
                "{name} {bytes}"
            );
        }
    }
}
