//! Edits that tell the compiler more about a kernel's arguments.

use std::ops::Range;

use super::{Definition, Edit, EditKind, Replacement, Source};

/// What the trace shows of an argument.
pub enum Argument {
    /// A buffer that no other argument overlaps.
    Unaliased { name: String },
    /// A scalar with one value in every launch.
    Steady { name: String, literal: String },
}

/// The tokens that declare one of the kernel's parameters. The last is its name.
fn declaration(source: &Source<'_>, kernel: &Definition, name: &str) -> Option<Range<usize>> {
    source.items(kernel.name + 1)?.into_iter().find(|item| item.len() > 1 && source.word(item.end - 1) == name)
}

pub fn qualifiers(source: &Source<'_>, arguments: &[Argument]) -> Option<Edit> {
    let (kernel, mut changed, mut names) = (&source.definitions[source.kernel?], Vec::new(), Vec::new());
    for argument in arguments {
        let Argument::Unaliased { name } = argument else { continue };
        let Some(tokens) = declaration(source, kernel, name) else { continue };
        let Some(star) = tokens.clone().rfind(|&at| source.word(at) == "*") else { continue };
        let has = |part: &str, tokens: Range<usize>| {
            tokens.into_iter().any(|at| source.word(at).to_lowercase().contains(part))
        };
        let insert = |at: usize, text| (at, Replacement::inserting(source.tokens[at].bytes.start, text));
        let before = changed.len();
        if !has("const", tokens.start..star) && !has("volatile", tokens.start..star) && is_only_read(source, name) {
            changed.push(insert(tokens.start, "const "));
        }
        if !has("restrict", star..tokens.end - 1) {
            changed.push(insert(tokens.end - 1, "restrict "));
        }
        names.extend((changed.len() > before).then_some(&**name));
    }
    Edit::of(
        source,
        EditKind::Qualifiers,
        "",
        format!("restrict, and const if only read: {}", names.join(", ")),
        changed,
    )
}

/// Whether every use of a pointer reads an element, as far as its shape shows.
fn is_only_read(source: &Source<'_>, name: &str) -> bool {
    let reads = |at: usize| {
        let mut after = source.closer(at + 1).filter(|_| source.word(at + 1) == "[")? + 1;
        while source.word(after) == "." {
            after += 2;
        }
        let (before, next) = (source.word(at - 1), source.word(after));
        let is_assigned = next.ends_with('=') && !matches!(next, "==" | "!=" | "<=" | ">=");
        Some(
            !is_assigned
                && !matches!(next, "++" | "--" | "[")
                && !matches!(before, "&" | "++" | "--")
                && source.word(at - 2) != "&",
        )
    };
    source.reached_tokens().filter(|&at| source.word(at) == name).all(|at| reads(at) == Some(true))
}

/// The parameter stays, under another name, so that the host need not change.
pub fn constants(source: &Source<'_>, arguments: &[Argument]) -> Vec<Edit> {
    let constant = |argument: &Argument| {
        let (Argument::Steady { name, literal }, kernel) = (argument, &source.definitions[source.kernel?]) else {
            return None;
        };
        let tokens =
            declaration(source, kernel, name).filter(|_| source.reached_tokens().any(|at| source.word(at) == name))?;
        let declared = Vec::from_iter(tokens.clone().map(|at| source.word(at))).join(" ");
        let (parameter, brace) = (tokens.end - 1, kernel.body.start);
        let line = format!("\n{}{declared} = {literal}; /* Tuned for this value. */", source.indentation(brace + 1));
        let changed = vec![
            (parameter, Replacement::new(source.tokens[parameter].bytes.clone(), format!("{name}_ignored"))),
            (brace, Replacement::inserting(source.tokens[brace].bytes.end, line)),
        ];
        Edit::of(
            source,
            EditKind::Constant,
            &format!("{name} is {literal}"),
            format!("make {name} the constant {literal}"),
            changed,
        )
    };
    arguments.iter().filter_map(constant).collect()
}
