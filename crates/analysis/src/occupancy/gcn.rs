//! AMD's GPUs before Vega, as AMD's own profilers worked them out for their `.occupancy` files.

use super::{Calculator, Resources, Room, fitting};

const WAVE: u64 = 64;

#[derive(Clone, Copy, Debug)]
pub struct ComputeUnit {
    pub max_waves: u64,
    /// The most resident groups of more than one wave, each of which needs a barrier.
    pub max_groups: u64,
    pub simds: u64,
    /// The vector registers on each SIMD.
    pub vector_registers: u64,
    /// The scalar registers on each SIMD, and how many a wave gets at a time.
    pub scalar_registers: Option<(u64, u64)>,
    pub local_bytes: u64,
}

impl ComputeUnit {
    /// The compute unit of graphics IP 6 to 8.
    pub fn of(generation: u64, local_bytes: u64) -> Option<Self> {
        let scalar_registers = match generation {
            6 | 7 => Some((512, 8)),
            8 => Some((800, 16)),
            _ => return None,
        };
        Some(Self { max_waves: 40, max_groups: 16, simds: 4, vector_registers: 256, scalar_registers, local_bytes })
    }

    /// The compute unit of the VLIW GPUs before GCN, which have no scalar registers.
    pub fn vliw(max_waves: u64, vector_registers: u64, local_bytes: u64) -> Self {
        Self { max_waves, max_groups: 8, simds: 1, vector_registers, scalar_registers: None, local_bytes }
    }
}

impl Calculator for ComputeUnit {
    fn room(&self, group_size: u64, resources: &Resources) -> Room {
        /// The scalar registers that hold the condition code.
        const HIDDEN_SCALARS: u64 = 2;
        let waves = group_size.div_ceil(WAVE).max(1);
        let is_gcn = self.scalar_registers.is_some();
        let groups = if is_gcn && waves == 1 { self.max_waves } else { self.max_groups };
        let by_scalars = |((all, granule), used): ((u64, u64), u64)| {
            self.simds * fitting(all, used.saturating_add(HIDDEN_SCALARS), granule)
        };
        let by_vectors = |used| self.simds * fitting(self.vector_registers, used, if is_gcn { 4 } else { 1 });
        let groups_by_local_memory = resources.local_bytes.and_then(|used| self.local_bytes.checked_div(used));
        Room {
            max_waves: self.max_waves,
            waves_per_group: waves,
            by_groups: groups.saturating_mul(waves).min(self.max_waves),
            by_vector_registers: resources.vector_registers.map(by_vectors),
            by_scalar_registers: self.scalar_registers.zip(resources.scalar_registers).map(by_scalars),
            by_local_memory: groups_by_local_memory.map(|groups| groups.saturating_mul(waves)),
        }
    }
}
