//! Edits to how the work is laid out: its dimensions, its groups and its loops.

use std::cmp::Reverse;
use std::ops::Range;

use super::{Edit, EditKind, Replacement, Source};

const BY_DIMENSION: [&str; 8] = [
    "get_global_id",
    "get_local_id",
    "get_group_id",
    "get_global_size",
    "get_local_size",
    "get_enqueued_local_size",
    "get_num_groups",
    "get_global_offset",
];
const REQUIRED: &str = "reqd_work_group_size";

/// Swaps dimensions 0 and 1. Not in code that other kernels use, whose launches would stay as they are.
pub fn swap(source: &Source<'_>) -> Option<Edit> {
    let mut changed = Vec::new();
    for call in source.calls_of(|name| BY_DIMENSION.contains(&name)) {
        let other = match (source.word(call + 2), source.word(call + 3)) {
            ("0", ")") => "1",
            ("1", ")") => "0",
            ("2", ")") => continue,
            _ => return None,
        };
        changed.push((call, Replacement::new(source.tokens[call + 2].bytes.clone(), other)));
    }
    Edit::of(source, EditKind::Swap, "", "swap dimensions 0 and 1".into(), changed).filter(|edit| !edit.is_shared)
}

/// What makes the kernel require this group size. `None` if it requires one already, by anything but plain numbers.
pub fn required_size(source: &Source<'_>, size: &[u64]) -> Option<Replacement> {
    let kernel = &source.definitions[source.kernel?];
    let sizes = [0, 1, 2].map(|dimension| size.get(dimension).unwrap_or(&1).to_string()).join(", ");
    let Some(old) = kernel.head.clone().find(|&at| source.word(at) == REQUIRED) else {
        let at = kernel.head.clone().find(|&at| source.word(at) == "void").unwrap_or(kernel.head.start);
        return Some(Replacement::inserting(
            source.tokens[at].bytes.start,
            format!("__attribute__(({REQUIRED}({sizes}))) "),
        ));
    };
    let items = source.items(old + 1)?;
    let is_plain = |item: &Range<usize>| item.len() == 1 && !source.is_word(item.start);
    items.iter().all(is_plain).then(|| Replacement::new(source.bytes(old + 2..items[items.len() - 1].end), sizes))
}

/// The innermost loops that have no pragma, the most deeply nested first.
pub fn unrollings(source: &Source<'_>) -> Vec<Edit> {
    let all = source.calls_of(|word| matches!(word, "for" | "while"));
    let extent = |head: usize| {
        let body = source.closer(head + 1)? + 1;
        let mut at = body;
        while !matches!(source.word(at), "{" | ";" | "") {
            at = source.closer(at).unwrap_or(at) + 1;
        }
        Some(head..source.closer(at).unwrap_or(at).min(source.tokens.len() - 1))
    };
    let loops = Vec::from_iter(all.iter().filter_map(|&head| extent(head)));
    let is_open = |own: &&Range<usize>| {
        let (start, indentation) = (source.tokens[own.start].bytes.start, source.indentation(own.start));
        let before = &source.text[..start - indentation.len().min(start)];
        let has_pragma = before.trim_end().lines().last().is_some_and(|line| line.to_lowercase().contains("unroll"));
        let is_plain =
            source.word(own.start) == "for" && source.tokens[own.start].directive.is_none() && before.ends_with('\n');
        is_plain && !has_pragma && !all.iter().any(|inner| own.start < *inner && own.contains(inner))
    };
    let mut open = Vec::from_iter(loops.iter().filter(is_open));
    open.sort_by_key(|own| Reverse(loops.iter().filter(|outer| outer.contains(&own.start)).count()));
    let edit = |own: &Range<usize>| {
        let (start, indentation) = (source.tokens[own.start].bytes.start, source.indentation(own.start));
        let form = |(words, count): (&str, &str)| {
            (
                format!("unroll a loop {words}"),
                vec![Replacement::inserting(start, format!("#pragma unroll{count}\n{indentation}"))],
            )
        };
        let forms = [("4 times", " 4"), ("16 times", " 16"), ("wholly", "")].map(form).into();
        let lines = (source.line_of(start)..=source.line_of(source.tokens[own.end].bytes.start)).collect();
        Edit { kind: EditKind::Unroll, subject: String::new(), forms, lines, is_shared: source.is_shared(own.start) }
    };
    open.into_iter().map(edit).collect()
}
