//! From an address in a GPU's code to its places in the source, by DWARF.

use std::rc::Rc;

use clscope_model::profile::Frame;
use gimli::{EndianRcSlice, LittleEndian};
use object::{Object, ObjectSection, RelocationTarget};

use crate::{Files, Place};

pub struct LineTable(addr2line::Context<EndianRcSlice<LittleEndian>>);

pub struct Relocation<'a> {
    pub symbol: object::Symbol<'a, 'a>,
    pub flags: object::RelocationFlags,
    /// In `.debug_info` and `.debug_line`: the compilation unit that it lies in, and how many there are.
    pub unit: Option<(usize, usize)>,
}

/// Where each of a section's units starts. Each begins with its length.
fn unit_starts(bytes: &[u8]) -> Vec<usize> {
    let next = |&start: &usize| Some(start + 4 + u32::from_le_bytes(*bytes.get(start..)?.first_chunk()?) as usize);
    std::iter::successors(Some(0), next).take_while(|&start| start < bytes.len()).collect()
}

impl LineTable {
    /// `resolve` returns the address of a relocation's symbol, and its width in bytes. Their types differ by vendor.
    pub fn parse(elf: &object::File<'_>, resolve: impl Fn(&Relocation<'_>) -> Option<(u64, usize)>) -> Option<Self> {
        let relocated = |section: object::Section<'_, '_>| {
            let mut bytes = section.data().ok()?.to_vec();
            let starts = matches!(section.name(), Ok(".debug_info" | ".debug_line")).then(|| unit_starts(&bytes));
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
                let unit = starts
                    .as_ref()
                    .map(|all| (all.partition_point(|&it| it as u64 <= offset).saturating_sub(1), all.len()));
                let asked = Relocation { symbol: elf.symbol_by_index(symbol).ok()?, flags: relocation.flags(), unit };
                let Some((address, width)) = resolve(&asked) else { continue };
                let value = address.wrapping_add_signed(relocation.addend()).to_le_bytes();
                bytes.get_mut(offset as usize..)?.get_mut(..width)?.copy_from_slice(value.get(..width)?);
            }
            Some(bytes)
        };
        let section = |id: gimli::SectionId| {
            let bytes = elf.section_by_name(id.name()).and_then(relocated).unwrap_or_default();
            Ok::<_, ()>(EndianRcSlice::new(Rc::from(bytes), LittleEndian))
        };
        addr2line::Context::from_dwarf(gimli::Dwarf::load(section).ok()?).ok().map(Self)
    }

    /// The places of an address in the user's own files, innermost first.
    pub fn stack(&self, address: u64, files: &mut Files) -> Vec<Place> {
        let Ok(mut frames) = self.0.find_frames(address).skip_all_loads() else { return Vec::new() };
        let place = |frame: addr2line::Frame<'_, _>| {
            let location = frame.location?;
            let frame = Frame { line: location.line.filter(|&line| line > 0)?, file: files.number(location.file?)? };
            Some(Place { frame, column: location.column.unwrap_or(0) })
        };
        std::iter::from_fn(|| frames.next().ok()?).filter_map(place).collect()
    }
}
