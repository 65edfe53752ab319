//! The captures that only check a variant.

use std::cell::OnceCell;

use clscope_format::api::cl;
use clscope_model::Problem;
use clscope_model::capture::Replayable;
use clscope_replay::{Reference, ReplayBuffers, ReplayDevice};

use crate::Job;
use crate::programs::Programs;

/// How many of them a variant must get right before it leads the search.
const CHECKED_FOR_A_LEAD: usize = 3;
/// Those stay loaded if they come to no more than this, nor to this part of the device's memory. Each is held twice.
const MOST_KEPT_BYTES: u64 = 1 << 30;
const ONE_PART_IN: u64 = 8;

/// Where a capture is loaded, when it is first needed. Loading takes longer than many trials.
#[derive(Default)]
pub struct Loaded<'a> {
    reference: OnceCell<Reference<'a>>,
    buffers: OnceCell<ReplayBuffers<'a>>,
    inputs: OnceCell<Vec<Vec<u8>>>,
}

fn filled<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T, Problem>) -> Result<&T, Problem> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

impl<'a> Loaded<'a> {
    pub fn reference(
        &'a self,
        capture: &'a Replayable,
        job: &Job,
        programs: &Programs<'a>,
        device: &'a ReplayDevice,
    ) -> Result<&'a Reference<'a>, Problem> {
        let inputs = filled(&self.inputs, || job.stale.inputs(capture))?;
        let buffers = filled(&self.buffers, || ReplayBuffers::new(device, &capture.capture.dispatch, inputs))?;
        filled(&self.reference, || Reference::of_kernel(programs.unedited()?, buffers, capture))
    }
}

impl Job {
    /// The other captures that a trial runs on: all if it is final, and otherwise a few that lie far apart.
    pub(crate) fn others(&self, is_final: bool) -> impl Iterator<Item = &Replayable> {
        let others = &self.captures[1..];
        others.iter().rev().step_by(if is_final { 1 } else { others.len().div_ceil(CHECKED_FOR_A_LEAD).max(1) })
    }

    /// A place for each of the few, if there is room for them.
    pub(crate) fn places_for_others<'a>(&self, device: &ReplayDevice) -> Vec<Loaded<'a>> {
        let sizes = self.others(false).flat_map(|it| &it.capture.dispatch.objects).map(|object| object.size);
        let room = MOST_KEPT_BYTES.min(device.number(cl::DEVICE_GLOBAL_MEM_SIZE).unwrap_or(0) / ONE_PART_IN);
        let has_room = sizes.fold(0, u64::saturating_add) <= room;
        self.others(false).filter(|_| has_room).map(|_| Loaded::default()).collect()
    }
}
