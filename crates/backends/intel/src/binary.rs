//! Finds a kernel's architecture, code and lines in the driver's binary.
//!
//! From 2023 on that is a *zebin*: an ELF with a section for each kernel, and DWARF for all. Earlier drivers wrap their
//! own formats in an ELF, and their debug data holds a further ELF for each kernel.

use std::collections::BTreeMap;

use clscope_disassembly::{CodeObject, Files, Flow, LineTable, Listing, Relocation, no_machine_code};
use clscope_model::Problem;
use clscope_model::capture::Step;
use clscope_replay::Program;
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags};

use crate::{iga, isa};

const KERNEL_BINARY_PROGRAM_INTEL: u32 = 0x407D;
const NOTE_OF_CORE_FAMILY: u32 = 2;
const ADDRESS_OF_32_BITS: u32 = 2;

/// The driver's number for each family of cores, with its name and IGA's number.
const FAMILIES: [(u32, &str, u32); 11] = [
    (11, "Gen8", 0x8_0000),
    (12, "Gen9", 0x9_0000),
    (15, "Gen11", 0xB_0000),
    (16, "Gen11", 0xB_0000),
    (18, "Xe-LP", 0x100_0000),
    (0xC05, "Xe-HP", 0x100_0001),
    (0xC07, "Xe-HPG", 0x100_0002),
    (0xC08, "Xe-HPC", 0x100_0004),
    (0xC09, "Xe2", 0x200_0000),
    (0x1E00, "Xe3", 0x300_0000),
    (0x2300, "Xe3P", 0x300_0003),
];

pub struct IntelBinary<'a> {
    program: Program<'a>,
    architecture: &'static str,
    platform: u32,
    tables: Vec<LineTable>,
    /// Each kernel's line table, and the address of its code there.
    kernels: BTreeMap<String, (usize, u64)>,
}

fn word(bytes: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(index * 4..)?.first_chunk()?))
}

fn section<'a>(elf: &object::File<'a>, name: &str) -> Option<&'a [u8]> {
    elf.section_by_name(name)?.data().ok()
}

fn core_family(elf: &object::File<'_>) -> Option<u32> {
    let Some(mut notes) = section(elf, ".note.intelgt.compat") else {
        return word(section(elf, "Intel(R) OpenCL Device Binary")?, 2);
    };
    loop {
        let [name, contents] = [word(notes, 0)?, word(notes, 1)?].map(|size| size.div_ceil(4) as usize);
        if word(notes, 2)? == NOTE_OF_CORE_FAMILY {
            return word(notes, 3 + name);
        }
        notes = notes.get((3 + name + contents) * 4..)?;
    }
}

/// The kernels' names and ELFs in an earlier driver's debug data.
fn debug_elfs(data: &[u8]) -> impl Iterator<Item = (String, &[u8])> {
    const HEADER_BYTES: usize = 28;
    let mut rest = data.get(HEADER_BYTES..).unwrap_or_default();
    std::iter::from_fn(move || {
        let [name, elf, other] = [word(rest, 0)?, word(rest, 1)?, word(rest, 2)?].map(|size| size as usize);
        let (name, after) = rest.get(12..)?.split_at_checked(name)?;
        let (elf, after) = after.split_at_checked(elf)?;
        rest = after.get(other..)?;
        Some((String::from_utf8_lossy(name).trim_end_matches('\0').to_owned(), elf))
    })
}

/// By name, the section and the address that each kernel has in a line table.
type KernelStarts = BTreeMap<String, (usize, u64)>;

/// A zebin's line table, in which each kernel has an address of its own.
///
/// The symbols that relocations refer to have the wrong sections, and in a program of many kernels some have no name.
/// But each kernel has a compilation unit, in the order of the sections.
fn zebin_lines(elf: &object::File<'_>) -> Option<(LineTable, KernelStarts)> {
    let in_order = Vec::from_iter(elf.sections().filter_map(|section| {
        Some((section.name().ok()?.strip_prefix(".text.")?.to_owned(), (0, (section.index().0 as u64) << 32)))
    }));
    let kernels = BTreeMap::from_iter(in_order.clone());
    let table = LineTable::parse(elf, |relocation| {
        let named = relocation.symbol.name().ok().and_then(|name| kernels.get(name.strip_prefix(".text.")?));
        let by_unit = relocation.unit.filter(|&(_, units)| units == in_order.len()).map(|(unit, _)| &in_order[unit].1);
        // An offset into another section is narrow, which cuts the kernel's address off.
        let is_narrow = matches!(relocation.flags, RelocationFlags::Elf { r_type } if r_type.0 == ADDRESS_OF_32_BITS);
        Some((by_unit.or(named).map_or(0, |&(_, address)| address), if is_narrow { 4 } else { 8 }))
    });
    Some((table?, kernels))
}

impl<'a> CodeObject<'a> for IntelBinary<'a> {
    fn line_option(step: &Step) -> Option<&'static str> {
        matches!(step, Step::Source { .. } | Step::Il(_)).then_some("-gline-tables-only")
    }

    fn open(program: Program<'a>) -> Result<Self, Problem> {
        let binary = program.binary()?;
        let elf = object::File::parse(&*binary).ok();
        let family = elf.as_ref().and_then(core_family);
        let (Some(elf), Some(&(_, architecture, platform))) = (elf, FAMILIES.iter().find(|it| Some(it.0) == family))
        else {
            let cause = match family {
                Some(family) => format!("clscope does not know this GPU's architecture, number {family:#x}"),
                None => "clscope does not know this driver's binaries".to_owned(),
            };
            return Err(no_machine_code(cause, "Upgrade clscope, or report this."));
        };
        let (mut tables, mut kernels) = (Vec::new(), BTreeMap::new());
        match section(&elf, "Intel(R) OpenCL Device Debug") {
            Some(data) => {
                for (name, elf) in debug_elfs(data) {
                    let resolve = |_: &Relocation<'_>| Some((0, 4));
                    if let Some(table) = object::File::parse(elf).ok().and_then(|elf| LineTable::parse(&elf, resolve)) {
                        kernels.insert(name, (tables.len(), 0));
                        tables.push(table);
                    }
                }
            }
            None => zebin_lines(&elf).into_iter().for_each(|(table, found)| (tables, kernels) = (vec![table], found)),
        }
        Ok(Self { program, architecture, platform, tables, kernels })
    }

    fn listing(&self, kernel: &str, files: &mut Files) -> Result<Listing, Problem> {
        let code = self.program.kernel(kernel)?.bytes(KERNEL_BINARY_PROGRAM_INTEL);
        if code.is_empty() {
            return Err(no_machine_code("the driver does not give it out", "Upgrade the driver."));
        }
        let mut instructions =
            isa::decode(&iga::disassemble(self.platform, &code)?, self.architecture.starts_with("Gen"));
        // After the last end come a hash of the source, and padding.
        let is_last = |flow: &Flow| matches!(flow, Flow::End | Flow::Jump(_));
        instructions
            .truncate(instructions.iter().rposition(|it| is_last(&it.flow)).map_or(usize::MAX, |last| last + 1));
        instructions.iter_mut().take(1).for_each(|first| first.symbol = Some(kernel.to_owned()));
        if let Some(&(table, start)) = self.kernels.get(kernel) {
            instructions.iter_mut().for_each(|it| it.stack = self.tables[table].stack(start + it.address, files));
        }
        Ok(Listing { target: self.architecture.to_owned(), instructions, problem: None })
    }
}
