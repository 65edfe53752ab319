//! The table of a trace's commands, in the order in which they retired.

pub(crate) mod block;
mod ingest;
mod reader;

use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::thread::Scope;

use block::BlockReader;
use clscope_model::threads::{BATCHES_IN_FLIGHT, Pool, Pooled, map_ahead};
use clscope_model::{Command, Outcome, Placer, RawOutcome, Trace};
pub use ingest::ingest;
pub use reader::{CommandReader, CommandRow};
use reader::{Placed, PlacedRow, SharedBlock};

use crate::Spool;
use crate::spool::Block;

pub struct Commands<'a> {
    trace: &'a Trace,
    spool: &'a Spool,
    blocks: Vec<StoredBlock>,
    placer: Placer<'a>,
    stragglers: Vec<Command>,
    pool: Pool<Placed>,
}

struct StoredBlock {
    block: Block,
    /// No command in this block or a later one was enqueued before then, stragglers aside.
    watermark: u64,
    /// The calls of the block's stragglers, sorted.
    stragglers: Vec<u64>,
}

impl<'a> Commands<'a> {
    fn new(trace: &'a Trace, spool: &'a Spool, blocks: Vec<StoredBlock>, placer: Placer<'a>) -> Self {
        let mut commands = Self { trace, spool, blocks, placer, stragglers: Vec::new(), pool: Pool::default() };
        // A command's place depends on those before it, so stragglers can only be placed in their turn.
        if let Some(last) = commands.blocks.iter().rposition(|block| !block.stragglers.is_empty()) {
            let mut stragglers = Vec::new();
            std::thread::scope(|scope| {
                let placed = map_ahead(scope, Vec::from_iter(0..=last), |&number| commands.place(number));
                let mut reader = CommandReader::new(&commands, commands.keep_order(placed));
                while let Some(row) = reader.row() {
                    stragglers.extend((row.is_straggler() && row.is_within_limit()).then(|| row.command()));
                }
            });
            stragglers.sort_unstable_by_key(|command| command.call);
            commands.stragglers = stragglers;
        }
        commands
    }

    /// A reader that decodes the table for itself.
    pub fn reader(&self) -> CommandReader<'_> {
        CommandReader::new(self, self.keep_order((0..self.blocks.len()).map(|number| self.place(number))))
    }

    /// Readers that share one decoding of the table. None can run far ahead of another, so each must have a thread to
    /// itself, or be dropped.
    pub fn readers<'s>(&'s self, count: usize, scope: &'s Scope<'s, '_>) -> Vec<CommandReader<'s>> {
        if self.blocks.len() <= 1 {
            return Vec::from_iter((0..count).map(|_| self.reader()));
        }
        let (mut senders, receivers): (Vec<_>, Vec<_>) =
            (0..count).map(|_| mpsc::sync_channel(BATCHES_IN_FLIGHT)).unzip();
        let placed = map_ahead(scope, Vec::from_iter(0..self.blocks.len()), |&number| self.place(number));
        scope.spawn(move || {
            for block in self.keep_order(placed) {
                senders.retain(|sender| sender.send(block.clone()).is_ok());
            }
        });
        Vec::from_iter(receivers.into_iter().map(|blocks| CommandReader::new(self, blocks.into_iter())))
    }

    /// When a capture's copies ran, by the device's clock.
    #[cold]
    pub fn copies_ran(&self, process: usize, capture: u32) -> Option<Range<u64>> {
        self.placer.copies_ran(process, capture)
    }

    /// Shows `visit` about `count` consecutive commands from the middle of those within the trace's limit. Returns
    /// whether those were all. Their times may be a little out, since their neighbours' are not known.
    pub fn sample(&self, count: usize, mut visit: impl FnMut(&Command)) -> bool {
        let times = self.trace.limit.as_ref().map_or(0..u64::MAX, |limit| limit.hull());
        let first = self.blocks.partition_point(|block| block.watermark <= times.start).saturating_sub(2);
        let end = self.blocks.partition_point(|block| block.watermark < times.end).max(first);
        let spare = (end - first).saturating_sub(count / block::ROWS);
        let blocks = (first + spare / 2..end - spare.div_ceil(2)).map(|number| Arc::new(self.place(number)));
        let mut reader = CommandReader::new(self, blocks);
        while let Some(row) = reader.row() {
            if row.is_in_turn() {
                visit(&row.command());
            }
        }
        spare == 0
    }

    /// Decodes a block, and puts its commands on the trace's clock.
    fn place(&self, number: usize) -> Pooled<Placed> {
        let (stored, mut pooled, limit) = (&self.blocks[number], self.pool.take(), self.trace.limit.as_ref());
        let (placed, mut placer) = (&mut *pooled, self.placer.clone());
        (placed.number, placed.watermark) = (number, stored.watermark);
        placed.rows.clear();
        let block: &mut BlockReader = &mut placed.block;
        block.refill(|bytes| self.spool.get(&stored.block, bytes));
        while let Some((place, template, raw)) = block.row() {
            let (seen_complete_ns, reading) = match raw.outcome {
                RawOutcome::Stamped { host, reading, .. } => (host.seen_complete, Some(reading)),
                RawOutcome::Settled(_) => (0, None),
            };
            placed.rows.push(PlacedRow {
                outcome: placer.place(template, &raw),
                call: raw.call,
                enqueued_ns: raw.enqueued_ns,
                bytes: raw.bytes,
                capture: raw.capture,
                template: place as u32,
                seen_complete_ns,
                reading,
                is_straggler: !stored.stragglers.is_empty() && stored.stragglers.binary_search(&raw.call).is_ok(),
                is_within_limit: limit.is_none_or(|limit| limit.holds(template.process, raw.enqueued_ns)),
            });
        }
        pooled
    }

    /// The part of placing that takes the blocks in order.
    fn keep_order(
        &self,
        blocks: impl Iterator<Item = Pooled<Placed>> + Send,
    ) -> impl Iterator<Item = SharedBlock> + Send {
        let mut placer = self.placer.clone();
        blocks.map(move |mut pooled| {
            let Placed { rows, block, .. } = &mut *pooled;
            for row in rows {
                if let (Outcome::Timed(times), Some(reading)) = (&mut row.outcome, row.reading) {
                    let queue = block.templates()[row.template as usize].queue;
                    placer.keep_order(queue, row.call, times, (row.seen_complete_ns, reading));
                }
            }
            Arc::new(pooled)
        })
    }
}
