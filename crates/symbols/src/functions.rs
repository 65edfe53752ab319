//! The names of the functions in a program's or a library's file.

use std::fs::File;

use addr2line::demangle_auto;
use memmap2::Mmap;
use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};

/// An ELF file's functions. A stripped library names only some, so an address must lie within one's size.
pub(crate) struct Symbols<'a> {
    elf: &'a object::File<'a>,
    by_address: Vec<object::Symbol<'a, 'a>>,
}

impl Symbols<'_> {
    /// `None` if the file cannot be read as ELF.
    pub fn of<T>(path: &str, read: impl FnOnce(&Symbols<'_>) -> T) -> Option<T> {
        // SAFETY: the program has just been running this file; nothing rewrites such files in place.
        let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        let elf = &object::File::parse(&*bytes).ok()?;
        let is_function = |symbol: &object::Symbol<'_, '_>| symbol.kind() == SymbolKind::Text && symbol.size() > 0;
        let mut by_address = Vec::from_iter(elf.symbols().chain(elf.dynamic_symbols()).filter(is_function));
        by_address.sort_unstable_by_key(ObjectSymbol::address);
        Some(read(&Symbols { elf, by_address }))
    }

    pub fn has_line_table(&self) -> bool {
        self.elf.section_by_name(".debug_line").is_some()
    }

    pub fn name_at(&self, address: u64) -> Option<String> {
        let symbol = self.by_address[..self.by_address.partition_point(|symbol| symbol.address() <= address)].last()?;
        let name = symbol.name().ok().filter(|_| address - symbol.address() < symbol.size())?;
        Some(demangle_auto(name.into(), None).into_owned())
    }

    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.elf.segments().find_map(|segment| {
            let (start, size) = segment.file_range();
            offset.checked_sub(start).filter(|&into| into < size).map(|into| segment.address() + into)
        })
    }
}

/// The name of the function at each file offset, without its parameters. `None` if the file cannot be read as ELF.
pub fn function_names(path: &str, offsets: impl IntoIterator<Item = u64>) -> Option<Vec<Option<String>>> {
    Symbols::of(path, |symbols| {
        let name = |offset| Some(without_parameters(&symbols.name_at(symbols.address_of(offset)?)?).to_owned());
        offsets.into_iter().map(name).collect()
    })
}

fn without_parameters(name: &str) -> &str {
    let mut depth = 0;
    let start = name.char_indices().rev().find(|&(_, character)| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        character == '(' && depth == 0
    });
    start
        .filter(|&(at, _)| at > 0 && name.trim_end_matches(" const").ends_with(')'))
        .map_or(name, |(at, _)| &name[..at])
}
