//! What a timeline asks. The field names are the viewer's JSON.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::span::{Slice, Span, State, label_mark, state_mark};
use crate::{Index, Subject};

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Search {
    pub labels: BTreeSet<usize>,
    /// Also whatever failed or never finished.
    pub troubled: bool,
    /// The start and the call of the last one found. Spans are in that order.
    pub past: Option<(u64, u64)>,
    pub backwards: bool,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Found {
    pub track: usize,
    pub start_ns: u64,
    pub end_ns: u64,
    pub call: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct RangeRow {
    pub label: usize,
    pub count: u64,
    /// The time of the parts of spans that lie in the range.
    pub total_ns: u64,
}

impl Index {
    /// The slices of each of the track's rows. There are at most two to a pixel.
    pub fn slices(&self, track: usize, times: &Range<u64>, pixel_ns: u64) -> Vec<Vec<Slice>> {
        self.rows(track).map(|row| row.slices(times, pixel_ns)).collect()
    }

    pub fn find(&self, search: &Search) -> Option<Found> {
        let trouble = if search.troubled { state_mark(State::Failed) | state_mark(State::Unfinished) } else { 0 };
        let marks = search.labels.iter().fold(trouble, |marks, &label| marks | label_mark(label));
        let order = |span: Span| (span.start, span.call());
        let is_wanted = |span: &Span| span.marks() & trouble != 0 || search.labels.contains(&span.label());
        let candidates = self.event_rows().filter_map(|(track, row)| {
            let positions = match search.past {
                None => 0..row.len(),
                Some(past) if search.backwards => 0..row.seek(0, |span| order(span) < past),
                Some(past) => row.seek(0, |span| order(span) <= past)..row.len(),
            };
            Some((track, row.marked(positions, marks, search.backwards).find(is_wanted)?))
        });
        let key = |&(_, span): &(usize, Span)| order(span);
        let (track, span) = if search.backwards { candidates.max_by_key(key) } else { candidates.min_by_key(key) }?;
        Some(Found { track, start_ns: span.start, end_ns: span.end, call: span.call() })
    }

    /// The calls whose commands failed or never finished.
    pub fn troubled_enqueues(&self) -> BTreeSet<u64> {
        let is_queue = |track: usize| matches!(self.catalog().tracks[track].subject, Subject::Queue { .. });
        let rows = self.event_rows().filter(|&(track, _)| is_queue(track));
        let marks = state_mark(State::Failed) | state_mark(State::Unfinished);
        rows.flat_map(|(_, row)| row.marked(0..row.len(), marks, false)).map(Span::call).collect()
    }

    /// Each label's spans in these times, the longest first.
    pub fn summarise(&self, times: &Range<u64>) -> Vec<RangeRow> {
        self.summarise_process(times, None)
    }

    /// As [`Index::summarise`], for one process if that is given.
    pub fn summarise_process(&self, times: &Range<u64>, process: Option<usize>) -> Vec<RangeRow> {
        let labels = 0..self.catalog().labels.len();
        let mut totals: Vec<_> = labels.map(|label| RangeRow { label, ..RangeRow::default() }).collect();
        let is_wanted = |track: usize| process.is_none() || self.catalog().tracks[track].subject.owner() == process;
        for (_, row) in self.event_rows().filter(|&(track, _)| is_wanted(track)) {
            row.sum_by_label(times, |sum| {
                let Some(RangeRow { count, total_ns, .. }) = totals.get_mut(sum.label as usize) else { return };
                (*count, *total_ns) = (*count + u64::from(sum.count), total_ns.saturating_add(sum.total_ns));
            });
        }
        totals.retain(|total| total.count > 0);
        totals.sort_by_key(|total| Reverse(total.total_ns));
        totals
    }
}
