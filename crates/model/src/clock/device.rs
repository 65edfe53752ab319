//! Places a device's times on the host's clock, from causality alone: many drivers have no
//! `clGetDeviceAndHostTimer`, and some answer it wrongly.
//!
//! Each command bounds the offset between the clocks. It must start after its enqueue began and end
//! before it was seen complete; and it should be queued during its enqueue. The bounds are gathered
//! by window of device time. The fit is a path through them that leaves a straight line only where
//! it must, and never goes back, so the driver's own order is kept.

use clscope_format::record::DeviceTimes;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::MAX_NS;
use crate::Times;

/// Windows start at about a millisecond, and double whenever there are too many.
const FIRST_WINDOW_BITS: u32 = 20;
const MAX_WINDOWS: usize = 1 << 19;
/// An offset that moves by more than this, plus a thousandth of the time passed, has jumped.
const JUMP_NS: i64 = 5_000_000;
const MAX_EPOCHS: usize = 32;
/// What rusticl 22 answers for every command.
const MADE_UP: DeviceTimes = DeviceTimes { queued: 0, submit: 1, start: 2, end: 3 };

/// What the host saw of one command.
#[derive(Clone, Copy, Debug)]
pub struct Bracket {
    pub enqueue_start: u64,
    pub enqueue_end: u64,
    pub seen_complete: u64,
}

pub fn is_plausible(raw: DeviceTimes, host: Bracket) -> bool {
    let longest = host.seen_complete.saturating_sub(host.enqueue_start);
    (1..=raw.end).contains(&raw.start)
        && raw != MADE_UP
        && raw.submit <= raw.start
        && raw.end.max(raw.queued) < MAX_NS
        && raw.end - raw.start <= longest + longest / 8 + JUMP_NS as u64
}

/// The offsets (host less device) that are allowed.
#[derive(Clone, Copy, Debug)]
struct Interval {
    low: i64,
    high: i64,
}

impl Interval {
    const ANY: Self = Self { low: i64::MIN, high: i64::MAX };

    fn and(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// The nearest allowed offset, or the least bad if none is allowed.
    fn nearest(self, offset: i64) -> i64 {
        if self.low <= self.high { offset.clamp(self.low, self.high) } else { self.low.midpoint(self.high) }
    }
}

#[derive(Clone, Copy, Debug)]
struct Bounds {
    must: Interval,
    should: Interval,
}

impl Bounds {
    const ANY: Self = Self { must: Interval::ANY, should: Interval::ANY };

    fn narrow(&mut self, other: Self) {
        *self = Self { must: self.must.and(other.must), should: self.should.and(other.should) };
    }

    fn nearest(&self, offset: i64) -> i64 {
        self.must.nearest(self.should.nearest(offset))
    }
}

/// A stretch in which the device's clock did not jump.
struct Epoch {
    window_bits: u32,
    windows: FxHashMap<u64, Bounds>,
    latest_offset: i64,
    latest_host: u64,
}

/// Gathers one device's bounds.
#[derive(Default)]
pub struct ClockFit {
    epochs: Vec<Epoch>,
}

impl ClockFit {
    /// The times must be [plausible](is_plausible).
    pub fn add(&mut self, raw: DeviceTimes, host: Bracket) {
        let offset = |host: u64, device: u64| host as i64 - device as i64;
        let must = Interval { low: offset(host.enqueue_start, raw.start), high: offset(host.seen_complete, raw.end) };
        let should =
            Interval { low: offset(host.enqueue_start, raw.queued), high: offset(host.enqueue_end, raw.queued) };
        let queued_is_sound = raw.queued <= raw.start && should.low <= must.high.saturating_add(JUMP_NS);
        let queued_is_sound = queued_is_sound && raw.queued != 0;

        let continues = |epoch: &Epoch| {
            let slack = JUMP_NS + (host.seen_complete.abs_diff(epoch.latest_host) / 1000) as i64;
            must.nearest(epoch.latest_offset).abs_diff(epoch.latest_offset) <= slack as u64
        };
        let index = match self.epochs.iter().rposition(continues) {
            Some(index) => index,
            None if self.epochs.len() == MAX_EPOCHS => return,
            None => {
                let (window_bits, windows) = (FIRST_WINDOW_BITS, FxHashMap::default());
                self.epochs.push(Epoch { window_bits, windows, latest_offset: must.high, latest_host: 0 });
                self.epochs.len() - 1
            }
        };
        let epoch = &mut self.epochs[index];
        let should = if queued_is_sound { should } else { Interval::ANY };
        epoch.latest_offset = Bounds { must, should }.nearest(epoch.latest_offset);
        epoch.latest_host = host.seen_complete;

        epoch.narrow(raw.start, Bounds { must: Interval { low: must.low, ..Interval::ANY }, ..Bounds::ANY });
        epoch.narrow(raw.end, Bounds { must: Interval { high: must.high, ..Interval::ANY }, ..Bounds::ANY });
        if queued_is_sound {
            epoch.narrow(raw.queued, Bounds { should, ..Bounds::ANY });
        }
    }

    pub fn finish(self) -> DeviceClock {
        DeviceClock { epochs: self.epochs.into_iter().map(Epoch::fit).collect() }
    }
}

impl Epoch {
    #[inline]
    fn narrow(&mut self, device_time: u64, bounds: Bounds) {
        self.windows.entry(device_time >> self.window_bits).or_insert(Bounds::ANY).narrow(bounds);
        while self.windows.len() > MAX_WINDOWS {
            self.window_bits += 1;
            for (window, bounds) in std::mem::take(&mut self.windows) {
                self.windows.entry(window >> 1).or_insert(Bounds::ANY).narrow(bounds);
            }
        }
    }

    /// A window's bounds hold all through it if they hold at both of its edges.
    fn fit(self) -> Path {
        let mut windows: Vec<_> = self.windows.into_iter().collect();
        windows.sort_unstable_by_key(|&(window, _)| window);
        let mut edges: Vec<(i64, Bounds)> = Vec::new();
        for (window, bounds) in windows {
            for edge in [window, window + 1].map(|edge| (edge << self.window_bits) as i64) {
                match edges.last_mut() {
                    Some((last, shared)) if *last == edge => shared.narrow(bounds),
                    _ => edges.push((edge, bounds)),
                }
            }
        }

        // Going back and forth finds the least drift that is needed, and then a line with that drift.
        let (first, last) = (edges[0].0, edges[edges.len() - 1].0);
        let back = |offset, drift| follow(edges.iter().rev(), last, offset, drift).last().unwrap_or(offset);
        let forth = |offset, drift| follow(edges.iter(), first, offset, drift);
        let start = back(self.latest_offset, 0.0);
        let end = forth(start, 0.0).last().unwrap_or(start);
        let drift = ((end as f64 - back(end, 0.0) as f64) / (last - first) as f64).clamp(-0.01, 0.01);

        let mut host = i64::MIN;
        let knots = edges.iter().zip(forth(back(end, drift), drift)).map(|(&(device, _), offset)| {
            host = host.max(device.saturating_add(offset));
            (device, host)
        });
        Path { knots: knots.collect(), cursor: 0 }
    }
}

/// The offset at each edge, for a path that keeps its drift until a bound pushes it.
fn follow<'a>(
    edges: impl Iterator<Item = &'a (i64, Bounds)>,
    mut from: i64,
    mut from_offset: i64,
    drift: f64,
) -> impl Iterator<Item = i64> {
    edges.map(move |&(edge, bounds)| {
        let straight = from_offset.saturating_add(((edge - from) as f64 * drift) as i64);
        let offset = bounds.nearest(straight);
        if offset != straight {
            (from, from_offset) = (edge, offset);
        }
        offset
    })
}

/// Device time to host time, by straight lines between knots. There are at least two.
#[derive(Clone, Serialize, Deserialize)]
struct Path {
    knots: Vec<(i64, i64)>,
    /// The segment last used, which is nearly always the next one wanted.
    #[serde(skip)]
    cursor: usize,
}

impl Path {
    #[inline]
    fn host(&mut self, device: u64) -> i64 {
        let device = device as i64;
        if !(self.knots[self.cursor].0..=self.knots[self.cursor + 1].0).contains(&device) {
            self.cursor = self.knots.partition_point(|knot| knot.0 <= device).clamp(1, self.knots.len() - 1) - 1;
        }
        let (left, right) = (self.knots[self.cursor], self.knots[self.cursor + 1]);
        let inside = device.clamp(left.0, right.0);
        let rate = right.1.abs_diff(left.1) as f64 / (right.0 - left.0) as f64;
        left.1.saturating_add(((inside - left.0) as f64 * rate) as i64).min(right.1).saturating_add(device - inside)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DeviceClock {
    epochs: Vec<Path>,
}

impl DeviceClock {
    /// One that keeps the host's pace, and reads `origin` as the trace begins.
    pub fn starting_at(origin: u64) -> Self {
        let origin = origin.min(MAX_NS) as i64;
        Self { epochs: vec![Path { knots: vec![(origin, 0), (origin + 1, 1)], cursor: 0 }] }
    }

    /// Whether one that was read from a file is such as a fit gives.
    pub fn is_sound(&self) -> bool {
        let is_sound = |Path { knots, .. }: &Path| {
            knots.len() >= 2 && knots[0].0 >= 0 && knots.is_sorted_by(|left, right| left.0 < right.0)
        };
        self.epochs.len() <= MAX_EPOCHS && self.epochs.iter().all(is_sound)
    }

    /// The result is always causal, whatever the fit.
    pub fn place(&mut self, raw: DeviceTimes, host: Bracket) -> Times {
        let (earliest, latest) = (host.enqueue_start as i64, host.seen_complete.max(host.enqueue_start) as i64);
        let candidates = self.epochs.iter_mut().map(|path| {
            let times = [raw.queued, raw.submit, raw.start, raw.end].map(|time| path.host(time));
            (earliest.saturating_sub(times[2]).max(times[3].saturating_sub(latest)).max(0), times)
        });
        let unplaced = (i64::MAX, [earliest, earliest, earliest, earliest + (raw.end - raw.start) as i64]);
        let (error, times) = candidates.min_by_key(|&(error, _)| error).unwrap_or(unplaced);

        // Move it whole where that is enough, and squeeze it only where it is not.
        let shift = latest.saturating_sub(times[3]).min(0).max(earliest.saturating_sub(times[2]));
        let [queued, submit, start, end] = times.map(|time| time.saturating_add(shift).clamp(earliest, latest) as u64);
        let submit = submit.min(start);
        Times { host: DeviceTimes { queued: queued.min(submit), submit, start, end }, raw, adjusted: error > 0 }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Back-to-back commands, as (true start, raw times, bracket), from (idle, latency, duration).
    fn simulate(steps: &[(u64, u64, u64)], device: impl Fn(u64) -> u64) -> Vec<(u64, DeviceTimes, Bracket)> {
        let (mut now, mut free) = (1_000_000, 0);
        let command = |&(idle, latency, duration): &(u64, u64, u64)| {
            now += idle + 4_000;
            let start = (now + latency).max(free);
            free = start + duration;
            let [queued, submit, raw_start, end] = [now, now, start, free].map(&device);
            let host = Bracket { enqueue_start: now - 2_000, enqueue_end: now + 2_000, seen_complete: free + 2_000 };
            (start, DeviceTimes { queued, submit, start: raw_start, end }, host)
        };
        steps.iter().map(command).collect()
    }

    fn place_all(commands: &[(u64, DeviceTimes, Bracket)]) -> Vec<Times> {
        let mut fit = ClockFit::default();
        commands.iter().for_each(|&(_, raw, host)| fit.add(raw, host));
        let mut clock = fit.finish();
        commands.iter().map(|&(_, raw, host)| clock.place(raw, host)).collect()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_drifting_clock_is_placed_causally_and_in_order(
            steps in prop::collection::vec(
                (prop_oneof![0..20_000_u64, 0..2_000_000_000_u64], 0..50_000_u64, prop_oneof![0..9_000_u64, 0..900_000_000_u64]),
                1..200,
            ),
            offset in 1..1_800_000_000_000_000_000_u64,
            drift_ppm in -500..500_i64,
        ) {
            let commands = simulate(&steps, |ns| (offset + ns).wrapping_add_signed(ns as i64 * drift_ppm / 1_000_000));
            let placed = place_all(&commands);
            for (times, (_, _, host)) in placed.iter().zip(&commands) {
                prop_assert!(!times.adjusted);
                prop_assert!(host.enqueue_start <= times.host.start && times.host.end <= host.seen_complete);
            }
            prop_assert!(placed.windows(2).all(|pair| pair[0].host.end <= pair[1].host.start));
        }

        #[test]
        fn nonsense_is_still_placed_causally(times in prop::collection::vec(prop::array::uniform4(1..MAX_NS), 1..80)) {
            let commands: Vec<_> = times.into_iter().map(|[queued, start, enqueue_start, seen_complete]| {
                let raw = DeviceTimes { queued, submit: 0, start, end: start };
                (0, raw, Bracket { enqueue_start, enqueue_end: enqueue_start, seen_complete: seen_complete.max(enqueue_start) })
            }).collect();
            for (times, (_, _, host)) in place_all(&commands).iter().zip(&commands) {
                let DeviceTimes { queued, submit, start, end } = times.host;
                prop_assert!([host.enqueue_start, queued, submit, start, end, host.seen_complete].is_sorted());
            }
        }
    }

    #[test]
    fn drift_is_followed_to_within_the_brackets() {
        let commands = simulate(&[(1_000_000_000, 30_000, 400_000_000); 60], |ns| 158_000_000 + ns + ns / 10_000);
        for (times, (start, ..)) in place_all(&commands).iter().zip(&commands) {
            assert!(times.host.start.abs_diff(*start) < 2_500, "{} is not near {start}", times.host.start);
        }
    }

    #[test]
    fn a_clock_that_steps_back_gets_a_second_line() {
        let stepping = |ns| if ns < 5_500_000_000 { ns + 3_000_000_000 } else { ns };
        let commands = simulate(&[(1_000_000_000, 30_000, 50_000); 12], stepping);
        for (times, (start, ..)) in place_all(&commands).iter().zip(&commands) {
            assert!(!times.adjusted && times.host.start.abs_diff(*start) < 2_500);
        }
    }
}
