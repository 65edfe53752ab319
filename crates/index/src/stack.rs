//! Stacks a track's overlapping spans into lanes.

use clscope_analysis::Soonest;
use clscope_store::Sink;

use crate::catalog::{Subject, Track};
use crate::lane::{LaneWriter, Layout};
use crate::span::Span;

const MAX_LANES: usize = 256;
/// Beyond this, spans are placed without waiting for stragglers, which then take another lane.
const MAX_HELD: usize = 1 << 16;

#[derive(Default)]
pub struct Stack {
    lanes: Vec<LaneWriter>,
    held: Soonest<Span>,
    displaced: u64,
}

impl Stack {
    /// In the first lane, from `depth` down, that is free by then.
    #[inline(always)]
    pub fn place(&mut self, span: Span, depth: usize, sink: &Sink) {
        match self.lanes.get_mut(depth) {
            Some(lane) if lane.fits(span) => lane.push(span, sink),
            _ => self.place_lower(span, depth, sink),
        }
    }

    fn place_lower(&mut self, span: Span, depth: usize, sink: &Sink) {
        let is_free = |lane: &usize| self.lanes.get(*lane).is_none_or(|lane| lane.fits(span));
        let lane = (depth..MAX_LANES).find(is_free).unwrap_or(MAX_LANES - 1);
        if lane >= self.lanes.len() {
            self.lanes.resize_with(lane + 1, LaneWriter::default);
        }
        self.displaced += u64::from(!self.lanes[lane].fits(span));
        self.lanes[lane].push(span, sink);
    }

    /// For spans that come out of order.
    #[inline]
    pub fn hold(&mut self, span: Span, sink: &Sink) {
        self.held.push(span);
        if self.held.count() > MAX_HELD {
            self.release_first(u64::MAX, sink);
        }
    }

    /// Places those that are held, now that none is still to come that begins before `ns`.
    #[inline]
    pub fn release(&mut self, ns: u64, sink: &Sink) {
        while self.release_first(ns, sink) {}
    }

    #[inline(always)]
    fn release_first(&mut self, by_ns: u64, sink: &Sink) -> bool {
        self.held.pop_if(|first| first.start <= by_ns).map(|span| self.place(span, 0, sink)).is_some()
    }

    pub fn finish(mut self, subject: Subject, sink: &Sink) -> (Track, Vec<Layout>) {
        self.release(u64::MAX, sink);
        let lanes: Vec<_> = self.lanes.into_iter().map(|lane| lane.finish(sink)).collect();
        let spans = lanes.iter().map(|lane| lane.len() as u64).sum();
        (Track { subject, lanes: lanes.len(), spans, displaced: self.displaced }, lanes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::span::State;

    /// The number of spans in each lane, and of those displaced.
    fn stacked(times: impl IntoIterator<Item = (u64, u64)>) -> (Vec<usize>, u64) {
        let file = tempfile::tempfile().unwrap();
        let (sink, mut stack) = (Sink::new(&file).unwrap(), Stack::default());
        times.into_iter().for_each(|(start, end)| stack.hold(Span::event(start, end, 0, 0, State::Done), &sink));
        let (track, lanes) = stack.finish(Subject::Thread { process: 0, thread: 0 }, &sink);
        (lanes.iter().map(Layout::len).collect(), track.displaced)
    }

    #[test]
    fn only_overlap_takes_another_lane() {
        assert_eq!(stacked([(20, 30), (0, 10), (10, 20)]), (vec![3], 0));
        assert_eq!(stacked([(0, 25), (5, 10), (10, 20), (25, 30)]), (vec![2, 2], 0));
    }

    #[test]
    fn spans_beyond_the_last_lane_are_kept_and_counted() {
        let (lanes, displaced) = stacked([(0, 10); MAX_LANES + 5]);
        assert_eq!((lanes.len(), lanes.iter().sum::<usize>(), displaced), (MAX_LANES, MAX_LANES + 5, 5));
    }
}
