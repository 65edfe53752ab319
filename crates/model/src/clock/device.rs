//! Places a device's commands on the host's clock.

use std::sync::Arc;

use clscope_format::record::DeviceTimes;
use serde::{Deserialize, Serialize};

use super::claims::{Claims, Interval};
use super::{Bracket, JUMP_NS, MAX_NS, Reading};
use crate::Times;

pub const MAX_EPOCHS: usize = 32;
/// No fit is finer than the calls that bound it, so a command that is moved by less is not called adjusted.
const TOLERANCE_NS: u64 = 5_000;

/// Device time to host time, by straight lines between knots. There are at least two.
#[derive(Clone, Serialize, Deserialize)]
pub struct Path {
    knots: Arc<[(i64, i64)]>,
    /// The segments last used for the times at which commands were queued, and at which they ran. Each is nearly always
    /// the next one wanted, and behind a deep queue they lie far apart.
    #[serde(skip)]
    latest: [Segment; 2],
}

/// The line between two knots.
#[derive(Clone, Copy, Default)]
struct Segment {
    /// The place of its left knot.
    index: usize,
    left: (i64, i64),
    length: u64,
    rise: i64,
    rate: f64,
}

impl Segment {
    #[inline(always)]
    fn host(&self, past_left: i64) -> i64 {
        self.left.1.wrapping_add(((past_left as f64 * self.rate) as i64).min(self.rise))
    }
}

const QUEUING: usize = 0;
const RUNNING: usize = 1;

impl Path {
    pub fn through(knots: Vec<(i64, i64)>) -> Self {
        Self { knots: knots.into(), latest: Default::default() }
    }

    /// How far a device time lies outside those that the path was fitted to.
    fn reach(&self, device: u64) -> i64 {
        (self.knots[0].0 - device as i64).max(device as i64 - self.knots[self.knots.len() - 1].0).max(0)
    }

    /// `phase` is [`QUEUING`] or [`RUNNING`].
    #[inline(always)]
    fn host(&mut self, device: u64, phase: usize) -> i64 {
        let segment = &self.latest[phase];
        let past_left = device.wrapping_sub(segment.left.0 as u64);
        if past_left < segment.length { segment.host(past_left as i64) } else { self.seek(device as i64, phase) }
    }

    fn seek(&mut self, device: i64, phase: usize) -> i64 {
        let next = self.latest[phase].index + 1;
        let index = match self.knots.get(next..next + 2) {
            Some([left, right]) if (left.0..right.0).contains(&device) => next,
            _ => self.knots.partition_point(|knot| knot.0 <= device).clamp(1, self.knots.len() - 1) - 1,
        };
        let (left, right) = (self.knots[index], self.knots[index + 1]);
        let rate = right.1.abs_diff(left.1) as f64 / (right.0 - left.0) as f64;
        self.latest[phase] =
            Segment { index, left, length: (right.0 - left.0) as u64, rise: right.1.saturating_sub(left.1), rate };
        let inside = device.clamp(left.0, right.0);
        self.latest[phase].host(inside - left.0).saturating_add(device - inside)
    }

    #[inline(always)]
    fn times(&mut self, raw: DeviceTimes) -> [i64; 4] {
        // Drivers submit a command either as it is queued or as it starts.
        let submitting =
            if raw.submit.wrapping_sub(raw.queued) < raw.start.wrapping_sub(raw.submit) { QUEUING } else { RUNNING };
        [
            self.host(raw.queued, QUEUING),
            self.host(raw.submit, submitting),
            self.host(raw.start, RUNNING),
            self.host(raw.end, RUNNING),
        ]
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DeviceClock {
    /// The one with most commands first.
    epochs: Vec<Path>,
}

impl DeviceClock {
    pub(super) fn of(epochs: Vec<Path>) -> Self {
        Self { epochs }
    }

    /// A clock that keeps the host's pace, and reads `origin` as the trace begins.
    pub fn starting_at(origin: u64) -> Self {
        let origin = origin.min(MAX_NS) as i64;
        Self::of(vec![Path::through(vec![(origin, 0), (origin + 1, 1)])])
    }

    /// Whether one that was read from a file is such as a fit gives.
    pub fn is_sound(&self) -> bool {
        let is_sound = |Path { knots, .. }: &Path| {
            knots.len() >= 2 && knots[0].0 >= 0 && knots.is_sorted_by(|left, right| left.0 < right.0)
        };
        self.epochs.len() <= MAX_EPOCHS && self.epochs.iter().all(is_sound)
    }

    /// The result is always causal, whatever the fit.
    #[inline(always)]
    pub fn place(&mut self, raw: DeviceTimes, host: Bracket, reading: Reading) -> Times {
        let (earliest, latest) = (host.enqueue_start as i64, host.seen_complete.max(host.enqueue_start) as i64);
        let fitted = self.epoch_of(raw, host).map(|path| path.times(raw));
        let times =
            fitted.unwrap_or([earliest, earliest, earliest, earliest.saturating_add((raw.end - raw.start) as i64)]);
        let [queued, submit, start, end] = times;
        if fitted.is_some()
            && [earliest, queued, submit, start, end, latest].is_sorted()
            && queued <= host.enqueue_end as i64
        {
            let [queued, submit, start, end] = times.map(|time| time as u64);
            return Times { host: DeviceTimes { queued, submit, start, end }, raw, adjusted: false };
        }
        let error = earliest.saturating_sub(times[2]).max(times[3].saturating_sub(latest));

        // Move work whole where that is enough, and squeeze it only where it is not.
        let shift = match reading {
            Reading::Own => latest.saturating_sub(times[3]).min(0).max(earliest.saturating_sub(times[2])),
            _ => 0,
        };
        let [queued, submit, start, end] = times.map(|time| time.saturating_add(shift).clamp(earliest, latest) as u64);
        let queued = queued.min(start).min(host.enqueue_end.max(host.enqueue_start));
        let adjusted = reading == Reading::Own && (fitted.is_none() || error > TOLERANCE_NS as i64);
        Times { host: DeviceTimes { queued, submit: submit.clamp(queued, start), start, end }, raw, adjusted }
    }

    /// The epoch whose commands lie nearest, of those that the command could belong to.
    #[inline(always)]
    fn epoch_of(&mut self, raw: DeviceTimes, host: Bracket) -> Option<&mut Path> {
        if self.epochs.len() <= 1 { self.epochs.first_mut() } else { self.nearest_epoch(raw, host) }
    }

    fn nearest_epoch(&mut self, raw: DeviceTimes, host: Bracket) -> Option<&mut Path> {
        let offsets = Claims::of(raw, host).offsets();
        let ranked = self.epochs.iter_mut().map(|path| {
            let offset = path.host(raw.start, RUNNING).saturating_sub(raw.start as i64);
            let distance = offsets.distance(Interval { low: offset, high: offset });
            ((distance.max(JUMP_NS / 2), path.reach(raw.start)), path)
        });
        ranked.min_by_key(|&(rank, _)| rank).map(|(_, path)| path)
    }
}

/// The latest command that was timed on one queue. A fit keeps the driver's order, but a command that had to be moved
/// can land on the next.
#[derive(Clone, Default)]
pub struct QueueOrder {
    call: u64,
    /// The command's end by the driver's clock, and by the host's.
    end: Option<(u64, u64)>,
}

impl QueueOrder {
    /// Starts a command no earlier than the one that it followed, by the driver's times.
    #[inline(always)]
    pub fn keep(&mut self, call: u64, times: &mut Times, seen_complete_ns: u64, reading: Reading) {
        if call < self.call {
            return;
        }
        if let Some((_, end)) = self.end.filter(|&(raw, end)| raw <= times.raw.start && end > times.host.start) {
            let start = end.min(seen_complete_ns).max(times.host.start);
            times.adjusted |= reading == Reading::Own && start - times.host.start > TOLERANCE_NS;
            times.host = DeviceTimes { start, end: times.host.end.max(start), ..times.host };
        }
        *self = Self { call, end: Some((times.raw.end, times.host.end)) };
    }
}
