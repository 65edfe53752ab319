//! Allocations that a pool would have spared, found by playing one.

use clscope_format::api::Function;
use clscope_model::Call;
use rustc_hash::FxHashMap;

use super::block::Block;
use crate::lru_map::LruMap;
use crate::place::{CallLocation, Tally};

#[derive(Default)]
pub struct Churn {
    pub bytes: Tally,
    /// The time spent in creating churned blocks, in their first enqueues, and in releasing them.
    pub time: Tally,
    /// Released blocks, by process and the logarithm of their size.
    pool: FxHashMap<(usize, u32), u64>,
    /// By process and thread, the creator of a churned block that the call in progress frees.
    freeing: LruMap<(usize, u64), Option<CallLocation>, 256>,
    quickest: FxHashMap<Function, u64>,
}

fn class(block: &Block) -> Option<(usize, u32)> {
    Some((block.process(), block.own_bytes().checked_ilog2()?))
}

impl Churn {
    pub fn allocated(&mut self, block: &mut Block) {
        if let Some(spare @ 1..) = class(block).and_then(|class| self.pool.get_mut(&class)) {
            *spare -= 1;
            block.is_churn = true;
            self.bytes.add(block.creator, block.own_bytes());
            self.time.add(block.creator, block.created_ns.saturating_sub(block.creator.ns));
        }
    }

    /// Drivers put off the real allocation until the first use, which makes that enqueue slower than the others.
    pub fn first_used(&mut self, creator: CallLocation, function: Function, ns: u64) {
        let quickest = self.quickest.entry(function).or_insert(ns);
        *quickest = ns.min(*quickest);
        self.time.add_many(creator, 0, ns - *quickest);
    }

    pub fn began_to_free(&mut self, block: &Block, call: &Call<'_>) {
        class(block).into_iter().for_each(|class| *self.pool.entry(class).or_default() += 1);
        if block.is_churn {
            *self.freeing.entry((call.process, call.thread)) = Some(block.creator);
        }
    }

    pub fn ended_freeing(&mut self, call: &Call<'_>) {
        if let Some(creator) = self.freeing.entry((call.process, call.thread)).take() {
            self.time.add_many(creator, 0, call.duration_ns().unwrap_or(0));
        }
    }
}
