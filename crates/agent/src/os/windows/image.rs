//! A loaded library's tables of exports and imports, and how their entries are pointed elsewhere. No code is changed.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use super::api::*;
use super::libraries::Module;
use crate::memory;

const IS_64_BIT: bool = size_of::<usize>() == 8;
const EXPORTS: usize = 0;
const IMPORTS: usize = 1;

/// For each function's address, that of what stands in for it.
pub type Redirections = BTreeMap<usize, usize>;

pub struct Export<'a> {
    pub name: &'a str,
    pub address: usize,
    /// Where the export table has the function's relative address.
    entry: usize,
}

impl Module {
    /// The image at this address. `None` for one of the other bitness, as a .NET assembly may be.
    ///
    /// # Safety
    /// An image is loaded there, and stays so while the result is read.
    pub(super) unsafe fn at(base: usize) -> Option<Self> {
        const HEADERS: usize = 4096;
        let headers = Self { bias: base, span: base..base + HEADERS };
        let optional = headers.optional_header()?;
        let size = headers.number(optional + 56, 4)?;
        (headers.number(optional, 2)? == if IS_64_BIT { 0x20B } else { 0x10B })
            .then(|| Self { bias: base, span: base..base + size })
    }

    /// Reads a number from the image. Packed programs have tables that lead anywhere, so each address is checked.
    fn number(&self, offset: usize, width: usize) -> Option<usize> {
        let address = self.bias.checked_add(offset).filter(|address| *address <= self.span.end - width)?;
        let is_readable = super::threads::page_is_readable(address);
        // SAFETY: it lies in the image, on a readable page.
        let bytes = is_readable.then(|| unsafe { memory::bytes(address as u64, width) })??;
        Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn text(&self, offset: usize) -> Option<&str> {
        self.number(offset, 1)?;
        // SAFETY: it starts in the image, on a readable page.
        std::str::from_utf8(unsafe { memory::c_string((self.bias + offset) as u64) }?).ok()
    }

    fn optional_header(&self) -> Option<usize> {
        self.number(0x3C, 4)?.checked_add(24)
    }

    fn directory(&self, index: usize) -> Option<Range<usize>> {
        let entry = self.optional_header()? + if IS_64_BIT { 112 } else { 96 } + index * 8;
        let start = self.number(entry, 4).filter(|start| (1..self.span.len()).contains(start))?;
        Some(start..start.saturating_add(self.number(entry + 4, 4)?))
    }

    /// How many exports have names; and where their addresses, their names, and their positions among the addresses
    /// lie.
    fn export_tables(&self) -> [usize; 4] {
        [24, 28, 32, 36]
            .map(|field| self.directory(EXPORTS).and_then(|at| self.number(at.start + field, 4)).unwrap_or(0))
    }

    /// Whether the library exports this name. `GetProcAddress` could load a library, or wait for this one to start.
    pub fn has_export(&self, name: &str) -> bool {
        let [mut end, _, names, _] = self.export_tables();
        let mut start = 0;
        while start < end {
            let middle = start.midpoint(end);
            match self.number(names + 4 * middle, 4).and_then(|at| self.text(at)).cmp(&Some(name)) {
                Ordering::Less => start = middle + 1,
                Ordering::Equal => return true,
                Ordering::Greater => end = middle,
            }
        }
        false
    }

    /// The exports that have a name, and do not merely name another library's.
    pub fn exports(&self) -> Vec<Export<'_>> {
        let Some(directory) = self.directory(EXPORTS) else { return Vec::new() };
        let [count, addresses, names, positions] = self.export_tables();
        let export = |index: usize| {
            let entry = addresses + 4 * self.number(positions + 2 * index, 2)?;
            let offset = self.number(entry, 4).filter(|offset| !directory.contains(offset))?;
            let name = self.text(self.number(names + 4 * index, 4)?)?;
            Some(Export { name, address: self.bias.wrapping_add(offset), entry: self.bias + entry })
        };
        (0..count.min(u16::MAX.into())).filter_map(export).collect()
    }

    /// Has whatever looks up these exports from now on find their hooks. Returns what earlier imports should become.
    ///
    /// # Safety
    /// Each hook has the type of its export, and this library is pinned.
    pub unsafe fn redirect_exports(&self, hooks: &[(Export<'_>, usize)]) -> Option<Redirections> {
        let targets = Vec::from_iter(hooks.iter().map(|&(_, hook)| hook));
        let targets = if IS_64_BIT { self.jumps_to(&targets)? } else { targets };
        let redirect = |((export, _), target): (&(Export<'_>, usize), usize)| {
            // SAFETY: the entry is the export's, and the caller vouches for the hook.
            unsafe { overwrite(export.entry as *mut u32, target.wrapping_sub(self.bias) as u32) }
                .then_some((export.address, target))
        };
        hooks.iter().zip(targets).map(redirect).collect()
    }

    /// Makes a jump to each target, near the library. An export lies within 4 GiB above its library, so it takes a jump
    /// from there to reach the agent.
    fn jumps_to(&self, targets: &[usize]) -> Option<Vec<usize>> {
        const GRANULE: usize = 64 << 10;
        const MEM_FREE: u32 = 0x10000;
        const PAGE_EXECUTE_READ: u32 = 0x20;
        /// `jmp [rip + 2]`, and padding up to the address.
        const JUMP: [u8; 8] = [0xFF, 0x25, 2, 0, 0, 0, 0xCC, 0xCC];
        let code = Vec::from_iter(targets.iter().flat_map(|&target| [JUMP, (target as u64).to_ne_bytes()]).flatten());
        let after = |region: &Region| Region::at((region.start + region.size).next_multiple_of(GRANULE));
        let place = std::iter::successors(Region::at(self.span.end.next_multiple_of(GRANULE)), after)
            .take_while(|region| cfg!(target_arch = "x86_64") && region.start - self.bias < u32::MAX as usize - GRANULE)
            .filter(|region| region.state == MEM_FREE)
            // SAFETY: it fails rather than replace anything.
            .map(|free| unsafe {
                VirtualAllocEx(THIS_PROCESS, free.start, code.len(), MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE)
            })
            .find(|&place| place != 0)?;
        // SAFETY: the memory is new, and large enough.
        unsafe {
            std::ptr::copy_nonoverlapping(code.as_ptr(), place as *mut u8, code.len());
            checked(VirtualProtect(place, code.len(), PAGE_EXECUTE_READ, &mut 0)).ok()?;
        }
        Some((place..).step_by(2 * JUMP.len()).take(targets.len()).collect())
    }

    /// Changes the imports from those libraries whose names are wanted.
    ///
    /// # Safety
    /// Each stand-in has the type of its function.
    pub unsafe fn redirect_imports(&self, is_wanted: impl Fn(&str) -> bool, redirections: &Redirections) {
        const DESCRIPTOR: usize = 20;
        const WORD: usize = size_of::<usize>();
        let Some(directory) = self.directory(IMPORTS) else { return };
        let library =
            |at: usize| Some((self.number(at + 12, 4)?, self.number(at + 16, 4).filter(|&table| table != 0)?));
        let libraries = (directory.start..).step_by(DESCRIPTOR).map_while(library);
        for (_, table) in libraries.filter(|&(name, _)| self.text(name).is_some_and(&is_wanted)) {
            let slots = (table..).step_by(WORD);
            let bound = slots.map_while(|slot| Some((slot, self.number(slot, WORD).filter(|&address| address != 0)?)));
            for (slot, &target) in bound.filter_map(|(slot, address)| Some((slot, redirections.get(&address)?))) {
                // SAFETY: the slot holds a function for which the caller has a stand-in.
                unsafe { overwrite((self.bias + slot) as *mut usize, target) };
            }
        }
    }
}

/// Stores a value, lifting the page's write protection for a moment. Another thread may be running code on it.
///
/// # Safety
/// `slot` may be replaced by `value`.
unsafe fn overwrite<T>(slot: *mut T, value: T) -> bool {
    const ANY_EXECUTE: u32 = 0xF0;
    const PAGE_EXECUTE_READWRITE: u32 = 0x40;
    let has_code = Region::at(slot as usize).is_some_and(|region| region.protection & ANY_EXECUTE != 0);
    let (writable, mut before) = (if has_code { PAGE_EXECUTE_READWRITE } else { PAGE_READWRITE }, 0);
    // SAFETY: the page is left as protected as it was found.
    unsafe {
        if VirtualProtect(slot as usize, size_of::<T>(), writable, &mut before) == 0 {
            return false;
        }
        slot.write_unaligned(value);
        VirtualProtect(slot as usize, size_of::<T>(), before, &mut 0);
    }
    true
}
