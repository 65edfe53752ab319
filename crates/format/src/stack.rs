//! Call stacks. A process logs each of its stacks once, raw, in a stream of their own, and calls refer to it by number.
//! The launcher turns them into functions and lines when the program has ended.

use crate::wire::little_endian;

/// The [`crate::frame::Header::thread`] of the stream that holds a process's stacks, and what they refer to.
pub const STREAM_THREAD: u64 = u64::MAX;
/// The most frames kept of a stack, native and Python each. The outermost are left out.
pub const MOST_FRAMES: usize = 256;

/// A call's reference to its stack. It stands in a [`crate::record::Tag::Callers`] record, in place of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub number: u32,
    /// How many like calls it stands for: itself, and those since the last that got a stack.
    pub weight: u32,
    /// Numbers the calls that were chosen at random, from 1. It is 0 for one that was sure to get a stack.
    pub pick: u32,
    /// What taking the stack cost the thread.
    pub cost_ns: u64,
}

impl Reference {
    /// The first word is 0, which no return address is.
    pub fn to_words(self) -> [u64; 5] {
        [0, self.number.into(), self.weight.into(), self.pick.into(), self.cost_ns]
    }

    pub fn from_words(words: &[u64]) -> Option<Self> {
        let &[0, number, weight, pick, cost_ns] = words else { return None };
        let [number, weight, pick] = [number, weight, pick].map(|word| word.try_into().ok());
        Some(Self { number: number?, weight: weight?, pick: pick?, cost_ns })
    }
}

/// One thread's frames, the innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RawStack {
    /// Return addresses.
    pub native: Vec<u64>,
    pub python: Vec<PythonFrame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PythonFrame {
    /// The number of its [`PythonCode`].
    pub code: u32,
    /// The instruction's place in the bytecode, in bytes.
    pub offset: u32,
    /// Whether native code called it, so that it is the outermost of one native frame of the interpreter.
    pub is_entry: bool,
}

impl RawStack {
    pub fn to_bytes(&self) -> Vec<u8> {
        let word = |frame: &PythonFrame| {
            u64::from(frame.code) << 32 | u64::from(frame.offset << 1) | u64::from(frame.is_entry)
        };
        let words = [self.native.len() as u64].into_iter().chain(self.native.iter().copied());
        words.chain(self.python.iter().map(word)).flat_map(u64::to_le_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut words = bytes.chunks_exact(8).map(little_endian);
        let count = words.next().unwrap_or(0) as usize;
        let frame = |word| PythonFrame { code: (word >> 32) as u32, offset: word as u32 >> 1, is_entry: word & 1 == 1 };
        Self { native: words.by_ref().take(count).collect(), python: words.map(frame).collect() }
    }
}

/// What is needed of a Python code object to name its frames.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PythonCode {
    pub function: String,
    pub file: String,
    pub first_line: u32,
    /// The interpreter's own table from instructions to lines, whose form depends on its version.
    pub line_table: Vec<u8>,
}

impl PythonCode {
    /// The two names, each ended by a zero byte, and then the line table.
    pub fn to_bytes(&self) -> Vec<u8> {
        [self.function.as_bytes(), self.file.as_bytes(), &self.line_table].join(&0)
    }

    pub fn from_bytes(first_line: u32, bytes: &[u8]) -> Self {
        let mut parts = bytes.splitn(3, |&byte| byte == 0);
        let [function, file] = [(); 2].map(|()| String::from_utf8_lossy(parts.next().unwrap_or_default()).into());
        Self { function, file, first_line, line_table: parts.next().unwrap_or_default().to_vec() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_and_code_come_back_unchanged() {
        let python = [false, true].map(|is_entry| PythonFrame { code: u32::MAX, offset: 1 << 30, is_entry });
        let stack = RawStack { native: vec![u64::MAX, 7], python: python.to_vec() };
        assert_eq!(RawStack::from_bytes(&stack.to_bytes()), stack);
        let code =
            PythonCode { function: "größe".into(), file: "a.py".into(), first_line: 3, line_table: vec![0, 9, 0] };
        assert_eq!(PythonCode::from_bytes(3, &code.to_bytes()), code);
    }
}
