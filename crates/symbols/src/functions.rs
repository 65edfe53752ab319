//! From offsets in a program's or a library's file to the names of its functions.

use std::fs::File;

use addr2line::demangle_auto;
use memmap2::Mmap;
use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};

/// The name of the function at each file offset, without its parameters. `None` if the file cannot be read as ELF.
pub fn function_names(path: &str, offsets: impl IntoIterator<Item = u64>) -> Option<Vec<Option<String>>> {
    // SAFETY: the program has just been running this file; nothing rewrites such files in place.
    let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let elf = object::File::parse(&*bytes).ok()?;
    let symbols = elf
        .symbols()
        .chain(elf.dynamic_symbols())
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
    let mut symbols: Vec<_> = symbols.collect();
    symbols.sort_unstable_by_key(ObjectSymbol::address);

    let name = |offset: u64| {
        let address = elf.segments().find_map(|segment| {
            let (start, size) = segment.file_range();
            offset.checked_sub(start).filter(|&into| into < size).map(|into| segment.address() + into)
        })?;
        let symbol = symbols[..symbols.partition_point(|symbol| symbol.address() <= address)].last()?;
        let name = symbol.name().ok().filter(|_| address - symbol.address() < symbol.size())?;
        Some(without_parameters(&demangle_auto(name.into(), None)).to_owned())
    };
    Some(offsets.into_iter().map(name).collect())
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
