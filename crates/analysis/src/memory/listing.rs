//! Everything that `clscope memory` says. The field names are its JSON.

use std::cmp::Reverse;
use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::{Call, Launch, Progress, RoutineCall, Run, Trace, Visitor};
use serde::Serialize;

use super::block::Block;
use super::coverage::Coverage;
use super::{BlockRow, Ledger, Memory, Point};

#[derive(Clone, Copy, Debug)]
pub enum Selection {
    All,
    /// The objects that were live at this time.
    At(u64),
    /// The objects that were live at only one of two times.
    Between(u64, u64),
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "MemoryListing"))]
pub struct Listing {
    pub schema: u32,
    #[serde(flatten)]
    pub memory: Memory,
    pub end_ns: u64,
    /// The live bytes of all contexts together, over time.
    pub curve: Vec<Point>,
    /// How many objects were selected, and their bytes.
    pub selected: u64,
    pub selected_bytes: Option<u64>,
    pub change: Option<Change>,
    /// The largest first.
    pub objects: Vec<BlockRow>,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "MemoryChange"))]
pub struct Change {
    pub before_bytes: u64,
    pub after_bytes: u64,
    pub added_bytes: u64,
    pub removed_bytes: u64,
    /// Objects that came and went in between.
    pub transient: u64,
}

impl Listing {
    /// Keeps the `limit` largest objects.
    pub fn of(trace: &Trace, selection: Selection, limit: usize, progress: Progress<'_>) -> Self {
        Self::during(trace, None, selection, limit, progress)
    }

    /// As [`Listing::of`], for the objects that were live in a window of time, and what became of them there.
    pub fn during(
        trace: &Trace,
        window: Option<Range<u64>>,
        selection: Selection,
        limit: usize,
        progress: Progress<'_>,
    ) -> Self {
        let (ledger, selector) = (Ledger::default(), Selector::new(selection));
        let (from_ns, to_ns) = window.as_ref().map_or((None, u64::MAX), |window| (Some(window.start), window.end));
        let mut lister = Lister { ledger, selector, limit, blocks: Vec::new(), from_ns, to_ns };
        lister.ledger.gone = from_ns.is_none().then(Vec::new);
        let mut run = trace.scan(&mut lister, progress);
        lister.counts(u64::MAX);
        lister.keep_largest();
        run.end_ns = run.end_ns.min(to_ns);
        Overview::of(lister.ledger, trace, &run).listing(lister.selector, &lister.blocks, &run)
    }
}

/// The parts of a listing that are the same for any selection.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Overview {
    memory: Memory,
    end_ns: u64,
    curve: Vec<Point>,
    coverage: Coverage,
}

impl Overview {
    pub fn of(ledger: Ledger, trace: &Trace, run: &Run) -> Self {
        let (memory, coverage) = (ledger.summary(trace, run), ledger.coverage(trace, run));
        let mut overview = Self { memory, end_ns: run.end_ns, curve: Vec::new(), coverage };
        if coverage.releases_unknown.is_none() {
            overview.memory.contexts = ledger.levels.contexts(run, true);
            overview.curve = ledger.levels.all.curve;
        }
        overview
    }

    pub fn listing(self, selector: Selector, blocks: &[Block], run: &Run) -> Listing {
        let Self { memory, end_ns, curve, coverage } = self;
        let (sees_releases, is_change) =
            (coverage.releases_unknown.is_none(), matches!(selector.selection, Selection::Between(..)));
        Listing {
            schema: crate::SCHEMA,
            memory,
            end_ns,
            curve,
            selected: selector.count,
            selected_bytes: sees_releases.then_some(selector.bytes),
            change: (sees_releases && is_change).then_some(selector.change),
            objects: blocks.iter().map(|block| block.row(run, coverage)).collect(),
        }
    }
}

/// Decides which blocks are in a selection, and sums them.
pub(super) struct Selector {
    selection: Selection,
    count: u64,
    bytes: u64,
    change: Change,
}

impl Selector {
    pub fn new(selection: Selection) -> Self {
        Self { selection, count: 0, bytes: 0, change: Change::default() }
    }

    #[inline]
    pub fn select(&mut self, life_ns: Range<u64>, own_bytes: u64) -> bool {
        let is_selected = match self.selection {
            Selection::All => true,
            Selection::At(ns) => life_ns.contains(&ns),
            Selection::Between(from, to) => {
                self.add_transient((from < life_ns.start && life_ns.end <= to).into());
                self.add_change(life_ns.contains(&from), life_ns.contains(&to), own_bytes)
            }
        };
        if is_selected {
            self.add_selected(1, own_bytes);
        }
        is_selected
    }

    #[inline]
    fn add_change(&mut self, was_live: bool, is_live: bool, bytes: u64) -> bool {
        let sums = [
            (was_live, &mut self.change.before_bytes),
            (is_live, &mut self.change.after_bytes),
            (is_live && !was_live, &mut self.change.added_bytes),
            (was_live && !is_live, &mut self.change.removed_bytes),
        ];
        sums.into_iter().filter(|(counts, _)| *counts).for_each(|(_, sum)| *sum = sum.saturating_add(bytes));
        was_live != is_live
    }

    #[inline]
    pub fn add_selected(&mut self, count: u64, bytes: u64) {
        (self.count, self.bytes) = (self.count + count, self.bytes.saturating_add(bytes));
    }

    #[inline]
    pub fn add_transient(&mut self, count: u64) {
        self.change.transient += count;
    }
}

struct Lister {
    ledger: Ledger,
    selector: Selector,
    limit: usize,
    blocks: Vec<Block>,
    /// The start of the window, until it has been reached.
    from_ns: Option<u64>,
    to_ns: u64,
}

impl Lister {
    /// Whether a call that began then is to be followed.
    #[inline(always)]
    fn counts(&mut self, ns: u64) -> bool {
        if let Some(from_ns) = self.from_ns.take_if(|from_ns| *from_ns <= ns) {
            self.ledger.count_from(from_ns);
            self.ledger.gone = Some(Vec::new());
        }
        ns < self.to_ns
    }

    fn collect(&mut self) {
        while let Some((block, gone_ns)) = self.ledger.gone.as_mut().and_then(Vec::pop) {
            if self.selector.select(block.created_ns..gone_ns, block.own_bytes()) {
                self.blocks.push(*block);
            }
            if self.blocks.len() / 2 > self.limit {
                self.keep_largest();
            }
        }
    }

    fn keep_largest(&mut self) {
        self.blocks.sort_by_key(|block| (Reverse(block.bytes()), block.created_ns));
        self.blocks.truncate(self.limit);
    }
}

impl Visitor for Lister {
    const SEES_ARGUMENTS_BEGIN: bool = false;
    const TAKES_ROUTINE_CALLS: bool = true;

    #[inline(always)]
    fn routine_call(&mut self, call: &RoutineCall, handle: Option<u64>, _: &Run) {
        if self.counts(call.start_ns) {
            self.ledger.routine_call(call, handle);
        }
    }

    #[inline(always)]
    fn routine_launch(&mut self, call: &RoutineCall, launch: &Launch<'_>, _: &Run) {
        if self.counts(call.start_ns) {
            self.ledger.routine_launch(call, launch);
        }
    }

    fn call_began(&mut self, call: &Call<'_>) {
        if self.counts(call.start_ns) {
            self.ledger.call_began(call);
        }
    }

    fn call(&mut self, call: &Call<'_>, _: &Run) {
        if self.counts(call.finish.map_or(0, |finish| finish.end_ns)) {
            self.ledger.call(call);
            self.collect();
        }
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.ledger.pixel_size(process, image, bytes);
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.counts(run.processes[process].end_ns);
        self.ledger.process_ended_at(process, run.processes[process].end_ns.min(self.to_ns));
        self.collect();
    }
}
