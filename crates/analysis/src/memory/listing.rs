//! Everything that `clscope memory` says. The field names are its JSON.

use std::cmp::Reverse;

use clscope_model::{Call, Progress, Run, Trace, Visitor};
use serde::Serialize;

use super::block::Block;
use super::{BlockRow, Ledger, Memory, Point};

#[derive(Clone, Copy, Debug)]
pub enum Selection {
    All,
    /// The objects that were live at this time.
    At(u64),
    /// Those that were live at only one of two times.
    Between(u64, u64),
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "MemoryListing"))]
pub struct Listing {
    pub schema: u32,
    #[serde(flatten)]
    pub memory: Memory,
    pub end_ns: u64,
    /// Of all contexts together.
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
        let mut lister = Lister {
            ledger: Ledger::default(),
            selection,
            limit,
            blocks: Vec::new(),
            selected: (0, 0),
            change: Change::default(),
        };
        lister.ledger.gone = Some(Vec::new());
        let run = trace.walk(&mut lister, progress);
        lister.keep_largest();

        let (mut memory, blind) = (lister.ledger.summary(trace, &run), lister.ledger.blindness(trace, &run));
        let sees_releases = blind.to_releases.is_none();
        if sees_releases {
            memory.contexts = lister.ledger.levels.contexts(&run, true);
        }
        Self {
            schema: crate::SCHEMA,
            memory,
            end_ns: run.end_ns,
            curve: if sees_releases { lister.ledger.levels.all.curve } else { Vec::new() },
            selected: lister.selected.0,
            selected_bytes: sees_releases.then_some(lister.selected.1),
            change: (sees_releases && matches!(selection, Selection::Between(..))).then_some(lister.change),
            objects: lister.blocks.iter().map(|block| block.row(&run, blind)).collect(),
        }
    }
}

struct Lister {
    ledger: Ledger,
    selection: Selection,
    limit: usize,
    blocks: Vec<Block>,
    selected: (u64, u64),
    change: Change,
}

impl Lister {
    fn collect(&mut self) {
        while let Some((block, gone_ns)) = self.ledger.gone.as_mut().and_then(Vec::pop) {
            if self.select(&block, gone_ns) {
                self.selected = (self.selected.0 + 1, self.selected.1.saturating_add(block.own_bytes()));
                self.blocks.push(block);
            }
            if self.blocks.len() / 2 > self.limit {
                self.keep_largest();
            }
        }
    }

    fn select(&mut self, block: &Block, gone_ns: u64) -> bool {
        let is_live = |ns| (block.created_ns..gone_ns).contains(&ns);
        let (from, to) = match self.selection {
            Selection::All => return true,
            Selection::At(ns) => return is_live(ns),
            Selection::Between(from, to) => (from, to),
        };
        let (was, is, change) = (is_live(from), is_live(to), &mut self.change);
        let sums = [
            (was, &mut change.before_bytes),
            (is, &mut change.after_bytes),
            (is && !was, &mut change.added_bytes),
            (was && !is, &mut change.removed_bytes),
        ];
        for (_, sum) in sums.into_iter().filter(|(counts, _)| *counts) {
            *sum = sum.saturating_add(block.own_bytes());
        }
        change.transient += u64::from(from < block.created_ns && gone_ns <= to);
        was != is
    }

    fn keep_largest(&mut self) {
        self.blocks.sort_by_key(|block| (Reverse(block.bytes), block.created_ns));
        self.blocks.truncate(self.limit);
    }
}

impl Visitor for Lister {
    fn call_began(&mut self, call: &Call<'_>) {
        self.ledger.call_began(call);
    }

    fn call(&mut self, call: &Call<'_>, _: &Run) {
        self.ledger.call(call);
        self.collect();
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.ledger.pixel_size(process, image, bytes);
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.ledger.process_ended(process, run);
        self.collect();
    }
}
