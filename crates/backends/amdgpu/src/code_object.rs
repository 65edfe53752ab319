//! Finds a kernel's code and lines in an AMDGPU code object.

use clscope_disassembly::{CodeObject, Decoded, Files, LineTable, Listing, no_machine_code};
use clscope_model::Problem;
use clscope_model::capture::Step;
use clscope_replay::Program;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::comgr::Comgr;
use crate::isa;

const TRIPLE: &str = "amdgcn-amd-amdhsa--";

pub struct AmdCodeObject {
    binary: Vec<u8>,
    processor: String,
    comgr: Comgr,
    lines: Option<LineTable>,
}

fn unreadable(cause: impl std::fmt::Display) -> Problem {
    no_machine_code(cause, "Please report this, with `clscope doctor --bundle FILE`.")
}

/// The processor and its features. The metadata has them after the triple, and ends them with a byte that is no text.
fn processor(binary: &[u8], elf: &object::File<'_>) -> Option<String> {
    let note = elf.section_by_name(".note").and_then(|section| section.data().ok()).unwrap_or(binary);
    let start = note.windows(TRIPLE.len()).position(|bytes| bytes == TRIPLE.as_bytes())? + TRIPLE.len();
    Some(note[start..].iter().take_while(|byte| byte.is_ascii_graphic()).map(|&byte| char::from(byte)).collect())
}

impl CodeObject<'_> for AmdCodeObject {
    /// The runtime refuses the bare option, and `-g` gives no lines.
    fn line_option(step: &Step) -> Option<&'static str> {
        matches!(step, Step::Source { .. }).then_some("-Wf,-gline-tables-only")
    }

    fn open(program: Program<'_>) -> Result<Self, Problem> {
        let binary = program.binary()?;
        let elf = object::File::parse(&*binary).ok();
        let (elf, processor) =
            elf.and_then(|elf| processor(&binary, &elf).map(|name| (elf, name))).ok_or_else(|| {
                no_machine_code("the driver's binary is no code object of version 4 or later", "Upgrade the driver.")
            })?;
        let (comgr, lines) = (Comgr::for_target(&format!("{TRIPLE}{processor}"))?, LineTable::parse(&elf, |_| None));
        drop(elf);
        Ok(Self { binary, processor, comgr, lines })
    }

    fn listing(&self, kernel: &str, files: &mut Files) -> Result<Listing, Problem> {
        let elf = object::File::parse(&*self.binary).map_err(unreadable)?;
        let functions = || elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let entry = functions().find(|symbol| symbol.name() == Ok(kernel));
        let mut instructions = self.function(&elf, &entry.ok_or_else(|| unreadable("the binary lacks the kernel"))?)?;
        // A call goes through a register, so any function that is no kernel may be its target.
        if instructions.iter().any(|instruction| isa::is_call(&instruction.opcode)) {
            let is_kernel = |name: &str| {
                name.starts_with("__clang_ocl_kern_imp_") || elf.symbol_by_name(&format!("{name}.kd")).is_some()
            };
            for function in functions().filter(|symbol| !symbol.name().is_ok_and(is_kernel)) {
                instructions.extend(self.function(&elf, &function)?);
            }
        }
        if let Some(lines) = &self.lines {
            instructions.iter_mut().for_each(|instruction| instruction.stack = lines.stack(instruction.address, files));
        }
        Ok(Listing { target: self.processor.clone(), instructions, problem: None })
    }
}

impl AmdCodeObject {
    fn function(&self, elf: &object::File<'_>, symbol: &object::Symbol<'_, '_>) -> Result<Vec<Decoded>, Problem> {
        let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
        let bytes = section.and_then(|section| section.data_range(symbol.address(), symbol.size()).ok()?);
        let (mut bytes, mut address) = (bytes.ok_or_else(|| unreadable("the binary is cut short"))?, symbol.address());
        let mut instructions = Vec::new();
        while !bytes.is_empty() {
            let found = self.comgr.instruction(address, bytes);
            let found =
                found.ok_or_else(|| unreadable(format!("comgr cannot decode the instruction at {address:#x}")))?;
            instructions.push(isa::decode(address, &found.text, found.target, &self.processor));
            (bytes, address) = (bytes.get(found.size as usize..).unwrap_or_default(), address + found.size);
        }
        instructions.iter_mut().take(1).for_each(|first| first.symbol = symbol.name().ok().map(str::to_owned));
        Ok(instructions)
    }
}
