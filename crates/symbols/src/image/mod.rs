//! Kernels' machine code, as the agent copied it: PoCL's shared objects, and Intel's relocatable ones.

mod debug_copy;
mod dwarf;
mod instructions;

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use addr2line::demangle_auto;
use clscope_model::kernel_name;
pub use dwarf::Place;
pub use instructions::Decoded;
use object::{Architecture, Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;

/// A compiled kernel's ELF file. Addresses here are the file's own, without `bias`.
pub struct Image {
    pub bias: u64,
    /// The image's functions, in order of address.
    pub functions: Vec<Function>,
    file: Vec<u8>,
    is_x86: bool,
    lines: OnceCell<Option<dwarf::LineTable>>,
    listings: RefCell<FxHashMap<usize, Rc<Listing>>>,
}

pub struct Function {
    pub symbol: String,
    pub span: Range<u64>,
    /// Where the function's bytes start in the file.
    offset: usize,
}

/// One function, instruction by instruction. It is empty on processors other than x86-64.
#[derive(Default)]
pub struct Listing {
    pub instructions: Vec<Decoded>,
    /// For a function with no line table, the address of each instruction's match in its debug copy.
    borrowed: Option<Vec<Option<u64>>>,
}

impl Image {
    pub fn parse(file: &[u8], bias: u64) -> Option<Self> {
        let elf = object::File::parse(file).ok()?;
        let function = |symbol: object::Symbol<'_, '_>| {
            let section = elf.section_by_index(symbol.section_index()?).ok()?;
            let start = symbol.address().wrapping_add(if elf.kind() == ObjectKind::Relocatable {
                section.address()
            } else {
                0
            });
            let offset = section.file_range()?.0.checked_add(start.checked_sub(section.address())?)? as usize;
            file.get(offset..offset.checked_add(symbol.size() as usize)?)?;
            Some(Function {
                symbol: symbol.name().ok()?.to_owned(),
                span: start..start.checked_add(symbol.size())?,
                offset,
            })
        };
        let symbols = elf
            .symbols()
            .chain(elf.dynamic_symbols())
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let mut functions: Vec<_> = symbols.filter_map(function).collect();
        functions.sort_by_key(|function| function.span.start);
        functions.dedup_by_key(|function| function.span.start);
        let is_x86 = elf.architecture() == Architecture::X86_64;
        Some(Self {
            bias,
            functions,
            file: file.to_vec(),
            is_x86,
            lines: OnceCell::new(),
            listings: RefCell::default(),
        })
    }

    pub fn function_at(&self, address: u64) -> Option<usize> {
        let index = self.functions.partition_point(|function| function.span.start <= address).checked_sub(1)?;
        self.functions[index].span.contains(&address).then_some(index)
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.functions.iter().any(|function| function.is_kernel(name))
    }

    fn line_table(&self) -> Option<&dwarf::LineTable> {
        self.lines.get_or_init(|| dwarf::LineTable::parse(&self.file)).as_ref()
    }

    fn decode(&self, function: &Function) -> Vec<Decoded> {
        let bytes = &self.file[function.offset..][..(function.span.end - function.span.start) as usize];
        if self.is_x86 { instructions::decode(bytes, function.span.start) } else { Vec::new() }
    }

    pub fn listing(&self, index: usize) -> Rc<Listing> {
        let function = &self.functions[index];
        let list = || {
            let instructions = self.decode(function);
            let has_lines = |function: &Function| self.line_table().is_some_and(|table| table.covers(&function.span));
            let copy = debug_copy::name_of(&function.symbol).filter(|_| !has_lines(function));
            let copy = copy.and_then(|name| self.functions.iter().find(|copy| copy.symbol == name && has_lines(copy)));
            let borrowed = copy.map(|copy| debug_copy::match_up(&instructions, &self.decode(copy)));
            Rc::new(Listing { instructions, borrowed })
        };
        self.listings.borrow_mut().entry(index).or_insert_with(list).clone()
    }

    /// The source places of an address, innermost first, through inlined calls.
    pub fn places(&self, address: u64) -> Vec<Place> {
        let listing = self.function_at(address).map(|function| self.listing(function)).unwrap_or_default();
        let address = match &listing.borrowed {
            Some(matches) => listing.index_of(address).and_then(|index| matches[index]),
            None => Some(address),
        };
        self.line_table().zip(address).map(|(table, address)| table.places(address)).unwrap_or_default()
    }

    /// Whether a call ends just before `address`. Where that cannot be known, it is assumed.
    pub fn follows_call(&self, address: u64) -> bool {
        let Some(function) = address.checked_sub(1).and_then(|before| self.function_at(before)) else { return false };
        let listing = self.listing(function);
        listing.index_of(address - 1).is_none_or(|index| listing.instructions[index].is_call_ending_at(address))
    }
}

impl Function {
    /// Whether this function is the named kernel's. PoCL has `_pocl_kernel_NAME_workgroup`; Intel has `NAME`, and
    /// `_ZGV..._NAME` for the vector form.
    pub fn is_kernel(&self, name: &str) -> bool {
        let symbol = self.symbol.split('.').next().unwrap_or_default();
        match symbol.strip_prefix("_pocl_kernel_") {
            Some(rest) => {
                rest.strip_prefix(name).is_some_and(|suffix| matches!(suffix, "" | "_workgroup" | "_workgroup_fast"))
            }
            None => {
                symbol.strip_prefix("_ZGV").and_then(|rest| rest.split_once('_')).map_or(symbol, |(_, rest)| rest)
                    == name
            }
        }
    }

    pub fn readable_name(&self) -> String {
        // Intel's vector form of a SYCL kernel has the kernel's symbol after its own prefix.
        match self.symbol.find("_ZTS").filter(|&at| at == 0 || self.symbol.starts_with("_ZGV")) {
            Some(at) => kernel_name::readable(&self.symbol[at..]).into_owned(),
            None => demangle_auto(self.symbol.as_str().into(), None).into_owned(),
        }
    }
}

impl Listing {
    pub fn is_borrowed(&self) -> bool {
        self.borrowed.is_some()
    }

    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions.partition_point(|instruction| instruction.address() <= address).checked_sub(1)
    }
}
