//! Theoretical occupancy: how many waves (NVIDIA's warps) of a kernel fit on a compute unit at once, out of the
//! most that it can hold. Each family of GPUs has a [`Calculator`], and [`Occupancy::of`] picks the device's.

pub mod amdgpu;
mod code_object;
pub mod gcn;
pub mod intel;
pub mod nvidia;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::Device;
pub use clscope_model::counters::Resources;
use clscope_model::stored;
pub use code_object::resources_from_code_object;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum Limiter {
    /// Groups are so small that their number runs out, or of a size that does not pack the unit.
    GroupSize,
    VectorRegisters,
    ScalarRegisters,
    LocalMemory,
}

impl Limiter {
    pub fn words(self) -> &'static str {
        match self {
            Self::GroupSize => "group size",
            Self::VectorRegisters => "registers",
            Self::ScalarRegisters => "scalar registers",
            Self::LocalMemory => "local memory",
        }
    }
}

/// How many waves each resource has room for on one compute unit. `None` where it is no limit, or unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    pub max_waves: u64,
    pub waves_per_group: u64,
    pub by_groups: u64,
    pub by_vector_registers: Option<u64>,
    pub by_scalar_registers: Option<u64>,
    pub by_local_memory: Option<u64>,
}

impl Room {
    /// Rounds waves down to whole groups, and to no more groups than the unit has slots for.
    pub fn in_whole_groups(&self, waves: u64) -> u64 {
        waves.min(self.by_groups) / self.waves_per_group * self.waves_per_group
    }

    /// The waves that are resident, and what keeps them below the most.
    pub fn resident(&self) -> (u64, Option<Limiter>) {
        let others = [
            (self.by_local_memory, Limiter::LocalMemory),
            (self.by_vector_registers, Limiter::VectorRegisters),
            (self.by_scalar_registers, Limiter::ScalarRegisters),
        ];
        let known = others.into_iter().filter_map(|(waves, limiter)| Some((self.in_whole_groups(waves?), limiter)));
        let by_groups = (self.in_whole_groups(self.by_groups), Limiter::GroupSize);
        let (waves, limiter) = known.fold(by_groups, |least, next| if next.0 < least.0 { next } else { least });
        (waves, (waves < self.max_waves).then_some(limiter))
    }

    pub fn resident_groups(&self) -> u64 {
        self.resident().0 / self.waves_per_group
    }

    pub fn occupancy(&self) -> f64 {
        self.resident().0 as f64 / self.max_waves.max(1) as f64
    }
}

pub trait Calculator {
    fn room(&self, group_size: u64, resources: &Resources) -> Room;

    /// Whether fewer groups would fit if the kernel had a barrier, which no query tells.
    fn may_run_out_of_barriers(&self, _room: &Room) -> bool {
        false
    }

    /// The occupancy, unless something that is unknown could lower it.
    fn exact(&self, group_size: u64, resources: &Resources) -> Option<f64> {
        let room = resources.vector_registers.and(resources.local_bytes).map(|_| self.room(group_size, resources))?;
        (!self.may_run_out_of_barriers(&room)).then(|| room.occupancy())
    }
}

/// How many allocations of `used`, rounded up to a multiple of `granule`, fit in `capacity`.
fn fitting(capacity: u64, used: u64, granule: u64) -> u64 {
    capacity / granule / used.div_ceil(granule).max(1)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Occupancy {
    #[serde(flatten)]
    pub resources: Resources,
    pub group_size: Option<u64>,
    pub occupancy: Option<f64>,
    /// The occupancy that the known resources allow. The same as `occupancy` when all are.
    pub at_most: Option<f64>,
    /// The tightest of the known resources. `None` at full occupancy.
    pub limited_by: Option<Limiter>,
    /// The occupancy at other group sizes, if the kernel used the same registers and local memory.
    pub other_group_sizes: Vec<Alternative>,
    /// Why `occupancy`, or anything else here, is unknown.
    #[borsh(deserialize_with = "stored::interned")]
    pub reasons: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Alternative {
    pub group_size: u64,
    pub occupancy: Option<f64>,
    pub at_most: f64,
}

impl Occupancy {
    /// A kernel's occupancy on a device. `resources` includes the launch's `__local` arguments.
    pub fn of(device: &Device, group_size: Option<u64>, resources: Resources) -> Self {
        const SIZES: [u64; 10] = [32, 64, 96, 128, 192, 256, 384, 512, 768, 1024];
        let (calculator, is_cpu, is_intels) = (calculator(device, &resources), device.is_cpu(), device.is_intel_gpu());
        let room = calculator.as_ref().zip(group_size).map(|(calculator, size)| calculator.room(size, &resources));
        let lacks_intels_answers = is_intels && (device.ip_version.is_none() || resources.wave_size.is_none());
        let reasons = [
            (is_cpu, "A CPU runs one group at a time on each core, so it has no occupancy, waves or spills to count."),
            (
                !is_cpu && calculator.is_none() && !lacks_intels_answers,
                "Occupancy is known only for NVIDIA's, AMD's and Intel's GPUs, up to compute capability 12, gfx12 and Xe3.",
            ),
            (
                lacks_intels_answers,
                "The trace lacks this GPU's generation or the kernel's SIMD width: an earlier clscope recorded it, or the \
                 driver does not say.",
            ),
            (
                !is_cpu && !is_intels && resources.vector_registers.is_none(),
                "No OpenCL query gives a kernel's registers or spills. On NVIDIA's and AMD's GPUs, --counters finds them.",
            ),
            (
                is_intels && !lacks_intels_answers && resources.vector_registers.is_none(),
                "This driver does not give a kernel's registers. Intel's do from release 23.52.",
            ),
            (
                is_intels && resources.spill_bytes.is_none() && resources.private_bytes.is_some(),
                "This driver does not tell spills from private arrays, so both count as private memory.",
            ),
            (
                is_intels && resources.spill_bytes.is_some() && resources.private_bytes.is_none(),
                "On this GPU, the driver does not give the size of private arrays.",
            ),
            (
                calculator
                    .as_ref()
                    .zip(room)
                    .is_some_and(|(calculator, room)| calculator.may_run_out_of_barriers(&room)),
                "Fewer groups of one thread fit if the kernel has a barrier, which the driver does not tell.",
            ),
            (resources.local_bytes.is_none(), "The trace lacks the driver's answers about this kernel."),
            (calculator.is_some() && group_size.is_none(), "The driver chose the group size, and does not say which."),
        ];
        let reasons = reasons.into_iter().filter_map(|(applies, reason)| applies.then_some(reason)).collect();
        let unknown = Self { resources, group_size, reasons, ..Self::default() };
        let Some(calculator) = calculator else { return unknown };

        let alternative = |group_size| Alternative {
            group_size,
            occupancy: calculator.exact(group_size, &resources),
            at_most: calculator.room(group_size, &resources).occupancy(),
        };
        let is_allowed = |size: &u64| device.max_work_group_size.is_none_or(|most| *size <= most);
        let others = SIZES.into_iter().filter(is_allowed).filter(|&size| Some(size) != group_size);
        Self {
            occupancy: group_size.and_then(|size| calculator.exact(size, &resources)),
            at_most: room.map(|room| room.occupancy()),
            limited_by: room.and_then(|room| room.resident().1),
            other_group_sizes: others.map(alternative).collect(),
            ..unknown
        }
    }

    /// The smallest of the group sizes with the highest occupancy, if that beats the size that was used.
    pub fn better_group_size(&self) -> Option<&Alternative> {
        let best = self.other_group_sizes.iter().rev().max_by(|a, b| a.at_most.total_cmp(&b.at_most));
        best.filter(|best| Some(best.at_most) > self.at_most)
    }
}

/// What each resource has room for, on a device that has a calculator.
pub fn room(device: &Device, group_size: u64, resources: &Resources) -> Option<Room> {
    Some(calculator(device, resources)?.room(group_size, resources))
}

/// The occupancy alone, if all that decides it is known.
pub fn exact(device: &Device, group_size: u64, resources: &Resources) -> Option<f64> {
    calculator(device, resources)?.exact(group_size, resources)
}

fn calculator(device: &Device, resources: &Resources) -> Option<Box<dyn Calculator>> {
    if device.is_cpu() {
        None
    } else if let Some(capability) = device.compute_capability {
        Some(Box::new(nvidia::Multiprocessor::of(capability)?))
    } else if device.ip_version.is_some() {
        Some(Box::new(resources.wave_size.and(intel::Core::of(device))?))
    } else if let Some(processor) = device.name.as_deref().and_then(amdgpu::Processor::named) {
        Some(Box::new(processor))
    } else {
        Some(Box::new(gcn::ComputeUnit::of(device.gfx_generation?, device.local_memory_bytes?)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hopper() -> Device {
        Device { kind: Some("gpu"), compute_capability: Some([9, 0]), ..Device::default() }
    }

    #[test]
    fn without_registers_there_is_only_a_ceiling_and_the_reason() {
        let resources = Resources { local_bytes: Some(48 << 10), ..Resources::default() };
        let found = Occupancy::of(&hopper(), Some(64), resources);
        assert_eq!((found.occupancy, found.at_most, found.limited_by), (None, Some(0.125), Some(Limiter::LocalMemory)));
        assert!(found.reasons[0].contains("registers"));

        let found = Occupancy::of(&hopper(), Some(64), Resources { vector_registers: Some(64), ..resources });
        assert_eq!((found.occupancy, found.reasons.len()), (Some(0.125), 0));
        assert_eq!(found.other_group_sizes.last().unwrap().occupancy, Some(0.5));
    }

    #[test]
    fn no_figure_from_a_damaged_trace_makes_a_calculator_panic() {
        let amd = |name: &str| Device {
            name: Some(name.into()),
            gfx_generation: Some(7),
            local_memory_bytes: Some(u64::MAX),
            ..Device::default()
        };
        let intel = Device { ip_version: Some([20, 1]), units_per_core: Some(u64::MAX), ..Device::default() };
        for device in [hopper(), intel, amd("gfx1100"), amd("gfx900"), amd("Hawaii")] {
            for (size, used) in [(0, 0), (0, u64::MAX), (u64::MAX, 0), (u64::MAX, 1), (u64::MAX, u64::MAX)] {
                let used = Some(used);
                let resources = Resources {
                    vector_registers: used,
                    scalar_registers: used,
                    local_bytes: used,
                    wave_size: used,
                    ..Resources::default()
                };
                assert!((0.0..=1.0).contains(&Occupancy::of(&device, Some(size), resources).occupancy.unwrap()));
            }
        }
    }
}
