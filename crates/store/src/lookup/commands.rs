//! The table of commands on the trace's clock, by their calls.

use std::collections::BTreeSet;

use clscope_model::Command;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::commands::block::{BlockReader, BlockWriter};
use crate::{CommandRow, Extent, Sink};

#[derive(Serialize, Deserialize)]
struct Block {
    lowest_call: u64,
    highest_call: u64,
    rows: Extent,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CommandTable(Vec<Block>);

#[derive(Default)]
pub struct CommandWriter {
    table: CommandTable,
    /// Stragglers have the second, since one among the others would put its block in the way of most searches.
    open: [BlockWriter; 2],
}

impl CommandWriter {
    #[inline(always)]
    pub fn push(&mut self, row: &CommandRow<'_>, sink: &Sink) {
        let writer = usize::from(row.is_straggler());
        if self.open[writer].push(row.id(), row.template, &row.settled()) {
            self.end_block(writer, sink);
        }
    }

    fn end_block(&mut self, writer: usize, sink: &Sink) {
        if let Some((bytes, calls)) = self.open[writer].take() {
            self.table.0.push(Block {
                lowest_call: *calls.start(),
                highest_call: *calls.end(),
                rows: sink.append(&bytes),
            });
        }
    }

    pub fn finish(mut self, sink: &Sink) -> CommandTable {
        (0..self.open.len()).for_each(|writer| self.end_block(writer, sink));
        self.table
    }
}

impl CommandTable {
    pub fn of_calls(&self, mut calls: BTreeSet<u64>, file: &[u8]) -> FxHashMap<u64, Command> {
        let (mut found, mut reader) = (FxHashMap::default(), BlockReader::default());
        for block in &self.0 {
            if calls.range(block.lowest_call..).next().is_none_or(|&call| call > block.highest_call) {
                continue;
            }
            reader.refill(|bytes| block.rows.rows::<u8>(file).clone_into(bytes));
            while let Some((_, template, raw)) = reader.row() {
                if let clscope_model::RawOutcome::Settled(outcome) = raw.outcome
                    && calls.remove(&raw.call)
                {
                    found.insert(raw.call, template.command(&raw, outcome));
                }
            }
        }
        found
    }
}
