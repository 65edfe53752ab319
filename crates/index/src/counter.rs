//! A track that plots a number over time.

use std::collections::BTreeMap;
use std::ops::Range;

use clscope_model::Trace;
use clscope_model::counters::{self, Metric};

use clscope_store::Sink;

use crate::catalog::{Subject, Track, Unit};
use crate::row::{Layout, RowWriter};
use crate::span::{Ranking, Span};

pub struct Counter {
    name: String,
    unit: Unit,
    row: RowWriter,
    peak: f64,
}

impl Counter {
    pub fn new(name: impl Into<String>, unit: Unit) -> Self {
        Self { name: name.into(), unit, row: RowWriter::ranked_by(Ranking::Value), peak: 0.0 }
    }

    /// Adds a stretch of the plot, later than any before. Between stretches, nothing is drawn.
    pub fn plot(&mut self, times: Range<u64>, value: f64, sink: &Sink) {
        self.peak = self.peak.max(value);
        self.row.push(Span::level(times.start, times.end, value), sink);
    }

    pub fn finish(self, sink: &Sink) -> (Track, Vec<Layout>) {
        let subject = Subject::Counter { name: self.name, unit: self.unit, peak: self.peak };
        let row = self.row.finish(sink);
        (Track { subject, lanes: 1, spans: row.len() as u64, displaced: 0 }, vec![row])
    }
}

impl From<counters::Unit> for Unit {
    fn from(unit: counters::Unit) -> Self {
        match unit {
            counters::Unit::Count => Self::Count,
            counters::Unit::Bytes => Self::Bytes,
            counters::Unit::BytesPerSecond => Self::BytesPerSecond,
            counters::Unit::Nanoseconds => Self::Ns,
            counters::Unit::Share => Self::Share,
            counters::Unit::Ratio => Self::Ratio,
        }
    }
}

/// The tracks of what `--counters` found, for each process.
pub fn of_dispatches(trace: &Trace, sink: &Sink) -> Vec<Counter> {
    let dispatches = clscope_analysis::counters::of(trace).dispatches;
    let has_several = dispatches.iter().any(|dispatch| dispatch.pid != dispatches[0].pid);
    let mut counters = BTreeMap::new();
    for dispatch in &dispatches {
        for (place, Metric { key, name, unit, .. }) in Metric::PLOTTED.into_iter().enumerate() {
            let Some(value) = dispatch.values.get(key) else { continue };
            let new = || {
                Counter::new(
                    if has_several { format!("{name}, pid {}", dispatch.pid) } else { name.into() },
                    unit.into(),
                )
            };
            let counter = counters.entry((dispatch.pid, place)).or_insert_with(new);
            counter.plot(dispatch.start_ns..dispatch.end_ns, value.as_f64(), sink);
        }
    }
    counters.into_values().collect()
}
