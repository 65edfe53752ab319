//! Where 64-bit CPython keeps what a stack is read from. A version's layout holds for all its patch releases.

/// Offsets in bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    /// In a thread's state, its innermost frame.
    pub current_frame: usize,
    /// If that is a `_PyCFrame`, the frame's place in it.
    pub in_c_frame: Option<usize>,
    pub frame: Frame,
    pub code: Code,
    /// What an object's header has beyond the usual 16 bytes. It moves every offset in an object.
    pub longer_header: usize,
    /// Where the characters of an ASCII string begin, and those of another compact one.
    pub characters: [usize; 2],
    /// The lowest bit of a string's `kind`, which `compact` and `ascii` follow.
    pub kind_bit: u32,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub previous: usize,
    pub code: usize,
    pub instruction: Instruction,
    pub entry: Entry,
}

#[derive(Clone, Copy)]
pub enum Instruction {
    /// A 32-bit count of units of so many bytes.
    Index { at: usize, unit: u32 },
    /// An address in the bytecode, which lies within the code object.
    Pointer { at: usize, bytecode: usize },
    /// An address in the thread's own copy of the bytecode: one of those that the code object lists.
    ThreadLocal { at: usize, copy: usize, copies: usize },
}

/// How to tell that native code called a frame.
#[derive(Clone, Copy)]
pub enum Entry {
    Always,
    Flag(usize),
    /// The frame before it is a shim, by the byte that says who owns it.
    Shim(usize),
}

#[derive(Clone, Copy)]
pub struct Code {
    pub first_line: usize,
    pub file: usize,
    pub name: usize,
    pub line_table: usize,
}

const PYTHON_3_9: Layout = Layout {
    current_frame: 24,
    in_c_frame: None,
    frame: Frame { previous: 24, code: 32, instruction: Instruction::Index { at: 104, unit: 1 }, entry: Entry::Always },
    code: Code { first_line: 40, file: 104, name: 112, line_table: 120 },
    longer_header: 0,
    characters: [48, 72],
    kind_bit: 2,
};

const PYTHON_3_10: Layout =
    Layout { frame: Frame { instruction: Instruction::Index { at: 96, unit: 2 }, ..PYTHON_3_9.frame }, ..PYTHON_3_9 };

const PYTHON_3_11: Layout = Layout {
    current_frame: 56,
    in_c_frame: Some(8),
    frame: Frame {
        previous: 48,
        code: 32,
        instruction: Instruction::Pointer { at: 56, bytecode: 184 },
        entry: Entry::Flag(68),
    },
    code: Code { first_line: 72, file: 112, name: 128, line_table: 136 },
    ..PYTHON_3_10
};

const PYTHON_3_12: Layout = Layout {
    in_c_frame: Some(0),
    frame: frame_with_shims(Instruction::Pointer { at: 56, bytecode: 192 }, 70),
    code: Code { first_line: 68, ..PYTHON_3_11.code },
    characters: [40, 56],
    ..PYTHON_3_11
};

const PYTHON_3_13: Layout = Layout {
    current_frame: 72,
    in_c_frame: None,
    frame: frame_with_shims(Instruction::Pointer { at: 56, bytecode: 200 }, 70),
    ..PYTHON_3_12
};

const PYTHON_3_14: Layout =
    Layout { frame: frame_with_shims(Instruction::Pointer { at: 56, bytecode: 208 }, 74), ..PYTHON_3_13 };

const FREE_THREADED_3_14: Layout = Layout {
    frame: frame_with_shims(Instruction::ThreadLocal { at: 56, copy: 72, copies: 208 }, 78),
    longer_header: 16,
    kind_bit: 8,
    ..PYTHON_3_14
};

const fn frame_with_shims(instruction: Instruction, owner: usize) -> Frame {
    Frame { previous: 8, code: 0, instruction, entry: Entry::Shim(owner) }
}

impl Layout {
    pub fn of(minor: u32, is_free_threaded: bool) -> Option<Self> {
        Some(match (minor, is_free_threaded) {
            (9, false) => PYTHON_3_9,
            (10, false) => PYTHON_3_10,
            (11, false) => PYTHON_3_11,
            (12, false) => PYTHON_3_12,
            (13, false) => PYTHON_3_13,
            (13, true) => Self { longer_header: 16, ..PYTHON_3_13 },
            (14, false) => PYTHON_3_14,
            (14, true) => FREE_THREADED_3_14,
            _ => return None,
        })
    }
}
