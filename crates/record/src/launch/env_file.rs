//! `--env` and `--env-file`.
//!
//! A file has a `NAME=VALUE` on each line, perhaps after `export` or `set`. Nothing is expanded.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clscope_os::text_from_bytes;

use crate::saved_text;

/// The largest file that is read. Systems allow an environment of about 2 MiB.
const MAX_BYTES: u64 = 4 << 20;

pub type Variable = (OsString, OsString);

/// Parses `NAME=VALUE`. Everything after the first `=` is the value.
pub fn parse_assignment(text: OsString) -> Result<Variable> {
    let bytes = text.as_encoded_bytes();
    let equals = memchr::memchr(b'=', bytes).filter(|&at| at > 0).context("expected NAME=VALUE")?;
    Ok((text_from_bytes(&bytes[..equals]).into(), text_from_bytes(&bytes[equals + 1..]).into()))
}

pub fn read(path: &Path) -> Result<Vec<Variable>> {
    let variables = saved_text::read(path, MAX_BYTES).and_then(|text| parse(&text));
    variables.with_context(|| format!("cannot read the variables in {}", path.display()))
}

fn parse(text: &[u8]) -> Result<Vec<Variable>> {
    let text = with_plain_newlines(text);
    let (mut rest, mut variables) = (&text[..], Vec::new());
    while let Some(first) = rest.trim_ascii_start().first() {
        rest = rest.trim_ascii_start();
        if *first == b'#' {
            take_line(&mut rest);
            continue;
        }
        let before = &text[..text.len() - rest.len()];
        let line = || format!("line {}", memchr::memchr_iter(b'\n', before).count() + 1);
        variables.push(take_variable(&mut rest).with_context(line)?);
    }
    Ok(variables)
}

fn with_plain_newlines(text: &[u8]) -> Vec<u8> {
    let kept = text.iter().enumerate().filter(|&(at, _)| !text[at..].starts_with(b"\r\n"));
    kept.map(|(_, &byte)| if byte == b'\r' { b'\n' } else { byte }).collect()
}

fn take_line<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let (line, after) = rest.split_at(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
    *rest = after;
    line
}

fn take_variable(rest: &mut &[u8]) -> Result<Variable> {
    let equals = memchr::memchr2(b'=', b'\n', rest).filter(|&at| rest[at] == b'=').context("expected NAME=VALUE")?;
    let head = String::from_utf8_lossy(&rest[..equals]);
    let name = match head.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export" | "set" | "SET", name] if name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) => {
            name.into()
        }
        _ => bail!("{:?} is not the name of a variable", head.trim()),
    };
    *rest = &rest[equals + 1..];
    let indent = rest.iter().take_while(|byte| b" \t".contains(byte)).count();
    let value = match rest.get(indent) {
        Some(&quote @ (b'"' | b'\'')) => {
            *rest = &rest[indent + 1..];
            take_quoted(rest, quote)?
        }
        _ => {
            let line = take_line(rest);
            let comment = line.windows(2).position(|pair| pair[0].is_ascii_whitespace() && pair[1] == b'#');
            line[..comment.unwrap_or(line.len())].trim_ascii().to_vec()
        }
    };
    Ok((name, text_from_bytes(&value).into()))
}

/// Takes a quoted value as a shell does: between double quotes, a backslash escapes only `"`, `\`, `$` and a backtick.
fn take_quoted(rest: &mut &[u8], quote: u8) -> Result<Vec<u8>> {
    let mut value = Vec::new();
    loop {
        match *rest {
            [] => bail!("the quote is never closed"),
            [b'\\', escaped @ (b'"' | b'\\' | b'$' | b'`'), after @ ..] if quote == b'"' => {
                value.push(*escaped);
                *rest = after;
            }
            [byte, after @ ..] => {
                *rest = after;
                if *byte == quote {
                    let trailing = take_line(rest).trim_ascii();
                    ensure!(trailing.is_empty() || trailing[0] == b'#', "there is text after the closing quote");
                    return Ok(value);
                }
                value.push(*byte);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_whole() {
        let text = "# note\r\n\r\nexport A=x=1;y,z  # why\r\nB = \"a \\\"b\\\" #c\"\rC='two\r\nlines \\'\nD=C:\\tmp#1\nE=\nF=-DX=\"y z\" $HOME";
        let expected = [
            ("A", "x=1;y,z"),
            ("B", "a \"b\" #c"),
            ("C", "two\nlines \\"),
            ("D", "C:\\tmp#1"),
            ("E", ""),
            ("F", "-DX=\"y z\" $HOME"),
        ];
        assert_eq!(parse(text.as_bytes()).unwrap(), expected.map(|(name, value)| (name.into(), value.into())));
    }

    #[test]
    fn a_bad_line_is_named() {
        for (text, message) in [
            ("A=1\n\nB", "line 3: expected NAME=VALUE"),
            ("A='1\nB=2", "line 1: the quote is never closed"),
            ("A=\"1\"2", "line 1: there is text after the closing quote"),
            ("my name=2", "line 1: \"my name\" is not the name of a variable"),
        ] {
            assert_eq!(format!("{:#}", parse(text.as_bytes()).unwrap_err()), message);
        }
    }
}
