//! Spans in order, none overlapping, under a tree of sums. Any run of them is summed in logarithmic time.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use clscope_store::{Extent, Sink};

use crate::column::{Column, ColumnWriter, PAGE};
use crate::span::{LabelSum, Ranking, Slice, Span, Sum};

/// Each sum covers 2 to this power of those below it.
const FAN_BITS: usize = if cfg!(test) { 2 } else { 4 };
const FAN: usize = 1 << FAN_BITS;

#[derive(Default)]
pub struct RowWriter {
    ranking: Ranking,
    spans: ColumnWriter<Span>,
    /// The sum of the spans that no stored sum covers yet.
    open: Sum,
    /// The levels of sums from the lowest, each with the sum of those in it that none above covers yet.
    levels: Vec<(ColumnWriter<Sum>, Sum)>,
    end: u64,
    by_label: Vec<Extent>,
}

impl RowWriter {
    pub fn ranked_by(ranking: Ranking) -> Self {
        Self { ranking, ..Self::default() }
    }

    #[inline]
    pub fn fits(&self, span: Span) -> bool {
        self.end <= span.start
    }

    /// Appends a span. One that overlaps the last loses its beginning.
    #[inline(always)]
    pub fn push(&mut self, mut span: Span, sink: &Sink) {
        (span.start, span.end) = (span.start.max(self.end), span.end.max(self.end));
        self.end = span.end;
        self.open.add(Sum::of(span, self.spans.len(), self.ranking));
        if self.spans.page().len() == PAGE - 1 && self.ranking == Ranking::Duration {
            self.by_label.push(sink.append(&LabelSum::of_each(self.spans.page().iter().chain([&span]))));
        }
        self.spans.push(span, sink);
        if self.spans.len().is_multiple_of(FAN) {
            self.close_sums(sink);
        }
    }

    fn close_sums(&mut self, sink: &Sink) {
        let mut sum = std::mem::take(&mut self.open);
        for height in 0.. {
            if height == self.levels.len() {
                self.levels.push(Default::default());
            }
            let (level, above) = &mut self.levels[height];
            level.push(sum, sink);
            above.add(sum);
            if !level.len().is_multiple_of(FAN) {
                break;
            }
            sum = std::mem::take(above);
        }
    }

    pub fn finish(self, sink: &Sink) -> Layout {
        let levels = self.levels.into_iter().map(|(level, _)| level.finish(sink)).collect();
        Layout { ranking: self.ranking, levels, spans: self.spans.finish(sink), by_label: self.by_label }
    }
}

/// Where a row is in the file.
#[derive(Serialize, Deserialize)]
pub struct Layout {
    ranking: Ranking,
    spans: Column,
    levels: Vec<Column>,
    /// For each full page of spans, the sum of each label in it.
    by_label: Vec<Extent>,
}

impl Layout {
    pub fn len(&self) -> usize {
        self.spans.len
    }

    pub fn open<'a>(&'a self, file: &'a [u8]) -> Row<'a> {
        Row { layout: self, file }
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    layout: &'a Layout,
    file: &'a [u8],
}

impl Row<'_> {
    pub fn len(self) -> usize {
        self.layout.len()
    }

    #[inline]
    pub fn span(self, position: usize) -> Span {
        self.layout.spans.get(self.file, position)
    }

    /// The first position, `from` or later, whose span is not `is_before`. It gallops, so near answers touch few pages.
    pub fn seek(self, from: usize, is_before: impl Fn(Span) -> bool) -> usize {
        let (mut low, mut stride) = (from, 1);
        while low + stride <= self.len() && is_before(self.span(low + stride - 1)) {
            (low, stride) = (low + stride, stride * 2);
        }
        let mut high = (low + stride - 1).min(self.len());
        while low < high {
            let middle = low.midpoint(high);
            if is_before(self.span(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// The positions of the spans that touch these times.
    pub fn within(self, times: &Range<u64>) -> Range<usize> {
        let first = self.seek(0, |span| span.end < times.start);
        first..self.seek(first, |span| span.start < times.end)
    }

    /// The sum of the `FAN.pow(height)` spans from `first`.
    #[inline]
    fn block(self, first: usize, height: usize) -> Sum {
        match height.checked_sub(1) {
            None => Sum::of(self.span(first), first, self.layout.ranking),
            Some(level) => self.layout.levels[level].get(self.file, first >> (FAN_BITS * height)),
        }
    }

    /// The height of the largest block that has an edge at `edge` and no more than `room` spans.
    #[inline]
    fn tallest(self, edge: usize, room: usize) -> usize {
        (edge.trailing_zeros().min(room.ilog2()) as usize / FAN_BITS).min(self.layout.levels.len())
    }

    fn sum(self, mut positions: Range<usize>) -> Sum {
        let mut sum = Sum::default();
        while !positions.is_empty() {
            let height = self.tallest(positions.start, positions.len());
            sum.add(self.block(positions.start, height));
            positions.start += 1 << (FAN_BITS * height);
        }
        sum
    }

    /// Spans shorter than a pixel are merged with those that begin in the same one. Pixels count from time 0, so
    /// panning does not change the picture.
    pub fn slices(self, times: &Range<u64>, pixel_ns: u64) -> Vec<Slice> {
        let (Range { start: mut first, end }, pixel_ns) = (self.within(times), pixel_ns.max(1));
        let mut slices = Vec::new();
        while first < end {
            let head = self.span(first);
            let pixel_end = (head.start - head.start % pixel_ns).saturating_add(pixel_ns);
            let is_merged = |span: Span| span.start < pixel_end && span.duration() < pixel_ns;
            let next = if is_merged(head) { self.seek(first + 1, is_merged).min(end) } else { first + 1 };
            let sum = self.sum(first..next);
            slices.push(Slice {
                start_ns: head.start,
                end_ns: self.span(next - 1).end,
                count: next - first,
                busy_ns: sum.busy_ns,
                state: sum.worst_state(),
                best: self.span(sum.best as usize),
                is_level: self.layout.ranking == Ranking::Value,
            });
            first = next;
        }
        slices
    }

    /// Shows `add` sums that together cover the parts of spans that lie in these times.
    pub fn sum_by_label(self, times: &Range<u64>, mut add: impl FnMut(&LabelSum)) {
        let Range { start, end } = self.within(times);
        // Only the first span and the last can be cut by the times, so only they need be in no whole page.
        let pages = (start + 1).div_ceil(PAGE)..(end.saturating_sub(1) / PAGE).min(self.layout.by_label.len());
        let summed = if pages.is_empty() { end..end } else { pages.start * PAGE..pages.end * PAGE };
        pages.flat_map(|page| self.layout.by_label[page].rows(self.file)).for_each(&mut add);
        for span in (start..summed.start).chain(summed.end..end).map(|position| self.span(position)) {
            let total_ns = span.end.min(times.end).saturating_sub(span.start.max(times.start));
            add(&LabelSum { label: span.label() as u32, count: 1, total_ns });
        }
    }

    /// The spans that have any of these marks, from either end. Blocks with none are passed over whole.
    pub fn marked(self, mut positions: Range<usize>, marks: u64, backwards: bool) -> impl Iterator<Item = Span> {
        std::iter::from_fn(move || {
            while !positions.is_empty() {
                let edge = if backwards { positions.end } else { positions.start };
                let first = |height: usize| if backwards { edge - (1 << (FAN_BITS * height)) } else { edge };
                let mut heights = (0..=self.tallest(edge, positions.len())).rev();
                let unmarked = heights.find(|&height| self.block(first(height), height).marks & marks == 0);
                let passed = 1_usize << (FAN_BITS * unmarked.unwrap_or(0));
                positions = if backwards { positions.start..edge - passed } else { edge + passed..positions.end };
                if unmarked.is_none() {
                    return Some(self.span(first(0)));
                }
            }
            None
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::span::{State, label_mark};

    fn spans() -> impl Strategy<Value = Vec<Span>> {
        let length = || prop_oneof![8 => 0..4_u64, 1 => 0..300_u64];
        let state = prop_oneof![30 => Just(State::Done), 1 => Just(State::Unfinished), 1 => Just(State::Failed)];
        prop::collection::vec((length(), length(), 0..70_usize, state), 0..400).prop_map(|steps| {
            let mut now = 0;
            let span = |((gap, length, label, state), call)| {
                now += gap + length;
                Span::event(now - length, now, call, label, state)
            };
            steps.into_iter().zip(0..).map(span).collect()
        })
    }

    fn written(spans: &[Span]) -> (Layout, memmap2::Mmap) {
        let file = tempfile::tempfile().unwrap();
        let (sink, mut row) = (Sink::new(&file).unwrap(), RowWriter::default());
        spans.iter().for_each(|&span| row.push(span, &sink));
        let layout = row.finish(&sink);
        sink.finish().unwrap();
        // SAFETY: nothing else has the file.
        (layout, unsafe { memmap2::Mmap::map(&file) }.unwrap())
    }

    fn scanned(spans: &[Span], times: &Range<u64>, pixel_ns: u64) -> Vec<Slice> {
        let seen: Vec<_> = spans.iter().filter(|span| span.end >= times.start && span.start < times.end).collect();
        let is_narrow = |span: &Span| span.duration() < pixel_ns;
        let groups = seen.chunk_by(|a, b| is_narrow(a) && is_narrow(b) && a.start / pixel_ns == b.start / pixel_ns);
        let slice = |group: &[&Span]| Slice {
            start_ns: group[0].start,
            end_ns: group[group.len() - 1].end,
            count: group.len(),
            busy_ns: group.iter().map(|span| span.duration()).sum(),
            state: group.iter().map(|span| span.state()).max_by_key(|&state| state as u8).unwrap(),
            best: **group.iter().max_by_key(|span| span.duration()).unwrap(),
            is_level: false,
        };
        groups.map(slice).collect()
    }

    proptest! {
        #[test]
        fn slices_are_those_of_a_plain_scan(
            spans in spans(), from in 0..4000_u64, length in 0..20_000_u64, pixel_ns in 1..3000_u64,
        ) {
            let ((layout, file), times) = (written(&spans), from..from + length);
            let slices = layout.open(&file).slices(&times, pixel_ns);
            prop_assert!(slices.len() as u64 <= 2 * (length / pixel_ns + 3));
            prop_assert_eq!(slices, scanned(&spans, &times, pixel_ns));
        }

        #[test]
        fn marked_spans_are_those_of_a_plain_scan(spans in spans(), skipped in 0..50_usize, label in 0..70_usize) {
            let ((layout, file), marks) = (written(&spans), label_mark(label));
            let mut expected: Vec<_> = spans.iter().copied().skip(skipped).filter(|span| span.marks() & marks != 0).collect();
            let found = |backwards| Vec::from_iter(layout.open(&file).marked(skipped..spans.len(), marks, backwards));
            prop_assert_eq!(&found(false), &expected);
            expected.reverse();
            prop_assert_eq!(found(true), expected);
        }

        #[test]
        fn sums_by_label_are_those_of_a_plain_scan(spans in spans(), from in 0..4000_u64, length in 0..20_000_u64) {
            let ((layout, file), to) = (written(&spans), from + length);
            let (mut sums, mut expected) = ([(0, 0); 70], [(0, 0); 70]);
            let add = |sum: &mut (u32, u64), count, ns| *sum = (sum.0 + count, sum.1 + ns);
            layout.open(&file).sum_by_label(&(from..to), |sum| add(&mut sums[sum.label as usize], sum.count, sum.total_ns));
            for span in spans.iter().filter(|span| span.end >= from && span.start < to) {
                add(&mut expected[span.label()], 1, span.end.min(to) - span.start.max(from));
            }
            prop_assert_eq!(sums, expected);
        }

        #[test]
        fn a_row_of_noise_is_read_to_its_end(spans in spans(), noise in prop::collection::vec(any::<u8>(), 0..9000)) {
            let (layout, _) = written(&spans);
            let slices = layout.open(&noise).slices(&(0..u64::MAX), 1 << 60);
            prop_assert!(slices.iter().map(|slice| slice.count).sum::<usize>() <= spans.len());
        }
    }
}
