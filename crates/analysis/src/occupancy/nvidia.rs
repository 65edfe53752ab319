//! NVIDIA's GPUs, with the driver's default share of the cache for local memory.

use super::{Calculator, Resources, Room, fitting};

const WARP: u64 = 32;
const MAX_GROUP_SIZE: u64 = 1024;
const REGISTERS: u64 = 64 << 10;
/// A warp gets its registers in units of 256.
const REGISTERS_AT_A_TIME: u64 = 256 / WARP;

#[derive(Clone, Copy, Debug)]
pub struct Multiprocessor {
    capability: [u64; 2],
    max_warps: u64,
    max_groups: u64,
    local_bytes: u64,
}

impl Multiprocessor {
    pub fn of(capability: [u64; 2]) -> Option<Self> {
        let (max_warps, max_groups, local_kib) = match capability {
            [5, 0 | 3] | [6, 0 | 2] => (64, 32, 64),
            [5, 2] | [6, 1] | [7, 0 | 2] => (64, 32, 96),
            [7, 5] => (32, 16, 64),
            [8, 0] => (64, 32, 164),
            [8, 6 | 8] => (48, 16, 100),
            [8, 7] => (48, 16, 164),
            [8, 9] | [12, 0 | 1] => (48, 24, 100),
            [9, 0] | [10, 0 | 3] => (64, 32, 228),
            [10, 1] | [11, 0] => (48, 24, 228),
            _ => return None,
        };
        Some(Self { capability, max_warps, max_groups, local_bytes: local_kib << 10 })
    }

    /// The warps that registers allow. Each partition has its own registers, and a warp lies in one partition.
    fn warps_by_registers(&self, registers: u64, warps_per_group: u64) -> u64 {
        let in_partitions =
            |all: u64, partitions: u64| partitions * fitting(all / partitions / WARP, registers, REGISTERS_AT_A_TIME);
        let for_one_group = if matches!(self.capability, [5, 3] | [6, 2]) { REGISTERS / 2 } else { REGISTERS };
        let for_one_item = if self.capability[0] < 7 { 255 } else { 256 };
        // 6.0 has two partitions, yet refuses what would not fit in four.
        if registers > for_one_item || in_partitions(for_one_group, 4) < warps_per_group {
            return 0;
        }
        in_partitions(REGISTERS, if self.capability == [6, 0] { 2 } else { 4 })
    }

    fn groups_by_local_memory(&self, bytes: u64) -> Option<u64> {
        let (reserved, granule) = if self.capability[0] < 8 { (0, 256) } else { (1024, 128) };
        let bytes = bytes.saturating_add(reserved);
        (bytes > 0).then(|| fitting(self.local_bytes, bytes, granule))
    }
}

impl Calculator for Multiprocessor {
    fn room(&self, group_size: u64, resources: &Resources) -> Room {
        let warps = group_size.div_ceil(WARP).max(1);
        let by_local_memory = resources.local_bytes.and_then(|bytes| self.groups_by_local_memory(bytes));
        Room {
            max_waves: self.max_warps,
            waves_per_group: warps,
            by_groups: if group_size > MAX_GROUP_SIZE { 0 } else { self.max_warps.min(self.max_groups * warps) },
            by_vector_registers: resources.vector_registers.map(|used| self.warps_by_registers(used, warps)),
            by_scalar_registers: None,
            by_local_memory: by_local_memory.map(|groups| groups.saturating_mul(warps)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(capability: [u64; 2], size: u64, registers: u64, local_bytes: u64) -> u64 {
        let resources =
            Resources { vector_registers: Some(registers), local_bytes: Some(local_bytes), ..Resources::default() };
        let room = Multiprocessor::of(capability).unwrap().room(size, &resources);
        room.resident().0 / room.waves_per_group
    }

    #[test]
    fn the_groups_are_those_that_the_cuda_toolkit_computes() {
        let cases = [
            ([5, 2], 64, 32, 4097, 22),
            ([5, 3], 512, 71, 0, 0),
            ([6, 0], 96, 104, 0, 6),
            ([6, 0], 288, 182, 0, 0),
            ([6, 1], 96, 104, 0, 5),
            ([7, 5], 1024, 65, 0, 0),
            ([8, 6], 96, 71, 4097, 9),
            ([9, 0], 32, 32, 0, 32),
            ([9, 0], 128, 32, 12000, 16),
            ([9, 0], 256, 41, 0, 5),
            ([9, 0], 96, 63, 16384, 10),
            ([9, 0], 192, 63, 16384, 5),
            ([9, 0], 256, 63, 16384, 4),
            ([9, 0], 384, 63, 16384, 2),
            ([12, 0], 32, 32, 0, 24),
        ];
        for (capability, size, registers, local_bytes, expected) in cases {
            assert_eq!(groups(capability, size, registers, local_bytes), expected, "{capability:?} {size} {registers}");
        }
    }
}
