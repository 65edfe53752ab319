//! A text's tokens as they are written, for those who edit it.

use std::ops::Range;

use crate::Kind;
use crate::lexer::{blank_length, first_token};

#[derive(Clone, Debug)]
pub struct Span {
    pub kind: Kind,
    pub bytes: Range<usize>,
    /// In a directive: where its `#` is, in bytes.
    pub directive: Option<usize>,
}

/// A token that a backslash divides between two lines is taken for two.
pub fn spans(text: &str) -> Vec<Span> {
    let (mut spans, mut at, mut starts_line, mut directive) = (Vec::new(), 0, true, None);
    while at < text.len() {
        let rest = &text[at..];
        let joined =
            rest.strip_prefix('\\').and_then(|after| after.trim_start_matches([' ', '\t', '\r']).strip_prefix('\n'));
        if let Some(next_line) = joined {
            at = text.len() - next_line.len();
        } else if let Some(length) = blank_length(rest) {
            if rest.starts_with(['\n', '\r']) {
                (starts_line, directive) = (true, None);
            }
            at += length;
        } else {
            let (kind, length) = first_token(rest);
            directive = directive.or((starts_line && rest.starts_with('#')).then_some(at));
            spans.push(Span { kind, bytes: at..at + length, directive });
            (at, starts_line) = (at + length, false);
        }
    }
    spans
}
