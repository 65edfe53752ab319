//! What commands say of the offset between the clocks (the host's less the device's), and which of them to believe.
//!
//! A command must start after its enqueue began, and end before it was seen complete; it should be queued during its
//! enqueue. One wrong claim would bend the fit for every command near it, so claims are first heard together.

use clscope_format::record::DeviceTimes;

use super::{Bracket, JUMP_NS, drift_in};

/// How many claims are heard together. The older half is then passed on, and the rest is heard again.
const HEARD: usize = 96;

/// The offsets that are allowed.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    pub const ANY: Self = Self { low: i64::MIN, high: i64::MAX };

    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    #[inline]
    pub fn widened(self, by: i64) -> Self {
        Self { low: self.low.saturating_sub(by), high: self.high.saturating_add(by) }
    }

    /// The gap between two intervals, which is zero if they meet.
    #[inline]
    pub fn distance(self, other: Self) -> i64 {
        self.low.saturating_sub(other.high).max(other.low.saturating_sub(self.high)).max(0)
    }

    /// The nearest allowed offset, or the least bad if none is allowed.
    pub fn nearest(self, offset: i64) -> i64 {
        if self.is_empty() { self.low.midpoint(self.high) } else { offset.clamp(self.low, self.high) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub device_time: u64,
    pub offsets: Interval,
    /// Causality demands it. The others rest on when a driver stamps QUEUED, and give way.
    pub is_firm: bool,
}

impl Claim {
    fn contradicts(&self, other: &Self) -> bool {
        self.offsets.distance(other.offsets) > drift_in(self.device_time.abs_diff(other.device_time))
    }
}

/// One command's claims.
#[derive(Clone, Copy)]
pub struct Claims {
    start: Claim,
    end: Claim,
    queued: Option<Claim>,
}

impl Claims {
    #[inline]
    pub fn of(raw: DeviceTimes, host: Bracket) -> Self {
        let offset = |host: u64, device: u64| host as i64 - device as i64;
        let firm = |device_time, offsets| Claim { device_time, offsets, is_firm: true };
        let start = firm(raw.start, Interval { low: offset(host.enqueue_start, raw.start), ..Interval::ANY });
        let end = firm(raw.end, Interval { high: offset(host.seen_complete, raw.end), ..Interval::ANY });
        let offsets =
            Interval { low: offset(host.enqueue_start, raw.queued), high: offset(host.enqueue_end, raw.queued) };
        // Some drivers have no QUEUED, or take it from another clock.
        let slack = JUMP_NS + drift_in(host.seen_complete.saturating_sub(host.enqueue_start));
        let is_sound = (1..=raw.start).contains(&raw.queued) && offsets.distance(end.offsets) <= slack;
        Self { start, end, queued: is_sound.then_some(Claim { device_time: raw.queued, offsets, is_firm: false }) }
    }

    /// The offsets that suit the command best.
    #[inline]
    pub fn offsets(&self) -> Interval {
        let firm = self.start.offsets.and(self.end.offsets);
        let all = self.queued.map_or(firm, |queued| firm.and(queued.offsets));
        match (all.is_empty(), firm.is_empty()) {
            (false, _) => all,
            (true, false) => firm,
            (true, true) => Interval { low: firm.high, high: firm.low },
        }
    }
}

/// The latest claims, which have yet to be passed on.
#[derive(Default)]
pub struct Hearing(Vec<Claim>);

impl Hearing {
    #[inline]
    pub fn add(&mut self, claims: Claims, believe: impl FnMut(Claim)) {
        self.0.extend([claims.start, claims.end]);
        self.0.extend(claims.queued);
        if self.0.len() >= HEARD {
            self.drop_outliers();
            self.0.drain(..self.0.len() / 2).for_each(believe);
        }
    }

    pub fn finish(mut self, believe: impl FnMut(Claim)) {
        self.drop_outliers();
        self.0.into_iter().for_each(believe);
    }

    fn drop_outliers(&mut self) {
        if self.0.iter().fold(Interval::ANY, |all, claim| all.and(claim.offsets)).is_empty() {
            // However many weak claims agree, they never outvote a firm one.
            self.drop_most_contradicted(|claim| claim.is_firm, true);
            self.drop_most_contradicted(|_| true, false);
        }
    }

    /// Drops claims that are firm, or those that are not, until none is contradicted by a witness.
    fn drop_most_contradicted(&mut self, is_witness: impl Fn(&Claim) -> bool, firm: bool) {
        let accuses =
            |witness: &Claim, claim: &Claim| claim.is_firm == firm && is_witness(witness) && witness.contradicts(claim);
        let count = |claim| self.0.iter().filter(|witness| accuses(witness, claim)).count();
        let mut counts = Vec::from_iter(self.0.iter().map(count));
        while let Some(worst) = (0..counts.len()).filter(|&index| counts[index] > 0).max_by_key(|&index| counts[index])
        {
            counts.remove(worst);
            let dropped = self.0.remove(worst);
            for (count, claim) in counts.iter_mut().zip(&self.0) {
                *count -= usize::from(accuses(&dropped, claim));
            }
        }
    }
}
