//! From an address to lines, by an image's own debugging information.

use std::ops::Range;
use std::rc::Rc;

use gimli::{EndianRcSlice, RunTimeEndian};
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};

/// How far back to look for a line, for an instruction that the compiler gave none.
const NEIGHBOURHOOD: u64 = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub function: String,
}

pub struct LineTable(addr2line::Context<EndianRcSlice<RunTimeEndian>>);

impl LineTable {
    pub fn parse(file: &[u8]) -> Option<Self> {
        let elf = object::File::parse(file).ok()?;
        let endian = if elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let section = |id: gimli::SectionId| {
            let bytes = elf.section_by_name(id.name()).and_then(|section| relocated(&elf, &section));
            Ok::<_, ()>(EndianRcSlice::new(Rc::from(bytes.unwrap_or_default()), endian))
        };
        addr2line::Context::from_dwarf(gimli::Dwarf::load(section).ok()?).ok().map(Self)
    }

    pub fn covers(&self, span: &Range<u64>) -> bool {
        self.last_line_in(span.clone()).is_some()
    }

    /// The address of the last row in `span` that has a line.
    fn last_line_in(&self, span: Range<u64>) -> Option<u64> {
        let rows = self.0.find_location_range(span.start, span.end).ok()?;
        rows.filter(|(.., location)| location.line.is_some()).map(|(address, ..)| address).last()
    }

    /// The source places of an address, innermost first. Code that was merged from several lines has none of its own,
    /// and takes that of its caller, or else of the instructions before it.
    pub fn places(&self, address: u64) -> Vec<Place> {
        let places = self.exact_places(address);
        let neighbour =
            places.is_empty().then(|| self.last_line_in(address.saturating_sub(NEIGHBOURHOOD)..address)).flatten();
        let is_in_table = || self.0.find_location(address).is_ok_and(|location| location.is_some());
        neighbour.filter(|_| is_in_table()).map_or(places, |neighbour| self.exact_places(neighbour))
    }

    fn exact_places(&self, address: u64) -> Vec<Place> {
        let Ok(mut frames) = self.0.find_frames(address).skip_all_loads() else { return Vec::new() };
        let frames = std::iter::from_fn(|| frames.next().ok()?);
        let place = |frame: addr2line::Frame<'_, _>| {
            let function =
                frame.function.as_ref().and_then(|function| function.raw_name().ok()).unwrap_or_default().into_owned();
            let location = frame.location?;
            Some(Place { file: location.file?.to_owned(), line: location.line.filter(|&line| line > 0)?, function })
        };
        frames.filter_map(place).collect()
    }
}

/// A section's bytes with relocations applied. A compiler's object in memory has its sections' addresses filled in, and
/// nothing else.
fn relocated(elf: &object::File<'_>, section: &object::Section<'_, '_>) -> Option<Vec<u8>> {
    let mut bytes = section.data().ok()?.to_vec();
    for (offset, relocation) in section.relocations().filter(|_| elf.kind() == ObjectKind::Relocatable) {
        let (RelocationKind::Absolute, RelocationTarget::Symbol(symbol)) = (relocation.kind(), relocation.target())
        else {
            continue;
        };
        let symbol = elf.symbol_by_index(symbol).ok()?;
        let target = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
        // An offset into another debugging section does not move with it.
        let base = target
            .filter(|target| !target.name().unwrap_or_default().starts_with(".debug"))
            .map_or(0, |target| target.address());
        let value = base.wrapping_add(symbol.address()).wrapping_add_signed(relocation.addend()).to_le_bytes();
        let width = usize::from(relocation.size() / 8).min(value.len());
        bytes.get_mut(offset as usize..)?.get_mut(..width)?.copy_from_slice(&value[..width]);
    }
    Some(bytes)
}
