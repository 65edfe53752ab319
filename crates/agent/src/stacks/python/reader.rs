//! Reads frames out of the interpreter's memory, with no GIL and no call into it.
//!
//! Each address is read through [`Memory`], and each object's type is checked.

use clscope_format::stack::{MOST_FRAMES, PythonCode};

use super::layout::{Entry, Instruction, Layout};
use crate::os;

/// The longest name or path that is believed, in characters, and the longest line table.
const MOST_CHARACTERS: usize = 1 << 12;
const MOST_TABLE_BYTES: usize = 1 << 24;
/// Offsets in any object, in one of variable size, and in `bytes` and `str`.
const TYPE: usize = 8;
const LENGTH: usize = 16;
const CONTENTS: usize = 32;
const STRING_STATE: usize = 32;

pub trait Memory {
    const CHECKS_EVERY_ADDRESS: bool = false;

    /// Fills `into` from an address, unless that cannot be read.
    fn read(&mut self, address: usize, into: &mut [u8]) -> Option<()>;
}

/// For this thread's frames, which keep all that they lead to alive. A wrong layout could still lead anywhere, so
/// until it has been proven each page is probed, which takes a system call.
pub struct OwnMemory {
    pub is_layout_proven: bool,
}

impl Memory for OwnMemory {
    fn read(&mut self, address: usize, into: &mut [u8]) -> Option<()> {
        const PAGE: usize = 4096;
        let mut pages = address / PAGE..=address.checked_add(into.len().max(1) - 1)? / PAGE;
        pages.all(|page| page > 0 && (self.is_layout_proven || os::page_is_readable(page * PAGE))).then_some(())?;
        // SAFETY: the pages can be read, and `into` is none of the interpreter's.
        unsafe { std::ptr::copy_nonoverlapping(address as *const u8, into.as_mut_ptr(), into.len()) };
        Some(())
    }
}

/// The addresses of the type objects of `code`, `str` and `bytes`.
#[derive(Clone, Copy)]
pub struct Types {
    pub code: usize,
    pub string: usize,
    pub bytes: usize,
}

pub struct Frame {
    /// The address of its code object.
    pub code: usize,
    pub offset: u32,
    pub is_entry: bool,
}

pub struct Reader<'a, M> {
    pub layout: &'a Layout,
    pub types: Types,
    pub memory: M,
}

fn word_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(usize::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn number_at(bytes: &[u8], at: usize) -> Option<i32> {
    Some(i32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// A hash of the instructions that a thread's frames stand at. It takes a few nanoseconds a frame, since it probes nothing.
///
/// # Safety
/// The state is this thread's, and [`Reader::frames`] has read a stack by this layout.
pub unsafe fn fingerprint(layout: &Layout, thread_state: usize) -> u64 {
    // SAFETY: the caller vouches for the layout, and a thread's frames stay while it is in a call.
    let word = |address: usize| unsafe { (address as *const usize).read() };
    let current = word(thread_state + layout.current_frame);
    let mut frame = layout.in_c_frame.map_or(current, |offset| word(current + offset));
    let mut hash = 0_u64;
    for _ in 0..MOST_FRAMES {
        if frame == 0 {
            break;
        }
        let place = match layout.frame.instruction {
            Instruction::Index { at, .. } => {
                word(frame + layout.frame.code) ^ (word(frame + at) as u32 as usize).rotate_right(20)
            }
            Instruction::Pointer { at, .. } | Instruction::ThreadLocal { at, .. } => word(frame + at),
        };
        hash = (hash.rotate_left(23) ^ place as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        frame = word(frame + layout.frame.previous);
    }
    hash
}

impl<M: Memory> Reader<'_, M> {
    fn word(&mut self, base: usize, offset: usize) -> Option<usize> {
        let mut bytes = [0; size_of::<usize>()];
        self.memory.read(base.checked_add(offset)?, &mut bytes).map(|()| usize::from_ne_bytes(bytes))
    }

    /// The first bytes of an object of a type, as they would be with the usual header.
    fn object<const N: usize>(&mut self, address: usize, of_type: usize) -> Option<[u8; N]> {
        let (fields, mut bytes) = (address.checked_add(self.layout.longer_header)?, [0; N]);
        // An object of another type may be shorter.
        if !M::CHECKS_EVERY_ADDRESS && self.word(fields, TYPE)? != of_type {
            return None;
        }
        self.memory.read(fields, &mut bytes)?;
        (word_at(&bytes, TYPE)? == of_type).then_some(bytes)
    }

    /// A thread's frames, the innermost first.
    pub fn frames(&mut self, thread_state: usize) -> Option<Vec<Frame>> {
        /// The least of the owners that mark a frame as not Python's own.
        const SHIM: u8 = 3;
        /// The bits that free-threaded builds and 3.14 keep in a reference.
        const TAGS: usize = 3;
        let (layout, mut frames) = (self.layout.frame, Vec::<Frame>::new());
        let mut at = self.word(thread_state, self.layout.current_frame)?;
        if let Some(offset) = self.layout.in_c_frame {
            at = self.word(at, offset)?;
        }
        let mut bytes = [0; 108];
        let bytes = &mut bytes[..match (layout.instruction, layout.entry) {
            (Instruction::Index { at, .. }, _) => at + 4,
            (_, Entry::Flag(last) | Entry::Shim(last)) => last + 1,
            _ => return None,
        }];
        // Shims are counted too, so that a cycle of them ends.
        for _ in 0..2 * MOST_FRAMES {
            if at == 0 || frames.len() == MOST_FRAMES {
                break;
            }
            self.memory.read(at, bytes)?;
            at = word_at(bytes, layout.previous)?;
            let is_entry = match layout.entry {
                Entry::Always => true,
                Entry::Flag(flag) => bytes[flag] != 0,
                Entry::Shim(owner) if bytes[owner] >= SHIM => {
                    frames.last_mut().into_iter().for_each(|called| called.is_entry = true);
                    continue;
                }
                Entry::Shim(_) => false,
            };
            let code = word_at(bytes, layout.code)? & !TAGS;
            frames.push(Frame { code, offset: self.instruction(bytes, code)?, is_entry });
        }
        Some(frames)
    }

    /// The offset of a frame's instruction. A frame that has not begun stands before its first.
    fn instruction(&mut self, frame: &[u8], code: usize) -> Option<u32> {
        let fields = code.checked_add(self.layout.longer_header)?;
        let (at, bytecode) = match self.layout.frame.instruction {
            Instruction::Index { at, unit } => return (number_at(frame, at)?.max(0) as u32).checked_mul(unit),
            Instruction::Pointer { at, bytecode } => (at, fields.checked_add(bytecode)?),
            Instruction::ThreadLocal { at, copy, copies } => {
                let (copies, copy) = (self.word(fields, copies)?, usize::try_from(number_at(frame, copy)?).ok()?);
                (at, self.word(copies, (1 + copy) * size_of::<usize>())?)
            }
        };
        word_at(frame, at)?.saturating_sub(bytecode).try_into().ok().filter(|&offset| offset < 1 << 31)
    }

    /// Reads a code object in place of what `into` held.
    pub fn code(&mut self, address: usize, into: &mut PythonCode) -> Option<()> {
        let (layout, code) = (self.layout.code, self.object::<144>(address, self.types.code)?);
        into.first_line = number_at(&code, layout.first_line)?.try_into().ok()?;
        self.string(word_at(&code, layout.name)?, &mut into.function)?;
        self.string(word_at(&code, layout.file)?, &mut into.file)?;
        let table = word_at(&code, layout.line_table)?;
        let length = word_at(&self.object::<24>(table, self.types.bytes)?, LENGTH)?;
        into.line_table.resize(Some(length).filter(|&length| length <= MOST_TABLE_BYTES)?, 0);
        self.memory.read(table + self.layout.longer_header + CONTENTS, &mut into.line_table)
    }

    fn string(&mut self, address: usize, into: &mut String) -> Option<()> {
        into.clear();
        // A subclass of `str` can name a file. It keeps its characters elsewhere, and is left unnamed.
        let Some(header) = self.object::<36>(address, self.types.string) else { return Some(()) };
        let state = number_at(&header, STRING_STATE)? >> self.layout.kind_bit;
        let (width, is_compact, is_ascii) = ((state & 7) as usize, state & 8 != 0, state & 16 != 0);
        if !is_compact || !matches!(width, 1 | 2 | 4) {
            return None;
        }
        let mut bytes = vec![0; word_at(&header, LENGTH)?.min(MOST_CHARACTERS) * width];
        let characters = self.layout.longer_header + self.layout.characters[usize::from(!is_ascii)];
        self.memory.read(address + characters, &mut bytes)?;
        if let Some(text) = is_ascii.then(|| std::str::from_utf8(&bytes).ok()).flatten().filter(|it| !it.contains('\0'))
        {
            into.push_str(text);
            return Some(());
        }
        let character = |bytes| char::from_u32(clscope_format::wire::little_endian(bytes) as u32);
        into.extend(
            bytes.chunks_exact(width).map(|bytes| character(bytes).filter(|&it| it != '\0').unwrap_or('\u{fffd}')),
        );
        Some(())
    }
}
