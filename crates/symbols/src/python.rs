//! Python's frames: their lines, and their places among native frames.

use clscope_format::stack::PythonCode;
use clscope_model::manifest::Site;

/// The frame at an instruction of some code. `None` for code that the interpreter keeps for its own use.
pub fn frame(code: &PythonCode, minor_version: u32, offset: u32) -> Option<Site> {
    let (table, offset) = (&code.line_table[..], offset.into());
    let delta = match minor_version {
        ..=9 => Some(line_in_lnotab(table, offset)),
        10 => line_in_ranges(table, offset),
        _ => line_in_locations(table, offset),
    };
    // An instruction that the compiler made up has no line. A module's first is on line 0.
    let line = delta.and_then(|delta| u32::try_from(i64::from(code.first_line) + delta).ok()).filter(|&line| line > 0);
    let (file, function) = (Some(code.file.clone()).filter(|file| !file.is_empty()), Some(code.function.clone()));
    (code.file != "__init__").then(|| Site { file, line, function, module: String::new(), address: 0 })
}

/// Up to 3.9: pairs of steps, in bytes and in lines, to where each line begins.
fn line_in_lnotab(table: &[u8], offset: u64) -> i64 {
    let mut start = 0;
    let passed = table.as_chunks().0.iter().take_while(|&&[bytes, _]| {
        start += u64::from(bytes);
        start <= offset
    });
    passed.map(|&[_, lines]| i64::from(lines as i8)).sum()
}

/// 3.10: pairs of a range's length and its step in lines.
fn line_in_ranges(table: &[u8], offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for &[bytes, step] in table.as_chunks().0 {
        let step = Some(step as i8).filter(|&step| step != i8::MIN);
        (end, line) = (end + u64::from(bytes), line + i64::from(step.unwrap_or(0)));
        if offset < end {
            return step.map(|_| line);
        }
    }
    None
}

/// From 3.11: entries that each begin with the only one of their bytes that has its top bit set.
fn line_in_locations(table: &[u8], offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let (form, instructions) = (entry[0] >> 3 & 15, u64::from(entry[0] & 7) + 1);
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_varint(&entry[1..]),
            _ => 0,
        };
        end += 2 * instructions;
        if offset < end {
            return (form != 15).then_some(line);
        }
    }
    None
}

/// Six bits to a byte, the lowest first, and the sign in the lowest of all.
fn signed_varint(bytes: &[u8]) -> i64 {
    let length = bytes.iter().take(6).position(|byte| byte & 64 == 0).map_or(0, |last| last + 1);
    let value = bytes[..length].iter().rev().fold(0, |value, byte| value << 6 | i64::from(byte & 63));
    if value & 1 == 1 { -(value >> 1) } else { value >> 1 }
}

/// What a native frame is to Python.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Outside,
    Interpreter,
    /// The interpreter's main loop, which runs Python frames from an entry frame inwards.
    Evaluator,
}

impl Role {
    pub fn of(is_in_interpreter: bool, function: Option<&str>) -> Self {
        match function {
            _ if !is_in_interpreter => Self::Outside,
            Some(name) if name.starts_with("_PyEval_EvalFrameDefault") => Self::Evaluator,
            _ => Self::Interpreter,
        }
    }
}

/// One stack of native and Python frames, all innermost first. Each Python frame says whether it is an entry frame.
/// Python's frames take the place of the interpreter's own.
pub fn interleave<T: Copy>(native: &[(T, Role)], python: &[(T, bool)]) -> Vec<T> {
    if python.is_empty() {
        return native.iter().map(|&(frame, _)| frame).collect();
    }
    // Where the evaluator has no symbol, or the native stack was cut short, the rest go in at the last likely place.
    let last = |wanted: Role| native.iter().rposition(|&(_, role)| role == wanted);
    let place_of_rest = last(Role::Evaluator).or(last(Role::Interpreter));
    let mut runs = python.split_inclusive(|&(_, is_entry)| is_entry);
    let mut frames = Vec::with_capacity(native.len() + python.len());
    for (place, &(frame, role)) in native.iter().enumerate() {
        let count = if Some(place) == place_of_rest { usize::MAX } else { (role == Role::Evaluator).into() };
        frames.extend(runs.by_ref().take(count).flatten().map(|&(frame, _)| frame));
        frames.extend((role == Role::Outside).then_some(frame));
    }
    frames.extend(runs.flatten().map(|&(frame, _)| frame));
    frames
}

#[cfg(test)]
mod tests {
    use super::Role::*;
    use super::*;

    #[test]
    fn a_callback_from_native_code_stands_between_its_callers() {
        let native = [
            ("ffi", Outside),
            ("", Evaluator),
            ("", Interpreter),
            ("qsort", Outside),
            ("", Evaluator),
            ("start", Outside),
        ];
        let python = [("helper", false), ("callback", true), ("main", false), ("module", true)];
        assert_eq!(interleave(&native, &python), ["ffi", "helper", "callback", "qsort", "main", "module", "start"]);
        assert_eq!(interleave(&native[..1], &python), ["ffi", "helper", "callback", "main", "module"]);
    }
}
