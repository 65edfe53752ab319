use super::MAX_NS;
use crate::manifest::Moment;

/// Of the rate, after its point. A float's conversions took a fifth of a walk's time.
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
        let ns_per_tick = last.ns.saturating_sub(first.ns) as f64 / (last.ticks - first.ticks) as f64;
        Self {
            start_ticks: first.ticks,
            start_ns: start_ns.min(MAX_NS),
            ns_per_tick: (if ns_per_tick.is_normal() { ns_per_tick } else { 1.0 } * (1_u64 << FRACTION_BITS) as f64)
                as u64,
        }
    }

    #[inline]
    pub fn ns(&self, ticks: u64) -> u64 {
        let elapsed =
            (u128::from(ticks.saturating_sub(self.start_ticks)) * u128::from(self.ns_per_tick)) >> FRACTION_BITS;
        (u128::from(self.start_ns) + elapsed).min((MAX_NS - 1).into()) as u64
    }
}
