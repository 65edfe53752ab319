//! Live bytes over time, in each context and in all.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::api::Function;
use clscope_model::{Run, SiteId};
use serde::Serialize;

use super::block::{Block, BlockKind};
use crate::place::{CallLocation, Place};

const MAX_POINTS: usize = 512;
/// The most contexts that have a row. Past it, the empty ones with the lowest peaks are forgotten.
const MAX_CONTEXTS: usize = 256;

/// The level from `ns` on. Where changes were merged, `peak_bytes` is the highest among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Point {
    pub ns: u64,
    pub live_bytes: u64,
    pub peak_bytes: u64,
}

#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct ContextRow {
    pub process: u64,
    /// Numbers the contexts of one process, from 1.
    pub context: Option<u64>,
    pub peak_bytes: u64,
    pub peak_ns: u64,
    /// The context's live bytes over time. Only `clscope memory` fills it in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curve: Vec<Point>,
}

/// Blocks of one kind and size, from one place.
#[derive(Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct ShareRow {
    pub kind: BlockKind,
    pub count: u64,
    /// The bytes of all these blocks.
    pub bytes: u64,
    pub creator: Place,
}

#[derive(Default)]
pub struct Level {
    live: u64,
    pub peak: u64,
    pub peak_ns: u64,
    pub curve: Vec<Point>,
    /// Changes whose times differ only in this many low bits are merged.
    coarseness: u32,
}

impl Level {
    /// Returns whether it is a new peak.
    fn change(&mut self, ns: u64, added: u64, removed: u64) -> bool {
        self.live = self.live.saturating_add(added).saturating_sub(removed);
        let ns = ns.max(self.curve.last().map_or(0, |last| last.ns));
        self.plot(Point { ns, live_bytes: self.live, peak_bytes: self.live });
        while self.curve.len() > MAX_POINTS {
            self.coarseness += 1;
            std::mem::take(&mut self.curve).into_iter().for_each(|point| self.plot(point));
        }
        let is_peak = self.live > self.peak;
        if is_peak {
            (self.peak, self.peak_ns) = (self.live, ns);
        }
        is_peak
    }

    fn plot(&mut self, point: Point) {
        match self.curve.last_mut() {
            Some(last) if last.ns >> self.coarseness == point.ns >> self.coarseness => {
                *last = Point { peak_bytes: last.peak_bytes.max(point.peak_bytes), ..point };
            }
            _ => self.curve.push(point),
        }
    }
}

/// A process, and the number of one of its contexts.
type Context = (usize, Option<u64>);
/// The kind, the size and the place of creation that the blocks of a [`ShareRow`] have in common.
type Share = (BlockKind, u64, Function, Option<SiteId>);

#[derive(Default)]
pub struct Levels {
    pub all: Level,
    contexts: BTreeMap<Context, Level>,
    /// The contexts that hold nothing, by their peaks.
    empty: BTreeSet<(u64, Context)>,
    /// The allocation that made the peak. It was made of the blocks up to this one that are live or in `gone`.
    peak_serial: u64,
    /// The blocks of the peak that have gone, by kind, size and place of creation: their count, and the first one's
    /// creator.
    gone: BTreeMap<Share, (u64, CallLocation)>,
}

impl Levels {
    /// Forgets the levels before `ns`. `serial` is that of the latest block.
    pub fn restart(&mut self, ns: u64, serial: u64) {
        self.contexts.retain(|_, level| level.live > 0);
        for level in self.contexts.values_mut().chain([&mut self.all]) {
            let live = std::mem::take(level).live;
            level.change(ns, live, 0);
        }
        (self.empty, self.gone, self.peak_serial) = (BTreeSet::new(), BTreeMap::new(), serial);
    }

    pub fn add(&mut self, block: &Block) {
        if self.change(block, block.created_ns, block.own_bytes(), 0) {
            self.peak_serial = block.serial;
            self.gone.clear();
        }
    }

    pub fn remove(&mut self, block: &Block, ns: u64) {
        self.change(block, ns, 0, block.own_bytes());
        if block.serial <= self.peak_serial && block.own_bytes() > 0 {
            let (creator, bytes) = (block.creator, block.own_bytes());
            let (count, first) =
                self.gone.entry((block.kind, bytes, creator.function, creator.site)).or_insert((0, creator));
            (*count, first.ns) = (*count + 1, creator.ns.min(first.ns));
        }
    }

    fn change(&mut self, block: &Block, ns: u64, added: u64, removed: u64) -> bool {
        if added == removed {
            return false;
        }
        let key = (block.process(), block.context.map(u64::from));
        let level = self.contexts.entry(key).or_default();
        if level.live == 0 {
            self.empty.remove(&(level.peak, key));
        }
        level.change(ns, added, removed);
        self.empty.extend((level.live == 0).then_some((level.peak, key)));
        if self.contexts.len() > MAX_CONTEXTS
            && added == 0
            && let Some((_, least)) = self.empty.pop_first()
        {
            self.contexts.remove(&least);
        }
        self.all.change(ns, added, removed)
    }

    /// The blocks that made up the peak. It is complete only once every block has been removed.
    pub fn at_peak(&self, run: &Run) -> Vec<ShareRow> {
        let rows = self.gone.iter().map(|(&(kind, each, ..), &(count, first))| ShareRow {
            kind,
            count,
            bytes: each.saturating_mul(count),
            creator: first.place(run),
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| Reverse(row.bytes));
        rows
    }

    pub fn contexts(&self, run: &Run, with_curves: bool) -> Vec<ContextRow> {
        let rows = self.contexts.iter().map(|(&(process, context), level)| ContextRow {
            process: run.processes[process].pid,
            context,
            peak_bytes: level.peak,
            peak_ns: level.peak_ns,
            curve: if with_curves { level.curve.clone() } else { Vec::new() },
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| Reverse(row.peak_bytes));
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_curve_is_thinned_without_losing_its_peak_or_its_end() {
        let mut level = Level::default();
        for step in 0..100_000 {
            let bytes = if step == 54_321 { 900 } else { 10 };
            level.change(step * 20, bytes, 0);
            level.change(step * 20 + 10, 0, bytes);
        }
        assert!((MAX_POINTS / 4..=MAX_POINTS).contains(&level.curve.len()));
        assert_eq!(level.curve.iter().map(|point| point.peak_bytes).max(), Some(900));
        assert_eq!((level.peak_ns, level.curve.last().unwrap().live_bytes), (54_321 * 20, 0));
    }
}
