//! An instruction, in terms that hold for every vendor.

use clscope_model::Problem;
use clscope_model::profile::{Frame, InstructionClass};

/// One kernel's code.
pub struct Listing {
    pub target: String,
    /// The kernel's own instructions, and then those of the functions that it may call.
    pub instructions: Vec<Decoded>,
    /// Why some instructions have no line.
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug)]
pub struct Decoded {
    pub address: u64,
    /// On a function's first instruction, its name.
    pub symbol: Option<String>,
    pub text: String,
    pub opcode: String,
    pub class: InstructionClass,
    pub flow: Flow,
    /// The places in the source, innermost first.
    pub stack: Vec<Place>,
    /// The counters on which it is outstanding until it completes. What a counter stands for is the vendor's affair.
    pub counters: Vec<u16>,
    /// Whether it brings data from memory.
    pub is_load: bool,
    pub waits: Vec<Wait>,
    /// The register that it writes.
    pub destination: Option<String>,
    /// If it only adds a constant to its destination, the constant's size.
    pub increment: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Jump(u64),
    /// To these addresses, or to the next instruction.
    Branch(Vec<u64>),
    /// To a function, which comes back to the next instruction.
    Call(u64),
    /// The end of the kernel or of a function, or a jump to an address in a register.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub frame: Frame,
    pub column: u32,
}

/// A wait until no more than the `allowed` latest instructions are outstanding on a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub counter: u16,
    pub allowed: usize,
}

impl Decoded {
    /// An instruction that neither branches nor waits. Runs of spaces in its text become one.
    pub fn new(address: u64, text: &str, opcode: &str, class: InstructionClass) -> Self {
        Self {
            address,
            symbol: None,
            text: Vec::from_iter(text.split_whitespace()).join(" "),
            opcode: opcode.to_owned(),
            class,
            flow: Flow::Next,
            stack: Vec::new(),
            counters: Vec::new(),
            is_load: false,
            waits: Vec::new(),
            destination: None,
            increment: None,
        }
    }

    pub fn frame(&self) -> Option<Frame> {
        self.stack.first().map(|place| place.frame)
    }
}

/// For an integer addition's operands, the first of which is its destination: the size of the constant that is added to
/// that same register.
pub fn self_increment(operands: &[&str]) -> Option<u64> {
    let (destination, sources) = operands.split_first()?;
    let size = |operand: &&str| {
        let digits = operand.trim_start_matches('-');
        match digits.strip_prefix("0x") {
            Some(digits) => Some(u64::from((u32::from_str_radix(digits, 16).ok()? as i32).unsigned_abs())),
            None => digits.parse().ok(),
        }
    };
    sources.iter().filter_map(size).find(|&size| size > 0).filter(|_| sources.contains(destination))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_increment_is_of_the_register_itself() {
        assert_eq!(self_increment(&["s3", "s3", "-1"]), Some(1));
        assert_eq!(self_increment(&["v3", "vcc_lo", "0x100", "v3"]), Some(256));
        assert_eq!(self_increment(&["R4", "R4", "0xfffffffc"]), Some(4));
        assert_eq!(self_increment(&["R5", "R4", "0x4"]), None);
        assert_eq!(self_increment(&["v4", "0", "v4"]), None);
    }
}
