//! An edit of a source, and the text that several give together.

use std::cmp::Reverse;
use std::ops::Range;

use super::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EditKind {
    Swap,
    Power,
    Floats,
    Qualifiers,
    Constant,
    Native,
    Unroll,
}

#[derive(Debug)]
pub struct Edit {
    pub kind: EditKind,
    /// What it concerns: a function's or a parameter's name, for example.
    pub subject: String,
    /// The ways to make it, of which a variant has one: each one's words, and what it does to the text.
    pub forms: Vec<(String, Vec<Replacement>)>,
    /// The lines that it touches; for a loop, all of its own.
    pub lines: Vec<u32>,
    /// Whether other kernels use some of what it touches.
    pub is_shared: bool,
}

#[derive(Clone, Debug)]
pub struct Replacement {
    pub bytes: Range<usize>,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
pub enum Piece {
    Text(String),
    /// A part of what is replaced, with the other replacements that lie in it.
    Source(Range<usize>),
}

impl Replacement {
    pub fn new(bytes: Range<usize>, text: impl Into<String>) -> Self {
        Self { bytes, pieces: vec![Piece::Text(text.into())] }
    }

    pub fn inserting(at: usize, text: impl Into<String>) -> Self {
        Self::new(at..at, text)
    }
}

impl Edit {
    /// An edit with one form, from the tokens that it touches. `None` if there are none.
    pub(super) fn of(
        source: &Source<'_>,
        kind: EditKind,
        subject: &str,
        text: String,
        changed: Vec<(usize, Replacement)>,
    ) -> Option<Self> {
        let mut lines = Vec::from_iter(changed.iter().map(|(_, replacement)| source.line_of(replacement.bytes.start)));
        lines.sort_unstable();
        lines.dedup();
        let is_shared = changed.iter().any(|&(at, _)| source.is_shared(at));
        let forms = vec![(text, changed.into_iter().map(|(_, replacement)| replacement).collect())];
        (!lines.is_empty()).then(|| Self { kind, subject: subject.to_owned(), forms, lines, is_shared })
    }
}

/// The text with these replacements. One that lies inside another counts only where that keeps its part of the source.
pub fn rewrite(text: &str, replacements: &[Replacement]) -> String {
    let mut ordered = Vec::from_iter(replacements);
    ordered.sort_by_key(|it| (it.bytes.start, !it.bytes.is_empty(), Reverse(it.bytes.end)));
    let mut out = String::new();
    write(text, 0..text.len(), &ordered, &mut out);
    // Added lines end as the source's own do.
    if text.contains("\r\n") { out.replace("\r\n", "\n").replace('\n', "\r\n") } else { out }
}

fn write(text: &str, part: Range<usize>, ordered: &[&Replacement], out: &mut String) {
    let mut at = part.start;
    for (index, replacement) in ordered.iter().enumerate().take_while(|(_, it)| it.bytes.start <= part.end) {
        if replacement.bytes.start < at || replacement.bytes.end > part.end {
            continue;
        }
        out.push_str(&text[at..replacement.bytes.start]);
        for piece in &replacement.pieces {
            match piece {
                Piece::Text(own) => out.push_str(own),
                Piece::Source(kept) => write(text, kept.clone(), &ordered[index + 1..], out),
            }
        }
        at = replacement.bytes.end;
    }
    out.push_str(&text[at..part.end]);
}
