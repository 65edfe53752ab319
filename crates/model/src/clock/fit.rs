//! Fits one device's clock to its commands' claims.
//!
//! The claims that are believed are gathered by window of device time. The fit is a path through them that leaves a
//! straight line only where it must, and never goes back, so the driver's own order is kept.

use std::cmp::Reverse;

use clscope_format::record::DeviceTimes;
use rustc_hash::FxHashMap;

use super::claims::{Claim, Claims, Hearing, Interval};
use super::device::{DeviceClock, MAX_EPOCHS, Path};
use super::{Bracket, JUMP_NS, drift_in};

/// Windows start at about a millisecond, and double whenever there are too many.
const FIRST_WINDOW_BITS: u32 = 20;
const MAX_WINDOWS: usize = 1 << 19;
/// About how long an enqueue runs before the driver stamps QUEUED.
const USUAL_LAG_NS: i64 = 2_000;

/// Gathers one device's claims.
#[derive(Default)]
pub struct ClockFit {
    epochs: Vec<Epoch>,
}

/// A stretch in which the device's clock did not jump.
struct Epoch {
    hearing: Hearing,
    windows: Windows,
    commands: u64,
    /// The offsets that the commands so far allow. A call that returned late allows a wide range.
    latest_offsets: Interval,
    latest_host: u64,
}

impl ClockFit {
    /// The times must be the command's [own](super::Reading::Own).
    pub fn add(&mut self, raw: DeviceTimes, host: Bracket) {
        let claims = Claims::of(raw, host);
        let offsets = claims.offsets();
        let distances = self.epochs.iter().map(|epoch| epoch.offsets_during(host).distance(offsets));
        let index = match distances.zip(0..).min() {
            Some((..=JUMP_NS, index)) => index,
            _ => self.begin_epoch(),
        };
        let epoch = &mut self.epochs[index];
        let narrowed = epoch.offsets_during(host).and(offsets);
        epoch.latest_offsets = if narrowed.is_empty() { offsets } else { narrowed };
        epoch.latest_host = host.enqueue_start;
        epoch.commands += 1;
        epoch.hearing.add(claims, |claim| epoch.windows.narrow(claim));
    }

    /// Wild times each begin an epoch, and must not crowd out a real one.
    #[cold]
    fn begin_epoch(&mut self) -> usize {
        if self.epochs.len() == MAX_EPOCHS {
            let smallest = (0..MAX_EPOCHS).min_by_key(|&index| self.epochs[index].commands);
            self.epochs.remove(smallest.unwrap_or(0));
        }
        self.epochs.push(Epoch {
            hearing: Hearing::default(),
            windows: Windows { bits: FIRST_WINDOW_BITS, bounds: FxHashMap::default(), open: [None; 2] },
            commands: 0,
            latest_offsets: Interval::ANY,
            latest_host: 0,
        });
        self.epochs.len() - 1
    }

    pub fn finish(mut self) -> DeviceClock {
        self.epochs.sort_by_key(|epoch| Reverse(epoch.commands));
        // A command that agrees with no other is no evidence of a jump.
        self.epochs.truncate(self.epochs.partition_point(|epoch| epoch.commands > 1).max(1));
        DeviceClock::of(self.epochs.into_iter().filter_map(Epoch::fit).collect())
    }
}

impl Epoch {
    #[inline]
    fn offsets_during(&self, host: Bracket) -> Interval {
        let passed = self.latest_host.abs_diff(host.enqueue_start).max(self.latest_host.abs_diff(host.seen_complete));
        self.latest_offsets.widened(drift_in(passed))
    }

    fn fit(mut self) -> Option<Path> {
        self.hearing.finish(|claim| self.windows.narrow(claim));
        // The lower bound is the one to lean on: a thread is often late to return, and never early to enqueue.
        let Interval { low, high } = self.latest_offsets;
        self.windows.fit(low.midpoint(high).min(low.saturating_add(USUAL_LAG_NS)))
    }
}

#[derive(Clone, Copy, Debug)]
struct Bounds {
    firm: Interval,
    weak: Interval,
}

impl Bounds {
    const ANY: Self = Self { firm: Interval::ANY, weak: Interval::ANY };

    fn narrow(&mut self, other: Self) {
        *self = Self { firm: self.firm.and(other.firm), weak: self.weak.and(other.weak) };
    }

    fn nearest(&self, offset: i64) -> i64 {
        self.firm.nearest(self.weak.nearest(offset))
    }
}

struct Windows {
    bits: u32,
    bounds: FxHashMap<u64, Bounds>,
    /// The windows of the latest weak claim and the latest firm one, with bounds that the map does not have yet.
    open: [Option<(u64, Bounds)>; 2],
}

impl Windows {
    #[inline(always)]
    fn narrow(&mut self, claim: Claim) {
        let bounds = match &mut self.open[usize::from(claim.is_firm)] {
            Some((window, bounds)) if *window == claim.device_time >> self.bits => bounds,
            _ => self.reopen(claim),
        };
        let offsets = if claim.is_firm { &mut bounds.firm } else { &mut bounds.weak };
        *offsets = offsets.and(claim.offsets);
    }

    fn reopen(&mut self, claim: Claim) -> &mut Bounds {
        let which = usize::from(claim.is_firm);
        self.close(which);
        if self.bounds.len() > MAX_WINDOWS {
            self.close_all();
        }
        &mut self.open[which].insert((claim.device_time >> self.bits, Bounds::ANY)).1
    }

    fn close(&mut self, which: usize) {
        if let Some((window, bounds)) = self.open[which].take() {
            self.bounds.entry(window).or_insert(Bounds::ANY).narrow(bounds);
        }
    }

    /// Puts all bounds in the map, and doubles the windows until there are few enough.
    fn close_all(&mut self) {
        (0..self.open.len()).for_each(|which| self.close(which));
        while self.bounds.len() > MAX_WINDOWS {
            self.bits += 1;
            for (window, bounds) in std::mem::take(&mut self.bounds) {
                self.bounds.entry(window >> 1).or_insert(Bounds::ANY).narrow(bounds);
            }
        }
    }

    /// A window's bounds hold all through it if they hold at both of its edges.
    fn fit(mut self, likely_offset: i64) -> Option<Path> {
        self.close_all();
        let mut windows: Vec<_> = self.bounds.into_iter().collect();
        windows.sort_unstable_by_key(|&(window, _)| window);
        let mut edges: Vec<(i64, Bounds)> = Vec::new();
        for (window, bounds) in windows {
            for edge in [window, window + 1].map(|edge| (edge << self.bits) as i64) {
                match edges.last_mut() {
                    Some((last, shared)) if *last == edge => shared.narrow(bounds),
                    _ => edges.push((edge, bounds)),
                }
            }
        }

        // Going back and forth finds the least drift that is needed, and then a line with that drift.
        let (first, last) = (edges.first()?.0, edges.last()?.0);
        let back = |offset, drift| follow(edges.iter().rev(), last, offset, drift).last().unwrap_or(offset);
        let forth = |offset, drift| follow(edges.iter(), first, offset, drift);
        let start = back(likely_offset, 0.0);
        let end = forth(start, 0.0).last().unwrap_or(start);
        let drift = ((end as f64 - back(end, 0.0) as f64) / (last - first) as f64).clamp(-0.01, 0.01);

        let mut host = i64::MIN;
        let knots = edges.iter().zip(forth(back(end, drift), drift)).map(|(&(device, _), offset)| {
            host = host.max(device.saturating_add(offset));
            (device, host)
        });
        Some(Path::through(knots.collect()))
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
