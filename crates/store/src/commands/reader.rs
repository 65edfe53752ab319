//! Reads the table of commands, from blocks that have been decoded and placed.

use std::sync::Arc;

use clscope_model::threads::Pooled;
use clscope_model::{Command, Outcome, RawCommand, RawOutcome, Reading, Template, TemplateId};

use super::Commands;
use super::block::{BlockReader, ROWS};

/// A block's commands, on the trace's clock.
#[derive(Default)]
pub(super) struct Placed {
    pub number: usize,
    pub watermark: u64,
    pub rows: Vec<PlacedRow>,
    /// The block, read to its end, which has the templates.
    pub block: BlockReader,
}

pub(super) type SharedBlock = Arc<Pooled<Placed>>;

pub(super) struct PlacedRow {
    pub outcome: Outcome,
    pub call: u64,
    pub enqueued_ns: u64,
    pub bytes: Option<u64>,
    pub capture: Option<u32>,
    /// The template's place among the block's.
    pub template: u32,
    pub seen_complete_ns: u64,
    /// `None` unless the command was [stamped](RawOutcome::Stamped).
    pub reading: Option<Reading>,
    pub is_straggler: bool,
    pub is_within_limit: bool,
}

pub struct CommandReader<'a> {
    commands: &'a Commands<'a>,
    blocks: Box<dyn Iterator<Item = SharedBlock> + Send + 'a>,
    block: SharedBlock,
    /// How many of the block's rows have been read.
    read: usize,
}

/// A command on the trace's clock, in the form in which it is stored.
#[derive(Clone, Copy)]
pub struct CommandRow<'a> {
    pub template: &'a Template,
    row: &'a PlacedRow,
    block: usize,
}

impl CommandRow<'_> {
    #[inline(always)]
    pub fn command(&self) -> Command {
        self.template.command(&self.settled(), self.row.outcome)
    }

    #[inline(always)]
    pub fn call(&self) -> u64 {
        self.row.call
    }

    #[inline(always)]
    pub fn id(&self) -> TemplateId {
        TemplateId((self.block * ROWS) as u64 + u64::from(self.row.template))
    }

    #[inline(always)]
    pub fn is_straggler(&self) -> bool {
        self.row.is_straggler
    }

    #[inline(always)]
    pub(super) fn is_within_limit(&self) -> bool {
        self.row.is_within_limit
    }

    /// Whether the command is within the trace's limit, and is no straggler.
    #[inline(always)]
    pub fn is_in_turn(&self) -> bool {
        self.row.is_within_limit && !self.row.is_straggler
    }

    #[inline(always)]
    pub(crate) fn settled(&self) -> RawCommand {
        let PlacedRow { call, bytes, capture, enqueued_ns, outcome, .. } = *self.row;
        RawCommand { call, bytes, capture, enqueued_ns, outcome: RawOutcome::Settled(outcome) }
    }
}

impl<'a> CommandReader<'a> {
    pub(super) fn new(commands: &'a Commands<'a>, blocks: impl Iterator<Item = SharedBlock> + Send + 'a) -> Self {
        Self { commands, blocks: Box::new(blocks), block: SharedBlock::default(), read: 0 }
    }

    /// The commands within the trace's limit that retired long after those around them, in the order of their calls.
    /// Taken in their turn, one that stays pending would hold the watermark back, and all later ones in memory.
    pub fn stragglers(&self) -> &'a [Command] {
        &self.commands.stragglers
    }

    pub fn table(&self) -> &'a Commands<'a> {
        self.commands
    }

    /// Shows `visit` every command within the trace's limit, the stragglers first. It is also given the watermark:
    /// neither that command nor any that is still to come was enqueued before then.
    #[inline(always)]
    pub fn for_each(mut self, mut visit: impl FnMut(&Command, u64)) {
        self.stragglers().iter().for_each(|command| visit(command, 0));
        for block in &mut self.blocks {
            let templates = block.block.templates();
            for row in &block.rows {
                let row = CommandRow { template: &templates[row.template as usize], row, block: block.number };
                if row.is_in_turn() {
                    visit(&row.command(), block.watermark);
                }
            }
        }
    }

    /// The next command, whichever it is.
    #[inline(always)]
    pub fn row(&mut self) -> Option<CommandRow<'_>> {
        if self.read == self.block.rows.len() {
            self.next_block()?;
        }
        let row = self.block.rows.get(self.read)?;
        self.read += 1;
        Some(CommandRow {
            template: &self.block.block.templates()[row.template as usize],
            row,
            block: self.block.number,
        })
    }

    #[cold]
    fn next_block(&mut self) -> Option<()> {
        (self.block, self.read) = (self.blocks.next()?, 0);
        Some(())
    }
}
