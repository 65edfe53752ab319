//! JSON that is safe to print. The standard lets some control characters through unescaped.

use std::io::{self, Write};

use serde::Serialize;

pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_escaped(out, &serde_json::to_string_pretty(value)?)
}

pub fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_escaped(out, &serde_json::to_string(value)?)
}

/// Escapes the unsafe characters that JSON allows, which can only be inside strings.
fn write_escaped(out: &mut impl Write, json: &str) -> io::Result<()> {
    let mut written = 0;
    for (at, character) in json.char_indices().filter(|&(_, c)| c > '~' && super::is_unsafe(c)) {
        write!(out, "{}\\u{:04x}", &json[written..at], u32::from(character))?;
        written = at + character.len_utf8();
    }
    writeln!(out, "{}", &json[written..])
}
