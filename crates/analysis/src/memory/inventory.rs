//! Every block of a trace, stored so that those alive at a moment are found without a walk. The answers are those of
//! [`Listing::of`].

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use clscope_model::{Call, Launch, RoutineCall, Run, Trace, Visitor};
use clscope_store::{Decoder, Encoder, Extent, Sink};
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::block::Block;
use super::listing::{Overview, Selector};
use super::{Gauge, Listing, Selection};

const CHUNK_ROWS: usize = 4096;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Row {
    created_ns: u64,
    gone_ns: u64,
    /// The block's size plus one, or 0 if that is unknown.
    size: u64,
    own_bytes: u64,
    /// Where the rest of the block is among its chunk's details. Those are in the order in which the blocks went.
    details_start: u32,
    details_end: u32,
}

/// Blocks that went one after another, sorted by their creation.
#[derive(Serialize, Deserialize)]
struct Chunk {
    first_created_ns: u64,
    last_gone_ns: u64,
    largest_size: u64,
    own_bytes: u64,
    rows: Extent,
    details: Extent,
}

/// Visits a scan, and stores each block as it goes.
pub struct InventoryWriter<'a> {
    sink: &'a Sink,
    pub gauge: Gauge,
    chunks: Vec<Chunk>,
    rows: Vec<Row>,
    details: Vec<u8>,
    encoder: Encoder,
}

impl<'a> InventoryWriter<'a> {
    pub fn new(sink: &'a Sink) -> Self {
        let mut gauge = Gauge::default();
        gauge.ledger.gone = Some(Vec::new());
        Self { sink, gauge, chunks: Vec::new(), rows: Vec::new(), details: Vec::new(), encoder: Encoder::default() }
    }

    #[inline(always)]
    fn collect(&mut self) {
        while let Some((block, gone_ns)) = self.gauge.ledger.gone.as_mut().and_then(Vec::pop) {
            self.push(&block, gone_ns);
        }
    }

    fn push(&mut self, block: &Block, gone_ns: u64) {
        block.write(&mut self.encoder);
        let details_start = self.details.len() as u32;
        self.details.extend(self.encoder.take());
        self.rows.push(Row {
            created_ns: block.created_ns,
            gone_ns,
            size: block.bytes().map_or(0, |bytes| bytes.saturating_add(1)),
            own_bytes: block.own_bytes(),
            details_start,
            details_end: self.details.len() as u32,
        });
        if self.rows.len() == CHUNK_ROWS {
            self.end_chunk();
        }
    }

    fn end_chunk(&mut self) {
        self.rows.sort_unstable_by_key(|row| row.created_ns);
        let (Some(first), rows) = (self.rows.first(), || self.rows.iter()) else { return };
        self.chunks.push(Chunk {
            first_created_ns: first.created_ns,
            last_gone_ns: rows().map(|row| row.gone_ns).fold(0, u64::max),
            largest_size: rows().map(|row| row.size).fold(0, u64::max),
            own_bytes: rows().map(|row| row.own_bytes).fold(0, u64::saturating_add),
            rows: self.sink.append(&self.rows),
            details: self.sink.append(&self.details),
        });
        self.rows.clear();
        self.details.clear();
    }

    pub fn finish(mut self, trace: &Trace, run: &Run) -> io::Result<Inventory> {
        self.end_chunk();
        let overview = self.sink.append(&borsh::to_vec(&Overview::of(self.gauge.ledger, trace, run))?);
        Ok(Inventory { overview, chunks: self.chunks })
    }
}

impl Visitor for InventoryWriter<'_> {
    const SEES_ARGUMENTS_BEGIN: bool = false;
    const TAKES_ROUTINE_CALLS: bool = true;

    #[inline(always)]
    fn routine_call(&mut self, call: &RoutineCall, handle: Option<u64>, _: &Run) {
        self.gauge.ledger.routine_call(call, handle);
    }

    #[inline(always)]
    fn routine_launch(&mut self, call: &RoutineCall, launch: &Launch<'_>, _: &Run) {
        self.gauge.ledger.routine_launch(call, launch);
    }

    #[inline]
    fn call_began(&mut self, call: &Call<'_>) {
        self.gauge.call_began(call);
    }

    #[inline]
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        self.gauge.call(call, run);
        self.collect();
    }

    fn pixel_size(&mut self, process: usize, image: u64, bytes: u64) {
        self.gauge.pixel_size(process, image, bytes);
    }

    fn process_ended(&mut self, process: usize, run: &Run) {
        self.gauge.process_ended(process, run);
        self.collect();
    }
}

/// Where the blocks are in their file.
#[derive(Serialize, Deserialize)]
pub struct Inventory {
    overview: Extent,
    chunks: Vec<Chunk>,
}

/// The order of a listing: size, creation, and then where the details are.
type Rank = (Reverse<u64>, u64, usize, u32, u32);

impl Row {
    fn rank(&self, chunk: usize) -> Rank {
        (Reverse(self.size), self.created_ns, chunk, self.details_start, self.details_end)
    }
}

impl Inventory {
    /// When each object was created, when it went, and its own bytes, in the order of a listing. `None` if there are
    /// more than `limit`.
    pub fn lives(&self, limit: usize, file: &[u8]) -> Option<Vec<[u64; 3]>> {
        let chunks = self.chunks.iter().map(|chunk| chunk.rows.rows::<Row>(file)).enumerate();
        let rows = chunks.flat_map(|(number, rows)| rows.iter().map(move |row| (row.rank(number), row)));
        let mut rows = Vec::from_iter(rows.take(limit + 1));
        rows.sort_unstable_by_key(|&(rank, _)| rank);
        (rows.len() <= limit)
            .then(|| rows.iter().map(|(_, row)| [row.created_ns, row.gone_ns, row.own_bytes]).collect())
    }

    /// Keeps the `limit` largest objects. Fails only if the file is damaged.
    pub fn list(&self, selection: Selection, limit: usize, run: &Run, file: &[u8]) -> io::Result<Listing> {
        let (mut selector, mut largest) = (Selector::new(selection), BinaryHeap::<Rank>::new());
        let (from, to) = match selection {
            Selection::All => (None, u64::MAX),
            Selection::At(ns) => (Some(ns), ns),
            Selection::Between(from, to) => (Some(from), to),
        };
        for (number, chunk) in self.chunks.iter().enumerate() {
            let (rows, best) = (chunk.rows.rows::<Row>(file), (Reverse(chunk.largest_size), chunk.first_created_ns));
            let is_outranked = largest.len() >= limit && largest.peek().is_none_or(|last| (last.0, last.1) < best);
            match from {
                None if is_outranked => selector.add_selected(rows.len() as u64, chunk.own_bytes),
                Some(from) if chunk.last_gone_ns <= from || to < chunk.first_created_ns => {}
                Some(from) if from < chunk.first_created_ns && chunk.last_gone_ns <= to => {
                    selector.add_transient(rows.len() as u64)
                }
                _ => {
                    for row in rows.iter().take_while(|row| row.created_ns <= to) {
                        if !selector.select(row.created_ns..row.gone_ns, row.own_bytes) {
                            continue;
                        }
                        let rank = row.rank(number);
                        if largest.len() < limit {
                            largest.push(rank);
                        } else if let Some(mut last) = largest.peek_mut().filter(|last| rank < **last) {
                            *last = rank;
                        }
                    }
                }
            }
        }
        let block = |(.., number, start, end): Rank| {
            let details = self.chunks[number].details.rows::<u8>(file).get(start as usize..end as usize)?;
            Block::read(&mut Decoder::new(details.to_vec()))
        };
        let blocks: Option<Vec<_>> = largest.into_sorted_vec().into_iter().map(block).collect();
        let overview: Overview = borsh::from_slice(self.overview.rows(file))?;
        Ok(overview.listing(selector, &blocks.ok_or(io::ErrorKind::InvalidData)?, run))
    }
}
