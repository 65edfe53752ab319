//! `misplaced-buffer`: on AMD's discrete GPUs, two flags fix where a buffer lives, and the other side then reaches
//! it over the bus. NVIDIA's driver moves a buffer to wherever it is used.

use clscope_format::api::{Work, cl};
use clscope_model::{Run, count_of};

use super::pacing::CommandTiming;
use super::{Confidence, Figure, Finding, Rule, Scale};
use crate::memory::Touch;
use crate::path::Step;
use crate::place::Tally;

#[derive(Default)]
pub struct Placement {
    dispatches: Tally,
    maps: Tally,
}

impl Placement {
    #[inline]
    pub fn command(&mut self, step: &Step, timed: &CommandTiming<'_>, run: &Run) {
        let (touch, device) = (timed.enqueue.touch, &run.devices[timed.command.device]);
        let tally = match timed.command.work {
            _ if device.gfx_generation.is_none() || !device.has_own_memory() => return,
            Work::Kernel if touch.flags & cl::MEM_ALLOC_HOST_PTR != 0 => &mut self.dispatches,
            Work::Map if touch.has(Touch::MAPS_FOR_READING) && touch.flags & cl::MEM_USE_PERSISTENT_MEM_AMD != 0 => {
                &mut self.maps
            }
            _ => return,
        };
        tally.add(step.location, timed.duration_ns);
    }

    pub fn findings(self, scale: Scale, run: &Run) -> impl Iterator<Item = Finding> {
        let Self { dispatches, maps } = self;
        let in_host_memory = scale.matters(dispatches.amount, Confidence::Possible).then(|| {
            let message = format!(
                "{} used a CL_MEM_ALLOC_HOST_PTR buffer, which stays in host memory.",
                count_of(dispatches.count, "dispatch")
            );
            let fix = "Unless the kernel touches each byte only once, copy the data to a buffer without that flag.";
            Finding::new(Rule::MisplacedBuffer, dispatches.count, message, fix)
                .at(dispatches.places(run))
                .with("they ran for", Figure::Ns(dispatches.amount))
        });
        let in_device_memory = (maps.count > 0).then(|| {
            let message =
                "A CL_MEM_USE_PERSISTENT_MEM_AMD buffer was mapped for reading, which the host does uncached.";
            let fix = "Keep that flag for buffers that the host only writes, and read with clEnqueueReadBuffer.";
            Finding::new(Rule::MisplacedBuffer, maps.count, message, fix)
                .at(maps.places(run))
                .with("maps", Figure::Count(maps.count))
        });
        in_host_memory.into_iter().chain(in_device_memory)
    }
}
