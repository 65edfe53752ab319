//! From text to lexemes, each with its physical line.

use std::borrow::Cow;
use std::ops::Range;

use crate::lexeme::{Lexeme, Place, Symbol, Symbols};
use crate::{Kind, Limit};

#[derive(Default)]
pub struct Lexed {
    pub lexemes: Vec<Lexeme>,
    /// The lexemes of each line that starts with `#`, in order.
    pub directives: Vec<Range<usize>>,
}

pub fn lex(text: &str, file: u32, symbols: &mut Symbols) -> Result<Lexed, Limit> {
    let (text, splices) = without_splices(text);
    let mut splices = splices.into_iter().peekable();
    let mut lexed = Lexed::default();
    let (mut at, mut line, mut spaced) = (0, 1, false);
    let (mut starts_line, mut directive) = (true, None);
    while at < text.len() {
        let rest = &text[at..];
        if let Some(length) = blank_length(rest) {
            if rest.starts_with(['\n', '\r']) {
                lexed.directives.extend(directive.take().map(|start| start..lexed.lexemes.len()));
                starts_line = true;
            }
            // A lone carriage return ends a line too.
            let ends_line =
                |&(at, byte): &(usize, u8)| byte == b'\n' || byte == b'\r' && !rest[at..].starts_with("\r\n");
            line += rest[..length].bytes().enumerate().filter(ends_line).count() as u32;
            (at, spaced) = (at + length, true);
            continue;
        }
        while splices.next_if(|&splice| splice <= at).is_some() {
            line += 1;
        }
        let header = directive.and_then(|start| header_name_length(&lexed.lexemes[start..], rest));
        let (kind, length) = header.map_or_else(|| first_token(rest), |length| (Kind::Literal, length));
        let symbol = symbols.intern(without_digraph(&rest[..length]));
        if starts_line && symbol == Symbol::HASH {
            directive = Some(lexed.lexemes.len());
        }
        lexed.lexemes.push(Lexeme { spaced, ..Lexeme::new(kind, symbol, Place { file, line }) });
        Limit::Tokens.check(lexed.lexemes.len())?;
        (at, spaced, starts_line) = (at + length, false, false);
    }
    lexed.directives.extend(directive.map(|start| start..lexed.lexemes.len()));
    Ok(lexed)
}

/// The kind of token that `text` is, if it is exactly one.
pub fn kind_of(text: &str) -> Option<Kind> {
    let (kind, length) = first_token(text);
    (length == text.len()).then_some(kind)
}

/// Whether a literal's quote is never closed. It then takes the rest of its line, which is an error only in the output.
pub fn is_unclosed(literal: &str) -> bool {
    literal.find(['"', '\'']).is_none_or(|quote| quoted_length(&literal[quote..]).is_err())
}

/// Joins lines that end in a backslash, and gives the offset of each joint.
fn without_splices(text: &str) -> (Cow<'_, str>, Vec<usize>) {
    let (mut joined, mut splices, mut copied) = (String::new(), Vec::new(), 0);
    for (backslash, _) in text.match_indices('\\') {
        let after = text[backslash + 1..].trim_start_matches([' ', '\t', '\x0b', '\x0c', '\r']);
        if let Some(next_line) = after.strip_prefix('\n') {
            joined.push_str(&text[copied..backslash]);
            splices.push(joined.len());
            copied = text.len() - next_line.len();
        }
    }
    (if splices.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(joined + &text[copied..]) }, splices)
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\0' | '\u{feff}')
}

/// The length of the comment or the one blank character that `text` starts with.
pub fn blank_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'/', b'/', ..] => Some(text.bytes().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(text.len())),
        [b'/', b'*', ..] => Some(text[2..].find("*/").map_or(text.len(), |end| end + 4)),
        _ => text.chars().next().filter(|&first| is_blank(first)).map(char::len_utf8),
    }
}

/// The length of a `<...>` name in an include, within which slashes and quotes are ordinary characters.
fn header_name_length(directive: &[Lexeme], text: &str) -> Option<usize> {
    let is_expected = match directive {
        [_, name] => name.symbol == Symbol::INCLUDE,
        [.., name, open] => name.symbol == Symbol::HAS_INCLUDE && open.symbol == Symbol::OPEN,
        _ => false,
    };
    let name = text.strip_prefix('<').filter(|_| is_expected)?;
    name.find(['<', '>', '\n', '\r']).filter(|&end| name[end..].starts_with('>')).map(|end| end + 2)
}

pub fn first_token(text: &str) -> (Kind, usize) {
    let literal = |quote| (Kind::Literal, quote + quoted_length(&text[quote..]).unwrap_or_else(|length| length));
    match text.as_bytes() {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_length(text)),
        [b'"' | b'\'', ..] => literal(0),
        [b'L' | b'u' | b'U', b'"' | b'\'', ..] => literal(1),
        [b'u', b'8', b'"', ..] => literal(2),
        bytes => match word_length(text) {
            0 => (Kind::Punctuator, punctuator_length(bytes)),
            length => (Kind::Word, length),
        },
    }
}

fn word_length(text: &str) -> usize {
    let is_in_word = |&(at, character): &(usize, char)| match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '$' => true,
        '\\' => matches!(text.as_bytes()[at + 1..], [b'u' | b'U', digit, ..] if digit.is_ascii_hexdigit()),
        _ => !character.is_ascii() && !is_blank(character),
    };
    text.char_indices().find(|next| !is_in_word(next)).map_or(text.len(), |(at, _)| at)
}

fn number_length(text: &str) -> usize {
    let continues = |pair: &[u8]| match pair {
        [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] | [_, b'.' | b'_'] => true,
        _ => pair[1].is_ascii_alphanumeric(),
    };
    1 + text.as_bytes().windows(2).take_while(|pair| continues(pair)).count()
}

/// A literal's length up to the closing quote, or else, as an error, to the end of the line.
fn quoted_length(text: &str) -> Result<usize, usize> {
    let (bytes, mut is_escaped) = (text.as_bytes(), false);
    for (at, &byte) in bytes.iter().enumerate().skip(1) {
        match byte {
            b'\n' | b'\r' => return Err(at),
            _ if byte == bytes[0] && !is_escaped => return Ok(at + 1),
            _ => is_escaped = byte == b'\\' && !is_escaped,
        }
    }
    Err(bytes.len())
}

fn punctuator_length(bytes: &[u8]) -> usize {
    match bytes {
        [b'%', b':', b'%', b':', ..] => 4,
        [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] => 3,
        [b'<' | b'>' | b'=' | b'!' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^', b'=', ..] => 2,
        [first @ (b'<' | b'>' | b'+' | b'-' | b'&' | b'|' | b'#' | b':'), second, ..] if first == second => 2,
        [b'-' | b':' | b'%', b'>', ..] | [b'<', b':' | b'%', ..] | [b'%', b':', ..] => 2,
        _ => 1,
    }
}

fn without_digraph(token: &str) -> &str {
    match token {
        "<:" => "[",
        ":>" => "]",
        "<%" => "{",
        "%>" => "}",
        "%:" => "#",
        "%:%:" => "##",
        _ => token,
    }
}
