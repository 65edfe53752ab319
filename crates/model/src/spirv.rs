//! The little that clscope needs of a SPIR-V module: its specialization constants, its global variables, and whether it
//! has lines.

use std::collections::BTreeMap;
use std::ops::Range;

/// The values that a program gave its specialization constants, by their ids.
pub type Constants = BTreeMap<u32, Vec<u8>>;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
const OP_LINE: u16 = 8;
const OP_EXT_INST_IMPORT: u16 = 11;
const OP_ENTRY_POINT: u16 = 15;
const OP_SPEC_CONSTANT_TRUE: u16 = 48;
const OP_SPEC_CONSTANT_FALSE: u16 = 49;
const OP_SPEC_CONSTANT: u16 = 50;
const OP_DECORATE: u16 = 71;
const SPEC_ID: u32 = 1;
/// The decoration `HostAccessINTEL`, and its number in the extension's draft.
const HOST_ACCESS: [u32; 2] = [6188, 6147];

pub struct Module {
    words: Vec<u32>,
}

impl Module {
    /// `None` for any other intermediate language.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let words = bytes.as_chunks().0;
        let first = *words.first()?;
        let read = [u32::from_le_bytes, u32::from_be_bytes].into_iter().find(|read| read(first) == MAGIC)?;
        Some(Self { words: words.iter().copied().map(read).collect() })
    }

    /// Each instruction's opcode, and where its operands are. They end at the first that is malformed.
    fn instructions(&self) -> impl Iterator<Item = (u16, Range<usize>)> {
        let mut next = HEADER_WORDS;
        std::iter::from_fn(move || {
            let (start, first) = (next, *self.words.get(next)?);
            next += (first >> 16) as usize;
            (start < next && next <= self.words.len()).then_some((first as u16, start + 1..next))
        })
    }

    /// Whether it was compiled with `-g`.
    pub fn has_lines(&self) -> bool {
        self.instructions().any(|(opcode, operands)| {
            opcode == OP_LINE
                || opcode == OP_EXT_INST_IMPORT
                    && text(self.words[operands].get(1..).unwrap_or_default()).0.contains("DebugInfo")
        })
    }

    /// The name of a variable that a kernel uses and that the host can write, as SYCL's `device_global` is. Before
    /// version 1.4 of SPIR-V, an entry point does not list its variables, and none is found.
    pub fn host_variable_of(&self, kernel: &str) -> Option<String> {
        let mut used: &[u32] = &[];
        // Entry points come before decorations.
        self.instructions().find_map(|(opcode, operands)| match (opcode, &self.words[operands]) {
            (OP_ENTRY_POINT, [_, _, rest @ ..]) => {
                let (name, interface) = text(rest);
                used = if name == kernel { interface } else { used };
                None
            }
            (OP_DECORATE, [target, decoration, _, name @ ..]) if HOST_ACCESS.contains(decoration) => {
                used.contains(target).then(|| text(name).0)
            }
            _ => None,
        })
    }

    /// The module with these values as its constants' defaults, so that any compiler builds what the program did.
    pub fn specialized(&self, constants: &Constants) -> Vec<u8> {
        let (mut words, mut values) = (self.words.clone(), BTreeMap::new());
        // Decorations come before what they decorate.
        for (opcode, operands) in self.instructions() {
            match (opcode, &self.words[operands.clone()]) {
                (OP_DECORATE, &[target, SPEC_ID, id]) => values.extend(constants.get(&id).map(|value| (target, value))),
                (OP_SPEC_CONSTANT_TRUE | OP_SPEC_CONSTANT_FALSE, [_, result]) if values.contains_key(result) => {
                    let is_true = values[result].iter().any(|&byte| byte != 0);
                    words[operands.start - 1] =
                        3 << 16 | u32::from(if is_true { OP_SPEC_CONSTANT_TRUE } else { OP_SPEC_CONSTANT_FALSE });
                }
                (OP_SPEC_CONSTANT, [_, result, ..]) if values.contains_key(result) => {
                    // A kernel's integers have no sign, so a narrow one is padded with zeros.
                    let mut bytes = values[result].iter().copied();
                    for word in &mut words[operands.start + 2..operands.end] {
                        *word = u32::from_le_bytes([(); 4].map(|()| bytes.next().unwrap_or(0)));
                    }
                }
                _ => {}
            }
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}

/// The string with which some operands begin, and the operands after it.
fn text(words: &[u32]) -> (String, &[u32]) {
    let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0));
    (String::from_utf8_lossy(&bytes).into_owned(), words.get(bytes.len() / 4 + 1..).unwrap_or_default())
}

/// A constant's value as text. Its type is unknown, so all but a small number is shown by its bits.
pub fn constant_text(value: &[u8]) -> String {
    let digits = String::from_iter(value.iter().rev().map(|byte| format!("{byte:02x}")));
    u16::from_str_radix(&digits, 16).map_or_else(|_| format!("0x{digits}"), |number| number.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(instructions: &[(u16, &[u32])]) -> Vec<u8> {
        let words = instructions.iter().flat_map(|&(opcode, operands)| {
            [&[(operands.len() as u32 + 1) << 16 | u32::from(opcode)], operands].concat()
        });
        [MAGIC, 0x10000, 0, 99, 0].into_iter().chain(words).flat_map(u32::to_le_bytes).collect()
    }

    #[test]
    fn only_the_constants_that_were_set_change() {
        let with = |flag, narrow, wide: [u32; 2]| {
            let decorations = [0, 1, 2, 3].map(|id| [20 + id, SPEC_ID, id]);
            let mut instructions = Vec::from_iter(decorations.iter().map(|operands| (OP_DECORATE, &operands[..])));
            let (narrow, wide) = ([2, 21, narrow], [3, 22, wide[0], wide[1]]);
            instructions.extend([(flag, &[1, 20][..]), (OP_SPEC_CONSTANT, &narrow), (OP_SPEC_CONSTANT, &wide)]);
            module(&[&instructions[..], &[(OP_SPEC_CONSTANT, &[2, 23, 7])]].concat())
        };
        let constants =
            Constants::from([(0, vec![0]), (1, vec![0xfe]), (2, vec![1, 0, 0, 0, 2, 0, 0, 0]), (9, vec![1])]);
        let original = Module::parse(&with(OP_SPEC_CONSTANT_TRUE, 5, [6, 6])).unwrap();
        assert_eq!(original.specialized(&constants), with(OP_SPEC_CONSTANT_FALSE, 0xfe, [1, 2]));
    }

    #[test]
    fn a_variable_that_the_host_writes_is_found_for_the_kernel_that_uses_it() {
        let [uses, other, name] = [b"uses", b"not\0", b"G\0\0\0"].map(|word| u32::from_le_bytes(*word));
        let bytes = module(&[
            (OP_ENTRY_POINT, &[6, 1, uses, 0, 30, 31]),
            (OP_ENTRY_POINT, &[6, 2, other, 30]),
            (OP_DECORATE, &[31, HOST_ACCESS[0], 2, name]),
        ]);
        let found = ["uses", "not"].map(|kernel| Module::parse(&bytes).unwrap().host_variable_of(kernel));
        assert_eq!(found, [Some("G".to_owned()), None]);
    }

    #[test]
    fn a_module_that_is_cut_short_is_read_as_far_as_it_goes() {
        let whole = module(&[(OP_DECORATE, &[20, SPEC_ID, 0]), (OP_SPEC_CONSTANT, &[2, 20, 7]), (OP_LINE, &[1, 2, 3])]);
        for length in (4..=whole.len()).step_by(4) {
            let cut = Module::parse(&whole[..length]).unwrap();
            assert_eq!(cut.has_lines(), length == whole.len());
            assert_eq!(cut.specialized(&Constants::from([(0, vec![7])])), whole[..length]);
        }
        assert!(Module::parse(b"BC\xc0\xde").is_none());
    }
}
