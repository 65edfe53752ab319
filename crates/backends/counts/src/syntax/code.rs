//! One source's tokens, with its brackets paired and its directives set aside.

use std::collections::BTreeSet;
use std::ops::Range;

use clscope_model::profile::Frame;
use clscope_preprocess::{Kind, Token, Unit};

use rustc_hash::FxHashMap;

use super::Error;
use crate::plan::{RegionId, Statement};

pub const CXX: &str = "C++ for OpenCL";

pub struct Code<'a> {
    pub tokens: Vec<&'a Token>,
    /// The directives, each with the number of the token that follows it.
    pub directives: Vec<(usize, &'a str)>,
    /// An option makes `0.5` a float.
    pub has_single_constants: bool,
    /// An option makes the language C++.
    pub is_cxx: bool,
    /// For a bracket, the number of the other; for any other token, its own.
    partners: Vec<u32>,
    /// For each token, how often the source has gone back to before its line.
    copies: Vec<u32>,
}

fn copies(tokens: &[&Token]) -> Vec<u32> {
    // The lines that have begun, and have not been gone back before.
    let (mut open, mut ended) = (BTreeSet::new(), FxHashMap::<(u32, u32), u32>::default());
    let copy = |&&Token { file, line, .. }: &&Token| {
        while let Some(&later) = open.range((file, line + 1)..(file + 1, 0)).next() {
            open.remove(&later);
            *ended.entry(later).or_default() += 1;
        }
        open.insert((file, line));
        ended.get(&(file, line)).copied().unwrap_or(0)
    };
    tokens.iter().map(copy).collect()
}

impl<'a> Code<'a> {
    pub fn new(unit: &'a Unit) -> Result<Self, Error> {
        let has_single_constants = unit.options.contains("-cl-single-precision-constant");
        let is_cxx = unit.options.to_lowercase().contains("c++");
        let (mut code, mut open) = (
            Self {
                tokens: Vec::new(),
                directives: Vec::new(),
                has_single_constants,
                is_cxx,
                partners: Vec::new(),
                copies: Vec::new(),
            },
            Vec::new(),
        );
        for token in &unit.tokens {
            let at = code.tokens.len();
            if token.kind == Kind::Directive {
                code.directives.push((at, &token.text));
                continue;
            }
            code.tokens.push(token);
            code.partners.push(at as u32);
            match &*token.text {
                "(" | "[" | "{" => open.push(at),
                closer @ (")" | "]" | "}") => {
                    let is_match =
                        |&opener: &usize| matches!((code.text(opener), closer), ("(", ")") | ("[", "]") | ("{", "}"));
                    let opener = open.pop().filter(is_match).ok_or(Error::Unbalanced(code.frame(at)))?;
                    code.partners.swap(opener, at);
                }
                _ => {}
            }
        }
        match open.pop() {
            Some(opener) => Err(Error::Unbalanced(code.frame(opener))),
            None => Ok(Self { copies: copies(&code.tokens), ..code }),
        }
    }

    /// Fails on what only C++ has, even in functions that seem not to be called: C++ calls some unasked.
    pub fn refuse_cxx(&self) -> Result<(), Error> {
        let is_cxx_only = |&at: &usize| {
            matches!(self.text(at), "template" | "namespace" | "class" | "operator" | "using" | "auto" | "constexpr")
        };
        let found = (0..self.tokens.len()).filter(|_| self.is_cxx).find(is_cxx_only);
        found.map_or(Ok(()), |at| Err(Error::Unsupported(self.frame(at), CXX)))
    }

    /// A token's text; empty past the end.
    pub fn text(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| &token.text)
    }

    pub fn is(&self, at: usize, kind: Kind) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == kind)
    }

    pub fn frame(&self, at: usize) -> Frame {
        let token = self.tokens.get(at).or(self.tokens.last());
        token.map_or(Frame { file: 0, line: 1 }, |token| Frame { file: token.file as usize, line: token.line })
    }

    pub fn statement(&self, at: usize, region: RegionId) -> Statement {
        Statement { frame: self.frame(at), copy: self.copies.get(at).copied().unwrap_or(0), region }
    }

    pub fn partner(&self, at: usize) -> usize {
        self.partners.get(at).map_or(at, |&partner| partner as usize)
    }

    /// The place after the token, or after the brackets that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.partner(at).max(at) + 1
    }

    pub fn after_attribute(&self, at: usize) -> Option<usize> {
        (matches!(self.text(at), "__attribute__" | "__attribute") && self.text(at + 1) == "(")
            .then(|| self.after(at + 1))
    }

    /// The first of the `stops` from `at` on, outside any brackets; or else the bracket that closes around `at`.
    pub fn find(&self, mut at: usize, stops: &[&str]) -> usize {
        while at < self.tokens.len() && self.partner(at) >= at && !stops.contains(&self.text(at)) {
            at = self.after(at);
        }
        at
    }

    /// Whether a directive asks for the loop at `at` to be unrolled.
    pub fn is_to_be_unrolled(&self, at: usize) -> bool {
        let from = self.directives.partition_point(|&(before, _)| before < at);
        let mut directives = self.directives[from..].iter().take_while(|&&(before, _)| before == at);
        directives.any(|(_, text)| text.trim_end().ends_with(" unroll"))
    }

    /// The text of these tokens, for people to read.
    pub fn spelling(&self, range: Range<usize>) -> String {
        const LONGEST: usize = 40;
        let is_word = |at| self.is(at, Kind::Word) || self.is(at, Kind::Number);
        let gap = |at: usize| {
            if at > range.start && (is_word(at - 1) && is_word(at) || self.text(at - 1) == ",") { " " } else { "" }
        };
        let words: String = range.clone().take(LONGEST).flat_map(|at| [gap(at), self.text(at)]).collect();
        if range.len() > LONGEST { words + "…" } else { words }
    }
}
