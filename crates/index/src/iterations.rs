//! The track of the program's loop.

use clscope_analysis::iterations::Iterations;
use clscope_store::Sink;

use crate::catalog::{Catalog, Label, Landmark, Subject};
use crate::row::Layout;
use crate::span::{Span, State};
use crate::stack::Stack;

/// Returns the track's rows.
pub fn add_track(iterations: &Iterations, catalog: &mut Catalog, sink: &Sink) -> Vec<Layout> {
    let [warm_up, usual, slow] = ["warm-up", "iteration", "slow iteration"].map(|name| {
        catalog.labels.push(Label { name: name.into(), kind: "iteration".into(), build: None, device: None });
        catalog.labels.len() - 1
    });
    let (starts, stride) = (&iterations.boundaries.starts_ns, iterations.boundaries.stride());
    let place_of = |number: u64| ((number - 1) / stride) as usize;
    let outliers = Vec::from_iter(iterations.outliers.iter().map(|outlier| place_of(outlier.number)));
    let span = |(place, &start): (usize, &u64)| {
        let number = place as u64 * stride + 1;
        let label = if number <= iterations.warm_up {
            warm_up
        } else if outliers.contains(&place) {
            slow
        } else {
            usual
        };
        // The driver may compile for long between the first enqueue, from which the report counts, and its command.
        let start = if place == 0 && label == warm_up { start.min(iterations.start_ns) } else { start };
        Span::event(start, starts.get(place + 1).copied().unwrap_or(iterations.end_ns), number, label, State::Done)
    };
    let spans = Vec::from_iter(starts.iter().enumerate().map(span));

    // The last has no next one to be measured against.
    let steady = spans.iter().rev().skip(1).filter(|span| span.label() == usual);
    let typical = steady.min_by_key(|span| span.duration().abs_diff(iterations.median_ns.saturating_mul(stride)));
    let numbers = typical.or(spans.last()).map(|span| span.call()).into_iter();
    let landmark =
        |number| spans.get(place_of(number)).map(|span| Landmark { number, start_ns: span.start, end_ns: span.end });
    catalog.landmarks = numbers.chain(iterations.outliers.iter().map(|it| it.number)).filter_map(landmark).collect();

    let mut stack = Stack::default();
    spans.into_iter().for_each(|span| stack.place(span, 0, sink));
    let (track, rows) = stack.finish(Subject::Iterations { stride }, sink);
    catalog.tracks.push(track);
    rows
}
