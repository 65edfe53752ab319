//! Stacks a track's overlapping spans into lanes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::catalog::{Subject, Track};
use crate::lane::{LaneWriter, Layout};
use crate::sink::Sink;
use crate::span::Span;

const MAX_LANES: usize = 256;
/// Beyond this, spans are placed without waiting for stragglers, which then take another lane.
const MAX_HELD: usize = 1 << 16;

#[derive(Default)]
pub struct Stack {
    lanes: Vec<LaneWriter>,
    held: BinaryHeap<Reverse<Span>>,
    displaced: u64,
}

impl Stack {
    /// In the first lane, from `depth` down, that is free by then.
    #[inline(always)]
    pub fn place(&mut self, span: Span, depth: usize, sink: &mut Sink) {
        match self.lanes.get_mut(depth) {
            Some(lane) if lane.fits(span) => lane.push(span, sink),
            _ => self.place_lower(span, depth, sink),
        }
    }

    fn place_lower(&mut self, span: Span, depth: usize, sink: &mut Sink) {
        let is_free = |lane: &usize| self.lanes.get(*lane).is_none_or(|lane| lane.fits(span));
        let lane = (depth..MAX_LANES).find(is_free).unwrap_or(MAX_LANES - 1);
        if lane >= self.lanes.len() {
            self.lanes.resize_with(lane + 1, LaneWriter::default);
        }
        self.displaced += u64::from(!self.lanes[lane].fits(span));
        self.lanes[lane].push(span, sink);
    }

    /// For spans that come out of order.
    pub fn hold(&mut self, span: Span, sink: &mut Sink) {
        self.held.push(Reverse(span));
        if self.held.len() > MAX_HELD {
            self.release_first(sink);
        }
    }

    /// Places those that are held, now that none is still to come that begins before `ns`.
    pub fn release(&mut self, ns: u64, sink: &mut Sink) {
        while self.held.peek().is_some_and(|first| first.0.start <= ns) {
            self.release_first(sink);
        }
    }

    fn release_first(&mut self, sink: &mut Sink) {
        if let Some(Reverse(span)) = self.held.pop() {
            self.place(span, 0, sink);
        }
    }

    pub fn finish(mut self, subject: Subject, sink: &mut Sink) -> (Track, Vec<Layout>) {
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
        let (mut sink, mut stack) = (Sink::new(&file).unwrap(), Stack::default());
        times.into_iter().for_each(|(start, end)| stack.hold(Span::event(start, end, 0, 0, State::Done), &mut sink));
        let (track, lanes) = stack.finish(Subject::Thread { process: 0, thread: 0 }, &mut sink);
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
