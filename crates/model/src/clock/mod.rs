//! One clock for everything: nanoseconds since the first launcher started.
//!
//! A device's times are placed on it from causality alone: many drivers have no `clGetDeviceAndHostTimer`, and some
//! answer it wrongly. [`stamps`] says which of a driver's times to believe. Each command then makes [`claims`] about
//! the offset between the clocks, a [`fit`] finds a path through those that agree, and a [`device`] clock follows it.

mod claims;
mod device;
mod fit;
mod host;
#[cfg(test)]
mod simulation;
mod stamps;

pub use device::{DeviceClock, QueueOrder};
pub use fit::ClockFit;
pub use host::HostClock;
pub use stamps::{Doubt, Fetch, Reading, Stamps};

/// The bound on all times, over a century. Sums and differences of a few times cannot overflow.
pub const MAX_NS: u64 = 1 << 62;

/// An offset that moves by more than this, beyond any drift, has jumped.
const JUMP_NS: i64 = 5_000_000;

/// The host's times around one command: its enqueue, and the moment at which it was seen to be complete.
#[derive(Clone, Copy, Debug)]
pub struct Bracket {
    pub enqueue_start: u64,
    pub enqueue_end: u64,
    pub seen_complete: u64,
}

/// The most that two clocks drift apart in this time: twenty times what real ones do.
fn drift_in(ns: u64) -> i64 {
    (ns / 1000) as i64
}
