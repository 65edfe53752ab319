//! Declarations, for the types of their names.

use std::ops::Range;

use clscope_preprocess::Kind;

use super::types::{Space, Type, Value};
use super::{Error, Parser};

fn space_named(word: &str) -> Option<Space> {
    match word.strip_prefix("__").unwrap_or(word) {
        "global" | "constant" => Some(Space::Global),
        "local" => Some(Space::Local),
        "private" => Some(Space::Private),
        _ => None,
    }
}

fn is_qualifier(word: &str) -> bool {
    let is_plain =
        matches!(word, "const" | "volatile" | "static" | "extern" | "register" | "typedef" | "signed" | "unsigned");
    let bare = word.strip_prefix("__").map_or(word, |rest| rest.trim_end_matches("__"));
    is_plain || matches!(bare, "restrict" | "inline" | "kernel" | "read_only" | "write_only" | "read_write")
}

impl<'a> Parser<'a> {
    pub(super) fn begins_type(&self, at: usize) -> bool {
        let word = self.code.text(at);
        is_qualifier(word)
            || space_named(word).is_some()
            || matches!(word, "struct" | "union" | "enum")
            || self.scopes.type_named(word).is_some()
    }

    /// Reads the type that comes before the first declared name. `None` if there is nothing of the kind.
    pub(super) fn specifiers(&mut self) -> Option<Type> {
        let (start, mut base, mut space, mut has_sign) = (self.next, None::<Type>, None, false);
        loop {
            let word = self.peek();
            if let Some(after) = self.code.after_attribute(self.next) {
                self.next = after;
                continue;
            }
            // `long int` has two, but a second name from a `typedef` is being declared anew.
            let named = if base.is_some() || has_sign { Type::named(word) } else { self.scopes.type_named(word) };
            match word {
                "struct" | "union" | "enum" => {
                    base = Some(self.structure());
                    continue;
                }
                _ if named.is_some() => base = base.or(named),
                _ if space_named(word).is_some() => space = space_named(word),
                _ if is_qualifier(word) => has_sign |= word.ends_with("signed"),
                _ => break,
            }
            self.next += 1;
        }
        let base = base.unwrap_or_default();
        (self.next > start)
            .then_some(Type { space: space.filter(|_| base.pointers == 0).unwrap_or(base.space), ..base })
    }

    fn structure(&mut self) -> Type {
        self.next += 1;
        while self.code.is(self.next, Kind::Word) {
            let attribute = self.code.after_attribute(self.next);
            self.next = attribute.unwrap_or(self.next + 1);
            if attribute.is_none() {
                break;
            }
        }
        if self.peek() == "{" {
            let end = self.code.partner(self.next);
            self.next += 1;
            while self.next < end && self.depth < super::MAX_DEPTH {
                self.depth += 1;
                let base = self.specifiers().unwrap_or_default();
                self.depth -= 1;
                loop {
                    let (name, kind) = self.declarator(base);
                    self.scopes.members.extend(name.map(|name| (name, kind)));
                    self.next = self.code.find(self.next, &[",", ";"]) + 1;
                    if self.code.text(self.next - 1) != "," {
                        break;
                    }
                }
            }
            self.next = end + 1;
        }
        Type::default()
    }

    /// Reads a name with its stars and brackets. A cast has no name.
    pub(super) fn declarator(&mut self, mut kind: Type) -> (Option<&'a str>, Type) {
        let (mut name, mut open) = (None, 0);
        loop {
            match self.peek() {
                _ if self.code.after_attribute(self.next).is_some() => self.next = self.code.partner(self.next + 1),
                "*" => kind.pointers = kind.pointers.saturating_add(1),
                "(" if name.is_none() => open += 1,
                ")" if open > 0 => open -= 1,
                "[" => (self.next, kind.arrays) = (self.code.partner(self.next), kind.arrays.saturating_add(1)),
                word if is_qualifier(word) || space_named(word).is_some() => {}
                word if name.is_none() && self.code.is(self.next, Kind::Word) => name = Some(word),
                _ => return (name, kind),
            }
            self.next += 1;
        }
    }

    /// Reads a declaration up to its semicolon. Returns whether it has code to run.
    pub(super) fn declaration(&mut self) -> Result<bool, Error> {
        let start = self.next;
        let (base, mut has_code) = (self.specifiers().unwrap_or_default(), false);
        let has = |words: &[&str]| (start..self.next).any(|at| words.contains(&self.code.text(at)));
        let (is_typedef, is_static) = (has(&["typedef"]), self.levels.is_empty() || has(&["static"]));
        loop {
            let (name, kind) = self.declarator(base);
            let is_fixed = is_static || kind.space == Space::Global && kind.pointers == 0;
            let value = match self.eat("=") {
                _ if is_fixed => Value::known(kind),
                true => self.assignment().inspect(|_| has_code = true)?.cast(kind),
                false => Value {
                    is_known: kind.arrays > 0,
                    ..Value::of(kind, if kind.arrays > 0 { 0 } else { self.level() })
                },
            };
            match name {
                Some(name) if is_typedef => self.scopes.declare_type(name, kind),
                Some(name) => self.scopes.declare(name, Value { is_product: false, ..value }),
                None => {}
            }
            if is_fixed {
                self.next = self.code.find(self.next, &[",", ";"]);
            }
            if !self.eat(",") {
                return Ok(has_code);
            }
        }
    }

    pub(super) fn file_scope_declaration(&mut self, tokens: Range<usize>) -> Result<(), Error> {
        self.next = tokens.start;
        self.levels.clear();
        self.declaration().map(drop)
    }

    /// Declares a function's parameters, and returns whether any is a pointer.
    pub(super) fn parameters(&mut self, open: usize) -> bool {
        let mut has_pointer = false;
        self.next = open;
        while self.next < self.code.partner(open) {
            self.next += 1;
            let base = self.specifiers().unwrap_or_default();
            if let (Some(name), kind) = self.declarator(base) {
                // One that is written as an array is a pointer.
                let kind = Type { arrays: 0, pointers: kind.pointers.saturating_add(kind.arrays.min(1)), ..kind };
                self.scopes.declare(name, Value::of(kind, 0));
                has_pointer |= kind.is_address();
            }
            self.next = self.code.find(self.next, &[","]);
        }
        has_pointer
    }
}
