//! Finds the callers in a copy of the top of a stack, by the modules' unwind tables.

use std::fs::File;
use std::ops::Range;

use clscope_format::stack::MOST_FRAMES;
use clscope_model::host_samples::Location;
use framehop::{
    CacheNative, ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module, UnwindRegsNative,
    Unwinder as _, UnwinderNative,
};
use memmap2::Mmap;
use object::{Object, ObjectSection, ObjectSegment};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    pub frame: u64,
    /// The link register, on Arm.
    pub link: u64,
}

/// Serves all processes, wherever they have a module: here each module has an address of its own, by its number.
#[derive(Default)]
pub struct Unwinder {
    tables: UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
    /// For each module that has been met, its segments' offsets in the file, and their addresses.
    segments: FxHashMap<u32, Vec<(Range<u64>, u64)>>,
}

fn base_of(module: u32) -> u64 {
    (u64::from(module) + 1) << 32
}

impl Unwinder {
    /// The return addresses, nearest first, and whether they reach the start of the thread. `locate` gives an address's
    /// place and its module's path.
    pub fn callers<'a>(
        &mut self,
        Registers { instruction, stack: top, frame, link }: Registers,
        stack: &[u8],
        locate: impl Fn(u64) -> Option<(Location, &'a str)>,
    ) -> (Vec<Location>, bool) {
        let mut registers =
            UnwindRegsNative::new(if cfg!(target_arch = "x86_64") { instruction } else { link }, top, frame);
        let read = |address: u64| {
            let bytes = stack.get(usize::try_from(address.checked_sub(top)?).ok()?..)?;
            Some(u64::from_ne_bytes(*bytes.first_chunk()?))
        };
        let (mut callers, mut next) = (Vec::new(), locate(instruction));
        while let Some(address) =
            next.and_then(|(at, path)| self.address_of(at, path)).filter(|_| callers.len() < MOST_FRAMES)
        {
            let address = match FrameAddress::from_return_address(address) {
                Some(address) if !callers.is_empty() => address,
                _ => FrameAddress::from_instruction_pointer(address),
            };
            match self.tables.unwind_frame(address, &mut registers, &mut self.cache, &mut |at| read(at).ok_or(())) {
                Ok(Some(caller)) => next = locate(caller),
                Ok(None) => return (callers, true),
                Err(_) => break,
            }
            callers.extend(next.map(|(at, _)| at));
        }
        (callers, false)
    }

    fn address_of(&mut self, Location { module, offset }: Location, path: &str) -> Option<u64> {
        let segments =
            self.segments.entry(module).or_insert_with(|| load(&mut self.tables, module, path).unwrap_or_default());
        let offset = u64::from(offset);
        let address =
            segments.iter().find(|(span, _)| span.contains(&offset)).map(|(span, start)| start + offset - span.start);
        // Code without a file, such as the vDSO's, is left to its frame pointer.
        base_of(module).checked_add(address.unwrap_or(offset))
    }
}

fn load(
    tables: &mut UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>,
    module: u32,
    path: &str,
) -> Option<Vec<(Range<u64>, u64)>> {
    // SAFETY: the program is running this file; nothing rewrites such files in place.
    let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let elf = object::File::parse(&*bytes).ok()?;
    let span = |name| elf.section_by_name(name).map(|section| section.address()..section.address() + section.size());
    let data = |name| Some(elf.section_by_name(name)?.data().ok()?.to_vec());
    let sections = ExplicitModuleSectionInfo {
        text_svma: span(".text"),
        got_svma: span(".got"),
        eh_frame_svma: span(".eh_frame"),
        eh_frame: data(".eh_frame"),
        eh_frame_hdr_svma: span(".eh_frame_hdr"),
        eh_frame_hdr: data(".eh_frame_hdr"),
        ..Default::default()
    };
    tables.add_module(Module::new(path.to_owned(), base_of(module)..base_of(module + 1), base_of(module), sections));
    let segment = |segment: object::Segment<'_, '_>| {
        let (start, size) = segment.file_range();
        (start..start + size, segment.address())
    };
    Some(elf.segments().map(segment).collect())
}
