//! Finds a timed launch that a stall of the host lengthened.
//!
//! NVIDIA's driver stamps a launch's start before it sends the kernel, so an interrupt in between counts as the kernel's
//! time. One such launch among the twenty that were timed would move a short kernel's total by a fifth.

/// A launch that is longer than the others by more than this has done more work.
const LONGEST_STALL_NS: u64 = 100_000;

#[derive(Default)]
pub struct Stall<Launch> {
    /// The longest launch: which it is, its time, and that of its enqueue.
    launch: Launch,
    longest_ns: u64,
    enqueue_ns: u64,
    second_longest_ns: u64,
    count: u64,
    enqueues_ns: u64,
}

impl<Launch: Copy> Stall<Launch> {
    pub fn add(&mut self, launch: Launch, ns: u64, enqueue_ns: u64) {
        (self.count, self.enqueues_ns) = (self.count + 1, self.enqueues_ns.saturating_add(enqueue_ns));
        self.second_longest_ns = self.second_longest_ns.max(ns.min(self.longest_ns));
        if ns > self.longest_ns {
            (self.launch, self.longest_ns, self.enqueue_ns) = (launch, ns, enqueue_ns);
        }
    }

    /// The longest launch, and as much of its lead over the next longest as its enqueue was late.
    pub fn found(&self) -> Option<(Launch, u64)> {
        let usual_ns = (self.enqueues_ns - self.enqueue_ns).checked_div(self.count.saturating_sub(1))?;
        let lead_ns = Some(self.longest_ns - self.second_longest_ns).filter(|&ns| ns <= LONGEST_STALL_NS)?;
        Some((self.launch, lead_ns.min(self.enqueue_ns.saturating_sub(usual_ns))))
    }
}
