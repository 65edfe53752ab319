//! Live bytes at every change, for a caller that keeps the whole curve.

use clscope_model::{Call, Run, Trace, Visitor};

use super::Ledger;

#[derive(Default)]
pub struct Gauge {
    pub(super) ledger: Ledger,
    live_bytes: u64,
}

impl Gauge {
    /// The time and the new level, if it differs from the last one taken. Ask after each visit.
    #[inline]
    pub fn take_change(&mut self) -> Option<(u64, u64)> {
        let point = self.ledger.levels.all.curve.last().filter(|point| point.live_bytes != self.live_bytes)?;
        self.live_bytes = point.live_bytes;
        Some((point.ns, point.live_bytes))
    }

    /// The levels mean nothing where releases were left out of the recording.
    pub fn saw_releases(&self, trace: &Trace, run: &Run) -> bool {
        self.ledger.coverage(trace, run).releases_unknown.is_none()
    }
}

impl Visitor for Gauge {
    #[inline]
    fn call_began(&mut self, call: &Call<'_>) {
        self.ledger.call_began(call);
    }

    #[inline]
    fn call(&mut self, call: &Call<'_>, _: &Run) {
        self.ledger.call(call);
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.ledger.pixel_size(process, image, bytes);
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.ledger.process_ended(process, run);
    }
}
