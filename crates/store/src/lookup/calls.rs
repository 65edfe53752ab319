//! The table of calls: two bytes for each, which name a class. Arguments stay in the log.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use clscope_format::api::Function;
use clscope_model::{BuildId, Call, CallStack, FrameId, KernelId, RangeId, RoutineCall, SiteId, StoredCall, Trace};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Extent, Sink};

const BLOCK_CALLS: usize = 8192;

/// The row of a call that has no class yet.
const NOT_ENDED: u16 = u16::MAX;

const HIDDEN: u16 = 1;
const FAILED: u16 = 2;
const UNFINISHED: u16 = 4;

/// The facts about a call that its own records lack, and those that calls are filtered by. Ids are stored one higher,
/// with 0 for none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct CallClass {
    frame: u32,
    function: u16,
    flags: u16,
    kernel: u32,
    site: u32,
    stack: u32,
    stack_weight: u32,
    range: u32,
    build: u32,
}

#[inline(always)]
fn id(id: Option<usize>) -> u32 {
    id.map_or(0, |id| id as u32 + 1)
}

impl CallClass {
    #[inline(always)]
    fn of(call: &Call<'_>, frame: u32) -> Self {
        let outcome = call.finish.map_or(UNFINISHED, |finish| if finish.status == 0 { 0 } else { FAILED });
        Self {
            frame,
            function: call.function as u16,
            flags: outcome | if call.hidden { HIDDEN } else { 0 },
            kernel: id(call.kernel().and_then(|kernel| kernel.id)),
            site: id(call.site),
            stack: id(call.stack.map(|stack| stack.id)),
            stack_weight: call.stack.map_or(0, |stack| stack.weight),
            range: id(call.range),
            build: id(call.build),
        }
    }

    pub fn function(&self) -> Option<Function> {
        Function::from_id(self.function.into())
    }

    pub fn is_hidden(&self) -> bool {
        self.flags & HIDDEN != 0
    }

    /// Whether the call returned an error, or never returned.
    pub fn went_wrong(&self) -> bool {
        self.flags & (FAILED | UNFINISHED) != 0
    }

    pub fn kernel(&self) -> Option<KernelId> {
        (self.kernel as usize).checked_sub(1)
    }

    pub(super) fn has_returned(&self) -> bool {
        self.flags & UNFINISHED == 0
    }

    pub(super) fn stack(&self) -> Option<CallStack> {
        Some(CallStack { id: (self.stack as usize).checked_sub(1)?, weight: self.stack_weight })
    }

    pub(super) fn context(&self) -> (Option<SiteId>, Option<RangeId>, Option<BuildId>) {
        [self.site, self.range, self.build].map(|id| (id as usize).checked_sub(1)).into()
    }
}

/// A class, as one block has it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct ClassRow {
    class: CallClass,
    count: u32,
    /// How many calls began in its frame before this block.
    earlier_in_frame: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Block {
    first_ns: u64,
    last_ns: u64,
    classes: Extent,
    /// For each call, its class's place.
    rows: Extent,
}

impl Block {
    fn lies_within(&self, began_ns: &Range<u64>) -> bool {
        began_ns.start <= self.first_ns && self.last_ns < began_ns.end
    }

    /// How many of its calls are admitted, whenever they began.
    fn count(&self, admits: impl Fn(&CallClass) -> bool, file: &[u8]) -> usize {
        self.classes.rows::<ClassRow>(file).iter().filter(|row| admits(&row.class)).map(|row| row.count as usize).sum()
    }
}

/// A block that still gains calls, or has one in progress.
#[derive(Default)]
struct OpenBlock {
    block: Block,
    frames: Vec<u32>,
    rows: Vec<u16>,
    ended: usize,
    classes: Vec<ClassRow>,
    places: FxHashMap<CallClass, u16>,
    last_place: u16,
    earlier_in_frame: FxHashMap<u32, u32>,
}

#[derive(Default)]
pub struct CallWriter {
    blocks: Vec<Block>,
    /// The block that new calls join. It is the one after `blocks`.
    newest: OpenBlock,
    /// By number, the full blocks that have a call in progress.
    waiting: BTreeMap<usize, OpenBlock>,
    /// By frame, how many calls have begun in it.
    begun: Vec<u32>,
}

impl CallWriter {
    #[inline(always)]
    pub fn call_stored_in(&mut self, FrameId(frame): FrameId, sink: &Sink) {
        if self.newest.frames.len() == BLOCK_CALLS {
            self.start_block(sink);
        }
        if self.newest.frames.last() != Some(&(frame as u32)) {
            self.begun.resize(self.begun.len().max(frame + 1), 0);
            self.newest.earlier_in_frame.entry(frame as u32).or_insert(self.begun[frame]);
        }
        self.begun[frame] += 1;
        self.newest.frames.push(frame as u32);
        self.newest.rows.push(NOT_ENDED);
    }

    #[cold]
    fn start_block(&mut self, sink: &Sink) {
        let (full, number) = (std::mem::take(&mut self.newest), self.blocks.len());
        self.newest.frames.reserve(BLOCK_CALLS);
        self.newest.rows.reserve(BLOCK_CALLS);
        self.blocks.push(Block::default());
        self.write_or_hold(number, full, sink);
    }

    fn write_or_hold(&mut self, number: usize, open: OpenBlock, sink: &Sink) {
        if open.ended == open.rows.len() {
            self.blocks[number] =
                Block { classes: sink.append(&open.classes), rows: sink.append(&open.rows), ..open.block };
        } else {
            self.waiting.insert(number, open);
        }
    }

    #[inline(always)]
    pub fn call(&mut self, call: &Call<'_>, sink: &Sink) {
        let (number, row) = (call.index as usize / BLOCK_CALLS, call.index as usize % BLOCK_CALLS);
        if number == self.blocks.len() {
            self.newest.end(row, CallClass::of(call, self.newest.frames[row]), call.start_ns);
        } else if let Some(mut open) = self.waiting.remove(&number) {
            open.end(row, CallClass::of(call, open.frames[row]), call.start_ns);
            self.write_or_hold(number, open, sink);
        }
    }

    #[inline(always)]
    pub fn routine_call(&mut self, call: &RoutineCall, sink: &Sink) {
        self.call_stored_in(call.frame, sink);
        let (frame, function, [kernel, site, range]) =
            (call.frame.0 as u32, call.function as u16, [call.kernel, call.site, call.range].map(id));
        let (stack, stack_weight) = call.stack.map_or((0, 0), |stack| (id(Some(stack.id)), stack.weight));
        let class = CallClass { frame, function, flags: 0, kernel, site, stack, stack_weight, range, build: 0 };
        self.newest.end(self.newest.rows.len() - 1, class, call.start_ns);
    }

    pub fn finish(mut self, sink: &Sink) -> CallTable {
        self.start_block(sink);
        // Calls outside the trace's limit never end, but keep their numbers.
        for (number, mut open) in std::mem::take(&mut self.waiting) {
            for row in 0..open.rows.len() {
                if open.rows[row] == NOT_ENDED {
                    open.end(row, CallClass { frame: open.frames[row], flags: HIDDEN, ..CallClass::default() }, 0);
                }
            }
            self.write_or_hold(number, open, sink);
        }
        CallTable(self.blocks)
    }
}

impl OpenBlock {
    #[inline(always)]
    fn end(&mut self, row: usize, class: CallClass, start_ns: u64) {
        if self.classes.get(usize::from(self.last_place)).is_none_or(|last| last.class != class) {
            self.last_place = *self.places.entry(class).or_insert_with(|| {
                self.classes.push(ClassRow { class, count: 0, earlier_in_frame: self.earlier_in_frame[&class.frame] });
                self.classes.len() as u16 - 1
            });
        }
        self.classes[usize::from(self.last_place)].count += 1;
        (self.rows[row], self.ended) = (self.last_place, self.ended + 1);
        self.block.last_ns = start_ns.max(self.block.last_ns);
        if row == 0 {
            self.block.first_ns = start_ns;
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct CallTable(Vec<Block>);

/// Where a call's records are.
#[derive(Clone, Copy)]
pub(super) struct Located {
    pub index: u64,
    pub class: CallClass,
    ordinal: u32,
}

impl CallTable {
    /// The calls of one block, in order.
    fn located<'a>(&self, number: usize, file: &'a [u8]) -> impl Iterator<Item = Located> + use<'a> {
        let block = self.0.get(number).cloned().unwrap_or_default();
        let (classes, mut seen) = (block.classes.rows::<ClassRow>(file), FxHashMap::<u32, u32>::default());
        let indexes = (number * BLOCK_CALLS) as u64..;
        block.rows.rows::<u16>(file).iter().zip(indexes).map_while(move |(&place, index)| {
            let ClassRow { class, earlier_in_frame, .. } = *classes.get(usize::from(place))?;
            let next = seen.entry(class.frame).or_insert(earlier_in_frame);
            Some(Located { index, class, ordinal: std::mem::replace(next, next.wrapping_add(1)) })
        })
    }

    pub(super) fn numbered(&self, wanted: Range<u64>, file: &[u8]) -> Vec<Located> {
        let block_of = |index: u64| usize::try_from(index / BLOCK_CALLS as u64).unwrap_or(usize::MAX).min(self.0.len());
        let blocks = block_of(wanted.start)..=block_of(wanted.end.saturating_sub(1));
        blocks.flat_map(|number| self.located(number, file)).filter(|call| wanted.contains(&call.index)).collect()
    }

    pub(super) fn among(&self, indexes: &BTreeSet<u64>, file: &[u8]) -> Vec<Located> {
        let blocks = BTreeSet::from_iter(indexes.iter().map(|&index| (index / BLOCK_CALLS as u64) as usize));
        blocks
            .into_iter()
            .flat_map(|number| self.located(number, file))
            .filter(|call| indexes.contains(&call.index))
            .collect()
    }

    /// The calls of one block that began at these times and whose class is admitted. Only a block at their edge is decoded.
    fn admitted(
        &self,
        number: usize,
        admits: impl Fn(&CallClass) -> bool,
        began_ns: &Range<u64>,
        (trace, file): (&Trace, &[u8]),
    ) -> Vec<Located> {
        let calls = Vec::from_iter(self.located(number, file).filter(|call| admits(&call.class)));
        if self.0[number].lies_within(began_ns) {
            return calls;
        }
        let is_in_time = |(_, stored): &(Located, StoredCall)| began_ns.contains(&stored.start_ns);
        read(trace, &calls).into_iter().filter(is_in_time).map(|(call, _)| call).collect()
    }

    pub(super) fn count(
        &self,
        admits: impl Fn(&CallClass) -> bool,
        began_ns: &Range<u64>,
        (trace, file): (&Trace, &[u8]),
    ) -> usize {
        let blocks =
            self.0.iter().enumerate().filter(|(_, it)| began_ns.start <= it.last_ns && it.first_ns < began_ns.end);
        let count = |(number, block): (usize, &Block)| {
            if block.lies_within(began_ns) {
                block.count(&admits, file)
            } else {
                self.admitted(number, &admits, began_ns, (trace, file)).len()
            }
        };
        blocks.map(count).sum()
    }

    /// Of the calls that began at these times and whose class is admitted, those at these positions. Whole blocks are
    /// passed over by their counts.
    pub(super) fn matching(
        &self,
        admits: impl Fn(&CallClass) -> bool,
        began_ns: &Range<u64>,
        positions: Range<usize>,
        (trace, file): (&Trace, &[u8]),
    ) -> Vec<Located> {
        let (mut found, mut to_skip) = (Vec::new(), positions.start);
        for (number, block) in self.0.iter().enumerate() {
            if found.len() >= positions.len() || block.first_ns >= began_ns.end {
                break;
            } else if block.last_ns < began_ns.start {
                continue;
            }
            let count = block.count(&admits, file);
            if count == 0 || block.lies_within(began_ns) && count <= to_skip {
                to_skip -= count;
                continue;
            }
            let calls = self.admitted(number, &admits, began_ns, (trace, file));
            let skipped = to_skip.min(calls.len());
            to_skip -= skipped;
            found.extend(calls.into_iter().skip(skipped).take(positions.len() - found.len()));
        }
        found
    }
}

/// Decodes each frame that the calls began in, once. They are in order, and stay so.
pub(super) fn read(trace: &Trace, calls: &[Located]) -> Vec<(Located, StoredCall)> {
    let mut by_frame = calls.to_vec();
    by_frame.sort_by_key(|call| call.class.frame);
    let mut read = Vec::new();
    for group in by_frame.chunk_by(|one, next| one.class.frame == next.class.frame) {
        let ordinals = Vec::from_iter(group.iter().map(|call| call.ordinal));
        read.extend(group.iter().copied().zip(trace.stored_calls(FrameId(group[0].class.frame as usize), &ordinals)));
    }
    read.sort_by_cached_key(|(call, _)| call.index);
    read
}
