//! `small-transfers`, `pinned-memory` and `transfer-overlap`: how data gets to a device and back.

use std::collections::BTreeMap;

use clscope_format::api::Work;
use clscope_model::{QueueId, Run, count_of};

use super::pacing::{CommandTiming, QUEUES_KEPT};
use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::Report;
use crate::lru_map::LruMap;
use crate::memory::Touch;
use crate::path::Step;
use crate::place::Tally;
use crate::summary::entry;

/// Drivers send less than this by way of their own pinned buffers, at no loss.
const BULK_BYTES: u64 = 256 << 10;
/// Bytes in a nanosecond, for a run with no transfer large enough to show it. Any bus does this well.
const LEAST_RATE: f64 = 2.0;

#[derive(Default)]
struct Moved {
    time: Tally,
    bytes: u64,
}

impl Moved {
    fn add(&mut self, step: &Step, ns: u64, bytes: u64) {
        self.time.add(step.location, ns);
        self.bytes = self.bytes.saturating_add(bytes);
    }

    /// Bytes in a nanosecond.
    fn rate(&self) -> Option<f64> {
        (self.time.amount > 0).then(|| self.bytes as f64 / self.time.amount as f64)
    }
}

#[derive(Default)]
struct Traffic {
    best_rate: f64,
    /// The transfers that could have been joined to the one before, with their overheads, by the logarithm of their
    /// size.
    joinable: BTreeMap<(Work, u32), Moved>,
    pageable: Moved,
    pinned: Moved,
    /// Bulk transfers on a queue that also runs kernels; those kernels; and how often the one followed the other.
    serial: Tally,
    serial_kernels_ns: u64,
    rounds: u64,
    /// The summed time of all the device's commands.
    sum_ns: u64,
}

#[derive(Default)]
struct QueueState {
    has_kernels: bool,
    /// The queue's kernel time since its last bulk transfer.
    kernels_ns: u64,
    last_transfer: Option<(Work, Option<(u64, u64)>)>,
}

#[derive(Default)]
pub struct Transfers {
    /// Each device's traffic.
    devices: Vec<Traffic>,
    queues: LruMap<QueueId, QueueState, QUEUES_KEPT>,
    /// The time and the bytes of all writes, by the logarithm of their size.
    writes: Vec<[f64; 2]>,
}

impl Transfers {
    #[inline]
    pub fn command(&mut self, step: &Step, timed: &CommandTiming<'_>, run: &Run) {
        let (command, ns) = (timed.command, timed.duration_ns);
        let (traffic, state) = (entry(&mut self.devices, command.device), self.queues.entry(command.queue));
        traffic.sum_ns = traffic.sum_ns.saturating_add(ns);
        let bytes = match (command.work, command.bytes) {
            (Work::Kernel, _) => {
                return (state.has_kernels, state.kernels_ns) = (true, state.kernels_ns.saturating_add(ns));
            }
            (Work::Read | Work::Write | Work::Copy, Some(bytes @ 1..)) => bytes,
            _ => return,
        };
        if command.work == Work::Write {
            let [all_ns, all_bytes] = entry(&mut self.writes, bytes.ilog2() as usize);
            (*all_ns, *all_bytes) = (*all_ns + ns as f64, *all_bytes + bytes as f64);
        }
        if bytes >= BULK_BYTES && command.work != Work::Copy {
            traffic.best_rate = traffic.best_rate.max(bytes as f64 / ns.max(1) as f64);
            if timed.enqueue.touch.has(Touch::PINNED) { &mut traffic.pinned } else { &mut traffic.pageable }
                .add(step, ns, bytes);
            if state.has_kernels && !run.queues[command.queue].out_of_order {
                traffic.serial.add(step.location, ns);
                traffic.rounds += u64::from(state.kernels_ns > 0);
                traffic.serial_kernels_ns =
                    traffic.serial_kernels_ns.saturating_add(std::mem::take(&mut state.kernels_ns));
            }
        }

        let target = timed.enqueue.target;
        let is_next_part = |(work, last): (Work, Option<(u64, u64)>)| {
            work == command.work && last.zip(target).is_some_and(|(last, this)| last.0 == this.0 && last.1 != this.1)
        };
        let is_adjacent = timed.previous.is_some_and(|previous| previous.work == command.work);
        if (state.last_transfer.replace((command.work, target)).is_some_and(is_next_part) || is_adjacent)
            && let Some(overhead_ns) = timed.overhead_ns
        {
            traffic.joinable.entry((command.work, bytes.ilog2())).or_default().add(
                step,
                ns.saturating_add(overhead_ns),
                bytes,
            );
        }
    }

    /// What a byte took to write, in writes whose size has this logarithm.
    pub fn ns_per_written_byte(&self, size_class: u32) -> Option<f64> {
        self.writes.get(size_class as usize).filter(|[_, bytes]| *bytes > 0.0).map(|[ns, bytes]| ns / bytes)
    }

    pub fn findings(self, scale: Scale, report: &Report, run: &Run) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (id, traffic) in self.devices.iter().enumerate() {
            let mut found = Vec::from_iter(
                [Work::Write, Work::Read, Work::Copy].into_iter().filter_map(|work| traffic.small(work, scale, run)),
            );
            if run.devices[id].has_own_memory() {
                found.extend(traffic.pinning(scale, run));
                found.extend(
                    traffic
                        .overlap(report.devices[id].busy_ns, scale, run)
                        .filter(|_| run.devices[id].overlaps_transfers != Some(false)),
                );
            }
            found.iter_mut().for_each(|finding| finding.place.device = Some(run.devices[id].label.clone()));
            findings.extend(found);
        }
        findings
    }
}

impl Traffic {
    /// A transfer is small if moving its bytes is less than a quarter of what it costs.
    fn small(&self, work: Work, scale: Scale, run: &Run) -> Option<Finding> {
        let moving_ns = |bytes| (bytes as f64 / self.best_rate.max(LEAST_RATE)) as u64;
        let (mut cost, mut bytes) = (Tally::default(), 0_u64);
        for (_, class) in self.joinable.range((work, 0)..(work, BULK_BYTES.ilog2())) {
            if moving_ns(class.bytes) < class.time.amount / 4 {
                cost.absorb(&class.time);
                bytes = bytes.saturating_add(class.bytes);
            }
        }
        scale.is_habit(&cost, Confidence::Shown).then(|| {
            let message = format!("{} cost far more than moving their bytes does.", count_of(cost.count, &format!("small {}", work.name())));
            let fix = match work {
                Work::Write => "Gather the pieces and write them at once, with clEnqueueWriteBufferRect if they are strided. Pass a \
                                few values as a kernel's arguments.",
                Work::Read => "Read the whole range at once, with clEnqueueReadBufferRect if it is strided, and pick the values on the \
                               host. Indexing a library's device array, as in v[i], is a read each time.",
                _ => "Copy the whole range at once, with clEnqueueCopyBufferRect if it is strided, or gather the pieces in a kernel.",
            };
            Finding::of(Rule::SmallTransfers, &cost, run, message, fix)
                .saving(cost.amount.saturating_sub(moving_ns(bytes)))
                .with("mean size", Figure::Bytes(bytes / cost.count))
                .with("mean cost", Figure::Ns(cost.amount / cost.count))
        })
    }

    fn pinning(&self, scale: Scale, run: &Run) -> Option<Finding> {
        let (rate, time) = (self.pageable.rate()?, &self.pageable.time);
        // Pageable memory is copied twice: to the driver's pinned buffer, and over the bus.
        let (source, pinned_rate) =
            self.pinned.rate().map_or(("pinned, assumed", 2.0 * rate), |rate| ("pinned, in this run", rate));
        let saving_ns = (time.amount as f64 * (1.0 - rate / pinned_rate)) as u64;
        // Filling a pinned buffer for one transfer costs what it saves.
        (time.count >= Scale::TIMES && scale.matters(saving_ns, Confidence::Possible)).then(|| {
            let message = format!("{} used ordinary host memory.", count_of(time.count, "large transfer"));
            let fix = "Keep the host's data in a buffer made with CL_MEM_ALLOC_HOST_PTR and mapped once, and pass that \
                       pointer to reads and writes.";
            Finding::of(Rule::PinnedMemory, time, run, message, fix)
                .saving(saving_ns)
                .with("moved", Figure::Bytes(self.pageable.bytes))
                .with("at", Figure::BytesPerSecond(rate * 1e9))
                .with(source, Figure::BytesPerSecond(pinned_rate * 1e9))
        })
    }

    /// In a pipeline the shorter of the two hides behind the longer, except in the first round.
    fn overlap(&self, busy_ns: u64, scale: Scale, run: &Run) -> Option<Finding> {
        const ROUNDS: u64 = 4;
        let hidden_ns = self.serial.amount.min(self.serial_kernels_ns);
        let hidden_ns = hidden_ns - hidden_ns.checked_div(self.rounds)?;
        let overlaps_already = self.sum_ns.saturating_sub(busy_ns) > hidden_ns / 4;
        (self.rounds >= ROUNDS && !overlaps_already && scale.matters(hidden_ns, Confidence::Possible)).then(|| {
            let message =
                format!("{} took turns with kernels on one queue.", count_of(self.serial.count, "large transfer"));
            let fix = "If the rounds are independent, use two sets of buffers and a second queue, so that one round's \
                       data moves while another's kernel runs. The host memory must be pinned.";
            Finding::of(Rule::TransferOverlap, &self.serial, run, message, fix)
                .saving(hidden_ns)
                .with("rounds", Figure::Count(self.rounds))
                .with("transfers", Figure::Ns(self.serial.amount))
                .with("kernels", Figure::Ns(self.serial_kernels_ns))
        })
    }
}
