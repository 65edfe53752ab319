//! Brings a GPU to the state in which the original dispatch found it.

use std::cell::RefCell;

use clscope_model::Problem;

use crate::device::{Buffer, OrProblem};
use crate::{Kernel, ReplayDevice};

/// How much memory is read to empty the caches: more than a GPU's last cache holds.
pub const EVICTING_BYTES: usize = 128 << 20;
const SECTOR: usize = 32;
const SOURCE: &str = "__kernel void wake(void) {}
    __kernel void evict(__global int *zeros) { if (zeros[get_global_id(0) * 8]) zeros[0] = 1; }";

pub(crate) struct CacheControl<'a> {
    device: &'a ReplayDevice,
    wake: Kernel<'a>,
    evict: Kernel<'a>,
    /// The buffer that is read to empty the caches, present while they are to be cold.
    zeros: RefCell<Option<Buffer>>,
}

impl<'a> CacheControl<'a> {
    pub fn of(device: &'a ReplayDevice) -> Option<Self> {
        let program = (!device.is_cpu()).then(|| device.build_text(SOURCE, "").ok())??;
        Some(Self {
            device,
            wake: program.kernel("wake").ok()?,
            evict: program.kernel("evict").ok()?,
            zeros: None.into(),
        })
    }

    pub fn is_cold(&self) -> bool {
        self.zeros.borrow().is_some()
    }

    /// Sets whether the caches are emptied before each run. They stay warm if the device has no room.
    pub fn set_cold(&self, is_cold: bool) {
        let zeros = is_cold.then(|| self.device.buffer(&vec![0; EVICTING_BYTES]).ok()).flatten();
        self.zeros.replace(zeros.filter(|zeros| self.evict.set_buffer(0, zeros).is_ok()));
    }

    /// Runs a kernel after the inputs are written. The first kernel after a transfer pays for it, by several
    /// microseconds.
    pub fn settle(&self) -> Result<(), Problem> {
        let (kernel, items) = if self.is_cold() { (&self.evict, EVICTING_BYTES / SECTOR) } else { (&self.wake, 1) };
        kernel.launch([0; 3], &[items as u64], None).map(drop).or_problem("running a kernel")
    }
}
