//! Divides a source into its declarations and functions, and finds the functions that a kernel can reach.

use std::ops::Range;
use std::sync::Arc;

use clscope_preprocess::Kind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Code;
use crate::flow::Flow;

pub struct Item {
    pub tokens: Range<usize>,
    /// For a function or its prototype, the bracket that follows its name.
    pub parameters: Option<usize>,
    /// For a function, its opening brace.
    pub body: Option<usize>,
}

pub fn is_only_for_kernels(word: &str) -> bool {
    matches!(
        word.trim_matches('_'),
        "kernel" | "reqd_work_group_size" | "work_group_size_hint" | "vec_type_hint" | "intel_reqd_sub_group_size"
    )
}

pub fn of(code: &Code<'_>) -> Vec<Item> {
    let (mut items, mut at) = (Vec::new(), 0);
    while at < code.tokens.len() {
        let (start, mut parameters, mut body, mut is_data) = (at, None, None, false);
        while at < code.tokens.len() && body.is_none() {
            let (text, this) = (code.text(at), at);
            at = code.after_attribute(at).unwrap_or(code.after(at));
            match text {
                ";" => break,
                "=" | "typedef" => (parameters, is_data) = (None, true),
                "(" if !is_data
                    && this > start
                    && code.is(this - 1, Kind::Word)
                    && !is_operator(code.text(this - 1)) =>
                {
                    parameters = parameters.or(Some(this));
                }
                "{" if parameters.is_some() => body = Some(this),
                _ => {}
            }
        }
        items.push(Item { tokens: start..at, parameters, body });
    }
    items
}

/// Whether a word is one that takes brackets, and names no function.
fn is_operator(word: &str) -> bool {
    matches!(word.trim_matches('_'), "typeof" | "sizeof" | "asm" | "Static_assert" | "Alignas" | "declspec")
}

/// The names of the kernel and of all the program's own functions that it may call. `None` if it is not there.
pub fn reachable(parts: &[Code<'_>], items: &[Vec<Item>], kernel: &str) -> Option<FxHashSet<Arc<str>>> {
    let mut bodies = FxHashMap::<&str, Vec<_>>::default();
    for (code, item) in parts.iter().zip(items).flat_map(|(code, items)| items.iter().map(move |item| (code, item))) {
        if let Some((parameters, body)) = item.parameters.zip(item.body) {
            bodies.entry(code.text(parameters - 1)).or_default().push((code, body..item.tokens.end));
        }
    }
    let (mut found, mut pending) = (FxHashSet::from_iter([kernel.into()]), bodies.remove(kernel)?);
    while let Some((code, body)) = pending.pop() {
        for name in body.filter(|&at| code.text(at + 1) == "(").map(|at| &code.tokens[at].text) {
            if let Some(definitions) = bodies.remove(&**name) {
                found.insert(name.clone());
                pending.extend(definitions);
            }
        }
    }
    Some(found)
}

/// Takes a program's variable to be written if a function that is not read names it.
pub fn note_other_writers(parts: &[Code<'_>], items: &[Vec<Item>], counted: &FxHashSet<Arc<str>>, flow: &mut Flow) {
    let variables = FxHashMap::from_iter(flow.program_variables.iter().map(|known| (&*known.name, known.variable)));
    for (code, item) in parts.iter().zip(items).flat_map(|(code, items)| items.iter().map(move |item| (code, item))) {
        let Some((parameters, body)) = item.parameters.zip(item.body) else { continue };
        // Other kernels may call the counted helpers too, but what those write is known.
        if !counted.contains(code.text(parameters - 1)) {
            let named = (body..item.tokens.end).filter_map(|at| variables.get(code.text(at)));
            named.for_each(|&variable| flow.cells.traits_mut(variable).is_written = true);
        }
    }
}
