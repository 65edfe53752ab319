//! One clock for everything: nanoseconds since the first launcher started.

mod device;
mod host;

pub use device::{Bracket, ClockFit, DeviceClock, is_plausible};
pub use host::HostClock;

/// Over a century. Times are kept below it, so sums and differences of a few cannot overflow.
pub const MAX_NS: u64 = 1 << 62;
