//! x86-64 instructions, and what they say about vectors.

use std::collections::BTreeSet;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Formatter, Instruction, IntelFormatter, Mnemonic, OpKind};

pub struct Decoded {
    instruction: Instruction,
    /// Numbers the straight runs of code in a function.
    pub block: usize,
}

pub fn decode(bytes: &[u8], address: u64) -> Vec<Decoded> {
    let instructions: Vec<_> = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).into_iter().collect();
    let jumps = instructions
        .iter()
        .filter(|instruction| !matches!(instruction.flow_control(), FlowControl::Next | FlowControl::Call));
    let starts: BTreeSet<_> = jumps.flat_map(|jump| [jump.next_ip(), jump.near_branch_target()]).collect();
    let mut block = 0;
    let numbered = |instruction: Instruction| {
        block += usize::from(starts.contains(&instruction.ip()));
        Decoded { instruction, block }
    };
    instructions.into_iter().map(numbered).collect()
}

impl Decoded {
    pub fn address(&self) -> u64 {
        self.instruction.ip()
    }

    pub(crate) fn mnemonic(&self) -> Mnemonic {
        self.instruction.mnemonic()
    }

    pub fn is_call_ending_at(&self, address: u64) -> bool {
        self.mnemonic() == Mnemonic::Call && self.instruction.next_ip() == address
    }

    pub fn text(&self) -> String {
        let (mut formatter, mut text) = (IntelFormatter::new(), String::new());
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        options.set_space_after_operand_separator(true);
        formatter.format(&self.instruction, &mut text);
        text
    }

    /// The width that it works at: 0 for scalar arithmetic. `None` for what says nothing either way,
    /// such as moves between registers, and the counting that vector loops need too.
    pub fn vector_bits(&self) -> Option<u16> {
        let instruction = &self.instruction;
        let registers = (0..instruction.op_count()).filter(|&operand| instruction.op_kind(operand) == OpKind::Register);
        let vectors =
            registers.map(|operand| instruction.op_register(operand)).filter(|register| register.is_vector_register());
        let bits = vectors.map(|register| register.size() as u16 * 8).max()?;
        let name = format!("{:?}", self.mnemonic()).to_lowercase();
        let name = name.strip_prefix('v').unwrap_or(&name);
        let touches_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
        match () {
            _ if ["broadcast", "pbroadcast", "xor", "pxor", "pextr", "pinsr", "extract", "insert"]
                .iter()
                .any(|start| name.starts_with(start)) =>
            {
                None
            }
            _ if name.starts_with("mov") && (!touches_memory || matches!(name, "movd" | "movq")) => None,
            _ if !name.starts_with('p') && (name.ends_with("ss") || name.ends_with("sd") || name.ends_with("2si")) => {
                Some(0)
            }
            _ => Some(bits),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_and_scalar_arithmetic_are_told_apart() {
        let bytes =
            [0xC5, 0xFC, 0x59, 0xC0, 0xC5, 0xFA, 0x59, 0xC0, 0xC5, 0xF8, 0x28, 0xC8, 0xFF, 0xC8, 0x75, 0xF4, 0xC3];
        let found: Vec<_> =
            decode(&bytes, 0x10).iter().map(|decoded| (decoded.text(), decoded.vector_bits(), decoded.block)).collect();
        let expected = [
            ("vmulps ymm0, ymm0, ymm0", Some(256), 0),
            ("vmulss xmm0, xmm0, xmm0", Some(0), 1),
            ("vmovaps xmm1, xmm0", None, 1),
            ("dec eax", None, 1),
            ("jne 0x14", None, 1),
            ("ret", None, 2),
        ];
        assert_eq!(found, expected.map(|(text, bits, block)| (text.to_owned(), bits, block)));
    }
}
