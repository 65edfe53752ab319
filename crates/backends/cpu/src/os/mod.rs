//! All that depends on the operating system.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::{counters::*, perf::Perf, system::*};

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;
