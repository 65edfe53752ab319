#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn QueryPerformanceCounter(count: &mut u64) -> i32;
    safe fn QueryPerformanceFrequency(per_second: &mut u64) -> i32;
}

/// The performance counter, in nanoseconds. It is never slewed, so the cycle counter maps onto it by a straight line.
#[inline(never)]
pub fn monotonic_ns() -> u64 {
    const SECOND: u64 = 1_000_000_000;
    let (mut count, mut per_second) = (0, 1);
    QueryPerformanceFrequency(&mut per_second);
    QueryPerformanceCounter(&mut count);
    count / per_second * SECOND + count % per_second * SECOND / per_second
}

/// Always `None`: Windows does not say whether all cores' counters agree.
pub fn trusts_cycle_counter() -> Option<bool> {
    None
}
