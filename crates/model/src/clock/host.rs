use super::MAX_NS;
use crate::manifest::Moment;

/// The bits of the clock's rate after its point. A float's conversions took a fifth of a walk's time.
const FRACTION_BITS: u32 = 52;

/// Turns one launcher's ticks into the trace's nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct HostClock {
    start_ticks: u64,
    start_ns: u64,
    ns_per_tick: u64,
}

impl HostClock {
    /// The line through the outermost of `moments`, on which the earliest falls at `start_ns`.
    pub fn fit(moments: impl Iterator<Item = Moment> + Clone, start_ns: u64) -> Self {
        let moments = moments.filter(|moment| moment.ticks != 0);
        let first = moments.clone().min_by_key(|moment| moment.ticks).unwrap_or_default();
        let last = moments.max_by_key(|moment| moment.ticks).unwrap_or_default();
        let (ns, ticks) = match (last.ns.saturating_sub(first.ns), last.ticks - first.ticks) {
            (0, _) | (_, 0) => (1, 1),
            span => span,
        };
        // Rounded up, so that the last moment falls on its own nanosecond.
        let ns_per_tick = (u128::from(ns) << FRACTION_BITS).div_ceil(ticks.into());
        Self {
            start_ticks: first.ticks,
            start_ns: start_ns.min(MAX_NS),
            ns_per_tick: ns_per_tick.try_into().unwrap_or(u64::MAX),
        }
    }

    #[inline]
    pub fn ns(&self, ticks: u64) -> u64 {
        let elapsed =
            (u128::from(ticks.saturating_sub(self.start_ticks)) * u128::from(self.ns_per_tick)) >> FRACTION_BITS;
        (u128::from(self.start_ns) + elapsed).min((MAX_NS - 1).into()) as u64
    }
}
