//! The list in which a just-in-time compiler shows its objects to debuggers (GDB's JIT interface).

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::libraries::Module;

const SYMBOL: &[u8] = b"__jit_debug_descriptor\0";
/// The most entries to follow, since a list that is torn by another thread could loop.
const MAX_OBJECTS: usize = 1 << 16;

/// This process's memory, as a file. It reads without faulting, whatever another thread frees meanwhile.
pub struct OwnMemory(File);

impl OwnMemory {
    pub fn open() -> io::Result<Self> {
        File::open("/proc/self/mem").map(Self)
    }

    pub fn read(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        read_at(&self.0, address, size)
    }
}

fn read_at(file: &File, offset: u64, size: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).ok()?;
    bytes.resize(size, 0);
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

fn number(bytes: &[u8], offset: usize, width: usize) -> u64 {
    bytes.iter().skip(offset).take(width).rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// A library's list of compiled objects, by the address of its descriptor.
pub struct JitList(usize);

impl JitList {
    /// Finds a library's list. Intel's runtime does not export the symbol, so it is looked up in the file.
    pub fn of(library: &Module) -> Option<Self> {
        const SYMBOL_TABLES: [u64; 2] = [2, 11];
        let file = File::open(library.name()).ok()?;
        let header = read_at(&file, 0, 64).filter(|header| header.starts_with(b"\x7FELF\x02\x01"))?;
        let sections = read_at(&file, number(&header, 40, 8), number(&header, 60, 2) as usize * 64)?;
        let contents = |section: &[u8]| read_at(&file, number(section, 24, 8), number(section, 32, 8) as usize);
        let mut tables = sections.chunks(64).filter(|section| SYMBOL_TABLES.contains(&number(section, 4, 4)));
        let value = tables.find_map(|table| {
            let (symbols, names) =
                (contents(table)?, contents(sections.chunks(64).nth(number(table, 40, 4) as usize)?)?);
            let is_it = |symbol: &&[u8]| {
                names.get(number(symbol, 0, 4) as usize..).is_some_and(|name| name.starts_with(SYMBOL))
            };
            symbols.chunks(24).filter(is_it).map(|symbol| number(symbol, 8, 8)).find(|&value| value != 0)
        })?;
        // The file may have been replaced since it was loaded.
        Some(Self(library.bias + value as usize)).filter(|list| library.span.contains(&(list.0 + 23)))
    }

    /// The entry that changed last, and the first. One or the other moves whenever the list does.
    pub fn stamp(&self) -> [usize; 2] {
        if !super::threads::page_is_readable(self.0) {
            return [0; 2];
        }
        // SAFETY: the descriptor is mapped, and these are its second and third words.
        unsafe { ((self.0 + 8) as *const [usize; 2]).read_volatile() }
    }

    /// The address and size of each object file.
    pub fn objects(&self, memory: &OwnMemory) -> Vec<(u64, u64)> {
        let entry = |address| memory.read(address, 32);
        let entries = std::iter::successors(entry(self.stamp()[1] as u64), |previous| entry(number(previous, 0, 8)));
        entries.take(MAX_OBJECTS).map(|entry| (number(&entry, 16, 8), number(&entry, 24, 8))).collect()
    }
}
