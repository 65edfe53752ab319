//! The critical path segment by segment, for drawing. The report needs only its sums.

use std::ops::Range;
use std::rc::Rc;

use clscope_model::{Progress, Trace};
use clscope_store::Spool;
use serde::Serialize;

use super::{Chains, HostRecorder, HostTables, Part, StepReader};

/// A stretch of the path. What a thread does between two enqueues or waits is one segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Segment {
    pub start_ns: u64,
    pub end_ns: u64,
    /// A [`Part`]'s name.
    pub part: &'static str,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct PathSegments {
    /// The segments in order, each starting where the one before ends.
    pub legs: Vec<Segment>,
    /// Whether the segments reach the end of the run, and were not cut off by the limit.
    pub complete: bool,
}

impl PathSegments {
    /// At most `limit` segments, from the one that is under way at `from_ns`.
    pub fn of(trace: &Trace, from_ns: u64, limit: usize, progress: Progress<'_>) -> Self {
        let spool = Spool::default();
        let (recorder, run, commands) =
            clscope_store::ingest(trace, &spool, || HostRecorder::new(trace, &spool), progress);
        let HostTables { steps, mut hosts, .. } = recorder.finish();
        let mut chains = Chains::leaving(trace, Some(Trail { from_ns, room: limit, last: None }));
        let mut reader = StepReader::new(&steps.table, commands.reader(), &run);
        while let Some(step) = reader.step() {
            chains.step(step);
        }
        let last = chains.into_trail(&mut hosts, &run).and_then(|trail| trail.last);
        let backwards = std::iter::successors(last.as_deref(), |link| link.before.as_deref());
        let mut segments: Vec<_> = backwards.map(|link| link.segment).collect();
        segments.reverse();
        let complete = segments.last().is_none_or(|segment| segment.end_ns >= run.end_ns);
        // What lies outside a limit was not paused.
        segments.retain(|segment| trace.limit.is_none() || segment.part != Part::Paused.name());
        Self { complete, legs: segments }
    }
}

/// Chains are copied often, so they share the segments that they have in common.
#[derive(Clone)]
pub(super) struct Trail {
    from_ns: u64,
    room: usize,
    last: Option<Rc<Link>>,
}

struct Link {
    segment: Segment,
    before: Option<Rc<Link>>,
}

impl Trail {
    pub fn extend(&mut self, span: Range<u64>, part: Part) {
        if !span.is_empty() && span.end > self.from_ns && self.room > 0 {
            let segment = Segment { start_ns: span.start, end_ns: span.end, part: part.name() };
            self.last = Some(Rc::new(Link { segment, before: self.last.take() }));
            self.room -= 1;
        }
    }
}

impl Drop for Link {
    /// Frees the trail by a loop, since recursion through a long one would overflow the stack.
    fn drop(&mut self) {
        while let Some(mut before) = self.before.take().and_then(Rc::into_inner) {
            self.before = before.before.take();
        }
    }
}
