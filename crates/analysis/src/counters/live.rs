//! Divides a collector's readings among the dispatches that ran in them.
//!
//! A collector sees a whole GPU, or all of a program's threads. So a dispatch has counters of its own only if it ran
//! alone, and for so many readings that the two at its ends, which it may share, hardly matter. Launches of one kernel
//! divide such a reading by time. Other work may go at many times their rate, so beside that their own rate is assumed.

use std::ops::Range;

use clscope_model::counters::{DispatchCounters, RawCounters, Reading};
use clscope_model::{Command, Device, DeviceId, KernelId, Outcome, Run, Times, Visitor};
use rustc_hash::FxHashMap;

const FEWEST_READINGS: u64 = 10;
/// The largest share of a dispatch's time in which other commands may have run.
const MOST_SHARED: f64 = 0.03;

/// How often a collector of counters takes a reading, and which devices it covers.
#[derive(Clone, Copy)]
pub struct CollectorSpec {
    pub interval_ns: u64,
    pub sees: fn(&Device) -> bool,
}

impl CollectorSpec {
    pub fn shortest_ns(&self) -> u64 {
        self.interval_ns * FEWEST_READINGS
    }
}

/// A visitor that gathers when commands ran, so that readings can be divided among them.
pub struct Dispatches {
    collector: CollectorSpec,
    long: Vec<Stretch>,
    /// Brief commands, joined where they follow closely.
    brief: Vec<Stretch>,
}

struct Stretch {
    span: Range<u64>,
    dispatch: Option<(KernelId, DeviceId, u64, Times)>,
    /// The time in which other commands ran too.
    shared_ns: u64,
    amounts: RawCounters,
    /// The time that readings cover.
    read_ns: u64,
    /// The part of `read_ns` that is not in `amounts`, since its readings hold other work too.
    assumed_ns: u64,
}

impl Stretch {
    fn kernel(&self) -> Option<KernelId> {
        self.dispatch.map(|(kernel, ..)| kernel)
    }
}

#[derive(Default)]
pub struct Live {
    /// The sums of each kernel's dispatches that have counters, with their number and time.
    pub kernels: FxHashMap<(KernelId, DeviceId), (RawCounters, u64, u64)>,
    pub dispatches: Vec<DispatchCounters>,
}

impl Visitor for Dispatches {
    fn command(&mut self, command: &Command, run: &Run) {
        let Outcome::Timed(times) = command.outcome else { return };
        if !(self.collector.sees)(&run.devices[command.device]) {
            return;
        }
        // A capture's copies ran just before it, in its first reading.
        let dispatch = command.kernel.filter(|_| command.capture.is_none());
        self.add(
            times.host.start..times.host.end,
            dispatch.map(|kernel| (kernel, command.device, run.processes[command.process].pid, times)),
        );
    }
}

impl Dispatches {
    pub fn new(collector: CollectorSpec) -> Self {
        Self { collector, long: Vec::new(), brief: Vec::new() }
    }

    fn add(&mut self, span: Range<u64>, dispatch: Option<(KernelId, DeviceId, u64, Times)>) {
        let stretch = |span, dispatch| Stretch {
            span,
            dispatch,
            shared_ns: 0,
            amounts: RawCounters::ZERO,
            read_ns: 0,
            assumed_ns: 0,
        };
        match self.brief.last_mut() {
            _ if span.end.saturating_sub(span.start) >= self.collector.shortest_ns() => {
                self.long.push(stretch(span, dispatch))
            }
            Some(last) if (last.span.start..last.span.end + self.collector.interval_ns).contains(&span.start) => {
                last.span.end = last.span.end.max(span.end);
            }
            _ => self.brief.push(stretch(span, None)),
        }
    }

    /// Gives each dispatch its part of the readings, which are in order and on the trace's clock.
    pub fn divide(self, readings: impl Iterator<Item = Reading>) -> Live {
        let mut all = self.long;
        all.extend(self.brief);
        all.sort_by_key(|stretch| stretch.span.start);
        let (mut next, mut running) = (0, Vec::<usize>::new());
        for reading in readings {
            let begun = next + all[next..].partition_point(|stretch| stretch.span.start < reading.span.end);
            running.extend(std::mem::replace(&mut next, begun)..begun);
            running.retain(|&index| all[index].span.end > reading.span.start);
            let part = |stretch: &Stretch| reading.overlap_ns(&stretch.span);
            let busy: u64 = running.iter().map(|&index| part(&all[index])).sum();
            let shared = busy.saturating_sub(reading.span.end.saturating_sub(reading.span.start));
            let is_mixed = running.windows(2).any(|pair| all[pair[0]].kernel() != all[pair[1]].kernel());
            for &index in &running {
                let (own, stretch) = (part(&all[index]), &mut all[index]);
                if is_mixed {
                    stretch.assumed_ns += own;
                } else {
                    stretch.amounts.add(&reading.amounts, own as f64 / busy.max(1) as f64);
                }
                (stretch.read_ns, stretch.shared_ns) = (stretch.read_ns + own, stretch.shared_ns + shared.min(own));
            }
        }

        let mut live = Live::default();
        for Stretch { span, dispatch, shared_ns, amounts: counted, read_ns, assumed_ns } in all {
            let doubtful_ns = shared_ns + (span.end - span.start).saturating_sub(read_ns);
            let Some((kernel, device, pid, times)) =
                dispatch.filter(|_| doubtful_ns as f64 <= MOST_SHARED * read_ns as f64 && assumed_ns * 2 < read_ns)
            else {
                continue;
            };
            let mut amounts = RawCounters::ZERO;
            amounts.add(&counted, read_ns as f64 / (read_ns - assumed_ns) as f64);
            let (ns, sums) =
                (times.duration_ns(), live.kernels.entry((kernel, device)).or_insert((RawCounters::ZERO, 0, 0)));
            sums.0.add(&amounts, 1.0);
            (sums.1, sums.2) = (sums.1 + 1, sums.2 + ns);
            let (start_ns, end_ns) = (times.host.start, times.host.end);
            live.dispatches.push(DispatchCounters {
                pid,
                raw_start_ns: times.raw.start,
                start_ns,
                end_ns,
                values: amounts.values(1, ns),
            });
        }
        live
    }
}

#[cfg(test)]
mod tests {
    use clscope_format::record::DeviceTimes;
    use clscope_model::counters::{Quantity, Value};

    use super::*;

    /// A dispatch does one instruction in each nanosecond, and a brief one a hundred. Returns those that were told apart, with their counts.
    fn told_apart(spans: &[Range<u64>], lost: Range<u64>) -> Vec<(u64, Value)> {
        let mut dispatches = Dispatches::new(CollectorSpec { interval_ns: 10, sees: |_| true });
        for span in spans {
            let raw = DeviceTimes { start: span.start, end: span.end, ..DeviceTimes::default() };
            dispatches.add(span.clone(), Some((0, 0, 0, Times { raw, host: raw, adjusted: false })));
        }
        let rate = |dispatch: &Range<u64>| if dispatch.end - dispatch.start < 100 { 100 } else { 1 };
        let reading = |start: u64| {
            let mut reading = Reading { span: start..start + 10, amounts: RawCounters::UNKNOWN };
            reading.amounts[Quantity::Instructions] =
                spans.iter().map(|dispatch| reading.overlap_ns(dispatch) * rate(dispatch)).sum::<u64>() as f64;
            reading
        };
        let live = dispatches.divide((0..2000).step_by(10).filter(|start| !lost.contains(start)).map(reading));
        live.dispatches.iter().map(|dispatch| (dispatch.raw_start_ns, dispatch.values["instructions"])).collect()
    }

    #[test]
    fn neighbours_share_the_reading_between_them() {
        assert_eq!(told_apart(&[3..205, 205..517, 518..524], 0..0), [(3, Value::Whole(202)), (205, Value::Whole(312))]);
    }

    #[test]
    fn a_busier_neighbour_adds_nothing() {
        assert_eq!(told_apart(&[0..15, 15..215, 215..230], 0..0), [(15, Value::Whole(200))]);
    }

    #[test]
    fn a_dispatch_that_is_overlapped_or_partly_unread_has_no_counters() {
        assert_eq!(
            told_apart(&[0..200, 100..300, 400..600, 450..490, 700..900, 1000..1200], 800..850),
            [(1000, Value::Whole(200))]
        );
    }
}
