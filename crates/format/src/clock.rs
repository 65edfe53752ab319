//! The host clock. Records carry raw ticks; [`SyncPoint`]s turn them into nanoseconds afterwards.

use crate::os;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Clock {
    /// The system's monotonic clock: a tick is a nanosecond.
    System = 0,
    /// The processor's cycle counter, which costs less than half as much to read.
    Cycles = 1,
}

/// One moment, on both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SyncPoint {
    pub ticks: u64,
    pub ns: u64,
}

impl Clock {
    /// The cheapest clock that is steady and the same on every core.
    pub fn best() -> Self {
        let steady = counter::EXISTS && os::trusts_cycle_counter().unwrap_or_else(counter::is_invariant);
        if steady { Self::Cycles } else { Self::System }
    }

    #[inline(always)]
    pub fn ticks(self) -> u64 {
        match self {
            Self::Cycles => counter::read(),
            Self::System => {
                std::hint::cold_path();
                os::monotonic_ns()
            }
        }
    }

    /// Reads both clocks. It keeps the tightest of a few readings, since a thread can be preempted between the clocks.
    pub fn sync_point(self) -> SyncPoint {
        if self == Self::System {
            let ns = os::monotonic_ns();
            return SyncPoint { ticks: ns, ns };
        }
        let readings = [(); 3].map(|()| {
            let (before, ns, after) = (self.ticks(), os::monotonic_ns(), self.ticks());
            (after.wrapping_sub(before), SyncPoint { ticks: before.midpoint(after), ns })
        });
        readings[0].min(readings[1]).min(readings[2]).1
    }
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod counter {
    #[cfg(target_arch = "x86")]
    use std::arch::x86::{__cpuid, _rdtsc};
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::{__cpuid, _rdtsc};

    pub const EXISTS: bool = true;

    #[inline(always)]
    pub fn read() -> u64 {
        // SAFETY: every x86 processor that Rust builds for has the instruction.
        unsafe { _rdtsc() }
    }

    pub fn is_invariant() -> bool {
        const POWER_MANAGEMENT: u32 = 0x8000_0007;
        __cpuid(0x8000_0000).eax >= POWER_MANAGEMENT && __cpuid(POWER_MANAGEMENT).edx & (1 << 8) != 0
    }
}

#[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
mod counter {
    pub use crate::os::monotonic_ns as read;

    pub const EXISTS: bool = false;

    pub fn is_invariant() -> bool {
        false
    }
}
