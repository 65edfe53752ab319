//! The table of what each handle stood for, and from when. Drivers reuse handles, so one may have millions of rows.

use clscope_format::api::Object;
use clscope_model::Binding;
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Extent, Sink};

const BLOCK_ROWS: usize = 16384;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Row {
    handle: u64,
    process: u32,
    /// The kernel's id plus one, or 0 for none.
    kernel: u32,
    since_ns: u64,
    since_call: u64,
    number: u64,
}

/// Consecutive bindings of one kind of object, sorted by handle and process, and then in the order of the scan.
#[derive(Serialize, Deserialize)]
struct Block {
    first_ns: u64,
    lowest_handle: u64,
    highest_handle: u64,
    rows: Extent,
}

/// The blocks of each kind of object, kept apart so that a search for a long-lived one skips those of events.
#[derive(Default, Serialize, Deserialize)]
pub struct BindingTable([Vec<Block>; Object::COUNT]);

#[derive(Default)]
pub struct BindingWriter {
    table: BindingTable,
    open: [Vec<Row>; Object::COUNT],
}

impl BindingWriter {
    #[inline]
    pub fn push(&mut self, binding: &Binding, sink: &Sink) {
        let Binding { process, object, handle, number, kernel, since: (since_ns, since_call) } = *binding;
        let (process, kernel) = (process as u32, kernel.map_or(0, |kernel| kernel as u32 + 1));
        self.open[object as usize].push(Row { handle, process, kernel, since_ns, since_call, number });
        if self.open[object as usize].len() == BLOCK_ROWS {
            self.end_block(object as usize, sink);
        }
    }

    fn end_block(&mut self, kind: usize, sink: &Sink) {
        let rows = &mut self.open[kind];
        let Some(first_ns) = rows.first().map(|first| first.since_ns) else { return };
        rows.sort_by_key(|row| (row.handle, row.process));
        let (lowest_handle, highest_handle) = (rows[0].handle, rows[rows.len() - 1].handle);
        self.table.0[kind].push(Block { first_ns, lowest_handle, highest_handle, rows: sink.append(rows) });
        rows.clear();
    }

    pub fn finish(mut self, sink: &Sink) -> BindingTable {
        (0..Object::COUNT).for_each(|kind| self.end_block(kind, sink));
        self.table
    }
}

impl BindingTable {
    /// The latest binding of a handle that holds at a `moment`, which is as [`Binding::since`].
    pub fn at(&self, moment: (u64, u64), process: usize, object: Object, handle: u64, file: &[u8]) -> Option<Binding> {
        let (blocks, key) = (&self.0[object as usize], (handle, process as u32));
        let earlier = blocks[..blocks.partition_point(|block| block.first_ns <= moment.0)].iter().rev();
        let mut candidates = earlier.filter(|block| (block.lowest_handle..=block.highest_handle).contains(&handle));
        let row = candidates.find_map(|block| {
            let rows = block.rows.rows::<Row>(file);
            let until = rows.partition_point(|row| ((row.handle, row.process), row.since_ns) <= (key, moment.0));
            let mut own = rows[..until].iter().rev().take_while(|row| (row.handle, row.process) == key);
            own.find(|row| (row.since_ns, row.since_call) <= moment)
        })?;
        let kernel = (row.kernel as usize).checked_sub(1);
        Some(Binding { process, object, handle, number: row.number, kernel, since: (row.since_ns, row.since_call) })
    }
}
