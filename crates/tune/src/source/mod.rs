//! A kernel's source as it is written, so that an edit can go back into the user's file.
//!
//! It is only tokenised: edits are found by their shape, and the compiler and the output have the last word.

mod arithmetic;
mod edit;
mod layout;
mod parameters;

use std::collections::BTreeSet;
use std::ops::Range;

use clscope_preprocess::{Kind, Span, spans};
pub use edit::{Edit, EditKind, Replacement, rewrite};
pub use layout::required_size;
pub use parameters::Argument;
use rustc_hash::{FxHashMap, FxHashSet};

const SECTION_MARK: &str = "clscope_section_";

pub struct Source<'a> {
    pub text: &'a str,
    /// The tokens of the branches of `#if` that are taken: first the code's, then the macros'.
    tokens: Vec<Span>,
    definitions: Vec<Definition>,
    /// The kernel's place among the definitions, unless a macro or a header hides it.
    kernel: Option<usize>,
    /// The definitions that the kernel uses, with itself; and those that other kernels use.
    reached: BTreeSet<usize>,
    shared: BTreeSet<usize>,
    line_starts: Vec<usize>,
}

/// A function or a macro, by the places of its tokens.
struct Definition {
    /// From its first qualifier to its body.
    head: Range<usize>,
    name: usize,
    /// A function's braces are part of it.
    body: Range<usize>,
    is_macro: bool,
}

/// The directives, each as its tokens.
fn directives(all: &[Span]) -> impl Iterator<Item = &[Span]> {
    all.chunk_by(|a, b| a.directive == b.directive).filter(|tokens| tokens[0].directive.is_some())
}

/// Where each branch of a conditional starts, in bytes, and what follows each conditional.
fn section_starts(text: &str, all: &[Span]) -> Vec<usize> {
    let is_conditional = |word: &str| word.starts_with("if") || word.starts_with("el") || word == "endif";
    let conditionals =
        directives(all).filter(|tokens| tokens.get(1).is_some_and(|word| is_conditional(&text[word.bytes.clone()])));
    conditionals.map(|tokens| tokens[tokens.len() - 1].bytes.end).collect()
}

/// The text with a word at the start of each section, so that a preprocessor's output shows which are taken.
pub fn with_section_marks(text: &str) -> String {
    let mark = |(number, start)| Replacement::inserting(start, format!("\n{SECTION_MARK}{number} "));
    rewrite(text, &Vec::from_iter(section_starts(text, &spans(text)).into_iter().enumerate().map(mark)))
}

impl<'a> Source<'a> {
    /// `words` are those of the preprocessed [`with_section_marks`].
    pub fn new<'b>(text: &'a str, kernel: &str, words: impl Iterator<Item = &'b str>) -> Self {
        let taken =
            FxHashSet::from_iter(words.filter_map(|word| word.strip_prefix(SECTION_MARK)?.parse::<usize>().ok()));
        let mut all = spans(text);
        let starts = section_starts(text, &all);
        all.retain(|token| {
            starts
                .partition_point(|&start| start <= token.bytes.start)
                .checked_sub(1)
                .is_none_or(|it| taken.contains(&it))
        });

        let tokens = all.iter().filter(|token| token.directive.is_none()).cloned().collect();
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let (definitions, reached, shared) = Default::default();
        let mut source = Self { text, tokens, definitions, kernel: None, reached, shared, line_starts };
        source.find_functions();
        for directive in
            directives(&all).filter(|tokens| tokens.len() > 2 && &text[tokens[1].bytes.clone()] == "define")
        {
            source.add_macro(directive);
        }

        let is_kernel = |it: &Definition| {
            !it.is_macro && it.head.clone().any(|at| source.word(at).trim_matches('_').eq_ignore_ascii_case("kernel"))
        };
        let own = source.definitions.iter().position(|it| !it.is_macro && source.word(it.name) == kernel);
        let others = (0..source.definitions.len()).filter(|&it| Some(it) != own && is_kernel(&source.definitions[it]));
        (source.reached, source.shared, source.kernel) = (source.reach(own), source.reach(others), own);
        source
    }

    fn find_functions(&mut self) {
        let (mut start, mut at) = (0, 0);
        while at < self.tokens.len() {
            let end = self.closer(at).unwrap_or(at) + 1;
            if self.word(at) == "{" && at > start && self.word(at - 1) == ")" {
                let is_name = |&name: &usize| self.word(name + 1) == "(" && self.closer(name + 1) == Some(at - 1);
                let name = (start..at).rev().find(is_name);
                self.definitions.extend(name.map(|name| Definition {
                    head: start..at,
                    name,
                    body: at..end,
                    is_macro: false,
                }));
            }
            (start, at) = (if matches!(self.word(at), "{" | ";") { end } else { start }, end);
        }
    }

    fn add_macro(&mut self, directive: &[Span]) {
        let start = self.tokens.len();
        self.tokens.extend_from_slice(directive);
        let has_parameters = self.word(start + 3) == "(" && directive[2].bytes.end == directive[3].bytes.start;
        let body = self.closer(start + 3).filter(|_| has_parameters).map_or(start + 3, |close| close + 1);
        self.definitions.push(Definition {
            head: start..body,
            name: start + 2,
            body: body..self.tokens.len(),
            is_macro: true,
        });
    }

    fn reach(&self, roots: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        self.definitions
            .iter()
            .enumerate()
            .for_each(|(index, it)| by_name.entry(self.word(it.name)).or_default().push(index));
        let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(index) = pending.pop() {
            if reached.insert(index) {
                let Definition { head, body, .. } = &self.definitions[index];
                pending.extend((head.start..body.end).filter_map(|at| by_name.remove(self.word(at))).flatten());
            }
        }
        reached
    }

    /// A token's text; empty past the end.
    fn word(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| &self.text[token.bytes.clone()])
    }

    fn bytes(&self, tokens: Range<usize>) -> Range<usize> {
        self.tokens[tokens.start].bytes.start..self.tokens[tokens.end - 1].bytes.end
    }

    /// The bracket that closes the one at this place, in the same macro or outside all.
    fn closer(&self, open: usize) -> Option<usize> {
        let (mut depth, directive) = (0, self.tokens.get(open)?.directive);
        for at in (open..self.tokens.len()).take_while(|&at| self.tokens[at].directive == directive) {
            depth += i32::from(matches!(self.word(at), "(" | "[" | "{"))
                - i32::from(matches!(self.word(at), ")" | "]" | "}"));
            if depth <= 0 {
                return (at > open).then_some(at);
            }
        }
        None
    }

    /// The items between the parentheses that open here.
    fn items(&self, open: usize) -> Option<Vec<Range<usize>>> {
        let close = self.closer(open).filter(|_| self.word(open) == "(")?;
        let (mut items, mut start, mut at) = (Vec::new(), open + 1, open + 1);
        while at <= close {
            if at == close || self.word(at) == "," {
                items.push(start..at);
                start = at + 1;
            }
            at = self.closer(at).unwrap_or(at) + 1;
        }
        items.iter().all(|item| !item.is_empty()).then_some(items)
    }

    /// The tokens in the bodies of all that the kernel uses.
    fn reached_tokens(&self) -> impl Iterator<Item = usize> {
        self.reached.iter().flat_map(|&index| self.definitions[index].body.clone())
    }

    fn calls_of(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<usize> {
        self.reached_tokens().filter(|&at| self.word(at + 1) == "(" && is_wanted(self.word(at))).collect()
    }

    fn is_shared(&self, at: usize) -> bool {
        self.reached.intersection(&self.shared).any(|&index| self.definitions[index].body.contains(&at))
    }

    pub fn line_of(&self, byte: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= byte) as u32
    }

    /// The white space with which a token's line starts.
    fn indentation(&self, at: usize) -> &'a str {
        let line = &self.text[self.line_starts[self.line_of(self.tokens[at].bytes.start) as usize - 1]..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    pub fn has_kernel(&self) -> bool {
        self.kernel.is_some()
    }

    pub fn mentions(&self, name: &str) -> bool {
        spans(self.text).into_iter().any(|token| self.text[token.bytes] == *name)
    }

    /// Where the source gives a macro its value.
    pub fn value_of_macro(&self, name: &str) -> Option<Range<usize>> {
        let is_plain = |it: &&Definition| it.is_macro && it.head.len() == 3 && !it.body.is_empty();
        let found = self.definitions.iter().filter(is_plain).rfind(|it| self.word(it.name) == name)?;
        Some(self.bytes(found.body.clone()))
    }

    /// Whether the kernel declares arrays in local memory, which a larger group may overrun.
    pub fn has_local_arrays(&self) -> bool {
        let declares_array = |at: usize| {
            (at..).map(|at| self.word(at)).find(|word| matches!(*word, "[" | "*" | ";" | "=" | "")) == Some("[")
        };
        self.reached_tokens()
            .any(|at| self.word(at).trim_matches('_').eq_ignore_ascii_case("local") && declares_array(at))
    }

    /// Whether what the kernel does may depend on the size of its groups.
    pub fn knows_its_group(&self) -> bool {
        !self
            .calls_of(|name| matches!(name, "get_local_id" | "get_group_id" | "barrier") || name.contains("_group_"))
            .is_empty()
    }

    /// Every edit that may make this kernel faster. `launch_allows_swap` is whether it has two dimensions to swap.
    pub fn edits(&self, arguments: &[Argument], has_doubles: bool, launch_allows_swap: bool) -> Vec<Edit> {
        let mut edits = Vec::from_iter(layout::swap(self).filter(|_| launch_allows_swap));
        edits.extend(arithmetic::powers(self));
        let has_doubles = has_doubles || self.reached_tokens().any(|at| self.word(at).starts_with("double"));
        edits.extend(arithmetic::floats(self).filter(|_| !has_doubles));
        edits.extend(arithmetic::natives(self));
        edits.extend(parameters::qualifiers(self, arguments));
        edits.extend(parameters::constants(self, arguments));
        edits.extend(layout::unrollings(self));
        edits
    }

    fn is_word(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == Kind::Word)
    }
}

#[cfg(test)]
mod tests;
