//! A track that plots a number over time.

use std::ops::Range;

use crate::catalog::{Subject, Track, Unit};
use crate::column::Sink;
use crate::lane::{LaneWriter, Layout};
use crate::span::{Ranking, Span};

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
    pub fn plot(&mut self, times: Range<u64>, value: f64, sink: &mut Sink<'_>) {
        self.peak = self.peak.max(value);
        self.lane.push(Span::level(times.start, times.end, value), sink);
    }

    pub fn finish(self, sink: &mut Sink<'_>) -> (Track, Vec<Layout>) {
        let subject = Subject::Counter { name: self.name, unit: self.unit, peak: self.peak };
        let lane = self.lane.finish(sink);
        (Track { subject, lanes: 1, spans: lane.len() as u64, displaced: 0 }, vec![lane])
    }
}
