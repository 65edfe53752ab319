//! The agent's dispatch tables. Each says where the hooks forward to for one way down to a driver: a loader's layer
//! chain, a driver's own table that was patched, or one platform's extension functions. A process can hold several
//! loaders and drivers, and a C function pointer carries no data, so each table has its own copy of every hook.

use std::sync::atomic::{AtomicUsize, Ordering::*};

use clscope_format::api::Function;

use crate::hooks;

/// The limit on dispatch tables, each of which costs a small trampoline per function. Real processes use two or three.
pub const MAX_TABLES: usize = 16;

pub static TABLES: [DispatchTable; MAX_TABLES] =
    [const { DispatchTable { next: [const { AtomicUsize::new(0) }; Function::COUNT], base: AtomicUsize::new(0) } };
        MAX_TABLES];
static CLAIMED: AtomicUsize = AtomicUsize::new(0);

pub struct DispatchTable {
    next: [AtomicUsize; Function::COUNT],
    /// The index of the table that has the core functions: this one, unless it holds extensions only.
    base: AtomicUsize,
}

impl DispatchTable {
    /// An unused table, unless all are taken.
    pub fn claim() -> Option<&'static Self> {
        let index = CLAIMED.fetch_add(1, AcqRel);
        let table = TABLES.get(index)?;
        table.base.store(index, Release);
        Some(table)
    }

    /// Sends this table's hook for `function` to `address`, and returns the hook. Fails if the hook already leads
    /// somewhere else.
    pub fn connect(&'static self, function: Function, address: usize) -> Option<usize> {
        match self.next[function as usize].compare_exchange(0, address, AcqRel, Acquire) {
            Err(other) if other != address => None,
            _ => Some(hooks::address(self.index(), function)),
        }
    }

    /// Like [`DispatchTable::connect`], in whichever table with the same base has room.
    pub fn connect_extension(&'static self, function: Function, address: usize) -> Option<usize> {
        let base = self.base().index();
        let siblings = || TABLES.iter().take(CLAIMED.load(Acquire)).filter(|table| table.base.load(Acquire) == base);
        // A patched table's own empty slots stay empty: the agent must not call what is not there.
        let has_room = |table: &&DispatchTable| table.index() != base || function.spec().slot.is_none();
        let known = siblings().filter(|table| table.next(function) == address);
        known.chain(siblings().filter(has_room)).find_map(|table| table.connect(function, address)).or_else(|| {
            let table = Self::claim()?;
            table.base.store(base, Release);
            table.connect(function, address)
        })
    }

    /// The function that the hook forwards to, or 0.
    #[inline(always)]
    pub fn next(&self, function: Function) -> usize {
        self.next[function as usize].load(Acquire)
    }

    #[inline]
    pub fn base(&self) -> &'static Self {
        &TABLES[self.base.load(Relaxed) % MAX_TABLES]
    }

    fn index(&self) -> usize {
        (std::ptr::from_ref(self) as usize - TABLES.as_ptr() as usize) / size_of::<Self>()
    }
}
