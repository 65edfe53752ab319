//! Declarations, for the types of their names.

use clscope_preprocess::Kind;

use super::scopes::{Member, Variable};
use super::types::{Shape, Space, Type, Value};
use super::{Error, Parser};
use crate::flow::{Cell, ProgramVariable, Step};

fn space_named(word: &str) -> Option<Space> {
    match word.strip_prefix("__").unwrap_or(word) {
        "global" => Some(Space::Global),
        "constant" => Some(Space::Constant),
        "local" => Some(Space::Local),
        "private" | "generic" => Some(Space::Private),
        _ => None,
    }
}

/// A keyword without the underscores that compilers allow around it.
pub(super) fn bare(word: &str) -> &str {
    word.strip_prefix("__").map_or(word, |rest| rest.trim_end_matches("__"))
}

fn is_qualifier(word: &str) -> bool {
    let is_plain = matches!(word, "static" | "extern" | "register" | "typedef" | "unsigned" | "_Noreturn" | "_Atomic");
    let is_access = matches!(bare(word), "read_only" | "write_only" | "read_write");
    is_plain || is_access || matches!(bare(word), "const" | "volatile" | "signed" | "restrict" | "inline" | "kernel")
}

impl<'a> Parser<'a> {
    pub(super) fn begins_type(&self, at: usize) -> bool {
        let word = self.code.text(at);
        if self.scopes.is_declared(word) {
            return self.scopes.type_named(word).is_some();
        }
        is_qualifier(word)
            || space_named(word).is_some()
            || matches!(word, "struct" | "union" | "enum" | "__auto_type" | "_Alignas")
            || bare(word) == "typeof"
            || self.code.after_attribute(at).is_some()
            || self.named_type(at).is_some()
    }

    /// The type that this word names. One that is not declared, and stands where only a type can, is the compiler's.
    fn named_type(&self, at: usize) -> Option<Type> {
        let (word, after) = (self.code.text(at), self.code.text(at + 1));
        let is_before_name = self.code.is(at + 1, Kind::Word) && self.code.after_attribute(at + 1).is_none();
        let is_compilers = self.code.is(at, Kind::Word)
            && !self.scopes.is_declared(word)
            && !matches!(bare(word), "sizeof" | "vec_step" | "asm" | "extension")
            && (is_before_name || word.ends_with("_t") && after != "(");
        self.scopes.type_named(word).or(is_compilers.then(|| Type::of_shape(Shape::Opaque)))
    }

    pub(super) fn skip_attributes(&mut self) {
        while let Some(after) = self.code.after_attribute(self.next) {
            self.next = after;
        }
    }

    /// Reads the type that comes before the first declared name. `None` if there is nothing of the kind.
    pub(super) fn specifiers(&mut self) -> Result<Option<Type>, Error> {
        let (start, mut base, mut space, mut has_sign) = (self.next, None::<Type>, None, false);
        loop {
            self.skip_attributes();
            let (word, is_call) = (self.peek(), self.code.text(self.next + 1) == "(");
            // `long int` has two, but a second name from a `typedef` is being declared anew.
            let named = if base.is_some() || has_sign { Type::named(word) } else { self.named_type(self.next) };
            match word {
                "struct" | "union" | "enum" => {
                    base = Some(self.nested(Self::structure)?);
                    continue;
                }
                _ if is_call && (bare(word) == "typeof" || word == "_Atomic") => {
                    self.next += 1;
                    base = Some(self.type_of_operand()?);
                    continue;
                }
                "_Alignas" => self.next = self.code.partner(self.next + 1),
                "__extension__" => {}
                "__auto_type" => return Err(Error::Unsupported(self.frame(), "`__auto_type`")),
                _ if space_named(word).is_some() && !(word == "generic" && base.is_some()) => space = space_named(word),
                _ if is_qualifier(word) => has_sign |= bare(word).ends_with("signed"),
                _ if named.is_some() => base = base.or(named),
                _ => break,
            }
            self.next += 1;
        }
        let base = base.unwrap_or_default();
        let space = space.filter(|_| base.pointers == 0).unwrap_or(base.space);
        Ok((self.next > start).then_some(Type { space, ..base }))
    }

    /// Reads a type in brackets, as in a cast.
    pub(super) fn type_name(&mut self) -> Result<Type, Error> {
        self.next += 1;
        let base = self.nested(Self::specifiers)?.unwrap_or_default();
        let (_, kind) = self.declarator(base)?;
        self.expect(")").map(|()| kind)
    }

    fn structure(&mut self) -> Result<Type, Error> {
        let keyword = self.peek();
        self.next += 1;
        self.skip_attributes();
        let tag = self.code.is(self.next, Kind::Word).then(|| self.peek());
        self.next += usize::from(tag.is_some());
        let (is_definition, end) = (self.peek() == "{", self.code.partner(self.next));
        if keyword == "enum" {
            self.next = if is_definition { end + 1 } else { self.next };
            return Ok(Type::default());
        }
        let number = self.scopes.structure(tag, is_definition);
        if is_definition {
            self.next += 1;
            while self.next < end {
                self.members(number as usize, keyword == "union")?;
            }
            self.next = end + 1;
        }
        Ok(Type::of_shape(Shape::Structure(number)))
    }

    /// Reads one declaration in a structure.
    fn members(&mut self, structure: usize, is_union: bool) -> Result<(), Error> {
        let base = self.specifiers()?.unwrap_or_default();
        loop {
            let (name, kind) = self.declarator(base)?;
            let members = match (name, kind.shape) {
                (Some(name), _) => {
                    // Linked sources number their structures each in its own way.
                    let number = (!is_union && self.is_whole_program).then_some(name as u32);
                    vec![(self.code.text(name), Member { kind, number })]
                }
                (None, Shape::Structure(inner)) => {
                    let members = self.scopes.structures[inner as usize].members.iter();
                    members.map(|(&name, &member)| (name, Member { number: None, ..member })).collect()
                }
                _ => Vec::new(),
            };
            let holds_pointers = self.scopes.holds_pointers(kind);
            self.scopes.structures[structure].members.extend(members);
            self.scopes.structures[structure].holds_pointers |= holds_pointers;
            if self.peek() == ":" {
                self.next = self.code.find(self.next, &[",", ";"]);
            }
            if !self.eat(",") {
                return if self.peek() == "}" { Ok(()) } else { self.expect(";") };
            }
        }
    }

    /// Reads a name with its stars and brackets, and returns its token's number. A cast has no name.
    pub(super) fn declarator(&mut self, mut kind: Type) -> Result<(Option<usize>, Type), Error> {
        let (mut name, mut open) = (None, 0);
        loop {
            self.skip_attributes();
            match self.peek() {
                "*" => kind.pointers = kind.pointers.saturating_add(1),
                "(" if name.is_none() => open += 1,
                ")" if open > 0 => {
                    open -= 1;
                    // In `(*rows)[4]`, the pointer is outermost. It is followed as an array's first level is.
                    if kind.pointers > 0 && self.code.text(self.next + 1) == "[" {
                        (kind.pointers, kind.arrays) = (kind.pointers - 1, kind.arrays.saturating_add(1));
                    }
                }
                "[" => (self.next, kind.arrays) = (self.code.partner(self.next), kind.arrays.saturating_add(1)),
                word if is_qualifier(word) || word != "generic" && space_named(word).is_some() => {}
                _ if name.is_none() && self.code.is(self.next, Kind::Word) => name = Some(self.next),
                _ if open > 0 => return Err(self.unexpected()),
                _ => return Ok((name, kind)),
            }
            self.next += 1;
        }
    }

    /// Declares the variable whose name is at `name`, and returns its value.
    pub(super) fn declare(&mut self, name: usize, cell: Cell, value: Value) -> Value {
        let value = Value { is_product: false, root: Some(cell.pointee()), ..value };
        if value.kind.space != Space::Private {
            let shared = self.plan.flow.cells.traits_mut(if value.kind.is_address() { cell.pointee() } else { cell });
            (shared.is_memory, shared.is_shared) = (true, true);
        }
        self.scopes.declare(self.code.text(name), Variable { value, cell, assigned_at: self.next });
        value
    }

    /// Reads a declaration up to its semicolon. Returns whether it has code to run.
    pub(super) fn declaration(&mut self) -> Result<bool, Error> {
        let (start, code) = (self.next, self.code);
        let (base, mut has_code) = (self.specifiers()?.ok_or_else(|| self.unexpected())?, false);
        let has = |words: &[&str]| words.contains(&code.text(code.find(start, &[words, &[";", "="]].concat())));
        let (is_typedef, is_lasting) = (has(&["typedef"]), self.levels.is_empty() || has(&["static", "extern"]));
        loop {
            match self.declarator(base)? {
                (Some(_), result) if self.peek() == "(" => {
                    let end = code.find(self.next, &[",", ";"]);
                    self.prototype(start..end, result)?;
                }
                (Some(name), kind) if is_typedef => self.scopes.declare_type(code.text(name), kind),
                (Some(name), kind) if is_lasting || kind.space == Space::Constant && kind.pointers == 0 => {
                    let is_constant = kind.space == Space::Constant || kind.pointers == 0 && has(&["const"]);
                    self.lasting_variable(name, kind, is_constant)?;
                }
                (Some(name), kind) => has_code |= self.variable(name, kind)?,
                (None, _) => {}
            }
            if !self.eat(",") {
                return Ok(has_code);
            }
        }
    }

    /// Reads the rest of a variable that outlives its function's run, and is initialized before it.
    fn lasting_variable(&mut self, name: usize, kind: Type, is_constant: bool) -> Result<(), Error> {
        let (text, cells) = (self.code.tokens[name].text.clone(), &mut self.plan.flow.cells);
        let cell = *self.links.externals.entry(text.clone()).or_insert_with(|| cells.variable());
        let value = if is_constant {
            self.declare(name, cell, Value::known(kind))
        } else {
            self.plan.flow.cells.unite(cell, cell.pointee());
            self.plan.flow.program_variables.push(ProgramVariable { name: text, variable: cell });
            self.declare(name, cell, Value::of(Type { space: Space::Global, ..kind }, 0))
        };
        if self.eat("=") {
            let initial = self.unevaluated(Self::assignment)?;
            self.copy_pointers(&value, &initial);
        }
        Ok(())
    }

    /// Reads the rest of a function's own variable. Returns whether it has an initializer.
    fn variable(&mut self, name: usize, kind: Type) -> Result<bool, Error> {
        let (cell, first_source, is_initialized) = (self.plan.flow.cells.variable(), self.next_source(), self.eat("="));
        let has_list = self.peek() == "{";
        let initial = match kind.arrays {
            _ if is_initialized => self.assignment()?,
            0 => Value::of(kind, self.level()),
            _ => Value::known(kind),
        };
        let value = self.declare(name, cell, initial.cast(kind));
        self.copy_pointers(&value, &initial);
        // Memory is not made anew where it is declared.
        if is_initialized || kind.space != Space::Local && kind.arrays == 0 {
            let to = if kind.arrays > 0 && has_list { cell.pointee() } else { cell };
            self.steps.push(Step::Store { to: to.into(), replaces: true, inputs: self.inputs_since(first_source) });
        }
        Ok(is_initialized)
    }

    pub(super) fn file_scope_declaration(&mut self) -> Result<(), Error> {
        match bare(self.peek()) {
            ";" | "_Static_assert" | "static_assert" | "asm" => Ok(()),
            _ => self.declaration().and_then(|_| self.expect(";")),
        }
    }
}
