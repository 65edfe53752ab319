//! How long one kernel's dispatches took: as a histogram, and over the run.

use serde::Serialize;

use crate::Index;
use crate::span::{Span, State, label_mark};

const BINS: usize = 40;
const MOMENTS: usize = 300;

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Durations {
    pub min_ns: u64,
    pub max_ns: u64,
    /// Counts in bins of equal ratio, from the least to the greatest.
    pub histogram: Vec<u64>,
    pub moments: Vec<Moment>,
}

/// The dispatches that began in a short stretch of the run.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Moment {
    pub count: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    /// The longest one's start, and its enqueue.
    pub start_ns: u64,
    pub call: u64,
}

impl Index {
    /// The durations of the timed spans that have this label.
    pub fn durations(&self, label: usize) -> Durations {
        let spans = || {
            let marked = self.event_rows().flat_map(|(_, row)| row.marked(0..row.len(), label_mark(label), false));
            marked.filter(|span| span.label() == label && span.state() == State::Done)
        };
        let (Some(lengths), Some(starts)) = spans()
            .fold((None, None), |(lengths, starts), span| (widen(lengths, span.duration()), widen(starts, span.start)))
        else {
            return Durations::default();
        };
        let logarithm = |ns: u64| (ns.max(1) as f64).ln();
        let (mut histogram, mut moments) = (vec![0; BINS], vec![None; MOMENTS]);
        let (ratios, times) = ((logarithm(lengths.0), logarithm(lengths.1)), (starts.0 as f64, starts.1 as f64));
        for span in spans() {
            histogram[bin(logarithm(span.duration()), ratios, BINS)] += 1;
            add(&mut moments[bin(span.start as f64, times, MOMENTS)], span);
        }
        Durations { min_ns: lengths.0, max_ns: lengths.1, histogram, moments: moments.into_iter().flatten().collect() }
    }
}

fn widen(bounds: Option<(u64, u64)>, value: u64) -> Option<(u64, u64)> {
    Some(bounds.map_or((value, value), |(least, most)| (least.min(value), most.max(value))))
}

fn bin(value: f64, (least, most): (f64, f64), bins: usize) -> usize {
    (((value - least) / (most - least) * bins as f64) as usize).min(bins - 1)
}

fn add(moment: &mut Option<Moment>, span: Span) {
    let ns = span.duration();
    let own = Moment { count: 0, min_ns: ns, max_ns: ns, start_ns: span.start, call: span.call() };
    let old = moment.unwrap_or(own);
    *moment =
        Some(Moment { count: old.count + 1, min_ns: old.min_ns.min(ns), ..if ns > old.max_ns { own } else { old } });
}
