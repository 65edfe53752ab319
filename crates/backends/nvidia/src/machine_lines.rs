//! From an address in a cubin's machine code to the line of PTX that it was made from.

use std::collections::{BTreeMap, BTreeSet};

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

/// The section with an ordinary DWARF line table, whose one file is the PTX.
const SECTION: &str = ".nv_debug_line_sass";

pub struct MachineLines {
    functions: BTreeMap<String, u64>,
    /// From each address on, a line counted from 0, or none.
    rows: BTreeMap<u64, Option<usize>>,
    lines: BTreeSet<usize>,
}

/// A unique address for a function. Every function's code starts at 0 in a section of its own, so the section's number
/// keeps them apart.
fn address_of<'a>(symbol: &impl ObjectSymbol<'a>) -> Option<u64> {
    Some(((symbol.section_index()?.0 as u64) << 32).wrapping_add(symbol.address()))
}

impl MachineLines {
    pub fn read(cubin: &[u8]) -> Option<Self> {
        let file = object::File::parse(cubin).ok()?;
        let section = file.section_by_name(SECTION)?;
        let mut table = section.data().ok()?.to_vec();
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
            let start = address_of(&file.symbol_by_index(symbol).ok()?)?.wrapping_add_signed(relocation.addend());
            let place = table.get_mut(offset as usize..)?.first_chunk_mut()?;
            *place = u64::from_le_bytes(*place).wrapping_add(start).to_le_bytes();
        }

        let (mut rows, mut offset) = (BTreeMap::new(), 0);
        while let Ok(program) = DebugLine::new(&table, LittleEndian).program(DebugLineOffset(offset), 8, None, None) {
            offset += program.header().unit_length() + usize::from(program.header().format().initial_length_size());
            let mut program = program.rows();
            while let Ok(Some((_, row))) = program.next_row() {
                let line = row.line().filter(|_| !row.end_sequence()).map(|line| line.get() as usize - 1);
                let known = rows.entry(row.address()).or_insert(None);
                *known = line.or(*known);
            }
        }
        let functions =
            file.symbols().filter_map(|symbol| Some((symbol.name().ok()?.to_owned(), address_of(&symbol)?)));
        Some(Self { functions: functions.collect(), lines: rows.values().flatten().copied().collect(), rows })
    }

    /// Whether the function is one of the cubin's.
    pub fn has(&self, function: &str) -> bool {
        self.functions.contains_key(function)
    }

    /// An address that is unique in the cubin.
    pub fn address(&self, function: &str, offset: u64) -> Option<u64> {
        Some(self.functions.get(function)?.saturating_add(offset))
    }

    pub fn line(&self, function: &str, offset: u64) -> Option<usize> {
        let start = *self.functions.get(function)?;
        *self.rows.range(start..=start.saturating_add(offset)).next_back()?.1
    }

    /// Whether any machine code was made from this line.
    pub fn has_code(&self, line: usize) -> bool {
        self.lines.contains(&line)
    }
}
