//! AMD's Vega, CDNA and RDNA GPUs. On RDNA the unit is a pair of compute units, which is what a group runs on
//! unless it was compiled with `-mcumode`.

use super::{Calculator, Resources, Room, fitting, waves_by_local_memory};

pub const SIMDS: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Processor {
    is_rdna: bool,
    waves_per_simd: u64,
    /// The vector registers on each SIMD, for waves of 64; and how many a wave gets at a time.
    vector_registers: (u64, u64),
}

impl Processor {
    /// The processor that a device's name gives, such as `gfx90a:sramecc+:xnack-`.
    pub fn named(name: &str) -> Option<Self> {
        let model = name.strip_prefix("gfx")?.split(':').next()?;
        let (waves_per_simd, vector_registers) = match u32::from_str_radix(model, 16).ok()? {
            0x90a | 0x940..=0x942 => (8, (512, 8)),
            0x900..=0x90c => (10, (256, 4)),
            0x1010..=0x1013 => (20, (512, 4)),
            0x1100 | 0x1101 | 0x1151 | 0x1200 | 0x1201 => (16, (768, 12)),
            0x1030..=0x1036 | 0x1102 | 0x1103 | 0x1150..=0x1153 => (16, (512, 8)),
            _ => return None,
        };
        Some(Self { is_rdna: !model.starts_with('9'), waves_per_simd, vector_registers })
    }
}

impl Calculator for Processor {
    fn room(&self, group_size: u64, resources: &Resources) -> Room {
        const SCALAR_REGISTERS: u64 = 800;
        let (barriers, local_bytes) = if self.is_rdna { (32, 128 << 10) } else { (16, 64 << 10) };
        let wave_size = if self.is_rdna && resources.wave_size != Some(64) { 32 } else { 64 };
        let (waves, max_waves) = (group_size.div_ceil(wave_size).max(1), SIMDS * self.waves_per_simd);
        let ((registers, granule), scale) = (self.vector_registers, 64 / wave_size);
        let by_vectors = |used| SIMDS * fitting(registers * scale, used, granule * scale);
        // RDNA has a full set for every wave.
        let scalars = resources.scalar_registers.filter(|_| !self.is_rdna);
        Room {
            max_waves,
            waves_per_group: waves,
            // A group of one wave needs no barrier.
            by_groups: waves * (max_waves / waves).min(if waves == 1 { max_waves } else { barriers }),
            by_vector_registers: resources.vector_registers.map(by_vectors),
            by_scalar_registers: scalars.map(|used| SIMDS * fitting(SCALAR_REGISTERS, used, 1)),
            by_local_memory: waves_by_local_memory(local_bytes, resources, waves),
        }
    }
}
