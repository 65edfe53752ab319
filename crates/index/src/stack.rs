//! Stacks a track's overlapping spans into rows.

use clscope_analysis::MinHeap;
use clscope_store::Sink;

use crate::catalog::{Subject, Track};
use crate::row::{Layout, RowWriter};
use crate::span::Span;

const MAX_ROWS: usize = 256;
/// The most spans that wait for the watermark. Past it they are placed at once, and late ones take another row.
const MAX_HELD: usize = 1 << 16;

#[derive(Default)]
pub struct Stack {
    rows: Vec<RowWriter>,
    held: MinHeap<Span>,
    displaced: u64,
}

impl Stack {
    /// Puts a span in the first row, from `depth` down, that is free by its start.
    #[inline(always)]
    pub fn place(&mut self, span: Span, depth: usize, sink: &Sink) {
        match self.rows.get_mut(depth) {
            Some(row) if row.fits(span) => row.push(span, sink),
            _ => self.place_lower(span, depth, sink),
        }
    }

    fn place_lower(&mut self, span: Span, depth: usize, sink: &Sink) {
        let is_free = |row: &usize| self.rows.get(*row).is_none_or(|row| row.fits(span));
        let row = (depth..MAX_ROWS).find(is_free).unwrap_or(MAX_ROWS - 1);
        if row >= self.rows.len() {
            self.rows.resize_with(row + 1, RowWriter::default);
        }
        self.displaced += u64::from(!self.rows[row].fits(span));
        self.rows[row].push(span, sink);
    }

    /// Places a span that never ended. It lasts until `end_ns`, unless later spans show that its end was only lost.
    pub fn place_open(&mut self, mut span: Span, depth: usize, end_ns: u64, sink: &Sink) {
        if self.rows.get(depth).is_none_or(|row| row.fits(span)) {
            span.end = span.end.max(end_ns);
        }
        self.place(span, depth, sink);
    }

    /// Keeps a span that may be out of order, until [`Stack::release`] places it.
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
        let rows: Vec<_> = self.rows.into_iter().map(|row| row.finish(sink)).collect();
        let spans = rows.iter().map(|row| row.len() as u64).sum();
        (Track { subject, lanes: rows.len(), spans, displaced: self.displaced }, rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::span::State;

    /// The number of spans in each row, and of those displaced.
    fn stacked(times: impl IntoIterator<Item = (u64, u64)>) -> (Vec<usize>, u64) {
        let file = tempfile::tempfile().unwrap();
        let (sink, mut stack) = (Sink::new(&file).unwrap(), Stack::default());
        times.into_iter().for_each(|(start, end)| stack.hold(Span::event(start, end, 0, 0, State::Done), &sink));
        let (track, rows) = stack.finish(Subject::Thread { process: 0, thread: 0 }, &sink);
        (rows.iter().map(Layout::len).collect(), track.displaced)
    }

    #[test]
    fn only_overlap_takes_another_row() {
        assert_eq!(stacked([(20, 30), (0, 10), (10, 20)]), (vec![3], 0));
        assert_eq!(stacked([(0, 25), (5, 10), (10, 20), (25, 30)]), (vec![2, 2], 0));
    }

    #[test]
    fn spans_beyond_the_last_row_are_kept_and_counted() {
        let (rows, displaced) = stacked([(0, 10); MAX_ROWS + 5]);
        assert_eq!((rows.len(), rows.iter().sum::<usize>(), displaced), (MAX_ROWS, MAX_ROWS + 5, 5));
    }
}
