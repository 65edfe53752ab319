//! `launch-bound`: kernels that are over about as soon as they are launched.

use clscope_model::{Run, count_of};

use super::pacing::CommandTiming;
use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::Place;
use crate::by_kernel::ByKernel;
use crate::path::Step;
use crate::place::Tally;
use crate::summary::entry;

/// Fewer launches are not worth fusing.
const MANY: u64 = 100;

#[derive(Default)]
struct Sums {
    overheads: Tally,
    durations_ns: u64,
    enqueues_ns: u64,
}

#[derive(Default)]
pub struct Launches {
    kernels: ByKernel<Sums>,
    /// Each device's shortest dispatch. Even an empty kernel takes some time.
    shortest_ns: Vec<Option<u64>>,
}

impl Launches {
    #[inline]
    pub fn command(&mut self, step: &Step, timed: &CommandTiming<'_>) {
        let Some((kernel, overhead_ns)) = timed.command.kernel.zip(timed.overhead_ns) else { return };
        // A program that times each launch is measuring it.
        if step.before.read_times {
            return;
        }
        let sums = self.kernels.entry(kernel, timed.command.device);
        sums.overheads.add(step.location, overhead_ns);
        sums.durations_ns = sums.durations_ns.saturating_add(timed.duration_ns);
        // An enqueue that takes longer is waiting for room in the queue.
        sums.enqueues_ns = sums.enqueues_ns.saturating_add(step.duration_ns().min(overhead_ns.saturating_mul(4)));
        let shortest_ns = entry(&mut self.shortest_ns, timed.command.device).get_or_insert(u64::MAX);
        *shortest_ns = timed.duration_ns.min(*shortest_ns);
    }

    /// The least that any kernel's launches cost on average, on the host and between commands.
    pub fn usual_cost_ns(&self) -> Option<u64> {
        self.kernels.iter().map(|(_, sums)| sums.cost_ns() / sums.overheads.count).min()
    }

    pub fn findings(self, scale: Scale, run: &Run) -> Vec<Finding> {
        let mut bound = Vec::new();
        for &((kernel, device), ref sums) in self.kernels.iter() {
            let count = sums.overheads.count;
            if count >= MANY && sums.durations_ns / 2 <= sums.cost_ns() {
                let fixed_ns = self.shortest_ns[device].unwrap_or(0).saturating_mul(count).min(sums.cost_ns());
                bound.push((sums.overheads.amount.saturating_add(fixed_ns), kernel, device, sums));
            }
        }
        bound.sort_by_key(|&(saving_ns, kernel, device, _)| (std::cmp::Reverse(saving_ns), kernel, device));
        let total = |part: fn(u64, &Sums) -> u64| {
            bound.iter().map(|&(saving_ns, .., sums)| part(saving_ns, sums)).fold(0, u64::saturating_add)
        };
        let (saving_ns, count) = (total(|saving_ns, _| saving_ns), total(|_, sums| sums.overheads.count));
        if !scale.matters(saving_ns, Confidence::Possible) {
            return Vec::new();
        }
        let name = run.display_name(bound[0].1);
        let message = match bound.len() - 1 {
            0 => format!("Launching {name} costs about as much as running it, or more."),
            others => format!(
                "Launching {name} and {} costs about as much as running them, or more.",
                count_of(others as u64, "other kernel")
            ),
        };
        let fix = "Do more in each launch: a larger global size, a loop inside the kernel, or several kernels fused into one.";
        let places = bound.iter().map(|&(_, kernel, device, sums)| Place {
            device: Some(run.devices[device].label.clone()),
            ..sums.overheads.places(run).swap_remove(0).launching(kernel, run)
        });
        let finding = Finding::new(Rule::LaunchBound, count, message, fix)
            .saving(saving_ns)
            .at(places)
            .with("launches", Figure::Count(count))
            .with("mean run", Figure::Ns(total(|_, sums| sums.durations_ns) / count))
            .with("mean gap before it", Figure::Ns(total(|_, sums| sums.overheads.amount) / count))
            .with("mean enqueue", Figure::Ns(total(|_, sums| sums.enqueues_ns) / count));
        vec![finding]
    }
}

impl Sums {
    fn cost_ns(&self) -> u64 {
        self.overheads.amount.saturating_add(self.enqueues_ns)
    }
}
