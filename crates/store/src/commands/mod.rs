//! The table of a trace's commands, in the order in which they retired.

pub(crate) mod block;
mod ingest;

use std::ops::Range;

use block::BlockReader;
use clscope_model::{Command, Limit, Placer, RawCommand, RawOutcome, Template, TemplateId, Trace};
pub use ingest::ingest;

use crate::Spool;
use crate::spool::Block;

pub struct Commands<'a> {
    spool: &'a Spool,
    limit: Option<&'a Limit>,
    blocks: Vec<StoredBlock>,
    placer: Placer<'a>,
    stragglers: Vec<Command>,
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
        let mut commands = Self { spool, limit: trace.limit.as_ref(), blocks, placer, stragglers: Vec::new() };
        // A command's place depends on those before it, so stragglers can only be placed in their turn.
        let needed = commands.blocks.iter().rposition(|block| !block.stragglers.is_empty()).map_or(0, |last| last + 1);
        let mut reader = CommandReader { blocks: &commands.blocks[..needed], ..commands.reader() };
        let mut stragglers = Vec::new();
        while let Some(row) = reader.row() {
            stragglers.extend((row.is_straggler && row.is_within_limit).then(|| row.command()));
        }
        stragglers.sort_unstable_by_key(|command| command.call);
        commands.stragglers = stragglers;
        commands
    }

    /// The commands that retired long after those around them, in the order of their calls. Readers leave them out, or
    /// one command that stays pending would hold the watermark back, and all later ones in memory.
    pub fn stragglers(&self) -> &[Command] {
        &self.stragglers
    }

    /// A reader from the first command on. Any number of threads may each have one.
    pub fn reader(&self) -> CommandReader<'_> {
        let (spool, limit, blocks, placer) = (self.spool, self.limit, &self.blocks[..], self.placer.clone());
        CommandReader {
            spool,
            limit,
            blocks,
            placer,
            begun: 0,
            block: BlockReader::default(),
            stragglers: &[],
            watermark: 0,
        }
    }

    /// Shows `visit` every command within the trace's limit, the stragglers first.
    pub fn for_each(&self, mut visit: impl FnMut(&Command)) {
        self.stragglers.iter().for_each(&mut visit);
        let (mut reader, mut slot) = (self.reader(), None);
        while let Some(command) = reader.next_into(&mut slot) {
            visit(command);
        }
    }

    /// When a capture's copies ran, by the device's clock.
    pub fn copies_ran(&self, process: usize, capture: u32) -> Option<Range<u64>> {
        self.placer.copies_ran(process, capture)
    }
}

pub struct CommandReader<'a> {
    spool: &'a Spool,
    limit: Option<&'a Limit>,
    blocks: &'a [StoredBlock],
    placer: Placer<'a>,
    begun: usize,
    block: BlockReader,
    stragglers: &'a [u64],
    watermark: u64,
}

/// A command on the trace's clock, in the form in which it is stored.
pub struct CommandRow<'a> {
    pub id: TemplateId,
    pub template: &'a Template,
    raw: RawCommand,
    outcome: clscope_model::Outcome,
    pub is_straggler: bool,
    is_within_limit: bool,
}

impl CommandRow<'_> {
    #[inline(always)]
    pub fn command(&self) -> Command {
        self.template.command(&self.raw, self.outcome)
    }

    #[inline(always)]
    pub(crate) fn settled(&self) -> RawCommand {
        RawCommand { outcome: RawOutcome::Settled(self.outcome), ..self.raw }
    }
}

impl CommandReader<'_> {
    /// Puts the next command that is within the trace's limit, and is no straggler, in `slot`. Commands are large, and
    /// returning one would copy it.
    #[inline(always)]
    pub fn next_into<'s>(&mut self, slot: &'s mut Option<Command>) -> Option<&'s Command> {
        loop {
            let row = self.row()?;
            if row.is_within_limit && !row.is_straggler {
                return Some(slot.insert(row.command()));
            }
        }
    }

    /// The next command, whichever it is.
    #[inline(always)]
    pub fn row(&mut self) -> Option<CommandRow<'_>> {
        if self.block.is_at_end() {
            self.next_block()?;
        }
        let (place, template, raw) = self.block.row()?;
        Some(CommandRow {
            id: TemplateId((self.begun * block::ROWS + place) as u64),
            outcome: self.placer.outcome(template, &raw),
            is_straggler: !self.stragglers.is_empty() && self.stragglers.binary_search(&raw.call).is_ok(),
            is_within_limit: self.limit.is_none_or(|limit| limit.holds(template.process, raw.enqueued_ns)),
            template,
            raw,
        })
    }

    /// Neither the latest command nor any that is still to come was enqueued before then, stragglers aside.
    #[inline(always)]
    pub fn watermark(&self) -> u64 {
        self.watermark
    }

    #[cold]
    fn next_block(&mut self) -> Option<()> {
        let stored = self.blocks.get(self.begun)?;
        self.block.refill(|bytes| self.spool.get(&stored.block, bytes));
        (self.begun, self.stragglers, self.watermark) = (self.begun + 1, &stored.stragglers, stored.watermark);
        Some(())
    }
}
