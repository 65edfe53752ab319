//! Writes down the stretches in which any thread was building, or was blocked, for dividing the wall time.

use clscope_format::api::{Function, Role};
use clscope_store::{Spool, Table, TableWriter};

pub struct HostActivities<'a> {
    builds: Stretches<'a>,
    waits: Stretches<'a>,
}

/// Joins calls that overlap, so that a table of them is in the order of their starts.
struct Stretches<'a> {
    table: TableWriter<'a>,
    open_calls: u64,
    start: u64,
    end: u64,
    last_written: u64,
}

impl<'a> HostActivities<'a> {
    pub fn new(spool: &'a Spool) -> Self {
        let new = || Stretches { table: TableWriter::new(spool), open_calls: 0, start: 0, end: 0, last_written: 0 };
        Self { builds: new(), waits: new() }
    }

    #[inline(always)]
    fn stretches_of(&mut self, function: Function, blocks: bool) -> Option<&mut Stretches<'a>> {
        match function.spec().role {
            Role::Build => Some(&mut self.builds),
            Role::Wait | Role::Enqueue(_) if blocks => Some(&mut self.waits),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn begin(&mut self, function: Function, blocks: bool, ns: u64) {
        self.stretches_of(function, blocks).into_iter().for_each(|stretches| stretches.begin(ns));
    }

    #[inline(always)]
    pub fn end(&mut self, function: Function, blocks: bool, ns: u64) {
        self.stretches_of(function, blocks).into_iter().for_each(|stretches| stretches.end(ns));
    }

    pub fn finish(self) -> [Table<'a>; 2] {
        [self.builds, self.waits].map(|stretches| stretches.table.finish())
    }
}

impl Stretches<'_> {
    fn begin(&mut self, ns: u64) {
        if self.open_calls == 0 {
            (self.start, self.end) = (ns, ns);
        }
        self.open_calls += 1;
    }

    fn end(&mut self, ns: u64) {
        (self.end, self.open_calls) = (ns.max(self.end), self.open_calls.saturating_sub(1));
        if self.open_calls == 0 {
            let row = self.table.row();
            [self.start, self.end].into_iter().for_each(|ns| row.next(&mut self.last_written, ns));
        }
    }
}

/// The start and the end of each stretch in one of the tables.
pub fn stretches<'a>(table: &'a Table<'_>) -> impl Iterator<Item = (u64, u64)> + use<'a> {
    let (mut reader, mut last) = (table.reader(), 0);
    std::iter::from_fn(move || reader.row().map(|row| (row.next(&mut last), row.next(&mut last))))
}
