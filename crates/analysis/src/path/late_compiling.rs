//! The compiling that a driver puts off until a kernel is launched. It lies between the command's submission and its start.

use clscope_model::{DeviceId, KernelId, Run};

use crate::lru_map::LruMap;
use crate::summary::entry;

/// A shorter wait is no compiler's: the code came from a cache.
const LEAST_NS: u64 = 5_000_000;

/// Is shown the dispatches in the order of their enqueues.
pub struct LateCompiling {
    /// By device, whether its driver does this.
    is_late: Vec<bool>,
    /// By kernel, its latest launch, which most repeat.
    latest: Vec<Option<Form>>,
    seen: LruMap<(KernelId, Form), bool, 4096>,
}

/// What a driver compiles anew for: the process, the device, and the group's size; or the launch's, if it chooses the group.
type Form = (usize, DeviceId, u64);

impl LateCompiling {
    pub fn new(run: &Run) -> Self {
        Self {
            is_late: run.devices.iter().map(|it| it.compiles_at_launch()).collect(),
            latest: Vec::new(),
            seen: LruMap::default(),
        }
    }

    /// How much of a dispatch's wait after its submission went on compiling.
    #[inline(always)]
    pub fn of(&mut self, kernel: KernelId, form: Form, waited_ns: u64) -> u64 {
        let is_new = self.is_late.get(form.1) == Some(&true)
            && entry(&mut self.latest, kernel).replace(form) != Some(form)
            && !std::mem::replace(self.seen.entry((kernel, form)), true);
        if is_new && waited_ns >= LEAST_NS { waited_ns } else { 0 }
    }
}
