//! Tokens as they are while being preprocessed: small, with their text in a table.

use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: u32,
    pub line: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Lexeme {
    pub kind: Kind,
    pub symbol: Symbol,
    pub place: Place,
    /// White space came before the lexeme.
    pub spaced: bool,
    /// The lexeme named a macro within that macro's own expansion, and so is never expanded.
    pub hidden: bool,
    /// The lexeme was in an argument that has been expanded. If it is the device's macro, the device's compiler would
    /// have replaced it by now.
    pub scanned: bool,
}

impl Lexeme {
    pub fn new(kind: Kind, symbol: Symbol, place: Place) -> Self {
        Self { kind, symbol, place, spaced: false, hidden: false, scanned: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

macro_rules! fixed_symbols {
    ($($name:ident = $text:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Fixed { $($name),* }
        impl Symbol { $(pub const $name: Self = Self(Fixed::$name as u32);)* }
        const FIXED_TEXTS: &[&str] = &[$($text),*];
    };
}

fixed_symbols! {
    PLACEMARKER = "",
    OPEN = "(",
    CLOSE = ")",
    COMMA = ",",
    HASH = "#",
    PASTE = "##",
    ELLIPSIS = "...",
    ZERO = "0",
    ONE = "1",
    INCLUDE = "include",
    HAS_INCLUDE = "__has_include",
    PRAGMA_OPERATOR = "_Pragma",
    VA_ARGS = "__VA_ARGS__",
    VA_OPT = "__VA_OPT__",
}

pub struct Symbols {
    texts: Vec<Arc<str>>,
    by_text: FxHashMap<Arc<str>, Symbol>,
}

impl Symbols {
    pub fn new() -> Self {
        let mut symbols = Self { texts: Vec::new(), by_text: FxHashMap::default() };
        for text in FIXED_TEXTS {
            symbols.intern(text);
        }
        symbols
    }

    pub fn intern(&mut self, text: &str) -> Symbol {
        if let Some(&symbol) = self.by_text.get(text) {
            return symbol;
        }
        let (symbol, text) = (Symbol(self.texts.len() as u32), Arc::<str>::from(text));
        self.texts.push(text.clone());
        self.by_text.insert(text, symbol);
        symbol
    }

    pub fn shared(&self, symbol: Symbol) -> Arc<str> {
        self.texts[symbol.0 as usize].clone()
    }
}

impl Index<Symbol> for Symbols {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        &self.texts[symbol.0 as usize]
    }
}

/// Makes text fit to stand between double quotes.
pub fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', r#"\""#)
}

/// What stands between double quotes, with `escaped` undone.
pub fn unescaped(literal: &str) -> Option<String> {
    let inner = literal.split_once('"')?.1.strip_suffix('"')?;
    Some(inner.split(r"\\").map(|part| part.replace(r#"\""#, "\"")).collect::<Vec<_>>().join(r"\"))
}
