use std::ffi::{c_int, c_long};

const CLOCK_MONOTONIC_RAW: c_int = 4;

unsafe extern "C" {
    fn clock_gettime(clock: c_int, time: *mut [c_long; 2]) -> c_int;
}

/// The system's raw monotonic clock. It is never slewed, so the cycle counter maps onto it by a straight line.
pub fn monotonic_ns() -> u64 {
    let mut time = [0; 2];
    // SAFETY: `time` has the layout of a `timespec`.
    unsafe { clock_gettime(CLOCK_MONOTONIC_RAW, &mut time) };
    time[0] as u64 * 1_000_000_000 + time[1] as u64
}

/// Whether the kernel has checked that all cores' counters agree. `None` if it will not say.
pub fn trusts_cycle_counter() -> Option<bool> {
    let path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    Some(std::fs::read_to_string(path).ok()?.trim() == "tsc")
}
