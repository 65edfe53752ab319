//! `work-group-size`, `low-parallelism`, `low-occupancy` and `spills`: kernels that leave part of a device unused.

use clscope_format::api::{Function, cl, param};
use clscope_model::{Call, Device, Shape, count_of};

use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::occupancy::{self, Limiter};
use crate::summary::{KernelRow, SizeRow};
use crate::{Place, Report};

/// The waves that a compute unit of NVIDIA's or AMD's runs at one instant. It takes several times more to hide latency.
const SIMDS: u64 = 4;

/// A program that makes this query writes its own vector code, and on a CPU needs no groups for that.
#[inline]
pub fn asks_for_vector_width(call: &Call<'_>) -> bool {
    call.function == Function::clGetDeviceInfo
        && matches!(
            call.number(param::clGetDeviceInfo::param_name).unwrap_or(0) as u32,
            cl::DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=cl::DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
                | cl::DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=cl::DEVICE_NATIVE_VECTOR_WIDTH_HALF
        )
}

pub fn findings(scale: Scale, launch_ns: Option<u64>, vectorises_itself: bool, report: &Report) -> Vec<Finding> {
    let mut findings = Vec::new();
    let used_devices = report.devices.iter().filter(|row| row.commands > 0).count();
    let concurrency = (report.totals.kernel_ns as f64 / report.wall.kernels_ns.max(1) as f64).max(1.0);
    for row in &report.kernels {
        let Some(device) = report.devices.iter().map(|row| &row.device).find(|device| device.label == row.device)
        else {
            continue;
        };
        let kernel = Kernel { row, device, scale, launch_ns: launch_ns.unwrap_or(0), concurrency };
        // Kernels that run side by side fill a device together.
        let runs_alone = concurrency < used_devices as f64 + 0.5;
        let found = [
            kernel.group_size().filter(|_| !(device.is_cpu() && vectorises_itself)),
            kernel.parallelism().filter(|_| runs_alone),
            kernel.occupancy(),
            kernel.spills(),
        ];
        findings.extend(found.into_iter().flatten().map(|finding| finding.at([Place::of_kernel(row)])));
    }
    findings
}

struct Kernel<'a> {
    row: &'a KernelRow,
    device: &'a Device,
    scale: Scale,
    launch_ns: u64,
    /// How many kernels ran at once, on average, while any did.
    concurrency: f64,
}

/// The sizes with which a kernel left too much unused.
struct Waste<'a> {
    worst: &'a SizeRow,
    used: f64,
    count: u64,
    total_ns: u64,
    saving_ns: u64,
}

impl Kernel<'_> {
    /// Finds the wasteful sizes. `used` gives the share of the device that a size uses, if that is too little.
    fn waste(&self, confidence: Confidence, used: impl Fn(&Shape) -> Option<f64>) -> Option<Waste<'_>> {
        let wasteful = self.row.sizes.iter().filter_map(|size| {
            let (used, total_ns) = (used(&size.shape)?, size.total_ns?);
            // A dispatch gets no shorter than its launch.
            let work_ns = total_ns.saturating_sub(self.launch_ns.saturating_mul(size.count));
            let saving_ns = (work_ns as f64 * (1.0 - used) / self.concurrency) as u64;
            (work_ns > total_ns / 2).then_some(Waste { worst: size, used, count: size.count, total_ns, saving_ns })
        });
        let mut wasteful: Vec<_> = wasteful.collect();
        wasteful.sort_by_key(|waste| std::cmp::Reverse(waste.saving_ns));
        let sum = wasteful.into_iter().reduce(|sum, next| Waste {
            count: sum.count + next.count,
            total_ns: sum.total_ns.saturating_add(next.total_ns),
            saving_ns: sum.saving_ns.saturating_add(next.saving_ns),
            ..sum
        });
        sum.filter(|sum| self.scale.matters(sum.saving_ns, confidence))
    }

    /// The work-items that run in step. A CPU runtime's preferred multiple is far more than its vectors hold, and an Intel
    /// GPU's may be twice its SIMD width.
    fn lanes(&self) -> Option<u64> {
        let multiple = self.row.work_group_info.preferred_multiple?;
        match self.device.is_cpu() {
            true => Some(multiple.min(self.device.vector_width?).max(1)),
            false => self.row.resources.resources.wave_size.filter(|&size| size > 0),
        }
    }

    fn group_size(&self) -> Option<Finding> {
        let lanes = self.lanes()?;
        let size_of = |shape: &Shape| shape.group_size().unwrap_or_else(|| largest_divisor(shape, lanes));
        // A CPU gains only if its compiler can vectorise across work-items.
        let confidence = if self.device.is_cpu() { Confidence::Possible } else { Confidence::Shown };
        let waste = self.waste(confidence, |shape| {
            let size = size_of(shape);
            let used = size as f64 / lanes as f64 / size.div_ceil(lanes) as f64;
            let is_judged = shape.items() / 2 >= lanes.max(size) && (shape.local().is_some() || size < lanes);
            (is_judged && used <= 0.8).then_some(used)
        })?;
        let (name, size) = (&self.row.display_name, size_of(&waste.worst.shape));
        let multiple = self.row.work_group_info.preferred_multiple.filter(|_| !self.device.is_cpu()).unwrap_or(lanes);
        let (message, fix) = match waste.worst.shape.local() {
            Some(_) => (
                format!("{name} runs in groups of {size}, on a device that runs {lanes} work-items in step."),
                match self.row.work_group_info.required_group_size {
                    Some(_) => format!("Make its reqd_work_group_size, and the local size, a multiple of {multiple}."),
                    None => {
                        format!("Make the local size a multiple of {multiple}, or pass NULL to let the driver choose.")
                    }
                },
            ),
            None => (
                format!("The global size of {name} divides into no groups larger than {size}."),
                format!("Round the global size up to a multiple of {multiple}, and have the extra work-items return."),
            ),
        };
        Some(waste.finding(Rule::WorkGroupSize, message, fix).with("lanes in use", Figure::Share(waste.used)))
    }

    fn parallelism(&self) -> Option<Finding> {
        let (units, cores) = (self.device.compute_units?, self.device.cores()?);
        let (lanes, waves_at_once, core) = match () {
            _ if self.device.is_cpu() => (1, units, "compute unit"),
            _ if self.device.counts_execution_units() => (self.lanes()?, units, "Xe-core"),
            _ => (self.lanes()?, units.saturating_mul(SIMDS), "compute unit"),
        };
        let groups = |shape: &Shape| shape.items().div_ceil(shape.group_size().unwrap_or(lanes));
        let waste = self.waste(Confidence::Possible, |shape| {
            let waves = groups(shape).saturating_mul(shape.group_size().map_or(1, |size| size.div_ceil(lanes)));
            let used = (groups(shape) as f64 / cores as f64).min(waves as f64 / waves_at_once as f64);
            (used <= 0.5).then_some(used)
        })?;
        let shape = &waste.worst.shape;
        let in_groups = shape.local().map(|_| format!(" in {}", count_of(groups(shape), "group"))).unwrap_or_default();
        let (name, items) = (&self.row.display_name, count_of(shape.items(), "work-item"));
        let message = format!("{name} runs {items}{in_groups}, on a device with {}.", count_of(cores, core));
        let fix = format!(
            "Split the work among more work-items, in at least {cores} groups, or run several such launches at once."
        );
        Some(
            waste
                .finding(Rule::LowParallelism, message, fix)
                .with("of the device in use, at most", Figure::Share(waste.used)),
        )
    }

    fn occupancy(&self) -> Option<Finding> {
        /// The occupancy that counts as low. Tuned kernels often trade it for registers, down to about a quarter.
        const LOW: f64 = 0.2;
        const ENOUGH: f64 = 0.5;
        let (found, main) = (&self.row.resources, self.row.main_size()?);
        let (occupancy, limiter) = found.at_most.filter(|&share| share > 0.0 && share < LOW).zip(found.limited_by)?;
        // With few groups, nothing is waiting for the room.
        let groups = main.shape.items() / found.group_size?.max(1) / self.device.cores()?;
        let resident = occupancy::room(self.device, found.group_size?, &found.resources)?.resident_groups();
        let has_enough_groups = groups >= 8 && groups > resident;
        let waste = self.waste(Confidence::Possible, |shape| {
            (*shape == main.shape && has_enough_groups).then_some(occupancy / ENOUGH)
        })?;
        let message = format!("The occupancy of {} is held down by its {}.", self.row.display_name, limiter.words());
        let remedy = match limiter {
            Limiter::LocalMemory => "Use less local memory for each work-item.",
            Limiter::GroupSize => "Use larger groups.",
            Limiter::VectorRegisters | Limiter::ScalarRegisters => {
                "Keep fewer values live at once: unroll less, or split the kernel."
            }
        };
        let fix = format!("{remedy} That helps as far as the kernel waits for memory.");
        // The waste is only a ceiling: whether more warps would hide anything cannot be told from the trace.
        let finding = Finding { saving_ns: None, ..waste.finding(Rule::LowOccupancy, message, fix) }
            .with(if found.occupancy.is_some() { "occupancy" } else { "occupancy, at most" }, Figure::Share(occupancy))
            .with("local memory", found.resources.local_bytes.map(Figure::Bytes))
            .with("registers", found.resources.vector_registers.map(Figure::Count));
        Some(match found.better_group_size() {
            Some(best) => finding.with(format!("with groups of {}", best.group_size), Figure::Share(best.at_most)),
            None => finding,
        })
    }

    fn spills(&self) -> Option<Finding> {
        /// Built-in functions, such as `sin` for a huge argument, spill up to this much on a path seldom taken.
        const HARMLESS_BYTES: u64 = 64;
        let (resources, name) = (&self.row.resources.resources, &self.row.display_name);
        let total_ns = self.row.total_ns.filter(|&ns| self.scale.matters(ns, Confidence::Possible))?;
        let message = match (resources.spill_bytes, resources.private_bytes) {
            (Some(1..), _) => format!("{name} spills registers to memory."),
            (_, Some(bytes)) if bytes > HARMLESS_BYTES => {
                format!("{name} keeps private arrays, or spilled registers, in memory.")
            }
            _ => return None,
        };
        let fix = "Index private arrays only by constants, so that they can stay in registers; make them smaller; or keep \
                   fewer values live at once.";
        let finding = Finding::new(Rule::Spills, self.row.count, message, fix)
            .with("spilled by each work-item", resources.spill_bytes.map(Figure::Bytes))
            .with("private memory of each work-item", resources.private_bytes.map(Figure::Bytes));
        Some(finding.with("it ran for", Figure::Ns(total_ns)))
    }
}

impl Waste<'_> {
    fn finding(&self, rule: Rule, message: String, fix: String) -> Finding {
        Finding::new(rule, self.count, message, fix)
            .saving(self.saving_ns)
            .with("it ran so for", Figure::Ns(self.total_ns))
    }
}

/// The largest group that a driver could choose, or `enough` if that is more.
fn largest_divisor(shape: &Shape, enough: u64) -> u64 {
    const LARGEST_GROUP: u64 = 1024;
    let largest =
        |&size: &u64| (1..=size.min(LARGEST_GROUP)).rev().find(|&divisor| size.is_multiple_of(divisor)).unwrap_or(1);
    shape.global().iter().map(largest).product::<u64>().min(enough)
}
