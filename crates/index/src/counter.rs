//! A track that plots a number over time.

use std::collections::BTreeMap;
use std::ops::Range;

use clscope_model::Trace;

use crate::catalog::{Subject, Track, Unit};
use crate::lane::{LaneWriter, Layout};
use crate::sink::Sink;
use crate::span::{Ranking, Span};

/// Those of a dispatch's counters that do not grow with its length.
const PLOTTED: [(&str, &str, Unit); 5] = [
    ("dram_bytes_per_second", "DRAM bandwidth", Unit::BytesPerSecond),
    ("achieved_occupancy", "Achieved occupancy", Unit::Share),
    ("l1_hit_rate", "L1 hit rate", Unit::Share),
    ("l2_hit_rate", "L2 hit rate", Unit::Share),
    ("cores_busy", "Cores busy", Unit::Ratio),
];

pub struct Counter {
    name: String,
    unit: Unit,
    lane: LaneWriter,
    peak: f64,
}

impl Counter {
    pub fn new(name: impl Into<String>, unit: Unit) -> Self {
        Self { name: name.into(), unit, lane: LaneWriter::ranked_by(Ranking::Value), peak: 0.0 }
    }

    /// In order of time. Between the times given, nothing is drawn.
    pub fn plot(&mut self, times: Range<u64>, value: f64, sink: &mut Sink) {
        self.peak = self.peak.max(value);
        self.lane.push(Span::level(times.start, times.end, value), sink);
    }

    pub fn finish(self, sink: &mut Sink) -> (Track, Vec<Layout>) {
        let subject = Subject::Counter { name: self.name, unit: self.unit, peak: self.peak };
        let lane = self.lane.finish(sink);
        (Track { subject, lanes: 1, spans: lane.len() as u64, displaced: 0 }, vec![lane])
    }
}

/// What `--counters` found, for each process.
pub fn of_dispatches(trace: &Trace, sink: &mut Sink) -> Vec<Counter> {
    let dispatches = clscope_analysis::counters::of(trace).dispatches;
    let has_several = dispatches.iter().any(|dispatch| dispatch.pid != dispatches[0].pid);
    let mut counters = BTreeMap::new();
    for dispatch in &dispatches {
        for (place, (key, name, unit)) in PLOTTED.into_iter().enumerate() {
            let Some(value) = dispatch.values.get(key) else { continue };
            let new =
                || Counter::new(if has_several { format!("{name}, pid {}", dispatch.pid) } else { name.into() }, unit);
            let counter = counters.entry((dispatch.pid, place)).or_insert_with(new);
            counter.plot(dispatch.start_ns..dispatch.end_ns, value.as_f64(), sink);
        }
    }
    counters.into_values().collect()
}
