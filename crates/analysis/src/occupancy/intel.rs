//! Intel's GPUs, from Gen9 to Xe3. The unit is an Xe-core, once called a sub-slice, and a wave is a hardware thread.

use clscope_model::Device;

use super::{Calculator, Resources, Room, fitting};

/// The sizes in which a group gets its local memory, in KiB.
const POWERS_OF_TWO: &[u64] = &[1, 2, 4, 8, 16, 32, 64];
const FINER_SIZES: &[u64] = &[1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128];

#[derive(Clone, Copy, Debug)]
pub struct Core {
    units: u64,
    threads_per_unit: u64,
    barriers: u64,
    local_kib: u64,
    local_sizes: &'static [u64],
}

impl Core {
    pub fn of(device: &Device) -> Option<Self> {
        let (units, threads_per_unit, barriers, local_kib, local_sizes) = match device.ip_version? {
            [9 | 11, _] => (8, 7, 32, 64, POWERS_OF_TWO),
            [12, ..50] => (16, 7, 64, 64, POWERS_OF_TWO),
            [12, 60 | 61] | [20, _] => (8, 8, 64, 128, FINER_SIZES),
            [12, _] => (16, 8, 128, 128, POWERS_OF_TWO),
            [30, _] => (8, 10, 64, 128, FINER_SIZES),
            _ => return None,
        };
        // The smallest GPUs of a generation have fewer units in a core, or fewer threads.
        let at_most = |most: u64, reported: Option<u64>| reported.map_or(most, |reported| reported.clamp(1, most));
        let units = at_most(units, device.units_per_core);
        let threads_per_unit = at_most(threads_per_unit, device.threads_per_unit);
        Some(Self { units, threads_per_unit, barriers, local_kib, local_sizes })
    }

    /// A unit's threads share 1,024 registers, which are allotted in steps of 32.
    fn threads_by_registers(&self, registers: u64) -> u64 {
        self.units * fitting(1024, registers, 32)
    }

    fn groups_by_local_memory(&self, bytes: u64) -> u64 {
        self.local_sizes.iter().find(|&&kib| bytes <= kib << 10).map_or(0, |kib| self.local_kib / kib)
    }
}

impl Calculator for Core {
    fn room(&self, group_size: u64, resources: &Resources) -> Room {
        let threads = group_size.div_ceil(resources.wave_size.unwrap_or(1).max(1)).max(1);
        let (max_waves, local_bytes) =
            (self.units * self.threads_per_unit, resources.local_bytes.filter(|&bytes| bytes > 0));
        Room {
            max_waves,
            waves_per_group: threads,
            by_groups: max_waves,
            by_vector_registers: resources.vector_registers.map(|used| self.threads_by_registers(used)),
            by_scalar_registers: None,
            by_local_memory: local_bytes.map(|bytes| self.groups_by_local_memory(bytes).saturating_mul(threads)),
        }
    }

    fn may_run_out_of_barriers(&self, room: &Room) -> bool {
        room.resident_groups() > self.barriers
    }
}

#[cfg(test)]
mod tests {
    use super::super::Occupancy;
    use super::*;

    fn occupancy(ip_version: [u64; 2], size: u64, width: u64, registers: u64, local_bytes: u64) -> Occupancy {
        let device = Device { kind: Some("gpu"), ip_version: Some(ip_version), ..Device::default() };
        let (vector_registers, local_bytes, wave_size) = (Some(registers), Some(local_bytes), Some(width));
        Occupancy::of(
            &device,
            Some(size),
            Resources { vector_registers, local_bytes, wave_size, ..Resources::default() },
        )
    }

    #[test]
    fn the_threads_are_those_that_intels_calculator_gives() {
        let cases = [
            ([9, 0], 256, 16, 128, 0, (48, 56)),
            ([11, 0], 64, 8, 128, 17 << 10, (16, 56)),
            ([12, 0], 512, 8, 128, 0, (64, 112)),
            ([12, 10], 128, 32, 128, 5000, (32, 112)),
            ([12, 55], 1024, 32, 128, 0, (128, 128)),
            ([12, 55], 96, 32, 128, 0, (126, 128)),
            ([12, 71], 256, 16, 128, 17 << 10, (64, 128)),
            ([12, 60], 256, 32, 128, 17 << 10, (40, 64)),
            ([12, 60], 256, 16, 256, 0, (32, 64)),
            ([20, 1], 128, 16, 128, 40 << 10, (16, 64)),
            ([20, 4], 32, 32, 128, 0, (64, 64)),
        ];
        for (version, size, width, registers, local_bytes, (resident, most)) in cases {
            let found = occupancy(version, size, width, registers, local_bytes).occupancy;
            assert_eq!(found, Some(f64::from(resident) / f64::from(most)), "{version:?} {size} {width}");
        }
    }

    #[test]
    fn on_xe3_fewer_registers_make_room_for_more_threads() {
        let found = [64, 96, 128, 160, 192, 256].map(|registers| occupancy([30, 0], 64, 16, registers, 0).occupancy);
        assert_eq!(found, [1.0, 1.0, 0.8, 0.6, 0.5, 0.4].map(Some));
    }

    #[test]
    fn groups_that_outnumber_the_barriers_have_only_a_ceiling() {
        let found = occupancy([12, 0], 32, 32, 128, 0);
        assert_eq!((found.occupancy, found.at_most), (None, Some(1.0)));
        assert!(found.reasons[0].contains("barrier"));
        assert_eq!(found.other_group_sizes[0].occupancy, Some(1.0));
    }
}
